//! Opens a connection, and ends one from another thread.

use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::{Arc, Once, mpsc};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use mysql::prelude::Queryable;
use mysql::{ClientIdentity, Conn, DriverError, Error, Opts, OptsBuilder, SslOpts};

use super::{MySql, authority, failure, string};
use crate::execute::control::{Control, TICK};
use crate::execute::databases::connection::{Connection, Context};
use crate::execute::databases::tls::certificates;
use crate::execute::exchange::expand_home;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::lower::jdbc::mysql_url::{self, MySqlUrl};
use crate::lower::jdbc::url::{Tls, TlsMode};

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
        let mut mysql = Self { conn, url, stopper, zone, session_zone, stand_in: None, is_mariadb: false, batch_size };
        context.control.watch(mysql.stopper(), || mysql.set_up(context))?;
        Ok(mysql)
    }

    fn set_up(&mut self, context: &Context<'_>) -> Outcome<()> {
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
        let name = self.url.timezone.clone().unwrap_or_else(|| context.surroundings.timezone.clone());
        if name != "SERVER" {
            self.set_zone(&name)?;
        }
        if let Some(variables) = self.url.session_variables.clone() {
            self.execute(&format!("SET {}", variables.replace(';', ",")))?;
        }
        self.ask_for_zone()?;
        if name == "SERVER" {
            self.zone = self.session_zone.clone();
        }
        if self.lacks_seasons() { self.refuse_sql_that_needs_seasons(context.jdbc) } else { Ok(()) }
    }
}

impl Stopper {
    /// Closing the socket comes first: a killed `SLEEP` would answer as if all were well.
    pub fn stop(&self) {
        self.once.call_once(|| {
            self.socket.shutdown(Shutdown::Both).ok();
            let (options, id) = (self.options.clone(), self.id);
            let kill = move || log_in(options).ok().map(|mut conn| conn.query_drop(format!("KILL {id}")));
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
    let with = |options: OptsBuilder| log_in(options.clone().into()).map(|conn| (conn, options.into()));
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

fn log_in(options: Opts) -> Result<Conn, Error> {
    let path = options.get_ssl_opts().and_then(SslOpts::root_cert_path);
    let named = path.map_or(Ok(Vec::new()), |path| certificates(path, "serverSslCert"));
    named.and_then(authority::trust_only).map_err(|failure| std::io::Error::other(failure.message()))?;
    Conn::new(options)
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
