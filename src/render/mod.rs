//! Shows diagnostics, tables and plans to people.

pub mod config;
pub mod diagnostics;
pub mod plan;
pub mod table;

/// The text with these characters written as escapes, such as `\n`.
fn spelled_out(text: &str, is_unsafe: fn(char) -> bool) -> String {
    let escape = |it: char| if is_unsafe(it) { it.escape_default().to_string() } else { it.to_string() };
    if text.contains(is_unsafe) { text.chars().map(escape).collect() } else { text.into() }
}
