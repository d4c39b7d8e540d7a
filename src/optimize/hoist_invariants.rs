//! Hoists work out of a loop.
//!
//! A stage that a loop's body reads, and that does not depend on the row, is stored once before the loop. Where
//! every reader picks its rows by one column, only the loop's keys are kept, sorted so that each is a short scan.
//! Does not fire when an effect in the body may change what the stage reads, or for so few rows that it cannot pay.

use std::collections::HashMap;

use super::fuse_loop::{Parameter, operand_parameter};
use super::prune_columns::{self, Needs};
use super::shape::{Shape, conditions_on, is_alias};
use super::timeline::{Reads, hidden_effect, is_output, own_reads};
use crate::analyze::overlap::Writes;
use crate::ir::graph::{Body, Node, NodeId, Work};
use crate::ir::hole::has_hole;
use crate::ir::job::{Kind, StageKey};
use crate::ir::tree::Tree;
use crate::source::Loader;

/// A loop's body, with which of its nodes are the same in every iteration.
pub struct Invariants<'a> {
    pub body: &'a Body,
    pub is_invariant: Vec<bool>,
    /// Whether it runs in each iteration, or is read by something that does.
    pub is_needed: Vec<bool>,
    /// Whether nothing that the body does can change the files and tables that it reads itself.
    pub has_steady_reads: Vec<bool>,
    /// With the invariant queries that are inlined into it.
    pub shapes: Vec<Shape>,
    is_stored: Vec<bool>,
}

pub struct Hoisted {
    pub node: NodeId,
    pub columns: Needs,
    /// The column that every reader compares with one value of the row.
    pub key: Option<(String, Parameter)>,
}

impl<'a> Invariants<'a> {
    pub fn of(body: &'a Body, available: &HashMap<StageKey, String>, loader: &dyn Loader) -> Self {
        let (nodes, writes) = (&body.graph.nodes, Writes::of(&body.graph, loader));
        let unseen = nodes.iter().filter_map(hidden_effect).min();
        let effects = (0..nodes.len()).filter(|&id| nodes[id].has_effect());
        let is_needed = body.graph.needed_by(effects.chain(body.outputs.iter().copied()));
        let is_stored: Vec<bool> =
            nodes.iter().map(|it| it.imported && (it.query().is_none() || available.contains_key(&it.key))).collect();
        let (mut is_invariant, mut has_steady_reads, mut shapes) = (Vec::new(), Vec::new(), Vec::<Shape>::new());
        let mut is_after_set = false;
        for (id, node) in nodes.iter().enumerate() {
            let is_rewritten = writes.changing(&node.access.reads).into_iter().any(|writer| !nodes[writer].imported);
            let may_change = is_after_set && !node.stage.variables.is_empty();
            let is_unseen = unseen.is_some_and(|unseen: Reads| own_reads(node) >= unseen);
            has_steady_reads.push(!is_rewritten && !is_unseen && !may_change);
            let is_fixed = node.query().is_some_and(|query| query.tree.is_some() && !has_hole(query.text()))
                && !node.access.volatile;
            let has_fixed_sources = node.references.iter().all(|it| is_invariant[it.node] && !it.needs_view);
            is_invariant.push(is_stored[id] || is_fixed && has_steady_reads[id] && has_fixed_sources);
            let own = if is_stored[id] { Shape::default() } else { Shape::of(node) };
            shapes.push(
                node.sources().filter(|_| !is_stored[id]).map(|source| shapes[source]).fold(own, Shape::with_source),
            );
            is_after_set |= matches!(node.stage.kind, Kind::Set(_));
        }
        Self { body, is_invariant, is_needed, has_steady_reads, shapes, is_stored }
    }

    /// The stages to store before a loop of this many rows. `fused` nodes are computed already.
    pub fn hoisted(&self, rows: usize, fused: &[NodeId], holes_are_values: bool) -> Vec<Hoisted> {
        let nodes = &self.body.graph.nodes;
        let mut is_live: Vec<bool> = nodes.iter().map(Node::has_effect).collect();
        self.body.outputs.iter().for_each(|&output| is_live[output] = true);
        let mut readers: Vec<Vec<NodeId>> = vec![Vec::new(); nodes.len()];
        for (id, node) in nodes.iter().enumerate().rev() {
            if is_live[id] && !self.is_invariant[id] && !fused.contains(&id) {
                for source in node.sources() {
                    is_live[source] = true;
                    readers[source].push(id);
                }
            }
        }
        let may_change = |id: NodeId| !self.has_steady_reads[id] && !nodes[id].stage.variables.is_empty();
        let needs = prune_columns::needs(
            &self.body.graph,
            &self.body.outputs,
            &|id| self.is_needed[id],
            &may_change,
            holes_are_values,
        );
        let candidates = (0..nodes.len()).filter(|&id| is_live[id] && self.is_invariant[id]);
        let hoisted = candidates.map(|node| {
            let key = self.key(node, &readers[node]).filter(|_| !self.body.outputs.contains(&node));
            Hoisted { node, columns: needs[node].clone(), key }
        });
        hoisted.filter(|hoisted| rows >= self.fewest_rows(hoisted)).collect()
    }

    /// Whether the body is only queries and plain outputs, and reads nothing that it writes.
    pub fn are_iterations_independent(&self) -> bool {
        let is_plain = |node: &Node| match (&node.work, &node.stage.kind) {
            (Work::Query(query), _) => !query.text().to_ascii_lowercase().contains("nextval"),
            // What a partitioned write replaces depends on the writes before it.
            (_, Kind::File(file)) if file.is_partitioned() => false,
            _ => node.imported || is_output(node),
        };
        self.body.graph.nodes.iter().zip(&self.has_steady_reads).all(|(node, is_steady)| *is_steady && is_plain(node))
    }

    fn fewest_rows(&self, hoisted: &Hoisted) -> usize {
        let shape = self.shapes[hoisted.node];
        match (self.is_stored[hoisted.node], &hoisted.key) {
            (true, Some(_)) => 32,
            (true, None) => usize::MAX,
            _ if shape.parses_text || shape.aggregates => 2,
            (false, Some(_)) if shape.is_costly => 3,
            (false, Some(_)) => 6,
            (false, None) if shape.is_costly => 6,
            // A scan of Parquet or a table, which each iteration's filter may cut short.
            (false, None) => 48,
        }
    }

    fn key(&self, source: NodeId, readers: &[NodeId]) -> Option<(String, Parameter)> {
        let keys_of = |&id: &NodeId| -> Vec<(String, Parameter)> {
            let reader = &self.body.graph.nodes[id];
            let conditions = conditions_on(reader, source).filter(|_| self.has_steady_reads[id]).unwrap_or_default();
            let sides = conditions
                .into_iter()
                .filter(|it| it.kind() == "COMPARE_EQUAL")
                .flat_map(|it| [(&it["left"], &it["right"]), (&it["right"], &it["left"])]);
            let key = |(column, value): (&Tree, _)| {
                let [name] = column["column_names"].texts()[..] else { return None };
                (!has_hole(name) && !is_alias(reader.tree()?, name))
                    .then_some((name.to_lowercase(), operand_parameter(value)?))
            };
            sides.filter_map(key).collect()
        };
        let (first, others) = readers.split_first()?;
        keys_of(first).into_iter().find(|key| others.iter().all(|other| keys_of(other).contains(key)))
    }
}
