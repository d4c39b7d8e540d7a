//! MySQL and MariaDB.

mod authority;
mod connect;
mod load;
mod query;
mod seasons;
mod zone;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use mysql::prelude::Queryable;
use mysql::{Conn, Error, Row};

use super::connection::{Connection, InputColumn, Load, TableColumn};
use super::values::{Collector, Kind};
use crate::execute::failure::{Failure, Outcome};
use crate::execute::rows::Batches;
use crate::ir::jdbc::Statement;
use crate::lower::jdbc::mysql_url::MySqlUrl;
use crate::sql::lexer::Dialect;
use crate::sql::quote;
use connect::Stopper;

const NO_SUCH_TABLE: u16 = 1146;
const NOT_ROLLED_BACK: &str = "1196";
const WITHOUT_TRANSACTIONS: [&str; 6] = ["MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE", "MRG_MyISAM"];

/// InnoDB's longest key, in characters of four bytes.
const KEY_CHARACTERS: usize = 768;

pub struct MySql {
    conn: Conn,
    url: MySqlUrl,
    stopper: Stopper,
    /// The zone that was asked for, and the one that the server was able to take.
    zone: TimeZone,
    session_zone: TimeZone,
    /// The offset that the server was given in place of a zone whose clocks change.
    stand_in: Option<TimeZone>,
    is_mariadb: bool,
    batch_size: usize,
}

impl MySql {
    /// Runs SQL, and reads every result, since a later statement may fail.
    fn run(&mut self, sql: &str) -> Result<(), Error> {
        self.run_counting(sql).map_err(|(_, error)| error)
    }

    /// On an error, also says how many statements had succeeded.
    fn run_counting(&mut self, sql: &str) -> Result<(), (usize, Error)> {
        let (mut results, mut succeeded) = (self.conn.query_iter(sql).map_err(|error| (0, error))?, 0);
        while let Some(mut rows) = results.iter() {
            rows.try_for_each(|row| row.map(drop)).map_err(|error| (succeeded, error))?;
            succeeded += 1;
        }
        Ok(())
    }

