//! One launch of `spark-submit`, which runs `driver.py` and takes requests until it is dropped.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::emit::spark::SETTINGS;
use crate::emit::spark::types::{Column, Type};
use crate::execute::control::Control;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::execute::process::{self, Process, Program};
use crate::execute::scratch::Scratch;

const SPARK: Program<'_> = Program {
    name: "spark-submit",
    if_missing: "install Spark, for example with `pip install pyspark`, or set SPARK_HOME to the folder that holds it",
};
const NEEDS_JAVA: &str =
    "Spark needs Java 17 or newer: install it (`apt install default-jre-headless`), or set JAVA_HOME";
const LOG_LINES_SHOWN: usize = 12;

/// What is passed on to `spark-submit`.
#[derive(Clone, Default)]
pub struct Launch {
    pub master: Option<String>,
    pub conf: Vec<String>,
}

pub struct Session {
    socket: BufReader<UnixStream>,
    process: Option<Process>,
    /// All that Spark printed, once it has ended.
    log: Receiver<String>,
    runs_here: bool,
    pub(super) has_remote_executors: bool,
    /// PostgreSQL's driver is on its class path.
    pub(super) has_driver: bool,
    /// Where executors reach it, if that is not in `private`.
    shared: Option<Scratch>,
    private: Scratch,
}

impl Session {
    pub fn start(launch: &Launch, control: &Control) -> Outcome<Self> {
        let private = Scratch::create().doing("cannot make a temporary folder")?;
        let (address, driver) = (private.path().join("socket"), private.path().join("ulc_driver.py"));
        fs::write(&driver, include_str!("driver.py")).doing("cannot write Spark's driver")?;
        let listener = UnixListener::bind(&address).doing("cannot open a socket in the temporary folder")?;
        listener.set_nonblocking(true).doing("cannot open a socket")?;
        let (output, input) = std::io::pipe().doing("cannot open a pipe")?;
        let mut command = submit_command(launch, private.path());
        command
            .arg(driver)
            .arg(address)
            .stdout(input.try_clone().doing("cannot open a pipe")?)
            .stderr(Stdio::from(input));
        // It outlives a stage's time limit and the first signal, after which `finally` stages still run.
        let process = Process::start(command, SPARK, &Control::default())?;
        let log = collected(output);
        let socket = loop {
            match (listener.accept(), log.try_recv()) {
                (Ok((socket, _)), _) => break socket,
                (_, Err(TryRecvError::Empty)) => control.sleep(Duration::from_millis(20))?,
                (_, printed) => return Err(ended("Spark did not start", &printed.unwrap_or_default())),
            }
        };
        socket.set_nonblocking(false).doing("cannot open a socket")?;
        let (socket, process) = (BufReader::new(socket), Some(process));
        let mut session = Self {
            socket,
            process,
            log,
            runs_here: true,
            has_remote_executors: false,
            has_driver: false,
            shared: None,
            private,
        };
        let greeting = session.request("greet", "", "", control)?;
        let master = greeting["master"].as_str().unwrap_or_default();
        session.runs_here = master == "local" || master.starts_with("local[");
        session.has_remote_executors = !master.starts_with("local");
        session.has_driver = greeting["has_driver"] == true;
        if let Some(folder) = greeting["staging"].as_str().or(session.has_remote_executors.then_some(".")) {
            let made = std::path::absolute(folder).and_then(|folder| Scratch::within(&folder));
            session.shared = Some(made.doing(format!("cannot make a staging folder in {folder}"))?);
        }
        SETTINGS.iter().try_for_each(|(key, value)| session.run(&format!("SET {key}={value}"), control))?;
        Ok(session)
    }

    /// A folder that ulc and the executors both reach.
    pub fn staging(&self) -> &Path {
        self.shared.as_ref().unwrap_or(&self.private).path()
    }

    pub fn run(&mut self, statement: &str, control: &Control) -> Outcome<()> {
        self.request("run", statement, "", control).map(drop)
    }

    pub fn describe(&mut self, query: &str, control: &Control) -> Outcome<Vec<Column>> {
        Ok(fields(&self.request("describe", query, "", control)?))
    }

    /// Writes a query's rows as Parquet files whose names sort in the rows' order.
    pub fn save(&mut self, query: &str, folder: &Path, control: &Control) -> Outcome<()> {
        self.request("save", query, &format!("file:{}", folder.display()), control).map(drop)
    }

