//! The runner's queries, on Spark. Files are still put in place by `execute::files`, so its promises hold.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::binder::EngineBinder;
use super::session::{Launch, Session};
use super::staging;
use crate::emit::duckdb::Emitter;
use crate::emit::spark::translator::{Context, Relation};
use crate::emit::spark::types::Type;
use crate::emit::spark::views::{Views, diagnostic, inputs_of, spark_sql, used_part};
use crate::execute::backend::Backend;
use crate::execute::control::Control;
use crate::execute::databases::RemoteQuery;
use crate::execute::exchange::Exchange;
use crate::execute::failure::{Cause, Failure, Outcome};
use crate::execute::files::Writer;
use crate::ir::file::File;
use crate::ir::graph::{Node, NodeId, Work};
use crate::ir::job::StageKey;
use crate::ir::plan::Placement;
use crate::optimize::hoist_invariants::Invariants;
use crate::source::Loader;

/// A loop's length is not known when it is planned. Short ones over constants are unrolled.
const ASSUMED_ITERATIONS: usize = 8;
const MOST_CACHES: usize = 32;
const LONGEST_SEARCH: Duration = Duration::from_secs(20);

pub struct Spark {
    launch: Launch,
    loader: Arc<dyn Loader>,
    hoists: bool,
    /// Parallel iterations take turns.
    state: Mutex<Option<State>>,
}

struct State {
    session: Session,
    views: Views,
    /// What Spark has computed or been sent, by the runner's name for it, with the view to drop.
    tables: HashMap<String, (Relation, Option<String>)>,
    /// The query and the table of each cache, oldest first. One that failed has no table.
    caches: VecDeque<(String, Option<String>)>,
    /// The stages that are the same in every iteration of a loop, with the column that iterations pick rows by.
    /// The flag is `Node::imported`, which tells the loop's copy of a stage from the job's own.
    hoisted: HashMap<(StageKey, bool), Option<String>>,
}

/// One call of the runner.
struct Call<'a> {
    state: &'a mut State,
    context: &'a Context<'a>,
    emitter: &'a Emitter<'a>,
    exchange: &'a Exchange<'a>,
    relations: HashMap<NodeId, Relation>,
}

thread_local!(static KNOWN_TYPES: RefCell<HashMap<String, Type>> = RefCell::default());

impl Spark {
    pub fn new(launch: Launch, loader: Arc<dyn Loader>, hoists: bool) -> Self {
        Self { launch, loader, hoists, state: Mutex::default() }
    }

    fn call<T>(
        &self,
        emitter: &Emitter<'_>,
        exchange: &Exchange<'_>,
        work: impl FnOnce(&mut Call<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let state = match &mut *state {
            Some(state) => state,
            none => none.insert(State {
                session: Session::start(&self.launch, &exchange.control)?,
                views: Views::default(),
                tables: HashMap::new(),
                caches: VecDeque::new(),
                hoisted: HashMap::new(),
            }),
        };
        let binder = EngineBinder { engine: exchange.engine, keeps_paths: false };
        KNOWN_TYPES.with(|known_types| {
            let context = &binder.context(&exchange.surroundings.timezone, known_types);
            work(&mut Call { state, context, emitter, exchange, relations: HashMap::new() })
        })
    }
}

impl Backend for Spark {
    fn accept(&self, emitter: &Emitter<'_>, exchange: &Exchange<'_>) -> Outcome<()> {
        self.call(emitter, exchange, |call| {
            if self.hoists {
                call.note_invariants(&*self.loader);
            }
            let outputs = emitter.plan.steps.iter().map(|step| step.action.nodes().len()).sum::<usize>();
            if outputs > 1 && emitter.storage.suffix.is_empty() { call.rehearse() } else { Ok(()) }
        })
    }

