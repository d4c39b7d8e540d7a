//! The literals that a loop's row puts into a query.

use std::collections::HashMap;
use std::ops::Range;

use super::range;
use crate::ir::hole::{Hole, HoleFilter, HoleSource, Segment, has_hole, segments};
use crate::ir::job::Cell;
use crate::ir::tree::Tree;
use crate::resolve::dates;
use crate::sql::fill::typed_literal;
use crate::sql::lexer::{Dialect, Token, TokenKind, code_tokens};
use crate::sql::mentions::constant_string;
use crate::sql::quote;

pub enum Fragment {
    Sql(String),
    /// With the expression that a string is compared with: a string literal takes its type.
    Parameter {
        index: usize,
        compared_with: Option<String>,
    },
    /// The start of a WHERE that implies this range, where a further condition may go.
    Range(range::Range),
}

/// A literal that is made from the row.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    Bare(Hole),
    /// A string with holes in it, and the type that is written before it, if any.
    String {
        text: String,
        sql_type: String,
    },
}

impl Parameter {
    /// As the plain loop would write it. None if that is no literal, or would be an error.
    pub fn literal(&self, row: &[Cell]) -> Option<String> {
        let cell = |hole: &Hole| row.iter().find(|cell| cell.name == hole.name && hole.source == HoleSource::Loop);
        let text = |hole: &Hole| {
            hole.filters.iter().try_fold(cell(hole)?.text.clone()?, |text, it| dates::apply(it, &text).ok())
        };
        match self {
            Parameter::String { text: written, sql_type } => {
                let piece = |segment| match segment {
                    Segment::Text(text) => Some(text.to_string()),
                    Segment::Hole(hole) => text(&hole),
                };
                let whole: String = segments(written).into_iter().map(piece).collect::<Option<_>>()?;
                Some(format!("{sql_type} {}", quote::string(&whole)).trim_start().into())
            }
            Parameter::Bare(hole) => {
                let cell = cell(hole)?;
                let is_formatted = hole.filters.iter().any(|it| matches!(it, HoleFilter::FormatDate(_)));
                match cell.text {
                    None if hole.filters.is_empty() && !cell.sql_type.contains("NULL") => {
                        Some(format!("NULL::{}", cell.sql_type))
                    }
                    _ if is_formatted => text(hole).filter(|text| text.parse::<u32>().is_ok()),
                    _ if cell.needs_a_typed_literal() => {
                        Some(typed_literal(&text(hole)?, &cell.sql_type, Dialect::DuckDb))
                    }
                    _ if cell.is_number() || cell.sql_type == "BOOLEAN" => text(hole),
                    _ => None,
                }
            }
        }
    }
}

/// The parameter that an expression is, if it is only a bare hole or a string with holes.
pub fn operand_parameter(expression: &Tree) -> Option<Parameter> {
    match (constant_string(expression), &expression["column_names"].texts()[..]) {
        (Some(text), _) => has_hole(text).then(|| Parameter::String { text: text.into(), sql_type: String::new() }),
        (_, [name]) if let [Segment::Hole(hole)] = &segments(name)[..] => Some(Parameter::Bare(hole.clone())),
        _ => None,
    }
}

/// Splits SQL at its holes. None unless each is an expression of its own.
pub fn fragments(sql: &str, tree: &Tree, parameters: &mut Vec<Parameter>) -> Option<Vec<Fragment>> {
    let mut values: Vec<(Range<usize>, Parameter, Option<String>)> = Vec::new();
    collect_values(sql, tree, None, &mut values);
    values.sort_by_key(|(range, ..)| range.start);
    let holed: Vec<Token<'_>> = code_tokens(sql).into_iter().filter(|token| has_hole(token.text)).collect();
    let is_plain = |token: &Token<'_>| {
        matches!(token.kind, TokenKind::Word | TokenKind::Quoted { quote: '\'', backslash_escapes: false })
    };
    let all_are_values = holed.len() == values.len()
        && holed.iter().zip(&values).all(|(it, value)| is_plain(it) && it.range().end == value.0.end);
    all_are_values.then_some(())?;
    let (mut inserted, mut indexes) = (Vec::new(), HashMap::new());
    for (place, parameter, compared_with) in values {
        let index = parameters.iter().position(|known| *known == parameter).unwrap_or(parameters.len());
        parameters.extend((index == parameters.len()).then_some(parameter));
        indexes.insert(place.clone(), index);
        inserted.push((place, Fragment::Parameter { index, compared_with }));
    }
    let range = range::find(sql, tree, |value| indexes.get(&value.location()?).copied());
    inserted.extend(range.map(|(place, range)| (place..place, Fragment::Range(range))));
    inserted.sort_by_key(|(place, _)| (place.start, place.end));
    let (mut fragments, mut copied) = (Vec::new(), 0);
    for (place, fragment) in inserted {
        fragments.extend([Fragment::Sql(sql.get(copied..place.start)?.into()), fragment]);
        copied = place.end;
    }
    fragments.push(Fragment::Sql(sql[copied..].into()));
    Some(fragments)
}

fn collect_values(
    sql: &str,
    tree: &Tree,
    rival: Option<&Tree>,
    values: &mut Vec<(Range<usize>, Parameter, Option<String>)>,
) {
    // `DATE '...'` is a cast whose string has no place of its own.
    let is_typed = tree.class() == "CAST" && tree["child"].location().is_none();
    if let (Some(mut parameter), Some(range)) =
        (operand_parameter(if is_typed { &tree["child"] } else { tree }), tree.location())
    {
        let mut compared_with = None;
        if let Parameter::String { sql_type, .. } = &mut parameter {
            let has_whole_span =
                |it: &&Tree| it.class() == "COLUMN_REF" || it.class() == "FUNCTION" && !it["is_operator"].is_true();
            let rival =
                rival.filter(has_whole_span).and_then(|rival| sql.get(rival.hull()?)).filter(|it| !has_hole(it));
            match sql.get(range.clone()).and_then(|written| written.split_once('\'')) {
                Some((written_type, _)) if is_typed => *sql_type = written_type.trim().into(),
                _ => compared_with = rival.map(String::from),
            }
        }
        return values.push((range, parameter, compared_with));
    }
    let operands: Vec<&Tree> = match (tree.class(), tree.kind()) {
        ("COMPARISON", _) => vec![&tree["left"], &tree["right"]],
        ("BETWEEN", _) => vec![&tree["input"], &tree["lower"], &tree["upper"]],
        (_, "COMPARE_IN" | "COMPARE_NOT_IN") => tree["children"].items().iter().collect(),
        _ => return tree.children().for_each(|child| collect_values(sql, child, None, values)),
    };
    for (index, operand) in operands.iter().enumerate() {
        collect_values(sql, operand, operands.get(usize::from(index == 0)).copied(), values);
    }
}
