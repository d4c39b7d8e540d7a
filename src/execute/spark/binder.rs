//! DuckDB's binder, and the files of this machine, for the translator.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::emit::spark::translator::{Binder, Cause, Context, Refusal, Translated};
use crate::emit::spark::types::{Column, Type};
use crate::execute::engine::{DESCRIBE_PREFIX, Engine};
use crate::execute::exchange::expand_home;
use crate::execute::failure::{self, Failure};
use crate::ir::file::{is_url, local_path};

pub struct EngineBinder<'a> {
    pub engine: &'a Engine,
    /// A script keeps the job's paths. A run makes them absolute, since Spark's own folder may be in HDFS.
    pub keeps_paths: bool,
}

impl EngineBinder<'_> {
    pub fn context<'a>(&'a self, timezone: &'a str, known_types: &'a RefCell<HashMap<String, Type>>) -> Context<'a> {
        Context { binder: self, timezone, known_types, prints_samples: false }
    }
}

impl Binder for EngineBinder<'_> {
    fn describe(&self, query: &str) -> Translated<Vec<Column>> {
        let columns = self.engine.describe(query).map_err(refusal)?;
        Ok(columns.into_iter().map(|column| Column::new(column.name, Type::parse(&column.sql_type))).collect())
    }

    fn rows(&self, query: &str) -> Translated<Vec<Vec<Option<String>>>> {
        Ok(self.engine.texts(query).map_err(refusal)?.1)
    }

    fn location(&self, path: &str) -> String {
        if is_url(path) {
            return path.strip_prefix("s3://").map_or(path.into(), |rest| format!("s3a://{rest}"));
        }
        match std::path::absolute(expand_home(local_path(path))) {
            Ok(absolute) if !self.keeps_paths || path.starts_with('~') => format!("file:{}", absolute.display()),
            _ => path.into(),
        }
    }

    fn version(&self, files: &[String]) -> String {
        use std::os::unix::fs::MetadataExt;
        let stamp = |file: &String| match std::fs::metadata(expand_home(local_path(file))) {
            Ok(it) => format!("{file} {} {} {}.{}\n", it.ino(), it.len(), it.ctime(), it.ctime_nsec()),
            // Nothing tells whether a URL has changed.
            Err(_) => format!("{file} {}\n", fastrand::u64(..)),
        };
        files.iter().map(stamp).collect()
    }
}

fn refusal(failure: Failure) -> Refusal {
    let offset = match failure.cause {
        failure::Cause::Engine { position } => position.and_then(|at| at.checked_sub(DESCRIBE_PREFIX.len())),
        _ => None,
    };
    Refusal { message: failure.message().into(), offset, cause: Cause::Invalid }
}
