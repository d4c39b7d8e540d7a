//! How far a change to one stage goes: to any row, or only to some columns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Side;
use super::meaning::is_same_tree;
use crate::ir::tree::Tree;
use crate::review::downstream::closure;
use crate::review::outline::Role;
use crate::sql::functions::is_aggregate;
use crate::sql::logical::unnests;

#[derive(Clone, Debug, PartialEq)]
pub enum Impact {
    Columns(BTreeSet<String>),
    Rows,
}

/// What a change does to each entry that it reaches.
pub type Spread = BTreeMap<usize, Impact>;

impl Impact {
    pub fn add(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Columns(own), Self::Columns(more)) => own.extend(more.iter().cloned()),
            _ => *self = Self::Rows,
        }
    }

    pub fn columns(&self) -> Vec<String> {
        if let Self::Columns(columns) = self { columns.iter().cloned().collect() } else { Vec::new() }
    }
}

pub fn merge(spread: &mut Spread, entry: usize, impact: &Impact) {
    spread.entry(entry).and_modify(|known| known.add(impact)).or_insert_with(|| impact.clone());
}

/// The columns that differ between two queries that give the same rows. None if they may not.
pub fn changed_columns(before: &Tree, after: &Tree) -> Option<BTreeSet<String>> {
    let is_same_clause = |(name, _): &(&'static str, Tree)| {
        *name == "select_list" || name.starts_with("query_location") || is_same_tree(&before[*name], &after[*name])
    };
    if after.kind() != "SELECT_NODE" || !before.fields().iter().chain(after.fields()).all(is_same_clause) {
        return None;
    }
    let (old, new) = (before["select_list"].items(), after["select_list"].items());
    let only_in = |own: &'_ [Tree], other: &[Tree]| -> Vec<usize> {
        let is_kept = |item: &Tree| other.iter().any(|it| is_same_tree(it, item) && it["alias"] == item["alias"]);
        (0..own.len()).filter(|&at| !is_kept(&own[at])).collect()
    };
    let changed: Vec<&Tree> = only_in(old, new)
        .into_iter()
        .map(|at| &old[at])
        .chain(only_in(new, old).into_iter().map(|at| &new[at]))
        .collect();
    let mut names: BTreeSet<String> = changed.iter().map(|item| column_name(item)).collect::<Option<_>>()?;
    // A later item of the list may use an earlier one's alias.
    for item in new {
        let aliases: Vec<&str> = new.iter().map(|it| it["alias"].text()).filter(|it| names.contains(*it)).collect();
        if mentions(item, &aliases) {
            names.insert(column_name(item)?);
        }
    }
    let aliases: Vec<&str> =
        old.iter().chain(new).map(|it| it["alias"].text()).filter(|it| names.contains(*it)).collect();
    let clauses = || after.fields().iter().filter(|(name, _)| !["select_list", "from_table", "cte_map"].contains(name));
    let is_constant = |it: &Tree| it.class() == "CONSTANT" || it.class() == "STAR";
    let goes_by_position = after["group_expressions"].items().iter().any(is_constant)
        || after["modifiers"]
            .items()
            .iter()
            .flat_map(|it| it["orders"].items())
            .any(|it| is_constant(&it["expression"]));
    let is_distinct = after["modifiers"].items().iter().any(|it| it.kind() == "DISTINCT_MODIFIER");
    let groups_by_all = after.groups_by_all();
    let only_aggregates = changed.iter().all(|item| aggregates(item));
    let kept_in_place =
        old.iter().zip(new).all(|(old, new)| is_same_tree(old, new) || aggregates(old) && aggregates(new));
    let is_sorted = after["modifiers"]
        .items()
        .iter()
        .any(|it| it["orders"].items().iter().any(|it| is_constant(&it["expression"])));
    let makes_rows = |item: &Tree| item.any(&|it| unnests(&it["function_name"].text().to_ascii_lowercase()));
    let changes_rows = names.is_empty()
        || is_distinct
        || is_sorted
        || groups_by_all && !only_aggregates
        || goes_by_position && !kept_in_place
        || old.iter().any(aggregates) != new.iter().any(aggregates) && !after["group_expressions"].exists()
        || changed.iter().copied().chain(new.iter().filter(|item| mentions(item, &aliases))).any(makes_rows)
        || clauses().any(|(_, clause)| mentions(clause, &aliases));
    (!changes_rows).then_some(names)
}

/// The entries that this change to one of them reaches, itself among them.
pub fn spread(side: &Side<'_>, origin: usize, impact: &Impact) -> Spread {
    let entries = &side.outline.stages;
    let mut spread = Spread::from([(origin, impact.clone())]);
    let mut any_row = Vec::new();
    match impact {
        Impact::Rows => any_row.push(origin),
        Impact::Columns(_) if side.plans.around(&entries[origin]).lineage(entries[origin].node).is_empty() => {
            any_row.push(origin)
        }
        Impact::Columns(columns) => {
            let graph_of = |index: usize| entries[index].body.as_ref().map(std::sync::Arc::as_ptr);
            let in_graph =
                closure(&side.consumers, [origin]).into_iter().filter(|&it| graph_of(it) == graph_of(origin));
            let by_stage: HashMap<_, usize> =
                in_graph.map(|it| (std::sync::Arc::as_ptr(&entries[it].stage), it)).collect();
            let columns: Vec<&str> = columns.iter().map(String::as_str).collect();
            let nodes = &side.graph_of(&entries[origin]).nodes;
            for reach in side.plans.around(&entries[origin]).reach(entries[origin].node, &columns) {
                let Some(&index) = by_stage.get(&std::sync::Arc::as_ptr(&nodes[reach.node].stage)) else { continue };
                let columns = reach.columns.iter().map(|column| side.subject.shown(column)).collect();
                if reach.rows || entries[index].role == Role::Check {
                    any_row.push(index);
                } else {
                    merge(&mut spread, index, &Impact::Columns(columns));
                }
            }
            // Lineage follows queries within one graph, and nothing else.
            for &source in spread.keys() {
                any_row.extend(side.consumers[source].iter().copied().filter(|&consumer| {
                    let entry = &entries[consumer];
                    let is_followed = side.tree(entry).is_some() || entry.role == Role::Check || entry.takes_rows();
                    !is_followed
                        || entry.waits_for.is_some()
                        || graph_of(consumer) != graph_of(source)
                        || entry.indirect.contains(&source)
                }));
            }
        }
    }
    spread.extend(closure(&side.consumers, any_row).into_iter().map(|entry| (entry, Impact::Rows)));
    spread
}

fn column_name(item: &Tree) -> Option<String> {
    let is_one_column = !item.any(&|it| it.class() == "STAR" && (it["columns"].is_true() || std::ptr::eq(it, item)));
    let own = item["column_names"].items().last().filter(|_| item.class() == "COLUMN_REF");
    let name = Some(&item["alias"]).filter(|alias| alias.exists()).or(own)?;
    is_one_column.then(|| name.text().to_string())
}

fn mentions(tree: &Tree, names: &[&str]) -> bool {
    tree.any(&|it| matches!(it["column_names"].items(), [only] if names.iter().any(|name| name.eq_ignore_ascii_case(only.text()))))
}

/// An aggregate inside a subquery or a window is that one's own.
fn aggregates(item: &Tree) -> bool {
    match item.class() {
        "SUBQUERY" => false,
        "FUNCTION" if is_aggregate(item["function_name"].text()) => true,
        _ => item.children().any(aggregates),
    }
}
