//! The JSON frames that a host and a device exchange, one to a WebSocket text message.
//!
//! A paired device opens with `hello`. The host answers `hello`, sends its whole queue, and ends
//! that with `synced`. A key that is not paired may send only `pair` or `pair_browser`. Unknown
//! types and unknown fields are ignored, so that either end can be the newer one.

use serde::{Deserialize, Serialize};

use crate::{
    DeviceId, Digest, MIN_VERSION, Outcome, PublicKey, RequestId, Sealed, Secret, SignedVerdict,
    VERSION, limits, session,
};

macro_rules! frames {
    (
        base { $($name:literal => $variant:ident($body:ty),)* }
        added { $($added_name:literal => $added:ident($added_body:ty),)* }
    ) => {
        /// The frames that every device speaks. Programs match on all of them, so it never grows.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(tag = "type")]
        pub enum Frame {
            $(#[serde(rename = $name)] $variant($body),)*
        }

        /// Every frame that this version knows.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(tag = "type")]
        #[non_exhaustive]
        pub enum AnyFrame {
            $(#[serde(rename = $added_name)] $added($added_body),)*
            #[serde(untagged)]
            Base(Frame),
        }

        // Serde's tagged enums buffer their content, which would lose a request's exact bytes.
        impl Frame {
            fn parse_as(kind: &str, text: &str) -> serde_json::Result<Option<Self>> {
                Ok(match kind {
                    $($name => Some(Self::$variant(serde_json::from_str(text)?)),)*
                    _ => None,
                })
            }
        }

        impl AnyFrame {
            fn parse_as(kind: &str, text: &str) -> serde_json::Result<Option<Self>> {
                Ok(match kind {
                    $($added_name => Some(Self::$added(serde_json::from_str(text)?)),)*
                    _ => Frame::parse_as(kind, text)?.map(Self::Base),
                })
            }
        }
    };
}

frames! {
    base {
        "hello" => Hello(Hello),
        "pair" => Pair(Pair),
        "pair_waiting" => PairWaiting(PairWaiting),
        "paired" => Paired(Paired),
        "approval_request" => ApprovalRequest(Offer),
        "synced" => Synced(Synced),
        "approval_received" => ApprovalReceived(Receipt),
        "approval_response" => ApprovalResponse(SignedVerdict),
        "approval_resolved" => ApprovalResolved(Resolution),
        "refused" => Refused(Refusal),
        "sessions" => Sessions(Sessions),
        "message" => Message(Message),
        "notice" => Notice(Notice),
    }
    added {
        "pair_browser" => PairBrowser(PairBrowser),
        "push_key" => PushKey(PushKey),
        "push_subscription" => PushSubscription(PushSubscription),
        "watch_sessions" => WatchSessions(session::WatchSessions),
        "session_list" => SessionList(session::SessionList),
        "session_changed" => SessionChanged(Box<session::SessionStatus>),
        "set_away" => SetAway(session::SetAway),
        "notice_received" => NoticeReceived(session::NoticeReceived),
        "get_activity" => GetActivity(session::GetActivity),
        "activity" => Activity(session::Activity),
        "instruction" => Instruction(session::SignedInstruction),
        "message_status" => MessageStatus(session::MessageStatus),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("the frame is past the limit of {} MiB", limits::FRAME >> 20)]
    TooLarge,
    #[error("the frame is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Frame {
    /// `None` for a type that this version does not know.
    pub fn parse(text: &str) -> Result<Option<Self>, FrameError> {
        Ok(Self::parse_as(&type_of(text)?, text)?)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a frame has only string keys")
    }
}

impl AnyFrame {
    /// `None` for a type that this version does not know.
    pub fn parse(text: &str) -> Result<Option<Self>, FrameError> {
        Ok(Self::parse_as(&type_of(text)?, text)?)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a frame has only string keys")
    }
}

impl From<Frame> for AnyFrame {
    fn from(frame: Frame) -> Self {
        Self::Base(frame)
    }
}

fn type_of(text: &str) -> Result<String, FrameError> {
    #[derive(Deserialize)]
    struct Tag {
        r#type: String,
    }
    if text.len() > limits::FRAME {
        return Err(FrameError::TooLarge);
    }
    Ok(serde_json::from_str::<Tag>(text)?.r#type)
}

/// Both ways. The host repeats it whenever the ways to reach it change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// From a device, the newest version it speaks; from the host, the one chosen.
    pub version: u32,
    pub min_version: u32,
    /// From the host only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostInfo>,
}

impl Hello {
    pub fn from_device() -> Self {
        Self { version: VERSION, min_version: MIN_VERSION, host: None }
    }

    /// The newest version that both ends speak.
    pub fn negotiate(&self) -> Option<u32> {
        let version = self.version.min(VERSION);
        (version >= self.min_version.max(MIN_VERSION)).then_some(version)
    }
}

/// A host's name, and the ways to reach it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostInfo {
    pub name: String,
    pub addresses: Vec<String>,
    pub rendezvous: Option<String>,
    /// The host can wake a device that is not connected.
    #[serde(default)]
    pub push: bool,
}

/// Device to host. The link key is the one in the device's certificate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pair {
    pub secret: Secret,
    pub name: String,
    pub approval_key: PublicKey,
    /// The device's own word that its keys are in hardware. The host cannot check it.
    pub hardware: bool,
}

