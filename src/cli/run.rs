//! `ulc run`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::arguments::Target;
use super::workspace::Workspace;
use super::{Exit, Finish, plan, spark};
use crate::compile::Goal;
use crate::execute::control::Control;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::execute::log::{Verbosity, counted, seconds};
use crate::execute::runner;
use crate::resolve::context::Purpose;

#[derive(Args)]
pub struct Arguments {
    pub job: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Default, PartialEq)]
pub struct Options {
    /// Run only this stage and what it needs (repeatable)
    #[arg(long, value_name = "STAGE")]
    pub select: Vec<String>,
    /// Print the plan, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Write each step's time and rows to this file as JSON, after a failure too
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// What computes the queries
    #[arg(long, value_enum, default_value_t)]
    pub engine: Target,
    #[command(flatten)]
    pub spark: spark::Options,
}

pub fn run(Arguments { job, options }: &Arguments, workspace: &Workspace) -> Finish {
    let goal = if options.select.is_empty() { Goal::Everything } else { Goal::Select(options.select.clone()) };
    if options.dry_run {
        return plan::dry_run(job, goal, workspace);
    }
    let (start, mut failure) = (Instant::now(), None);
    let finish = workspace.compile_and_report(job, Purpose::Run, goal).and_then(|compiled| {
        let backend = (options.engine == Target::Spark)
            .then(|| spark::backend(&compiled, &options.spark, workspace))
            .transpose()?;
        let outcome = workspace.engine().and_then(|engine| {
            let (log, control, backend) = (&workspace.log, Control::on_signals()?, backend.as_deref());
            // A selected stage with no effect is still computed, which shows that it works.
            let count = |query: &String| {
                let rows = engine.number(&format!("SELECT count(*), max(hash(COLUMNS(*))) FROM ({query})"))?;
                log.line(Verbosity::Normal, || format!("computed {}; `ulc show` prints a stage", counted(rows, "row")));
                Ok(())
            };
            runner::run(compiled, engine, runner::Options { log, control, backend, read_only: false }, |results| {
                results.iter().try_for_each(count)
            })
        });
        outcome.map_err(|failed| workspace.fail(failure.insert(failed)))
    });
    if finish.is_ok() {
        workspace.log.line(Verbosity::Normal, || format!("done in {}", seconds(start.elapsed())));
    }
    let report = |path: &PathBuf| write_report(path, job, finish, failure.as_ref(), start.elapsed(), workspace);
    finish.and(options.report.as_ref().map_or(Ok(()), report).map_err(|failure| workspace.fail(&failure)))
}

fn write_report(
    path: &Path,
    job: &Path,
    finish: Finish,
    failure: Option<&Failure>,
    time: Duration,
    workspace: &Workspace,
) -> Outcome<()> {
    let error = failure.map(|it| json!({"stage": it.stage, "message": workspace.log.secrets.mask(it.message())}));
    let report = json!({
        "version": 1,
        "job": job.to_string_lossy(),
        "status": match finish {
            Ok(()) => "ok",
            Err(Exit::Failure) => "failed",
            Err(Exit::Fault) => "invalid",
            Err(Exit::Interrupted) => "interrupted",
        },
        "seconds": time.as_secs_f64(),
        "error": error,
        "steps": workspace.log.records(),
    });
    write_file(path, &format!("{report:#}\n"))
}

pub fn write_file(path: &Path, text: &str) -> Outcome<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    written.doing(format_args!("cannot write `{}`", path.display()))
}
