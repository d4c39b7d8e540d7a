//! Whole jobs through the program. Jobs are joined into one where they can be, to share a launch.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;
use ulc::execute::engine::Engine;

use crate::engines::QUICK_START;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

struct Folder(TempDir);

#[test]
#[ignore = "needs Spark"]
fn tpch_the_workloads_and_the_examples_give_the_same_rows() {
    let data = tempfile::tempdir().unwrap();
    let generate =
        Command::new("tpchgen-cli").args(["parquet", "-s", "0.01", "--output-dir"]).arg(data.path()).output();
    assert!(generate.unwrap().status.success());
    let at = data.path().display();
    for text in ["orders.csv", "orders.jsonl"] {
        Engine::open().unwrap().run(&format!("copy (from '{at}/orders.parquet') to '{at}/{text}'")).unwrap();
    }
    let mut jobs = vec![include_str!("tpch.yaml").to_string(), chain(300, "select id, v + 1 as v from LAST")];
    jobs.push(chain(7, "select id, (a.v + b.v) % 1000 as v from LAST a join LAST b using (id)"));
    for workload in fs::read_dir(format!("{PROJECT}/benches/workloads")).unwrap() {
        let text = fs::read_to_string(workload.unwrap().path()).unwrap();
        jobs.push(
            text.replace("{{ text }}", "{{ data }}")
                .replace("from orders order by 1", "from orders order by 1 limit 5"),
        );
    }
    let run = |engine: &[&str]| {
        let folder = Folder::new();
        std::os::unix::fs::symlink(format!("{PROJECT}/examples"), folder.0.path().join("examples")).unwrap();
        let mut paths = Vec::from(
            ["daily-sales", "checked-load", "models", "monthly-reports"].map(|it| format!("examples/{it}/job.yaml")),
        );
        for (number, job) in jobs.iter().enumerate() {
            paths.push(format!("job{number}.yaml"));
            folder.write(&format!("job{number}.yaml"), &job.replace("out/", &format!("out/{number}/")));
        }
        let stages: String = paths.iter().map(|path| format!("  - {{type: sub_stage, sub_stage: {path}}}\n")).collect();
        folder.write("all.yaml", &format!("stage:\n{stages}"));
        let printed = succeeded(&folder.ulc(&[&["run", "all.yaml", "-i", &format!("data={at}")], engine].concat()));
        (printed, folder.outputs(true))
    };
    let ((expected_text, expected), (text, found)) = (run(&[]), run(&on_spark("local[2]")));
    assert_eq!(text, expected_text);
    assert!(expected.len() > 50 && expected.keys().eq(found.keys()));
    let differing: Vec<_> = expected.keys().filter(|file| expected[*file] != found[*file]).collect();
    assert!(differing.is_empty(), "{differing:?}");
}

#[test]
#[ignore = "needs Spark"]
fn every_kind_of_stage_works_with_separate_executors() {
    let run = |engine: &[&str]| {
        let folder = Folder::new();
        folder.write("job.yaml", include_str!("features.yaml"));
        let output = folder.ulc(&[&["run", "job.yaml", "--quiet"], engine].concat());
        assert_eq!(folder.names(""), ["job.yaml", "out", "tmp"]);
        assert_eq!(folder.names("tmp"), [""; 0]);
        (succeeded(&output), String::from_utf8(output.stderr).unwrap(), folder.outputs(false))
    };
    assert_eq!(run(&on_spark("local-cluster[2,1,1024]")), run(&[]));
}

#[test]
#[ignore = "needs Spark, PG_URL and PG_JAR"]
fn spark_reads_postgresql_itself_where_the_rows_are_the_same() {
    let [url, jar] = ["PG_URL", "PG_JAR"].map(|name| std::env::var(name).unwrap());
    let run = |engine: &[&str]| {
        let folder = Folder::new();
        folder.write("job.yaml", include_str!("databases.yaml"));
        let output = folder.ulc(&[&["run", "job.yaml", "--verbose", "-i", &format!("url={url}")], engine].concat());
        (failed(&output, 0), folder.outputs(false))
    };
    let class_path = format!("spark.jars={jar}");
    let (log, found) = run(&[&on_spark("local[2]")[..], &["--conf", &class_path]].concat());
    assert_eq!(found, run(&[]).1);
    assert_eq!(found.len(), 6);
    let by_spark = log.lines().filter_map(|line| line.strip_prefix("the engine read ")?.split(' ').next());
    assert_eq!(by_spark.collect::<Vec<_>>(), ["typed", "sales", "sorted"], "{log}");
    assert!(log.contains("ulc reads ancient itself"), "{log}");
}