    /// Computes a query into a view that, unlike a cache, is never computed again.
    pub fn pin(&mut self, query: &str, view: &str, control: &Control) -> Outcome<()> {
        self.request("pin", query, view, control).map(drop)
    }

    /// Computes a query, and keeps nothing.
    pub fn attempt(&mut self, query: &str, control: &Control) -> Outcome<()> {
        self.request("try", query, "", control).map(drop)
    }

    fn request(&mut self, action: &str, sql: &str, target: &str, control: &Control) -> Outcome<Value> {
        let mut canceller = self.socket.get_ref().try_clone().doing("cannot reach Spark")?;
        let request = format!("{}\n", json!({"action": action, "sql": sql, "target": target}));
        control.check()?;
        let sent = self.socket.get_mut().write_all(request.as_bytes());
        let mut line = String::new();
        // The reply is read even if it is time to stop, or it would be taken for the next request's.
        let cancel_if_due = move || drop(control.check().map_err(|_| canceller.write_all(b"\n")));
        let read =
            sent.and_then(|()| crate::execute::control::ticking(cancel_if_due, || self.socket.read_line(&mut line)));
        control.check()?;
        let Some(mut reply) = read.ok().and_then(|_| serde_json::from_str::<Value>(&line).ok()) else {
            self.process = None;
            return Err(ended("Spark ended", &self.log.recv_timeout(Duration::from_secs(2)).unwrap_or_default()));
        };
        match reply["error"].as_str() {
            Some(error) => Err(Failure::new(format!("Spark: {error}"))),
            None => Ok(reply["value"].take()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A cluster is told that the application has ended. On this machine there is nothing to wait for.
        if !self.runs_here && self.socket.get_ref().shutdown(std::net::Shutdown::Both).is_ok() {
            self.log.recv_timeout(Duration::from_secs(30)).ok();
        }
        self.process = None;
    }
}

fn submit_command(launch: &Launch, temporary: &Path) -> std::process::Command {
    let home = std::env::var_os("SPARK_HOME").filter(|home| !home.is_empty());
    let mut command =
        process::command(home.map_or("spark-submit".into(), |home| PathBuf::from(home).join("bin/spark-submit")));
    command.args(launch.master.iter().flat_map(|master| ["--master", master]));
    command.args(launch.conf.iter().flat_map(|setting| ["--conf", setting]));
    let own_options = std::env::var("SPARK_SUBMIT_OPTS").unwrap_or_default();
    let temporary = temporary.display();
    command.env("SPARK_SUBMIT_OPTS", format!("-XX:-UsePerfData \"-Djava.io.tmpdir={temporary}\" {own_options}"));
    command
}

/// Reads a pipe to its end on another thread, keeping the last lines.
fn collected(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut last = std::collections::VecDeque::new();
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok).filter(|line| !line.starts_with(b"\t")) {
            last.push_back(String::from_utf8_lossy(&line).into_owned());
            last.drain(..last.len().saturating_sub(LOG_LINES_SHOWN));
        }
        sender.send(Vec::from(last).join("\n")).ok();
    });
    receiver
}

fn ended(what: &str, printed: &str) -> Failure {
    let failure = Failure::new(what).note(format!("it printed:\n{printed}"));
    if ["JAVA_HOME", "bin/java", "UnsupportedClassVersion"].iter().any(|cue| printed.contains(cue)) {
        failure.note(NEEDS_JAVA)
    } else if printed.contains("OutOfMemory") {
        failure.note("give it more memory with `--conf spark.driver.memory=8g`")
    } else {
        failure
    }
}

/// The fields of a struct type, from Spark's JSON for it.
fn fields(schema: &Value) -> Vec<Column> {
    fn kind(spark: &Value) -> Type {
        let part = |key: &str| Box::new(kind(&spark[key]));
        match (spark.as_str(), spark["type"].as_str()) {
            (Some("byte"), _) => Type::parse("TINYINT"),
            (Some("short"), _) => Type::parse("SMALLINT"),
            (Some("long"), _) => Type::parse("BIGINT"),
            (Some(name), _) => Type::from_spark(&name.to_uppercase()),
            (_, Some("array")) => Type::List(part("elementType")),
            (_, Some("map")) => Type::Map(part("keyType"), part("valueType")),
            _ => Type::Struct(fields(spark)),
        }
    }
    let field = |field: &Value| Column::new(field["name"].as_str().unwrap_or_default(), kind(&field["type"]));
    schema["fields"].as_array().into_iter().flatten().map(field).collect()
}
