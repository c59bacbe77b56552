//! The queue of requests.
//!
//! `submit` settles what policy, a grant or an earlier answer can, and holds the rest. Whatever
//! then ends a request goes through `Queue::end`, which has it written down before it releases.

mod answers;
mod end;
mod gated;
mod grants;
mod ids;
mod join;
mod pending;
mod release;
mod reports;
mod state;
mod submit;
#[cfg(test)]
mod tests;

use std::time::Duration;

use sayso_control::Call;
use sayso_control::agent::{Held, Response, Tag};
use sayso_policy::{Basis, Evaluation};
use sayso_proto::{Outcome, Pin, RequestId, frame::Resolution};

pub use self::grants::Grant;
pub use self::ids::IdSequence;
pub(crate) use self::join::Trace;
pub use self::pending::Pending;
pub use self::state::Queue;
use crate::{ClientId, Peer, activity::Activity, audit::Decider};

/// How many requests can wait at once.
pub const MAX_PENDING: usize = 10_000;
/// How many bytes of arguments they can hold together.
const MAX_PENDING_BYTES: usize = 256 << 20;

/// Who waits for a response. The daemon knows this: no caller can claim to be another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Waiter {
    Agent(Peer, Tag),
    /// `sayso doctor --ping`
    Ping(ClientId),
    /// A further device that wants to pair.
    Pairing,
}

pub(crate) struct Submission {
    pub waiter: Waiter,
    pub call: Call,
    pub evaluation: Evaluation,
    pub basis: Basis,
    /// Whether the log has room for its line. It matters only where the agent's dialog may answer.
    pub room: Result<(), String>,
}

impl Submission {
    /// Of a request that no rule has a part in.
    pub fn new(waiter: Waiter, call: Call, evaluation: Evaluation) -> Self {
        Self { waiter, call, evaluation, basis: Basis::default(), room: Ok(()) }
    }
}

/// What the queue is told of the config and of who is there to answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Settings {
    pub host: String,
    pub pin: Pin,
    pub timeout: Duration,
    pub expire_dialogs: bool,
    /// Zero while the person is away.
    pub notify_after: Duration,
    /// A device can answer, other than a browser on the host.
    pub device_paired: bool,
    /// A browser on the host can answer.
    pub local_browser: bool,
    /// A watch view is open, or there is a desktop to notify.
    pub host_watched: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Effect {
    Held(Waiter, Held),
    /// This or `Deferred` comes exactly once for each call, unless its waiter has left.
    Decided(Waiter, Response),
    /// Policy has no opinion on a call at the gate, so nothing is written.
    Deferred(Peer, Tag),
    Activity(Activity),
    /// Show the request: it is new, or its times have changed.
    Offer(RequestId),
    /// Get a person's attention.
    Alert(RequestId),
    /// Withdraw the card everywhere. It comes again if a denied call turns out to have run.
    Ended {
        resolution: Resolution,
        on_devices: bool,
    },
    /// A call was approved for good, but its rule could not be written.
    RuleFailed(String),
    /// For the metrics. `waited` is set if the call was held.
    Counted {
        outcome: Outcome,
        by: Decider,
        waited: Option<Duration>,
    },
}
