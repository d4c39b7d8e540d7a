//! What happens between two places in a job, and so how far a query may be moved.

use super::{Request, Rules};
use crate::analyze::overlap::Writes;
use crate::ir::file::is_stream;
use crate::ir::graph::{Node, NodeId, Resource, Work};
use crate::ir::job::Kind;
use crate::ir::plan::{Placement, Plan};
use crate::source::Loader;

/// Effects that the compiler cannot follow. Each counts for the queries that read as much as it names, or more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reads {
    /// Even these depend on settings.
    Nothing,
    /// A script may change any file.
    Files,
    /// A `jdbc` stage may change an attached database.
    Tables,
}

pub struct Timeline {
    /// For each node, the last write before it and the first after it that may change what it reads.
    pub rival_writes: Vec<(Option<NodeId>, Option<NodeId>)>,
    /// What each query reads, with its sources.
    reads: Vec<Reads>,
    /// The places of the effects that cannot be followed, by the least that a query must read to see each.
    hidden_effects: [Vec<NodeId>; 3],
    /// For each step, the first of the run of outputs that may all be computed at once. Otherwise itself.
    pub wave: Vec<NodeId>,
}

impl Timeline {
    pub fn new(plan: &Plan, loader: &dyn Loader) -> Self {
        let (nodes, writes) = (&plan.graph.nodes, Writes::of(&plan.graph, loader));
        let runs = |id: &NodeId| *plan.placement(*id) != Placement::Dropped;
        let mut timeline =
            Self { rival_writes: vec![], reads: vec![], hidden_effects: Default::default(), wave: vec![] };
        for (id, node) in nodes.iter().enumerate() {
            let writers = if runs(&id) { writes.changing(&node.access.reads) } else { Vec::new() };
            let writers = || writers.iter().copied().filter(runs);
            timeline.rival_writes.push((writers().filter(|&it| it < id).max(), writers().filter(|&it| it > id).min()));
            let inherited = node.sources().filter(|&source| plan.is_cte(source)).map(|source| timeline.reads[source]);
            timeline.reads.push(inherited.fold(own_reads(node), Reads::max));
            if let Some(reads) = hidden_effect(node).filter(|_| runs(&id)) {
                timeline.hidden_effects[reads as usize].push(id);
            }
        }
        timeline.wave = (0..=nodes.len()).collect();
        timeline
    }

    /// Whether the query gives the same rows at both places, as far as scripts and settings go.
    pub fn may_move(&self, query: NodeId, from: NodeId, to: NodeId) -> bool {
        let is_between =
            |places: &Vec<NodeId>| places.get(places.partition_point(|&it| it < from)).is_some_and(|&it| it < to);
        !self.hidden_effects[..=self.reads[query] as usize].iter().any(is_between)
    }

    /// Outputs in a row make a wave, up to one that reads what another writes.
    pub fn find_waves(&mut self, plan: &Plan, request: &Request<'_>) {
        let mut last_rival: Vec<Option<NodeId>> = Vec::new();
        let mut open_wave = None;
        for (id, node) in plan.graph.nodes.iter().enumerate() {
            let inherited = node.sources().filter(|&source| plan.is_cte(source)).map(|source| last_rival[source]);
            last_rival.push(inherited.fold(self.rival_writes[id].0, Option::max));
            if !matches!(plan.placement(id), Placement::Effect | Placement::Stored) {
                continue;
            }
            let is_alone = node.stage.policy.is_set();
            let is_a_script_output = !request.for_script || matches!(node.stage.kind, Kind::File(_));
            let may_share = request.rules == Rules::All && is_output(node) && !is_alone && is_a_script_output;
            open_wave = may_share.then(|| open_wave.filter(|&start| last_rival[id] < Some(start)).unwrap_or(id));
            self.wave[id] = open_wave.unwrap_or(id);
        }
    }
}

/// Whether one statement, which may compute other outputs too, does its work.
pub fn is_output(node: &Node) -> bool {
    match (&node.work, &node.stage.kind) {
        (Work::Stage, Kind::File(file)) => file.is_one_copy() && !is_stream(&file.path.value),
        (Work::Stage, Kind::Stdout(_) | Kind::Assert(_)) => true,
        _ => false,
    }
}

pub fn own_reads(node: &Node) -> Reads {
    match node.access.reads.iter().any(|read| !matches!(read, Resource::File(_))) {
        true => Reads::Tables,
        false if node.access.reads.is_empty() => Reads::Nothing,
        false => Reads::Files,
    }
}

/// The least that a query must read to see an effect of this node that its `writes` do not show.
pub fn hidden_effect(node: &Node) -> Option<Reads> {
    match (&node.work, &node.stage.kind) {
        (Work::Statement(_), _) => node.access.writes.is_empty().then_some(Reads::Nothing),
        (Work::Loop(body), _) => body.graph.nodes.iter().filter_map(hidden_effect).min(),
        (_, Kind::Jdbc(_)) => node.has_effect().then_some(Reads::Tables),
        _ => node.runs_a_script().then_some(Reads::Files),
    }
}
