//! Which edits count as changes, and how far each goes.

use serde_json::{Value as Json, json};

use crate::repository::Repository;

/// The review of each pair of stage lists, or null where there is nothing to show.
fn reviews(pairs: impl Iterator<Item = (Json, Json)>) -> Vec<Json> {
    let job = |index: usize, stages: Json| (format!("{index}.json"), json!({"stage": stages}).to_string());
    let (before, after): (Vec<_>, Vec<_>) =
        pairs.enumerate().map(|(index, (old, new))| (job(index, old), job(index, new))).unzip();
    let repository = Repository::with(&before);
    after.iter().for_each(|(path, text)| repository.write(path, text));
    let review = repository.json();
    let of = |path: &str| review["jobs"].as_array().unwrap().iter().find(|job| job["job"] == path).cloned();
    after.iter().map(|(path, _)| of(path).unwrap_or_default()).collect()
}

fn writing(sql: &str) -> Json {
    json!([{"name": "t", "sql": sql}, {"type": "file", "input": "t", "path": "out.csv"}])
}

fn messages(review: &Json) -> String {
    let effects = review["effects"].as_array().into_iter().flatten();
    effects.map(|it| it["message"].as_str().unwrap()).collect::<Vec<_>>().join("; ")
}

#[test]
fn layout_is_no_change() {
    let pairs = [
        ("select a,b from 'x.csv' where a>0", "SELECT a, /* both */ b\nFROM 'x.csv'\nWHERE (a > 0); -- done"),
        ("select a as n from 'x.csv' x where x.a != 1", "select a n from 'x.csv' as X where X.A <> 1"),
        ("from 'x.csv'", "select * from 'x.csv'"),
        ("from 'x.csv' join 'y.csv' using (a)", "from 'x.csv' INNER JOIN 'y.csv' USING (A)"),
        (
            "select sum(a), cast(b as int) as c from 'x.csv' group by all",
            "select SUM(a), CAST(b AS INT) as c from 'x.csv' GROUP BY ALL",
        ),
        (
            "select extract(year from a) as y, true as t from 'x.csv'",
            "select EXTRACT(YEAR FROM a) as y, TRUE as t from 'x.csv'",
        ),
        ("create temp table u as select 1 as n; from u", "CREATE TEMP TABLE u AS\n  SELECT 1 AS n;\nFROM u;"),
        ("pivot 'x.csv' on a using sum(b)", "PIVOT 'x.csv'\nON a\nUSING SUM(b)"),
    ];
    for (pair, review) in pairs.iter().zip(reviews(pairs.iter().map(|(old, new)| (writing(old), writing(new))))) {
        assert_eq!(review, Json::Null, "{pair:?}");
    }
}

