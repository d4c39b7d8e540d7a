//! Finds a column that a query's WHERE holds between two values of the loop's row.

use crate::ir::hole::has_hole;
use crate::ir::tree::Tree;
use crate::sql::lexer::find_clause;

pub struct Range {
    pub column: String,
    /// The indexes of the parameters that bound it.
    pub lower: usize,
    pub upper: usize,
    pub excludes_upper: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    AtLeast,
    AtMost,
    Below,
}

/// The range, and the end of the word `WHERE`. `parameter` tells which one an expression is.
pub fn find(sql: &str, select: &Tree, parameter: impl Fn(&Tree) -> Option<usize>) -> Option<(usize, Range)> {
    let bound = |(column, side, value): (&Tree, Side, &Tree)| {
        let column = column.location().filter(|_| column.class() == "COLUMN_REF").and_then(|place| sql.get(place))?;
        Some((column, side, parameter(value)?)).filter(|_| !has_hole(column))
    };
    let bounds: Vec<_> = select["where_clause"].conjuncts().into_iter().flat_map(sides).filter_map(bound).collect();
    let range = bounds.iter().filter(|(_, side, _)| *side == Side::AtLeast).find_map(|&(column, _, lower)| {
        let &(_, side, upper) = bounds.iter().find(|(other, side, _)| *other == column && *side != Side::AtLeast)?;
        Some(Range { column: column.into(), lower, upper, excludes_upper: side == Side::Below })
    })?;
    Some((find_clause(sql, &["where"])?.end, range))
}

/// Each way to read a condition as a bound on its first part.
fn sides(condition: &Tree) -> Vec<(&Tree, Side, &Tree)> {
    let (left, right, input) = (&condition["left"], &condition["right"], &condition["input"]);
    match condition.kind() {
        "COMPARE_BETWEEN" => {
            vec![(input, Side::AtLeast, &condition["lower"]), (input, Side::AtMost, &condition["upper"])]
        }
        "COMPARE_GREATERTHANOREQUALTO" => vec![(left, Side::AtLeast, right), (right, Side::AtMost, left)],
        "COMPARE_GREATERTHAN" => vec![(left, Side::AtLeast, right), (right, Side::Below, left)],
        "COMPARE_LESSTHANOREQUALTO" => vec![(left, Side::AtMost, right), (right, Side::AtLeast, left)],
        "COMPARE_LESSTHAN" => vec![(left, Side::Below, right), (right, Side::AtLeast, left)],
        _ => Vec::new(),
    }
}
