//! What a query's parse tree says of its cost and its risks.

use crate::ir::graph::{Node, NodeId, Resource};
use crate::ir::tree::Tree;
use crate::sql::functions::{ARITHMETIC, INFALLIBLE, is_aggregate};

#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// It joins, sorts or does more than a scan with projections and filters.
    pub is_costly: bool,
    /// It parses CSV or JSON, which no filter makes cheaper.
    pub parses_text: bool,
    /// It has fewer rows than its sources, most likely far fewer.
    pub aggregates: bool,
    /// It may leave rows of its sources unread.
    pub filters: bool,
    /// Counts its own alone.
    pub joins: usize,
    pub risk: Risk,
}

/// Whether computing a value that no reader takes could fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    #[default]
    None,
    Overflow,
    Error,
}

impl Shape {
    pub fn of(node: &Node) -> Self {
        let Some(tree) = node.tree() else { return Self { filters: node.query().is_some(), ..Self::default() } };
        let is_text = |read: &Resource| match read {
            Resource::File(path) => !path.to_ascii_lowercase().contains("parquet"),
            read => *read == Resource::Anything,
        };
        let reads_parquet = |it: &Tree| it["function_name"].text().contains("parquet");
        let parses_text = node.access.reads.iter().any(is_text) && !tree.any(&reads_parquet);
        let mut shape = Self { parses_text, aggregates: aggregates(tree), joins: joins(tree), ..Self::default() };
        tree.walk(&mut |part| shape.add(part));
        shape.is_costly |= shape.aggregates;
        shape
    }

    /// With what it takes on from a source that is inlined into it.
    pub fn with_source(self, source: Self) -> Self {
        Self {
            is_costly: self.is_costly || source.is_costly,
            parses_text: self.parses_text || source.parses_text,
            risk: self.risk.max(source.risk),
            ..self
        }
    }

    fn add(&mut self, part: &Tree) {
        match (part.class(), part.kind()) {
            (_, "JOIN") | ("SUBQUERY", _) => (self.is_costly, self.filters) = (true, true),
            ("WINDOW", _) | (_, "DISTINCT_MODIFIER" | "PIVOT" | "RECURSIVE_CTE_NODE") => self.is_costly = true,
            (_, "SET_OPERATION_NODE") => self.is_costly |= !part["setop_all"].is_true() && part["setop_all"].exists(),
            (_, "ORDER_MODIFIER") => self.is_costly |= part["orders"].exists(),
            (_, "LIMIT_MODIFIER" | "SELECT_NODE") => {
                self.filters |= drops_rows(part);
                self.is_costly |= aggregates(part);
            }
            ("CAST", _) if !part["try_cast"].is_true() && part["child"].class() != "CONSTANT" => {
                self.risk = Risk::Error
            }
            ("FUNCTION", _) if part.location().is_some() => {
                let name = part["function_name"].text().to_ascii_lowercase();
                self.is_costly |= name.starts_with("json") || name.starts_with("regexp") || name.starts_with("->");
                self.risk = self.risk.max(match name.as_str() {
                    name if INFALLIBLE.contains(&name) || is_aggregate(name) => Risk::None,
                    name if ARITHMETIC.contains(&name) => Risk::Overflow,
                    _ => Risk::Error,
                });
            }
            _ => {}
        }
    }
}

pub fn joins(tree: &Tree) -> usize {
    usize::from(tree.kind() == "JOIN") + tree.children().map(joins).sum::<usize>()
}

/// Whether a SELECT groups its rows.
pub fn aggregates(select: &Tree) -> bool {
    fn calls_aggregate(tree: &Tree) -> bool {
        match tree.class() {
            "FUNCTION" if is_aggregate(&tree["function_name"].text().to_ascii_lowercase()) => true,
            "SUBQUERY" => false,
            _ => tree.children().any(calls_aggregate),
        }
    }
    select["group_expressions"].exists() || calls_aggregate(&select["select_list"])
}

/// Whether it joins one stage with itself on the same columns and filters nothing, so that a side is read whole.
pub fn is_a_plain_self_join(node: &Node) -> bool {
    let (Some(select), [reference]) = (node.tree(), &node.references[..]) else { return false };
    let join = &select["from_table"];
    let is_the_stage = |side: &Tree| side["table_name"].text().eq_ignore_ascii_case(&reference.name);
    let pairs_a_column = |condition: &Tree| {
        let [left, right] = ["left", "right"].map(|side| condition[side]["column_names"].texts());
        condition.kind() == "COMPARE_EQUAL" && matches!((&left[..], &right[..]), ([a, x], [b, y]) if a != b && x == y)
    };
    let has_more = |part: &Tree| ["column_name_alias", "map"].iter().any(|key| part[*key].exists()) || drops_rows(part);
    join["ref_type"].text() == "REGULAR"
        && is_the_stage(&join["left"])
        && is_the_stage(&join["right"])
        && join["condition"].conjuncts().into_iter().all(pairs_a_column)
        && !select.any(&has_more)
}

fn drops_rows(part: &Tree) -> bool {
    part.kind() == "LIMIT_MODIFIER"
        || ["where_clause", "having", "qualify", "sample"].iter().any(|it| part[*it].exists())
}

/// The conditions of a query's WHERE, if it reads this stage and nothing else, each row once and under its own names.
pub fn conditions_on(reader: &Node, source: NodeId) -> Option<Vec<&Tree>> {
    let (select, [reference]) = (reader.tree()?, &reader.references[..]) else { return None };
    let table = &select["from_table"];
    let is_plain = reference.node == source
        && reference.count == 1
        && table.kind() == "BASE_TABLE"
        && table["table_name"].text().eq_ignore_ascii_case(&reference.name)
        && ![&select["cte_map"]["map"], &select["sample"], &table["sample"], &table["column_name_alias"]]
            .iter()
            .any(|it| it.exists());
    is_plain.then(|| select["where_clause"].conjuncts())
}

/// Whether WHERE could mean an alias of the select list by this name, if the source has no such column.
pub fn is_alias(select: &Tree, name: &str) -> bool {
    select["select_list"].items().iter().any(|item| item["alias"].text().eq_ignore_ascii_case(name))
}
