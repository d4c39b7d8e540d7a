//! Parquet, CSV and JSON files, read by Spark with the columns that DuckDB finds in them.

use super::text_files::Layout;
use super::translator::{Cause, Refusal, Relation, Translated, Translator, refuse};
use super::types::{Column, Type, joined, name, string};
use super::value::Value;
use crate::ir::hole::{has_hole, show_holes};
use crate::ir::tree::Tree;
use crate::sql::lexer::Dialect;
use crate::sql::quote;
use crate::sql::repeats::distinct_names;

/// Files as a Spark data source.
pub struct Source {
    /// As DuckDB lists them.
    pub files: Vec<String>,
    /// What follows the name in `CREATE TEMPORARY VIEW`.
    pub definition: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Parquet,
    Csv,
    Json,
}

/// Each reading function, with the options that are kept to.
pub const READERS: [(&[&str], Format, &[&str]); 3] = [
    (&["read_parquet", "parquet_scan"], Format::Parquet, &["union_by_name", "hive_partitioning", "hive_types"]),
    (
        &["read_csv", "read_csv_auto"],
        Format::Csv,
        &[
            "header",
            "delim",
            "sep",
            "quote",
            "escape",
            "nullstr",
            "columns",
            "names",
            "types",
            "dtypes",
            "column_types",
            "all_varchar",
            "dateformat",
            "timestampformat",
            "sample_size",
            "hive_partitioning",
        ],
    ),
    (
        &["read_json", "read_json_auto", "read_ndjson", "read_ndjson_auto"],
        Format::Json,
        &["columns", "format", "sample_size", "union_by_name", "hive_partitioning"],
    ),
];

pub(super) struct Read {
    format: Format,
    function: String,
    patterns: Vec<String>,
    /// Each with its value as DuckDB SQL.
    options: Vec<(String, String)>,
}

pub fn is_path(name: &str) -> bool {
    format_of(name).is_some()
}

fn format_of(path: &str) -> Option<(Format, &'static str)> {
    let path = path.to_ascii_lowercase();
    match path.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.')?.1 {
        "parquet" => Some((Format::Parquet, "read_parquet")),
        "csv" | "tsv" => Some((Format::Csv, "read_csv")),
        "json" | "jsonl" | "ndjson" => Some((Format::Json, "read_json")),
        _ => None,
    }
}

