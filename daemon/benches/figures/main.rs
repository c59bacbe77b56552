//! Every speed and memory figure, each beside its baseline from the same run.
//! `cargo bench -- NAME` runs one group. With the full path of another build in `SAYSO_BIN`, such
//! as the static one, that is measured.

mod daemon;
mod gateway;
mod hook;
mod look;
mod measure;
mod pty;
mod rendezvous;
mod sessions;
#[path = "../../tests/it/support/mod.rs"]
#[allow(dead_code, unused_imports)]
mod support;
#[cfg(target_os = "linux")]
mod system;

const GROUPS: &[(&str, fn())] = &[
    ("hook", hook::run),
    ("look", look::run),
    ("memory", daemon::memory_figures),
    ("daemon", daemon::run),
    ("sessions", sessions::run),
    #[cfg(target_os = "linux")]
    ("system", system::run),
    ("gateway", gateway::run),
    ("pty", pty::run),
    ("rendezvous", rendezvous::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            run();
        }
    }
}
