//! Computes `file`, `stdout` and `assert` stages, several in one statement where they share work.
//!
//! Nothing is visible until `publish`, which goes in written order and stops at the first failure.

use std::path::PathBuf;
use std::time::Instant;

use super::control::Control;
use super::engine::{Engine, TextRows};
use super::failure::{Failure, Outcome};
use super::files::Staged;
use super::runner::Runner;
use super::steps::Stepper;
use super::turns::Turn;
use crate::diagnostic::Diagnostic;
use crate::emit::duckdb::{Emitter, failed_checks};
use crate::emit::file::read_parquet;
use crate::ir::file::File;
use crate::ir::graph::NodeId;
use crate::ir::job::Kind;
use crate::render::table;
use crate::sql::quote;

/// An output that is computed, but has not appeared yet.
pub(super) enum Pending {
    File(Box<Staged>, Option<u64>),
    Rows(Vec<String>, TextRows),
    Table(u64),
}

impl Stepper<'_, '_> {
    pub fn outputs(&mut self, outputs: &[NodeId], control: &Control) -> Outcome<()> {
        let engine = self.frame.engine;
        if self.runner.backend.is_none() {
            let start = Instant::now();
            let pending = self.watched(outputs[0], control, || compute(self.runner, engine, &self.emitter, outputs))?;
            return self.publish(outputs, pending, start);
        }
        for &id in outputs {
            let (node, start) = (self.node(id), Instant::now());
            if let Kind::File(_) = node.stage.kind {
                let rows = self.host_step(&self.emitter, id, None, control)?;
                self.finished(id, rows, start);
                continue;
            }
            let limit = if let Kind::Stdout(stdout) = &node.stage.kind { Some(stdout.limit + 1) } else { None };
            let (names, rows) = engine
                .texts(&to_read(&node.stage.kind, &self.rows_of(&self.emitter, node.inputs[0], limit, control)?))?;
            self.publish(&[id], vec![Pending::Rows(names, rows)], start)?;
        }
        Ok(())
    }

    pub fn publish(&mut self, outputs: &[NodeId], pending: Vec<Pending>, start: Instant) -> Outcome<()> {
        self.frame.turn.map_or(Ok(()), Turn::wait)?;
        for (&id, pending) in outputs.iter().zip(pending) {
            let (node, log) = (self.node(id), self.runner.log);
            let rows = match (pending, &node.stage.kind) {
                (Pending::Table(rows), _) => {
                    self.keep_results(id);
                    Ok(Some(rows))
                }
                (Pending::File(staged, rows), _) => staged.commit().map(|()| rows),
                (Pending::Rows(names, rows), Kind::Stdout(layout)) => {
                    log.print(&table::render(&names, &rows, layout)).map(|()| Some(rows.len().min(layout.limit) as u64))
                }
                (Pending::Rows(_, rows), kind) => match rows.into_iter().flatten().flatten().next() {
                    None => Ok(None),
                    Some(failed) if matches!(kind, Kind::Assert(assert) if assert.warn_only) => {
                        let warning =
                            Diagnostic::warning(format!("stage `{}` found rows that fail its checks", node.label()));
                        log.diagnostic(&warning.at(&node.stage.span).note(failed));
                        Ok(None)
                    }
                    Some(failed) => Err(Failure::new("rows fail its checks").note(failed)),
                },
            };
            let rows = rows.map_err(|failure| self.blame(failure, id, false))?;
            self.finished(id, rows, start);
        }
        Ok(())
    }
}

/// The rows that a `stdout` or an `assert` needs of its input.
fn to_read(kind: &Kind, input: &str) -> String {
    match kind {
        Kind::Stdout(stdout) => format!("FROM ({input}) LIMIT {}", stdout.limit + 1),
        _ => failed_checks(input),
    }
}

pub(super) fn compute(
    runner: &Runner<'_>,
    engine: &Engine,
    emitter: &Emitter<'_>,
    outputs: &[NodeId],
) -> Outcome<Vec<Pending>> {
    let &[output] = outputs else { return compute_together(runner, engine, emitter, outputs) };
    let node = &emitter.plan.graph.nodes[output];
    if node.query().is_some() {
        return Ok(vec![Pending::Table(engine.write(&emitter.store(output).text)?)]);
    }
    let input = emitter.relation(node.inputs[0]);
    let pending = match &node.stage.kind {
        Kind::File(file) => {
            let staged = begin(runner, emitter, output, file)?;
            let copy = staged.copy(&input.text);
            let traced = |failure: Failure| staged.explain(failure.traced(&input, copy.find(&input.text).unwrap_or(0)));
            let rows = engine.write(&copy).map_err(traced)?;
            Pending::File(Box::new(staged), Some(rows))
        }
        kind => {
            let query = to_read(kind, &input.text);
            let start = query.find(&input.text).unwrap_or(0);
            let (names, rows) = engine.texts(&query).map_err(|failure| failure.traced(&input, start))?;
            Pending::Rows(names, rows)
        }
    };
    Ok(vec![pending])
}

fn begin(runner: &Runner<'_>, emitter: &Emitter<'_>, output: NodeId, file: &File) -> Outcome<Staged> {
    let staged = runner.writer.begin(file, &runner.surroundings)?;
    let is_free = emitter.plan.in_any_order.contains(&output) && file.option(&["preserve_order"]).is_none();
    Ok(if is_free { staged.in_any_order() } else { staged })
}

/// Such a statement has no usable result, so rows to print go to a private file, and files' rows are counted there.
fn compute_together(
    runner: &Runner<'_>,
    engine: &Engine,
    emitter: &Emitter<'_>,
    outputs: &[NodeId],
) -> Outcome<Vec<Pending>> {
    enum Destination<'a> {
        File(&'a File, Box<Staged>),
        Rows(PathBuf),
    }
    let (mut inputs, mut writes, mut destinations) = (Vec::new(), Vec::new(), Vec::new());
    for &output in outputs {
        let node = &emitter.plan.graph.nodes[output];
        let scan = emitter.scan(node.inputs[0]);
        inputs.push(node.inputs[0]);
        if let Kind::File(file) = &node.stage.kind {
            let staged = begin(runner, emitter, output, file)?;
            writes.push(staged.copy(&scan));
            destinations.push(Destination::File(file, Box::new(staged)));
        } else {
            let path = runner.surroundings.scratch()?.join(format!("rows{}.parquet", runner.storage().suffix));
            let query = format!("SELECT COLUMNS(*)::VARCHAR FROM ({})", to_read(&node.stage.kind, &scan));
            writes.push(format!("COPY ({query}) TO {} (FORMAT parquet)", quote::string(&path.to_string_lossy())));
            destinations.push(Destination::Rows(path));
        }
    }
    engine.run(&emitter.together(&inputs, &writes).text)?;
    let pending = |destination| match destination {
        Destination::File(file, staged) => {
            let rows = staged.count_rows(file, engine);
            Ok(Pending::File(staged, rows))
        }
        Destination::Rows(path) => {
            let (names, rows) = engine.texts(&format!("FROM {}", read_parquet(&path.to_string_lossy())))?;
            let _ = std::fs::remove_file(path);
            Ok(Pending::Rows(names, rows))
        }
    };
    destinations.into_iter().map(pending).collect()
}
