//! The agents' sessions. `table` keeps what the hooks say of each, `follow` tells the devices and
//! the watchers, and a person's reply goes through `instructions` and `delivery` by one of `ways`.
//!
//! What the hooks say of a session is the agents' own word, and decides no call.

mod delivery;
mod follow;
mod instructions;
mod table;
mod ways;

pub(crate) use self::delivery::{Instructions, Outgoing};
pub(crate) use self::table::Sessions;
pub use self::table::{Session, StoredSessions};
