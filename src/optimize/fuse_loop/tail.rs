//! Takes the ORDER BY and LIMIT off a query, to apply them to its result.

use crate::ir::graph::Query;
use crate::ir::tree::Tree;
use crate::sql::lexer::find_clause;

/// Where the query ends without its ORDER BY and LIMIT, which are written to `tail` in terms of its result.
pub fn split_tail(query: &Query, select: &Tree, tail: &mut String) -> Option<usize> {
    let sql = query.text();
    let start_of = |words: &[&str]| find_clause(sql, words).map(|word| word.start);
    let (order, limit) = (start_of(&["order"]), start_of(&["limit", "offset", "fetch"]));
    let modifier = |kind: &str| select["modifiers"].items().iter().find(|modifier| modifier.kind() == kind);
    (order.is_some() == modifier("ORDER_MODIFIER").is_some()
        && limit.is_some() == modifier("LIMIT_MODIFIER").is_some())
    .then_some(())?;
    if let Some(modifier) = modifier("ORDER_MODIFIER") {
        let keys: Vec<String> =
            modifier["orders"].items().iter().map(|order| order_key(select, order)).collect::<Option<_>>()?;
        *tail = format!(" ORDER BY {}", keys.join(", "));
    }
    if let Some(limit) = limit {
        modifier("LIMIT_MODIFIER")?
            .children()
            .all(|it| it.class().is_empty() || it["literal"]["kind"].text() == "INTEGER")
            .then_some(())?;
        *tail += &format!(" {}", &sql[limit..]);
    }
    Some(order.or(limit).unwrap_or(sql.len()))
}

fn order_key(select: &Tree, order: &Tree) -> Option<String> {
    let (items, key) = (select["select_list"].items(), &order["expression"]);
    let is_alias = |item: &Tree| matches!(key["column_names"].texts()[..], [name] if item["alias"].text().eq_ignore_ascii_case(name));
    let position =
        || items.iter().position(is_alias).or_else(|| items.iter().position(|item| Tree::is_same(item, key)));
    let column = match key.class() {
        "STAR" => "ALL".into(),
        "CONSTANT" => key["literal"]["text"].text().parse::<u32>().ok()?.to_string(),
        _ if items.iter().any(|item| item.any(&|part| part.class() == "STAR")) => return None,
        _ => (position()? + 1).to_string(),
    };
    let direction = match order.kind() {
        "DESCENDING" => " DESC",
        "ASCENDING" => " ASC",
        _ => "",
    };
    let nulls = match order["null_order"].text() {
        "NULLS FIRST" | "NULLS_FIRST" => " NULLS FIRST",
        "NULLS LAST" | "NULLS_LAST" => " NULLS LAST",
        _ => "",
    };
    Some(format!("{column}{direction}{nulls}"))
}
