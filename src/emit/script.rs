//! A plan as one script for the stock `duckdb` program.

use std::collections::{BTreeMap, BTreeSet};

use super::duckdb::{Emitter, Storage, comment, failed_checks};
use super::secrets::{HOLDS_A_SECRET, file_holds_a_secret, has_credentials, sql_holds_a_secret};
use super::{file, script_holes, session, table};
use crate::diagnostic::{Secrets, names_a_secret};
use crate::ir::file::{File, FileSource};
use crate::ir::graph::{Node, NodeId, Work};
use crate::ir::hole::{Hole, HoleSource, holes, show_holes};
use crate::ir::job::{Kind, Set, Settings};
use crate::ir::plan::{Action, Placement, Plan, Step};
use crate::lower::unit::Known;
use crate::sql::quote::{self, name, string};

pub struct Script {
    pub text: String,
    /// The stages that need `ulc run`, each with why. If there is one, the script stops before its first effect.
    pub obstacles: BTreeMap<String, String>,
}

/// Why a step cannot be in a script, and the node at fault.
type Obstacle = (NodeId, String);

pub fn script(plan: &Plan, settings: &Settings, known: &Known, secrets: &Secrets) -> Script {
    let storage = Storage { is_temporary: session::has_transaction(&plan.graph), suffix: String::new() };
    let mut emitter = Emitter::new(plan, storage);
    emitter.fill_holes = Some(script_holes::fill_query);
    let earlier = settings.database.iter().map(|database| session::attach_database(&database.value, false)).collect();
    let mut writer = Writer {
        emitter,
        known,
        secrets,
        holes: BTreeSet::new(),
        obstacles: BTreeMap::new(),
        set_names: BTreeSet::new(),
        earlier,
    };
    let queries =
        plan.graph.nodes.iter().zip(&plan.decisions).filter(|(_, decision)| decision.placement != Placement::Dropped);
    for (node, _) in queries {
        writer
            .holes
            .extend(node.query().and_then(|query| script_holes::in_query(query.text()).ok()).unwrap_or_default());
        if let Kind::File(file) = &node.stage.kind {
            writer.holes.extend(
                holes_of(file).into_iter().filter(|it| script_holes::obstacle(it).is_none()).map(|hole| (hole, false)),
            );
        }
    }
    let steps: Vec<String> = plan.steps.iter().enumerate().map(|(index, step)| writer.step(index + 1, step)).collect();
    let set_up = writer.set_up(settings);
    let mut text = String::from("-- Compiled by ulc. Run it with: duckdb < FILE\n.bail on\n");
    if !writer.obstacles.is_empty() {
        let stages: Vec<&str> = writer.obstacles.keys().map(String::as_str).collect();
        text +=
            &format!("SELECT error({});\n", string(&format!("this job needs `ulc run` for: {}", stages.join(", "))));
    }
    text += &set_up;
    text.extend(steps.iter().flat_map(|step| ["\n", step]));
    Script { text, obstacles: writer.obstacles }
}

struct Writer<'a> {
    emitter: Emitter<'a>,
    known: &'a Known,
    secrets: &'a Secrets,
    /// With whether each stands bare in SQL.
    holes: BTreeSet<(Hole, bool)>,
    obstacles: BTreeMap<String, String>,
    set_names: BTreeSet<String>,
    /// The statements so far, which tell a `table` stage what is attached.
    earlier: Vec<String>,
}

