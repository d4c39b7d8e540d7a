//! Computes, before a loop, what its rules let all iterations share.
//!
//! Whatever fails here is left out, and the iterations compute it themselves, as the plain loop would.

use std::sync::Arc;

use super::engine::{Column, Engine};
use super::failure::{Failure, Outcome};
use super::gather::new_table;
use super::iterations::Iterations;
use super::log::Verbosity;
use super::runner::Frame;
use super::steps::{Next, Stepper};
use crate::analyze::columns::Columns;
use crate::compile::{Goal, Progress};
use crate::emit::duckdb::pruned;
use crate::emit::loops;
use crate::ir::graph::{Access, Body, Graph, Node, NodeId, Query, Reference, Work};
use crate::ir::hole::holes;
use crate::ir::job::{Cell, Row, StageKey};
use crate::ir::plan::Placement;
use crate::ir::template::Text;
use crate::ir::tree::Tree;
use crate::optimize::fuse_loop::Fused;
use crate::optimize::hoist_invariants::{Hoisted, Invariants};
use crate::optimize::{self, Request, Rules};
use crate::sql::parser::Parsed;
use crate::sql::quote;

/// The rows become a list of literals, which stays quick up to here.
const MOST_FUSED_ROWS: usize = 100_000;
const MOST_LISTED_KEYS: usize = 500;
/// A smaller table is one row group, of which sorting lets no iteration skip any.
const FEWEST_SORTED_ROWS: u64 = 200_000;

#[derive(Default)]
pub(super) struct Shortcuts {
    fused: Vec<(StageKey, Fused, String)>,
    hoisted: Vec<String>,
    /// No iteration can see what another does, and all their effects can be held back.
    pub may_overlap: bool,
}

impl Shortcuts {
    pub fn prepare(
        stepper: &Stepper<'_, '_>,
        id: NodeId,
        iterations: &mut Iterations<'_>,
        table: &str,
        columns: &[Column],
        count: usize,
    ) -> Outcome<Self> {
        let (mut shortcuts, runner, engine) = (Self::default(), stepper.runner, stepper.frame.engine);
        if iterations.rules != Rules::All || runner.backend.is_some() || count < 2 {
            return Ok(shortcuts);
        }
        let (body, control) = (iterations.body, iterations.control.clone());
        let invariants = Invariants::of(body, &iterations.available, &*runner.job.context.inputs.loader);
        shortcuts.may_overlap = invariants.are_iterations_independent();
        let candidates = if count <= MOST_FUSED_ROWS { invariants.fused(count) } else { Vec::new() };
        let needs_rows = !candidates.is_empty() || count <= MOST_LISTED_KEYS;
        let rows = if needs_rows { engine.parser().rows(&format!("FROM {table}"))? } else { Vec::new() };
        let holes_are_values = bare_holes_are_values(body, columns);
        let report = |what: &str, node: &Node, outcome: Outcome<String>| {
            runner.log.line(Verbosity::Verbose, || match &outcome {
                Ok(_) => format!("{what} {} for all iterations", node.label()),
                Err(failure) => format!("{} is not {what}: {}", node.label(), failure.message()),
            });
            control.check().map(|()| outcome.ok())
        };
        let hoist = |shortcuts: &mut Self, iterations: &mut Iterations<'_>, hoisted: Hoisted| -> Outcome<()> {
            let node = &body.graph.nodes[hoisted.node];
            let stored = stepper.watched(id, &control, || store_hoisted(stepper, iterations, &hoisted, &rows));
            if let Some(table) = report("hoisted", node, stored)? {
                iterations.available.insert(node.key.clone(), table.clone());
                shortcuts.hoisted.push(table);
            }
            Ok(())
        };
        // What several fused stages read is worth computing once for them too.
        let fused_readers =
            |node: NodeId| candidates.iter().filter(|it| it.references.iter().any(|read| read.node == node)).count();
        let mut early = invariants.hoisted(count, &[], holes_are_values);
        early.retain(|it| {
            fused_readers(it.node) > 1
                && (invariants.shapes[it.node].is_costly || invariants.shapes[it.node].parses_text)
        });
        let hoisted_early: Vec<NodeId> = early.iter().map(|hoisted| hoisted.node).collect();
        early
            .into_iter()
            .try_for_each(|hoisted| hoist(&mut shortcuts, iterations, Hoisted { key: None, ..hoisted }))?;
        for fused in candidates {
            let node = &body.graph.nodes[fused.node];
            let stored = stepper.watched(id, &control, || store_fused(stepper, iterations, &fused, &rows));
            shortcuts.fused.extend(report("fused", node, stored)?.map(|table| (node.key.clone(), fused, table)));
        }
        let fused: Vec<NodeId> = shortcuts.fused.iter().map(|(_, fused, _)| fused.node).collect();
        for hoisted in invariants
            .hoisted(count, &fused, holes_are_values)
            .into_iter()
            .filter(|it| !hoisted_early.contains(&it.node))
        {
            hoist(&mut shortcuts, iterations, hoisted)?;
        }
        Ok(shortcuts)
    }

    /// The stages that this iteration need not compute, each with what stands for it.
    pub fn for_iteration(&self, index: usize) -> Vec<(StageKey, String)> {
        self.fused.iter().map(|(key, fused, table)| (key.clone(), loops::slice(fused, table, index))).collect()
    }

    pub fn has_fused(&self) -> bool {
        !self.fused.is_empty()
    }

    pub fn tables(&self) -> impl Iterator<Item = &String> {
        self.fused.iter().map(|(.., table)| table).chain(&self.hoisted)
    }
}

