//! Cuts large statements with tables.
//!
//! DuckDB plans a statement in worse than linear time in its CTEs, views and joins, and refuses very deep ones. So a
//! long chain is cut now and then, and where many chains meet, each is stored.
//! Does not fire near the end of a chain, where the table would cost more than the planning that it saves.

use super::shape::joins;
use super::uses::{self, Uses};
use super::{Planner, Rules};
use crate::ir::graph::{Node, NodeId};
use crate::ir::plan::Placement;

/// The weight of a chain at which a cut pays, if half as much again follows.
const WORTH_CUTTING: usize = 64;
/// The weight at which a statement is split, and the least of each part that is worth a table.
const WORTH_SPLITTING: (usize, usize) = (400, 16);
/// Past this many stages a chain is cut even with optimization off.
const MOST_STAGES: usize = 200;

pub fn apply(planner: &mut Planner<'_>) {
    if planner.ids().filter(|&id| planner.plan.is_cte(id)).count() < 2 {
        return;
    }
    let all_uses = uses::visit_backwards(planner, |_, _, _| {});
    let is_for_speed = planner.request.rules == Rules::All;
    let own: Vec<usize> =
        planner.plan.graph.nodes.iter().map(|node| if is_for_speed { weight(node) } else { 1 }).collect();
    // The weight of the heaviest chain of readers above each stage.
    let mut above = vec![0; own.len()];
    for id in planner.ids().rev().filter(|&id| planner.plan.is_cte(id)) {
        planner.node(id).sources().for_each(|source| above[source] = above[source].max(above[id] + own[id]));
    }
    // How many stages each would be if all but shared CTEs were pasted in wherever they are named.
    let mut pasted = vec![1usize; own.len()];
    // The weight of each with the CTEs that it needs.
    let mut total = vec![0usize; own.len()];
    for id in planner.ids().filter(|&id| planner.plan.is_cte(id)).collect::<Vec<_>>() {
        let mut whole = weigh(planner, id, &own, &total);
        if is_for_speed && whole >= WORTH_SPLITTING.0 {
            for source in planner.node(id).sources().collect::<Vec<_>>() {
                if total[source] >= WORTH_SPLITTING.1 && may_move(planner, source, &all_uses[source]) {
                    planner.store_by_choice(source, "it splits a large statement");
                    (total[source], pasted[source]) = (0, 1);
                }
            }
            whole = weigh(planner, id, &own, &total);
        }
        let references = planner.node(id).references.iter();
        let expanded = references.map(|it| pasted[it.node].saturating_mul(it.count)).fold(1, usize::saturating_add);
        let is_too_large = whole >= MOST_STAGES * if is_for_speed { 3 } else { 1 }
            || expanded >= MOST_STAGES && all_uses[id].count > 1;
        let pays = is_for_speed
            && whole >= WORTH_CUTTING
            && above[id] >= WORTH_CUTTING / 2
            && may_move(planner, id, &all_uses[id]);
        if above[id] > 0 && (is_too_large || pays) {
            planner.store_by_choice(id, "it cuts a long chain");
        } else {
            pasted[id] = if *planner.plan.placement(id) == Placement::Shared { 1 } else { expanded };
            total[id] = whole;
        }
    }
}

/// A join takes about twice as long to plan as the rest of a stage.
fn weight(node: &Node) -> usize {
    1 + 2 * node.tree().map_or(0, joins)
}

/// The sum over its sources counts a stage twice that two of them read, so a sum that matters is checked.
fn weigh(planner: &Planner<'_>, id: NodeId, own: &[usize], total: &[usize]) -> usize {
    let node = planner.node(id);
    let at_most = node.sources().map(|source| total[source]).fold(own[id], usize::saturating_add);
    if at_most < WORTH_CUTTING || node.sources().filter(|&source| total[source] > 0).count() < 2 {
        return at_most;
    }
    planner.plan.closure([id]).into_iter().filter(|&it| planner.plan.is_cte(it)).map(|it| own[it]).sum()
}

fn may_move(planner: &Planner<'_>, id: NodeId, uses: &Uses) -> bool {
    uses.moments.is_some_and(|(first, _)| planner.timeline.may_move(id, first.wave, uses.last_place))
}
