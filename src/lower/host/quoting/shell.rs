//! Values in a bash script.
//!
//! Each value is put in a variable, and the script is given an expansion of it that fits its place. Bash parses no
//! value, so a place that is misjudged here cannot make one code. Only arithmetic evaluates what it is given.

use std::ops::Range;

use super::{Copied, Copier, Item};
use crate::diagnostic::Diagnostic;
use crate::ir::host::Shell;
use crate::ir::template::{Insert, Piece, Template, Text};

const ARITHMETIC_TESTS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
const BEFORE_A_COMMAND: [&str; 10] = ["if", "then", "elif", "else", "while", "until", "do", "!", "{", "time"];

pub fn shell(template: &Template) -> Result<Shell, Diagnostic> {
    let mut filler = Filler {
        copier: Copier::new(template)?,
        variables: Vec::new(),
        in_word: Vec::new(),
        documents: Vec::new(),
        new_delimiters: Vec::new(),
    };
    if !filler.copier.has_values() {
        return Ok(Shell { script: template.plain(), variables: Vec::new() });
    }
    filler.commands(None)?;
    filler.new_delimiters.sort_by_key(|(place, _)| place.start);
    for (place, delimiter) in filler.new_delimiters.into_iter().rev() {
        filler.copier.written.replace_range(place, &delimiter);
    }
    Ok(Shell { script: template.with_value(filler.copier.written), variables: filler.variables })
}

struct Filler<'a> {
    copier: Copier<'a>,
    variables: Vec<(String, Text)>,
    /// The values in the word that is being read, apart from those in commands inside it.
    in_word: Vec<&'a Insert>,
    /// Here-documents whose bodies start on the next line.
    documents: Vec<HereDocument>,
    new_delimiters: Vec<(Range<usize>, String)>,
}

struct HereDocument {
    delimiter: String,
    place: Range<usize>,
    is_quoted: bool,
    strips_tabs: bool,
}

struct Word<'a> {
    text: String,
    values: Vec<&'a Insert>,
}

impl<'a> Filler<'a> {
    /// Copies commands, up to and with `closer`.
    fn commands(&mut self, closer: Option<char>) -> Copied {
        self.copier.descend()?;
        let outer_word = std::mem::take(&mut self.in_word);
        let (mut command, mut open_cases) = (Vec::<Word<'a>>::new(), 0_usize);
        while let Some(item) = self.copier.peek() {
            let in_test = command.first().is_some_and(|word| word.text == "[[");
            match item {
                _ if self.copier.eat(" ") || self.copier.eat("\t") || self.copier.eat("\\\n") => {}
                _ if self.copier.eat("<<<") => {}
                _ if self.copier.eat("<<") => self.open_document()?,
                _ if !in_test && self.copier.eat("((") => self.arithmetic("))")?,
                Item::Code('#') => self.copier.comment(),
                Item::Code(end) if "\n;&|<>()".contains(end) || Some(end) == closer => {
                    self.copier.next();
                    if !in_test && !"<>".contains(end) {
                        self.check_arithmetic(&std::mem::take(&mut command))?;
                    }
                    match end {
                        '\n' => self.document_bodies()?,
                        '(' if !in_test => self.commands(Some(')'))?,
                        ')' if in_test || open_cases > 0 => {}
                        _ if Some(end) == closer => break,
                        _ => {}
                    }
                }
                _ => {
                    let word = self.word(closer)?;
                    match word.text.as_str() {
                        "case" if command.is_empty() => open_cases += 1,
                        "esac" if command.is_empty() => open_cases = open_cases.saturating_sub(1),
                        "]]" => self.check_arithmetic(&std::mem::take(&mut command))?,
                        keyword if command.is_empty() && BEFORE_A_COMMAND.contains(&keyword) => {}
                        _ => command.push(word),
                    }
                }
            }
        }
        self.check_arithmetic(&command)?;
        self.in_word = outer_word;
        self.copier.depth -= 1;
        Ok(())
    }

    fn word(&mut self, closer: Option<char>) -> Result<Word<'a>, Diagnostic> {
        let start = self.copier.written.len();
        self.in_word.clear();
        while let Some(item) = self.copier.peek() {
            match item {
                Item::Code(end) if " \t\n;&|<>()".contains(end) || Some(end) == closer => break,
                Item::Code('=') if self.copier.written.ends_with([']', '+']) => {
                    // `name[subscript]=`
                    if self.copier.written[start..].contains('[') && !self.copier.written[start..].contains('=') {
                        self.expect_integers(&self.in_word)?;
                    }
                    self.copier.next();
                }
                _ => self.unquoted()?,
            }
        }
        Ok(Word { text: self.copier.written[start..].into(), values: std::mem::take(&mut self.in_word) })
    }

