//! Follows values through a template while it renders, to know which printed ones come from outside.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value as Jinja};
use serde_json::Value as Json;

use super::Source;
use super::scan::{Print, Read, Scanned};
use crate::diagnostic::Diagnostic;
use crate::ir::hole::{Hole, HoleFilter, HoleSource, holes};
use crate::ir::template::{Content, Insert, Origin, Piece, inserts};
use crate::resolve::context::Purpose;
use crate::resolve::dates;
use crate::resolve::render::{MOST_EXPANDED_BYTES, Problem, Rendered, Renderer, too_large, without_vars};
use crate::resolve::scope::{Rank, member};
use crate::resolve::value::{Data, Value, json_literal};
use crate::source::Span;

/// A printed value stands in the output as its number between these.
const OPEN: char = '\u{fdd2}';
const CLOSE: char = '\u{fdd3}';

pub struct Tracker {
    pub renderer: Renderer,
    scanned: Scanned,
    source: Arc<Source>,
    /// Each printed value as a piece, and as the whole value that it is if the template has nothing else.
    printed: Vec<(Arc<Insert>, Data)>,
    printed_bytes: usize,
    /// The `{{ }}` tags being evaluated, outermost first.
    frames: Vec<Frame>,
    /// An outside value that may have reached a local name.
    in_locals: Option<Taint>,
    /// Variables' values by what Jinja prints for them, so that one printed unchanged keeps its spelling and type.
    originals: HashMap<String, Arc<Insert>>,
    /// Two spellings of one number, such as `3.1` and `3.10`, which a local name cannot tell apart.
    rival_spellings: HashMap<String, [String; 2]>,
    undefined: Option<Read>,
    problem: Option<Problem>,
}

struct Frame {
    print: Print,
    taint: Option<Taint>,
}

/// The secret or outside value that another is computed from. Of two, the greater gives the name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Taint {
    is_secret: bool,
    origin: Origin,
    is_data: bool,
    name: String,
}

/// The functions that `scan` makes a template call, and the variables that a local name may hide.
pub fn context(shared: &Arc<Mutex<Tracker>>) -> Jinja {
    fn call<T>(shared: &Mutex<Tracker>, work: impl FnOnce(&mut Tracker) -> Result<T, Problem>) -> Result<T, Error> {
        let mut tracker = shared.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut tracker).map_err(|problem| {
            tracker.problem = Some(problem);
            ErrorKind::InvalidOperation.into()
        })
    }
    let [get, simple, enter, print] = [(); 4].map(|()| shared.clone());
    let mut context = call(shared, |tracker| Ok(tracker.hidden_variables())).unwrap_or_default();
    context.extend([
        ("__get".into(), Jinja::from_function(move |id: usize| call(&get, |it| it.get(id)))),
        ("__simple".into(), Jinja::from_function(move |id: usize| call(&simple, |it| it.simple(id)))),
        ("__enter".into(), Jinja::from_function(move |id: usize| call(&enter, |it| it.enter(id)))),
        ("__print".into(), Jinja::from_function(move |_: bool, value: Jinja| call(&print, |it| it.print(&value)))),
    ]);
    Jinja::from_pairs(context)
}

impl Tracker {
    pub fn new(renderer: Renderer, scanned: Scanned, source: Arc<Source>) -> Self {
        let (printed, frames, originals, rival_spellings) = Default::default();
        let (in_locals, undefined, problem) = (None, None, None);
        Self {
            renderer,
            scanned,
            source,
            printed,
            printed_bytes: 0,
            frames,
            in_locals,
            originals,
            rival_spellings,
            undefined,
            problem,
        }
    }

    /// The cause of an error, where it is ours or an undefined variable.
    pub fn explain(&mut self, error: &Error) -> Option<Problem> {
        let mentions_undefined = error.kind() == ErrorKind::UndefinedError || error.to_string().contains("undefined");
        let undefined = self.undefined.as_ref().filter(|_| mentions_undefined);
        self.problem.take().or_else(|| undefined.map(|read| self.undefined_error(read)))
    }

    pub fn assemble(&self, output: &str, span: &Span) -> Value {
        let (mut pieces, mut rest, mut last) = (Vec::new(), output, None);
        while let Some((before, after)) = rest.split_once(OPEN)
            && let Some((number, after)) = after.split_once(CLOSE)
            && let Some((insert, data)) = number.parse().ok().and_then(|number: usize| self.printed.get(number))
        {
            pieces.extend([Piece::Written(before.into()), Piece::Value(insert.clone())]);
            (rest, last) = (after, Some(data));
        }
        pieces.push(Piece::Written(rest.into()));
        pieces.retain(|piece| !matches!(piece, Piece::Written(text) if text.is_empty()));
        let whole = last.filter(|_| pieces.len() == 1).cloned();
        Value { data: whole.unwrap_or(Data::Scalar { pieces, typed: false }), span: span.clone() }
    }

