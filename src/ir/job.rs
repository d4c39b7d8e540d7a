//! A job after lowering: a flat list of typed stages, with sub-jobs and includes in place.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::file::{File, Table};
use super::host::Host;
use super::jdbc::Jdbc;
use super::template::Text;
use crate::diagnostic::{MASK, mask_credentials, names_a_secret};
use crate::source::Span;

#[derive(Debug, Default)]
pub struct Job {
    pub stages: Vec<Arc<Stage>>,
    /// Scope 0 is the job's own.
    pub scopes: Vec<NameScope>,
}

/// The stages of one sub-job, whose names hide outer ones.
#[derive(Clone, Debug, Default)]
pub struct NameScope {
    pub parent: Option<ScopeId>,
    /// The name of its `sub_stage`, which inside means what had that name before.
    pub owner: String,
}

pub type ScopeId = usize;

/// A stage's position in the job's text. It stays the same when the job is compiled again with more values known.
pub type StageKey = Arc<str>;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub database: Option<Text>,
    pub extensions: Vec<Text>,
    pub timezone: Option<Text>,
    /// Any other DuckDB setting, with its value as a SQL literal.
    pub engine: Vec<(String, Text)>,
    /// A variable that they depend on, and whose value is not known yet.
    pub waits_for: Option<String>,
}

#[derive(Debug)]
pub struct Stage {
    pub key: StageKey,
    pub name: String,
    /// False for `unnamed_1` and the like.
    pub named: bool,
    /// The names of the sub-jobs around it, outermost first, each followed by a dot.
    pub prefix: String,
    pub scope: ScopeId,
    pub span: Span,
    /// `type`, as a plan shows it.
    pub type_name: String,
    pub description: Option<String>,
    /// Every key but `name`, `type`, `description` and the SQL, as people may see it. Plans show and compare these.
    pub options: BTreeMap<String, serde_json::Value>,
    /// The variables that its text uses.
    pub variables: Vec<String>,
    /// In an unrolled loop: which iteration, with its values.
    pub iteration: Option<Arc<str>>,
    pub policy: Policy,
    pub inputs: Vec<StageName>,
    pub kind: Kind,
}

/// A stage named by `input`, `output` or `loop_input`.
#[derive(Clone, Debug)]
pub struct StageName {
    pub name: String,
    pub scope: ScopeId,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub retries: u32,
    pub retry_delay: Duration,
    pub timeout: Option<Duration>,
}

impl Policy {
    pub fn is_set(&self) -> bool {
        self.retries > 0 || self.timeout.is_some()
    }
}

#[derive(Debug)]
pub enum Kind {
    /// The author's SQL, or SQL made for a stage of another type, which reads its inputs as `input1`, `input2`, ...
    Sql(Sql),
    /// Another name for its one input.
    Alias,
    Stdout(Stdout),
    File(File),
    Table(Table),
    Assert(Assert),
    Set(Set),
    Loop(Loop),
    Jdbc(Box<Jdbc>),
    Host(Host),
    /// Its shape depends on a value that is not known yet.
    Deferred(Deferred),
    Skipped,
    /// It has an error. It keeps its name, so that its consumers report no second one.
    Invalid,
}

#[derive(Debug)]
pub struct Sql {
    pub text: Text,
    pub persist: bool,
    pub spark_sql: Option<Text>,
}

#[derive(Debug)]
pub struct Stdout {
    pub limit: usize,
    /// 0 keeps whole cells.
    pub truncate: usize,
    pub vertical: bool,
}

#[derive(Debug)]
pub struct Assert {
    /// Gives one row for each failed check: `problem` (text), `failures` (a count) and `samples` (a list of texts).
    pub sql: Text,
    /// The author's own query, which `sql` counts the rows of.
    pub query: Option<Text>,
    pub warn_only: bool,
}

#[derive(Debug)]
pub struct Set {
    pub defaults: Row,
}

#[derive(Debug)]
pub struct Loop {
    pub trigger: Trigger,
    /// The body with holes for the row, for analysis. Each iteration is compiled anew from `source`.
    pub preview: Job,
    /// The inner stages whose rows are gathered.
    pub outputs: Vec<StageName>,
    pub parallel: usize,
    pub continue_on_error: bool,
    /// Variables that the preview took from outside the row. A column of the same name would hide one.
    pub assumed: Vec<String>,
    /// The unresolved body, which only `lower` can open.
    pub source: Arc<dyn Any + Send + Sync>,
}

