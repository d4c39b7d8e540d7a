//! What every command shares: its variables, its log, and a DuckDB.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use super::arguments::Common;
use super::disk::Disk;
use super::working_tree::{self, WorkingTree};
use super::{Exit, Finish, job_files};
use crate::compile::{self, Compiled, Goal, Progress};
use crate::diagnostic::{Diagnostic, has_errors};
use crate::execute::engine::Engine;
use crate::execute::failure::{Failure, Outcome};
use crate::execute::log::{Log, Verbosity};
use crate::execute::warm_up::build_parser_tables;
use crate::optimize::Rules;
use crate::resolve::context::{Inputs, Purpose};
use crate::source::Loader;

const MOST_REPORTED: usize = 50;

pub struct Workspace {
    pub common: Common,
    pub log: Log,
    /// Called as `ulc -c`, which schedulers give the same variables for every job.
    is_scheduled: bool,
    /// No job so far may have attached a database.
    is_all_in_memory: Cell<bool>,
    opening: RefCell<Option<JoinHandle<Outcome<Engine>>>>,
    engine: OnceCell<Outcome<Engine>>,
}

impl Workspace {
    pub fn new(common: Common, verbosity: Verbosity, is_scheduled: bool) -> Self {
        Self {
            common,
            log: Log::new(verbosity, Arc::default()),
            is_scheduled,
            is_all_in_memory: Cell::new(true),
            opening: RefCell::default(),
            engine: OnceCell::new(),
        }
    }

    pub fn rules(&self) -> Rules {
        if self.common.no_optimize { Rules::None } else { Rules::All }
    }

    pub fn inputs(&self, purpose: Purpose) -> Inputs {
        Inputs {
            purpose,
            loader: Arc::new(Disk { follows_links: purpose == Purpose::Run }),
            variables: self.common.variables.clone(),
            variable_files: self.common.vars.clone(),
            environment: |name| std::env::var(name).ok(),
            now: jiff::Timestamp::now(),
            program_folder: std::env::current_exe().ok().and_then(|program| Some(program.parent()?.into())),
            secrets: self.log.secrets.clone(),
            mentioned: Arc::default(),
        }
    }

    /// Lets jobs that are not trusted read only their repository's files.
    pub fn confine(&self, inputs: &mut Inputs, jobs: &[PathBuf], options: &working_tree::Options) -> Finish {
        let mut diagnostics = Vec::new();
        inputs.loader = Arc::new(WorkingTree::around(jobs, inputs, options, &mut diagnostics));
        self.report(&diagnostics)
    }

    /// Opening DuckDB takes longer than reading most jobs, so it starts first.
    pub fn start_engine(&self) {
        if self.engine.get().is_none() {
            self.opening.borrow_mut().get_or_insert_with(|| std::thread::spawn(Engine::open));
        }
    }

    pub fn engine(&self) -> Outcome<&Engine> {
        let join = |opening: JoinHandle<_>| {
            build_parser_tables();
            opening.join().ok()
        };
        let opened = || self.opening.take().and_then(join).unwrap_or_else(Engine::open);
        self.engine.get_or_init(opened).as_ref().map_err(Failure::clone)
    }

    /// Compiles a job, and reports nothing.
    pub fn compile(&self, job: &Path, inputs: Inputs, goal: Goal) -> (Option<Compiled>, Vec<Diagnostic>) {
        self.start_engine();
        let parser = || self.engine().map(Engine::parser).map_err(|failure| *failure.diagnostic);
        let (compiled, diagnostics) = compile::compile(job, inputs, Progress::new(goal, self.rules()), parser);
        self.is_all_in_memory
            .set(self.is_all_in_memory.get() && !compiled.as_ref().is_some_and(Compiled::may_have_tables));
        (compiled, diagnostics)
    }