    /// Variables with the name of a local: where the local is not bound, the name means the variable.
    fn hidden_variables(&mut self) -> Vec<(String, Jinja)> {
        let mut variables = Vec::new();
        let scope = self.renderer.scope.clone();
        for name in self.scanned.shadowing.iter().filter(|name| scope.has(name)).cloned().collect::<Vec<_>>() {
            let path = vec![name.to_string()];
            let read = Read { path, offset: 0, flows: true, is_optional: false, as_text: false, is_safe: false };
            let value = self.lookup(&read).and_then(|value| value.map(|value| self.convert(&read, &value)).transpose());
            match value {
                Ok(value) => variables.extend(value.map(|value| (name.to_string(), value))),
                Err(Problem::Late(name)) => self.problem = Some(Problem::Late(name)),
                Err(Problem::Error(_)) => {}
            }
        }
        variables
    }

    fn lookup(&mut self, read: &Read) -> Rendered {
        let (span, renderer) = (self.source.template_span(), &mut self.renderer);
        match &read.path[..] {
            [env, name] if env == "env" => {
                let purpose = renderer.purpose();
                let comes_later = purpose != Purpose::Run && !(purpose == Purpose::Test && read.is_optional);
                let hole = || renderer.hole(Hole::new(HoleSource::Environment, name), span);
                Ok(renderer.environment(name, span).or_else(|| comes_later.then(hole)))
            }
            [env, ..] if env == "env" => {
                let problem = Diagnostic::error("`env` can only be used as `env.NAME`, for the environment");
                Err(problem.at(&self.source.place(read.offset)).hint("a variable called env is `vars.env`").into())
            }
            [vars] if vars == "vars" => {
                let names: Vec<String> = renderer.scope.names().map(String::from).collect();
                let members = names.into_iter().filter_map(|name| {
                    let value = renderer.variable(std::slice::from_ref(&name), Rank::OuterFile, span).ok()??;
                    Some((name, member(value)))
                });
                Ok(Some(Value { data: Data::Map(members.collect()), span: span.clone() }))
            }
            path => {
                let found = renderer.variable(path, Rank::OuterFile, span)?.or_else(|| renderer.built_in(path, span));
                let is_a_missing_key = renderer.scope.has(&without_vars(path)[0]);
                let hole = || renderer.undefined_as_hole(path, read.is_optional).filter(|_| !is_a_missing_key);
                Ok(found.or_else(|| hole().map(|hole| renderer.hole(hole, span))))
            }
        }
    }

    fn undefined_error(&self, read: &Read) -> Problem {
        let place = self.source.place(read.offset);
        match &read.path[..] {
            [env, name] if env == "env" => {
                Diagnostic::error(format!("environment variable `{name}` is not set")).at(&place)
            }
            path => self.renderer.undefined(path, &place),
        }
        .into()
    }

    fn get(&mut self, id: usize) -> Result<Jinja, Problem> {
        let Some(read) = self.scanned.reads.get(id).cloned() else { return Ok(Jinja::UNDEFINED) };
        match self.lookup(&read)? {
            Some(value) => self.convert(&read, &value),
            None if read.is_optional => Ok(Jinja::UNDEFINED),
            None => {
                self.undefined = Some(read);
                Ok(Jinja::UNDEFINED)
            }
        }
    }