impl<'t> Translator<'_, 't> {
    pub(super) fn file(&mut self, path: &str) -> Translated<Relation> {
        let Some((format, function)) = format_of(path) else { return refuse(format!("the file `{path}`")) };
        self.read(&Read { format, function: function.into(), patterns: vec![path.into()], options: Vec::new() })
    }

    pub(super) fn reader(&mut self, function: &str, call: &Tree) -> Translated<Relation> {
        let Some((_, format, known)) = READERS.iter().find(|(names, ..)| names.contains(&function)) else {
            return refuse(format!("the table function `{function}`"));
        };
        let [paths, options @ ..] = call["arguments"].items() else { return refuse(format!("`{function}()`")) };
        let paths = match &paths["expression"] {
            list if list["function_name"].text() == "list_value" => list["arguments"].items(),
            _ => std::slice::from_ref(paths),
        };
        let mut read = Read { format: *format, function: function.into(), patterns: Vec::new(), options: Vec::new() };
        for path in paths.iter().map(|path| &path["expression"]["literal"]["text"]) {
            read.patterns.push(if path.exists() { path.text().into() } else { return refuse("a computed path") });
        }
        for option in options {
            let (key, value) = match &option["expression"] {
                value if option["name"].exists() => (option["name"].text(), value),
                pair => (pair["left"]["column_names"][0].text(), &pair["right"]),
            };
            let key = key.to_ascii_lowercase();
            match constant_sql(value).filter(|_| known.contains(&key.as_str())) {
                Some(value) => read.options.push((key, value)),
                None => return Err(Refusal::untranslatable(format!("the option `{key}` of `{function}`")).at(option)),
            }
        }
        self.read(&read)
    }

    fn read(&mut self, read: &Read) -> Translated<Relation> {
        let files = self.listed(&read.patterns)?;
        let call = read.call(&read.function, &format!("[{}]", joined(&read.patterns, |it| quote::string(it))));
        let columns = self.context.binder.describe(&format!("FROM {call}")).map_err(Refusal::unplaced)?;
        let mut layout = match read.format {
            Format::Parquet => Layout::default(),
            Format::Csv => self.csv_layout(read, &files, &call, &columns)?,
            Format::Json => self.json_layout(&files[0], &call, &columns)?,
        };
        let reads_folders = read.option("hive_partitioning").is_none_or(|value| !["false", "0"].contains(&value));
        let is_folder_key = |column: &&Column| {
            reads_folders && files.iter().all(|file| format!("/{file}").contains(&format!("/{}=", column.name)))
        };
        let stored_as = |kind: &Type| match read.format {
            Format::Parquet => kind.clone(),
            Format::Csv => Type::Text,
            Format::Json => kind.with_leaves(&|leaf| {
                if leaf.is_in("number") || leaf.is_in("bool") { leaf.clone() } else { Type::Text }
            }),
        };
        // A column that Spark cannot hold is refused only where it is used.
        let is_readable =
            |kind: &Type| kind.is_storable() && (read.format != Format::Json || !kind.holds(&|it| *it == Type::Json));
        let stored_columns = columns.iter().filter(|column| !is_folder_key(column)).count();
        let (mut schema, mut items, mut result) = (Vec::new(), Vec::new(), Vec::new());
        for column in &columns {
            let mut value = Value::new(format!("file.{}", name(&column.name)), stored_as(&column.kind));
            if is_folder_key(&column) {
                value = folder_value(&column.name);
            } else if is_readable(&column.kind) || read.format == Format::Csv {
                schema.push(Column::new(&column.name, value.kind.clone()));
            }
            if is_readable(&column.kind) {
                items.push(format!(
                    "{} AS {}",
                    self.parsed(value, &column.kind, read, &layout)?.sql,
                    name(&column.name)
                ));
                result.push(column.clone());
            } else {
                items.push(format!("NULL AS {}", name(&column.name)));
                result.push(Column::new(&column.name, Type::Other(column.kind.to_string())));
            }
        }
        layout.options.push(("recursiveFileLookup", "true".into()));
        let path = self.spark_path(&read.patterns, &files)?;
        // Spark reads the largest file first. It drops this sort again under a join or an aggregate.
        let order = if files.len() > 1 { "\nORDER BY file._path, file._place" } else { "" };
        let needs_paths = files.len() > 1 || columns.iter().any(|column| is_folder_key(&column));
        let rows = if needs_paths && read.format == Format::Parquet && schema.len() == stored_columns {
            // Only a file that is named directly has `_metadata`, by which Spark can skip whole folders.
            layout.options.extend(read.option("union_by_name").map(|_| ("mergeSchema", "true".into())));
            let list = joined(&schema, |it| format!("CAST({0} AS {1}) AS {0}", name(&it.name), it.kind.spark()));
            let options = joined(&layout.options, |(key, value)| format!("{key} = {}", string(value)));
            let definition = format!(
                "AS\nSELECT {list}, _metadata.file_path AS _path, _metadata.row_index AS _place\n\
                 FROM parquet.{} WITH ({options})",
                quote::name_in(&path, Dialect::Spark)
            );
            (self.source_views)(Source { files, definition })
        } else {
            layout.options.push(("path", path));
            let definition = format!(
                "({})\nUSING {} OPTIONS ({})",
                joined(&schema, |column| format!("{} {}", name(&column.name), column.kind.spark())),
                ["parquet", "csv", "json"][read.format as usize],
                joined(&layout.options, |(key, value)| format!("{key} {}", string(value)))
            );
            let view = (self.source_views)(Source { files, definition });
            let place = "struct(input_file_block_start(), monotonically_increasing_id())";
            if needs_paths {
                format!("(SELECT *, input_file_name() AS _path, {place} AS _place FROM {view})")
            } else {
                view
            }
        };
        Ok(Relation { sql: format!("SELECT {}\nFROM {rows} AS file{order}", items.join(", ")), columns: result })
    }

    fn listed(&self, patterns: &[String]) -> Translated<Vec<String>> {
        let mut files = Vec::new();
        for pattern in patterns {
            let query = format!("FROM glob({})", quote::string(pattern));
            let found = if has_hole(pattern) {
                Vec::new()
            } else {
                self.context.binder.rows(&query).map_err(Refusal::unplaced)?
            };
            if found.is_empty() {
                let message = format!("no file matches `{}`, so its column types are not known", show_holes(pattern));
                return Err(Refusal { message, offset: None, cause: Cause::NoData });
            }
            files.extend(found.into_iter().flatten().flatten());
        }
        match files.iter().find(|file| file.rsplit('/').next().is_some_and(|name| name.starts_with(['.', '_']))) {
            Some(hidden) => refuse(format!("reading `{hidden}`, a name that Spark takes for hidden,")),
            None if files.is_empty() => refuse("an empty list of files"),
            None => Ok(files),
        }
    }

    /// One Hadoop glob for the files. A pattern is kept where Hadoop reads it as DuckDB does.
    fn spark_path(&self, patterns: &[String], files: &[String]) -> Translated<String> {
        let locations: Vec<String> = files.iter().map(|file| self.context.binder.location(file)).collect();
        let has_glob_characters = |path: &String| path.contains(['*', '?', '[', ']', '{', '}', '\\']);
        if let [only] = &locations[..]
            && has_glob_characters(only)
        {
            return Ok(only
                .chars()
                .flat_map(|it| "*?[]{}\\".contains(it).then_some('\\').into_iter().chain([it]))
                .collect());
        }
        let folder = &locations[0][..locations[0].find(':').map_or(0, |colon| colon + 1)];
        match patterns {
            _ if locations.iter().any(has_glob_characters) => refuse("a set of files with a bracket in a name"),
            [only] if !only.contains("**") && !only.ends_with('*') => Ok(self.context.binder.location(only)),
            _ if distinct_names(files.iter().map(String::as_str)) != files
                || locations.iter().any(|it| it.contains(',')) =>
            {
                refuse("a list of files with a repeat, or with a comma in a name,")
            }
            _ => {
                let folders = locations[0].match_indices('/').map(|(at, _)| &locations[0][..=at]);
                let common =
                    folders.rev().find(|it| locations.iter().all(|other| other.starts_with(it))).unwrap_or(folder);
                let rests: Vec<&str> = locations.iter().map(|it| it.strip_prefix(common).unwrap_or(it)).collect();
                Ok(format!("{common}{{{}}}", rests.join(",")))
            }
        }
    }
}

