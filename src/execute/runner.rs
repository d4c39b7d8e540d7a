//! Runs a unit's plan step by step, and compiles the rest anew when a step calls for that.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::backend::Backend;
use super::control::Control;
use super::engine::Engine;
use super::exchange::Surroundings;
use super::failure::{Cause, Failure, Outcome};
use super::files::Writer;
use super::log::{Log, Verbosity};
use super::session::Session;
use super::steps::{Next, Stepper};
use super::turns::Turn;
use crate::compile::{Compiled, Compiler, Planned, Progress};
use crate::diagnostic::Diagnostic;
use crate::emit::duckdb::Storage;
use crate::emit::session;
use crate::ir::graph::Node;
use crate::ir::job::{Cell, Kind, Trigger};
use crate::ir::plan::Placement;
use crate::lower::job_file::JobFile;
use crate::optimize::Rules;

const PLAIN_TABLES: &str = "SELECT lower(table_name) FROM duckdb_tables() EXCEPT SELECT lower(view_name) FROM duckdb_views() WHERE NOT internal";

const MOST_CONNECTIONS: usize = 4;

/// What all the steps of one run share.
pub struct Runner<'a> {
    pub(super) job: &'a JobFile,
    pub(super) log: &'a Log,
    pub(super) backend: Option<&'a dyn Backend>,
    pub(super) surroundings: Surroundings,
    pub(super) session: Session,
    pub(super) writer: Writer,
    pub(super) stores_in_temp: bool,
    /// No table can have a name such as `orders.csv`, and DuckDB itself reads the files.
    pub(super) paths_are_files: bool,
    numbers: AtomicUsize,
}

/// A unit while it runs: the job, or one iteration of a loop.
pub(super) struct Frame<'a> {
    pub engine: &'a Engine,
    pub compiler: Compiler<'a>,
    pub control: Control,
    pub progress: Progress,
    pub iteration: Option<String>,
    /// Where iterations overlap, an output waits for this before it appears.
    pub turn: Option<Turn<'a>>,
    /// The tables and views that it has made and not yet dropped, each with its kind.
    pub owned: Vec<(&'static str, String)>,
}

pub struct Options<'a> {
    pub log: &'a Log,
    pub control: Control,
    pub backend: Option<&'a dyn Backend>,
    pub read_only: bool,
}

/// Runs a job. `read` is then given a query for each result that its goal names.
pub fn run<T>(
    compiled: Compiled,
    engine: &Engine,
    options: Options<'_>,
    read: impl FnOnce(&[String]) -> Outcome<T>,
) -> Outcome<T> {
    let paths_are_files = !compiled.may_have_tables() && options.backend.is_none();
    let Compiled { file, mut planned, mut progress } = compiled;
    let surroundings = Surroundings::new(session::timezone(&file.settings).into(), options.read_only);
    let runner = Runner {
        job: &file,
        log: options.log,
        backend: options.backend,
        session: Session::start(engine, &file.settings, &surroundings)?,
        surroundings,
        writer: Writer::default(),
        stores_in_temp: session::has_transaction(&planned.plan.graph),
        paths_are_files,
        numbers: AtomicUsize::new(0),
    };
    if options.log.shows_bars() {
        engine.connection.set_query_progress_tracking(true)?;
    }
    warn_of_skipped_effects(&planned, options.log);
    let compiler = Compiler {
        unit: &file.unit,
        parser: engine.parser(),
        has_database: file.settings.may_have_database(),
        body: None,
    };
    // Until the database is open, any name in it may be a view of what the job writes, which keeps much in tables.
    if file.settings.database.is_some() && options.backend.is_none() && planned.plan.graph.has_writes_to_objects() {
        progress.known.tables = engine.parser().names(PLAIN_TABLES);
        planned = compiler.rest(&mut progress)?;
    }
    let mut frame =
        Frame { engine, compiler, control: options.control, progress, iteration: None, turn: None, owned: Vec::new() };
    let outcome = runner.run_unit(&mut frame, &mut planned, read);
    if options.read_only {
        return outcome;
    }
    let handled = runner.run_handlers(&mut frame, &planned, outcome.as_ref().err());
    runner.first_failure(outcome, handled)
}

fn warn_of_skipped_effects(planned: &Planned, log: &Log) {
    // One that gives rows and changes nothing that ulc can see is either read or refused, and needs no warning.
    let skipped = planned.skipped.iter().map(|&id| &planned.plan.graph.nodes[id]);
    for node in skipped.filter(|node| !node.access.writes.is_empty()) {
        let message =
            format!("this `{}` stage is not run, so what it would change is read as it is now", node.stage.type_name);
        log.diagnostic(&Diagnostic::warning(message).at(&node.stage.span));
    }
}

