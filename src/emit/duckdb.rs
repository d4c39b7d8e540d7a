//! The DuckDB statements of a plan's steps. `run` executes these, and `compile` prints them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use super::names;
use crate::ir::graph::{Node, NodeId, Reference, Resource, Statement, Work};
use crate::ir::hole::has_hole;
use crate::ir::plan::{Filter, Placement, Plan};
use crate::sql::lexer::{Dialect, tokens};
use crate::sql::quote::{self, readable_name};

/// Stages are stored here, where every connection sees them and nothing lands in the user's database.
pub const STAGE_DATABASE: &str = "ulc_stages";

#[derive(Clone, Default)]
pub struct Storage {
    /// A transaction writes to one database, so within the user's own, stages go to temporary tables.
    pub is_temporary: bool,
    /// Keeps the tables of one iteration apart from those of another.
    pub suffix: String,
}

impl Storage {
    pub fn table(&self, name: &str) -> String {
        match self.is_temporary {
            true => format!("temp.{}", quote::name(&format!("{STAGE_DATABASE}.{name}{}", self.suffix))),
            false => format!("{STAGE_DATABASE}.{}", readable_name(&format!("{name}{}", self.suffix))),
        }
    }

    /// The start of a statement that makes a table or view, up to its query.
    pub fn create(&self, kind: &str, table: &str) -> String {
        format!("CREATE OR REPLACE {}{kind} {table} AS\n", if self.is_temporary { "TEMP " } else { "" })
    }
}

/// A statement, and where each stage's own SQL stands in it.
#[derive(Clone, Default)]
pub struct Sql {
    pub text: String,
    /// A range of `text`, its node, and where that range starts in the node's SQL.
    marks: Vec<(Range<usize>, NodeId, usize)>,
}

impl Sql {
    /// The node whose SQL is at this byte, and the byte of that SQL.
    pub fn origin(&self, position: usize) -> Option<(NodeId, usize)> {
        let (range, node, start) = self.marks.iter().find(|(range, ..)| range.contains(&position))?;
        Some((*node, start + position - range.start))
    }

    fn add(&mut self, text: &str) -> &mut Self {
        self.text += text;
        self
    }

    fn add_marked(&mut self, text: &str, node: NodeId, start: usize) -> &mut Self {
        self.marks.push((self.text.len()..self.text.len() + text.len(), node, start));
        self.add(text)
    }
}

/// Temporary views for SQL that cannot see a CTE: what to run before a step, and after it.
#[derive(Default)]
pub struct Views {
    pub create: Vec<String>,
    pub drop: Vec<String>,
}

#[derive(Clone)]
pub struct Emitter<'a> {
    pub plan: &'a Plan,
    pub storage: Storage,
    /// A stage whose rows come from this query, and not from its table.
    pub streamed: Option<(NodeId, String)>,
    /// Pastes the SQL of views in too, so that an error has a place.
    pub inlines_views: bool,
    /// Rewrites a query that has holes.
    pub fill_holes: Option<fn(&str) -> String>,
    /// Gives the options that name a CSV file's dialect.
    pub csv_dialect: Option<fn(&str) -> Option<&'static str>>,
    names: Arc<[String]>,
}

impl<'a> Emitter<'a> {
    pub fn new(plan: &'a Plan, storage: Storage) -> Self {
        Self {
            plan,
            storage,
            streamed: None,
            inlines_views: false,
            fill_holes: None,
            csv_dialect: None,
            names: names::choose(plan).into(),
        }
    }

    /// The table or view that holds a node's rows.
    pub fn table(&self, node: NodeId) -> String {
        match self.plan.placement(node) {
            Placement::Available(table) => table.clone(),
            _ => self.storage.table(&self.names[node]),
        }
    }

    /// A query of a node that needs the CTEs of `with` before it.
    pub fn scan(&self, node: NodeId) -> String {
        format!("FROM {}", readable_name(&self.names[node]))
    }

    /// A whole query of a node's rows.
    pub fn relation(&self, node: NodeId) -> Sql {
        let mut sql = Sql::default();
        self.with(&mut sql, &[(node, 1)], None);
        sql.add("\n").add(&self.scan(node));
        sql
    }

    /// A whole query that computes a node, even if the plan keeps it in a table or view.
    pub fn computation(&self, node: NodeId) -> Sql {
        let mut sql = Sql::default();
        self.with(&mut sql, &[(node, 1)], Some(node));
        sql.add("\n").add(&self.scan(node));
        sql
    }

    pub fn store(&self, node: NodeId) -> Sql {
        let decision = &self.plan.decisions[node];
        let all = |filters: &Vec<Filter>| filters.iter().map(|it| it.sql.as_str()).collect::<Vec<_>>().join(" AND ");
        let any: BTreeSet<String> = decision.filters.iter().map(|filters| format!("({})", all(filters))).collect();
        let condition = (!any.is_empty()).then(|| Vec::from_iter(any).join(" OR "));
        let mut sql = Sql::default();
        self.with(sql.add(&self.storage.create("TABLE", &self.table(node))), &[(node, 1)], Some(node));
        sql.add("\n").add(&pruned(&self.scan(node), decision.columns.as_ref(), condition.as_deref()));
        sql
    }

