//! `ulc plan --base`: the jobs of the working tree against those of a revision.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::batch::{self, Attempt, Compiler};
use super::recorder::Recorder;
use super::revision::Revision;
use super::{Arguments, data};
use crate::cli::repository::Repository;
use crate::cli::workspace::Workspace;
use crate::cli::{Finish, job_files};
use crate::diagnostic::{Diagnostic, Secrets};
use crate::render::plan;
use crate::resolve::context::Inputs;
use crate::review::compare::{self, Version};
use crate::review::downstream::Readers;
use crate::review::outline::{Location, Outline};
use crate::review::report::{Base, JobReview, Notice, Review, Status};
use crate::source::normalize;
use crate::syntax::document::Format;

/// A job in either tree, or in both.
struct Pair<T> {
    before: Option<T>,
    after: Option<T>,
}

struct Compiled {
    path: PathBuf,
    attempt: Attempt,
    outline: Option<Outline>,
}

pub fn run(arguments: &Arguments, name: &str, inputs: Inputs, workspace: &Workspace) -> Finish {
    let fault = |problem: Diagnostic| workspace.fault(&problem);
    let revision = Arc::new(open(&arguments.jobs, name, &inputs).map_err(fault)?);
    let base_inputs = Inputs { loader: revision.clone(), ..inputs.clone() };
    let paths = find_jobs(&arguments.jobs, &inputs, &revision).map_err(fault)?;
    if paths.is_empty() {
        return Err(fault(job_files::none_in(&arguments.jobs)));
    }
    let compile = |compiler: &Compiler, paths: &Pair<PathBuf>| compile_pair(compiler, paths, &inputs, &base_inputs);
    let (mut jobs, untouched): (Vec<_>, Vec<_>) = batch::compile_each(&paths, workspace, compile)?.into_iter().unzip();
    // Only now are all the secrets known that must be masked. Untouched jobs matter only as readers of the others.
    if untouched.contains(&false) {
        let outline = |it: &Option<Compiled>| Some(Outline::of(it.as_ref()?.attempt.subject.as_ref()?));
        let outlines = batch::map(&jobs, |job| [outline(&job.before), outline(&job.after)]);
        for (job, outlines) in jobs.iter_mut().zip(outlines) {
            for (compiled, outline) in [&mut job.before, &mut job.after].into_iter().zip(outlines) {
                compiled.iter_mut().zip(outline).for_each(|(compiled, outline)| compiled.outline = Some(outline));
            }
        }
    }
    pair_moved_jobs(&mut jobs, &untouched);
    let outlines: Vec<&Outline> = jobs.iter().filter_map(|job| job.after.as_ref()?.outline.as_ref()).collect();
    let readers = Readers::of(outlines.iter().copied());
    let present: Vec<_> =
        jobs.iter().zip(untouched).filter(|(job, _)| job.before.is_some() || job.after.is_some()).collect();
    let mut reviews = batch::map(&present, |(job, is_untouched)| review(job, *is_untouched, &readers, &inputs.secrets));
    reviews.retain(JobReview::is_worth_showing);
    if arguments.data {
        reviews.iter_mut().try_for_each(|review| data::add(review, &base_inputs, &inputs, workspace))?;
    }
    let base = Base { revision: name.into(), commit: revision.commit.clone() };
    let review = Review { base, unchanged_jobs: present.len() - reviews.len(), jobs: reviews };
    workspace.print(&plan::review(&review, &outlines, arguments.format))?;
    let errors =
        jobs.iter().flat_map(|job| &job.after).flat_map(|it| &it.attempt.diagnostics).filter(|it| it.is_error());
    let finish = workspace.report(&errors.cloned().chain(workspace.unmentioned_variables(&inputs)).collect::<Vec<_>>());
    // Freeing many jobs takes longer than comparing them.
    std::mem::forget(readers);
    std::mem::forget(jobs);
    finish
}

fn open(paths: &[PathBuf], name: &str, inputs: &Inputs) -> Result<Revision, Diagnostic> {
    let repository = paths.first().and_then(|first| Repository::around(first));
    let stray = paths.iter().find(|path| repository.as_ref().is_none_or(|it| it.inside(path).is_none()));
    match (repository, stray) {
        (Some(repository), None) => Revision::open(name, repository, inputs.loader.clone(), &inputs.variable_files),
        (_, stray) => Err(Diagnostic::error(format!(
            "`--base` needs all the jobs in one git repository, and `{}` is not in it",
            stray.map_or(Path::new("."), PathBuf::as_path).display()
        ))),
    }
}

