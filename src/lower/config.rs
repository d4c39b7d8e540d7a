//! A whole file's values, for `ulc config`.

use super::fields::parse_flag;
use super::job_file::with_declarations;
use crate::diagnostic::Diagnostic;
use crate::ir::hole::HoleSource;
use crate::resolve::render::{Problem, Renderer, has_jinja_by_default};
use crate::resolve::scope::{Rank, Scope, member};
use crate::resolve::value::{Data, Members, Value};
use crate::syntax::document::{Node, Shape};

pub fn values(root: &Node, scope: &Scope, diagnostics: &mut Vec<Diagnostic>) -> Option<Value> {
    let scope = with_declarations(scope.clone(), root, diagnostics);
    let mut value = value(root, &scope, has_jinja_by_default(root), diagnostics)?;
    // A variable shows the value that wins, which may come from the command line.
    let mut renderer = Renderer::new(&scope);
    let mut refresh = |members: &mut Members| {
        for (name, entry) in members.iter_mut().filter(|(name, _)| scope.is_given(name)) {
            entry.value = renderer.given(name, &entry.key_span).unwrap_or_else(|| entry.value.clone());
        }
    };
    if let Data::Map(top) = &mut value.data {
        if let Some(Data::Map(vars)) = top.get_mut("vars").map(|vars| &mut vars.value.data) {
            refresh(vars);
        }
        refresh(top);
    }
    Some(value)
}

/// What only a run can fill in, such as a loop's row, is shown by name or as it is written.
fn value(node: &Node, scope: &Scope, with_jinja: bool, diagnostics: &mut Vec<Diagnostic>) -> Option<Value> {
    let open = |scope: &Scope| scope.with_holes(Rank::Call, HoleSource::Loop, None, &node.span);
    let data = match &node.shape {
        Shape::List(items) => {
            let mut scope = scope.clone();
            let item = |item: &Node| {
                let rendered = value(item, &scope, with_jinja, diagnostics);
                if item.get("type").and_then(Node::text).is_some_and(|it| it.eq_ignore_ascii_case("set")) {
                    scope = open(&scope);
                }
                rendered
            };
            Data::List(items.iter().filter_map(item).collect())
        }
        Shape::Map(entries) => {
            let with_jinja = node.get("template").and_then(Node::text).and_then(parse_flag).unwrap_or(with_jinja);
            let rendered = entries.iter().filter_map(|(key, entry)| {
                let inner = match key.as_str() {
                    "sub_stage" if entry.node.entries().is_some() => {
                        Some(open(&scope.with_file(Rank::SubJobFile, &entry.node)))
                    }
                    "on_failure" | "finally" | "unit_tests" => Some(open(scope)),
                    "vars" if node.get("loop_input").is_some() => Some(open(scope)),
                    _ => None,
                };
                Some((
                    key.clone(),
                    member(value(&entry.node, inner.as_ref().unwrap_or(scope), with_jinja, diagnostics)?),
                ))
            });
            Data::Map(rendered.collect())
        }
        _ => match Renderer::new(scope).render(node, with_jinja) {
            Ok(value) => return value,
            Err(Problem::Late(_)) => {
                return Some(Value::written(node.text().unwrap_or(node.span.text()), false, &node.span));
            }
            Err(Problem::Error(problem)) => {
                diagnostics.push(*problem);
                return None;
            }
        },
    };
    Some(Value { data, span: node.span.clone() })
}