    pub fn view(&self, node: NodeId) -> Sql {
        let mut sql = Sql::default();
        self.with(sql.add(&self.storage.create("VIEW", &self.table(node))), &[(node, 1)], Some(node));
        sql.add("\n").add(&self.scan(node));
        sql
    }

    /// One statement for several writes, each of which scans one of the inputs.
    pub fn together(&self, inputs: &[NodeId], writes: &[String]) -> Sql {
        let mut sql = Sql::default();
        self.with(&mut sql, &inputs.iter().map(|&input| (input, 1)).collect::<Vec<_>>(), None);
        sql.text.extend(writes.iter().zip(1..).map(|(write, number)| format!(",\n\"write {number}\" AS ({write})")));
        sql.add("\nSELECT 1");
        sql
    }

    pub fn statement(&self, id: NodeId, statement: &Statement) -> Sql {
        let (node, text, mut sql) = (&self.plan.graph.nodes[id], statement.text(), Sql::default());
        let sources: Vec<_> =
            node.references.iter().filter(|it| !it.needs_view).map(|it| (it.node, it.count)).collect();
        let Some(range) = statement.takes_ctes.clone().filter(|_| !sources.is_empty()) else {
            sql.add_marked(text, id, 0);
            return sql;
        };
        self.with(sql.add_marked(&text[..range.start], id, 0), &sources, None);
        sql.text.extend(self.aliases(id).iter().flat_map(|alias| [",\n", alias]));
        let (open, close) = if takes_a_with(&text[range.clone()]) { ("\n", "") } else { ("\nFROM (", "\n)") };
        sql.add(open).add_marked(&text[range.clone()], id, range.start).add(close).add_marked(
            &text[range.end..],
            id,
            range.end,
        );
        sql
    }

    /// The views that these nodes, and the CTEs that they read, need.
    pub fn views_for(&self, nodes: &[NodeId]) -> Views {
        let is_pasted = |node| self.plan.is_cte_or_view(node);
        let graph = &self.plan.graph.nodes;
        let sources = self.plan.closure_through(nodes.iter().flat_map(|&node| graph[node].sources()), is_pasted);
        let readers = sources.into_iter().filter(|&node| is_pasted(node)).chain(nodes.iter().copied());
        let references =
            readers.filter(|&node| !matches!(graph[node].work, Work::Loop(_))).flat_map(|node| &graph[node].references);
        let wanted: BTreeSet<_> = references.filter(|it| it.needs_view).map(|it| (it.node, it.name.as_str())).collect();
        let mut views = Views::default();
        for (node, name) in wanted {
            // A view cannot read a table of its own name.
            let own_name = Resource::Object(name.to_ascii_lowercase());
            let hides_a_source = self
                .plan
                .closure_through([node], is_pasted)
                .iter()
                .any(|&it| graph[it].access.reads.contains(&own_name));
            let (kind, name) = (if hides_a_source { "TABLE" } else { "VIEW" }, readable_name(name));
            views.create.push(format!("CREATE OR REPLACE TEMP {kind} {name} AS\n{}", self.relation(node).text));
            views.drop.push(format!("DROP {kind} IF EXISTS temp.{name}"));
        }
        views
    }

    fn is_pasted(&self, node: NodeId) -> bool {
        self.plan.is_cte(node) || self.inlines_views && *self.plan.placement(node) == Placement::View
    }

    /// `WITH` and a CTE for each stage that the roots need. Each root comes with how often it is read.
    fn with(&self, sql: &mut Sql, roots: &[(NodeId, usize)], computed: Option<NodeId>) {
        let is_pasted = |node| Some(node) == computed || self.is_pasted(node);
        let mut pending: BTreeMap<NodeId, usize> = BTreeMap::new();
        roots.iter().for_each(|&(root, count)| *pending.entry(root).or_default() += count);
        let mut reads: HashMap<NodeId, usize> = HashMap::new();
        let mut order = Vec::new();
        while let Some((node, count)) = pending.pop_last() {
            reads.insert(node, count);
            order.push(node);
            let copies = if *self.plan.placement(node) == Placement::Shared { 1 } else { count };
            for reference in
                self.plan.graph.nodes[node].references.iter().filter(|it| is_pasted(node) && !it.needs_view)
            {
                let count = pending.entry(reference.node).or_default();
                *count = count.saturating_add(copies.saturating_mul(reference.count));
            }
        }
        sql.add("WITH");
        for (index, &id) in order.iter().rev().enumerate() {
            let (node, is_shared) = (&self.plan.graph.nodes[id], *self.plan.placement(id) == Placement::Shared);
            let hint = match reads[&id] {
                0 | 1 => "",
                _ if is_shared => "MATERIALIZED ",
                _ => "NOT MATERIALIZED ",
            };
            sql.add(if index > 0 { ",\n" } else { "\n" });
            let head = format!("{} AS {hint}(", readable_name(&self.names[id]));
            match &self.streamed {
                Some((streamed, query)) if *streamed == id => sql.add(&head).add(query).add(")"),
                _ if !is_pasted(id) => sql.add(&head).add("FROM ").add(&self.table(id)).add(")"),
                _ => {
                    let reason =
                        (is_shared && reads[&id] > 1).then(|| format!("shared: {}", self.plan.decisions[id].reason));
                    self.query(sql.add(&comment(node, reason.as_deref())).add(&head).add("\n"), id).add("\n)")
                }
            };
        }
    }

