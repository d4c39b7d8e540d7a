//! A node with its variables filled in.

use indexmap::IndexMap;
use serde_json::Value as Json;

use crate::diagnostic::{MASK, names_a_secret};
use crate::ir::template::{Piece, Template, plain_text};
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Value {
    pub data: Data,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Data {
    Null,
    /// `typed`: it is a number or a boolean if it is spelled as JSON's.
    Scalar {
        pieces: Vec<Piece>,
        typed: bool,
    },
    List(Vec<Value>),
    Map(Members),
}

pub type Members = IndexMap<String, Member>;

#[derive(Clone, Debug)]
pub struct Member {
    pub key_span: Span,
    pub value: Value,
}

impl Value {
    pub fn written(text: impl Into<String>, typed: bool, span: &Span) -> Self {
        Self { data: Data::Scalar { pieces: vec![Piece::Written(text.into())], typed }, span: span.clone() }
    }

    pub fn template(&self) -> Option<Template> {
        let Data::Scalar { pieces, .. } = &self.data else { return None };
        Some(Template { pieces: pieces.clone(), span: self.span.clone() })
    }

    pub fn text(&self) -> Option<String> {
        if let Data::Scalar { pieces, .. } = &self.data { Some(plain_text(pieces)) } else { None }
    }

    /// The pieces of all its scalars, a line each.
    pub fn all_pieces(&self) -> Vec<Piece> {
        match &self.data {
            Data::Null => Vec::new(),
            Data::Scalar { pieces, .. } => pieces.iter().cloned().chain([Piece::Written("\n".into())]).collect(),
            Data::List(items) => items.iter().flat_map(Value::all_pieces).collect(),
            Data::Map(members) => members.values().flat_map(|member| member.value.all_pieces()).collect(),
        }
    }

    /// The items of a list. Any other value is a list of one, and null of none.
    pub fn items(&self) -> &[Value] {
        match &self.data {
            Data::List(items) => items,
            Data::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn members(&self) -> Option<&Members> {
        if let Data::Map(members) = &self.data { Some(members) } else { None }
    }

    pub fn at(&self, path: &[String]) -> Option<&Value> {
        path.iter().try_fold(self, |value, key| Some(&value.members()?.get(key)?.value))
    }

    /// Two maps are merged; anything else is replaced.
    pub fn overridden_by(self, stronger: Value) -> Value {
        let (Data::Map(mut members), Some(overrides)) = (self.data, stronger.members()) else { return stronger };
        for (key, member) in overrides.clone() {
            let weaker = members.get(&key).map(|weaker| weaker.value.clone());
            let value = weaker.into_iter().fold(member.value, |stronger, weaker| weaker.overridden_by(stronger));
            members.insert(key, Member { key_span: member.key_span, value });
        }
        Value { data: Data::Map(members), span: self.span }
    }

    /// As a program receives it, secrets and all.
    pub fn json(&self) -> Json {
        match &self.data {
            Data::Null => Json::Null,
            Data::Scalar { pieces, typed } => {
                let text = plain_text(pieces);
                typed.then(|| json_literal(&text)).flatten().unwrap_or(Json::String(text))
            }
            Data::List(items) => items.iter().map(Value::json).collect(),
            Data::Map(members) => members.iter().map(|(key, member)| (key.clone(), member.value.json())).collect(),
        }
    }

    /// As people may see it under this key: scalars as text, and no secret.
    pub fn shown(&self, key: &str) -> Json {
        match &self.data {
            Data::Null => Json::Null,
            Data::Scalar { .. } if names_a_secret(key) => MASK.into(),
            Data::Scalar { .. } => self.template().map(|template| template.plain().to_string()).into(),
            Data::List(items) => items.iter().map(|item| item.shown(key)).collect(),
            Data::Map(members) => members.iter().map(|(key, member)| (key.clone(), member.value.shown(key))).collect(),
        }
    }
}

/// The number or boolean that the text spells in JSON. An integer too long for 64 bits stays text.
pub fn json_literal(text: &str) -> Option<Json> {
    let could_be = text.starts_with(|first: char| first.is_ascii_digit() || "-tf".contains(first));
    let json: Json = (could_be && text.trim() == text).then(|| serde_json::from_str(text).ok())??;
    let lost_digits = json.is_f64() && !text.contains(['.', 'e', 'E']);
    (!lost_digits).then_some(json)
}
