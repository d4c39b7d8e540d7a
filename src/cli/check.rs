//! `ulc check`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::arguments::Target;
use super::repository::Repository;
use super::working_tree;
use super::workspace::Workspace;
use super::{Exit, Finish, spark};
use crate::compile::Goal;
use crate::diagnostic::{Diagnostic, has_errors};
use crate::execute::log::{Verbosity, counted};
use crate::render::plan::annotations;
use crate::resolve::context::Purpose;
use crate::review::report::Notice;

#[derive(Args)]
pub struct Arguments {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,
    /// Exit with 2 on a warning too
    #[arg(long)]
    deny_warnings: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also report what this engine cannot run
    #[arg(long, value_enum, default_value_t)]
    target: Target,
    #[command(flatten)]
    files: working_tree::Options,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run(arguments: &Arguments, workspace: &Workspace) -> Finish {
    workspace.start_engine();
    let mut inputs = workspace.inputs(Purpose::Check);
    if arguments.format == Format::Github || arguments.files.tracked_only {
        // What is checked there is a pull request, whose job files may name any file of the runner.
        workspace.confine(&mut inputs, &arguments.jobs, &arguments.files)?;
    }
    let jobs = workspace.jobs(&arguments.jobs, &*inputs.loader)?;
    let mut diagnostics = Vec::new();
    for job in &jobs {
        let (compiled, found) = workspace.compile(job, inputs.clone(), Goal::Everything);
        diagnostics.extend(found);
        diagnostics.extend(
            compiled.filter(|_| arguments.target == Target::Spark).iter().flat_map(|it| spark::check(it, workspace)),
        );
    }
    diagnostics.extend(workspace.unmentioned_variables(&inputs));
    match arguments.format {
        Format::Text => workspace.report(&diagnostics)?,
        Format::Github => annotate(&diagnostics, workspace)?,
    }
    workspace.log.line(Verbosity::Normal, || {
        format!(
            "checked {}: no errors, {}",
            counted(jobs.len() as u64, "job"),
            counted(diagnostics.len() as u64, "warning")
        )
    });
    if arguments.deny_warnings && !diagnostics.is_empty() { Err(Exit::Fault) } else { Ok(()) }
}

/// Prints no excerpt, since a line of one could be taken for a command to the runner.
fn annotate(diagnostics: &[Diagnostic], workspace: &Workspace) -> Finish {
    let repository = Repository::around(Path::new("."));
    let notice = |diagnostic: &Diagnostic| {
        let mut notice = Notice::of(diagnostic, &workspace.log.secrets);
        // GitHub looks a file up from the top of the repository, whatever the working folder.
        if let Some((place, repository)) = notice.place.as_mut().zip(repository.as_ref())
            && let Some(inside) = repository.inside(Path::new(&place.file))
        {
            place.file = inside.display().to_string();
        }
        notice
    };
    workspace.print(&annotations::render(&diagnostics.iter().map(notice).collect::<Vec<_>>()))?;
    if has_errors(diagnostics) { Err(Exit::Fault) } else { Ok(()) }
}
