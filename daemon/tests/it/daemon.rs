//! The daemon as a process: starting, its files, its socket, stopping.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::{collections::HashSet, fs};

use rustix::event::{PollFd, PollFlags, poll};
use sayso_control::admin::{Reply, Request};
use serde_json::Value;

use crate::support::{Running, World, wait_until};

#[test]
fn fifty_clients_at_once_start_one_daemon() {
    let world = World::new();
    let clients: Vec<_> = (0..50).map(|_| world.spawn(&["daemon", "start"])).collect();
    let said: HashSet<_> = clients.into_iter().map(|client| client.finish().ok()).collect();
    assert_eq!((said.len(), world.log().matches("started").count()), (1, 1));
    assert!(world.run(&["daemon", "run"]).failed(1).contains("already runs"));
}

#[test]
fn it_stops_cleanly_and_says_so() {
    let world = World::new();
    world.client();
    let pid = world.json(&["daemon", "status", "--json"])["pid"].clone();
    assert_eq!(pid, world.daemon_pid().unwrap().as_raw_nonzero().get());
    world.run(&["daemon", "stop"]).ok();
    assert!(!world.socket().exists() && world.log().contains("stopped"));
    let status = world.run(&["daemon", "status", "--json"]);
    assert_eq!(
        (status.code, serde_json::from_str::<Value>(&status.stdout).unwrap()["running"].take()),
        (1, false.into())
    );
}

