//! Lets several busy connections stand in for DuckDB's own threads.
//!
//! A connection spins while one of those threads has its task, which takes a core from the other connections.

use std::sync::atomic::{AtomicBool, Ordering};

use super::engine::Engine;

pub(super) struct Cores {
    are_taken: AtomicBool,
}

impl Cores {
    /// DuckDB first waits for the tasks that its threads have, so `may_take` must be false if anything else runs.
    pub fn take(engine: &Engine, connections: usize, may_take: bool) -> Self {
        let are_taken =
            may_take && connections > 1 && engine.run(&format!("SET external_threads = {connections}")).is_ok();
        Self { are_taken: are_taken.into() }
    }

    /// Is called once a connection has nothing to do.
    pub fn give_back(&self, engine: &Engine) {
        if self.are_taken.swap(false, Ordering::Relaxed) && engine.run("RESET external_threads").is_err() {
            self.are_taken.store(true, Ordering::Relaxed);
        }
    }
}
