//! MySQL's and MariaDB's URLs, with the parameters of both their JDBC drivers.

use std::time::Duration;

use super::url::{self, Parameters, Parsed, Server, Tls, TlsMode};

/// The connection is always in utf8mb4, which holds every character of every `characterEncoding`.
const WITHOUT_EFFECT: &str = "useUnicode characterEncoding characterSetResults charset allowMultiQueries \
    autoReconnect autoReconnectForPools maxReconnects initialTimeout failOverReadOnly rewriteBatchedStatements \
    useBulkStmts useBatchMultiSend useServerPrepStmts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit \
    cacheCallableStmts cacheResultSetMetadata cacheServerConfiguration useLocalSessionState useLocalTransactionState \
    elideSetAutoCommits maintainTimeStats useCursorFetch defaultFetchSize useCompression tcpKeepAlive tcpNoDelay \
    tcpRcvBuf tcpSndBuf useAffectedRows useInformationSchema nullCatalogMeansCurrent nullNamePatternMatchesAll \
    useLegacyDatetimeCode useTimezone useJDBCCompliantTimezoneShift forceConnectionTimeZoneToSession \
    interactiveClient connectionAttributes permitMysqlScheme maxAllowedPacket profileSQL dumpQueriesOnException \
    allowUrlInLocalInfile autoDeserialize useReadAheadInput";

pub struct MySqlUrl {
    pub server: Server,
    pub socket: Option<String>,
    pub server_key: Option<String>,
    pub timezone: Option<String>,
    pub collation: Option<String>,
    /// Assignments for `SET`.
    pub session_variables: Option<String>,
    pub zero_dates: ZeroDates,
    /// By default `TINYINT(1)` is boolean if it holds only 0 and 1.
    pub tiny_is_boolean: Option<bool>,
    pub year_is_date: bool,
    /// A value that does not fit is an error, whatever the server's own mode.
    pub is_strict: bool,
    pub may_load_data: bool,
    pub creates_database: bool,
}

/// What `0000-00-00` becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum ZeroDates {
    Error,
    Null,
    YearOne,
}

pub fn parse(url: &str) -> Parsed<MySqlUrl> {
    let (mut server, mut parameters) = url::server(url, 3306)?;
    let millisecond = Duration::from_millis(1);
    server.tls = tls(&mut parameters, url::scheme(url).as_deref() == Some("mariadb"))?;
    server.connect_timeout = parameters.limit(&["connectTimeout"], millisecond, 30_000)?;
    server.socket_timeout = parameters.limit(&["socketTimeout"], millisecond, 0)?;
    let zero_dates =
        [("exception", ZeroDates::Error), ("convertToNull", ZeroDates::Null), ("round", ZeroDates::YearOne)];
    let parsed = MySqlUrl {
        server,
        socket: parameters.text(&["localSocket", "socket"]),
        server_key: parameters.text(&["serverRSAPublicKeyFile"]),
        timezone: parameters.text(&["connectionTimeZone", "serverTimezone", "timezone"]).filter(|zone| zone != "LOCAL"),
        collation: parameters.text(&["connectionCollation"]),
        session_variables: parameters.text(&["sessionVariables"]),
        zero_dates: parameters.choice(&["zeroDateTimeBehavior"], &zero_dates)?.unwrap_or(ZeroDates::Error),
        tiny_is_boolean: parameters.flag(&["tinyInt1isBit"])?,
        year_is_date: parameters.flag(&["yearIsDateType"])?.unwrap_or(false),
        is_strict: parameters.flag(&["jdbcCompliantTruncation"])?.unwrap_or(true),
        may_load_data: parameters.flag(&["allowLoadLocalInfile", "allowLocalInfile"])?.unwrap_or(true),
        creates_database: parameters.flag(&["createDatabaseIfNotExist"])?.unwrap_or(false),
    };
    parameters.flag(&["transformedBitIsBoolean"])?;
    // The server's key is asked for only on a connection with no TLS.
    let forbids_retrieval = parameters.flag(&["allowPublicKeyRetrieval"])? == Some(false);
    if forbids_retrieval && parsed.server_key.is_none() && parsed.server.tls.mode < TlsMode::Require {
        return Err("has `allowPublicKeyRetrieval=false`, which needs TLS or `serverRSAPublicKeyFile`".into());
    }
    parameters.only("preserveInstants", &["true"])?;
    parameters.only("useOldAliasMetadataBehavior", &["false"])?;
    // These are the two versions that ulc speaks.
    for name in ["enabledTLSProtocols", "tlsVersions"] {
        parameters.only(name, &["TLSv1.2", "TLSv1.2,TLSv1.3", "TLSv1,TLSv1.1,TLSv1.2"])?;
    }
    parameters.finish(WITHOUT_EFFECT).map(|()| parsed)
}

fn tls(parameters: &mut Parameters, is_mariadb: bool) -> Parsed<Tls> {
    use TlsMode::*;
    let modes = [
        ("DISABLED", Disable),
        ("disable", Disable),
        ("PREFERRED", Prefer),
        ("REQUIRED", Require),
        ("trust", Require),
        ("VERIFY_CA", VerifyAuthority),
        ("VERIFY_IDENTITY", VerifyHost),
        ("verify-full", VerifyHost),
    ];
    if parameters
        .text(&["trustCertificateKeyStoreUrl", "trustStore", "clientCertificateKeyStoreUrl", "keyStore"])
        .is_some()
    {
        return Err("names a Java key store; give PEM files as `serverSslCert`, `sslCert` and `sslKey`".into());
    }
    let root_certificate = parameters.text(&["serverSslCert", "sslCa", "ssl-ca"]);
    let (uses, requires) = (parameters.flag(&["useSSL"])?, parameters.flag(&["requireSSL"])?);
    let trusts = parameters.flag(&["trustServerCertificate"])?.map(|trusts| !trusts);
    let verifies = parameters.flag(&["verifyServerCertificate"])?;
    let ignores_host = parameters.flag(&["disableSslHostnameVerification"])? == Some(true);
    // `useSSL` asks MariaDB's driver for a checked certificate, and MySQL's only for TLS where there is any.
    let is_checked = root_certificate.is_some() || trusts.is_some() || is_mariadb && uses == Some(true);
    let implied = match verifies.or(trusts) {
        _ if uses == Some(false) => Disable,
        Some(true) if verifies.is_some() => VerifyAuthority,
        Some(true) | None if is_checked => {
            if ignores_host {
                VerifyAuthority
            } else {
                VerifyHost
            }
        }
        _ if requires == Some(true) || is_mariadb && uses == Some(true) => Require,
        _ => Prefer,
    };
    let mode = parameters.choice(&["sslMode", "ssl-mode"], &modes)?;
    let [certificate, key] = [["sslCert", "ssl-cert"], ["sslKey", "ssl-key"]].map(|names| parameters.text(&names));
    let mode = mode.unwrap_or(implied).given_own_authority(root_certificate.is_some());
    Ok(Tls { mode, root_certificate, certificate, key })
}
