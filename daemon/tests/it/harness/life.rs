//! Starting, restarting and stopping.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::{describe, is_alive, kill_supervisor, once, read, shell, showing};
use crate::support::{World, wait_until};

/// Ignores polite signals, and so does its child, whose id it adds to the file `pids`.
const STUBBORN: &str = "trap '' TERM HUP; sleep 600 & echo $! >> pids; echo ready; wait";

#[test]
fn a_harness_starts_with_the_daemon_in_a_terminal_that_answers() {
    let world = World::new();
    let script = "stty raw -echo; printf '\\033[3;7H\\033[6n'; dd bs=1 count=6 of=answer 2>/dev/null; \
                  echo \"$SAYSO_HARNESS $GREETING $(stty size) $SAYSO_HOME\" > facts; echo ready; sleep 600";
    world.write_config(&(shell(&world, "a", script) + "env.GREETING = 'hi'\nrows = 30\ncols = 90"));
    world.run(&["daemon", "start"]).ok();

    assert_eq!(showing(&world, "a", "ready")["state"], "running");
    assert_eq!(read(&world, "answer"), "\x1b[3;7R");
    assert_eq!(read(&world, "facts"), format!("a hi 30 90 {}\n", world.sayso_home.display()));
}

#[test]
fn each_policy_restarts_what_it_says() {
    let world = World::new();
    let entry = |name, code, restart| {
        shell(&world, name, &format!("exit {code}")) + &format!("restart = '{restart}'\n")
    };
    let entries = [
        entry("always", 0, "always"),
        entry("failing", 3, "on-failure"),
        entry("clean", 0, "on-failure"),
        entry("never", 3, "never"),
    ];
    world.write_config(&entries.concat());

    for name in ["always", "failing"] {
        once(&world, name, |it| it["restarts"].as_u64() >= Some(2));
    }
    for (name, state, code) in [("clean", "exited", 0), ("never", "failed", 3)] {
        let it = once(&world, name, |it| it["state"] == state);
        assert_eq!((&it["restarts"], &it["last_exit"]["code"]), (&json!(0), &json!(code)));
    }
}

#[test]
fn a_crash_loop_is_told_to_the_devices_with_its_screen() {
    let world = World::new();
    let phone = world.pair();
    let script = "[ -e mended ] && sleep 600; echo no such module; exit 3";
    world.write_config(&(shell(&world, "a", script) + "restart_delay = '10ms'"));

    let notice = phone.notice("harness");
    assert_eq!(
        (&*notice.title, notice.screen),
        ("a is in a crash loop", Some("no such module".into()))
    );
    once(&world, "a", |it| it["attention"]["kind"] == "crash_loop");
    assert_eq!(world.run(&["doctor"]).code, 1);

    File::create(world.project.join("mended")).unwrap();
    world.run(&["harness", "restart", "a"]).ok();
    assert_eq!(describe(&world, "a")["attention"], Value::Null);
}

#[test]
fn a_reload_restarts_only_what_changed() {
    let world = World::new();
    let entry = |name, word| shell(&world, name, &format!("echo {word}; sleep 600"));
    world.write_config(
        &[entry("same", "one"), entry("changed", "one"), entry("gone", "one")].concat(),
    );
    let [same, changed, gone] =
        ["same", "changed", "gone"].map(|it| showing(&world, it, "one")["pid"].clone());

    world.write_config(&[entry("changed", "two"), entry("same", "one")].concat());
    fs::create_dir(world.paths().harness_dir()).unwrap();
    fs::write(world.paths().harness_dir().join("new.toml"), entry("new", "three")).unwrap();
    world.run(&["harness", "start", "new"]).ok();

    assert_ne!(showing(&world, "changed", "two")["pid"], changed);
    assert_eq!(describe(&world, "same")["pid"], same);
    wait_until("the removed harness to end", || !is_alive(&gone.to_string()));
    assert!(world.run(&["harness", "describe", "gone"]).failed(1).contains("no harness gone"));
}

#[test]
fn stop_ends_the_whole_group_and_start_brings_it_back() {
    let world = World::new();
    world.write_config(&(shell(&world, "a", STUBBORN) + "restart = 'always'"));
    let leader = showing(&world, "a", "ready")["pid"].to_string();
    assert!(world.run(&["harness", "start", "a"]).ok().contains(&leader));

    assert_eq!(world.run(&["harness", "stop", "a"]).ok(), "a is stopped.\n");
    assert!(!is_alive(&leader));
    wait_until("the child to die", || !is_alive(read(&world, "pids").trim()));

    world.run(&["harness", "start", "a"]).ok();
    wait_until("a second run", || read(&world, "pids").lines().count() == 2);
    world.run(&["daemon", "stop"]).ok();
    wait_until("the child to die", || !read(&world, "pids").lines().any(is_alive));
}

