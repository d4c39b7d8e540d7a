//! Runs a program or jar by the protocol of `docs/plugins.md`, and the built-in `CsvDumpTarget`.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::tables::{self, Format};
use super::{Folder, READING, printing, python};
use crate::execute::exchange::Exchange;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::execute::process::{self, Program};
use crate::ir::host::Plugin;
use crate::ir::job::Stage;

const PROTOCOL: u32 = 1;

/// The JSON file beside a plugin, under its name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    format: Format,
}

pub fn run(stage: &Stage, plugin: &Plugin, folder: &Folder, exchange: &Exchange<'_>) -> Outcome<Option<u64>> {
    let manifest_path = plugin.path.with_extension("json");
    let Manifest { format } = read_json(&manifest_path, &manifest_path.to_string_lossy())?.unwrap_or_default();
    let table = |role: &str, index: usize| folder.path(format!("{role}{}.{}", index + 1, format.extension()));
    let columns = |index: usize| folder.path(format!("output{}.columns.json", index + 1));
    let mut inputs = Vec::new();
    for index in 0..exchange.inputs.len() {
        let path = table("input", index);
        inputs.push(
            json!({"path": path.to_string_lossy(), "columns": tables::write_input(exchange, index, &path, format)?}),
        );
    }
    let output = |index| json!({"path": table("output", index).to_string_lossy(), "columns_path": columns(index).to_string_lossy()});
    let request = json!({
        "protocol": PROTOCOL,
        "stage": stage.label(),
        "param": plugin.param.0,
        "format": format,
        "timezone": exchange.surroundings.timezone,
        "inputs": inputs,
        "outputs": (0..plugin.outputs).map(output).collect::<Vec<_>>(),
    });
    let (mut command, if_missing) = launcher(&plugin.path);
    command.arg(folder.write("request.json", request.to_string())?);
    let name = format!("the plugin `{}`", plugin.name);
    printing::run(command, Program { name: &name, if_missing }, &exchange.control)?;
    if let Some(missing) = (0..plugin.outputs).find(|&index| !table("output", index).exists()) {
        return Err(Failure::new(format!("{name} did not write output{}", missing + 1)));
    }
    tables::total_rows((0..plugin.outputs).map(|index| {
        let declared = read_json(&columns(index), &format!("the columns of output{}", index + 1))?;
        tables::read_output(exchange, index, &table("output", index), format, declared)
    }))
}

pub fn dump_csv(limit: Option<usize>, folder: &Folder, exchange: &Exchange<'_>) -> Outcome<()> {
    let limit = limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default();
    let path = folder.path("rows.csv");
    tables::write_csv(exchange, &format!("SELECT * FROM ({}\n){limit}", exchange.inputs[0]), &path)?;
    let (mut rows, mut output) = (std::fs::File::open(path).doing(READING)?, io::stdout().lock());
    match io::copy(&mut rows, &mut output).and_then(|_| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => printed.doing("cannot print the rows"),
    }
}

/// The command that starts a plugin, and what to do if that program is missing.
fn launcher(path: &Path) -> (Command, &'static str) {
    let (mut command, if_missing) = match path.extension().and_then(|extension| extension.to_str()) {
        Some("jar") => {
            let mut command = process::java();
            command.arg("-jar");
            (command, "a jar needs Java: put `java` on PATH, or set JAVA_HOME")
        }
        Some("py") => (python::interpreter(), python::IF_MISSING),
        Some("sh") => (process::command("bash"), "it needs `bash` on PATH"),
        _ => return (process::command(path), "check the interpreter that its first line names"),
    };
    command.arg(path);
    (command, if_missing)
}

fn read_json<T: DeserializeOwned>(path: &Path, what: &str) -> Outcome<Option<T>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.and_then(|json| Ok(serde_json::from_slice(&json)?)).doing(format!("cannot read {what}")),
    }
}
