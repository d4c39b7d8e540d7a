//! Any other database, through its JDBC driver on a JVM. `Bridge.java` is the other end.
//!
//! A request is a command's name and its arguments. An answer starts with `true`, or is `false` and a message.

use std::ffi::OsString;
use std::io::{BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{ChildStdout, Stdio};

use super::connection::{Connection, Context, InputColumn, Load, TableColumn};
use super::values::{Cells, Collector, Kind, Reading, Source, Value, wire};
use crate::execute::exchange::expand_home;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::execute::process::{self, Process, Program};
use crate::execute::rows::Batches;
use crate::ir::jdbc::{Jdbc, Statement};
use crate::ir::template::Text;

/// Compiled for Java 8, so that a runtime with no compiler will do. `scripts/build-bridge` makes it.
const JAR: &[u8] = include_bytes!("bridge.jar");

const JAVA: Program<'static> =
    Program { name: "Java", if_missing: "this driver runs on Java 8 or later: put `java` on PATH, or set JAVA_HOME" };

pub struct Bridge {
    process: Process,
    answers: BufReader<ChildStdout>,
    buffer: Vec<u8>,
    /// What the JVM printed, which is shown only if it dies, since a driver may print its URL.
    log: std::fs::File,
    _jar: tempfile::NamedTempFile,
    quote: String,
    folds_to: String,
    fetch_size: Option<i32>,
    batch_size: usize,
}

impl Bridge {
    pub fn start(context: &Context<'_>) -> Outcome<Self> {
        const WHAT: &str = "cannot prepare Java's files";
        let (jdbc, scratch) = (context.jdbc, context.surroundings.scratch()?);
        let mut jar = tempfile::Builder::new().suffix(".jar").tempfile_in(scratch).doing(WHAT)?;
        jar.write_all(JAR).doing(WHAT)?;
        let log = tempfile::tempfile_in(scratch).doing(WHAT)?;
        let mut command = process::java();
        command.env("CLASSPATH", class_path(jdbc, jar.path().into())?);
        command.args(["-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UsePerfData", "-XX:+DisplayVMOutputToStderr"]);
        command.arg(format!("-Duser.timezone={}", context.surroundings.timezone)).arg("Bridge");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone().doing(WHAT)?);
        let mut process = Process::start(command, JAVA, &context.control)?;
        let answers = BufReader::with_capacity(1 << 16, process.stdout.take().ok_or_else(|| Failure::new(WHAT))?);
        let (buffer, quote, folds_to) = Default::default();
        let (fetch_size, batch_size) = (jdbc.fetch_size, jdbc.batch_size);
        let mut bridge = Self { process, answers, buffer, log, _jar: jar, quote, folds_to, fetch_size, batch_size };
        let url = Value::Text(jdbc.url.value.trim());
        let connected =
            bridge.call("connect", &[url, optional(&jdbc.driver), optional(&jdbc.user), optional(&jdbc.password)]);
        connected.map_err(|failure| context.cannot_connect(failure.message()))?;
        (bridge.quote, bridge.folds_to) = (bridge.text()?, bridge.text()?);
        Ok(bridge)
    }

    fn call(&mut self, command: &str, arguments: &[Value<'_>]) -> Outcome<()> {
        self.send(&request(command, arguments))?;
        self.answer()
    }

    fn send(&mut self, request: &[u8]) -> Outcome<()> {
        let sent = self.process.stdin.as_mut().is_some_and(|requests| requests.write_all(request).is_ok());
        if sent { Ok(()) } else { Err(self.ended()) }
    }

    fn answer(&mut self) -> Outcome<()> {
        if self.text()? == "true" { Ok(()) } else { Err(Failure::new(self.text()?)) }
    }

    fn text(&mut self) -> Outcome<String> {
        let text = wire::read(&mut self.answers, &mut self.buffer).map(|value| value.to_string());
        text.map_err(|_| self.ended())
    }

    fn number(&mut self) -> Outcome<i64> {
        self.text()?.parse().doing("Java's answer is not understood")
    }

    fn ended(&mut self) -> Failure {
        let mut printed = String::new();
        self.log.rewind().and_then(|()| (&self.log).take(2000).read_to_string(&mut printed)).ok();
        Failure::new(format!("Java ended early\n{printed}").trim_end())
    }

    /// Each column's name, the DuckDB type that it is nearest to, its width and its scale.
    fn described(&mut self) -> Outcome<Vec<(String, String, i64, i64)>> {
        (0..self.number()?).map(|_| Ok((self.text()?, self.text()?, self.number()?, self.number()?))).collect()
    }

    /// Waits for the rows that were sent last, which start at the given one.
    fn await_rows(&mut self, load: &Load<'_>, first: u64) -> Outcome<()> {
        let Err(failure) = self.answer() else { return Ok(()) };
        let row =
            self.call("refusedRow", &[]).and_then(|()| self.number()).ok().and_then(|row| u64::try_from(row).ok());
        Err(match row {
            Some(row) => load.at_row(first + row, failure),
            None => {
                failure.note(format!("it was writing the batch that starts at row {}", load.rows_before + first + 1))
            }
        })
    }
}

impl Connection for Bridge {
    fn execute(&mut self, sql: &str) -> Outcome<()> {
        self.call("execute", &[Value::Text(sql)])
    }

    fn begin(&mut self) -> Outcome<()> {
        self.call("begin", &[])
    }

    fn commit(&mut self) -> Outcome<()> {
        self.call("commit", &[])
    }

    fn rollback(&mut self) -> Outcome<bool> {
        self.call("rollback", &[]).map(|()| true)
    }

    fn forbid_writes(&mut self) -> Outcome<()> {
        self.call("forbidWrites", &[])
    }

    fn query(&mut self, query: &Statement, rows: &mut Collector<'_>) -> Outcome<()> {
        let fetch_size = self.fetch_size.map_or(Value::Null, |size| Value::Integer(size.into()));
        self.call("query", &[Value::Text(&query.sql.value), fetch_size])?;
        let source = |(name, sql_type, width, scale): (String, String, i64, i64)| {
            let reading = match sql_type.as_str() {
                "DECIMAL" => Reading::decimal(width, scale),
                "TIMESTAMP" if scale > 6 => Reading::first_of(&["TIMESTAMP", "TIMESTAMP_NS"]),
                "TIME" => Reading::first_of(&["TIME"]),
                _ if sql_type.ends_with("[]") || sql_type.ends_with("ZONE") && scale > 6 => {
                    Reading::first_of(&[&sql_type])
                }
                _ => Reading::Known(sql_type),
            };
            Source { name, reading, compares_as_duckdb: false }
        };
        let columns: Vec<Source> = self.described()?.into_iter().map(source).collect();
        let width = columns.len();
        let read = || {
            rows.start(columns)?;
            while let count @ 1.. = self.answer().and_then(|()| self.number())? {
                for _ in 0..count as usize * width {
                    let Ok(value) = wire::read(&mut self.answers, &mut self.buffer) else { return Err(self.ended()) };
                    rows.push(value)?;
                }
            }
            Ok(())
        };
        // The JVM may still be sending rows, so it can take no other request.
        read().inspect_err(|_| self.process.stdin = None)
    }

    fn quoted(&self, name: &str) -> String {
        let quote = self.quote.trim();
        if quote.is_empty() { name.into() } else { format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2))) }
    }

    fn folded(&self, name: &str) -> String {
        match self.folds_to.as_str() {
            "upper" => name.to_uppercase(),
            "lower" => name.to_lowercase(),
            _ => name.into(),
        }
    }

    fn columns(&mut self, table: &str) -> Outcome<Option<Vec<TableColumn>>> {
        self.call("describe", &[Value::Text(table)])?;
        let column = |(name, sql_type, width, scale): (String, String, i64, i64)| {
            let is_limited = sql_type == "DECIMAL" && width > 0 || matches!(Kind::of(&sql_type), Kind::Integer(_));
            TableColumn {
                name,
                type_name: sql_type.to_lowercase(),
                scale: scale.try_into().ok().filter(|_| is_limited),
            }
        };
        Ok(Some(self.described()?.into_iter().map(column).collect()).filter(|columns: &Vec<_>| !columns.is_empty()))
    }

    fn column_type(&mut self, column: &InputColumn, key_width: Option<usize>) -> Outcome<String> {
        self.call("columnType", &[Value::Text(&standard_type(&column.kind)), Value::Boolean(key_width.is_some())])?;
        self.text()
    }

    fn drop_if_empty(&mut self, table: &str) -> Outcome<()> {
        self.call("dropIfEmpty", &[Value::Text(table)])
    }

    fn upsert_clause(&mut self, _table: &str, _key: &[&str], _others: &[&str]) -> Outcome<Option<String>> {
        Ok(None)
    }

    fn load(&mut self, load: &Load<'_>, batches: Batches<'_>) -> Outcome<()> {
        let types: Vec<String> = load.columns.iter().map(|column| standard_type(&column.kind)).collect();
        let (update, order) = load.update.map_or((Value::Null, &[][..]), |(sql, order)| (Value::Text(sql), order));
        let mut arguments = vec![Value::Text(load.sql), update, Value::Integer(types.len() as i64)];
        arguments
            .extend(load.columns.iter().zip(&types).flat_map(|(it, name)| [Value::Text(&it.name), Value::Text(name)]));
        arguments.extend([order.len()].iter().chain(order).map(|&number| Value::Integer(number as i64)));
        self.call("prepare", &arguments)?;
        let (mut sent, mut unanswered) = (0, None);
        for batch in batches {
            let batch = batch.inspect_err(|_| drop(unanswered.take().map(|_| self.answer())))?;
            let cells = Cells::of_batch(&batch, load.columns)?;
            for start in (0..batch.num_rows()).step_by(self.batch_size) {
                let rows = start..batch.num_rows().min(start.saturating_add(self.batch_size));
                let mut request = request("rows", &[Value::Integer(rows.len() as i64)]);
                rows.clone().for_each(|row| cells.iter().for_each(|cells| wire::write(cells.get(row), &mut request)));
                unanswered.replace(sent).map_or(Ok(()), |first| self.await_rows(load, first))?;
                self.send(&request)?;
                sent += rows.len() as u64;
            }
        }
        unanswered.map_or(Ok(()), |first| self.await_rows(load, first))
    }
}