#[test]
fn a_stop_waits_for_a_member_that_has_left_the_terminal() {
    let world = World::new();
    let worker =
        "trap 'sleep 0.3; echo saved > work; exit' TERM; trap '' HUP; : > ready; sleep 600 & wait";
    fs::write(world.project.join("worker"), worker).unwrap();
    world.write_config(&shell(&world, "a", "sh worker >/dev/null 2>&1 </dev/null; echo done"));
    world.run(&["harness", "start", "a"]).ok();
    wait_until("the worker", || world.project.join("ready").exists());
    world.run(&["harness", "stop", "a"]).ok();
    assert_eq!(read(&world, "work"), "saved\n");
}

#[test]
fn a_restart_refuses_a_broken_config_rather_than_run_the_old_entry() {
    let world = World::new();
    world.write_config(&shell(&world, "a", "sleep 600"));
    world.run(&["harness", "start", "a"]).ok();
    world.write_config(&(shell(&world, "a", "sleep 601") + "restrat = 'always'"));
    assert!(world.run(&["harness", "restart", "a"]).failed(2).contains("restrat"));
}

#[test]
fn up_starts_a_stopped_entry_in_the_environment_of_the_latest_call() {
    let world = World::new();
    let entry = shell(&world, "a", "echo key=$KEY; sleep 600");
    fs::write(world.project.join(".sayso.toml"), entry).unwrap();
    for key in ["old", "new"] {
        assert!(world.sayso(&["harness", "up"]).env("KEY", key).output().unwrap().status.success());
        showing(&world, "a", &format!("key={key}"));
        world.run(&["harness", "stop", "a"]).ok();
    }
}

#[test]
fn a_harness_outlives_a_crash_and_an_upgrade_of_the_daemon_but_not_its_stop() {
    let mut world = World::new();
    let built = world.program.clone();
    world.install(&built);
    world.write_config(&shell(&world, "a", "echo ready; sleep 600"));
    let pid = showing(&world, "a", "ready")["pid"].clone();

    world.kill_daemon();
    assert_eq!(world.json(&["harness", "list", "--json"])[0]["pid"], pid);
    assert_eq!(describe(&world, "a")["pid"], pid);
    let crashed = world.daemon_pid();
    world.install(&built);
    world.run(&["daemon", "start"]).ok();
    assert_ne!(world.daemon_pid(), crashed);
    assert_eq!(describe(&world, "a")["pid"], pid);

    // The new daemon knows that nobody sees this harness's dialog.
    let prompt = super::prompt(&world, "make");
    assert!(world.wait_for_pending(1)[0].expires_in_ms <= 600_000);
    drop(prompt);
    world.kill_daemon();
    assert_eq!(world.run(&["daemon", "stop"]).ok(), "The daemon has stopped.\n");
    assert!(!is_alive(&pid.to_string()));
}

#[test]
fn the_daemon_replaces_a_supervisor_that_dies() {
    let world = World::new();
    world.write_config(&shell(&world, "a", "echo $$ >> pids; echo ready; sleep 600"));
    showing(&world, "a", "ready");
    kill_supervisor(&world);
    wait_until("a second run", || read(&world, "pids").lines().count() == 2);
}

#[test]
fn a_killed_supervisor_leaves_no_second_copy() {
    // In the second, the leader dies of the hang-up and only its child is left.
    let orphaning = "(trap '' HUP; sleep 600 & echo $! >> pids); echo ready; sleep 600";
    for script in [STUBBORN, orphaning] {
        let world = World::new();
        world.write_config(&shell(&world, "a", script));
        showing(&world, "a", "ready");
        let first = read(&world, "pids");

        world.kill_daemon();
        kill_supervisor(&world);
        assert!(is_alive(first.trim()));
        world.run(&["daemon", "start"]).ok();
        wait_until("a second run", || read(&world, "pids").lines().count() == 2);
        assert!(!is_alive(first.trim()));
    }
}

#[test]
fn a_missing_workdir_or_program_is_an_error() {
    let world = World::with_config(
        "[harness.a]\ncommand = 'touch'\nargs = ['ran']\nworkdir = '~/missing'\n\
         [harness.b]\ncommand = 'no-such-program'",
    );
    let error = world.run(&["harness", "start", "a"]).failed(1);
    assert!(error.contains(&format!("the workdir {}/missing", world.home.display())), "{error}");
    assert_eq!(describe(&world, "a")["state"], "failed");
    assert!(!world.home.join("ran").exists());
    assert!(world.run(&["harness", "start", "b"]).failed(1).contains("is not on the PATH"));
    assert_eq!(world.run(&["doctor"]).code, 1);
}

