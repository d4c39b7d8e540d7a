//! Computes independent steps on several connections, and publishes them in order.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::control::ticking;
use super::cores::Cores;
use super::engine::Engine;
use super::failure::Outcome;
use super::log::activity;
use super::outputs::{Pending, compute};
use super::steps::{Next, Stepper};
use crate::ir::plan::Step;
use crate::sql::deep_thread;

/// How far computing may run ahead of publishing, since each waiting file is held open.
const MOST_WAITING: usize = 32;

impl Stepper<'_, '_> {
    /// Computes steps on several connections. One that fails there is run again on its own, to fall back or be blamed.
    pub fn run_wave(&mut self, wave: &[Step]) -> Outcome<Next> {
        let is_plain = |step: &Step| {
            self.emitter.views_for(step.action.nodes()).create.is_empty()
                && self.check_holes(step.action.nodes()).is_ok()
        };
        // In a loop the connections would be opened again for each row.
        let may_overlap = (self.frame.iteration.is_none() || wave.len() > 4 && self.frame.turn.is_none())
            && wave.iter().all(is_plain);
        let wanted = if may_overlap { wave.len().min(self.runner.spare_connections()) } else { 0 };
        let engines = self.runner.more_engines(self.frame.engine, wanted);
        let published = if engines.is_empty() { 0 } else { self.overlap(wave, engines)? };
        for step in &wave[published..] {
            if self.run_step(step)? == Next::Recompile {
                return Ok(Next::Recompile);
            }
        }
        Ok(Next::Continue)
    }

    /// Gives how many steps it has published.
    fn overlap(&mut self, wave: &[Step], engines: Vec<Engine>) -> Outcome<usize> {
        let (runner, control, plan) = (self.runner, self.frame.control.clone(), self.emitter.plan);
        let (next, published, is_over) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
        let interrupts: Vec<_> = engines.iter().map(|engine| engine.connection.interrupt_handle()).collect();
        let stop_if_due = || {
            if is_over.load(Ordering::Relaxed) || control.check().is_err() {
                interrupts.iter().for_each(|it| it.interrupt());
            }
        };
        let (sender, computed) = mpsc::channel();
        let emitter = self.emitter.clone();
        let cores = Cores::take(self.frame.engine, engines.len(), self.frame.iteration.is_none());
        let outcome = ticking(stop_if_due, || {
            std::thread::scope(|threads| {
                for engine in engines {
                    let (sender, emitter, next, published, is_over, cores) =
                        (sender.clone(), &emitter, &next, &published, &is_over, &cores);
                    let _ = deep_thread().spawn_scoped(threads, move || {
                        loop {
                            let index = next.fetch_add(1, Ordering::Relaxed);
                            while index > published.load(Ordering::Relaxed) + MOST_WAITING
                                && !is_over.load(Ordering::Relaxed)
                            {
                                cores.give_back(&engine);
                                std::thread::sleep(Duration::from_millis(2));
                            }
                            let Some(step) = wave.get(index).filter(|_| !is_over.load(Ordering::Relaxed)) else {
                                return cores.give_back(&engine);
                            };
                            let start = Instant::now();
                            let _ = sender.send((
                                index,
                                compute(runner, &engine, emitter, step.action.nodes()),
                                start.elapsed(),
                            ));
                        }
                    });
                }
                drop(sender);
                let (label, total) = (activity(&plan.graph.nodes[wave[0].action.nodes()[0]]), wave.len() as f64);
                let percent = || Some(100.0 * published.load(Ordering::Relaxed) as f64 / total);
                let outcome =
                    runner.log.with_progress(&label, percent, || self.publish_in_order(wave, computed, &published));
                is_over.store(true, Ordering::Relaxed);
                outcome.map(|()| published.load(Ordering::Relaxed))
            })
        });
        cores.give_back(self.frame.engine);
        outcome
    }

    fn publish_in_order(
        &mut self,
        wave: &[Step],
        computed: mpsc::Receiver<(usize, Outcome<Vec<Pending>>, Duration)>,
        published: &AtomicUsize,
    ) -> Outcome<()> {
        let mut early = HashMap::new();
        for (index, pending, time) in computed {
            early.insert(index, (pending, time));
            while let index = published.load(Ordering::Relaxed)
                && let Some((pending, time)) = early.remove(&index)
            {
                let (Ok(pending), Ok(())) = (pending, self.frame.control.check()) else { return Ok(()) };
                let start = Instant::now().checked_sub(time).unwrap_or_else(Instant::now);
                let outcome = self.publish(wave[index].action.nodes(), pending, start);
                self.conclude(&wave[index], outcome.map(|()| Next::Continue), start)?;
                published.store(index + 1, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}
