//! DuckDB's types, and the Spark type that holds each.

use std::fmt;

use crate::sql::lexer::{Dialect, code_tokens, list_items};
use crate::sql::quote;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Null,
    Boolean,
    /// With DuckDB's name for it.
    Whole(&'static str),
    Decimal(u8, u8),
    Float,
    Double,
    Text,
    Json,
    Blob,
    Date,
    Timestamp,
    /// `TIMESTAMP WITH TIME ZONE`.
    Instant,
    Interval,
    List(Box<Type>),
    Struct(Vec<Column>),
    Map(Box<Type>, Box<Type>),
    /// One that Spark has nothing for.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
}

pub const INTEGER: Type = Type::Whole("INTEGER");
pub const BIGINT: Type = Type::Whole("BIGINT");

const WHOLE_NUMBERS: [(&str, &str); 9] = [
    ("TINYINT", "TINYINT"),
    ("SMALLINT", "SMALLINT"),
    ("INTEGER", "INT"),
    ("BIGINT", "BIGINT"),
    ("HUGEINT", "DECIMAL(38,0)"),
    ("UTINYINT", "SMALLINT"),
    ("USMALLINT", "INT"),
    ("UINTEGER", "BIGINT"),
    ("UBIGINT", "DECIMAL(20,0)"),
];

const PLAIN: [(Type, &str, &str); 11] = [
    (Type::Null, "\"NULL\"", "VOID"),
    (Type::Boolean, "BOOLEAN", "BOOLEAN"),
    (Type::Float, "FLOAT", "FLOAT"),
    (Type::Double, "DOUBLE", "DOUBLE"),
    (Type::Text, "VARCHAR", "STRING"),
    (Type::Json, "JSON", "STRING"),
    (Type::Blob, "BLOB", "BINARY"),
    (Type::Date, "DATE", "DATE"),
    (Type::Timestamp, "TIMESTAMP", "TIMESTAMP_NTZ"),
    (Type::Instant, "TIMESTAMP WITH TIME ZONE", "TIMESTAMP"),
    (Type::Interval, "INTERVAL", "INTERVAL"),
];

impl Type {
    /// Reads a type as `DESCRIBE` spells it.
    pub fn parse(text: &str) -> Self {
        let inside = |name: &str| Some(list_items(text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?));
        if let Some(element) = text.strip_suffix("[]") {
            Type::List(Box::new(Self::parse(element)))
        } else if let Some([width, scale]) = inside("DECIMAL").as_deref()
            && let (Ok(width), Ok(scale)) = (width.parse(), scale.parse())
        {
            Type::Decimal(width, scale)
        } else if let Some([key, value]) = inside("MAP").as_deref() {
            Type::Map(Box::new(Self::parse(key)), Box::new(Self::parse(value)))
        } else if let Some(fields) = inside("STRUCT").and_then(|fields| fields.into_iter().map(field).collect()) {
            Type::Struct(fields)
        } else if let Some((name, _)) = WHOLE_NUMBERS.iter().find(|(name, _)| *name == text) {
            Type::Whole(name)
        } else {
            PLAIN.into_iter().find(|(_, name, _)| *name == text).map_or_else(|| Type::Other(text.into()), |it| it.0)
        }
    }

    /// The type that holds a Spark type without parts, as `spark` spells it.
    pub fn from_spark(text: &str) -> Self {
        let whole = WHOLE_NUMBERS[..4].iter().find(|(_, spark)| *spark == text).map(|(name, _)| Type::Whole(name));
        let plain = || PLAIN.into_iter().find(|(.., spark)| *spark == text).map(|(kind, ..)| kind);
        whole.or_else(plain).unwrap_or_else(|| Self::parse(text))
    }

    pub fn spark(&self) -> String {
        match self {
            Type::Whole(name) => WHOLE_NUMBERS.iter().find(|it| it.0 == *name).map_or(*name, |it| it.1).into(),
            Type::List(element) => format!("ARRAY<{}>", element.spark()),
            Type::Map(key, value) => format!("MAP<{}, {}>", key.spark(), value.spark()),
            Type::Struct(fields) => {
                format!("STRUCT<{}>", joined(fields, |it| format!("{}: {}", name(&it.name), it.kind.spark())))
            }
            _ => PLAIN.iter().find(|it| it.0 == *self).map_or_else(|| self.to_string(), |it| it.2.into()),
        }
    }

