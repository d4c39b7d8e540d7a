//! Finds, reads and parses a document's files, each once.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::IgnoredAny;

use crate::diagnostic::Diagnostic;
use crate::source::{Loader, SourceFile, normalize};
use crate::syntax::document::Format;
use crate::syntax::hocon::{self, Include, Value};
use crate::syntax::{properties, toml, yaml};

/// What an include with no extension stands for, weakest first.
const IMPLIED_EXTENSIONS: [&str; 3] = ["properties", "json", "conf"];

#[derive(Clone, Copy, PartialEq)]
pub enum LineEnds {
    Unified,
    AsSaved,
}

pub struct Files<'a> {
    loader: &'a dyn Loader,
    line_ends: LineEnds,
    /// `None` for a file that does not exist.
    parsed: HashMap<PathBuf, Option<Rc<Value>>>,
    sources: Vec<Arc<SourceFile>>,
    /// What the loader said of the last missing file, beyond that it is missing.
    why_missing: Option<String>,
}

impl<'a> Files<'a> {
    pub fn new(loader: &'a dyn Loader, line_ends: LineEnds) -> Self {
        Self { loader, line_ends, parsed: HashMap::new(), sources: Vec::new(), why_missing: None }
    }

    pub fn root(&mut self, path: &Path) -> Result<Rc<Value>, Diagnostic> {
        let root = self.read(path, false)?;
        let why = self.why_missing.take().unwrap_or("there is no such file".into());
        root.ok_or_else(|| Diagnostic::error(format!("cannot read {}: {why}", path.display())))
    }

    /// Adds the reason why a file is missing, if the loader gave one.
    pub fn explain(&mut self, missing: Diagnostic) -> Diagnostic {
        self.why_missing.take().into_iter().fold(missing, Diagnostic::note)
    }

    /// The files that an include stands for, weakest first. There are none if it is missing.
    pub fn included(&mut self, include: &Include) -> Result<Vec<Rc<Value>>, Diagnostic> {
        if include.name.contains("://") {
            let error = Diagnostic::error("`include url(...)` is not supported").at(&include.span);
            return Err(error.hint("include a file"));
        }
        self.why_missing = None;
        self.find(&path_of(include)).map_err(|error| if error.span.is_none() { error.at(&include.span) } else { error })
    }

    pub fn sources(&self) -> &[Arc<SourceFile>] {
        &self.sources
    }

    pub fn into_sources(self) -> Vec<Arc<SourceFile>> {
        self.sources
    }

    fn find(&mut self, path: &Path) -> Result<Vec<Rc<Value>>, Diagnostic> {
        if path.extension().is_some()
            && let Some(exact) = self.read(path, false)?
        {
            return Ok(vec![exact]);
        }
        let mut found = Vec::new();
        for extension in IMPLIED_EXTENSIONS {
            found.extend(self.read(&path.with_added_extension(extension), extension == "json")?);
        }
        Ok(found)
    }

    fn read(&mut self, path: &Path, strict_json: bool) -> Result<Option<Rc<Value>>, Diagnostic> {
        if let Some(known) = self.parsed.get(path) {
            return Ok(known.clone());
        }
        let parsed = match self.loader.load(path) {
            Ok(mut file) => {
                if self.line_ends == LineEnds::Unified && file.text.contains('\r') {
                    file = SourceFile::new(path, file.text.replace("\r\n", "\n"));
                }
                if strict_json {
                    check_json(&file)?;
                }
                self.sources.push(file.clone());
                Some(Rc::new(parse(&file)?))
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                self.why_missing = self.why_missing.take().or(error.get_ref().map(ToString::to_string));
                None
            }
            Err(error) => return Err(Diagnostic::error(format!("cannot read {}: {error}", path.display()))),
        };
        self.parsed.insert(path.to_owned(), parsed.clone());
        Ok(parsed)
    }
}

pub fn path_of(include: &Include) -> PathBuf {
    if include.from_working_folder {
        normalize(Path::new(&include.name))
    } else {
        include.span.file.beside(&include.name)
    }
}

fn parse(file: &Arc<SourceFile>) -> Result<Value, Diagnostic> {
    let format = Format::of(&file.path);
    if matches!(format, Some(Format::Hocon | Format::Toml)) {
        refuse_foreign_lines(file)?;
    }
    let root = match format {
        Some(Format::Yaml) => yaml::parse(file)?,
        Some(Format::Toml) => toml::parse(file)?,
        None if file.path.extension().is_some_and(|extension| extension == "properties") => properties::parse(file)?,
        _ => return hocon::parse(file),
    };
    match root.entries() {
        Some(_) => Ok(Value::Constant(root)),
        None => Err(Diagnostic::error("the file must hold keys and values, such as `stage:`").at(&root.span)),
    }
}

/// Two ways of saving a file that only YAML takes.
fn refuse_foreign_lines(file: &Arc<SourceFile>) -> Result<(), Diagnostic> {
    if file.text.lines().next().is_some_and(|first| first.trim_end() == "---") {
        return Err(Diagnostic::error("only a YAML file starts with `---`").at(&file.span(0..3)).hint("remove it"));
    }
    match file.text.trim_end().find('\r').filter(|_| !file.text.trim_end().contains('\n')) {
        Some(at) => Err(Diagnostic::error("the lines end in a carriage return alone")
            .at(&file.span(at..at))
            .hint("save the file with LF or CRLF line ends")),
        None => Ok(()),
    }
}

fn check_json(file: &Arc<SourceFile>) -> Result<(), Diagnostic> {
    serde_json::from_str::<IgnoredAny>(&file.text).map(drop).map_err(|error| {
        let line_start = file.line_starts().get(error.line().saturating_sub(1)).copied().unwrap_or_default();
        let at = line_start + error.column().saturating_sub(1);
        Diagnostic::error(format!("invalid JSON: {error}")).at(&file.span(at..at + 1))
    })
}
