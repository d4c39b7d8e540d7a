//! What differs in each stage, why, and how much of its result that touches.

use std::collections::{BTreeMap, BTreeSet};

use similar::{ChangeTag, TextDiff};

use super::impact::{Impact, changed_columns};
use super::meaning::{Renames, Version, condensed, has_same_code, hidden_values};
use super::variables::{ChangedVariable, spelled};
use super::{Comparison, Side};
use crate::ir::job::Kind;
use crate::review::outline::{Entry, Role};
use crate::review::report::{Change, ValueChange};
use crate::review::wording::{list, named, quoted, quoted_list};
use crate::review::written;
use crate::syntax::document::Format;

/// These change how a stage runs, and not what it gives.
const OPERATIONAL_KEYS: [&str; 9] =
    ["retries", "retry_delay", "timeout", "parallel", "password", "jars", "driver", "jdbc.fetchsize", "jdbc.batchsize"];
const CONTEXT_LINES: usize = 3;

pub struct Difference {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub change: Change,
    pub causes: Vec<String>,
    pub options: Vec<ValueChange>,
    pub diff: Option<String>,
    pub has_new_code: bool,
    pub has_new_inputs: bool,
    /// None where its result stays the same.
    pub impact: Option<Impact>,
}

impl Difference {
    fn new(old: Option<usize>, new: Option<usize>, change: Change) -> Self {
        let (causes, options, impact) = (Vec::new(), Vec::new(), Some(Impact::Rows));
        Self { old, new, change, causes, options, diff: None, has_new_code: false, has_new_inputs: false, impact }
    }

    pub fn telling_options(&self) -> impl Iterator<Item = &ValueChange> {
        self.options.iter().filter(|option| !OPERATIONAL_KEYS.contains(&option.name.as_str()))
    }
}

/// In the new order, and then the removed stages.
pub fn differences(comparison: &Comparison<'_>, variables: &[ChangedVariable]) -> Vec<Difference> {
    let Comparison { before, after, matching } = comparison;
    let (old_entries, new_entries) = (&before.outline.stages, &after.outline.stages);
    let renames = matching.renames(old_entries, new_entries);
    let present = matching.backward.iter().enumerate().filter_map(|(new, old)| match *old {
        Some(old) => of_pair(comparison, (old, new), &renames, variables),
        None => Some(Difference { new: Some(new), ..of_one(None, Some(&new_entries[new]), before) }),
    });
    let gone = (0..old_entries.len()).filter(|&old| matching.forward[old].is_none());
    present
        .chain(gone.map(|old| Difference { old: Some(old), ..of_one(Some(&old_entries[old]), None, after) }))
        .collect()
}

/// A stage that only one side has.
fn of_one(old: Option<&Entry>, new: Option<&Entry>, other: &Side<'_>) -> Difference {
    let mut difference = Difference::new(None, None, if new.is_some() { Change::Added } else { Change::Removed });
    let code = |entry: Option<&Entry>| entry.and_then(|it| it.code.clone()).unwrap_or_default();
    let options = |entry: Option<&Entry>| entry.map(spelled_options).unwrap_or_default();
    (difference.diff, difference.options) =
        (diff(&code(old), &code(new)), ValueChange::between(&options(old), &options(new)));
    let name = old.or(new).map(|entry| entry.stage.name.as_str());
    let mut is_skipped = false;
    written::walk(&other.subject.file.unit.stages, &mut |node| {
        is_skipped |= node.get("skip").is_some() && node.get("name").and_then(|it| it.text()) == name;
    });
    let cause = if new.is_some() { "it is no longer skipped" } else { "it is now skipped" };
    difference.causes.extend(is_skipped.then(|| cause.into()));
    difference
}

