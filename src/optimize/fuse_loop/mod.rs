//! Fuses a loop's iterations into one pass.
//!
//! An aggregate that uses the row only as values is computed for all rows at once, as a LATERAL join of the loop's
//! rows with it. Each iteration then reads its own few rows, and applies the stage's ORDER BY and LIMIT to them.
//! Does not fire where the order of its input could show (`first`, `list`, windows, an inner `LIMIT`), on volatile
//! functions, where a value stands for a name or a position, or where the body changes what it reads.

mod parameters;
mod range;
mod tail;

use std::collections::BTreeSet;

pub use parameters::{Fragment, Parameter, operand_parameter};
pub use range::Range;

use self::parameters::fragments;
use self::tail::split_tail;
use super::hoist_invariants::Invariants;
use super::shape::aggregates;
use crate::ir::graph::{Node, NodeId, Reference, Resource};
use crate::ir::hole::has_hole;
use crate::ir::tree::Tree;
use crate::sql::functions::{VOLATILE, is_aggregate};
use crate::sql::logical::unnests;

/// DuckDB gives these their value for no rows after a LATERAL join too.
const AGGREGATES: [&str; 18] = [
    "count",
    "count_star",
    "sum",
    "min",
    "max",
    "avg",
    "mean",
    "median",
    "quantile_cont",
    "quantile_disc",
    "stddev",
    "stddev_samp",
    "stddev_pop",
    "var_samp",
    "var_pop",
    "variance",
    "bool_and",
    "bool_or",
];

pub struct Fused {
    pub node: NodeId,
    /// The stages that depend on the row, each with its name, ending with the aggregate.
    pub stages: Vec<(String, Vec<Fragment>)>,
    /// The invariant stages that those read.
    pub references: Vec<Reference>,
    pub parameters: Vec<Parameter>,
    /// Its ORDER BY, by position, and its LIMIT.
    pub tail: String,
}

impl Invariants<'_> {
    /// The aggregates to compute in one pass for a loop of this many rows.
    pub fn fused(&self, rows: usize) -> Vec<Fused> {
        let pays = |id: NodeId| {
            rows >= if self.shapes[id].parses_text {
                2
            } else if self.reads_costly(id) {
                4
            } else {
                8
            }
        };
        let nodes = self.body.graph.nodes.iter().enumerate();
        let candidates = nodes
            .filter(|(id, node)| self.is_needed[*id] && !self.is_invariant[*id] && node.tree().is_some_and(aggregates));
        candidates.filter(|(id, _)| pays(*id)).filter_map(|(id, _)| self.fuse(id)).collect()
    }

    fn reads_costly(&self, id: NodeId) -> bool {
        self.body.graph.nodes[id].sources().any(|source| self.shapes[source].is_costly)
    }

    fn fuse(&self, aggregate: NodeId) -> Option<Fused> {
        let nodes = &self.body.graph.nodes;
        let (mut varying, mut references, mut pending) = (BTreeSet::new(), Vec::<Reference>::new(), vec![aggregate]);
        while let Some(id) = pending.pop() {
            if varying.insert(id) {
                references.extend(nodes[id].references.iter().cloned());
                pending.extend(nodes[id].sources().filter(|&source| !self.is_invariant[source]));
            }
        }
        // All its stages go into one WITH, so each name must mean one thing, and each stage have one name.
        let agree = |a: &Reference, b: &Reference| a.name.eq_ignore_ascii_case(&b.name) == (a.node == b.node);
        references.iter().all(|a| !a.needs_view && references.iter().all(|b| agree(a, b))).then_some(())?;
        let mut fused =
            Fused { node: aggregate, stages: vec![], references: vec![], parameters: vec![], tail: String::new() };
        for id in varying {
            let (query, tree) = (nodes[id].query()?, nodes[id].tree()?);
            let is_last = id == aggregate;
            let reads_a_stage_name = references.iter().any(|reference| reads_object(&nodes[id], &reference.name));
            let is_steady = self.has_steady_reads[id] && !reads_a_stage_name;
            (is_steady && is_fusable(&nodes[id], tree, is_last)).then_some(())?;
            let end = if is_last { split_tail(query, tree, &mut fused.tail)? } else { query.text().len() };
            let name =
                references.iter().find(|reference| reference.node == id).map(|it| it.name.clone()).unwrap_or_default();
            let fragments = fragments(&query.text()[..end], tree, &mut fused.parameters)?;
            fused.stages.push((name, fragments));
        }
        for reference in references.into_iter().filter(|reference| self.is_invariant[reference.node]) {
            match fused.references.iter_mut().find(|known| known.node == reference.node) {
                Some(known) => known.count += reference.count,
                None => fused.references.push(reference),
            }
        }
        (!fused.parameters.is_empty()).then_some(fused)
    }
}