    fn store(&self, emitter: &Emitter<'_>, node: NodeId, exchange: &Exchange<'_>) -> Outcome<Option<u64>> {
        self.call(emitter, exchange, |call| {
            let (plan, view) = (emitter.plan, call.relation(node, true)?);
            let is_by_choice = plan.steps.iter().any(|step| step.speculative && step.action.nodes() == [node]);
            match call.pin(node, &view) {
                // Its readers may not reach the row that failed.
                Err(failure) if is_by_choice && failure.cause == Cause::Other && !call.node(node).access.volatile => {
                    call.state.tables.insert(emitter.table(node), (view, None));
                }
                pinned => drop(pinned.map_err(|failure| call.blamed(failure))?),
            }
            Ok(None)
        })
    }

    fn has_driver(&self, emitter: &Emitter<'_>, exchange: &Exchange<'_>) -> Outcome<bool> {
        self.call(emitter, exchange, |call| Ok(call.state.session.has_driver))
    }

    fn read(&self, emitter: &Emitter<'_>, node: NodeId, query: &RemoteQuery, exchange: &Exchange<'_>) -> Outcome<()> {
        self.call(emitter, exchange, |call| {
            let State { session, views, tables, .. } = &mut *call.state;
            let table = views.fresh_name(&emitter.plan.graph.nodes[node].name);
            let relation = session.read_database(query, &table, &exchange.control)?;
            tables.insert(emitter.table(node), (relation, Some(table)));
            Ok(())
        })
    }

    fn fetch(
        &self,
        emitter: &Emitter<'_>,
        node: NodeId,
        limit: Option<usize>,
        exchange: &Exchange<'_>,
    ) -> Outcome<String> {
        Ok(self.call(emitter, exchange, |call| call.export(node, limit))?.0)
    }

    fn write(
        &self,
        emitter: &Emitter<'_>,
        node: NodeId,
        file: &File,
        writer: &Writer,
        exchange: &Exchange<'_>,
    ) -> Outcome<Option<u64>> {
        let (query, folder) = self.call(emitter, exchange, |call| call.export(node, None))?;
        let control = exchange.control.clone();
        let exchange = Exchange { inputs: vec![query], results: Vec::new(), control, ..*exchange };
        let rows = exchange.engine.watched(&exchange.control, || writer.write(file, &exchange));
        folder.map(std::fs::remove_dir_all);
        rows
    }

    fn release(&self, table: &str) {
        if let Some(state) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner)
            && let Some((_, Some(view))) = state.tables.remove(table)
        {
            // A view that stays costs memory until the run ends, and no more.
            state.session.run(&format!("DROP VIEW {view}"), &Control::default()).ok();
        }
    }
}

