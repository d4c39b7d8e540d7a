//! Rows in the layouts of Spark's `show()`.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::ir::job::Stdout;

const NARROWEST: usize = 3;

/// `rows` may have one more than the limit, which shows that rows are left out.
pub fn render(names: &[String], rows: &[Vec<Option<String>>], layout: &Stdout) -> String {
    let header: Vec<String> = names.iter().map(|name| escaped(name)).collect();
    let cell = |text: &Option<String>| truncated(escaped(text.as_deref().unwrap_or("NULL")), layout.truncate);
    let cells: Vec<Vec<String>> = rows.iter().take(layout.limit).map(|row| row.iter().map(cell).collect()).collect();
    let mut text = if layout.vertical { records(&header, &cells) } else { grid(&header, &cells, layout.truncate > 0) };
    if rows.len() > layout.limit {
        let _ = writeln!(text, "only showing top {} {}", layout.limit, if layout.limit == 1 { "row" } else { "rows" });
    }
    text
}

fn grid(header: &[String], rows: &[Vec<String>], to_the_right: bool) -> String {
    let width = |column: usize| widest(rows.iter().map(|row| &row[column]).chain([&header[column]]));
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let rule: String = widths.iter().map(|&width| format!("+{}", "-".repeat(width))).chain(["+\n".into()]).collect();
    let line = |row: &[String]| -> String {
        let cell = |(text, width): (&String, &usize)| {
            let padding = " ".repeat(width - text.width());
            if to_the_right { format!("|{padding}{text}") } else { format!("|{text}{padding}") }
        };
        row.iter().zip(&widths).map(cell).chain(["|\n".into()]).collect()
    };
    [rule.clone(), line(header), rule.clone()]
        .into_iter()
        .chain(rows.iter().map(|row| line(row)))
        .chain([rule])
        .collect()
}

fn records(header: &[String], rows: &[Vec<String>]) -> String {
    let (name_width, value_width) = (widest(header.iter()), widest(rows.iter().flatten()));
    let padded = |text: &str, width: usize| format!("{text}{}", " ".repeat(width - text.width()));
    let mut text = String::from(if rows.is_empty() { "(0 rows)\n" } else { "" });
    for (number, row) in rows.iter().enumerate() {
        let title = format!("-RECORD {number}");
        let _ = writeln!(text, "{title}{}", "-".repeat((name_width + value_width + 5).saturating_sub(title.len())));
        for (name, value) in header.iter().zip(row) {
            let _ = writeln!(text, " {} | {} ", padded(name, name_width), padded(value, value_width));
        }
    }
    text
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| text.width()).fold(NARROWEST, usize::max)
}

/// Control characters would break the layout, or drive the terminal.
fn escaped(text: &str) -> String {
    super::spelled_out(text, char::is_control)
}

fn truncated(text: String, most: usize) -> String {
    match most {
        _ if most == 0 || text.chars().nth(most).is_none() => text,
        1..4 => text.chars().take(most).collect(),
        _ => text.chars().take(most - 3).chain("...".chars()).collect(),
    }
}
