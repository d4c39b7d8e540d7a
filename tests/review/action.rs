//! The Action's script, against a mock of GitHub's API on this machine.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::repository::{ROOT, Repository, ULC};

const BOT: &str = "github-actions[bot]";
const COMMENTS: &str = "/repos/shop/data/issues/7/comments";

#[derive(Default)]
struct GitHub {
    comments: Vec<Json>,
    is_read_only: bool,
    writes: usize,
}

impl GitHub {
    fn answer(&mut self, method: &str, path: &str, body: &Json) -> (u16, Json) {
        let page =
            path.strip_prefix(&format!("{COMMENTS}?per_page=100&page=")).map(|page| page.parse::<usize>().unwrap());
        let id = path.strip_prefix("/repos/shop/data/issues/comments/").map(|id| id.parse::<usize>().unwrap());
        self.writes += usize::from(method != "GET");
        match (method, page, id) {
            ("GET", Some(page), _) => (200, self.comments.iter().skip((page - 1) * 100).take(100).cloned().collect()),
            ("POST", ..) if path == COMMENTS && !self.is_read_only => {
                (201, self.add(BOT, body["body"].as_str().unwrap()))
            }
            ("PATCH", _, Some(id)) if !self.is_read_only => {
                self.comments[id]["body"] = body["body"].clone();
                (200, self.comments[id].clone())
            }
            _ => (403, json!({"message": "Resource not accessible by integration"})),
        }
    }

    fn add(&mut self, author: &str, body: &str) -> Json {
        self.comments.push_mut(json!({"id": self.comments.len(), "user": {"login": author}, "body": body})).clone()
    }

    fn serve(&mut self, mut stream: &TcpStream) {
        let mut reader = BufReader::new(stream);
        let head: Vec<String> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length =
            head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).map_or(0, |it| it.parse().unwrap());
        let body = serde_json::from_reader(reader.take(length)).unwrap_or_default();
        let request: Vec<&str> = head[0].split(' ').collect();
        let is_known = head.iter().any(|line| line == "Authorization: Bearer the-token");
        let (status, answer) = if is_known { self.answer(request[0], request[1], &body) } else { (401, json!({})) };
        write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{answer}").unwrap();
    }
}

struct PullRequest {
    origin: Repository,
    base: String,
    github: Arc<Mutex<GitHub>>,
    url: String,
}

struct Step {
    code: i32,
    log: String,
    summary: String,
}

