//! How rows cross between DuckDB and a host step: as streamed Arrow batches, with DuckDB's types beside them.
//!
//! A type that Arrow would damage (`UUID`, `JSON`, `ENUM`, `UHUGEINT`, ...) travels as text, also inside a list or a
//! struct, and is cast back on the way in. Row order is kept both ways.

mod normalize;
mod scan;
mod types;

use std::sync::mpsc::{self, Receiver, SyncSender};

use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::SchemaRef;

pub use types::{sql_type_of, travelling_type};

use super::control::Control;
use super::engine::Column;
use super::exchange::Exchange;
use super::failure::{Failure, Outcome};
use crate::sql::quote;
use scan::{Message, Scan};

/// The most rows that DuckDB takes at once. Larger batches are cut to this size.
pub const BATCH_ROWS: usize = 2048;

/// How many batches a producer may be ahead of DuckDB.
const BATCHES_AHEAD: usize = 8;

pub type Batches<'a> = &'a mut dyn Iterator<Item = Outcome<RecordBatch>>;

/// Streams an input to `consume`, which must not use the engine's connection meanwhile.
pub fn read<T>(
    exchange: &Exchange<'_>,
    input: usize,
    consume: impl FnOnce(&[Column], SchemaRef, Batches<'_>) -> Outcome<T>,
) -> Outcome<T> {
    let query = exchange.inputs.get(input).ok_or_else(|| Failure::new(format!("it has no input {}", input + 1)))?;
    let columns = exchange.engine.describe(query)?;
    let travel = |index: usize, value: &str| format!("CAST({value} AS {})", travelling_type(&columns[index].sql_type));
    read_as(exchange, query, &columns, travel, |schema, batches| consume(&columns, schema, batches))
}

/// Streams a query whose `columns` are known. `convert` gets a column's index and the SQL for its value, and gives
/// the SQL of what is to travel.
pub fn read_as<T>(
    exchange: &Exchange<'_>,
    query: &str,
    columns: &[Column],
    convert: impl Fn(usize, &str) -> String,
    consume: impl FnOnce(SchemaRef, Batches<'_>) -> Outcome<T>,
) -> Outcome<T> {
    exchange.control.check()?;
    let list = select_list(columns, convert);
    let mut statement = exchange.engine.connection.prepare(&format!("SELECT {list} FROM query(?)"))?;
    let stream = statement.stream_arrow([quote::keep_unicode_spaces(query)])?;
    let schema = stream.get_schema();
    consume(schema, &mut stream.map(|batch| exchange.control.check().and_then(|()| Ok(batch?))))
}

/// Makes a result of `batches`, which are drawn on another thread, and gives its number of rows.
///
/// Each batch has the same Arrow types, and DuckDB casts them to the types of `columns`.
pub fn write(
    exchange: &Exchange<'_>,
    result: usize,
    columns: &[Column],
    mut batches: impl Iterator<Item = Outcome<RecordBatch>> + Send,
) -> Outcome<u64> {
    write_from(exchange, result, move |sink| {
        sink.start(columns.to_vec())?;
        batches.try_for_each(|batch| sink.send(&batch?))
    })
}

/// Like [`write`], for a producer that pushes its rows, and may learn its columns only once it has started.
///
/// DuckDB sees the end of the rows only after `produce` has succeeded.
pub fn write_from(
    exchange: &Exchange<'_>,
    result: usize,
    produce: impl FnOnce(&mut Sink) -> Outcome<()> + Send,
) -> Outcome<u64> {
    let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
    let mut sink = Sink { sender, control: exchange.control.clone(), columns: Vec::new(), rows: 0, abandoned: false };
    std::thread::scope(|threads| {
        let producer = threads.spawn(move || {
            let produced = produce(&mut sink).and_then(|()| sink.pass(Message::End));
            (produced, sink.rows, sink.abandoned)
        });
        let consumed = consume(exchange, result, receiver);
        let (produced, rows, abandoned) = producer.join().map_err(|_| Failure::new("reading its rows failed"))?;
        match (produced, consumed) {
            (Ok(()), Ok(())) => Ok(rows),
            (Err(failure), Ok(())) | (Ok(()), Err(failure)) => Err(failure),
            (Err(produced), Err(consumed)) => {
                let kept_a_write = produced.kept_a_write || consumed.kept_a_write;
                Err(Failure { kept_a_write, ..if abandoned { consumed } else { produced } })
            }
        }
    })
}

/// Where a producer puts its rows. Its methods fail once the rows are no longer wanted.
pub struct Sink {
    sender: SyncSender<Message>,
    control: Control,
    columns: Vec<Column>,
    rows: u64,
    abandoned: bool,
}

impl Sink {
    /// Call this once, before any rows.
    pub fn start(&mut self, columns: Vec<Column>) -> Outcome<()> {
        if columns.is_empty() {
            return Err(Failure::new("its result has no columns"));
        }
        self.columns.clone_from(&columns);
        self.pass(Message::Columns(columns))
    }

    pub fn send(&mut self, batch: &RecordBatch) -> Outcome<()> {
        if batch.num_columns() != self.columns.len() {
            return Err(Failure::new(format!("it gave {} columns, not {}", batch.num_columns(), self.columns.len())));
        }
        for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            let part = batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start));
            self.pass(Message::Rows(normalize::batch(&part, &self.columns)?))?;
        }
        self.rows += batch.num_rows() as u64;
        Ok(())
    }

    fn pass(&mut self, message: Message) -> Outcome<()> {
        self.control.check()?;
        self.abandoned = self.sender.send(message).is_err();
        if self.abandoned { Err(Failure::new("its rows are no longer wanted")) } else { Ok(()) }
    }
}

fn consume(exchange: &Exchange<'_>, result: usize, receiver: Receiver<Message>) -> Outcome<()> {
    let Ok(Message::Columns(columns)) = receiver.recv() else { return Err(Failure::new("it gave no result")) };
    let deliver = |query: &str| match (exchange.only_reader, exchange.results.get(result)) {
        (Some(reader), _) => reader(query),
        (None, Some(table)) => exchange.engine.run(&format!("CREATE TABLE {table} AS {query}")),
        (None, None) => Err(Failure::new(format!("it has no output {}", result + 1))),
    };
    match receiver.recv() {
        Ok(Message::Rows(first)) => {
            let scan = Scan::open(exchange, first, receiver)?;
            let list = select_list(&columns, |index, value| types::cast_back(value, &columns[index].sql_type));
            deliver(&format!("SELECT * FROM (SELECT {list} FROM {})", scan.call()))?;
            // A reader with a limit stops early. The producer still runs to its end, as it would into a table.
            scan.drain()
        }
        Ok(Message::End) => {
            let list = select_list(&columns, |index, _| format!("CAST(NULL AS {})", columns[index].sql_type));
            deliver(&format!("SELECT * FROM (SELECT {list} WHERE false)"))
        }
        _ => Err(Failure::new("its rows ended early")),
    }
}

fn select_list(columns: &[Column], value: impl Fn(usize, &str) -> String) -> String {
    let item = |(index, column): (usize, &Column)| {
        let name = if column.name.is_empty() { format!("column{index}") } else { column.name.clone() };
        format!("{} AS {}", value(index, &format!("#{}", index + 1)), quote::name(&name))
    };
    columns.iter().enumerate().map(item).collect::<Vec<_>>().join(", ")
}
