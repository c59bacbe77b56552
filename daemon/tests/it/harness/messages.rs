//! Replies that are pasted into the real agents.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::claude::{sandboxed_world, supervise};
use super::{attach::DETACH, once, read, showing};
use crate::support::{Claude, Output, Pty, Running, World, fixture, program, wait_until};

pub const FIRST: &str = "approve_api_key = true\nargs = ['first', '--permission-mode', 'manual']";

/// Until the session of harness `a` has finished the turn that `task` began, and takes a paste.
#[track_caller]
pub fn wait_until_done(world: &World, task: &str) {
    wait_until(&format!("the end of the turn {task:?}"), || {
        world.client();
        world.json(&["sessions", "--json"]).as_array().unwrap().iter().any(|it| {
            (&it["state"], &it["reply"]) == (&json!("idle"), &json!("terminal"))
                && it["task"].as_str().is_some_and(|own| own.contains(task))
        })
    });
}

pub fn send(world: &World, text: &str) -> Output {
    world.run(&["send", "--wait", "a", text])
}

/// `part` is a piece of `text` that marks it.
#[track_caller]
fn deliver(world: &World, text: &str, part: &str) {
    assert!(send(world, text).ok().contains("pasted into its terminal"));
    wait_until_done(world, part);
}

/// Each would run, quit, open a menu or hide behind a label if it were only typed.
fn deliver_awkward_texts(world: &World, has_reached_model: impl Fn(&str) -> bool) {
    wait_until_done(world, "first");
    let pid = once(world, "a", |_| true)["pid"].clone();
    let (wrapped, long) = ("wrapped é日本 ".repeat(20), "long\n".repeat(400));
    for (text, part) in [
        ("!touch made", "!touch made"),
        (" /quit", "/quit"),
        ("exit", "exit"),
        ("look at @no", "look at @no"),
        ("two\n\tlines\\", "lines"),
        (&wrapped, "wrapped"),
        (&long, "long"),
    ] {
        deliver(world, text, part);
        wait_until(&format!("the model to get {part:?}"), || has_reached_model(part));
    }
    assert!(!world.project.join("made").exists());
    assert_eq!(once(world, "a", |_| true)["pid"], pid);
}

#[test]
#[ignore = "needs claude"]
fn a_reply_reaches_claudes_model_as_text() {
    let world = sandboxed_world();
    let claude = Claude::new(&world, json!([]));
    let mut run = world.sayso(&["harness", "run", "--name", "a", "--detach", "--"]);
    claude.skip_first_run();
    run.arg(program("claude")).arg("first").envs(claude.env());
    Running::spawn(&mut run).finish().ok();
    deliver_awkward_texts(&world, |part| claude.last_conversation().contains(part));
    let task = world.json(&["sessions", "--json"])[0]["task"].take();
    assert!(task.as_str().unwrap().starts_with("long\nlong"), "{task}");

    // It wants a second Enter for these, which is a person's to give.
    let refusal = send(&world, "hidden\u{202e}text\nof two lines").failed(1);
    assert!(refusal.contains("it has been erased"), "{refusal}");
    deliver(&world, "/exit", "/exit");
    assert!(!claude.last_conversation().contains("of two lines"));
}

#[test]
#[ignore = "needs claude"]
fn no_reply_goes_over_typing_or_into_a_menu() {
    let world = sandboxed_world();
    let claude = Claude::new(&world, json!([]));
    supervise(&world, &claude, FIRST);
    wait_until_done(&world, "first");
    let mut person = Pty::spawn(&world.sayso(&["harness", "attach", "a"]), 120, 40);
    person.wait_for("? for shortcuts");

    person.send("/mode");
    person.wait_for("/model");
    assert!(send(&world, "unwanted").failed(1).contains("text in its prompt already"));
    person.send("\r");
    person.wait_for("1. Default");
    assert!(send(&world, "unwanted").failed(1).contains("a dialog or a menu"));
    assert!(person.screen().contains("1. Default"));

    person.send("\x1b");
    deliver(&world, "wanted", "wanted");
    assert!(!claude.last_conversation().contains("unwanted"));
}

#[test]
#[ignore = "needs claude"]
fn no_reply_goes_into_a_permission_dialog_even_if_a_hook_says_idle() {
    let world = sandboxed_world();
    let claude = Claude::new(&world, json!([{"name": "Bash", "input": {"command": "touch made"}}]));
    supervise(&world, &claude, &FIRST.replace("'first', ", ""));
    once(&world, "a", |it| it["takes_messages"] == true);
    wait_until("the session", || world.json(&["sessions", "--json"])[0]["reply"] == "terminal");
    send(&world, "go").ok();
    showing(&world, "a", "Do you want to proceed?");
    world.wait_for_pending(1);

    let mut stop = world.event("Stop", "", json!({}));
    stop["session_id"] = world.json(&["sessions", "--json"])[0]["id"].clone();
    let mut hook = world.sayso(&["hook", "claude"]);
    Running::spawn(hook.env("SAYSO_HARNESS", "a")).feed(stop.to_string()).finish().ok();
    world.wait_for_pending(0);
    let refusal = send(&world, "yes").failed(1);
    assert!(refusal.contains("a dialog or a menu"), "{refusal}");
    showing(&world, "a", "Do you want to proceed?");
    assert!(!world.project.join("made").exists());
}

