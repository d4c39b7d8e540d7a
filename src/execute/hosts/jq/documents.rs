//! Writes documents for jq to read.
//!
//! A line is an array of several valid documents, which spares jq a start for each. Any other text gets a line to
//! itself, as a string for `fromjson`, so that bad JSON cannot run into the next row. NULLs are left out.
//! A document that may have a long integer gets a line too, as `{"long": ...}`.

use std::io::{self, Write};

use duckdb::arrow::array::StringArray;
use serde_json::value::RawValue;

const DOCUMENTS_PER_LINE: usize = 16;

pub fn write(input: &mut impl Write, documents: &StringArray) -> io::Result<()> {
    let mut line = Vec::with_capacity(DOCUMENTS_PER_LINE);
    for document in documents.iter().flatten() {
        // jq may refuse a surrogate that this check takes.
        let may_have_a_surrogate = document.contains('\\') && ["\\ud", "\\uD"].iter().any(|it| document.contains(it));
        let is_valid = !may_have_a_surrogate && serde_json::from_str::<&RawValue>(document).is_ok();
        let is_plain = is_valid && !has_many_digits(document);
        if !is_plain || line.len() == DOCUMENTS_PER_LINE {
            write_line(input, &mut line)?;
        }
        if is_plain {
            line.push(document);
        } else if is_valid {
            writeln!(input, "{{\"long\":{document}}}")?;
        } else {
            writeln!(input, "{}", serde_json::Value::from(document))?;
        }
    }
    write_line(input, &mut line)?;
    input.flush()
}

/// Whether it has a whole part that a double may not hold. Any run of so many digits covers one of every sixteen bytes.
fn has_many_digits(document: &str) -> bool {
    let (bytes, is_digit) = (document.as_bytes(), |byte: &&u8| byte.is_ascii_digit());
    (0..bytes.len()).step_by(16).any(|at| {
        // A run that began further back was judged at an earlier byte.
        let behind = bytes[..at].iter().rev().take(16).take_while(is_digit).count();
        let (before, run) = bytes.split_at(at - behind);
        behind < 16 && run.iter().take(16).take_while(is_digit).count() == 16 && !before.ends_with(b".")
    })
}

fn write_line(input: &mut impl Write, documents: &mut Vec<&str>) -> io::Result<()> {
    if !documents.is_empty() {
        writeln!(input, "[{}]", documents.join(","))?;
    }
    documents.clear();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_whole_digits_are_found_at_every_offset() {
        for (offset, length) in (0..40).flat_map(|offset| (0..50).map(move |length| (offset, length))) {
            let (space, digits) = (" ".repeat(offset), "9".repeat(length));
            assert_eq!(has_many_digits(&format!("{space}{digits}")), length >= 16, "{offset} {length}");
            assert!(!has_many_digits(&format!("{space}0.{digits}")), "{offset} {length}");
        }
    }
}
