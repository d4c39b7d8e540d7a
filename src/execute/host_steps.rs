//! Steps that take their inputs as queries: databases, scripts, and writes that are more than one `COPY`.

use std::cell::RefCell;
use std::time::Instant;

use super::control::Control;
use super::exchange::{Exchange, OnlyReader};
use super::failure::{Cause, Failure, Outcome};
use super::log::Verbosity;
use super::steps::{Next, Stepper};
use super::{databases, hosts, table};
use crate::emit::duckdb::Emitter;
use crate::ir::graph::NodeId;
use crate::ir::jdbc::{Jdbc, Wanted};
use crate::ir::job::Kind;
use crate::resolve::context::Purpose;

impl Stepper<'_, '_> {
    /// Gives its number of rows. Its results become tables, unless there is an `only_reader`.
    pub fn host_step(
        &self,
        emitter: &Emitter<'_>,
        id: NodeId,
        only_reader: Option<OnlyReader<'_>>,
        control: &Control,
    ) -> Outcome<Option<u64>> {
        let (node, runner) = (self.node(id), self.runner);
        if let (Some(backend), Kind::File(file), &[input]) = (runner.backend, &node.stage.kind, &node.inputs[..]) {
            return backend.write(emitter, input, file, &runner.writer, &self.exchange(control));
        }
        let inputs =
            node.inputs.iter().map(|&input| self.rows_of(emitter, input, None, control)).collect::<Outcome<_>>()?;
        let results: Vec<String> = self.results(id).into_iter().map(|result| self.result_table(result)).collect();
        if !results.is_empty() {
            runner.session.attach_stage_database(self.frame.engine)?;
        }
        if node.stage.policy.retries > 0 {
            results.iter().for_each(|table| runner.drop_table(self.frame.engine, "TABLE", table));
        }
        let exchange = Exchange { inputs, results, only_reader, ..self.exchange(control) };
        self.watched(id, control, || match &node.stage.kind {
            Kind::Jdbc(_) if runner.job.context.inputs.purpose == Purpose::Test => {
                Err(Failure::new("a test never reaches a database").note("give its rows under `given`"))
            }
            Kind::Jdbc(jdbc) if self.is_read_by_backend(emitter, id, jdbc, &exchange)? => Ok(None),
            Kind::Jdbc(jdbc) if jdbc.is_query() => databases::run(jdbc, &exchange, &self.wanted(id)),
            Kind::Deferred(deferred) => {
                Err(Failure::new(format!("it depends on `{}`, which has no value", deferred.variable)))
            }
            _ if runner.surroundings.read_only && node.has_effect() => {
                Err(Failure::new("its rows come from an effect, and only `ulc run` has effects"))
            }
            Kind::Jdbc(jdbc) => databases::run(jdbc, &exchange, &Wanted::default()),
            Kind::Host(host) => hosts::run(&node.stage, host, &exchange),
            Kind::File(file) => runner.writer.write(file, &exchange),
            Kind::Table(target) => table::write(target, &exchange),
            _ => Err(Failure::new("it cannot run")),
        })
    }

    fn is_read_by_backend(
        &self,
        emitter: &Emitter<'_>,
        id: NodeId,
        jdbc: &Jdbc,
        exchange: &Exchange<'_>,
    ) -> Outcome<bool> {
        let Some(backend) = self.runner.backend else { return Ok(false) };
        if !backend.has_driver(emitter, exchange)? {
            return Ok(false);
        }
        let Some(query) = databases::remote(jdbc, exchange, &self.wanted(id))? else { return Ok(false) };
        let (outcome, label) = (backend.read(emitter, id, &query, exchange), self.node(id).label());
        self.runner.log.line(Verbosity::Verbose, || match &outcome {
            Ok(()) => format!("the engine read {label} through its own JDBC source"),
            Err(failure) => format!("ulc reads {label} itself: {}", failure.message()),
        });
        exchange.control.check().map(|()| outcome.is_ok())
    }

    /// The columns that any reader uses, and the conditions that all of them have.
    fn wanted(&self, id: NodeId) -> Wanted {
        let decision = &self.emitter.plan.decisions[id];
        let filters = decision.filters.first().into_iter().flatten().map(|filter| filter.parsed.clone());
        let is_common =
            |wanted: &_| decision.filters.iter().all(|reader| reader.iter().any(|filter| filter.parsed == *wanted));
        Wanted { columns: decision.columns.clone(), filters: filters.filter(is_common).collect() }
    }

    pub fn stream(&mut self, source: NodeId, reader: NodeId, control: &Control) -> Outcome<Next> {
        let (start, written) = (Instant::now(), RefCell::new(None));
        let read = |query: &str| {
            let mut emitter = self.emitter.clone();
            emitter.streamed = Some((source, query.into()));
            let outcome = self.host_step(&emitter, reader, None, control);
            written.replace(Some(outcome.clone()));
            outcome.map(drop)
        };
        let rows = self.host_step(&self.emitter, source, Some(&read), control).map_err(|failure| {
            let is_the_readers = matches!(&*written.borrow(), Some(Err(own)) if own.message() == failure.message());
            if is_the_readers || failure.cause == Cause::Interrupted {
                failure
            } else {
                self.blame(failure, source, false)
            }
        })?;
        self.finished(source, rows, start);
        self.finished(reader, written.take().and_then(Result::ok).flatten(), start);
        Ok(Next::Continue)
    }
}
