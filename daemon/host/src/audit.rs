//! What one line of the audit log says.

use std::{collections::HashMap, time::SystemTime};

use sayso_control::{EntryPoint, time::timestamp};
use sayso_proto::{
    Args, Channel, DeviceId, Digest, Kind, Outcome, Pin, PublicKey, RequestId, Scope, Secret,
    Signature, SignedVerdict,
};
use serde::{Deserialize, Serialize};

/// A line that waits in memory keeps no more of its arguments than this.
const KEPT_ARGS: usize = 16 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub time: String,
    pub id: RequestId,
    pub alias: String,
    pub tool: String,
    pub outcome: Outcome,
    pub channel: Decider,
    /// sayso saw the decision being made, and did not assume or infer it.
    pub observed: bool,
    pub reason: String,
    #[serde(default)]
    pub scope: Scope,
    #[serde(default)]
    pub destructive: bool,
    /// The tool is an MCP server's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mcp: bool,
    /// The agent reported that the call ran.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The folder that the agent was started in, if `cwd` is below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry_point: Option<EntryPoint>,
    #[serde(default)]
    pub kind: Kind,
    pub args: Args,
    /// `args` are not the whole call: a secret was masked, or the agent had shortened them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Proof>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_signature: Option<MessageProof>,
    /// On an allowed call, the [`sayso_control::Call::key`] by which the next daemon knows it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_key: Option<Digest>,
}

impl Entry {
    pub fn is_event(&self) -> bool {
        self.alias == "sayso" && !self.mcp && !matches!(self.tool.as_str(), "ask" | "pair")
    }

    /// The start of a later line about the same request.
    pub fn follow_up(&self) -> Self {
        let mut follow_up = Self { device: None, signature: None, call_key: None, ..self.clone() };
        follow_up.shrink();
        follow_up
    }

    /// Leaves out arguments that are too large to keep in memory.
    pub fn shrink(&mut self) {
        if self.args.get().len() > KEPT_ARGS {
            (self.args, self.masked) = ("{}".parse().expect("it is JSON"), true);
            self.signature.as_mut().map(|proof| proof.request_head.take());
        }
    }

    /// Something done to sayso itself, on the host.
    pub fn event(time: SystemTime, id: RequestId, tool: &str, reason: String, args: Args) -> Self {
        Self {
            time: timestamp(time),
            id,
            alias: "sayso".into(),
            tool: tool.into(),
            outcome: Outcome::Allowed,
            channel: Decider::Local,
            observed: true,
            reason,
            scope: Scope::Once,
            destructive: false,
            mcp: false,
            ran: false,
            session: None,
            cwd: None,
            project: None,
            entry_point: None,
            kind: Kind::Other,
            args,
            masked: false,
            device: None,
            signature: None,
            message_signature: None,
            call_key: None,
        }
    }
}

/// The allowed calls that no later line has taken back, by their keys.
pub fn standing_approvals(lines: Vec<Entry>) -> HashMap<Digest, Entry> {
    let mut allowed = HashMap::new();
    for line in lines {
        match line.call_key {
            Some(key) if line.outcome == Outcome::Allowed => drop(allowed.insert(key, line)),
            _ => allowed.retain(|_, earlier: &mut Entry| earlier.id != line.id),
        }
    }
    allowed
}

/// Who or what decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Device,
    Local,
    Elicitation,
    Client,
    Policy,
    Grant,
    Pause,
    /// The request expired or was cancelled.
    None,
}

impl Decider {
    pub fn is_person(self) -> bool {
        matches!(self, Self::Device | Self::Local | Self::Elicitation | Self::Client)
    }
}

impl From<Channel> for Decider {
    fn from(channel: Channel) -> Self {
        match channel {
            Channel::Device => Self::Device,
            Channel::Local => Self::Local,
            Channel::Elicitation => Self::Elicitation,
            Channel::Client => Self::Client,
        }
    }
}

impl std::fmt::Display for Decider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// All that it takes to check a device's signature later.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub host: Pin,
    pub public_key: PublicKey,
    pub verdict: SignedVerdict,
    /// The request's bytes in front of its arguments. Left out when those are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_head: Option<String>,
    /// A secret in the verdict's reason or answers was masked, so its signature no longer fits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
}

/// With a line's session, and the id and text in its arguments, all of a signed instruction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessageProof {
    pub host: Pin,
    pub nonce: Secret,
    pub signature: Signature,
}
