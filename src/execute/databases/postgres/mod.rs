//! PostgreSQL.

mod binary;
mod link;
mod load;
mod query;
pub mod remote;
mod tls;

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Column};

use super::connection::{Connection, Context, InputColumn, Load, TableColumn};
use super::values::{Collector, Kind};
use crate::execute::failure::Outcome;
use crate::execute::rows::Batches;
use crate::ir::jdbc::Statement;
use crate::lower::jdbc::postgres_url;
use crate::sql::foreign::split_at_marks;
use crate::sql::lexer::Dialect;
use crate::sql::quote;
use link::Link;

pub struct Postgres {
    // The client goes first, so that the link can still say goodbye.
    client: Client,
    link: Link,
    text_is_varchar: Option<bool>,
    batch_size: usize,
    in_transaction: bool,
}

impl Postgres {
    pub fn connect(context: &Context<'_>) -> Outcome<Self> {
        let url = context.url(postgres_url::parse)?;
        let (client, link) = Link::open(context, &url)?;
        let batch_size = context.jdbc.batch_size;
        let postgres = Self { client, link, text_is_varchar: url.text_is_varchar, batch_size, in_transaction: false };
        let names_a_zone = url.options.to_ascii_lowercase().contains("timezone");
        let zone = (!names_a_zone).then(|| ("TimeZone", context.surroundings.timezone.clone()));
        let formats =
            [("DateStyle", "ISO"), ("IntervalStyle", "postgres"), ("bytea_output", "hex"), ("extra_float_digits", "3")];
        let settings =
            formats.map(|(name, value)| (name, value.to_string())).into_iter().chain(zone).chain(url.settings);
        let calls: Vec<String> =
            settings.map(|(name, it)| format!("set_config('{name}', {}, false)", string(&it))).collect();
        // Values in the job's SQL were quoted on the understanding that a backslash is no escape.
        postgres.run(&format!("SET standard_conforming_strings = on; SELECT {}", calls.join(", ")))?;
        Ok(postgres)
    }

    fn run(&self, sql: &str) -> Outcome<()> {
        self.link.call(self.client.batch_execute(sql))
    }

    /// Does something that may fail without failing the transaction.
    fn attempt<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Outcome<Outcome<T>> {
        if !self.in_transaction {
            return Ok(work());
        }
        self.run("SAVEPOINT ulc")?;
        let outcome = work();
        let ended = self.run(if outcome.is_ok() { "RELEASE ulc" } else { "ROLLBACK TO ulc; RELEASE ulc" });
        match (outcome, ended) {
            (Err(failure), Err(_)) | (_, Err(failure)) => Err(failure),
            (outcome, Ok(())) => Ok(outcome),
        }
    }

    /// Preparing a query needs no right to read its table.
    fn describe_table(&self, table: &str) -> Outcome<tokio_postgres::Statement> {
        self.link.call(self.client.prepare(&format!("SELECT * FROM {table}")))
    }
}

impl Connection for Postgres {
    fn execute(&mut self, sql: &str) -> Outcome<()> {
        let sql = split_at_marks(sql, Dialect::Postgres).join("?");
        // A failed `CREATE TABLE` may have lost a race, and the transaction must live to find that out.
        if sql.starts_with("CREATE TABLE") { self.attempt(|| self.run(&sql))? } else { self.run(&sql) }
    }

    fn begin(&mut self) -> Outcome<()> {
        self.run("BEGIN").map(|()| self.in_transaction = true)
    }

    fn commit(&mut self) -> Outcome<()> {
        self.in_transaction = false;
        self.run("COMMIT")
    }

    fn rollback(&mut self) -> Outcome<bool> {
        self.in_transaction = false;
        self.run("ROLLBACK").map(|()| true)
    }

    fn forbid_writes(&mut self) -> Outcome<()> {
        self.run("SET TRANSACTION READ ONLY")
    }

    fn query(&mut self, query: &Statement, rows: &mut Collector<'_>) -> Outcome<()> {
        self.fetch(query, rows).inspect_err(|_| self.link.cancel())
    }

    fn folded(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn columns(&mut self, table: &str) -> Outcome<Option<Vec<TableColumn>>> {
        let sql = format!("SELECT to_regclass({}) IS NOT NULL", string(table));
        if !self.link.call(self.client.query_typed_one(&sql, &[]))?.try_get(0).unwrap_or(false) {
            return Ok(None);
        }
        Ok(Some(self.describe_table(table)?.columns().iter().map(table_column).collect()))
    }

    fn column_type(&mut self, column: &InputColumn, _key_width: Option<usize>) -> Outcome<String> {
        Ok(type_name(&column.kind))
    }

    fn load(&mut self, load: &Load<'_>, batches: Batches<'_>) -> Outcome<()> {
        self.load_rows(load, batches)
    }
}

fn type_name(kind: &Kind) -> String {
    let name = match kind {
        Kind::Boolean => "boolean",
        Kind::Integer(1 | 2) => "smallint",
        Kind::Integer(4) => "integer",
        Kind::Integer(_) => "bigint",
        Kind::Float => "real",
        Kind::Double => "double precision",
        // This width is what a sum has, and what a number with no limits was read as.
        Kind::Decimal(38, _) | Kind::BigInteger => "numeric",
        Kind::Decimal(width, scale) => return format!("numeric({width},{scale})"),
        Kind::Date => "date",
        Kind::Time => "time",
        Kind::ZonedTime => "timetz",
        Kind::Timestamp | Kind::NanoTimestamp => "timestamp",
        Kind::Instant => "timestamptz",
        Kind::Interval => "interval",
        Kind::Uuid => "uuid",
        Kind::Json => "jsonb",
        Kind::Text => "text",
        Kind::Bytes => "bytea",
        Kind::List(item) => return format!("{}[]", type_name(item)),
    };
    name.into()
}

fn table_column(column: &Column) -> TableColumn {
    let scale = match *column.type_() {
        Type::INT2 | Type::INT4 | Type::INT8 => Some(0),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => Some(6),
        Type::NUMERIC => numeric_limits(column.type_modifier()).and_then(|(_, scale)| scale.max(0).try_into().ok()),
        _ => None,
    };
    TableColumn { name: column.name().into(), type_name: column.type_().name().into(), scale }
}

/// The width and scale in a `numeric`'s type modifier. The scale is an 11-bit signed number.
fn numeric_limits(modifier: i32) -> Option<(i64, i64)> {
    let bits = i64::from(modifier) - 4;
    (bits >= 0).then_some((bits >> 16, ((bits & 0x7ff) ^ 1024) - 1024))
}

fn string(text: &str) -> String {
    format!("E'{}'", quote::escape(text, '\'', true, Dialect::Postgres))
}
