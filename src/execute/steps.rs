//! Runs the steps of one plan.

use std::collections::HashMap;
use std::time::Instant;

use super::control::Control;
use super::csv_dialect;
use super::engine::Engine;
use super::exchange::Exchange;
use super::failure::{Failure, Outcome};
use super::log::{Verbosity, activity, seconds};
use super::runner::{Frame, Runner};
use crate::emit::duckdb::{Emitter, Sql, Views};
use crate::emit::session::attach_read_only;
use crate::ir::graph::{Node, NodeId, Statement, Work};
use crate::ir::hole::holes;
use crate::ir::job::Kind;
use crate::ir::plan::{Action, Placement, Plan, Step};
use crate::sql::quote;

/// Dropping a table takes milliseconds, which the first few small ones are not worth.
const MOST_UNDROPPED_ROWS: u64 = 100_000;

pub(super) struct Stepper<'a, 'b> {
    pub runner: &'a Runner<'a>,
    pub frame: &'a mut Frame<'b>,
    pub emitter: Emitter<'a>,
    stored_rows: HashMap<NodeId, u64>,
    undropped_rows: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Continue,
    /// More is known now, so the rest of the unit is compiled anew.
    Recompile,
}

impl<'a, 'b> Stepper<'a, 'b> {
    pub fn new(runner: &'a Runner<'a>, frame: &'a mut Frame<'b>, plan: &'a Plan) -> Self {
        let mut emitter = Emitter::new(plan, runner.storage());
        emitter.csv_dialect = runner.paths_are_files.then_some(csv_dialect::options);
        Self { runner, frame, emitter, stored_rows: HashMap::new(), undropped_rows: 0 }
    }

