//! A file's path and its private name, each for SQL and for the shell.

use super::{HoleSql, text};
use crate::emit::file::glob_literal;
use crate::ir::file::{File, local_path};
use crate::ir::hole::{HoleSource, Segment, segments};
use crate::sql::quote;

pub struct Paths {
    /// The lines that must come first.
    pub setup: String,
    pub target_sql: String,
    pub target_glob: String,
    pub private_glob: String,
    /// The private name, as `COPY` takes it.
    pub destination: String,
    pub target_word: String,
    pub private_word: String,
    /// `None` for the working folder.
    pub folder_word: Option<String>,
    /// Where only SQL knows the path: the shell code that reads it from the first line of its input.
    reading: Option<String>,
}

impl Paths {
    pub fn of(file: &File, tag: &str, hole_sql: HoleSql<'_>) -> Self {
        let path = tidy(local_path(&file.path.value));
        if file.path.has_hole() { Self::late(&path, file, tag, hole_sql) } else { Self::known(&path, tag) }
    }

    fn known(path: &str, tag: &str) -> Self {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let private = format!("{folder}.{name}.ulc-{tag}");
        Self {
            setup: String::new(),
            target_sql: quote::string(path),
            target_glob: quote::string(&glob_literal(path)),
            private_glob: quote::string(&glob_literal(&private)),
            destination: quote::string(&private),
            target_word: shell_path(path),
            private_word: shell_path(&private),
            folder_word: (!folder.is_empty()).then(|| shell_path(folder)),
            reading: None,
        }
    }

    fn late(path: &str, file: &File, tag: &str, hole_sql: HoleSql<'_>) -> Self {
        let is_free =
            |segment: &Segment<'_>| matches!(segment, Segment::Hole(hole) if hole.source != HoleSource::RunDate);
        let pieces = segments(path);
        let value = text(path, hole_sql);
        // With a slash in it and no `~`, the shell and DuckDB take it alike.
        let value = if pieces.iter().any(is_free) || path.starts_with('~') {
            let ending = if pieces.last().is_some_and(is_free) { r"|(?i)\.(gz|zst)$" } else { "" };
            let refusal = format!("{} needs `ulc run`: it is a URL, is compressed or has a line break", file.path);
            format!(
                "(\n  SELECT CASE WHEN regexp_matches(path, '://|\\n{ending}') THEN error({})\n    \
                 WHEN path ^@ '~/' THEN getenv('HOME') || path[2:] WHEN path ^@ '/' THEN path ELSE './' || path END\n  \
                 FROM (SELECT rtrim({value}, '/') AS path)\n)",
                quote::string(&refusal)
            )
        } else if path.starts_with('/') {
            value
        } else {
            text(&format!("./{path}"), hole_sql)
        };
        let (target, private) = (format!("getvariable('ulc_path_{tag}')"), format!("getvariable('ulc_private_{tag}')"));
        Self {
            setup: format!(
                "SET VARIABLE ulc_path_{tag} = {value};\n\
                 SET VARIABLE ulc_private_{tag} = regexp_replace({target}, '[^/]*$', '.\\0.ulc-{tag}');\n"
            ),
            target_glob: glob_literal_sql(&target),
            private_glob: glob_literal_sql(&private),
            destination: format!("({private})"),
            target_sql: target,
            target_word: "\"$path\"".into(),
            private_word: format!("\"${{path%/*}}/.${{path##*/}}.ulc-{tag}\""),
            folder_word: Some("\"${path%/*}/\"".into()),
            reading: Some("IFS= read -r path && ".into()),
        }
    }

    /// The lines that run a shell command, which may use the words.
    pub fn shell(&self, command: &str) -> String {
        if self.reading.is_some() { self.pipe(command, None) } else { format!(".shell {command}\n") }
    }

    /// The lines that run a shell command with a query's rows as its input.
    pub fn pipe(&self, command: &str, query: Option<&str>) -> String {
        let path = self.reading.as_ref().map(|_| format!("SELECT {}", self.target_sql));
        let queries: Vec<&str> = path.as_deref().into_iter().chain(query).collect();
        let command = format!("|{}{command}", self.reading.as_deref().unwrap_or_default());
        // A dot command has no escape inside single quotes, and those of C inside double quotes.
        let argument = match command.contains('\'') {
            true => format!("\"{}\"", command.replace('\\', r"\\").replace('"', "\\\"")),
            false => format!("'{command}'"),
        };
        format!(
            ".mode list\n.headers off\n.once {argument}\n{};\n.headers on\n.mode duckbox\n",
            queries.join("\nUNION ALL\n")
        )
    }
}

/// The line that makes the folder of a path, if it has one.
pub fn make_folder_of(path: &str) -> Option<String> {
    let paths = Some(Paths::known(&tidy(path), "")).filter(|_| !path.contains([':', '\n', '\r']))?;
    Some(paths.shell(&format!("mkdir -p {}", paths.folder_word.as_ref()?)))
}

/// The path without `.` parts, doubled slashes or a last slash.
pub fn tidy(path: &str) -> String {
    let parts: Vec<&str> = path.split('/').filter(|part| !["", "."].contains(part)).collect();
    match parts.join("/") {
        tidied if path.starts_with('/') => format!("/{tidied}"),
        tidied if tidied.is_empty() => ".".into(),
        // DuckDB takes any `~` at the start for the home folder.
        tidied if tidied.starts_with('~') && !path.starts_with("~/") => format!("./{tidied}"),
        tidied => tidied,
    }
}

/// SQL for a glob that matches only the path that `path` gives.
pub fn glob_literal_sql(path: &str) -> String {
    format!(r"regexp_replace({path}, '[*?[]', '[\0]', 'g')")
}

fn shell_path(path: &str) -> String {
    match path.strip_prefix("~/") {
        Some(rest) => format!("~/{}", quote::shell_word(rest)),
        None if path.starts_with('-') => quote::shell_word(&format!("./{path}")),
        None => quote::shell_word(path),
    }
}
