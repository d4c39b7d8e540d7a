//! Compares two versions of a job by what they mean, not by how they are written.

mod branches;
mod checks;
mod columns;
mod effects;
mod impact;
mod matching;
mod meaning;
mod stages;
mod variables;

use std::collections::BTreeSet;

use self::impact::{Impact, Spread};
use self::matching::Matching;
use self::stages::Difference;
use super::downstream::Readers;
use super::outline::{Entry, LogicalPlans, Outline, Role};
use super::report::{
    Change, ChangedOutput, Finding, FindingKind, InputChange, JobReview, Mark, Notice, Reached, StageChange, Status,
    ValueChange,
};
use super::subject::Subject;
use super::wording::quoted;
use crate::ir::graph::Graph;
use crate::ir::job::Kind;
use crate::ir::tree::Tree;

/// Settings that change how a job runs, and not what it gives.
const OPERATIONAL_SETTINGS: [&str; 5] =
    ["threads", "memory_limit", "max_memory", "temp_directory", "max_temp_directory_size"];

/// One version of a job.
pub type Version<'a> = (&'a Subject, &'a Outline);

pub fn changed_job(before: Version<'_>, after: Version<'_>, readers: &Readers<'_>) -> JobReview {
    let bodies = (before.1.bodies(), after.1.bodies());
    let side = |(subject, outline), bodies| Side::new(subject, outline, bodies);
    let matching = Matching::of(&before.1.stages, &after.1.stages);
    Comparison { before: side(before, &bodies.0), after: side(after, &bodies.1), matching }.review(readers)
}

pub fn added_job((subject, outline): Version<'_>, readers: &Readers<'_>) -> JobReview {
    let outputs = outline.stages.iter().filter(|entry| entry.is_output());
    let effects = outputs.clone().filter(|it| it.role != Role::Print).map(|it| effects::added(it, None));
    JobReview {
        status: Status::Added,
        effects: finished(effects.collect(), &outline.job, readers),
        plan: Some(Outline::complete(subject, false)),
        marks: vec![Mark::Added; outline.stages.len()],
        changed_outputs: outputs.filter(|it| it.takes_rows()).map(|it| changed_output(None, it)).collect(),
        ..JobReview::default()
    }
}

pub fn removed_job(outline: &Outline, readers: &Readers<'_>) -> JobReview {
    let outputs = outline.stages.iter().filter(|it| it.is_output() && !matches!(it.role, Role::Print | Role::Check));
    let effects = finished(outputs.map(|entry| effects::removed(entry, None)).collect(), &outline.job, readers);
    JobReview { status: Status::Removed, effects, ..JobReview::default() }
}

/// Those that the base does not have. A warning stays the same when its stage moves.
pub fn new_notices(before: &[Notice], after: Vec<Notice>) -> Vec<Notice> {
    let key = |notice: &Notice| -> String {
        notice.message.split("unnamed_").map(|piece| piece.trim_start_matches(|it: char| it.is_ascii_digit())).collect()
    };
    let mut known: Vec<String> = before.iter().map(key).collect();
    let is_new =
        |notice: &Notice| known.iter().position(|it| *it == key(notice)).map(|at| known.swap_remove(at)).is_none();
    after.into_iter().filter(is_new).collect()
}

struct Side<'a> {
    subject: &'a Subject,
    outline: &'a Outline,
    plans: LogicalPlans<'a>,
    consumers: Vec<Vec<usize>>,
}

struct Comparison<'a> {
    before: Side<'a>,
    after: Side<'a>,
    matching: Matching,
}

impl<'a> Side<'a> {
    fn new(subject: &'a Subject, outline: &'a Outline, bodies: &'a [std::sync::Arc<crate::ir::graph::Body>]) -> Self {
        Self { subject, outline, plans: LogicalPlans::of(subject, bodies), consumers: outline.consumers() }
    }

