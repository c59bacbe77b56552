//! Declares the models to uniffi. They are defined and explained in `sayso-device` and
//! `sayso-proto`, and the compiler checks that these declarations agree with them.

use sayso_proto::preview::{Row, RowStyle, Span, SpanStyle};
use sayso_proto::{Kind, Outcome, Scope, session::SessionState};

use crate::*;

#[uniffi::remote(Error)]
pub enum DeviceError {
    BadLink { reason: String },
    Unreachable { reason: String },
    Refused { reason: String },
    Cancelled,
    KeyInvalidated,
    NoBiometrics,
    KeyFailed { reason: String },
    Storage { reason: String },
    NotWaiting,
    NotRead,
    Invalid { reason: String },
}

#[uniffi::remote(Enum)]
pub enum Route {
    Direct,
    Relayed,
}

#[uniffi::remote(Enum)]
pub enum Connection {
    Connecting,
    Connected { route: Route },
    Down { cause: String },
    Revoked,
}

#[uniffi::remote(Enum)]
pub enum AppLink {
    Pair { host_name: String, fingerprint: String },
    Request { id: Option<String> },
}

#[uniffi::remote(Record)]
pub struct PairingWait {
    pub fingerprint: String,
}

#[uniffi::remote(Enum)]
pub enum CardState {
    Waiting,
    Sending,
    Confirmed,
    Withdrawn,
    Expired,
}

#[uniffi::remote(Record)]
pub struct HostView {
    pub id: String,
    pub name: String,
    pub fingerprint: String,
    pub device_id: String,
    pub connection: Connection,
    pub hardware_keys: bool,
    pub has_rendezvous: bool,
    pub has_push: bool,
}

#[uniffi::remote(Record)]
pub struct CardKey {
    pub host: String,
    pub id: String,
    pub digest: String,
}

#[uniffi::remote(Record)]
pub struct CardView {
    pub key: CardKey,
    pub host_name: String,
    pub agent: String,
    pub tool: String,
    pub project: Option<String>,
    pub summary: String,
    pub destructive: bool,
    pub state: CardState,
    pub note: Option<String>,
    pub expires_in_ms: u64,
    pub alert_in_ms: u64,
}

#[uniffi::remote(Record)]
pub struct SessionView {
    pub host: String,
    pub host_name: String,
    pub id: String,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub live: bool,
    pub unread: u32,
    pub last_message: Option<ChatMessage>,
}

#[uniffi::remote(Record)]
pub struct HistoryEntry {
    pub id: String,
    pub host_name: String,
    pub agent: String,
    pub tool: String,
    pub summary: String,
    pub destructive: bool,
    pub outcome: Option<Outcome>,
    pub decided_here: bool,
    pub detail: String,
    pub ran: bool,
    pub unix_ms: u64,
}

#[uniffi::remote(Record)]
pub struct NoticeView {
    pub id: String,
    pub host_name: String,
    pub kind: String,
    pub title: String,
    pub body: String,
    pub screen: Option<String>,
    pub unread: bool,
    pub unix_ms: u64,
}

#[uniffi::remote(Record)]
pub struct ChatMessage {
    pub id: String,
    pub session: String,
    pub text: String,
    pub state: MessageState,
    pub unix_ms: u64,
}

#[uniffi::remote(Enum)]
pub enum MessageState {
    Unread,
    Read,
    Sent,
    Refused,
}

#[uniffi::remote(Record)]
pub struct Row {
    pub style: RowStyle,
    pub continued: bool,
    pub spans: Vec<Span>,
}

#[uniffi::remote(Record)]
pub struct Span {
    pub style: SpanStyle,
    pub text: String,
}

#[uniffi::remote(Enum)]
pub enum RowStyle {
    Label,
    Code,
    Prose,
    Added,
    Removed,
}

#[uniffi::remote(Enum)]
pub enum SpanStyle {
    Plain,
    Danger,
    Hidden,
}

#[uniffi::remote(Enum)]
pub enum Kind {
    Shell,
    Write,
    Edit,
    Patch,
    Plan,
    Questions,
    Pairing,
    Other,
}

#[uniffi::remote(Enum)]
pub enum Scope {
    Once,
    Exact,
    Session,
}

#[uniffi::remote(Enum)]
pub enum Outcome {
    Allowed,
    Denied,
    Expired,
    Cancelled,
    AnsweredElsewhere,
}

#[uniffi::remote(Record)]
pub struct ConfirmDetails {
    pub host_name: String,
    pub agent: String,
    pub project: Option<String>,
    pub tool: String,
    pub kind: Kind,
    pub reason: String,
    pub destructive: bool,
    pub needs_approval_key: bool,
    pub warning: Option<String>,
    pub exact_terms: Option<String>,
    pub session_terms: Option<String>,
    pub questions: Vec<QuestionView>,
    pub row_count: u32,
}

#[uniffi::remote(Record)]
pub struct QuestionView {
    pub header: String,
    pub question: String,
    pub options: Vec<OptionView>,
    pub multi_select: bool,
}

#[uniffi::remote(Record)]
pub struct OptionView {
    pub label: String,
    pub detail: String,
}

#[uniffi::remote(Record)]
pub struct Answer {
    pub chosen: Vec<u32>,
    pub text: String,
}

#[uniffi::remote(Record)]
pub struct ConfirmStatus {
    pub state: CardState,
    pub outcome: Option<Outcome>,
    pub note: Option<String>,
    pub ran: bool,
    pub connected: bool,
    pub expires_in_ms: u64,
    pub settles_in_ms: u64,
    pub unseen_rows: u32,
    pub first_unseen_row: Option<u32>,
    pub can_approve: bool,
    pub can_deny: bool,
}

#[uniffi::remote(Record)]
pub struct InboxLine {
    pub card: CardView,
    pub asker: Option<String>,
}

#[uniffi::remote(Record)]
pub struct HistoryLine {
    pub entry: HistoryEntry,
    pub asker: Option<String>,
}

#[uniffi::remote(Record)]
pub struct SessionLine {
    pub host: String,
    pub host_name: String,
    pub id: String,
    pub name: String,
    pub agent: Option<String>,
    pub cwd: Option<String>,
    pub place: Option<String>,
    pub state: Option<SessionState>,
    pub status: String,
    pub headline: Option<String>,
    pub unread: u32,
    pub takes_replies: bool,
    pub reply_note: String,
}

#[uniffi::remote(Record)]
pub struct SessionDetails {
    pub line: SessionLine,
    pub task: Option<String>,
    pub last_message: Option<String>,
    pub conversation: Vec<ConversationLine>,
    pub activity: Option<Vec<ActivityView>>,
}

#[uniffi::remote(Record)]
pub struct ConversationLine {
    pub id: String,
    pub text: String,
    pub delivery: Option<DeliveryState>,
    pub status: Option<String>,
    pub unix_ms: u64,
}

#[uniffi::remote(Record)]
pub struct ActivityView {
    pub age: String,
    pub tool: String,
    pub summary: String,
    pub ending: String,
}

#[uniffi::remote(Record)]
pub struct AwayView {
    pub host: String,
    pub host_name: String,
    pub away: bool,
    pub can_change: bool,
}

#[uniffi::remote(Enum)]
pub enum SessionState {
    Waiting,
    Idle,
    Working,
    Ended,
}

#[uniffi::remote(Enum)]
#[non_exhaustive]
pub enum DeliveryState {
    Sending,
    Queued,
    Sent,
    Failed,
}
