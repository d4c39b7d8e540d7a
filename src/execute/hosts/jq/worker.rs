//! One jq process, and what is said to it and back.
//!
//! For each document and column jq answers one line: an array of the values, or `{"error": ...}`. For a document
//! that is not JSON it answers `false`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread::{Scope, ScopedJoinHandle};

use duckdb::arrow::array::{ArrayRef, ListBuilder, StringArray, StringBuilder};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::documents;
use crate::execute::control::Control;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::execute::hosts::{READING, WRITING};
use crate::execute::process::{self, Process, Program};
use crate::ir::host::{Jq, JqColumn};

const JQ: Program<'_> =
    Program { name: "jq", if_missing: "install jq 1.6 or later and put it on PATH; only plain paths run without it" };

/// jq's exit code for a program that it cannot compile.
const DOES_NOT_COMPILE: i32 = 3;

const SHOWN_CHARACTERS: usize = 200;

/// jq 1.6 rounds a long integer to a double. `moved` shifts each such number past the integer that it stands for, and
/// away from the others, so an answer that stays the same does not depend on the digits that were lost.
const MOVED: &str = "\
    def moved($by): if $by == 0 then . else \
        [path(.. | numbers | select(fabs >= 9007199254740992))] as $paths \
        | reduce range($paths | length) as $at (.; setpath($paths[$at]; getpath($paths[$at]) * (1 + $by * ($at + 1)))) \
    end; \
    def own_tonumber: tonumber; def own_fromjson: fromjson; \
    def answers($by): def tonumber: own_tonumber | moved($by); def fromjson: own_fromjson | moved($by);";

const ANSWER_EACH_LINE: &str = "\
    def answers: answers(0); \
    def exact_answers: [answers] as $given | [(3e-16, -3e-16) as $by | moved($by) | [try answers($by) | tojson]] as $near \
        | range($given | length) as $at | $given[$at] \
        | if tojson as $text | all($near[]; .[$at] == $text) then . \
          else error(\"this jq would round a long integer; install jq 1.7 or later\") end; \
    if type == \"array\" then try (.[] | answers) catch {error: .} \
    else (if type == \"object\" then [.long] else try [fromjson] catch false end) \
        | if not then . \
          elif (9007199254740993 | tojson) == \"9007199254740993\" then try (.[] | answers) catch {error: .} \
          else try (.[] | exact_answers) catch {error: .} end \
    end";

/// How many batches may wait for a process.
const BATCHES_AHEAD: usize = 4;

/// A list of JSON texts for each row, in a column for each expression.
pub type Answer = Outcome<Vec<ArrayRef>>;

pub struct Task {
    pub documents: StringArray,
    pub reply: Sender<Answer>,
}

pub struct Worker<'a> {
    stage: &'a Jq,
    columns: &'a [&'a JqColumn],
    log: PathBuf,
    process: Process,
    output: BufReader<ChildStdout>,
}

pub fn program(columns: &[&JqColumn]) -> String {
    // Two line breaks end even a comment that a backslash continues.
    let answers: Vec<String> = columns.iter().map(|column| format!("[{}\n\n]", column.expression.value)).collect();
    // An expression has one document, and must not take the next row's.
    format!(
        "def input: error(\"No more inputs\"); def inputs: empty;\n\
         {MOVED} {}; {ANSWER_EACH_LINE}",
        answers.join(",\n")
    )
}