    fn convert(&mut self, read: &Read, value: &Value) -> Result<Jinja, Problem> {
        let typed = match &value.data {
            Data::Null => return Ok(Jinja::from(())),
            Data::List(items) => return items.iter().map(|item| self.convert(read, item)).collect(),
            Data::Map(members) => {
                let inside =
                    |key: &String| Read { path: [&read.path[..], std::slice::from_ref(key)].concat(), ..read.clone() };
                let pairs = members.iter().map(|(key, it)| Ok((key.clone(), self.convert(&inside(key), &it.value)?)));
                return Ok(Jinja::from_pairs(pairs.collect::<Result<Vec<_>, Problem>>()?));
            }
            Data::Scalar { typed, .. } => *typed && !read.as_text,
        };
        let Some(insert) = self.renderer.insert(&read.path, value)? else { return Ok(Jinja::UNDEFINED) };
        let (text, is_data) = (insert.text(), !insert.raw && !read.is_safe);
        if let Some(hole) = holes(&text).pop() {
            return Err(Problem::Late(hole.name));
        }
        let pieces = [Piece::Value(insert.clone())];
        let outside = inserts(&pieces).into_iter().filter(|inner| inner.origin != Origin::File || inner.is_secret());
        let taint_of =
            |it: &Insert| Taint { is_secret: it.is_secret(), origin: it.origin, is_data, name: it.name.clone() };
        let taint = outside.map(taint_of).reduce(worse);
        if read.flows {
            self.in_locals = worst([self.in_locals.take(), taint.clone()]);
        }
        for frame in &mut self.frames {
            frame.taint = worst([frame.taint.take(), taint.clone()]);
        }
        let converted = match typed.then(|| json_literal(&text)).flatten() {
            _ if insert.is_null() => return Ok(Jinja::from(())),
            Some(Json::Bool(flag)) => Jinja::from(flag),
            Some(number) if let Some(whole) = number.as_i64() => Jinja::from(whole),
            Some(number) => number.as_u64().map_or_else(|| Jinja::from(number.as_f64()), Jinja::from),
            None => Jinja::from(&text),
        };
        let earlier = self.originals.insert(text_of(&converted), insert).map(|earlier| earlier.text());
        if let Some(earlier) = earlier.filter(|earlier| *earlier != text && converted.is_number()) {
            self.rival_spellings.insert(text_of(&converted), [earlier, text]);
        }
        Ok(converted)
    }

    /// Prints a variable that Jinja does nothing to, and that may therefore be a hole.
    fn simple(&mut self, id: usize) -> Result<String, Problem> {
        let Some(print) = self.scanned.prints.get(id).cloned() else { return Ok(String::new()) };
        let Some((read, filters)) = &print.simple else { return Ok(String::new()) };
        let read = self.scanned.reads[*read].clone();
        let value = match (self.lookup(&read)?, filters.first()) {
            (Some(value), _) => value,
            (None, Some(HoleFilter::Default(text))) => Value::written(text, true, self.source.template_span()),
            (None, _) => return Err(self.undefined_error(&read)),
        };
        let Some(insert) = self.renderer.insert(&read.path, &value)? else {
            self.enter(id)?;
            let converted = self.convert(&read, &value)?;
            return self.print(&converted);
        };
        let insert = filters.iter().try_fold(insert, |insert, filter| self.filtered(&insert, filter, &print))?;
        if self.is_flat(&print) {
            self.convert(&read, &value)?;
        }
        let typed = matches!(value.data, Data::Scalar { typed: true, .. });
        let whole = Data::Scalar { pieces: vec![Piece::Value(insert.clone())], typed };
        self.emit(&print, insert, if matches!(value.data, Data::Null) { Data::Null } else { whole })
    }

    fn filtered(&self, insert: &Insert, filter: &HoleFilter, print: &Print) -> Result<Arc<Insert>, Problem> {
        let applied = || {
            let text = insert.text();
            let failed =
                |problem: String| Problem::from(Diagnostic::error(problem).at(&self.source.place(print.offset)));
            holes(&text).pop().map_or(Ok(()), |hole| Err(Problem::Late(hole.name)))?;
            dates::apply(filter, &text).map_err(failed)
        };
        let mut origin = insert.origin;
        let content = match &insert.content {
            Content::Pieces(pieces) if let [Piece::Value(only)] = &pieces[..] => {
                Content::Pieces(vec![Piece::Value(self.filtered(only, filter, print)?)])
            }
            Content::Hole(hole) => {
                let hole = Hole { filters: [&hole.filters[..], std::slice::from_ref(filter)].concat(), ..hole.clone() };
                self.renderer.scope.context.record().holes.insert(hole.clone());
                Content::Hole(hole)
            }
            content if matches!(filter, HoleFilter::Default(_)) => content.clone(),
            Content::Typed { sql_type, .. } if !matches!(filter, HoleFilter::FormatDate(_)) => {
                Content::Typed { text: applied()?, sql_type: sql_type.clone() }
            }
            Content::Pieces(pieces) => {
                origin = inserts(pieces).iter().map(|inner| inner.origin).fold(origin, Origin::with);
                Content::Text(applied()?)
            }
            _ => Content::Text(applied()?),
        };
        Ok(Arc::new(Insert { name: insert.name.clone(), origin, raw: insert.raw, content }))
    }

    fn enter(&mut self, id: usize) -> Result<bool, Problem> {
        self.undefined = None;
        self.frames.push(Frame { print: self.scanned.prints.get(id).cloned().unwrap_or_default(), taint: None });
        Ok(true)
    }

