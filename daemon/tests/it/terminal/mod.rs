//! The commands with which a person pairs, lists and answers on the host.

mod picture;
mod watch;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Pty, Running, World};

/// Claude Code's hook, as it runs when the agent would ask.
pub fn prompt(world: &World, tool: &str, input: Value) -> Running {
    world.hook(&world.event("PermissionRequest", tool, input))
}

pub fn question(world: &World) -> Running {
    let options = json!([{ "label": "Postgres" }, { "label": "SQLite" }]);
    let input = json!({ "questions": [{ "question": "Which?", "options": options }] });
    prompt(world, "AskUserQuestion", input)
}

fn only_id(world: &World) -> String {
    world.wait_for_pending(1)[0].request.id.to_string()
}

#[test]
fn pair_shows_the_code_and_each_step_of_a_second_device() {
    let world = World::new();
    let first = world.pair();
    let pairing = world.spawn(&["pair"]);
    let link = pairing.wait_for_line("sayso://pair?");
    let joining = world.spawn(&["remote", "pair", &link, "--name", "tab\u{202e}let"]);
    let asks = pairing.wait_for_line("let asks to pair");
    let request = first.allow_next().request;
    assert!(asks.contains(request.args.json().text("fingerprint").unwrap()), "{asks}");

    let (shown, fingerprint) = (pairing.finish().ok(), &first.device.hosts()[0].fingerprint);
    assert!(shown.contains("█▀") && shown.contains(fingerprint), "{shown}");
    assert!(shown.contains("Paired tab") && shown.contains("software keys"), "{shown}");
    assert!(!shown.contains('\u{202e}'));
    assert!(joining.finish().ok().contains(fingerprint));
}

#[test]
fn revoking_needs_a_yes_at_a_terminal_or_the_flag() {
    let world = World::new();
    let _phone = world.pair();
    assert!(world.run(&["devices", "list"]).ok().contains("phone  software  connected"));
    let listed = world.json(&["devices", "list", "--json"]);
    let revoke = ["devices", "revoke", &listed[0]["id"].as_str().unwrap()[..4]];
    assert!(world.spawn(&revoke).feed("y\n").finish().failed(2).contains("--yes"));

    for (typed, code, left) in [("\r", 1, 1), ("y\r", 0, 0)] {
        let mut terminal = Pty::spawn(&world.sayso(&revoke), 80, 24);
        terminal.wait_for("Revoke phone");
        terminal.send(typed);
        assert_eq!(terminal.finish(), code);
        assert_eq!(world.json(&["devices", "list", "--json"]).as_array().unwrap().len(), left);
    }
    assert!(world.run(&[&revoke[..], &["--yes"]].concat()).failed(1).contains("no paired device"));
}

#[test]
fn pending_lists_a_call_and_the_start_of_its_id_approves_it() {
    let world = World::with_config("[policy]\ntimeout = '50s'");
    assert_eq!(world.json(&["pending", "--json"]), json!([]));
    let asking = world.spawn(&["ask", "--", "echo", "a\x1b[2J\u{202e}"]);
    let id = only_id(&world);

    let (table, text) = (world.run(&["pending"]).ok(), world.run(&["pending", "--json"]).ok());
    assert!(table.contains("⟨ESC⟩[2J⟨U+202E⟩") && text.is_ascii(), "{table}{text}");
    let mut entry = serde_json::from_str::<Value>(&text).unwrap()[0].take();
    let [age, expiry] = ["age", "expiry"].map(|key| entry[key].take().as_u64().unwrap());
    assert_eq!(age + expiry, 50);
    assert!(entry["reason"].take().is_string());
    let expected = json!({
        "id": id, "alias": "sayso", "tool": "ask", "args": { "command": "echo 'a\x1b[2J\u{202e}'" },
        "age": null, "expiry": null, "received": false, "reason": null, "destructive": true,
        "consent": ["device", "elicitation", "local"], "cwd": world.project,
        "grants": { "exact": null, "session": null }, "loses": [], "rule": null,
        "session": null, "session_name": null, "branch": null, "task": null,
    });
    assert_eq!(entry, expected);

    world.run(&["approve", ""]).failed(2);
    world.run(&["approve", &id, "--session"]).failed(1);
    world.run(&["approve", &id[..2]]).ok();
    asking.finish().ok();
    assert!(world.run(&["deny", &id]).failed(1).contains("already"));
    assert_eq!(world.decisions(), ["allowed/local"]);
}

#[test]
fn a_device_only_call_can_be_denied_on_the_host_but_not_approved() {
    let world = World::with_config("[policy]\nconsent = ['device']");
    let _phone = world.pair();
    let asking = world.spawn(&["ask", "--", "true"]);
    let id = only_id(&world);
    assert!(world.run(&["approve", &id]).failed(1).contains("Approve it on a paired device"));
    world.run(&["deny", &id, "--reason", "use staging"]).ok();
    assert!(asking.finish().failed(77).contains("use staging"));
}

#[test]
fn a_session_approval_of_a_call_with_only_an_exact_grant_covers_that_call() {
    let world = World::new();
    let call = || prompt(&world, "Bash", json!({ "command": "python3 -c 'print(1)'" }));
    let first = call();
    assert_eq!(world.wait_for_pending(1)[0].request.grants.session, None);
    world.run(&["approve", &only_id(&world), "--session"]).ok();
    assert!(first.finish().ok().contains("\"allow\""));
    assert!(call().finish().ok().contains("\"allow\""));
}

#[test]
fn a_question_needs_its_answer() {
    let world = World::new();
    let hook = question(&world);
    let id = only_id(&world);
    assert!(world.run(&["approve", &id]).failed(1).contains("1 question"));
    world.run(&["approve", &id, "--answer", "SQLite"]).ok();
    assert!(hook.finish().ok().contains(r#""answers":{"Which?":"SQLite"}"#));
}

#[test]
fn bash_completes_a_command_and_each_has_a_man_page() {
    let world = World::new();
    let script = "eval \"$(sayso completions bash)\"; COMP_WORDS=(sayso pend); COMP_CWORD=1
        _sayso sayso pend sayso; echo \"${COMPREPLY[@]}\"";
    let completed = Running::spawn(world.command("bash").args(["-c", script])).finish();
    assert_eq!(completed.ok(), "pending\n");

    world.run(&["manpages", "man/man1"]).ok();
    let page = fs::read_to_string(world.project.join("man/man1/sayso-devices-revoke.1")).unwrap();
    assert!(page.contains(r"\-\-yes") && page.contains("sayso devices revoke 5d41402a"), "{page}");
}
