//! Tells running work to stop, on a signal or at a time limit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::failure::{Doing, Failure, Outcome};

/// How often waiting work looks whether it should stop.
pub const TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub struct Control {
    interrupted: Arc<AtomicBool>,
    deadline: Option<(Instant, Duration)>,
}

impl Control {
    /// A control that SIGINT, SIGTERM and SIGHUP stop, from now on.
    pub fn on_signals() -> Outcome<Self> {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        let control = Self::default();
        // Under `nohup`, a hang-up is meant to be ignored.
        let hang_up = std::io::IsTerminal::is_terminal(&std::io::stderr()).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            signal_hook::flag::register(signal, control.interrupted.clone()).doing("cannot handle signals")?;
        }
        Ok(control)
    }

    pub fn with_timeout(&self, limit: Option<Duration>) -> Self {
        let own = limit.and_then(|limit| Some((Instant::now().checked_add(limit)?, limit)));
        Self { interrupted: self.interrupted.clone(), deadline: own.into_iter().chain(self.deadline).min() }
    }

    /// Lets work go on after a signal, until the next one.
    pub fn resume(&self) {
        self.interrupted.store(false, Ordering::Relaxed);
    }

    /// Fails once the work should stop.
    pub fn check(&self) -> Outcome<()> {
        match self.deadline {
            _ if self.interrupted.load(Ordering::Relaxed) => Err(Failure::interrupted()),
            Some((deadline, limit)) if Instant::now() >= deadline => Err(Failure::timed_out(limit)),
            _ => Ok(()),
        }
    }

    /// Does blocking work. Once it should stop, `stop` is called from another thread, again and again until it has.
    pub fn watch<T>(&self, mut stop: impl FnMut() + Send, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.check()?;
        let stop_if_due = || {
            if self.check().is_err() {
                stop();
            }
        };
        ticking(stop_if_due, work).map_err(|failure| self.explain(failure))
    }

    /// Work that was told to stop fails in its own words, which are of no use.
    pub fn explain(&self, failure: Failure) -> Failure {
        match self.check() {
            Err(stopped) if failure.stage.is_none() => Failure { kept_a_write: failure.kept_a_write, ..stopped },
            _ => failure,
        }
    }

    pub fn sleep(&self, time: Duration) -> Outcome<()> {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(TICK));
        }
        self.check()
    }
}

/// Calls `tick` from another thread every few milliseconds while `work` runs.
pub fn ticking<T>(mut tick: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    let (_working, finished) = mpsc::channel::<()>();
    std::thread::scope(move |threads| {
        let _working = _working;
        threads.spawn(move || {
            while finished.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                tick();
            }
        });
        work()
    })
}
