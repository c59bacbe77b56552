//! What the person's commands and the supervisor say on the administrator's socket.

use std::{collections::BTreeMap, fmt, time::Duration};

use sayso_proto::frame::{Refusal, Resolution};
use sayso_proto::session::{MessageStatus, SessionStatus};
use sayso_proto::{Decision, DeviceId, Digest, RequestId, Secret, Verdict};
use serde::{Deserialize, Serialize};

use crate::agent::{Held, Response};
use crate::time::as_millis;
use crate::{Card, DeviceStatus, Filter, GrantId, GrantStatus, Invitation, Status};

pub const MAX_PAUSE: Duration = Duration::from_hours(24);

/// Any of them may be answered by `Failed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// First on every connection. Only a mismatch is answered.
    Hello {
        protocol: u32,
    },
    /// Answered by a `Card` for each request, oldest first, then `Synced`.
    Pending,
    /// As `Pending`, after a `Status`; then `Card`, `Ended` and `Status` as things change.
    Watch,
    /// An answer on the host. With `digest`, only to the request that has those bytes.
    Answer {
        id: RequestId,
        digest: Option<Digest>,
        verdict: Verdict,
    },
    /// Answered by an `Event` for each recent one, then `Synced`, then new ones.
    Events,
    Status,
    Metrics,
    /// Opens a pairing for as long as the connection lasts. Answered by `Link`, perhaps
    /// `PairWaiting`, then `Paired`.
    Pair,
    /// As `Pair`, for a browser. With `or_app`, a native app may use the pairing instead, unless
    /// a page that a phone can open has been set up.
    PairBrowser {
        or_app: bool,
    },
    Revoke(DeviceId),
    /// Puts a test request to the devices, with a wake-up. Answered by `Held`, then `Decided`.
    Ping {
        #[serde(rename = "patience_ms", with = "as_millis")]
        timeout: Duration,
    },
    Grants,
    /// One grant, or all.
    RevokeGrant(Option<GrantId>),
    /// Zero ends a pause.
    Pause {
        #[serde(rename = "ms", with = "as_millis")]
        length: Duration,
    },
    /// An older daemon must not take it for a `Pause` of everything.
    PauseOnly {
        #[serde(rename = "ms", with = "as_millis")]
        length: Duration,
        only: Filter,
    },
    /// Answered by `Sessions`. With `follow`, then by `Session` and `Sessions` as things change.
    Sessions {
        follow: bool,
    },
    /// Answered by `Synced`.
    Away(bool),
    /// Answered by a `Message` for each change of its state.
    Send {
        session: String,
        text: String,
    },
    /// Answered by `Synced`, once the activity so far has been written.
    FlushActivity,
    /// Reads the config again now. `note` says in the audit log what was changed. Answered by
    /// `Synced`.
    Reload {
        note: Option<String>,
    },
    /// Answered by `Synced`, once all before it has taken effect and the config is still.
    Sync,
    /// Answered by `Synced`, once the supervisor's socket takes connections.
    StartSupervisor,
    /// This client is the supervisor. It is sent `Config` and `Waiting`, now and as they change.
    Supervise,
    /// No reply.
    Harness(HarnessEvent),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Failed(Error),
    Synced,
    /// A request that is new or has changed.
    Card(Box<Card>),
    Ended(Resolution),
    Answered(Answered),
    /// An object with `event` and `time`.
    Event(serde_json::Value),
    Status(Box<Status>),
    /// In Prometheus's text format.
    Metrics(String),
    Link(Invitation),
    /// A device has used the link, and one that is already paired must approve it.
    PairWaiting {
        name: String,
        fingerprint: String,
    },
    Paired(DeviceStatus),
    Revoked(Revoked),
    Held {
        held: Held,
    },
    Decided {
        #[serde(rename = "ruling")]
        response: Response,
    },
    Grants(Vec<GrantStatus>),
    GrantsRevoked(usize),
    Paused(Paused),
    PausedOnly(Paused, Filter),
    Sessions(Vec<SessionStatus>),
    /// One that is new or has changed.
    Session(Box<SessionStatus>),
    Message(MessageStatus),
    /// For the supervisor, once the session of `harness` is idle. It answers with `Pasted`.
    Paste {
        id: Secret,
        harness: String,
        text: String,
    },
    /// For the supervisor, after it has said `FollowsSessions`: the session that each harness's own
    /// agent last took a turn in.
    Conversations(BTreeMap<String, String>),
    /// The text of each config file that is in force.
    Config(Vec<String>),
    /// How many requests of each harness wait.
    Waiting(BTreeMap<String, usize>),
    /// The daemon was told to stop. Whoever waits should wait for its return, not restart it.
    Stopping,
    /// Only a daemon of the first release says this: what it did, in words.
    Done(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Error {
    #[error("{}", .0.reason)]
    Refused(Refusal),
    #[error("no device {0} is paired: see `sayso devices list`")]
    NoDevice(DeviceId),
    #[error("there is no such grant: see `sayso grants list`")]
    NoGrant,
    #[error("a pause lasts at most 24h: to stop for good, run `sayso setup AGENT --undo`")]
    PauseTooLong,
    #[error("there is no pause of just that: `sayso pause 0s` ends them all")]
    NoPause,
    #[error("{0}")]
    Pairing(String),
    /// The audit log or the list of devices could not be written, so nothing was done.
    #[error("{0}")]
    NotWritten(String),
    /// What is wrong with the connection. A daemon of the first release says every error so.
    #[error("{0}")]
    #[serde(untagged)]
    Other(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answered {
    pub id: RequestId,
    pub decision: Decision,
    pub summary: String,
    /// The terms of the grant that came with it.
    pub granted: Option<String>,
    /// The rule that was asked for with it.
    #[serde(default)]
    pub rule: Option<String>,
}

impl fmt::Display for Answered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.decision == Decision::Allow { "Approved" } else { "Denied" };
        write!(f, "{verb} {}: {}", self.id, self.summary)?;
        if let Some(rule) = &self.rule {
            write!(
                f,
                "\nWith this rule, which `sayso policy list` shows once it is written:\n\n{}",
                rule.trim_end()
            )?;
        }
        self.granted.as_ref().map_or(Ok(()), |terms| write!(f, "\nAlso granted: {terms}."))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revoked {
    pub id: DeviceId,
    pub name: String,
}

impl fmt::Display for Revoked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) can no longer approve anything.", self.name, self.id)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paused(#[serde(with = "as_millis")] pub Duration);

impl Paused {
    pub fn describe(self, only: &Filter) -> String {
        if self.0.is_zero() {
            return format!("The pause{only} has ended.");
        }
        let length = humantime::format_duration(self.0);
        format!(
            "For {length}, sayso asks about nothing{only}. Deny rules and device-only rules still hold."
        )
    }
}

/// What the supervisor tells the daemon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HarnessEvent {
    /// All of them, by name.
    States(BTreeMap<String, HarnessState>),
    /// For `sayso events`. `fields` is an object.
    Event { name: String, fields: serde_json::Value },
    /// For the devices.
    Notice { title: String, body: String, screen: Option<String> },
    /// For the metrics: what came of a development-channels dialog.
    Autoconfirm { harness: String, outcome: String },
    /// An older supervisor could not read `Conversations`.
    FollowsSessions,
    /// `failure` is why the text of a `Paste` was not submitted.
    Pasted { id: Secret, failure: Option<String> },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HarnessState {
    /// A client that can type is attached.
    pub is_attended: bool,
    /// Why it needs a person.
    pub problem: Option<String>,
    /// It runs an agent whose prompt the supervisor can paste into.
    #[serde(default)]
    pub takes_messages: bool,
    /// Its screen has said that its channel is not registered.
    #[serde(default)]
    pub lacks_channel: bool,
}
