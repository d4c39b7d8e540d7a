//! Finds where a run may tell DuckDB a CSV file's dialect, the search for which is half of opening the file.
//!
//! Does not fire inside an expression, whose text names a column, or with an option that bears on the search.

use std::ops::Range;

use super::Planner;
use crate::ir::graph::{Node, Resource};
use crate::ir::plan::CsvRead;
use crate::ir::tree::Tree;
use crate::sql::lexer::code_tokens;
use crate::sql::mentions::constant_string;

const UNRELATED_OPTIONS: &[&str] = &["header", "all_varchar", "types", "dateformat", "timestampformat", "filename"];

pub fn apply(planner: &mut Planner<'_>) {
    for id in planner.ids() {
        let (node, mut reads) = (planner.node(id), Vec::new());
        let reads_csv = node.access.reads.iter().any(|read| matches!(read, Resource::File(path) if is_one_csv(path)));
        if let Some(tree) = node.tree().filter(|_| reads_csv) {
            visit_tables(tree, &mut |table| reads.extend(csv_read(node, table)));
            reads.sort_by_key(|read| read.literal.start);
            planner.plan.csv_reads.insert(id, reads);
        }
    }
}

fn visit_tables(tree: &Tree, visit: &mut impl FnMut(&Tree)) {
    match tree.kind() {
        "BASE_TABLE" | "TABLE_FUNCTION" => visit(tree),
        _ if tree.class().is_empty() => tree.children().for_each(|child| visit_tables(child, visit)),
        _ => {}
    }
}

fn csv_read(node: &Node, table: &Tree) -> Option<CsvRead> {
    let (query, is_call) = (node.query()?, table["function"].exists());
    let path = if is_call { path_argument(&table["function"])? } else { table["table_name"].text() };
    let names_a_cte = |part: &Tree| part["key"].text().eq_ignore_ascii_case(path);
    let is_a_file = node.access.reads.contains(&Resource::File(path.into())) && !node.tree()?.any(&names_a_cte);
    let literal =
        literal_within(query.text(), table.location()?, path, is_call).filter(|_| is_a_file && is_one_csv(path))?;
    // DuckDB knows a bare path by its file's name, up to the first dot.
    let stem = path.rsplit('/').next()?.split('.').find(|part| !part.is_empty())?;
    let alias = (!is_call && !table["alias"].exists()).then(|| stem.into());
    Some(CsvRead { path: path.into(), literal, is_call, alias })
}

fn path_argument(call: &Tree) -> Option<&str> {
    let is_any = |name: &str, names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    let is_unrelated = |option: &Tree| {
        let names = [option["name"].text(), option["expression"]["left"]["column_names"][0].text()];
        names.iter().any(|name| is_any(name, UNRELATED_OPTIONS))
    };
    let (path, options) = call["arguments"].items().split_first()?;
    let reads_csv = is_any(call["function_name"].text(), &["read_csv", "read_csv_auto"]);
    constant_string(&path["expression"]).filter(|_| reads_csv && options.iter().all(is_unrelated))
}

/// A path in brackets of its own is passed over, since options cannot follow it there.
fn literal_within(sql: &str, place: Range<usize>, value: &str, is_call: bool) -> Option<Range<usize>> {
    let tokens = code_tokens(sql.get(place.clone())?);
    let at = tokens.iter().position(|token| token.is_string())?;
    let brackets = tokens[..at].iter().filter(|token| token.is("(")).count();
    let literal = tokens.get(at).filter(|_| brackets == usize::from(is_call))?;
    (literal.content()? == value).then(|| place.start + literal.start..place.start + literal.range().end)
}

fn is_one_csv(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".csv") && !path.contains(['*', '?', '[', ':', '\\', '~'])
}
