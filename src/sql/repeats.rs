//! Numbers repeated column names as DuckDB does in a subquery: `a, a, a` become `a, a_1, a_2`.

use std::collections::HashMap;

#[derive(Default)]
pub struct Repeats {
    /// For each name so far, in lower case, the first number that may still be free.
    next_suffix: HashMap<String, usize>,
}

impl Repeats {
    /// The next column's new name, if an earlier column has its own.
    pub fn rename(&mut self, name: &str) -> Option<String> {
        let base = name.to_ascii_lowercase();
        let Some(&first) = self.next_suffix.get(&base) else {
            self.next_suffix.insert(base, 1);
            return None;
        };
        let suffix = (first..).find(|suffix| !self.next_suffix.contains_key(&format!("{base}_{suffix}")))?;
        self.next_suffix.insert(format!("{base}_{suffix}"), 1);
        self.next_suffix.insert(base, suffix);
        Some(format!("{name}_{suffix}"))
    }
}

pub fn distinct_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut repeats = Repeats::default();
    names.into_iter().map(|name| repeats.rename(name).unwrap_or_else(|| name.into())).collect()
}
