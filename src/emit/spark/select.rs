//! One `SELECT`: its list, grouping, `QUALIFY`, `DISTINCT`, order and limit.

use super::scope::{Field, Scope};
use super::translator::{Refusal, Relation, Translated, Translator, bracketed, refuse};
use super::types::{Column, joined, name};
use super::value::{Form, Value};
use crate::ir::tree::Tree;
use crate::sql::repeats::distinct_names;

/// Starts the name of a column with no alias. DuckDB's own name for it is put on at the end.
pub const UNNAMED: &str = "_unnamed";

/// A `SELECT` before the clauses that Spark needs a query around it for.
pub struct Projection {
    /// The result's columns, and after them those that only order or filter it.
    fields: Vec<Field>,
    shown: usize,
    /// From `FROM` to `HAVING`.
    clauses: String,
    qualify: Option<usize>,
}

impl Projection {
    pub fn new(fields: Vec<Field>, clauses: String) -> Self {
        Self { shown: fields.len(), fields, clauses, qualify: None }
    }

    fn position(&mut self, value: Value) -> usize {
        let same = self.fields.iter().position(|field| field.value.sql == value.sql && value.form != Form::Volatile);
        same.unwrap_or_else(|| {
            self.fields.push(Field { table: String::new(), name: format!("_hidden{}", self.fields.len()), value });
            self.fields.len() - 1
        })
    }
}