fn find_jobs(paths: &[PathBuf], inputs: &Inputs, revision: &Revision) -> Result<Vec<Pair<PathBuf>>, Diagnostic> {
    let find = |&in_base: &bool| {
        if in_base {
            // A job that is named on the command line may have been written in another format.
            let respelled = paths
                .iter()
                .flat_map(|path| other_spellings(path).filter(|other| !other.exists() && !revision.is_file(path)));
            let mut paths: Vec<PathBuf> = paths.iter().cloned().chain(respelled).collect();
            paths.retain(|path| revision.is_file(path) || revision.is_folder(path));
            // A fault of the base stops no review: a folder that cannot be listed then fails as a job.
            let expand = |path: &[PathBuf]| job_files::expand(path, revision, |path| revision.is_folder(path));
            Ok(paths.chunks(1).flat_map(|path| expand(path).unwrap_or_else(|_| path.to_vec())).collect())
        } else {
            let is_removed = |path: &Path| !path.exists() && (revision.is_file(path) || revision.is_folder(path));
            let paths: Vec<PathBuf> = paths.iter().filter(|path| !is_removed(path)).cloned().collect();
            job_files::expand(&paths, &*inputs.loader, Path::is_dir)
        }
    };
    let found = batch::map(&[true, false], find).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut found = found.iter().map(|jobs| jobs.iter().map(|job| normalize(job)).collect());
    let (before, after): (Vec<PathBuf>, Vec<PathBuf>) =
        (found.next().unwrap_or_default(), found.next().unwrap_or_default());
    let (mut unpaired, now): (BTreeSet<PathBuf>, HashSet<&PathBuf>) =
        (before.into_iter().collect(), after.iter().collect());
    let mut pair = |path: &PathBuf| {
        let respelled = || other_spellings(path).filter(|other| !now.contains(other));
        let before = std::iter::once(path.clone()).chain(respelled()).find_map(|it| unpaired.take(&it));
        Pair { before, after: Some(path.clone()) }
    };
    let pairs: Vec<_> = after.iter().map(&mut pair).collect();
    Ok(pairs.into_iter().chain(unpaired.into_iter().map(|path| Pair { before: Some(path), after: None })).collect())
}

fn other_spellings(path: &Path) -> impl Iterator<Item = PathBuf> {
    Format::EXTENSIONS
        .iter()
        .filter(|_| path.extension().is_some())
        .map(|(extension, _)| path.with_extension(extension))
}

/// Also tells whether the job is untouched: then its base is not compiled.
fn compile_pair(compiler: &Compiler, paths: &Pair<PathBuf>, inputs: &Inputs, base: &Inputs) -> (Pair<Compiled>, bool) {
    let compile = |path: &PathBuf, inputs| Compiled {
        path: path.clone(),
        attempt: compiler.attempt(path, inputs),
        outline: None,
    };
    let recorder = Arc::new(Recorder::new(inputs.loader.clone()));
    let after = paths.after.as_ref().map(|path| compile(path, Inputs { loader: recorder.clone(), ..inputs.clone() }));
    let is_untouched = paths.before == paths.after && recorder.agrees_with(&*base.loader);
    let before = paths.before.as_ref().filter(|_| !is_untouched).map(|path| compile(path, base.clone()));
    (Pair { before, after }, is_untouched)
}

/// A removed job and an added one are one job if they write the same places, or none and have the same name.
fn pair_moved_jobs(jobs: &mut [Pair<Compiled>], untouched: &[bool]) {
    fn writes(compiled: &Compiled) -> BTreeSet<&Location> {
        compiled.outline.iter().flat_map(|outline| &outline.stages).flat_map(|entry| &entry.writes).collect()
    }
    let mut added = std::collections::HashMap::new();
    let key = |it: &Compiled| match writes(it) {
        places if places.is_empty() => format!("{:?}", it.path.file_stem()),
        places => format!("{places:?}"),
    };
    for (index, job) in jobs.iter().enumerate().filter(|(index, job)| job.before.is_none() && !untouched[*index]) {
        added.extend(job.after.as_ref().map(|after| (key(after), index)));
    }
    for index in 0..jobs.len() {
        if let Pair { before: Some(before), after: None } = &jobs[index]
            && let Some(moved) = added.remove(&key(before))
        {
            jobs[moved].before = jobs[index].before.take();
        }
    }
}

fn review(job: &Pair<Compiled>, is_untouched: bool, readers: &Readers<'_>, secrets: &Secrets) -> JobReview {
    fn version(compiled: &Compiled) -> Option<Version<'_>> {
        compiled.attempt.subject.as_ref().zip(compiled.outline.as_ref())
    }
    let notices = |side: &Option<Compiled>| -> Vec<Notice> {
        side.iter().flat_map(|it| &it.attempt.diagnostics).map(|it| Notice::of(it, secrets)).collect()
    };
    let with_status = |status| JobReview { status, ..JobReview::default() };
    let mut review = match (job.before.as_ref().map(version), job.after.as_ref().map(version)) {
        _ if job.after.as_ref().is_some_and(|it| it.attempt.subject.is_none()) => with_status(Status::Invalid),
        _ if is_untouched => return JobReview::default(),
        (Some(Some(before)), Some(Some(after))) => compare::changed_job(before, after, readers),
        (Some(None), Some(Some((subject, _)))) => {
            JobReview { plan: Some(Outline::complete(subject, false)), ..with_status(Status::BaseInvalid) }
        }
        (_, Some(Some(after))) => compare::added_job(after, readers),
        (Some(Some((_, outline))), _) => compare::removed_job(outline, readers),
        _ => with_status(Status::Removed),
    };
    let path = |side: &Option<Compiled>| side.as_ref().map(|it| it.path.display().to_string());
    review.job = path(&job.after).or(path(&job.before)).unwrap_or_default();
    review.moved_from = path(&job.before).filter(|before| *before != review.job);
    let (base_errors, known): (Vec<Notice>, Vec<Notice>) =
        notices(&job.before).into_iter().partition(|it| it.severity == "error");
    (review.base_errors, review.diagnostics) = (base_errors, compare::new_notices(&known, notices(&job.after)));
    review
}
