//! The `jdbc` stage.

pub mod mysql_url;
pub mod mysql_zone;
pub mod postgres_url;
pub mod sqlite_url;
pub mod url;

use super::fields::Fields;
use super::keys::{Key, KeyShape, StageType};
use super::table::{KEY, MODE, write_mode};
use crate::diagnostic::Diagnostic;
use crate::ir::hole::has_hole;
use crate::ir::jdbc::{Database, Effect, Jdbc, Statement, Target, Task};
use crate::ir::job::Kind;
use crate::ir::template::{Template, Text};
use crate::sql::foreign;
use crate::sql::lexer::{self, Dialect};

pub const JDBC: StageType = StageType {
    name: "jdbc",
    help: "Reads from or writes to a database.",
    keys: &[
        Key::required("url", KeyShape::Text, "The database's address, such as jdbc:postgresql://host/name."),
        Key::optional("driver", KeyShape::Text, "The JDBC driver's class, where the URL does not tell."),
        Key::optional("user", KeyShape::Text, "The user to connect as."),
        Key::optional("password", KeyShape::Text, "The user's password."),
        Key::optional("jars", KeyShape::Texts, "Paths or globs of the JDBC driver's jars."),
        Key::optional("pre_statement", KeyShape::Texts, "Statements to run first, on the same connection."),
        Key::optional("query", KeyShape::Text, "A query whose rows are the stage's result."),
        Key::optional("statement", KeyShape::Text, "SQL to run once, or for each row of `input`, bound to `?`."),
        Key::optional("table", KeyShape::Text, "The table to write `input` to."),
        Key::optional("input", KeyShape::Texts, "The stage whose rows are written."),
        MODE,
        KEY,
        Key::optional("jdbc.fetchsize", KeyShape::Any, "Rows that a JVM driver fetches at once."),
        Key::optional("jdbc.batchsize", KeyShape::Count, "Rows that are sent at once. The default is 1000."),
        Key::optional("jdbc.autocommit", KeyShape::Flag, "Whether each statement and row is kept by itself."),
    ],
    lower,
};

/// The drivers whose databases ulc speaks to itself.
const NATIVE_DRIVERS: [&str; 6] = [
    "org.postgresql.Driver",
    "com.mysql.jdbc.Driver",
    "com.mysql.cj.jdbc.Driver",
    "org.gjt.mm.mysql.Driver",
    "org.mariadb.jdbc.Driver",
    "org.sqlite.JDBC",
];

/// How values are written into a database's SQL.
#[derive(Clone, Copy)]
struct Language<'a> {
    dialect: Dialect,
    /// The time zone that a MySQL URL names.
    zone: Option<&'a str>,
}

fn lower(fields: &mut Fields<'_>) -> Option<Kind> {
    let [url, driver, user, password] = ["url", "driver", "user", "password"].map(|key| fields.text(key));
    let in_url = url.iter().flat_map(|url| url::passwords(&url.value));
    for password in in_url.chain(password.iter().map(|password| password.value.clone())).filter(|it| !has_hole(it)) {
        fields.secrets.add_password(&password);
    }
    let scheme = url.as_ref().and_then(|url| url::scheme(&url.value));
    let dialect = scheme.as_deref().map_or(Dialect::Standard, foreign::dialect_of);
    let database = url.as_ref().and_then(|url| database(fields, url, scheme.as_deref(), driver.as_ref()));
    let zone =
        url.as_ref().filter(|_| dialect == Dialect::MySql).and_then(|url| mysql_url::parse(&url.value).ok()?.timezone);
    let language = Language { dialect, zone: zone.as_deref() };
    let mut pre_statements = Vec::new();
    for template in fields.templates("pre_statement") {
        pre_statements
            .extend(statements(fields, &template, language).into_iter().map(|it| as_preparation(it, dialect)));
    }
    let task = task(fields, language, &mut pre_statements);
    let autocommit = fields.flag("jdbc.autocommit");
    if database.is_some() && autocommit != Some(true) && matches!(task, Some(Task::ForEachRow(_) | Task::Table(_))) {
        warn_of_commits(fields, &pre_statements, database == Some(Database::Jvm));
    }
    let jars = fields.templates("jars").iter().map(Template::plain).collect();
    let (fetch_size, batch_size) = (fetch_size(fields), fields.count("jdbc.batchsize").unwrap_or(1000).max(1));
    let (url, task, plugin_folders) = (url?, task?, fields.plugin_folders.to_vec());
    let jdbc = Jdbc {
        database,
        url,
        driver,
        user,
        password,
        jars,
        plugin_folders,
        pre_statements,
        fetch_size,
        batch_size,
        autocommit,
        task,
    };
    Some(Kind::Jdbc(Box::new(jdbc)))
}

fn database(fields: &mut Fields<'_>, url: &Text, scheme: Option<&str>, driver: Option<&Text>) -> Option<Database> {
    let is_native = driver.is_none_or(|it| it.has_hole() || NATIVE_DRIVERS.contains(&it.value.as_str()));
    let (database, problem) = match scheme {
        None if url.has_hole() => return None,
        Some("postgresql" | "postgres") if is_native => (Database::Postgres, postgres_url::parse(&url.value).err()),
        Some("mysql" | "mariadb") if is_native => (Database::MySql, mysql_url::parse(&url.value).err()),
        Some("sqlite") if is_native => (Database::Sqlite, sqlite_url::parse(&url.value).err()),
        Some(_) if url.value.trim_start().starts_with("jdbc:") => (Database::Jvm, None),
        _ => {
            return fields
                .error("url", "must start with `jdbc:` and a driver's name, as in jdbc:postgresql://host/name");
        }
    };
    match problem.filter(|_| !url.has_hole()) {
        Some(problem) => fields.error("url", problem),
        None => Some(database),
    }
}

