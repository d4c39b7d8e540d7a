//! A write that has begun, and that no reader sees until it is committed.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::count;
use super::draft::Draft;
use super::folders::MadeFolders;
use super::partitions::Partitions;
use crate::emit::file::Copy;
use crate::execute::engine::Engine;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::ir::file::File;
use crate::sql::quote;

/// Dropping it removes everything that it made.
pub struct Staged {
    pub(super) place: Place,
    pub(super) copy: Copy,
    /// The path, as messages give it.
    pub(super) shown: String,
    /// After `place`, so that the folders are empty when they are dropped.
    pub(super) made: MadeFolders,
}

pub(super) enum Place {
    File {
        draft: Draft,
        target: PathBuf,
    },
    /// A device or a pipe, which gets the bytes once they are all there.
    Stream {
        draft: Draft,
        target: PathBuf,
    },
    Partitions(Partitions),
}

impl Staged {
    /// The statement that writes the query's rows. It has no semicolon, and may be the body of a CTE.
    pub fn copy(&self, query: &str) -> String {
        self.copy.statement(query, &self.destination())
    }

    pub fn in_any_order(self) -> Self {
        Self { copy: self.copy.with("preserve_order", "false"), ..self }
    }

    /// The rows that its statement has written, where that is cheap to tell.
    pub fn count_rows(&self, file: &File, engine: &Engine) -> Option<u64> {
        let paths =
            if let Place::Partitions(partitions) = &self.place { partitions.files().ok()? } else { vec![self.path()] };
        count::rows(&paths, file, engine)
    }

    /// Puts the stage's path in place of the private one, in a failure of its statement.
    pub fn explain(&self, failure: Failure) -> Failure {
        self.explain_at(&self.path(), failure)
    }

    pub fn commit(mut self) -> Outcome<()> {
        let published = match &self.place {
            Place::File { draft, target } => draft.replace(target),
            Place::Stream { draft, target } => pour(draft, target),
            Place::Partitions(partitions) => Ok(partitions.publish(&self.shown)?),
        };
        published.doing(self.failing())?;
        self.made.keep();
        Ok(())
    }

    pub(super) fn explain_at(&self, private: &Path, mut failure: Failure) -> Failure {
        // DuckDB quotes the error of a background write as JSON.
        let inner =
            failure.message().split_once("{\"").map(|(_, rest)| serde_json::from_str::<Json>(&format!("{{\"{rest}")));
        if let Some(Ok(inner)) = inner
            && inner["exception_type"] == "IO"
            && let Some(message) = inner["exception_message"].as_str()
        {
            failure.diagnostic.message = format!("IO Error: {message}");
        }
        // With what ends the name, so that descriptor 1 is not taken for the start of 12.
        for end in ['"', '/'] {
            let private = format!("{}{end}", private.display());
            failure.diagnostic.message = failure.message().replace(&private, &format!("{}{end}", self.shown));
        }
        failure
    }

    pub(super) fn destination(&self) -> String {
        quote::string(&self.path().to_string_lossy())
    }

    /// The private file or folder.
    fn path(&self) -> PathBuf {
        match &self.place {
            Place::File { draft, .. } | Place::Stream { draft, .. } => draft.path().into(),
            Place::Partitions(partitions) => partitions.path(),
        }
    }

    pub(super) fn failing(&self) -> String {
        format!("cannot write {}", self.shown)
    }
}

fn pour(draft: &Draft, target: &Path) -> io::Result<()> {
    // Opened anew, a redirected stream would have a position of its own, and what is printed later would overwrite this.
    let mut stream: Box<dyn Write> = match target.to_str() {
        Some("/dev/stdout") => Box::new(io::stdout().lock()),
        Some("/dev/stderr") => Box::new(io::stderr().lock()),
        _ => Box::new(fs::File::options().append(true).open(target)?),
    };
    io::copy(&mut fs::File::open(draft.path())?, &mut stream)?;
    stream.flush()
}