impl<'a> Call<'a> {
    fn node(&self, id: NodeId) -> &'a Node {
        &self.emitter.plan.graph.nodes[id]
    }

    fn is_in_a_table(&self, id: NodeId) -> bool {
        !self.emitter.plan.is_cte_or_view(id)
    }

    /// Has Spark check every query that can be known, so that none is refused after an effect.
    fn rehearse(&mut self) -> Outcome<()> {
        let (State { session, views, .. }, control) = (&mut *self.state, &self.exchange.control);
        let (plan, mut outcome) = (self.emitter.plan, Ok(()));
        views.rehearse(self.context, plan, &mut |views, id, relation| {
            let node = &plan.graph.nodes[id];
            // `spark_sql` may read a file that is yet to be written.
            let may_wait = spark_sql(node).is_some()
                && plan.graph.nodes[..id].iter().any(|it| !it.access.writes.is_empty() || it.runs_a_script());
            let sent = outcome.clone().and_then(|()| created(session, views, node, relation, control));
            sent.map_err(|failure| outcome = if may_wait && outcome.is_ok() { Ok(()) } else { Err(failure) }).ok()
        });
        outcome
    }

    fn note_invariants(&mut self, loader: &dyn Loader) {
        for node in &self.emitter.plan.graph.nodes {
            let Work::Loop(body) = &node.work else { continue };
            let hoisted = Invariants::of(body, &HashMap::new(), loader).hoisted(ASSUMED_ITERATIONS, &[], true);
            for stage in hoisted.into_iter().filter(|_| !node.is_handler()) {
                let (stage, key) = (&body.graph.nodes[stage.node], stage.key.map(|(column, _)| column));
                // Another loop would see the rows out of order.
                let imports = |it: &&Node| matches!(&it.work, Work::Loop(other) if other.graph.nodes.iter().any(|it| it.key == stage.key));
                let nodes = &self.emitter.plan.graph.nodes;
                let is_only_reader = nodes.iter().filter(imports).count() == 1 && nodes.iter().all(|it| !it.imported);
                self.state.hoisted.entry((stage.key.clone(), stage.imported)).or_insert(key.filter(|_| is_only_reader));
            }
        }
    }

    /// A DuckDB query of a node's rows, and the staged folder that it reads.
    fn export(&mut self, id: NodeId, limit: Option<usize>) -> Outcome<(String, Option<PathBuf>)> {
        let table = self.emitter.table(id);
        let is_on_spark = matches!(self.state.tables.get(&table), Some((_, Some(_))));
        if self.is_in_a_table(id) && self.node(id).query().is_none() && !is_on_spark {
            return Ok((format!("FROM {table}"), None));
        }
        let view = self.relation(id, false)?;
        let exported = self.state.session.export(&view, limit, &self.exchange.control);
        exported.map(|(query, folder)| (query, Some(folder))).map_err(|failure| self.blamed(failure))
    }

    /// Makes the views of a node and of all that is inlined into it. `is_computed` takes its query, not its table.
    fn relation(&mut self, root: NodeId, is_computed: bool) -> Outcome<Relation> {
        let is_inlined = |id: NodeId| !self.is_in_a_table(id) || is_computed && id == root;
        let nodes: Vec<_> =
            self.emitter.plan.closure_through([root], is_inlined).into_iter().map(|id| (id, is_inlined(id))).collect();
        for (id, is_inlined) in nodes {
            let relation = match self.state.tables.get(&self.emitter.table(id)) {
                Some((kept, _)) if !(is_computed && id == root) => kept.clone(),
                _ if is_inlined => self.inlined(id)?,
                _ => self.imported(id)?,
            };
            self.relations.insert(id, relation);
        }
        self.relations.get(&root).cloned().ok_or_else(|| Failure::new("its rows are not there"))
    }

    fn inlined(&mut self, id: NodeId) -> Outcome<Relation> {
        let (node, State { session, views, hoisted, .. }) = (self.node(id), &mut *self.state);
        let inputs = inputs_of(node, &self.relations).unwrap_or_default();
        let view = views
            .stage(self.context, node, &inputs)
            .map_err(|refusal| in_stage(node, diagnostic(node, &refusal).into()))?;
        let view = created(session, views, node, view, &self.exchange.control)?;
        match (self.emitter.plan.placement(id), hoisted.get(&(node.key.clone(), node.imported)).cloned()) {
            (Placement::Shared, _) if node.access.volatile => {
                self.pin(id, &view).map_err(|failure| in_stage(node, failure))
            }
            (Placement::Stored, _) => Ok(view),
            (_, Some(key)) => self.cached(id, view, key.as_deref(), true),
            (Placement::Shared, _) => self.cached(id, view, None, false),
            _ => Ok(view),
        }
    }

    fn imported(&mut self, id: NodeId) -> Outcome<Relation> {
        let table = self.emitter.table(id);
        let (definition, columns) = staging::import(self.exchange.engine, &table, self.state.session.staging())?;
        let view = self.state.views.define(&self.node(id).name, &definition, "");
        let relation = self.sent(id, Relation { sql: view, columns })?;
        self.state.tables.insert(table, (relation.clone(), None));
        Ok(relation)
    }

    fn pin(&mut self, id: NodeId, view: &Relation) -> Outcome<Relation> {
        let (table, used) = (self.state.views.fresh_name(&self.node(id).name), self.used(id));
        self.state.session.pin(&used_part(view, used, None), &table, &self.exchange.control)?;
        let relation = self.state.views.widened(&table, &view.columns, used);
        let relation = self.sent(id, relation)?;
        self.state.tables.insert(self.emitter.table(id), (relation.clone(), Some(table)));
        Ok(relation)
    }

    /// A view names the version of each file that it reads, so its cache serves for as long as it is asked for.
    fn cached(&mut self, id: NodeId, view: Relation, key: Option<&str>, is_read_often: bool) -> Outcome<Relation> {
        let (used, control, node) = (self.used(id), &self.exchange.control, self.node(id));
        let (query, State { session, views, caches, .. }) = (used_part(&view, used, key), &mut *self.state);
        let cache = match caches.iter().position(|(known, _)| *known == query).and_then(|at| caches.remove(at)) {
            Some((_, table)) => table,
            None => {
                let table = views.fresh_name(&node.name);
                // Columns take longer to store than rows, and are quicker to read.
                let stored = match is_read_often {
                    true => session.run(&format!("CACHE TABLE {table} AS {query}"), control),
                    false => session.pin(&query, &table, control),
                };
                // If it fails, its readers may yet not reach the row at fault.
                control.check().map(|()| stored.ok().map(|()| table))?
            }
        };
        caches.push_back((query, cache.clone()));
        if let Some((_, Some(oldest))) = (caches.len() > MOST_CACHES).then(|| caches.pop_front()).flatten() {
            session.run(&format!("DROP VIEW {oldest}"), control)?;
        }
        let Some(table) = cache else { return Ok(view) };
        let relation = views.widened(&table, &view.columns, used);
        self.sent(id, relation)
    }

    fn used(&self, id: NodeId) -> Option<&'a BTreeSet<String>> {
        self.emitter.plan.decisions[id].columns.as_ref().or(self.emitter.plan.used_columns.get(&id))
    }

    fn sent(&mut self, id: NodeId, relation: Relation) -> Outcome<Relation> {
        let node = self.node(id);
        send(&mut self.state.session, &mut self.state.views, &self.exchange.control)
            .map_err(|failure| in_stage(node, failure))?;
        Ok(relation)
    }

    /// Names the first inlined stage that fails on its own in the same way.
    fn blamed(&mut self, failure: Failure) -> Failure {
        let mut suspects: Vec<_> = self
            .relations
            .iter()
            .filter(|(id, _)| self.node(**id).query().is_some())
            .map(|(id, it)| (*id, it.sql.clone()))
            .collect();
        suspects.sort();
        let Some((last, _)) = suspects.pop().filter(|_| failure.cause == Cause::Other) else { return failure };
        let control = self.exchange.control.with_timeout(Some(LONGEST_SEARCH));
        for (id, view) in suspects {
            match self.state.session.attempt(&format!("SELECT * FROM {view}"), &control) {
                Err(own) if own.message() == failure.message() => return Failure { origin: Some((id, 0)), ..failure },
                Err(own) if own.cause != Cause::Other => return failure,
                _ => {}
            }
        }
        Failure { origin: Some((last, 0)), ..failure }
    }
}

