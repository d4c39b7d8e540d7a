//! The tree that every format is read into. Cloning a node is cheap, so aliases and substitutions share theirs.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Hocon,
    Yaml,
    Toml,
}

impl Format {
    pub const EXTENSIONS: [(&str, Self); 6] = [
        ("conf", Self::Hocon),
        ("hocon", Self::Hocon),
        ("json", Self::Hocon),
        ("yaml", Self::Yaml),
        ("yml", Self::Yaml),
        ("toml", Self::Toml),
    ];

    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::EXTENSIONS.into_iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|(_, format)| format)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub shape: Shape,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Null,
    /// An unquoted scalar, as it was spelled. It is a number or a boolean if it is spelled as JSON's.
    Bare(Arc<str>),
    /// A scalar that is text whatever it holds.
    Quoted(Arc<str>),
    /// A HOCON scalar that has substitutions.
    Joined(Arc<Joined>),
    List(Arc<Vec<Node>>),
    Map(Arc<Entries>),
}

pub type Entries = IndexMap<String, Entry>;

#[derive(Clone, Debug)]
pub struct Entry {
    pub key_span: Span,
    pub node: Node,
}

/// Substitutions of scalars are kept, because a loop's row, a sub-job or the environment may yet give the value.
#[derive(Debug)]
pub struct Joined {
    pub parts: Vec<Part>,
    /// The key's earlier value. It stands if the parts are only optional substitutions and none has a value.
    pub otherwise: Option<Node>,
}

#[derive(Clone, Debug)]
pub enum Part {
    /// A scalar written in place, or the key's own earlier value. Alone, it keeps its type.
    Scalar(Node),
    /// Spaces between a quoted string and a substitution. Other spaces are `Scalar`s.
    Padding(Arc<str>),
    Substitution(Substitution),
}

#[derive(Clone, Debug)]
pub struct Substitution {
    pub path: Vec<String>,
    pub optional: bool,
    pub span: Span,
    /// The scalar that the file has at that path.
    pub found: Option<Node>,
}

impl Node {
    pub fn entries(&self) -> Option<&Entries> {
        if let Shape::Map(entries) = &self.shape { Some(entries) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.entries()?.get(key)?.node)
    }

    /// The items of a list. Any other value is a list of one, and null of none.
    pub fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Shape::Bare(text) | Shape::Quoted(text) = &self.shape { Some(text) } else { None }
    }
}
