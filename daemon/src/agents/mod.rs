//! The agents whose hooks sayso speaks. Each is a module that fills in an [`Agent`], and a place in
//! [`ALL`].

pub mod claude;
mod codex;
mod gemini;
pub mod hook;
mod hook_groups;
mod input;
mod json;
pub mod servers;
pub mod settings;
pub mod switches;

use std::path::PathBuf;

use sayso_control::{Call, ToolClass, agent::Response};
use sayso_policy::Profile;
use sayso_proto::{Kind, preview::visible_lines};

use self::input::Words;
pub use self::input::{Input, Step};
use crate::config::expand_home;

pub static ALL: &[&Agent] = &[&claude::AGENT, &codex::AGENT, &gemini::AGENT];

pub struct Agent {
    /// Its alias in rules, and its program.
    pub name: &'static str,
    pub title: &'static str,
    /// The files that it guards, and what its tools do.
    pub profile: Profile,
    /// Reads a hook's input.
    parse: fn(&[u8]) -> serde_json::Result<Input<'_>>,
    /// Given that input, what tells whether the call has been called off without a word to its hook.
    cancellation: fn(&[u8]) -> Option<IsCancelled>,
    /// Its names for the moments that sayso hooks.
    events: &'static [(&'static str, Moment)],
    /// Its tools that have a view of their own.
    kinds: &'static [(&'static str, Kind)],
    /// Its tools that keep working while sayso cannot.
    read_only: &'static [&'static str],
    /// The folder that it was started in, as its hook can tell.
    project: fn() -> Option<PathBuf>,
    /// What to print for a response, if anything.
    answer: fn(&Call, &Response) -> Option<String>,
    /// What its stop hook prints to hand it a next instruction as the person's own, if it can.
    instruct: Option<fn(&str) -> String>,
    /// How long it gives a hook that has no `timeout`, in seconds.
    default_timeout: u64,
    installer: &'static dyn settings::Installer,
    /// `sayso mcp --channel` can serve it.
    pub has_channel: bool,
    /// What a yes at its gate also does, for the card.
    caveat: Option<&'static str>,
    /// How it lists its MCP servers.
    servers: servers::Dialect,
    /// The file that holds a user's hooks.
    pub settings_file: fn() -> PathBuf,
    /// The setting that switches its hooks off, and its file, if one does.
    pub switched_off: fn() -> Option<String>,
    /// How it can be started without its hooks, which no file shows.
    pub unseen: &'static str,
    /// What the user must still do, and what this agent cannot do.
    pub notes: &'static [&'static str],
}

type IsCancelled = Box<dyn Fn() -> bool>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Moment {
    Started,
    /// The person has given a prompt.
    Instructed,
    Gate,
    Prompt,
    Ran,
    Stopped,
    Notification,
    SessionEnded,
}

impl Agent {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().copied().find(|agent| agent.name == name)
    }

    /// What one of its own tools is.
    pub fn classify(&self, tool: &str) -> (Kind, ToolClass) {
        let kind = self.kinds.iter().find(|(name, _)| *name == tool).map(|(_, kind)| *kind);
        let class =
            if self.read_only.contains(&tool) { ToolClass::ReadOnly } else { ToolClass::Builtin };
        (kind.unwrap_or_default(), class)
    }

    /// The tool that runs its shell commands.
    pub fn shell_tool(&self) -> &'static str {
        self.kinds.iter().find(|(_, kind)| *kind == Kind::Shell).map_or("", |(name, _)| name)
    }
}

/// The folder that `variable` names, or else `usual`.
fn folder(variable: &str, usual: &str) -> PathBuf {
    expand_home(std::env::var_os(variable).filter(|it| !it.is_empty()).unwrap_or(usual.into()))
}

/// What the model reads of a denial. Some agents also print it.
fn refusal(reason: &str) -> String {
    format!("sayso blocked this call: {}", visible_lines(reason))
}

/// The stop hook's answer on which most agents go on with `instruction`.
fn block_stop(instruction: &str) -> String {
    serde_json::json!({ "decision": "block", "reason": instruction }).to_string()
}
