//! Opens a connection, and ends one from another thread.

use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};

use jiff::tz::{Offset, TimeZone};
use mysql::prelude::Queryable;
use mysql::{ClientIdentity, Conn, DriverError, Error, Opts, OptsBuilder, SslOpts};

use super::{MySql, failure};
use crate::execute::control::{Control, TICK};
use crate::execute::databases::connection::{Connection, Context};
use crate::execute::databases::values::calendar;
use crate::execute::exchange::expand_home;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::lower::jdbc::mysql_url::{self, MySqlUrl};
use crate::lower::jdbc::url::{Tls, TlsMode};
use crate::sql::lexer::Dialect;
use crate::sql::quote;

/// How long asking the server to stop may take.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Stopper {
    options: Opts,
    id: u32,
    socket: Arc<TcpStream>,
    once: Arc<Once>,
}

impl MySql {
    pub fn connect(context: &Context<'_>) -> Outcome<Self> {
        let url = context.url(mysql_url::parse)?;
        let mut opened = Err(Failure::new("it names no host"));
        for (host, port) in &url.server.hosts {
            let options = options(context, &url).ip_or_hostname(Some(host)).tcp_port(*port);
            let is_optional = url.server.tls.mode == TlsMode::Prefer;
            opened = opened.or_else(|_| open(options, is_optional, url.server.connect_timeout, &context.control));
        }
        let (conn, options) = opened.map_err(|failure| context.cannot_connect(failure.message()))?;
        // SAFETY: `conn` keeps its socket open while it is duplicated.
        let socket =
            unsafe { BorrowedFd::borrow_raw(conn.as_raw_fd()) }.try_clone_to_owned().doing("cannot connect")?;
        let (socket, once) = (Arc::new(socket.into()), Arc::new(Once::new()));
        let stopper = Stopper { options, id: conn.connection_id(), socket, once };
        let (zone, session_zone, batch_size) = (TimeZone::UTC, TimeZone::UTC, context.jdbc.batch_size);
        let mut mysql = Self { conn, url, stopper, zone, session_zone, is_mariadb: false, batch_size };
        context.control.watch(mysql.stopper(), || mysql.set_up(&context.surroundings.timezone))?;
        Ok(mysql)
    }

    fn set_up(&mut self, job_zone: &str) -> Outcome<()> {
        let collation = self.url.collation.as_ref().filter(|name| name.starts_with("utf8"));
        let collation = collation.map(|name| format!(", collation_connection = {}", string(name))).unwrap_or_default();
        // The server waits while the rows' reader is busy.
        let mut sql = format!(
            "SET NAMES utf8mb4; SET autocommit = 1, net_write_timeout = 3600, net_read_timeout = 3600{collation}"
        );
        if self.url.is_strict {
            sql += "; SET sql_mode = TRIM(LEADING ',' FROM CONCAT(@@sql_mode, ',STRICT_ALL_TABLES'))";
        }
        if let Some(name) = self.url.server.database.as_ref().filter(|_| self.url.creates_database) {
            sql += &format!("; CREATE DATABASE IF NOT EXISTS {0}; USE {0}", self.quoted(name));
        }
        self.run(&sql).map_err(failure)?;
        let name = self.url.timezone.clone().unwrap_or(job_zone.into());
        if name != "SERVER" {
            self.zone = time_zone(&name).ok_or_else(|| Failure::new("the connection's time zone is not known"))?;
            // A server whose zone tables are not loaded takes only offsets.
            let is_named = self.zone.iana_name().is_some_and(|name| name != "UTC");
            if !is_named || self.run(&format!("SET time_zone = {}", string(&name))).is_err() {
                let minutes = self.zone.to_offset(jiff::Timestamp::now()).seconds() / 60;
                let sign = if minutes < 0 { '-' } else { '+' };
                self.execute(&format!("SET time_zone = '{sign}{:02}:{:02}'", minutes.abs() / 60, minutes.abs() % 60))?;
            }
        }
        if let Some(variables) = self.url.session_variables.clone() {
            self.execute(&format!("SET {}", variables.replace(';', ",")))?;
        }
        self.ask_for_zone()?;
        if name == "SERVER" {
            self.zone = self.session_zone.clone();
        }
        Ok(())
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
}

impl Stopper {
    /// Closing the socket comes first: a killed `SLEEP` would answer as if all were well.
    pub fn stop(&self) {
        self.once.call_once(|| {
            self.socket.shutdown(Shutdown::Both).ok();
            let (options, id) = (self.options.clone(), self.id);
            let kill = move || Conn::new(options).and_then(|mut conn| conn.query_drop(format!("KILL {id}")));
            in_background(kill, Some(GRACE), &Control::default()).ok();
        });
    }
}

fn open(
    options: OptsBuilder,
    tls_is_optional: bool,
    limit: Option<Duration>,
    control: &Control,
) -> Outcome<(Conn, Opts)> {
    let with = |options: OptsBuilder| Conn::new(options.clone()).map(|conn| (conn, options.into()));
    let open = move || match with(options.clone()) {
        Err(Error::DriverError(DriverError::TlsNotSupported) | Error::TlsError(_) | Error::CodecError(_))
            if tls_is_optional =>
        {
            with(options.ssl_opts(None))
        }
        opened => opened,
    };
    in_background(open, limit, control)?.map_err(failure)
}

/// The driver cannot be interrupted while it connects, so a thread that takes too long is left behind.
fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    limit: Option<Duration>,
    control: &Control,
) -> Outcome<T> {
    let ((sender, receiver), start) = (mpsc::channel(), Instant::now());
    std::thread::spawn(move || sender.send(work()).ok());
    loop {
        control.check()?;
        match receiver.recv_timeout(TICK) {
            Ok(done) => return Ok(done),
            Err(mpsc::RecvTimeoutError::Timeout) if limit.is_none_or(|limit| start.elapsed() < limit) => {}
            Err(_) => return Err(Failure::new("the server gave no answer in time")),
        }
    }
}

fn options(context: &Context<'_>, url: &MySqlUrl) -> OptsBuilder {
    let [user, password] = context.login(&url.server);
    OptsBuilder::new()
        .user(user)
        .pass(password)
        .db_name(url.server.database.as_ref().filter(|_| !url.creates_database))
        .socket(url.socket.as_ref())
        .prefer_socket(false)
        .server_key_path(url.server_key.as_deref().map(expand_home))
        .tcp_connect_timeout(url.server.connect_timeout)
        .tcp_keepalive_time_ms(Some(60_000))
        .read_timeout(url.server.socket_timeout)
        .write_timeout(url.server.socket_timeout)
        .ssl_opts(ssl(&url.server.tls).filter(|_| url.socket.is_none()))
}

fn ssl(tls: &Tls) -> Option<SslOpts> {
    let identity = tls.certificate.as_deref().zip(tls.key.as_deref());
    let options = SslOpts::default()
        .with_danger_accept_invalid_certs(tls.mode < TlsMode::VerifyAuthority)
        .with_danger_skip_domain_validation(tls.mode < TlsMode::VerifyHost)
        .with_root_cert_path(tls.root_certificate.as_deref().map(expand_home))
        .with_client_identity(identity.map(|(chain, key)| ClientIdentity::new(expand_home(chain), expand_home(key))));
    (tls.mode != TlsMode::Disable).then_some(options)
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

fn string(text: &str) -> String {
    quote::string_in(text, Dialect::MySql)
}
