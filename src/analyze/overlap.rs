//! Whether a write may change what a read sees, from their text alone.

use std::collections::HashMap;
use std::path::Path;

use crate::ir::file::local_path;
use crate::ir::graph::{Graph, NodeId, Resource};
use crate::ir::hole::{has_hole, replace_holes};
use crate::source::{Loader, normalize};

/// Every write of a graph, indexed so that a read finds its rivals without trying them all.
pub struct Writes<'a> {
    loader: &'a dyn Loader,
    /// Files whose last name is plain, by that name.
    named_files: HashMap<String, Vec<(NodeId, Pattern)>>,
    other_files: Vec<(NodeId, Pattern)>,
    objects: Vec<(NodeId, &'a Resource)>,
}

impl<'a> Writes<'a> {
    pub fn of(graph: &'a Graph, loader: &'a dyn Loader) -> Self {
        let mut writes = Self { loader, named_files: HashMap::new(), other_files: Vec::new(), objects: Vec::new() };
        for (id, node) in graph.nodes.iter().enumerate() {
            for write in &node.access.writes {
                let Resource::File(path) = write else {
                    writes.objects.push((id, write));
                    continue;
                };
                for pattern in Pattern::all(path, loader) {
                    match pattern.plain_name() {
                        Some(name) => writes.named_files.entry(name.into()).or_default().push((id, pattern)),
                        None => writes.other_files.push((id, pattern)),
                    }
                }
            }
        }
        writes
    }

    /// The nodes that may change any of these, in no order.
    pub fn changing(&self, reads: &[Resource]) -> Vec<NodeId> {
        let mut writers = Vec::new();
        let all_files = || self.named_files.values().flatten().chain(&self.other_files);
        for read in reads {
            writers.extend(self.objects.iter().filter(|(_, write)| objects_overlap(read, write)).map(|(id, _)| *id));
            match read {
                Resource::Anything => writers.extend(all_files().map(|(id, _)| *id)),
                Resource::File(path) => {
                    for pattern in Pattern::all(path, self.loader) {
                        let rivals: Box<dyn Iterator<Item = &(NodeId, Pattern)>> = match pattern.plain_name() {
                            Some(name) => {
                                Box::new(self.named_files.get(name).into_iter().flatten().chain(&self.other_files))
                            }
                            None => Box::new(all_files()),
                        };
                        writers.extend(rivals.filter(|(_, write)| write.overlaps(&pattern)).map(|(id, _)| *id));
                    }
                }
                Resource::Object(_) | Resource::AnyObject => {}
            }
        }
        writers
    }
}

fn objects_overlap(read: &Resource, write: &Resource) -> bool {
    match (read, write) {
        (Resource::Anything, _) | (_, Resource::Anything) => true,
        (Resource::File(_), _) | (_, Resource::File(_)) => false,
        (Resource::Object(read), Resource::Object(write)) => read == write || has_hole(read) || has_hole(write),
        (Resource::AnyObject, Resource::Object(write)) => write != "getvariable",
        (_, Resource::AnyObject) => true,
    }
}

/// Whether two paths or globs may name the same file.
pub fn paths_overlap(first: &str, second: &str) -> bool {
    Pattern::new(first).overlaps(&Pattern::new(second))
}

/// A path or glob as its names, in lower case since some file systems ignore case. `**` is any number of names.
struct Pattern {
    names: Vec<String>,
    /// Relative to the working folder, and inside it.
    is_local: bool,
}

impl Pattern {
    /// As it is written and, in a run, with its links followed.
    fn all(path: &str, loader: &dyn Loader) -> Vec<Self> {
        let path = local_path(path);
        let real = loader.real_path(Path::new(path)).map(|real| Self::new(&real.to_string_lossy()));
        std::iter::once(Self::new(path)).chain(real).collect()
    }

