//! The names of a result's columns, as DuckDB gives them.

use std::borrow::Cow;

use super::plan::{Confidence, Field, Name};
use crate::sql::repeats::Repeats;

impl<'a> Name<'a> {
    pub fn certain(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Known(text.into(), Confidence::Certain)
    }

    pub fn unknown() -> Self {
        Self::Unknown { except: Box::default() }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Known(text, _) = self { Some(text) } else { None }
    }

    pub fn is(&self, name: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(name))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown { .. })
    }

    /// Whether a column that the plan cannot name may have this name.
    pub fn may_be(&self, name: &str) -> bool {
        match self {
            Self::Known(..) => false,
            Self::Generated => could_be_an_expression(name),
            Self::Unknown { except } => {
                has_number_suffix(name) || !except.iter().any(|left_out| left_out.eq_ignore_ascii_case(name))
            }
        }
    }
}

/// Renames repeated names, and lowers the confidence in those that an unknown column may repeat.
///
/// The first `settled` fields are known to be settled among themselves.
pub fn settle_names(fields: &mut [Field], settled: usize) {
    let repeats = |index: usize| {
        fields[index].name.text().is_some_and(|name| fields[..index].iter().any(|earlier| earlier.name.is(name)))
    };
    if fields.len() - settled > 32 || (settled..fields.len()).any(repeats) {
        number_repeats(fields);
    }
    let Some(first_unnamed) = fields.iter().position(|field| field.name.text().is_none()) else { return };
    for index in settled.max(first_unnamed)..fields.len() {
        let (earlier, rest) = fields.split_at_mut(index);
        if let Name::Known(name, confidence @ Confidence::Certain) = &mut rest[0].name
            && earlier[first_unnamed..].iter().any(|field| field.name.may_be(name))
        {
            *confidence = Confidence::Likely;
        }
    }
}

/// Whether DuckDB may have made this name for a repeated one.
pub fn has_number_suffix(name: &str) -> bool {
    name.rsplit_once('_').is_some_and(|(_, suffix)| suffix.parse::<u32>().is_ok())
}

fn number_repeats(fields: &mut [Field]) {
    let mut repeats = Repeats::default();
    for field in fields {
        if let Name::Known(name, _) = &mut field.name
            && let Some(numbered) = repeats.rename(name)
        {
            *name = numbered.into();
        }
    }
}

fn could_be_an_expression(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_digit())
        || name.contains(|next: char| next.is_ascii_punctuation() && next != '_')
        || name.contains(' ') && name.split(' ').any(|word| word.eq_ignore_ascii_case("collate"))
        || ["null", "true", "false"].iter().any(|constant| constant.eq_ignore_ascii_case(name))
}
