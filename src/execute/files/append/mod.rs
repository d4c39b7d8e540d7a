//! Appends: a new file of the old rows and the new, which replaces the old one while that is locked.

mod bytes;
mod fit;
mod layout;

use std::fs::{self, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::draft::Draft;
use super::folders::parent_of;
use super::partitions::entries;
use super::staged::{Place, Staged};
use super::{avro, fill, with_context};
use crate::emit::file::read_parquet;
use crate::execute::engine::Engine;
use crate::execute::exchange::Exchange;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::execute::scratch::is_still_at;
use crate::ir::file::{File, Format};
use crate::sql::quote;
use bytes::Survey;
use fit::{NewRows, Slot};

const LOCK_PAUSE: Duration = Duration::from_millis(5);

/// Fills and commits `staged`, and gives the number of new rows.
pub fn append(file: &File, mut staged: Staged, query: &str, exchange: &Exchange<'_>) -> Outcome<u64> {
    let engine = exchange.engine;
    let sample = match &staged.place {
        Place::File { draft, target } => {
            let rows = Appender { file, staged: &staged, draft, target, exchange }.append(query)?;
            staged.made.keep();
            return Ok(rows);
        }
        Place::Partitions(partitions) => first_file(partitions.root(), file.partition_by.len(), &file.extension()),
        Place::Stream { .. } => None,
    };
    let query = match sample {
        Some(sample) => fit_partitions(file, &mut staged, &sample, query, engine)?,
        None => query.into(),
    };
    let rows = fill(file, &staged, &query, exchange)?;
    staged.commit().map(|()| rows)
}

struct Appender<'a> {
    file: &'a File,
    staged: &'a Staged,
    draft: &'a Draft,
    target: &'a Path,
    exchange: &'a Exchange<'a>,
}

impl Appender<'_> {
    fn append(&self, query: &str) -> Outcome<u64> {
        if let Some(old) = self.lock()? {
            return self.replace(&old, query);
        }
        // There is no file to lock. If another run makes one first, the rows are needed a second time.
        let held = HeldRows::new(query, self.exchange.engine)?;
        let query = format!("FROM {}", held.table);
        loop {
            let rows = fill(self.file, self.staged, &query, self.exchange)?;
            if self.draft.publish_if_absent(self.target).doing(self.failing())? {
                return Ok(rows);
            }
            if let Some(old) = self.lock()? {
                return self.replace(&old, &query);
            }
        }
    }

    /// Waits for the file that has the name now, since whoever held the lock may have replaced it.
    fn lock(&self) -> Outcome<Option<fs::File>> {
        loop {
            self.exchange.control.check()?;
            // NFS locks only a file that is open for writing.
            let opened = fs::File::options().read(true).write(true).open(self.target);
            let old = match opened.or_else(|_| fs::File::open(self.target)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                other => other.doing(self.failing())?,
            };
            match old.try_lock() {
                Ok(()) if is_still_at(&old, self.target) => return Ok(Some(old)),
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => self.exchange.control.sleep(LOCK_PAUSE)?,
                Err(TryLockError::Error(error)) => {
                    return Err(error).doing(format_args!("cannot lock {}", self.file.path));
                }
            }
        }
    }

    fn replace(&self, old: &fs::File, query: &str) -> Outcome<u64> {
        let rows = match self.file.format {
            _ if old.metadata().doing(self.failing())?.len() == 0 => {
                fill(self.file, self.staged, query, self.exchange)?
            }
            Format::Parquet => self.parquet(query)?,
            Format::Avro => self.avro(old, query)?,
            _ => self.text(old, query)?,
        };
        self.exchange.control.check()?;
        self.draft.replace(self.target).doing(self.failing())?;
        Ok(rows)
    }

    fn parquet(&self, query: &str) -> Outcome<u64> {
        let engine = self.exchange.engine;
        let old = layout::Parquet::read(self.target, engine).map_err(|failure| self.unreadable(failure))?;
        let new = new_rows(self.file, query, engine)?.fitted(&old.slots)?;
        let kept = format!("SELECT {} FROM {}", old.select_list(), read_parquet(&self.target.to_string_lossy()));
        let statement = old.copy(self.file).statement(&format!("{kept} UNION ALL {new}"), &self.staged.destination());
        Ok(engine.write(&statement).map_err(|failure| self.staged.explain(failure))?.saturating_sub(old.rows))
    }

    fn avro(&self, old: &fs::File, query: &str) -> Outcome<u64> {
        let container = avro::Container::read(old).map_err(|failure| self.unreadable(failure))?;
        let slots: Vec<Slot> = container.columns()?.into_iter().map(Slot::from).collect();
        let new = new_rows(self.file, query, self.exchange.engine)?.fitted(&slots)?;
        let out = self.draft.emptied().doing(self.failing())?;
        bytes::copy_whole(old, out, &self.exchange.control).doing(self.failing())?;
        container.add_rows(out, &new, self.exchange).map_err(|failure| self.unreadable(failure))
    }

    /// The old bytes are kept as they are, and the new rows follow in the same style.
    fn text(&self, old: &fs::File, query: &str) -> Outcome<u64> {
        let (file, engine, control) = (self.file, self.exchange.engine, &self.exchange.control);
        let mut copy = self.staged.copy.clone().without(&["compression"]);
        let (query, joint) = if file.format == Format::Text {
            (query.into(), bytes::Joint::After(""))
        } else {
            let survey = Survey::of(old, file.compression, control).doing(self.failing())?;
            if survey.has_no_rows(file.format) {
                return fill(file, self.staged, query, self.exchange);
            }
            let new = new_rows(file, query, engine)?;
            let layout = layout::text(file, self.target, &survey, &new, engine).map_err(|it| self.unreadable(it))?;
            copy = layout.style(copy, false);
            (new.fitted(&layout.slots)?, survey.joint(file.format, layout.line_end).doing(self.failing())?)
        };
        let addition = Draft::create(parent_of(self.target)).doing(self.failing())?;
        let destination = addition.path().to_string_lossy();
        let rows = engine.write(&copy.statement(&query, &quote::string(&destination)));
        let rows = rows.map_err(|failure| self.staged.explain_at(addition.path(), failure))?;
        let join = || {
            let (out, new) = (self.draft.emptied()?, fs::File::open(addition.path())?);
            let joint = if rows == 0 { None } else { Some(joint) };
            bytes::join(old, joint, new, out, file.compression, control)
        };
        join().doing(self.failing()).map(|()| rows)
    }

    fn failing(&self) -> String {
        format!("cannot append to {}", self.file.path)
    }

    fn unreadable(&self, failure: Failure) -> Failure {
        with_context(&self.failing(), failure)
    }
}

