//! `ulc compile`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::Target;
use super::workspace::Workspace;
use super::{Finish, run, spark};
use crate::compile::{Compiled, Goal};
use crate::emit::script::script;
use crate::resolve::context::Purpose;

#[derive(Args)]
pub struct Arguments {
    job: PathBuf,
    /// Write the script to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The engine that the script is for
    #[arg(long, value_enum, default_value_t)]
    target: Target,
}

pub fn run(arguments: &Arguments, workspace: &Workspace) -> Finish {
    let compiled = workspace.compile_and_report(&arguments.job, Purpose::Compile, Goal::Everything)?;
    let text = match arguments.target {
        Target::Duckdb => for_duckdb(&compiled, workspace),
        Target::Spark => spark::script(&compiled, workspace)?,
    };
    // Freeing a large job takes longer than writing its script.
    std::mem::forget(compiled);
    match &arguments.output {
        Some(path) => run::write_file(path, &text).map_err(|failure| workspace.fail(&failure)),
        None => workspace.print(&text),
    }
}

fn for_duckdb(compiled: &Compiled, workspace: &Workspace) -> String {
    let script =
        script(&compiled.planned.plan, &compiled.file.settings, &compiled.progress.known, &workspace.log.secrets);
    workspace.warn_of_obstacles("ulc run", script.obstacles.iter());
    script.text
}