    fn print(&mut self, value: &Jinja) -> Result<String, Problem> {
        let Some(Frame { print, taint }) = self.frames.pop() else { return Ok(String::new()) };
        if value.is_undefined() {
            return match &self.undefined {
                Some(read) => Err(self.undefined_error(read)),
                None if print.is_conditional => Ok(String::new()),
                None => Err(self.source.error(&ErrorKind::UndefinedError.into(), print.offset)),
            };
        }
        if print.is_macro_call && !self.is_flat(&print) {
            return Ok(value.to_string());
        }
        if let Some([one, other]) = self.rival_spellings.get(&text_of(value)).filter(|_| print.uses_local) {
            let problem = Diagnostic::error(format!("{one} and {other} are one number, so this could be either"));
            return Err(problem.at(&self.source.place(print.offset)).hint("put them in quotes").into());
        }
        let callers = self.frames.iter().map(|frame| frame.taint.clone());
        let through_locals = worst(callers.chain([self.in_locals.clone()])).filter(|_| print.uses_local);
        let taint = worst([taint, through_locals]);
        let insert = self.computed(value, &print, taint.as_ref());
        let whole = self.whole(value, &print, taint.as_ref());
        self.emit(&print, insert, whole)
    }

    fn computed(&self, value: &Jinja, print: &Print, taint: Option<&Taint>) -> Arc<Insert> {
        let text = text_of(value);
        if let Some(original) = self.originals.get(&text).filter(|_| !print.is_safe) {
            return original.clone();
        }
        let taint = taint.filter(|_| !self.scanned.constants.contains(&text));
        if let Some(Taint { name, .. }) = taint.filter(|taint| taint.is_secret) {
            self.renderer.scope.context.inputs.secrets.add_environment(name, &text);
        }
        Arc::new(Insert {
            name: taint.map_or("the value", |taint| &taint.name).into(),
            origin: taint.map_or(Origin::File, |taint| taint.origin),
            raw: print.is_safe || taint.is_some_and(|taint| !taint.is_data),
            content: if value.is_none() { Content::Null { sql_type: None } } else { Content::Text(text) },
        })
    }

    fn whole(&self, value: &Jinja, print: &Print, taint: Option<&Taint>) -> Data {
        let span = self.source.template_span();
        let inner = |item: &Jinja| Value { data: self.whole(item, print, taint), span: span.clone() };
        let items = || value.try_iter().into_iter().flatten();
        match value.kind() {
            ValueKind::None => Data::Null,
            ValueKind::Seq | ValueKind::Iterable => Data::List(items().map(|item| inner(&item)).collect()),
            ValueKind::Map => {
                let entry = |key: Jinja| (text_of(&key), member(inner(&value.get_item(&key).unwrap_or_default())));
                Data::Map(items().map(entry).collect())
            }
            kind => {
                let pieces = vec![Piece::Value(self.computed(value, print, taint))];
                Data::Scalar { pieces, typed: matches!(kind, ValueKind::Number | ValueKind::Bool) }
            }
        }
    }

    /// Whether what this tag prints is worked on further, so that it must be the text itself.
    fn is_flat(&self, print: &Print) -> bool {
        let is_printed_as_it_is = |frame: &Frame| frame.print.is_macro_call && !frame.print.in_capture;
        let outermost = self.frames.first().map_or(print, |frame| &frame.print);
        print.in_capture || outermost.in_macro || !self.frames.iter().all(is_printed_as_it_is)
    }

    fn emit(&mut self, print: &Print, insert: Arc<Insert>, whole: Data) -> Result<String, Problem> {
        let text = insert.text();
        self.printed_bytes += text.len() + 16;
        if self.printed_bytes > MOST_EXPANDED_BYTES {
            return Err(too_large(self.source.template_span()));
        }
        if !self.is_flat(print) {
            self.printed.push((insert, whole));
            return Ok(format!("{OPEN}{}{CLOSE}", self.printed.len() - 1));
        }
        let in_filter = print.in_filter || self.frames.iter().any(|frame| frame.print.in_filter);
        let pieces = [Piece::Value(insert.clone())];
        if in_filter && !insert.raw && inserts(&pieces).iter().any(|inner| inner.origin != Origin::File) {
            let problem = Diagnostic::error(format!("`{}` cannot be kept as data in a filter block", insert.name));
            return Err(problem.at(&self.source.place(print.offset)).into());
        }
        Ok(text)
    }
}

fn text_of(value: &Jinja) -> String {
    if value.kind() == ValueKind::Bool { value.is_true().to_string() } else { value.to_string() }
}

fn worse(first: Taint, second: Taint) -> Taint {
    Taint { origin: first.origin.with(second.origin), is_data: first.is_data || second.is_data, ..first.max(second) }
}

fn worst(taints: impl IntoIterator<Item = Option<Taint>>) -> Option<Taint> {
    taints.into_iter().flatten().reduce(worse)
}