fn task(fields: &mut Fields<'_>, language: Language<'_>, pre_statements: &mut Vec<Statement>) -> Option<Task> {
    let dialect = language.dialect;
    let key = fields.one_of(&["query", "statement", "table"])?;
    let inputs = fields.value("input").map_or(0, |input| input.items().len());
    if key == "table" {
        let (mode, table) = (write_mode(fields), fields.text("table"));
        return match inputs {
            0 => fields.error("table", "needs `input`, the stage whose rows it gets"),
            _ if table.as_ref()?.value.trim().is_empty() => fields.error("table", "is empty"),
            _ => Some(Task::Table(Target { table: table?, mode: mode? })),
        };
    }
    if let Some(stray) = ["mode", "key"].into_iter().find(|stray| fields.has(stray)) {
        return fields.error(stray, format!("goes with `table`, not with `{key}`"));
    }
    let (template, reported) = (fields.template(key)?, fields.diagnostics.len());
    let mut statements = statements(fields, &template, language);
    let Some(last) = statements.pop() else {
        return if fields.diagnostics.len() > reported { None } else { fields.error(key, "is empty") };
    };
    match (key, inputs) {
        ("query", 0) => {
            pre_statements.extend(statements.into_iter().map(|statement| as_preparation(statement, dialect)));
            Some(Task::Query(last))
        }
        ("query", _) => fields.error("input", "goes with `statement` or `table`, not with `query`"),
        (_, 0) => Some(Task::Run(statements.into_iter().chain([last]).map(|it| as_preparation(it, dialect)).collect())),
        _ if !statements.is_empty() => {
            fields.error(key, "must be one statement when there is an `input`; put the others in `pre_statement`")
        }
        _ if !last.sql.has_hole() && foreign::split_at_marks(&last.sql.value, dialect).len() == 1 => {
            fields.error(key, "has no `?` to bind the columns of `input` to")
        }
        _ => Some(Task::ForEachRow(last)),
    }
}

fn statements(
    fields: &mut Fields<'_>,
    template: &Template,
    Language { dialect, zone }: Language<'_>,
) -> Vec<Statement> {
    let whole = match zone.map(|zone| mysql_zone::on_clock_of(zone, &template.pieces)) {
        Some(Ok(pieces)) => fields.fill_sql(&Template { pieces, span: template.span.clone() }, dialect),
        Some(Err(problem)) => fields.report(problem.at(&template.span)),
        None => fields.fill_sql(template, dialect),
    };
    let Some(whole) = whole else { return Vec::new() };
    let statement = |part: &str| {
        // Each part is shown as the whole text, which is known to hide its secrets.
        let mut sql = if whole.to_string() == whole.value { Text::new("", &whole.span) } else { whole.clone() };
        sql.value = part.into();
        Statement { sql, effect: foreign::effect(part, dialect), defines: foreign::defines(part, dialect) }
    };
    foreign::split(&whole.value, dialect).into_iter().map(statement).collect()
}

/// A query whose rows nobody reads is run for what its functions do.
fn as_preparation(statement: Statement, dialect: Dialect) -> Statement {
    let words: Vec<_> = lexer::tokens(&statement.sql.value, dialect).filter(|token| token.is_code()).collect();
    let may_write =
        words.first().is_some_and(|first| first.is("select")) && !words.iter().any(|it| it.is("set_config"));
    let effect = if may_write { Effect::Writes } else { statement.effect };
    Statement { effect, ..statement }
}

fn warn_of_commits(fields: &mut Fields<'_>, pre_statements: &[Statement], is_unsure: bool) {
    for statement in pre_statements.iter().filter(|statement| statement.effect == Effect::Commits) {
        let first = lexer::tokens(&statement.sql.value, Dialect::MySql).find(|token| token.is_code());
        let word = first.map_or(String::new(), |first| first.text.to_ascii_uppercase());
        let commits = if is_unsure { "may commit" } else { "commits" };
        let message = format!("the database {commits} {word} by itself, so {} is not all or nothing", fields.subject);
        let hint = match word.as_str() {
            "TRUNCATE" => "use DELETE, or `table` with `mode = replace`, to keep the old rows if the write fails",
            _ => "this stays done if the write fails; a stage of its own would show that",
        };
        fields.report::<()>(Diagnostic::warning(message).at(&statement.sql.span).hint(hint));
    }
}

fn fetch_size(fields: &mut Fields<'_>) -> Option<i32> {
    let text = fields.known("jdbc.fetchsize")?;
    let size = if text.value.trim() == "Integer.MIN_VALUE" { Some(i32::MIN) } else { text.value.trim().parse().ok() };
    size.or_else(|| {
        fields.error("jdbc.fetchsize", format!("must be a whole number or Integer.MIN_VALUE, not `{text}`"))
    })
}
