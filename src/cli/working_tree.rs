//! The working tree as a `Loader` for job files that are not trusted: it gives only what a commit could hold.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;

use crate::cli::disk::Disk;
use crate::diagnostic::Diagnostic;
use crate::resolve::context::Inputs;
use crate::source::{Loader, normalize};

const DISK: Disk = Disk { follows_links: false };

#[derive(Args)]
pub struct Options {
    /// Read no file that git does not track
    #[arg(long)]
    pub tracked_only: bool,
}

#[derive(Clone)]
pub struct Repository {
    /// With no link in it.
    pub root: PathBuf,
    working_folder: PathBuf,
}

pub struct WorkingTree {
    /// None where a job is in no repository, and so is part of no pull request.
    repositories: Option<Vec<Repository>>,
    /// What the caller chose and no job did: `--vars` files, and the plugins beside the program.
    trusted: Vec<PathBuf>,
    /// Files and folders in the repositories that git leaves out, where credentials are often kept.
    unversioned: HashSet<PathBuf>,
    /// The `--vars` files in the repositories, which may be among those.
    variable_files: Vec<PathBuf>,
}

impl Repository {
    /// The working folder's repository if the path is written inside it, since a link there may lead to any other.
    pub fn around(path: &Path) -> Option<Self> {
        let working_folder = std::env::current_dir().ok()?;
        let above = |folder: &Path| {
            let root = folder.ancestors().find(|folder| folder.join(".git").exists())?.canonicalize().ok()?;
            Some(Self { root, working_folder: working_folder.clone() })
        };
        let own = above(&working_folder).filter(|own| own.inside(path).is_some());
        own.or_else(|| above(&normalize(&working_folder.join(path))))
    }

    /// The path from the repository's top, as it is written: no link inside is followed.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        let absolute = normalize(&self.working_folder.join(path));
        let is_root = |folder: &&Path| folder.canonicalize().is_ok_and(|real| real == self.root);
        let root = if absolute.starts_with(&self.root) { &self.root } else { absolute.ancestors().find(is_root)? };
        absolute.strip_prefix(root).ok().map(Path::to_path_buf)
    }

    pub fn git(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.root).args(arguments).stdin(Stdio::null());
        command
    }

    /// What git ignores, or all that it does not track. None if git cannot tell.
    fn unversioned(&self, options: &Options) -> Option<Vec<PathBuf>> {
        let only_ignored: &[&str] = if options.tracked_only { &[] } else { &["--ignored", "--exclude-standard"] };
        let listed = self.git(&["ls-files", "-z", "--others", "--directory"]).args(only_ignored).output().ok()?;
        let paths = String::from_utf8_lossy(&listed.stdout);
        listed.status.success().then(|| paths.split_terminator('\0').map(|path| self.root.join(path)).collect())
    }

    /// `.git` is no part of the working tree, and may hold a token.
    fn holds(&self, real: &Path) -> bool {
        real.strip_prefix(&self.root).is_ok_and(|inside| !inside.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }
}

impl WorkingTree {
    pub fn around(jobs: &[PathBuf], inputs: &Inputs, options: &Options) -> Result<Self, Diagnostic> {
        let mut repositories: Option<Vec<Repository>> = jobs.iter().map(|job| Repository::around(job)).collect();
        repositories.iter_mut().for_each(|all| all.dedup_by(|a, b| a.root == b.root));
        let inside = |path: &PathBuf| repositories.iter().flatten().find_map(|it| Some(it.root.join(it.inside(path)?)));
        let plugins = inputs.program_folder.iter().map(|folder| folder.join("plugins"));
        let chosen = inputs.variable_files.iter().cloned().chain(plugins);
        let trusted = chosen.filter(|path| inside(path).is_none()).map(|path| normalize(&path)).collect();
        let listed: Option<Vec<_>> =
            repositories.as_ref().and_then(|all| all.iter().map(|it| it.unversioned(options)).collect());
        if listed.is_none() && options.tracked_only {
            return Err(Diagnostic::error("`--tracked-only` needs git to list the files of the jobs' repository"));
        }
        let mut unversioned: HashSet<PathBuf> = listed.into_iter().flatten().flatten().collect();
        // A job that git leaves out is the caller's own, and so is the folder that it is left out with.
        for job in jobs.iter().filter_map(inside) {
            job.ancestors().for_each(|folder| _ = unversioned.remove(folder));
        }
        let variable_files = inputs.variable_files.iter().filter_map(inside).collect();
        Ok(Self { repositories, trusted, unversioned, variable_files })
    }

    fn admit(&self, path: &Path) -> io::Result<()> {
        let Some(repositories) = &self.repositories else { return Ok(()) };
        if self.trusted.iter().any(|trusted| normalize(path).starts_with(trusted)) {
            return Ok(());
        }
        // A file that is not there is judged by its folder, so that the answer tells nothing of what exists outside.
        let real = Path::new(".").join(path).ancestors().find_map(|folder| folder.canonicalize().ok());
        let real = real.filter(|real| repositories.iter().any(|it| it.holds(real))).ok_or_else(outside)?;
        if real.ancestors().any(|part| self.unversioned.contains(part)) && !self.variable_files.contains(&real) {
            // To any other clone, and to the base, it is missing.
            return Err(io::Error::new(io::ErrorKind::NotFound, "it is not in git, and a review reads no such file"));
        }
        Ok(())
    }
}

impl Loader for WorkingTree {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.admit(path)?;
        DISK.read(path, limit)
    }

    fn glob(&self, pattern: &str) -> io::Result<Vec<PathBuf>> {
        let is_listed = |path: &Path| {
            self.admit(path)
                .map(|()| true)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(false) } else { Err(error) })
        };
        let mut files = if is_listed(&plain_folder(pattern))? { DISK.glob(pattern)? } else { Vec::new() };
        // A link that leads outside stays, so that reading it tells why it cannot be read.
        files.retain(|file| is_listed(file).unwrap_or_else(|_| self.admit(file.parent().unwrap_or(file)).is_ok()));
        Ok(files)
    }
}

pub fn outside() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "it is outside the repository, and a review reads no such file")
}

/// The names of a glob before the first that has a wildcard.
pub fn plain_folder(pattern: &str) -> PathBuf {
    let unescaped = |name: &std::ffi::OsStr| {
        let name = name.to_str()?;
        let spelled = |with: [&str; 4]| {
            ["[[]", "[]]", "[*]", "[?]"]
                .iter()
                .zip(with)
                .fold(name.to_string(), |name, (escape, with)| name.replace(escape, with))
        };
        (!spelled([""; 4]).contains(['*', '?', '['])).then(|| spelled(["[", "]", "*", "?"]))
    };
    Path::new(pattern).iter().map_while(unescaped).collect()
}
