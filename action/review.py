"""The GitHub Action: annotations, a job summary, and one comment that is kept up to date."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

PAGE_SIZE = 100
SECONDS_PER_REQUEST = 30
NO_CHANGES = "### ulc plan: no changes\n"
NO_PLAN = "### ulc plan: failed\n\nThere is no plan for this commit. The workflow's log says why.\n"


def main() -> int:
    # No program that is started from here has a use for the token.
    token = os.environ.pop("ULC_TOKEN", "")
    jobs = lines("ULC_JOBS")
    event_path = os.environ.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(event_path).read_text(encoding="utf-8")) if event_path else {}
    pull_request = event.get("pull_request")
    scratch = Path(tempfile.mkdtemp(prefix="ulc-", dir=os.environ.get("RUNNER_TEMP")))
    ulc = os.environ.get("ULC_PROGRAM") or shutil.which("ulc") or build(scratch)
    options = [f"--variable={it}" for it in lines("ULC_VARIABLES")] + [f"--vars={it}" for it in lines("ULC_VARS_FILES")]
    # An earlier step may have left credentials in the checkout.
    options.append("--tracked-only")
    deny = ["--deny-warnings"] if os.environ.get("ULC_DENY_WARNINGS") == "true" else []
    base = os.environ.get("ULC_BASE") or (base_of(pull_request) if pull_request else "")

    # A path that the pull request removes is part of the plan, but leaves nothing to check.
    present = [job for job in jobs if os.path.lexists(job) or not base]
    check_code = 0
    if present:
        check_code, annotations = run([ulc, "check", "--format=github", *deny, *options, "--", *present])
        print(annotations, end="", flush=True)
    comparison = [f"--base={base}"] if base else []
    plan_code, plan = run([ulc, "plan", "--format=markdown", *comparison, *options, "--", *jobs])
    plan = plan or NO_PLAN

    (scratch / "plan.md").write_text(plan, encoding="utf-8")
    append("GITHUB_STEP_SUMMARY", plan)
    append("GITHUB_OUTPUT", f"plan={scratch / 'plan.md'}\n")
    if pull_request and token and os.environ.get("ULC_COMMENT") != "false":
        try:
            keep_comment(Api(token), pull_request["number"], marker_for(jobs), plan)
        except (OSError, ValueError) as error:
            # A fork's pull request gets a token that cannot write.
            reason = f"status {error.code}" if isinstance(error, urllib.error.HTTPError) else type(error).__name__
            print(f"::notice::The plan is only in the job summary: the comment could not be posted ({reason}).")
    return plan_code or check_code


def lines(name: str) -> list[str]:
    return [line.strip() for line in os.environ.get(name, "").splitlines() if line.strip()]


def append(name: str, text: str) -> None:
    if name in os.environ:
        with Path(os.environ[name]).open("a", encoding="utf-8") as file:
            file.write(text)


def run(command: list[str]) -> tuple[int, str]:
    """Gives the exit code and the output. What goes to standard error may quote a job, so it can give no command."""
    finished = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if finished.stderr:
        resume = secrets.token_hex(16)
        print(f"::stop-commands::{resume}\n{finished.stderr.rstrip()}\n::{resume}::", flush=True)
    return finished.returncode, finished.stdout


def build(folder: Path) -> str:
    """Cargo runs in this action's own folder, so the pull request's Cargo and toolchain settings do not apply."""
    source = Path(__file__).resolve().parent.parent
    subprocess.run(["cargo", "install", "--locked", "--path", ".", "--root", str(folder)], cwd=source, check=True)
    return str(folder / "bin" / "ulc")


def base_of(pull_request: dict[str, Any]) -> str:
    """The first parent of the merge commit that is checked out, which may be newer than the event's base."""
    header = run(["git", "cat-file", "commit", "HEAD"])[1].split("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    base: str = parents[0] if parents[1:] == [pull_request["head"]["sha"]] else pull_request["base"]["sha"]
    if run(["git", "rev-parse", "--verify", "--quiet", f"{base}^{{commit}}"])[0] != 0:
        is_shallow = run(["git", "rev-parse", "--is-shallow-repository"])[1].strip() == "true"
        run(["git", "fetch", "--quiet", "--no-tags", *(["--depth=1"] if is_shallow else []), "origin", base])
    return base


def marker_for(jobs: list[str]) -> str:
    """A step that plans other jobs, or that has another key, keeps a comment of its own."""
    identity = json.dumps([os.environ.get("ULC_COMMENT_KEY", ""), jobs])
    return f"<!-- ulc plan {hashlib.sha256(identity.encode()).hexdigest()[:16]} -->\n"


class Api:
    def __init__(self, token: str) -> None:
        self.token = token

    def call(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        request = urllib.request.Request(os.environ["GITHUB_API_URL"] + path, data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urllib.request.urlopen(request, timeout=SECONDS_PER_REQUEST) as response:
            return json.load(response)

    def own_login(self) -> str:
        """Only a person's token may ask whose it is."""
        try:
            return str(self.call("GET", "/user")["login"])
        except urllib.error.HTTPError:
            return os.environ.get("ULC_COMMENT_AUTHOR", "")


def keep_comment(api: Api, number: int, marker: str, plan: str) -> None:
    issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    author, body = api.own_login(), marker + plan
    for page in itertools.count(1):
        comments = api.call("GET", f"{issues}/{number}/comments?per_page={PAGE_SIZE}&page={page}")
        for comment in comments:
            # Anyone can write the marker in a comment of their own.
            if (comment.get("user") or {}).get("login") == author and (comment.get("body") or "").startswith(marker):
                if comment["body"].strip() != body.strip():
                    api.call("PATCH", f"{issues}/comments/{comment['id']}", {"body": body})
                return
        if len(comments) < PAGE_SIZE:
            break
    if not plan.startswith(NO_CHANGES):
        api.call("POST", f"{issues}/{number}/comments", {"body": body})


if __name__ == "__main__":
    sys.exit(main())