impl Writer<'_> {
    fn node(&self, id: NodeId) -> &Node {
        &self.emitter.plan.graph.nodes[id]
    }

    fn set_up(&mut self, settings: &Settings) -> String {
        let mut statements = session::settings(settings);
        if let Some(database) = &settings.database {
            let attach = session::attach_database(&database.value, false);
            let make_folder = file::make_folder_of(&database.value).unwrap_or_default();
            statements.push((
                format!("{make_folder}{attach};\nUSE {}", session::database_name(&database.value)),
                Some(database),
            ));
        }
        let mut lines = Vec::new();
        let mut obstacle = settings.waits_for.as_deref().map(script_holes::unknown);
        for (sql, source) in statements {
            let has_secret =
                source.is_some_and(|it| it.has_secret()) || names_a_secret(sql.split(' ').nth(1).unwrap_or(""));
            match holes(&sql).pop() {
                Some(hole) => obstacle = Some(script_holes::unknown(&hole.name)),
                None if has_secret || has_credentials(&sql) => obstacle = Some(HOLDS_A_SECRET.into()),
                None => lines.push(sql),
            }
        }
        self.obstacles.extend(obstacle.map(|why| ("settings".into(), why)));
        let plan = self.emitter.plan;
        lines.extend((plan.graph.nodes.len() > 100).then(|| session::RAISE_DEPTH_LIMIT.into()));
        let has_set = plan.graph.nodes.iter().any(|node| matches!(node.stage.kind, Kind::Set(_)));
        lines.extend((plan.has_tables_or_views() || has_set).then(session::attach_stage_database));
        let definitions: BTreeSet<String> =
            self.holes.iter().filter_map(|(hole, _)| script_holes::definition(hole)).collect();
        let bare = self.holes.iter().filter(|(hole, is_bare)| *is_bare && hole.source != HoleSource::Set);
        lines.extend(definitions.into_iter().chain(bare.map(|(hole, _)| script_holes::bare_definition(hole))));
        ended(lines)
    }

    fn step(&mut self, number: usize, step: &Step) -> String {
        let nodes = step.action.nodes();
        let remark = |id: NodeId| match step.action {
            Action::Store(_) => format!("stored: {}", self.emitter.plan.decisions[id].reason),
            _ => self.node(id).stage.type_name.clone(),
        };
        let mut text: String = nodes.iter().map(|&id| comment(self.node(id), Some(&remark(id)))).collect();
        match self.check_sql(nodes).and_then(|()| self.action(number, &step.action)) {
            Ok(sql) => {
                let views = self.emitter.views_for(nodes);
                text.extend([ended(views.create), sql, ended(views.drop)]);
            }
            Err((id, why)) => {
                text += &format!("-- needs `ulc run`: {}\n", quote::comment(&why));
                text += &self.description(nodes);
                self.obstacles.insert(self.node(id).label(), why);
            }
        }
        let is_last = number == self.emitter.plan.steps.len();
        text + &ended(
            step.releases.iter().filter(|_| !is_last).map(|&id| format!("DROP TABLE {}", self.emitter.table(id))),
        )
    }

    /// A step that cannot run here is still shown, in comments: its keys, and the SQL that feeds it.
    fn description(&self, nodes: &[NodeId]) -> String {
        let mut emitter = self.emitter.clone();
        emitter.fill_holes = None;
        let mut lines = Vec::new();
        for node in nodes.iter().map(|&id| self.node(id)) {
            lines.extend(node.stage.options.iter().map(|(key, value)| format!("{key} = {value}")));
            lines.extend(node.sources().map(|source| emitter.relation(source).text));
            let body =
                if let Work::Loop(body) = &node.work { &body.graph.nodes[..] } else { std::slice::from_ref(node) };
            for inner in body.iter().filter(|inner| !inner.imported) {
                lines.push(match &inner.work {
                    Work::Query(query) => format!("{}: {}", inner.label(), query.text()),
                    Work::Statement(statement) => format!("{}: {}", inner.label(), statement.text()),
                    _ if std::ptr::eq(inner, node) => continue,
                    _ => format!(
                        "{}: {} {}",
                        inner.label(),
                        inner.stage.type_name,
                        serde_json::json!(inner.stage.options)
                    ),
                });
            }
        }
        self.secrets
            .mask(&show_holes(&lines.join("\n")))
            .split(['\n', '\r'])
            .filter(|it| !it.is_empty())
            .map(|line| format!("--   {line}\n"))
            .collect()
    }

    /// Whether the SQL of these nodes, and of the CTEs that they read, may stand in a script.
    fn check_sql(&self, nodes: &[NodeId]) -> Result<(), Obstacle> {
        let plan = self.emitter.plan;
        let sources = plan.closure(nodes.iter().flat_map(|&id| self.node(id).sources()));
        for id in sources.into_iter().filter(|&id| plan.is_cte(id)).chain(nodes.iter().copied()) {
            let (source, text) = match &self.node(id).work {
                Work::Query(query) if query.tree.is_some() => {
                    (&query.source, script_holes::in_query(query.text()).map(|_| query.text()))
                }
                Work::Query(query) => (&query.source, without_holes(query.text())),
                Work::Statement(statement) => (&statement.source, without_holes(statement.text())),
                _ => continue,
            };
            if sql_holds_a_secret(source, text.map_err(|why| (id, why))?) {
                return Err((id, HOLDS_A_SECRET.into()));
            }
        }
        Ok(())
    }

    fn action(&mut self, number: usize, action: &Action) -> Result<String, Obstacle> {
        let id = match action {
            Action::Store(id) => return Ok(ended([self.emitter.store(*id).text])),
            Action::View(id) => return Ok(ended([self.emitter.view(*id).text])),
            Action::Outputs(outputs) if outputs.len() > 1 => return self.files_together(number, outputs),
            Action::Outputs(nodes) => nodes[0],
            Action::Run(id) => *id,
        };
        let node = self.node(id).clone();
        let input = node
            .inputs
            .first()
            .map(|&input| quote::keep_unicode_spaces(&self.emitter.relation(input).text).into_owned());
        let query = input.as_deref().unwrap_or_default();
        let sql = match (&node.work, &node.stage.kind) {
            (Work::Statement(statement), _) => {
                self.earlier.push(statement.text().into());
                Ok(ended([self.emitter.statement(id, statement).text]))
            }
            (_, Kind::File(_)) => {
                self.file(id, input.as_deref(), number, 1).map(|it| it.before + &ended([it.copy]) + &it.after)
            }
            (_, Kind::Table(target)) => {
                Ok(table::script(target, query, &self.earlier.iter().map(String::as_str).collect::<Vec<_>>()))
            }
            (_, Kind::Stdout(stdout)) => {
                let show_all = if stdout.limit > 40 { format!(".maxrows {}\n", stdout.limit) } else { String::new() };
                Ok(format!("{show_all}{query} LIMIT {};\n", stdout.limit))
            }
            (_, Kind::Assert(assert)) => {
                let (heading, checks) = (string(&format!("stage `{}` failed:", node.label())), failed_checks(query));
                let warning = format!("SELECT 'warning: ' || {heading} || chr(10) || failed FROM ({checks})");
                Ok(match assert.warn_only {
                    true => {
                        format!(".mode list\n.headers off\n.once '|cat >&2'\n{warning};\n.mode duckbox\n.headers on\n")
                    }
                    false => format!(
                        "SET VARIABLE checked = (SELECT error({heading} || chr(10) || failed) FROM ({checks}));\n"
                    ),
                })
            }
            (_, Kind::Set(set)) => self.set(&node, set, query),
            (_, Kind::Deferred(deferred)) => Err(script_holes::unknown(&deferred.variable)),
            (Work::Loop(_), _) if node.is_handler() => Err("a script stops at its first error".into()),
            (Work::Loop(_), Kind::Loop(repeat)) if repeat.continue_on_error => {
                Err("a script stops at its first error".into())
            }
            (Work::Loop(_), _) => Err("the rows of the loop are not constant".into()),
            _ => Err(format!("a `{}` stage runs outside DuckDB", node.stage.type_name)),
        };
        sql.map_err(|why| (id, why))
    }

    fn file(&self, id: NodeId, query: Option<&str>, step: usize, index: usize) -> Result<file::ScriptWrite, String> {
        let Kind::File(target) = &self.node(id).stage.kind else { return Err("it is no file".into()) };
        if let Some(why) = holes_of(target).iter().find_map(script_holes::obstacle) {
            return Err(why);
        }
        if file_holds_a_secret(target) {
            return Err(HOLDS_A_SECRET.into());
        }
        let hole_sql = |hole: &Hole| {
            if holes(&target.path.value).contains(hole) {
                script_holes::value_in_path(hole)
            } else {
                script_holes::value(hole)
            }
        };
        file::script(target, query, &format!("{step}_{index}"), &hole_sql)
    }

    fn files_together(&self, number: usize, outputs: &[NodeId]) -> Result<String, Obstacle> {
        let inputs: Vec<NodeId> = outputs.iter().flat_map(|&id| self.node(id).inputs.first().copied()).collect();
        let write = |(index, (&id, &input))| {
            self.file(id, Some(&self.emitter.scan(input)), number, index + 1).map_err(|why| (id, why))
        };
        let writes: Vec<_> = outputs.iter().zip(&inputs).enumerate().map(write).collect::<Result<_, _>>()?;
        let copies: Vec<String> = writes.iter().map(|write| write.copy.clone()).collect();
        let mut text: String =
            writes.iter().map(|write| write.before.as_str()).collect::<indexmap::IndexSet<_>>().into_iter().collect();
        text += &ended([self.emitter.together(&inputs, &copies).text]);
        text.extend(writes.iter().map(|write| write.after.as_str()));
        Ok(text)
    }

    fn set(&mut self, node: &Node, set: &Set, query: &str) -> Result<String, String> {
        let columns = self.known.columns.get(&node.key).ok_or("only the data can tell which variables it sets")?;
        let (storage, label) = (&self.emitter.storage, node.label());
        let table = storage.table(&node.key);
        let mut statements = vec![format!("{}{query} LIMIT 2", storage.create("TABLE", &table))];
        for column in columns {
            if !self.set_names.insert(column.clone()) {
                return Err(format!("another stage sets `{column}` too"));
            }
            let (hole, value) = (Hole::new(HoleSource::Set, column), format!("any_value({})", name(column)));
            let default = set.defaults.iter().find(|cell| cell.name == *column).and_then(|cell| cell.text.as_deref());
            let missing =
                format!("error({})", string(&format!("stage `{label}` has no value and no default for `{column}`")));
            let too_many = string(&format!("the input of stage `{label}` has more than one row"));
            let text = format!(
                "coalesce({value}::VARCHAR, {})",
                default.map(without_holes).transpose()?.map_or(missing, string)
            );
            let checked = format!("SELECT CASE WHEN count(*) > 1 THEN error({too_many}) ELSE {text} END FROM {table}");
            statements.push(format!("SET VARIABLE {} = ({checked})", name(&script_holes::variable(&hole))));
            for (bare, _) in
                self.holes.iter().filter(|(it, is_bare)| *is_bare && it.source == HoleSource::Set && it.name == *column)
            {
                statements.push(format!(
                    "SET VARIABLE {} = (SELECT typeof({value}) FROM {table})",
                    name(&script_holes::type_variable(bare))
                ));
                statements.push(script_holes::bare_definition(bare));
            }
        }
        Ok(ended(statements))
    }
}

fn without_holes(sql: &str) -> Result<&str, String> {
    holes(sql).pop().map_or(Ok(sql), |hole| Err(script_holes::unknown(&hole.name)))
}

fn ended(statements: impl IntoIterator<Item = String>) -> String {
    statements
        .into_iter()
        .filter(|statement| !statement.is_empty())
        .map(|sql| format!("{};\n", quote::keep_unicode_spaces(&sql)))
        .collect()
}

fn holes_of(file: &File) -> Vec<Hole> {
    match &file.source {
        FileSource::Content(text) | FileSource::Merge(text) => [holes(&file.path.value), holes(&text.value)].concat(),
        FileSource::Input => holes(&file.path.value),
    }
}
