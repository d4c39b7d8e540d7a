//! Where another engine takes over the queries of a run. Statements, host steps and loops stay with the runner.

use super::databases::RemoteQuery;
use super::exchange::Exchange;
use super::failure::Outcome;
use super::files::Writer;
use crate::emit::duckdb::Emitter;
use crate::ir::file::File;
use crate::ir::graph::NodeId;

/// The plan is `emitter.plan`. A stage that is `Stored` or `Available` is known by `emitter.table(node)`: the backend
/// has it under that name if `store` or `read` made it, and otherwise it is a table in the exchange's DuckDB.
pub trait Backend: Sync {
    /// Sees each plan before its first step: the job's, each iteration's, and the rest of one after a `set`.
    fn accept(&self, emitter: &Emitter<'_>, exchange: &Exchange<'_>) -> Outcome<()>;

    /// Computes a query and keeps it. Gives its number of rows if that is known.
    fn store(&self, emitter: &Emitter<'_>, node: NodeId, exchange: &Exchange<'_>) -> Outcome<Option<u64>>;

    /// Whether it has what `read` needs.
    fn has_driver(&self, emitter: &Emitter<'_>, exchange: &Exchange<'_>) -> Outcome<bool>;

    /// Reads a database query itself, and keeps the rows as `store` does. After a failure the runner reads them.
    fn read(&self, emitter: &Emitter<'_>, node: NodeId, query: &RemoteQuery, exchange: &Exchange<'_>) -> Outcome<()>;

    /// A DuckDB query of a node's rows, or of only the first `limit`, for a step that the runner does itself.
    fn fetch(
        &self,
        emitter: &Emitter<'_>,
        node: NodeId,
        limit: Option<usize>,
        exchange: &Exchange<'_>,
    ) -> Outcome<String>;

    /// Does a `file` stage whose input is the node.
    fn write(
        &self,
        emitter: &Emitter<'_>,
        node: NodeId,
        file: &File,
        writer: &Writer,
        exchange: &Exchange<'_>,
    ) -> Outcome<Option<u64>>;

    /// No later step reads this table.
    fn release(&self, table: &str);
}
