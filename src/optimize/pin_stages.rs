//! Computes a query at its place where a view would break the job's guarantees.
//!
//! That is so if it is not deterministic and has several readers, or if a later write changes what it reads before
//! its last reader runs. A write may replace the very file that its own input reads, since it is renamed into place.

use super::uses::{self, Uses};
use super::{Planner, Rules};
use crate::ir::graph::NodeId;
use crate::ir::job::Kind;
use crate::ir::plan::Placement;

const NOT_DETERMINISTIC: &str = "it is not deterministic, so it is computed once";

pub fn apply(planner: &mut Planner<'_>) {
    uses::visit_backwards(planner, |planner, id, uses| {
        if !planner.plan.is_cte(id) {
            return;
        }
        match reason_to_store(planner, id, uses) {
            Some(reason) => planner.place(id, Placement::Stored, reason),
            None if planner.node(id).access.volatile => planner.place(id, Placement::Shared, NOT_DETERMINISTIC),
            None => {}
        }
    });
}

fn reason_to_store(planner: &Planner<'_>, id: NodeId, uses: &Uses) -> Option<String> {
    let node = planner.node(id);
    let query = node.query()?;
    if matches!(&node.stage.kind, Kind::Sql(sql) if sql.persist) {
        return Some("it has `persist`".into());
    }
    if query.tree.is_none() {
        return Some("DuckDB cannot make a view of a dynamic PIVOT".into());
    }
    let is_read_after = |write: &NodeId| *write < uses.last_place || Some(*write) <= uses.last_loop;
    if let Some(write) = planner.timeline.rival_writes[id].1.filter(is_read_after) {
        return Some(format!("`{}` changes what it reads", planner.node(write).label()));
    }
    if node.stage.policy.is_set() && !matches!(node.stage.kind, Kind::Assert(_)) {
        return Some("it has its own retries or timeout".into());
    }
    // With one reader, and nothing in between that it could see, it may as well be computed there.
    let may_wait = || {
        let draws_from_a_sequence = query.text().to_ascii_lowercase().contains("nextval");
        let is_unseen = planner.timeline.may_move(id, id, uses.last_place);
        planner.request.rules != Rules::None && uses.is_one_statement() && is_unseen && !draws_from_a_sequence
    };
    (node.access.volatile && !may_wait()).then(|| NOT_DETERMINISTIC.into())
}

/// Storing other stages may have split a volatile stage's one statement into several.
pub fn keep_volatile_stages_single(planner: &mut Planner<'_>) {
    uses::visit_backwards(planner, |planner, id, uses| {
        if planner.plan.is_cte(id) && planner.node(id).access.volatile && !uses.is_one_statement() {
            planner.store_by_choice(id, NOT_DETERMINISTIC);
        }
    });
}
