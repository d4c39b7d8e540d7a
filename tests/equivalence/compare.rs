//! Runs a job in each of the three ways, and compares what they wrote.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const DATA: &str = "
    create table facts as select i as id, nullif(i * 7 % 9, 4) as k, ['a', 'b', 'B', 'O''x', null, '3'][i * 5 % 6 + 1] as tag,
        case when i % 11 > 0 then date '2024-01-01' + (i * 3 % 10)::int end as day, nullif(i * 13 % 17, 3) as amount,
        case when i < 40 then i::text else 'n/a' end as raw
    from (select range * 37 % 60 as i from range(60));
    create table dims as select nullif(i % 7, 5) as k, ['b', 'a', null, 'z'][i % 4 + 1] as tag,
        date '2024-01-03' + i::int as since from range(10) t(i);
    copy facts to 'facts.csv'; copy facts to 'facts.parquet'; copy dims to 'dims.csv'; copy dims to 'dims.parquet';";

pub struct Bench {
    folder: TempDir,
}

pub enum Verdict {
    Same { with_script: bool },
    FailsUnoptimized(String),
    Different(String),
}

/// For each file, its columns with their types, and then its rows.
type Files = BTreeMap<String, Vec<String>>;

impl Bench {
    pub fn new() -> Self {
        let bench = Self { folder: TempDir::new().unwrap() };
        assert!(duckdb(&bench.empty("data"), &["-c", DATA]).status.success());
        bench
    }

    pub fn compare(&self, job: &str) -> Verdict {
        fs::write(self.folder.path().join("job.yaml"), job).unwrap();
        let [plain, optimized, script] = ["plain", "optimized", "script"].map(|name| self.empty(name));
        let reference = ulc(&plain, &["run", "../job.yaml", "--no-optimize"]);
        match reference.status.code() {
            Some(0) => {}
            Some(1) => return Verdict::FailsUnoptimized(error_of(&reference)),
            _ => return Verdict::Different(format!("a valid job was refused: {}", error_of(&reference))),
        }
        let expected = written(&plain);
        let check = |way: &str, output: &Output, folder: &Path| match output.status.success() {
            true => difference(&expected, &written(folder)).map(|difference| format!("{way}: {difference}")),
            false => Some(format!("{way} failed: {}", error_of(output))),
        };
        let run = ulc(&optimized, &["run", "../job.yaml", "--verbose"]);
        // A run survives a rule that writes broken SQL, by going on without it.
        let log = String::from_utf8_lossy(&run.stderr);
        if let Some(line) = log.lines().find(|line| line.contains("Parser Error")) {
            return Verdict::Different(format!("a rule wrote SQL that does not parse: {line}"));
        }
        let compiled = ulc(&script, &["compile", "../job.yaml", "-o", "job.sql"]);
        let with_script = !String::from_utf8_lossy(&compiled.stderr).contains("ulc run");
        let found = check("the optimized run", &run, &optimized)
            .or_else(|| (run.stdout != reference.stdout).then(|| "the optimized run printed other tables".into()))
            .or_else(|| (!compiled.status.success()).then(|| format!("compile failed: {}", error_of(&compiled))))
            .or_else(|| with_script.then(|| check("the script", &duckdb(&script, &["-f", "job.sql"]), &script))?);
        found.map_or(Verdict::Same { with_script }, Verdict::Different)
    }

    fn empty(&self, name: &str) -> PathBuf {
        let folder = self.folder.path().join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir(&folder).unwrap();
        folder
    }
}

fn ulc(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_ulc")).args(arguments).current_dir(folder).output().unwrap()
}

fn duckdb(folder: &Path, arguments: &[&str]) -> Output {
    let offline = ["-cmd", "set autoinstall_known_extensions = false"];
    Command::new("duckdb").args(offline).args(arguments).current_dir(folder).output().expect("needs duckdb on PATH")
}

fn error_of(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let from_the_error =
        text.lines().skip_while(|line| !line.to_lowercase().contains("error") && !line.contains("panicked"));
    from_the_error.take(2).collect::<Vec<_>>().join(" ")
}

fn written(folder: &Path) -> Files {
    let out = folder.join("out");
    let names = fs::read_dir(&out).into_iter().flatten().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let dump = |name: String| {
        let order = if name.starts_with("ordered") { "" } else { "order by all" };
        format!(
            "select '{name}', string_agg(column_name || ' ' || column_type, ', ') from (describe '{name}');
             select '{name}', whole::text from '{name}' whole {order};"
        )
    };
    fs::write(folder.join("dump.sql"), names.map(dump).collect::<String>()).unwrap();
    let output = duckdb(&out, &["-list", "-noheader", "-f", "../dump.sql"]);
    assert!(output.status.success(), "{}", error_of(&output));
    let mut files = Files::new();
    for (name, line) in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once('|')) {
        files.entry(name.into()).or_default().push(line.into());
    }
    assert!(!files.is_empty(), "every job writes a file");
    files
}

fn difference(expected: &Files, actual: &Files) -> Option<String> {
    if !expected.keys().eq(actual.keys()) {
        return Some(format!("wrote {:?} in place of {:?}", actual.keys(), expected.keys()));
    }
    let (name, lines) = expected.iter().find(|(name, lines)| actual[*name] != **lines)?;
    let line = (0..).find(|&line| lines.get(line) != actual[name].get(line))?;
    Some(format!("line {line} of {name} is {:?} in place of {:?}", actual[name].get(line), lines.get(line)))
}
