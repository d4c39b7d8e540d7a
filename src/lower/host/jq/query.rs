//! The query of a jq stage: it follows the plain paths, and lays out their values and jq's as columns and rows.
//!
//! It is a stack of projections and `unnest`s, so it keeps the input's order.

use indexmap::IndexSet;

use super::path::{Selector, Step};
use super::{exact, steps};
use crate::ir::host::JqColumn;
use crate::sql::quote;

const DOCUMENT: &str = "\"jq document\"";
const FIRST_STEPS: &str = "\"jq first steps\"";

/// A column that has no steps is read from `input1` as a list of JSON texts.
pub fn build(base: &str, columns: &[(JqColumn, Option<Vec<Step>>)], raw: bool) -> String {
    let paths: Vec<(&JqColumn, &[Step])> =
        columns.iter().filter_map(|(column, steps)| Some((column, steps.as_deref()?))).collect();
    let mut layers = vec![format!("*, CAST({} AS VARCHAR) AS {DOCUMENT}", quote::name(base))];
    let mut working = vec![DOCUMENT.to_string()];
    if !paths.is_empty() {
        layers.extend(follow(base, &paths));
        working.push(FIRST_STEPS.into());
    }
    let mut results = Vec::new();
    for (column, steps) in columns {
        let values = values_of(column);
        let picked = if column.is_generator {
            format!("unnest({values})")
        } else {
            let several = format!("'it gives ' || len({values}) || ' values, so it must be under `generator`'");
            format!("CASE WHEN len({values}) > 1 THEN {} ELSE {values}[1] END", fail(column, &several))
        };
        layers.push(format!("* EXCLUDE ({values}), {picked} AS {values}"));
        let shown = match steps {
            _ if raw => format!(
                "CASE WHEN starts_with({values}, '\"') THEN json_extract_string({values}, '$') ELSE nullif({}, 'null') END",
                if steps.is_some() { exact::with_exact_escapes(&values) } else { values.clone() }
            ),
            Some(_) => exact::with_exact_escapes(&values),
            None => values.clone(),
        };
        results.push(format!("{shown} AS {}", quote::name(&column.name)));
        working.push(values);
    }
    layers.push(format!("* EXCLUDE ({}),\n  {}", working.join(", "), results.join(",\n  ")));
    layers.iter().fold("input1".to_string(), |from, layer| {
        if from == "input1" { format!("SELECT {layer} FROM input1") } else { format!("SELECT {layer}\nFROM ({from})") }
    })
}

/// The layers that check each document, and list each path's values.
fn follow(base: &str, paths: &[(&JqColumn, &[Step])]) -> [String; 4] {
    // One parse of the document checks it and takes the first steps. A list of paths may not hold `[*]`.
    let first_selectors = paths.iter().filter_map(|(_, path)| Some(&path.first()?.selector));
    let first_paths: IndexSet<String> =
        first_selectors.filter(|selector| **selector != Selector::Each).map(steps::json_path).collect();
    let key_of_each = if let [(_, path)] = paths { steps::key_of_each(path) } else { None };
    let (mut followed, mut respelled) = (Vec::new(), Vec::new());
    for (column, path) in paths {
        let first = path.first().and_then(|step| match first_paths.get_index_of(&steps::json_path(&step.selector)) {
            Some(index) => Some(format!("{FIRST_STEPS}[{}]", index + 1)),
            None => first_paths.is_empty().then(|| FIRST_STEPS.into()),
        });
        let on_error = &|message: &str| fail(column, message);
        let list = match key_of_each {
            Some(key) => steps::values_of_each(DOCUMENT, path, key, FIRST_STEPS, on_error),
            None => steps::values(DOCUMENT, path, first.as_deref(), on_error),
        };
        let values = values_of(column);
        followed.push(format!("CASE WHEN {DOCUMENT} IS NULL THEN [NULL] ELSE {list} END AS {values}"));
        respelled.push(format!("{} AS {values}", exact::with_exact_numbers(&values, DOCUMENT, path)));
    }
    let extracted = match key_of_each {
        Some(key) => format!("'$[*].\"{key}\"'"),
        None if first_paths.is_empty() => steps::json_path(&Selector::Each),
        None => format!("[{}]", Vec::from_iter(first_paths).join(", ")),
    };
    let parsed = format!("try(json_extract({DOCUMENT}, {extracted}))");
    let not_json = format!("error({} || left({DOCUMENT}, 200))", quote::string(&format!("`{base}` is not JSON: ")));
    let checked = format!(
        "CASE WHEN {DOCUMENT} IS NULL THEN NULL\n    WHEN {FIRST_STEPS} IS NULL OR {} THEN {not_json} ELSE {DOCUMENT} END",
        exact::has_trailing_comma(DOCUMENT)
    );
    [
        format!("*, {parsed} AS {FIRST_STEPS}"),
        format!("* REPLACE ({checked} AS {DOCUMENT})"),
        format!("*,\n  {}", followed.join(",\n  ")),
        format!("* REPLACE (\n  {})", respelled.join(",\n  ")),
    ]
}

fn values_of(column: &JqColumn) -> String {
    quote::name(&column.values_name())
}

fn fail(column: &JqColumn, message: &str) -> String {
    let subject = quote::string(&format!("column `{}`: ", column.name));
    format!("error({subject} || {message} || ', in the row with ' || left({DOCUMENT}, 200))")
}
