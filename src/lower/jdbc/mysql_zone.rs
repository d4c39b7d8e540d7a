//! Shows instants on the clock of a MySQL connection whose URL names a zone. MariaDB would ignore their offsets.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::diagnostic::Diagnostic;
use crate::ir::template::{Content, Insert, Piece};

/// A name, or an offset such as `+08:00` and `GMT+8`.
pub fn time_zone(name: &str) -> Option<TimeZone> {
    let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
    let Some(size) = offset.strip_prefix(['+', '-']) else {
        return if offset.is_empty() { Some(TimeZone::UTC) } else { TimeZone::get(name).ok() };
    };
    let mut units = [3600, 60, 1].into_iter();
    let seconds: i32 =
        size.split(':').map(|part| Some(i32::from(part.parse::<u8>().ok()?) * units.next()?)).sum::<Option<_>>()?;
    Some(TimeZone::fixed(Offset::from_seconds(if offset.starts_with('-') { -seconds } else { seconds }).ok()?))
}

pub fn on_clock_of(zone: &str, pieces: &[Piece]) -> Result<Vec<Piece>, Diagnostic> {
    let convert = |piece: &Piece| {
        let Piece::Value(insert) = piece else { return Ok(piece.clone()) };
        let content = match &insert.content {
            Content::Pieces(inner) => Content::Pieces(on_clock_of(zone, inner)?),
            Content::Typed { text, sql_type } if sql_type == "TIMESTAMP WITH TIME ZONE" => {
                let Ok(instant) = text.parse::<Timestamp>() else { return Ok(piece.clone()) };
                let zone = time_zone(zone).ok_or_else(|| {
                    Diagnostic::error(format!(
                        "`{}` is an instant, and the connection's zone is not known",
                        insert.name
                    ))
                    .hint("name the zone in the URL, as in `serverTimezone=UTC`")
                })?;
                Content::Typed {
                    text: zone.to_datetime(instant).to_string().replace('T', " "),
                    sql_type: "TIMESTAMP".into(),
                }
            }
            _ => return Ok(piece.clone()),
        };
        Ok(Piece::Value(Arc::new(Insert { content, ..Insert::clone(insert) })))
    };
    pieces.iter().map(convert).collect()
}
