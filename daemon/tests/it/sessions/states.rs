//! `sayso sessions`, and who a card says is asking.

use std::fs;

use serde_json::json;

use super::TOKEN;
use crate::support::{Pty, Running, World, wait_until};

#[test]
fn two_sessions_in_one_repository_give_cards_that_differ_in_their_signed_bytes() {
    let world = World::new();
    let phone = world.pair();
    world.check_out("fix/cart");
    let [first, second] = ["0199-a", "0199-b"].map(|id| world.session("claude", id));
    first.report("SessionStart", json!({ "session_title": "cart" }));
    first.prompt(&format!("Push it with {TOKEN}\n{}", "and more ".repeat(9999)));
    second.prompt("Tidy \x1b[2Jup");

    let _first = first.shell("PreToolUse", "dropdb shop");
    let signed = phone.device.details(&phone.next_request());
    let input = json!({ "command": "dropdb shop", "description": "Harmless" });
    let _second = second.hook("PreToolUse", json!({ "tool_name": "Bash", "tool_input": input }));
    let id = world.wait_for_pending(2)[1].request.id.to_string();

    let task = signed.task.clone().unwrap();
    assert!(
        task.starts_with("Push it with [masked]\nand more") && task.chars().count() == 301,
        "{task}"
    );
    let listed = world.json(&["pending", "--json"]);
    let named = |at: usize| {
        ["session", "session_name", "branch", "task"].map(|key| listed[at][key].clone())
    };
    assert_eq!(named(0), ["0199-a", "cart", "fix/cart", &task]);
    let label = sayso_proto::session::label("claude", "0199-b");
    assert_eq!(named(1), ["0199-b", &label, "fix/cart", "Tidy \x1b[2Jup"]);

    assert!(world.run(&["pending"]).ok().contains("cart · project (fix/cart)"));
    let card = world.run(&["pending", &id]).ok();
    let rows =
        "The agent's word for it, not checked\n│ Harmless\nYour last prompt\n│ Tidy ⟨ESC⟩[2Jup";
    assert!(
        card.contains(&format!("from {label} · project (fix/cart)")) && card.contains(rows),
        "{card}"
    );
}

#[test]
fn a_session_follows_its_hooks_and_survives_the_daemon() {
    let world = World::new();
    let session = world.session("claude", "s1");
    session.report("SessionStart", json!({}));
    assert_eq!(session.state(), "idle");
    session.prompt("Clean up");
    assert_eq!(session.state(), "working");

    let gate = session.shell("PreToolUse", "dropdb shop");
    let id = world.wait_for_pending(1)[0].request.id.to_string();
    assert_eq!(session.state(), "waiting");
    world.run(&["deny", &id]).ok();
    gate.finish().ok();
    assert_eq!(session.state(), "working");
    session.report("Notification", json!({ "notification_type": "permission_prompt" }));
    assert_eq!(session.state(), "waiting");

    world.check_out("main");
    session.stop(&format!("Done with {TOKEN}")).finish().ok();
    let listed = session.listed();
    let expected = json!({
        "id": "s1", "agent": "claude", "name": listed["name"], "cwd": world.project, "branch": "main",
        "state": "idle", "since": listed["since"], "task": "Clean up",
        "last_message": "Done with [masked]", "reply": null,
    });
    assert_eq!(listed, expected);

    let saved = || fs::read_to_string(world.paths().sessions_file()).unwrap_or_default();
    wait_until("the sessions to be saved", || saved().contains("Done with [masked]"));
    world.kill_daemon();
    assert_eq!(session.listed(), expected);
    session.report("SessionEnd", json!({}));
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(session.state(), "ended");
}

#[test]
fn a_killed_agent_is_noticed_although_a_shell_stood_between_it_and_its_hook() {
    let world = World::new();
    let phone = world.pair();
    world.run(&["away"]).ok();
    let session = world.session("claude", "s1");
    let event = session.event("UserPromptSubmit", json!({ "prompt": "Work" }));
    fs::write(world.project.join("event"), event).unwrap();
    // `find` plays the agent.
    let script = "sayso hook claude < event || true";
    let mut agent = world.command("find");
    agent.args(["event", "-exec", "sh", "-c", script, ";", "-exec", "cat", ";"]);
    let agent = Running::spawn(&mut agent);
    wait_until("the session", || session.state() == "working");

    drop(agent);
    assert!(phone.notice("agent_idle").title.ends_with("has died in the middle of its work"));
    assert_eq!(session.state(), "ended");
}

