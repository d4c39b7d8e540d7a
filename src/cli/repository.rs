//! The git repository that a job is in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::source::normalize;

#[derive(Clone)]
pub struct Repository {
    /// With no link in it.
    pub root: PathBuf,
    working_folder: PathBuf,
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

    /// The files that git tracks and, if they are wanted, new ones that it does not ignore.
    pub fn files(&self, tracked_only: bool) -> Option<Vec<PathBuf>> {
        let list = |which: &[&str]| {
            let listed = self.git(&["ls-files", "-z"]).args(which).output().ok().filter(|it| it.status.success())?;
            Some(String::from_utf8_lossy(&listed.stdout).split_terminator('\0').map(|it| self.root.join(it)).collect())
        };
        let new = if tracked_only { Vec::new() } else { list(&["--others", "--exclude-standard"])? };
        Some([list(&["--recurse-submodules"])?, new].concat())
    }

    /// `.git` is no part of the working tree, and may hold a token.
    pub fn holds(&self, real: &Path) -> bool {
        real.strip_prefix(&self.root).is_ok_and(|inside| !inside.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }
}
