//! The `jq` stage. Plain paths become SQL; if any expression is not one, the stage is a host step.

mod exact;
mod path;
mod query;
mod steps;
mod syntax;

use super::{expect_inputs, quoting};
use crate::diagnostic::Diagnostic;
use crate::ir::host::{Host, Jq, JqColumn};
use crate::ir::job::{Kind, Sql};
use crate::ir::template::Text;
use crate::lower::fields::Fields;
use crate::lower::keys::{Key, KeyShape, StageType};
use crate::resolve::value::Member;
use path::Step;

pub const JQ: StageType = StageType {
    name: "jq",
    help: "Adds columns from jq expressions over a column of JSON.",
    keys: &[
        Key::required("input", KeyShape::Texts, "The stage that has the JSON."),
        Key::required("base", KeyShape::Text, "The column that holds a JSON document in each row."),
        Key::optional("simple_expr", KeyShape::Map, "Column names, each with an expression that gives one value."),
        Key::optional("generator", KeyShape::Map, "Column names, each with an expression that gives a row per value."),
        Key::optional("raw", KeyShape::Flag, "Gives strings without their quotes, and null as NULL."),
    ],
    lower,
};

fn lower(fields: &mut Fields<'_>) -> Option<Kind> {
    let has_one_input = fields.has("input") && expect_inputs(fields, 1).is_some();
    let (base, raw) = (fields.known("base"), fields.flag("raw").unwrap_or(false));
    let mut columns: Vec<Option<(JqColumn, Option<Vec<Step>>)>> = Vec::new();
    for (key, is_generator) in [("simple_expr", false), ("generator", true)] {
        for (name, member) in &fields.map(key) {
            let is_repeated = columns.iter().flatten().any(|(column, _)| column.name.eq_ignore_ascii_case(name));
            columns.push(if is_repeated || name.is_empty() {
                let problem = format!("each column of {} needs a name of its own", fields.subject);
                fields.report(Diagnostic::error(problem).at(&member.key_span))
            } else {
                lower_column(fields, name, member, is_generator)
            });
        }
    }
    if columns.is_empty() {
        let problem = format!("{} needs a column under `simple_expr` or `generator`", fields.subject);
        return fields.report(Diagnostic::error(problem).at(&fields.span));
    }
    let (columns, base) = (columns.into_iter().collect::<Option<Vec<_>>>()?, base.filter(|_| has_one_input)?);
    let mut sql = Text::new(query::build(&base.value, &columns, raw), &base.span);
    if columns.iter().any(|(column, _)| column.expression.has_secret()) {
        sql = sql.hidden();
    }
    let columns: Vec<JqColumn> = columns.into_iter().map(|(column, _)| column).collect();
    Some(match columns.iter().any(|column| column.needs_jq) {
        true => Kind::Host(Host::Jq(Jq { base, columns, finish: sql })),
        false => Kind::Sql(Sql { text: sql, persist: false, spark_sql: None }),
    })
}

fn lower_column(
    fields: &mut Fields<'_>,
    name: &str,
    member: &Member,
    is_generator: bool,
) -> Option<(JqColumn, Option<Vec<Step>>)> {
    let subject = format!("column `{name}` of {}", fields.subject);
    let Some(template) = member.value.template() else {
        let problem = Diagnostic::error(format!("{subject} must be a jq expression")).at(&member.value.span);
        return fields.report(problem.hint("put the expression in quotes"));
    };
    let expression = quoting::jq(&template).map_or_else(|problem| fields.report(problem), Some)?;
    let steps = if expression.has_hole() {
        None
    } else {
        match syntax::checked_tokens(&expression.value) {
            Ok(tokens) => path::parse(&tokens),
            Err(fault) => {
                let problem = Diagnostic::error(format!("{subject} is not valid jq: {}", fault.problem));
                return fields.report(Diagnostic { hint: fault.hint, ..problem.at(&expression.locate(fault.at)) });
            }
        }
    };
    Some((JqColumn { name: name.into(), expression, is_generator, needs_jq: steps.is_none() }, steps))
}
