//! `--target spark` and `--engine spark`.

use std::cell::RefCell;

use clap::Args;

use super::Exit;
use super::workspace::Workspace;
use crate::compile::Compiled;
use crate::diagnostic::Diagnostic;
use crate::emit::session::timezone;
use crate::emit::spark::translator::Context;
use crate::emit::spark::views::{Rehearsal, Views};
use crate::execute::backend::Backend;
use crate::execute::failure::Outcome;
use crate::execute::spark::backend::Spark;
use crate::execute::spark::binder::EngineBinder;
use crate::execute::spark::session::Launch;
use crate::optimize::Rules;
use crate::sql::quote;

/// The DuckDB settings that change no result.
const HARMLESS_SETTINGS: &str = "threads worker_threads memory_limit max_memory temp_directory \
    max_temp_directory_size preserve_insertion_order enable_progress_bar autoinstall_known_extensions \
    autoload_known_extensions";

#[derive(Args, Default, PartialEq)]
#[group(id = "spark")]
pub struct Options {
    /// With --engine spark: Spark's master URL
    #[arg(long, value_name = "URL")]
    pub master: Option<String>,
    /// With --engine spark: a Spark setting (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub conf: Vec<String>,
}

pub fn check(compiled: &Compiled, workspace: &Workspace) -> Vec<Diagnostic> {
    let Rehearsal { errors, unknown } = rehearse(compiled, workspace);
    let untyped = |it: Diagnostic| it.note("the stages that read it are checked for Spark by their text alone");
    errors.into_iter().chain(unknown.into_iter().map(untyped)).collect()
}

pub fn script(compiled: &Compiled, workspace: &Workspace) -> Result<String, Exit> {
    workspace.report(&rehearse(compiled, workspace).errors)?;
    let (plan, loader) = (&compiled.planned.plan, &*compiled.file.context.inputs.loader);
    let script = with_context(compiled, workspace, |context| crate::emit::spark::script::script(context, plan, loader));
    let script = script.map_err(|failure| workspace.fail(&failure))?;
    workspace.warn_of_obstacles("ulc run --engine spark", script.obstacles.iter().map(|(stage, why)| (stage, why)));
    Ok(script.text)
}

pub fn backend(compiled: &Compiled, options: &Options, workspace: &Workspace) -> Result<Box<dyn Backend>, Exit> {
    workspace.report(&rehearse(compiled, workspace).errors)?;
    let launch = Launch { master: options.master.clone(), conf: options.conf.clone() };
    Ok(Box::new(Spark::new(launch, compiled.file.context.inputs.loader.clone(), workspace.rules() == Rules::All)))
}

fn rehearse(compiled: &Compiled, workspace: &Workspace) -> Rehearsal {
    let translate = |context: &Context<'_>| {
        Views::default().rehearse(context, &compiled.planned.plan, &mut |_, _, relation| Some(relation))
    };
    let mut rehearsal = with_context(compiled, workspace, translate)
        .unwrap_or_else(|failure| Rehearsal { errors: vec![*failure.diagnostic], unknown: Vec::new() });
    let is_harmless = |name: &str| HARMLESS_SETTINGS.split_whitespace().any(|it| it.eq_ignore_ascii_case(name));
    for (name, value) in compiled.file.settings.engine.iter().filter(|(name, _)| !is_harmless(name)) {
        rehearsal.errors.push(Diagnostic::error(format!("Spark has nothing for the setting `{name}`")).at(&value.span));
    }
    rehearsal
}

fn with_context<T>(compiled: &Compiled, workspace: &Workspace, work: impl FnOnce(&Context<'_>) -> T) -> Outcome<T> {
    let zone = Some(timezone(&compiled.file.settings)).filter(|zone| !crate::ir::hole::has_hole(zone)).unwrap_or("UTC");
    let engine = &workspace.engine()?.another()?;
    engine.run(&format!("SET timezone = {}", quote::string(zone)))?;
    Ok(work(&EngineBinder { engine, keeps_paths: true }.context(zone, &RefCell::default())))
}
