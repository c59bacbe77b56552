//! A tool call, and the two protocols of the daemon: an [`agent`]'s and an [`admin`]istrator's.
//!
//! Each has a socket of its own, with one JSON value a line. Scripts use the commands and their
//! `--json`. But a gateway, a hook or the supervisor can outlive an upgrade, so what is on these
//! sockets is only ever added to, and some fields keep an older name there.

pub mod admin;
pub mod agent;
mod call;
mod facts;
pub mod look;
mod retry;
mod session;
mod status;
pub mod time;

pub use self::call::{Action, Asked, Call, EntryPoint, ToolClass};
pub use self::facts::{FACTS_VERSION, Fact, Facts, ProjectFile, Query};
pub use self::retry::{GaveUp, Retry};
pub use self::session::{AgentProcess, Filter, Origin, cap, folder};
pub use self::status::{
    BrowserStatus, Card, DeviceStatus, GrantId, GrantStatus, Hop, Invitation, Page, PauseStatus,
    ServedBy, Status, WebStatus,
};

/// Raised only if an older daemon could misread a newer client, or the other way round.
pub const PROTOCOL: u32 = 1;
