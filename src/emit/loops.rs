//! The SQL of a fused loop.

use super::periods;
use crate::ir::job::Row;
use crate::optimize::fuse_loop::{Fragment, Fused};
use crate::sql::quote;

/// For a range filter DuckDB would sort all the rows. Against a few hundred ranges, trying each is five times faster.
pub const PREFER_NESTED_LOOPS: &str = "SET SESSION nested_loop_join_threshold = 500";
pub const RESET_NESTED_LOOPS: &str = "RESET SESSION nested_loop_join_threshold";

/// It may aggregate below a join on a key of many values, which doubles the time of a fused query.
pub const EARLY_AGGREGATION: &str = "partial_aggregate_pushdown";

/// DuckDB needs about 10 kB to parse each row of a `VALUES` list.
const ROWS_AT_ONCE: usize = 500;

const ITERATION: &str = "\"(iteration)\"";

/// Each parameter's literal for each row. None if some row has none, or if they differ in type from row to row.
pub fn literals(fused: &Fused, rows: &[Row]) -> Option<Vec<Vec<String>>> {
    let of_row =
        |row: &Row| fused.parameters.iter().map(|parameter| parameter.literal(row)).collect::<Option<Vec<_>>>();
    let literals: Vec<Vec<String>> = rows.iter().map(of_row).collect::<Option<_>>()?;
    let is_uniform = |index: usize| {
        let mut types = literals.iter().filter_map(|row| literal_type(&row[index]));
        types.next().is_none_or(|first| types.all(|other| other == first))
    };
    (0..fused.parameters.len()).all(is_uniform).then_some(literals)
}

/// What decides the type that DuckDB gives a number as it is written. Other literals state theirs.
fn literal_type(literal: &str) -> Option<(usize, usize)> {
    match literal.trim_start_matches('-').split_once('.') {
        _ if literal.starts_with("NULL::") => Some((usize::from(!literal.ends_with("::INTEGER")) * 99, 0)),
        _ if literal.parse::<i32>().is_ok() => Some((0, 0)),
        _ if literal.parse::<i64>().is_ok() => Some((1, 0)),
        _ if literal.parse::<f64>().is_err() => None,
        Some((whole, fraction)) if !fraction.contains(['e', 'E']) => Some((2 + whole.len(), fraction.len())),
        _ => Some((100 + literal.len(), 0)),
    }
}

/// Queries that together give the rows' literals, after each row's number.
pub fn parameter_rows(fused: &Fused, literals: &[Vec<String>]) -> impl Iterator<Item = String> {
    let names: String = (0..fused.parameters.len()).map(|index| format!(", \"(value {index})\"")).collect();
    literals.chunks(ROWS_AT_ONCE).enumerate().map(move |(chunk, rows)| {
        let row = |(number, row): (usize, &Vec<String>)| format!("({number}, {})", row.join(", "));
        let rows: Vec<String> = (chunk * ROWS_AT_ONCE..).zip(rows).map(row).collect();
        format!("FROM (VALUES {}) AS \"(row)\"({ITERATION}{names})", rows.join(", "))
    })
}

/// The aggregate for every row at once, with the row's number first. `table` holds the `parameter_rows`.
pub fn for_all_rows(fused: &Fused, literals: &[Vec<String>], table: &str) -> String {
    let value = |index: usize| format!("\"(row)\".\"(value {index})\"");
    let body = body(fused, &|fragment| match fragment {
        Fragment::Sql(sql) => sql.clone(),
        Fragment::Parameter { index, compared_with: None } => value(*index),
        Fragment::Parameter { index, compared_with: Some(rival) } => {
            format!("cast_to_type({}, {rival})", value(*index))
        }
        Fragment::Range(range) => periods::condition(range, literals, &value(range.lower))
            .map_or(String::new(), |condition| format!(" {condition} AND ")),
    });
    format!("SELECT {ITERATION}, \"(body)\".* FROM {table} AS \"(row)\", LATERAL (\n{body}\n) AS \"(body)\"")
}

/// The aggregate as the plain loop has it for one row, to check that the fused one has the same types.
pub fn for_one_row(fused: &Fused, literals: &[String]) -> String {
    let body = body(fused, &|fragment| match fragment {
        Fragment::Sql(sql) => sql.clone(),
        Fragment::Parameter { index, .. } => format!(" {}", literals[*index]),
        Fragment::Range(_) => String::new(),
    });
    format!("SELECT 0 AS {ITERATION}, * FROM (\n{body}\n)")
}

/// What stands in one iteration for the fused stage.
pub fn slice(fused: &Fused, table: &str, iteration: usize) -> String {
    format!("(SELECT * EXCLUDE ({ITERATION}) FROM {table} WHERE {ITERATION} = {iteration}{}\n)", fused.tail)
}

/// Keeps each iteration's rows together, so that reading them skips the others.
pub fn by_iteration(query: &str) -> String {
    format!("FROM ({query}\n) ORDER BY {ITERATION}")
}

fn body(fused: &Fused, written: &dyn Fn(&Fragment) -> String) -> String {
    let text = |fragments: &[Fragment]| -> String { fragments.iter().map(written).collect() };
    let Some(((_, aggregate), earlier)) = fused.stages.split_last() else { return String::new() };
    let cte = |(name, fragments): &(String, Vec<Fragment>)| {
        format!("{} AS NOT MATERIALIZED (\n{}\n)", quote::name(name), text(fragments))
    };
    match &earlier.iter().map(cte).collect::<Vec<_>>()[..] {
        [] => text(aggregate),
        ctes => format!("WITH {}\nFROM (\n{}\n)", ctes.join(",\n"), text(aggregate)),
    }
}
