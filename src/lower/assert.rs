//! The `assert` stage: its checks as one query, which gives a row for each check that fails.

use super::fields::Fields;
use super::keys::{Key, KeyShape, StageType};
use crate::diagnostic::Diagnostic;
use crate::ir::job::{Assert, Kind};
use crate::ir::template::{Template, Text};
use crate::resolve::value::{Data, Value};
use crate::sql::lexer::{self, Dialect};
use crate::sql::quote::{readable_name, string};

pub const ASSERT: StageType = StageType {
    name: "assert",
    help: "Checks rows, and reports every check that fails.",
    keys: &[
        Key::optional("input", KeyShape::Texts, "The stage whose rows are checked."),
        Key::optional("not_null", KeyShape::Texts, "Columns that may hold no NULL."),
        Key::optional("unique", KeyShape::Any, "Columns that may hold no value twice. A nested list is one key."),
        Key::optional("accepted_values", KeyShape::Map, "For each column, the values that it may hold."),
        Key::optional("where", KeyShape::Texts, "Conditions that must be true, not NULL, for each row."),
        Key::optional("min_rows", KeyShape::Count, "The fewest rows that there may be."),
        Key::optional("max_rows", KeyShape::Count, "The most rows that there may be."),
        Key::optional("sql", KeyShape::Text, "A query that must return no rows, in place of `input` and its checks."),
        Key::optional("severity", KeyShape::Choice(&["error", "warn"]), "Whether a failed check stops the job."),
    ],
    lower,
};

const CHECK_KEYS: [&str; 6] = ["not_null", "unique", "accepted_values", "where", "min_rows", "max_rows"];
const SAMPLES: usize = 5;

/// A check that each row passes or fails on its own.
struct RowCheck {
    problem: String,
    fails: String,
}

fn lower(fields: &mut Fields<'_>) -> Option<Kind> {
    let warn_only = fields.choice("severity").is_some_and(|severity| severity == "warn");
    let first_check = CHECK_KEYS.into_iter().find(|key| fields.has(key));
    let (sql, query) = match (fields.one_of(&["input", "sql"])?, first_check) {
        ("sql", Some(check)) => fields.error(check, "checks an `input`, and cannot be given together with `sql`")?,
        ("sql", None) => authors_query(fields).map(|(sql, query)| (sql, Some(query)))?,
        _ => (checks_query(fields)?, None),
    };
    Some(Kind::Assert(Assert { sql, query, warn_only }))
}

/// The query that counts its rows, and itself.
fn authors_query(fields: &mut Fields<'_>) -> Option<(Text, Text)> {
    let template = fields.template("sql")?;
    let sql = fields.fill_sql(&template, Dialect::DuckDb)?.value;
    let [statement] = &lexer::statements(&sql, Dialect::DuckDb)[..] else {
        return fields.error("sql", "must be one query");
    };
    let query = &sql[statement.clone()];
    let counted = format!(
        "SELECT 'sql: the query returned rows' AS problem, count(*) AS failures, min(sample, {SAMPLES}) AS samples\n\
         FROM (SELECT struct_pack(*COLUMNS(*))::VARCHAR AS sample FROM (\n{query}\n))\nHAVING count(*) > 0"
    );
    Some((template.with_value(counted), template.with_value(query.into())))
}

fn checks_query(fields: &mut Fields<'_>) -> Option<Text> {
    let errors_before = fields.diagnostics.len();
    let mut row_checks = not_null_checks(fields);
    row_checks.extend(accepted_value_checks(fields));
    row_checks.extend(where_checks(fields));
    let keys = unique_keys(fields);
    let (min_rows, max_rows) = (fields.count("min_rows"), fields.count("max_rows"));
    if let (Some(min), Some(max)) = (min_rows, max_rows)
        && min > max
    {
        return fields.error("min_rows", format!("is {min}, which is more than `max_rows`"));
    }

    // A condition may name its columns by the stage that they come from.
    let input = fields.templates("input").first().map(Template::plain).filter(|name| !name.has_hole());
    let relation = match input.filter(|name| fields.has("where") && !name.value.is_empty()) {
        Some(name) => format!("input1 AS {}", readable_name(&name.value)),
        None => "input1".into(),
    };
    let bounds = [(min_rows, "min_rows", '<', "least"), (max_rows, "max_rows", '>', "most")];
    let counts = bounds.into_iter().filter_map(|(bound, key, beyond, word)| {
        let bound = bound?;
        Some(format!(
            "{{'problem': '{key}: expected at {word} {bound}, found ' || count(*), \
             'failures': if(count(*) {beyond} {bound}, abs(count(*) - {bound}), 0), 'samples': []::VARCHAR[]}}"
        ))
    });
    let rows = rows_query(&relation, &row_checks, counts.collect());
    let queries: Vec<String> = rows.into_iter().chain(keys.iter().map(|key| unique_query(key))).collect();
    if queries.is_empty() && fields.diagnostics.len() == errors_before && fields.waits_for.is_none() {
        let problem = Diagnostic::error(format!("{} checks nothing", fields.subject)).at(&fields.span);
        return fields.report(problem.hint(format!("give it one of `{}`", CHECK_KEYS.join("`, `"))));
    }

    // The pieces tell the finished query which of its values are secret.
    let pieces = CHECK_KEYS.iter().filter_map(|key| fields.value(key)).flat_map(Value::all_pieces).collect();
    let order = if queries.len() > 1 { "\nORDER BY problem" } else { "" };
    let template = Template { pieces, span: fields.span.clone() };
    (!queries.is_empty()).then(|| template.with_value(queries.join("\nUNION ALL\n") + order))
}

