//! The sockets between the daemon and every other sayso process. `sayso_control` has what is said
//! on them.

mod client;
pub mod clock;
mod hold;
mod report;
pub mod socket;
mod start;
pub mod stream;
mod watchdog;

pub use self::client::{AgentClient, Client, REPLY_TIMEOUT, unexpected};
pub use self::hold::{Caller, give_up, hold, retry};
pub use self::report::{await_instruction, send_report};
pub use self::start::{installed_program, this_program};
pub use self::watchdog::{NoFacts, Watchdog};

fn encode(item: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(item).expect("the protocol has only string keys");
    line.push(b'\n');
    line
}
