//! Blocks for a terminal.

use unicode_width::UnicodeWidthStr;

use super::blocks::{Block, Item, printable, without_backticks};
use crate::ir::job::Stdout;
use crate::render::table;

/// One long cell does not push the other rows' cells aside.
const WIDEST_ALIGNED: usize = 44;

pub fn render(blocks: &[Block]) -> String {
    let mut page = String::new();
    write_blocks(&mut page, blocks, 0);
    page
}

fn write_blocks(page: &mut String, blocks: &[Block], indent: usize) {
    for (index, block) in blocks.iter().enumerate() {
        match block {
            Block::Diagram(_) => {}
            Block::Rows { header, rows } => {
                let layout = Stdout { limit: rows.len(), truncate: WIDEST_ALIGNED, vertical: false };
                table::render(header, rows, &layout)
                    .lines()
                    .for_each(|line| write_line(page, indent, &printable(line)));
            }
            Block::Section(title, inner) | Block::Folded(title, inner) => {
                page.extend((index > 0).then_some('\n'));
                write_line(page, indent, &plain(title));
                write_blocks(page, inner, indent + 2);
            }
            Block::Paragraph(sentence) => write_line(page, indent, &printable(sentence)),
            Block::List(items) => items.iter().for_each(|item| write_item(page, indent, "- ", item)),
            Block::Numbered(items) => {
                items.iter().zip(1..).for_each(|(item, number)| write_item(page, indent, &format!("{number}. "), item))
            }
            Block::Table { rows, .. } => write_table(page, indent, rows),
            Block::Code { text, .. } => {
                text.lines().for_each(|line| write_line(page, indent, &format!("│ {}", printable(line))))
            }
        }
    }
}

fn write_item(page: &mut String, indent: usize, marker: &str, item: &Item) {
    write_line(page, indent, &format!("{marker}{}", printable(&item.line)));
    write_blocks(page, &item.details, indent + marker.len());
}

fn write_table(page: &mut String, indent: usize, rows: &[Vec<String>]) {
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
    let widest = |column: usize| {
        let widths = rows.iter().filter_map(|row| Some(row.get(column)?.width()));
        widths.filter(|&width| width <= WIDEST_ALIGNED).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(widest).collect();
    for row in &rows {
        let padded = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width()));
        write_line(page, indent, &row.iter().zip(&widths).map(padded).collect::<Vec<_>>().join("  "));
    }
}

fn write_line(page: &mut String, indent: usize, line: &str) {
    // In a CI log, a line that starts with `::` or holds `##[` is a command.
    let guard = if line.trim_start().starts_with("::") { "\\" } else { "" };
    page.extend([&" ".repeat(indent), guard, &line.trim_end().replace("##[", r"##\["), "\n"]);
}

fn plain(sentence: &str) -> String {
    printable(&without_backticks(sentence))
}
