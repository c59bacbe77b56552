//! The harness that the tests and the benchmarks share.

mod browser;
mod claude;
mod hook;
#[cfg(target_os = "linux")]
mod machine;
mod passkey;
mod phone;
mod process;
mod pty;
mod push;
mod rendezvous;
mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use claude::Claude;
#[cfg(target_os = "linux")]
pub use machine::Machine;
pub use passkey::{Ceremony, Passkey};
pub use phone::Phone;
pub use process::{Output, Running, freeze, process_state};
pub use pty::Pty;
pub use push::PushService;
pub use rendezvous::{Rendezvous, http_get};
pub use world::World;

/// How long a condition may take to come true before a test fails.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(120);

/// Waits until `probe` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match within_timeout(probe) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn within_timeout<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < TEST_TIMEOUT {
        if let Some(found) = probe() {
            return Some(found);
        }
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(100)),
        );
    }
    None
}

pub fn submission(tag: u64, call: sayso_control::Call) -> sayso_control::agent::Request {
    let (tag, facts) = (sayso_control::agent::Tag(tag), Default::default());
    sayso_control::agent::Request::Submit { tag, call: call.into(), facts }
}

/// A path under `fixtures/`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("fixtures").join(path)
}

/// Where an outside program is. A test that needs one fails without it.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).map(|folder| folder.join(name)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH: .ci/steps/20-outside.sh installs it"))
}
