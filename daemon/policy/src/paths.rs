//! Which files a call touches, and whether a rule or sayso's own guard covers them.

use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use crate::config::{PROJECT_FILE, PathPattern};
use crate::{Context, lookup::Lookup, shell::Write};

/// No system opens a longer path.
pub(super) const MAX_PATH: usize = 4096;
const MAX_FOLDERS: usize = 64;
const OWN: &str = "changes sayso's own files";
const HOOKS: &str = "changes an agent's hook settings";

/// Refuses a folder that no system could open: working through one takes quadratic time.
pub fn check_length<'a>(folders: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    match folders.into_iter().any(|folder| folder.len() > MAX_PATH) {
        true => Err(format!("the call's folder is past the limit of {MAX_PATH} bytes")),
        false => Ok(()),
    }
}

pub(super) struct Target {
    write: Write,
    /// Absolute, with its links as they were written.
    named: PathBuf,
    pub resolved: PathBuf,
    /// Its links were not followed.
    pub too_long: bool,
    /// The same file in the project's own checkout, if this one is in a worktree.
    pub twin: Option<Box<Self>>,
}

impl Target {
    /// `cwd` is resolved. The system follows only so many links in one path, but it had counted
    /// those of the folder apart.
    pub fn new(
        write: Write,
        cwd: &Path,
        worktree: Option<&Worktree>,
        context: &Context,
        lookup: &Lookup<'_>,
    ) -> Self {
        let path = cwd.join(context.expand_home(&write.path));
        // Following a path takes quadratic time.
        let too_long = path.as_os_str().len() > MAX_PATH || path.components().count() > MAX_FOLDERS;
        // A fact has this in place of a name that is not UTF-8, below which nothing can be asked.
        let is_unknown = cwd.to_string_lossy().contains(char::REPLACEMENT_CHARACTER);
        let too_long = too_long || (is_unknown && path.starts_with(cwd));
        let resolved = if too_long { tidy(&path) } else { lookup.resolve(&path) };
        let target = Self { write, named: tidy(&path), resolved, too_long, twin: None };
        Self { twin: target.in_own_checkout(worktree, context).map(Box::new), ..target }
    }

    fn in_own_checkout(&self, worktree: Option<&Worktree>, context: &Context) -> Option<Self> {
        let twin = |path: &Path| {
            let linked =
                worktree.and_then(|it| Some(it.home.join(path.strip_prefix(&it.top).ok()?)));
            linked.or_else(|| outside_agents_worktree(path, context))
        };
        let (named, resolved) = (twin(&self.named), twin(&self.resolved));
        (named.is_some() || resolved.is_some()).then(|| Self {
            write: self.write.clone(),
            named: named.unwrap_or_else(|| self.named.clone()),
            resolved: resolved.unwrap_or_else(|| self.resolved.clone()),
            too_long: self.too_long,
            twin: None,
        })
    }

    fn spellings(&self) -> impl Iterator<Item = &Path> {
        let differs = self.named.as_os_str() != self.resolved.as_os_str();
        std::iter::once(&*self.resolved).chain(differs.then_some(&*self.named))
    }

    /// Whether it is a folder above `path`, and what is done to it goes down that far.
    fn reaches_down_to(&self, path: &Path) -> bool {
        self.spellings().any(|own| {
            let next = path.strip_prefix(own).ok().and_then(|rest| rest.iter().next()?.to_str());
            next.is_some_and(|name| self.write.may_reach(name))
        })
    }

    /// For an allow or defer rule: the place that it really leads to is covered.
    pub fn is_within(&self, pattern: &PathPattern, base: &Path) -> bool {
        covers(pattern, base, &self.resolved)
    }

    /// As [`Self::is_within`], for the entry itself, if that is a link.
    pub fn stands_within(&self, pattern: &PathPattern, base: &Path, lookup: &Lookup<'_>) -> bool {
        let (folder, name) = (self.named.parent(), self.named.file_name());
        !self.too_long
            && folder.zip(name).is_some_and(|(folder, name)| {
                covers(pattern, base, &lookup.resolve(folder).join(name))
            })
    }

