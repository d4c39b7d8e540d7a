//! Writes files, each whole or not at all.

mod append;
mod avro;
mod count;
mod draft;
mod folders;
mod merge;
mod partitions;
mod staged;

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub use staged::Staged;

use super::exchange::{Exchange, Surroundings, expand_home};
use super::failure::{Doing, Failure, Outcome};
use super::scratch::clear_abandoned;
use crate::emit::file::{Copy, read_parquet};
use crate::ir::file::{File, FileSource, Format, is_stream, local_path};
use crate::sql::quote;
use draft::Draft;
use folders::{MadeFolders, follow_links, parent_of};
use partitions::Partitions;
use staged::Place;

/// Writes all the files of one run.
#[derive(Default)]
pub struct Writer {
    written_partitions: partitions::Written,
    /// The folders that have been cleared of what killed runs left.
    cleared: Mutex<HashSet<PathBuf>>,
}

impl Writer {
    /// Makes the folders of a local file, and a private place for its rows.
    pub fn begin(&self, file: &File, surroundings: &Surroundings) -> Outcome<Staged> {
        let (path, shown) = (local_path(&file.path.value), file.path.to_string());
        let (target, mut made) = (expand_home(path), MadeFolders::default());
        let is_special = |metadata: fs::Metadata| !metadata.is_file() && !metadata.is_dir();
        let place = if !file.is_partitioned() && (is_stream(path) || fs::metadata(&target).is_ok_and(is_special)) {
            Draft::create(surroundings.scratch()?).map(|draft| Place::Stream { draft, target })
        } else {
            self.place_on_disk(file, &target, &mut made)
        };
        Ok(Staged { place: place.doing(format_args!("cannot write {shown}"))?, copy: Copy::of(file), shown, made })
    }

    /// Does the whole of a `file` stage, scanning its input at most once, and gives the number of new rows.
    pub fn write(&self, file: &File, exchange: &Exchange<'_>) -> Outcome<Option<u64>> {
        let engine = exchange.engine;
        let query = match &file.source {
            FileSource::Input => exchange.inputs.first().ok_or_else(|| Failure::new("it has no input"))?.clone(),
            FileSource::Content(content) => format!("SELECT encode({})", quote::string(&content.value)),
            FileSource::Merge(glob) => merge::query(glob, file, engine)?,
        };
        let rows = if file.is_url() {
            engine.write(&Copy::of(file).statement(&query, &quote::string(&file.path.value)))?
        } else {
            let staged = self.begin(file, exchange.surroundings)?;
            if file.append {
                append::append(file, staged, &query, exchange)?
            } else {
                let rows = fill(file, &staged, &query, exchange)?;
                staged.commit().map(|()| rows)?
            }
        };
        Ok((!matches!(file.source, FileSource::Content(_))).then_some(rows))
    }

    fn place_on_disk(&self, file: &File, path: &Path, made: &mut MadeFolders) -> io::Result<Place> {
        let target = follow_links(path)?;
        if file.is_partitioned() {
            let begin =
                |root: &Path| Partitions::begin(root, file, self.written_partitions.clone(), |it| self.clear(it));
            return made.create_in(&target, begin).map(Place::Partitions);
        }
        if target.is_dir() {
            return Err(io::Error::other("it is a folder"));
        }
        self.clear(parent_of(&target));
        Ok(Place::File { draft: made.create_in(parent_of(&target), Draft::create)?, target })
    }

    fn clear(&self, folder: &Path) {
        if self.cleared.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.into()) {
            clear_abandoned(folder);
        }
    }
}

/// Writes a query's rows to a private place, and gives their number.
fn fill(file: &File, staged: &Staged, query: &str, exchange: &Exchange<'_>) -> Outcome<u64> {
    let copy = || exchange.engine.write(&staged.copy(query)).map_err(|failure| staged.explain(failure));
    let rows = match (&staged.place, &file.source) {
        (Place::File { draft, .. }, FileSource::Content(content)) if file.compression.is_none() => {
            draft.emptied().and_then(|mut out| out.write_all(content.value.as_bytes())).doing(staged.failing())?;
            1
        }
        _ if file.format != Format::Avro => copy()?,
        (Place::File { draft, .. } | Place::Stream { draft, .. }, _) => {
            avro::write(file, draft.emptied().doing(staged.failing())?, query, exchange)?
        }
        // DuckDB splits the rows into Parquet files, and each of those is then turned into Avro.
        (Place::Partitions(partitions), _) => {
            let rows = copy()?;
            for part in partitions.files().doing(staged.failing())? {
                let converted = part.with_extension("converted");
                let out = fs::File::create(&converted).doing(staged.failing())?;
                avro::write(file, &out, &format!("FROM {}", read_parquet(&part.to_string_lossy())), exchange)?;
                fs::rename(converted, part).doing(staged.failing())?;
            }
            rows
        }
    };
    exchange.control.check().map(|()| rows)
}

/// Starts the message with what was being done, unless it says so already.
fn with_context(context: &str, mut failure: Failure) -> Failure {
    if !failure.message().contains(context) {
        failure.diagnostic.message = format!("{context}: {}", failure.message());
    }
    failure
}
