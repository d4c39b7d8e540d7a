//! The `file` and `table` stages.

use super::template::Text;

#[derive(Debug)]
pub struct File {
    /// With `partition_by`, the folder that holds the partitions.
    pub path: Text,
    pub source: FileSource,
    pub format: Format,
    /// That of a text format. Parquet and Avro compress inside the file, as `options` say.
    pub compression: Option<Compression>,
    pub append: bool,
    pub partition_by: Vec<String>,
    pub options: Vec<CopyOption>,
}

#[derive(Debug)]
pub enum FileSource {
    Input,
    Content(Text),
    /// A glob of Parquet files.
    Merge(Text),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Parquet,
    Csv,
    Tsv,
    /// One array.
    Json,
    JsonLines,
    Avro,
    /// The bytes of `content`.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

#[derive(Clone, Debug)]
pub struct CopyOption {
    /// In lower case.
    pub name: String,
    /// A DuckDB literal.
    pub sql: Text,
    /// The value, where it is a plain one.
    pub text: Option<String>,
}

impl File {
    /// Whether one `COPY` of its input, to a private name, does the work. Such writes can share a statement.
    pub fn is_one_copy(&self) -> bool {
        matches!(self.source, FileSource::Input) && !self.append && self.format != Format::Avro && !self.is_url()
    }

    pub fn is_url(&self) -> bool {
        is_url(&self.path.value)
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partition_by.is_empty()
    }

    /// The paths and globs that it reads, apart from its input.
    pub fn reads(&self) -> Vec<String> {
        let merged = if let FileSource::Merge(glob) = &self.source { Some(local_path(&glob.value)) } else { None };
        let kept = if self.append { self.writes() } else { Vec::new() };
        merged.map(String::from).into_iter().chain(kept).collect()
    }

    /// The paths and globs that it may change.
    pub fn writes(&self) -> Vec<String> {
        let path = local_path(&self.path.value);
        vec![if self.is_partitioned() { format!("{}/**", path.trim_end_matches('/')) } else { path.into() }]
    }

    /// The first of these options that it has.
    pub fn option(&self, names: &[&str]) -> Option<&CopyOption> {
        self.options.iter().find(|option| names.contains(&option.name.as_str()))
    }

    /// How the names of a partition's files end, without the dot.
    pub fn extension(&self) -> String {
        let compression = self.compression.map_or(String::new(), |compression| format!(".{}", compression.extension()));
        format!("{}{compression}", self.format.extension())
    }
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Format::Parquet => "parquet",
            Format::Csv => "csv",
            Format::Tsv => "tsv",
            Format::Json => "json",
            Format::JsonLines => "jsonl",
            Format::Avro => "avro",
            Format::Text => "txt",
        }
    }

    pub fn is_text(self) -> bool {
        !matches!(self, Format::Parquet | Format::Avro)
    }
}

impl Compression {
    pub fn extension(self) -> &'static str {
        match self {
            Compression::Gzip => "gz",
            Compression::Zstd => "zst",
        }
    }

    /// As DuckDB spells it.
    pub fn name(self) -> &'static str {
        match self {
            Compression::Gzip => "gzip",
            Compression::Zstd => "zstd",
        }
    }
}

pub fn is_url(path: &str) -> bool {
    let is_scheme = |name: &str| !name.is_empty() && name.chars().all(|next| next.is_ascii_alphanumeric());
    local_path(path).split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// A `file://` URL as a path. Anything else stays as it is.
pub fn local_path(path: &str) -> &str {
    path.strip_prefix("file://").filter(|rest| rest.starts_with('/')).unwrap_or(path)
}

/// Whether the path names an open stream or a device, such as `/dev/stdout`, which is written to and never replaced.
pub fn is_stream(path: &str) -> bool {
    ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty"].contains(&path)
        || ["/dev/fd/", "/proc/self/fd/"].iter().any(|folder| path.starts_with(folder))
}

#[derive(Debug)]
pub struct Table {
    /// The parts of its dotted name.
    pub name: Vec<String>,
    pub mode: WriteMode,
}

/// How rows join those that a table has.
#[derive(Clone, Debug, PartialEq)]
pub enum WriteMode {
    Append,
    Replace,
    /// A row takes the place of the one with the same values in these columns.
    Upsert(Vec<String>),
}