fn is_fusable(node: &Node, select: &Tree, is_last: bool) -> bool {
    let has_limit = select["modifiers"].items().iter().any(|modifier| modifier.kind() == "LIMIT_MODIFIER");
    let calls_a_macro = |part: &Tree| reads_object(node, part["function_name"].text());
    let is_own_limit = |part: &Tree| is_last && select["modifiers"].items().iter().any(|it| std::ptr::eq(it, part));
    let is_another_aggregate = |part: &Tree| !(is_last && std::ptr::eq(part, select)) && aggregates(part);
    let is_refused = |part: &Tree| match part.kind() {
        "LIMIT_MODIFIER" => !is_own_limit(part),
        "SELECT_NODE" if is_another_aggregate(part) => true,
        _ => calls_a_macro(part) || differs_in_a_lateral_join(part),
    };
    (!node.access.volatile || has_limit) && !select.any(&is_refused)
}

fn reads_object(node: &Node, name: &str) -> bool {
    node.access.reads.iter().any(|read| matches!(read, Resource::Object(object) if object.eq_ignore_ascii_case(name)))
}

/// Whether this part of a query depends on the order of rows, or reads a literal as more than a value.
fn differs_in_a_lateral_join(part: &Tree) -> bool {
    let has_hole_in =
        |tree: &Tree| tree.any(&|it| has_hole(it["literal"]["text"].text()) || has_hole(it["column_names"][0].text()));
    let is_volatile = |name: &str| VOLATILE.iter().any(|volatile| volatile.eq_ignore_ascii_case(name));
    part["sample"].exists()
        || match (part.class(), part.kind()) {
            ("WINDOW" | "SUBQUERY" | "LAMBDA", _) => true,
            (_, "PIVOT" | "SHOW_REF" | "RECURSIVE_CTE_NODE" | "LIMIT_PERCENT_MODIFIER") => true,
            ("FUNCTION", _) => {
                let name = part["function_name"].text().to_ascii_lowercase();
                is_aggregate(&name) && !AGGREGATES.contains(&name.as_str()) || is_volatile(&name) || unnests(&name)
            }
            ("COLUMN_REF", _) => is_volatile(part["column_names"][0].text()),
            (_, "DISTINCT_MODIFIER") => part["distinct_on_targets"].exists(),
            (_, "ORDER_MODIFIER" | "TABLE_FUNCTION" | "EXPRESSION_LIST") => has_hole_in(part),
            (_, "JOIN") => {
                !["INNER", "LEFT", "SEMI", "ANTI"].contains(&part["join_type"].text())
                    || !["REGULAR", "CROSS"].contains(&part["ref_type"].text())
            }
            (_, "SELECT_NODE") => {
                let is_named_by_value = |item: &Tree| !item["alias"].exists() && has_hole_in(item);
                part["group_sets"].items().len() > 1
                    || has_hole_in(&part["group_expressions"])
                    || part["select_list"].items().iter().any(is_named_by_value)
            }
            _ => false,
        }
}