impl Read {
    pub fn call(&self, function: &str, paths: &str) -> String {
        let options: String = self.options.iter().map(|(key, value)| format!(", {key} = {value}")).collect();
        format!("{function}({paths}{options})")
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// The value in a `key=value` folder. Spark's path is escaped once more than the folder's name.
fn folder_value(key: &str) -> Value {
    let decoded = |sql: String| format!("url_decode(replace({sql}, '+', '%2B'))");
    let pattern = string(&format!(r".*/\Q{key}\E=([^/]*)/"));
    let text = decoded(format!("regexp_extract({}, {pattern}, 1)", decoded("file._path".into())));
    Value::new(format!("nullif(nullif({text}, '__HIVE_DEFAULT_PARTITION__'), 'NULL')"), Type::Text)
}

/// A constant, or a list or struct of constants, as DuckDB SQL.
fn constant_sql(node: &Tree) -> Option<String> {
    let parts = |spell: fn(&str, String) -> String| {
        let part = |argument: &Tree| Some(spell(argument["name"].text(), constant_sql(&argument["expression"])?));
        Some(node["arguments"].items().iter().map(part).collect::<Option<Vec<_>>>()?.join(", "))
    };
    match (node["literal"]["kind"].text(), node["function_name"].text()) {
        ("STRING", _) => Some(quote::string(node["literal"]["text"].text())),
        ("INTEGER" | "BOOLEAN", _) => Some(node["literal"]["text"].text().into()),
        (_, "list_value") => Some(format!("[{}]", parts(|_, value| value)?)),
        (_, "struct_pack") => Some(format!("{{{}}}", parts(|key, value| format!("{}: {value}", quote::string(key)))?)),
        _ => None,
    }
}
