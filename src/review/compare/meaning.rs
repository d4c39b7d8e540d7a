//! Whether two versions of a stage's code mean the same. In doubt they do not.

use std::collections::HashMap;

use crate::ir::hole::show_holes;
use crate::ir::host::Host;
use crate::ir::jdbc::{Jdbc, Task};
use crate::ir::job::{Kind, Stage};
use crate::ir::tree::Tree;
use crate::lower::jdbc::url;
use crate::review::outline::Entry;
use crate::sql::foreign::dialect_of;
use crate::sql::lexer::{self, Dialect, Token, TokenKind};
use crate::sql::quote::RESERVED;

/// The fields of a tree that hold names, in which DuckDB ignores case.
const NAME_FIELDS: [&str; 10] = [
    "column_names",
    "alias",
    "table_name",
    "schema_name",
    "catalog_name",
    "function_name",
    "using_columns",
    "relation_name",
    "type_name",
    "name",
];

/// The keywords of statements, and the types, that are not reserved.
const OTHER_KEYWORDS: &str = "\
    add alter analyze attach begin between bigint boolean by call cascade char commit conflict copy cross current_date \
    current_timestamp database date day decimal delete delimiter detach double drop duplicate escape exclude exists \
    first float format full function header hour if ignore ilike index inner insert install int integer interval is \
    join key last left like load macro matched merge minute month natural nothing nulls numeric outer over partition \
    pragma real recursive rename replace reset right rollback rows schema second sequence set smallint temp temporary \
    text time timestamp transaction truncate type update use vacuum values varchar variable view year";

/// The lower-case names of renamed stages, from old to new.
pub type Renames = HashMap<String, String>;

#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub entry: &'a Entry,
    /// Only for a stage that is one query.
    pub tree: Option<&'a Tree>,
}

pub fn has_same_code(before: Version<'_>, after: Version<'_>, renames: &Renames) -> bool {
    let none = Renames::new();
    match (&before.entry.stage.kind, &after.entry.stage.kind) {
        (Kind::Sql(old), Kind::Sql(new)) if after.entry.r#type == "sql" => {
            let (old, new) = (&old.text.value, &new.text.value);
            let Some((old_tree, new_tree)) = before.tree.zip(after.tree) else {
                return words(old, Dialect::DuckDb, Case::Keywords, renames)
                    == words(new, Dialect::DuckDb, Case::Keywords, &none);
            };
            let (old, new) =
                (words(old, Dialect::DuckDb, Case::All, renames), words(new, Dialect::DuckDb, Case::All, &none));
            let is_same_query = old == new || is_same_tree(old_tree, new_tree);
            is_same_query && cased_names(old_tree) == cased_names(new_tree)
        }
        (Kind::Jdbc(old), Kind::Jdbc(new)) => statements(old) == statements(new),
        _ => signature(before.entry, renames) == signature(after.entry, &none),
    }
}

/// The code as it is shown, without its layout.
pub fn signature(entry: &Entry, renames: &Renames) -> Vec<String> {
    let code = entry.code.as_deref().unwrap_or_default();
    match &entry.r#type[..] {
        "assert" => words(code, Dialect::DuckDb, Case::All, renames),
        "sql" | "jdbc" => words(code, Dialect::DuckDb, Case::Keywords, renames),
        "shell" | "python" => script_lines(code),
        _ => vec![code.into()],
    }
}

/// The tokens of a condition or of a piece of SQL, as one string.
pub fn condensed(sql: &str) -> String {
    words(sql, Dialect::DuckDb, Case::All, &Renames::new()).join(" ")
}

/// What a stage holds that a plan masks or does not show.
pub fn hidden_values(stage: &Stage) -> Vec<String> {
    let param = |param: &crate::ir::host::Param| {
        let mut json = serde_json::Value::Object(param.0.clone());
        json.sort_all_objects();
        vec![json.to_string()]
    };
    let values = match &stage.kind {
        Kind::Jdbc(jdbc) => {
            [Some(&jdbc.url), jdbc.password.as_ref()].into_iter().flatten().map(|it| it.value.clone()).collect()
        }
        Kind::Host(Host::Plugin(plugin)) => param(&plugin.param),
        Kind::Host(Host::PythonPlugin(plugin)) => param(&plugin.param),
        Kind::Host(Host::Python { script, .. }) => {
            script_lines(&script.value).iter().map(|it| it.trim().into()).collect()
        }
        Kind::Host(Host::Shell(shell)) => script_lines(&shell.script.value).iter().map(|it| it.trim().into()).collect(),
        Kind::File(file) => match &file.source {
            crate::ir::file::FileSource::Content(content) => vec![content.value.clone()],
            _ => Vec::new(),
        },
        Kind::Deferred(deferred) => {
            let mut words = words(&deferred.text, Dialect::DuckDb, Case::All, &Renames::new());
            words.sort();
            words
        }
        _ => Vec::new(),
    };
    values.iter().map(|value| show_holes(value)).collect()
}

