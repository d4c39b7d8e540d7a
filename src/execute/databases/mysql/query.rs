//! Reads rows by the binary protocol, which alone gives every digit of a `FLOAT`.

use jiff::tz::TimeZone;
use mysql::Column;
use mysql::consts::{ColumnFlags, ColumnType};
use mysql::prelude::Queryable;

use super::{MySql, failure};
use crate::execute::databases::push_down;
use crate::execute::databases::values::calendar::{self, MICROS_PER_DAY};
use crate::execute::databases::values::{Collector, Kind, Reading, Source, Value};
use crate::execute::failure::Outcome;
use crate::ir::jdbc::{Effect, Statement};
use crate::lower::jdbc::mysql_url::{MySqlUrl, ZeroDates};
use crate::sql::lexer::Dialect;

const BINARY_CHARACTER_SET: u16 = 63;

impl MySql {
    pub(super) fn fetch(&mut self, query: &Statement, rows: &mut Collector<'_>) -> Outcome<()> {
        self.ask_for_zone()?;
        let Self { conn, url, stopper, session_zone, .. } = self;
        let sources = |columns: &[Column]| columns.iter().map(|column| source(column, url)).collect::<Vec<_>>();
        let mut statement = conn.prep(&query.sql.value).map_err(failure)?;
        let narrowed =
            push_down::narrowed(&query.sql.value, &sources(&statement.columns()), rows.wanted, Dialect::MySql);
        if let Some((sql, expected)) = narrowed.filter(|_| query.effect == Effect::None) {
            statement = conn.prep(sql).ok().filter(|it| sources(&it.columns()) == expected).unwrap_or(statement);
        }
        let mut results = conn.exec_iter(&statement, ()).map_err(failure)?;
        let columns = results.columns().as_ref().to_vec();
        let kinds: Vec<Kind> = sources(&columns).iter().map(kind).collect();
        let mut read = || {
            rows.start(sources(&columns))?;
            for row in results.by_ref() {
                for ((value, column), kind) in row.map_err(failure)?.unwrap_raw().iter().zip(&columns).zip(&kinds) {
                    let cell = Cell { column_type: column.column_type(), kind, url, zone: session_zone };
                    cell.push(value.as_ref().unwrap_or(&mysql::Value::NULL), rows)?;
                }
            }
            // A procedure may fail after its first result.
            while let Some(mut later) = results.iter() {
                later.try_for_each(|row| row.map(drop)).map_err(failure)?;
            }
            Ok(())
        };
        // Dropping the results would read all the rest.
        read().inspect_err(|_| stopper.stop())
    }
}

struct Cell<'a> {
    column_type: ColumnType,
    kind: &'a Kind,
    url: &'a MySqlUrl,
    zone: &'a TimeZone,
}

impl Cell<'_> {
    fn push(&self, value: &mysql::Value, rows: &mut Collector<'_>) -> Outcome<()> {
        use mysql::Value::*;
        match *value {
            NULL => rows.push(Value::Null),
            Int(number) => self.push_integer(number, rows),
            UInt(number) => match number.try_into() {
                Ok(small) => self.push_integer(small, rows),
                Err(_) => rows.push(Value::Decimal(number.into(), 0)),
            },
            Float(number) => rows.push(Value::Float(number)),
            Double(number) => rows.push(Value::Double(number)),
            Bytes(ref bits) if self.column_type == ColumnType::MYSQL_TYPE_BIT => {
                self.push(&UInt(bits.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))), rows)
            }
            Bytes(ref bytes) if *self.kind == Kind::Bytes => rows.push(Value::Bytes(bytes)),
            Bytes(ref bytes) => match str::from_utf8(bytes) {
                Ok(text) => rows.push(Value::Spelled(text)),
                Err(_) => rows.refuse("is not valid UTF-8; cast it to binary in the query"),
            },
            Date(year, month, day, hour, minute, second, micros) => {
                let clock = ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1_000_000;
                self.push_date([year.into(), month.into(), day.into()], clock + i64::from(micros), rows)
            }
            Time(is_negative, days, hours, minutes, seconds, micros) => {
                let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
                rows.push(Value::Spelled(&format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{micros:06}")))
            }
        }
    }

    fn push_integer(&self, number: i64, rows: &mut Collector<'_>) -> Outcome<()> {
        match self.kind {
            Kind::Boolean => rows.push(Value::Boolean(number != 0)),
            Kind::Date => self.push_date([number, number.min(1), number.min(1)], 0, rows),
            _ => rows.push(Value::Integer(number)),
        }
    }

    fn push_date(&self, [year, month, day]: [i64; 3], clock: i64, rows: &mut Collector<'_>) -> Outcome<()> {
        let is_zero = [year, month, day] == [0; 3];
        let days = match self.url.zero_dates {
            ZeroDates::Null if is_zero => return rows.push(Value::Null),
            ZeroDates::YearOne if is_zero => calendar::days(1, 1, 1),
            _ => calendar::days(year, month, day),
        };
        let Some(days) = days else {
            let advice = if is_zero { "add zeroDateTimeBehavior=convertToNull to the URL" } else { "cast it to text" };
            return rows.refuse(&format!("is {year:04}-{month:02}-{day:02}, which is no date; {advice}"));
        };
        let wall = days * MICROS_PER_DAY + clock;
        rows.push(match self.kind {
            Kind::Date => Value::Date(days as i32),
            Kind::Instant => Value::Instant(super::zone::instant(wall, self.zone)),
            _ => Value::Timestamp(wall),
        })
    }
}

