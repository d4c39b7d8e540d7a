//! Rows between Spark and DuckDB, as Parquet in the staging folder. DuckDB's types are put back on arrival.

use std::path::{Path, PathBuf};

use super::session::Session;
use crate::emit::file::glob_literal;
use crate::emit::spark::translator::Relation;
use crate::emit::spark::types::{Column, INTEGER, Type, joined, name, string};
use crate::execute::control::Control;
use crate::execute::engine::Engine;
use crate::execute::failure::{Failure, Outcome};
use crate::execute::scratch::private_name;
use crate::sql::quote;

impl Session {
    /// Computes a view, and gives a DuckDB query of its rows and the folder that holds them.
    pub fn export(&mut self, view: &Relation, limit: Option<usize>, control: &Control) -> Outcome<(String, PathBuf)> {
        if let Some(Column { name, kind }) = view.columns.iter().find(|column| !column.kind.is_storable()) {
            return Err(Failure::new(format!(
                "the column `{name}` is of type {kind}, which cannot pass through Spark"
            )));
        }
        let (folder, columns) =
            (self.staging().join(private_name().trim_start_matches('.')), || view.columns.iter().enumerate());
        let stored = joined(columns(), |(at, it)| {
            format!("CAST({} AS {}) AS c{at}", name(&it.name), in_parquet(&it.kind).spark())
        });
        let limit = limit.map_or(String::new(), |limit| format!(" LIMIT {}", limit.min(i32::MAX as usize)));
        self.save(&format!("SELECT {stored} FROM {}{limit}", view.sql), &folder, control)?;
        let restored = joined(columns(), |(at, it)| match it.kind {
            Type::Null => format!("NULL AS {}", quote::name(&it.name)),
            _ => format!("CAST(c{at} AS {}) AS {}", it.kind, quote::name(&it.name)),
        });
        let parts = quote::string(&format!("{}/part-*.parquet", glob_literal(&folder.to_string_lossy())));
        Ok((format!("SELECT {restored} FROM read_parquet({parts}, hive_partitioning = false)"), folder))
    }
}

/// Writes a DuckDB table for Spark, and gives the definition of a view of it. Types that Spark lacks become NULL.
pub fn import(engine: &Engine, table: &str, staging: &Path) -> Outcome<(String, Vec<Column>)> {
    let file = staging.join(format!("{}.parquet", private_name().trim_start_matches('.'))).display().to_string();
    let columns = engine.describe(&format!("FROM {table}"))?;
    let columns: Vec<Column> = columns.into_iter().map(|it| Column::new(it.name, Type::parse(&it.sql_type))).collect();
    let stored = joined(&columns, |it| {
        let source = if it.kind.is_storable() { quote::name(&it.name) } else { "NULL".into() };
        format!("CAST({source} AS {}) AS {}", in_parquet(&it.kind), quote::name(&it.name))
    });
    engine.run(&format!("COPY (SELECT {stored} FROM {table}) TO {} (FORMAT parquet)", quote::string(&file)))?;
    let schema = joined(&columns, |it| format!("{} {}", name(&it.name), in_parquet(&it.kind).spark()));
    Ok((format!("({schema}) USING parquet OPTIONS (path {})", string(&format!("file:{file}"))), columns))
}

fn in_parquet(kind: &Type) -> Type {
    kind.with_leaves(&|leaf| match leaf {
        Type::Null | Type::Interval | Type::Other(_) => INTEGER,
        _ => Type::from_spark(&leaf.spark()),
    })
}
