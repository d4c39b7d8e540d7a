//! Keeps environment values, passwords and credentials out of what ulc prints.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::{Captures, Regex};

pub const MASK: &str = "***";

/// Shorter environment values (`1`, `prod`) would mask unrelated text.
const SHORTEST_MASKED: usize = 8;

const PASSWORD_ENDINGS: [&str; 3] = ["password", "passwd", "pwd"];
const TOKEN_ENDINGS: [&str; 6] = ["secret", "token", "api_key", "apikey", "access_key", "private_key"];

/// A shorter `token` is a word or a separator, and no credential.
const SHORTEST_TOKEN: usize = 6;

/// The secret values that a job has used, for masking text that comes back from engines and drivers.
#[derive(Default)]
pub struct Secrets {
    replacements: Mutex<BTreeMap<String, String>>,
}

impl Secrets {
    pub fn add_environment(&self, name: &str, value: &str) {
        if value.chars().count() >= SHORTEST_MASKED {
            self.add(value, format!("${{{name}}}"));
        }
    }

    pub fn add_password(&self, password: &str) {
        // That character opens a hole, which stands for a value and is none.
        if !password.is_empty() && !password.contains('\u{fdd0}') {
            self.add(password, MASK.into());
        }
    }

    fn add(&self, value: &str, replacement: String) {
        let mut replacements = self.replacements.lock().unwrap_or_else(PoisonError::into_inner);
        // An engine may quote the value back as SQL.
        replacements.insert(value.replace('\'', "''"), replacement.clone());
        replacements.insert(value.into(), replacement);
    }

    pub fn mask(&self, text: &str) -> String {
        let replacements = self.replacements.lock().unwrap_or_else(PoisonError::into_inner);
        let mut longest_first: Vec<_> = replacements.iter().collect();
        longest_first.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        let masked =
            longest_first.iter().fold(text.to_string(), |text, (value, shown)| replace_secret(&text, value, shown));
        mask_credentials(&masked).into_owned()
    }
}

/// Whether this value of a variable is kept out of scripts and masked in messages.
/// The value is asked for only if the name suggests a secret, since a long chain of variables is slow to join.
pub fn holds_a_secret(name: &str, value: impl FnOnce() -> String) -> bool {
    ends_in(name, &PASSWORD_ENDINGS) || ends_in(name, &TOKEN_ENDINGS) && value().len() >= SHORTEST_TOKEN
}

/// Whether the value of a key of this name is hidden where keys are shown.
pub fn names_a_secret(key: &str) -> bool {
    ends_in(key, &PASSWORD_ENDINGS) || ends_in(key, &TOKEN_ENDINGS)
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Replaces a secret. A short one is replaced only as a whole word, or a password of `a` would mask every `a`.
fn replace_secret(text: &str, secret: &str, shown: &str) -> String {
    let mut masked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let in_a_word =
            text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= SHORTEST_MASKED || !in_a_word {
            masked.extend([&text[copied..start], shown]);
            copied = end;
        }
    }
    masked + &text[copied..]
}

/// Masks what the text itself shows to be a credential: `user:secret@` in a URL, and the value of a `password` key.
pub fn mask_credentials(text: &str) -> Cow<'_, str> {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        let in_url = r#"(://[^\s/:@'"]*:)([^\s'"/]+)(@)"#;
        let in_oracle_url = r#"(:thin:[^\s/:@'"]+/)([^\s'"]+)(@)"#;
        let key = r#"(?:pass(?:word|wd)|pwd|secret|token|(?:api|access|private)[_-]?key|signature)"#;
        let parameter = format!(r#"([?&;](?:[\w-]*{key}\d?|sig)=)([^&;\s'"]+)()"#);
        let quoted = r#""{3}.*?"{3}|"(?:\\.|[^"\\\n])*"|'(?:''|[^'\n])*'"#;
        let field = format!(r#"((?:password|passwd)["']?[ \t]*[:=][ \t]*)({quoted}|[^\s,}}'"][^,}}\n'"]*)()"#);
        let in_sql = format!(r"(\b(?:password|secret|identified by)[ \t]+)({quoted})()");
        // In SQL `token = other` compares two columns, so a bare value counts only as YAML or a shell would write it.
        let (token, long) = (TOKEN_ENDINGS.join("|"), format!(r#"[^\s'"]{{{SHORTEST_TOKEN},}}"#));
        let quoted_token = format!(r#"((?:{token})["']?[ \t]*[:=][ \t]*["'])({long})()"#);
        let bare_token =
            format!(r"((?:{token}):[ \t]+|(?-i:{})=)([\w+/=.~-]{{{SHORTEST_TOKEN},}})()", token.to_uppercase());
        let pattern = format!("(?i){in_url}|{in_oracle_url}|{parameter}|{field}|{in_sql}|{quoted_token}|{bare_token}");
        Regex::new(&pattern).expect("the pattern is a constant")
    });
    let lower = text.to_ascii_lowercase();
    // The pattern is compiled on first use, which a column such as `order_key` should not bring about.
    let cues = ["@", "pass", "pwd", "key=", "sig=", "signature", "identified"];
    if !cues.iter().chain(&TOKEN_ENDINGS).any(|cue| lower.contains(cue)) {
        return text.into();
    }
    CREDENTIAL.replace_all(text, |found: &Captures<'_>| {
        let parts: Vec<&str> = found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
        let names_a_variable =
            ["${", "{{"].iter().any(|open| parts[1].trim_start_matches(['"', '\'']).starts_with(open));
        if names_a_variable { found[0].to_string() } else { format!("{}{MASK}{}", parts[0], parts[2]) }
    })
}
