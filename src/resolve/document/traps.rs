//! Valid HOCON that would silently drop stages from a job.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::evaluate::Lookup;
use super::terms::{Scope, Terms};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::document::Node;
use crate::syntax::hocon::{Include, Piece};

const STAGE_LISTS: [&str; 3] = ["stage", "on_failure", "finally"];

type Place = (PathBuf, std::ops::Range<usize>);

#[derive(Default)]
pub struct Traps {
    /// Concatenations of objects that are written out, each with where its second one starts.
    side_by_side: HashMap<Place, Span>,
    missing: Vec<(Diagnostic, Scope)>,
    places_of_missing: HashSet<Place>,
}

impl Traps {
    pub fn note_concatenation(&mut self, pieces: &[Piece], span: &Span) {
        if let Some(second) = pieces.iter().filter(|piece| piece.value.is_object()).nth(1) {
            self.side_by_side.insert(place(span), second.value.span().clone());
        }
    }

    pub fn note_missing_include(&mut self, include: &Include, warning: Diagnostic, within: &Scope) {
        if self.places_of_missing.insert(place(&include.span)) {
            self.missing.push((warning, within.clone()));
        }
    }

    /// Errors for the missing includes that leave a sub-job with no stages, and warnings for the others.
    pub fn missing_includes(&mut self, terms: &mut Terms, warnings: &mut Vec<Diagnostic>) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (warning, within) in self.missing.drain(..) {
            if within.path.last().is_some_and(|key| key == "sub_stage")
                && matches!(terms.look_up(&within, &["stage".to_owned()]), Ok(Lookup::Missing))
            {
                let error = Diagnostic::error(format!("{}, so the sub-job is empty", warning.message));
                errors.push(Diagnostic { span: warning.span, ..error });
            } else {
                warnings.push(warning.hint("it is skipped"));
            }
        }
        errors
    }

    /// Errors for the stages of a job, and of its sub-jobs, that are two objects merged into one.
    pub fn merged_stages(&mut self, job: &Node) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        if self.side_by_side.is_empty() {
            return errors;
        }
        for stage in STAGE_LISTS.iter().filter_map(|list| job.get(list)).flat_map(Node::items) {
            if let Some(second) = self.side_by_side.remove(&place(&stage.span)) {
                let error = Diagnostic::error("HOCON would merge these two stages into one").at(&second);
                errors.push(error.hint("put a comma before this stage"));
            }
            errors.extend(stage.get("sub_stage").map(|sub_job| self.merged_stages(sub_job)).unwrap_or_default());
        }
        errors
    }
}

fn place(span: &Span) -> Place {
    (span.file.path.clone(), span.range())
}
