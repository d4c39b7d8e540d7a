//! Describes a query so that another engine's JDBC source reads the rows that ulc would.
//!
//! Each value travels as the server's own text, since Java's dates and times are not exact.

use super::Postgres;
use super::query::source;
use crate::execute::databases::connection::Context;
use crate::execute::databases::push_down;
use crate::execute::databases::values::{Kind, Reading, Source};
use crate::execute::engine::Column;
use crate::execute::failure::Outcome;
use crate::ir::jdbc::{Statement, Wanted};
use crate::lower::jdbc::postgres_url::{self, PostgresUrl};
use crate::lower::jdbc::url::TlsMode;
use crate::sql::lexer::Dialect;
use crate::sql::quote;

const FETCHED_AT_ONCE: usize = 10_000;

pub struct RemoteQuery {
    /// As Spark's JDBC source names them. Its columns are the texts `c0`, `c1` and so on.
    pub options: Vec<(&'static str, String)>,
    /// What those texts are to become.
    pub columns: Vec<Column>,
    /// Its address may mean another server on another machine.
    pub is_on_this_machine: bool,
}

/// None where the URL or a column needs more than a plain JDBC source does.
pub fn describe(context: &Context<'_>, query: &Statement, wanted: &Wanted) -> Outcome<Option<RemoteQuery>> {
    let (url, sql) = (context.url(postgres_url::parse)?, &query.sql.value);
    // JDBC would take a `?` for a parameter.
    let Some(mut options) = connection_options(context, &url).filter(|_| !sql.contains('?')) else { return Ok(None) };
    let postgres = Postgres::connect(context)?;
    let Ok(described) = postgres.link.wait(postgres.client.prepare(sql))? else { return Ok(None) };
    let sources: Vec<Source> = described.columns().iter().map(source).collect();
    let (sql, sources) =
        push_down::narrowed(sql, &sources, wanted, Dialect::Postgres).unwrap_or((sql.clone(), sources));
    let Some(columns) = sources.iter().map(column).collect::<Option<Vec<Column>>>() else { return Ok(None) };
    let list = |item: &dyn Fn(usize) -> String| (0..columns.len()).map(item).collect::<Vec<_>>().join(", ");
    let (texts, names) = (list(&|at| as_text(at, &columns[at])), list(&|at| format!("c{at}")));
    let zone = quote::string_in(&context.surroundings.timezone, Dialect::Postgres);
    options.extend([
        ("dbtable", format!("(SELECT {texts} FROM ({sql}\n) AS query({names})) AS texts")),
        (
            "sessionInitStatement",
            format!("SET standard_conforming_strings = on; SET TimeZone = {zone}; SET TRANSACTION READ ONLY"),
        ),
        ("fetchsize", FETCHED_AT_ONCE.to_string()),
    ]);
    let is_loopback =
        |host: &str| host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback() || it.is_unspecified());
    let is_on_this_machine = url.server.hosts.iter().any(|(host, _)| host.ends_with("localhost") || is_loopback(host));
    Ok(push_down::has_distinct_names(&sources).then_some(RemoteQuery { options, columns, is_on_this_machine }))
}

fn connection_options(context: &Context<'_>, url: &PostgresUrl) -> Option<Vec<(&'static str, String)>> {
    let (server, [user, password]) = (&url.server, context.login(&url.server));
    let [(host, port)] = &server.hosts[..] else { return None };
    let has_certificate = server.tls.root_certificate.is_some() || server.tls.certificate.is_some();
    let has_rules = url.must_be_writable.is_some() || url.binds_channel.is_some() || server.socket_timeout.is_some();
    let is_a_name = host.chars().all(|it| it.is_ascii_alphanumeric() || ".-_".contains(it));
    (is_a_name && !has_certificate && !has_rules && url.options.is_empty() && url.settings.is_empty()).then_some(())?;
    let mode = match server.tls.mode {
        TlsMode::Disable => "disable",
        TlsMode::Prefer => "prefer",
        TlsMode::Require => "require",
        TlsMode::VerifyAuthority | TlsMode::VerifyHost => return None,
    };
    let database = percent_encoding::utf8_percent_encode(server.database.as_ref()?, percent_encoding::NON_ALPHANUMERIC);
    Some(vec![
        ("url", format!("jdbc:postgresql://{host}:{port}/{database}")),
        ("driver", "org.postgresql.Driver".into()),
        ("sslmode", mode.into()),
        ("user", user?),
        ("password", password?),
    ])
}

fn column(source: &Source) -> Option<Column> {
    use Kind::*;
    let Reading::Known(sql_type) = &source.reading else { return None };
    let is_cast_alike = matches!(
        Kind::of(sql_type),
        Boolean | Integer(_) | Float | Double | Decimal(..) | Date | Timestamp | Instant | Json | Text
    );
    is_cast_alike.then(|| Column { name: source.name.clone(), sql_type: sql_type.clone() })
}

/// `concat` spells a value as `COPY` does. Spark would overlook a ` BC`, so that is made to fail its cast.
fn as_text(at: usize, column: &Column) -> String {
    let text = match Kind::of(&column.sql_type) {
        Kind::Date | Kind::Timestamp | Kind::Instant => format!("regexp_replace(concat(c{at}), '.* BC$', 'BC')"),
        _ => format!("concat(c{at})"),
    };
    format!("CASE num_nulls(c{at}) WHEN 0 THEN {text} END AS c{at}")
}
