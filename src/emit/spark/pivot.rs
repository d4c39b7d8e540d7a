//! `PIVOT` with listed values, and `UNPIVOT`.

use super::scope::Field;
use super::translator::{Relation, Translated, Translator, refuse};
use super::types::{Column, Type, joined, name, string};
use super::value::Value;
use crate::ir::tree::Tree;
use crate::sql::repeats::distinct_names;

impl<'t> Translator<'_, 't> {
    pub(super) fn pivot(&mut self, node: &'t Tree) -> Translated<Relation> {
        let [on] = node["pivots"].items() else { return refuse("a PIVOT on several columns") };
        let source = self.table(&node["source"])?;
        let reshape = |this: &mut Self| match node["aggregates"].exists() {
            true => this.widened(node, on),
            false => this.lengthened(node, on),
        };
        let (fields, clauses) = self.within(source.scope, reshape)?.0;
        let names = distinct_names(fields.iter().map(|(name, _)| name.as_str()));
        let list = joined(names.iter().zip(&fields), |(alias, (_, value))| format!("{} AS {}", value.sql, name(alias)));
        let columns = names.into_iter().zip(fields).map(|(name, (_, value))| Column::new(name, value.kind)).collect();
        Ok(Relation { sql: format!("SELECT {list}\nFROM {}{clauses}", source.sql), columns })
    }

    fn widened(&mut self, node: &'t Tree, on: &'t Tree) -> Translated<(Vec<(String, Value)>, String)> {
        let ([key], aggregates) = (on["pivot_expressions"].items(), node["aggregates"].items()) else {
            return refuse("a PIVOT on several columns");
        };
        let mut fields = Vec::new();
        for group in node["groups"].texts() {
            fields.push((group.to_string(), self.column(&[group])?));
        }
        if fields.is_empty() {
            let is_used = |field: &Field| {
                let reads = |it: &Tree| it["column_names"].texts().last().is_some_and(|column| field.is(column));
                key.any(&reads) || node["aggregates"].any(&reads)
            };
            let unused = self.scope().visible.iter().filter(|field| !is_used(field));
            fields = unused.map(|field| (field.name.clone(), field.value.clone())).collect();
        }
        let keys = joined(&fields, |(_, value)| value.sql.clone());
        for entry in on["entries"].items() {
            let literal = &entry["star_expr"]["literal"];
            let is_plain =
                |call: &Tree| call.class() == "FUNCTION" && (aggregates.len() == 1 || call["alias"].exists());
            if !literal["text"].exists() || !aggregates.iter().all(is_plain) {
                return refuse("this form of PIVOT");
            }
            let (key, wanted) = (self.expression(key)?, Value::text(literal["text"].text()));
            let matches = self.compare("<=>", key, wanted)?;
            let label = if entry["alias"].exists() { entry["alias"].text() } else { literal["text"].text() };
            for call in aggregates {
                let suffix = if call["alias"].exists() { format!("_{}", call["alias"].text()) } else { String::new() };
                fields.push((format!("{label}{suffix}"), self.aggregate(call, Some(&matches.sql))?));
            }
        }
        Ok((fields, if keys.is_empty() { keys } else { format!("\nGROUP BY {keys}") }))
    }

    fn lengthened(&mut self, node: &'t Tree, on: &'t Tree) -> Translated<(Vec<(String, Value)>, String)> {
        let ([name_column], [value_column]) = (on["unpivot_names"].items(), node["unpivot_names"].items()) else {
            return refuse("this form of UNPIVOT");
        };
        let (mut kept, mut labels, mut values) = (self.scope().visible.clone(), Vec::new(), Vec::new());
        for entry in on["entries"].items() {
            let item = &entry["star_expr"];
            if !["STAR", "COLUMN_REF"].contains(&item.class()) {
                return refuse("UNPIVOT of anything but columns");
            }
            for field in self.select_item(item, 0)? {
                let Some(place) = kept.iter().position(|it| it.value == field.value) else {
                    return refuse("UNPIVOT of one column twice");
                };
                let column = kept.remove(place);
                labels.push(if entry["alias"].exists() { entry["alias"].text().into() } else { column.name });
                values.push(field.value);
            }
        }
        let (values, kind) = self.unified(values)?;
        let rows = self.fresh_name("unpivoted");
        let pairs = joined(labels.iter().zip(values), |(label, it)| {
            format!("named_struct('k', {}, 'v', {})", string(label), it.sql)
        });
        let filter =
            if node["include_nulls"].is_true() { String::new() } else { format!("\nWHERE {rows}.v IS NOT NULL") };
        let mut fields: Vec<_> = kept.into_iter().map(|field| (field.name, field.value)).collect();
        fields.push((name_column.text().into(), Value::new(format!("{rows}.k"), Type::Text)));
        fields.push((value_column.text().into(), Value::new(format!("{rows}.v"), kind)));
        Ok((fields, format!("\nLATERAL VIEW inline(array({pairs})) {rows} AS k, v{filter}")))
    }
}
