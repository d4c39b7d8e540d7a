//! A page before it has a format. Each string is a sentence, in which only backticks mean anything.

#[derive(Clone)]
pub enum Block {
    Section(String, Vec<Block>),
    /// A section that Markdown shows closed.
    Folded(String, Vec<Block>),
    Paragraph(String),
    List(Vec<Item>),
    Numbered(Vec<Item>),
    /// A terminal shows no header.
    Table {
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Rows of data, whose cells are no sentences.
    Rows {
        header: Vec<String>,
        rows: Vec<Vec<Option<String>>>,
    },
    /// Mermaid, which a terminal leaves out.
    Diagram(String),
    Code {
        language: &'static str,
        text: String,
    },
}

#[derive(Clone)]
pub struct Item {
    pub line: String,
    pub details: Vec<Block>,
}

pub enum Piece<'a> {
    Words(&'a str),
    Name(&'a str),
}

impl From<String> for Item {
    fn from(line: String) -> Self {
        Self { line, details: Vec::new() }
    }
}

impl Block {
    pub fn table(header: &[&str], rows: Vec<Vec<String>>) -> Self {
        Self::Table { header: header.iter().map(|title| title.to_string()).collect(), rows }
    }

    /// A section of one block, or nothing if that is empty.
    pub fn titled(self, title: &str) -> Option<Self> {
        let is_empty = match &self {
            Self::List(items) | Self::Numbered(items) => items.is_empty(),
            Self::Table { rows, .. } => rows.is_empty(),
            _ => false,
        };
        (!is_empty).then(|| Self::Section(title.into(), vec![self]))
    }
}

/// Splits a sentence at its backticks. A run of them that nothing closes is words.
pub fn pieces(sentence: &str) -> Vec<Piece<'_>> {
    let run_at = |at: usize| sentence[at..].bytes().take_while(|&byte| byte == b'`').count();
    let next_run = |from: usize| sentence[from..].find('`').map(|at| (from + at, run_at(from + at)));
    let (mut pieces, mut done) = (Vec::new(), 0);
    while let Some((open, length)) = next_run(done) {
        let mut later = std::iter::successors(next_run(open + length), |(at, length)| next_run(at + length));
        let Some((close, _)) = later.find(|(_, other)| *other == length) else { break };
        let name = &sentence[open + length..close];
        let unpadded = name.strip_prefix(' ').and_then(|name| name.strip_suffix(' ')).filter(|_| length > 1);
        pieces.extend([Piece::Words(&sentence[done..open]), Piece::Name(unpadded.unwrap_or(name))]);
        done = close + length;
    }
    pieces.push(Piece::Words(&sentence[done..]));
    pieces
}

pub fn without_backticks(sentence: &str) -> String {
    pieces(sentence).into_iter().map(|(Piece::Words(text) | Piece::Name(text))| text).collect()
}

/// Spells out what would end a line, drive a terminal, or reorder the text around it.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |it: char| it.is_control() && it != '\t' || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    crate::render::spelled_out(text, is_unsafe)
}
