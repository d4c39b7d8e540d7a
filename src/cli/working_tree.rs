//! The working tree as a `Loader` for job files that are not trusted: it gives only what a commit could hold.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use clap::Args;

use super::disk::Disk;
use super::repository::Repository;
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

pub struct WorkingTree {
    /// None where a job is in no repository, and so is part of no pull request.
    repositories: Option<Vec<Repository>>,
    /// What the caller chose and no job did: `--vars` files, and the plugins beside the program.
    trusted: Vec<PathBuf>,
    /// The only files of the repositories that may be read. Credentials are often kept in what git leaves out.
    listed: Option<Listed>,
}

struct Listed {
    /// With the folders that they are in.
    files: HashSet<PathBuf>,
    /// What the caller named though git leaves it out.
    own: Vec<PathBuf>,
}

impl WorkingTree {
    pub fn around(jobs: &[PathBuf], inputs: &Inputs, options: &Options, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut repositories: Option<Vec<Repository>> = jobs.iter().map(|job| Repository::around(job)).collect();
        repositories.iter_mut().for_each(|all| all.dedup_by(|a, b| a.root == b.root));
        let inside = |path: &PathBuf| repositories.iter().flatten().find_map(|it| Some(it.root.join(it.inside(path)?)));
        let plugins = inputs.program_folder.iter().map(|folder| folder.join("plugins"));
        let chosen = inputs.variable_files.iter().cloned().chain(plugins);
        let trusted = chosen.filter(|path| inside(path).is_none()).map(|path| normalize(&path)).collect();
        let files: Option<Vec<_>> =
            repositories.as_ref().and_then(|all| all.iter().map(|it| it.files(options.tracked_only)).collect());
        let Some(files) = files else {
            let problem = "git cannot list the files of the jobs' repository";
            if options.tracked_only {
                diagnostics.push(Diagnostic::error(format!("{problem}, which `--tracked-only` needs")));
            } else if repositories.is_some() {
                diagnostics.push(Diagnostic::warning(format!("{problem}, so those that it ignores are read too")));
            }
            return Self { repositories, trusted, listed: None };
        };
        let mut listed = Listed::of(files.iter().flatten());
        let own = |paths: &[PathBuf]| -> Vec<PathBuf> {
            paths.iter().filter_map(inside).filter(|path| listed.leaves_out(path)).collect()
        };
        let own_jobs = if options.tracked_only { Vec::new() } else { own(jobs) };
        let reviews_nothing = own_jobs.len() == jobs.len();
        listed.own = [own(&inputs.variable_files), own_jobs].concat();
        Self { repositories, trusted, listed: (!reviews_nothing).then_some(listed) }
    }

    fn admit(&self, path: &Path) -> io::Result<()> {
        let Some(repositories) = &self.repositories else { return Ok(()) };
        if self.trusted.iter().any(|trusted| normalize(path).starts_with(trusted)) {
            return Ok(());
        }
        // A file that is not there is judged by its folder, so that the answer tells nothing of what exists outside.
        let real = Path::new(".").join(path).ancestors().find_map(|folder| folder.canonicalize().ok());
        let real = real.filter(|real| repositories.iter().any(|it| it.holds(real))).ok_or_else(outside)?;
        if self.listed.as_ref().is_some_and(|listed| !listed.admits(&real)) && real.is_file() {
            // To any other clone, and to the base, it is missing.
            return Err(io::Error::new(io::ErrorKind::NotFound, "it is not in git, and a review reads no such file"));
        }
        Ok(())
    }
}

impl Listed {
    fn of<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut listed = HashSet::new();
        for file in files {
            let _ = file.ancestors().all(|part| listed.insert(part.into()));
        }
        Self { files: listed, own: Vec::new() }
    }

    /// A link could be a pull request's, so only a path that leads to itself counts.
    fn leaves_out(&self, path: &Path) -> bool {
        !self.files.contains(path) && path.canonicalize().is_ok_and(|real| real == path)
    }

    fn admits(&self, real: &Path) -> bool {
        self.files.contains(real) || self.own.iter().any(|own| real.starts_with(own))
    }
}

impl Loader for WorkingTree {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.admit(path)?;
        DISK.read(path, limit)
    }

    fn glob(&self, pattern: &str) -> io::Result<Vec<PathBuf>> {
        self.admit(&plain_folder(pattern))?;
        let mut files = DISK.glob(pattern)?;
        files.retain(|file| match self.admit(file) {
            Ok(()) => true,
            Err(error) if error.kind() == io::ErrorKind::NotFound => false,
            // A link that leads outside stays, so that reading it tells why it cannot be read.
            Err(_) => self.admit(file.parent().unwrap_or(file)).is_ok(),
        });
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
