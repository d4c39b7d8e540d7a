//! The variables that a stage can see, strongest first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use super::context::Context;
use super::value::{Data, Member, Members, Value};
use crate::ir::hole::{Hole, HoleSource};
use crate::ir::job::Cell;
use crate::ir::template::{Content, Insert, Origin, Piece};
use crate::source::{SourceFile, Span};
use crate::syntax::document::{Entries, Entry, Node, Shape};

/// The top-level keys that are not variables. `lower::JOB_KEYS` describes them.
pub const JOB_KEYS: [&str; 9] =
    ["stage", "vars", "required_vars", "macros", "on_failure", "finally", "raw_vars", "settings", "unit_tests"];

#[derive(Clone)]
pub struct Scope {
    pub context: Arc<Context>,
    pub raw_names: Arc<BTreeSet<String>>,
    pub required_names: Arc<BTreeSet<String>>,
    pub macro_files: Vec<Arc<SourceFile>>,
    /// A loop or `set` whose columns are not known, so that any undefined name may be one.
    pub open: Option<HoleSource>,
    pub(super) layers: Vec<Arc<Layer>>,
    /// Rendered variables by layer and path, each with the names that it used.
    pub(super) rendered: Arc<Mutex<Rendered>>,
}

type Rendered = HashMap<(usize, Vec<String>), (Option<Value>, BTreeSet<String>)>;

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    OuterFile,
    SubJobFile,
    Set,
    VariablesFile,
    CommandLine,
    /// A loop's row, or a `sub_stage`'s `vars`.
    Call,
}

pub(super) struct Layer {
    pub rank: Rank,
    pub variables: Variables,
}

pub(super) enum Variables {
    /// Rendered when used, since they may name stronger variables.
    Written(Entries),
    Given(Members),
}

impl Scope {
    pub fn new(context: Arc<Context>) -> Self {
        let (raw_names, required_names, rendered) = Default::default();
        Self { context, raw_names, required_names, macro_files: vec![], open: None, layers: vec![], rendered }
    }

    /// With a file's `vars` and its other top-level keys.
    pub fn with_file(&self, rank: Rank, root: &Node) -> Self {
        let all = nest_dotted_keys(root.entries().cloned().unwrap_or_default());
        let mut entries: Entries = all.clone().into_iter().filter(|(key, _)| !JOB_KEYS.contains(&&**key)).collect();
        entries.extend(nest_dotted_keys(all.get("vars").and_then(|it| it.node.entries()).cloned().unwrap_or_default()));
        self.context.record().declared.extend(entries.keys().cloned());
        self.with_layer(rank, Variables::Written(entries))
    }

    pub fn with_values(&self, rank: Rank, values: Members) -> Self {
        self.with_layer(rank, Variables::Given(values))
    }

    pub fn with_row(&self, rank: Rank, row: &[Cell], span: &Span) -> Self {
        self.with_values(rank, row.iter().map(|cell| (cell.name.clone(), member(cell_value(cell, span)))).collect())
    }

    /// With a hole for each column of a row that is not there yet.
    pub fn with_holes(&self, rank: Rank, source: HoleSource, columns: Option<&[String]>, span: &Span) -> Self {
        let hole = |name: &String| (name.clone(), member(hole_value(Hole::new(source, name), span)));
        let scope = self.with_values(rank, columns.unwrap_or_default().iter().map(hole).collect());
        Self { open: if columns.is_some() { self.open } else { Some(source) }, ..scope }
    }

    fn with_layer(&self, rank: Rank, variables: Variables) -> Self {
        let mut scope = Self { rendered: Arc::default(), ..self.clone() };
        let place = scope.layers.partition_point(|layer| layer.rank > rank);
        scope.layers.insert(place, Arc::new(Layer { rank, variables }));
        scope
    }

