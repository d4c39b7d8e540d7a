//! Chains the passes: a job file to a plan.

mod constant_loops;
mod goal;
mod settings;

use std::collections::{HashMap, HashSet};
use std::path::Path;

pub use goal::Goal;

use crate::analyze::columns::{self, Columns};
use crate::analyze::{self, Analysis, Around, lints};
use crate::diagnostic::{Diagnostic, has_errors};
use crate::emit::session::has_transaction;
use crate::ir::graph::{Body, Graph, Node, NodeId, Work};
use crate::ir::job::{Kind, StageKey, StageName};
use crate::ir::plan::Plan;
use crate::lower::job_file::{self, JobFile};
use crate::lower::unit::{self, Known, Unit};
use crate::lower::unit_tests;
use crate::optimize::{self, Request, Rules};
use crate::resolve::context::{Inputs, Purpose};
use crate::sql::parser::Parser;

pub const MOST_ITERATIONS: usize = 1_000_000;

pub struct Compiled {
    pub file: JobFile,
    pub planned: Planned,
    pub progress: Progress,
}

impl Compiled {
    /// Whether a run may open a database, or make tables of the job's own.
    pub fn may_have_tables(&self) -> bool {
        self.file.settings.may_have_database() || self.planned.plan.graph.has_statements()
    }
}

pub struct Planned {
    pub plan: Plan,
    /// The nodes that the goal, or the loop around the unit, wants the rows of.
    pub results: Vec<NodeId>,
    /// Effects that the results depend on, but that a preview does not run.
    pub skipped: Vec<NodeId>,
}

/// How far a unit has come. A run compiles the rest anew when a `set` stage has run, or a step has to be replaced.
#[derive(Clone)]
pub struct Progress {
    pub goal: Goal,
    pub rules: Rules,
    pub known: Known,
    pub done: HashSet<StageKey>,
    /// The table of each stored stage.
    pub available: HashMap<StageKey, String>,
}

impl Progress {
    pub fn new(goal: Goal, rules: Rules) -> Self {
        Self { goal, rules, known: Known::default(), done: HashSet::new(), available: HashMap::new() }
    }
}

/// Gives a plan unless there is an error. The parser is asked for only once the file is read, so that it can be
/// opened meanwhile.
pub fn compile<'a>(
    path: &Path,
    inputs: Inputs,
    progress: Progress,
    parser: impl FnOnce() -> Result<Parser<'a>, Diagnostic>,
) -> (Option<Compiled>, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    let compiled = job_file::open(path, inputs, &mut diagnostics).and_then(|file| {
        let parser = parser().map_err(|problem| diagnostics.push(problem)).ok()?;
        diagnostics.extend(settings::check(&file.settings, parser));
        if matches!(file.context.inputs.purpose, Purpose::Check) {
            unit_tests::lower(&file, &mut diagnostics);
        }
        compile_file(file, progress, parser, &mut diagnostics)
    });
    (compiled, diagnostics)
}

pub fn compile_file(
    file: JobFile,
    mut progress: Progress,
    parser: Parser<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Compiled> {
    let compiler = Compiler { unit: &file.unit, parser, has_database: file.settings.may_have_database(), body: None };
    let (mut analysed, problems) = compiler.analyse(&mut progress);
    diagnostics.extend(problems);
    file.context.note_mentioned_names();
    if !has_errors(diagnostics) {
        diagnostics.extend(lints::missing_tables(&analysed.analysis));
        if matches!(progress.goal, Goal::Everything) {
            lints::unused_stages(&analysed.analysis.graph, &[], diagnostics);
        }
    }
    if has_errors(diagnostics) {
        return None;
    }
    constant_loops::unroll(&compiler, &file.settings, &mut analysed, &mut progress, diagnostics);
    let planned = compiler.plan(analysed, &mut progress).map_err(|problem| diagnostics.push(problem)).ok()?;
    (!has_errors(diagnostics)).then_some(Compiled { file, planned, progress })
}

/// Compiles one unit: a job, or one iteration of a loop.
#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    pub unit: &'a Unit,
    pub parser: Parser<'a>,
    pub has_database: bool,
    /// The body that the unit is an iteration of, and the stages to gather from it.
    pub body: Option<(&'a Body, &'a [StageName])>,
}

struct Analysed {
    analysis: Analysis,
    columns: Columns,
}

impl Compiler<'_> {
    /// The plan for what is left to do, or the first error.
    pub fn rest(&self, progress: &mut Progress) -> Result<Planned, Diagnostic> {
        let (analysed, diagnostics) = self.analyse(progress);
        diagnostics.into_iter().find(Diagnostic::is_error).map_or_else(|| self.plan(analysed, progress), Err)
    }

    /// Lowers and analyses, again and again while that shows which variables a loop or `set` will give.
    fn analyse(&self, progress: &mut Progress) -> (Analysed, Vec<Diagnostic>) {
        loop {
            let (job, mut diagnostics) = unit::lower(self.unit, &progress.known);
            let (around, outputs) = match self.body {
                Some((body, outputs)) => (Around::Loop { body, available: &progress.available }, outputs),
                None => (Around::Nothing { has_database: self.has_database, tables: &progress.known.tables }, &[][..]),
            };
            let analysis = analyze::analyze(&job, around, outputs, self.parser, &mut diagnostics);
            let (columns, findings) = columns::analyze(&analysis.graph);
            if !learn_variables(&analysis.graph, &columns, &mut progress.known) {
                // A unit test gives only the columns that it needs, and other stages may name more.
                if progress.known.given.is_empty() {
                    diagnostics.extend(findings);
                }
                return (Analysed { analysis, columns }, diagnostics);
            }
        }
    }

    fn plan(&self, Analysed { analysis, columns }: Analysed, progress: &mut Progress) -> Result<Planned, Diagnostic> {
        let inputs = &self.unit.place.variables.context.inputs;
        // A step that fails inside the job's own transaction ends it, so there would be no falling back.
        if progress.rules == Rules::All && has_transaction(&analysis.graph) {
            progress.rules = Rules::Safe;
        }
        let goal::Roots { mut effects, results, skipped } = progress.goal.roots(&analysis, &*inputs.loader)?;
        effects.retain(|&effect| !progress.done.contains(&analysis.graph.nodes[effect].key));
        let request = Request {
            rules: progress.rules,
            for_script: inputs.purpose == Purpose::Compile,
            effects,
            results: results.clone(),
            available: &progress.available,
            columns: &columns,
            loader: &*inputs.loader,
        };
        Ok(Planned { plan: optimize::optimize(analysis.graph, &request), results, skipped })
    }
}

/// Records the columns of loops' and `set` stages' inputs where the SQL shows them. True if any is new.
fn learn_variables(graph: &Graph, columns: &Columns, known: &mut Known) -> bool {
    let gives_variables =
        |node: &Node| !node.imported && !node.is_handler() && matches!(node.stage.kind, Kind::Loop(_) | Kind::Set(_));
    let mut has_learnt = false;
    for node in graph.nodes.iter().filter(|node| !node.imported) {
        if gives_variables(node)
            && !known.columns.contains_key(&node.key)
            && let Some(names) = node.inputs.first().and_then(|&input| columns.names(input))
        {
            known.columns.insert(node.key.clone(), names);
            has_learnt = true;
        }
        if let Work::Loop(body) = &node.work
            && body.graph.nodes.iter().any(gives_variables)
        {
            has_learnt |= learn_variables(&body.graph, &columns::analyze(&body.graph).0, known);
        }
    }
    has_learnt
}
