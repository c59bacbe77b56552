//! What a Rust program follows in place of the screen models.
//! A request, a notice and a message are as the host sent them, and not yet safe to print.

use std::sync::Arc;

use sayso_proto::frame::{Message, Notice, Refusal};
use sayso_proto::{Digest, Outcome, Pin, Request, RequestId};

use crate::{CardState, DeliveryState, PairingWait, Route, inbox::Card};

/// A request that waits. An answer to it is for these very bytes, or nothing.
#[derive(Debug, Clone, PartialEq)]
pub struct Pending {
    pub host: Pin,
    pub digest: Digest,
    pub request: Arc<Request>,
}

impl Pending {
    pub(crate) fn of(host: Pin, card: &Card) -> Self {
        Self { host, digest: card.digest, request: card.request.clone() }
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The host has accepted a connection, and its queue follows.
    Ready {
        host: Pin,
        route: Route,
    },
    /// The host has sent its whole queue.
    Synced {
        host: Pin,
    },
    /// Once for each card, however often the host offers it.
    Request(Pending),
    /// Once for each card. There is no `outcome` if the host never said how the request ended.
    Resolved {
        host: Pin,
        id: RequestId,
        state: CardState,
        outcome: Option<Outcome>,
        detail: String,
    },
    /// A call that was denied has run after all, because the agent's own dialog had been answered.
    Ran {
        host: Pin,
        id: RequestId,
        detail: String,
    },
    /// The host refused a verdict or a message.
    Refused {
        host: Pin,
        refusal: Refusal,
    },
    Notice {
        host: Pin,
        notice: Box<Notice>,
    },
    Message {
        host: Pin,
        message: Message,
    },
    /// What has become of a message from this device, at each change. Its text is safe to print.
    #[non_exhaustive]
    MessageStatus {
        host: Pin,
        id: String,
        session: String,
        state: DeliveryState,
        detail: String,
    },
    /// The host has listed its sessions on this connection, or has shown that it lists none.
    #[non_exhaustive]
    SessionsLoaded {
        host: Pin,
    },
    /// The link is down, or is still down for a new cause. The device keeps trying.
    Down {
        host: Pin,
        cause: String,
    },
    Revoked {
        host: Pin,
    },
    /// A device that is already paired must approve this one.
    PairWaiting(PairingWait),
}
