//! `ulc test`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::workspace::Workspace;
use super::{Exit, Finish};
use crate::compile::{Compiled, Goal, Progress, compile_file};
use crate::diagnostic::Diagnostic;
use crate::execute::control::Control;
use crate::execute::engine::Engine;
use crate::execute::failure::Outcome;
use crate::execute::{runner, unit_tests::difference};
use crate::ir::graph::{Graph, Node, Work};
use crate::ir::job::{Kind, Settings};
use crate::ir::plan::Placement;
use crate::lower::job_file::{self, JobFile};
use crate::lower::unit_tests::{self, UnitTest};
use crate::resolve::context::{Inputs, Purpose};

#[derive(Args)]
pub struct Arguments {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, workspace: &Workspace) -> Finish {
    let inputs = workspace.inputs(Purpose::Test);
    let control = Control::on_signals().map_err(|failure| workspace.fail(&failure))?;
    let mut finishes = Vec::new();
    let mut worst = None;
    for job in workspace.jobs(&arguments.jobs, &*inputs.loader)? {
        worst = worst.max(run_job(&job, &inputs, &control, workspace, &mut finishes).err());
    }
    workspace.report(&workspace.unmentioned_variables(&inputs))?;
    let passed = finishes.iter().filter(|finish| finish.is_ok()).count();
    workspace.print(&format!("{passed} passed, {} failed\n", finishes.len() - passed))?;
    finishes.into_iter().filter_map(Result::err).chain(worst).max().map_or(Ok(()), Err)
}

fn run_job(
    path: &Path,
    inputs: &Inputs,
    control: &Control,
    workspace: &Workspace,
    finishes: &mut Vec<Finish>,
) -> Finish {
    let mut diagnostics = Vec::new();
    let file = job_file::open(path, inputs.clone(), &mut diagnostics);
    let tests = file.as_ref().map(|file| unit_tests::lower(file, &mut diagnostics));
    workspace.report(&diagnostics)?;
    let (file, tests) = file.zip(tests).ok_or(Exit::Fault)?;
    for test in tests {
        control.check().map_err(|failure| workspace.fail(&failure))?;
        let differences = run_test(&file, &test, control, workspace);
        let verdict = if differences.as_ref().is_ok_and(String::is_empty) { "ok    " } else { "FAILED" };
        workspace.print(&format!(
            "{verdict} {}: {}\n{}",
            path.display(),
            test.name,
            differences.as_deref().unwrap_or("")
        ))?;
        finishes.push(differences.and_then(|text| if text.is_empty() { Ok(()) } else { Err(Exit::Failure) }));
    }
    file.context.note_mentioned_names();
    Ok(())
}

/// Gives the differences, as text. Each test has a DuckDB of its own, in memory.
fn run_test(file: &JobFile, test: &UnitTest, control: &Control, workspace: &Workspace) -> Result<String, Exit> {
    let engine = Engine::open().map_err(|failure| workspace.fail(&failure))?;
    let settings = Settings { database: None, waits_for: Some(String::new()), ..file.settings.clone() };
    let file = JobFile { context: file.context.clone(), root: file.root.clone(), settings, unit: test.unit.clone() };
    let goal = Goal::Preview(test.expected.iter().map(|rows| rows.stage.clone()).collect());
    let mut progress = Progress::new(goal, workspace.rules());
    progress.known.given =
        test.given.iter().map(|rows| (rows.stage.to_ascii_lowercase(), rows.typed_query())).collect();
    let mut diagnostics = Vec::new();
    let compiled = compile_file(file, progress, engine.parser(), &mut diagnostics);
    diagnostics.retain(Diagnostic::is_error);
    diagnostics.extend(compiled.iter().flat_map(|compiled| faults(compiled, test)));
    workspace.report(&diagnostics)?;
    let compare = |results: &[String]| -> Outcome<String> {
        let shown = |(query, expected): (&String, &unit_tests::Rows)| {
            Ok(difference(&engine, query, expected)?
                .map(|table| format!("the rows of `{}` differ:\n{table}", expected.stage)))
        };
        results.iter().zip(&test.expected).map(shown).filter_map(Outcome::transpose).collect()
    };
    let log = workspace.log.without_steps();
    let options = runner::Options { log: &log, control: control.clone(), backend: None, read_only: true };
    runner::run(compiled.ok_or(Exit::Fault)?, &engine, options, compare).map_err(|failure| workspace.fail(&failure))
}

/// A `given` that replaces nothing, and a database that the test would reach.
fn faults(compiled: &Compiled, test: &UnitTest) -> Vec<Diagnostic> {
    fn own_nodes<'a>(graph: &'a Graph, is_needed: &dyn Fn(usize) -> bool, nodes: &mut Vec<(&'a Node, bool)>) {
        for (id, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.imported) {
            nodes.push((node, is_needed(id)));
            if let Work::Loop(body) = &node.work {
                let needed = body.graph.needed_by(body.outputs.iter().copied());
                own_nodes(&body.graph, &|inner| is_needed(id) && needed[inner], nodes);
            }
        }
    }
    let (plan, mut nodes) = (&compiled.planned.plan, Vec::new());
    own_nodes(&plan.graph, &|id| *plan.placement(id) != Placement::Dropped, &mut nodes);
    let labels: Vec<String> = nodes.iter().map(|(node, _)| node.label()).collect();
    let unknown =
        test.given.iter().filter(|rows| !labels.iter().any(|label| label.eq_ignore_ascii_case(&rows.stage))).map(
            |rows| {
                let problem = Diagnostic::error(format!("there is no stage named `{}`", rows.stage)).at(&rows.span);
                problem.suggest(&rows.stage, labels.iter().map(String::as_str))
            },
        );
    let is_outside = |node: &Node| match node.stage.kind {
        Kind::Jdbc(_) => true,
        Kind::Host(_) => node.has_effect(),
        _ => false,
    };
    let outside = nodes
        .iter()
        .filter(|(node, is_needed)| *is_needed && is_outside(node) && matches!(node.work, Work::Stage))
        .map(|(node, _)| {
            let problem = Diagnostic::error(format!(
                "test `{}` needs stage `{}`, which a test never runs",
                test.name,
                node.label()
            ));
            problem.at(&node.stage.span).hint("give its rows under `given`")
        });
    unknown.chain(outside).collect()
}
