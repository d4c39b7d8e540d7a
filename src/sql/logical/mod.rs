//! The logical plan of a query, and its join rules.
//!
//! A plan is built from parse trees alone. Where a file's columns would be needed it says that they are unknown, and
//! SQL that it does not model is one opaque query. It explains and checks the author's SQL, and never replaces it.

mod display;
mod expression;
mod from_clause;
mod functions;
mod join_tree;
mod keys;
mod names;
mod nulls;
mod plan;
mod planner;
pub mod rules;
mod scope;
mod select;
mod set_operation;
mod star;

pub use display::Printer;
pub use functions::unnests;
pub use join_tree::{Join, JoinKind, JoinStyle, JoinTree, Predicate, RelationSet};
pub use plan::{
    Column, Confidence, Expression, Field, Key, MissingColumn, Name, Pick, Plan, Query, QueryId, Read, Relation,
    RelationId, Selection, Traits, Value,
};
pub use planner::Planner;
