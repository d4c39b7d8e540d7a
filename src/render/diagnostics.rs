//! A diagnostic for the terminal, with an excerpt of its source.

use codespan_reporting::diagnostic::{Diagnostic as Report, Label};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::termcolor::Buffer;
use codespan_reporting::term::{self, Config};

use crate::diagnostic::{Diagnostic, Secrets, Severity};
use crate::ir::hole::show_holes;
use crate::source::Span;
use crate::syntax::typography::name_lookalike;

/// A longer line, as in a generated file, is cut down to the part around the place.
const WIDEST_EXCERPT: usize = 200;

pub fn render(diagnostic: &Diagnostic, secrets: &Secrets, colour: bool) -> String {
    let diagnostic = &name_lookalike(diagnostic.clone());
    let shown = |text: &String| secrets.mask(&show_holes(text));
    let mut report = if diagnostic.severity == Severity::Error { Report::error() } else { Report::warning() };
    report.message = shown(&diagnostic.message);
    let excerpt =
        diagnostic.span.as_ref().filter(|span| !span.file.text.is_empty()).map(|span| Excerpt::of(span, secrets));
    let hint = diagnostic.hint.as_ref().map(shown);
    match &excerpt {
        Some(excerpt) => {
            report.labels.push(Label::primary((), excerpt.marked.clone()).with_message(hint.unwrap_or_default()))
        }
        None => report.notes.extend(hint.into_iter().chain(diagnostic.span.iter().map(|span| format!("in {span}")))),
    }
    report.notes.extend(diagnostic.notes.iter().map(shown));
    let mut buffer = if colour { Buffer::ansi() } else { Buffer::no_color() };
    match term::emit_to_write_style(&mut buffer, &Config::default(), &excerpt.unwrap_or_default(), &report) {
        Ok(()) => String::from_utf8_lossy(buffer.as_slice()).trim_end().to_string() + "\n\n",
        Err(_) => format!("{}\n", report.message),
    }
}

/// The first line of a span, with its secrets masked.
#[derive(Default)]
struct Excerpt {
    path: String,
    line: usize,
    column: usize,
    text: String,
    marked: std::ops::Range<usize>,
}

impl Excerpt {
    fn of(span: &Span, secrets: &Secrets) -> Self {
        let ((line, column), file) = (span.line_and_column(), &span.file);
        let line_start = file.line_starts()[line - 1];
        let written = file.text[line_start..].lines().next().unwrap_or("");
        let masked = secrets.mask(written).replace(|it: char| it.is_control() && it != '\t', " ");
        // In a CI log, `##[` starts a command.
        let masked = masked.replace("##[", "# [");
        // Masking moves the text about, so a place is found again by what stands before or after it.
        let moved = |offset: usize| {
            let (before, after) = written.split_at(written.floor_char_boundary(offset - line_start));
            let from_the_end = masked.strip_suffix(after).map(str::len).filter(|_| !masked.starts_with(before));
            masked.floor_char_boundary(from_the_end.unwrap_or_else(|| secrets.mask(before).len()))
        };
        let (start, end) = (moved(span.range().start), moved(span.range().end));
        let from = if masked.len() > WIDEST_EXCERPT {
            masked.floor_char_boundary(start.saturating_sub(WIDEST_EXCERPT / 2))
        } else {
            0
        };
        let to = masked.floor_char_boundary(from + WIDEST_EXCERPT);
        let marked = start - from..end.clamp(start, to.max(start)) - from;
        Self { path: file.path.display().to_string(), line, column, text: masked[from..to].into(), marked }
    }
}

impl<'a> Files<'a> for Excerpt {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, Error> {
        Ok(&self.path)
    }

    fn source(&'a self, (): ()) -> Result<&'a str, Error> {
        Ok(&self.text)
    }

    fn line_index(&'a self, (): (), _: usize) -> Result<usize, Error> {
        Ok(0)
    }

    fn line_number(&'a self, (): (), _: usize) -> Result<usize, Error> {
        Ok(self.line)
    }

    fn column_number(&'a self, (): (), _: usize, _: usize) -> Result<usize, Error> {
        Ok(self.column)
    }

    fn line_range(&'a self, (): (), index: usize) -> Result<std::ops::Range<usize>, Error> {
        if index == 0 { Ok(0..self.text.len()) } else { Err(Error::LineTooLarge { given: index, max: 0 }) }
    }
}
