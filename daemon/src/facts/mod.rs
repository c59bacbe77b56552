//! Answers policy's queries from the file system, as this process sees it. Any of this can block
//! for good on a mount that hangs, so it runs on a thread that nobody waits for without a deadline.

mod git;
mod look;
mod loss;
mod rebuildable;
mod repository;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{fs, sync::mpsc, thread, time::Duration};

use sayso_control::{Call, Fact, Facts, ProjectFile, Query};

use crate::config::{PROJECT_FILE, ProjectConfig, SETTLE_TIME, files, system};

/// How many folder entries one search reads.
const MAX_ENTRIES: usize = 20_000;
/// How long a caller looks for facts that nobody has asked for yet.
pub const UNASKED_TIMEOUT: Duration = Duration::from_secs(1);
/// How many bytes of them go with a call.
const MAX_UNASKED: usize = 256 << 10;

pub fn find_all(queries: Vec<Query>) -> Facts {
    // A path that an agent has named could lead to sayso's keys.
    if system::is_protected() {
        return Facts(queries.into_iter().map(|query| (query.clone(), query.unknown())).collect());
    }
    let (mut facts, mut looks) = (Facts::default(), Vec::new());
    for query in queries {
        facts.0.insert(query.clone(), find(&query));
        if let Query::Look(look) = query {
            looks.push(look);
        }
    }
    facts.0.extend(look::all(looks).map(|(look, seen)| (Query::Look(look), Fact::Look(seen))));
    facts
}

/// Those that policy is sure to ask for. If they are left out, the daemon asks.
pub fn first(call: &Call) -> impl FnOnce() -> Facts + use<> {
    let queries = sayso_policy::first_queries(call);
    move || Some(find_all(queries)).filter(|facts| facts.size() <= MAX_UNASKED).unwrap_or_default()
}

/// `None` if `work` takes longer. It is then left behind.
pub fn within<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::Builder::new().spawn(move || sender.send(work())).ok()?;
    receiver.recv_timeout(timeout).ok()
}

fn find(query: &Query) -> Fact {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    match query {
        Query::ProjectFiles(start) => {
            Fact::ProjectFiles(Path::new(start).ancestors().filter_map(project_file).collect())
        }
        Query::IsFresh(folder) => Fact::IsFresh(is_fresh(folder.as_ref())),
        Query::Resolve(path) => {
            Fact::Resolve(Some(text(&files::resolve(path.as_ref()))).filter(|real| real != path))
        }
        Query::Search { folder, paths } => Fact::Search(search(folder.as_ref(), paths)),
        Query::Checkout(folder) => {
            Fact::Checkout(checkout(folder.as_ref()).map(|(top, git)| (text(&top), text(&git))))
        }
        // A look is unknown until it has been made in time, and only the daemon knows a session.
        Query::Look(_) | Query::Session(_) => query.unknown(),
    }
}

fn project_file(folder: &Path) -> Option<ProjectFile> {
    let file = folder.join(PROJECT_FILE);
    files::stamp(&file)?;
    let text = ProjectConfig::text(&file).map_err(|error| error.0);
    // After the text, so that a save which has begun meanwhile shows.
    Some(ProjectFile { folder: folder.to_str()?.into(), text, is_fresh: is_fresh(&file) })
}

fn is_fresh(path: &Path) -> bool {
    files::stamp(path).is_some_and(|stamp| !stamp.is_older_than(SETTLE_TIME))
}

fn search(folder: &Path, paths: &[String]) -> Option<Vec<String>> {
    if paths.iter().any(|path| folder.join(path).exists()) {
        return Some(Vec::new());
    }
    let (mut folders, mut found) = (VecDeque::from([folder.to_owned()]), Vec::new());
    let mut entries_left = MAX_ENTRIES;
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            entries_left = entries_left.checked_sub(1)?;
            let (name, path) = (entry.file_name(), entry.path());
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                if name != ".git" && name != "node_modules" {
                    folders.push_back(path);
                }
                continue;
            }
            let path = path.to_string_lossy();
            let is_it = |end: &String| {
                path.ends_with(end.as_str()) && Path::new(end).file_name() == Some(&name)
            };
            if paths.iter().any(is_it) {
                found.push(path.into_owned());
            }
        }
    }
    (!found.is_empty()).then_some(found)
}

fn checkout(folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let (top, mut git) = git_folder(folder)?;
    if let Some(common) = pointer(&git.join("commondir")) {
        git.push(common.trim());
    }
    Some((top.to_owned(), git.canonicalize().ok()?))
}

/// The branch that is checked out in `folder`, or the start of its commit. It is only for showing,
/// and is read without git, as every hook asks.
pub fn branch(folder: &str) -> Option<String> {
    // No system opens a longer path, and each of its folders would be tried.
    let folder = Some(folder).filter(|it| it.len() <= 4096)?;
    let head = pointer(&git_folder(folder.as_ref())?.1.join("HEAD"))?;
    match head.trim().strip_prefix("ref: refs/heads/") {
        // The references are in a reftable.
        Some(".invalid") => None,
        Some(name) => Some(name.into()),
        None => {
            head.get(..7).filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit())).map(Into::into)
        }
    }
}

/// The top of the checkout that `folder` is in, and that checkout's own git folder.
fn git_folder(folder: &Path) -> Option<(&Path, PathBuf)> {
    let top = git::Git::top(folder)?;
    let git = top.join(".git");
    match pointer(&git) {
        Some(link) => Some((top, top.join(link.strip_prefix("gitdir:")?.trim()))),
        None => Some((top, git)),
    }
}

fn pointer(file: &Path) -> Option<String> {
    let small = fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() <= 4096);
    small.then(|| files::read_text(file).ok()?)?
}
