//! What keys a stage type takes. Unknown-key errors and the JSON Schema both come from these tables.

use super::fields::Fields;
use crate::ir::job::Kind;

pub struct StageType {
    pub name: &'static str,
    pub help: &'static str,
    pub keys: &'static [Key],
    /// Gives `None` only after reporting an error through the fields, or while the stage waits for a value.
    pub lower: fn(&mut Fields<'_>) -> Option<Kind>,
}

pub struct Key {
    /// Dotted where it is nested, as in `jdbc.fetchsize`.
    pub name: &'static str,
    pub shape: KeyShape,
    pub required: bool,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum KeyShape {
    Text,
    /// A list, or one value.
    Texts,
    Flag,
    Count,
    Duration,
    Choice(&'static [&'static str]),
    /// A map with keys of the author's choice.
    Map,
    Any,
}

impl Key {
    pub const fn optional(name: &'static str, shape: KeyShape, help: &'static str) -> Self {
        Self { name, shape, required: false, help }
    }

    pub const fn required(name: &'static str, shape: KeyShape, help: &'static str) -> Self {
        Self { name, shape, required: true, help }
    }
}
