//! Lays a HOCON file's assignments, and those of its includes, into terms.
//!
//! Objects that are written out are merged here, in place. A merge that depends on a substitution waits as a term.

use std::path::PathBuf;
use std::rc::Rc;

use super::files::{Files, path_of};
use super::terms::{Fields, Id, Outcome, Scope, Term, Terms};
use super::traps::Traps;
use crate::diagnostic::Diagnostic;
use crate::source::{Span, normalize};
use crate::syntax::document::Node;
use crate::syntax::hocon::{Field, Include, Item, Reference, Value};
use crate::syntax::limits::{VALUE_BYTES, check_nesting};

pub fn build(written: &Value, overrides: &[(Vec<String>, Node)], files: &mut Files) -> Outcome<(Terms, Id, Traps)> {
    let mut terms = Terms::default();
    terms.allowance.grow_for(&written.span().file.text);
    let root = terms.add_object(Fields::new(), false, written.span())?;
    let here = Scope { base: root, path: Vec::new() };
    let open_files = vec![normalize(&written.span().file.path)];
    let scopes = Rc::from([here.clone()]);
    let mut builder = Builder { terms, files, traps: Traps::default(), here, scopes, open_files, depth: 0 };
    builder.fill(root, written)?;
    for (path, node) in overrides {
        let Some((key, parents)) = path.split_last() else { continue };
        let open = |object, parent: &String| builder.open(object, parent, &node.span, &node.span);
        let object = parents.iter().try_fold(root, open)?;
        builder.assign_constant(object, key, &node.span, node)?;
    }
    Ok((builder.terms, root, builder.traps))
}

struct Builder<'a, 'b> {
    terms: Terms,
    files: &'a mut Files<'b>,
    traps: Traps,
    /// The value being built.
    here: Scope,
    /// Where the current file's substitutions are looked for, innermost first.
    scopes: Rc<[Scope]>,
    open_files: Vec<PathBuf>,
    depth: usize,
}

impl Builder<'_, '_> {
    /// Assigns the fields of `written`, an object, to `object`.
    fn fill(&mut self, object: Id, written: &Value) -> Outcome<()> {
        check_nesting(self.depth, written.span())?;
        self.depth += 1;
        match written {
            Value::Constant(node) => self.fill_from_constant(object, node)?,
            Value::Object(items, _) => {
                for item in items {
                    match item {
                        Item::Field(field) => self.assign(object, field)?,
                        Item::Include(include) => self.include(object, include)?,
                    }
                }
            }
            _ => {}
        }
        self.depth -= 1;
        Ok(())
    }

    fn fill_from_constant(&mut self, object: Id, map: &Node) -> Outcome<()> {
        let mut entries = map.entries().into_iter().flatten();
        entries.try_for_each(|(key, entry)| self.assign_constant(object, key, &entry.key_span, &entry.node))
    }

    fn assign_constant(&mut self, object: Id, key: &str, key_span: &Span, node: &Node) -> Outcome<()> {
        if node.entries().is_some() && self.terms.field(object, key)?.is_some() {
            let inner = self.open(object, key, key_span, &node.span)?;
            return self.fill_from_constant(inner, node);
        }
        let id = self.terms.add_constant(node)?;
        self.set(object, key, key_span, id)
    }

    fn assign(&mut self, object: Id, Field { key, key_span, appends, value }: &Field) -> Outcome<()> {
        self.here.path.push(key.clone());
        match value {
            _ if *appends => self.append(object, key, key_span, value)?,
            Value::Constant(node) => self.assign_constant(object, key, key_span, node)?,
            Value::Object(_, span) => {
                let inner = self.open(object, key, key_span, span)?;
                self.fill(inner, value)?;
            }
            _ => {
                let later = self.value(value)?;
                self.lay_over(object, key, key_span, later)?;
            }
        }
        self.here.path.pop();
        Ok(())
    }

    /// `key += item` is `key = ${?key} [item]`. A run of them shares one list.
    fn append(&mut self, object: Id, key: &str, key_span: &Span, item: &Value) -> Outcome<()> {
        let item = self.list_item(item)?;
        if let Some(assigned) = self.terms.field(object, key)? {
            let mut last = self.last_assignment(assigned);
            if let Term::Concatenation(pieces) = &self.terms[last].term {
                last = pieces.last().map_or(last, |(_, piece)| *piece);
            }
            if let Term::List(items) = &mut self.terms[last].term {
                Rc::make_mut(items).push(item);
                return Ok(());
            }
        }
        let itself = Reference { path: self.here.path.clone(), optional: true, span: key_span.clone() };
        let scope = Scope { base: self.here.base, path: Vec::new() };
        let earlier = self.terms.add(Term::Reference(Rc::new(itself), Rc::from([scope])), key_span)?;
        let added = self.terms.add(Term::List(Rc::new(vec![item])), key_span)?;
        let both = self.terms.add(Term::Concatenation(Rc::from([(None, earlier), (None, added)])), key_span)?;
        self.lay_over(object, key, key_span, both)
    }