impl<'a> Worker<'a> {
    pub fn start(
        stage: &'a Jq,
        columns: &'a [&'a JqColumn],
        program: &Path,
        log: PathBuf,
        control: &Control,
    ) -> Outcome<Self> {
        let mut command = process::command("jq");
        command.args(["--compact-output", "--monochrome-output", "--from-file"]).arg(program);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).doing(WRITING)?);
        let mut process = Process::start(command, JQ, control)?;
        let output = process.stdout.take().ok_or_else(|| Failure::new("cannot read jq's output"))?;
        Ok(Self { stage, columns, log, process, output: BufReader::with_capacity(1 << 16, output) })
    }

    /// Answers tasks until their channel closes or one fails. One thread writes while another reads, and replies never
    /// block, because jq holds its last answers back until it is given more.
    pub fn serve(mut self, threads: &'a Scope<'a, '_>) -> (SyncSender<Task>, ScopedJoinHandle<'a, Outcome<()>>) {
        let ((tasks, unwritten), (written, unanswered)) = (mpsc::sync_channel::<Task>(BATCHES_AHEAD), mpsc::channel());
        let input = self.process.stdin.take();
        threads.spawn(move || {
            let mut input = BufWriter::with_capacity(1 << 16, input?);
            unwritten.into_iter().try_for_each(|task| {
                let batch = task.documents.clone();
                written.send(task).ok()?;
                documents::write(&mut input, &batch).ok()
            })
        });
        let reading = threads.spawn(move || {
            for Task { documents, reply } in unanswered {
                let answer = self.read_batch(&documents);
                let failed = answer.is_err();
                if reply.send(answer).is_err() || failed {
                    return Ok(());
                }
            }
            // What `debug` and `stderr` printed.
            self.wait().map(|log| drop(io::stderr().write_all(log.as_bytes())))
        });
        (tasks, reading)
    }

    fn read_batch(&mut self, documents: &StringArray) -> Answer {
        let mut lists: Vec<_> = self.columns.iter().map(|_| ListBuilder::new(StringBuilder::new())).collect();
        let mut line = String::new();
        for document in documents {
            for (column, list) in self.columns.iter().zip(&mut lists) {
                let Some(document) = document else {
                    list.append_value([None::<&str>]);
                    continue;
                };
                line.clear();
                self.output.read_line(&mut line).doing("cannot read jq's output")?;
                match serde_json::from_str::<Vec<&RawValue>>(&line) {
                    Ok(values) => list.append_value(values.iter().map(|value| Some(value.get()))),
                    Err(_) => return Err(self.explain(column, document, &line)),
                }
            }
        }
        Ok(lists.iter_mut().map(|list| Arc::new(list.finish()) as ArrayRef).collect())
    }

    fn explain(&mut self, column: &JqColumn, document: &str, answer: &str) -> Failure {
        let document: String = document.chars().take(SHOWN_CHARACTERS).collect();
        match serde_json::from_str::<Json>(answer) {
            Ok(Json::Bool(false)) => Failure::new(format!("`{}` is not JSON: {document}", self.stage.base)),
            Ok(answer) => {
                let error = answer["error"].as_str().map_or_else(|| answer["error"].to_string(), String::from);
                Failure::new(format!("column `{}`: {error}, in the row with {document}", column.name))
                    .at(&column.expression.span)
            }
            Err(_) => {
                self.wait().err().unwrap_or_else(|| Failure::new(format!("jq stopped in the row with {document}")))
            }
        }
    }

    /// Gives what jq wrote to standard error.
    fn wait(&mut self) -> Outcome<String> {
        io::copy(&mut self.output, &mut io::sink()).doing("cannot read jq's output")?;
        let status = self.process.status()?;
        let log = std::fs::read(&self.log).doing(READING)?;
        let log = String::from_utf8_lossy(&log);
        if status.success() {
            return Ok(log.into());
        }
        if status.code() != Some(DOES_NOT_COMPILE) {
            let failure = Failure::new(format!("jq ended with {status}"));
            return Err(log.lines().last().into_iter().fold(failure, Failure::note));
        }
        // The rest of its message quotes the program, which is not the author's text and may hold secrets.
        let first = log.lines().next().unwrap_or_default().trim_start_matches("jq: error: ");
        let (problem, place) = first.split_once(" at <top-level>, line ").unwrap_or((first, ""));
        let line = place.split([':', ',']).next().and_then(|line| line.parse().ok());
        let has_line =
            |count: &usize| line.is_some_and(|line| program(&self.columns[..*count]).lines().count() >= line);
        let failure = Failure::new(format!("jq refuses the expression: {problem}"));
        Err((1..=self.columns.len())
            .find(has_line)
            .into_iter()
            .fold(failure, |failure, count| failure.at(&self.columns[count - 1].expression.span)))
    }
}
