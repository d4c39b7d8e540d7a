//! Computes once what several outputs share.
//!
//! Within one statement the stage becomes a shared CTE. It is stored for several, or for a reader with several joins.
//! Does not fire on a plain scan of Parquet or a table, where each reader's own filters and columns beat sharing,
//! nor above an expression that could fail on rows which its readers filter out.

use super::Planner;
use super::prune_columns::leaves_out_columns;
use super::shape::{Risk, Shape, is_a_plain_self_join};
use super::uses::{self, Uses};
use crate::ir::graph::{Node, NodeId};
use crate::ir::job::Kind;
use crate::ir::plan::Placement;

/// Whether any of a stage's readers, and whether all of them, may leave rows of it unread.
#[derive(Clone, Copy)]
struct Filtered {
    by_any: bool,
    by_all: bool,
}

pub fn apply(planner: &mut Planner<'_>) {
    let shape = |id| if planner.is_live(id) { Shape::of(planner.node(id)) } else { Shape::default() };
    let own: Vec<Shape> = planner.ids().map(shape).collect();
    let mut whole: Vec<Shape> = Vec::with_capacity(own.len());
    for id in planner.ids() {
        let sources: Vec<Shape> =
            planner.node(id).sources().filter(|&it| planner.plan.is_cte(it)).map(|it| whole[it]).collect();
        let aggregates = own[id].aggregates || !sources.is_empty() && sources.iter().all(|source| source.aggregates);
        whole.push(Shape { aggregates, ..sources.into_iter().fold(own[id], Shape::with_source) });
    }
    let may_fall_back = !planner.request.for_script && !planner.plan.graph.nodes.iter().any(is_a_script_with_input);
    let mut filtered = vec![Filtered { by_any: false, by_all: true }; own.len()];
    planner.request.results.iter().for_each(|&result| filtered[result].by_all = false);
    let mut is_joined = vec![false; own.len()];
    uses::visit_backwards(planner, |planner, id, uses| {
        if *planner.plan.placement(id) == Placement::Inlined {
            // A run can fall back, so it takes the risk where sharing further down would save little.
            let may_try = may_fall_back && (own[id].is_costly || whole[id].parses_text && !filtered[id].by_all);
            if is_safe(whole[id].risk, filtered[id]) || may_try {
                share(planner, id, whole[id], uses, is_joined[id]);
            }
        }
        let filters = own[id].filters || matches!(planner.node(id).stage.kind, Kind::Stdout(_));
        let reads_a_side_whole = own[id].joins == 1 && is_a_plain_self_join(planner.node(id));
        let above = if planner.plan.is_cte(id) { filtered[id] } else { Filtered { by_any: false, by_all: false } };
        for source in planner.node(id).sources() {
            filtered[source].by_any |= filters || above.by_any;
            filtered[source].by_all &= filters && !reads_a_side_whole || above.by_all;
            is_joined[source] |= own[id].joins > 1;
        }
    });
}

/// Falling back would run it a second time.
pub fn is_a_script_with_input(node: &Node) -> bool {
    matches!(node.stage.kind, Kind::Host(_)) && node.has_effect() && !node.inputs.is_empty()
}

fn is_safe(risk: Risk, filtered: Filtered) -> bool {
    match risk {
        Risk::None => true,
        Risk::Overflow => !filtered.by_all,
        Risk::Error => !filtered.by_any,
    }
}

fn share(planner: &mut Planner<'_>, id: NodeId, shape: Shape, uses: &Uses, is_joined: bool) {
    // Printing the first rows of a scan costs next to nothing.
    let reads = if shape.aggregates || shape.is_costly { uses.count } else { uses.count - uses.peeks.min(uses.count) };
    let Some((first, last)) = uses.moments.filter(|_| reads > 1 && (shape.is_costly || shape.parses_text)) else {
        return;
    };
    let is_worth_a_table = shape.aggregates
        || leaves_out_columns(planner, id)
        || reads - uses.peeks.min(reads) > 2
        || shape.parses_text && !shape.is_costly;
    let may_move = planner.timeline.may_move(id, first.wave, uses.last_place + usize::from(uses.last_loop.is_some()));
    if may_move && first != last && is_worth_a_table {
        planner.store_by_choice(id, format!("it is read {reads} times, by several steps"));
    } else if may_move && is_joined {
        // DuckDB has no statistics of a shared CTE, and so may order the joins badly.
        planner.store_by_choice(id, format!("it is read {reads} times, and joined with others"));
    } else {
        planner.place(id, Placement::Shared, format!("it is read {reads} times"));
    }
}