impl Drop for Bridge {
    /// An embedded database must be closed before the next stage opens it.
    fn drop(&mut self) {
        if self.process.stdin.is_some() {
            self.process.status().ok();
        }
    }
}

fn request(command: &str, arguments: &[Value<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    [Value::Text(command)].iter().chain(arguments).for_each(|value| wire::write(*value, &mut bytes));
    bytes
}

fn optional(text: &Option<Text>) -> Value<'_> {
    text.as_ref().map_or(Value::Null, |text| Value::Text(&text.value))
}

/// A name from `java.sql.JDBCType`, with any limits in brackets.
fn standard_type(kind: &Kind) -> String {
    let name = match kind {
        Kind::Boolean => "BOOLEAN",
        Kind::Integer(1 | 2) => "SMALLINT",
        Kind::Integer(4) => "INTEGER",
        Kind::Integer(_) => "BIGINT",
        Kind::Float => "REAL",
        Kind::Double => "DOUBLE",
        Kind::Decimal(width, scale) => return format!("DECIMAL({width},{scale})"),
        Kind::BigInteger => "DECIMAL(39,0)",
        Kind::Date => "DATE",
        Kind::Time => "TIME(6)",
        Kind::Timestamp => "TIMESTAMP(6)",
        Kind::NanoTimestamp => "TIMESTAMP(9)",
        Kind::Instant => "TIMESTAMP_WITH_TIMEZONE(6)",
        Kind::Bytes => "VARBINARY",
        Kind::List(item) => return format!("{} ARRAY", standard_type(item)),
        Kind::ZonedTime | Kind::Interval | Kind::Uuid | Kind::Json | Kind::Text => "VARCHAR",
    };
    name.into()
}

fn class_path(jdbc: &Jdbc, bridge: PathBuf) -> Outcome<OsString> {
    let mut paths = vec![bridge];
    for jar in &jdbc.jars {
        let path = expand_home(&jar.value);
        let matches = glob::glob(&path.to_string_lossy()).into_iter().flatten().flatten();
        let found: Vec<PathBuf> = if path.exists() { vec![path.clone()] } else { matches.collect() };
        if found.is_empty() {
            return Err(Failure::new(format!("there is no jar `{jar}`")).at(&jar.span));
        }
        paths.extend(found);
    }
    paths.extend(std::env::var_os("CLASSPATH").iter().flat_map(std::env::split_paths).filter(|it| it != ""));
    paths.extend(jdbc.plugin_folders.iter().map(|folder| folder.join("*")));
    std::env::join_paths(paths).doing("a jar's path cannot be on Java's class path")
}
