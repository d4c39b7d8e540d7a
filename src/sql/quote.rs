//! Writes text into SQL, or a shell command, so that it stays text.

use std::borrow::Cow;

use super::lexer::{self, Dialect, TokenKind};

/// A DuckDB string.
pub fn string(text: &str) -> String {
    string_in(text, Dialect::DuckDb)
}

pub fn string_in(text: &str, dialect: Dialect) -> String {
    format!(
        "'{}'",
        escape(text, '\'', matches!(dialect, Dialect::MySql | Dialect::Spark | Dialect::Warehouse), dialect)
    )
}

/// A DuckDB name, always in quotes.
pub fn name(name: &str) -> String {
    name_in(name, Dialect::DuckDb)
}

pub fn name_in(name: &str, dialect: Dialect) -> String {
    let quote = if matches!(dialect, Dialect::MySql | Dialect::Spark) { '`' } else { '"' };
    format!("{quote}{}{quote}", escape(name, quote, false, dialect))
}

/// A DuckDB name for people to read: in quotes only where it needs them.
pub fn readable_name(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
    let is_keyword = || RESERVED.split_ascii_whitespace().any(|keyword| keyword.eq_ignore_ascii_case(text));
    if is_plain && (text.contains(|next: char| next.is_ascii_digit()) || !is_keyword()) {
        text.into()
    } else {
        name(text)
    }
}

/// Text that cannot end the `--` or `/* */` comment that it is put in.
pub fn comment(text: &str) -> String {
    text.replace(char::is_control, " ").replace("*/", "* /").replace("/*", "/ *")
}

/// The same SQL, in which DuckDB leaves the Unicode spaces of strings and names alone.
///
/// DuckDB first turns those outside quotes into plain spaces, in a pass that knows no block comment, backtick or `\'`.
/// After `/* it's */` it takes strings for code, and changes their text.
pub fn keep_unicode_spaces(sql: &str) -> Cow<'_, str> {
    if sql.is_ascii() || !sql.contains(|next: char| !next.is_ascii() && lexer::is_space(next)) {
        return sql.into();
    }
    let harmless = |token: lexer::Token<'_>| match token.kind {
        TokenKind::BlockComment => token.text.replace(['\'', '"', '$'], "`").replace("--", "- "),
        TokenKind::Quoted { backslash_escapes: true, .. } => {
            token.text.split("\\\\").map(|part| part.replace("\\'", "''")).collect::<Vec<_>>().join("\\\\")
        }
        TokenKind::Quoted { quote: '`', .. } => token.content().map_or_else(|| token.text.into(), |it| name(&it)),
        TokenKind::DollarQuoted(_) if let Some(text) = token.content().filter(|it| it.contains('$')) => string(&text),
        _ => token.text.into(),
    };
    lexer::tokens(sql, Dialect::DuckDb).map(harmless).collect::<String>().into()
}

/// What goes between the quotes.
pub fn escape(text: &str, quote: char, backslash_escapes: bool, dialect: Dialect) -> String {
    let text = if backslash_escapes { text.replace('\\', "\\\\") } else { text.into() };
    let escape = if dialect == Dialect::Spark && backslash_escapes { '\\' } else { quote };
    text.replace(quote, &format!("{escape}{quote}"))
}

/// The keywords that cannot name a table unquoted. A test holds this against `duckdb_keywords()`.
pub const RESERVED: &str = "\
    all analyse analyze and anti any array as asc asof asymmetric at authorization between bigint binary bit \
    boolean both by case cast char character check coalesce collate collation column columns concurrently \
    constraint create cross dec decimal default deferrable desc describe distinct do else end except exists \
    extract false fetch float for foreign freeze from full generated glob group grouping grouping_id having ilike \
    in initially inner inout int integer intersect interval into is isnull join lambda lateral leading left like \
    limit map national natural nchar none not notnull null nullif numeric offset on only or order out outer \
    overlaps overlay pivot pivot_longer pivot_wider placing position positional precision primary qualify real \
    references returning right row select semi setof show similar smallint some struct substring summarize \
    symmetric table tablesample then time timestamp to trailing treat trim true try_cast tuple union unique unpack \
    unpivot using values varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement \
    xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

/// One word for a POSIX shell, as a compiled script and a `shell` stage need it.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|next| next.is_ascii_alphanumeric() || "_-./".contains(next));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
