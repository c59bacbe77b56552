//! What hooks, gateways and `sayso ask` say on the agent's socket. Nothing here approves a call of
//! another connection, changes the policy or reads another process's requests.

use std::time::Duration;

use sayso_proto::{Channel, Digest, GrantTerms, RequestId, Verdict};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::IgnoredAny};

use crate::time::as_millis;
use crate::{Action, AgentProcess, Asked, Call, Card, Facts, Origin, Query, Status};

/// A client's name for one of its calls. One connection can carry many.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(pub u64);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// First on every connection. Only a mismatch is answered, with `Failed`.
    Hello {
        protocol: u32,
        /// The caller's [`crate::FACTS_VERSION`]. For an older one, the daemon finds the facts.
        #[serde(default)]
        facts: u32,
    },
    /// Answered by any number of `NeedFacts` and `Held`, then one `Decided`. Closing the connection
    /// withdraws it.
    Submit {
        tag: Tag,
        call: Box<Call>,
        /// Those that policy is sure to ask for, to save a round trip.
        #[serde(default, skip_serializing_if = "Facts::is_empty")]
        facts: Facts,
    },
    /// What policy says of a call, with nobody asked. Answered by any number of `NeedFacts`, then
    /// `Checked`.
    Check { tag: Tag, call: Box<Call> },
    /// The answer to `NeedFacts`.
    Facts { tag: Tag, facts: Facts },
    /// What the caller's form said. `None` is no answer, and passes on to the next channel.
    Elicited { tag: Tag, verdict: Option<Verdict> },
    /// The caller no longer waits; `answered` if that is because its own dialog was. No reply.
    Withdraw { tag: Tag, answered: bool },
    /// Answered by `Accepted`, so that the agent's next event cannot overtake it. One `NeedFacts`
    /// may come first. A report that `listens` may get `Listening` first, and then a `Message` in
    /// place of `Accepted`.
    #[serde(rename = "cue")]
    Report(Box<Report>),
    /// The stop hook has its `Message`, and an agent to give it to. No reply.
    Delivered,
    /// Answered by a `Card` for each request that this process waits on, then `Synced`.
    Pending,
    /// For as long as the connection lasts, devices can write to this session: see `Message`.
    OpenSession {
        id: String,
        agent: String,
        cwd: Option<String>,
        /// The agent has not taken the server as a channel, so it can only `Say`.
        #[serde(default)]
        is_unregistered: bool,
        /// As in an [`Origin`].
        #[serde(skip)]
        process: Option<AgentProcess>,
    },
    /// Text for the devices, from the connection's session. Answered by `Accepted` or `Failed`.
    Say { text: String },
    /// A gateway of the first release asks this, to learn whether a device is paired.
    Status,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    NeedFacts {
        tag: Tag,
        queries: Vec<Query>,
    },
    Held {
        tag: Tag,
        held: Held,
    },
    Decided {
        tag: Tag,
        #[serde(rename = "ruling")]
        response: Response,
    },
    Checked {
        tag: Tag,
        outcome: Action,
        reason: String,
        consent: Vec<Channel>,
        /// The channel that would be asked first, if any can be.
        #[serde(default)]
        asking: Option<Channel>,
    },
    Card(Box<Card>),
    Synced,
    #[serde(rename = "done")]
    Accepted(Ack),
    /// The person is away, so the stop hook is to wait for a reply.
    Listening,
    /// What a person typed on `device` for this connection's session.
    Message {
        device: String,
        text: String,
    },
    /// It has only `devices`.
    Status(Box<Status>),
    /// Why, for the model to read.
    Failed(String),
    /// The daemon was told to stop. Whoever waits should wait for its return, not restart it.
    Stopping,
}

/// It holds nothing. On the socket it is the word that a gateway of the first release shows its model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ack;

impl Serialize for Ack {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str("sent")
    }
}

impl<'de> Deserialize<'de> for Ack {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(from).map(|_| Self)
    }
}

/// The call waits for a person. It is told again when `asking` or the deadline changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub id: RequestId,
    #[serde(rename = "expires_in_ms", with = "as_millis")]
    pub expires_in: Duration,
    /// Why the person is asked.
    pub reason: String,
    pub grants: GrantTerms,
    /// The channel whose turn it is. On `elicitation`, the caller shows its form.
    pub asking: Channel,
    /// The gate's question, which the call must bring if it is put to the next daemon.
    #[serde(default)]
    pub asked: Option<Asked>,
}

/// What the caller must do with its call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// Run it. `answers` are those to its questions, if it had any.
    Allow {
        reason: String,
        answers: Vec<Vec<String>>,
    },
    Deny {
        reason: String,
    },
    /// Carry on as if sayso were not there.
    Defer,
    /// Raise the agent's own dialog. Only a gate with `dialog` is told this.
    Ask {
        reason: String,
    },
}

/// What an agent says of its progress.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub alias: String,
    pub session: String,
    pub cwd: Option<String>,
    pub event: Progress,
    #[serde(default)]
    pub origin: Origin,
    /// As in a [`Call`].
    #[serde(default)]
    pub project: Option<String>,
    #[serde(default)]
    pub harness: Option<String>,
    /// The start of the person's prompt, or of the agent's last message.
    #[serde(default)]
    pub text: Option<String>,
    /// The hook can wait for a next instruction.
    #[serde(default)]
    pub listens: bool,
}

impl Report {
    /// One of which nothing else is known.
    pub fn new(alias: &str, session: &str, event: Progress) -> Self {
        Self {
            alias: alias.into(),
            session: session.into(),
            cwd: None,
            event,
            origin: Origin::default(),
            project: None,
            harness: None,
            text: None,
            listens: false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Started,
    /// The person has given a prompt.
    Instructed,
    /// The agent shows a prompt of its own.
    Blocked,
    /// A call has run, well or badly. `identity` is its [`Call::identity`].
    Ran {
        tool_use_id: Option<String>,
        identity: Option<Digest>,
    },
    /// The main agent has finished its turn.
    Stopped,
    Idle,
    SessionEnded,
}