/// What makes a body run. `on_failure` and `finally` are bodies too, with the error as their one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    EachRow,
    Failure,
    End,
}

#[derive(Debug)]
pub struct Deferred {
    pub variable: String,
    /// The stage as written. It is taken to read every stage named in here.
    pub text: String,
    /// It may compute the name of a stage.
    pub may_read_any_stage: bool,
    /// False where it can only be a query.
    pub has_effect: bool,
    pub outputs: usize,
}

/// The values of a loop's or a `set` stage's row.
pub type Row = Vec<Cell>;

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub name: String,
    pub sql_type: String,
    pub text: Option<String>,
}

impl Settings {
    /// Whether a name may mean a table that the job does not make.
    pub fn may_have_database(&self) -> bool {
        self.database.is_some() || !self.extensions.is_empty() || self.waits_for.is_some()
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self { retries: 0, retry_delay: Duration::from_secs(5), timeout: None }
    }
}

impl Default for Stdout {
    fn default() -> Self {
        Self { limit: 30, truncate: 20, vertical: false }
    }
}

impl Job {
    pub fn empty() -> Self {
        Self { stages: Vec::new(), scopes: vec![NameScope::default()] }
    }
}

impl Cell {
    pub fn is_number(&self) -> bool {
        let name = self.sql_type.as_str();
        name.ends_with("INT") || name.ends_with("INTEGER") || matches!(name, "FLOAT" | "DOUBLE") || self.is_decimal()
    }

    pub fn is_decimal(&self) -> bool {
        self.sql_type.starts_with("DECIMAL(") && self.sql_type.ends_with(')')
    }

    /// Whether its text alone, bare in SQL, would be misread: `2024-01-06` as a subtraction, `nan` as a column.
    pub fn needs_a_typed_literal(&self) -> bool {
        let is_not_finite = self.is_number() && matches!(self.text.as_deref(), Some("nan" | "-nan" | "inf" | "-inf"));
        is_not_finite || ["DATE", "TIME", "INTERVAL", "UUID"].iter().any(|name| self.sql_type.starts_with(name))
    }
}

/// Names an iteration in messages: "iteration 2 (month = 202402)".
pub fn describe_iteration(index: usize, row: &[Cell]) -> String {
    format!("iteration {} ({})", index + 1, describe_row(row))
}

pub fn describe_row(row: &[Cell]) -> String {
    let value = |cell: &Cell| match &cell.text {
        _ if names_a_secret(&cell.name) => format!("{} = {MASK}", cell.name),
        text => format!("{} = {:.60}", cell.name, mask_credentials(text.as_deref().unwrap_or("NULL"))),
    };
    row.iter().map(value).collect::<Vec<_>>().join(", ")
}

impl Stage {
    /// Its name as messages give it.
    pub fn label(&self) -> String {
        format!("{}{}", self.prefix, self.name)
    }

    /// The same stage, found to be of another kind.
    pub fn with_kind(&self, kind: Kind) -> Self {
        Self {
            key: self.key.clone(),
            name: self.name.clone(),
            prefix: self.prefix.clone(),
            span: self.span.clone(),
            type_name: self.type_name.clone(),
            description: self.description.clone(),
            options: self.options.clone(),
            variables: self.variables.clone(),
            iteration: self.iteration.clone(),
            policy: self.policy.clone(),
            inputs: self.inputs.clone(),
            kind,
            ..*self
        }
    }

    /// How many results it has. One takes the stage's name; several are `name_output1`, `name_output2`, ...
    pub fn results(&self) -> usize {
        match &self.kind {
            Kind::Sql(_) | Kind::Alias | Kind::Skipped | Kind::Invalid => 1,
            Kind::Stdout(_) | Kind::File(_) | Kind::Table(_) | Kind::Assert(_) | Kind::Set(_) => 0,
            Kind::Loop(repeat) => repeat.outputs.len(),
            Kind::Jdbc(jdbc) => usize::from(jdbc.is_query()),
            Kind::Host(host) => host.results(),
            Kind::Deferred(deferred) => deferred.outputs,
        }
    }
}
