//! Values in a jq expression, or in JSON, which has the same strings.

use super::{Copied, Copier, Item};
use crate::diagnostic::Diagnostic;
use crate::ir::template::{Insert, Template, Text};

pub fn jq(template: &Template) -> Result<Text, Diagnostic> {
    let mut copier = Copier::new(template)?;
    while copier.peek().is_some() {
        code(&mut copier)?;
    }
    Ok(template.with_value(copier.written))
}

/// Copies up to an unmatched `)`.
fn code(copier: &mut Copier<'_>) -> Copied {
    copier.descend()?;
    while let Some(item) = copier.next() {
        match item {
            Item::Code(')') => break,
            Item::Code('(') => code(copier)?,
            Item::Code('"') => string(copier)?,
            Item::Code('#') => copier.comment(),
            Item::Code(_) => {}
            Item::Value(insert) => bare(copier, insert)?,
        }
    }
    copier.depth -= 1;
    Ok(())
}

fn string(copier: &mut Copier<'_>) -> Copied {
    while let Some(item) = copier.next() {
        match item {
            Item::Code('"') => break,
            Item::Code('\\') if copier.eat("(") => code(copier)?,
            Item::Code('\\') => copier.escaped()?,
            Item::Code(_) => {}
            Item::Value(insert) => {
                let quoted = serde_json::Value::from(copier.text_of(insert)?).to_string();
                copier.written += &quoted[1..quoted.len() - 1];
            }
        }
    }
    Ok(())
}

fn bare(copier: &mut Copier<'_>, insert: &Insert) -> Copied {
    let text = insert.text();
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
    };
    // After a dot a name can only be a key.
    let is_key = copier.written.ends_with('.') && !insert.is_null() && text.split('.').all(is_name);
    let code = if is_key || insert.is_hole() { text } else { copier.json_of(insert)? };
    copier.written += &code;
    Ok(())
}
