//! A `file` stage in a script for the stock `duckdb` program.
//!
//! `COPY` makes no folder and is not atomic, so shell commands make the folder and rename a private file into place.
//! The program goes on after a command that fails, so SQL then checks that the private file is gone.

mod paths;
mod sources;

pub use paths::make_folder_of;

use super::copy::{Copy, PRIVATE_EXTENSION};
use crate::ir::file::{File, FileSource, Format, is_stream};
use crate::ir::hole::{Hole, Segment, segments};
use crate::sql::quote;
use paths::Paths;

/// `before` and `after` are whole lines. `copy` is a statement with no semicolon, which may be a CTE's body.
#[derive(Debug)]
pub struct ScriptWrite {
    pub before: String,
    pub copy: String,
    pub after: String,
}

type HoleSql<'a> = &'a dyn Fn(&Hole) -> String;

/// Gives why the stage needs `ulc run`, if it does. `tag` is unique in the script, and `hole_sql` gives a hole's text.
///
/// Unless the file [is one copy](File::is_one_copy), `query` must stand on its own: it may be run in `before`.
pub fn script(file: &File, query: Option<&str>, tag: &str, hole_sql: HoleSql<'_>) -> Result<ScriptWrite, String> {
    refuse_what_needs_a_run(file)?;
    let (mut before, mut query) = match &file.source {
        FileSource::Input => (String::new(), query.ok_or("it has no input")?.into()),
        FileSource::Content(content) => (String::new(), format!("SELECT encode({})", text(&content.value, hole_sql))),
        FileSource::Merge(glob) => sources::merged(&glob.value, file, tag, hole_sql)?,
    };
    let copy = Copy::of(file);
    if file.is_url() || is_stream(&file.path.value) {
        let path = text(&file.path.value, hole_sql);
        let destination = if file.path.has_hole() { format!("({path})") } else { path };
        return Ok(ScriptWrite { before, copy: copy.statement(&query, &destination), after: String::new() });
    }

    let paths = Paths::of(file, tag, hole_sql);
    let (target, private) = (&paths.target_word, &paths.private_word);
    before += &paths.setup;
    if file.append {
        before += &sources::fit_to_parquet(&query, file, &paths);
        query = sources::APPENDED_ROWS.into();
    }
    let mut after = String::new();
    let leftovers = if file.is_partitioned() {
        before += &paths.shell(&format!("mkdir -p {target} && rm -rf {private}"));
        after += &publish_partitions(file, &paths);
        format!("{} || '/**'", paths.private_glob)
    } else {
        before.extend(paths.folder_word.as_ref().map(|folder| paths.shell(&format!("mkdir -p {folder}"))));
        let keep_mode = format!("chmod --reference {target} {private} 2>/dev/null");
        after += &paths.shell(&format!("{keep_mode}; test ! -d {target} && mv -f {private} {target}"));
        paths.private_glob.clone()
    };
    let problem = quote::string(&format!("cannot write {}", file.path));
    after += &format!("SET VARIABLE ulc_check = (SELECT error({problem}) FROM glob({leftovers}));\n");
    Ok(ScriptWrite { before, copy: copy.statement(&query, &paths.destination), after })
}

fn refuse_what_needs_a_run(file: &File) -> Result<(), &'static str> {
    match file.format {
        _ if file.path.value.contains(['\n', '\r']) => Err("its path has a line break"),
        _ if file.option(&["filename_pattern"]).is_some() && file.is_partitioned() => {
            Err("it has a `filename_pattern`")
        }
        Format::Avro if !file.is_url() => Err("the duckdb program cannot write Avro without an extension"),
        _ if file.append && file.is_partitioned() => Err("SQL cannot match new partitions to the old ones' columns"),
        format if file.append && format != Format::Parquet => Err("SQL cannot append to text and keep its old bytes"),
        _ => Ok(()),
    }
}

/// Moves each new file over the old one of its name, and then removes the partition's other files. To a partition
/// that the script has written before, it only adds. The names of partitions are URL-encoded, so they are safe in quotes.
fn publish_partitions(file: &File, paths: &Paths) -> String {
    let (target, private, extension) = (&paths.target_sql, &paths.private_glob, file.extension());
    let partition = format!(r"((?:[^/]+/){{{}}})([^/]+)(\.{PRIVATE_EXTENSION}[^/]*)$", file.partition_by.len());
    let list = format!(
        "CREATE TEMP TABLE IF NOT EXISTS ulc_partitions (root VARCHAR, folder VARCHAR);\n\
         CREATE OR REPLACE TEMP TABLE ulc_parts AS\n\
         SELECT *, folder IN (SELECT folder FROM ulc_partitions WHERE root = {target}) AS adds\n\
         FROM (SELECT unnest(regexp_extract(file, '{partition}', ['folder', 'stem', 'ending'])) FROM glob({private} || '/**'));\n\
         INSERT INTO ulc_partitions SELECT DISTINCT {target}, folder FROM ulc_parts;\n"
    );
    let commands = format!(
        "SELECT format('mkdir -p \"$1/{{}}\"', folder)\n  \
         || string_agg(format('; mv -f \"$2/{{0}}{{1}}{{3}}\" \"$1/{{0}}{{1}}{{2}}.{extension}\"', \
         folder, stem, if(adds, '_' || uuidv7(), ''), ending), '')\n  \
         || if(adds, '', format('; find \"$1/{{}}\" -mindepth 1{{}} -delete', \
         folder, string_agg(' ! -name ' || stem || '.{extension}', '')))\n\
         FROM ulc_parts GROUP BY folder, adds"
    );
    let (target, private) = (&paths.target_word, &paths.private_word);
    let shell =
        format!("mkdir -p {private} && touch {private}/unfinished && sh -es {target} {private} && rm -r {private}");
    list + &paths.pipe(&shell, Some(&commands))
}

/// A SQL expression for a text with holes.
fn text(text: &str, hole_sql: HoleSql<'_>) -> String {
    let piece = |segment: &Segment<'_>| match segment {
        Segment::Text(text) => quote::string(text),
        Segment::Hole(hole) => hole_sql(hole),
    };
    let pieces: Vec<String> = segments(text).iter().map(piece).collect();
    if pieces.is_empty() { "''".into() } else { pieces.join(" || ") }
}
