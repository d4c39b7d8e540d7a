//! Maps a place in rendered text back to its source.
//!
//! Escapes, indentation and templates all move text about. Aligning the words of the two, only when there is
//! something to report, spares every pass from carrying a source map.

use std::ops::Range;

use similar::{Algorithm, DiffOp};

/// With this many words more on one side, a diff could take seconds, and the whole span is reported instead.
const MOST_WORDS: usize = 20_000;

pub fn word_at(source: &str, derived: &str, offset: usize) -> Option<Range<usize>> {
    let (source_words, derived_words) = (words(source), words(derived));
    if source_words.len().abs_diff(derived_words.len()) > MOST_WORDS {
        return None;
    }
    let last = derived_words.len().checked_sub(1)?;
    let wanted = derived_words.partition_point(|word| word.end <= offset).min(last);
    let old: Vec<&str> = source_words.iter().map(|word| &source[word.clone()]).collect();
    let new: Vec<&str> = derived_words.iter().map(|word| &derived[word.clone()]).collect();
    let changes = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    let change = changes.iter().find(|change| change.new_range().contains(&wanted))?;
    let index = match change {
        DiffOp::Equal { old_index, new_index, .. } => old_index + wanted - new_index,
        // Text that a template repeated has no counterpart in line, but the same word may stand elsewhere.
        _ => old.iter().position(|word| word.len() > 1 && *word == new[wanted]).unwrap_or(change.old_range().start),
    };
    source_words.get(index).or(source_words.last()).cloned()
}

fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    let (mut in_word, mut escaped) = (false, false);
    for (at, character) in text.char_indices() {
        let end = at + character.len_utf8();
        let is_letter = !escaped && (character.is_alphanumeric() || character == '_');
        match words.last_mut() {
            Some(word) if in_word && is_letter => word.end = end,
            _ if character.is_whitespace() => {}
            _ => words.push(at..end),
        }
        (in_word, escaped) = (is_letter, character == '\\');
    }
    words
}
