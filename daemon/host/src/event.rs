//! What goes into the [`crate::Host`], and what comes out.

use std::sync::Arc;

use sayso_control::agent::{self, Tag};
use sayso_control::{AgentProcess, admin};
use sayso_policy::Policy;
use sayso_proto::frame::{Offer, Subscription};
use sayso_proto::{AnyFrame, DeviceId, Outcome, PublicKey, RequestId, Secret, web::AppUrl};

use crate::{Config, Evaluated, Job, Listen, Network, StoredSessions, Write};
use crate::{activity::Activity, audit::Decider};

/// A connection to one of the control sockets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub i32);

/// What the daemon knows of a caller on the agent's socket, from the system and not from the caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer {
    pub client: ClientId,
    /// `None` where the system does not say.
    pub process: Option<ProcessId>,
}

/// A device's connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

pub enum Event {
    Agent(Peer, agent::Request),
    Admin(ClientId, admin::Request),
    Disconnected(ClientId),
    /// A `Decided` could not be written to its caller.
    Undelivered(Peer, Tag),
    /// The answer to [`Output::Evaluate`].
    Evaluated(Box<Evaluated>),
    /// The holder of `key` has finished the handshake.
    DeviceConnected {
        connection: ConnectionId,
        key: PublicKey,
        relayed: bool,
    },
    Frame(ConnectionId, AnyFrame),
    DeviceDisconnected(ConnectionId),
    /// It holds for every call from now on, and for those that wait.
    Policy(Arc<Policy>),
    Config(Box<Config>),
    /// For the audit log and the devices.
    PolicyChanged {
        reason: String,
        details: serde_json::Value,
    },
    /// One has come up, or with `None` has gone.
    Problem(Problem, Option<String>),
    /// The answer to [`Output::Listen`]. It also comes whenever the network may have changed.
    Network(Box<Network>),
    /// The result of the oldest [`Output::Write`] that has had none.
    Written(Result<(), String>),
    /// One of [`crate::Host::agent_processes`] no longer runs.
    AgentGone(AgentProcess),
    /// The host key has been made anew, in place of one that the paired devices know.
    KeyLost,
    /// Ends every request, and answers none: their callers will submit to the next daemon.
    Stop,
}

/// What only the driver can know to be wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    Config,
    AuditLog,
    FileDescriptors,
    Supervisor,
    Activity,
    Sessions,
}

pub enum Output {
    Agent(Peer, agent::Reply),
    Admin(ClientId, admin::Reply),
    Frame(ConnectionId, AnyFrame),
    /// After the frames before it.
    Close(ConnectionId),
    /// To be run on another thread, so that other calls flow meanwhile.
    Evaluate(Box<Job>),
    Write(Write),
    /// Nothing waits for this or the next to be written.
    SaveSessions(StoredSessions),
    Activity(Activity),
    /// The client is to be sent `Synced` once those before it have been written.
    FlushActivity(ClientId),
    /// The device is to be sent the latest calls of this session.
    SendActivity(ConnectionId, String),
    Listen(Box<Listen>),
    Push(Push),
    /// For the desktop: a request wants a person's attention.
    Alert(RequestId),
    /// For the metrics. `waited` is set if the call was held.
    Counted {
        outcome: Outcome,
        by: Decider,
        waited: Option<std::time::Duration>,
    },
}

/// What decides whom to wake.
#[derive(Debug)]
pub enum Push {
    /// `online`: some device is connected, and has been sent the offer.
    Offered {
        id: RequestId,
        offer: Offer,
        online: bool,
    },
    /// A notice that is worth waking for, until `NoticeReceived`.
    Notice {
        id: Secret,
        online: bool,
    },
    NoticeReceived(Secret),
    Received(RequestId, DeviceId),
    Ended(RequestId),
    Disconnected(DeviceId),
    /// Wakes every device now.
    Test(RequestId),
    Subscribed(DeviceId, AppUrl, Option<Subscription>),
}
