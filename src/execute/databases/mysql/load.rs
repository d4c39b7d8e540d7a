//! Runs a statement for many rows, by the fastest way that gives what row by row gives.
//!
//! `LOAD DATA LOCAL` turns errors into warnings, so a part that gets any warning is undone and inserted instead.
//! Other plain inserts go many rows to a statement, and other statements many to a packet.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use duckdb::arrow::array::RecordBatch;
use jiff::tz::TimeZone;
use mysql::{Error, LocalInfileHandler};

use super::zone::instant_of;
use super::{MySql, failure};
use crate::execute::databases::connection::{Connection, Load};
use crate::execute::databases::values::calendar;
use crate::execute::databases::values::{Cells, Kind, Value};
use crate::execute::failure::{Failure, Outcome};
use crate::execute::rows::Batches;
use crate::sql::foreign::split_at_marks;
use crate::sql::lexer::{self, Dialect};

/// An expression that fails when it is evaluated.
pub const TWO_ROWS: &str = "(SELECT NULL UNION ALL SELECT NULL)";
const SUBQUERY_GAVE_ROWS: u16 = 1242;

/// Below the smallest `max_allowed_packet` that servers come with.
const STATEMENT_BYTES: usize = 1 << 20;

/// How much one `LOAD DATA` takes, which is also how much is held for inserting it instead.
const PART_BYTES: usize = 32 << 20;

/// How an input column's values become MySQL's.
#[derive(Clone)]
struct Conversion {
    kind: Kind,
    zone: TimeZone,
    /// The zone of times that have none, where the server would take them to be in another.
    local_zone: Option<TimeZone>,
}

/// SQL for many rows: `start`, the rows with `separator` between them, and `end`.
struct Shape {
    start: String,
    /// The text around the marks of one row.
    row: Vec<String>,
    separator: Option<&'static str>,
    end: String,
}

