//! Runs a bash script.

use super::{Folder, printing};
use crate::execute::exchange::Exchange;
use crate::execute::failure::Outcome;
use crate::execute::process::{self, Program};
use crate::ir::host::Shell;
use crate::sql::quote::shell_word;

const BASH: Program<'_> = Program { name: "bash", if_missing: "shell stages need `bash` on PATH" };

/// Values are exported, for `export -f`, up to this total. A large environment would keep commands from starting.
const MOST_EXPORTED_BYTES: usize = 32 << 10;

/// The script and its values reach bash in a private file, since any user can see a program's arguments.
pub fn run(shell: &Shell, folder: &Folder, exchange: &Exchange<'_>) -> Outcome<()> {
    let (mut assignments, mut exported) = (String::new(), 0);
    for (name, value) in &shell.variables {
        exported += name.len() + value.value.len();
        let keyword = if exported <= MOST_EXPORTED_BYTES { "export " } else { "" };
        assignments += &format!("{keyword}{name}={}\n", shell_word(&value.value));
    }
    // With the job file as `$0`, and blank lines up to the script's own, bash's messages point into the job.
    let script = &shell.script.value;
    let code = script.trim_start_matches('\n');
    let start = shell.script.locate(script.len() - code.len());
    let padding = "\n".repeat(start.line_and_column().0 - 1);
    assignments += &format!("ulc_script={}\n", shell_word(&(padding + code)));
    let mut command = process::command("bash");
    command.args(["-e", "-o", "pipefail", "-c", r#"source "$1"; shift; eval "$ulc_script""#]);
    command.arg(&start.file.path).arg(folder.write("script.sh", assignments)?);
    printing::run(command, BASH, &exchange.control)
}
