//! A connection to the one DuckDB of a run.
//!
//! DuckDB binds a prepared statement that reads files a second time when it runs, sniffing each CSV file again.
//! So a query goes in as the parameter of `query(?)`, which is bound only then.

use duckdb::{Config, Connection, params_from_iter};

use super::control::Control;
use super::failure::Outcome;
use crate::emit::session::RAISE_DEPTH_LIMIT;
use crate::sql::lexer::{Token, code_tokens};
use crate::sql::parser::Parser;
use crate::sql::quote::keep_unicode_spaces;
use crate::sql::statement;

/// What `describe` puts before a query, and so before the position of an error.
pub const DESCRIBE_PREFIX: &str = "DESCRIBE FROM (";

pub type TextRows = Vec<Vec<Option<String>>>;

pub struct Engine {
    pub connection: Connection,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// As DuckDB spells it: `DECIMAL(15,2)`, `VARCHAR[]`.
    pub sql_type: String,
}

impl Engine {
    pub fn open() -> Outcome<Self> {
        // DuckDB 2.0.0's background writer can deadlock when a COPY is aborted.
        Self::from_connection(Connection::open_in_memory_with_flags(Config::default().with("async_threads", "0")?)?)
    }

    /// A second connection to the same DuckDB. It sees no temporary table or view of this one.
    pub fn another(&self) -> Outcome<Self> {
        Self::from_connection(self.connection.try_clone()?)
    }

    fn from_connection(connection: Connection) -> Outcome<Self> {
        connection.execute_batch(&format!("SET errors_as_json = true; {RAISE_DEPTH_LIMIT}"))?;
        Ok(Self { connection })
    }

    pub fn parser(&self) -> Parser<'_> {
        Parser { connection: &self.connection }
    }

    /// Does work on this connection that a signal or a time limit interrupts.
    pub fn watched<T>(&self, control: &Control, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let interrupt = self.connection.interrupt_handle();
        control.watch(move || interrupt.interrupt(), work)
    }

    /// Runs any number of statements.
    pub fn run(&self, sql: &str) -> Outcome<()> {
        Ok(self.connection.execute_batch(&keep_unicode_spaces(sql))?)
    }

    /// Runs one `COPY`, `INSERT` or `CREATE TABLE AS`, and gives the number of rows that it wrote.
    pub fn write(&self, sql: &str) -> Outcome<u64> {
        let sql = keep_unicode_spaces(sql);
        let effects = statement::effects(&sql);
        let (before, target, after) =
            (&sql[..effects.target.start], &sql[effects.target.clone()], &sql[effects.target.end..]);
        if effects.creates.is_some() {
            self.run(&sql)?;
            return self.number(&format!("SELECT count(*) FROM {target}"));
        }
        // With its path as a parameter, a COPY is not bound until it runs.
        let path = code_tokens(target).first().filter(|token| token.is_string()).and_then(Token::content);
        let mut statement =
            self.connection.prepare(&if path.is_some() { format!("{before}?{after}") } else { sql.to_string() })?;
        Ok(statement.query(params_from_iter(path))?.next()?.and_then(|row| row.get(0).ok()).unwrap_or(0))
    }

    /// The first value of a query, such as a count.
    pub fn number(&self, query: &str) -> Outcome<u64> {
        Ok(self.connection.query_row("FROM query(?)", [keep_unicode_spaces(query)], |row| row.get(0))?)
    }

    /// The columns of a query, without running it.
    pub fn describe(&self, query: &str) -> Outcome<Vec<Column>> {
        let mut statement = self.connection.prepare("FROM query(?)")?;
        let column = |row: &duckdb::Row<'_>| Ok(Column { name: row.get(0)?, sql_type: row.get(1)? });
        let columns = statement.query_map([keep_unicode_spaces(&format!("{DESCRIBE_PREFIX}{query}\n)"))], column)?;
        Ok(columns.collect::<Result<_, _>>()?)
    }

    /// The column names and the rows of a small query, as text. An error's position counts from the query's start.
    pub fn texts(&self, query: &str) -> Outcome<(Vec<String>, TextRows)> {
        let mut statement = self.connection.prepare("SELECT COLUMNS(*)::VARCHAR FROM query(?)")?;
        let cells = |row: &duckdb::Row<'_>| (0..row.as_ref().column_count()).map(|index| row.get(index)).collect();
        let rows = statement.query_map([keep_unicode_spaces(query)], cells)?.collect::<Result<_, _>>()?;
        Ok((statement.column_names(), rows))
    }
}

pub fn duckdb_version() -> String {
    // SAFETY: DuckDB returns a pointer to a static, NUL-terminated string.
    let version = unsafe { std::ffi::CStr::from_ptr(duckdb::ffi::duckdb_library_version()) };
    version.to_string_lossy().trim_start_matches('v').into()
}
