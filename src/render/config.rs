//! A file's values as JSON, for `ulc config`.

use serde_json::Value as Json;

use crate::diagnostic::{MASK, mask_credentials, names_a_secret};
use crate::ir::hole::show_holes;
use crate::ir::template::{inserts, plain_text};
use crate::resolve::value::{Data, Value, json_literal};

/// `numbers_are_loose`: HOCON reads `007` and `5.` as numbers too.
pub fn json(value: &Value, key: &str, numbers_are_loose: bool) -> Json {
    match &value.data {
        Data::Null => Json::Null,
        Data::List(items) => items.iter().map(|item| json(item, key, numbers_are_loose)).collect(),
        Data::Map(members) => {
            members.iter().map(|(key, it)| (key.clone(), json(&it.value, key, numbers_are_loose))).collect()
        }
        Data::Scalar { .. } if names_a_secret(key) => MASK.into(),
        Data::Scalar { pieces, typed } => {
            let is_secret = |name: &str| {
                ["pass", "pwd", "secret", "token", "key", "cred", "auth"]
                    .iter()
                    .any(|cue| name.to_lowercase().contains(cue))
            };
            let has_secret = inserts(pieces).iter().any(|it| {
                names_a_secret(&it.name)
                    || it.origin.has_environment() && (is_secret(&it.name) || looks_random(&plain_text(pieces)))
            });
            let hidden = value.template().filter(|_| has_secret).map(|template| template.plain().to_string());
            let text = hidden.unwrap_or_else(|| mask_credentials(&show_holes(&plain_text(pieces))).into_owned());
            let loose = || loose_number(&text).filter(|_| numbers_are_loose);
            typed.then(|| json_literal(&text).or_else(loose)).flatten().unwrap_or(Json::String(text))
        }
    }
}

/// Keys and tokens have a long run of both letters and digits, which names, hosts and dates seldom do.
fn looks_random(text: &str) -> bool {
    let is_mixed = |run: &str| run.contains(char::is_alphabetic) && run.contains(char::is_numeric);
    text.split(|it: char| !it.is_alphanumeric()).any(|run| run.len() >= 12 && is_mixed(run))
}

fn loose_number(text: &str) -> Option<Json> {
    text.starts_with(|first: char| first.is_ascii_digit() || first == '-').then_some(())?;
    match text.contains(['.', 'e', 'E']) {
        true => text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Json::from),
        false => text.parse::<i64>().ok().map(Json::from),
    }
}
