//! Runs a loop: reads its rows, hands them to one connection or several, and gathers its outputs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use super::control::Control;
use super::cores::Cores;
use super::engine::Engine;
use super::failure::{Cause, Failure, Outcome};
use super::gather::{Gather, new_table};
use super::iterations::{Iteration, Iterations};
use super::loop_shortcuts::Shortcuts;
use super::steps::Stepper;
use super::turns::{Turn, Turns};
use crate::compile::MOST_ITERATIONS;
use crate::ir::graph::{Body, NodeId};
use crate::ir::job::{Loop, Row, describe_iteration};
use crate::sql::deep_thread;

/// Rows are read this many at a time, so that memory stays flat.
const PAGE: usize = 4096;
const MOST_LISTED: usize = 20;

/// A loop while it runs.
struct Running<'a> {
    iterations: &'a Iterations<'a>,
    shortcuts: &'a Shortcuts,
    gathers: &'a [Gather],
    /// Set where iterations overlap without being asked to, which must not show.
    turns: Option<Turns>,
    finished: AtomicUsize,
    /// Each with its iteration's number and description.
    failures: Mutex<Vec<(usize, String, Failure)>>,
}

impl Stepper<'_, '_> {
    /// Gives the number of iterations, or None if the rest of the unit must first be compiled with its columns known.
    pub fn run_loop(&mut self, id: NodeId, repeat: &Loop, body: &Body, control: &Control) -> Outcome<Option<u64>> {
        let (runner, engine, node) = (self.runner, self.frame.engine, self.node(id));
        runner.session.attach_stage_database(engine)?;
        let input = self.variable_rows(id, MOST_ITERATIONS + 1, control)?;
        let rows = self.watched(id, control, || new_table(runner, engine, &input))?;
        self.frame.owned.push(("TABLE", rows.clone()));
        let columns = engine.describe(&format!("FROM {rows}"))?;
        if columns.iter().any(|column| repeat.assumed.contains(&column.name)) {
            let names = columns.into_iter().map(|column| column.name).collect();
            self.frame.progress.known.columns.insert(node.key.clone(), names);
            return Ok(None);
        }
        let count = engine.number(&format!("SELECT count(*) FROM {rows}"))? as usize;
        if count > MOST_ITERATIONS {
            return Err(Failure::new(format!("it is over the limit of {MOST_ITERATIONS} iterations")));
        }
        let mut iterations = Iterations::new(runner, self.frame, node, repeat, body, control);
        let shortcuts = Shortcuts::prepare(self, id, &mut iterations, &rows, &columns, count)?;
        let gathers: Vec<Gather> = repeat.outputs.iter().map(|_| Gather::default()).collect();
        let takes_turns = repeat.parallel == 1 && shortcuts.may_overlap && self.frame.iteration.is_none();
        let engines = runner
            .more_engines(engine, count.min(if takes_turns { runner.spare_connections() } else { repeat.parallel }));
        let (turns, is_in_order) = (takes_turns.then(Turns::default), engines.is_empty());
        let (finished, failures) = Default::default();
        let running =
            Running { iterations: &iterations, shortcuts: &shortcuts, gathers: &gathers, turns, finished, failures };
        // After fusing, little is left for an iteration to do.
        let cores = Cores::take(engine, engines.len(), takes_turns && shortcuts.has_fused());
        let run_all = || running.run_all(engine, engines, &rows, count);
        let outcome = match self.frame.iteration {
            None => runner.log.with_loop_progress(node, count, || running.finished.load(Ordering::Relaxed), run_all),
            Some(_) => run_all(),
        };
        cores.give_back(engine);
        shortcuts.tables().chain([&rows]).for_each(|table| runner.drop_table(engine, "TABLE", table));
        self.frame.owned.retain(|(_, owned)| *owned != rows);
        outcome?;
        if count == 0 && !gathers.is_empty() {
            self.watched(id, control, || iterations.gather_no_rows(engine, &columns, &gathers))?;
        }
        for (gather, result) in gathers.into_iter().zip(self.results(id)) {
            self.watched(id, control, || gather.finish(runner, engine, &self.result_table(result), is_in_order))?;
        }
        Ok(Some(count as u64))
    }
}

