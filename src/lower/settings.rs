//! The job's `settings`.

use jiff::tz::TimeZone;

use super::fields::Fields;
use crate::diagnostic::Diagnostic;
use crate::ir::job::Settings;
use crate::ir::template::Template;
use crate::resolve::context::Context;
use crate::resolve::render::{Problem, Renderer};
use crate::resolve::scope::Scope;
use crate::resolve::value::Data;
use crate::sql::quote;
use crate::syntax::document::Node;

pub(super) fn lower(node: Option<&Node>, scope: &Scope, diagnostics: &mut Vec<Diagnostic>) -> Settings {
    let mut settings = Settings::default();
    let Some(node) = node else { return settings };
    // Another setting may use today's date. A machine with no zone database still has DuckDB's, which checks the name.
    let zone = node.entries().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case("timezone"));
    let zone = zone.and_then(|(_, zone)| Renderer::new(scope).value(&zone.node).ok()??.text());
    zone.and_then(|name| TimeZone::get(&name).ok()).into_iter().for_each(|zone| set_today(&scope.context, zone));
    let members = match Renderer::new(scope).value(node).map(|value| value.map(|value| value.data)) {
        Ok(Some(Data::Map(members))) => members,
        Ok(None | Some(Data::Null)) => return settings,
        Err(Problem::Late(variable)) => return Settings { waits_for: Some(variable), ..settings },
        other => {
            let not_a_map = || Diagnostic::error("`settings` must be a map").at(&node.span);
            diagnostics.push(if let Err(Problem::Error(problem)) = other { *problem } else { not_a_map() });
            return settings;
        }
    };
    let keys: Vec<String> = members.keys().cloned().collect();
    let mut fields = Fields::new("`settings`".into(), &node.span, members, &scope.context);
    for key in &keys {
        match key.to_ascii_lowercase().as_str() {
            "database" => settings.database = fields.path(key).filter(|path| path.value != ":memory:"),
            "extensions" => settings.extensions = fields.names(key),
            "timezone" => settings.timezone = fields.text(key),
            name => {
                let is_list = fields.value(key).is_some_and(|value| matches!(value.data, Data::List(_)));
                let items = fields.templates(key);
                let literals: Vec<String> = items.iter().map(|item| quote::string(&item.plain().value)).collect();
                let literal = if is_list { format!("[{}]", literals.join(", ")) } else { literals.concat() };
                let pieces = items.into_iter().flat_map(|item| item.pieces).collect();
                let whole = Template { pieces, span: fields.span_of(key) };
                settings.engine.extend(fields.has(key).then(|| (name.to_string(), whole.with_value(literal))));
            }
        }
    }
    // The whole of `settings` may be a variable.
    if let Some(zone) = settings.timezone.as_ref().and_then(|name| TimeZone::get(&name.value).ok()) {
        set_today(&scope.context, zone);
    }
    settings.waits_for = fields.waits_for;
    diagnostics.extend(fields.diagnostics);
    settings
}

pub(super) fn set_today(context: &Context, zone: TimeZone) {
    context.record().today = Some(context.inputs.now.to_zoned_datetime(zone).date().to_string());
}
