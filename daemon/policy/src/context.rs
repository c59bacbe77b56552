//! What policy is told of this machine and of the agents.

use std::path::{Path, PathBuf};

use sayso_control::Call;
use sayso_proto::Json;

use crate::config::ProjectPolicy;
use crate::shell::Guards;

pub struct Context {
    /// What `~` is.
    pub home: Option<PathBuf>,
    /// The account's home folder in the user database, which `HOME` may not be.
    pub account_home: Option<PathBuf>,
    /// sayso's folders, its config file and its program.
    pub own: Vec<PathBuf>,
    pub agents: Vec<&'static Profile>,
    /// Reads the text of a project's file, which holds more than policy.
    pub parse_project: fn(&Path, &str) -> Result<ProjectPolicy, String>,
    /// Hides the secrets in text that is added to a request. Says whether there were any.
    pub mask: fn(&mut String) -> bool,
}

/// What policy knows of one agent.
pub struct Profile {
    /// Its alias in rules.
    pub name: &'static str,
    /// Its own folder, in the home folder.
    pub folder: &'static str,
    /// The folders in that one where it keeps its own notes. A `*` is any one name.
    pub notes: &'static [&'static str],
    /// The files and folders that switch its hooks on and off, in the home folder or in any project.
    pub guarded: &'static [&'static str],
    /// Its hooks say when a call has run.
    pub reports_runs: bool,
    /// The variable that moves its settings.
    pub variable: Option<&'static str>,
    /// The folder of a project in which it makes git worktrees.
    pub worktrees: Option<&'static str>,
    /// Goes by a call's name and arguments alone, so that `policy check` reads it as its hook did.
    pub describe: fn(&Call, &Json) -> ToolUse,
}

/// What a call of an agent's own tool does, beyond what its kind says.
#[derive(Default)]
pub struct ToolUse {
    /// Its `command` is PowerShell.
    pub is_powershell: bool,
    /// It is a shell tool, in a form that runs no command.
    pub needs_no_command: bool,
    /// Why it is destructive, apart from any command line or file.
    pub danger: Option<&'static str>,
    /// An allow lets it leave the agent's sandbox.
    pub leaves_sandbox: bool,
    /// Further files and globs that it reads.
    pub reads: Vec<String>,
    /// Each path that the agent may make of one as it is written.
    pub spellings: Option<fn(&str) -> Vec<String>>,
    /// If its relative `file_path` is not there, the agent searches the workspace for it.
    pub searches: bool,
}

impl ToolUse {
    pub(crate) fn spellings_of(&self, path: &str) -> Vec<String> {
        self.spellings.map_or_else(|| vec![path.to_owned()], |spellings| spellings(path))
    }
}

impl Context {
    pub(crate) fn expand_home(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
            _ => path.to_owned(),
        }
    }

    pub(crate) fn describe(&self, call: &Call, args: &Json) -> ToolUse {
        self.agent_of(call).map_or_else(ToolUse::default, |agent| (agent.describe)(call, args))
    }

    /// The one whose own tool it is.
    pub(crate) fn agent_of(&self, call: &Call) -> Option<&'static Profile> {
        self.agents.iter().copied().find(|agent| agent.name == call.alias && !call.class.is_mcp())
    }

    /// What `~` is to the call.
    pub(crate) fn home_of<'a>(&'a self, call: &'a Call) -> Option<&'a str> {
        call.home.as_deref().or(self.home.as_deref()?.to_str()).filter(|it| it.starts_with('/'))
    }

    /// Each path that switches an agent's hooks.
    pub(crate) fn hook_settings(&self) -> impl Iterator<Item = &'static str> {
        self.agents.iter().flat_map(|agent| agent.guarded.iter().copied())
    }

    pub(crate) fn shell_guards(&self) -> Guards {
        Guards::new(self.agents.iter().filter_map(|agent| agent.variable), self.hook_settings())
    }
}
