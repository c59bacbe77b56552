//! What is told about a harness. These are the fields of `harness list --json` and `describe --json`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::config::harness::{Kind, Name, Restart};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub name: Name,
    pub harness: Kind,
    pub source: Source,
    /// The program and its arguments.
    pub command: Vec<String>,
    pub workdir: String,
    pub restart: Restart,
    pub state: State,
    pub pid: Option<i32>,
    /// When the current or last process started. All times are RFC 3339.
    pub started_at: Option<String>,
    /// When the next start is due, while one is waited for.
    pub restart_at: Option<String>,
    /// Automatic restarts since the last start by hand.
    pub restarts: u32,
    pub last_exit: Option<Exit>,
    /// Why it could not be started.
    pub error: Option<String>,
    /// How many clients are attached.
    pub attached: usize,
    pub attention: Option<Attention>,
    pub dev_channels: DevChannels,
    /// The conversation that the current or last process took up after a crash.
    #[serde(default)]
    pub resumed: Option<String>,
    /// Its agent's prompt has been on screen, so a message can be pasted.
    #[serde(default)]
    pub takes_messages: bool,
    /// Its screen has said that its channels are not registered.
    #[serde(default)]
    pub lacks_channel: bool,
}

impl Status {
    /// Whether it will do nothing more unless it is started.
    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Stopped | State::Exited | State::Failed)
            && self.restart_at.is_none()
    }

    /// What is wrong, and what to do about it, if a person is needed.
    pub fn problem(&self) -> Option<String> {
        let name = &self.name;
        let look = if self.state == State::Running { "attach" } else { "logs" };
        match (&self.attention, &self.error, self.last_exit) {
            (Some(attention @ Attention { kind: AttentionKind::Hooks, .. }), ..) => {
                Some(format!("harness {name} needs attention: {attention}"))
            }
            (Some(attention), ..) => Some(format!(
                "harness {name} needs attention: {attention}. See `sayso harness {look} {name}`"
            )),
            _ if self.state != State::Failed || self.source == Source::OneOff => None,
            (_, Some(error), _) => Some(format!("harness {name} cannot start: {error}")),
            (_, _, exit) => {
                Some(format!("harness {name} {}. See `sayso harness logs {name}`", exit?))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Source {
    /// The global config, or a file in `harness.d`.
    Config,
    Project {
        file: String,
    },
    OneOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Starting,
    Running,
    Stopping,
    /// It ended, and the wait before the next start is running.
    Restarting,
    /// By request.
    Stopped,
    /// By itself, with status 0.
    Exited,
    /// It could not be started, or it ended badly and is not restarted.
    Failed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl Exit {
    /// As a shell would report it.
    pub fn status(self) -> u8 {
        self.code.or(self.signal.map(|signal| 128 + signal)).unwrap_or(1) as u8
    }
}

/// Why a person is needed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attention {
    pub kind: AttentionKind,
    pub reason: Reason,
    /// The same in plain words, safe to print.
    pub detail: String,
    pub since: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttentionKind {
    DevChannels,
    /// Parked on a dialog that has nothing to do with channels.
    Dialog,
    CrashLoop,
    /// Claude Code runs without sayso's gate.
    Hooks,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    UnrecognizedPrompt,
    EntryMismatch,
    NoRegistrationNotice,
    OrgPolicyBlocked,
    OtherDialog,
    ConfirmFailed,
    UnaskedPrompt,
    KeepsExiting,
    CannotStart,
    HooksMissing,
    HooksOff,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DevChannels {
    /// The entry's `accept_dev_channels`.
    pub accepted: Vec<String>,
    /// How often sayso has ever answered the dialog for a harness of this name.
    pub count: u64,
    pub last: Option<Firing>,
}

/// One automatic answer to the development-channels dialog.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Firing {
    pub at: String,
    /// Claude Code's.
    pub version: String,
    pub entries: Vec<String>,
    pub signature: String,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "exited with status {code}"),
            (None, Some(signal)) => write!(f, "was ended by signal {signal}"),
            (None, None) => write!(f, "ended"),
        }
    }
}

impl fmt::Display for Attention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}): {}", self.kind, self.reason, self.detail)
    }
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_in_json!(State, AttentionKind, Reason, Kind, Restart);
