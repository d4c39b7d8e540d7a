//! Gives a session its time zone.
//!
//! A server whose zone tables are not loaded takes only offsets. ulc then converts values itself, and refuses SQL in
//! which the server would apply today's offset to a date of another season.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::{MySql, failure, string};
use crate::execute::databases::connection::Connection;
use crate::execute::databases::values::calendar;
use crate::execute::failure::{Failure, Outcome};
use crate::ir::jdbc::{Jdbc, Statement, Task};
use crate::sql::foreign::{PlainInsert, defines};
use crate::sql::lexer::{Dialect, Token, tokens};

const A_YEAR: SignedDuration = SignedDuration::from_hours(366 * 24);

impl MySql {
    pub(super) fn set_zone(&mut self, name: &str) -> Outcome<()> {
        self.zone = time_zone(name).ok_or_else(|| Failure::new("the connection's time zone is not known"))?;
        let is_named = self.zone.iana_name().is_some_and(|name| name != "UTC");
        if is_named && self.run(&format!("SET time_zone = {}", string(name))).is_ok() {
            return Ok(());
        }
        let minutes = self.zone.to_offset(Timestamp::now()).seconds() / 60;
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
        self.session_zone.iana_name().is_none() && self.zone.following(Timestamp::now() - A_YEAR).next().is_some()
    }

    pub(super) fn refuse_sql_that_needs_seasons(&mut self, jdbc: &Jdbc) -> Outcome<()> {
        let own = match &jdbc.task {
            Task::Query(statement) | Task::ForEachRow(statement) => std::slice::from_ref(statement),
            Task::Run(statements) => statements,
            Task::Table(_) => &[],
        };
        for Statement { sql, .. } in jdbc.pre_statements.iter().chain(own) {
            let code: Vec<Token<'_>> = tokens(&sql.value, Dialect::MySql).filter(Token::is_code).collect();
            if code.iter().any(|token| token.is("time_zone")) {
                break;
            }
            let only_defines = defines(&sql.value, Dialect::MySql) && !code.iter().any(|token| token.is("select"));
            if only_defines || PlainInsert::parse(&sql.value, Dialect::MySql).is_some_and(|it| it.only_copies()) {
                continue;
            }
            if let Some(name) = self.conversion_in(&code)? {
                let zone = self.zone.iana_name().unwrap_or_default();
                let problem = format!("the server does not know `{zone}`, so `{name}` would be off in other seasons");
                let remedy = "load its time zone tables, or name one offset in the URL, as in `serverTimezone=UTC`";
                return Err(Failure::new(problem).note(remedy).at(&sql.span));
            }
        }
        Ok(())
    }

    /// A function or a `TIMESTAMP` column with which the server turns an instant into a wall clock's time, or back.
    fn conversion_in(&mut self, code: &[Token<'_>]) -> Outcome<Option<String>> {
        let is = |at: usize, words: &[&str]| code.get(at).is_some_and(|token| token.is_any(words));
        let converts = |&at: &usize| is(at, &["from_unixtime", "unix_timestamp"]) && !is(at + 2, &[")"]);
        if let Some(at) = (0..code.len()).find(converts) {
            return Ok(Some(code[at].text.into()));
        }
        let name_at = |at: usize| code[at].content().filter(|_| !code[at].is_string());
        let names: Vec<String> = (0..code.len()).filter_map(name_at).map(|name| string(&name)).collect();
        let sql = format!(
            "SELECT column_name FROM information_schema.columns WHERE data_type = 'timestamp' AND table_name IN ({})",
            if names.is_empty() { "NULL".into() } else { names.join(", ") }
        );
        let columns = self.texts(&sql).map_err(failure)?;
        let is_column = |name: &String| columns.iter().any(|row| row[0].eq_ignore_ascii_case(name));
        Ok((0..code.len()).filter(|&at| !is_passed_on(code, at)).filter_map(name_at).find(is_column))
    }
}

/// Whether the column at this token is only selected, sorted by, tested for NULL, or set or compared to the present.
fn is_passed_on(code: &[Token<'_>], at: usize) -> bool {
    let mut before = &code[..at];
    while let [rest @ .., _, dot] = before
        && dot.is(".")
    {
        before = rest;
    }
    let mut after = &code[at + 1..];
    if let ([rest @ .., function, open], [close, more @ ..]) = (before, after)
        && function.is_any(&["min", "max", "count"])
        && open.is("(")
        && close.is(")")
    {
        (before, after) = (rest, more);
    }
    let is_outermost = before.iter().filter(|it| it.is("(")).count() == before.iter().filter(|it| it.is(")")).count();
    let starts_an_item = before.last().is_some_and(|it| it.is_any(&["select", "distinct", ",", "by"]));
    let ends_an_item = after.first().is_none_or(|it| it.is_any(&[",", "from", "as", "asc", "desc", "limit"]));
    let operand = after.iter().find(|it| !it.is_any(&["<", "=", ">"]));
    is_outermost && starts_an_item && ends_an_item
        || before.last().is_some_and(|it| it.is("as"))
        || operand.is_some_and(|it| it.is_any(&["is", "now", "current_timestamp"]))
}

/// A name, or an offset such as `+08:00` and `GMT+8`.
fn time_zone(name: &str) -> Option<TimeZone> {
    let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
    let Some(size) = offset.strip_prefix(['+', '-']) else {
        return if offset.is_empty() { Some(TimeZone::UTC) } else { TimeZone::get(name).ok() };
    };
    let (hours, minutes) = size.split_once(':').unwrap_or((size, "00"));
    let seconds = (calendar::parse_clock(&format!("{hours:0>2}:{minutes}"))? / 1_000_000) as i32;
    Some(TimeZone::fixed(Offset::from_seconds(if offset.starts_with('-') { -seconds } else { seconds }).ok()?))
}

/// The instant at which a zone's clocks show this time. Both count microseconds from 1970.
pub(super) fn instant(wall: i64, zone: &TimeZone) -> i64 {
    let civil = Timestamp::from_microsecond(wall).map(|it| Offset::UTC.to_datetime(it));
    civil.and_then(|civil| zone.to_timestamp(civil)).map_or(wall, |it| it.as_microsecond())
}
