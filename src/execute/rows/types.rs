//! Which DuckDB types Arrow carries whole, and what the others travel as.

use duckdb::arrow::datatypes::{DataType, TimeUnit};

use crate::sql::lexer::{code_tokens, list_items};
use crate::sql::quote;

const CARRIED_WHOLE: &str = "BOOLEAN,TINYINT,SMALLINT,INTEGER,BIGINT,UTINYINT,USMALLINT,UINTEGER,UBIGINT,FLOAT,DOUBLE,\
    VARCHAR,BLOB,DATE,TIME,TIMESTAMP,TIMESTAMP_S,TIMESTAMP_MS,TIMESTAMP_NS,TIMESTAMP WITH TIME ZONE,INTERVAL";

/// The DuckDB type that a column is cast to before it becomes Arrow.
pub fn travelling_type(sql_type: &str) -> String {
    // Arrow's decimal holds all 128 bits, and `normalize` reads them back, though only at the top level.
    if sql_type == "HUGEINT" { sql_type.into() } else { nested_travelling_type(sql_type) }
}

/// The SQL that turns what has travelled back into its type.
pub fn cast_back(value: &str, sql_type: &str) -> String {
    if sql_type.contains("UNION(") || sql_type.contains("VARIANT") {
        return format!("CAST(CAST({value} AS {}) AS {sql_type})", travelling_type(sql_type));
    }
    format!("CAST({value} AS {sql_type})")
}

/// The DuckDB type for Arrow data that did not come from DuckDB.
pub fn sql_type_of(data_type: &DataType) -> Option<String> {
    use DataType::*;
    let name = match data_type {
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 | Null => "INTEGER",
        Int64 => "BIGINT",
        UInt8 => "UTINYINT",
        UInt16 => "USMALLINT",
        UInt32 => "UINTEGER",
        UInt64 => "UBIGINT",
        Float16 | Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "VARCHAR",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BLOB",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, Some(_)) => "TIMESTAMP WITH TIME ZONE",
        Timestamp(TimeUnit::Second, None) => "TIMESTAMP_S",
        Timestamp(TimeUnit::Millisecond, None) => "TIMESTAMP_MS",
        Timestamp(TimeUnit::Microsecond, None) => "TIMESTAMP",
        Timestamp(TimeUnit::Nanosecond, None) => "TIMESTAMP_NS",
        Duration(_) | Interval(_) => "INTERVAL",
        Decimal32(width, scale) | Decimal64(width, scale) | Decimal128(width, scale) | Decimal256(width, scale) => {
            let fits = *width <= 38 && (0..=*width as i8).contains(scale);
            return Some(if fits { format!("DECIMAL({width},{scale})") } else { "VARCHAR".into() });
        }
        Dictionary(_, values) => return sql_type_of(values),
        RunEndEncoded(_, values) => return sql_type_of(values.data_type()),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            return Some(format!("{}[]", sql_type_of(item.data_type())?));
        }
        FixedSizeList(item, length) => return Some(format!("{}[{length}]", sql_type_of(item.data_type())?)),
        Struct(fields) if !fields.is_empty() => {
            let members =
                fields.iter().map(|it| Some(format!("{} {}", quote::name(it.name()), sql_type_of(it.data_type())?)));
            return Some(format!("STRUCT({})", members.collect::<Option<Vec<_>>>()?.join(", ")));
        }
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { return None };
            let types: Option<Vec<String>> = pair.iter().map(|field| sql_type_of(field.data_type())).collect();
            return Some(format!("MAP({})", types?.join(", ")));
        }
        Struct(_) | Union(..) => return None,
    };
    Some(name.into())
}

fn nested_travelling_type(sql_type: &str) -> String {
    if let Some(open) = sql_type.rfind('[').filter(|_| sql_type.ends_with(']')) {
        return format!("{}{}", nested_travelling_type(&sql_type[..open]), &sql_type[open..]);
    }
    let (name, inner) = sql_type.strip_suffix(')').and_then(|rest| rest.split_once('(')).unwrap_or((sql_type, ""));
    let member = |member: &str| {
        let (name, sql_type) = member.split_at(code_tokens(member).first().map_or(0, |name| name.range().end));
        format!("{name} {}", nested_travelling_type(sql_type.trim()))
    };
    match name {
        "STRUCT" if !inner.is_empty() => format!("STRUCT({})", each_argument(inner, member)),
        "MAP" => format!("MAP({})", each_argument(inner, nested_travelling_type)),
        // Their plain text does not say which type a value has.
        "UNION" | "VARIANT" => "JSON".into(),
        "\"NULL\"" => "INTEGER".into(),
        _ if name == "DECIMAL" || CARRIED_WHOLE.split(',').any(|whole| whole == name) => sql_type.into(),
        _ => "VARCHAR".into(),
    }
}

fn each_argument(list: &str, change: impl Fn(&str) -> String) -> String {
    list_items(list).into_iter().map(change).collect::<Vec<_>>().join(", ")
}