impl MySql {
    pub(super) fn load_rows(&mut self, load: &Load<'_>, batches: Batches<'_>) -> Outcome<()> {
        self.ask_for_zone()?;
        let name = load.insert.as_ref().map(|insert| insert.table);
        let table = name.and_then(|name| self.columns(name).ok()?).unwrap_or_default();
        let is_innodb = name.and_then(|name| self.engine(name)).is_some_and(|engine| engine == "InnoDB");
        let destinations: Vec<_> =
            load.destinations(&table, Dialect::MySql).iter().map(|it| Some(&table[(*it)?])).collect();
        let conversions = load.columns.iter().zip(&destinations).map(|(column, to)| {
            // Without seasons, a statement that could put a value of unknown use into a `TIMESTAMP` has been refused.
            let is_wall_clock = to.map_or(self.lacks_seasons(), |to| to.type_name != "timestamp");
            Conversion {
                kind: column.kind.clone(),
                zone: if is_wall_clock { &self.zone } else { &self.session_zone }.clone(),
                local_zone: (!is_wall_clock && self.lacks_seasons()).then(|| self.zone.clone()),
            }
        });
        let conversions: Arc<[Conversion]> = conversions.collect();
        let shape = shape(load, is_innodb);
        let loadable = load.columns.iter().zip(&destinations).map(|(column, to)| {
            to.filter(|to| text_means_the_same(&column.kind, &to.type_name)).map(|to| self.quoted(&to.name))
        });
        let loadable: Option<Vec<String>> = loadable.collect();
        // Numbers that `LOAD DATA` reserves and does not use would be skipped.
        let counts = |column: &&super::TableColumn| column.type_name.ends_with("auto_increment");
        let skips_numbers =
            table.iter().filter(counts).count() > destinations.iter().copied().flatten().filter(counts).count();
        let is_whole = |insert: &&crate::sql::foreign::PlainInsert<'_>| {
            insert.only_copies()
                && insert.values.len() == if insert.columns.is_empty() { table.len() } else { insert.columns.len() }
        };
        let insert =
            load.insert.as_ref().filter(is_whole).filter(|_| is_innodb && self.url.may_load_data && !skips_numbers);
        let mut load_data = insert.zip(loadable).map(|(insert, names)| {
            let format = "CHARACTER SET utf8mb4 FIELDS TERMINATED BY X'09' ESCAPED BY X'5c' LINES TERMINATED BY X'0a'";
            format!("LOAD DATA LOCAL INFILE 'rows' INTO TABLE {} {format} ({})", insert.table, names.join(", "))
        });
        let mut done = 0;
        loop {
            let (mut part, mut bytes) = (Vec::new(), 0);
            while let Some(batch) = (bytes < PART_BYTES).then(|| batches.next()).flatten().transpose()? {
                bytes += if load_data.is_some() { batch.get_array_memory_size() } else { PART_BYTES };
                part.push(batch);
            }
            if part.is_empty() {
                return Ok(());
            }
            if let Some(sql) = &load_data
                && !self.load_data(sql, &part, &conversions)?
            {
                load_data = None;
            }
            for batch in part {
                if load_data.is_none() {
                    self.send(load, &shape, &conversions, &batch, done)?;
                }
                done += batch.num_rows() as u64;
            }
        }
    }

    /// False if the rows are not in, and are to be inserted.
    fn load_data(&mut self, sql: &str, part: &[RecordBatch], conversions: &Arc<[Conversion]>) -> Outcome<bool> {
        self.execute("SAVEPOINT ulc")?;
        let (batches, conversions) = (part.to_vec(), conversions.clone());
        // The name that the server asks for is not looked at. Stopping early shows in the count of rows.
        self.conn.set_local_infile_handler(Some(LocalInfileHandler::new(move |_, file| {
            batches.iter().map_while(|batch| lines(batch, &conversions)).try_for_each(|lines| file.write_all(&lines))
        })));
        let loaded = self.run(sql);
        self.conn.set_local_infile_handler(None);
        let rows: usize = part.iter().map(RecordBatch::num_rows).sum();
        if loaded.is_ok() && self.conn.warnings() == 0 && self.conn.affected_rows() == rows as u64 {
            return Ok(true);
        }
        match (loaded, self.run("ROLLBACK TO ulc")) {
            (_, Ok(())) => Ok(false),
            (Err(error), _) | (_, Err(error)) => Err(failure(error)),
        }
    }

    fn send(
        &mut self,
        load: &Load<'_>,
        shape: &Shape,
        conversions: &[Conversion],
        batch: &RecordBatch,
        done: u64,
    ) -> Outcome<()> {
        let cells = Cells::of_batch(batch, load.columns)?;
        let escapes = !self.conn.no_backslash_escape();
        // The SQL for the first of these rows, and how many those are.
        let sql_for = |rows: Range<usize>| -> Outcome<(String, usize)> {
            let (mut sql, mut count) = (shape.start.clone().into_bytes(), 0);
            for row in rows {
                match shape.separator {
                    _ if count == 0 => {}
                    Some(separator) if sql.len() < STATEMENT_BYTES => sql.extend(separator.as_bytes()),
                    _ => break,
                }
                for (index, before) in shape.row.iter().enumerate() {
                    sql.extend(before.as_bytes());
                    if let Some(value) = cells.get(index).map(|cells| cells.get(row)) {
                        let misfit =
                            || load.misfit(done + row as u64, index, format!("is {value}, which MySQL cannot hold"));
                        write_literal(conversions[index].apply(value).ok_or_else(misfit)?, escapes, &mut sql);
                    }
                }
                count += 1;
            }
            Ok((String::from_utf8_lossy(&sql).into_owned() + &shape.end, count))
        };
        let mut start = 0;
        while start < batch.num_rows() {
            let (sql, count) = sql_for(start..batch.num_rows().min(start.saturating_add(self.batch_size)))?;
            if let Err((succeeded, error)) = self.run_counting(&sql) {
                let at = |row: usize, error: Error| load.at_row(done + row as u64, refused(error, load));
                if !matches!(error, Error::MySqlError(_)) {
                    return Err(failure(error));
                } else if shape.start.is_empty() {
                    return Err(at(start + succeeded.min(count - 1), error));
                }
                // The statement was undone as a whole. This only finds its row: the write has failed in any case.
                for row in start..start + count {
                    self.run(&sql_for(row..row + 1)?.0).map_err(|error| at(row, error))?;
                }
                return Err(failure(error));
            }
            start += count;
        }
        Ok(())
    }
}

