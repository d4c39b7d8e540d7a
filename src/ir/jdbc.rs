//! The `jdbc` stage.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::file::WriteMode;
use super::template::Text;

#[derive(Debug)]
pub struct Jdbc {
    /// None while a hole hides the start of the URL.
    pub database: Option<Database>,
    pub url: Text,
    pub driver: Option<Text>,
    pub user: Option<Text>,
    pub password: Option<Text>,
    /// Paths and globs.
    pub jars: Vec<Text>,
    /// Each jar in these is on the class path too.
    pub plugin_folders: Vec<PathBuf>,
    pub pre_statements: Vec<Statement>,
    /// How many rows a JVM driver fetches at once.
    pub fetch_size: Option<i32>,
    pub batch_size: usize,
    /// Only where the job writes it out.
    pub autocommit: Option<bool>,
    pub task: Task,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Database {
    Postgres,
    MySql,
    Sqlite,
    /// Any other, through its JDBC driver.
    Jvm,
}

#[derive(Debug)]
pub enum Task {
    Query(Statement),
    /// Statements with no input.
    Run(Vec<Statement>),
    /// A statement for each row of the input.
    ForEachRow(Statement),
    Table(Target),
}

/// One statement, with no final semicolon.
#[derive(Clone, Debug)]
pub struct Statement {
    pub sql: Text,
    pub effect: Effect,
    /// It may create or drop a table.
    pub defines: bool,
}

/// What a statement's text shows that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It reads, or changes only its own connection.
    None,
    /// It may write, and a transaction can undo that.
    Writes,
    /// The database commits it by itself, or refuses it in a transaction.
    Commits,
}

#[derive(Debug)]
pub struct Target {
    /// A dotted name, whose parts may be quoted.
    pub table: Text,
    pub mode: WriteMode,
}

/// What the readers of a query's result need of it. The database may be asked for no more than this.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// Lower-case names. Some may be no column of it.
    pub columns: Option<BTreeSet<String>>,
    /// Conditions that every reader applies again.
    pub filters: Vec<ColumnFilter>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnFilter {
    /// In lower case.
    pub column: String,
    pub test: ColumnTest,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnTest {
    /// The column is on the left of the operator: `=`, `<>`, `<`, `<=`, `>` or `>=`.
    Compare(&'static str, Literal),
    Between(Literal, Literal),
    In(Vec<Literal>),
    IsNull,
    IsNotNull,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Boolean(bool),
    /// An integer or a decimal, in plain digits.
    Number(String),
    /// A string, which takes the type of the column.
    Text(String),
    Date(String),
    Timestamp(String),
}

impl Jdbc {
    pub fn is_query(&self) -> bool {
        matches!(self.task, Task::Query(_))
    }

    /// Whether it may change the database, as a query can through its `pre_statement` or `RETURNING`.
    pub fn has_effect(&self) -> bool {
        let Task::Query(query) = &self.task else { return true };
        self.pre_statements.iter().chain([query]).any(|statement| statement.effect != Effect::None)
    }
}
