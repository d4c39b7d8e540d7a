//! The files, tables and databases that a stage reads and writes.

use std::collections::HashSet;
use std::path::Path;

use super::{Entry, Location, LocationKind, Mode, Role};
use crate::ir::file::{WriteMode, is_url, local_path};
use crate::ir::graph::{Node, Resource, Statement, Work};
use crate::ir::jdbc::{Effect, Jdbc, Task};
use crate::ir::job::Kind;
use crate::review::subject::Subject;
use crate::source::normalize;
use crate::sql::lexer::{TokenKind, code_tokens};
use crate::sql::statement;

/// Adds those of one of the stage's nodes. `database` is the job's own.
pub fn add(entry: &mut Entry, node: &Node, subject: &Subject, database: Option<&String>, temporary: &HashSet<String>) {
    let located = |resource: &Resource| match resource {
        Resource::File(path) => Some(file(&subject.shown(path))),
        Resource::Object(name) if !temporary.contains(name) && name != "getvariable" => {
            Some(table(subject.shown(name), database))
        }
        _ => None,
    };
    let option = |key: &str| entry.option(key).map(String::from);
    let (reads, writes, mode) = match (&node.work, &node.stage.kind) {
        (Work::Loop(_), _) => return,
        (_, Kind::File(it)) => {
            let replaces = if it.is_partitioned() { Mode::OverwritePartitions } else { Mode::Overwrite };
            let target = file(&subject.shown(&it.path.to_string()));
            let merged = option("merge_path").map(|glob| file(&glob));
            (Vec::from_iter(merged), vec![target], Some(if it.append { Mode::Append } else { replaces }))
        }
        (_, Kind::Table(it)) => (vec![], vec![table(subject.shown(&it.name.join(".")), database)], mode(&it.mode)),
        (_, Kind::Jdbc(jdbc)) => of_jdbc(jdbc, subject),
        (_, Kind::Deferred(_)) if entry.role == Role::Write => {
            let named = option("table").map(|name| table(name, option("url").as_ref().or(database)));
            (vec![], Vec::from_iter(named.or(option("path").map(|path| file(&path)))), written_mode(entry))
        }
        (work, _) => {
            let lasts =
                matches!(work, Work::Statement(statement) if !statement.session_only && !makes_a_macro(statement));
            let writes = node.access.writes.iter().filter(|_| lasts).filter_map(located);
            // `COPY` may write a file or a folder, and is recorded as the second.
            let writes = writes.map(|it| Location { name: it.name.trim_end_matches("/**").into(), ..it });
            (node.access.reads.iter().filter_map(located).collect(), writes.collect(), None)
        }
    };
    entry.mode = mode;
    for (known, found) in [(&mut entry.reads, reads), (&mut entry.writes, writes)] {
        found.into_iter().for_each(|location| known.extend((!known.contains(&location)).then_some(location)));
    }
}

pub fn makes_a_macro(statement: &Statement) -> bool {
    statement::is_about(&code_tokens(statement.text()), &["macro", "function"])
}

/// The mode of a stage that is not analysed, where its keys show it.
fn written_mode(entry: &Entry) -> Option<Mode> {
    let option = |key: &str| entry.options.get(key).map(|value| value.as_str().unwrap_or_default());
    match (&entry.r#type[..], option("append"), option("mode")) {
        ("file", None, _) if option("partition_by").is_some() => Some(Mode::OverwritePartitions),
        ("file", None, _) | (_, _, Some("replace")) => Some(Mode::Overwrite),
        (_, Some("true"), _) | (_, None, None) => Some(Mode::Append),
        (_, _, Some("upsert")) => Some(Mode::Upsert),
        _ => None,
    }
}

