//! `sayso hook` and `sayso setup`: with events written here, and then with the real agents.

mod claude;
pub mod codex_and_gemini;
mod contracts;
mod fail_closed;
mod gate;
mod grants;
mod others;
mod prompt;
mod rewritten;
mod setup;
mod tools;

use sayso_proto::{Scope, Verdict};

use crate::support::{Phone, Running, World};

/// For an agent that runs `ls`, and then `rm -rf scratch` twice.
#[track_caller]
fn denied_then_approved(world: &World, phone: &Phone, agent: Running) {
    let scratch = world.project.join("scratch");
    assert!(phone.deny_next("not yet").request.args.get().contains("rm -rf scratch"));
    let second = phone.next_request();
    assert!(scratch.exists());
    phone.answer(&second, Verdict::allow(Scope::Once));
    assert!(agent.finish().ok().contains("MOCK_DONE"));
    assert!(!scratch.exists());
    assert_eq!(world.decisions(), ["denied/device", "allowed/device"]);
}
