//! What a statement that is no query does, as far as its first words tell.

use std::ops::Range;

use super::lexer::{Token, code_tokens, top_level};
use crate::ir::graph::Resource;

const CHANGES_ROWS: [&str; 4] = ["insert", "update", "delete", "merge"];

#[derive(Debug, Default)]
pub struct Effects {
    pub writes: Vec<Resource>,
    pub creates: Option<Created>,
    /// The part that CTEs can stand before.
    pub takes_ctes: Option<Range<usize>>,
    /// Where it lasts.
    pub reach: Reach,
    /// Afterwards a name may mean a table that the job's text does not show.
    pub opens_catalog: bool,
    /// Where the name of its target stands, which is no read.
    pub target: Range<usize>,
}

#[derive(Debug)]
pub struct Created {
    pub name: String,
    /// A view or macro: its SQL is run by whatever names it later.
    pub is_definition: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reach {
    Session,
    /// The database that its target is in, which may be the one in memory.
    Database,
    #[default]
    Outside,
}

impl Effects {
    /// A query that is not its stage's last statement runs for what its functions do.
    pub fn of_a_query(sql: &str) -> Self {
        Self { reach: Reach::Session, takes_ctes: Some(0..sql.len()), ..Self::default() }
    }
}

/// Whether SQL that DuckDB gives no tree of is a query all the same, as one with a dynamic `PIVOT` is.
pub fn is_query(sql: &str) -> bool {
    let tokens = code_tokens(sql);
    tokens
        .first()
        .is_some_and(|first| first.is_any(&["select", "from", "with", "pivot", "pivot_wider", "unpivot", "("]))
        && !top_level(&tokens).any(|(_, token)| token.is_any(&CHANGES_ROWS))
}

pub fn effects(sql: &str) -> Effects {
    let tokens = code_tokens(sql);
    let verb = match tokens.first() {
        Some(first) if first.is("with") => {
            top_level(&tokens).find(|(_, it)| it.is_any(&CHANGES_ROWS)).map(|(at, _)| at)
        }
        _ => Some(0),
    };
    let unknown = Effects { writes: vec![Resource::Anything], opens_catalog: true, ..Effects::default() };
    let Some((verb, rest)) = verb.and_then(|at| Some((at, tokens.get(at..).filter(|rest| !rest.is_empty())?))) else {
        return unknown;
    };
    let session = Effects { reach: Reach::Session, ..Effects::default() };
    let has = |words: &[&str]| rest.iter().take(4).any(|token| token.is_any(words));
    match rest[0].text.to_ascii_lowercase().as_str() {
        "insert" | "update" | "delete" | "merge" => {
            Effects { takes_ctes: (verb == 0).then_some(0..sql.len()), ..on_target(rest) }
        }
        "alter" if rest.iter().any(|token| token.is("rename")) => Effects { reach: Reach::Database, ..unknown },
        "create" | "drop" if is_about(rest, &["secret"]) => {
            if has(&["persistent"]) {
                Effects::default()
            } else {
                session
            }
        }
        "drop" if is_about(rest, &["schema"]) || rest.iter().any(|it| it.is("cascade")) => {
            Effects { reach: Reach::Database, ..unknown }
        }
        "truncate" | "drop" | "alter" | "comment" => on_target(rest),
        "create" => create(sql, rest),
        "copy" => copy(rest).unwrap_or(unknown),
        "set" | "reset" if has(&["variable"]) => {
            Effects { writes: vec![Resource::Object("getvariable".into())], ..session }
        }
        "set" | "reset" | "pragma" if has(&["search_path", "schema", "file_search_path"]) => {
            Effects { reach: Reach::Session, ..unknown }
        }
        "use" | "detach" | "rollback" | "abort" => {
            Effects { writes: vec![Resource::AnyObject], opens_catalog: true, ..session }
        }
        "attach" | "load" => Effects { opens_catalog: true, ..session },
        "set" | "reset" | "pragma" | "begin" | "start" | "commit" | "end" | "install" | "prepare" | "deallocate" => {
            session
        }
        "checkpoint" | "force" | "analyze" | "vacuum" => Effects { reach: Reach::Database, ..session },
        _ => unknown,
    }
}

/// Whether it is a `CREATE` or `DROP` of one of these kinds of thing.
pub fn is_about(tokens: &[Token<'_>], kinds: &[&str]) -> bool {
    let kind = tokens.iter().skip(1).find(|it| !it.is_any(&["or", "replace", "temp", "temporary", "persistent"]));
    tokens.first().is_some_and(|verb| verb.is_any(&["create", "drop"])) && kind.is_some_and(|kind| kind.is_any(kinds))
}

/// The last part of the first name after the statement's keywords, and the bytes of that whole name.
fn target(tokens: &[Token<'_>]) -> Option<(String, Range<usize>)> {
    const KEYWORDS: [&str; 22] = [
        "or",
        "replace",
        "ignore",
        "into",
        "from",
        "temp",
        "temporary",
        "table",
        "view",
        "macro",
        "function",
        "sequence",
        "type",
        "schema",
        "unique",
        "index",
        "recursive",
        "if",
        "not",
        "exists",
        "on",
        "column",
    ];
    // A keyword that ends the list is itself the name, as in `insert into sequence values (1)`.
    let ends_list = |at: usize| {
        tokens.get(at + 1).is_none_or(|next| next.is_any(&["(", ".", "as", "values", "select", "set", "where"]))
    };
    let start = (1..tokens.len()).find(|&at| !tokens[at].is_any(&KEYWORDS) || ends_list(at))?;
    let mut end = start;
    while tokens.get(end + 1).is_some_and(|token| token.is(".")) && end + 2 < tokens.len() {
        end += 2;
    }
    Some((tokens[end].content()?.to_ascii_lowercase(), tokens[start].start..tokens[end].range().end))
}

fn on_target(tokens: &[Token<'_>]) -> Effects {
    let Some((name, target)) = target(tokens) else {
        return Effects { writes: vec![Resource::Anything], ..Effects::default() };
    };
    Effects { writes: vec![Resource::Object(name)], reach: Reach::Database, target, ..Effects::default() }
}

fn create(sql: &str, tokens: &[Token<'_>]) -> Effects {
    let mut effects = on_target(tokens);
    let has = |words: &[&str]| tokens.iter().any(|token| token.start < effects.target.start && token.is_any(words));
    let query = top_level(tokens).find(|(_, token)| token.is("as")).and_then(|(at, _)| tokens.get(at + 1));
    let ends_with_data =
        tokens.len() > 3 && tokens[tokens.len() - 1].is("data") && tokens[tokens.len() - 2].is_any(&["with", "no"]);
    let takes_ctes = query.filter(|_| has(&["table"]) && !ends_with_data).map(|query| query.start..sql.len());
    let (is_definition, is_temporary) = (has(&["view", "macro", "function"]), has(&["temp", "temporary"]));
    if let [Resource::Object(name)] = &effects.writes[..] {
        effects.creates = Some(Created { name: name.clone(), is_definition });
    }
    Effects { takes_ctes, reach: if is_temporary { Reach::Session } else { effects.reach }, ..effects }
}

fn copy(tokens: &[Token<'_>]) -> Option<Effects> {
    let (direction, _) = top_level(tokens).find(|(at, token)| *at > 1 && token.is_any(&["to", "from"]))?;
    if tokens[direction].is("from") {
        return Some(on_target(tokens));
    }
    let path = tokens.get(direction + 1).filter(|path| path.is_string())?.content()?;
    let has_query = tokens[1].is("(") && tokens[direction - 1].is(")");
    Some(Effects {
        writes: vec![Resource::File(format!("{path}/**"))],
        takes_ctes: has_query.then(|| tokens[1].range().end..tokens[direction - 1].start),
        target: tokens[direction + 1].range(),
        ..Effects::default()
    })
}
