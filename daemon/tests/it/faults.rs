//! Real faults on the real binary.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{fs, path::PathBuf, process::Command, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustix::process::{Signal, kill_process};
use sayso::control::{AgentClient, Client};
use sayso_control::agent::{Reply, Response};
use sayso_control::{Call, EntryPoint, admin};
use sayso_mobile::Event;
use sayso_proto::{Args, Outcome, Scope, Verdict};

use crate::support::{World, freeze, wait_until};

/// Submits calls until the daemon dies, and notes the number of each that is released.
fn load(
    (mut client, mut admin): (AgentClient, Client),
    tool: &str,
    next: &AtomicU64,
    released: &mut Vec<u64>,
) {
    loop {
        let number = next.fetch_add(1, Relaxed);
        let call = Call::new(EntryPoint::Gate, "load", tool, Args::of(&number).unwrap());
        let _ = client.send(&crate::support::submission(0, call));
        loop {
            match client.receive().ok().flatten() {
                Some(Reply::Decided { response: Response::Allow { .. }, .. }) => {
                    break released.push(number);
                }
                Some(Reply::Held { held, .. }) if tool == "local" => {
                    let verdict = Verdict::allow(Scope::Once);
                    let _ = admin.request(&admin::Request::Answer {
                        id: held.id,
                        digest: None,
                        verdict,
                    });
                }
                Some(Reply::Decided { response, .. }) => panic!("{response:?}"),
                Some(_) => {}
                None => return,
            }
        }
    }
}

#[test]
fn after_200_kills_under_load_every_released_call_has_its_line() {
    let world =
        World::with_config("[policy]\ndefault = 'prompt'\ntools = { 'load/policy' = 'allow' }");
    let phone = world.pair();
    let (device, events) = (&phone.device, phone.device.events());
    let (next, done) = (AtomicU64::new(0), AtomicBool::new(false));
    let mut released = [Vec::new(), Vec::new(), Vec::new()];
    let mut random = StdRng::seed_from_u64(9);

    std::thread::scope(|scope| {
        let done = &done;
        scope.spawn(move || {
            while !done.load(Relaxed) {
                if let Ok(Event::Request(pending)) = events.recv_timeout(Duration::from_millis(100))
                    && pending.request.tool == "device"
                {
                    let _ = device.answer(&pending, Verdict::allow(Scope::Once));
                }
            }
        });
        let rounds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for round in 0..200 {
                let clients = [(); 3].map(|()| (world.agent(), world.client()));
                if round % 10 == 0 {
                    device.reconnect_now();
                    wait_until("the device", || {
                        world.client().status().unwrap().devices[0].connected
                    });
                }
                std::thread::scope(|scope| {
                    let enough = next.load(Relaxed) + random.random_range(4..60);
                    for ((client, tool), released) in
                        clients.into_iter().zip(["policy", "local", "device"]).zip(&mut released)
                    {
                        scope.spawn(|| load(client, tool, &next, released));
                    }
                    wait_until("some load", || next.load(Relaxed) >= enough);
                    world.kill_daemon();
                });
            }
        }));
        done.store(true, Relaxed);
        rounds.unwrap();
    });

    let lines = world.audit();
    let allowed = lines.iter().filter(|line| line["outcome"] == "allowed");
    let logged: HashSet<_> = allowed.filter_map(|line| line["args"].as_u64()).collect();
    for released in released {
        assert!(!released.is_empty());
        assert_eq!(released.iter().find(|number| !logged.contains(number)), None);
    }
    world.run(&["audit", "verify"]).ok();
}

#[test]
fn a_host_that_sleeps_past_a_deadline_takes_no_approval_on_waking() {
    let world = World::with_config("policy.timeout = '8s'");
    let phone = world.pair();
    let asking = world.spawn(&["ask", "--", "touch", "ran"]);
    let pending = phone.next_request();
    let daemon = world.daemon_pid().unwrap();
    freeze(daemon);
    // On a busy machine the card can have expired already, which ends the same way.
    let _ = phone.device.answer(&pending, Verdict::allow(Scope::Once));
    let slept_past = asking.finish();
    kill_process(daemon, Signal::CONT).unwrap();

    slept_past.failed(77);
    assert_ne!(phone.resolved(pending.request.id), Some(Outcome::Allowed));
    wait_until("its audit line", || !world.decisions().is_empty());
    assert!(!world.decisions()[0].starts_with("allowed") && !world.project.join("ran").exists());
}

