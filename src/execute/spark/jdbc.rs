//! Reads a database query through Spark's own JDBC source.

use super::session::Session;
use crate::emit::spark::translator::Relation;
use crate::emit::spark::types::{Column, Type, joined, name, string};
use crate::execute::control::Control;
use crate::execute::databases::RemoteQuery;
use crate::execute::failure::{Failure, Outcome};

impl Session {
    /// Reads the rows once, into the view `table`.
    pub fn read_database(&mut self, query: &RemoteQuery, table: &str, control: &Control) -> Outcome<Relation> {
        if query.is_on_this_machine && self.has_remote_executors {
            return Err(Failure::new("its address would mean another machine to Spark's executors"));
        }
        let columns: Vec<Column> =
            query.columns.iter().map(|it| Column::new(&it.name, Type::parse(&it.sql_type))).collect();
        let (source, options) =
            (format!("{table}_source"), joined(&query.options, |(key, it)| format!("{key} {}", string(it))));
        let typed = joined(columns.iter().enumerate(), |(at, it)| {
            format!("CAST(c{at} AS {}) AS {}", it.kind.spark(), name(&it.name))
        });
        self.run(&format!("CREATE TEMPORARY VIEW {source} USING jdbc OPTIONS ({options})"), control)?;
        let pinned = self.pin(&format!("SELECT {typed} FROM {source}"), table, control);
        self.run(&format!("DROP VIEW {source}"), control).and(pinned)?;
        Ok(Relation { sql: table.into(), columns })
    }
}