impl Conversion {
    /// None for what MySQL has no value for.
    #[inline]
    fn apply<'a>(&self, value: Value<'a>) -> Option<Value<'a>> {
        // The years 1 to 9999.
        let has_day = |days: i64| (-719_162..=2_932_896).contains(&days);
        let wall_clock =
            |micros: i64| has_day(micros.div_euclid(calendar::MICROS_PER_DAY)).then_some(Value::Timestamp(micros));
        match self.local_zone.as_ref().and_then(|zone| instant_of(value, zone)).unwrap_or(value) {
            Value::Boolean(value) => Some(Value::Integer(value.into())),
            Value::Float(number) => number.is_finite().then_some(value),
            Value::Double(number) => number.is_finite().then_some(value),
            Value::Date(days) => has_day(days.into()).then_some(value),
            Value::Timestamp(micros) => wall_clock(micros),
            Value::Instant(micros) => {
                let instant = jiff::Timestamp::from_microsecond(micros).unwrap_or(jiff::Timestamp::MAX);
                let offset = i64::from(self.zone.to_offset(instant).seconds()) * 1_000_000;
                wall_clock(micros.checked_add(offset)?)
            }
            _ => Some(value),
        }
    }
}

fn shape(load: &Load<'_>, is_innodb: bool) -> Shape {
    if let Some(insert) = load.insert.as_ref().filter(|_| is_innodb) {
        let row = split_at_marks(&format!("({})", insert.values.join(", ")), Dialect::MySql);
        return Shape {
            start: format!("{} VALUES ", insert.head),
            row,
            separator: Some(","),
            end: format!(" {}", insert.tail),
        };
    }
    // Each of these gives one result, so the results tell which row failed.
    let first = lexer::tokens(load.sql, Dialect::MySql).find(|token| token.is_code());
    let separator = first.filter(|first| first.is_any(&["insert", "update", "delete", "replace"])).map(|_| "\n;");
    Shape { start: String::new(), row: split_at_marks(load.sql, Dialect::MySql), separator, end: String::new() }
}

/// Whether a column takes a value's text as it would take the value. A `BIT` or an `ENUM` does not.
fn text_means_the_same(kind: &Kind, type_name: &str) -> bool {
    let type_name = type_name.trim_end_matches(" auto_increment");
    let is_text = type_name.ends_with("char") || type_name.ends_with("text");
    let is_number = ["tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "double"].contains(&type_name);
    match kind {
        Kind::Boolean | Kind::Integer(_) | Kind::Decimal(..) | Kind::BigInteger => is_number || is_text,
        Kind::Float | Kind::Double => ["float", "double"].contains(&type_name),
        Kind::Bytes => false,
        _ => is_text || ["json", "enum", "uuid", "date", "time", "datetime", "timestamp"].contains(&type_name),
    }
}

fn lines(batch: &RecordBatch, conversions: &[Conversion]) -> Option<Vec<u8>> {
    let cells = batch.columns().iter().zip(conversions).map(|(array, it)| Cells::of(array, &it.kind).ok());
    let cells: Vec<Cells<'_>> = cells.collect::<Option<_>>()?;
    let mut lines = Vec::with_capacity(1 << 18);
    for row in 0..batch.num_rows() {
        for (index, (column, conversion)) in cells.iter().zip(conversions).enumerate() {
            exact(conversion.apply(column.get(row))?).spell_field(&mut lines);
            lines.push(if index + 1 < cells.len() { b'\t' } else { b'\n' });
        }
    }
    Some(lines)
}

/// MySQL reads every float as a double first.
fn exact(value: Value<'_>) -> Value<'_> {
    if let Value::Float(number) = value { Value::Double(number.into()) } else { value }
}

fn write_literal(value: Value<'_>, backslash_escapes: bool, sql: &mut Vec<u8>) {
    sql.push(b' ');
    match exact(value) {
        Value::Double(number) => drop(write!(sql, "{number:e}")),
        Value::Bytes(bytes) => {
            sql.extend(b"X'");
            Value::spell_hex(bytes, sql);
            sql.push(b'\'');
        }
        Value::Text(text) => {
            sql.push(b'\'');
            for byte in text.bytes() {
                sql.extend((byte == b'\'' || byte == b'\\' && backslash_escapes).then_some(byte));
                sql.push(byte);
            }
            sql.push(b'\'');
        }
        Value::Date(_) | Value::Timestamp(_) => {
            sql.push(b'\'');
            value.spell(sql);
            sql.push(b'\'');
        }
        number => number.spell(sql),
    }
    sql.push(b' ');
}

fn refused(error: Error, load: &Load<'_>) -> Failure {
    match error {
        Error::MySqlError(refusal) if refusal.code == SUBQUERY_GAVE_ROWS && load.sql.contains(TWO_ROWS) => {
            Failure::new("a unique index finds the same values in a row with another key")
        }
        Error::MySqlError(refusal) => Failure::new(refusal.message.trim_end_matches(" at row 1")),
        other => failure(other),
    }
}