/// Bare text may name a column. A number, a date or a boolean cannot.
fn bare_holes_are_values(body: &Body, columns: &[Column]) -> bool {
    let is_a_value = |column: &Column| {
        let cell = Cell { name: String::new(), sql_type: column.sql_type.clone(), text: None };
        cell.is_number() || cell.needs_a_typed_literal() || cell.sql_type == "BOOLEAN"
    };
    let may_be_a_name = |part: &Tree| {
        let holes = holes(part["column_names"][0].text());
        holes.iter().any(|hole| !columns.iter().any(|column| column.name == hole.name && is_a_value(column)))
    };
    !body.graph.nodes.iter().filter_map(Node::tree).any(|tree| tree.any(&may_be_a_name))
}

fn store_fused(stepper: &Stepper<'_, '_>, iterations: &Iterations<'_>, fused: &Fused, rows: &[Row]) -> Outcome<String> {
    let (runner, engine) = (stepper.runner, stepper.frame.engine);
    let different = |what: &str| Failure::new(format!("{what} would not be those of the plain loop"));
    let literals = loops::literals(fused, rows).ok_or_else(|| different("its values"))?;
    let mut parts = loops::parameter_rows(fused, &literals);
    let parameters = new_table(runner, engine, &parts.next().unwrap_or_default())?;
    let texts = [loops::for_all_rows(fused, &literals, &parameters), loops::for_one_row(fused, &literals[0])];
    let store = |engine: &Engine, [all, one]: &[String; 2]| {
        let plain = engine.describe(one)?;
        let table = with_settings_for_fusing(engine, || new_table(runner, engine, &loops::by_iteration(all)))?;
        if engine.describe(&format!("FROM {table}"))? == plain {
            return Ok(table);
        }
        runner.drop_table(engine, "TABLE", &table);
        Err(different("its types"))
    };
    let filled = parts.try_for_each(|part| engine.run(&format!("INSERT INTO {parameters} {part}")));
    let stored = filled.and_then(|()| with_queries(stepper, iterations, fused.node, &fused.references, texts, store));
    runner.drop_table(engine, "TABLE", &parameters);
    stored
}

fn with_settings_for_fusing<T>(engine: &Engine, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let disabled = engine.parser().names("SELECT current_setting('disabled_optimizers')").concat();
    let disable = |names: &str| format!("SET disabled_optimizers = {}", quote::string(names));
    let more = disable(&format!("{},{disabled}", loops::EARLY_AGGREGATION));
    engine.run(&format!("{};\n{more}", loops::PREFER_NESTED_LOOPS))?;
    let outcome = work();
    engine.run(&format!("{};\n{}", loops::RESET_NESTED_LOOPS, disable(&disabled))).and(outcome)
}

