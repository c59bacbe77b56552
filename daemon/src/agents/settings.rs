//! The file that holds an agent's hooks.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Agent;
use crate::config::system::{self, System};
use crate::config::{Home, files};

/// What the hooks run.
#[derive(Clone)]
pub struct Target {
    pub program: PathBuf,
    pub home: Home,
}

impl Target {
    pub fn current() -> anyhow::Result<Self> {
        if system::is_on() {
            return Ok(Self::of_system());
        }
        Ok(Self { program: crate::control::installed_program()?, home: Home::chosen()? })
    }

    pub fn of_system() -> Self {
        Self { program: system::PROGRAM.into(), home: System::protected_home() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Missing,
    /// Some are there, but not as this program would write them.
    Stale,
    /// They work, but leave it to the agent's environment which home they use.
    WithoutHome,
    /// They gate, but some that follow a session are missing or older.
    LacksEvents,
    Installed,
}

/// How one agent's hooks are put in its file, and known there again.
pub(super) trait Installer: Sync {
    fn state(&self, file: &Settings, target: &Target) -> anyhow::Result<State>;
    fn with_hooks(&self, file: &Settings, target: &Target) -> anyhow::Result<Option<String>>;
    fn without_hooks(&self, file: &Settings, target: &Target) -> anyhow::Result<Option<String>>;
    /// The home that the hooks name.
    fn home(&self, file: &Settings, program: &Path) -> Option<Home>;
    /// Nothing else may be in the file, and an agent may not start if it is there but empty.
    fn owns_file(&self) -> bool {
        false
    }
    /// The agent reads past a byte-order mark, so one is kept.
    fn keeps_mark(&self) -> bool {
        false
    }
}

pub struct Settings {
    pub agent: &'static Agent,
    installer: &'static dyn Installer,
    pub path: PathBuf,
    /// Empty if there is no file.
    pub(super) text: String,
    /// The file's byte-order mark, if any, past which not every agent reads.
    pub(super) mark: &'static str,
}

impl Settings {
    pub fn read(agent: &'static Agent) -> anyhow::Result<Self> {
        let path = std::path::absolute((agent.settings_file)())?;
        let text = files::read_text(&path)?.filter(|text| !text.trim().is_empty());
        let mark = files::mark(&path).unwrap_or_default();
        Ok(Self { text: text.unwrap_or_default(), mark, ..Self::blank(agent, path)? })
    }

    pub(super) fn blank(agent: &'static Agent, path: PathBuf) -> anyhow::Result<Self> {
        let installer = agent.installer.with_context(|| format!("{} has no setup", agent.title))?;
        Ok(Self { agent, installer, path, text: String::new(), mark: "" })
    }

    /// A [lock](super::locks) counts as installed.
    pub fn state(&self, target: &Target) -> anyhow::Result<State> {
        if super::locks::holds(self.agent) { Ok(State::Installed) } else { self.own_state(target) }
    }

    pub fn own_state(&self, target: &Target) -> anyhow::Result<State> {
        self.installer.state(self, target)
    }

    /// The file's new text, or `None` if it needs no change.
    pub fn with_hooks(&self, target: &Target) -> anyhow::Result<Option<String>> {
        self.installer.with_hooks(self, target)
    }

    pub fn without_hooks(&self, target: &Target) -> anyhow::Result<Option<String>> {
        self.installer.without_hooks(self, target)
    }

    /// Whether `text` is no more than setup starts from where there is no file.
    pub fn is_removed_by(&self, text: &str) -> bool {
        (text.trim().is_empty() || text == super::hook_groups::EMPTY)
            && (self.installer.owns_file() || !self.path.is_symlink())
    }

    pub fn write(&self, text: &str) -> anyhow::Result<()> {
        if !self.is_removed_by(text) {
            let mark = if self.installer.keeps_mark() { self.mark } else { "" };
            return files::write_atomic(&self.path, [mark, text].concat().as_bytes());
        }
        std::fs::remove_file(&self.path)
            .with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

/// The one home that the agents' hooks name, unless a variable of this process names one.
pub fn home_of_hooks() -> Option<Home> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if ["SAYSO_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"].into_iter().any(is_set) {
        return None;
    }
    let program = crate::control::this_program().ok()?;
    let of = |agent: &&'static Agent| agent.installer?.home(&Settings::read(agent).ok()?, &program);
    let mut homes = super::ALL.iter().filter_map(of);
    let first = homes.next()?;
    homes.all(|home| home == first).then_some(first)
}
