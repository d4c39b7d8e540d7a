//! Gives a fused loop's range of dates an equality, so that DuckDB joins by hash and does not try every range.

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, ToSpan};

use crate::optimize::fuse_loop::Range;

/// The first day of the period that a day is in.
type Start = fn(Date) -> Option<Date>;

/// As `date_trunc` names them, the shortest first.
const PERIODS: [(&str, Start); 5] = [
    ("day", Some),
    ("week", |day| day.checked_sub(day.weekday().to_monday_zero_offset().days()).ok()),
    ("month", |day| Some(day.first_of_month())),
    ("quarter", |day| Date::new(day.year(), day.month() - (day.month() - 1) % 3, 1).ok()),
    ("year", |day| Some(day.first_of_year())),
];

/// A condition that the range implies, if each row's range lies within one period. `lower` is its bound as SQL.
pub fn condition(range: &Range, literals: &[Vec<String>], lower: &str) -> Option<String> {
    let excluded = SignedDuration::from_nanos(range.excludes_upper.into());
    let days = |row: &Vec<String>| {
        Some((time(&row[range.lower])?.date(), time(&row[range.upper])?.checked_sub(excluded).ok()?.date()))
    };
    let days: Vec<(Date, Date)> = literals.iter().map(days).collect::<Option<_>>()?;
    let (period, _) =
        PERIODS.iter().find(|(_, start)| days.iter().all(|&(first, last)| start(first) == start(last)))?;
    let start = |value: &str| format!("date_trunc('{period}', TRY_CAST({value} AS DATE))");
    // Text compares in another order, and a time zone may pass midnight twice.
    let column = &range.column;
    Some(format!("(typeof({column}) NOT IN ('DATE', 'TIMESTAMP') OR {} = {})", start(column), start(lower)))
}

fn time(literal: &str) -> Option<DateTime> {
    let (kind, text) = literal.strip_suffix('\'')?.split_once('\'')?;
    ["", "DATE", "TIMESTAMP"].iter().find(|known| known.eq_ignore_ascii_case(kind.trim()))?;
    let day = || Date::strptime("%F", text).map(DateTime::from);
    DateTime::strptime("%F %T%.f", text)
        .or_else(|_| day())
        .ok()
        .filter(|time| time.year() > 0 && time.nanosecond() == 0)
}
