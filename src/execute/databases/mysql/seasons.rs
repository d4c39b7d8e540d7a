//! Finds SQL in which MySQL turns an instant into a wall clock's time, or back. That takes the session's time zone.

use crate::sql::foreign::{PlainInsert, defines};
use crate::sql::lexer::{Dialect, Token, TokenKind, tokens};

const THE_PRESENT: &[&str] = &["now", "current_timestamp"];

pub fn code(sql: &str) -> Vec<Token<'_>> {
    tokens(sql, Dialect::MySql).filter(Token::is_code).collect()
}

pub fn name(token: &Token<'_>) -> Option<String> {
    token.content().filter(|_| !token.is_string())
}

/// The function or column that converts. `columns` are the `TIMESTAMP` columns of the tables that the SQL names.
pub fn conversion(sql: &str, columns: &[String]) -> Option<String> {
    let code = code(sql);
    let has = |words: &[&str]| code.iter().any(|token| token.is_any(words));
    let is_a_call = |call: &&[Token<'_>]| call[0].is_any(&["from_unixtime", "unix_timestamp"]) && !call[2].is(")");
    if let Some(call) = code.windows(3).find(is_a_call) {
        return Some(call[0].text.into());
    }
    let is_column = |name: &String| columns.iter().any(|column| column.eq_ignore_ascii_case(name));
    let named_in = |code: &[Token<'_>], only_selects: bool| {
        let uses = (0..code.len()).filter(|&at| !is_passed_on(code, at, only_selects));
        uses.filter_map(|at| name(&code[at])).find(is_column)
    };
    match PlainInsert::parse(sql, Dialect::MySql) {
        // What a mark gives, ulc converts.
        Some(insert) => {
            let is_given = |value: &&str| *value == "?" || self::code(value)[0].is_any(THE_PRESENT);
            let mut computed = insert.values.iter().enumerate().filter(|(_, value)| !is_given(value));
            let written = |(at, _)| insert.columns.get(at).or(columns.first()).cloned().filter(is_column);
            computed.find_map(written).or_else(|| named_in(&self::code(insert.tail), false))
        }
        None if defines(sql, Dialect::MySql) && !has(&["select"]) => None,
        None => {
            let mixes_columns = has(&["into", "union", "except", "intersect"]);
            let only_selects = code.first()?.is("select") && !mixes_columns && !has(&["having"]);
            let unnamed = columns.first().filter(|_| mixes_columns && takes_columns_by_position(&code));
            named_in(&code, only_selects).or(unnamed.cloned())
        }
    }
}

fn takes_columns_by_position(code: &[Token<'_>]) -> bool {
    let has_a_star = code.windows(2).any(|pair| pair[0].is_any(&["select", "distinct", ",", "."]) && pair[1].is("*"));
    let after_table = code.iter().find(|token| token.is_any(&["(", "select", "values", "set"]));
    let writes = code[0].is_any(&["insert", "replace"]);
    has_a_star || writes && after_table.is_some_and(|token| token.is_any(&["select", "values"]))
}

/// Whether the column at this token is only returned, sorted by, tested for NULL, or set or compared to the present.
fn is_passed_on(code: &[Token<'_>], at: usize, only_selects: bool) -> bool {
    let (mut before, mut after) = (&code[..at], &code[at + 1..]);
    while let [rest @ .., _, dot] = before
        && dot.is(".")
    {
        before = rest;
    }
    if let ([rest @ .., function, open], [close, more @ ..]) = (before, after)
        && open.is("(")
        && close.is(")")
    {
        if function.is_any(&["count", "values"]) {
            return true;
        } else if function.is_any(&["min", "max"]) {
            (before, after) = (rest, more);
        }
    }
    let follows = |words: &[&str]| before.last().is_some_and(|token| token.is_any(words));
    let precedes = |words: &[&str]| after.first().is_none_or(|token| token.is_any(words));
    let has_bare_alias =
        matches!(after, [alias, end, ..] if alias.kind != TokenKind::Symbol && end.is_any(&[",", "from"]));
    let is_outermost = before.iter().filter(|it| it.is("(")).count() == before.iter().filter(|it| it.is(")")).count();
    let is_returned = only_selects
        && is_outermost
        && follows(&["select", "distinct", ","])
        && (precedes(&[",", "from", "as", "asc", "desc", "limit"]) || has_bare_alias);
    let operand = after.iter().find(|token| !token.is_any(&["<", "=", ">"]));
    is_returned
        || follows(&["as"])
        || follows(&["by"]) && precedes(&[",", ")", "asc", "desc", "limit"])
        || operand.is_some_and(|token| token.is_any(THE_PRESENT) || token.is_any(&["is", "values"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sql_that_computes_with_an_instant_is_found() {
        let found = |sql: &str| conversion(sql, &["ts".into()]);
        for sql in [
            "select * from t",
            "select t.ts, `ts` b, max(ts) as ts, count(ts) from t where ts is not null or ts >= now() order by ts",
            "select row_number() over (partition by id order by ts desc), unix_timestamp(), 'ts' from t",
            "insert into t (id, ts, s) values (?, ?, 'x') on duplicate key update ts = values(ts)",
            "replace into t values (?, now())",
            "insert into u (id) select id from t",
            "update t set ts = now() where id = 1",
            "create table t (ts timestamp)",
        ] {
            assert_eq!(found(sql), None, "{sql}");
        }
        for sql in [
            "select date(ts), 'x' as time_zone from t",
            "select 1 from t where t.ts > '2024-07-01'",
            "select greatest(a, ts, b) from t",
            "select ts as x from t having x > '2024-07-01'",
            "select ts from t union all select dt from u",
            "select * from t union all select * from u",
            "insert into u select * from t",
            "insert into u (id, dt) select id, ts from t",
            "insert into t select 1, dt from u",
            "insert into t values (5, '2024-07-01')",
            "insert into t (id, ts) values (?, concat(?, ' 00:00'))",
            "update t set ts = ?",
        ] {
            assert_eq!(found(sql).as_deref(), Some("ts"), "{sql}");
        }
        assert_eq!(found("select from_unixtime(0)").as_deref(), Some("from_unixtime"));
    }
}
