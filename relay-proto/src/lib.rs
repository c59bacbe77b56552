//! What a sayso host and its devices must agree on: frames, the pairing link, pinned TLS,
//! signed verdicts and the preview of a call. Nothing here touches a socket, a file or a clock.

mod args;
mod details;
pub mod frame;
mod ids;
mod keys;
mod link;
pub mod passkey;
pub mod preview;
pub mod rendezvous;
mod request;
pub mod session;
pub mod tls;
mod verdict;
pub mod web;

pub use args::{Args, ArgsError, Json};
pub use details::{Change, Details};
pub use frame::{AnyFrame, Frame, FrameError};
pub use ids::{DeviceId, Digest, IdError, Pin, RequestId, Secret};
pub use keys::{KeyError, KeyRole, PublicKey, Signature, Signer, SoftwareKey};
pub use link::{LinkError, PairingLink};
pub use request::{GrantTerms, Kind, Question, QuestionOption, Request, Sealed};
pub use verdict::{Channel, Decision, Outcome, Scope, SignedVerdict, Verdict};

/// The newest protocol version that this build speaks.
pub const VERSION: u32 = 1;
/// The oldest protocol version that this build speaks.
pub const MIN_VERSION: u32 = 1;

/// Sizes past which either end refuses.
pub mod limits {
    /// A call's arguments, in bytes of JSON.
    pub const ARGS: usize = 4 << 20;
    /// Nesting of a call's arguments.
    pub const DEPTH: usize = 128;
    /// A frame between a host and a paired device.
    pub const FRAME: usize = 8 << 20;
    /// A frame from a key that is not paired.
    pub const UNPAIRED_FRAME: usize = 16 << 10;
    /// A verdict's reason and answers together, or one message.
    pub const TEXT: usize = 64 << 10;
}
