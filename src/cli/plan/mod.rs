//! `ulc plan`.

mod base;
mod batch;
mod data;
mod recorder;
mod revision;

use std::path::{Path, PathBuf};

use clap::Args;

use super::Finish;
use super::working_tree;
use super::workspace::Workspace;
use crate::compile::Goal;
use crate::execute::log::Verbosity;
use crate::render::plan::{self, Format};
use crate::resolve::context::Purpose;
use crate::review::outline::Outline;
use crate::review::subject::Subject;

#[derive(Args)]
pub struct Arguments {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Show what has changed since this git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Also compute both versions of each changed output, and show the rows that differ
    #[arg(long, requires = "base")]
    data: bool,
    #[command(flatten)]
    files: working_tree::Options,
}

pub fn run(arguments: &Arguments, workspace: &Workspace) -> Finish {
    workspace.start_engine();
    let mut inputs = workspace.inputs(Purpose::Plan);
    workspace.confine(&mut inputs, &arguments.jobs, &arguments.files)?;
    if let Some(revision) = &arguments.base {
        return base::run(arguments, revision, inputs, workspace);
    }
    let jobs = workspace.jobs(&arguments.jobs, &*inputs.loader)?;
    let attempts = batch::compile_each(&jobs, workspace, |compiler, job| compiler.attempt(job, inputs.clone()))?;
    // Only now are all the secrets known that must be masked.
    let with_joins = shows_joins(workspace);
    let outlines = batch::map(&attempts, |attempt| Some(Outline::complete(attempt.subject.as_ref()?, with_joins)));
    let outlines: Vec<Outline> = outlines.into_iter().flatten().collect();
    let mut diagnostics: Vec<_> = attempts.iter().flat_map(|attempt| attempt.diagnostics.clone()).collect();
    diagnostics.extend(workspace.unmentioned_variables(&inputs));
    let finish = workspace.report(&diagnostics);
    if !outlines.is_empty() {
        workspace.print(&plan::plans(&outlines, arguments.format))?;
    }
    // Freeing many jobs takes longer than printing their plans.
    std::mem::forget((attempts, outlines));
    finish
}

/// The caller is about to run this job, so it may name any file.
pub fn dry_run(job: &Path, goal: Goal, workspace: &Workspace) -> Finish {
    let compiled = workspace.compile_and_report(job, Purpose::Plan, goal)?;
    let subject = Subject::new(job, compiled.file, compiled.planned.plan, !workspace.common.no_optimize);
    workspace.print(&plan::plans(&[Outline::complete(&subject, shows_joins(workspace))], Format::Text))
}

fn shows_joins(workspace: &Workspace) -> bool {
    workspace.log.verbosity == Verbosity::Verbose
}
