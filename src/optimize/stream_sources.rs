//! Lets a database query's rows flow straight into the one output that reads them, with no table between.
//!
//! Does not fire if anything runs between the two, if either is retried, if the write could block the read, or if the
//! output could be done before the query has given its last row or its error.

use super::{Planner, uses};
use crate::ir::graph::NodeId;
use crate::ir::jdbc::{Database, Effect, Jdbc, Task};
use crate::ir::job::Kind;
use crate::ir::plan::{Action, Step};
use crate::ir::tree::Tree;

pub fn apply(planner: &mut Planner<'_>) {
    if planner.request.for_script || !planner.ids().any(|id| matches!(planner.node(id).stage.kind, Kind::Jdbc(_))) {
        return;
    }
    let all_uses = uses::visit_backwards(planner, |_, _, _| {});
    let mut steps: Vec<Step> = Vec::new();
    for mut step in std::mem::take(&mut planner.plan.steps) {
        if let Some(&Step { action: Action::Run(source), streams: None, .. }) = steps.last()
            && let &[reader] = step.action.nodes()
            && all_uses[source].count == 1
            && all_uses[source].is_one_statement()
            && step.releases.contains(&source)
            && may_stream(planner, source, reader)
        {
            steps.pop();
            // DuckDB may plan a query as two scans, and a stream allows one.
            step.speculative |= planner.node(reader).inputs != [source];
            step.releases.retain(|&released| released != source);
            step.streams = Some(source);
            planner.plan.decisions[source].reason = format!("its rows stream into `{}`", planner.node(reader).label());
        }
        steps.push(step);
    }
    planner.plan.steps = steps;
}

fn may_stream(planner: &Planner<'_>, source: NodeId, reader: NodeId) -> bool {
    let may_stop_early =
        |part: &Tree| part.kind().starts_with("LIMIT_") || part.kind() == "JOIN" || part.class() == "SUBQUERY";
    let between =
        planner.plan.closure(planner.node(reader).sources()).into_iter().filter(|&it| planner.plan.is_cte(it));
    if between.filter_map(|it| planner.node(it).tree()).any(|tree| tree.any(&may_stop_early)) {
        return false;
    }
    let (source, reader) = (&planner.node(source).stage, &planner.node(reader).stage);
    let Kind::Jdbc(query) = &source.kind else { return false };
    let has_policy = [source, reader].iter().any(|stage| stage.policy.is_set());
    let takes_a_stream = match &reader.kind {
        Kind::File(_) | Kind::Table(_) => true,
        Kind::Jdbc(writer) => may_stream_into(query, writer),
        _ => false,
    };
    takes_a_stream && !query.has_effect() && !has_policy
}

/// Whether the query may still be running while `writer` writes its rows.
///
/// Two URLs can name one database in many ways, so only databases of different kinds are known to be apart.
/// Within one, a reader holds a lock that `TRUNCATE` and DDL wait for, and a SQLite reader blocks any commit.
fn may_stream_into(query: &Jdbc, writer: &Jdbc) -> bool {
    let only_adds_rows = writer.pre_statements.iter().all(|statement| statement.effect == Effect::None)
        && match &writer.task {
            Task::ForEachRow(statement) => statement.effect == Effect::Writes,
            Task::Table(_) => true,
            Task::Query(_) | Task::Run(_) => false,
        };
    let are_compatible = match (query.database, writer.database) {
        (None | Some(Database::Jvm), _) | (_, None | Some(Database::Jvm)) => false,
        (from, to) if from != to => true,
        // The query reads a snapshot, taken before its first row reaches the writer.
        (Some(Database::Postgres), _) => only_adds_rows,
        _ => false,
    };
    // Rows that are committed as they come would stay if the query failed later.
    are_compatible && !query.has_effect() && writer.autocommit != Some(true)
}