impl PullRequest {
    fn open() -> Self {
        let (listener, github) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(GitHub::default())));
        let (url, served) = (format!("http://{}", listener.local_addr().unwrap()), github.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|it| served.lock().unwrap().serve(&it)));
        let origin = Repository::of_the_project();
        let base = origin.git(&["rev-parse", "HEAD"]);
        origin.git(&["switch", "--quiet", "--create", "topic"]);
        Self { origin, base, github, url }
    }

    /// Runs the script as GitHub would after a push: in a shallow clone of the merge commit.
    fn push(&self, variables: &str) -> Step {
        let (origin, head, runner) = (&self.origin, self.origin.commit(), TempDir::new().unwrap());
        let file = |name: &str| runner.path().join(name);
        origin.git(&["switch", "--quiet", "--force-create", "merge", "main"]);
        origin.git(&["merge", "--quiet", "--no-ff", "--no-edit", "topic"]);
        origin.git(&[
            "clone",
            "--quiet",
            "--depth=1",
            &format!("file://{}", origin.path().display()),
            file("work").to_str().unwrap(),
        ]);
        origin.git(&["switch", "--quiet", "topic"]);
        let event = json!({"pull_request": {"number": 7, "base": {"sha": self.base}, "head": {"sha": head}}});
        fs::write(file("event"), event.to_string()).unwrap();
        let mut command = origin.command("python3");
        command.arg("-I").arg(Path::new(ROOT).join("action/review.py")).current_dir(file("work"));
        command.envs([("GITHUB_EVENT_PATH", file("event")), ("GITHUB_STEP_SUMMARY", file("summary"))]);
        command.envs([("GITHUB_OUTPUT", file("output")), ("RUNNER_TEMP", file(""))]);
        command.envs([
            ("GITHUB_API_URL", &self.url[..]),
            ("GITHUB_REPOSITORY", "shop/data"),
            ("no_proxy", "127.0.0.1"),
        ]);
        command.envs([("ULC_JOBS", "jobs\n"), ("ULC_VARIABLES", variables), ("ULC_PROGRAM", ULC)]);
        let output = command.envs([("ULC_TOKEN", "the-token"), ("ULC_COMMENT_AUTHOR", BOT)]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let summary = fs::read_to_string(file("summary")).unwrap();
        let plan = fs::read_to_string(file("output")).unwrap();
        assert_eq!(fs::read_to_string(plan.trim().strip_prefix("plan=").unwrap()).unwrap(), summary);
        Step { code: output.status.code().unwrap(), log: String::from_utf8(output.stdout).unwrap(), summary }
    }

    fn own_comments(&self) -> Vec<String> {
        let github = self.github.lock().unwrap();
        let own = github.comments.iter().filter(|comment| comment["user"]["login"] == BOT);
        own.map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn one_comment_is_kept_up_to_date() {
    let request = PullRequest::open();
    assert!(request.push("").summary.contains("no changes"));
    assert!(request.own_comments().is_empty());

    request.origin.edit(&("jobs/sales.yaml", ", append: true", ""));
    let step = request.push("min_amount=3");
    let [first] = &request.own_comments()[..] else { panic!("{}", step.log) };
    assert!(step.code == 0 && first.ends_with(&step.summary) && first.contains("append to overwrite"), "{first}");

    // It is now on the second page, after a copy by someone else.
    let mut github = request.github.lock().unwrap();
    github.comments.clear();
    (0..120).for_each(|_| drop(github.add("someone", first)));
    github.add(BOT, first);
    drop(github);
    request.push("min_amount=3");
    assert_eq!(request.github.lock().unwrap().writes, 1);

    request.origin.edit(&("jobs/sales.yaml", "history.csv", "history.csv, append: true"));
    request.push("");
    assert!(matches!(&request.own_comments()[..], [only] if only.contains("no changes")));
    assert_eq!(request.github.lock().unwrap().comments[0]["body"], **first);
}

#[test]
fn what_main_gained_meanwhile_is_no_part_of_the_plan() {
    let request = PullRequest::open();
    request.origin.git(&["switch", "--quiet", "main"]);
    request.origin.edit(&("jobs/crm.toml", "2 years", "3 years"));
    request.origin.commit();
    request.origin.git(&["switch", "--quiet", "topic"]);
    request.origin.edit(&("jobs/finance.conf", "cp reports", "mv reports"));
    let summary = request.push("").summary;
    assert!(summary.contains("mv reports") && !summary.contains("years"), "{summary}");
}

#[test]
fn a_fork_gets_the_summary_and_annotations() {
    let request = PullRequest::open();
    request.github.lock().unwrap().is_read_only = true;
    request.origin.edit(&("jobs/sales.yaml", "stage:\n", "stage:\n  - {name: spare, sql: select 1}\n"));
    let Step { code, log, summary } = request.push("");
    assert!(code == 0 && summary.contains("`spare` is unused"), "{summary}");
    assert!(log.contains("\n::warning file=jobs/sales.yaml,line=5,") && log.contains("::notice::"), "{log}");
    assert!(!log.contains("the-token"));
}

#[test]
fn an_error_fails_the_step_and_replaces_the_old_plan() {
    let request = PullRequest::open();
    request.origin.edit(&("jobs/sales.yaml", ", append: true", ""));
    request.push("");
    request.origin.edit(&("jobs/sales.yaml", "sql/paid_orders.sql", "../.git/config"));
    let Step { code, log, .. } = request.push("");
    assert!(
        code == 2 && log.contains("::error file=jobs/sales.yaml,line=5,") && log.contains("::stop-commands::"),
        "{log}"
    );
    assert!(matches!(&request.own_comments()[..], [only] if only.contains("outside the repository")));
    assert!(!log.contains("repositoryformatversion"), "{log}");
}
