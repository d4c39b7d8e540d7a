//! Expressions other than calls: constants, comparisons, `CASE` and subqueries.

use super::translator::{Translated, Translator, bracketed, refuse};
use super::types::{INTEGER, Type, joined, name};
use super::value::{Form, Value};
use crate::ir::tree::Tree;

/// Templates repeat their operands, so nested calls can grow without bound.
const LONGEST_EXPRESSION: usize = 1 << 20;

impl<'t> Translator<'_, 't> {
    pub(super) fn expression(&mut self, node: &'t Tree) -> Translated<Value> {
        let calls = self.volatile_calls;
        let checked = self.by_class(node).and_then(|mut value| {
            if value.sql.len() > LONGEST_EXPRESSION {
                return refuse("an expression nested this deep");
            } else if self.scope().absent_keys.contains(&value.sql) {
                return Ok(Value::null(&value.kind));
            } else if calls != self.volatile_calls && value.form == Form::Computed {
                value.form = Form::Volatile;
            }
            Ok(value)
        });
        checked.map_err(|refusal| refusal.at(node))
    }

    pub(super) fn expressions(&mut self, nodes: impl IntoIterator<Item = &'t Tree>) -> Translated<Vec<Value>> {
        nodes.into_iter().map(|node| self.expression(node)).collect()
    }

    pub(super) fn truth(&mut self, node: &'t Tree) -> Translated<String> {
        let value = self.expression(node)?;
        Ok(self.cast(value, &Type::Boolean).map_err(|refusal| refusal.at(node))?.sql)
    }

    /// A `WHERE` clause. Only at its top does Spark's own `IN (query)` treat NULL as DuckDB does.
    pub(super) fn condition(&mut self, node: &'t Tree) -> Translated<String> {
        let mut parts = Vec::new();
        for part in node.conjuncts() {
            let (not, test) = if part.kind() == "OPERATOR_NOT" { ("NOT ", &part["children"][0]) } else { ("", part) };
            parts.push(if test["comparison_type"].text() == "COMPARE_EQUAL" {
                let (value, member, rows) = self.membership(test).map_err(|refusal| refusal.at(test))?;
                format!("{} {not}IN {}", value.sql, bracketed(&format!("SELECT {} FROM {rows}", member.sql)))
            } else {
                self.truth(part)?
            });
        }
        Ok(parts.join("\n  AND "))
    }

    pub(super) fn compare(&mut self, operator: &str, left: Value, right: Value) -> Translated<Value> {
        let sides = self.comparable(vec![left, right])?;
        let key =
            |side: &Value| if ["=", "<>", "<=>"].contains(&operator) { side.sql.clone() } else { side.sort_key() };
        Ok(Value::boolean(format!("({} {operator} {})", key(&sides[0]), key(&sides[1]))))
    }

    /// The values in types that Spark compares as DuckDB does.
    pub(super) fn comparable(&mut self, values: Vec<Value>) -> Translated<Vec<Value>> {
        let is_all = |test: fn(&Value) -> bool| values.iter().all(test);
        if is_all(|value| value.kind.is_in("signed") || value.kind == Type::Null) || is_all(|it| it.kind.is_in("text"))
        {
            Ok(values)
        } else if values.iter().any(|value| value.kind == Type::Interval) {
            values.into_iter().map(|value| self.interval_length(value)).collect()
        } else {
            // Text is compared in the type of the other side.
            let typed: Vec<Value> = values.iter().filter(|value| value.kind != Type::Text).cloned().collect();
            let has_type = typed.iter().any(|value| value.kind != Type::Null);
            let kind = self.common_type(if has_type { &typed } else { &values })?;
            values.into_iter().map(|value| self.cast(value, &kind)).collect()
        }
    }

    /// The values, cast to the type that DuckDB finds for all of them.
    pub(super) fn unified(&mut self, values: Vec<Value>) -> Translated<(Vec<Value>, Type)> {
        let kind = self.common_type(&values)?;
        if !kind.is_storable() {
            return refuse(format!("a choice between values of type {kind}"));
        }
        Ok((values.into_iter().map(|value| self.cast(value, &kind)).collect::<Result<_, _>>()?, kind))
    }

    fn common_type(&self, values: &[Value]) -> Translated<Type> {
        match values {
            [first, rest @ ..] if rest.iter().all(|value| value.kind == first.kind) => Ok(first.kind.clone()),
            _ => self.type_of(values, |operands| format!("coalesce({})", operands.join(", "))),
        }
    }

    fn by_class(&mut self, node: &'t Tree) -> Translated<Value> {
        match node.class() {
            "CONSTANT" => self.constant(&node["literal"]),
            "COLUMN_REF" => self.column(&node["column_names"].texts()),
            "POSITIONAL_REFERENCE" => {
                let scope = self.scope();
                scope.column_reads += 1;
                let field = node["index"].number().and_then(|index| scope.qualified.get(index as usize - 1));
                field.map_or_else(|| refuse("this position"), |field| Ok(field.value.clone()))
            }
            "STAR" => self.scope().star.clone().map_or_else(|| refuse("`*` or COLUMNS at this place"), Ok),
            "CAST" => self.written_cast(node),
            "FUNCTION" => self.function(node),
            "WINDOW" => self.window(node),
            "OPERATOR" => self.operator(node),
            "SUBQUERY" => self.subquery(node),
            "CASE" => self.case(node),
            "LAMBDA" if node["syntax_type"].text() == "SINGLE_ARROW" => {
                let operands = self.expressions([&node["lhs"], &node["expr"]])?;
                self.scalar_call("json_extract", operands)
            }
            "CONJUNCTION" => {
                let parts: Vec<_> =
                    node["children"].items().iter().map(|it| self.truth(it)).collect::<Result<_, _>>()?;
                Ok(Value::boolean(format!(
                    "({})",
                    parts.join(if node.kind() == "CONJUNCTION_OR" { " OR " } else { " AND " })
                )))
            }
            "COMPARISON" => {
                let (left, right) = (self.expression(&node["left"])?, self.expression(&node["right"])?);
                match comparison(node.kind()) {
                    Some((operator, _)) => self.compare(operator, left, right),
                    None => Ok(Value::boolean(format!("(NOT {})", self.compare("<=>", left, right)?.sql))),
                }
            }
            "BETWEEN" => {
                let operands = self.expressions([&node["input"], &node["lower"], &node["upper"]])?;
                let keys: Vec<String> = self.comparable(operands)?.iter().map(Value::sort_key).collect();
                Ok(Value::boolean(format!("({} BETWEEN {} AND {})", keys[0], keys[1], keys[2])))
            }
            _ => refuse("this kind of expression"),
        }
    }

    fn constant(&mut self, literal: &Tree) -> Translated<Value> {
        let text = literal["text"].text();
        let constant = |sql: String, kind| Value { sql, kind, form: Form::Constant(text.into()) };
        match (literal["kind"].text(), text.parse::<i32>()) {
            ("STRING", _) => Ok(Value::text(text)),
            ("NULL_LITERAL", _) => Ok(Value::null(&Type::Null)),
            ("BOOLEAN", _) => Ok(constant(text.into(), Type::Boolean)),
            ("INTEGER", Ok(number)) if number >= 0 => Ok(constant(number.to_string(), INTEGER)),
            ("INTEGER" | "NUMERIC", _) => {
                let kind = self.first_type(format!("SELECT {text}"))?;
                Ok(constant(self.literal(&text.replace('_', ""), &kind)?, kind))
            }
            _ => refuse("this kind of constant"),
        }
    }

    fn case(&mut self, node: &'t Tree) -> Translated<Value> {
        let checks = node["case_checks"].items();
        let tests: Vec<String> =
            checks.iter().map(|check| self.truth(&check["when_expr"])).collect::<Result<_, _>>()?;
        let results = self.expressions(checks.iter().map(|check| &check["then_expr"]).chain([&node["else_expr"]]))?;
        let (results, kind) = self.unified(results)?;
        let branches: String =
            tests.iter().zip(&results).map(|(test, it)| format!("WHEN {test} THEN {} ", it.sql)).collect();
        Ok(Value::new(format!("CASE {branches}ELSE {} END", results[tests.len()].sql), kind))
    }

    fn operator(&mut self, node: &'t Tree) -> Translated<Value> {
        let children = node["children"].items();
        match node.kind() {
            "OPERATOR_NOT" => return Ok(Value::boolean(format!("(NOT {})", self.truth(&node["children"][0])?))),
            "GROUPING_FUNCTION" => return self.grouping(children),
            "ARRAY_SLICE" => return self.slice(children),
            _ => {}
        }
        let operands = self.expressions(children)?;
        match (node.kind(), &operands[..]) {
            ("OPERATOR_IS_NULL", [only]) if only.kind.is_storable() => {
                Ok(Value::boolean(format!("({} IS NULL)", only.sql)))
            }
            ("OPERATOR_IS_NOT_NULL", [only]) if only.kind.is_storable() => {
                Ok(Value::boolean(format!("({} IS NOT NULL)", only.sql)))
            }
            ("COMPARE_IN" | "COMPARE_NOT_IN", [_, ..]) => {
                let not = if node.kind() == "COMPARE_IN" { "" } else { "NOT " };
                let operands = self.comparable(operands)?;
                Ok(Value::boolean(format!(
                    "({} {not}IN ({}))",
                    operands[0].sql,
                    joined(&operands[1..], |it| it.sql.clone())
                )))
            }
            ("OPERATOR_COALESCE", _) => self.scalar_call("coalesce", operands),
            ("ARRAY_CONSTRUCTOR", _) => self.scalar_call("list_value", operands),
            ("ARRAY_EXTRACT" | "STRUCT_EXTRACT", [whole, part]) => self.subscript(whole.clone(), part.clone()),
            _ => refuse("this operator"),
        }
    }

    fn grouping(&mut self, keys: &'t [Tree]) -> Translated<Value> {
        let is_total = !self.scope().absent_keys.is_empty();
        self.scope().aggregates += 1;
        let mut bits = "0".to_string();
        for key in self.ungrouped(|this| this.expressions(keys))? {
            bits = format!("({bits} * 2 + {})", if is_total { "1".into() } else { format!("grouping({})", key.sql) });
        }
        Ok(Value::new(format!("CAST({bits} AS BIGINT)"), super::types::BIGINT))
    }

    fn subquery(&mut self, node: &'t Tree) -> Translated<Value> {
        if let Some((operator, _)) = comparison(node["comparison_type"].text()) {
            let (value, member, rows) = self.membership(node)?;
            if value.form == Form::Volatile {
                return refuse("a random value before IN");
            }
            let exists = |test: String| format!("EXISTS {}", bracketed(&format!("SELECT 1 FROM {rows} WHERE {test}")));
            let found = exists(self.compare(operator, value.clone(), member.clone())?.sql);
            let unknown = format!(
                "{} IS NULL AND {} OR {}",
                value.sql,
                exists("true".into()),
                exists(format!("{} IS NULL", member.sql))
            );
            return Ok(Value::boolean(format!("CASE WHEN {found} THEN true WHEN {unknown} THEN NULL ELSE false END")));
        }
        let query = self.query(&node["subquery"]["node"])?;
        match (node["subquery_type"].text(), &query.columns[..]) {
            ("EXISTS", _) => Ok(Value::boolean(format!("(EXISTS {})", bracketed(&query.sql)))),
            ("SCALAR", [only]) => Ok(Value::new(bracketed(&query.sql), only.kind.clone())),
            _ => refuse("this kind of subquery"),
        }
    }

    /// The two sides of `value IN (query)`, and the table that the second comes from.
    fn membership(&mut self, node: &'t Tree) -> Translated<(Value, Value, String)> {
        let (value, query) = (self.expression(&node["child"])?, self.query(&node["subquery"]["node"])?);
        let [column] = &query.columns[..] else { return refuse("IN over several columns") };
        let alias = self.fresh_name("members");
        let member = Value::new(format!("{alias}.{}", name(&column.name)), column.kind.clone());
        let sides = self.comparable(vec![value, member])?;
        Ok((sides[0].clone(), sides[1].clone(), format!("{} AS {alias}", bracketed(&query.sql))))
    }
}

/// Spark's operator for a comparison, and the one for its sides swapped.
pub fn comparison(kind: &str) -> Option<(&'static str, &'static str)> {
    Tree::operators(kind).or((kind == "COMPARE_NOT_DISTINCT_FROM").then_some(("<=>", "<=>")))
}