#[test]
fn a_deep_home_works_and_all_in_it_is_private() {
    let mut world = World::new();
    world.sayso_home = world.sayso_home.join("deep/".repeat(40));
    world.write_config("");
    let phone = world.pair();
    let asking = world.spawn(&["ask", "--", "true"]);
    phone.allow_next();
    asking.finish().ok();
    for entry in [world.sayso_home.clone(), world.paths().audit_dir()]
        .iter()
        .flat_map(|it| it.read_dir().unwrap())
    {
        let entry = entry.unwrap();
        assert_eq!(entry.metadata().unwrap().mode() & 0o077, 0, "{entry:?}");
    }
    assert_eq!(fs::metadata(world.socket()).unwrap().mode() & 0o777, 0o600);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn a_deep_home_works_with_a_read_only_tmp_or_else_says_what_is_in_the_way() {
    let mut world = World::new();
    world.sayso_home = world.sayso_home.join("deep/".repeat(40));
    world.write_config("");
    let start = |more: &str| {
        let script = format!(
            "mount --bind \"$1\" \"$1\" && mount --rbind /tmp /tmp && \
             mount -o remount,bind,ro /tmp && {more} exec \"$2\" daemon start"
        );
        let mut unshare = world.command("unshare");
        unshare.args(["--mount", "sh", "-c", &script, "sh"]).args([&world.root, &world.program]);
        Running::spawn(&mut unshare).finish()
    };
    let first = start("").ok();
    assert_eq!(start("").ok(), first);

    // All that is left of /proc is where the program is.
    let said =
        start("mount -t tmpfs none /proc && mkdir /proc/self && ln -s \"$2\" /proc/self/exe &&");
    assert!(said.failed(1).contains("too long for a socket's address"));
}

#[test]
fn without_sayso_home_it_uses_the_usual_folders() {
    let mut world = World::new();
    world.sayso_home = world.home.join(".local/state/sayso");
    Running::spawn(world.sayso(&["daemon", "start"]).env_remove("SAYSO_HOME")).finish().ok();
    assert!(world.daemon_pid().is_some() && world.home.join(".config/sayso").is_dir());
}

#[test]
#[ignore = "needs root"]
fn another_user_is_refused_even_if_the_socket_lets_them_in() {
    let world = World::new().unprivileged();
    let mut root = world.client();
    // The reason must get through even if the daemon hangs up before the client has said a word.
    let mut hang_up = [PollFd::new(root.socket(), PollFlags::empty())];
    poll(&mut hang_up, None).unwrap();
    let refusal = root.status().unwrap_err().to_string();
    assert_eq!(refusal, "this daemon serves only the user who started it");
}

#[test]
fn no_port_is_open_until_the_first_pairing_and_then_it_stays_the_same() {
    let world = World::new();
    assert_eq!(world.client().status().unwrap().listening, None);
    let phone = world.pair();
    let port = world.client().status().unwrap().listening.unwrap();
    world.kill_daemon();
    assert_eq!(world.client().status().unwrap().listening, Some(port));
    phone.synced();
}

#[test]
fn a_daemon_from_an_older_program_is_noticed_and_replaced() {
    let mut world = World::new();
    let built = world.program.clone();
    world.install(&built);
    let asking = world.spawn(&["ask", "--", "true"]);
    world.wait_for_pending(1);
    let old = world.daemon_pid();

    world.install(&built);
    assert!(world.run(&["doctor"]).stdout.contains("another build"));
    world.run(&["daemon", "start"]).ok();
    assert_ne!(world.daemon_pid(), old);
    world.run(&["approve", &world.wait_for_pending(1)[0].request.id.to_string()]).ok();
    asking.finish().ok();

    let mut newer = world.client();
    newer.send(&Request::Hello { protocol: u32::MAX }).unwrap();
    assert!(
        matches!(newer.receive().unwrap(), Some(Reply::Failed(why)) if why.to_string().contains("sayso daemon start"))
    );
}

#[test]
fn a_new_link_or_mode_does_not_make_the_program_another_build() {
    let mut world = World::new();
    world.install(&world.program.clone());
    let running = world.run(&["daemon", "start"]).ok();
    fs::hard_link(&world.program, world.root.join("backup")).unwrap();
    fs::set_permissions(&world.program, fs::Permissions::from_mode(0o700)).unwrap();
    assert_eq!(world.run(&["daemon", "start"]).ok(), running);
}

#[test]
fn a_daemon_whose_socket_is_removed_leaves() {
    let world = World::new();
    world.client();
    fs::remove_file(world.socket()).unwrap();
    wait_until("the daemon to stop", || world.log().contains("stopped"));
}

#[test]
fn a_daemon_whose_socket_is_replaced_leaves_the_new_one_alone() {
    let world = World::new();
    world.client();
    fs::write(world.root.join("another"), "").unwrap();
    fs::rename(world.root.join("another"), world.socket()).unwrap();
    wait_until("the daemon to stop", || world.log().contains("stopped"));
    assert!(world.socket().exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_waiting_call_makes_a_desktop_notification_whose_text_stays_text() {
    let world = World::new();
    let notifier = world.root.join("notify-send");
    fs::write(&notifier, "#!/bin/sh\nprintf '%s\\n' \"$@\" > \"$HOME/new\" && /bin/mv \"$HOME/new\" \"$HOME/shown\"\n").unwrap();
    fs::set_permissions(&notifier, fs::Permissions::from_mode(0o755)).unwrap();
    let _asking = Running::spawn(
        world
            .sayso(&["ask", "--", "echo", "<b>\x1b"])
            .env("PATH", &world.root)
            .env("DISPLAY", "none"),
    );
    let shown = crate::support::wait_for("a notification", || {
        fs::read_to_string(world.home.join("shown")).ok()
    });
    let id = world.pending()[0].request.id;
    assert_eq!(
        shown,
        format!(
            "--app-name=sayso\n--\nsayso: sayso/ask is waiting\necho '&lt;b&gt;⟨ESC⟩'\nsayso approve {id}\n"
        )
    );
}

#[test]
fn decisions_show_in_events_and_metrics() {
    let world = World::new();
    let phone = world.pair();
    let events = world.spawn(&["events", "--follow"]);
    let _asking = world.spawn(&["ask", "--", "true"]);
    let id = phone.deny_next("").request.id;
    assert!(events.wait_for_line("approval_resolved").contains(&id.to_string()));
    let metrics = world.run(&["metrics"]).ok();
    for line in [
        "sayso_approvals_total{outcome=\"denied\",channel=\"device\"} 1",
        "sayso_approval_wait_seconds_count 1",
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
}
