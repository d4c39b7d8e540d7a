//! The one way to run another program.
//!
//! A child leads a session of its own, so it cannot wait on a terminal, and all that it starts can be found and
//! ended with it. What a child leaves running when it succeeds is left alone.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use libc::{SIGKILL, SIGTERM, c_int, pid_t};

use super::control::{Control, TICK};
use super::failure::{Doing, Failure, Outcome};

/// How long a stopped child has to clean up before it is killed.
const GRACE: Duration = Duration::from_millis(500);

/// How messages speak of a program. Its path may come from the environment, so they never show that.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    /// "the script", "Java".
    pub name: &'a str,
    /// What to do if it is not installed.
    pub if_missing: &'a str,
}

/// A running child. It is ended, with its descendants, when the `Control` says stop or this is dropped.
///
/// Its pipes close when it is ended, so blocking on them is safe.
pub struct Process {
    /// Each of the three is there if the command asked for a pipe.
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    name: String,
    child: Child,
    control: Control,
    watcher: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    guard: Option<Child>,
    succeeded: bool,
}

/// A command that reads no input and prints to ulc's own streams, until told otherwise.
pub fn command(path: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(path);
    command.stdin(Stdio::null());
    command
}

/// The `java` of `JAVA_HOME`, or else the one on `PATH`.
pub fn java() -> Command {
    let in_home = std::env::var_os("JAVA_HOME").map(|home| PathBuf::from(home).join("bin/java"));
    command(in_home.filter(|java| java.exists()).unwrap_or("java".into()))
}

impl Process {
    pub fn start(mut command: Command, program: Program<'_>, control: &Control) -> Outcome<Self> {
        control.check()?;
        // SAFETY: `setsid` is safe to call between fork and exec.
        unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }) };
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Failure::new(format!("cannot start {}: no such program", program.name)).note(program.if_missing)
            }
            _ => Failure::new(format!("cannot start {}: {error}", program.name)),
        })?;
        let leader = child.id() as pid_t;
        let (running, finished) = mpsc::channel();
        let watched = control.clone();
        let watcher = std::thread::spawn(move || {
            while finished.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                if watched.check().is_err() {
                    return end_session(leader);
                }
            }
        });
        Ok(Self {
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            name: program.name.into(),
            child,
            control: control.clone(),
            watcher: Some((running, watcher)),
            guard: start_guard(leader).ok(),
            succeeded: false,
        })
    }

    /// Closes its input and waits for its end. It fails unless the exit code is 0.
    pub fn wait(mut self) -> Outcome<()> {
        let status = self.status()?;
        let how = match (status.code(), status.signal()) {
            (Some(0), _) => return Ok(()),
            (Some(code), _) => format!("failed with exit code {code}"),
            (None, Some(SIGKILL)) => "was killed by signal SIGKILL; the machine may have run out of memory".into(),
            (None, signal) => {
                format!("was killed by signal {}", signal.and_then(signal_hook::low_level::signal_name).unwrap_or("?"))
            }
        };
        Err(Failure::new(format!("{} {how}", self.name)))
    }

    /// As `wait`, but any exit status is the caller's to judge. It still fails if the `Control` ended the child.
    pub fn status(&mut self) -> Outcome<ExitStatus> {
        self.stdin = None;
        let status = self.child.wait().doing(format!("cannot wait for {}", self.name))?;
        self.control.check()?;
        self.succeeded = status.success();
        Ok(status)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some((running, watcher)) = self.watcher.take() {
            drop(running);
            watcher.join().ok();
        }
        if !self.succeeded {
            end_session(self.child.id() as pid_t);
            self.child.kill().ok();
            self.child.wait().ok();
        }
        if let Some(guard) = &mut self.guard {
            guard.kill().ok();
            guard.wait().ok();
        }
    }
}

/// A shell that kills the child's group when its own input closes, which happens if ulc dies in any way.
fn start_guard(leader: pid_t) -> io::Result<Child> {
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", "read -r line; kill -s KILL -- \"-$0\"", &leader.to_string()]);
    guard.env_clear().process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Asks a session and its descendants to end, and kills those that have not after the grace period.
fn end_session(leader: pid_t) {
    let mut members = living_members(leader, &[]);
    signal_all(leader, &members, SIGTERM);
    let asked = Instant::now();
    // Without /proc only the group can be seen.
    let can_list = cfg!(target_os = "linux");
    while asked.elapsed() < GRACE && if can_list { !members.is_empty() } else { signal(-leader, 0) } {
        std::thread::sleep(TICK / 5);
        members = living_members(leader, &members);
    }
    signal_all(leader, &members, SIGKILL);
}

fn signal_all(leader: pid_t, members: &[Member], number: c_int) {
    signal(-leader, number);
    for member in members.iter().filter(|member| member.group != leader) {
        signal(member.id, number);
    }
}

fn signal(target: pid_t, number: c_int) -> bool {
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(target, number) == 0 }
}

#[derive(Clone, Copy)]
struct Member {
    id: pid_t,
    parent: pid_t,
    group: pid_t,
    session: pid_t,
}

/// The session's processes, those found earlier, and the descendants of both. Some have left the group, as
/// `timeout` does, or the session.
fn living_members(leader: pid_t, earlier: &[Member]) -> Vec<Member> {
    let read = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut fields = after_name.split_whitespace();
        fields.next().filter(|state| *state != "Z")?;
        let mut number = || fields.next()?.parse().ok();
        Some(Member { id, parent: number()?, group: number()?, session: number()? })
    };
    let all = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read);
    let (mut members, mut others): (Vec<Member>, Vec<Member>) =
        all.partition(|it| it.session == leader || earlier.iter().any(|known| known.id == it.id));
    while let Some(index) = others.iter().position(|it| members.iter().any(|member| member.id == it.parent)) {
        members.push(others.swap_remove(index));
    }
    members
}