fn of_pair(
    comparison: &Comparison<'_>,
    (old, new): (usize, usize),
    renames: &Renames,
    variables: &[ChangedVariable],
) -> Option<Difference> {
    let Comparison { before, after, matching } = comparison;
    let (was, is) = (&before.outline.stages[old], &after.outline.stages[new]);
    let versions = (Version { entry: was, tree: before.tree(was) }, Version { entry: is, tree: after.tree(is) });
    let mut found = Difference::new(Some(old), Some(new), Change::Changed);
    found.has_new_code = !has_same_code(versions.0, versions.1, renames);
    found.options = ValueChange::between(&spelled_options(was), &spelled_options(is));
    found.options.retain(|option| !is_only_respelled(option));
    if was.r#type != is.r#type {
        let (before, after) = (Some(was.r#type.clone()), Some(is.r#type.clone()));
        found.options.insert(0, ValueChange { name: "type".into(), before, after });
    }
    let old_sources: Vec<_> = was.sources.iter().map(|&(source, result)| (matching.forward[source], result)).collect();
    let new_sources: Vec<_> = is.sources.iter().map(|&(source, result)| (Some(source), result)).collect();
    found.has_new_inputs = old_sources != new_sources;
    let code = |entry: &Entry| entry.code.clone().unwrap_or_default();
    found.diff = found.has_new_code.then(|| diff(&code(was), &code(is))).flatten();
    let programs = (before.subject.program(was), after.subject.program(is));
    if let (Some(old), Some((path, new))) = (programs.0.map(|it| it.1), programs.1)
        && old != new
    {
        (found.has_new_code, found.diff) = (true, diff(&before.subject.shown(old), &after.subject.shown(new)));
        found.causes.push(format!("its program {} changed", quoted(&path.display().to_string())));
    }
    let is_visible = found.diff.is_some() || !found.options.is_empty();
    let is_used = |it: &&ChangedVariable| uses(is, &it.asked_as) || uses(was, &it.asked_as);
    let used: Vec<&str> = variables.iter().filter(is_used).map(|it| it.value.name.as_str()).collect();
    let hides_a_change = !is_visible && (found.has_new_code || hidden_values(&was.stage) != hidden_values(&is.stage));
    if !used.is_empty() && (is_visible || hides_a_change || is.waits_for.is_some()) {
        found.causes.push(format!("{} changed", named("variable", &used)));
    }
    if found.diff.is_some() && found.causes.is_empty() {
        found.causes.push(cause_of_new_code(was, is));
    }
    if hides_a_change {
        let what = if is.waits_for.is_some() { "text that it may use" } else { "a masked value" };
        found.causes.push(format!("{what} changed"));
        found.has_new_code |= is.role == Role::Script;
    }
    if found.has_new_inputs && !found.has_new_code {
        found.causes.push(cause_of_new_inputs(was, is));
    }
    let moves = if is_visible { Vec::new() } else { changed_dependencies(comparison, old, new) };
    let only_runs_otherwise =
        !found.has_new_code && !found.has_new_inputs && is.waits_for.is_none() && moves.is_empty();
    found.causes.extend(moves);
    if was.stage.named && is.stage.named && !was.stage.name.eq_ignore_ascii_case(&is.stage.name) {
        if found.causes.is_empty() && !is_visible {
            (found.change, found.impact) = (Change::Renamed, None);
        }
        found.causes.push(format!("it was called {}", quoted(&was.name)));
    }
    if only_runs_otherwise
        && found.telling_options().next().is_none()
        && !matches!(is.stage.kind, Kind::File(_) if hides_a_change)
    {
        found.impact = None;
    } else if !found.has_new_inputs && found.options.is_empty() {
        let columns = versions.0.tree.zip(versions.1.tree).and_then(|(old, new)| changed_columns(old, new));
        found.impact = columns.map(Impact::Columns).or(found.impact);
    }
    (is_visible || !found.causes.is_empty()).then_some(found)
}

/// A stage that is not analysed has not asked for all its variables yet.
pub fn uses(entry: &Entry, variable: &str) -> bool {
    let mentions = |text: &str| text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == variable);
    entry.variables.iter().any(|it| it == variable)
        || matches!(&entry.stage.kind, Kind::Deferred(it) if mentions(&it.text))
}

fn cause_of_new_code(was: &Entry, is: &Entry) -> String {
    let what = if ["sql", "jdbc", "assert"].contains(&&is.r#type[..]) { "SQL" } else { "code" };
    match (&was.stage.kind, &is.stage.kind) {
        (Kind::Sql(old), Kind::Sql(new)) if is.r#type == "sql" && old.text.span.text() == new.text.span.text() => {
            "a macro or variable that its SQL uses changed".into()
        }
        (_, Kind::Sql(sql)) if Format::of(&sql.text.span.file.path).is_none() => {
            format!("its SQL changed in {}", quoted(&sql.text.span.file.path.display().to_string()))
        }
        _ => format!("its {what} changed"),
    }
}

fn cause_of_new_inputs(was: &Entry, is: &Entry) -> String {
    let or_nothing = |names: &[String]| if names.is_empty() { "no stage".into() } else { quoted_list(names) };
    if was.inputs == is.inputs {
        return format!("{} now means another stage", or_nothing(&is.inputs));
    }
    format!("it reads {} in place of {}", or_nothing(&is.inputs), or_nothing(&was.inputs))
}

/// A stage with the same text still changes if it moves past a write to what it reads.
fn changed_dependencies(comparison: &Comparison<'_>, old: usize, new: usize) -> Vec<String> {
    let Comparison { before, after, matching } = comparison;
    let entries = &after.outline.stages;
    let is_a_writer = |&it: &usize| matching.backward[it].is_some() && !entries[it].writes.is_empty();
    let earlier = before.outline.stages[old].indirect.iter().filter_map(|&it| matching.forward[it]);
    let earlier: BTreeSet<usize> = earlier.filter(is_a_writer).collect();
    let now: BTreeSet<usize> = entries[new].indirect.iter().copied().filter(is_a_writer).collect();
    let cause = |when: &str, writers: Vec<&usize>| {
        let names = list(writers.iter().map(|&&it| quoted(&entries[it].name)).collect());
        (!writers.is_empty()).then(|| format!("it {when} sees what {names} writes"))
    };
    let causes =
        [cause("now", now.difference(&earlier).collect()), cause("no longer", earlier.difference(&now).collect())];
    causes.into_iter().flatten().collect()
}

fn spelled_options(entry: &Entry) -> BTreeMap<String, String> {
    entry.options.iter().map(|(key, value)| (key.clone(), spelled(value))).collect()
}

fn is_only_respelled(option: &ValueChange) -> bool {
    let (Some(before), Some(after)) = (&option.before, &option.after) else { return false };
    match &option.name[..] {
        "where" | "spark_sql" => condensed(before) == condensed(after),
        "path" => before.trim_start_matches("./") == after.trim_start_matches("./"),
        _ => false,
    }
}

fn diff(before: &str, after: &str) -> Option<String> {
    let (before, after): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let lines = TextDiff::from_slices(&before, &after);
    let hunks = lines.grouped_ops(CONTEXT_LINES).into_iter().map(|edits| {
        let changes = edits.iter().flat_map(|edit| lines.iter_changes(edit));
        let sign = |tag| match tag {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        };
        changes
            .map(|change| format!("{} {}\n", sign(change.tag()), change.value()))
            .collect::<String>()
            .trim_end()
            .to_string()
            + "\n"
    });
    (before != after).then(|| hunks.collect::<Vec<_>>().join("@@\n"))
}
