//! Gathers one output of a loop over its iterations.
//!
//! Each iteration gets a table of its own, since a value can change a column's type. Tables are merged as they pile
//! up, with the types that `UNION ALL BY NAME` gives, so that a long loop has only a few at a time.

use std::sync::{Mutex, PoisonError};

use super::engine::Engine;
use super::failure::Outcome;
use super::runner::Runner;

const MERGED_AT_ONCE: usize = 32;
const ITERATION: &str = "\"(iteration)\"";
const POSITION: &str = "\"(position)\"";

#[derive(Default)]
pub(super) struct Gather {
    /// Tables by how many merges made them, oldest first.
    levels: Mutex<Vec<Vec<String>>>,
}

impl Gather {
    pub fn add(&self, runner: &Runner<'_>, engine: &Engine, iteration: usize, query: &str) -> Outcome<()> {
        let mut table = new_table(runner, engine, &format!("SELECT {iteration} AS {ITERATION}, * FROM ({query})"))?;
        let mut levels = self.levels.lock().unwrap_or_else(PoisonError::into_inner);
        for level in 0.. {
            if level == levels.len() {
                levels.push(Vec::new());
            }
            levels[level].push(table);
            if levels[level].len() < MERGED_AT_ONCE {
                break;
            }
            table = merge(runner, engine, &std::mem::take(&mut levels[level]))?;
        }
        Ok(())
    }

    /// Makes the result, in the order of the iterations.
    pub fn finish(self, runner: &Runner<'_>, engine: &Engine, result: &str, was_in_order: bool) -> Outcome<()> {
        let levels = self.levels.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut tables: Vec<String> = levels.into_iter().rev().flatten().collect();
        if !was_in_order {
            tables = vec![merge(runner, engine, &tables)?];
        }
        let mut rows = union(&tables);
        if !was_in_order {
            // `rowid` may be a column of the output.
            rows = format!(
                "SELECT * EXCLUDE ({POSITION}) FROM (SELECT *, row_number() OVER () AS {POSITION} {rows}) \
                 ORDER BY {ITERATION}, {POSITION}"
            );
        }
        engine.run(&format!(
            "{}SELECT * EXCLUDE ({ITERATION}) FROM ({rows})",
            runner.storage().create("TABLE", result)
        ))?;
        tables.iter().for_each(|table| runner.drop_table(engine, "TABLE", table));
        Ok(())
    }
}

pub(super) fn new_table(runner: &Runner<'_>, engine: &Engine, query: &str) -> Outcome<String> {
    let storage = runner.storage();
    let table = storage.table("(loop)");
    engine.run(&format!("{}{query}", storage.create("TABLE", &table))).map(|()| table)
}

fn merge(runner: &Runner<'_>, engine: &Engine, tables: &[String]) -> Outcome<String> {
    let merged = new_table(runner, engine, &union(tables))?;
    tables.iter().for_each(|table| runner.drop_table(engine, "TABLE", table));
    Ok(merged)
}

fn union(tables: &[String]) -> String {
    tables.iter().map(|table| format!("FROM {table}")).collect::<Vec<_>>().join(" UNION ALL BY NAME ")
}