    /// Compiles the one job of a command, and reports what is wrong with it or with the command's variables.
    pub fn compile_and_report(&self, job: &Path, purpose: Purpose, goal: Goal) -> Result<Compiled, Exit> {
        let inputs = self.inputs(purpose);
        let (compiled, mut diagnostics) = self.compile(job, inputs.clone(), goal);
        diagnostics.extend(self.unmentioned_variables(&inputs));
        self.report(&diagnostics)?;
        compiled.ok_or(Exit::Fault)
    }

    /// Each `-i` that no job compiled with these inputs mentions.
    pub fn unmentioned_variables(&self, inputs: &Inputs) -> Vec<Diagnostic> {
        let mentioned: BTreeSet<String> = inputs.mentioned.lock().map(|names| names.clone()).unwrap_or_default();
        let problem = |(name, _): &(String, String)| {
            let name = name.strip_prefix("vars.").unwrap_or(name);
            let outer = name.split('.').next().unwrap_or(name);
            // With nothing on record no job could be read, which is reported already.
            (!mentioned.is_empty() && !mentioned.contains(name) && !mentioned.contains(outer)).then_some(())?;
            let problem = Diagnostic::error(format!("-i sets `{name}`, which the job does not mention"));
            let problem = problem.suggest(name, mentioned.iter().map(String::as_str));
            let is_harmless = self.is_scheduled && problem.hint.is_none();
            Some(if is_harmless { Diagnostic::warning(problem.message) } else { problem })
        };
        self.common.variables.iter().filter_map(problem).collect()
    }

    /// Prints diagnostics in the order of their places. Fails if one is an error.
    pub fn report(&self, diagnostics: &[Diagnostic]) -> Finish {
        let place = |it: &Diagnostic| it.span.as_ref().map(|span| (span.file.path.clone(), span.range().start));
        let mut sorted: Vec<&Diagnostic> = diagnostics.iter().collect();
        sorted.sort_by_cached_key(|diagnostic| (diagnostic.severity, place(diagnostic)));
        sorted.dedup_by(|a, b| a.span == b.span && a.message == b.message);
        sorted.iter().take(MOST_REPORTED).for_each(|diagnostic| self.log.diagnostic(diagnostic));
        if sorted.len() > MOST_REPORTED {
            self.log.line(Verbosity::Quiet, || format!("and {} more", sorted.len() - MOST_REPORTED));
        }
        if has_errors(diagnostics) { Err(Exit::Fault) } else { Ok(()) }
    }

    /// Says which stages a script cannot do, and why. `command` can do them.
    pub fn warn_of_obstacles<'a>(&self, command: &str, obstacles: impl Iterator<Item = (&'a String, &'a String)>) {
        let warning = format!("this job needs `{command}`, so the script stops before its first effect");
        let mut notes = obstacles.map(|(stage, why)| format!("`{stage}`: {why}")).peekable();
        if notes.peek().is_some() {
            self.log.diagnostic(&notes.fold(Diagnostic::warning(warning), Diagnostic::note));
        }
    }

    pub fn fail(&self, failure: &Failure) -> Exit {
        self.log.diagnostic(&failure.diagnostic);
        Exit::of(failure)
    }

    pub fn print(&self, text: &str) -> Finish {
        self.log.print(text).map_err(|failure| self.fail(&failure))
    }

    /// The jobs in the working tree that these paths stand for. To find none is a fault.
    pub fn jobs(&self, paths: &[PathBuf], loader: &dyn Loader) -> Result<Vec<PathBuf>, Exit> {
        let jobs = job_files::expand(paths, loader, Path::is_dir);
        let jobs = jobs.and_then(|jobs| if jobs.is_empty() { Err(job_files::none_in(paths)) } else { Ok(jobs) });
        jobs.map_err(|problem| self.fault(&problem))
    }

    pub fn fault(&self, problem: &Diagnostic) -> Exit {
        self.log.diagnostic(problem);
        Exit::Fault
    }
}

impl Drop for Workspace {
    /// The process is about to end, which frees DuckDB's memory at once. A database file must be closed, though.
    fn drop(&mut self) {
        if self.is_all_in_memory.get() {
            std::mem::forget(self.engine.take());
        }
    }
}
