//! Holds `sql::fill` and `sql::lexer` to DuckDB itself: a value arrives as itself wherever it stands.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use ulc::execute::engine::Engine;
use ulc::ir::template::{Content, Insert, Origin, Piece, Template};
use ulc::source::SourceFile;
use ulc::sql::fill::fill;
use ulc::sql::lexer::{self, Dialect};
use ulc::sql::quote::keep_unicode_spaces;

use crate::seeded;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "'", "''", "\"", "`", "\\", "\\'", "$", "$$", "$t$", "t", "e", "E'", "x", "u&", "--", "-", "/*", "*/", "*", "/", "\n", "\r", "\t",
    " ", "\u{a0}", "\u{2028}", "\u{feff}", ";", ",", ".", "1", "1e", "0x", "é", "数", "%", "?", "(", ")", "as ", ", 2 as injected",
];

/// Code that holds quotes and comment marks, and so could mislead a lexer about what follows. Each gives one column.
#[rustfmt::skip]
const DISTRACTIONS: &[&str] = &[
    "1", "'--'", "'/*'", "'\\'", "e'\\''", "E'\\\\'", "$$'$$", "$q$ $$ ' $q$", "1 as \"it's\"", "1 as a$b$", "1 as é$z$", "1 as `it's`", "1 /* ' /* \" */ ' */",
    "1 /* it's */", "1 /* -- $$ */", "1 -- it's\n", "1 -- it's\r", "'a'\n'b'", "e'a'\n'\\'", "'\\'::varchar as e", "1\u{a0}", "x'41'", "date'2024-01-01'",
];

thread_local! {
    static ENGINE: Engine = Engine::open().unwrap();
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_value_in_a_string_arrives_as_itself(
        distraction in select(DISTRACTIONS),
        (open, close) in select(&[("'", "'"), ("e'", "'"), ("E'", "'"), ("$$", "$$"), ("$t$", "$t$"), ("''\n'", "'"), ("e''\n'", "'")]),
        first in text(),
        second in text(),
    ) {
        let before = format!("select {distraction}, {open}");
        let pieces = vec![written(&before), value(&first), value(&second), written(close)];
        match filled(pieces) {
            Some(sql) => prop_assert_eq!(&only_row(&sql).1[1..], [first + &second], "{:?}", sql),
            None if open.starts_with('$') => prop_assert!((first + &second).contains('$')),
            None => prop_assert!(open == "e''\n'" && (first + &second).contains('\\')),
        }
    }

    #[test]
    fn a_value_in_a_quoted_name_arrives_as_itself(
        distraction in select(DISTRACTIONS),
        quote in select(&["\"", "`"]),
        text in text(),
    ) {
        let before = format!("select {distraction}, 1 as {quote}n");
        let sql = filled(vec![written(&before), value(&text), written(quote)]).unwrap();
        prop_assert_eq!(&only_row(&sql).0[1..], [format!("n{text}")], "{:?}", sql);
    }

    #[test]
    fn a_value_cannot_end_a_comment(
        distraction in select(DISTRACTIONS),
        (open, close) in select(&[("--", "\n"), ("/*", "*/"), ("/* *", "/ */"), ("/* /", "* */"), ("/* /*", "*/ */")]),
        text in text(),
    ) {
        let before = format!("select {distraction}, 7 {open}");
        let sql = filled(vec![written(&before), value(&text), written(&format!("{close} + 1"))]).unwrap();
        prop_assert_eq!(&only_row(&sql).1[1..], ["8"], "{:?}", sql);
    }

    #[test]
    fn a_bare_value_opens_no_string_or_comment(before in select(&["", "5-", "5/", "5*", "e"]), text in text()) {
        let Some(sql) = filled(vec![written(&format!("select {before}")), value(&text), written(", 'end'")]) else {
            return Ok(());
        };
        if let Ok((_, rows)) = ENGINE.with(|engine| engine.texts(&sql)) {
            prop_assert_eq!(rows[0].last().unwrap().as_deref(), Some("end"), "{:?}", sql);
        }
    }
}

proptest! {
    #![proptest_config(seeded(6000))]

    #[test]
    fn the_lexer_ends_a_statement_where_duckdb_does(distraction in select(DISTRACTIONS), text in text()) {
        let sql = format!("select {distraction} {}; select 2 -- '\"$$*/", text.replace(';', ""));
        let count = "select json_array_length(json_serialize_sql(?::varchar), 'statements')";
        let parsed: Option<usize> = ENGINE.with(|engine| engine.connection.query_row(count, [keep_unicode_spaces(&sql)], |row| row.get(0))).unwrap();
        if let Some(parsed) = parsed {
            prop_assert_eq!(lexer::statements(&sql, Dialect::DuckDb).len(), parsed, "{:?}", sql);
        }
    }
}

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(FRAGMENTS), 0..5).prop_map(|fragments| fragments.concat())
}

#[test]
fn a_redshift_temporary_table_starts_no_comment() {
    let start = "select * from #t --it's temporary\nwhere a = '";
    let pieces = vec![written(start), value(r"it's \"), written("'")];
    let template = Template { pieces, span: SourceFile::new("job.yaml", "").whole() };
    let filled = fill(&template, ulc::sql::foreign::dialect_of("redshift")).unwrap().value;
    assert_eq!(filled, format!(r"{start}it''s \\'"));
}

fn written(code: &str) -> Piece {
    Piece::Written(code.into())
}

fn value(text: &str) -> Piece {
    let content = Content::Text(text.into());
    Piece::Value(Arc::new(Insert { name: "v".into(), origin: Origin::CommandLine, raw: false, content }))
}

fn filled(pieces: Vec<Piece>) -> Option<String> {
    let template = Template { pieces, span: SourceFile::new("job.yaml", "").whole() };
    Some(keep_unicode_spaces(&fill(&template, Dialect::DuckDb).ok()?.value).into())
}

fn only_row(sql: &str) -> (Vec<String>, Vec<String>) {
    let (names, rows) = ENGINE.with(|engine| engine.texts(sql)).unwrap_or_else(|error| panic!("{sql:?}: {error:?}"));
    assert_eq!(rows.len(), 1, "{sql:?}");
    (names, rows.into_iter().flatten().flatten().collect())
}