    /// Copies one item, or the whole quotation or expansion that it opens.
    fn unquoted(&mut self) -> Copied {
        match self.copier.peek() {
            _ if self.copier.eat("'") => self.single_quoted("'"),
            _ if self.copier.eat("$'") => self.single_quoted("$'"),
            _ if self.copier.eat("\"") => self.double_quoted(Some("\"")),
            Some(Item::Value(insert)) => self.value(insert, "\"", "\""),
            _ => self.expansion(false),
        }
    }

    fn single_quoted(&mut self, opener: &str) -> Copied {
        while !self.copier.eat("'") {
            match self.copier.peek() {
                None => break,
                Some(Item::Value(insert)) => self.value(insert, "'\"", &format!("\"{opener}"))?,
                _ if opener == "$'" && self.copier.eat("\\") => self.copier.escaped()?,
                _ => drop(self.copier.next()),
            }
        }
        Ok(())
    }

    /// With no `closer`, it is a here-document's body.
    fn double_quoted(&mut self, closer: Option<&str>) -> Copied {
        while !closer.is_some_and(|closer| self.copier.eat(closer)) {
            match self.copier.peek() {
                None => break,
                Some(Item::Value(insert)) => self.value(insert, "", "")?,
                _ => self.expansion(true)?,
            }
        }
        Ok(())
    }

    /// Copies one character of code, or the whole escape or expansion that it opens.
    fn expansion(&mut self, is_quoted: bool) -> Copied {
        let Some(Item::Code(first)) = self.copier.next() else { return Ok(()) };
        let value_follows = matches!(self.copier.peek(), Some(Item::Value(_)));
        match first {
            // Before a value, each of these two can only be meant as itself.
            '\\' | '$' if value_follows => self.copier.written.insert(self.copier.written.len() - 1, '\\'),
            '\\' => self.copier.escaped()?,
            '`' => self.commands(Some('`'))?,
            '$' if self.copier.eat("$") => {}
            '$' if self.copier.eat("((") => self.arithmetic("))")?,
            '$' if self.copier.eat("[") => self.arithmetic("]")?,
            '$' if self.copier.eat("(") => self.commands(Some(')'))?,
            '$' if self.copier.eat("{") => self.parameter(is_quoted)?,
            _ => {}
        }
        Ok(())
    }

    /// Copies the rest of `${...}`.
    fn parameter(&mut self, is_quoted: bool) -> Copied {
        self.copier.descend()?;
        let is_name = |it: char| it.is_ascii_alphanumeric() || "_@*".contains(it);
        let _has_prefix = self.copier.eat("#") || self.copier.eat("!");
        while matches!(self.copier.peek(), Some(Item::Code(next)) if is_name(next)) {
            self.copier.next();
        }
        if let Some(Item::Value(insert)) = self.copier.peek() {
            return Err(self.copier.not_data(insert, "it would be a variable's name"));
        }
        if self.copier.eat("[") {
            self.arithmetic("]")?;
        }
        if self.copier.eat(":") && !["-", "=", "+", "?"].iter().any(|operator| self.copier.sees(operator)) {
            self.arithmetic("}")?;
        } else {
            while !self.copier.eat("}") && self.copier.peek().is_some() {
                if !(is_quoted && self.copier.eat("'")) {
                    self.unquoted()?;
                }
            }
        }
        self.copier.depth -= 1;
        Ok(())
    }

    fn arithmetic(&mut self, closer: &str) -> Copied {
        self.copier.descend()?;
        let (first_value, mut brackets) = (self.in_word.len(), 0_usize);
        while !(brackets == 0 && self.copier.eat(closer)) {
            match self.copier.peek() {
                None => break,
                Some(Item::Value(insert)) => self.value(insert, "", "")?,
                Some(Item::Code(next)) => {
                    brackets = (brackets + usize::from("([".contains(next))).saturating_sub(")]".contains(next).into());
                    self.expansion(true)?;
                }
            }
        }
        self.copier.depth -= 1;
        self.expect_integers(&self.in_word[first_value..])
    }

