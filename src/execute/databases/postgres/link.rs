//! The connection to the server, as blocking calls that a signal or a time limit can end.

use std::cell::Cell;
use std::error::Error as _;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, TargetSessionAttrs};
use tokio_postgres::{CancelToken, Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::execute::control::{Control, TICK};
use crate::execute::databases::connection::Context;
use crate::execute::failure::{Doing, Failure, Outcome};
use crate::lower::jdbc::postgres_url::PostgresUrl;
use crate::lower::jdbc::url::TlsMode;

/// How long cancelling, and closing, may take.
const GRACE: Duration = Duration::from_millis(500);

/// What reads and writes the socket, whenever the runtime is waited on.
type SocketTask = JoinHandle<Result<(), Error>>;

pub struct Link {
    runtime: Runtime,
    control: Control,
    silence_limit: Option<Duration>,
    connected: Option<(SocketTask, CancelToken, MakeRustlsConnect)>,
    /// An answer is overdue, so no later one can be told from it.
    is_broken: Cell<bool>,
}

impl Link {
    pub fn open(context: &Context<'_>, url: &PostgresUrl) -> Outcome<(Client, Self)> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("cannot connect")?;
        let silence_limit = url.server.connect_timeout.map(|limit| limit * url.server.hosts.len() as u32);
        let control = context.control.clone();
        let mut link = Self { runtime, control, silence_limit, connected: None, is_broken: Cell::new(false) };
        let (mut config, tls) = (config(context, url), MakeRustlsConnect::new(tls::config(&url.server.tls)?));
        let connect = |config: &Config| link.wait(config.connect(tls.clone()));
        let connected = connect(&config).and_then(|first| match first {
            // The server may have no cipher in common with ulc, or a rule against TLS.
            Err(error) if url.server.tls.mode == TlsMode::Prefer && is_about_tls(&error) => {
                Ok(connect(config.ssl_mode(SslMode::Disable))?.map_err(|_| error))
            }
            first => Ok(first),
        });
        let connected = connected.and_then(|connected| connected.map_err(|error| failure(&error)));
        let (client, connection) = connected.map_err(|failure| context.cannot_connect(failure.message()))?;
        link.connected = Some((link.runtime.spawn(connection), client.cancel_token(), tls));
        link.silence_limit = url.server.socket_timeout;
        Ok((client, link))
    }

    pub fn call<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Outcome<T> {
        self.wait(call)?.map_err(|error| failure(&error))
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Outcome<T> {
        if self.is_broken.get() {
            self.control.check()?;
            return Err(Failure::new("the connection is lost"));
        }
        let (mut work, start) = (pin!(work), Instant::now());
        let waited = self.runtime.block_on(async {
            loop {
                self.control.check()?;
                if let Ok(done) = tokio::time::timeout(TICK, &mut work).await {
                    return Ok(done);
                }
                if let Some(limit) = self.silence_limit.filter(|limit| start.elapsed() > *limit) {
                    return Err(Failure::new(format!(
                        "the server gave no answer in {}",
                        humantime::format_duration(limit)
                    )));
                }
            }
        });
        waited.inspect_err(|_| self.cancel())
    }

    /// As `wait`, but at no cost for what has already arrived.
    #[inline]
    pub fn next<S: futures_util::Stream + Unpin>(&self, stream: &mut S) -> Outcome<Option<S::Item>> {
        use futures_util::StreamExt;
        stream.next().now_or_never().map_or_else(|| self.wait(stream.next()), Ok)
    }

    /// Asks the server to stop its work, and gives up the connection.
    pub fn cancel(&self) {
        if let Some((_, token, tls)) = self.connected.as_ref().filter(|_| !self.is_broken.replace(true)) {
            self.runtime.block_on(async { tokio::time::timeout(GRACE, token.cancel_query(tls.clone())).await.ok() });
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some((connection, ..)) = self.connected.take().filter(|_| !self.is_broken.get()) {
            self.runtime.block_on(async { tokio::time::timeout(GRACE, connection).await.ok() });
        }
    }
}

pub fn failure(error: &Error) -> Failure {
    let Some(refusal) = error.as_db_error() else {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        return Failure::new(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")));
    };
    let needs_index = refusal.message().contains("ON CONFLICT specification");
    let hint = refusal.hint().or(needs_index.then_some("the table needs a primary key or a unique index on the key"));
    let context = refusal.where_().filter(|context| !context.starts_with("COPY ") && !context.contains("ulc_row"));
    [refusal.detail(), hint, context].into_iter().flatten().fold(Failure::new(refusal.message()), Failure::note)
}

fn is_about_tls(error: &Error) -> bool {
    error.as_db_error().map_or_else(|| error.to_string().contains("TLS"), |it| it.message().contains("pg_hba.conf"))
}

fn config(context: &Context<'_>, url: &PostgresUrl) -> Config {
    let mut config = Config::new();
    for (host, port) in &url.server.hosts {
        config.host(host).port(*port);
    }
    let [user, password] = context.login(&url.server);
    user.map(|user| config.user(user));
    password.map(|password| config.password(password));
    url.server.database.as_ref().map(|name| config.dbname(name));
    url.server.connect_timeout.map(|limit| config.connect_timeout(limit));
    if !url.options.is_empty() {
        config.options(&url.options);
    }
    config.application_name(&url.application_name).keepalives_idle(Duration::from_secs(60));
    config.ssl_mode(match url.server.tls.mode {
        TlsMode::Disable => SslMode::Disable,
        TlsMode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    });
    config.channel_binding(match url.binds_channel {
        Some(true) => ChannelBinding::Require,
        Some(false) => ChannelBinding::Disable,
        None => ChannelBinding::Prefer,
    });
    config.target_session_attrs(match url.must_be_writable {
        Some(true) => TargetSessionAttrs::ReadWrite,
        Some(false) => TargetSessionAttrs::ReadOnly,
        None => TargetSessionAttrs::Any,
    });
    config.load_balance_hosts(if url.shuffles_hosts { LoadBalanceHosts::Random } else { LoadBalanceHosts::Disable });
    config
}
