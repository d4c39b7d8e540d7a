//! Reads rows as text, which every type has, and which the server makes about as fast as its binary form.

use std::pin::pin;

use tokio_postgres::types::{self, Type};
use tokio_postgres::{Column, SimpleQueryMessage};

use super::link::failure;
use super::{Postgres, numeric_limits};
use crate::execute::databases::push_down;
use crate::execute::databases::values::{Collector, Reading, Source, Value};
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::ir::jdbc::{Effect, Statement};
use crate::sql::foreign::split_at_marks;
use crate::sql::lexer::{self, Dialect};

impl Postgres {
    pub(super) fn fetch(&self, query: &Statement, rows: &mut Collector<'_>) -> Outcome<()> {
        let sql = split_at_marks(&query.sql.value, Dialect::Postgres).join("?");
        let described = self.link.wait(self.client.prepare(&sql))?.map_err(|error| located(&error, query))?;
        let columns: Vec<Source> = described.columns().iter().map(source).collect();
        let first = lexer::tokens(&sql, Dialect::Postgres).find(|token| token.is_code());
        if query.effect != Effect::None
            || !first.is_some_and(|it| it.is_any(&["select", "with", "values", "table", "("]))
        {
            rows.start(columns)?;
            return self.fetch_by_rows(&sql, rows);
        }
        let (sql, columns) =
            push_down::narrowed(&sql, &columns, rows.wanted, Dialect::Postgres).unwrap_or((sql, columns));
        rows.start(columns)?;
        let mut lines = pin!(self.link.call(self.client.copy_out(&format!("COPY ({sql}\n) TO STDOUT")))?);
        // The server sends each row as a message of its own.
        while let Some(line) = self.link.next(&mut lines)? {
            let line = line.map_err(|error| failure(&error))?;
            push_line(str::from_utf8(&line).doing("the server's text is not UTF-8")?, rows)?;
        }
        Ok(())
    }

    /// For what `COPY` cannot wrap, such as `SHOW` and `CALL`.
    fn fetch_by_rows(&self, sql: &str, rows: &mut Collector<'_>) -> Outcome<()> {
        let mut messages = pin!(self.link.call(self.client.simple_query_raw(sql))?);
        while let Some(message) = self.link.next(&mut messages)? {
            if let SimpleQueryMessage::Row(row) = message.map_err(|error| failure(&error))? {
                for index in 0..row.len() {
                    rows.push(
                        row.try_get(index).map_err(|error| failure(&error))?.map_or(Value::Null, Value::Spelled),
                    )?;
                }
            }
        }
        Ok(())
    }
}

fn push_line(line: &str, rows: &mut Collector<'_>) -> Outcome<()> {
    let (mut start, mut has_escape) = (0, false);
    for (at, byte) in line.bytes().enumerate() {
        has_escape |= byte == b'\\';
        if byte == b'\t' || byte == b'\n' {
            match &line[start..at] {
                field if !has_escape => rows.push(Value::Spelled(field))?,
                "\\N" => rows.push(Value::Null)?,
                field => rows.push(Value::Spelled(&unescaped(field)))?,
            }
            (start, has_escape) = (at + 1, false);
        }
    }
    Ok(())
}

fn unescaped(field: &str) -> String {
    let (mut text, mut characters) = (String::with_capacity(field.len()), field.chars());
    while let Some(next) = characters.next() {
        text.push(match (next == '\\').then(|| characters.next()).flatten() {
            Some('b') => '\x08',
            Some('f') => '\x0c',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('v') => '\x0b',
            other => other.unwrap_or(next),
        });
    }
    text
}

fn located(error: &tokio_postgres::Error, query: &Statement) -> Failure {
    let offset = error.as_db_error().and_then(|refusal| match refusal.position()? {
        tokio_postgres::error::ErrorPosition::Original(nth) => {
            query.sql.value.char_indices().nth((*nth as usize).checked_sub(1)?)
        }
        _ => None,
    });
    failure(error).at(&offset.map_or(query.sql.span.clone(), |(offset, _)| query.sql.locate(offset)))
}

pub(super) fn source(column: &Column) -> Source {
    let comparable = [
        Type::BOOL,
        Type::INT2,
        Type::INT4,
        Type::INT8,
        Type::NUMERIC,
        Type::DATE,
        Type::TIMESTAMP,
        Type::TEXT,
        Type::VARCHAR,
    ];
    let reading = reading(column.type_(), column.type_modifier());
    Source { name: column.name().into(), reading, compares_as_duckdb: comparable.contains(column.type_()) }
}

fn reading(column_type: &Type, modifier: i32) -> Reading {
    let sql_type = match column_type.kind() {
        types::Kind::Domain(base) => return reading(base, -1),
        // An array's type does not say how many dimensions it has. Boxes are not separated by commas.
        types::Kind::Array(item) if *item != Type::BOX => {
            let item = if let Reading::Known(item) = reading(item, modifier) { item } else { "VARCHAR".into() };
            let nested = ["[]", "[][]", "[][][]"].map(|brackets| format!("{item}{brackets}"));
            return Reading::first_of(&nested.each_ref().map(String::as_str));
        }
        _ => match *column_type {
            Type::NUMERIC => {
                let (width, scale) = numeric_limits(modifier).unwrap_or((0, 0));
                return Reading::decimal(width, scale);
            }
            Type::BOOL => "BOOLEAN",
            Type::INT2 => "SMALLINT",
            Type::INT4 => "INTEGER",
            Type::INT8 | Type::OID => "BIGINT",
            Type::FLOAT4 => "FLOAT",
            Type::FLOAT8 => "DOUBLE",
            Type::DATE => "DATE",
            Type::TIME => "TIME",
            Type::TIMETZ => "TIME WITH TIME ZONE",
            Type::TIMESTAMP => "TIMESTAMP",
            Type::TIMESTAMPTZ => "TIMESTAMP WITH TIME ZONE",
            Type::INTERVAL => "INTERVAL",
            Type::UUID => "UUID",
            Type::JSON | Type::JSONB => "JSON",
            Type::BYTEA => "BLOB",
            _ => "VARCHAR",
        },
    };
    Reading::known(sql_type)
}
