//! Values in a Python script.

use super::{Copied, Copier, Item};
use crate::diagnostic::Diagnostic;
use crate::ir::template::{Insert, Template, Text};

pub fn python(template: &Template) -> Result<Text, Diagnostic> {
    let mut copier = Copier::new(template)?;
    if !copier.has_values() {
        return Ok(template.plain());
    }
    code(&mut copier, false)?;
    Ok(template.with_value(copier.written))
}

struct Literal {
    prefix: String,
    quote: &'static str,
    /// Inside an f-string's braces, where Python before 3.12 allows no backslash.
    in_field: bool,
}

/// Copies code to its end or, in an f-string's field, past the closing brace.
fn code(copier: &mut Copier<'_>, in_field: bool) -> Copied {
    copier.descend()?;
    let mut brackets = 0;
    loop {
        if let Some(quote) = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| copier.sees(quote)) {
            let prefix = string_prefix(&copier.written);
            copier.eat(quote);
            string(copier, &Literal { prefix, quote, in_field })?;
            continue;
        }
        match copier.next() {
            None => break,
            Some(Item::Code('}')) if in_field && brackets == 0 => break,
            Some(Item::Code(':')) if in_field && brackets == 0 => {
                format_specification(copier)?;
                break;
            }
            Some(Item::Code('(' | '[' | '{')) => brackets += 1,
            Some(Item::Code(')' | ']' | '}')) => brackets -= 1,
            Some(Item::Code('#')) => copier.comment(),
            Some(Item::Code(_)) => {}
            Some(Item::Value(insert)) => bare(copier, insert, in_field)?,
        }
    }
    copier.depth -= 1;
    Ok(())
}

/// The `r`, `f`, `t` and `b` that the code ends with, unless they end a keyword such as `if`.
fn string_prefix(code: &str) -> String {
    let word = code[code.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len()..].to_lowercase();
    if word.len() <= 2 && word.chars().all(|letter| "rftbu".contains(letter)) { word } else { String::new() }
}

fn string(copier: &mut Copier<'_>, literal: &Literal) -> Copied {
    let (is_raw, has_fields) = (literal.prefix.contains('r'), literal.prefix.contains(['f', 't']));
    while !copier.eat(literal.quote)
        && let Some(item) = copier.next()
    {
        match item {
            Item::Code('\\') if has_fields && copier.sees("{") => {}
            Item::Code('\\') if !is_raw && copier.eat("N{") => {}
            // In a raw string the backslash is text, as in a Windows path or a pattern.
            Item::Code('\\') if is_raw && matches!(copier.peek(), Some(Item::Value(_))) => {}
            Item::Code('\\') => copier.escaped()?,
            Item::Code('{') if has_fields && !copier.eat("{") => code(copier, true)?,
            Item::Code(_) => {}
            Item::Value(insert) => in_string(copier, insert, literal)?,
        }
    }
    Ok(())
}

fn format_specification(copier: &mut Copier<'_>) -> Copied {
    while let Some(item) = copier.next() {
        match item {
            Item::Code('}') => break,
            Item::Code('{') => code(copier, true)?,
            Item::Code(_) => {}
            Item::Value(insert) => {
                let text = without_escapes(copier, insert, copier.text_of(insert)?)?;
                copier.written += &text;
            }
        }
    }
    Ok(())
}

fn in_string(copier: &mut Copier<'_>, insert: &Insert, Literal { prefix, quote, in_field }: &Literal) -> Copied {
    let text = copier.text_of(insert)?;
    let escaped = escape(&text, prefix.contains('b'));
    let follows_a_backslash = (copier.written.len() - copier.written.trim_end_matches('\\').len()) % 2 == 1;
    let follows_a_quote = quote.len() == 3 && copier.written.ends_with(&quote[..1]) && !copier.written.ends_with(quote);
    let code = if insert.is_hole() {
        text
    } else if *in_field {
        without_escapes(copier, insert, text)?
    } else if !text.is_empty() && (escaped == text || !prefix.contains('r')) {
        escaped
    } else if follows_a_backslash || follows_a_quote {
        return Err(copier.not_data(insert, "it follows a backslash or a quote that the string needs"));
    } else {
        // A raw string has no escapes, and an empty value could join two quotes. Python joins adjacent literals.
        let bytes = if prefix.contains('b') { "b" } else { "" };
        let reopened = format!("{quote} {bytes}'{escaped}' {prefix}{quote}");
        if text.is_empty() && quote.len() == 1 { String::new() } else { reopened }
    };
    copier.written += &code;
    Ok(())
}

fn without_escapes(copier: &Copier<'_>, insert: &Insert, text: String) -> Result<String, Diagnostic> {
    if escape(&text, false) == text {
        return Ok(text);
    }
    let problem = copier.not_data(insert, "it is inside an f-string's braces, and has a quote, brace or backslash");
    Err(problem.hint("assign it to a variable first"))
}

fn bare(copier: &mut Copier<'_>, insert: &Insert, in_field: bool) -> Copied {
    let text = insert.text();
    let code = if insert.is_hole() || ["True", "False", "None"].contains(&text.as_str()) {
        text
    } else {
        let literal = from_json(&copier.json_of(insert)?);
        // Brackets keep a sign away from `**`, and a quote away from whatever is before it.
        if literal.starts_with(['-', '\'']) { format!("({literal})") } else { literal }
    };
    let code = if in_field { without_escapes(copier, insert, code)? } else { code };
    copier.written += &code;
    Ok(())
}

/// Valid JSON as a Python literal, with every digit of its numbers.
fn from_json(json: &str) -> String {
    let (mut literal, mut rest) = (String::new(), json);
    loop {
        let (plain, from_quote) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        let plain = plain.replace("true", "True").replace("false", "False").replace("null", "None");
        literal += &plain.replace(['\n', '\r'], " ");
        let mut strings = serde_json::Deserializer::from_str(from_quote).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { return literal };
        literal += &format!("'{}'", escape(&text, false));
        rest = &from_quote[strings.byte_offset()..];
    }
}

/// What stands for the text in any string that is not raw.
fn escape(text: &str, as_bytes: bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii_control() || "\\'\"{}".contains(character) || as_bytes && !character.is_ascii() {
            escaped.extend(character.to_string().bytes().map(|byte| format!("\\x{byte:02x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
