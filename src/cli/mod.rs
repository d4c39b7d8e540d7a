//! The command line: arguments, a file for each command, and exit codes.

mod arguments;
mod check;
mod compile;
mod config;
mod disk;
mod job_files;
mod plan;
mod repository;
mod run;
mod show;
mod spark;
mod test;
mod working_tree;
mod workspace;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use self::arguments::{Cli, Command};
use self::workspace::Workspace;
use crate::execute::failure::{Cause, Failure};
use crate::execute::log::Verbosity;
use crate::lower::schema::json_schema;
use crate::sql::deep_thread;

/// How a command that does not succeed ends. What went wrong has been reported by then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Failure = 1,
    /// The command line, the job's text and its variables alone show the fault.
    Fault = 2,
    Interrupted = 130,
}

type Finish = Result<(), Exit>;

impl Exit {
    fn of(failure: &Failure) -> Self {
        if failure.cause == Cause::Interrupted { Self::Interrupted } else { Self::Failure }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.command.is_some() && cli.run != run::Options::default() {
        Cli::command().error(ErrorKind::ArgumentConflict, "write the options of `ulc run` after `run`").exit();
    }
    let worker = deep_thread().spawn(|| dispatch(cli));
    match worker.ok().and_then(|worker| worker.join().ok()) {
        Some(Ok(())) => ExitCode::SUCCESS,
        Some(Err(exit)) => ExitCode::from(exit as u8),
        None => ExitCode::FAILURE,
    }
}

fn dispatch(cli: Cli) -> Finish {
    let verbosity = match (cli.quiet, cli.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    };
    let workspace = Workspace::new(cli.common, verbosity, cli.job.is_some());
    match (cli.command, cli.job) {
        (Some(Command::Run(arguments)), None) => run::run(&arguments, &workspace),
        (None, Some(job)) => run::run(&run::Arguments { job, options: cli.run }, &workspace),
        (Some(Command::Compile(arguments)), None) => compile::run(&arguments, &workspace),
        (Some(Command::Plan(arguments)), None) => plan::run(&arguments, &workspace),
        (Some(Command::Check(arguments)), None) => check::run(&arguments, &workspace),
        (Some(Command::Show(arguments)), None) => show::run(&arguments, &workspace),
        (Some(Command::Test(arguments)), None) => test::run(&arguments, &workspace),
        (Some(Command::Config { file }), None) => config::run(&file, &workspace),
        (Some(Command::Schema), None) => workspace.print(&format!("{:#}\n", json_schema())),
        (Some(Command::Completions { shell }), None) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ulc", &mut script);
            workspace.print(&String::from_utf8_lossy(&script))
        }
        _ => Cli::command().error(ErrorKind::MissingSubcommand, "give one command, or -c JOB").exit(),
    }
}