#[test]
fn a_change_goes_as_far_as_it_can_and_no_further() {
    const ROWS: &str = "the rows of `out.csv` may change";
    const B: &str = "column `b` of `out.csv` may change";
    let cases = [
        ("select 9007199254740992 as b", "select 9007199254740993 as b", B),
        (
            "select regexp_split_to_table(s, ',') as b from 'x.csv'",
            "select regexp_split_to_table(s, ';') as b from 'x.csv'",
            ROWS,
        ),
        (
            "select split(s, ',') as a, unnest(a) as b from 'x.csv'",
            "select split(s, ';') as a, unnest(a) as b from 'x.csv'",
            ROWS,
        ),
        ("select struct_pack(A := 1) as b", "select struct_pack(a := 1) as b", ROWS),
        (
            "select * rename (a as B) from 'x.csv'",
            "select * rename (a as b) from 'x.csv'",
            "column `B` of `out.csv` is renamed to `b`; the rows of `out.csv` may change",
        ),
        ("select 1.0 as b", "select 1.00 as b", B),
        ("select 'a' as b", "select 'A' as b", B),
        ("select 'a b' as b", "select 'a  b' as b", B),
        ("select (1 + 2) * 3 as b", "select 1 + 2 * 3 as b", B),
        ("select 1 as name", "select 1 as Name", "column `name` of `out.csv` is renamed to `Name`"),
        ("select sum(a) from 'x.csv'", "select sum(A) from 'x.csv'", ROWS),
        (
            "select a from 'x.csv'",
            "select a from 'X.csv'",
            "the rows of `out.csv` may change; `X.csv` is now read; `x.csv` is no longer read",
        ),
        ("select a, c + 1 as b from 'x.csv'", "select a, c + 2 as b from 'x.csv'", B),
        (
            "select c + 1 as b, b * 2 as d from 'x.csv'",
            "select c + 2 as b, b * 2 as d from 'x.csv'",
            "columns `b` and `d` of `out.csv` may change",
        ),
        ("select distinct a, c + 1 as b from 'x.csv'", "select distinct a, c + 2 as b from 'x.csv'", ROWS),
        ("select c + 1 as b from 'x.csv' where b > 0", "select c + 2 as b from 'x.csv' where b > 0", ROWS),
        ("select c + 1 as b from 'x.csv' order by 1", "select -c as b from 'x.csv' order by 1", ROWS),
        ("select c + 1 as b from 'x.csv' order by all", "select -c as b from 'x.csv' order by all", ROWS),
        (
            "select c % 2 as b, count(*) as n from 'x.csv' group by all",
            "select c % 3 as b, count(*) as n from 'x.csv' group by all",
            ROWS,
        ),
        ("select a, min(c) as b from 'x.csv' group by 1", "select a, max(c) as b from 'x.csv' group by 1", B),
        ("select c as b from 'x.csv'", "select max(c) as b from 'x.csv'", ROWS),
        ("select a, c as b from 'x.csv'", "select a, unnest(c) as b from 'x.csv'", ROWS),
        ("select a, b from 'x.csv'", "select a from 'x.csv'", "column `b` is dropped from `out.csv`"),
        ("select a from 'x.csv'", "select a, b from 'x.csv'", "`out.csv` gains column `b`"),
        (
            "select a, b from 'x.csv'",
            "select b, a from 'x.csv'",
            "the columns of `out.csv` come in another order; the rows of `out.csv` may change",
        ),
        (
            "from 'x.csv'",
            "select * exclude (b) from 'x.csv'",
            "column `b` is dropped from `out.csv`; the rows of `out.csv` may change",
        ),
        (
            "from 'x.csv'",
            "select * rename (b as c) from 'x.csv'",
            "column `b` is dropped from `out.csv`; `out.csv` gains column `c`; the rows of `out.csv` may change",
        ),
        (
            "from 'x.csv'",
            "select a from 'x.csv'",
            "any column other than `a` is dropped from `out.csv`; the rows of `out.csv` may change",
        ),
    ];
    let reviews = reviews(cases.iter().map(|(old, new, _)| (writing(old), writing(new))));
    let wrong: Vec<_> =
        cases.iter().zip(reviews.iter().map(messages)).filter(|(case, found)| case.2 != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_check_is_weakened_by_what_it_lets_through() {
    let cases = [
        (json!({"not_null": ["a", "b"]}), json!({"not_null": ["B", "a"]}), ""),
        (json!({"not_null": "a"}), json!({"not_null": ["a", "b"]}), "is stricter"),
        (json!({"unique": "a"}), json!({"unique": [["a", "b"]]}), "is weakened: `a` may now repeat"),
        (json!({"unique": [["a", "b"]]}), json!({"unique": ["a", "b"]}), "is stricter"),
        (
            json!({"accepted_values": {"a": [1]}}),
            json!({"accepted_values": {"a": [1, 2]}}),
            "is weakened: `a` may now hold `2`",
        ),
        (json!({"where": "a > 0"}), json!({"where": "A>0"}), ""),
        (json!({"where": "a > 0"}), json!({"where": "a >= 0"}), "may be weakened: `a > 0` is no longer required"),
        (json!({"min_rows": 10}), json!({"min_rows": 9}), "is weakened: `min_rows` goes from `10` to `9`"),
        (json!({"max_rows": 10}), json!({"max_rows": 9}), "is stricter"),
    ];
    let checking = |keys: &Json| {
        let mut check = keys.clone();
        (check["type"], check["input"]) = ("assert".into(), "t".into());
        json!([{"name": "t", "sql": "from 'x.csv'"}, check])
    };
    for (case, review) in cases.iter().zip(reviews(cases.iter().map(|(old, new, _)| (checking(old), checking(new))))) {
        assert_eq!(messages(&review).trim_start_matches("the check of `t` "), case.2, "{case:?}");
    }
}

#[test]
fn a_change_passes_through_what_no_query_names() {
    let output = json!({"type": "file", "input": "last", "path": "out.csv"});
    let first = json!({"name": "first", "sql": "select 1 as n"});
    let body = json!({"stage": [{"name": "inner", "sql": "select n from first"}]});
    let jobs = [
        json!([first, {"type": "file", "input": "first", "path": "mid.csv"}, {"name": "last", "sql": "from 'mid.csv'"}, output]),
        json!([{"sql": "create macro f() as 1 + 0"}, {"name": "last", "sql": "select f() as n"}, output]),
        json!([first, {"type": "set", "input": "first"}, {"name": "last", "template": true, "sql": "select {{ n }} as m"}, output]),
        json!([first, {"name": "last", "type": "python", "input": "first", "output": "output1", "script": "pass"}, output]),
        json!([first, {"name": "rows", "sql": "from 'x.csv'"}, {"name": "last", "type": "sub_stage", "loop_input": "rows", "output": "inner", "sub_stage": body}, output]),
        json!([first, {"name": "last", "type": "sub_stage", "output": "inner", "sub_stage": body}, output]),
    ];
    let edited = |job: &Json| {
        serde_json::from_str(&job.to_string().replace("select 1 ", "select 2 ").replace("1 + 0", "2 + 0")).unwrap()
    };
    for (job, review) in jobs.iter().zip(reviews(jobs.iter().map(|job| (job.clone(), edited(job))))) {
        assert!(messages(&review).contains("of `out.csv` may change"), "{job}\n{review:#}");
    }
}