/// A small file system of the test's own, as its sayso home.
struct Volume(PathBuf);

impl Volume {
    fn mount(world: &World, config: &str) -> Self {
        let mut mount = Command::new("mount");
        assert!(
            mount
                .args(["-t", "tmpfs", "-o", "size=256k,mode=700", "sayso-test"])
                .arg(&world.sayso_home)
                .status()
                .unwrap()
                .success()
        );
        world.write_config(config);
        Self(world.sayso_home.clone())
    }

    fn remount(&self, mode: &str) {
        assert!(
            Command::new("mount")
                .args(["-o", &format!("remount,{mode}")])
                .arg(&self.0)
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let _ = sayso::cli::daemon::stop(&sayso::config::Home::at(&self.0));
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

const ALLOW_ECHO: &str = "[[policy.rules]]\nshell = 'echo'\noutcome = 'allow'";

#[test]
#[ignore = "needs root, to mount"]
fn on_a_full_disk_nothing_is_allowed_until_there_is_room_again() {
    let world = World::new();
    let _volume = Volume::mount(&world, ALLOW_ECHO);
    let phone = world.pair();
    let (filler, echo) = (world.sayso_home.join("filler"), format!("echo {}", "x".repeat(9000)));
    fs::write(&filler, vec![0; 1 << 20]).unwrap_err();

    for _ in 0..2 {
        let refused = world.gate(&echo).finish();
        assert!(
            refused.decision() == "deny" && refused.stdout.contains("No space left"),
            "{refused:?}"
        );
        let asking = world.spawn(&["ask", "--title", &echo, "--", "touch", "ran"]);
        assert_eq!(
            phone.answer(&phone.next_request(), Verdict::allow(Scope::Once)),
            Some(Outcome::Denied)
        );
        assert!(asking.finish().failed(77).contains("audit log cannot be written"));
        assert_eq!(world.run(&["doctor"]).code, 1);
        world.kill_daemon();
    }

    fs::remove_file(filler).unwrap();
    assert_eq!(world.gate(&echo).finish().decision(), "allow");
    assert_eq!(world.decisions(), ["allowed/policy"]);
    world.run(&["audit", "verify"]).ok();
}

#[test]
#[ignore = "needs root, to mount"]
fn on_a_full_disk_no_call_goes_to_the_agents_dialog_and_its_line_is_written_later() {
    let world = World::new();
    let _volume = Volume::mount(&world, "");
    world.client();
    let filler = world.sayso_home.join("filler");
    fs::write(&filler, vec![0; 1 << 20]).unwrap_err();
    let gate = || world.hook_in_tui(&world.bash_event("PreToolUse", "rm -r x")).finish();
    assert_eq!((gate().decision(), world.run(&["doctor"]).code), ("deny".into(), 1));

    fs::remove_file(filler).unwrap();
    wait_until("all to be in order", || world.run(&["doctor"]).code == 0);
    assert_eq!(world.decisions(), ["denied/policy"]);
    assert_eq!(gate().decision(), "ask");
    assert_eq!(
        world.json(&["audit", "verify", "--json"])["verified"]["notes"],
        serde_json::json!([])
    );
}

#[test]
#[ignore = "needs root, to mount"]
fn in_a_read_only_home_the_gate_blocks_and_says_why() {
    let world = World::new();
    let volume = Volume::mount(&world, ALLOW_ECHO);
    assert_eq!(world.gate("echo").finish().decision(), "allow");
    world.run(&["daemon", "stop"]).ok();
    wait_until("the daemon's files to be closed", || {
        Command::new("mount")
            .args(["-o", "remount,ro"])
            .arg(&volume.0)
            .output()
            .unwrap()
            .status
            .success()
    });

    assert!(world.gate("echo").finish().failed(2).contains("Read-only file system"));
    assert_eq!(
        world.hook(&world.event("PreToolUse", "Read", serde_json::json!({}))).finish().decision(),
        "defer"
    );
    world.run(&["ask", "--", "true"]).failed(77);
    world.run(&["audit", "verify"]).ok();
    volume.remount("rw");
    assert_eq!(world.gate("echo").finish().decision(), "allow");
}