    /// Whether something other than a job file gives this variable.
    pub fn is_given(&self, name: &str) -> bool {
        self.layers
            .iter()
            .filter(|layer| layer.rank >= Rank::Set)
            .any(|layer| layer.has(name) || layer.has_inside(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.layers.iter().any(|layer| layer.has(name))
    }

    /// With the `set` stages that a copy of this scope has met since.
    pub fn with_sets_of(&self, later: &Scope) -> Self {
        let mut layers: Vec<_> = self.layers.iter().filter(|layer| layer.rank != Rank::Set).cloned().collect();
        layers.extend(later.layers.iter().filter(|layer| layer.rank == Rank::Set).cloned());
        layers.sort_by_key(|layer| Reverse(layer.rank));
        Self { layers, open: later.open, rendered: Arc::default(), ..self.clone() }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.layers
            .iter()
            .flat_map(|layer| -> Box<dyn Iterator<Item = &String>> {
                match &layer.variables {
                    Variables::Written(entries) => Box::new(entries.keys()),
                    Variables::Given(members) => Box::new(members.keys()),
                }
            })
            .map(String::as_str)
    }
}

impl Layer {
    fn has(&self, name: &str) -> bool {
        match &self.variables {
            Variables::Written(entries) => entries.contains_key(name),
            Variables::Given(members) => members.contains_key(name),
        }
    }

    /// Whether a map of it has this dotted name. What is no map yet, such as a substitution, may turn out to.
    fn has_inside(&self, name: &str) -> bool {
        let path: Vec<String> = name.split('.').map(String::from).collect();
        match &self.variables {
            Variables::Written(entries) => entries.get(&path[0]).is_some_and(|outer| {
                let mut keys = path[1..].iter();
                keys.try_fold(&outer.node, |node, key| node.entries().map_or(Some(node), |_| node.get(key))).is_some()
            }),
            Variables::Given(members) => members.get(&path[0]).and_then(|it| it.value.at(&path[1..])).is_some(),
        }
    }
}

pub fn member(value: Value) -> Member {
    Member { key_span: value.span.clone(), value }
}

pub fn outside_value(name: &str, origin: Origin, content: Content, typed: bool, span: &Span) -> Value {
    let insert = Insert { name: name.into(), origin, raw: false, content };
    Value { data: Data::Scalar { pieces: vec![Piece::Value(Arc::new(insert))], typed }, span: span.clone() }
}

pub fn hole_value(hole: Hole, span: &Span) -> Value {
    let origin = if hole.source == HoleSource::Environment { Origin::Environment } else { Origin::CommandLine };
    outside_value(&hole.name.clone(), origin, Content::Hole(hole), false, span)
}

fn cell_value(cell: &Cell, span: &Span) -> Value {
    let sql_type = cell.sql_type.clone();
    let content = match cell.text.clone() {
        None => Content::Null { sql_type: Some(sql_type).filter(|name| !name.contains("NULL")) },
        Some(text) if cell.needs_a_typed_literal() => Content::Typed { text, sql_type },
        Some(text) => Content::Text(text),
    };
    outside_value(&cell.name, Origin::Row, content, cell.is_number() || cell.sql_type == "BOOLEAN", span)
}

/// Turns `a.b: 1` into `a: {b: 1}`, for the formats in which a dot means nothing.
pub fn nest_dotted_keys(entries: Entries) -> Entries {
    if entries.keys().all(|key| !key.contains('.')) {
        return entries;
    }
    let mut nested = Entries::new();
    for (key, entry) in entries {
        insert_at(&mut nested, &key.splitn(128, '.').collect::<Vec<_>>(), entry);
    }
    nested
}

fn insert_at(entries: &mut Entries, path: &[&str], entry: Entry) {
    let Some((first, rest)) = path.split_first() else { return };
    if rest.is_empty() && entry.node.entries().is_none() {
        entries.insert(first.to_string(), entry);
        return;
    }
    let empty = Node { shape: Shape::Map(Arc::default()), span: entry.node.span.clone() };
    let empty = Entry { key_span: entry.key_span.clone(), node: empty };
    let outer = entries.entry(first.to_string()).or_insert_with(|| empty.clone());
    if outer.node.entries().is_none() {
        *outer = empty;
    }
    let Shape::Map(inner) = &mut outer.node.shape else { return };
    match entry.node.entries() {
        Some(later) if rest.is_empty() => Arc::make_mut(inner).extend(later.clone()),
        _ => insert_at(Arc::make_mut(inner), rest, entry),
    }
}