fn of_jdbc(jdbc: &Jdbc, subject: &Subject) -> (Vec<Location>, Vec<Location>, Option<Mode>) {
    let url = subject.shown(&jdbc.url.to_string());
    let in_database = |name: String| table(subject.shown(&name), Some(&url));
    let whole = || Location { kind: LocationKind::Database, name: url.clone(), database: None };
    let (statements, mut writes, mut mode) = (&mut Vec::from_iter(&jdbc.pre_statements), Vec::new(), None);
    match &jdbc.task {
        Task::Query(statement) | Task::ForEachRow(statement) => statements.push(statement),
        Task::Run(all) => statements.extend(all),
        Task::Table(target) => (writes, mode) = (vec![in_database(target.table.to_string())], self::mode(&target.mode)),
    }
    let mut reads = Vec::new();
    for statement in statements {
        let mut targets = Vec::new();
        if statement.effect != Effect::None {
            let written = statement::effects(&statement.sql.value).writes.into_iter();
            targets.extend(written.filter_map(|it| if let Resource::Object(name) = it { Some(name) } else { None }));
            writes.extend(targets.iter().cloned().map(in_database).chain(targets.is_empty().then(whole)));
        }
        let is_target = |name: &String| targets.iter().any(|it| name.rsplit('.').next() == Some(it));
        reads.extend(tables_read(&statement.sql.value).into_iter().filter(|it| !is_target(it)).map(in_database));
    }
    if reads.is_empty() && jdbc.is_query() {
        reads.push(whole());
    }
    (reads, writes, mode)
}

/// The names after `FROM` and `JOIN`, and in a `FROM` list. Another database's SQL has no tree to ask.
fn tables_read(sql: &str) -> Vec<String> {
    const ENDS_FROM: [&str; 9] = ["where", "group", "order", "having", "limit", "window", "set", "returning", "select"];
    let tokens = code_tokens(sql);
    let is = |at: usize, word: &str| tokens.get(at).is_some_and(|token| token.is(word));
    let name = |at: usize| tokens.get(at).filter(|token| !token.is_string()).and_then(|token| token.content());
    let is_cte = |table: &str| (0..tokens.len()).any(|at| is(at, table) && is(at + 1, "as") && is(at + 2, "("));
    // For each open bracket: whether it holds a query, and whether that is at its FROM clause.
    let (mut levels, mut tables) = (vec![(true, false)], Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "(" => levels.push((false, false)),
            ")" if levels.len() > 1 => drop(levels.pop()),
            _ => {}
        }
        let Some((is_query, in_from)) = levels.last_mut() else { continue };
        *is_query |= token.is("select");
        let opens = *is_query && token.is_any(&["from", "join"]) && !is(at.wrapping_sub(1), "distinct");
        *in_from = opens || *in_from && !(token.kind == TokenKind::Word && token.is_any(&ENDS_FROM));
        if opens || *in_from && token.is(",") {
            let last = (at + 1..).step_by(2).find(|&part| !is(part + 1, ".")).unwrap_or(at);
            let parts: Option<Vec<String>> = (at + 1..=last).step_by(2).map(name).collect();
            let table = parts.map(|parts| parts.join(".").to_lowercase());
            tables.extend(table.filter(|table| !is(last + 1, "(") && table != "lateral" && !is_cte(table)));
        }
    }
    tables
}

fn mode(mode: &WriteMode) -> Option<Mode> {
    Some(match mode {
        WriteMode::Append => Mode::Append,
        WriteMode::Replace => Mode::Overwrite,
        WriteMode::Upsert(_) => Mode::Upsert,
    })
}

fn file(path: &str) -> Location {
    let is_plain = !is_url(path) && !path.contains("..");
    let name = if is_plain { normalize(Path::new(local_path(path))).display().to_string() } else { path.into() };
    Location { kind: LocationKind::File, name, database: None }
}

fn table(name: String, database: Option<&String>) -> Location {
    Location { kind: LocationKind::Table, name, database: database.cloned() }
}

#[cfg(test)]
mod tests {
    use super::tables_read;

    #[test]
    fn finds_the_tables_of_a_query() {
        for (sql, expected) in [
            ("select a, b from crm.Accounts x, `plans` join c on 1 = 1 order by a, b", "crm.accounts plans c"),
            ("select extract(year from day), a is distinct from b from (select 1 from t) s, u", "t u"),
            ("with recent as (select * from orders) select * from recent, generate_series(1, 2)", "orders"),
        ] {
            assert_eq!(tables_read(sql).join(" "), expected, "{sql}");
        }
    }
}
