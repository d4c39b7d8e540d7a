//! Reads the keys of one stage, reporting what is wrong with each.
//!
//! A reader gives `None` for a key that is absent, null or in error. Read every key before the first `?`, so that
//! all of a stage's errors are reported together.

use std::path::PathBuf;
use std::time::Duration;

use super::keys::{Key, KeyShape};
use crate::diagnostic::{Diagnostic, Secrets};
use crate::ir::hole::holes;
use crate::ir::template::{Origin, Part, Template, Text};
use crate::resolve::context::Context;
use crate::resolve::value::{Data, Members, Value};
use crate::source::{Loader, Span};
use crate::sql::fill::fill;
use crate::sql::lexer::Dialect;

pub struct Fields<'a> {
    /// What messages call it: "stage `report`".
    pub subject: String,
    pub span: Span,
    pub members: Members,
    pub loader: &'a dyn Loader,
    pub secrets: &'a Secrets,
    /// Beside the job, then beside the program.
    pub plugin_folders: &'a [PathBuf],
    pub diagnostics: Vec<Diagnostic>,
    /// A variable that a number, flag or name depends on, and whose value is not known yet.
    pub waits_for: Option<String>,
}

impl<'a> Fields<'a> {
    pub fn new(subject: String, span: &Span, members: Members, context: &'a Context) -> Self {
        let (loader, secrets, plugin_folders) =
            (&*context.inputs.loader, &*context.inputs.secrets, &context.plugin_folders);
        Self {
            subject,
            span: span.clone(),
            members,
            loader,
            secrets,
            plugin_folders,
            diagnostics: vec![],
            waits_for: None,
        }
    }

