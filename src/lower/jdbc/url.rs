//! What the URLs of all databases share.
//!
//! A URL may come from the environment, so a problem names a parameter and never shows a value.

use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::diagnostic::nearest;
use crate::ir::hole::has_hole;

/// What is wrong with a URL, worded to follow "`url` of stage `name`".
pub type Parsed<T> = Result<T, String>;

/// Where a server is, and how to reach it.
#[derive(Clone, Default)]
pub struct Server {
    /// Tried in order.
    pub hosts: Vec<(String, u16)>,
    pub database: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub tls: Tls,
    pub connect_timeout: Option<Duration>,
    pub socket_timeout: Option<Duration>,
}

#[derive(Clone, Default)]
pub struct Tls {
    pub mode: TlsMode,
    /// Paths of PEM or DER files.
    pub root_certificate: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyAuthority,
    VerifyHost,
}

impl TlsMode {
    /// Anyone can have a certificate from a public authority, so with those the host name is checked too.
    pub fn given_own_authority(self, is_given: bool) -> Self {
        if self == Self::VerifyAuthority && !is_given { Self::VerifyHost } else { self }
    }
}

/// The parameters of a URL that have not been honoured yet.
pub struct Parameters {
    unread: Vec<(String, String)>,
    known: Vec<&'static str>,
}

/// `postgresql` for `jdbc:postgresql://...`.
pub fn scheme(url: &str) -> Option<String> {
    let (scheme, _) = url.trim().strip_prefix("jdbc:").unwrap_or(url.trim()).split_once(':')?;
    (!has_hole(scheme) && !scheme.is_empty()).then(|| scheme.to_ascii_lowercase())
}

/// The passwords in a URL, as written and as decoded.
pub fn passwords(url: &str) -> Vec<String> {
    let pairs = url.split(['?', '&', ';']).filter_map(|pair| pair.split_once('='));
    let named = pairs.filter(|(name, _)| name.to_ascii_lowercase().ends_with("password")).map(|(_, value)| value);
    let before_host = url.split('?').next().and_then(|it| it.split_once("://")?.1.rsplit_once('@')?.0.split_once(':'));
    named.chain(before_host.map(|(_, password)| password)).flat_map(|it| [it.into(), decoded(it)]).collect()
}

/// Reads `scheme://user:password@host:port,host:port/database?parameters`, where every part may be left out.
pub fn server(url: &str, default_port: u16) -> Parsed<(Server, Parameters)> {
    let (address, mut parameters) = split(url);
    let (authority, database) = match address.strip_prefix("//") {
        Some(rest) => {
            let host_start = rest.rfind('@').unwrap_or(0);
            rest[host_start..]
                .find('/')
                .map_or((rest, ""), |it| (&rest[..host_start + it], &rest[host_start + it + 1..]))
        }
        None if address.contains("://") => return Err("names a kind of connection that ulc does not have".into()),
        None => ("", address.trim_start_matches('/')),
    };
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let host = |host: &str| {
        let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
        let port = if port.is_empty() { Ok(default_port) } else { port.parse() };
        let name = present(name.trim_matches(['[', ']'])).unwrap_or("localhost".into());
        Ok((name, port.map_err(|_| "has a port that is not a number up to 65535")?))
    };
    let server = Server {
        hosts: hosts.split(',').map(host).collect::<Parsed<_>>()?,
        database: present(database),
        user: parameters.text(&["user"]).or(present(user)),
        password: parameters.text(&["password"]).or(present(password)),
        ..Server::default()
    };
    Ok((server, parameters))
}

/// What stands between a URL's scheme and its parameters, and those.
pub fn split(url: &str) -> (&str, Parameters) {
    let rest = url.trim().strip_prefix("jdbc:").unwrap_or(url.trim()).split_once(':').map_or("", |(_, rest)| rest);
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let unread = pairs.map(|(name, value)| (name.into(), decoded(value))).collect();
    (address, Parameters { unread, known: Vec::new() })
}

impl Parameters {
    /// The last value given under any of a parameter's names.
    pub fn text(&mut self, names: &[&'static str]) -> Option<String> {
        self.known.extend(names);
        let is_it = |(name, _): &mut (String, String)| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        self.unread.extract_if(.., is_it).last().map(|(_, value)| value)
    }

    /// Letter case, `-` and `_` make no difference in the value.
    pub fn choice<T: Copy>(&mut self, names: &[&'static str], choices: &[(&str, T)]) -> Parsed<Option<T>> {
        let Some(value) = self.text(names) else { return Ok(None) };
        let plain = |text: &str| text.replace(['-', '_'], "").to_ascii_lowercase();
        let found = choices.iter().find(|(spelling, _)| plain(spelling) == plain(&value));
        let spellings: Vec<&str> = choices.iter().map(|(spelling, _)| *spelling).filter(|it| !it.is_empty()).collect();
        let problem =
            || format!("has a value of `{}` that ulc cannot honour; it takes {}", names[0], spellings.join(", "));
        found.map(|(_, choice)| Some(*choice)).ok_or_else(problem)
    }

    pub fn flag(&mut self, names: &[&'static str]) -> Parsed<Option<bool>> {
        let choices =
            [("true", true), ("false", false), ("yes", true), ("no", false), ("1", true), ("0", false), ("", true)];
        self.choice(names, &choices)
    }

    /// Accepts a parameter only with the values that say what ulc does anyway.
    pub fn only(&mut self, name: &'static str, values: &[&str]) -> Parsed<()> {
        self.choice(&[name], &values.iter().map(|value| (*value, ())).collect::<Vec<_>>()).map(drop)
    }

    /// A time in the given unit. 0 is no limit.
    pub fn limit(&mut self, names: &[&'static str], unit: Duration, default: u32) -> Parsed<Option<Duration>> {
        let count = self.text(names).map_or(Ok(default), |text| text.parse());
        let count = count.map_err(|_| format!("has a `{}` that is not a whole number", names[0]))?;
        Ok((count > 0).then(|| unit * count))
    }

    /// Refuses what is left, apart from the parameters that only tune a Java driver.
    pub fn finish(self, without_effect: &'static str) -> Parsed<()> {
        let harmless = || without_effect.split_ascii_whitespace();
        let Some((name, _)) = self.unread.iter().find(|(name, _)| !harmless().any(|it| it.eq_ignore_ascii_case(name)))
        else {
            return Ok(());
        };
        Err(match nearest(name, self.known.iter().copied().chain(harmless())) {
            Some(near) => format!("has the unknown parameter `{name}`; did you mean `{near}`?"),
            // It may be the end of a password that holds a `&`.
            None if !name.chars().all(|next| next.is_ascii_alphabetic() || next == '_') => {
                "has a parameter that ulc does not know; write a `&` or `?` in a value as %26 or %3F".into()
            }
            None => format!("has the parameter `{name}`, which ulc cannot honour"),
        })
    }
}

fn present(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| decoded(text))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
