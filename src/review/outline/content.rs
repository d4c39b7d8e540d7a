//! A stage's options and code, spelled the same whichever way the job file spells them.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::ir::job::{Kind, Policy, Stage};
use crate::review::subject::Subject;
use crate::review::written;

/// In the order in which they run.
const CODE_KEYS: [&str; 5] = ["pre_statement", "query", "statement", "script", "sql"];
/// What the entry's own fields say, or what has no bearing on a run.
const OTHER_KEYS: [&str; 9] =
    ["name", "type", "description", "template", "skip", "sql_file", "input", "loop_input", "output"];
const DEFAULTS: [(&str, &str); 11] = [
    ("append", "false"),
    ("persist", "false"),
    ("vertical", "false"),
    ("raw", "false"),
    ("limit", "30"),
    ("truncate", "20"),
    ("severity", "error"),
    ("mode", "append"),
    ("parallel", "1"),
    ("on_error", "stop"),
    ("jdbc.batchsize", "1000"),
];

pub fn of(subject: &Subject, stage: &Stage) -> (BTreeMap<String, Json>, Option<String>) {
    let mut given = stage.options.clone();
    if let Kind::Deferred(_) = stage.kind {
        add_written_keys(subject, stage, &mut given);
    }
    let keyed: Vec<Json> = CODE_KEYS.iter().filter_map(|key| given.remove(*key)).collect();
    let code = match &stage.kind {
        Kind::Sql(sql) if stage.type_name == "sql" => Some(sql.text.to_string()),
        Kind::Assert(_) if given.contains_key("input") => None,
        Kind::Assert(assert) => Some(assert.query.as_ref().unwrap_or(&assert.sql).to_string()),
        _ if stage.type_name == "jq" => Some(take_jq_columns(&mut given)),
        _ => (!keyed.is_empty()).then(|| keyed.iter().map(joined).collect::<Vec<_>>().join(";\n")),
    };
    let mut options = BTreeMap::new();
    for (key, value) in given.into_iter().filter(|(key, _)| !OTHER_KEYS.contains(&key.as_str())) {
        flatten(key, value, subject, &mut options);
    }
    add_policy(&stage.policy, &mut options);
    (options, code.map(|code| without_margin(&subject.shown(&code))))
}

/// The keys of a stage that could not be rendered are shown as they are written.
fn add_written_keys(subject: &Subject, stage: &Stage, given: &mut BTreeMap<String, Json>) {
    let Some(node) = written::stage_at(subject, &stage.span) else {
        // A model of an `include` has no keys: it is its file.
        let is_model = stage.span.file.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("sql"));
        return given.extend(is_model.then(|| ("sql".into(), stage.span.text().into())));
    };
    for (key, entry) in node.entries().into_iter().flatten() {
        given.entry(key.clone()).or_insert_with(|| written::shown(&entry.node, key));
    }
    let sql_file = node
        .get("sql_file")
        .and_then(|path| subject.file.context.text_file(&path.span.file.beside(path.text()?), &path.span).ok());
    given.extend(sql_file.map(|file| ("sql".into(), file.text.as_str().into())));
}

/// As lines, since their order is that of the result's columns.
fn take_jq_columns(given: &mut BTreeMap<String, Json>) -> String {
    let mut lines = String::new();
    for group in ["simple_expr", "generator"] {
        let Some(Json::Object(columns)) = given.remove(group) else { continue };
        lines.extend(columns.iter().map(|(name, expression)| format!("{group}.{name} = {}\n", joined(expression))));
    }
    lines
}

fn joined(code: &Json) -> String {
    match code {
        Json::Array(items) => items.iter().map(joined).collect::<Vec<_>>().join(";\n"),
        code => code.as_str().unwrap_or_default().trim_end().into(),
    }
}

fn flatten(key: String, value: Json, subject: &Subject, options: &mut BTreeMap<String, Json>) {
    match value {
        Json::Null => {}
        Json::Object(members) => {
            members.into_iter().for_each(|(name, member)| flatten(format!("{key}.{name}"), member, subject, options))
        }
        Json::Array(mut items) if matches!(items[..], [Json::String(_)]) && !key.starts_with("param") => {
            flatten(key, items.remove(0), subject, options)
        }
        value if DEFAULTS.contains(&(&key, value.as_str().unwrap_or_default())) => {}
        value => drop(options.insert(key, masked(value, subject))),
    }
}

fn masked(value: Json, subject: &Subject) -> Json {
    match value {
        Json::String(text) => subject.shown(&text).into(),
        Json::Array(items) => items.into_iter().map(|item| masked(item, subject)).collect(),
        Json::Object(members) => members.into_iter().map(|(key, member)| (key, masked(member, subject))).collect(),
        other => other,
    }
}

/// From the policy and not from the keys, since a stage may inherit it.
fn add_policy(policy: &Policy, options: &mut BTreeMap<String, Json>) {
    let spelled = |duration| humantime::format_duration(duration).to_string();
    for (key, value) in [
        ("retries", (policy.retries > 0).then(|| policy.retries.to_string())),
        ("retry_delay", (policy.retry_delay != Policy::default().retry_delay).then(|| spelled(policy.retry_delay))),
        ("timeout", policy.timeout.map(spelled)),
    ] {
        options.remove(key);
        options.extend(value.map(|value| (key.to_string(), value.into())));
    }
}

/// Without blank lines at either end, or the indentation that all its lines have.
fn without_margin(code: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = code.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines = code.trim_end().lines().skip_while(|line| line.trim().is_empty());
    lines.map(|line| line.get(margin..).unwrap_or("")).collect::<Vec<_>>().join("\n")
}