    /// The object that further fields of `key` go into.
    fn open(&mut self, object: Id, key: &str, key_span: &Span, span: &Span) -> Outcome<Id> {
        self.terms.allowance.spend(VALUE_BYTES, span)?;
        if let Some(assigned) = self.terms.field(object, key)? {
            let last = self.last_assignment(assigned);
            if self.terms.fields(last)?.is_some() {
                return Ok(last);
            }
        }
        let opened = self.terms.add_object(Fields::new(), false, span)?;
        self.lay_over(object, key, key_span, opened)?;
        Ok(opened)
    }

    fn last_assignment(&self, assigned: Id) -> Id {
        if let Term::Merge { later, .. } = self.terms[assigned].term { later } else { assigned }
    }

    fn lay_over(&mut self, object: Id, key: &str, key_span: &Span, later: Id) -> Outcome<()> {
        let id = match self.terms.field(object, key)? {
            Some(earlier) => self.terms.add_merge(earlier, later)?,
            None => later,
        };
        self.set(object, key, key_span, id)
    }

    fn set(&mut self, object: Id, key: &str, key_span: &Span, id: Id) -> Outcome<()> {
        self.terms.allowance.spend(key.len(), key_span)?;
        if let Some(fields) = self.terms.fields(object)? {
            Rc::make_mut(fields).insert(key.to_owned(), (key_span.clone(), id));
        }
        Ok(())
    }

    fn value(&mut self, written: &Value) -> Outcome<Id> {
        let id = self.terms.add_object(Fields::new(), false, written.span())?;
        self.define(id, written)?;
        Ok(id)
    }

    fn list_item(&mut self, written: &Value) -> Outcome<Id> {
        let id = self.terms.add_object(Fields::new(), false, written.span())?;
        let outer = std::mem::replace(&mut self.here, Scope { base: id, path: Vec::new() });
        self.depth += 1;
        self.define(id, written)?;
        self.depth -= 1;
        self.here = outer;
        Ok(id)
    }

    /// Makes `id`, so far an empty object, the term for a value. An include inside the value needs the id first.
    fn define(&mut self, id: Id, written: &Value) -> Outcome<()> {
        self.terms[id].term = match written {
            Value::Object(..) => return self.fill(id, written),
            Value::Constant(node) => Term::Constant(node.clone()),
            Value::Reference(reference) => Term::Reference(Rc::new(reference.clone()), self.scopes.clone()),
            Value::List(items, _) => {
                Term::List(Rc::new(items.iter().map(|item| self.list_item(item)).collect::<Outcome<_>>()?))
            }
            Value::Concatenation(pieces, span) => {
                self.traps.note_concatenation(pieces, span);
                let pieces = pieces.iter().map(|piece| Ok((piece.spaces.clone(), self.value(&piece.value)?)));
                Term::Concatenation(pieces.collect::<Outcome<_>>()?)
            }
        };
        Ok(())
    }

    fn include(&mut self, object: Id, include: &Include) -> Outcome<()> {
        let already_read = self.files.sources().len();
        let found = self.files.included(include)?;
        self.files.sources()[already_read..].iter().for_each(|file| self.terms.allowance.grow_for(&file.text));
        self.terms.allowance.spend(8 * VALUE_BYTES, &include.span)?;
        if found.is_empty() {
            let required = if include.required { "required " } else { "" };
            let message = format!("the {required}include {} is missing", path_of(include).display());
            let missing = if include.required { Diagnostic::error(message) } else { Diagnostic::warning(message) };
            let missing = self.files.explain(missing.at(&include.span));
            if include.required {
                return Err(missing);
            }
            self.traps.note_missing_include(include, missing, &self.here);
        }
        let inner = std::iter::once(&self.here).chain(self.scopes.iter()).cloned().collect();
        let outer = std::mem::replace(&mut self.scopes, inner);
        for written in found {
            let path = &written.span().file.path;
            if let Some(first) = self.open_files.iter().position(|open| open == path) {
                let cycle = self.open_files[first..].iter().chain([path]).map(|path| path.display().to_string());
                let message = format!("the includes form a cycle: {}", cycle.collect::<Vec<_>>().join(" -> "));
                return Err(Diagnostic::error(message).at(&include.span));
            }
            check_nesting(self.open_files.len(), &include.span)?;
            self.open_files.push(path.clone());
            self.depth -= 1;
            self.fill(object, &written)?;
            self.depth += 1;
            self.open_files.pop();
        }
        self.scopes = outer;
        Ok(())
    }
}
