//! What must not be written into a script.

use crate::diagnostic::mask_credentials;
use crate::ir::file::{File, FileSource};
use crate::ir::template::Text;
use crate::sql::lexer::{Token, code_tokens};

pub const HOLDS_A_SECRET: &str = "it holds a secret, which a script must not";

/// `sql` is a part of `source`. A column called `password` is no secret, so a query is searched only in its URLs.
pub fn sql_holds_a_secret(source: &Text, sql: &str) -> bool {
    let holds_credentials = || {
        let tokens = code_tokens(sql);
        let sets_up = tokens.iter().take(5).any(|token| token.is_any(&["attach", "secret"]))
            || tokens.first().is_some_and(|it| it.is("set"));
        let is_connection =
            |it: &&Token<'_>| it.is_string() && (it.text.contains("://") || it.text.contains("password="));
        sets_up || tokens.iter().filter(is_connection).any(|token| has_credentials(token.text))
    };
    source.has_secret() || has_credentials(sql) && holds_credentials()
}

pub fn file_holds_a_secret(file: &File) -> bool {
    let source = match &file.source {
        FileSource::Content(text) | FileSource::Merge(text) => Some(text),
        FileSource::Input => None,
    };
    source.into_iter().chain([&file.path]).any(|text| text.has_secret() || has_credentials(&text.value))
        || file.options.iter().any(|option| option.sql.has_secret())
}

pub fn has_credentials(text: &str) -> bool {
    mask_credentials(text) != text
}
