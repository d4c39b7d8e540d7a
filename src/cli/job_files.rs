//! The jobs that paths on the command line stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::Diagnostic;
use crate::resolve::document;
use crate::source::{Loader, normalize};
use crate::syntax::document::{Format, Node, Shape};

/// A folder stands for the files in it, at any depth, that have a `stage` list and that no other job includes.
pub fn expand(
    paths: &[PathBuf],
    loader: &dyn Loader,
    is_folder: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Diagnostic> {
    let jobs = paths.iter().map(|path| if is_folder(path) { in_folder(path, loader) } else { Ok(vec![path.clone()]) });
    let (jobs, mut seen) = (jobs.collect::<Result<Vec<_>, _>>()?, HashSet::new());
    Ok(jobs.into_iter().flatten().filter(|job| seen.insert(normalize(job))).collect())
}

pub fn none_in(paths: &[PathBuf]) -> Diagnostic {
    let folders: Vec<String> = paths.iter().map(|path| format!("`{}`", path.display())).collect();
    Diagnostic::error(format!("there is no job in {}", folders.join(", ")))
}

fn in_folder(folder: &Path, loader: &dyn Loader) -> Result<Vec<PathBuf>, Diagnostic> {
    let pattern = Path::new(&glob::Pattern::escape(&normalize(folder).to_string_lossy())).join("**/*");
    let unlisted = |error| Diagnostic::error(format!("cannot list the folder `{}`: {error}", folder.display()));
    let files = loader.glob(&pattern.to_string_lossy()).map_err(unlisted)?;
    let (mut jobs, mut included) = (Vec::new(), HashSet::new());
    for path in files.iter().map(|path| normalize(path)).filter(|path| Format::of(path).is_some()) {
        // Reading only the start keeps a large JSON data file from being parsed as a job.
        let start = match loader.read(&path, 1 << 20) {
            Ok(start) => start,
            // A file that cannot be read may be a job, and compiling it tells why.
            Err(_) => {
                jobs.push(path);
                continue;
            }
        };
        let text = String::from_utf8_lossy(&start);
        if !text.contains("stage") && !text.contains("include") {
            continue;
        }
        match document::load(&path, loader, &[]).0 {
            Some(document) => {
                let Some(stages) = document.root.get("stage") else { continue };
                included.extend(document.files.iter().map(|file| normalize(&file.path)).filter(|file| *file != path));
                [Some(stages), document.root.get("on_failure"), document.root.get("finally")]
                    .into_iter()
                    .flatten()
                    .for_each(|it| named_files(it, &mut included));
                if matches!(stages.shape, Shape::List(_) | Shape::Map(_)) {
                    jobs.push(path);
                }
            }
            // A job that no longer parses must not drop out of `check` unnoticed.
            None if text.lines().any(opens_a_stage_list) => jobs.push(path),
            _ => {}
        }
    }
    jobs.retain(|job| !included.contains(job));
    Ok(jobs)
}

fn opens_a_stage_list(line: &str) -> bool {
    let rest = line.trim_start_matches(['\u{feff}', '[', '{', '"']).strip_prefix("stage");
    rest.is_some_and(|rest| rest.trim_start_matches(['"', ' ']).starts_with([':', '=', ']', '+']))
}

/// The files that `sub_stage` and `include` stages name.
fn named_files(stages: &Node, files: &mut HashSet<PathBuf>) {
    for stage in stages.items() {
        let is_include = stage.get("type").and_then(Node::text).is_some_and(|it| it.eq_ignore_ascii_case("include"));
        let Some(node) = stage.get(if is_include { "path" } else { "sub_stage" }) else { continue };
        files.extend(node.text().map(|path| node.span.file.beside(path)));
        node.get("stage").inspect(|inner| named_files(inner, files));
    }
}
