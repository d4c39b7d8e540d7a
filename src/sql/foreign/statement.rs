//! Splits another database's SQL into statements, and tells what each one does.

use crate::ir::jdbc::Effect;
use crate::sql::lexer::{self, Dialect, Token};

const DEFINITIONS: [&str; 8] = ["create", "drop", "alter", "rename", "truncate", "grant", "revoke", "comment"];

/// How the database of a URL's scheme quotes text.
pub fn dialect_of(scheme: &str) -> Dialect {
    match scheme {
        "postgresql" | "postgres" => Dialect::Postgres,
        "mysql" | "mariadb" | "tidb" | "oceanbase" | "singlestore" => Dialect::MySql,
        // A backslash escapes in the strings of these too.
        "clickhouse" | "ch" => Dialect::MySql,
        "snowflake" | "redshift" => Dialect::Warehouse,
        "hive2" | "spark" | "databricks" | "impala" | "bigquery" => Dialect::Spark,
        "sqlite" => Dialect::Sqlite,
        _ => Dialect::Standard,
    }
}

/// The statements of a text. From one that may hold semicolons of its own, such as a trigger, the rest stays whole.
pub fn split(sql: &str, dialect: Dialect) -> Vec<&str> {
    // MySQL runs what stands in these comments.
    if dialect == Dialect::MySql && sql.contains("/*!") {
        return vec![sql];
    }
    let mut statements = Vec::new();
    for range in lexer::statements(sql, dialect) {
        let words = code(&sql[range.clone()], dialect);
        let starts_with = |openers: &[&str]| words.first().is_some_and(|first| first.is_any(openers));
        let has_body = words.len() > 1 && words.iter().any(|word| word.is_any(&["begin", "package", "$"]));
        if has_body && starts_with(&["create", "alter", "begin"]) || starts_with(&["declare"]) {
            statements.push(&sql[range.start..]);
            break;
        }
        statements.push(&sql[range]);
    }
    statements
}

pub fn effect(sql: &str, dialect: Dialect) -> Effect {
    let words = code(sql, dialect);
    let at = |index: usize, any: &[&str]| words.get(index).is_some_and(|word| word.is_any(any));
    let mentions = |any: &[&str]| words.iter().any(|word| word.is_any(any));
    let is_temporary = (1..4).any(|index| at(index, &["temp", "temporary"]) && at(index + 1, &["table", "view"]));
    let commits = match dialect {
        Dialect::Postgres => {
            at(0, &["vacuum"])
                || at(0, &["create", "drop", "alter"]) && at(1, &["database", "tablespace", "system"])
                || at(0, &["create", "drop", "reindex"]) && mentions(&["concurrently"])
        }
        Dialect::Sqlite => at(0, &["vacuum"]) || at(0, &["pragma"]) && mentions(&["journal_mode"]),
        _ => {
            at(0, &DEFINITIONS) && !is_temporary || at(0, &["lock", "unlock", "analyze", "optimize", "repair", "flush"])
        }
    };
    // `insert(` and `replace(` are string functions.
    let writes = (0..words.len())
        .any(|index| at(index, &["insert", "update", "delete", "merge", "into"]) && !at(index + 1, &["("]));
    let reads = at(0, &["select", "with", "values", "table", "show", "explain", "describe", "desc", "("]) && !writes;
    let is_local = at(0, &["set", "reset", "use", "attach", "pragma"]) && !at(1, &["global", "persist"])
        || at(0, &["alter"]) && at(1, &["session"])
        || at(0, &["create", "drop"]) && is_temporary;
    match () {
        () if at(0, &["alter"]) && is_local => Effect::None,
        () if commits || at(0, &["commit", "end"]) => Effect::Commits,
        () if reads || is_local => Effect::None,
        () => Effect::Writes,
    }
}

/// Whether a statement may create or drop a table.
pub fn defines(sql: &str, dialect: Dialect) -> bool {
    code(sql, dialect).first().is_some_and(|first| first.is_any(&["create", "drop", "alter", "rename", "do"]))
}

/// The text around a statement's `?` marks: one piece more than there are marks. PostgreSQL's `??` gives a `?`.
pub fn split_at_marks(sql: &str, dialect: Dialect) -> Vec<String> {
    let (mut pieces, mut piece) = (Vec::new(), String::new());
    let mut tokens = lexer::tokens(sql, dialect).peekable();
    while let Some(token) = tokens.next() {
        let is_escaped = token.is("?") && dialect == Dialect::Postgres && tokens.next_if(|it| it.is("?")).is_some();
        if token.is("?") && !is_escaped {
            pieces.push(std::mem::take(&mut piece));
        } else {
            piece += token.text;
        }
    }
    pieces.push(piece);
    pieces
}

pub(super) fn code(sql: &str, dialect: Dialect) -> Vec<Token<'_>> {
    lexer::tokens(sql, dialect).filter(Token::is_code).collect()
}
