//! Strings that remember which parts the author wrote and which came from variables.

use std::fmt;
use std::sync::Arc;

use super::hole::{Hole, has_hole, show_holes};
use crate::diagnostic::{MASK, holds_a_secret, mask_credentials};
use crate::source::Span;

/// A string of the job, before its values are quoted for the language that it is written in.
#[derive(Clone, Debug)]
pub struct Template {
    pub pieces: Vec<Piece>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Written(String),
    /// Spaces between a quoted piece and a variable, which a SQL string leaves out.
    Padding(String),
    Value(Arc<Insert>),
}

/// A variable's value, at a place where it is used.
#[derive(Clone, Debug)]
pub struct Insert {
    pub name: String,
    pub origin: Origin,
    /// Named in `raw_vars` or passed through `safe`: code wherever it stands.
    pub raw: bool,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    File,
    CommandLine,
    Row,
    Environment,
    /// Computed from both, so it is checked like the one and hidden like the other.
    RowAndEnvironment,
}

impl Origin {
    /// The origin of what is computed from two values.
    pub fn with(self, other: Self) -> Self {
        let is_both = self.min(other) == Self::Row && self.max(other) == Self::Environment;
        if is_both { Self::RowAndEnvironment } else { self.max(other) }
    }

    pub fn has_environment(self) -> bool {
        self >= Self::Environment
    }
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    /// A row's date or time, with its DuckDB type.
    Typed {
        text: String,
        sql_type: String,
    },
    Null {
        sql_type: Option<String>,
    },
    /// A variable of the job file, which may hold other variables.
    Pieces(Vec<Piece>),
    Hole(Hole),
}

/// A script's view of a template: the author's code, and values from outside.
pub enum Part<'a> {
    Code(String),
    Data(&'a Insert),
}

impl Template {
    /// The pieces joined as they are, with no quoting.
    pub fn plain(&self) -> Text {
        self.with_value(plain_text(&self.pieces))
    }

    /// The finished text, given the result of quoting this template.
    pub fn with_value(&self, value: String) -> Text {
        let hides_a_value = inserts(&self.pieces).iter().any(|insert| insert.is_secret());
        Text { value, without_secrets: hides_a_value.then(|| joined(&self.pieces, true)), span: self.span.clone() }
    }

    pub fn parts(&self) -> Vec<Part<'_>> {
        fn collect<'a>(pieces: &'a [Piece], parts: &mut Vec<Part<'a>>) {
            for piece in pieces {
                match piece {
                    Piece::Written(code) | Piece::Padding(code) => parts.push(Part::Code(code.clone())),
                    Piece::Value(insert) => match &insert.content {
                        Content::Pieces(pieces) if !insert.raw => collect(pieces, parts),
                        _ if insert.raw || insert.origin == Origin::File => parts.push(Part::Code(insert.text())),
                        _ => parts.push(Part::Data(insert)),
                    },
                }
            }
        }
        let mut parts = Vec::new();
        collect(&self.pieces, &mut parts);
        parts
    }
}

impl Insert {
    pub fn text(&self) -> String {
        match &self.content {
            Content::Text(text) | Content::Typed { text, .. } => text.clone(),
            Content::Null { .. } => "null".into(),
            Content::Pieces(pieces) => plain_text(pieces),
            Content::Hole(hole) => hole.marker(),
        }
    }

    pub fn is_hole(&self) -> bool {
        matches!(self.content, Content::Hole(_))
    }

    pub fn is_null(&self) -> bool {
        match &self.content {
            Content::Pieces(pieces) => matches!(&pieces[..], [Piece::Value(only)] if only.is_null()),
            content => matches!(content, Content::Null { .. }),
        }
    }

    pub fn is_secret(&self) -> bool {
        (self.origin.has_environment() || holds_a_secret(&self.name, || self.text())) && !has_hole(&self.text())
    }
}

pub fn plain_text(pieces: &[Piece]) -> String {
    joined(pieces, false)
}

/// Every value in the pieces, at any depth.
pub fn inserts(pieces: &[Piece]) -> Vec<&Insert> {
    let mut found = Vec::new();
    for piece in pieces {
        if let Piece::Value(insert) = piece {
            found.push(&**insert);
            if let Content::Pieces(inner) = &insert.content {
                found.extend(inserts(inner));
            }
        }
    }
    found
}

fn joined(pieces: &[Piece], hide_secrets: bool) -> String {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Written(written) | Piece::Padding(written) => text += written,
            Piece::Value(insert) => match &insert.content {
                _ if hide_secrets && insert.is_secret() => text += &format!("${{{}}}", insert.name),
                Content::Pieces(inner) => text += &joined(inner, hide_secrets),
                _ => text += &insert.text(),
            },
        }
    }
    text
}

/// A finished string. `value` is for use, and may hold holes and secrets; `Display` is for people, and holds neither.
#[derive(Clone)]
pub struct Text {
    pub value: String,
    without_secrets: Option<String>,
    pub span: Span,
}

impl Text {
    pub fn new(value: impl Into<String>, span: &Span) -> Self {
        Self { value: value.into(), without_secrets: None, span: span.clone() }
    }

    /// The same text, made from a secret, so that none of it is shown.
    pub fn hidden(self) -> Self {
        Self { without_secrets: Some(MASK.into()), ..self }
    }

    pub fn has_hole(&self) -> bool {
        has_hole(&self.value)
    }

    /// Whether an environment variable or a password went into it.
    pub fn has_secret(&self) -> bool {
        self.without_secrets.is_some()
    }

    /// The place in the job file of a byte of `value`.
    pub fn locate(&self, offset: usize) -> Span {
        self.span.locate(&self.value, offset)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&mask_credentials(&show_holes(self.without_secrets.as_ref().unwrap_or(&self.value))))
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.to_string())
    }
}