#[test]
#[ignore = "needs claude"]
fn a_reply_is_pasted_when_the_channel_has_not_registered() {
    let world = sandboxed_world();
    world.run(&["setup", "claude", "--channel"]).ok();
    let claude = Claude::new(&world, json!([]));
    let flag = "'manual', '--dangerously-load-development-channels', 'server:sayso'";
    supervise(&world, &claude, &FIRST.replace("'manual'", flag));
    once(&world, "a", |it| it["lacks_channel"] == true);
    wait_until_done(&world, "first");
    deliver(&world, "go on", "go on");
}

/// Draws Codex's prompt, and shows a paste of `hi` only once there is a file `go`.
const SLOW_AGENT: &str = r"#!/bin/sh
stty raw -echo
take() { dd bs=1 count=$1 2>/dev/null >>keys; }
empty() { printf '\033[?2004h\r› Ask Codex to do anything\033[3G'; }
empty; take 15
until [ -e go ]; do sleep 0.05; done
printf '\033[Khi '; take 1
empty; take 100
";

#[test]
fn a_persons_keys_wait_from_the_paste_until_after_enter() {
    let world = World::new();
    let (agent, workdir) = (world.project.join("codex"), &world.project);
    fs::write(&agent, SLOW_AGENT).unwrap();
    fs::set_permissions(&agent, fs::Permissions::from_mode(0o755)).unwrap();
    world.write_config(&format!(
        "[harness.a]\ncommand = {agent:?}\nargs = ['--no-daemon']\nworkdir = {workdir:?}"
    ));
    once(&world, "a", |it| it["takes_messages"] == true);
    let mut hook = world.sayso(&["hook", "claude"]);
    let stop = world.event("Stop", "", json!({})).to_string();
    Running::spawn(hook.env("SAYSO_HARNESS", "a")).feed(stop).finish().ok();
    let mut person = Pty::spawn(&world.sayso(&["harness", "attach", "a"]), 120, 40);
    person.wait_for("Ask Codex");

    let (sending, paste) = (world.spawn(&["send", "--wait", "a", "hi"]), "\x1b[200~hi \x1b[201~");
    wait_until("the paste", || read(&world, "keys") == paste);
    person.send(&format!("own{DETACH}"));
    once(&world, "a", |it| it["attached"] == 0);
    world.put("go");
    sending.finish().ok();
    wait_until("the person's keys", || read(&world, "keys").len() == paste.len() + 4);
    assert_eq!(read(&world, "keys"), format!("{paste}\rown"));
}

/// The model of Codex and Gemini CLI, and its URL.
fn model() -> (Running, String) {
    let mut mock = std::process::Command::new(program("python3"));
    let model = Running::spawn(mock.arg(fixture("agents/mock_model.py")));
    let url = model.wait_for_line("http://");
    (model, url)
}

fn supervise_other(world: &World, agent: &str, (file, settings): (&str, String), more: &str) {
    let file = world.home.join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, settings).unwrap();
    world.run(&["setup", agent]).ok();
    let (command, workdir) = (program(agent), &world.project);
    world.write_config(&format!(
        "[harness.a]\ncommand = {command:?}\nworkdir = {workdir:?}\n{more}"
    ));
}

#[test]
#[ignore = "needs Codex"]
fn a_reply_reaches_codexs_model_as_text() {
    let (world, (model, url)) = (World::new(), model());
    let config = format!(
        "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
         analytics.enabled = false\nprojects.{:?}.trust_level = 'trusted'\n\
         [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\n\
         wire_api = 'responses'\nenv_key = 'MOCK_KEY'\n",
        world.project
    );
    let more = "env.MOCK_KEY = 'dummy'\nargs = ['--no-daemon', '--dangerously-bypass-hook-trust', 'first']";
    supervise_other(&world, "codex", (".codex/config.toml", config), more);
    deliver_awkward_texts(&world, |part| model.stdout().contains(part));
}

#[test]
#[ignore = "needs Gemini CLI"]
fn a_reply_reaches_geminis_model_as_text() {
    let (world, (model, url)) = (World::new(), model());
    let settings: Value = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "privacy": { "usageStatisticsEnabled": false },
    });
    let more = format!(
        "env.GEMINI_API_KEY = 'dummy'\nenv.GOOGLE_GEMINI_BASE_URL = '{url}'\n\
         args = ['--skip-trust', '--approval-mode', 'yolo', '--model', 'mock', '-i', 'first']"
    );
    supervise_other(&world, "gemini", (".gemini/settings.json", settings.to_string()), &more);
    deliver_awkward_texts(&world, |part| model.stdout().contains(part));
}