    fn texts(&mut self, sql: &str) -> Result<Vec<Vec<String>>, Error> {
        let text = |row: &Row, index: usize| match row.as_ref(index) {
            Some(mysql::Value::Bytes(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
            _ => String::new(),
        };
        // Callers index up to the sixth column.
        self.conn.query_map(sql, |row: Row| (0..row.len().max(6)).map(|index| text(&row, index)).collect())
    }

    /// None for a view.
    fn engine(&mut self, table: &str) -> Option<String> {
        let definition = self.texts(&format!("SHOW CREATE TABLE {table}")).ok()?.pop()?.swap_remove(1);
        Some(definition.split_once("\n) ENGINE=")?.1.split_whitespace().next()?.into())
    }
}

impl Connection for MySql {
    fn execute(&mut self, sql: &str) -> Outcome<()> {
        self.run(sql).map_err(failure)?;
        // ulc reads and writes UTF-8, whatever a `SET NAMES` says.
        if ["names", "character"].iter().any(|word| sql.to_ascii_lowercase().contains(word)) {
            self.run("SET character_set_client = utf8mb4, character_set_results = utf8mb4").map_err(failure)?;
        }
        Ok(())
    }

    /// Unlike `BEGIN`, this starts another transaction after a statement that commits.
    fn begin(&mut self) -> Outcome<()> {
        self.execute("SET autocommit = 0")
    }

    fn rollback(&mut self) -> Outcome<bool> {
        self.execute("ROLLBACK")?;
        let warnings =
            if self.conn.warnings() > 0 { self.texts("SHOW WARNINGS").map_err(failure)? } else { Vec::new() };
        Ok(warnings.iter().all(|warning| warning[1] != NOT_ROLLED_BACK))
    }

    fn forbid_writes(&mut self) -> Outcome<()> {
        self.execute("START TRANSACTION READ ONLY")
    }

    fn stopper(&self) -> Box<dyn FnMut() + Send> {
        let stopper = self.stopper.clone();
        Box::new(move || stopper.stop())
    }

    fn query(&mut self, query: &Statement, rows: &mut Collector<'_>) -> Outcome<()> {
        self.fetch(query, rows)
    }

    fn quoted(&self, name: &str) -> String {
        quote::name_in(name, Dialect::MySql)
    }

    fn columns(&mut self, table: &str) -> Outcome<Option<Vec<TableColumn>>> {
        let rows = match self.texts(&format!("SHOW COLUMNS FROM {table}")) {
            Err(Error::MySqlError(error)) if error.code == NO_SUCH_TABLE => return Ok(None),
            rows => rows.map_err(failure)?,
        };
        let column = |row: &Vec<String>| {
            let (name, limits) = row[1].split_at(row[1].find(['(', ' ']).unwrap_or(row[1].len()));
            let scale = match name {
                "datetime" | "timestamp" => Some(6),
                "decimal" => limits.split([',', ')']).nth(1).and_then(|scale| scale.parse().ok()),
                _ => (name.ends_with("int") && !name.ends_with("point")).then_some(0),
            };
            let counts = if row[5].contains("auto_increment") { " auto_increment" } else { "" };
            TableColumn { name: row[0].clone(), type_name: format!("{name}{counts}"), scale }
        };
        Ok(Some(rows.iter().filter(|row| !row[5].contains("INVISIBLE")).map(column).collect()))
    }

    fn column_type(&mut self, column: &InputColumn, key_width: Option<usize>) -> Outcome<String> {
        let length = key_width.map(|width| KEY_CHARACTERS / width);
        // Keys that differ in letter case or in final spaces are different keys.
        let exact = if self.is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
        let exact = if self.is_mariadb || self.conn.server_version().0 >= 8 { exact } else { "utf8mb4_bin" };
        Ok(match (&column.kind, length) {
            _ if ["UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"].contains(&column.sql_type.as_str()) => {
                format!("{} UNSIGNED", &column.sql_type[1..])
            }
            (Kind::Boolean | Kind::Integer(_) | Kind::Float | Kind::Double | Kind::Date, _) => column.sql_type.clone(),
            (Kind::Decimal(width, scale), _) => format!("DECIMAL({width},{scale})"),
            (Kind::BigInteger, _) => "DECIMAL(65,0)".into(),
            (Kind::Time, _) => "TIME(6)".into(),
            // `TIMESTAMP` ends in 2038.
            (Kind::Timestamp | Kind::NanoTimestamp | Kind::Instant, _) => "DATETIME(6)".into(),
            (Kind::Uuid, _) => "CHAR(36)".into(),
            (Kind::Bytes, Some(length)) => format!("VARBINARY({length})"),
            (Kind::Bytes, None) => "LONGBLOB".into(),
            (_, Some(length)) => format!("VARCHAR({length}) CHARACTER SET utf8mb4 COLLATE {exact}"),
            (Kind::Json, None) => "JSON".into(),
            (_, None) => "LONGTEXT CHARACTER SET utf8mb4".into(),
        })
    }

    fn drop_if_empty(&mut self, table: &str) -> Outcome<()> {
        self.execute(&format!("LOCK TABLES {table} WRITE"))?;
        let is_empty = self.texts(&format!("SELECT 1 FROM {table} LIMIT 1")).map_err(failure)?.is_empty();
        if is_empty { self.execute(&format!("DROP TABLE {table}")) } else { Ok(()) }
    }

    fn can_undo(&mut self, table: &str) -> bool {
        self.engine(table).is_none_or(|engine| !WITHOUT_TRANSACTIONS.contains(&engine.as_str()))
    }

    /// `ON DUPLICATE KEY` goes by every unique index, so with none it would add rows, and with two it could change
    /// a row of another key.
    fn upsert_clause(&mut self, table: &str, key: &[&str], others: &[&str]) -> Outcome<Option<String>> {
        let mut indexes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for row in self.texts(&format!("SHOW INDEX FROM {table} WHERE Non_unique = 0")).map_err(failure)? {
            indexes.entry(row[2].clone()).or_default().push(row[4].clone());
        }
        let is_on_key =
            |columns: &Vec<String>| columns.len() == key.len() && columns.iter().all(|it| key.contains(&&**it));
        if !indexes.values().any(is_on_key) {
            return Err(Failure::new(format!("upsert needs a primary key or a unique index on ({})", key.join(", "))));
        }
        let pair = |name: &&str, operator: &str| format!("{0} {operator} VALUES({0})", self.quoted(name));
        let same_key: Vec<String> = key.iter().map(|name| pair(name, "<=>")).collect();
        let first = self.quoted(key[0]);
        let guard = match indexes.len() {
            1 => format!("{first} = {first}"),
            _ => format!("{first} = IF({}, {first}, {})", same_key.join(" AND "), load::TWO_ROWS),
        };
        let sets: Vec<String> = [guard].into_iter().chain(others.iter().map(|name| pair(name, "="))).collect();
        Ok(Some(format!("ON DUPLICATE KEY UPDATE {}", sets.join(", "))))
    }

    fn load(&mut self, load: &Load<'_>, batches: Batches<'_>) -> Outcome<()> {
        self.load_rows(load, batches)
    }
}

fn failure(error: Error) -> Failure {
    Failure::new(match error {
        Error::MySqlError(refusal) => refusal.message,
        Error::IoError(error) => format!("the connection failed: {error}"),
        Error::CodecError(error) => format!("the connection failed: {error}"),
        Error::DriverError(error) => error.to_string(),
        other => other.to_string(),
    })
}

fn string(text: &str) -> String {
    quote::string_in(text, Dialect::MySql)
}