impl<'t> Translator<'_, 't> {
    pub(super) fn select(&mut self, node: &'t Tree) -> Translated<Relation> {
        if node["sample"].exists() {
            return refuse("a sample");
        }
        let (from, scope) = match node["from_table"].kind() {
            "EMPTY" => (String::new(), Scope::default()),
            _ => self.table(&node["from_table"]).map(|table| (format!("\nFROM {}", table.sql), table.scope))?,
        };
        let (relation, _) = self.within(scope, |this| this.select_from(node, from))?;
        sole_unnest(node).map_or(Ok(relation.clone()), |call| self.exploded(relation, call))
    }

    fn select_from(&mut self, node: &'t Tree, mut clauses: String) -> Translated<Relation> {
        let unnested_rows = self.fresh_name("unnested");
        self.scope().unnested = Some((unnested_rows, Vec::new()));
        let (fields, groupable) = self.select_list(node)?;
        let unnested = self.scope().unnested.take().filter(|(_, lists)| !lists.is_empty());
        if let Some((rows, lists)) = &unnested {
            clauses += if clauses.is_empty() { "\nFROM (SELECT 1)" } else { "" };
            let zipped = joined(lists, |list| format!("coalesce({}, array())", list.sql));
            let names = joined(0..lists.len(), |index| format!("item{index}"));
            clauses += &format!("\nLATERAL VIEW inline(arrays_zip({zipped})) {rows} AS {names}");
        }
        let from = clauses.clone();
        if node["where_clause"].exists() {
            clauses += &format!("\nWHERE {}", self.condition(&node["where_clause"])?);
        }
        let mut keys = Vec::new();
        for key in node["group_expressions"].items() {
            keys.push(match ordinal(key).and_then(|index| fields.get(index)) {
                Some(field) => field.value.clone(),
                None => self.expression(key)?,
            });
        }
        if node.groups_by_all() {
            keys = groupable;
        }
        let rows = clauses.clone();
        let sets = node["group_sets"].items();
        clauses += &group_by(&keys, sets)?;
        let key_texts: Vec<String> = keys.into_iter().map(|key| key.sql).collect();
        if !key_texts.is_empty() || self.scope().aggregates > 0 {
            self.scope().group_keys = Some(key_texts.clone());
        }
        if node["having"].exists() {
            clauses += &format!("\nHAVING {}", self.truth(&node["having"])?);
        }
        let mut projection = Projection::new(fields, clauses);
        if node["qualify"].exists() {
            let condition = self.expression(&node["qualify"])?;
            projection.qualify = Some(projection.position(self.cast(condition, &super::types::Type::Boolean)?));
        }
        let scope = self.scope();
        if unnested.is_some() && (scope.group_keys.is_some() || scope.windows > 0) {
            return refuse("`unnest` beside an aggregate or a window");
        }
        let relation = self.with_modifiers(node, projection)?;
        match sets.iter().filter(|set| set.items().is_empty()).count() {
            0 => Ok(relation),
            _ if sets.len() == 1 => Ok(relation),
            1 => self.with_total_of_no_rows(node, relation, key_texts, &from, &rows),
            _ => refuse("a repeated empty grouping set"),
        }
    }

    /// The columns, and those of them that `GROUP BY ALL` groups by.
    fn select_list(&mut self, node: &'t Tree) -> Translated<(Vec<Field>, Vec<Value>)> {
        let (mut fields, mut groupable) = (Vec::new(), Vec::new());
        let list = sole_unnest(node).map(|call| std::slice::from_ref(&call["arguments"][0]["expression"]));
        for item in list.unwrap_or(node["select_list"].items()) {
            let counts = |scope: &mut Scope<'_>| (scope.column_reads, scope.aggregates + scope.windows);
            let (reads, aggregates) = counts(self.scope());
            let expanded = self.select_item(item, fields.len()).map_err(|refusal| refusal.at(item))?;
            if let Some(field) = expanded.iter().find(|field| !field.value.kind.is_storable()) {
                let what = format!("a column of type {}", field.value.kind);
                let what = if field.name.starts_with(UNNAMED) { what } else { format!("`{}`, {what},", field.name) };
                return Err(Refusal::untranslatable(what).at(item));
            }
            let (reads_now, aggregates_now) = counts(self.scope());
            if reads_now > reads && aggregates_now == aggregates {
                groupable.extend(expanded.iter().map(|field| field.value.clone()));
            }
            fields.extend(expanded);
            if item["alias"].exists() {
                self.scope().aliases.push((item["alias"].text(), item));
            }
        }
        Ok((fields, groupable))
    }

    /// Over no rows, DuckDB's `ROLLUP` still gives its total row, and Spark's gives nothing.
    fn with_total_of_no_rows(
        &mut self,
        node: &'t Tree,
        grouped: Relation,
        keys: Vec<String>,
        from: &str,
        rows: &str,
    ) -> Translated<Relation> {
        let scope = self.scope();
        (scope.aliases, scope.group_keys, scope.absent_keys) = (Vec::new(), None, keys.clone());
        let (fields, _) = self.select_list(node)?;
        self.scope().group_keys = Some(keys);
        let mut projection = Projection::new(fields, format!("{from}\nWHERE false"));
        let mut kept = vec![format!("count(*) = 0 AND NOT EXISTS {}", bracketed(&format!("SELECT 1{rows}")))];
        if node["having"].exists() {
            kept.push(self.truth(&node["having"])?);
        }
        if node["qualify"].exists() {
            projection.qualify = Some(projection.position(self.expression(&node["qualify"])?));
        }
        projection.clauses += &format!("\nHAVING {}", kept.join(" AND "));
        let total = self.with_modifiers(node, projection)?;
        Ok(Relation { sql: format!("{}\nUNION ALL\n{}", bracketed(&grouped.sql), bracketed(&total.sql)), ..grouped })
    }

    pub(super) fn with_modifiers(&mut self, node: &'t Tree, mut projection: Projection) -> Translated<Relation> {
        let (mut distinct, mut distinct_on, mut order, mut limit) = (false, Vec::new(), Vec::new(), String::new());
        for modifier in node["modifiers"].items() {
            match modifier.kind() {
                "DISTINCT_MODIFIER" if !modifier["distinct_on_targets"].exists() => distinct = true,
                "DISTINCT_MODIFIER" => {
                    for target in modifier["distinct_on_targets"].items() {
                        distinct_on.extend(self.result_columns(target, &mut projection)?);
                    }
                }
                "ORDER_MODIFIER" if limit.is_empty() => {
                    for key in modifier["orders"].items() {
                        for index in self.result_columns(&key["expression"], &mut projection)? {
                            order.push((index, direction(key)));
                        }
                    }
                }
                "LIMIT_MODIFIER" if !modifier["limit_type"].exists() && limit.is_empty() => {
                    limit = self.row_count("LIMIT", &modifier["limit"])?
                        + &self.row_count("OFFSET", &modifier["offset"])?;
                }
                _ => return refuse("this kind of LIMIT"),
            }
        }
        let Projection { fields, shown, clauses, qualify } = projection;
        if distinct && fields.len() > shown {
            (distinct, distinct_on) = (false, (0..shown).collect());
        }
        let names = distinct_names(fields.iter().map(|field| field.name.as_str()));
        let spark_names: Vec<String> = names.iter().map(|it| name(it)).collect();
        let list = joined(fields.iter().zip(&spark_names), |(field, name)| format!("{} AS {name}", field.value.sql));
        let mut sql = format!("SELECT {}{list}{clauses}", if distinct { "DISTINCT " } else { "" });
        let output =
            |index: usize| Value::new(format!("result.{}", spark_names[index]), fields[index].value.kind.clone());
        let order = joined(order, |(index, direction)| format!("{} {direction}", output(index).sort_key()));
        let mut filter = qualify.map_or(String::new(), |index| format!("\nWHERE {}", output(index).sql));
        if !distinct_on.is_empty() {
            let keys = joined(distinct_on, |index| output(index).sql);
            let place = format!(
                "row_number() OVER (PARTITION BY {keys} ORDER BY {})",
                if order.is_empty() { &keys } else { &order }
            );
            sql = format!("SELECT *, {place} AS _place\nFROM {} AS result{filter}", bracketed(&sql));
            filter = "\nWHERE result._place = 1".into();
        }
        if !filter.is_empty() || !order.is_empty() {
            let order = if order.is_empty() { order } else { format!("\nORDER BY {order}") };
            let list = joined(0..shown, |index| output(index).sql);
            sql = format!("SELECT {list}\nFROM {} AS result{filter}{order}", bracketed(&sql));
        }
        let columns = names.into_iter().zip(fields).take(shown).map(|(name, it)| Column::new(name, it.value.kind));
        Ok(Relation { sql: sql + &limit, columns: columns.collect() })
    }

    /// The columns that a key of `ORDER BY` or `DISTINCT ON` means, added to the projection where they are new.
    fn result_columns(&mut self, key: &'t Tree, projection: &mut Projection) -> Translated<Vec<usize>> {
        if key.class() == "STAR" && key.fields().iter().all(|(field, _)| !field.ends_with("list") && *field != "expr") {
            return Ok((0..projection.shown).collect());
        }
        let shown = &projection.fields[..projection.shown];
        let named = match key["column_names"].texts()[..] {
            [only] => {
                let is_alias = self.scope().aliases.iter().any(|(alias, _)| alias.eq_ignore_ascii_case(only));
                let aliased = shown.iter().rposition(|field| is_alias && field.is(only) && field.table.is_empty());
                aliased.or_else(|| shown.iter().position(|field| field.is(only)))
            }
            _ => key["index"].number().map(|index| index as usize - 1).or_else(|| ordinal(key)),
        };
        match named.filter(|index| *index < shown.len()) {
            Some(index) => Ok(vec![index]),
            None => Ok(vec![projection.position(self.expression(key)?)]),
        }
    }

    fn row_count(&mut self, keyword: &str, count: &'t Tree) -> Translated<String> {
        if !count.exists() || count["literal"]["kind"].text() == "NULL_LITERAL" {
            return Ok(String::new());
        }
        match self.expression(count)?.as_integer().map(i32::try_from) {
            Some(Ok(count)) => Ok(format!("\n{keyword} {count}")),
            _ => Err(Refusal::untranslatable(format!("{keyword} with anything but a number below 2^31")).at(count)),
        }
    }
}

