//! Splits SQL into tokens, just finely enough to tell code from strings and comments.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    DuckDb,
    Postgres,
    MySql,
    Sqlite,
    Spark,
    /// Redshift and Snowflake: a backslash escapes in strings, `$$` quotes, and `//` starts a comment.
    Warehouse,
    /// Any other database: quotes are doubled, and a backslash is no escape.
    Standard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Space,
    LineComment,
    BlockComment,
    /// A keyword, a name or the digits of a number.
    Word,
    /// A string or a quoted name.
    Quoted {
        quote: char,
        backslash_escapes: bool,
    },
    /// `$tag$...$tag$`, with the length of its opening.
    DollarQuoted(usize),
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
    /// False for a string or comment that the text ends inside.
    pub closed: bool,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.kind, TokenKind::Space | TokenKind::LineComment | TokenKind::BlockComment)
    }

    /// Whether it is this keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn is_string(&self) -> bool {
        matches!(self.kind, TokenKind::Quoted { quote: '\'', .. } | TokenKind::DollarQuoted(_))
    }

    /// A word as it is; a string or quoted name without its quotes. Backslash escapes are left in.
    pub fn content(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word => Some(self.text.into()),
            TokenKind::Quoted { quote, .. } if self.closed => {
                let inner = self.text.split_once(quote)?.1.strip_suffix(quote)?;
                Some(inner.replace(&format!("{quote}{quote}"), &quote.to_string()))
            }
            TokenKind::DollarQuoted(tag) if self.closed => Some(self.text[tag..self.text.len() - tag].into()),
            _ => None,
        }
    }
}

pub fn tokens(sql: &str, dialect: Dialect) -> impl Iterator<Item = Token<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = sql.get(start..).filter(|rest| !rest.is_empty())?;
        let (kind, length) = next_token(rest, dialect);
        let token = Token { kind, text: &rest[..length.unwrap_or(rest.len())], start, closed: length.is_some() };
        start += token.text.len();
        Some(token)
    })
}

/// DuckDB's tokens without spaces and comments.
pub fn code_tokens(sql: &str) -> Vec<Token<'_>> {
    tokens(sql, Dialect::DuckDb).filter(Token::is_code).collect()
}

/// The tokens outside round brackets and each outermost closing bracket, with their indexes.
pub fn top_level<'a, 'b>(tokens: &'a [Token<'b>]) -> impl Iterator<Item = (usize, &'a Token<'b>)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    })
}

/// A list's items, split at the commas outside round brackets.
pub fn list_items(list: &str) -> Vec<&str> {
    let (tokens, mut start) = (code_tokens(list), 0);
    let ends = top_level(&tokens).filter(|(_, token)| token.is(",")).map(|(_, comma)| comma.start).chain([list.len()]);
    ends.map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim()).collect()
}

/// The bytes of the first of these words that stands outside round brackets.
pub fn find_clause(sql: &str, words: &[&str]) -> Option<Range<usize>> {
    top_level(&code_tokens(sql)).find(|(_, token)| token.is_any(words)).map(|(_, token)| token.range())
}

/// Where the SQL first has this name, quoted or not, in any letter case.
pub fn find_name(sql: &str, name: &str) -> Option<usize> {
    let is_the_name = |token: &&Token<'_>| token.content().is_some_and(|it| it.eq_ignore_ascii_case(name));
    code_tokens(sql).iter().find(is_the_name).map(|token| token.start)
}

/// Each statement, without its semicolon or the comments after its last token.
pub fn statements(sql: &str, dialect: Dialect) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    let (mut start, mut end) = (None, None);
    for token in tokens(sql, dialect) {
        if token.text == ";" {
            statements.extend(start.take().zip(end.take()).map(|(start, end)| start..end));
        } else if token.kind != TokenKind::Space {
            start.get_or_insert(token.start);
            if token.is_code() || token.kind == TokenKind::BlockComment && !token.closed {
                end = Some(token.range().end);
            }
        }
    }
    statements.extend(start.zip(end).map(|(start, end)| start..end));
    statements
}

/// The kind and length of the first token. One that is never closed has no length.
fn next_token(rest: &str, dialect: Dialect) -> (TokenKind, Option<usize>) {
    use Dialect::*;
    let like_postgres = matches!(dialect, DuckDb | Postgres);
    let starts = |prefix: &str| rest.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    let until = |stop: fn(char) -> bool| Some(rest.find(stop).unwrap_or(rest.len()));
    let quoted = |open: usize, quote: char, backslash_escapes: bool| {
        (TokenKind::Quoted { quote, backslash_escapes }, quoted_length(rest, open, quote, backslash_escapes))
    };
    let first = rest.chars().next().unwrap_or(' ');
    match first {
        _ if is_space(first) => (TokenKind::Space, until(|next| !is_space(next))),
        '-' if starts("--")
            && (dialect != MySql || rest.as_bytes().get(2).copied().is_none_or(|next| next <= b' ')) =>
        {
            let ends_at_return = !matches!(dialect, MySql | Sqlite);
            (TokenKind::LineComment, rest.find(|next| next == '\n' || ends_at_return && next == '\r'))
        }
        '#' if dialect == MySql => (TokenKind::LineComment, rest.find('\n')),
        '/' if dialect == Warehouse && starts("//") => (TokenKind::LineComment, rest.find(['\n', '\r'])),
        '/' if starts("/*") => (TokenKind::BlockComment, comment_length(rest, !matches!(dialect, MySql | Sqlite))),
        '\'' | '"' => quoted(1, first, matches!(dialect, MySql | Spark) || dialect == Warehouse && first == '\''),
        '`' if dialect != Postgres => quoted(1, first, false),
        '[' if dialect == Sqlite => (TokenKind::Quoted { quote: ']', backslash_escapes: false }, after(rest, 1, "]")),
        'e' | 'E' if like_postgres && starts("e'") => quoted(2, '\'', true),
        'u' | 'U' if dialect == Postgres && starts("u&'") => quoted(3, '\'', true),
        '$' if (like_postgres || dialect == Warehouse)
            && let Some(tag) = dollar_tag(rest) =>
        {
            (TokenKind::DollarQuoted(tag.len()), after(rest, tag.len(), tag))
        }
        _ if is_word_character(first) => (TokenKind::Word, until(|next| !is_word_character(next) && next != '$')),
        _ => (TokenKind::Symbol, Some(first.len_utf8())),
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii() && !is_space(character)
}

/// DuckDB's white space, which is not quite Unicode's.
pub fn is_space(character: char) -> bool {
    matches!(character, '\t'..='\r' | ' ' | '\u{a0}' | '\u{2000}'..='\u{200b}' | '\u{202f}' | '\u{205f}')
        || matches!(character, '\u{2060}' | '\u{3000}' | '\u{feff}')
}

fn after(text: &str, from: usize, end: &str) -> Option<usize> {
    text[from..].find(end).map(|at| from + at + end.len())
}

fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + text[1..].find(|next| !is_word_character(next))?;
    (text[end..].starts_with('$') && !text.as_bytes()[1].is_ascii_digit()).then(|| &text[..=end])
}

fn quoted_length(text: &str, open: usize, quote: char, backslash_escapes: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), open);
    loop {
        match *bytes.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            byte if byte != quote as u8 => at += 1,
            _ if bytes.get(at + 1) == Some(&(quote as u8)) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn comment_length(text: &str, nests: bool) -> Option<usize> {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 2, 1);
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"*/" => (at, depth) = (at + 2, depth - 1),
            b"/*" if nests => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    Some(at)
}
