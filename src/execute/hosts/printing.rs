//! Runs a program whose output is ulc's own.
//!
//! A job goes on when its standard output closes, but a script that wrote to a closed pipe would be killed. So where
//! that output is a pipe, the script writes to another, which ulc copies. A terminal or a file is handed over as it is.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};

use crate::execute::control::{Control, TICK};
use crate::execute::failure::{Doing, Outcome};
use crate::execute::process::{Process, Program};

pub fn run(command: Command, program: Program<'_>, control: &Control) -> Outcome<()> {
    run_while(command, program, control, |_| Ok(()))
}

/// Does `work` while the program starts. If that fails, the program is ended.
pub fn run_while(
    mut command: Command,
    program: Program<'_>,
    control: &Control,
    work: impl FnOnce(&mut Process) -> Outcome<()>,
) -> Outcome<()> {
    let diverted = divert(&mut command).doing("cannot make a pipe")?;
    let run = || {
        let mut process = Process::start(command, program, control)?;
        work(&mut process)?;
        process.wait()
    };
    let Some((reader, output)) = diverted else { return run() };
    let ((running, ended), (copying, copied)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || copy(reader, output, &ended, copying));
    let outcome = run();
    drop(running);
    while copied.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        control.check()?;
    }
    outcome
}

fn divert(command: &mut Command) -> io::Result<Option<(PipeReader, File)>> {
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (about_output, about_errors) =
        (output.metadata()?, File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?);
    if !about_output.file_type().is_fifo() {
        return Ok(None);
    }
    let (reader, writer) = io::pipe()?;
    // After `2>&1`, only one pipe keeps the two streams in order.
    if (about_output.dev(), about_output.ino()) == (about_errors.dev(), about_errors.ino()) {
        command.stderr(writer.try_clone()?);
    }
    command.stdout(writer);
    Ok(Some((reader, output)))
}

/// Drops `copying` once all that the program wrote is copied. What it left in the background may keep the pipe open.
fn copy(mut reader: PipeReader, mut output: File, ended: &Receiver<()>, copying: Sender<()>) {
    let (mut buffer, mut copying) = (vec![0; 1 << 16], Some(copying));
    loop {
        let has_ended = ended.try_recv() == Err(TryRecvError::Disconnected);
        let mut watched = libc::pollfd { fd: reader.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let wait = if has_ended && copying.is_some() { 0 } else { TICK.as_millis() as i32 };
        // SAFETY: the pointer is to one live `pollfd`.
        match unsafe { libc::poll(&mut watched, 1, wait) } {
            0 if has_ended => copying = None,
            1 => match reader.read(&mut buffer) {
                Ok(0) => return,
                length => drop(output.write_all(&buffer[..length.unwrap_or(0)])),
            },
            _ => {}
        }
    }
}
