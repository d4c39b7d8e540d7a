//! Finds the stage at fault when a statement of many inlined stages fails.
//!
//! DuckDB gives a position for most errors. For the rest, the stages are bound and then run one by one.

use std::time::Duration;

use super::csv_dialect;
use super::engine::Engine;
use super::failure::{Cause, Failure, Outcome};
use super::steps::{Stepper, with_views};
use crate::emit::duckdb::Emitter;
use crate::ir::graph::{NodeId, Work};
use crate::sql::lexer::find_name;

/// After this long, the step that failed takes the blame.
const LONGEST_SEARCH: Duration = Duration::from_secs(20);

impl Stepper<'_, '_> {
    /// Names the stage of a failure in the step of `id`, or one inlined into it if the sources `may_be_read` again.
    pub fn blame(&self, failure: Failure, id: NodeId, may_be_read: bool) -> Failure {
        let node = self.node(id);
        let suspects: Vec<NodeId> = match node.work {
            _ if !may_be_read => Vec::new(),
            Work::Query(_) => vec![id],
            Work::Loop(_) => node.inputs.iter().take(1).copied().collect(),
            _ => node.sources().collect(),
        };
        self.named(failure, id, &suspects)
    }

    pub fn blame_among(&self, failure: Failure, results: &[NodeId]) -> Failure {
        self.named(failure, results[0], results)
    }

    fn named(&self, mut failure: Failure, step: NodeId, suspects: &[NodeId]) -> Failure {
        if failure.stage.is_some() {
            return failure;
        }
        let searched =
            || matches!(failure.cause, Cause::Engine { .. }).then(|| self.search(&failure, step, suspects)).flatten();
        let (culprit, offset) =
            failure.origin.map(|(node, offset)| (node, Some(offset))).or_else(searched).unwrap_or((step, None));
        let node = self.node(culprit);
        let place = match &node.work {
            Work::Query(query) => {
                query.locate(offset.or_else(|| quoted_in(query.text(), failure.message())).unwrap_or(0))
            }
            Work::Statement(statement) => statement.locate(offset.unwrap_or(0)),
            _ => node.stage.span.clone(),
        };
        let diagnostic = &mut failure.diagnostic;
        diagnostic.span.get_or_insert(place);
        let mut reads = self.emitter.plan.csv_reads.values().flatten();
        if reads.any(|read| diagnostic.message.contains(&format!("  file = {}\n", read.path))) {
            diagnostic.message = csv_dialect::as_detected(&diagnostic.message);
        }
        diagnostic.message = match failure.cause {
            Cause::Interrupted => format!("interrupted in stage `{}`", node.label()),
            _ => format!("stage `{}` failed: {}", node.label(), diagnostic.message),
        };
        let reader = self.node(step);
        if reader.stage.key != node.stage.key {
            diagnostic.notes.push(format!("it was computed for `{}`, at {}", reader.label(), reader.stage.span));
        }
        diagnostic.notes.extend(reader.stage.iteration.as_ref().map(|iteration| format!("in {iteration}")));
        Failure { stage: Some(node.label()), ..failure }
    }

    fn search(&self, failure: &Failure, step: NodeId, suspects: &[NodeId]) -> Option<(NodeId, Option<usize>)> {
        let (plan, engine) = (self.emitter.plan, self.frame.engine);
        let mut emitter = self.emitter.clone();
        emitter.inlines_views = true;
        let is_pasted = |id: NodeId| plan.is_cte_or_view(id) || id == step && self.node(id).query().is_some();
        let stages: Vec<NodeId> =
            plan.closure_through(suspects.iter().copied(), is_pasted).into_iter().filter(|&id| is_pasted(id)).collect();
        let kind = failure.message().split(':').next()?;
        if self.runner.backend.is_some() || kind.starts_with("Out of Memory") {
            return None;
        }
        let control = self.frame.control.with_timeout(Some(LONGEST_SEARCH));
        let views = emitter.views_for(&stages);
        let first_failing = |probe: fn(&Engine, &Emitter<'_>, NodeId) -> Outcome<()>| {
            stages.iter().find_map(|&id| {
                let again = engine.watched(&control, || probe(engine, &emitter, id)).err()?;
                again
                    .message()
                    .starts_with(kind)
                    .then(|| again.origin.map_or((id, None), |(node, offset)| (node, Some(offset))))
            })
        };
        let search = || {
            let binds = suspects.iter().filter(|&&id| is_pasted(id)).all(|&id| bind(engine, &emitter, id).is_ok());
            Ok(match binds {
                // Once all is bound, an IO error is most likely the write's own.
                true if kind.starts_with("IO") => None,
                true => first_failing(compute),
                false => first_failing(bind),
            })
        };
        with_views(engine, &views, &control, search).ok()?
    }
}

/// Where the SQL has the first name that a message quotes.
fn quoted_in(sql: &str, message: &str) -> Option<usize> {
    find_name(sql, message.split('"').nth(1)?)
}

fn bind(engine: &Engine, emitter: &Emitter<'_>, id: NodeId) -> Outcome<()> {
    probe(engine, emitter, id, "DESCRIBE FROM (")
}

fn compute(engine: &Engine, emitter: &Emitter<'_>, id: NodeId) -> Outcome<()> {
    probe(engine, emitter, id, "SELECT max(hash(COLUMNS(*))) FROM (")
}

fn probe(engine: &Engine, emitter: &Emitter<'_>, id: NodeId, start: &str) -> Outcome<()> {
    let sql = emitter.computation(id);
    engine.run(&format!("{start}{})", sql.text)).map_err(|failure| failure.traced(&sql, start.len()))
}
