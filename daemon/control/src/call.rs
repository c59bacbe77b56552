//! What every entry point hands to the daemon.

use std::{fmt, time::Duration};

use sayso_proto::{Args, Channel, Digest, Kind};
use serde::{Deserialize, Serialize};

use crate::{Origin, time::as_optional_millis};

/// A tool call that wants to run. All of it is the caller's own word, and so are its
/// [`crate::Facts`]. What the daemon knows of a caller is never in here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    #[serde(rename = "way")]
    pub entry_point: EntryPoint,
    /// The agent, or the MCP server.
    pub alias: String,
    pub tool: String,
    /// Other names, as `<alias>/<tool>`, that the agent's prompt for this tool surely has.
    pub known_as: Vec<String>,
    pub kind: Kind,
    pub args: Args,
    pub cwd: Option<String>,
    /// The folder that the agent was started in, where it says so.
    pub project: Option<String>,
    /// `HOME` in the agent's environment.
    #[serde(default)]
    pub home: Option<String>,
    /// The files that hold this agent's hooks, where its environment has moved them.
    pub settings: Vec<String>,
    /// What grants belong to. A call without one can only be approved once.
    pub session: Option<String>,
    /// Set by a hook.
    #[serde(default)]
    pub origin: Option<Origin>,
    /// Set when a subagent of the session makes the call.
    pub subagent: Option<String>,
    pub tool_use_id: Option<String>,
    #[serde(rename = "nature")]
    pub class: ToolClass,
    /// The agent shortened or redacted `args`.
    pub lossy: bool,
    /// The agent has a dialog of its own: on screen now, or for the asking at the gate.
    pub dialog: bool,
    /// The agent is to plan, and to change nothing.
    #[serde(default)]
    pub plan_mode: bool,
    /// The agent's own prompt comes before its gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prompts_first: bool,
    /// What else a yes does, for the card.
    pub caveat: Option<String>,
    /// The supervised harness that the agent runs in.
    pub harness: Option<String>,
    /// Which of `elicitation` and `client` the caller can ask through.
    pub offers: Vec<Channel>,
    /// The longest that the caller can wait. Zero if it has left already.
    #[serde(rename = "patience_ms", with = "as_optional_millis", default)]
    pub timeout: Option<Duration>,
    /// Random, and the same if the call is put again after the daemon has died.
    #[serde(default)]
    pub key: Option<Digest>,
    /// The gate has asked about it, so that only a person can answer.
    #[serde(default)]
    pub asked: Option<Asked>,
    /// It is for a server on the protected side of system mode, so nothing that the agent has said
    /// may help it. The daemon sets this, and it is never on a socket.
    #[serde(skip)]
    pub is_protected: bool,
}

impl Call {
    /// A call of no particular kind, of which nothing else is known.
    pub fn new(entry_point: EntryPoint, alias: &str, tool: &str, args: Args) -> Self {
        Self {
            entry_point,
            alias: alias.to_owned(),
            tool: tool.to_owned(),
            known_as: Vec::new(),
            kind: Kind::Other,
            args,
            cwd: None,
            project: None,
            home: None,
            settings: Vec::new(),
            session: None,
            origin: None,
            subagent: None,
            tool_use_id: None,
            class: ToolClass::Builtin,
            lossy: false,
            dialog: false,
            plan_mode: false,
            prompts_first: false,
            caveat: None,
            harness: None,
            offers: Vec::new(),
            timeout: None,
            key: None,
            asked: None,
            is_protected: false,
        }
    }

    /// As rules name it.
    pub fn name(&self) -> String {
        format!("{}/{}", self.alias, self.tool)
    }

    pub fn folder(&self) -> Option<&str> {
        crate::folder(self.project.as_deref(), self.cwd.as_deref())
    }

    /// Equal for the same tool with the same arguments.
    pub fn identity(&self) -> Digest {
        self.identity_as(&self.name())
    }

    pub fn identity_as(&self, name: &str) -> Digest {
        Digest::of(format!("{name}\0{}", self.args.fingerprint()).as_bytes())
    }
}

/// An entry point. One call can pass through several, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryPoint {
    /// A hook that runs before every tool call.
    Gate,
    /// A hook that runs when the agent would ask.
    Prompt,
    /// The same question as `Prompt`, relayed over a Claude Code channel.
    Channel,
    /// `sayso mcp` and `sayso call`.
    Gateway,
    /// `sayso ask`.
    Ask,
}

impl EntryPoint {
    /// The agent itself has decided to ask.
    pub fn is_prompt(self) -> bool {
        matches!(self, Self::Prompt | Self::Channel)
    }
}

/// What the entry point knows of the tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolClass {
    /// An agent's own tool, which policy judges by its arguments.
    Builtin,
    /// An agent's own tool that only reads.
    ReadOnly,
    /// An MCP tool that says it is read-only or not destructive.
    McpHarmless,
    /// An MCP tool that does not say so.
    McpDestructive,
    /// An MCP tool seen from a hook, where its annotations are out of sight.
    McpUnknown,
}

impl ToolClass {
    pub fn is_mcp(self) -> bool {
        !matches!(self, Self::Builtin | Self::ReadOnly)
    }
}

/// What policy does with a call, from the laxest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Allow,
    /// sayso has no opinion, and the agent's own permissions decide.
    Defer,
    Prompt,
    Deny,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Defer => "defer",
            Self::Prompt => "prompt",
            Self::Deny => "deny",
        })
    }
}

/// The gate's question. It stays with the call, even if another hook rewrites that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asked {
    pub reason: String,
    pub destructive: bool,
    pub consent: Vec<Channel>,
    /// The gate saw other words.
    #[serde(default)]
    pub is_rewritten: bool,
}

impl Asked {
    /// For a call that may be either of two.
    pub fn and(mut self, other: &Self) -> Self {
        self.destructive |= other.destructive;
        self.consent.retain(|channel| other.consent.contains(channel));
        self
    }
}