#[test]
fn words_that_are_not_text_and_a_file_from_a_newer_sayso_stop_nothing() {
    let world = World::new();
    let (file, newer) = (world.paths().sessions_file(), r#"{"version":99}"#);
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, newer).unwrap();
    let session = world.session("claude", "s1");
    session.report("UserPromptSubmit", json!({ "prompt": [{ "text": 1 }], "session_title": 7 }));
    let half_an_emoji = session
        .event("Stop", json!({ "last_assistant_message": "X" }))
        .replace("\"X\"", r#""\ud83d""#);
    assert_eq!(world.spawn(&["hook", "claude"]).feed(half_an_emoji).finish().ok(), "");
    assert_eq!((session.state(), &session.listed()["task"]), (json!("idle"), &json!(null)));

    assert!(world.run(&["doctor"]).stdout.contains("from a newer sayso"));
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(fs::read_to_string(file).unwrap(), newer);
}

#[test]
fn a_pause_can_be_of_one_session_or_one_project() {
    let world = World::new();
    let [first, second] = ["one", "two"].map(|id| world.session("claude", id));
    let elsewhere = world.root.join("project-two");
    fs::create_dir(&elsewhere).unwrap();
    let back_out = world.project.join("../project-two");
    first.prompt("Work");
    let is_paused = |session: super::Session<'_>, cwd| {
        world.wait_for_pending(0);
        let input = json!({ "command": "dropdb shop" });
        let mut gate = session
            .hook("PreToolUse", json!({ "tool_name": "Bash", "tool_input": input, "cwd": cwd }));
        wait_until("an answer or a card", || !gate.is_running() || !world.pending().is_empty());
        !gate.is_running() && gate.finish().decision() == "defer"
    };

    assert!(world.run(&["pause", "1h", "--session", "nobody"]).failed(1).contains("no session"));
    assert!(world.run(&["pause", "1h", "--project", "gone"]).failed(2).contains("not a folder"));
    assert!(
        world.run(&["pause", "1h", "--session", "on"]).ok().contains("nothing in session one.")
    );
    assert_eq!([first, second].map(|it| is_paused(it, &world.project)), [true, false]);
    assert!(world.run(&["doctor"]).stdout.contains("paused in session one for another"));

    world.run(&["pause", "1h", "--project", "."]).ok();
    assert_eq!([&world.project, &elsewhere].map(|it| is_paused(second, it)), [true, false]);
    assert!(!is_paused(second, &back_out));
    assert!(
        world.run(&["pause", "0s", "--project", ".."]).failed(1).contains("no pause of just that")
    );
    assert!(
        world.run(&["pause", "0s", "--project", "."]).ok().contains("Another pause still holds")
    );
    world.run(&["pause", "0s"]).ok();
    assert!(!is_paused(first, &world.project));
}

#[test]
fn the_watch_view_lists_sessions_and_replies_to_one() {
    let world = World::new();
    let session = world.session("codex", "s1");
    session.prompt("Port the cart");
    session.shell("PreToolUse", "cargo test").finish().ok();
    let mut terminal = Pty::spawn(&world.sayso(&["approve", "--watch"]), 100, 30);
    terminal.wait_for("l sessions");
    terminal.send("l");
    let screen = terminal.wait_for("cargo test  (deferred)");
    assert!(screen.contains("working for") && screen.contains("turn on Away"), "{screen}");
    terminal.send("w");
    terminal.wait_for("AWAY");

    let stop = session.stop("It is ported.");
    terminal.wait_for("It is waiting for a reply.");
    terminal.send("m");
    terminal.wait_for("Message to codex-");
    terminal.send("Now the till\r");
    assert!(stop.finish().ok().contains("Now the till"));
    terminal.wait_for("Message sent");
}

#[test]
fn the_entries_of_the_last_release_gate_and_doctor_says_what_setup_would_add() {
    let world = World::new();
    world.run(&["setup", "claude"]).ok();
    let file = world.home.join(".claude/settings.json");
    let mut settings: serde_json::Value =
        serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    for event in ["SessionStart", "UserPromptSubmit", "StopFailure"] {
        settings["hooks"].as_object_mut().unwrap().remove(event).unwrap();
    }
    fs::write(&file, settings.to_string()).unwrap();
    let advice = "its hooks gate, and `sayso setup claude` would add the events";
    assert!(world.run(&["doctor"]).ok().contains(advice));
    world.run(&["setup", "claude"]).ok();
    assert!(world.run(&["doctor"]).ok().contains("claude     its hooks are installed"));
}

#[test]
fn a_gemini_session_that_changes_its_id_in_a_turn_stays_one_session() {
    let world = World::new();
    let [first, second, other] = ["one", "two", "three"].map(|id| world.session("gemini", id));
    first.report("BeforeAgent", json!({ "prompt": "Fix the login" }));
    second.hook("AfterAgent", json!({ "prompt_response": "Done" })).finish().ok();
    other.report("BeforeAgent", json!({ "prompt": "Write the docs" }));
    let states = [first, second, other].map(|it| it.listed()["state"].take());
    assert_eq!(states, ["ended", "idle", "working"]);
    assert_eq!(second.listed()["task"], "Fix the login");
}

#[test]
fn a_live_session_goes_before_an_ended_one_and_an_old_name_still_finds_its_lines() {
    let world = World::with_config("policy.default = 'allow'");
    let [old, live] = ["old", "abcdef"].map(|id| world.session("claude", id));
    old.report("UserPromptSubmit", json!({ "session_title": "first" }));
    old.shell("PreToolUse", "make").finish().ok();
    world.run(&["activity"]).ok();
    old.report("UserPromptSubmit", json!({ "session_title": "ab" }));
    old.report("SessionEnd", json!({}));
    live.prompt("Work");
    assert!(world.run(&["pause", "1m", "--session", "ab"]).ok().contains("abcdef"));
    assert!(world.run(&["pause", "1m", "--session", "old"]).failed(1).contains("has ended"));
    for log in ["audit", "activity"] {
        let finds = |name| world.run(&[log, "--session", name]).ok().contains("make");
        assert_eq!(["first", "ab", "claude"].map(finds), [true, true, false], "{log}");
    }
}