fn kind(source: &Source) -> Kind {
    if let Reading::Known(sql_type) = &source.reading { Kind::of(sql_type) } else { Kind::Text }
}

fn source(column: &Column, url: &MySqlUrl) -> Source {
    use ColumnType::*;
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let integer = |name: &str| Reading::Known(format!("{}{name}", if is_unsigned { "U" } else { "" }));
    let (length, scale) = (i64::from(column.column_length()), i64::from(column.decimals()));
    let may_be_boolean = length == 1 && !is_unsigned;
    let reading = match column.column_type() {
        MYSQL_TYPE_TINY if may_be_boolean && url.tiny_is_boolean == Some(true) => Reading::known("BOOLEAN"),
        MYSQL_TYPE_TINY if may_be_boolean && url.tiny_is_boolean.is_none() => {
            Reading::first_of(&["BOOLEAN", "TINYINT"])
        }
        MYSQL_TYPE_TINY => integer("TINYINT"),
        MYSQL_TYPE_SHORT => integer("SMALLINT"),
        MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => integer("INTEGER"),
        MYSQL_TYPE_LONGLONG => integer("BIGINT"),
        // The length counts a sign and a point.
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            Reading::decimal(length - i64::from(!is_unsigned) - i64::from(scale > 0), scale)
        }
        MYSQL_TYPE_TIME => Reading::first_of(&["TIME", "INTERVAL"]),
        other => Reading::known(match other {
            MYSQL_TYPE_BIT if length == 1 => "BOOLEAN",
            MYSQL_TYPE_BIT => "UBIGINT",
            MYSQL_TYPE_YEAR if url.year_is_date => "DATE",
            MYSQL_TYPE_YEAR => "SMALLINT",
            MYSQL_TYPE_FLOAT => "FLOAT",
            MYSQL_TYPE_DOUBLE => "DOUBLE",
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => "DATE",
            MYSQL_TYPE_DATETIME => "TIMESTAMP",
            MYSQL_TYPE_TIMESTAMP => "TIMESTAMP WITH TIME ZONE",
            MYSQL_TYPE_JSON => "JSON",
            MYSQL_TYPE_NULL => "VARCHAR",
            _ if column.character_set() == BINARY_CHARACTER_SET => "BLOB",
            _ => "VARCHAR",
        }),
    };
    let comparable = [
        MYSQL_TYPE_SHORT,
        MYSQL_TYPE_INT24,
        MYSQL_TYPE_LONG,
        MYSQL_TYPE_LONGLONG,
        MYSQL_TYPE_NEWDECIMAL,
        MYSQL_TYPE_DATE,
        MYSQL_TYPE_DATETIME,
    ];
    // An expression may be compared with more digits than it is sent with.
    let compares_as_duckdb = comparable.contains(&column.column_type()) && !column.org_table_ref().is_empty();
    Source { name: column.name_str().into(), reading, compares_as_duckdb }
}
