//! Finds the output columns on which a query's rows are certainly unique.
//!
//! A join is removed on the strength of a key, so a name that a file's column could capture gives no key.

use std::borrow::Cow;
use std::rc::Rc;

use super::expression::plain_name;
use super::functions::{is_called_without_brackets, keeps_null, unnests};
use super::join_tree::{JoinTree, Predicate};
use super::names::has_number_suffix;
use super::plan::{Column, Confidence, Field, Key, Name, Pick, RelationId, Value};
use super::planner::Planner;
use super::scope::Scope;
use crate::ir::tree::Tree;

/// A query keeps this many keys, the shortest first.
const KEPT_KEYS: usize = 4;

pub struct Select<'s, 'a> {
    pub node: &'a Tree,
    /// Its aliases are the whole select list.
    pub scope: &'s Scope<'s, 'a>,
    pub filter: &'s [Rc<Predicate<'a>>],
}

impl Key<'_> {
    pub fn one_row() -> Self {
        Self { columns: Vec::new(), row_number: None }
    }

    /// Whether its names mean the same columns after repeated names are numbered.
    pub(super) fn survives(&self, before: &[Name], after: &[Field]) -> bool {
        self.columns
            .iter()
            .chain(&self.row_number)
            .all(|name| before.iter().position(|it| it.is(name)) == after.iter().position(|field| field.name.is(name)))
    }
}