#[test]
fn a_newer_record_is_refused_untouched() {
    let world = World::with_config("[harness.a]\ncommand = 'true'");
    let path = world.sayso_home.join("harness/a.json");
    fs::create_dir(path.parent().unwrap()).unwrap();
    fs::write(&path, r#"{"version": 2}"#).unwrap();
    assert!(world.run(&["harness", "start", "a"]).failed(1).contains("from a newer sayso"));

    world.run(&["daemon", "stop"]).ok();
    world.write_config("");
    let one_off = world.run(&["harness", "run", "--name", "a", "--", "true"]);
    assert!(one_off.failed(1).contains("from a newer sayso"));
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(fs::read_to_string(path).unwrap(), r#"{"version": 2}"#);
}

#[test]
fn logs_are_plain_text_can_be_followed_and_need_no_daemon() {
    let world = World::new();
    let script = "seq 100; printf '\\033[31mred\\033]52;c;eA==\\007\\n'; \
                  until [ -e more ]; do sleep 0.1; done; echo later; sleep 600";
    world.write_config(&shell(&world, "a", script));
    showing(&world, "a", "red");
    assert_eq!(world.run(&["harness", "logs", "a", "-n", "3"]).ok(), "99\n100\nred\n");

    let follower = world.spawn(&["harness", "logs", "a", "-n", "1", "--follow"]);
    follower.wait_for_line("red");
    File::create(world.project.join("more")).unwrap();
    follower.wait_for_line("later");
    assert_eq!(follower.stdout(), "red\nlater\n");

    world.run(&["daemon", "stop"]).ok();
    let log = world.run(&["harness", "logs", "a"]).ok();
    assert!(log.contains("started\n1\n2\n") && log.ends_with("was stopped\n"), "{log}");
    assert_eq!(world.daemon_pid(), None);
}

#[test]
fn up_runs_a_projects_entries_under_names_of_their_own() {
    let world = World::with_config("[harness.taken]\ncommand = 'true'");
    let file = world.project.join(".sayso.toml");
    let entry = "[harness.web]\ncommand = 'sh'\nargs = ['-c', 'pwd > here; echo up; sleep 600']\nworkdir = 'sub'";
    fs::create_dir(world.project.join("sub")).unwrap();
    fs::write(&file, entry).unwrap();

    let first = world.run(&["harness", "up"]).ok();
    assert_eq!(showing(&world, "web", "up")["source"], json!({"kind": "project", "file": file}));
    assert_eq!(read(&world, "sub/here"), format!("{}/sub\n", world.project.display()));
    assert_eq!(world.run(&["harness", "up", "sub"]).ok(), first);

    fs::write(&file, entry.replace("web", "taken")).unwrap();
    assert!(world.run(&["harness", "up"]).failed(1).contains("belongs to the config"));
    fs::write(&file, entry.replace("web", "api")).unwrap();
    world.run(&["harness", "up"]).ok();
    let listed = world.json(&["harness", "list", "--json"]);
    assert_eq!(
        Vec::from_iter(listed.as_array().unwrap().iter().map(|it| &it["name"])),
        ["api", "taken"]
    );
}

#[test]
fn a_one_off_gives_its_output_and_its_status() {
    let world = World::new();
    let output = world.run(&["harness", "run", "--", "sh", "-c", "test -t 0 && seq 50; exit 7"]);
    let lines: String = (1..=50).map(|n| format!("{n}\n")).collect();
    assert_eq!((output.code, output.stdout), (7, lines));

    let detached = ["harness", "run", "--detach", "--name", "nap", "--", "sleep", "600"];
    assert_eq!(world.run(&detached).ok(), "nap\n");
    assert!(world.run(&detached).failed(1).contains("still runs"));
    world.run(&["harness", "stop", "nap"]).ok();
    world.run(&detached).ok();
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(world.sayso_home.join("harness").read_dir().unwrap().count(), 0);
}

#[test]
fn a_flood_holds_up_neither_an_approval_nor_the_stop() {
    let world = World::new();
    let phone = world.pair();
    world.write_config(&shell(&world, "a", "yes flood"));
    showing(&world, "a", "flood");

    let ask = world.spawn(&["ask", "--", "true"]);
    phone.allow_next();
    ask.finish().ok();
    assert_eq!(world.run(&["harness", "stop", "a"]).ok(), "a is stopped.\n");
}

#[test]
fn a_daemon_from_before_sessions_is_sent_nothing_that_it_cannot_read() {
    use std::io::{BufRead, BufReader, Write};

    let world = World::new();
    world.write_config(&shell(&world, "a", "echo hello; sleep 600"));
    let pid = showing(&world, "a", "hello")["pid"].take();
    let socket = world.socket().with_file_name("admin.sock");
    world.kill_daemon();
    std::fs::remove_file(&socket).unwrap();
    let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    let (heard, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let heard = heard.clone();
            std::thread::spawn(move || {
                for line in BufReader::new(&client).lines().map_while(Result::ok) {
                    if line.starts_with(r#"{"sessions""#) {
                        return writeln!(&client, r#"{{"failed":"cannot read"}}"#).unwrap();
                    }
                    let _ = heard.send(line);
                }
            });
        }
    });
    let next = || lines.recv_timeout(crate::support::TEST_TIMEOUT).unwrap();
    while next() != r#""supervise""# {}
    assert!(next().starts_with(r#"{"harness":{"states":{"a":"#));
    assert!(is_alive(&pid.to_string()));
}
