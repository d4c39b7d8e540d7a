//! PostgreSQL's URLs, with the parameters of its JDBC driver and of libpq.

use std::time::Duration;

use super::url::{self, Parameters, Parsed, Server, Tls, TlsMode};

const WITHOUT_EFFECT: &str = "adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges \
    assumeMinServerVersion autosave binaryTransfer binaryTransferDisable binaryTransferEnable cancelSignalTimeout \
    cleanupSavepoints databaseMetadataCacheFields databaseMetadataCacheFieldsMiB defaultRowFetchSize \
    disableColumnSanitiser hostRecheckSeconds loggerFile loggerLevel logUnclosedConnections maxResultBuffer \
    preferQueryMode preparedStatementCacheQueries preparedStatementCacheSizeMiB prepareThreshold protocolVersion \
    receiveBufferSize reWriteBatchedInserts sendBufferSize sslResponseTimeout tcpKeepAlive tcpNoDelay unknownLength \
    keepalives keepalives_idle keepalives_interval keepalives_count charSet client_encoding \
    useUnicode characterEncoding autoReconnect rewriteBatchedStatements allowMultiQueries zeroDateTimeBehavior";

pub struct PostgresUrl {
    pub server: Server,
    pub application_name: String,
    /// Command-line options for the server's process.
    pub options: String,
    /// Settings for the session.
    pub settings: Vec<(&'static str, String)>,
    /// Whether bound text is `varchar`, or takes the type of its place. By default the first that works.
    pub text_is_varchar: Option<bool>,
    /// Whether the server must be a primary, or must not.
    pub must_be_writable: Option<bool>,
    pub shuffles_hosts: bool,
    pub binds_channel: Option<bool>,
}

pub fn parse(url: &str) -> Parsed<PostgresUrl> {
    let (mut server, mut parameters) = url::server(url, 5432)?;
    let second = Duration::from_secs(1);
    server.tls = tls(&mut parameters)?;
    server.connect_timeout = parameters.limit(&["connectTimeout", "connect_timeout", "loginTimeout"], second, 10)?;
    server.socket_timeout = parameters.limit(&["socketTimeout"], second, 0)?;
    if let Some((host, first)) = parameters.text(&["host"]).zip(server.hosts.first_mut()) {
        first.0 = host;
    }
    let settings = [
        ("search_path", parameters.text(&["currentSchema"])),
        ("TimeZone", parameters.text(&["TimeZone"])),
        ("default_transaction_read_only", (parameters.flag(&["readOnly"])? == Some(true)).then(|| "on".into())),
    ];
    let (any, yes, no) = (None, Some(true), Some(false));
    let kinds =
        [("any", any), ("primary", yes), ("master", yes), ("read-write", yes), ("secondary", no), ("read-only", no)];
    let bindings = [("require", yes), ("prefer", any), ("disable", no)];
    let options = parameters.text(&["options"]).unwrap_or_default();
    let parsed = PostgresUrl {
        server,
        application_name: parameters.text(&["ApplicationName", "application_name"]).unwrap_or("ulc".into()),
        // Java decodes a plus as a space.
        options: options.replace("-c+", "-c ").replace("+-c", " -c"),
        settings: settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        text_is_varchar: parameters.choice(&["stringtype"], &[("varchar", true), ("unspecified", false)])?,
        must_be_writable: parameters.choice(&["targetServerType", "target_session_attrs"], &kinds)?.flatten(),
        shuffles_hosts: parameters.flag(&["loadBalanceHosts"])? == Some(true),
        binds_channel: parameters.choice(&["channelBinding", "channel_binding"], &bindings)?.flatten(),
    };
    parameters.only("gssEncMode", &["disable", "allow", "prefer"])?;
    parameters.only("useSSL", &["false"])?;
    parameters.finish(WITHOUT_EFFECT).map(|()| parsed)
}

fn tls(parameters: &mut Parameters) -> Parsed<Tls> {
    use TlsMode::*;
    let modes = [
        ("disable", Disable),
        ("allow", Prefer),
        ("prefer", Prefer),
        ("require", Require),
        ("verify-ca", VerifyAuthority),
        ("verify-full", VerifyHost),
    ];
    let factories = [
        ("org.postgresql.ssl.NonValidatingFactory", false),
        ("org.postgresql.ssl.LibPQFactory", true),
        ("org.postgresql.ssl.DefaultJavaSSLFactory", true),
    ];
    let validates = parameters.choice(&["sslfactory"], &factories)?.unwrap_or(true);
    let implied = (parameters.flag(&["ssl"])? == Some(true)).then_some(if validates { VerifyHost } else { Require });
    let root_certificate = parameters.text(&["sslrootcert"]);
    let mode = match parameters.choice(&["sslmode"], &modes)?.or(implied) {
        None | Some(Require) if root_certificate.as_deref() == Some("system") => VerifyHost,
        None | Some(Require) if root_certificate.is_some() && validates => VerifyAuthority,
        mode => mode.unwrap_or(Prefer),
    };
    Ok(Tls { mode, root_certificate, certificate: parameters.text(&["sslcert"]), key: parameters.text(&["sslkey"]) })
}
