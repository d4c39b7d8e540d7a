//! Builds one logical plan over a whole graph, its loops' bodies included.

use std::collections::HashMap;
use std::ops::Range;

use crate::ir::graph::{Body, Graph, Node, NodeId, Work};
use crate::ir::hole::has_hole;
use crate::sql::lexer::code_tokens;
use crate::sql::logical::{MissingColumn, Plan, Planner, Printer, QueryId, rules, unnests};

/// The logical plans of a whole graph. Build it once, and ask it about any node.
pub struct Plans<'a> {
    pub(super) graph: &'a Graph,
    pub(super) plan: Plan<'a>,
    /// For each node of the graph, its result, or the rows that it writes.
    pub(super) results: Vec<QueryId>,
    /// The query nodes of the graph and of its bodies, in the order of their queries.
    pub(super) stages: Vec<PlannedStage<'a>>,
}

pub(super) struct PlannedStage<'a> {
    pub node: &'a Node,
    /// Its CTEs and subqueries, and last its result.
    pub queries: Range<QueryId>,
    pub missing: Vec<MissingColumn<'a>>,
    /// How often other nodes read it.
    pub readers: usize,
}

impl<'a> Plans<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut builder = Builder::default();
        let results = builder.graph(graph, &[]);
        Self { graph, plan: builder.planner.plan, results, stages: builder.stages }
    }

    /// The join trees of a node before and after the rules, as indented text. None for a node with no join.
    pub fn join_trees(&self, node: NodeId) -> Option<(String, String)> {
        let printer = Printer { plan: &self.plan, query: self.graph.nodes.get(node)?.query()? };
        let (mut before, mut after) = (String::new(), String::new());
        for query in &self.plan.queries[self.stage_of(self.results[node])?.queries.clone()] {
            let Some(tree) = query.selection.as_ref().map(|it| &it.tree).filter(|it| it.has_join()) else { continue };
            before += &printer.tree(tree);
            after += &printer.tree(rules::rewrite(tree, &self.plan).as_ref().map_or(tree, |it| &it.tree));
        }
        (!before.is_empty()).then_some((before, after))
    }

    /// The stage whose SQL holds the query.
    pub(super) fn stage_of(&self, query: QueryId) -> Option<&PlannedStage<'a>> {
        let stage = self.stages.get(self.stages.partition_point(|stage| stage.queries.end <= query))?;
        stage.queries.contains(&query).then_some(stage)
    }

    /// The stage whose result the query is.
    pub(super) fn stage_with_result(&self, query: QueryId) -> Option<&PlannedStage<'a>> {
        self.stage_of(query).filter(|stage| stage.queries.end == query + 1)
    }
}

#[derive(Default)]
struct Builder<'a> {
    planner: Planner<'a>,
    stages: Vec<PlannedStage<'a>>,
    /// The results so far by node key, kept only from the first loop on.
    by_key: HashMap<&'a str, QueryId>,
}

impl<'a> Builder<'a> {
    fn graph(&mut self, graph: &'a Graph, outputs: &[NodeId]) -> Vec<QueryId> {
        let readers = count_readers(graph, outputs);
        let mut results: Vec<QueryId> = Vec::with_capacity(graph.nodes.len());
        let mut loop_outputs: HashMap<NodeId, Vec<QueryId>> = HashMap::new();
        let mut keyed = 0;
        graph.nodes.iter().for_each(|node| self.note_macros(node));
        for (id, node) in graph.nodes.iter().enumerate() {
            let sources = || node.sources().map(|source| results[source]).collect::<Vec<_>>();
            let original = node.imported.then(|| self.by_key.get(&*node.key).copied()).flatten();
            let gathered = |index: usize| loop_outputs.get(node.inputs.first()?)?.get(index).copied();
            let result = match &node.work {
                _ if let Some(original) = original => original,
                Work::Query(_) => self.query(node, &results, readers[id]),
                Work::Result(index) if let Some(output) = gathered(*index) => output,
                Work::Loop(body) if !node.imported => {
                    self.by_key.extend((keyed..id).map(|earlier| (&*graph.nodes[earlier].key, results[earlier])));
                    keyed = id;
                    let outputs = self.body(body, node.inputs.first().map(|&rows| results[rows]));
                    let only = if let [only] = outputs[..] { Some(only) } else { None };
                    loop_outputs.insert(id, outputs);
                    only.unwrap_or_else(|| self.planner.opaque(None, &sources()))
                }
                Work::Stage
                    if node.stage.results() == 0
                        && let [input] = node.inputs[..] =>
                {
                    results[input]
                }
                _ => self.planner.opaque(Some(format!("stage {}", node.label()).into()), &sources()),
            };
            results.push(result);
        }
        results
    }

    fn body(&mut self, body: &'a Body, rows: Option<QueryId>) -> Vec<QueryId> {
        body.catalog.definitions.values().for_each(|sql| self.note_macro(sql));
        let results = self.graph(&body.graph, &body.outputs);
        let gather = |&output: &NodeId| self.planner.repeated(results[output], rows.unwrap_or(results[output]));
        body.outputs.iter().map(gather).collect()
    }

    fn query(&mut self, node: &'a Node, results: &[QueryId], readers: usize) -> QueryId {
        let first = self.planner.plan.queries.len();
        let named = node.references.iter().map(|reference| (reference.name.as_str(), results[reference.node]));
        let (result, missing) = match node.query().and_then(|query| Some((query.tree.as_ref()?, query.text()))) {
            Some((tree, text)) => self.planner.stage(tree, named, has_hole(text)),
            None => (self.planner.opaque(None, &named.map(|(_, query)| query).collect::<Vec<_>>()), Vec::new()),
        };
        self.stages.push(PlannedStage { node, queries: first..result + 1, missing, readers });
        result
    }

    fn note_macros(&mut self, node: &Node) {
        if let Work::Statement(statement) = &node.work {
            self.note_macro(statement.text());
        }
    }

    fn note_macro(&mut self, sql: &str) {
        let tokens = code_tokens(sql);
        let head = &tokens[..tokens.iter().position(|token| token.is("(")).unwrap_or(0)];
        if head.iter().any(|token| token.is_any(&["macro", "function"])) {
            self.planner.macros.extend(head.last().and_then(|name| name.content()));
            self.planner.macros_expand |=
                tokens.iter().any(|it| it.is("columns") || unnests(&it.text.to_ascii_lowercase()));
        }
    }
}

fn count_readers(graph: &Graph, outputs: &[NodeId]) -> Vec<usize> {
    let mut readers = vec![0; graph.nodes.len()];
    for node in &graph.nodes {
        node.inputs.iter().for_each(|&input| readers[input] += 1);
        node.references.iter().for_each(|reference| readers[reference.node] += reference.count.max(1));
    }
    outputs.iter().for_each(|&output| readers[output] += 1);
    readers
}