/// Gives Spark a stage's views. Only Spark knows the columns of `spark_sql`.
fn created(
    session: &mut Session,
    views: &mut Views,
    node: &Node,
    mut view: Relation,
    control: &Control,
) -> Outcome<Relation> {
    let mut create = || {
        send(session, views, control)?;
        if spark_sql(node).is_some() {
            view = views.retyped(&view, session.describe(&format!("SELECT * FROM {}", view.sql), control)?);
        }
        send(session, views, control)
    };
    create().map_err(|failure| in_stage(node, failure)).map(|()| view)
}

fn send(session: &mut Session, views: &mut Views, control: &Control) -> Outcome<()> {
    let mut outcome = Ok(());
    for pending in std::mem::take(&mut views.pending) {
        outcome = outcome.and_then(|()| session.run(&pending.statement, control));
        if outcome.is_err() {
            views.forget(&pending.view);
        }
    }
    outcome
}

fn in_stage(node: &Node, mut failure: Failure) -> Failure {
    if failure.cause == Cause::Other {
        let own_text = spark_sql(node).map(|text| text.span.clone()).or(node.query().map(|query| query.locate(0)));
        failure.diagnostic.span.get_or_insert(own_text.unwrap_or(node.stage.span.clone()));
        failure.diagnostic.message = format!("stage `{}` failed: {}", node.label(), failure.message());
        failure.stage = Some(node.label());
    }
    failure
}
