//! Finds what a name means, by DuckDB's rules. Spark only ever sees names that say their table.

use super::translator::{Translated, Translator, refuse};
use super::types::{Column, name};
use super::value::Value;
use crate::ir::tree::Tree;

/// The names of one `SELECT`, or of one lambda.
#[derive(Clone, Default)]
pub struct Scope<'t> {
    /// Every column of every table.
    pub qualified: Vec<Field>,
    /// What `*` gives: a `USING` column is here once.
    pub visible: Vec<Field>,
    pub is_lambda: bool,
    pub aliases: Vec<(&'t str, &'t Tree)>,
    /// After grouping: the keys. An alias then hides a column that is no key.
    pub group_keys: Option<Vec<String>>,
    /// The keys that are NULL, in the total row of an empty `ROLLUP`.
    pub absent_keys: Vec<String>,
    /// The column that `COLUMNS(...)` now stands for.
    pub star: Option<Value>,
    /// Where `unnest` may stand: the Spark name of its rows, and its lists.
    pub unnested: Option<(String, Vec<Value>)>,
    pub column_reads: usize,
    pub aggregates: usize,
    pub windows: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub table: String,
    pub name: String,
    pub value: Value,
}

impl Scope<'_> {
    pub fn of_table(table: &str, spark_name: &str, columns: &[Column]) -> Self {
        let field = |column: &Column| Field {
            table: table.into(),
            name: column.name.clone(),
            value: Value::new(format!("{spark_name}.{}", name(&column.name)), column.kind.clone()),
        };
        let fields: Vec<Field> = columns.iter().map(field).collect();
        Self { qualified: fields.clone(), visible: fields, ..Self::default() }
    }

    /// The column that a dotted name starts with, and how many parts name it.
    fn column(&self, parts: &[&str]) -> Option<(Value, usize)> {
        let in_table = |table: &str, column: &str| {
            self.qualified.iter().find(|it| it.table.eq_ignore_ascii_case(table) && it.is(column))
        };
        let qualified = match parts {
            [table, column, ..] => in_table(table, column).zip(Some(2)),
            _ => None,
        };
        let bare = || self.visible.iter().find(|field| parts.first().is_some_and(|first| field.is(first))).zip(Some(1));
        qualified.or_else(bare).map(|(field, used)| (field.value.clone(), used))
    }
}

impl Field {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

impl<'t> Translator<'_, 't> {
    /// The scope of the innermost `SELECT`.
    pub(super) fn scope(&mut self) -> &mut Scope<'t> {
        let innermost = self.scopes.iter().rposition(|scope| !scope.is_lambda).unwrap_or_else(|| {
            self.scopes.insert(0, Scope::default());
            0
        });
        &mut self.scopes[innermost]
    }

    /// Works inside a scope, and gives it back.
    pub(super) fn within<T>(
        &mut self,
        scope: Scope<'t>,
        work: impl FnOnce(&mut Self) -> Translated<T>,
    ) -> Translated<(T, Scope<'t>)> {
        self.scopes.push(scope);
        let result = work(self);
        let scope = self.scopes.pop().unwrap_or_default();
        Ok((result?, scope))
    }

    /// Works on the rows before grouping, as an aggregate's argument does.
    pub(super) fn ungrouped<T>(&mut self, work: impl FnOnce(&mut Self) -> Translated<T>) -> Translated<T> {
        let keys = self.scope().group_keys.take();
        let result = work(self);
        self.scope().group_keys = keys;
        result
    }

    pub(super) fn column(&mut self, parts: &[&str]) -> Translated<Value> {
        let first = parts.first().copied().unwrap_or_default();
        for depth in (0..self.scopes.len()).rev() {
            let scope = &mut self.scopes[depth];
            let alias = scope.aliases.iter().rposition(|(alias, _)| alias.eq_ignore_ascii_case(first));
            let is_hidden = |(value, used): &(Value, usize)| {
                alias.is_some()
                    && *used == 1
                    && scope.group_keys.as_ref().is_some_and(|keys| !keys.contains(&value.sql))
            };
            let (value, used) = match (scope.column(parts).filter(|found| !is_hidden(found)), alias) {
                (Some(found), _) => {
                    scope.column_reads += 1;
                    found
                }
                (None, Some(alias)) => (self.aliased(depth, alias)?, 1),
                (None, None) => continue,
            };
            if !value.kind.is_storable() && value.kind != super::types::Type::Interval {
                return refuse(format!("`{}`, a column of type {},", parts.join("."), value.kind));
            }
            return parts[used..].iter().try_fold(value, |value, field| self.member(value, field));
        }
        match first.to_ascii_lowercase().as_str() {
            "current_date" => self.scalar_call("today", Vec::new()),
            "current_timestamp" => self.scalar_call("now", Vec::new()),
            _ => refuse(format!("the name `{}`", parts.join("."))),
        }
    }

    /// An alias stands for its expression, which sees only the aliases before it.
    fn aliased(&mut self, depth: usize, alias: usize) -> Translated<Value> {
        let inner_scopes = self.scopes.split_off(depth + 1);
        let later = self.scopes[depth].aliases.split_off(alias);
        let calls = self.volatile_calls;
        let value = self.ungrouped(|this| this.expression(later[0].1));
        self.scopes[depth].aliases.extend(later);
        self.scopes.extend(inner_scopes);
        if calls == self.volatile_calls { value } else { refuse("a second use of a random value") }
    }
}
