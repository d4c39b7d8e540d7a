//! Runs `jdbc` stages.
//!
//! `read` and `write` hold what is the same for every database. Each database implements `Connection`.

mod connection;
mod jvm;
mod mysql;
mod postgres;
mod push_down;
mod read;
mod session;
mod sqlite;
mod target;
mod tls;
mod values;
mod write;

use super::exchange::Exchange;
use super::failure::Outcome;
use crate::ir::jdbc::{Database, Jdbc, Task, Wanted};
use connection::Context;
pub use postgres::remote::RemoteQuery;
use session::Session;
use write::Destination;

/// Gives the number of rows read or written, where there is one.
pub fn run(jdbc: &Jdbc, exchange: &Exchange<'_>, wanted: &Wanted) -> Outcome<Option<u64>> {
    let context = Context { jdbc, surroundings: exchange.surroundings, control: exchange.control.clone() };
    match &jdbc.task {
        Task::Query(query) => read::run(&context, query, exchange, wanted).map(Some),
        Task::Run(statements) => Session::with(&context, |session| {
            if jdbc.autocommit == Some(false) {
                session.begin()?;
            }
            session.run_all(jdbc.pre_statements.iter().chain(statements))?;
            session.commit().map(|()| None)
        }),
        Task::ForEachRow(statement) => write::run(&context, Destination::Statement(statement), exchange).map(Some),
        Task::Table(target) => write::run(&context, Destination::Table(target), exchange).map(Some),
    }
}

/// The stage's query for another engine to read, where that gives the same rows.
pub fn remote(jdbc: &Jdbc, exchange: &Exchange<'_>, wanted: &Wanted) -> Outcome<Option<RemoteQuery>> {
    let context = Context { jdbc, surroundings: exchange.surroundings, control: exchange.control.clone() };
    match (&jdbc.task, jdbc.database) {
        (Task::Query(query), Some(Database::Postgres)) if jdbc.pre_statements.is_empty() && !jdbc.has_effect() => {
            postgres::remote::describe(&context, query, wanted)
        }
        _ => Ok(None),
    }
}
