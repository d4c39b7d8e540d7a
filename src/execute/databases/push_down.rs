//! Narrows a query to the columns and rows that its readers want.
//!
//! The query is wrapped so that the database plans it just as it would alone: it gives the same order, and evaluates
//! nothing on a row that it would not have. What is saved is sending, parsing and storing the rest.

use super::values::{Kind, Reading, Source, calendar};
use crate::ir::jdbc::{ColumnFilter, ColumnTest, Literal, Wanted};
use crate::sql::lexer::{self, Dialect};
use crate::sql::quote;

/// MySQL drops the order of a subquery, or stores its rows first, where it has one of these.
const NOT_MERGED: [&str; 13] =
    ["order", "group", "limit", "distinct", "union", "except", "intersect", "having", "over", "join", "with", "(", "@"];

/// Which columns of a result are wanted. At least one is.
pub fn wanted_columns(columns: &[Source], wanted: &Wanted) -> Vec<bool> {
    let Some(names) = wanted.columns.as_ref().filter(|_| has_distinct_names(columns)) else {
        return vec![true; columns.len()];
    };
    let is_wanted = |name: &str| names.contains(&name.to_lowercase()) || names.contains(&name.to_ascii_lowercase());
    let mut kept: Vec<bool> = columns.iter().map(|column| is_wanted(&column.name)).collect();
    if let Some(first) = (!kept.contains(&true)).then(|| kept.first_mut()).flatten() {
        *first = true;
    }
    kept
}

/// A narrower query, with the columns that it gives, where there is one.
pub fn narrowed(query: &str, columns: &[Source], wanted: &Wanted, dialect: Dialect) -> Option<(String, Vec<Source>)> {
    let tokens = || lexer::tokens(query, dialect);
    let reads_one_table = || {
        let after_from = tokens().skip_while(|token| !token.is("from"));
        !after_from.take_while(|token| !token.is("where")).any(|token| token.is(","))
    };
    let can_wrap =
        dialect == Dialect::Postgres || !tokens().any(|token| token.is_any(&NOT_MERGED)) && reads_one_table();
    if !can_wrap || !has_distinct_names(columns) {
        return None;
    }
    let is_kept = wanted_columns(columns, wanted);
    let having =
        |kept: bool| columns.iter().zip(&is_kept).filter(move |(_, it)| **it == kept).map(|(column, _)| column);
    let name = |column: &Source| quote::name_in(&column.name, dialect);
    // A type that is chosen by the values must be chosen by all of them.
    let types_are_known = having(true).all(|column| matches!(column.reading, Reading::Known(_)));
    let filters = wanted.filters.iter().filter(|_| types_are_known);
    let mut conditions: Vec<String> = filters.filter_map(|filter| condition(filter, columns, dialect)).collect();
    if conditions.is_empty() && having(false).next().is_none() {
        return None;
    }
    // Mentioning the dropped columns keeps the database from switching to an index that covers the others.
    let fence = if dialect == Dialect::Postgres {
        conditions.extend(having(false).map(|column| format!("({} IS NULL) IS NOT NULL", name(column))));
        format!("(SELECT * FROM ({query}\n) AS query OFFSET 0)")
    } else {
        conditions = conditions.iter().map(|condition| format!("COALESCE({condition}, 0)")).collect();
        conditions.extend(having(false).map(|column| format!("COALESCE(LENGTH({}), 0) >= 0", name(column))));
        format!("({query}\n)")
    };
    let list: Vec<String> = having(true).map(name).collect();
    let sql = format!("SELECT {} FROM {fence} AS query WHERE {}", list.join(", "), conditions.join(" AND "));
    Some((sql, having(true).cloned().collect()))
}

/// SQL that is true for at least every row that DuckDB's filter keeps.
fn condition(filter: &ColumnFilter, columns: &[Source], dialect: Dialect) -> Option<String> {
    let column = columns.iter().find(|it| it.name.eq_ignore_ascii_case(&filter.column) && it.compares_as_duckdb)?;
    let Reading::Known(sql_type) = &column.reading else { return None };
    let kind = Kind::of(sql_type);
    let value = |it: &Literal| literal(it, &kind, dialect);
    // A collation orders text in its own way, and may find more texts equal.
    let is_ordered = kind != Kind::Text;
    let test = match &filter.test {
        ColumnTest::Compare(operator, it) if is_ordered || *operator == "=" => format!("{operator} {}", value(it)?),
        ColumnTest::Between(low, high) if is_ordered => format!("BETWEEN {} AND {}", value(low)?, value(high)?),
        ColumnTest::In(list) => format!("IN ({})", list.iter().map(value).collect::<Option<Vec<_>>>()?.join(", ")),
        // MySQL's zero date may become NULL on the way.
        ColumnTest::IsNull if dialect == Dialect::Postgres || !matches!(kind, Kind::Date | Kind::Timestamp) => {
            "IS NULL".into()
        }
        ColumnTest::IsNotNull => "IS NOT NULL".into(),
        _ => return None,
    };
    Some(format!("{} {test}", quote::name_in(&column.name, dialect)))
}

fn literal(literal: &Literal, kind: &Kind, dialect: Dialect) -> Option<String> {
    let is_ordinary = |text: &str| text.starts_with(['1', '2']) && text.find('-') == Some(4) && !text.ends_with("BC");
    match (literal, kind) {
        (Literal::Boolean(value), Kind::Boolean) => Some(value.to_string()),
        (Literal::Number(digits), Kind::Integer(_)) if digits.len() <= 18 => Some(digits.clone()),
        (Literal::Number(digits), Kind::Decimal(_, scale)) => {
            let fraction = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            (digits.len() <= 18 && fraction <= usize::from(*scale)).then(|| digits.clone())
        }
        (Literal::Text(text) | Literal::Date(text), Kind::Date) | (Literal::Date(text), Kind::Timestamp) => {
            calendar::parse_date(text).filter(|_| is_ordinary(text)).map(|_| format!("DATE '{text}'"))
        }
        (Literal::Text(text) | Literal::Timestamp(text), Kind::Timestamp) if is_ordinary(text) => {
            let (micros, None) = calendar::parse_timestamp(text)? else { return None };
            Some(format!("TIMESTAMP '{}'", super::values::Value::Timestamp(micros)))
        }
        // Any other character may be missing from the database's encoding.
        (Literal::Text(text), Kind::Text) if text.bytes().all(|it| (b' '..=b'~').contains(&it) && it != b'\\') => {
            Some(quote::string_in(text, dialect))
        }
        _ => None,
    }
}

/// DuckDB renames a column whose name is taken or empty.
pub fn has_distinct_names(columns: &[Source]) -> bool {
    let names: std::collections::HashSet<String> = columns.iter().map(|column| column.name.to_lowercase()).collect();
    names.len() == columns.len() && !names.contains("")
}
