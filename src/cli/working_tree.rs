//! The working tree as a `Loader` for job files that are not trusted: it gives no file from outside the repository.

use std::io;
use std::path::{Path, PathBuf};

use crate::cli::disk::Disk;
use crate::resolve::context::Inputs;
use crate::source::{Loader, normalize};

const DISK: Disk = Disk { follows_links: false };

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

    /// `.git` is no part of the working tree, and may hold a token.
    fn holds(&self, real: &Path) -> bool {
        real.strip_prefix(&self.root).is_ok_and(|inside| !inside.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }
}

impl WorkingTree {
    pub fn around(jobs: &[PathBuf], inputs: &Inputs) -> Self {
        let mut repositories: Option<Vec<Repository>> = jobs.iter().map(|job| Repository::around(job)).collect();
        repositories.iter_mut().for_each(|all| all.dedup_by(|a, b| a.root == b.root));
        let is_outside = |path: &PathBuf| repositories.iter().flatten().all(|it| it.inside(path).is_none());
        let plugins = inputs.program_folder.iter().map(|folder| folder.join("plugins"));
        let trusted = inputs.variable_files.iter().cloned().chain(plugins).filter(is_outside).map(|it| normalize(&it));
        Self { trusted: trusted.collect(), repositories }
    }

    fn admit(&self, path: &Path) -> io::Result<()> {
        let Some(repositories) = &self.repositories else { return Ok(()) };
        // A file that is not there is judged by its folder, so that the answer tells nothing of what exists outside.
        let real = || Path::new(".").join(path).ancestors().find_map(|folder| folder.canonicalize().ok());
        let is_trusted = self.trusted.iter().any(|trusted| normalize(path).starts_with(trusted));
        if is_trusted || real().is_some_and(|real| repositories.iter().any(|it| it.holds(&real))) {
            return Ok(());
        }
        Err(outside())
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
        let mut last: Option<(PathBuf, bool)> = None;
        files.retain(|file| {
            let folder = file.parent().unwrap_or(file);
            let known = last.take().filter(|(known, _)| known == folder);
            last.insert(known.unwrap_or_else(|| (folder.into(), self.admit(folder).is_ok()))).1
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
