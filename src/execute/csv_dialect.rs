//! Tells the dialect that DuckDB would find for a CSV file, where its first lines leave no doubt.
//!
//! DuckDB tries some fifty dialects on those lines. Each condition here rules out one of the others.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};

use memchr::{memchr, memchr_iter, memchr3, memchr3_iter};

const QUOTED: &str = r#"delim = ',', quote = '"', escape = '"', comment = ''"#;
const UNQUOTED: &str = "delim = ',', quote = '', escape = '', comment = ''";

/// DuckDB picks its candidates on about this many lines. On a shorter file that takes no time.
const FIRST_CHUNK: usize = 2000;
/// It sifts them on 20,480 lines, so this is all that it sees.
const SAMPLE: usize = 21_000;
const MOST_BYTES: u64 = 16 << 20;

/// Options for `read_csv`.
pub fn options(path: &str) -> Option<&'static str> {
    // What is read from a pipe is gone.
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path).ok()?.take(MOST_BYTES));
    let (mut line, mut shape, mut first_quoted, mut count) = (Vec::new(), None, None, 0);
    while count < SAMPLE && reader.read_until(b'\n', &mut line).ok()? > 0 {
        let text = line.strip_suffix(b"\n").unwrap_or(&line);
        let fields = text.strip_suffix(b"\r").unwrap_or(text);
        let (commas, has_return) = (separators(fields)?, fields.len() < text.len());
        let (header_commas, header_has_return) = *shape.get_or_insert((commas, has_return));
        let ends_alike = has_return == header_has_return || text.len() == line.len() && !has_return;
        if commas == 0 || commas != header_commas || !ends_alike || count == 0 && !is_plain_header(fields, commas) {
            return None;
        }
        first_quoted = first_quoted.or_else(|| memchr(b'"', fields).map(|_| count));
        count += 1;
        line.clear();
    }
    match first_quoted {
        _ if count < FIRST_CHUNK || reader.get_ref().limit() == 0 => None,
        Some(line) => (line < FIRST_CHUNK).then_some(QUOTED),
        None => Some(UNQUOTED),
    }
}

/// DuckDB's message on a bad row lists these options as the user's own.
pub fn as_detected(message: &str) -> String {
    let is_named =
        |line: &str| ["  delimiter =", "  quote =", "  escape =", "  comment ="].iter().any(|it| line.starts_with(it));
    let mend = |line: &str| if is_named(line) { line.replace("(Set By User)", "(Auto-Detected)") } else { line.into() };
    message.split_inclusive('\n').map(mend).collect()
}

/// No other separator, and no other reading of the quotes, gives it as many columns.
fn is_plain_header(line: &[u8], commas: usize) -> bool {
    memchr3(b';', b'|', b'\t', line).is_none() && memchr_iter(b',', line).count() == commas
}

/// The commas between a line's fields. None if it could be a comment, or has an escape or a quote inside a field.
fn separators(line: &[u8]) -> Option<usize> {
    let is_an_apostrophe = |at: usize| {
        let follows_a_letter = line[..at].last().is_some_and(|it| it.is_ascii_alphanumeric() || !it.is_ascii());
        line[at] == b'\'' && follows_a_letter && !matches!(line.get(at + 1), Some(b'"' | b'\''))
    };
    let is_plain = !matches!(line.first()?, b'#' | b' ')
        && memchr(0, line).is_none()
        && memchr3_iter(b'\'', b'\\', b'\r', line).all(is_an_apostrophe);
    let (mut quotes, mut commas, mut outside) = (memchr_iter(b'"', line), 0, 0);
    while let Some(open) = quotes.next() {
        let close = quotes.next()?;
        if open > 0 && line[open - 1] != b',' || line.get(close + 1).is_some_and(|&next| next != b',') {
            return None;
        }
        commas += memchr_iter(b',', &line[outside..open]).count();
        outside = close + 1;
    }
    is_plain.then(|| commas + memchr_iter(b',', &line[outside..]).count())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execute::engine::Engine;

    const PLAIN: &[&str] = &["1", "2.5", "2024-01-02", "01/02/2024", "true", "", "a b", "it's", "a;b", "a|b|c", "x#"];
    const IN_QUOTES: &[&str] = &["\"1\"", "\"a,b\"", "\"\"", "\"a;\"", "\";,|\"", "\"it's\"", "\"#\"", "\"a\t \""];
    const ODD: &[&str] =
        &["'a'", "'a,b'", "a;'b", "\"a\"\"b\"", "\"a\\\"b\"", "\"a'\"b\"", "#a", " #", "a\"b", "\"a\nb\"", ",", "\r"];

    /// Columns that each repeat a few values, and a few other values where DuckDB's sample has its edges.
    fn random_file(random: &mut fastrand::Rng) -> String {
        let pools = [PLAIN, if random.bool() { PLAIN } else { IN_QUOTES }, ODD];
        let pick = |random: &mut fastrand::Rng, pool: usize| *random.choice(pools[pool]).unwrap();
        let value = |random: &mut fastrand::Rng| {
            let pool = random.usize(..2);
            pick(random, pool)
        };
        let columns: Vec<Vec<&str>> =
            (0..random.usize(1..4)).map(|_| (0..random.usize(1..3)).map(|_| value(random)).collect()).collect();
        let length = *random.choice(&[2001, 2048, 2049, 5000, 20_480, 22_000]).unwrap();
        let row = |random: &mut fastrand::Rng| columns.iter().map(|it| *random.choice(it).unwrap()).collect();
        let mut rows: Vec<Vec<&str>> = (0..length).map(|_| row(random)).collect();
        if random.u8(..4) > 0 {
            rows[0] = ["a", "b", "c"][..columns.len()].to_vec();
        }
        for _ in 0..random.usize(..4) {
            let at = (*random.choice(&[0, 1, 1999, 2047, 2048, 20_479, 20_480, 21_500]).unwrap()).min(length - 1);
            let (column, pool) = (random.usize(..columns.len()), random.usize(..3));
            rows[at][column] = pick(random, pool);
        }
        let end = if random.bool() { "\n" } else { "\r\n" };
        let lines: Vec<String> = rows.iter().map(|row| row.join(",")).collect();
        [if random.u8(..8) == 0 { "\u{feff}" } else { "" }, &lines.join(end), if random.bool() { end } else { "" }]
            .concat()
    }

    #[test]
    fn naming_the_dialect_changes_no_column_and_no_row() {
        let (engine, folder) = (Engine::open().unwrap(), tempfile::tempdir().unwrap());
        let mut named = Vec::new();
        for seed in 0..150 {
            let path = folder.path().join(format!("{seed}.csv")).to_string_lossy().into_owned();
            fs::write(&path, random_file(&mut fastrand::Rng::with_seed(seed))).unwrap();
            let Some(options) = options(&path) else { continue };
            let read = |source: String| {
                let rows = engine.texts(&format!("SELECT count(*), sum(hash(t)) FROM {source} t"));
                (engine.describe(&format!("FROM {source}")).ok(), rows.ok().map(|(_, rows)| rows))
            };
            let other = ["", "", ", header = true", ", header = false", ", all_varchar = true"][seed as usize % 5];
            let found = read(format!("read_csv('{path}'{other})"));
            assert_eq!(read(format!("read_csv('{path}', {options}{other})")), found, "seed {seed}");
            named.push(options);
            fs::remove_file(path).unwrap();
        }
        for dialect in [QUOTED, UNQUOTED] {
            assert!(named.iter().filter(|&&it| it == dialect).count() >= 10, "too few files are {dialect}");
        }
    }
}
