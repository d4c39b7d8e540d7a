//! Gives a session its time zone.
//!
//! A server whose zone tables are not loaded takes only offsets. ulc then converts values itself, and refuses SQL in
//! which the server would apply today's offset to a date of another season.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::{MySql, failure, seasons, string};
use crate::execute::databases::connection::Connection;
use crate::execute::databases::values::{Value, calendar};
use crate::execute::failure::{Failure, Outcome};
use crate::ir::jdbc::{Jdbc, Statement, Task};
use crate::lower::jdbc::mysql_zone::time_zone;

const A_YEAR: SignedDuration = SignedDuration::from_hours(366 * 24);
const INSTANTS_OF_TABLES: &str =
    "SELECT column_name FROM information_schema.columns WHERE data_type = 'timestamp' AND table_name IN";

impl MySql {
    pub(super) fn set_zone(&mut self, name: &str) -> Outcome<()> {
        self.zone = time_zone(name).ok_or_else(|| Failure::new("the connection's time zone is not known"))?;
        let is_named = self.zone.iana_name().is_some_and(|name| name != "UTC");
        if is_named && self.run(&format!("SET time_zone = {}", string(name))).is_ok() {
            return Ok(());
        }
        let now = Timestamp::now();
        let offset = self.zone.to_offset(now);
        self.stand_in = self.zone.following(now - A_YEAR).next().map(|_| TimeZone::fixed(offset));
        let minutes = offset.seconds() / 60;
        let sign = if minutes < 0 { '-' } else { '+' };
        self.execute(&format!("SET time_zone = '{sign}{:02}:{:02}'", minutes.abs() / 60, minutes.abs() % 60))
    }

    /// A `pre_statement` may have changed it.
    pub(super) fn ask_for_zone(&mut self) -> Outcome<()> {
        let sql = "SELECT @@time_zone, TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), VERSION()";
        for row in self.texts(sql).map_err(failure)? {
            let now = || Some(TimeZone::fixed(Offset::from_seconds(row[1].parse().ok()?).ok()?));
            self.session_zone = time_zone(&row[0]).or_else(now).unwrap_or(TimeZone::UTC);
            self.is_mariadb = row[2].contains("MariaDB");
        }
        Ok(())
    }

    /// Whether the session has one offset in place of a zone whose clocks change.
    pub(super) fn lacks_seasons(&self) -> bool {
        self.stand_in.as_ref() == Some(&self.session_zone)
    }

    pub(super) fn refuse_sql_that_needs_seasons(&mut self, jdbc: &Jdbc) -> Outcome<()> {
        let own = match &jdbc.task {
            Task::Query(statement) | Task::ForEachRow(statement) => std::slice::from_ref(statement),
            Task::Run(statements) => statements,
            Task::Table(_) => &[],
        };
        for Statement { sql, .. } in jdbc.pre_statements.iter().chain(own) {
            let code = seasons::code(&sql.value);
            if code.first().is_some_and(|first| first.is("set")) && code.iter().any(|token| token.is("time_zone")) {
                break;
            }
            let names = code.iter().filter_map(seasons::name).map(|name| format!(", {}", string(&name)));
            let instants =
                self.texts(&format!("{INSTANTS_OF_TABLES} (NULL{})", names.collect::<String>())).map_err(failure)?;
            let columns: Vec<String> = instants.into_iter().map(|mut row| row.swap_remove(0)).collect();
            if let Some(name) = seasons::conversion(&sql.value, &columns) {
                let zone = self.zone.iana_name().unwrap_or_default();
                let problem = format!("the server does not know `{zone}`, so `{name}` would be off in other seasons");
                let remedy = "load its time zone tables, or name one offset in the URL, as in `serverTimezone=UTC`";
                return Err(Failure::new(problem).note(remedy).at(&sql.span));
            }
        }
        Ok(())
    }
}

/// The instant at which a zone's clocks show this time. Both count microseconds from 1970.
pub(super) fn instant(wall: i64, zone: &TimeZone) -> i64 {
    let civil = Timestamp::from_microsecond(wall).map(|it| Offset::UTC.to_datetime(it));
    civil.and_then(|civil| zone.to_timestamp(civil)).map_or(wall, |it| it.as_microsecond())
}

/// The instant that a date, a time or the text of one stands for in this zone.
pub(super) fn instant_of(value: Value<'_>, zone: &TimeZone) -> Option<Value<'static>> {
    let (wall, offset) = match value {
        Value::Timestamp(wall) => (wall, None),
        Value::Date(days) => (i64::from(days).checked_mul(calendar::MICROS_PER_DAY)?, None),
        Value::Text(text) => calendar::parse_timestamp(text.trim())?,
        _ => return None,
    };
    Some(Value::Instant(offset.map_or_else(|| Some(instant(wall, zone)), |offset| wall.checked_sub(offset))?))
}
