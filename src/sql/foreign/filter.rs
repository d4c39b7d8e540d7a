//! Recognizes the conditions in DuckDB's SQL that another database could apply too.

use crate::ir::hole::has_hole;
use crate::ir::jdbc::{ColumnFilter, ColumnTest, Literal};
use crate::ir::tree::Tree;

/// A test of one column against literals. The caller makes sure that the column is the query's own.
pub fn column_filter(conjunct: &Tree) -> Option<ColumnFilter> {
    let children = &conjunct["children"];
    let (subject, test) = match conjunct.kind() {
        "OPERATOR_IS_NULL" => (&children[0], ColumnTest::IsNull),
        "OPERATOR_IS_NOT_NULL" => (&children[0], ColumnTest::IsNotNull),
        "COMPARE_IN" => {
            (&children[0], ColumnTest::In(children.items().iter().skip(1).map(literal).collect::<Option<_>>()?))
        }
        "COMPARE_BETWEEN" => {
            (&conjunct["input"], ColumnTest::Between(literal(&conjunct["lower"])?, literal(&conjunct["upper"])?))
        }
        kind => {
            let (operator, mirrored) = Tree::operators(kind)?;
            match literal(&conjunct["right"]) {
                Some(right) => (&conjunct["left"], ColumnTest::Compare(operator, right)),
                None => (&conjunct["right"], ColumnTest::Compare(mirrored, literal(&conjunct["left"])?)),
            }
        }
    };
    let name = subject["column_names"].items().last().filter(|_| subject.class() == "COLUMN_REF")?;
    Some(ColumnFilter { column: name.text().to_ascii_lowercase(), test })
}

fn literal(expression: &Tree) -> Option<Literal> {
    if expression.class() == "CAST" && !expression["try_cast"].is_true() {
        let (Literal::Text(text), to) = (literal(&expression["child"])?, &expression["type_expr"]) else { return None };
        return match to["type_name"].text().to_ascii_lowercase().as_str() {
            _ if to["children"].exists() => None,
            "date" => Some(Literal::Date(text)),
            "timestamp" | "datetime" => Some(Literal::Timestamp(text)),
            _ => None,
        };
    }
    let text = expression["literal"]["text"].text();
    let is_plain_number = || text.trim_start_matches('-').bytes().all(|next| next.is_ascii_digit() || next == b'.');
    match expression["literal"]["kind"].text() {
        "BOOLEAN" => Some(Literal::Boolean(text.parse().ok()?)),
        "INTEGER" | "NUMERIC" if is_plain_number() => Some(Literal::Number(text.into())),
        "STRING" if !has_hole(text) => Some(Literal::Text(text.into())),
        _ => None,
    }
}