    /// Whether a Spark column can hold it.
    pub fn is_storable(&self) -> bool {
        !self.holds(&|part| matches!(part, Type::Interval | Type::Other(_)))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Type::List(_) | Type::Struct(_) | Type::Map(..))
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Type::Whole(_) | Type::Decimal(..))
    }

    /// Whether it, or any part of it, passes the test.
    pub fn holds(&self, test: &impl Fn(&Type) -> bool) -> bool {
        match self {
            Type::List(element) => element.holds(test),
            Type::Map(key, value) => key.holds(test) || value.holds(test),
            Type::Struct(fields) => fields.iter().any(|field| field.kind.holds(test)),
            _ => test(self),
        }
    }

    /// The same shape, with each innermost type replaced.
    pub fn with_leaves(&self, leaf: &impl Fn(&Type) -> Type) -> Type {
        let boxed = |part: &Type| Box::new(part.with_leaves(leaf));
        match self {
            Type::List(element) => Type::List(boxed(element)),
            Type::Map(key, value) => Type::Map(boxed(key), boxed(value)),
            Type::Struct(fields) => {
                Type::Struct(fields.iter().map(|it| Column::new(&it.name, it.kind.with_leaves(leaf))).collect())
            }
            _ => leaf(self),
        }
    }

    /// Whether it belongs to a class that the function table names.
    pub fn is_in(&self, class: &str) -> bool {
        match class {
            "any" => self.is_storable(),
            "scalar" => self.is_storable() && !self.is_nested(),
            "bool" => *self == Type::Boolean,
            "signed" => matches!(self, Type::Whole("TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT")),
            "narrow" => matches!(self, Type::Whole("TINYINT" | "SMALLINT" | "INTEGER")),
            "whole" => matches!(self, Type::Whole(_)),
            "decimal" => matches!(self, Type::Decimal(..)),
            "pure_fraction" => matches!(self, Type::Decimal(width, scale) if width == scale),
            "exact" => self.is_exact(),
            "real" => matches!(self, Type::Float | Type::Double),
            "float64" => *self == Type::Double,
            "number" => self.is_exact() || self.is_in("real"),
            "text" => matches!(self, Type::Text | Type::Json),
            "varchar" => *self == Type::Text,
            "json" => *self == Type::Json,
            "date" => *self == Type::Date,
            "timestamp" => *self == Type::Timestamp,
            "instant" => *self == Type::Instant,
            "list" => matches!(self, Type::List(_)),
            "flat_list" => matches!(self, Type::List(element) if element.is_in("scalar")),
            "text_list" => matches!(self, Type::List(element) if element.is_in("varchar")),
            "whole_list" => matches!(self, Type::List(element) if element.is_in("signed")),
            "map" => matches!(self, Type::Map(..)),
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Whole(name) => out.write_str(name),
            Type::Other(name) => out.write_str(name),
            Type::Decimal(width, scale) => write!(out, "DECIMAL({width},{scale})"),
            Type::List(element) => write!(out, "{element}[]"),
            Type::Map(key, value) => write!(out, "MAP({key}, {value})"),
            Type::Struct(fields) => {
                write!(out, "STRUCT({})", joined(fields, |it| format!("{} {}", quote::name(&it.name), it.kind)))
            }
            _ => out.write_str(PLAIN.iter().find(|it| it.0 == *self).map_or("", |it| it.1)),
        }
    }
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind }
    }
}

/// A Spark name, in backquotes where it needs them.
pub fn name(text: &str) -> String {
    let is_spark_keyword = ["minus", "user"].iter().any(|word| word.eq_ignore_ascii_case(text));
    if quote::readable_name(text) == text && !is_spark_keyword {
        text.into()
    } else {
        quote::name_in(text, Dialect::Spark)
    }
}

pub fn string(text: &str) -> String {
    quote::string_in(text, Dialect::Spark).replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
}

/// The items, each spelled by `spell`, with commas between.
pub fn joined<T>(items: impl IntoIterator<Item = T>, spell: impl FnMut(T) -> String) -> String {
    items.into_iter().map(spell).collect::<Vec<_>>().join(", ")
}

fn field(text: &str) -> Option<Column> {
    let name = code_tokens(text).into_iter().next()?;
    Some(Column::new(name.content()?, Type::parse(text[name.range().end..].trim())))
}