    /// A stage's own SQL, after the aliases that give its names their meaning.
    fn query<'b>(&self, sql: &'b mut Sql, id: NodeId) -> &'b mut Sql {
        let text = self.plan.graph.nodes[id].query().map_or("", |query| query.text());
        let text = self.fill_holes.filter(|_| has_hole(text)).map_or(Cow::Borrowed(text), |fill| fill(text).into());
        let aliases = self.aliases(id);
        if aliases.is_empty() {
            return self.add_text(sql, id, &text);
        }
        let (open, close) = if takes_a_with(&text) { ("\n", "") } else { ("\nFROM (\n", "\n)") };
        self.add_text(sql.add("WITH ").add(&aliases.join(", ")).add(open), id, &text).add(close)
    }

    /// A query's text, with the dialect of each CSV file for which that is known.
    fn add_text<'b>(&self, sql: &'b mut Sql, id: NodeId, text: &str) -> &'b mut Sql {
        let mut copied = 0;
        for read in self.plan.csv_reads.get(&id).into_iter().flatten() {
            let Some(options) = self.csv_dialect.and_then(|dialect| dialect(&read.path)) else { continue };
            let alias = read.alias.as_ref().map(|alias| format!("AS {} ", quote::name(alias))).unwrap_or_default();
            let (open, close) = if read.is_call { ("", String::new()) } else { (" read_csv(", format!(") {alias}")) };
            sql.add_marked(&text[copied..read.literal.start], id, copied).add(open);
            sql.add_marked(&text[read.literal.clone()], id, read.literal.start).add(", ").add(options).add(&close);
            copied = read.literal.end;
        }
        sql.add_marked(&text[copied..], id, copied)
    }

    fn aliases(&self, id: NodeId) -> Vec<String> {
        let alias = |reference: &Reference| {
            let (name, scan) = (readable_name(&reference.name), self.scan(reference.node));
            if let Some(key) = self.plan.joins_on_key.get(&(id, reference.node)) {
                let key: Vec<String> = key.iter().map(|column| readable_name(column)).collect();
                // The product with one row hides the stage's filters, with which DuckDB 2.0.1 would keep the join.
                return Some(format!("{name} AS (SELECT DISTINCT {} {scan}, (SELECT 1 AS \"(one)\"))", key.join(", ")));
            }
            let hint = if reference.count > 1 { "NOT MATERIALIZED " } else { "" };
            (!reference.name.eq_ignore_ascii_case(&self.names[reference.node]))
                .then(|| format!("{name} AS {hint}({scan})"))
        };
        self.plan.graph.nodes[id]
            .references
            .iter()
            .filter(|reference| !reference.needs_view)
            .filter_map(alias)
            .collect()
    }
}

/// A line that gives a stage's name and place.
pub fn comment(node: &Node, remark: Option<&str>) -> String {
    let iteration = node.stage.iteration.as_ref().map(|iteration| format!(", {iteration}")).unwrap_or_default();
    let remark = remark.map(|remark| format!(", {remark}")).unwrap_or_default();
    let (span, (line, _)) = (&node.stage.span, node.stage.span.line_and_column());
    let text = format!("{} ({}:{line}{iteration}){remark}", node.label(), span.file.path.display());
    format!("-- {}\n", text.replace(char::is_control, " "))
}

/// Some rows and columns of a scan. The names need not all be columns, and one is added so that there is a column.
pub fn pruned(scan: &str, columns: Option<&BTreeSet<String>>, condition: Option<&str>) -> String {
    let rows = condition.map_or(scan.into(), |condition| format!("{scan} WHERE {condition}"));
    let Some(columns) = columns else { return rows };
    let names: Vec<String> = columns.iter().map(String::as_str).chain(["(row)"]).map(quote::string).collect();
    format!(
        "SELECT COLUMNS(lambda name: lower(name) IN ({}))\nFROM (SELECT *, true AS \"(row)\" {rows})",
        names.join(", ")
    )
}

/// One line for each failed check of an `assert`, or no row if all pass.
pub fn failed_checks(query: &str) -> String {
    let samples = "coalesce(chr(10) || '    ' || nullif(array_to_string(samples, chr(10) || '    '), ''), '')";
    let line =
        format!("problem || ' (' || failures || CASE failures WHEN 1 THEN ' row)' ELSE ' rows)' END || {samples}");
    format!("SELECT string_agg({line}, chr(10) ORDER BY problem) AS failed\nFROM ({query}) HAVING count(*) > 0")
}

fn takes_a_with(sql: &str) -> bool {
    let first = tokens(sql, Dialect::DuckDb).find(|token| token.is_code());
    first.is_some_and(|first| first.is_any(&["select", "from", "insert", "update", "delete", "merge"]))
}