    /// Reports unknown keys, and required keys that are missing.
    pub fn check_keys(&mut self, tables: &[&'static [Key]]) {
        let keys = || tables.iter().flat_map(|table| table.iter());
        let mut written = Vec::new();
        for (name, member) in &self.members {
            let has_nested_keys = keys().any(|key| key.name.split_once('.').is_some_and(|(outer, _)| outer == name));
            match member.value.members().filter(|_| has_nested_keys) {
                Some(inner) => written.extend(inner.iter().map(|(key, it)| (format!("{name}.{key}"), &it.key_span))),
                None => written.push((name.clone(), &member.key_span)),
            }
        }
        let mut problems = Vec::new();
        for (name, span) in written.iter().filter(|(name, _)| keys().all(|key| key.name != name)) {
            let problem = Diagnostic::error(format!("{} has no key `{name}`", self.subject));
            let problem = problem.at(span).suggest(name, keys().map(|key| key.name));
            let own: Vec<&str> = tables.last().into_iter().flat_map(|table| table.iter()).map(|key| key.name).collect();
            problems.push(if problem.hint.is_some() {
                problem
            } else {
                problem.hint(format!("its keys are {}", own.join(", ")))
            });
        }
        for key in keys().filter(|key| key.required && !self.has(key.name)) {
            if !is_suggested(&problems, key.name) {
                let problem = Diagnostic::error(format!("{} needs `{}`", self.subject, key.name));
                problems.push(problem.at(&self.span).hint(key.help));
            }
        }
        for key in keys() {
            if let KeyShape::Choice(choices) = key.shape {
                problems.extend(self.wrong_choice(key.name, choices));
            }
        }
        self.diagnostics.extend(problems);
    }

    fn wrong_choice(&self, key: &str, choices: &[&'static str]) -> Option<Diagnostic> {
        let text = self.value(key)?.template()?.plain();
        let is_fine = text.has_hole() || choices.iter().any(|choice| choice.eq_ignore_ascii_case(&text.value));
        let problem = || format!("`{key}` of {} must be one of {}, not `{text}`", self.subject, choices.join(", "));
        (!is_fine).then(|| Diagnostic::error(problem()).at(&text.span).suggest(&text.value, choices.iter().copied()))
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        let value = match key.split_once('.') {
            Some((outer, inner)) => &self.members.get(outer)?.value.members()?.get(inner)?.value,
            None => &self.members.get(key)?.value,
        };
        (!matches!(value.data, Data::Null)).then_some(value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    /// The place of a key's value, or of the stage if it has no such key.
    pub fn span_of(&self, key: &str) -> Span {
        self.value(key).map_or(&self.span, |value| &value.span).clone()
    }

    /// Reports "`key` of stage `name` PROBLEM".
    pub fn error<T>(&mut self, key: &str, problem: impl AsRef<str>) -> Option<T> {
        let message = format!("`{key}` of {} {}", self.subject, problem.as_ref());
        self.report(Diagnostic::error(message).at(&self.span_of(key)))
    }

    pub fn report<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.diagnostics.push(diagnostic);
        None
    }

    /// Which of these keys it has. It must have exactly one.
    pub fn one_of(&mut self, keys: &[&'static str]) -> Option<&'static str> {
        let present: Vec<&'static str> = keys.iter().copied().filter(|key| self.has(key)).collect();
        match present[..] {
            [only] => Some(only),
            [] if keys.iter().any(|key| is_suggested(&self.diagnostics, key)) => None,
            [] => {
                let message = format!("{} needs one of `{}`", self.subject, keys.join("`, `"));
                self.report(Diagnostic::error(message).at(&self.span))
            }
            [first, second, ..] => self.error(second, format!("cannot be given together with `{first}`")),
        }
    }

    pub fn template(&mut self, key: &str) -> Option<Template> {
        self.value(key)?.template().or_else(|| self.error(key, "must be one value, not a list or a map"))
    }

    pub fn templates(&mut self, key: &str) -> Vec<Template> {
        let items = self.value(key).map_or(&[][..], Value::items);
        let templates: Option<Vec<Template>> = items.iter().map(Value::template).collect();
        templates.or_else(|| self.error(key, "must be a list of plain values")).unwrap_or_default()
    }

    /// Text with no quoting. It may hold holes.
    pub fn text(&mut self, key: &str) -> Option<Text> {
        Some(self.template(key)?.plain())
    }

    /// Text that the stage's shape depends on. With a hole in it, the stage is deferred.
    pub fn known(&mut self, key: &str) -> Option<Text> {
        let text = self.text(key)?;
        self.unless_late(text)
    }

    /// A list of names. With a hole in one, the stage is deferred.
    pub fn names(&mut self, key: &str) -> Vec<Text> {
        self.templates(key).iter().filter_map(|template| self.unless_late(template.plain())).collect()
    }

    pub fn unless_late(&mut self, text: Text) -> Option<Text> {
        match holes(&text.value).into_iter().next() {
            Some(hole) => {
                self.waits_for = Some(hole.name);
                None
            }
            None => Some(text),
        }
    }

    /// The value of a `Choice` key, in lower case.
    pub fn choice(&mut self, key: &str) -> Option<String> {
        Some(self.known(key)?.value.to_ascii_lowercase())
    }

    pub fn flag(&mut self, key: &str) -> Option<bool> {
        self.parsed(key, "true or false", parse_flag)
    }

    pub fn count(&mut self, key: &str) -> Option<usize> {
        self.parsed(key, "a whole number, 0 or more", |text| text.parse().ok())
    }

    pub fn duration(&mut self, key: &str) -> Option<Duration> {
        self.parsed(key, "a time such as 10ms, 30s or 5m", |text| humantime::parse_duration(text).ok())
    }

    fn parsed<T>(&mut self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = self.known(key)?;
        parse(text.value.trim()).or_else(|| self.error(key, format!("must be {expected}, not `{text}`")))
    }

    /// The members of a map, in written order.
    pub fn map(&mut self, key: &str) -> Members {
        let members = self.value(key).map(|value| value.members().cloned());
        members.and_then(|members| members.or_else(|| self.error(key, "must be a map"))).unwrap_or_default()
    }

    pub fn sql(&mut self, key: &str, dialect: Dialect) -> Option<Text> {
        let template = self.template(key)?;
        self.fill_sql(&template, dialect)
    }

    pub fn fill_sql(&mut self, template: &Template, dialect: Dialect) -> Option<Text> {
        fill(template, dialect).map_or_else(|problem| self.report(problem), Some)
    }

    /// A data path. A row's value in it may not climb out of the folder written before it.
    pub fn path(&mut self, key: &str) -> Option<Text> {
        let template = self.template(key)?;
        let path = template.plain();
        if path.value.is_empty() || path.value.contains('\0') {
            return self.error(key, "is not a path");
        }
        let mut start = 0;
        for part in template.parts() {
            let (text, insert) = match part {
                Part::Code(code) => (code, None),
                Part::Data(insert) => (
                    insert.text(),
                    Some(insert).filter(|it| matches!(it.origin, Origin::Row | Origin::RowAndEnvironment)),
                ),
            };
            let end = start + text.len();
            if let Some(insert) = insert {
                if insert.is_null() {
                    return self.error(key, format!("has no value for `{}`, which is NULL", insert.name));
                }
                // The value is judged with the rest of the names that it touches: `.` and `.` make `..`.
                let from = path.value[..start].rfind('/').map_or(0, |slash| slash + 1);
                let to = path.value[end..].find('/').map_or(path.value.len(), |slash| end + slash);
                let leaves_the_start = start == 0
                    && insert.origin == Origin::Row
                    && (path.value.starts_with(['/', '~']) || text.contains("://"));
                if leaves_the_start || path.value[from..to].split('/').any(|name| name == "..") {
                    let shown = if insert.origin == Origin::Row {
                        format!("`{}` is `{text}`", insert.name)
                    } else {
                        "a row puts `..` in it".into()
                    };
                    return self.error(key, format!("would leave its folder: {shown}"));
                }
            }
            start = end;
        }
        Some(path)
    }
}

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A key that was misspelled is not also reported as missing.
fn is_suggested(problems: &[Diagnostic], key: &str) -> bool {
    problems.iter().any(|problem| problem.hint.as_ref().is_some_and(|hint| *hint == format!("did you mean `{key}`?")))
}