#[test]
#[ignore = "needs Spark"]
fn a_failure_names_its_stage_and_keeps_the_old_file() {
    let folder = Folder::new();
    folder.write("kept.csv", "old\n");
    folder.write(
        "job.yaml",
        "stage:
  - {name: texts, sql: \"select 'x' || range as t from range(3)\"}
  - {name: numbers, sql: 'select t::int as n from texts'}
  - {name: doubled, sql: 'select n * 2 as n from numbers'}
  - {type: file, input: doubled, path: kept.csv}
finally:
  - {name: endless, sql: 'select sum(range % 7) from range(1000000000000000)'}
  - {type: stdout, input: endless, timeout: 1s}",
    );
    let errors = failed(&folder.ulc(&[&["run", "job.yaml"], &on_spark("local[1]")[..]].concat()), 1);
    assert!(errors.contains("stage `numbers` failed") && errors.contains("job.yaml:3:"), "{errors}");
    assert!(errors.contains("Could not convert x0") && errors.contains("timeout of 1s"), "{errors}");
    assert_eq!(fs::read_to_string(folder.0.path().join("kept.csv")).unwrap(), "old\n");
}

#[test]
#[ignore = "needs Spark"]
fn a_compiled_script_runs_on_spark_sql() {
    let folder = Folder::new();
    folder.write("in.csv", "k,v\na;b,1\na;b,2\nit's,\n");
    folder.write(
        "job.yaml",
        "stage:
  - {name: sums, sql: \"select k, sum(v) as total from 'in.csv' where k <> '${x}'';' group by all\"}
  - {type: assert, input: sums, unique: k}
  - {type: file, input: sums, path: out/sums.parquet}
  - {type: stdout, input: sums}
  - {type: assert, input: sums, not_null: total}
  - {type: file, input: sums, path: out/never.csv}",
    );
    let script = succeeded(&folder.ulc(&["compile", "job.yaml", "--target", "spark"]));
    assert!(script.contains("-- cached: "), "{script}");
    folder.write("job.sql", &script);
    let mut spark_sql = Command::new(format!("{}/bin/spark-sql", std::env::var("SPARK_HOME").unwrap()));
    let settings =
        ["spark.ui.enabled=false", "spark.sql.catalogImplementation=in-memory"].into_iter().chain(QUICK_START);
    spark_sql.args(settings.flat_map(|it| ["--conf", it])).args(["--master", "local[1]", "-f", "job.sql"]);
    let output = spark_sql.current_dir(folder.0.path()).output().unwrap();
    assert!(failed(&output, 1).contains("not_null: total (1)"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("a;b\t3"));
    let written = format!("from '{}/out/sums.parquet/*.parquet' order by k", folder.0.path().display());
    let text = |text: &str| Some(text.to_string());
    assert_eq!(Engine::open().unwrap().texts(&written).unwrap().1, [[text("a;b"), text("3")], [text("it's"), None]]);
    assert_eq!(folder.names("out"), ["sums.parquet"]);
}

#[test]
fn every_refusal_is_listed_at_its_place_before_any_effect() {
    let folder = Folder::new();
    folder.write(
        "job.yaml",
        "stage:
  - {type: file, content: early, path: early.txt}
  - {name: a, sql: 'select hash(1) as h, kurtosis(1) as k'}
  - {name: b, sql: 'select h, 1::float::varchar, k::float::varchar from a'}
  - {name: c, sql: \"select gamma(x) from 'absent.csv'\"}
  - {name: d, sql: 'select hash(2)', spark_sql: 'select 1'}
  - {sql: 'create macro one() as 1'}
  - {type: stdout, input: b}
  - {type: stdout, input: c}
  - {type: stdout, input: d}",
    );
    for command in
        [["check", "job.yaml", "--target"], ["compile", "job.yaml", "--target"], ["run", "job.yaml", "--engine"]]
    {
        let errors = failed(&folder.ulc(&[&command[..], &["spark"]].concat()), 2);
        let places: Vec<&str> = errors.split_whitespace().filter_map(|word| word.strip_prefix("job.yaml:")).collect();
        assert_eq!(places, ["3:28", "3:42", "4:50", "5:28", "7:12"], "{errors}");
        assert!(errors.contains("spark_sql"));
    }
    assert_eq!(folder.names(""), ["job.yaml", "tmp"]);
}

#[test]
fn without_data_check_warns_and_the_script_stops_at_once() {
    let folder = Folder::new();
    folder.write("job.yaml", "stage: [{name: a, sql: \"from 'absent.csv'\"}, {type: stdout, input: a}]");
    assert!(
        failed(&folder.ulc(&["check", "job.yaml", "--target", "spark"]), 0).contains("no file matches `absent.csv`")
    );
    assert!(succeeded(&folder.ulc(&["compile", "job.yaml", "--target", "spark"])).contains("SELECT raise_error("));
}

#[test]
#[ignore = "needs Spark"]
fn a_missing_spark_or_java_says_what_to_install() {
    let folder = Folder::new();
    folder.write("job.yaml", "stage: [{name: a, sql: select 1}, {type: stdout, input: a}]");
    for (variable, advice) in [("SPARK_HOME", "pip install pyspark"), ("JAVA_HOME", "needs Java 17")] {
        let output = folder.command(&["run", "job.yaml", "--engine", "spark"]).env(variable, folder.0.path()).output();
        assert!(failed(&output.unwrap(), 1).contains(advice));
    }
}

fn chain(length: usize, step: &str) -> String {
    let stage = |at: usize| format!("  - {{name: s{at}, sql: '{}'}}\n", step.replace("LAST", &format!("s{}", at - 1)));
    let (first, steps) =
        ("select range as id, range % 7 as v from range(100)", (1..=length).map(stage).collect::<String>());
    format!(
        "stage:\n  - {{name: s0, sql: '{first}'}}\n{steps}  - {{type: file, input: s{length}, path: out/last.csv}}\n"
    )
}

fn on_spark(master: &str) -> Vec<&str> {
    ["--engine", "spark", "--master", master]
        .into_iter()
        .chain(QUICK_START[..2].iter().flat_map(|it| ["--conf", it]))
        .collect()
}

fn succeeded(output: &Output) -> String {
    failed(output, 0);
    String::from_utf8_lossy(&output.stdout).into()
}

fn failed(output: &Output, code: i32) -> String {
    let errors = String::from_utf8_lossy(&output.stderr).into();
    assert_eq!(output.status.code(), Some(code), "{errors}");
    errors
}

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        Self(folder)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ulc"));
        command.args(arguments).current_dir(self.0.path()).env("TMPDIR", self.0.path().join("tmp"));
        command
    }

    fn ulc(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(folder)).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The types and rows of each file under `out`, with doubles cut to twelve digits.
    fn outputs(&self, in_any_order: bool) -> BTreeMap<String, Vec<String>> {
        let (engine, root) = (Engine::open().unwrap(), self.0.path());
        let read = |file: &Path| {
            let query = format!("from '{}'", file.display());
            let columns = engine.describe(&query).unwrap();
            let cell = |(text, column): (Option<String>, &ulc::execute::engine::Column)| match text {
                Some(text) if column.sql_type == "DOUBLE" => format!("{:.11e}|", text.parse::<f64>().unwrap()),
                text => format!("{text:?}|"),
            };
            let rows = engine.texts(&query).unwrap().1.into_iter();
            let mut rows: Vec<String> = rows.map(|row| row.into_iter().zip(&columns).map(cell).collect()).collect();
            if in_any_order {
                rows.sort();
            }
            rows.push(format!("{columns:?}"));
            (file.strip_prefix(root).unwrap().display().to_string(), rows)
        };
        let files = glob::glob(&format!("{}/out/**/*", root.display())).unwrap().flatten();
        files.filter(|file| file.is_file()).map(|file| read(&file)).collect()
    }
}
