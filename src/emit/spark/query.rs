//! Whole queries: CTEs, set operations and `VALUES`.

use super::scope::Scope;
use super::select::Projection;
use super::translator::{Relation, Translated, Translator, bracketed, refuse};
use super::types::{Column, Type, joined, name};
use super::value::Value;
use crate::ir::tree::Tree;
use crate::sql::repeats::distinct_names;

impl<'t> Translator<'_, 't> {
    pub(super) fn query(&mut self, node: &'t Tree) -> Translated<Relation> {
        let outer_tables = self.tables.len();
        let translated = self.with_ctes(node);
        self.tables.truncate(outer_tables);
        translated.map_err(|refusal| refusal.at(node))
    }

    /// The same rows with other column names and types. A column with no source is NULL.
    pub(super) fn converted(
        &mut self,
        relation: Relation,
        columns: &[Column],
        source: impl Fn(usize) -> Option<usize>,
    ) -> Translated<String> {
        if relation.columns == columns {
            return Ok(relation.sql);
        }
        let alias = self.fresh_name("side");
        let fields = Scope::of_table("", &alias, &relation.columns).visible;
        let mut items = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let value = match source(index).and_then(|source| fields.get(source)) {
                Some(field) => self.cast(field.value.clone(), &column.kind)?,
                None => Value::null(&column.kind),
            };
            items.push(format!("{} AS {}", value.sql, name(&column.name)));
        }
        Ok(format!("SELECT {}\nFROM {} AS {alias}", items.join(", "), bracketed(&relation.sql)))
    }

    pub(super) fn values(&mut self, rows: &'t [Tree]) -> Translated<Relation> {
        let mut rows: Vec<Vec<Value>> =
            rows.iter().map(|row| self.expressions(row.items())).collect::<Result<_, _>>()?;
        let is_constant = rows.iter().flatten().all(|value| value.constant().is_some());
        let mut columns = Vec::new();
        for index in 0..rows.first().map_or(0, Vec::len) {
            let spelled = |value: &Value| format!("({})", value.constant().unwrap_or(format!("NULL::{}", value.kind)));
            let kind =
                self.first_type(format!("VALUES {}", joined(rows.iter().filter_map(|row| row.get(index)), spelled)))?;
            for cell in rows.iter_mut().filter_map(|row| row.get_mut(index)) {
                *cell = self.cast(cell.clone(), &kind)?;
            }
            columns.push(Column::new(format!("col{index}"), kind));
        }
        let names = joined(&columns, |column| column.name.clone());
        let sql = if is_constant {
            let rows: Vec<_> = rows.iter().map(|row| format!("({})", joined(row, |it| it.sql.clone()))).collect();
            format!("VALUES\n  {}\nAS constants({names})", rows.join(",\n  "))
        } else {
            let cell = |(column, value): (&Column, &Value)| format!("'{}', {}", column.name, value.sql);
            let row = |row: &Vec<Value>| format!("named_struct({})", joined(columns.iter().zip(row), cell));
            format!("SELECT inline(array({}))", joined(&rows, row))
        };
        Ok(Relation { sql, columns })
    }

    fn with_ctes(&mut self, node: &'t Tree) -> Translated<Relation> {
        let (mut ctes, mut recursive) = (Vec::new(), "");
        for cte in node["cte_map"]["map"].items() {
            let (cte_name, body) = (cte["key"].text(), &cte["value"]["query_node"]);
            let (spark_name, aliases) = (self.fresh_name(cte_name), cte["value"]["aliases"].texts());
            let relation = if body.kind() == "RECURSIVE_CTE_NODE" {
                recursive = "RECURSIVE ";
                self.recursive(body, &spark_name).map_err(|refusal| refusal.at(body))?
            } else {
                self.query(body)?
            };
            let columns = renamed(&relation.columns, &aliases);
            ctes.push(format!(
                "{spark_name}({}) AS {}",
                joined(&columns, |it| name(&it.name)),
                bracketed(&relation.sql)
            ));
            self.tables.push((cte_name.into(), Relation { sql: spark_name, columns }));
        }
        let body = match node.kind() {
            "SELECT_NODE" => self.select(node)?,
            "SET_OPERATION_NODE" => self.set_operation(node)?,
            _ => return refuse("this kind of query"),
        };
        if ctes.is_empty() {
            return Ok(body);
        }
        Ok(Relation { sql: format!("WITH {recursive}{}\n{}", ctes.join(",\n"), body.sql), ..body })
    }

    fn recursive(&mut self, node: &'t Tree, spark_name: &str) -> Translated<Relation> {
        let is_named = |it: &Tree| it["table_name"].text().eq_ignore_ascii_case(node["cte_name"].text());
        let is_plain = !node["key_targets"].exists() && !node["cte_map"]["map"].exists() && !node["modifiers"].exists();
        if !is_plain || !node["union_all"].is_true() || !node["right"].any(&is_named) {
            return refuse("a recursive CTE that is not a plain UNION ALL with itself");
        }
        let first = self.query(&node["left"])?;
        let columns = renamed(&first.columns, &node["aliases"].texts());
        self.tables.push((node["cte_name"].text().into(), Relation { sql: spark_name.into(), columns }));
        let next = self.query(&node["right"]);
        self.tables.pop();
        let next = self.converted(next?, &first.columns, Some)?;
        Ok(Relation { sql: format!("{}\nUNION ALL\n{}", bracketed(&first.sql), bracketed(&next)), ..first })
    }

    fn set_operation(&mut self, node: &'t Tree) -> Translated<Relation> {
        let sides: Vec<Relation> =
            node["children"].items().iter().map(|it| self.query(it)).collect::<Result<_, _>>()?;
        let by_name = node["setop_type"].text() == "UNION_BY_NAME";
        let mut names: Vec<String> = Vec::new();
        for column in sides.iter().take(if by_name { sides.len() } else { 1 }).flat_map(|side| &side.columns) {
            if by_name && column.name.starts_with(super::select::UNNAMED) {
                return refuse("UNION BY NAME over a column with no alias");
            } else if !names.iter().any(|name| name.eq_ignore_ascii_case(&column.name)) {
                names.push(column.name.clone());
            }
        }
        let source = |side: &[Column], index: usize| match by_name {
            true => side.iter().position(|column| column.name.eq_ignore_ascii_case(&names[index])),
            false => Some(index),
        };
        let mut columns = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let kinds = sides.iter().filter_map(|side| Some(&side.columns.get(source(&side.columns, index)?)?.kind));
            columns.push(Column::new(name, self.union_type(kinds)?));
        }
        let mut operands = Vec::new();
        for side in sides {
            let own = side.columns.clone();
            operands.push(bracketed(&self.converted(side, &columns, |index| source(&own, index))?));
        }
        let operator = if by_name { "UNION" } else { node["setop_type"].text() };
        let all = if node["setop_all"] == Tree::Flag(false) { "" } else { " ALL" };
        let sql = operands.join(&format!("\n{operator}{all}\n"));
        if !node["modifiers"].exists() {
            return Ok(Relation { sql, columns });
        }
        let alias = self.fresh_name("combined");
        let scope = Scope::of_table("", &alias, &columns);
        let projection = Projection::new(scope.visible.clone(), format!("\nFROM {} AS {alias}", bracketed(&sql)));
        Ok(self.within(scope, |this| this.with_modifiers(node, projection))?.0)
    }

    pub(super) fn union_type<'k>(&self, kinds: impl Iterator<Item = &'k Type>) -> Translated<Type> {
        let mut selects: Vec<String> = kinds.map(|kind| format!("SELECT NULL::{kind}")).collect();
        selects.dedup();
        self.first_type(selects.join(" UNION ALL "))
    }
}

/// The columns, with the first ones named by `aliases`.
pub fn renamed(columns: &[Column], aliases: &[&str]) -> Vec<Column> {
    let names = columns.iter().enumerate().map(|(index, column)| aliases.get(index).copied().unwrap_or(&column.name));
    distinct_names(names)
        .into_iter()
        .zip(columns)
        .map(|(name, column)| Column::new(name, column.kind.clone()))
        .collect()
}
