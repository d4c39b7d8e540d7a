//! Holds both ways of running a jq stage to jq itself, on seeded documents and paths.

use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{printed, ulc};

const KEYS: [&str; 9] = ["a", "b", "id", "a b", "", "*", "1.50", "q\"'\\", "键"];

const SCALARS: &str = r#"null true false 0 -0 7 -12 9007199254740993 123456789012345678901234567890 1.5 1.10 -0.0 0.00
    2.0 100.500 0.1234567890123456789012 123456789012345678.5 0.000001 0.00000012 1e2 1.50E+3 10e-1 -2.5e-10 0e5 1e400
    "" "x" "1.10" "3e-4,]" "a,}" "null" "nan" "é\u00e9\ud83d\ude00" "\u001b\u000b\\u001B\u007f\/" "\"a\":\n" "\u0000""#;

/// Arrays whose items all have the key `a` once, or only seem to.
const NEAR_TABLES: &str = "[{\"a\":null},{\"a\":1.10}]
[{\"a\":1,\"a\"\t:2},{\"b\":3}]
[{\"a\":1,\"a\"\t:2},{\"a\":[3]}]
[{\"a\":{\"b\":1}},{\"b\":\"a\"}]
[{\"a\":1},\"a\"]
[{\"a\":1},null]
{\"b\":{\"id\":1}}";

#[test]
#[ignore = "needs ULC_NEW_JQ, a jq of 1.7 or later"]
fn paths_give_jqs_values_and_errors() {
    let jq = PathBuf::from(std::env::var_os("ULC_NEW_JQ").expect("ULC_NEW_JQ names jq 1.7 or later"));
    let seed = std::env::var("ULC_SEED").map_or(5, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let mut documents: Vec<String> = (0..400).map(|_| document(&mut random, 3, true)).collect();
    documents.extend(NEAR_TABLES.lines().map(String::from));
    let (mut values_seen, mut errors_seen) = (0, 0);
    let paths: Vec<String> = (0..40).map(|_| path(&mut random)).collect();
    for path in paths.into_iter().chain([".[].a", ".[]?.a?", ".[] | .a[]?", ".[].a.b?"].map(String::from)) {
        let (mut good, mut expected, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (document, answer) in documents.iter().zip(ask(&jq, &path, &documents)) {
            match answer {
                // SQL cannot merge the repeated keys of an object that it gives whole.
                Ok(values) if document.contains("\t:") && values.iter().any(|value| value.contains('{')) => {}
                Ok(values) => {
                    expected.extend(values.into_iter().map(|value| json!({"n": good.len(), "found": value})));
                    good.push(document.as_str());
                }
                Err(message) => failures.push((document.as_str(), message)),
            }
        }
        values_seen += expected.iter().filter(|row| row["found"] != "null").count();
        // In brackets it is no plain path. The plain one runs with no jq on PATH.
        for (expression, tools) in [(path.clone(), Path::new("/nowhere")), (format!("({path})"), jq.parent().unwrap())]
        {
            let rows = run_stage(&expression, &good, tools).unwrap_or_else(|error| panic!("{expression}: {error}"));
            for (row, wanted) in rows.iter().zip(&expected) {
                assert_eq!(row, wanted, "{expression} on {}", good[wanted["n"].as_u64().unwrap() as usize]);
            }
            assert_eq!(rows.len(), expected.len(), "{expression}");
            if let Some((document, message)) = random.choice(&failures) {
                // Versions of jq word the rest differently.
                let start = message.split(' ').take(if message.contains("index") { 5 } else { 4 });
                let error = run_stage(&expression, &[document], tools).expect_err(document);
                assert!(error.contains(&start.collect::<Vec<_>>().join(" ")), "{expression} on {document}: {error}");
                errors_seen += 1;
            }
        }
    }
    assert!(values_seen > 1000 && errors_seen > 25, "only {values_seen} values and {errors_seen} errors");
}

#[test]
#[ignore = "needs ULC_NEW_JQ, a jq of 1.7 or later"]
fn the_syntax_check_refuses_only_what_jq_does() {
    let jq = PathBuf::from(std::env::var_os("ULC_NEW_JQ").expect("ULC_NEW_JQ names jq 1.7 or later"));
    let mut random = Rng::with_seed(11);
    let mut expressions: Vec<String> = include_str!("expressions.jq").lines().map(String::from).collect();
    let written = expressions.len();
    for _ in 0..900 {
        let mut characters: Vec<char> = expressions[random.usize(..written)].chars().collect();
        let at = random.usize(..characters.len());
        match random.bool() {
            true => drop(characters.drain(at..characters.len().min(at + random.usize(1..4)))),
            false => characters.insert(at, random.choice("()[]{}|,.:;?-\"$ 1e".chars().collect::<Vec<_>>()).unwrap()),
        }
        expressions.push(characters.into_iter().collect());
    }
    expressions.retain(|expression| !expression.trim().is_empty());
    // One check reports only so many errors.
    let numbered: Vec<(usize, &String)> = expressions.iter().enumerate().collect();
    let report: String = numbered.chunks(45).map(check).collect();
    let mut refused = 0;
    for (index, expression) in expressions.iter().enumerate() {
        let is_refused = report.contains(&format!("stage `e{index}` is not valid jq"));
        if is_refused || index < written {
            let compiled = Command::new(&jq).args(["-n", &format!("empty | ({expression}\n)")]).output().unwrap();
            // A stray bracket can pair with those around it.
            let alone = Command::new(&jq).args(["-n", &format!("empty | [{expression}\n]")]).output().unwrap();
            assert_eq!(compiled.status.success() && alone.status.success(), !is_refused, "{expression}");
            refused += usize::from(is_refused);
        }
    }
    assert!(refused > 250, "only {refused} were refused");
}

fn check(expressions: &[(usize, &String)]) -> String {
    let mut stages = vec![json!({"name": "t", "sql": "select '1' as d"})];
    for (index, expression) in expressions {
        let (name, generator) = (format!("e{index}"), json!({"v": expression}));
        stages.push(
            json!({"name": name, "type": "jq", "template": false, "input": "t", "base": "d", "generator": generator}),
        );
    }
    let folder = tempfile::tempdir().unwrap();
    String::from_utf8(ulc("check", folder.path(), &json!({"stage": stages})).output().unwrap().stderr).unwrap()
}

/// For each document, jq's values as it prints them, or its error.
fn ask(jq: &Path, path: &str, documents: &[String]) -> Vec<Result<Vec<String>, String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, documents.join("\n")).unwrap();
    let answers = printed(Command::new(jq).args(["-c", &format!("try [{path} | tojson] catch .")]).arg(file.path()));
    let answer = |line| serde_json::from_str(line).map_err(|_| serde_json::from_str(line).unwrap());
    answers.lines().map(answer).collect()
}

fn run_stage(expression: &str, documents: &[&str], tools: &Path) -> Result<Vec<Json>, String> {
    let folder = tempfile::tempdir().unwrap();
    let rows = documents.iter().enumerate().map(|(n, document)| format!("{}\n", json!({"n": n, "v": document})));
    std::fs::write(folder.path().join("in.jsonl"), rows.collect::<String>()).unwrap();
    let job = json!({"stage": [
        {"name": "documents", "sql": "from read_ndjson('in.jsonl', columns = {n: 'int', v: 'text'})"},
        {"name": "asked", "type": "jq", "input": "documents", "base": "v", "generator": {"found": expression}},
        {"name": "answers", "sql": "select n, found from asked"},
        {"type": "file", "input": "answers", "path": "out.jsonl"},
    ]});
    let output = ulc("run", folder.path(), &job).env("PATH", tools).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let written = std::fs::read_to_string(folder.path().join("out.jsonl")).unwrap();
    Ok(written.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn document(random: &mut Rng, depth: usize, is_root: bool) -> String {
    let space = |random: &mut Rng| if random.u8(..8) == 0 { random.choice([" ", "\n", "\r\n "]).unwrap() } else { "" };
    let mut parts = Vec::new();
    let text = match random.u8(if is_root { 2..10 } else { 0..10 }) {
        0 if random.u8(..10) == 0 => random.choice(["NaN", "Infinity", "-Infinity"]).unwrap().into(),
        kind if kind < 3 || depth == 0 => random.choice(SCALARS.split_whitespace().collect::<Vec<_>>()).unwrap().into(),
        3..6 => {
            parts.extend((0..random.usize(..4)).map(|_| document(random, depth - 1, false)));
            format!("[{}]", parts.join(","))
        }
        _ => {
            let mut keys = Vec::new();
            for _ in 0..random.usize(..5) {
                let key = key(random);
                // A tab marks a repeated key.
                let mark = if keys.contains(&key) { "\t" } else { space(random) };
                if mark != "\t" || random.u8(..4) == 0 {
                    let spelled = if random.bool() { key.replace('键', "\\u952e") } else { key.clone() };
                    parts.push(format!("{spelled}{mark}:{}", document(random, depth - 1, false)));
                    keys.push(key);
                }
            }
            format!("{{{}}}", parts.join(","))
        }
    };
    format!("{}{text}{}", space(random), space(random))
}

fn key(random: &mut Rng) -> String {
    let among = if random.bool() { 2 } else { KEYS.len() };
    json!(KEYS[random.usize(..among)]).to_string()
}

fn path(random: &mut Rng) -> String {
    let mut path = String::new();
    for _ in 0..random.usize(..4) {
        if !path.is_empty() && random.u8(..4) == 0 {
            path += " | ";
        }
        let dot = if path.is_empty() || path.ends_with(' ') { "." } else { "" };
        path += &match random.u8(..7) {
            0 | 1 => format!("{dot}[]"),
            2 => format!("{dot}[{}]", random.i8(-3..3)),
            3 => format!("{dot}[{}]", key(random)),
            4 => format!(".{}", key(random)),
            _ => format!(".{}", KEYS[random.usize(..3)]),
        };
        path += if random.u8(..3) == 0 { "?" } else { "" };
    }
    if path.is_empty() { ".".into() } else { path }
}
