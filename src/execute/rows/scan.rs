//! The table function by which DuckDB draws batches from a channel.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::datatypes::SchemaRef;
use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::{
    BindInfo, InitInfo, TableFunctionInfo, VTab, record_batch_to_duckdb_data_chunk, to_duckdb_logical_type,
};

use crate::execute::control::{Control, TICK};
use crate::execute::engine::Column;
use crate::execute::exchange::Exchange;
use crate::execute::failure::{Failure, Outcome};

const FUNCTION: &str = "ulc_rows";

/// A registered function lives as long as its DuckDB, so one function serves every stream, by number.
static STREAMS: Mutex<BTreeMap<i64, Arc<Stream>>> = Mutex::new(BTreeMap::new());

/// A channel that closes without `End` has failed.
pub enum Message {
    Columns(Vec<Column>),
    Rows(RecordBatch),
    End,
}

/// A stream that SQL can scan once, for as long as this value lives.
pub struct Scan {
    number: i64,
    stream: Arc<Stream>,
}

impl Scan {
    pub fn open(exchange: &Exchange<'_>, first: RecordBatch, receiver: Receiver<Message>) -> Outcome<Self> {
        static NUMBERS: AtomicI64 = AtomicI64::new(1);
        static REGISTERING: Mutex<()> = Mutex::new(());
        let stream = Arc::new(Stream {
            schema: first.schema(),
            control: exchange.control.clone(),
            scanned: AtomicBool::new(false),
            pending: Mutex::new(Pending { first: Some(first), receiver: Some(receiver), ended: false }),
        });
        let scan = Self { number: NUMBERS.fetch_add(1, Ordering::Relaxed), stream: stream.clone() };
        locked(&STREAMS).insert(scan.number, stream);
        let (_one_at_a_time, connection) = (locked(&REGISTERING), &exchange.engine.connection);
        if connection.prepare(&format!("FROM {}", scan.call())).is_err() {
            connection.register_table_function::<Stream>(FUNCTION)?;
        }
        Ok(scan)
    }

    pub fn call(&self) -> String {
        format!("{FUNCTION}({})", self.number)
    }

    pub fn drain(&self) -> Outcome<()> {
        while self.stream.next()?.is_some() {}
        Ok(())
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        locked(&STREAMS).remove(&self.number);
        // DuckDB may hold on to the stream, and the producer must not wait for that.
        locked(&self.stream.pending).receiver = None;
    }
}

struct Stream {
    schema: SchemaRef,
    control: Control,
    scanned: AtomicBool,
    pending: Mutex<Pending>,
}

struct Pending {
    first: Option<RecordBatch>,
    receiver: Option<Receiver<Message>>,
    ended: bool,
}

impl Stream {
    fn next(&self) -> Outcome<Option<RecordBatch>> {
        let mut pending = locked(&self.pending);
        while pending.first.is_none() && !pending.ended {
            self.control.check()?;
            match pending.receiver.as_ref().map(|receiver| receiver.recv_timeout(TICK)) {
                // The batch is copied into DuckDB's vectors with no further check of its types.
                Some(Ok(Message::Rows(batch))) if batch.schema() == self.schema => return Ok(Some(batch)),
                Some(Ok(Message::Rows(_))) => return Err(Failure::new("its columns changed type between batches")),
                Some(Ok(Message::End)) => pending.ended = true,
                Some(Err(RecvTimeoutError::Timeout)) => {}
                _ => return Err(Failure::new("its rows ended early")),
            }
        }
        Ok(pending.first.take())
    }
}

impl VTab for Stream {
    type BindData = Arc<Stream>;
    type InitData = AtomicBool;

    fn bind(bind: &BindInfo) -> Result<Arc<Stream>, Box<dyn Error>> {
        let stream = locked(&STREAMS).get(&bind.get_parameter(0).to_int64()).cloned().ok_or("those rows are gone")?;
        for field in stream.schema.fields() {
            bind.add_result_column(field.name(), to_duckdb_logical_type(field.data_type())?);
        }
        Ok(stream)
    }

    /// Whether this scan has begun.
    fn init(init: &InitInfo) -> Result<AtomicBool, Box<dyn Error>> {
        init.set_max_threads(1);
        Ok(AtomicBool::new(false))
    }

    fn func(call: &TableFunctionInfo<Self>, output: &mut DataChunkHandle) -> Result<(), Box<dyn Error>> {
        let stream = call.get_bind_data();
        if !call.get_init_data().swap(true, Ordering::Relaxed) && stream.scanned.swap(true, Ordering::Relaxed) {
            return Err("streamed rows cannot be scanned twice".into());
        }
        match stream.next().map_err(|failure| failure.message().to_string())? {
            Some(batch) => record_batch_to_duckdb_data_chunk(&batch, output)?,
            None => output.set_len(0),
        }
        Ok(())
    }

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::Bigint.into()])
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
