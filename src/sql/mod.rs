//! SQL as text and as trees: tokens, quoting, parsing, and what a query refers to.

pub mod fill;
pub mod foreign;
pub mod functions;
pub mod lexer;
pub mod logical;
pub mod mentions;
pub mod parser;
pub mod quote;
pub mod repeats;
pub mod statement;

/// A thread with room for DuckDB's recursion: 600 chained CTEs overflow a default stack.
pub fn deep_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(256 << 20)
}
