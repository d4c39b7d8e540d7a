//! The `options` of a `file` stage, which go to DuckDB's `COPY`.

use crate::diagnostic::Diagnostic;
use crate::ir::file::{Compression, CopyOption, Format};
use crate::ir::template::Template;
use crate::lower::fields::Fields;
use crate::resolve::value::{Data, Value, json_literal};
use crate::sql::quote;

/// These make a folder of files.
pub const FOR_FOLDERS: [&str; 5] =
    ["per_thread_output", "file_size_bytes", "row_groups_per_file", "filename_pattern", "write_partition_columns"];

const FOR_CSV: &str = "date_format dateformat delim delimiter escape force_quote header new_line null nullstr prefix \
    quote sep separator suffix timestamp_format timestampformat";
const FOR_JSON: &str = "date_format dateformat timestamp_format timestampformat";
const FOR_PARQUET: &str = "bloom_filter_false_positive_ratio chunk_size codec compression_level data_page_size_limit \
    dictionary_compression_ratio_threshold dictionary_size_limit encryption_config field_ids geoparquet_version \
    kv_metadata parquet_version row_group_size row_group_size_bytes shredding string_dictionary_page_size_limit \
    timestamp_is_adjusted_to_utc write_bloom_filter write_timestamp_as_int96";

/// Options that DuckDB has and the stage decides itself, with what to write in their place.
const RESERVED: &[(&[&str], &str)] = &[
    (&["format", "array"], "give `format` as a key of the stage"),
    (&["partition_by", "partitioned_by"], "give `partition_by` as a key of the stage"),
    (&["append"], "give `append` as a key of the stage"),
    (&["overwrite", "overwrite_or_ignore"], "a write replaces the file, or the partitions that it has rows for"),
    (&["use_tmp_file"], "every write goes to a private name first"),
    (&["order_by"], "sort the input: its order is kept"),
    (&["write_empty_file"], "a file is written even with no rows; check `min_rows` in an `assert` stage first"),
];

pub fn read(fields: &mut Fields<'_>, format: Format) -> Vec<CopyOption> {
    let mut options = Vec::new();
    for (written, member) in fields.map("options") {
        let name = written.to_ascii_lowercase();
        if !names(format).any(|known| known == name) {
            let kind = if format == Format::Text { "content" } else { format.extension() };
            let problem = Diagnostic::error(format!("{} has no option `{written}` for {kind}", fields.subject));
            let problem = match RESERVED.iter().find(|(names, _)| names.contains(&name.as_str())) {
                Some((_, instead)) => problem.hint(*instead),
                None => problem.suggest(&name, names(format)),
            };
            fields.report::<()>(problem.at(&member.key_span));
        } else if !matches!(member.value.data, Data::Null)
            && let template = (Template { pieces: member.value.all_pieces(), span: member.value.span.clone() })
            && let Some(sql) = fields.unless_late(template.with_value(literal(&member.value)))
        {
            options.push(CopyOption { name, sql, text: member.value.text() });
        }
    }
    options
}

pub fn text_compression(
    fields: &mut Fields<'_>,
    option: &CopyOption,
    by_extension: Option<Compression>,
) -> Option<Option<Compression>> {
    match option.text.as_deref().unwrap_or_default().to_ascii_lowercase().as_str() {
        "gzip" => Some(Some(Compression::Gzip)),
        "zstd" => Some(Some(Compression::Zstd)),
        "none" | "uncompressed" => Some(None),
        "auto" => Some(by_extension),
        _ => fields.error("options.compression", "must be gzip, zstd or none for a text format"),
    }
}

fn names(format: Format) -> impl Iterator<Item = &'static str> {
    let own = match format {
        Format::Csv | Format::Tsv => FOR_CSV,
        Format::Json | Format::JsonLines => FOR_JSON,
        Format::Parquet => FOR_PARQUET,
        Format::Avro | Format::Text => "",
    };
    let general = FOR_FOLDERS.into_iter().chain(["preserve_order"]).filter(|_| !own.is_empty());
    let general = general.filter(move |name| own != FOR_JSON || *name != "row_groups_per_file");
    own.split_ascii_whitespace().chain(general).chain(["compression"])
}

fn literal(value: &Value) -> String {
    match &value.data {
        Data::Null => "NULL".into(),
        Data::Scalar { typed, .. } => {
            let text = value.text().unwrap_or_default();
            if *typed && json_literal(&text).is_some() { text } else { quote::string(&text) }
        }
        Data::List(items) => format!("({})", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Data::Map(members) => {
            let entries = members.iter().map(|(key, it)| format!("{}: {}", quote::string(key), literal(&it.value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duckdb_knows_every_option() {
        let connection = duckdb::Connection::open_in_memory().unwrap();
        for format in [Format::Csv, Format::Json, Format::Parquet] {
            let is_unknown = |name: &str| {
                let copy = format!("EXPLAIN COPY (SELECT 1) TO 'unused' (FORMAT {}, {name} 1)", format.extension());
                let message = connection.execute_batch(&copy).err().map_or(String::new(), |error| error.to_string());
                ["Unrecognized option", "Unknown option", "for writing"].iter().any(|cue| message.contains(cue))
            };
            assert!(is_unknown("no_such_option"));
            assert_eq!(names(format).filter(|name| is_unknown(name)).collect::<Vec<_>>(), [""; 0], "{format:?}");
        }
    }
}