    pub fn node(&self, id: NodeId) -> &'a Node {
        &self.emitter.plan.graph.nodes[id]
    }

    pub fn run_steps(&mut self) -> Outcome<Next> {
        let plan = self.emitter.plan;
        if plan.has_tables_or_views() {
            self.runner.session.attach_stage_database(self.frame.engine)?;
        }
        if let Some(backend) = self.runner.backend {
            backend.accept(&self.emitter, &self.exchange(&self.frame.control))?;
        }
        let mut steps = &plan.steps[..];
        while let Some(step) = steps.first() {
            self.frame.control.check()?;
            let (wave, rest) = steps.split_at(1 + steps[1..].iter().take_while(|step| step.overlaps_previous).count());
            steps = rest;
            let next = if wave.len() > 1 { self.run_wave(wave)? } else { self.run_step(step)? };
            if next == Next::Recompile {
                return Ok(next);
            }
        }
        Ok(Next::Continue)
    }

    pub fn run_step(&mut self, step: &Step) -> Outcome<Next> {
        // Another engine takes no stream.
        if let Some(source) = step.streams.filter(|_| self.runner.backend.is_some()) {
            self.run_step(&Step::new(Action::Run(source), false))?;
            return self.run_step(&Step {
                streams: None,
                releases: [&step.releases[..], &[source]].concat(),
                ..step.clone()
            });
        }
        let (id, start) = (step.action.nodes()[0], Instant::now());
        if self.node(id).is_handler() {
            return Ok(Next::Continue);
        }
        let outcome = self.with_retries(id, |stepper, control| {
            stepper.check_holes(step.action.nodes())?;
            let views = stepper.emitter.views_for(step.action.nodes());
            with_views(stepper.frame.engine, &views, control, || stepper.attempt(step, control))
        });
        self.conclude(step, outcome, start)
    }

    /// Releases what a finished step leaves unneeded, or finds out whose fault its failure is.
    pub fn conclude(&mut self, step: &Step, outcome: Outcome<Next>, start: Instant) -> Outcome<Next> {
        match outcome {
            Ok(next) => {
                if next == Next::Continue {
                    step.releases.iter().for_each(|&id| self.release(id));
                }
                Ok(next)
            }
            Err(failure) if step.speculative && self.runner.falls_back(self.frame, &failure) => Ok(Next::Recompile),
            Err(failure) => {
                let is_left = |id: &NodeId| !self.frame.progress.done.contains(&self.node(*id).key);
                let id = step.action.nodes().iter().copied().find(is_left).unwrap_or(step.action.nodes()[0]);
                if self.frame.iteration.is_none() {
                    self.runner.log.record(self.node(id), "failed", None, start.elapsed());
                }
                Err(self.blame(failure, id, step.streams.is_none()))
            }
        }
    }

    fn release(&mut self, id: NodeId) {
        let Some(table) = self.frame.progress.available.remove(&self.node(id).key) else { return };
        let rows = self.stored_rows.get(&id).map_or(u64::MAX, |&rows| rows.max(2048));
        self.undropped_rows = self.undropped_rows.saturating_add(rows);
        if self.undropped_rows > MOST_UNDROPPED_ROWS {
            self.runner.drop_table(self.frame.engine, "TABLE", &table);
            self.frame.owned.retain(|(_, owned)| *owned != table);
        }
    }

    fn with_retries(&mut self, id: NodeId, attempt: impl Fn(&mut Self, &Control) -> Outcome<Next>) -> Outcome<Next> {
        let (node, mut tries) = (self.node(id), 0);
        let policy = &node.stage.policy;
        loop {
            let failure = match attempt(self, &self.frame.control.with_timeout(policy.timeout)) {
                Err(failure)
                    if tries < policy.retries && !failure.kept_a_write && self.frame.control.check().is_ok() =>
                {
                    failure
                }
                outcome => return outcome,
            };
            let delay = policy.retry_delay.saturating_mul(2u32.saturating_pow(tries));
            tries += 1;
            self.runner.log.line(Verbosity::Normal, || {
                let first_line = failure.message().lines().next().unwrap_or("");
                format!(
                    "{} failed, so retry {tries} of {} follows in {}: {first_line}",
                    node.label(),
                    policy.retries,
                    seconds(delay)
                )
            });
            self.frame.control.sleep(delay)?;
        }
    }

    fn attempt(&mut self, step: &Step, control: &Control) -> Outcome<Next> {
        if let Some(source) = step.streams {
            return self.stream(source, step.action.nodes()[0], control);
        }
        let (engine, start) = (self.frame.engine, Instant::now());
        let (id, rows) = match (&step.action, self.runner.backend) {
            (Action::Outputs(outputs), _) => return self.outputs(outputs, control).map(|()| Next::Continue),
            (Action::View(_), Some(_)) => return Ok(Next::Continue),
            (&Action::View(id), None) => {
                self.statement(id, &self.emitter.view(id), control, |sql| engine.run(sql))?;
                self.frame.owned.push(("VIEW", self.emitter.table(id)));
                return Ok(Next::Continue);
            }
            (&Action::Store(id), Some(backend)) => (id, backend.store(&self.emitter, id, &self.exchange(control))?),
            (&Action::Store(id), None) => {
                (id, Some(self.statement(id, &self.emitter.store(id), control, |sql| engine.write(sql))?))
            }
            (&Action::Run(id), _) => match (&self.node(id).work, &self.node(id).stage.kind) {
                _ if self.node(id).imported => {
                    return Err(Failure::new("its rows are not there, since the job did not get that far"));
                }
                (Work::Statement(statement), _) => (id, self.user_statement(id, statement, control).map(|()| None)?),
                (Work::Loop(body), Kind::Loop(repeat)) => match self.run_loop(id, repeat, body, control)? {
                    Some(iterations) => (id, Some(iterations)),
                    None => return Ok(Next::Recompile),
                },
                (_, Kind::Set(set)) => {
                    self.set_variables(id, set, control)?;
                    self.finished(id, None, start);
                    return Ok(Next::Recompile);
                }
                _ => (id, self.host_step(&self.emitter, id, None, control)?),
            },
        };
        self.keep_results(id);
        self.finished(id, rows, start);
        Ok(Next::Continue)
    }

    pub fn finished(&mut self, id: NodeId, rows: Option<u64>, start: Instant) {
        self.stored_rows.extend(rows.filter(|_| self.node(id).query().is_some()).map(|rows| (id, rows)));
        self.frame.progress.done.insert(self.node(id).key.clone());
        self.runner.log.finished(self.node(id), rows, start.elapsed(), self.frame.iteration.as_deref());
    }

    /// The nodes that hold a step's results: itself, or those that follow it.
    pub fn results(&self, id: NodeId) -> Vec<NodeId> {
        match (&self.node(id).work, self.node(id).stage.results()) {
            (Work::Query(_), _) | (Work::Stage | Work::Loop(_), 1) => vec![id],
            (Work::Stage | Work::Loop(_), count) => (id + 1..=id + count).collect(),
            _ => Vec::new(),
        }
    }

    /// The table of a result. One that nothing reads has no name in the plan, but is made all the same.
    pub fn result_table(&self, id: NodeId) -> String {
        match self.emitter.plan.placement(id) {
            Placement::Dropped => self.emitter.storage.table(&self.node(id).key),
            _ => self.emitter.table(id),
        }
    }

    pub fn keep_results(&mut self, id: NodeId) {
        for result in self.results(id) {
            let table = self.result_table(result);
            self.frame.progress.available.insert(self.node(result).key.clone(), table.clone());
            self.frame.owned.push(("TABLE", table));
        }
    }

    pub fn exchange(&self, control: &Control) -> Exchange<'_> {
        let (runner, engine, control) = (self.runner, self.frame.engine, control.clone());
        let (inputs, results, secrets) = (Vec::new(), Vec::new(), &runner.log.secrets);
        Exchange { engine, inputs, results, only_reader: None, control, surroundings: &runner.surroundings, secrets }
    }

    /// A DuckDB query of a node's rows.
    pub fn rows_of(
        &self,
        emitter: &Emitter<'_>,
        id: NodeId,
        limit: Option<usize>,
        control: &Control,
    ) -> Outcome<String> {
        let query = match self.runner.backend {
            Some(backend) => backend.fetch(emitter, id, limit, &self.exchange(control))?,
            None => emitter.relation(id).text,
        };
        Ok(limit.map_or(query.clone(), |limit| format!("FROM ({query}) LIMIT {limit}")))
    }

    /// A query of the first rows that give a loop or a `set` stage its variables.
    pub fn variable_rows(&self, id: NodeId, limit: usize, control: &Control) -> Outcome<String> {
        let query = self.rows_of(&self.emitter, self.node(id).inputs[0], Some(limit), control)?;
        // They are named as the SQL spells them, which a file may not: `select Month` reads its `month`.
        let Some(names) = self.frame.progress.known.columns.get(&self.node(id).key) else { return Ok(query) };
        Ok(format!(
            "FROM ({query}) AS variables({})",
            names.iter().map(|name| quote::name(name)).collect::<Vec<_>>().join(", ")
        ))
    }

    /// Does work in DuckDB that a signal or a time limit can stop, with a progress bar if it is long.
    pub fn watched<T>(&self, id: NodeId, control: &Control, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let (engine, node) = (self.frame.engine, self.node(id));
        match self.frame.iteration {
            // A loop watches its iterations, and has a bar of its own.
            Some(_) if node.stage.policy.timeout.is_none() => {
                control.check().and_then(|()| work()).map_err(|it| control.explain(it))
            }
            // What a script prints would run into the bar.
            None if !matches!(node.stage.kind, Kind::Host(_)) => {
                let progress = engine.connection.progress_handle();
                let percent = move || progress.query_progress().percentage();
                self.runner.log.with_progress(&activity(node), percent, || engine.watched(control, work))
            }
            _ => engine.watched(control, work),
        }
    }

    /// Runs SQL that holds stages' own text, so that an error's position can be traced to one.
    pub fn statement<T>(
        &self,
        id: NodeId,
        sql: &Sql,
        control: &Control,
        run: impl FnOnce(&str) -> Outcome<T>,
    ) -> Outcome<T> {
        self.watched(id, control, || run(&sql.text)).map_err(|failure| failure.traced(sql, 0))
    }

    fn user_statement(&self, id: NodeId, statement: &Statement, control: &Control) -> Outcome<()> {
        let engine = self.frame.engine;
        match attach_read_only(statement.text()).filter(|_| self.runner.surroundings.read_only) {
            Some(attach) => engine.run(&attach)?,
            None => self.statement(id, &self.emitter.statement(id, statement), control, |sql| engine.run(sql))?,
        }
        self.runner.session.record(statement.text());
        Ok(())
    }

    /// A value is missing only if a `set` stage waits for a later stage, or in a test with no environment.
    pub fn check_holes(&self, nodes: &[NodeId]) -> Outcome<()> {
        let sources = self.emitter.plan.closure(nodes.iter().flat_map(|&id| self.node(id).sources()));
        for node in sources.into_iter().chain(nodes.iter().copied()).map(|id| self.node(id)) {
            let text = match (&node.work, &node.stage.kind) {
                (Work::Query(query), _) => query.text(),
                (Work::Statement(statement), _) => statement.text(),
                (_, Kind::File(file)) => &file.path.value,
                _ => "",
            };
            if let Some(hole) = holes(text).pop() {
                let failure =
                    Failure::new(format!("stage `{}` uses `{}`, which has no value", node.label(), hole.name));
                return Err(Failure { stage: Some(node.label()), ..failure.at(&node.stage.span) });
            }
        }
        Ok(())
    }

    pub fn read_results<T>(&mut self, results: &[NodeId], read: impl FnOnce(&[String]) -> Outcome<T>) -> Outcome<T> {
        let Some(&first) = results.first() else { return read(&[]) };
        let (control, engine) = (&self.frame.control, self.frame.engine);
        let pasted: Vec<NodeId> =
            results.iter().copied().filter(|&result| self.node(result).query().is_some()).collect();
        self.check_holes(&pasted)?;
        with_views(engine, &self.emitter.views_for(&pasted), control, || {
            let queries =
                results.iter().map(|&id| self.rows_of(&self.emitter, id, None, control)).collect::<Outcome<Vec<_>>>();
            let outcome = queries.and_then(|queries| self.watched(first, control, || read(&queries)));
            outcome.map_err(|failure| self.blame_among(failure, results))
        })
    }
}

pub(super) fn with_views<T>(
    engine: &Engine,
    views: &Views,
    control: &Control,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let created = views.create.iter().try_for_each(|sql| engine.watched(control, || engine.run(sql)));
    let outcome = created.and_then(|()| work());
    // After a failure inside the job's own transaction this fails too, which is no news.
    let dropped = views.drop.iter().try_for_each(|sql| engine.run(sql));
    outcome.and_then(|value| dropped.map(|()| value))
}