impl Running<'_> {
    /// On the workers if there are any, and otherwise on the engine that reads the rows.
    fn run_all(&self, engine: &Engine, workers: Vec<Engine>, table: &str, count: usize) -> Outcome<()> {
        let control = &self.iterations.control;
        let (sender, receiver) = mpsc::sync_channel::<(usize, Row)>(workers.len() * 8);
        let receiver = Mutex::new(receiver);
        let take = || receiver.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        let interrupts: Vec<_> = workers.iter().chain([engine]).map(|it| it.connection.interrupt_handle()).collect();
        let run_rows = || {
            std::thread::scope(|threads| {
                let work = |worker: Engine| {
                    std::iter::from_fn(take).for_each(|(index, row)| self.attempt(&worker, index, &row))
                };
                let started =
                    workers.into_iter().filter_map(|it| deep_thread().spawn_scoped(threads, move || work(it)).ok());
                let sender = Some(sender).filter(|_| started.count() > 0);
                for start in (0..count).step_by(PAGE).take_while(|_| !self.should_stop()) {
                    let page = engine.parser().rows(&format!("FROM {table} LIMIT {PAGE} OFFSET {start}"))?;
                    for (index, row) in (start..).zip(page) {
                        match &sender {
                            Some(sender) => {
                                sender.send((index, row)).map_err(|_| Failure::new("its workers have ended"))?
                            }
                            None => self.attempt(engine, index, &row),
                        }
                    }
                }
                Ok(())
            })
        };
        control.watch(|| interrupts.iter().for_each(|it| it.interrupt()), run_rows)?;
        self.verdict(count)
    }

    fn attempt(&self, engine: &Engine, index: usize, row: &Row) {
        let Iterations { runner, repeat, node, .. } = self.iterations;
        let turn = self.turns.as_ref().map(|turns| Turn { turns, index });
        if self.should_stop() {
            return turn.into_iter().for_each(|turn| turn.finish(true));
        }
        let description = describe_iteration(index, row);
        let (label, computed) = (format!("{description} of `{}`", node.label()), self.shortcuts.for_iteration(index));
        let gather = |queries: &[String]| {
            self.gathers.iter().zip(queries).try_for_each(|(it, query)| it.add(runner, engine, index, query))
        };
        let outcome = self.iterations.run(engine, Iteration { row, label, computed, turn, is_made_up: false }, gather);
        // What follows a failure never happened, and so did not fail either.
        if let (Err(failure), Ok(())) = (outcome, turn.map_or(Ok(()), Turn::wait)) {
            if repeat.continue_on_error && failure.cause != Cause::Interrupted {
                runner.log.diagnostic(&failure.diagnostic);
            }
            self.failures().push((index, description, failure));
        }
        self.finished.fetch_add(1, Ordering::Relaxed);
        turn.inspect(|turn| turn.finish(self.should_stop()));
    }

    fn failures(&self) -> MutexGuard<'_, Vec<(usize, String, Failure)>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn should_stop(&self) -> bool {
        self.iterations.control.check().is_err()
            || !self.iterations.repeat.continue_on_error && !self.failures().is_empty()
    }

    fn verdict(&self, count: usize) -> Outcome<()> {
        let mut failures = std::mem::take(&mut *self.failures());
        failures.sort_by_key(|(index, ..)| *index);
        if let Err(stop) = self.iterations.control.check() {
            return Err(failures
                .into_iter()
                .map(|(.., failure)| failure)
                .find(|it| it.cause == stop.cause)
                .unwrap_or(stop));
        }
        if !self.iterations.repeat.continue_on_error || failures.is_empty() {
            return failures.into_iter().next().map_or(Ok(()), |(.., failure)| Err(failure));
        }
        let summary = Failure::new(format!("{} of its {count} iterations failed", failures.len()));
        let more = (failures.len() > MOST_LISTED).then(|| format!("and {} more", failures.len() - MOST_LISTED));
        let listed = failures.into_iter().take(MOST_LISTED).map(|(_, description, _)| description);
        Err(listed.chain(more).fold(summary, Failure::note))
    }
}
