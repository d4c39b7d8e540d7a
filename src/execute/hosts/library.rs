//! Finds a Python plugin's library, and reads the plugin's default parameters from its `library.conf`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Secrets, names_a_secret};
use crate::execute::exchange::expand_home;
use crate::execute::failure::{Failure, Outcome};
use crate::ir::host::PythonPlugin;
use crate::ir::template::{Text, inserts};
use crate::lower::config;
use crate::lower::job_file::open_document;
use crate::resolve::context::{Inputs, Purpose};
use crate::resolve::value::{Data, Value};
use crate::source::Loader;

const ROOT_VARIABLE: &str = "UL_PYTHON_PLUGIN_DIR";

/// The library's folder, and the stage's parameters over their defaults.
pub fn open(plugin: &PythonPlugin, secrets: &Secrets) -> Outcome<(PathBuf, Json)> {
    let root = std::env::var(ROOT_VARIABLE).ok().filter(|root| !root.is_empty()).map(|root| expand_home(&root));
    let root = root.ok_or_else(|| {
        Failure::new(format!("{ROOT_VARIABLE} is not set")).note("set it to the folder that holds the plugin libraries")
    })?;
    secrets.add_environment(ROOT_VARIABLE, &root.to_string_lossy());
    let library = root.join(&plugin.library.value);
    if !library.is_dir() {
        return Err(missing(format!("folder `{}`", plugin.library), &plugin.library, &root));
    }
    if !library.join(format!("{}.py", plugin.name.value)).is_file() {
        return Err(missing(format!("file `{}/{}.py`", plugin.library, plugin.name), &plugin.name, &library));
    }
    let defaults = defaults(&library.join("library.conf"), &plugin.name.value)?;
    defaults.iter().for_each(|defaults| remember_secrets("", defaults, secrets));
    let params = merged(defaults.map(|defaults| defaults.json()).unwrap_or_default(), plugin.param.0.clone().into());
    Ok((library, params))
}

fn missing(what: String, name: &Text, folder: &Path) -> Failure {
    let stem = |entry: std::fs::DirEntry| Some(entry.path().file_stem()?.to_str()?.to_string());
    let present: Vec<String> = folder.read_dir().into_iter().flatten().flatten().filter_map(stem).collect();
    let problem = Diagnostic::error(format!("there is no {what} under {ROOT_VARIABLE}")).at(&name.span);
    problem.suggest(&name.value, present.iter().map(String::as_str)).into()
}

/// Only this plugin's part is resolved, so the variables that the library's other plugins need may be unset.
fn defaults(path: &Path, name: &str) -> Outcome<Option<Value>> {
    if !path.exists() {
        return Ok(None);
    }
    let inputs = Inputs {
        purpose: Purpose::Config,
        loader: Arc::new(LibraryFiles),
        variables: Vec::new(),
        variable_files: Vec::new(),
        environment: |name| std::env::var(name).ok(),
        now: jiff::Timestamp::now(),
        program_folder: None,
        secrets: Arc::default(),
        mentioned: Default::default(),
    };
    let mut diagnostics = Vec::new();
    let value = open_document(path, inputs, &mut diagnostics).and_then(|(document, scope)| {
        config::values(document.root.get("plugin")?.get(name)?, &scope, &mut diagnostics)
    });
    diagnostics.into_iter().find(Diagnostic::is_error).map_or(Ok(value), |problem| Err(problem.into()))
}

fn remember_secrets(key: &str, value: &Value, secrets: &Secrets) {
    match &value.data {
        Data::Null => {}
        Data::Scalar { .. } if names_a_secret(key) => secrets.add_password(&value.text().unwrap_or_default()),
        Data::Scalar { pieces, .. } => {
            for insert in inserts(pieces).iter().filter(|insert| insert.origin.has_environment()) {
                secrets.add_environment(&insert.name, &insert.text());
            }
        }
        Data::List(items) => items.iter().for_each(|item| remember_secrets(key, item, secrets)),
        Data::Map(members) => members.iter().for_each(|(key, member)| remember_secrets(key, &member.value, secrets)),
    }
}

fn merged(weaker: Json, stronger: Json) -> Json {
    match (weaker, stronger) {
        (Json::Object(mut members), Json::Object(overrides)) => {
            for (key, value) in overrides {
                let member = members.entry(key).or_insert(Json::Null);
                *member = merged(member.take(), value);
            }
            members.into()
        }
        (_, stronger) => stronger,
    }
}

/// A library is no part of the job, so it is read from the disk when its stage runs.
struct LibraryFiles;

impl Loader for LibraryFiles {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn glob(&self, _pattern: &str) -> io::Result<Vec<PathBuf>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
