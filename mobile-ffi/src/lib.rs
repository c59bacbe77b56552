//! The device side of sayso for phones and terminals: `sayso-device`'s core, given sockets,
//! threads and a clock. The phone apps use it through uniffi, and `sayso remote` and the daemon's
//! tests use it as a Rust library.
//!
//! [`Device`] is the way in. It keeps a link to each paired host and an [`inbox::Inbox`] for each.
//! An app supplies [`Keys`], [`Storage`] and a [`Listener`], and draws the models that it reads
//! back. A Rust program takes keys and storage from [`software`] and follows [`Device::events`].

mod clock;
mod confirm;
mod device;
mod models;
mod network;
mod pairing;
mod platform;
mod sessions;
mod shared;
pub mod software;

pub use confirm::Confirm;
pub use device::Device;
pub use pairing::inspect_link;
pub use platform::{KeyError, Keys, Listener, PublicKeys, Storage, StorageError};
pub use sayso_device::{
    ActivityView, Answer, AppLink, AwayView, CardKey, CardState, CardView, ChatMessage,
    ConfirmDetails, ConfirmStatus, Connection, ConversationLine, DeliveryState, DeviceError, Event,
    HistoryEntry, HistoryLine, HostView, InboxLine, ListedSession, MessageState, NoticeView,
    OptionView, PairingWait, Pending, QuestionView, Route, SessionDetails, SessionLine,
    SessionView, inbox,
};
pub use sayso_dial as relay;

uniffi::setup_scaffolding!();
