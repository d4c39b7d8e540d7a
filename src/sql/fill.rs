//! Puts a template's values into SQL, each quoted for the place where it stands.

use super::lexer::{self, Dialect, Token, TokenKind, is_word_character};
use super::quote;
use crate::diagnostic::Diagnostic;
use crate::ir::template::{Content, Insert, Origin, Piece, Template, Text};

pub fn fill(template: &Template, dialect: Dialect) -> Result<Text, Diagnostic> {
    let mut filler = Filler { sql: String::new(), last_token: 0, dialect };
    match filler.pieces(&template.pieces) {
        Ok(()) if filler.sql.contains('\0') => Err(Diagnostic::error("SQL cannot hold a NUL character")),
        Ok(()) => return Ok(template.with_value(filler.sql)),
        Err(problem) => Err(problem),
    }
    .map_err(|problem| problem.at(&template.span.locate(&filler.sql, filler.sql.len())))
}

struct Filler {
    sql: String,
    /// Where lexing resumes: everything before it is whole tokens.
    last_token: usize,
    dialect: Dialect,
}

impl Filler {
    fn pieces(&mut self, pieces: &[Piece]) -> Result<(), Diagnostic> {
        for piece in pieces {
            match piece {
                Piece::Padding(_) if self.open_token().is_some_and(|token| token.is_string()) => {}
                Piece::Written(code) | Piece::Padding(code) => self.sql += code,
                Piece::Value(insert) => self.value(insert)?,
            }
        }
        Ok(())
    }

    /// The string or comment that the SQL so far ends inside.
    fn open_token(&mut self) -> Option<Token<'_>> {
        // The last tokens may yet join what follows, as `u&` does a quote and `$tag` a dollar.
        let mut tail = [None, None, None];
        for token in lexer::tokens(&self.sql[self.last_token..], self.dialect) {
            tail.rotate_left(1);
            tail[2] = Some(token);
        }
        let [earlier, _, last] = tail;
        self.last_token += earlier.map_or(0, |token| token.start);
        last.filter(|token| !token.closed)
    }

    fn value(&mut self, insert: &Insert) -> Result<(), Diagnostic> {
        let (name, text, dialect) = (&insert.name, insert.text(), self.dialect);
        let not_data = |why: &str| Diagnostic::error(format!("`{name}` cannot be kept as data here: {why}"));
        let quoted = match self.open_token() {
            _ if insert.raw => text,
            None => return self.bare(insert),
            Some(token) if dialect == Dialect::MySql && ["/*!", "/*M!"].iter().any(|it| token.text.starts_with(it)) => {
                return Err(not_data("MySQL runs this comment"));
            }
            // Without the first space, a value could turn MySQL's `--` into two minus signs, or `/*` into `/*!`.
            Some(token) if !token.is_code() => {
                let space = if token.text.ends_with(' ') { "" } else { " " };
                format!("{space}{} ", text.replace(|it: char| it.is_control() || "*/'\"\\".contains(it), " "))
            }
            Some(_) if insert.is_null() => {
                return Err(Diagnostic::error(format!("`{name}` is NULL, so it cannot stand inside quotes"))
                    .hint("leave the quotes out, or give it a value with coalesce"));
            }
            Some(Token { kind: TokenKind::DollarQuoted(length), text: open, .. }) => {
                let tag = &open[..length];
                let before = &open[open.floor_char_boundary(open.len() - length).max(length)..];
                if format!("{before}{text}{tag}").find(tag) != Some(before.len() + text.len()) {
                    return Err(not_data(&format!("it would end the {tag} string")));
                }
                text
            }
            Some(Token { kind: TokenKind::Quoted { quote, backslash_escapes }, text: open, .. }) => {
                if backslash_escapes && (open.len() - open.trim_end_matches('\\').len()) % 2 == 1 {
                    return Err(not_data("it follows a backslash"));
                }
                if quote == ']' && text.contains(']') {
                    return Err(not_data("it would end the name in brackets"));
                }
                if !backslash_escapes && text.contains('\\') && self.continues_an_escape_string() {
                    return Err(not_data("the string continues an E'...' string, where a backslash is an escape"));
                }
                quote::escape(&text, quote, backslash_escapes, dialect)
            }
            Some(_) => return Err(not_data("the place is not understood")),
        };
        self.sql += &quoted;
        Ok(())
    }

    /// Strings with only a line break between them are one string, of the first one's kind.
    fn continues_an_escape_string(&self) -> bool {
        let code = lexer::tokens(&self.sql, self.dialect).filter(Token::is_code);
        matches!(self.dialect, Dialect::DuckDb | Dialect::Postgres)
            && code.fold(false, |escapes, token| match token.kind {
                TokenKind::Quoted { quote: '\'', backslash_escapes } => escapes || backslash_escapes,
                _ => false,
            })
    }

    fn bare(&mut self, insert: &Insert) -> Result<(), Diagnostic> {
        let code = match &insert.content {
            Content::Pieces(pieces) if insert.origin == Origin::File => {
                self.separate_from(&insert.text());
                return self.pieces(pieces);
            }
            Content::Hole(hole) => hole.marker(),
            Content::Null { sql_type: Some(sql_type) } if self.dialect == Dialect::DuckDb => format!("NULL::{sql_type}"),
            Content::Null { .. } => "NULL".into(),
            Content::Typed { text, sql_type } => typed_literal(text, sql_type, self.dialect),
            _ if insert.origin == Origin::File => insert.text(),
            _ => plain_values(&insert.text(), self.dialect).ok_or_else(|| {
                Diagnostic::error(format!(
                    "`{}` stands bare in SQL, but is not a number, a boolean, a quoted string, a name or a list of those",
                    insert.name
                ))
                .hint("put it in quotes, or name it in `raw_vars` if it is meant to be SQL")
            })?,
        };
        if insert.origin != Origin::File && code.starts_with('\'') && self.sql.ends_with(joins_a_string) {
            self.sql.push(' ');
        }
        self.separate_from(&code);
        self.sql += &code;
        Ok(())
    }

    /// `5-` and `-1` must not make a comment, nor `!=` and `-1` another operator.
    fn separate_from(&mut self, code: &str) {
        let is_signed = code.starts_with(['-', '+']) && !code.starts_with("--");
        if is_signed && self.sql.ends_with(|last| "+-*/<>=~!@#%^&|".contains(last)) {
            self.sql.push(' ');
        }
    }
}

