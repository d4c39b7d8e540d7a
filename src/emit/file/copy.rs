//! The `COPY` statement of a `file` stage.

use crate::ir::file::{File, Format};
use crate::sql::quote;

/// What the files of a partition end in until they are whole, so that no glob of the real extension finds them.
/// DuckDB adds the extension of their compression to it.
pub const PRIVATE_EXTENSION: &str = "part";

/// DuckDB would write a 128-bit integer, at any depth, as a float.
const WITHOUT_128_BIT_INTEGERS: &str =
    "replace_type(replace_type(COLUMNS(*), NULL::HUGEINT, NULL::DECIMAL(38)), NULL::UHUGEINT, NULL::DECIMAL(38))";

/// The names of the option that sets the separator of a CSV file.
pub const DELIMITER_OPTIONS: &[&str] = &["delimiter", "delim", "sep", "separator"];

/// A `COPY` that lacks only its query and its destination.
#[derive(Clone)]
pub struct Copy {
    format: Format,
    /// Each name is in lower case, with its value as SQL.
    options: Vec<(String, String)>,
}

impl Copy {
    pub fn of(file: &File) -> Self {
        let mut copy = Self { format: file.format, options: Vec::new() };
        copy = match file.format {
            Format::Avro if file.is_url() => copy.with("format", "avro"),
            Format::Parquet | Format::Avro => copy.with("format", "parquet"),
            Format::Tsv if file.option(DELIMITER_OPTIONS).is_none() => {
                copy.with("format", "csv").with("delimiter", r"'\t'")
            }
            Format::Csv | Format::Tsv => copy.with("format", "csv"),
            Format::Json => copy.with("format", "json").with("array", "true"),
            Format::JsonLines => copy.with("format", "json"),
            Format::Text => copy.with("format", "blob"),
        };
        if let Some(compression) = file.compression {
            copy = copy.with("compression", compression.name());
        }
        if file.is_partitioned() {
            let columns: Vec<String> = file.partition_by.iter().map(|column| quote::string(column)).collect();
            copy = copy.with("partition_by", format!("({})", columns.join(", ")));
            copy = copy.with("file_extension", quote::string(PRIVATE_EXTENSION));
        } else if !file.is_url() {
            // DuckDB's own temporary name, `tmp_` and the file's, may be a neighbour's.
            copy = copy.with("use_tmp_file", "false");
        }
        let options = if file.format == Format::Avro && !file.is_url() { &[][..] } else { &file.options };
        options.iter().fold(copy, |copy, option| copy.with(&option.name, &option.sql.value))
    }

    pub fn with(self, name: &str, value: impl Into<String>) -> Self {
        let mut copy = self.without(&[name]);
        copy.options.push((name.into(), value.into()));
        copy
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.options.retain(|(name, _)| !names.contains(&name.as_str()));
        self
    }

    /// The statement, with no semicolon. `destination` is a string or an expression in brackets.
    pub fn statement(&self, query: &str, destination: &str) -> String {
        let is_partitioned = self.value("partition_by").is_some();
        // With partitions, DuckDB refuses `preserve_order`, and its threads mix the rows unless there is an offset.
        let keeps_order = self.value("preserve_order").is_none_or(|value| !value.eq_ignore_ascii_case("false"));
        let in_order = if is_partitioned && keeps_order { " OFFSET 0" } else { "" };
        let options =
            self.options.iter().filter(|(name, _)| !is_partitioned || name != "preserve_order").map(|(name, value)| {
                match (name.as_str(), value.as_str()) {
                    ("force_quote", "'*'") => "FORCE_QUOTE *".into(),
                    _ => format!("{} {value}", name.to_ascii_uppercase()),
                }
            });
        let options = options.collect::<Vec<_>>().join(", ");
        let mut query =
            if query.contains(['\n', '\r']) || query.contains("--") { format!("\n{query}\n") } else { query.into() };
        if !self.format.is_text() {
            query = format!("\nSELECT {WITHOUT_128_BIT_INTEGERS}\nFROM ({query}){in_order}\n");
        } else if is_partitioned {
            query = format!("FROM ({query}){in_order}");
        }
        format!("COPY ({query}) TO {destination} ({options})")
    }

    fn value(&self, wanted: &str) -> Option<&str> {
        self.options.iter().find(|(name, _)| name == wanted).map(|(_, sql)| sql.trim_matches('\''))
    }
}

/// Scans exactly this file, with no columns taken from its folders' names.
pub fn read_parquet(path: &str) -> String {
    format!("read_parquet({}, hive_partitioning = false)", quote::string(&glob_literal(path)))
}

/// Scans the files that a SQL list names, as `merge_path` does.
pub fn read_merged(files: &str) -> String {
    format!("FROM read_parquet({files}, union_by_name = true)")
}

/// A glob that matches only this path.
pub fn glob_literal(path: &str) -> String {
    path.chars().map(|next| if "*?[".contains(next) { format!("[{next}]") } else { next.into() }).collect()
}
