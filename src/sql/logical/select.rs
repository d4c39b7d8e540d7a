//! Plans one `SELECT`.

use super::expression::{is_hole, plain_name};
use super::from_clause::row_reads;
use super::functions::gives_a_list;
use super::join_tree::JoinTree;
use super::keys::Select;
use super::names::settle_names;
use super::plan::{Column, Confidence, Field, Name, Pick, Query, QueryId, Read, Selection, Traits, Value};
use super::planner::Planner;
use super::scope::Scope;
use super::star::unknown_field;
use crate::ir::tree::Tree;

impl<'a> Planner<'a> {
    pub(super) fn select(&mut self, node: &'a Tree, outer: Option<&Scope<'_, 'a>>) -> QueryId {
        let has_from = node["from_table"].kind() != "EMPTY";
        let from = has_from.then(|| self.join_tree(&node["from_table"], outer, &mut 0));
        let from_reference = from.as_ref();
        let trees = from_reference.as_slice();

        let mut fields = Vec::new();
        let mut settled = 0;
        for item in node["select_list"].items() {
            let added = self.select_item(item, &Scope { trees, aliases: &fields, outer });
            if fields.is_empty() && is_one_relation(item, from_reference) {
                settled = added.len();
            }
            if fields.is_empty() { fields = added } else { fields.extend(added) }
        }

        let scope = Scope { trees, aliases: &fields, outer };
        let filter = self.predicates(&node["where_clause"], &scope);
        let mut deciding = self.columns_after_where(node, &scope);
        let mut keys = self.keys(&Select { node, scope: &scope, filter: &filter });
        let before_settling: Vec<Name> =
            if keys.is_empty() { Vec::new() } else { fields.iter().map(|it| it.name.clone()).collect() };
        settle_names(&mut fields, settled);
        keys.retain(|key| key.survives(&before_settling, &fields));
        fields.shrink_to_fit();

        let traits = fields.iter().fold(Traits::default(), |all, field| all.union(field.value.traits()));
        let has_later_clause =
            ["group_sets", "having", "qualify", "sample"].iter().any(|clause| node[*clause].exists());
        let only_projected = !(traits.aggregates || traits.windows || has_later_clause || node.groups_by_all())
            && node["modifiers"].items().iter().all(|modifier| modifier.kind() == "ORDER_MODIFIER");
        if from.is_none() {
            deciding.extend(filter.iter().flat_map(|predicate| &predicate.expression.reads).map(|read| read.column));
        }
        let selection = from.map(|tree| Selection { tree: tree.filtered(filter), only_projected });
        deciding.extend(selection.iter().flat_map(|selection| row_reads(&selection.tree)));
        self.add(Query { fields, keys, row_reads: deciding, selection, ..Query::default() })
    }

    pub(super) fn value(&mut self, tree: &'a Tree, scope: &Scope<'_, 'a>) -> Value<'a> {
        let expression = self.expression(tree, scope);
        expression.column().map_or_else(|| Value::Computed(Box::new(expression)), Value::Copied)
    }

    fn select_item(&mut self, item: &'a Tree, scope: &Scope<'_, 'a>) -> Vec<Field<'a>> {
        if item.class() == "STAR"
            && let Some(fields) = self.star(item, scope)
        {
            return fields;
        }
        let value = self.value(item, scope);
        let alias = item["alias"].exists().then(|| item["alias"].text());
        let is_unnest = matches!(item["function_name"].text(), "unnest" | "unlist");
        let unnests_a_list =
            matches!(item["arguments"].items(), [only] if gives_a_list(only["expression"]["function_name"].text()));
        if value.traits().expands || is_hole(item) || is_unnest && !unnests_a_list {
            // A struct unnests into its fields, whatever the alias.
            let rest = unknown_field(value.reads().map(|read| Read { direct: false, ..read }).collect());
            let name = alias.map_or_else(Name::unknown, |alias| Name::Known(alias.into(), Confidence::Likely));
            return vec![Field { name, value }, rest];
        }
        let name = match (alias, &value, item["column_names"].items().last()) {
            (Some(alias), ..) => Name::certain(alias),
            (None, &Value::Copied(Column { relation, pick: Pick::Field(index) }), _) => {
                let spelling = self.plan.query_of(relation).fields[index].name.clone();
                if let Name::Known(text, _) = spelling { Name::certain(text) } else { spelling }
            }
            (None, _, Some(last)) => Name::certain(last.text()),
            (None, _, None) => Name::Generated,
        };
        vec![Field { name, value }]
    }

    /// The columns that group, filter, sort and thin out the rows after WHERE.
    fn columns_after_where(&mut self, node: &'a Tree, scope: &Scope<'_, 'a>) -> Vec<Column<'a>> {
        let mut columns = Vec::new();
        let of_fields = |fields: &[Field<'a>]| -> Vec<Column<'a>> {
            fields.iter().flat_map(|field| field.value.reads()).map(|read| read.column).collect()
        };
        let mut terms: Vec<(&Tree, bool)> = node["group_expressions"].items().iter().map(|it| (it, false)).collect();
        terms.extend([&node["having"], &node["qualify"]].into_iter().filter(|it| it.exists()).map(|it| (it, false)));
        for modifier in node["modifiers"].items() {
            let orders = modifier["orders"].items().iter().map(|order| &order["expression"]);
            terms.extend(orders.chain(modifier["distinct_on_targets"].items()).map(|term| (term, true)));
            if modifier.kind() == "DISTINCT_MODIFIER" && !modifier["distinct_on_targets"].exists() {
                columns.extend(of_fields(scope.aliases));
            }
            for bound in [&modifier["limit"], &modifier["offset"]] {
                let reads = self.leniently(|planner| planner.expression(bound, scope)).reads;
                columns.extend(reads.iter().map(|read| read.column));
            }
        }
        for (term, prefers_alias) in terms {
            let alias = plain_name(term).filter(|_| prefers_alias);
            let named = alias.and_then(|name| scope.aliases.iter().position(|field| field.name.is(name)));
            match named.or_else(|| term.integer()?.checked_sub(1)) {
                Some(index)
                    if named.is_some() || scope.aliases.iter().take(index + 1).all(|it| !it.name.is_unknown()) =>
                {
                    columns.extend(of_fields(scope.aliases.get(index..=index).unwrap_or_default()));
                }
                None if term.class() != "STAR" => {
                    columns.extend(self.expression(term, scope).reads.iter().map(|read| read.column));
                }
                _ => columns.extend(of_fields(scope.aliases)),
            }
        }
        for field in scope.aliases {
            if field.value.traits().unnests || node.groups_by_all() && !field.value.traits().aggregates {
                columns.extend(field.value.reads().map(|read| read.column));
            }
        }
        columns
    }
}

/// Whether the item is a star that gives one relation's columns under their own names.
fn is_one_relation(item: &Tree, from: Option<&JoinTree>) -> bool {
    item.class() == "STAR"
        && !item["rename_list"].exists()
        && !item["replace_list"].exists()
        && (item["relation_name"].exists() || from.is_some_and(|from| !from.has_join()))
}