/// A temporary table of a query's rows, until this is dropped.
struct HeldRows<'a> {
    table: String,
    engine: &'a Engine,
}

impl<'a> HeldRows<'a> {
    fn new(query: &str, engine: &'a Engine) -> Outcome<Self> {
        let table = "temp.ulc_appended_rows".to_string();
        engine.run(&format!("CREATE OR REPLACE TEMP TABLE {table} AS FROM ({query}\n)"))?;
        Ok(Self { table, engine })
    }
}

impl Drop for HeldRows<'_> {
    fn drop(&mut self) {
        let _ = self.engine.run(&format!("DROP TABLE IF EXISTS {}", self.table));
    }
}

fn new_rows<'a>(file: &File, query: &'a str, engine: &Engine) -> Outcome<NewRows<'a>> {
    Ok(NewRows { query, columns: engine.describe(query)?, shown: file.path.to_string() })
}

/// Gives new partition files the columns, types and separator of one that is there.
fn fit_partitions(file: &File, staged: &mut Staged, sample: &Path, query: &str, engine: &Engine) -> Outcome<String> {
    let new = new_rows(file, query, engine)?;
    let failing = format!("cannot append to {}", file.path);
    let open = || fs::File::open(sample).doing(&failing);
    let mut slots = match file.format {
        Format::Parquet => layout::Parquet::read(sample, engine).map_err(|it| with_context(&failing, it))?.slots,
        Format::Avro => avro::Container::read(&open()?)?.columns()?.into_iter().map(Slot::from).collect(),
        _ => {
            let survey = Survey::of_start(&open()?, file.compression).doing(&failing)?;
            let layout = layout::text(file, sample, &survey, &new, engine).map_err(|it| with_context(&failing, it))?;
            staged.copy = layout.style(staged.copy.clone(), true);
            layout.slots
        }
    };
    for name in &file.partition_by {
        let is_in_the_files = slots.iter().any(|slot| slot.name.eq_ignore_ascii_case(name));
        if !is_in_the_files && new.column(name).is_some() {
            slots.push(Slot { name: name.clone(), sql_type: None });
        }
    }
    new.fitted(&slots)
}

/// The first file with this extension in a partition that is `depth` folders down.
fn first_file(folder: &Path, depth: usize, extension: &str) -> Option<PathBuf> {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut inside = entries(folder).ok()?.into_iter().filter(|path| !name_of(path).starts_with('.'));
    match depth.checked_sub(1) {
        Some(depth) => {
            inside.filter(|path| name_of(path).contains('=')).find_map(|it| first_file(&it, depth, extension))
        }
        None => inside.find(|path| name_of(path).ends_with(&format!(".{extension}"))),
    }
}