impl<'a> Planner<'a> {
    pub(super) fn keys(&mut self, select: &Select<'_, 'a>) -> Vec<Key<'a>> {
        let (node, fields) = (select.node, select.scope.aliases);
        let mut keys = Vec::new();
        let sorts_or_filters_by_unnest = || {
            let is_unnest = |it: &Tree| unnests(it["function_name"].text());
            node["modifiers"].any(&is_unnest) || node["qualify"].any(&is_unnest)
        };
        // These expressions were bound once already, with any missing column reported.
        self.lenient += 1;
        if !fields.iter().any(|field| field.value.traits().unnests) && !sorts_or_filters_by_unnest() {
            keys.extend(self.keys_of_rows(select));
            keys.extend(self.keys_of_row_numbers(select));
        }
        for modifier in node["modifiers"].items() {
            let targets = modifier["distinct_on_targets"].items();
            keys.extend(match modifier.kind() {
                "LIMIT_MODIFIER" if !modifier["limit_type"].exists() && modifier["limit"].integer() == Some(1) => {
                    Some(Key::one_row())
                }
                "DISTINCT_MODIFIER" if targets.is_empty() => key_of_all(fields),
                "DISTINCT_MODIFIER" => key(targets.iter().map(|target| self.output_of_sort_term(target, select))),
                _ => None,
            });
        }
        self.lenient -= 1;
        keys.sort_by_key(|key| (key.row_number.is_some(), key.columns.len()));
        keys.dedup();
        keys.truncate(KEPT_KEYS);
        keys
    }

    /// The keys of a relation, as `fields` name them.
    pub(super) fn inherited_keys(&self, relation: RelationId, fields: &[Field<'a>]) -> Vec<Key<'a>> {
        self.plan.query_of(relation).keys.iter().filter_map(|key| self.inherit(key, relation, fields)).collect()
    }

    fn keys_of_rows(&mut self, select: &Select<'_, 'a>) -> Vec<Key<'a>> {
        let (node, fields) = (select.node, select.scope.aliases);
        if node.groups_by_all() {
            let is_grouping = |field: &Field| match &field.value {
                Value::Computed(it) => !it.traits.aggregates && !it.traits.windows && it.tree.class() != "CONSTANT",
                Value::Copied(_) => true,
            };
            let groups = || (0..fields.len()).filter(|&index| is_grouping(&fields[index]));
            let aggregates = fields.iter().any(|field| field.value.traits().aggregates);
            let is_plain = fields.iter().all(|field| !field.value.traits().windows && !field.value.traits().expands);
            let found = key(groups().map(|index| firm_name(fields, index)));
            return found.filter(|key| is_plain && (aggregates || !key.columns.is_empty())).into_iter().collect();
        }
        match node["group_sets"].items() {
            [] if fields.iter().any(|field| field.value.traits().aggregates) => return vec![Key::one_row()],
            [] => {}
            [_] => {
                let terms = node["group_expressions"].items().iter();
                return key(terms.map(|term| self.output_of_group_term(term, select))).into_iter().collect();
            }
            _ => return Vec::new(),
        }
        let Some(tree) = select.scope.trees.first() else { return vec![Key::one_row()] };
        let Some(relation) = only_row_source(tree) else { return Vec::new() };
        let input = self.plan.query_of(relation);
        let keeps_first_of = |row_number: &str| {
            select.filter.iter().map(|predicate| &predicate.expression).any(|test| {
                let tested = test.reads.first().filter(|read| read.certain && read.direct);
                compared_with_one(test.tree).is_some_and(|it| tested.is_some_and(|read| std::ptr::eq(read.at, it)))
                    && tested.is_some_and(|read| read.column == self.column_called(row_number, relation))
            })
        };
        let inherited = input.keys.iter().filter_map(|key| match &key.row_number {
            Some(row_number) if keeps_first_of(row_number) => {
                self.inherit(&Key { columns: key.columns.clone(), row_number: None }, relation, fields)
            }
            _ => self.inherit(key, relation, fields),
        });
        inherited.collect()
    }

    fn keys_of_row_numbers(&mut self, select: &Select<'_, 'a>) -> Vec<Key<'a>> {
        let fields = select.scope.aliases;
        let row_number_in = |field: &Field<'a>| match &field.value {
            Value::Computed(expression) if expression.tree.kind() == "WINDOW_ROW_NUMBER" => Some(expression.tree),
            _ => None,
        };
        let mut numbered: Vec<(&Tree, Option<Cow<str>>)> = Vec::new();
        for tested in Tree::conjuncts(&select.node["qualify"]).into_iter().filter_map(compared_with_one) {
            let window = match plain_name(tested) {
                Some(name) if !self.may_be_a_column(name, select) => {
                    only_position(fields, name).and_then(|it| row_number_in(&fields[it]))
                }
                _ => Some(tested).filter(|tested| tested.kind() == "WINDOW_ROW_NUMBER"),
            };
            numbered.extend(window.map(|window| (window, None)));
        }
        for (index, field) in fields.iter().enumerate() {
            numbered.extend(row_number_in(field).and_then(|window| Some((window, Some(firm_name(fields, index)?)))));
        }
        let keys = numbered.into_iter().filter_map(|(window, row_number)| {
            let partitions = window["partitions"].items().iter();
            Some(Key { row_number, ..key(partitions.map(|term| self.output_of_column_term(term, select)))? })
        });
        keys.collect()
    }

    fn inherit(&self, key: &Key<'a>, relation: RelationId, fields: &[Field<'a>]) -> Option<Key<'a>> {
        let output = |name: &Cow<'a, str>| self.output_of(self.column_called(name, relation), name, fields);
        let row_number = match &key.row_number {
            Some(name) => Some(output(name)?),
            None => None,
        };
        Some(Key { columns: key.columns.iter().map(output).collect::<Option<_>>()?, row_number })
    }

    fn column_called<'n>(&self, name: &'n str, relation: RelationId) -> Column<'n> {
        Column { relation, pick: self.plan.query_of(relation).position(name).map_or(Pick::Named(name), Pick::Field) }
    }

    /// The output that certainly is `column`, whose name in its relation is `name`.
    fn output_of(&self, column: Column, name: &Cow<'a, str>, fields: &[Field<'a>]) -> Option<Cow<'a, str>> {
        let copies = (0..fields.len()).filter(|&it| matches!(fields[it].value, Value::Copied(copy) if copy == column));
        copies.filter_map(|index| firm_name(fields, index)).next().or_else(|| {
            // It may be in a run of unknown columns, if nothing before that run can take its name.
            let index = fields.iter().position(|field| field.name.is(name) || field.name.may_be(name))?;
            let Value::Copied(run) = fields[index].value else { return None };
            let holder = self.plan.query_of(column.relation).fields.iter().position(|field| field.name.may_be(name));
            let holds_it = match (run.pick, column.pick) {
                (Pick::All, _) => true,
                (Pick::Field(run), Pick::Named(_)) => holder == Some(run),
                _ => false,
            };
            let keeps_its_name = fields[index].name.is_unknown() && (index == 0 || !has_number_suffix(name));
            let is_alone = !fields.iter().any(|field| field.name.is(name));
            (run.relation == column.relation && holds_it && keeps_its_name && is_alone).then(|| name.clone())
        })
    }

    fn output_of_column_term(&mut self, term: &'a Tree, select: &Select<'_, 'a>) -> Option<Cow<'a, str>> {
        let name = term["column_names"].items().last()?.text();
        let column = self.expression(term, select.scope).column()?;
        self.output_of(column, &name.into(), select.scope.aliases)
    }

    /// A position, or an expression that the select list repeats.
    fn output_of_term(&mut self, term: &'a Tree, select: &Select<'_, 'a>) -> Option<Cow<'a, str>> {
        let fields = select.scope.aliases;
        if let Some(position) = term.integer() {
            let is_positioned = fields.get(..position)?.iter().all(|field| !field.name.is_unknown());
            return firm_name(fields, position.checked_sub(1).filter(|_| is_positioned)?);
        }
        let repeats = |field: &Field| match &field.value {
            Value::Computed(it) => !it.traits.pinned && !it.traits.expands && Tree::is_same(it.tree, term),
            Value::Copied(_) => false,
        };
        self.output_of_column_term(term, select).or_else(|| firm_name(fields, fields.iter().position(repeats)?))
    }

    /// In `DISTINCT ON`, as in `ORDER BY`, an alias hides a column.
    fn output_of_sort_term(&mut self, term: &'a Tree, select: &Select<'_, 'a>) -> Option<Cow<'a, str>> {
        let fields = select.scope.aliases;
        match plain_name(term).filter(|name| fields.iter().any(|field| field.name.is(name))) {
            Some(name) => firm_name(fields, only_position(fields, name)?),
            None => self.output_of_term(term, select),
        }
    }

    /// In `GROUP BY` a column hides an alias.
    fn output_of_group_term(&mut self, term: &'a Tree, select: &Select<'_, 'a>) -> Option<Cow<'a, str>> {
        self.output_of_term(term, select).or_else(|| {
            let (name, fields) = (plain_name(term)?, select.scope.aliases);
            let index = only_position(fields, name)?;
            // If a column had the name, an alias of ungrouped columns would make the query invalid.
            let groups = &select.node["group_expressions"];
            let is_ungrouped = |column: &str| {
                groups.items().iter().all(|group| plain_name(group).is_some_and(|it| !it.eq_ignore_ascii_case(column)))
            };
            let item =
                select.node["select_list"].items().iter().find(|it| it["alias"].text().eq_ignore_ascii_case(name))?;
            let needs_its_own_group = scalar_operand(item).is_some_and(is_ungrouped);
            firm_name(fields, index).filter(|_| needs_its_own_group || !self.may_be_a_column(name, select))
        })
    }

    fn may_be_a_column(&self, name: &str, select: &Select) -> bool {
        let mut inputs = select.scope.relations().into_iter().map(|relation| self.plan.query_of(relation));
        inputs.any(|input| input.position(name).is_some() || input.may_have(name))
    }
}

pub fn key_of_all<'a>(fields: &[Field<'a>]) -> Option<Key<'a>> {
    key((0..fields.len()).map(|index| firm_name(fields, index)))
}

