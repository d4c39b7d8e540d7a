//! Finds what an expression reads, and what kind of expression it is.

use super::functions::unnests;
use super::plan::{Column, Expression, Pick, Read, Traits};
use super::planner::Planner;
use super::scope::Scope;
use crate::ir::hole::has_hole;
use crate::ir::tree::Tree;
use crate::sql::functions::{VOLATILE, is_aggregate};

impl<'a> Planner<'a> {
    pub(super) fn expression(&mut self, tree: &'a Tree, scope: &Scope<'_, 'a>) -> Expression<'a> {
        let mut expression = Expression { tree, reads: Vec::new(), traits: Traits::default() };
        self.bind(tree, scope, &mut expression);
        expression
    }

    pub(super) fn is_macro(&self, name: &str) -> bool {
        self.macros.iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    fn bind(&mut self, tree: &'a Tree, scope: &Scope<'_, 'a>, into: &mut Expression<'a>) {
        match tree.class() {
            "CONSTANT" | "TYPE" => {}
            "COLUMN_REF" if is_hole(tree) => into.traits.opaque = true,
            "COLUMN_REF" => self.resolve(tree["column_names"].items(), tree, scope, into),
            "STAR" | "POSITIONAL_REFERENCE" => {
                (into.traits.opaque, into.traits.expands) = (true, true);
                into.reads.extend(scope.any_column());
                self.leniently(|planner| planner.bind(&tree["replace_list"], scope, into));
            }
            "SUBQUERY" => self.bind_subquery(tree, scope, into),
            "LAMBDA" => self.bind_lambda(tree, scope, into),
            "FUNCTION" | "WINDOW" => self.bind_call(tree, scope, into),
            _ => self.bind_children(tree, scope, into),
        }
    }

    fn bind_children(&mut self, tree: &'a Tree, scope: &Scope<'_, 'a>, into: &mut Expression<'a>) {
        for child in tree.children().filter(|child| matches!(child, Tree::Fields(_) | Tree::List(_))) {
            self.bind(child, scope, into);
        }
    }

    fn bind_call(&mut self, call: &'a Tree, scope: &Scope<'_, 'a>, into: &mut Expression<'a>) {
        let name = call["function_name"].text();
        let is_window = call.class() == "WINDOW";
        // In `a.f()`, `a` is a column or a schema.
        if let [receiver @ .., _] = call["qualified_name"]["path"].items()
            && receiver.first().is_some_and(|first| !matches!(first.text(), "main" | "pg_catalog" | "system"))
        {
            self.leniently(|planner| planner.resolve(receiver, call, scope, into));
        }
        if self.is_macro(name) {
            let expands = self.macros_expand;
            into.traits = into.traits.union(Traits { pinned: true, expands, unnests: expands, ..Traits::default() });
            return self.leniently(|planner| planner.bind_children(call, scope, into));
        }
        into.traits.windows |= is_window;
        into.traits.aggregates |= !is_window && is_aggregate(name);
        into.traits.unnests |= unnests(name);
        into.traits.pinned |= VOLATILE.contains(&name) || name == "error";
        self.bind_children(call, scope, into);
    }

    fn bind_lambda(&mut self, lambda: &'a Tree, scope: &Scope<'_, 'a>, into: &mut Expression<'a>) {
        // `a -> b` is JSON extraction, or a lambda under an older setting.
        if lambda["syntax_type"].text() != "LAMBDA_KEYWORD" {
            return self.leniently(|planner| planner.bind_children(lambda, scope, into));
        }
        let outer_parameters = self.lambda_parameters.len();
        lambda["lhs"].walk(&mut |node| self.lambda_parameters.extend(node["column_names"].texts()));
        self.bind(&lambda["expr"], scope, into);
        self.lambda_parameters.truncate(outer_parameters);
    }

    fn bind_subquery(&mut self, tree: &'a Tree, scope: &Scope<'_, 'a>, into: &mut Expression<'a>) {
        self.bind(&tree["child"], scope, into);
        let (correlated_before, guesses_before) = (self.correlated.len(), self.guesses);
        let query = self.query(&tree["subquery"]["node"], Some(scope));
        let pick = if tree["subquery_type"].text() == "EXISTS" { Pick::Rows } else { Pick::All };
        let result = Read::of(Column { relation: self.unnamed_relation(query), pick });
        let reads = self.correlated[correlated_before..].iter().copied().chain([result]);
        into.reads.extend(reads.map(|read| Read { direct: false, ..read }));
        into.traits.pinned = true;
        into.traits.opaque |= self.guesses > guesses_before;
    }
}

/// A value that is not known yet, standing where a column could.
pub fn is_hole(tree: &Tree) -> bool {
    tree["column_names"].items().iter().any(|part| has_hole(part.text()))
}

/// The name, if the expression is a name with no dot.
pub fn plain_name(tree: &Tree) -> Option<&str> {
    if let [name] = tree["column_names"].items() { Some(name.text()) } else { None }
}