/// Browser to host, in place of [`Pair`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairBrowser {
    pub secret: Secret,
    pub name: String,
    pub passkey: PublicKey,
    /// Of the page that made the passkey. It must be the origin of the host's link.
    pub origin: String,
}

/// Host to browser, after its hello: the VAPID key to subscribe to Web Push with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PushKey {
    pub key: PublicKey,
}

/// Browser to host, on each connection: where to send wake-ups, if anywhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PushSubscription {
    pub subscription: Option<Subscription>,
}

/// A Web Push subscription, with the keys of RFC 8291.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    pub endpoint: String,
    pub p256dh: PublicKey,
    pub auth: Secret,
}

/// The endpoint is a secret too.
impl std::fmt::Debug for Subscription {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subscription").field("p256dh", &self.p256dh).finish_non_exhaustive()
    }
}

/// Host to device: a device that is already paired must approve this one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairWaiting {
    pub expires_in_ms: u64,
}

/// Host to device. The connection then closes, and the device connects again as a paired one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paired {
    pub device: DeviceId,
    pub host: HostInfo,
}

/// Host to device: a request that waits. Times are relative, so a device's clock does not matter.
/// It is sent again, with the same bytes, when its times change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub request: Sealed,
    pub expires_in_ms: u64,
    /// List the card at once, and ring only after this long.
    pub alert_in_ms: u64,
}

/// Host to device: the whole queue has been sent on this connection.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Synced {}

/// Device to host: the request has arrived.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: RequestId,
}

/// Host to device: how a request ended. It is sent again in reply to a late verdict, and when a
/// call that was denied turns out to have run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub id: RequestId,
    /// A host that has restarted may give an id to another request.
    pub digest: Digest,
    pub outcome: Outcome,
    /// The device whose verdict decided, if one did.
    pub device: Option<DeviceId>,
    /// What happened, in words.
    pub detail: String,
    /// The agent reported that the call ran.
    #[serde(default)]
    pub ran: bool,
}

/// Host to device. With an `id` it concerns one verdict; `no_session` concerns one message; after
/// any other the connection closes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub code: RefusalCode,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<RequestId>,
}

impl Refusal {
    pub fn new(code: RefusalCode, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), id: None }
    }

    pub fn of(id: RequestId, code: RefusalCode, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), id: Some(id) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalCode {
    Version,
    Malformed,
    TooLarge,
    NotPaired,
    Revoked,
    /// The link is wrong, used or expired, or the pairing was not approved.
    PairingFailed,
    UnknownRequest,
    /// An `approval_resolved` that says how precedes it.
    AlreadyEnded,
    WrongDigest,
    BadSignature,
    NeedsApprovalKey,
    /// The request's rule does not list this consent channel.
    ChannelNotListed,
    /// The scope is not on offer, or the answers do not fit the questions.
    BadVerdict,
    NoSession,
    #[serde(other)]
    Other,
}

/// Host to device: the sessions that have a channel, and so take an unsigned [`Message`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sessions {
    pub sessions: Vec<Session>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub agent: String,
    pub cwd: Option<String>,
}

/// Both ways: text for a session, or from it. The host repeats recent ones on each connection,
/// and `id` tells a device which it has seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub id: Secret,
    pub session: String,
    pub text: String,
}

/// Host to device: something to know, with nothing to answer. Recent ones are repeated on each
/// connection, like messages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub id: Secret,
    /// Such as `device_paired` or `harness`. A device shows every kind, known or not.
    pub kind: String,
    pub title: String,
    pub body: String,
    /// A terminal's text, to show in monospace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_types_and_fields_are_ignored() {
        assert_eq!(Frame::parse(r#"{"type":"future","x":1}"#).unwrap(), None);
        assert_eq!(
            Frame::parse(r#"{"id":"a4f2c0","type":"approval_received","x":[1]}"#).unwrap(),
            Some(Frame::ApprovalReceived(Receipt { id: "a4f2c0".parse().unwrap() }))
        );
    }

    #[test]
    fn a_request_keeps_its_exact_bytes() {
        let text = r#"{"type":"approval_request","request":{ "b":1.0, "a":"\u0041" },"expires_in_ms":1,"alert_in_ms":0}"#;
        assert_eq!(Frame::parse(text).unwrap().unwrap().encode(), text);
        assert_eq!(AnyFrame::parse(text).unwrap().unwrap().encode(), text);
    }

    #[test]
    fn an_added_frame_is_unknown_to_a_program_that_reads_the_base_ones() {
        let text = r#"{"type":"push_subscription","subscription":null}"#;
        assert_eq!(Frame::parse(text).unwrap(), None);
        assert_eq!(AnyFrame::parse(text).unwrap().unwrap().encode(), text);
    }

    #[test]
    fn the_newest_common_version_is_chosen() {
        let hello = |min_version, version| Hello { version, min_version, host: None }.negotiate();
        assert_eq!(
            [hello(1, 1), hello(1, 7), hello(2, 7), hello(0, 0)],
            [Some(1), Some(1), None, None]
        );
    }
}