    fn new(path: &str) -> Self {
        // A hole may hold slashes, so it stands for the end of one name, any folders, and the start of another.
        let glob = replace_holes(path, |_| "\0".into()).to_lowercase();
        let is_local = !glob.starts_with(['/', '~', '\0'])
            && !glob.contains("://")
            && !normalize(Path::new(&glob)).starts_with("..");
        let mut names = Vec::new();
        for name in normalize(Path::new(&glob)).iter().map(|name| name.to_string_lossy()) {
            match name.rsplit_once('\0') {
                Some((_, end)) => names.extend(["**".into(), format!("*{end}")]),
                None if name == "~" || name == ".." => names.push("**".into()),
                None => names.push(name.into_owned()),
            }
        }
        if glob.starts_with('\0') && names.get(1).is_some_and(|name| name == "*") && names.len() > 2 {
            names.remove(1);
        }
        // With no extension it may be a folder, which DuckDB reads whole.
        if names.last().is_some_and(|name| !name.contains('.') && name != "**") {
            names.push("**".into());
        }
        Self { names, is_local }
    }

    fn plain_name(&self) -> Option<&str> {
        self.names.last().map(String::as_str).filter(|name| !name.contains(WILDCARDS))
    }

    fn overlaps(&self, other: &Self) -> bool {
        // The working folder is not known, so against any other path a local one may be anywhere.
        fn names<'a>(pattern: &'a Pattern, rival: &Pattern) -> Vec<&'a str> {
            let anywhere = (pattern.is_local && !rival.is_local).then_some("**");
            anywhere.into_iter().chain(pattern.names.iter().map(String::as_str)).collect()
        }
        let (first, second) = (names(self, other), names(other, self));
        // reachable[j]: the names of `first` so far can match the first j names of `second`.
        let mut reachable = vec![false; second.len() + 1];
        reachable[0] = true;
        for name in first.iter().map(Some).chain([None]) {
            let mut next = vec![false; second.len() + 1];
            for at in 0..=second.len() {
                let rival = second.get(at);
                if !reachable[at] {
                    continue;
                }
                if name == Some(&"**") || rival == Some(&"**") {
                    next[at] = true;
                    rival.into_iter().for_each(|_| reachable[at + 1] = true);
                } else if name.zip(rival).is_some_and(|(name, rival)| names_overlap(name, rival)) {
                    next[at + 1] = true;
                }
            }
            if name.is_none() {
                return reachable[second.len()];
            }
            reachable = next;
        }
        false
    }
}

const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

fn names_overlap(first: &str, second: &str) -> bool {
    fn ends(name: &str) -> (&str, &str, bool) {
        (
            name.split(WILDCARDS).next().unwrap_or(""),
            name.rsplit(WILDCARDS).next().unwrap_or(""),
            name.contains(WILDCARDS),
        )
    }
    let ((start, end, is_glob), (other_start, other_end, other_is_glob)) = (ends(first), ends(second));
    let starts_fit = is_glob && other_start.starts_with(start) || other_is_glob && start.starts_with(other_start);
    let ends_fit = is_glob && other_end.ends_with(end) || other_is_glob && end.ends_with(other_end);
    first == second || starts_fit && ends_fit
}

#[cfg(test)]
mod tests {
    use super::paths_overlap;
    use crate::ir::hole::{Hole, HoleSource};

    #[test]
    fn paths_that_may_be_one_file_overlap() {
        let hole = Hole::new(HoleSource::Loop, "x").marker();
        for (first, second, expected) in [
            ("a.csv", "./a.csv", true),
            ("a.csv", "out/../A.CSV", true),
            ("a.csv", "out/a.csv", false),
            ("out/a.csv", "/data/out/a.csv", true),
            ("out/a.csv", "/data/in/a.csv", false),
            ("~/a.csv", "/home/me/a.csv", true),
            ("lake/*/*.parquet", "lake/**", true),
            ("lake", "lake/a.parquet", true),
            ("lake/*.parquet", "lake/a.csv", false),
            ("out/HOLE.csv", "shops.csv", false),
            ("out/HOLE.csv", "out/2024/01.csv", true),
            ("HOLE/a.csv", "a.csv", true),
            ("HOLE/a.csv", "data/b.csv", false),
        ] {
            let first = first.replace("HOLE", &hole);
            assert_eq!(paths_overlap(&first, second), expected, "{first} and {second}");
            assert_eq!(paths_overlap(second, &first), expected, "{second} and {first}");
        }
    }
}