fn not_null_checks(fields: &mut Fields<'_>) -> Vec<RowCheck> {
    let check = |column: &Text| RowCheck {
        problem: format!("not_null: {column}"),
        fails: format!("{} IS NULL", readable_name(&column.value)),
    };
    fields.names("not_null").iter().map(check).collect()
}

fn accepted_value_checks(fields: &mut Fields<'_>) -> Vec<RowCheck> {
    let mut checks = Vec::new();
    for (column, member) in fields.map("accepted_values") {
        // NULL passes in any case, and would make `NOT IN` pass everything.
        let values = member.value.items().iter().filter(|value| !matches!(value.data, Data::Null));
        // As strings, which take the column's type.
        let literals: Option<Vec<String>> = values.map(|value| Some(string(&value.text()?))).collect();
        match literals.filter(|literals| !literals.is_empty()) {
            Some(literals) => checks.push(RowCheck {
                problem: format!("accepted_values: {column}"),
                fails: format!("{} NOT IN ({})", readable_name(&column), literals.join(", ")),
            }),
            None => {
                let problem = format!("`accepted_values` of {} must give `{column}` a list of values", fields.subject);
                fields.report::<()>(Diagnostic::error(problem).at(&member.key_span));
            }
        }
    }
    checks
}

fn where_checks(fields: &mut Fields<'_>) -> Vec<RowCheck> {
    let mut checks = Vec::new();
    for template in fields.templates("where") {
        let Some(condition) = fields.fill_sql(&template, Dialect::DuckDb) else { continue };
        match &lexer::statements(&condition.value, Dialect::DuckDb)[..] {
            [only] if has_balanced_brackets(&condition.value) => checks.push(RowCheck {
                problem: format!("where: {}", condition.to_string().split_whitespace().collect::<Vec<_>>().join(" ")),
                fails: format!("({}) IS NOT TRUE", &condition.value[only.clone()]),
            }),
            _ => {
                let problem = format!("each `where` of {} must be one condition", fields.subject);
                fields.report::<()>(Diagnostic::error(problem).at(&condition.span));
            }
        }
    }
    checks
}

fn has_balanced_brackets(sql: &str) -> bool {
    let depth = lexer::code_tokens(sql).iter().try_fold(0_usize, |depth, token| match token.text {
        "(" => Some(depth + 1),
        ")" => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

fn unique_keys(fields: &mut Fields<'_>) -> Vec<Vec<Text>> {
    let mut keys = Vec::new();
    for key in fields.value("unique").map_or(&[][..], Value::items).to_vec() {
        let columns: Option<Vec<Template>> = key.items().iter().map(Value::template).collect();
        match columns.filter(|columns| !columns.is_empty()) {
            Some(columns) => {
                keys.extend(columns.iter().map(|it| fields.unless_late(it.plain())).collect::<Option<_>>())
            }
            None => {
                fields.error::<()>("unique", "must be a list of columns, or of lists of columns");
            }
        }
    }
    keys
}

/// One aggregate for all the checks of single rows and of their count. Only a row that fails is made into text.
fn rows_query(relation: &str, checks: &[RowCheck], counts: Vec<String>) -> Option<String> {
    let numbered = || checks.iter().zip(1..);
    let flags: String =
        numbered().map(|(check, number)| format!("      {} AS fails_{number},\n", check.fails)).collect();
    let mut rows = relation.to_string();
    if !checks.is_empty() {
        rows = format!("(\n    SELECT\n{flags}      struct_pack(*COLUMNS(*)) AS whole_row\n    FROM {relation}\n  )");
    }
    if counts.is_empty() {
        // A filter lets a Parquet scan leave the other columns unread.
        let any_fails: Vec<String> = numbered().map(|(_, number)| format!("fails_{number}")).collect();
        rows += &format!(" WHERE {}", any_fails.join(" OR "));
    }
    let results = numbered().map(|(check, number)| {
        format!(
            "{{'problem': {}, 'failures': count(*) FILTER (fails_{number}), \
             'samples': min(CASE WHEN fails_{number} THEN whole_row::VARCHAR END, {SAMPLES})}}",
            string(&check.problem)
        )
    });
    let results: Vec<String> = results.chain(counts).collect();
    (!results.is_empty()).then(|| {
        format!(
            "SELECT problem, failures, samples FROM (\n  SELECT unnest([\n    {}\n  ], max_depth := 2)\n  FROM {rows}\n\
             ) WHERE failures > 0",
            results.join(",\n    ")
        )
    })
}

/// Counts the rows that share their key with another. A key that is all NULL is no key.
fn unique_query(key: &[Text]) -> String {
    let joined = |each: &dyn Fn(&Text) -> String, separator| key.iter().map(each).collect::<Vec<_>>().join(separator);
    let columns = joined(&|column| readable_name(&column.value), ", ");
    let has_value = joined(&|column| format!("{} IS NOT NULL", readable_name(&column.value)), " OR ");
    let problem = string(&format!("unique: {}", joined(&Text::to_string, ", ")));
    format!(
        "SELECT {problem} AS problem, sum(copies)::BIGINT AS failures, \
         min(repeated || ' in ' || copies || ' rows', {SAMPLES}) AS samples FROM (\n  \
         SELECT struct_pack({columns})::VARCHAR AS repeated, count(*) AS copies\n  \
         FROM input1 WHERE {has_value} GROUP BY {columns} HAVING count(*) > 1\n) HAVING count(*) > 0"
    )
}