fn store_hoisted(
    stepper: &Stepper<'_, '_>,
    iterations: &Iterations<'_>,
    hoisted: &Hoisted,
    rows: &[Row],
) -> Outcome<String> {
    let condition =
        hoisted.key.as_ref().filter(|_| (1..=MOST_LISTED_KEYS).contains(&rows.len())).and_then(|(column, value)| {
            let keys: Vec<String> = rows.iter().map(|row| value.literal(row)).collect::<Option<_>>()?;
            Some(format!("{} IN ({})", quote::name(column), keys.join(", ")))
        });
    let text = pruned("FROM invariant", hoisted.columns.as_ref(), condition.as_deref());
    let reference = Reference { name: "invariant".into(), node: hoisted.node, count: 1, needs_view: false };
    with_queries(stepper, iterations, hoisted.node, &[reference], [text], |engine, [query]| {
        let table = new_table(stepper.runner, engine, query)?;
        let Some((column, _)) = &hoisted.key else { return Ok(table) };
        let has_own_rowid =
            engine.describe(&format!("FROM {table}"))?.iter().any(|it| it.name.eq_ignore_ascii_case("rowid"));
        if has_own_rowid
            || (1..8).contains(&rows.len())
            || engine.number(&format!("SELECT count(*) FROM {table}"))? < FEWEST_SORTED_ROWS
        {
            return Ok(table);
        }
        // Rows with one key keep their order.
        let sorted =
            new_table(stepper.runner, engine, &format!("FROM {table} ORDER BY {}, rowid", quote::name(column)));
        stepper.runner.drop_table(engine, "TABLE", &table);
        sorted
    })
}

/// Plans some SQL as new stages of the body, and hands `work` a whole query for each.
fn with_queries<const N: usize>(
    stepper: &Stepper<'_, '_>,
    iterations: &Iterations<'_>,
    like: NodeId,
    references: &[Reference],
    texts: [String; N],
    work: impl FnOnce(&Engine, &[String; N]) -> Outcome<String>,
) -> Outcome<String> {
    let mut graph: Graph = iterations.body.graph.clone();
    let (first, model) = (graph.nodes.len(), graph.nodes[like].clone());
    for (index, text) in texts.into_iter().enumerate() {
        let tree = match stepper.frame.engine.parser().parse(&text) {
            Parsed::Query(tree) => Some(tree),
            _ => None,
        };
        let query = Query { range: 0..text.len(), source: Text::new(text, &model.stage.span), tree };
        let (name, references) = (format!("(shortcut {index})"), references.to_vec());
        let (work, access) = (Work::Query(Arc::new(query)), Access { volatile: false, ..model.access.clone() });
        graph.nodes.push(Node {
            key: name.clone().into(),
            name,
            work,
            references,
            access,
            inputs: Vec::new(),
            ..model.clone()
        });
    }
    let request = Request {
        rules: Rules::All,
        for_script: false,
        effects: Vec::new(),
        // Only the first is computed; any other is only described.
        results: vec![first],
        available: &iterations.available,
        columns: &Columns::default(),
        loader: &*stepper.runner.job.context.inputs.loader,
    };
    let mut plan = optimize::optimize(graph, &request);
    plan.decisions[first..].iter_mut().for_each(|decision| decision.placement = Placement::Inlined);
    let (outer, progress) = (&*stepper.frame, Progress::new(Goal::Everything, Rules::Safe));
    let (control, iteration) = (iterations.control.clone(), Some("the start of the loop".into()));
    let mut frame = Frame {
        engine: outer.engine,
        compiler: outer.compiler,
        control,
        progress,
        iteration,
        turn: None,
        owned: Vec::new(),
    };
    let mut inner = Stepper::new(stepper.runner, &mut frame, &plan);
    let outcome = inner
        .run_steps()
        .and_then(|_: Next| work(outer.engine, &std::array::from_fn(|at| inner.emitter.relation(first + at).text)));
    stepper.runner.drop_owned(&mut frame);
    outcome
}
