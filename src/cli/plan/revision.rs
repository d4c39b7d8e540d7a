//! A git revision as a `Loader`. It reads git's objects, and leaves the working tree and the index alone.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use crate::cli::repository::Repository;
use crate::cli::working_tree::{outside, plain_folder};
use crate::diagnostic::Diagnostic;
use crate::source::{Loader, normalize};

const MOST_LINKS: usize = 40;
/// Links to folders can form a circle, which a glob follows only so far.
const MOST_LINKED_FOLDERS: usize = 2;

pub struct Revision {
    pub commit: String,
    repository: Repository,
    files: BTreeMap<PathBuf, Blob>,
    objects: Mutex<Objects>,
    /// For what is not versioned: files outside the repository, and `--vars` files that git does not have.
    working_tree: Arc<dyn Loader>,
    variable_files: Vec<PathBuf>,
}

struct Blob {
    id: String,
    is_link: bool,
}

/// One `git cat-file --batch`.
struct Objects {
    process: Child,
    pipes: Option<(ChildStdin, BufReader<ChildStdout>)>,
}

impl Revision {
    pub fn open(
        name: &str,
        repository: Repository,
        working_tree: Arc<dyn Loader>,
        variable_files: &[PathBuf],
    ) -> Result<Self, Diagnostic> {
        let cannot_run =
            |error: io::Error| Diagnostic::error(format!("`--base` needs git, which cannot be run: {error}"));
        let output = |arguments: &[&str]| {
            let output = repository.git(arguments).output().map_err(cannot_run)?;
            let problem = Diagnostic::error(format!("git cannot give the revision `{name}`"))
                .hint("name a branch, tag or commit that this clone has; a shallow clone may need `git fetch`");
            let said =
                String::from_utf8_lossy(&output.stderr).lines().map(String::from).fold(problem, Diagnostic::note);
            if output.status.success() { Ok(String::from_utf8_lossy(&output.stdout).into_owned()) } else { Err(said) }
        };
        let commit = output(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])?
            .trim()
            .to_string();
        let mut process = repository
            .git(&["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let pipes = process.stdin.take().zip(process.stdout.take().map(BufReader::new));
        let objects = Mutex::new(Objects { process, pipes });
        let files =
            output(&["ls-tree", "-r", "-z", "--full-tree", &commit])?.split('\0').filter_map(listed_file).collect();
        Ok(Self { commit, repository, files, objects, working_tree, variable_files: variable_files.into() })
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.resolve(path).is_some_and(|folder| folder.is_ok_and(|folder| self.under(&folder).next().is_some()))
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.resolve(path).is_some_and(|file| file.is_ok_and(|file| self.files.contains_key(&file)))
    }

    /// The path in the tree, with the revision's own links followed. None for one outside the repository.
    fn resolve(&self, path: &Path) -> Option<io::Result<PathBuf>> {
        self.repository.inside(path).map(|inside| self.follow_links(inside))
    }

    fn follow_links(&self, mut path: PathBuf) -> io::Result<PathBuf> {
        for _ in 0..MOST_LINKS {
            let link =
                path.ancestors().find_map(|part| Some((part, self.files.get(part).filter(|blob| blob.is_link)?)));
            let Some((link, blob)) = link else { return Ok(path) };
            let target = String::from_utf8_lossy(&self.content(blob, u64::MAX)?).into_owned();
            let rest = path.strip_prefix(link).map_err(io::Error::other)?;
            let moved = self.repository.root.join(link.parent().unwrap_or(link)).join(target).join(rest);
            path = normalize(&moved).strip_prefix(&self.repository.root).map_err(|_| outside())?.into();
        }
        Err(io::Error::other("its links form a circle"))
    }

    /// The files in a folder at any depth, each with its path from there.
    fn under<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Blob)> {
        let later = self.files.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.map_while(move |(path, blob)| Some((path.strip_prefix(folder).ok()?, blob)))
    }

    fn list(&self, folder: &Path, written: &Path, depth: usize, found: &mut Vec<PathBuf>) {
        for (name, blob) in self.under(folder) {
            match blob.is_link.then(|| self.follow_links(folder.join(name))) {
                Some(Ok(target)) if !self.files.contains_key(&target) => {
                    if depth < MOST_LINKED_FOLDERS {
                        self.list(&target, &written.join(name), depth + 1, found);
                    }
                }
                _ => found.push(written.join(name)),
            }
        }
    }

    fn content(&self, blob: &Blob, limit: u64) -> io::Result<Vec<u8>> {
        let mut objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        let (requests, answers) = objects.pipes.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(format!("{}\n", blob.id).as_bytes())?;
        let (mut header, mut bytes) = (String::new(), Vec::new());
        answers.read_line(&mut header)?;
        let size: Option<u64> = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git does not have the object {}", blob.id)))?;
        answers.take(size.min(limit)).read_to_end(&mut bytes)?;
        io::copy(&mut answers.take(size - size.min(limit) + 1), &mut io::sink())?;
        Ok(bytes)
    }
}

impl Loader for Revision {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let Some(inside) = self.resolve(path) else { return self.working_tree.read(path, limit) };
        match self.files.get(&inside?) {
            Some(blob) => self.content(blob, limit),
            None if self.variable_files.iter().any(|file| file == path) => self.working_tree.read(path, limit),
            None => Err(io::Error::new(io::ErrorKind::NotFound, "the revision has no such file")),
        }
    }

    fn glob(&self, pattern: &str) -> io::Result<Vec<PathBuf>> {
        let written = plain_folder(pattern);
        let Some(folder) = self.resolve(&written).transpose()? else { return self.working_tree.glob(pattern) };
        let mut found = Vec::from_iter(self.files.contains_key(&folder).then(|| written.clone()));
        self.list(&folder, &written, 0, &mut found);
        let options = glob::MatchOptions {
            case_sensitive: false,
            require_literal_separator: true,
            require_literal_leading_dot: true,
        };
        let pattern = glob::Pattern::new(pattern).map_err(io::Error::other)?;
        found.retain(|path| pattern.matches_path_with(path, options));
        Ok(found)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // git ends once its input is closed.
        self.pipes = None;
        let _ = self.process.wait();
    }
}

/// One line of `git ls-tree`. A submodule is no file.
fn listed_file(line: &str) -> Option<(PathBuf, Blob)> {
    let (details, path) = line.split_once('\t')?;
    let [mode, "blob", id] = details.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some((path.into(), Blob { id: id.into(), is_link: mode == "120000" }))
}
