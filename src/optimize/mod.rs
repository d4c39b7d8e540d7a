//! Decides where each stage is computed, with a file for each rule.
//!
//! `pin_stages` keeps the job's guarantees. It always runs, as do `drop_unused`, `cut_chains` and `schedule`.

mod cut_chains;
mod drop_unused;
mod free_order;
pub mod fuse_loop;
pub mod hoist_invariants;
mod name_dialects;
mod pin_stages;
mod prune_columns;
mod push_filters;
mod remove_joins;
mod schedule;
pub mod select;
mod shape;
mod share_work;
mod stream_sources;
mod timeline;
mod uses;

use std::collections::HashMap;
use std::ops::Range;

use self::timeline::Timeline;
use crate::analyze::columns::Columns;
use crate::ir::graph::{Graph, Node, NodeId};
use crate::ir::job::StageKey;
use crate::ir::plan::{Placement, Plan};
use crate::source::Loader;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rules {
    /// `--no-optimize`: a view for each stage.
    None,
    /// Stages are inlined, but nothing is computed that views would not compute. A run falls back on this.
    Safe,
    All,
}

pub struct Request<'a> {
    pub rules: Rules,
    /// A script cannot fall back when a step fails, nor hold back a write until a check has passed.
    pub for_script: bool,
    /// The nodes that must run.
    pub effects: Vec<NodeId>,
    /// The nodes whose rows are read once those have run.
    pub results: Vec<NodeId>,
    /// The tables that earlier steps of this run have left.
    pub available: &'a HashMap<StageKey, String>,
    pub columns: &'a Columns,
    pub loader: &'a dyn Loader,
}

pub fn optimize(graph: Graph, request: &Request<'_>) -> Plan {
    let decisions = drop_unused::decide(&graph, request);
    let plan = Plan { graph, decisions, ..Plan::default() };
    let timeline = Timeline::new(&plan, request.loader);
    let by_choice = vec![false; plan.decisions.len()];
    let mut planner = Planner { plan, request, timeline, by_choice };
    pin_stages::apply(&mut planner);
    planner.timeline.find_waves(&planner.plan, request);
    if request.rules == Rules::All {
        prune_columns::apply(&mut planner);
        remove_joins::apply(&mut planner);
        share_work::apply(&mut planner);
    }
    cut_chains::apply(&mut planner);
    pin_stages::keep_volatile_stages_single(&mut planner);
    prune_columns::keep_where_useful(&mut planner);
    schedule::apply(&mut planner);
    if request.rules == Rules::All {
        push_filters::apply(&mut planner);
        free_order::apply(&mut planner);
        stream_sources::apply(&mut planner);
        name_dialects::apply(&mut planner);
    }
    planner.plan
}

struct Planner<'a> {
    plan: Plan,
    request: &'a Request<'a>,
    timeline: Timeline,
    /// Stored for speed, and so just before its first reader. Other stored stages are computed at their place.
    by_choice: Vec<bool>,
}

impl Planner<'_> {
    fn node(&self, id: NodeId) -> &Node {
        &self.plan.graph.nodes[id]
    }

    fn ids(&self) -> Range<NodeId> {
        0..self.plan.decisions.len()
    }

    /// Whether it will be computed by this plan.
    fn is_live(&self, id: NodeId) -> bool {
        !matches!(self.plan.placement(id), Placement::Dropped | Placement::Available(_))
    }

    fn place(&mut self, id: NodeId, placement: Placement, reason: impl Into<String>) {
        let decision = &mut self.plan.decisions[id];
        (decision.placement, decision.reason) = (placement, reason.into());
    }

    fn store_by_choice(&mut self, id: NodeId, reason: impl Into<String>) {
        self.place(id, Placement::Stored, reason);
        self.by_choice[id] = true;
    }
}