    fn graph_of(&self, entry: &'a Entry) -> &'a Graph {
        entry.body.as_ref().map_or(self.subject.graph(), |body| &body.graph)
    }

    /// The tree of a stage that is one query and nothing else.
    fn tree(&self, entry: &'a Entry) -> Option<&'a Tree> {
        let nodes = &self.graph_of(entry).nodes;
        let has_earlier_part =
            entry.node.checked_sub(1).is_some_and(|it| std::sync::Arc::ptr_eq(&nodes[it].stage, &entry.stage));
        nodes[entry.node].tree().filter(|_| !has_earlier_part && matches!(entry.stage.kind, Kind::Sql(_)))
    }
}

impl Comparison<'_> {
    fn review(&self, readers: &Readers<'_>) -> JobReview {
        let (old_entries, entries) = (&self.before.outline.stages, &self.after.outline.stages);
        let variables = variables::changed(self.before.subject, self.after.subject);
        let differences = stages::differences(self, &variables);
        let spreads: Vec<Spread> = differences.iter().map(|difference| self.spread(difference)).collect();
        let (mut reached, mut marks) = (Spread::new(), vec![Mark::Untouched; entries.len()]);
        for (difference, spread) in differences.iter().zip(&spreads) {
            // What its own change does to an output is told apart, unless that is to give it other rows.
            let is_own = |it: usize| difference.new == Some(it) && !gives_other_rows(difference);
            spread
                .iter()
                .filter(|(it, _)| !is_own(**it))
                .for_each(|(&it, impact)| impact::merge(&mut reached, it, impact));
        }
        let all_outputs = || (0..entries.len()).filter(|&it| entries[it].is_output() && !entries[it].inputs.is_empty());
        let mut settings = Vec::new();
        for value in self.changed_settings() {
            let outputs: Vec<usize> =
                all_outputs().filter(|_| !OPERATIONAL_SETTINGS.contains(&&value.name[..])).collect();
            reached.extend(outputs.iter().map(|&output| (output, Impact::Rows)));
            settings.push(InputChange { value, reaches: outputs.into_iter().map(|it| entries[it].title()).collect() });
        }
        reached.keys().for_each(|&entry| marks[entry] = Mark::Reached);
        for (new, difference) in differences.iter().filter_map(|it| Some((it.new?, it))) {
            marks[new] = if difference.old.is_some() { Mark::Changed } else { Mark::Added };
        }
        let variables = variables.into_iter().filter_map(|variable| {
            let uses = |it: &Difference| it.new.is_some_and(|new| stages::uses(&entries[new], &variable.asked_as));
            let users: Vec<&Spread> =
                differences.iter().zip(&spreads).filter(|(it, _)| uses(it)).map(|it| it.1).collect();
            let outputs: BTreeSet<usize> =
                users.iter().flat_map(|it| it.keys()).copied().filter(|&it| entries[it].is_output()).collect();
            let reaches = outputs.into_iter().map(|it| entries[it].title()).collect();
            (variable.stands_alone || !users.is_empty()).then_some(InputChange { value: variable.value, reaches })
        });
        let has_other_rows =
            |&it: &usize| entries[it].takes_rows() && (reached.contains_key(&it) || marks[it] == Mark::Added);
        let before_of = |new: usize| self.matching.backward[new].map(|old| &old_entries[old]);
        let mut review = JobReview {
            effects: finished(effects::findings(self, &differences, &reached), &self.after.outline.job, readers),
            variables: variables.collect(),
            settings,
            not_checked: self.not_checked(&marks),
            changed_outputs: all_outputs()
                .filter(has_other_rows)
                .map(|it| changed_output(before_of(it), &entries[it]))
                .collect(),
            stages: differences
                .into_iter()
                .zip(&spreads)
                .map(|(it, spread)| self.stage_change(it, spread, readers))
                .collect(),
            marks,
            ..JobReview::default()
        };
        if review.effects.len() + review.variables.len() + review.settings.len() + review.stages.len() > 0 {
            review.status = Status::Changed;
        }
        review
    }

    /// A secret is shown as a mask on both sides, so the values themselves are compared too.
    fn changed_settings(&self) -> Vec<ValueChange> {
        let (before, after) = (&self.before.outline.settings, &self.after.outline.settings);
        let [old, new] = [&self.before, &self.after].map(|side| &side.subject.file.settings.engine);
        let is_changed = |name: &str, value: &str| old.iter().any(|(it, was)| it == name && was.value != value);
        let hidden =
            new.iter().filter(|(name, value)| before.get(name) == after.get(name) && is_changed(name, &value.value));
        let change = |name: &String| ValueChange {
            name: name.clone(),
            before: before.get(name).cloned(),
            after: after.get(name).cloned(),
        };
        ValueChange::between(before, after).into_iter().chain(hidden.map(|(name, _)| change(name))).collect()
    }

    /// By new entry. What a stage or a column no longer reaches is found in the base.
    fn spread(&self, difference: &Difference) -> Spread {
        let Some(impact) = &difference.impact else { return Spread::new() };
        let mut spread = difference.new.map(|new| impact::spread(&self.after, new, impact)).unwrap_or_default();
        for (old, impact) in difference.old.map(|old| impact::spread(&self.before, old, impact)).unwrap_or_default() {
            self.matching.forward[old].into_iter().for_each(|new| impact::merge(&mut spread, new, &impact));
        }
        spread
    }

    fn stage_change(&self, difference: Difference, spread: &Spread, readers: &Readers<'_>) -> StageChange {
        let entries = &self.after.outline.stages;
        let entry =
            difference.new.map_or_else(|| &self.before.outline.stages[difference.old.unwrap_or(0)], |it| &entries[it]);
        let outputs = || spread.iter().filter(|(it, _)| entries[**it].is_output());
        let reached = |(&index, impact): (&usize, &Impact)| Reached {
            stage: entries[index].name.clone(),
            output: entries[index].title(),
            rows: *impact == Impact::Rows,
            columns: impact.columns(),
        };
        let written: BTreeSet<_> = outputs().flat_map(|(&it, _)| &entries[it].writes).collect();
        StageChange {
            name: entry.name.clone(),
            is_output: entry.is_output(),
            title: if entry.stage.named { quoted(&entry.name) } else { effects::deed(entry) },
            r#type: entry.r#type.clone(),
            change: difference.change,
            place: entry.place.clone(),
            reaches: outputs().map(reached).collect(),
            downstream: written
                .into_iter()
                .flat_map(|it| readers.downstream(&self.after.outline.job, it, &[]))
                .collect(),
            causes: difference.causes,
            options: difference.options,
            diff: difference.diff,
        }
    }

    fn not_checked(&self, marks: &[Mark]) -> Vec<String> {
        let mut sentences = Vec::new();
        for (new, entry) in self.after.outline.stages.iter().enumerate() {
            let was = self.matching.backward[new].map(|old| &self.before.outline.stages[old]);
            let title = entry.title();
            match (marks[new], &entry.waits_for) {
                (Mark::Untouched, _) => {}
                (_, Some(variable)) => {
                    sentences.push(format!("{title} is not analysed: its shape depends on {}", quoted(variable)))
                }
                (Mark::Changed | Mark::Added, _) if entry.role == Role::Script => {
                    sentences.push(format!("what {title} reads and writes by itself"))
                }
                _ if entry.role == Role::Write
                    && was.is_some_and(|was| columns::has_other_unknown_columns(self, was, entry)) =>
                {
                    sentences.push(format!("the columns of {title}, which only the data can name"))
                }
                _ => {}
            }
        }
        sentences.extend(branches::not_taken(&self.before, &self.after, |it| {
            matches!(marks[it], Mark::Changed | Mark::Added)
        }));
        sentences
    }
}

fn gives_other_rows(difference: &Difference) -> bool {
    let is_text = difference.options.iter().any(|option| option.name == "content");
    difference.change == Change::Changed && (is_text || difference.has_new_inputs && !difference.has_new_code)
}

fn changed_output(was: Option<&Entry>, is: &Entry) -> ChangedOutput {
    let before = was.filter(|was| was.takes_rows()).map(|was| was.stage.label());
    ChangedOutput { title: is.title(), before, after: is.stage.label(), is_in_a_loop: is.inside.is_some() }
}

/// In the order of a report, each with the jobs that it reaches.
fn finished(mut findings: Vec<Finding>, job: &str, readers: &Readers<'_>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.kind);
    for finding in &mut findings {
        let lost = match finding.kind {
            FindingKind::ColumnDropped => &finding.columns[..],
            FindingKind::ColumnRenamed => &finding.columns[..1],
            _ => &[],
        };
        finding.downstream =
            finding.location.iter().flat_map(|location| readers.downstream(job, location, lost)).collect();
    }
    findings
}
