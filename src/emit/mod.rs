//! Writes a plan as SQL.

pub mod duckdb;
pub mod file;
pub mod loops;
mod names;
mod periods;
pub mod script;
mod script_holes;
mod secrets;
pub mod session;
pub mod spark;
pub mod table;
