//! SQL that follows a plain path as jq does.
//!
//! Each step maps a list of JSON texts to another. One `json_extract` of the whole path would not do: it gives NULL
//! where jq fails, and the first of a repeated key where jq takes the last.

use super::path::{Selector, Step};
use crate::sql::quote;

/// Makes the SQL for what happens when a step meets the wrong type, from the SQL for jq's message.
pub type OnError<'a> = &'a dyn Fn(&str) -> String;

/// The list of a path's values in `document`, a column. `first` is the first step's `json_extract`, if that is at hand.
pub fn values(document: &str, steps: &[Step], first: Option<&str>, on_error: OnError<'_>) -> String {
    let Some((step, later)) = steps.split_first() else { return format!("[json_extract({document}, '$')::VARCHAR]") };
    let taken = take(step, document, first, on_error);
    let list = if step.selector == Selector::Each { taken } else { without_nulls(step, format!("[{taken}]")) };
    follow(list, later, on_error)
}

/// The key of a path that starts like `.[].key`, if it can be searched for.
pub fn key_of_each(steps: &[Step]) -> Option<&str> {
    match steps {
        [Step { selector: Selector::Each, .. }, Step { selector: Selector::Key(key), .. }, ..] => {
            Some(key.as_str()).filter(|key| !key.is_empty() && has_one_spelling(key))
        }
        _ => None,
    }
}

/// As `values`, where `members` is the `json_extract` of both first steps. It serves if each item has the key once.
pub fn values_of_each(document: &str, steps: &[Step], key: &str, members: &str, on_error: OnError<'_>) -> String {
    let (first, later) = steps.split_at(2);
    let list = format!(
        "CASE WHEN starts_with({document}, '[') AND len({members}) = json_array_length({document}) \
         AND strlen({document}) - strlen(replace({document}, '\"{key}\"', '')) = {} * len({members}) \
         THEN {members}::VARCHAR[]\n    ELSE {} END",
        key.len() + 2,
        values(document, first, None, on_error)
    );
    follow(list, later, on_error)
}

fn follow(mut list: String, steps: &[Step], on_error: OnError<'_>) -> String {
    for step in steps {
        let mapped = format!("list_transform({list}, lambda v:\n      {})", take(step, "v", None, on_error));
        list = if step.selector == Selector::Each { format!("flatten({mapped})") } else { without_nulls(step, mapped) };
    }
    list
}

/// The path that DuckDB's JSON functions take for one step, as a SQL string.
pub fn json_path(selector: &Selector) -> String {
    let path = match selector {
        // Only a JSON pointer can name these keys.
        Selector::Key(key) if ["", "*", "**"].contains(&key.as_str()) => format!("/{key}"),
        Selector::Key(key) => format!("$.\"{}\"", key.replace('\\', "\\\\").replace('"', "\\\"")),
        Selector::Index(index) if *index < 0 => format!("$[#{index}]"),
        Selector::Index(index) => format!("$[{index}]"),
        Selector::Each => "$[*]".into(),
    };
    quote::string(&path)
}

fn take(step: &Step, value: &str, extracted: Option<&str>, on_error: OnError<'_>) -> String {
    let type_name = format!(
        "CASE json_type({value}) WHEN 'VARCHAR' THEN 'string' WHEN 'BIGINT' THEN 'number' WHEN 'UBIGINT' THEN 'number' \
         WHEN 'DOUBLE' THEN 'number' ELSE lower(json_type({value})) END"
    );
    let wrong_type = |before: &str, after: &str| match step.optional {
        true => "NULL".into(),
        false => on_error(&format!("'Cannot {before} ' || {type_name} || {after}")),
    };
    // The first character spares a second parse.
    let is =
        |bracket: char, name: &str| format!("WHEN starts_with({value}, '{bracket}') OR json_type({value}) = '{name}'");
    let members = format!("json_extract({value}, '$.*')::VARCHAR[]");
    let keys = format!("json_keys({value})");
    let last_member = |key: &str| format!("({members})[-list_position(list_reverse({keys}), {key})]");
    let extracted =
        extracted.map_or_else(|| format!("json_extract({value}, {})", json_path(&step.selector)), String::from);
    let found = |bracket: char, name: &str, index: &str| {
        format!(
            "coalesce({extracted}::VARCHAR, CASE WHEN {value} = 'null' THEN 'null' WHEN starts_with({value}, '{bracket}') THEN 'null' \
             WHEN json_type({value}) IN ('{name}', 'NULL') THEN 'null' ELSE {} END)",
            wrong_type("index", &quote::string(&format!(" with {index}")))
        )
    };
    match &step.selector {
        Selector::Index(_) => found('[', "ARRAY", "number"),
        Selector::Key(key) => {
            let (literal, json) = (quote::string(key), serde_json::Value::from(key.as_str()).to_string());
            let repeats = format!("len(list_filter({keys}, lambda k: k = {literal})) > 1");
            let repeats = match has_one_spelling(key) {
                true => format!("CASE WHEN {value} LIKE '%{0}%{0}%' THEN {repeats} END", json),
                false => repeats,
            };
            let first = found('{', "OBJECT", &format!("string {json}"));
            format!("CASE WHEN {repeats} THEN {} ELSE {first} END", last_member(&literal))
        }
        Selector::Each => format!(
            "CASE {} THEN {extracted}::VARCHAR[] {} THEN CASE WHEN list_unique({keys}) = len({keys}) \
             THEN {members} ELSE list_transform(list_filter({keys}, lambda k, i: list_position({keys}, k) = i), \
             lambda k: {}) END ELSE coalesce({}, []) END",
            is('[', "ARRAY"),
            is('{', "OBJECT"),
            last_member("k"),
            wrong_type("iterate over", &format!("' (' || left({value}, 40) || ')'"))
        ),
    }
}

/// Writers spell such a key in only one way, so a search rules out a repeat without a parse.
fn has_one_spelling(key: &str) -> bool {
    key.chars().all(|it| it.is_ascii_alphanumeric() || "_- .".contains(it))
}

fn without_nulls(step: &Step, list: String) -> String {
    if step.optional { format!("list_filter({list}, lambda v: v IS NOT NULL)") } else { list }
}
