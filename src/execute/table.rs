//! Writes a DuckDB table, all or nothing.

use super::engine::Engine;
use super::exchange::Exchange;
use super::failure::{Failure, Outcome};
use crate::emit::table as sql;
use crate::ir::file::{Table, WriteMode};
use crate::sql::quote;

/// Gives the number of rows in the input, which it scans once.
pub fn write(table: &Table, exchange: &Exchange<'_>) -> Outcome<Option<u64>> {
    let engine = exchange.engine;
    let query = exchange.inputs.first().ok_or_else(|| Failure::new("it has no input"))?;
    let place = Place::find(table, engine)?;
    let name = sql::dotted(&place.name);
    let rows = all_or_nothing(engine, || {
        if !place.has_schema {
            engine.run(&sql::create_schema(&place.name))?;
        }
        let mut statements = match (&table.mode, place.has_table) {
            (WriteMode::Append, true) => {
                // With a parameter it is bound only once, and binding may sniff a CSV file.
                let insert = format!("INSERT INTO {name} BY NAME FROM query(?)");
                return Ok(engine.connection.execute(&insert, [quote::keep_unicode_spaces(query)])? as u64);
            }
            (WriteMode::Upsert(key), false) => sql::create(&name, key),
            (_, false) => return engine.write(&format!("CREATE TABLE {name} AS FROM ({query}\n)")),
            (_, true) => Vec::new(),
        };
        statements.extend(sql::change(&name, &table.mode));
        statements.push(sql::release());
        let rows = engine.write(&sql::hold(query))?;
        for statement in statements {
            exchange.control.check()?;
            engine.run(&statement)?;
        }
        Ok(rows)
    });
    rows.map(Some)
}

/// Where a table's name points.
struct Place {
    /// The database, the schema and the table.
    name: [String; 3],
    has_schema: bool,
    has_table: bool,
}

/// A schema of an attached database.
struct Schema {
    database: String,
    name: String,
    is_in_memory: bool,
    /// Whether it has a table of the stage's name.
    has_table: bool,
}

impl Place {
    fn find(table: &Table, engine: &Engine) -> Outcome<Self> {
        let table_name = table.name.last().cloned().unwrap_or_default();
        let schemas = schemas(&table_name, engine)?;
        let find = |database: &str, name: &str| {
            schemas.iter().find(|it| it.database.eq_ignore_ascii_case(database) && it.name.eq_ignore_ascii_case(name))
        };
        let (database, schema): (String, String) = match &table.name[..] {
            [database, schema, _] => (database.clone(), schema.clone()),
            // The default schema of DuckDB and SQLite, of PostgreSQL, and of MySQL.
            [first, _] if let Some(schema) = ["main", "public", first].iter().find_map(|name| find(first, name)) => {
                (schema.database.clone(), schema.name.clone())
            }
            parts => {
                let current = "SELECT current_database(), current_schema()";
                let (database, schema) = engine.connection.query_row(current, [], |row| row.try_into())?;
                (database, if let [first, _] = parts { first.clone() } else { schema })
            }
        };
        if find(&database, "main").is_some_and(|schema| schema.is_in_memory) {
            let advice = "set `settings.database`, or name an attached database in `table`";
            return Err(Failure::new(sql::in_memory_problem(table)).note(advice));
        }
        let found = find(&database, &schema);
        let (has_schema, has_table) = (found.is_some(), found.is_some_and(|schema| schema.has_table));
        Ok(Self { name: [database, schema, table_name], has_schema, has_table })
    }
}

fn schemas(table_name: &str, engine: &Engine) -> Outcome<Vec<Schema>> {
    let mut statement = engine.connection.prepare(&format!(
        "SELECT database_name, schema_name, \
           database_name IN (SELECT database_name FROM duckdb_databases() WHERE {}), \
           oid IN (SELECT schema_oid FROM duckdb_tables() WHERE lower(table_name) = lower({})) \
         FROM duckdb_schemas()",
        sql::IS_IN_MEMORY,
        quote::string(table_name)
    ))?;
    let rows = statement.query_map([], |row| {
        let (database, name, is_in_memory, has_table) = row.try_into()?;
        Ok(Schema { database, name, is_in_memory, has_table })
    });
    Ok(rows?.collect::<Result<_, _>>()?)
}

/// Runs the work in a transaction: the job's own if it has begun one, which a failure then aborts.
fn all_or_nothing<T>(engine: &Engine, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let transaction = || engine.connection.query_row("SELECT txid_current()", [], |row| row.get::<_, u64>(0));
    if transaction()? == transaction()? {
        return work();
    }
    engine.run("BEGIN")?;
    let outcome = work().and_then(|value| engine.run("COMMIT").map(|()| value));
    if outcome.is_err() {
        // A commit that fails has rolled back already.
        let _ = engine.run("ROLLBACK");
    }
    outcome
}