    /// `[[ a -lt b ]]`, `let` and `declare -i` evaluate their words.
    fn check_arithmetic(&self, command: &[Word<'a>]) -> Copied {
        let text = |index: usize| command.get(index).map_or("", |word| word.text.as_str());
        let declares_integers = ["declare", "typeset", "local"].contains(&text(0))
            && command.iter().any(|word| word.text.starts_with('-') && word.text.contains('i'));
        for (index, word) in command.iter().enumerate().skip(1) {
            let is_compared = [text(index - 1), text(index + 1)].iter().any(|next| ARITHMETIC_TESTS.contains(next));
            if text(0) == "let" || declares_integers || text(0) == "[[" && (is_compared || text(index - 1) == "-v") {
                self.expect_integers(&word.values)?;
            }
        }
        Ok(())
    }

    fn expect_integers(&self, values: &[&Insert]) -> Copied {
        match values.iter().find(|insert| !insert.is_hole() && insert.text().parse::<i128>().is_err()) {
            Some(insert) => Err(self.copier.not_data(insert, "bash would evaluate it, and it is not a whole number")),
            None => Ok(()),
        }
    }

    /// Takes the value that comes next, and writes its expansion between `before` and `after`.
    fn value(&mut self, insert: &'a Insert, before: &str, after: &str) -> Copied {
        let text = self.copier.text_of(insert)?;
        let index = self.variables.iter().take(64).position(|(_, known)| known.value == text).unwrap_or_else(|| {
            let alone =
                Template { pieces: vec![Piece::Value(insert.clone().into())], span: self.copier.template.span.clone() };
            self.variables.push((format!("ULC_VALUE_{}", self.variables.len() + 1), alone.plain()));
            self.variables.len() - 1
        });
        self.copier.next();
        self.copier.written += &format!("{before}${{{}?}}{after}", self.variables[index].0);
        self.in_word.push(insert);
        Ok(())
    }

    /// Copies what follows `<<`.
    fn open_document(&mut self) -> Copied {
        let strips_tabs = self.copier.eat("-");
        while self.copier.eat(" ") || self.copier.eat("\t") {}
        let start = self.copier.written.len();
        let word = self.word(None)?;
        if let Some(insert) = word.values.first() {
            return Err(self.copier.not_data(insert, "it would be a here-document's delimiter"));
        }
        let delimiter = word.text.replace(['\'', '"', '\\'], "");
        let (is_quoted, place) = (delimiter != word.text, start..self.copier.written.len());
        self.documents.push(HereDocument { delimiter, place, is_quoted, strips_tabs });
        Ok(())
    }

    fn document_bodies(&mut self) -> Copied {
        for document in std::mem::take(&mut self.documents) {
            let (outer_end, (body_end, delimiter_end)) = (self.copier.end, self.find_delimiter(&document));
            self.copier.end = body_end;
            let is_rewritten = document.is_quoted && self.copier.has_values();
            if !document.is_quoted {
                self.double_quoted(None)?;
            }
            // A quoted document expands nothing. It becomes an unquoted one, with its own text escaped.
            while let Some(item) = self.copier.peek() {
                match item {
                    Item::Value(insert) => self.value(insert, "", "")?,
                    Item::Code(next) => {
                        self.copier.written.extend((is_rewritten && "\\$`".contains(next)).then_some('\\'));
                        self.copier.next();
                    }
                }
            }
            self.copier.end = outer_end;
            let delimiter = if is_rewritten { "ULC_END_OF_DOCUMENT".into() } else { document.delimiter };
            if delimiter_end > body_end {
                self.copier.written += &delimiter;
            }
            self.new_delimiters.extend(is_rewritten.then_some((document.place, delimiter)));
            self.copier.at = delimiter_end;
            self.copier.eat("\n");
        }
        Ok(())
    }

    /// Where the line that ends a document starts and ends.
    fn find_delimiter(&self, document: &HereDocument) -> (usize, usize) {
        let mut start = self.copier.at;
        for line in self.copier.items[start..self.copier.end].split(|item| matches!(item, Item::Code('\n'))) {
            let characters = line.iter().map(|item| if let Item::Code(code) = item { *code } else { '\0' });
            if characters.skip_while(|first| document.strips_tabs && *first == '\t').eq(document.delimiter.chars()) {
                return (start, start + line.len());
            }
            start += line.len() + 1;
        }
        (self.copier.end, self.copier.end)
    }
}