    /// For a prompt or deny rule: it is covered under either of its names, or holds what is.
    pub fn may_touch(&self, pattern: &PathPattern, base: &Path) -> bool {
        if pattern.is_anywhere() {
            return self.spellings().any(|path| covers(pattern, Path::new("/"), path));
        }
        self.spellings()
            .any(|path| covers(pattern, base, path) || (self.write.tree && path == base))
            || self.reaches_down_to(base)
    }
}

/// What is below a glob's match is left to the rule's second pattern: see [`below`].
fn covers(pattern: &PathPattern, base: &Path, path: &Path) -> bool {
    path.strip_prefix(base).is_ok_and(|rest| {
        pattern.rest.as_ref().is_none_or(|glob| rest != Path::new("") && glob.is_match(rest))
    })
}

/// The pattern for everything below what the glob in `pattern` matches.
pub(super) fn below(pattern: &PathPattern) -> Option<PathPattern> {
    let glob = pattern.rest.as_ref()?.glob().glob();
    if glob == "**" || glob.ends_with("/**") {
        return None;
    }
    let glob = GlobBuilder::new(&format!("{glob}/**")).literal_separator(true).build().ok()?;
    Some(PathPattern { rest: Some(glob.compile_matcher()), ..pattern.clone() })
}

/// Another checkout of the project's repository, in which a call is made.
#[derive(Clone)]
pub(super) struct Worktree {
    top: PathBuf,
    /// The top of the project's own checkout.
    home: PathBuf,
}

impl Worktree {
    pub fn of(cwd: &Path, project: &Path, lookup: &Lookup<'_>) -> Option<Self> {
        if cwd == project {
            return None;
        }
        let ((top, repository), (home, same)) =
            lookup.checkout(cwd).zip(lookup.checkout(project))?;
        (repository == same && top != home).then(|| Self { top: top.into(), home: home.into() })
    }
}

/// `a/WORKTREES/NAME/b` is a copy of `a/b`.
fn outside_agents_worktree(path: &Path, context: &Context) -> Option<PathBuf> {
    let mut folders = context.agents.iter().filter_map(|agent| agent.worktrees);
    let (home, rest) = folders.find_map(|it| path.to_str()?.rsplit_once(&format!("/{it}/")))?;
    Some(Path::new(home).join(rest.split_once('/').map_or("", |(_, inside)| inside)))
}

/// Without `.` and `..`.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}

/// The files that an agent could change to get round sayso.
pub(super) struct Guarded<'a> {
    paths: Vec<(PathBuf, &'static str)>,
    context: &'a Context,
}

impl<'a> Guarded<'a> {
    pub fn new(context: &'a Context, settings: &[String], lookup: &Lookup<'_>) -> Self {
        let home = context.expand_home("~");
        let usual = context.hook_settings().map(|path| home.join(path));
        let hooks = usual.chain(settings.iter().map(PathBuf::from)).map(|path| (path, HOOKS));
        let all = context.own.iter().map(|path| (path.clone(), OWN)).chain(hooks);
        let paths = all.flat_map(|(path, why)| [(lookup.resolve(&path), why), (path, why)]);
        Self { paths: paths.collect(), context }
    }

    pub fn danger(&self, target: &Target) -> Option<&'static str> {
        let inside = |path: &Path| target.spellings().any(|own| own.starts_with(path));
        let found =
            self.paths.iter().find(|(path, _)| inside(path) || target.reaches_down_to(path));
        found.map(|(_, why)| *why).or_else(|| {
            target.spellings().find_map(|path| by_name(path, &target.write, self.context))
        })
    }
}

fn by_name(path: &Path, write: &Write, context: &Context) -> Option<&'static str> {
    // macOS finds a file under any case of its name.
    let is = |path: Option<&Path>, name: &str| {
        path.and_then(Path::file_name).is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let ends_with = |path: &Path, end: &str| {
        let mut above = path.ancestors();
        end.rsplit('/').all(|name| is(above.next(), name))
    };
    let hooks = context.hook_settings().any(|guarded| {
        let reaches = |(folder, name)| ends_with(path, folder) && write.may_reach(name);
        path.ancestors().any(|it| ends_with(it, guarded))
            || guarded.rsplit_once('/').is_some_and(reaches)
    });
    let own = is(Some(path), PROJECT_FILE) || path.ends_with("sayso/config.toml");
    hooks.then_some(HOOKS).or(own.then_some(OWN))
}
