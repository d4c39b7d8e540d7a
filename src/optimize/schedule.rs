//! Turns placements into steps, and puts outputs that share work into one statement.

use std::collections::{BTreeMap, HashMap};

use super::share_work::is_a_script_with_input;
use super::timeline::is_output;
use super::{Planner, Rules, uses};
use crate::ir::graph::{NodeId, Work};
use crate::ir::plan::{Action, Placement, Plan, Step};

/// Each holds a file open, and DuckDB plans very large statements slowly.
const MOST_OUTPUTS: usize = 48;

pub fn apply(planner: &mut Planner<'_>) {
    let all_uses = uses::visit_backwards(planner, |_, _, _| {});
    let mut stored_before: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    let mut waves: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    for id in planner.ids() {
        let first_wave = all_uses[id].moments.map_or(id, |(first, _)| first.wave);
        match planner.plan.placement(id) {
            _ if matches!(planner.node(id).work, Work::Result(_)) => {}
            Placement::Stored if planner.by_choice[id] => {
                stored_before.entry(first_wave).or_default().push(id);
                waves.entry(first_wave).or_default();
            }
            Placement::Stored | Placement::Effect => waves.entry(planner.timeline.wave[id]).or_default().push(id),
            _ if planner.request.rules == Rules::None && planner.plan.is_cte(id) => {
                planner.place(id, Placement::View, "optimization is off");
            }
            _ => {}
        }
    }
    let (plan, may_speculate) = (&planner.plan, planner.request.rules == Rules::All);
    let shares = |nodes: &[NodeId]| {
        let sources = nodes.iter().flat_map(|&node| plan.graph.nodes[node].sources());
        may_speculate && plan.closure(sources).into_iter().any(|it| *plan.placement(it) == Placement::Shared)
    };
    let mut steps = Vec::new();
    let mut has_view = vec![false; all_uses.len()];
    // A view is made once all that it reads is there, which a cut may put later than its place.
    let mut add_views = |nodes: &mut dyn Iterator<Item = NodeId>, steps: &mut Vec<Step>| {
        let is_new_view = |node: NodeId| *plan.placement(node) == Placement::View && !has_view[node];
        let views: Vec<NodeId> =
            plan.closure_through(nodes, is_new_view).into_iter().filter(|&it| is_new_view(it)).collect();
        views.iter().for_each(|&view| has_view[view] = true);
        steps.extend(views.into_iter().map(|view| Step::new(Action::View(view), false)));
    };
    for (wave, nodes) in waves {
        let stores = in_rounds(plan, stored_before.remove(&wave).unwrap_or_default(), may_speculate);
        for (index, &(round, id)) in stores.iter().enumerate() {
            add_views(&mut plan.graph.nodes[id].sources(), &mut steps);
            let overlaps_previous = may_speculate && index > 0 && stores[index - 1].0 == round;
            steps.push(Step { overlaps_previous, ..Step::new(Action::Store(id), may_speculate) });
        }
        let Some(&first) = nodes.first() else { continue };
        let node = &plan.graph.nodes[first];
        add_views(&mut node.sources(), &mut steps);
        if is_output(node) {
            for (index, batch) in batches(plan, &nodes).into_iter().enumerate() {
                let speculative = batch.len() > 1 || shares(batch);
                steps.push(Step {
                    overlaps_previous: index > 0,
                    ..Step::new(Action::Outputs(batch.to_vec()), speculative)
                });
            }
        } else if node.query().is_some() {
            steps.push(Step::new(Action::Store(first), shares(&nodes) || plan.decisions[first].columns.is_some()));
        } else {
            let may_repeat = !matches!(node.work, Work::Loop(_)) && !is_a_script_with_input(node);
            steps.push(Step::new(Action::Run(first), may_repeat && shares(&nodes)));
        }
    }
    add_views(&mut planner.request.results.iter().copied(), &mut steps);
    release_tables(plan, &planner.request.results, &mut steps);
    planner.plan.steps = steps;
}

/// Orders stores so that those which do not read each other stand together, in a round.
fn in_rounds(plan: &Plan, stores: Vec<NodeId>, may_overlap: bool) -> Vec<(usize, NodeId)> {
    let mut rounds: HashMap<NodeId, usize> = HashMap::new();
    for id in stores {
        let read = plan.closure(plan.graph.nodes[id].sources());
        let last_read = read.iter().filter_map(|source| rounds.get(source)).max().filter(|_| may_overlap);
        rounds.insert(id, last_read.map_or(0, |round| round + 1));
    }
    let mut ordered: Vec<_> = rounds.into_iter().map(|(id, round)| (round, id)).collect();
    ordered.sort_unstable();
    ordered
}

/// Splits a wave wherever no shared stage is read on both sides.
fn batches<'a>(plan: &Plan, wave: &'a [NodeId]) -> Vec<&'a [NodeId]> {
    let is_shared = |node: &NodeId| *plan.placement(*node) == Placement::Shared;
    let shared =
        |&output: &NodeId| plan.closure(plan.graph.nodes[output].sources()).into_iter().filter(is_shared).collect();
    let shared: Vec<Vec<NodeId>> = wave.iter().map(shared).collect();
    let last_reader: HashMap<NodeId, usize> =
        shared.iter().enumerate().flat_map(|(at, nodes)| nodes.iter().map(move |&it| (it, at))).collect();
    let (mut batches, mut start, mut end) = (Vec::new(), 0, 0);
    for (index, nodes) in shared.iter().enumerate() {
        end = nodes.iter().map(|node| last_reader[node]).fold(end.max(index), usize::max);
        if end == index || index + 1 - start == MOST_OUTPUTS {
            batches.push(&wave[start..=index]);
            start = index + 1;
        }
    }
    batches
}

fn release_tables(plan: &Plan, results: &[NodeId], steps: &mut [Step]) {
    if !plan.decisions.iter().any(|decision| decision.placement == Placement::Stored) {
        return;
    }
    let mut is_read_later = vec![false; plan.decisions.len()];
    let mut newly_read = |nodes: &mut dyn Iterator<Item = NodeId>| -> Vec<NodeId> {
        let expands = |node: NodeId| !is_read_later[node] && plan.is_cte_or_view(node);
        let read: Vec<NodeId> =
            plan.closure_through(nodes, expands).into_iter().filter(|&it| !is_read_later[it]).collect();
        read.iter().for_each(|&node| is_read_later[node] = true);
        read.into_iter().filter(|&node| *plan.placement(node) == Placement::Stored).collect()
    };
    newly_read(&mut results.iter().copied());
    for step in steps.iter_mut().rev().filter(|step| !matches!(step.action, Action::View(_))) {
        let nodes = step.action.nodes().iter().map(|&node| &plan.graph.nodes[node]);
        let released: Vec<NodeId> = newly_read(&mut nodes.clone().flat_map(|node| node.sources()));
        // A handler runs whenever the job ends, so what it reads stays.
        if !nodes.clone().any(|node| node.is_handler()) {
            step.releases = released;
        }
    }
}
