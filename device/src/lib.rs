//! The device side of sayso, with no socket, thread, file, clock or private key: events go into
//! the [`Core`] with the time, and [`Effect`]s come out.
//!
//! A shell carries the effects out. For each socket it runs a [`Tunnel`], and it has a [`Signing`]
//! signed by whatever holds the keys. `sayso-mobile` is the shell of the phone apps and of
//! `sayso remote`, and `sayso-web` is the browser's. Only those two promise an API.

mod confirm;
mod effect;
mod error;
mod event;
mod host;
pub mod inbox;
mod invitation;
mod journal;
mod link;
mod pairing;
mod sessions;
mod signing;
mod state;
pub mod stored;
#[cfg(test)]
mod tests;
mod tunnel;
mod views;

pub use confirm::{Answer, Confirm, ConfirmDetails, ConfirmStatus, OptionView, QuestionView};
pub use effect::{Dial, Effect, Failure, Now, Outgoing, SocketEvent, SocketId, millis};
pub use error::DeviceError;
pub use event::{Event, Pending};
pub use host::Connection;
pub use inbox::CardState;
pub use invitation::{AppLink, Invitation, inspect_link};
pub use journal::{
    ChatMessage, DeliveryState, HistoryEntry, HistoryLine, MessageState, NoticeView,
};
pub use link::Route;
pub use pairing::{ApprovalKey, NewKeys, PairingWait};
pub use sessions::{
    ActivityView, AwayView, ConversationLine, ListedSession, SessionDetails, SessionLine,
    SessionView,
};
pub use signing::Signing;
pub use state::{Core, pin_of};
pub use tunnel::Tunnel;
pub use views::{CardKey, CardView, HostView, InboxLine};
