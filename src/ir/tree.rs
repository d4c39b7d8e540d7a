//! DuckDB's parse tree of a query, as `json_serialize_sql` gives it with nulls, empties and defaults left out.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::ops::{Index, Range};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// JSON, several times smaller than `serde_json::Value`: a job may hold 100,000 of these.
///
/// Indexing never fails, so `tree["a"]["b"].text()` is `""` where a field is left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Absent,
    Flag(bool),
    Number(f64),
    Text(Box<str>),
    List(Box<[Tree]>),
    Fields(Box<[(&'static str, Tree)]>),
}

impl Tree {
    pub fn exists(&self) -> bool {
        !matches!(self, Tree::Absent)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Tree::Flag(true))
    }

    pub fn number(&self) -> Option<f64> {
        if let Tree::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> &str {
        if let Tree::Text(text) = self { text } else { "" }
    }

    pub fn items(&self) -> &[Tree] {
        if let Tree::List(items) = self { items } else { &[] }
    }

    pub fn texts(&self) -> Vec<&str> {
        self.items().iter().map(Tree::text).collect()
    }

    pub fn fields(&self) -> &[(&'static str, Tree)] {
        if let Tree::Fields(fields) = self { fields } else { &[] }
    }

    /// The `type` field: `SELECT_NODE`, `BASE_TABLE`, `COMPARE_EQUAL`.
    pub fn kind(&self) -> &str {
        self["type"].text()
    }

    /// The `class` field, which only expressions have: `COLUMN_REF`, `FUNCTION`, `COMPARISON`.
    pub fn class(&self) -> &str {
        self["class"].text()
    }

    pub fn children(&self) -> impl Iterator<Item = &Tree> {
        self.items().iter().chain(self.fields().iter().map(|(_, child)| child))
    }

    /// Visits every node that has fields, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Tree)) {
        if let Tree::Fields(_) = self {
            visit(self);
        }
        self.children().for_each(|child| child.walk(visit));
    }

    pub fn any(&self, test: &impl Fn(&Tree) -> bool) -> bool {
        matches!(self, Tree::Fields(_)) && test(self) || self.children().any(|child| child.any(test))
    }

    /// The parts of a condition that `AND` joins.
    pub fn conjuncts(&self) -> Vec<&Tree> {
        match self.kind() {
            "" => Vec::new(),
            "CONJUNCTION_AND" => self["children"].items().iter().flat_map(Tree::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// The operator of a comparison of this kind, and the one that means the same with the sides swapped.
    pub fn operators(kind: &str) -> Option<(&'static str, &'static str)> {
        Some(match kind {
            "COMPARE_EQUAL" => ("=", "="),
            "COMPARE_NOTEQUAL" => ("<>", "<>"),
            "COMPARE_LESSTHAN" => ("<", ">"),
            "COMPARE_LESSTHANOREQUALTO" => ("<=", ">="),
            "COMPARE_GREATERTHAN" => (">", "<"),
            "COMPARE_GREATERTHANOREQUALTO" => (">=", "<="),
            _ => return None,
        })
    }

    pub fn groups_by_all(&self) -> bool {
        self["aggregate_handling"].text() == "FORCE_AGGREGATES"
    }

    /// The value of a literal that is a whole number.
    pub fn integer(&self) -> Option<usize> {
        (self["literal"]["kind"].text() == "INTEGER").then(|| self["literal"]["text"].text().parse().ok())?
    }

    /// Whether two expressions are the same, wherever they stand and whatever their aliases.
    pub fn is_same(&self, other: &Tree) -> bool {
        fn meaning(tree: &Tree) -> impl Iterator<Item = &(&'static str, Tree)> {
            tree.fields().iter().filter(|(name, _)| *name != "alias" && !name.starts_with("query_location"))
        }
        match (self, other) {
            (Tree::Fields(_), Tree::Fields(_)) => {
                meaning(self).count() == meaning(other).count()
                    && meaning(self).zip(meaning(other)).all(|(a, b)| a.0 == b.0 && a.1.is_same(&b.1))
            }
            (Tree::List(a), Tree::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b)),
            _ => self == other,
        }
    }

    /// The bytes of the query that DuckDB gives for this node. For some kinds they are only a part of it.
    pub fn location(&self) -> Option<Range<usize>> {
        let start = self["query_location"].number()? as usize;
        Some(start..start.checked_add(self["query_location_length"].number().unwrap_or(0.0) as usize)?)
    }

    /// The smallest range that holds the locations of this node and all below it.
    pub fn hull(&self) -> Option<Range<usize>> {
        let ranges = self.location().into_iter().chain(self.children().filter_map(Tree::hull));
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

impl Index<&str> for Tree {
    type Output = Tree;

    fn index(&self, key: &str) -> &Tree {
        self.fields().iter().find(|(name, _)| *name == key).map_or(&Tree::Absent, |(_, value)| value)
    }
}

impl Index<usize> for Tree {
    type Output = Tree;

    fn index(&self, index: usize) -> &Tree {
        self.items().get(index).unwrap_or(&Tree::Absent)
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a parse tree")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Absent)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Tree, E> {
        Ok(Tree::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Tree, E> {
        Ok(Tree::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Tree, E> {
        Ok(Tree::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Tree, E> {
        Ok(Tree::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Tree, E> {
        Ok(Tree::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some((key, value)) = map.next_entry::<&str, Tree>()? {
            fields.push((interned(key), value));
        }
        Ok(Tree::Fields(fields.into()))
    }
}

/// Field names are a small fixed set, so each is leaked once.
fn interned(key: &str) -> &'static str {
    thread_local!(static KEYS: RefCell<HashSet<&'static str>> = RefCell::default());
    const COMMONEST: [&str; 5] = ["type", "class", "query_location", "query_location_length", "column_names"];
    COMMONEST.into_iter().find(|common| *common == key).unwrap_or_else(|| {
        KEYS.with_borrow_mut(|keys| {
            keys.get(key).copied().unwrap_or_else(|| {
                let leaked: &'static str = key.to_string().leak();
                keys.insert(leaked);
                leaked
            })
        })
    })
}