fn joins_a_string(last: char) -> bool {
    is_word_character(last) || last == '\'' || last == '&'
}

pub fn typed_literal(text: &str, sql_type: &str, dialect: Dialect) -> String {
    let zoned = sql_type.ends_with("TIME ZONE");
    let standard = ["TIMESTAMP", "TIME", "DATE"].into_iter().find(|name| sql_type.starts_with(name));
    // The default of a `set` stage may give only the day, which other databases refuse as a timestamp.
    let lacks_time = standard == Some("TIMESTAMP") && text.len() == "2024-01-01".len() && dialect != Dialect::DuckDb;
    let at_midnight = format!("{text} 00:00:00");
    let (text, zoned) =
        if lacks_time { (at_midnight.as_str(), zoned && dialect != Dialect::MySql) } else { (text, zoned) };
    let literal = |text| quote::string_in(text, dialect);
    match (dialect, standard) {
        (Dialect::DuckDb, _) if standard == Some(sql_type) => format!("{sql_type} {}", literal(text)),
        (Dialect::DuckDb, _) => format!("{}::{sql_type}", literal(text)),
        // The connection is in the job's time zone, in which the text is too.
        (Dialect::MySql, Some(name)) if zoned => {
            format!("{name} {}", literal(text.rfind(['+', '-']).map_or(text, |offset| &text[..offset])))
        }
        (Dialect::Postgres | Dialect::Standard | Dialect::Warehouse, Some(_)) if zoned => {
            format!("{sql_type} {}", literal(text))
        }
        (Dialect::Sqlite, _) | (_, None) => literal(text),
        (_, Some(name)) => format!("{name} {}", literal(text)),
    }
}

/// A comma-separated list of numbers, quoted strings and names, with its strings escaped for the dialect.
fn plain_values(text: &str, dialect: Dialect) -> Option<String> {
    let (mut code, mut item) = (String::new(), Vec::new());
    let comma = lexer::tokens(",", Dialect::Standard);
    for token in lexer::tokens(text, Dialect::Standard).chain(comma) {
        if token.text != "," {
            item.push(token);
            continue;
        }
        let written: String = item.iter().map(|token| token.text).collect();
        item.retain(|token| token.kind != TokenKind::Space);
        code += &match &item[..] {
            [only] if only.is_string() => written.replacen(only.text, &quote::string_in(&only.content()?, dialect), 1),
            _ if is_number(written.trim()) || written.trim().split('.').all(is_name) => written,
            _ => return None,
        };
        code.push(',');
        item.clear();
    }
    // An unclosed quote or comment leaves its item unfinished, and the item check above refuses it.
    code.pop().map(|_| code)
}

fn is_number(text: &str) -> bool {
    text.chars().all(|next| next.is_ascii_digit() || "+-.eE".contains(next)) && text.parse::<f64>().is_ok()
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|next| next.is_alphanumeric() || next == '_')
}
