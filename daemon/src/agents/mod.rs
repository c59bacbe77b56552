//! The agents whose hooks sayso speaks. Each is a module that fills in an [`Agent`], and a place in
//! [`ALL`].

mod arguments;
pub mod claude;
mod codex;
mod copilot;
mod cursor;
mod droid;
mod gemini;
mod generic;
pub mod hook;
mod hook_groups;
mod input;
mod installed;
mod json;
mod kimi;
pub mod locks;
mod opencode;
mod pi;
mod plugin;
mod qwen;
pub mod servers;
pub mod settings;
pub mod switches;

use std::path::PathBuf;

use sayso_control::{Call, ToolClass, agent::Response};
use sayso_policy::{Profile, ToolUse};
use sayso_proto::{Json, Kind, preview::visible_lines};

use self::input::Words;
pub use self::input::{Input, Step};
use crate::config::expand_home;

/// Those that `sayso setup` knows.
pub static ALL: &[&Agent] = &[
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &copilot::AGENT,
    &opencode::AGENT,
    &pi::AGENT,
    &droid::AGENT,
    &kimi::AGENT,
    &qwen::AGENT,
];

/// Longer than any request stays open, in seconds.
const DAY: u64 = 86_400;

/// [`ALL`], and those that have a hook but no setup.
pub fn with_hooks() -> impl Iterator<Item = &'static Agent> {
    ALL.iter().copied().chain([&cursor::AGENT, &generic::AGENT])
}

/// Those of [`ALL`] that have a folder of settings, or a program on `PATH`.
pub fn installed() -> Vec<&'static Agent> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |agent: &&Agent| {
        (agent.settings_file)().parent().is_some_and(|folder| folder.exists())
            || expand_home("~").join(agent.profile.folder).exists()
            || std::env::split_paths(&path).any(|folder| folder.join(agent.name).is_file())
    };
    ALL.iter().copied().filter(is_installed).collect()
}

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
    /// Gives its tools' arguments the usual names, if they have others.
    translate: Option<arguments::Translate>,
    /// Its tools that keep working while sayso cannot, outside system mode.
    read_only: &'static [&'static str],
    /// The folder that it was started in, as its hook can tell.
    project: fn() -> Option<PathBuf>,
    /// What to print for a response, if anything.
    answer: fn(&Call, &Response) -> Option<String>,
    /// What to print to say why a fault blocks the call, if it does not read stderr.
    pub explain: Option<fn(&str) -> String>,
    /// What its stop hook prints to hand it a next instruction as the person's own, if it can.
    instruct: Option<fn(&str) -> String>,
    /// See [`sayso_control::Origin::changes_ids`].
    changes_ids: bool,
    /// How long it gives a hook that has no `timeout`, in seconds.
    default_timeout: u64,
    /// The most that it gives one, whatever the `timeout`.
    longest_timeout: u64,
    installer: Option<&'static dyn settings::Installer>,
    /// `sayso mcp --channel` can serve it.
    pub has_channel: bool,
    /// What a yes at its gate also does, for the card.
    caveat: Option<&'static str>,
    /// How it lists its MCP servers.
    servers: Option<servers::Dialect>,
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
    /// What holds for an agent unless its module says otherwise.
    const USUAL: Self = Self {
        name: "",
        title: "",
        profile: Profile {
            name: "",
            folder: "",
            notes: &[],
            guarded: &[],
            reports_runs: true,
            variable: None,
            worktrees: None,
            describe,
        },
        parse: claude::parse_without_dialog,
        cancellation: |_| None,
        events: &[],
        kinds: &[],
        translate: None,
        read_only: &[],
        project: || std::env::current_dir().ok(),
        answer: claude::answer,
        explain: None,
        instruct: None,
        changes_ids: false,
        default_timeout: 60,
        longest_timeout: DAY,
        installer: None,
        has_channel: false,
        caveat: None,
        servers: None,
        settings_file: PathBuf::new,
        switched_off: || None,
        unseen: "",
        notes: &[],
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        with_hooks().find(|agent| agent.name == name)
    }

    pub fn has_setup(&self) -> bool {
        self.installer.is_some()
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

/// An agent may find a patch in text where sayso finds none.
fn describe(call: &Call, args: &Json) -> ToolUse {
    let is_patch = |text: &str| text.trim_start().starts_with("*** Begin Patch");
    let is_unread = call.kind == Kind::Patch && !args.text("command").is_some_and(is_patch);
    ToolUse { danger: is_unread.then_some("the patch cannot be read"), ..ToolUse::default() }
}

/// The folder that `variable` names, or else `usual`.
fn folder(variable: &str, usual: &str) -> PathBuf {
    expand_home(std::env::var_os(variable).filter(|it| !it.is_empty()).unwrap_or(usual.into()))
}

/// What the model reads of a denial. Some agents also print it.
fn refusal(reason: &str) -> String {
    format!("sayso blocked this call: {}", visible_lines(reason))
}

/// What the model reads when the program cannot answer. Deleting `entry` would end that.
fn advice(entry: &str) -> String {
    format!(
        "sayso is missing or has crashed, so this call is blocked. Install it again, or delete {entry}"
    )
}

/// The stop hook's answer on which most agents go on with `instruction`.
fn block_stop(instruction: &str) -> String {
    serde_json::json!({ "decision": "block", "reason": instruction }).to_string()
}