fn key<'a>(names: impl Iterator<Item = Option<Cow<'a, str>>>) -> Option<Key<'a>> {
    let mut columns = Vec::new();
    for name in names {
        let name = name?;
        if !columns.contains(&name) {
            columns.push(name);
        }
    }
    Some(Key { columns, row_number: None })
}

/// The field's name, if that name certainly means it.
fn firm_name<'a>(fields: &[Field<'a>], index: usize) -> Option<Cow<'a, str>> {
    let Name::Known(name, Confidence::Certain) = &fields.get(index)?.name else { return None };
    fields[..index].iter().all(|earlier| !earlier.name.is(name) && !earlier.name.may_be(name)).then(|| name.clone())
}

fn only_position(fields: &[Field], name: &str) -> Option<usize> {
    let first = fields.iter().position(|field| field.name.is(name))?;
    (!fields[first + 1..].iter().any(|field| field.name.is(name))).then_some(first)
}

/// The relation whose rows the tree gives, each at most once.
fn only_row_source(tree: &JoinTree) -> Option<RelationId> {
    match tree {
        JoinTree::Scan { relation, .. } => Some(*relation),
        JoinTree::Filter { input, .. } => only_row_source(input),
        JoinTree::Join(join) => only_row_source(&join.left).filter(|_| !join.kind.shows_right()),
    }
}

/// The operand, if the test keeps only the rows where that row number is 1.
fn compared_with_one(test: &Tree) -> Option<&Tree> {
    match (test.kind(), test["left"].integer(), test["right"].integer()) {
        ("COMPARE_EQUAL" | "COMPARE_LESSTHANOREQUALTO", _, Some(1)) | ("COMPARE_LESSTHAN", _, Some(2)) => {
            Some(&test["left"])
        }
        ("COMPARE_EQUAL", Some(1), _) => Some(&test["right"]),
        _ => None,
    }
}

/// A column that the expression certainly reads outside any aggregate.
fn scalar_operand(tree: &Tree) -> Option<&str> {
    match tree.class() {
        "COLUMN_REF" => plain_name(tree).filter(|name| !is_called_without_brackets(name)),
        "CAST" => scalar_operand(&tree["child"]),
        "FUNCTION" if keeps_null(tree["function_name"].text()) => {
            tree["arguments"].items().iter().find_map(|argument| scalar_operand(&argument["expression"]))
        }
        _ => None,
    }
}
