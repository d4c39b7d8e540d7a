//! A job after optimization: where each stage is computed, and the steps that run.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::graph::{Graph, NodeId};
use super::jdbc::ColumnFilter;

#[derive(Debug, Default)]
pub struct Plan {
    pub graph: Graph,
    /// One for each node.
    pub decisions: Vec<Decision>,
    pub steps: Vec<Step>,
    /// `Decision::columns` for the stages that DuckDB prunes by itself. Spark needs it to cache one.
    pub used_columns: HashMap<NodeId, BTreeSet<String>>,
    /// Keyed by a query and a stage that it joins but uses only for that stage's unique key, which is the value.
    pub joins_on_key: HashMap<(NodeId, NodeId), Vec<String>>,
    /// The `file` stages whose rows have no order to keep.
    pub in_any_order: BTreeSet<NodeId>,
    /// For a query, in the order of its text.
    pub csv_reads: HashMap<NodeId, Vec<CsvRead>>,
}

/// A place where a query reads one CSV file, and leaves its dialect for DuckDB to find.
#[derive(Debug)]
pub struct CsvRead {
    pub path: String,
    /// The bytes of the query that spell the path.
    pub literal: Range<usize>,
    /// The path is an argument of `read_csv`, and does not stand for a table by itself.
    pub is_call: bool,
    /// The name that the table has without being given one.
    pub alias: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub placement: Placement,
    /// Why, for `plan` and for comments in the script.
    pub reason: String,
    /// The lower-case names of the only columns that later steps may use. Some may be no column of it.
    pub columns: Option<BTreeSet<String>>,
    /// For each reader, conditions that it applies to every row. Empty if some reader may take any row.
    pub filters: Vec<Vec<Filter>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub sql: String,
    pub parsed: ColumnFilter,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Nothing that runs needs it.
    Dropped,
    /// A CTE, computed wherever it is read.
    Inlined,
    /// A CTE, computed once in each statement that reads it.
    Shared,
    /// Computed by a step of its own into a table.
    Stored,
    /// An earlier step of this run left it in this table.
    Available(String),
    /// A view of its own, as with `--no-optimize`.
    View,
    /// It is a step, and has no result of its own.
    Effect,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    /// It computes more than views would, so it may fail where they would not. A run then goes on without it.
    pub speculative: bool,
    /// It reads nothing that the step before it writes, so the two may be computed at once.
    pub overlaps_previous: bool,
    /// A database query that has no step of its own: its rows flow straight into this one.
    pub streams: Option<NodeId>,
    /// Stored nodes that no later step reads.
    pub releases: Vec<NodeId>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Computes a query into its table.
    Store(NodeId),
    View(NodeId),
    /// Computes `file`, `stdout` and `assert` stages in one statement. Their effects then appear in this order.
    Outputs(Vec<NodeId>),
    /// Any other node: a statement, a host step, a loop, a write that needs more than one `COPY`.
    Run(NodeId),
}

impl Plan {
    pub fn placement(&self, node: NodeId) -> &Placement {
        &self.decisions[node].placement
    }

    /// Whether its SQL is pasted into the statements that read it.
    pub fn is_cte(&self, node: NodeId) -> bool {
        matches!(self.placement(node), Placement::Inlined | Placement::Shared)
    }

    pub fn is_cte_or_view(&self, node: NodeId) -> bool {
        self.is_cte(node) || *self.placement(node) == Placement::View
    }

    pub fn has_tables_or_views(&self) -> bool {
        self.decisions.iter().any(|decision| matches!(decision.placement, Placement::Stored | Placement::View))
    }

    /// In running order: these nodes, the CTEs that they read at any remove, and the tables and views that those read.
    pub fn closure(&self, nodes: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        self.closure_through(nodes, |node| self.is_cte(node))
    }

    pub fn closure_through(
        &self,
        nodes: impl IntoIterator<Item = NodeId>,
        expands: impl Fn(NodeId) -> bool,
    ) -> BTreeSet<NodeId> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(nodes));
        while let Some(node) = pending.pop() {
            if found.insert(node) && expands(node) {
                pending.extend(self.graph.nodes[node].sources());
            }
        }
        found
    }
}

impl Step {
    pub fn new(action: Action, speculative: bool) -> Self {
        Self { action, speculative, overlaps_previous: false, streams: None, releases: Vec::new() }
    }
}

impl Action {
    pub fn nodes(&self) -> &[NodeId] {
        match self {
            Action::Store(node) | Action::View(node) | Action::Run(node) => std::slice::from_ref(node),
            Action::Outputs(nodes) => nodes,
        }
    }
}