/// Ignores places, and the case of names.
pub fn is_same_tree(first: &Tree, second: &Tree) -> bool {
    is_same_field("", first, second)
}

fn is_same_field(field: &str, first: &Tree, second: &Tree) -> bool {
    fn meaningful(tree: &Tree) -> impl Iterator<Item = &(&'static str, Tree)> {
        tree.fields().iter().filter(|(name, _)| !name.starts_with("query_location"))
    }
    match (first, second) {
        (Tree::Text(a), Tree::Text(b)) if NAME_FIELDS.contains(&field) && !a.contains(['.', '/']) => {
            a.eq_ignore_ascii_case(b)
        }
        (Tree::List(a), Tree::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_field(field, a, b))
        }
        (Tree::Fields(_), Tree::Fields(_)) => {
            meaningful(first).count() == meaningful(second).count()
                && meaningful(first).all(|(name, value)| is_same_field(name, value, &second[*name]))
        }
        _ => first == second,
    }
}

/// The names whose case may show in a column's name, or picks a file.
fn cased_names(tree: &Tree) -> Vec<&str> {
    let mut names = Vec::new();
    tree.walk(&mut |node| {
        if !node.class().is_empty() {
            names.push(node["alias"].text());
        }
        names.extend(node["column_name_alias"].texts().into_iter().chain(node["aliases"].texts()));
        names.extend(node["rename_list"].items().iter().map(|rename| rename["value"].text()));
        names.extend(node["arguments"].items().iter().map(|argument| argument["name"].text()));
        if ["csv", "tsv", "parquet", "json", "jsonl"].contains(&node["table_name"].text()) {
            names.push(node["schema_name"].text());
        }
        // With no alias, an expression's own text names its column.
        for item in node["select_list"].items().iter().filter(|it| !it["alias"].exists() && it.class() != "COLUMN_REF")
        {
            item.walk(&mut |inner| names.extend(inner["column_names"].texts()));
        }
    });
    names.retain(|name| !name.is_empty());
    names
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    All,
    /// Only in keywords and functions is case known not to matter.
    Keywords,
}

fn words(sql: &str, dialect: Dialect, case: Case, renames: &Renames) -> Vec<String> {
    let sql = show_holes(sql);
    let is_hint =
        |token: &Token<'_>| dialect != Dialect::DuckDb && ["/*!", "/*+"].iter().any(|it| token.text.starts_with(it));
    let mut tokens: Vec<Token<'_>> = lexer::tokens(&sql, dialect).filter(|it| it.is_code() || is_hint(it)).collect();
    while tokens.pop_if(|last| last.is(";")).is_some() {}
    let is = |at: usize, any: &[&str]| tokens.get(at).is_some_and(|token| token.is_any(any));
    let word = |(at, token): (usize, &Token<'_>)| {
        if token.kind != TokenKind::Word {
            return token.text.to_string();
        }
        let (lower, previous) = (token.text.to_ascii_lowercase(), at.wrapping_sub(1));
        if let Some(renamed) = renames.get(&lower).filter(|_| is(previous, &["from", "join"]) || is(at + 1, &["."])) {
            return renamed.clone();
        }
        let is_alias =
            is(previous, &["as"]) && !is(at + 1, &[")"]) && !token.is_any(&["select", "from", "with", "values"]);
        let is_keyword =
            || [RESERVED, OTHER_KEYWORDS].iter().flat_map(|all| all.split_ascii_whitespace()).any(|it| token.is(it));
        if case == Case::All || is(at + 1, &["("]) || !is_alias && is_keyword() { lower } else { token.text.into() }
    };
    tokens.iter().enumerate().map(word).collect()
}

fn statements(jdbc: &Jdbc) -> Vec<Vec<String>> {
    let dialect = url::scheme(&jdbc.url.value).map_or(Dialect::Standard, |scheme| dialect_of(&scheme));
    let case = if dialect == Dialect::Postgres { Case::All } else { Case::Keywords };
    let own = match &jdbc.task {
        Task::Query(only) | Task::ForEachRow(only) => std::slice::from_ref(only),
        Task::Run(all) => all,
        Task::Table(_) => &[],
    };
    jdbc.pre_statements.iter().chain(own).map(|it| words(&it.sql.value, dialect, case, &Renames::new())).collect()
}

/// Without blank lines and lines of comment, unless those may be inside a string.
fn script_lines(script: &str) -> Vec<String> {
    let is_layout = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let may_open_a_string = |line: &str| {
        ['\'', '"'].iter().any(|&quote| line.matches(quote).count() % 2 == 1)
            || line.contains("<<")
            || line.ends_with('\\')
    };
    let is_plain = !script.lines().filter(|line| !is_layout(line)).any(may_open_a_string);
    script.trim().lines().filter(|line| !is_plain || !is_layout(line)).map(String::from).collect()
}
