//! An agent's own MCP servers, and putting each behind a gateway.
//!
//! Only `command` and the front of `args` change, so the agent still applies the entry's `env`,
//! `cwd` and tool filters, and the server inherits them through the gateway. The entry itself says
//! what setup added to it, so it can be unwrapped wherever the file is copied.

mod syntax;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

pub(super) use self::syntax::Syntax;
use super::Agent;
use super::settings::Target;
use crate::config::files;
use crate::config::servers::{Alias, DEFAULT_STARTUP_TIMEOUT};

/// Marks an entry that setup has wrapped. After `=` come the keys that setup added to it.
const MARK: &str = "--by-setup";

/// What a call gets where its entry sets no limit: the gateway's longest hold, and time to run.
const CALL_TIMEOUT: Duration = Duration::from_mins(30);

/// How an agent lists its servers.
pub(super) struct Dialect {
    pub syntax: Syntax,
    /// The key of the list.
    pub list: &'static str,
    pub user_file: UserFile,
    /// That file also has a list for each project, under `projects`.
    pub lists_by_project: bool,
    pub project_file: &'static str,
    /// The key of a call's time limit, and what a second is in it.
    pub timeout: (&'static str, u64),
    /// Without that key, a call ends before [`CALL_TIMEOUT`].
    pub needs_timeout: bool,
}

type Change<'a> = &'a dyn Fn(&str) -> anyhow::Result<String>;

/// Where a user's list is.
pub(super) enum UserFile {
    BesideHooks(&'static str),
    /// In a file that only this may change, unless in a dry run. It gives the file.
    Own(fn(bool, Change<'_>) -> anyhow::Result<(PathBuf, bool)>),
}

/// A server that an agent lists.
#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    pub name: String,
    /// The one project that it is for.
    pub project: Option<String>,
    pub standing: Standing,
    /// The entry's key that limits a call, and that limit, if it is the user's own.
    pub call_timeout: Option<(&'static str, Duration)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// Not behind the gateway, and setup can put it there.
    Bare,
    /// Not behind the gateway, and why setup cannot put it there.
    Unwrappable(String),
    /// As setup would write it.
    Wrapped,
    /// Wrapped by setup, for another program, home or time limit.
    Stale,
    /// `sayso mcp`, as a person or `--channel` wrote it.
    Gateway { names_home: bool },
}

/// The servers in one file, as they stood before any change.
pub struct Listed {
    pub file: PathBuf,
    pub servers: Vec<Server>,
}

impl Agent {
    /// Whether sayso knows how it lists its servers.
    pub fn lists_servers(&self) -> bool {
        self.servers.is_some()
    }

    fn dialect(&self) -> anyhow::Result<&Dialect> {
        self.servers.as_ref().with_context(|| format!("{}'s servers are unknown", self.title))
    }
}

/// Wraps a user's servers.
pub fn wrap(agent: &Agent, target: &Target, dry_run: bool) -> anyhow::Result<Listed> {
    edit(agent, dry_run, |text| agent.dialect()?.wrap_all(text, target))
}

/// Unwraps what [`wrap`] has wrapped, and lists only that.
pub fn unwrap(agent: &Agent, dry_run: bool) -> anyhow::Result<Listed> {
    edit(agent, dry_run, |text| agent.dialect()?.unwrap_all(text))
}

/// The servers of the project here. Its file is shared with others, so setup never changes it.
pub fn of_project(agent: &Agent, target: &Target) -> anyhow::Result<Option<Listed>> {
    let own = match agent.dialect()?.user_file {
        UserFile::BesideHooks(name) => Some((agent.settings_file)().with_file_name(name)),
        UserFile::Own(_) => None,
    };
    let own = own.map(std::path::absolute).transpose()?.map(|file| files::resolve(&file));
    let here = std::env::current_dir()?;
    let name = agent.dialect()?.project_file;
    let mut above = here.ancestors().map(|folder| folder.join(name));
    let Some(file) = above.find(|it| it.exists() && Some(files::resolve(it)) != own) else {
        return Ok(None);
    };
    let text = files::read_text(&file)?.unwrap_or_default();
    let listed = agent.dialect()?.wrap_all(&text, target);
    let (_, mut servers) = listed.with_context(|| format!("cannot read {}", file.display()))?;
    for server in &mut servers {
        match server.standing {
            Standing::Bare => {
                server.standing = Standing::Unwrappable(format!(
                    "the project's file is shared with others. To wrap it for all who have sayso, \
                     put `sayso mcp --alias {} --` before its command",
                    server.name
                ));
            }
            // No one home is right for all who share it.
            Standing::Stale | Standing::Gateway { .. } => server.standing = Standing::Wrapped,
            Standing::Unwrappable(_) | Standing::Wrapped => {}
        }
    }
    Ok(Some(Listed { file, servers }))
}

fn edit(
    agent: &Agent,
    dry_run: bool,
    change: impl Fn(&str) -> anyhow::Result<(String, Vec<Server>)>,
) -> anyhow::Result<Listed> {
    let name = match agent.dialect()?.user_file {
        UserFile::BesideHooks(name) => name,
        UserFile::Own(edit) => {
            let servers = RefCell::default();
            let (file, _) = edit(dry_run, &|text| {
                let (text, found) = change(text)?;
                servers.replace(found);
                Ok(text)
            })?;
            return Ok(Listed { file, servers: servers.take() });
        }
    };
    let file = std::path::absolute((agent.settings_file)().with_file_name(name))?;
    let old = files::read_text(&file)?.unwrap_or_default();
    let left_alone = format!("{} was left alone", file.display());
    let (new, servers) = change(&old).context(left_alone.clone())?;
    if new != old && !dry_run {
        let locked = file.metadata().is_ok_and(|it| it.permissions().readonly());
        ensure!(!locked, "{left_alone}, as it is read-only: make it writable");
        files::write_atomic(&file, [files::mark(&file)?, &new].concat().as_bytes())?;
    }
    Ok(Listed { file, servers })
}

/// A server's settings, and the keys that lead to them.
struct Entry {
    path: Vec<String>,
    value: Value,
}

impl Dialect {
    /// The new text, and how each server stood in the old.
    fn wrap_all(&self, text: &str, target: &Target) -> anyhow::Result<(String, Vec<Server>)> {
        let (mut text, mut servers) = (text.to_owned(), Vec::new());
        for entry in self.entries(&text)? {
            let by_setup = entry.added().is_some();
            if !by_setup && entry.is_gateway(target) {
                servers.push(entry.server(Standing::Gateway { names_home: entry.names_home() }));
                continue;
            }
            let (bare_text, bare) = self.unwrap(&text, &entry)?;
            let standing = match self.wrap(&bare_text, &bare, target) {
                Err(why) if by_setup => bail!("the wrapped server {:?}: {why}", entry.name()),
                Err(why) => Standing::Unwrappable(why.to_string()),
                Ok((_, wrapped)) if entry.is_same_as(&wrapped) => Standing::Wrapped,
                Ok((new, _)) => {
                    text = new;
                    if by_setup { Standing::Stale } else { Standing::Bare }
                }
            };
            let call_timeout = self.timeout_of(&bare).map(|timeout| (self.timeout.0, timeout));
            servers.push(Server { call_timeout, ..entry.server(standing) });
        }
        Ok((text, servers))
    }

    fn unwrap_all(&self, text: &str) -> anyhow::Result<(String, Vec<Server>)> {
        let (mut text, mut servers) = (text.to_owned(), Vec::new());
        // A broken file that setup never touched must not fail an undo.
        if text.contains(MARK) {
            for entry in self.entries(&text)?.iter().filter(|entry| entry.added().is_some()) {
                (text, _) = self.unwrap(&text, entry)?;
                servers.push(entry.server(Standing::Wrapped));
            }
        }
        Ok((text, servers))
    }

    fn wrap(&self, text: &str, entry: &Entry, target: &Target) -> anyhow::Result<(String, Entry)> {
        entry.check()?;
        let (key, unit) = self.timeout;
        let timeout = (CALL_TIMEOUT.as_secs() * unit).to_string();
        let mut wanted = vec![("args", "[]")];
        if self.needs_timeout {
            wanted.push((key, &timeout));
        }
        wanted.retain(|(key, _)| entry.value.get(key).is_none());

        let added: Vec<_> = wanted.iter().map(|(key, _)| *key).collect();
        let mark =
            if added.is_empty() { MARK.into() } else { format!("{MARK}={}", added.join(",")) };
        let mut words = [vec!["mcp".into(), mark], target.home.args()?].concat();
        let seconds = |time: Duration| format!("{}s", time.as_secs().max(1));
        let call = self.timeout_of(entry).unwrap_or(CALL_TIMEOUT);
        words.extend(["--client-timeout".into(), seconds(call)]);
        let startup =
            entry.time("startup_timeout_sec", 1).or(entry.time("startup_timeout_ms", 1000));
        if let Some(startup) = startup.filter(|startup| *startup > DEFAULT_STARTUP_TIMEOUT) {
            words.extend(["--startup-timeout".into(), seconds(startup)]);
        }
        words.extend(["--alias", entry.name(), "--"].map(String::from));

        let program = target.program.to_str().context("sayso's path is not UTF-8")?;
        let edit = || {
            let mut new = text.to_owned();
            for (key, value) in wanted.iter().rev() {
                new = self.syntax.layout(&new, &entry.path)?.with_field(key, value)?;
            }
            let new = self.syntax.layout(&new, &entry.path)?.wrapped(program, &words)?;
            let wrapped = self.entry(&new, &entry.path)?;
            ensure!(self.unwrap(&new, &wrapped)?.0 == text, "it could not be undone");
            Ok((new, wrapped))
        };
        edit().ok().context("its entry is written in a form that setup cannot edit")
    }

    /// An entry that setup has not wrapped comes back as it is.
    fn unwrap(&self, text: &str, entry: &Entry) -> anyhow::Result<(String, Entry)> {
        let mut text = text.to_owned();
        if let Some(added) = entry.added() {
            let layout = self.syntax.layout(&text, &entry.path)?;
            text = layout
                .unwrapped(entry.own_args().len() + 1)
                .with_context(|| format!("cannot unwrap the server {:?}", entry.name()))?;
            // What the user has changed since is theirs.
            let untouched = |key: &&str| match *key {
                "args" => entry.args().len() == entry.own_args().len() + 2,
                key => key == self.timeout.0 && self.timeout_of(entry) == Some(CALL_TIMEOUT),
            };
            for key in added.into_iter().filter(untouched) {
                text = self.syntax.layout(&text, &entry.path)?.without_field(key)?;
            }
        }
        let bare = self.entry(&text, &entry.path)?;
        Ok((text, bare))
    }

    fn timeout_of(&self, entry: &Entry) -> Option<Duration> {
        entry.time(self.timeout.0, self.timeout.1)
    }

    fn entries(&self, text: &str) -> anyhow::Result<Vec<Entry>> {
        let all = self.syntax.parse(text)?;
        let mut lists = vec![(vec![self.list], &all[self.list])];
        if let (true, Some(projects)) = (self.lists_by_project, all["projects"].as_object()) {
            for (folder, project) in projects {
                lists.push((vec!["projects", folder, self.list], &project[self.list]));
            }
        }
        let mut entries = Vec::new();
        for (path, list) in lists {
            for (name, value) in list.as_object().into_iter().flatten() {
                let path = path.iter().copied().chain([name.as_str()]).map(String::from).collect();
                entries.push(Entry { path, value: value.clone() });
            }
        }
        Ok(entries)
    }

    fn entry(&self, text: &str, path: &[String]) -> anyhow::Result<Entry> {
        let entry = self.entries(text)?.into_iter().find(|entry| entry.path == path);
        entry.context("the entry has gone")
    }
}

impl Entry {
    fn name(&self) -> &str {
        self.path.last().expect("a path ends in a name")
    }

    fn server(&self, standing: Standing) -> Server {
        let project = (self.path[0] == "projects").then(|| self.path[1].clone());
        Server { name: self.name().into(), project, standing, call_timeout: None }
    }

    fn command(&self) -> &Path {
        self.value["command"].as_str().unwrap_or_default().as_ref()
    }

    fn args(&self) -> Vec<&str> {
        let args = self.value["args"].as_array().into_iter().flatten();
        args.map(|arg| arg.as_str().unwrap_or_default()).collect()
    }

    /// Those before `--`.
    fn own_args(&self) -> Vec<&str> {
        self.args().into_iter().take_while(|arg| *arg != "--").collect()
    }

    fn time(&self, key: &str, unit: u64) -> Option<Duration> {
        let time = Duration::try_from_secs_f64(self.value[key].as_f64()? / unit as f64).ok()?;
        (!time.is_zero()).then_some(time)
    }

    fn is_gateway(&self, target: &Target) -> bool {
        let command = self.command();
        (command.ends_with("sayso") || command == target.program)
            && self.args().starts_with(&["mcp"])
    }

    fn names_home(&self) -> bool {
        let is_flag = |arg: &&str| *arg == "--home" || arg.starts_with("--home=");
        self.own_args().iter().any(is_flag) || self.value["env"]["SAYSO_HOME"].is_string()
    }

    /// The keys that setup added, if setup has wrapped it.
    fn added(&self) -> Option<Vec<&str>> {
        let args = self.own_args();
        let keys = args.strip_prefix(&["mcp"])?.iter().find_map(|arg| arg.strip_prefix(MARK))?;
        Some(keys.split(['=', ',']).filter(|key| !key.is_empty()).collect())
    }

    /// Any path that leads to the same program will do.
    fn is_same_as(&self, wrapped: &Self) -> bool {
        self.args() == wrapped.args()
            && self.command().is_absolute()
            && files::resolve(self.command()) == files::resolve(wrapped.command())
    }

    /// Fails with why it cannot be wrapped.
    fn check(&self) -> anyhow::Result<()> {
        let has = |key| self.value.get(key).is_some();
        ensure!(
            !has("url") && !has("httpUrl"),
            "the agent reaches it over the network, perhaps with its own login. If it speaks \
             streamable HTTP and needs no OAuth, move it to `[servers.NAME]` in sayso's config, \
             and give the agent `sayso mcp` in its place"
        );
        let is_text =
            |args: &Value| args.as_array().is_some_and(|it| it.iter().all(Value::is_string));
        ensure!(
            self.value["command"].is_string() && self.value.get("args").is_none_or(is_text),
            "it has no `command`, or its `args` are not a list of strings"
        );
        ensure!(
            self.value.get("environment_id").is_none_or(|place| place == "local"),
            "it runs in another environment, where this sayso is not"
        );
        if let Err(why) = self.name().parse::<Alias>() {
            bail!("{why}. Rename it, since rules know a tool by its server's name");
        }
        Ok(())
    }
}