impl Runner<'_> {
    /// `planned` is replaced whenever the rest is compiled anew.
    pub(super) fn run_unit<T>(
        &self,
        frame: &mut Frame<'_>,
        planned: &mut Planned,
        read: impl FnOnce(&[String]) -> Outcome<T>,
    ) -> Outcome<T> {
        loop {
            let mut stepper = Stepper::new(self, frame, &planned.plan);
            if stepper.run_steps()? == Next::Continue {
                return stepper.read_results(&planned.results, read);
            }
            *planned = frame.compiler.rest(&mut frame.progress)?;
        }
    }

    /// Names for tables that no other plan of this run has.
    pub(super) fn storage(&self) -> Storage {
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        Storage {
            is_temporary: self.stores_in_temp,
            suffix: if number == 0 { String::new() } else { format!("#{number}") },
        }
    }

    /// How many connections may work at once without being asked to. Under a memory limit they would compete for it.
    pub(super) fn spare_connections(&self) -> usize {
        static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let is_limited = |name: &str| name.contains("memory") || name.ends_with("threads");
        let is_alone = self.backend.is_some() || self.job.settings.engine.iter().any(|(name, _)| is_limited(name));
        if is_alone { 1 } else { MOST_CONNECTIONS.min(*CORES) }
    }

    /// This many connections like the first, or none if there cannot be two.
    pub(super) fn more_engines(&self, engine: &Engine, wanted: usize) -> Vec<Engine> {
        let engines: Vec<Engine> =
            (0..wanted).filter(|_| wanted > 1).map_while(|_| self.session.another(engine)).collect();
        if engines.len() > 1 { engines } else { Vec::new() }
    }

    pub(super) fn drop_owned(&self, frame: &mut Frame<'_>) {
        for (kind, name) in std::mem::take(&mut frame.owned).into_iter().rev() {
            self.drop_table(frame.engine, kind, &name);
        }
    }

    pub(super) fn drop_table(&self, engine: &Engine, kind: &str, name: &str) {
        self.backend.inspect(|backend| backend.release(name));
        // A table that stays costs memory until the run ends, and no more.
        let _ = engine.run(&format!("DROP {kind} IF EXISTS {name}"));
    }

    /// Whether a failed step may be replaced by ones that compute only what views would.
    pub(super) fn falls_back(&self, frame: &mut Frame<'_>, failure: &Failure) -> bool {
        let may_retry = !matches!(failure.cause, Cause::Interrupted | Cause::TimedOut)
            && !failure.kept_a_write
            && failure.stage.is_none();
        if may_retry && frame.progress.rules == Rules::All && self.backend.is_none() {
            self.log.line(Verbosity::Verbose, || {
                format!("a shared step failed, so the rest runs one output at a time: {}", failure.message())
            });
            frame.progress.rules = Rules::Safe;
            return true;
        }
        false
    }

    /// A failure after another is logged, and does not take its place.
    fn first_failure<T>(&self, first: Outcome<T>, second: Outcome<()>) -> Outcome<T> {
        if let (Err(_), Err(second)) = (&first, &second) {
            self.log.diagnostic(&second.diagnostic);
        }
        first.and_then(|value| second.map(|()| value))
    }

    fn run_handlers(&self, frame: &mut Frame<'_>, planned: &Planned, failure: Option<&Failure>) -> Outcome<()> {
        let plan = &planned.plan;
        let is_handler = |(id, node): &(usize, &Node)| node.is_handler() && *plan.placement(*id) != Placement::Dropped;
        let handlers: Vec<_> = plan.graph.nodes.iter().enumerate().filter(is_handler).collect();
        if handlers.is_empty() {
            return Ok(());
        }
        if failure.is_some() && self.stores_in_temp {
            let _ = frame.engine.run("ROLLBACK");
        }
        // A second signal stops the handlers too.
        frame.control.resume();
        let cell = |name: &str, text: Option<String>| Cell { name: name.into(), sql_type: "VARCHAR".into(), text };
        let message = failure.map(|failure| self.log.secrets.mask(failure.message()));
        let error = [cell("stage", failure.and_then(|failure| failure.stage.clone())), cell("message", message)];
        let mut outcome = Ok(());
        for (_, node) in handlers {
            let is_due =
                failure.is_some() || matches!(&node.stage.kind, Kind::Loop(repeat) if repeat.trigger == Trigger::End);
            let handled = if is_due { self.run_handler(frame, node, &error) } else { Ok(()) };
            outcome = self.first_failure(outcome, handled);
        }
        outcome
    }
}