/// Always spelled out, since Spark puts NULL first where DuckDB puts it last.
pub fn direction(key: &Tree) -> String {
    let nulls = if key["null_order"].text() == "NULLS FIRST" { "FIRST" } else { "LAST" };
    format!("{} NULLS {nulls}", if key.kind() == "DESCENDING" { "DESC" } else { "ASC" })
}

/// The `unnest` that is a query's only column, if nothing in the query needs its rows.
fn sole_unnest(node: &Tree) -> Option<&Tree> {
    let [call] = node["select_list"].items() else { return None };
    let is_plain = !node["modifiers"].exists() && !node.groups_by_all();
    (is_plain && call["function_name"].text() == "unnest" && call["arguments"].exists()).then_some(call)
}

fn ordinal(key: &Tree) -> Option<usize> {
    key.integer()?.checked_sub(1)
}

fn group_by(keys: &[Value], sets: &[Tree]) -> Translated<String> {
    if keys.iter().any(|key| key.form == Form::Volatile) {
        return refuse("grouping by a random value");
    }
    // Spark would take a whole number for a position in the list.
    let spelled = |key: &Value| key.as_integer().map_or_else(|| key.sql.clone(), |_| format!("({} + 0)", key.sql));
    let set = |set: &Tree| {
        format!("({})", joined(set.items().iter().filter_map(|index| keys.get(index.number()? as usize)), spelled))
    };
    Ok(match sets.len() {
        _ if keys.is_empty() => String::new(),
        0 | 1 => format!("\nGROUP BY {}", joined(keys, spelled)),
        _ => format!("\nGROUP BY GROUPING SETS ({})", joined(sets, set)),
    })
}
