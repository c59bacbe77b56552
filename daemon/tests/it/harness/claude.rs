//! The real Claude Code, supervised in an empty home. No test here presses a key.

use sayso::config::harness::DEV_CHANNELS_FLAG;
use serde_json::{Value, json};

use super::{once, showing};
use crate::support::{Claude, World, program, wait_until};

/// `more` is the rest of the entry.
pub fn supervise(world: &World, claude: &Claude, more: &str) {
    let env = claude.env().map(|(name, value)| format!("env.{name} = {value:?}\n")).concat();
    let (command, workdir) = (program("claude"), &world.project);
    world.write_config(&format!(
        "[harness.a]\nharness = 'claude-code'\ncommand = {command:?}\nworkdir = {workdir:?}\n{env}{more}"
    ));
}

pub fn sandboxed_world() -> World {
    let world = World::new();
    world.run(&["setup", "claude"]).ok();
    let started = world.sayso(&["daemon", "start"]).env("SAYSO_SANDBOX", "1").output().unwrap();
    assert!(started.status.success());
    world
}

#[test]
#[ignore = "needs claude"]
fn it_reaches_its_prompt_and_is_approved_on_a_device() {
    let world = sandboxed_world();
    let phone = world.pair();
    let claude = Claude::new(&world, json!([{"name": "Bash", "input": {"command": "rm -rf old"}}]));
    let old = world.project.join("old");

    supervise(&world, &claude, "approve_api_key = true\nargs = ['--permission-mode', 'manual']");
    assert_eq!(showing(&world, "a", "? for shortcuts")["attention"], Value::Null);

    world.put("old/notes");
    supervise(
        &world,
        &claude,
        "approve_api_key = true\nargs = ['go', '--permission-mode', 'manual']",
    );
    assert_eq!(phone.allow_next().request.tool, "Bash");
    wait_until("the call to run", || !old.exists());
    assert_eq!(showing(&world, "a", "MOCK_DONE")["attention"], Value::Null);
    assert_eq!(world.decisions(), ["allowed/device"]);
}

#[test]
#[ignore = "needs claude"]
fn with_the_development_flag_it_is_marked_because_channels_are_not_available() {
    let world = sandboxed_world();
    let phone = world.pair();
    let claude = Claude::new(&world, json!([]));
    // In auto mode, a notice about that mode hides the one about channels.
    let more = format!(
        "approve_api_key = true\nargs = ['--permission-mode', 'manual', '{DEV_CHANNELS_FLAG}', 'server:sayso']\n\
         accept_dev_channels = ['server:sayso']"
    );
    supervise(&world, &claude, &more);

    let screen = phone.notice("harness").screen.unwrap();
    assert!(screen.contains("Channels are not currently available"), "{screen}");
    let it = once(&world, "a", |it| !it["attention"].is_null());
    assert_eq!(
        [&it["attention"]["kind"], &it["attention"]["reason"], &it["dev_channels"]["count"]],
        [&json!("dev_channels"), &json!("no_registration_notice"), &json!(0)]
    );
}

#[test]
#[ignore = "needs claude"]
fn without_leave_to_approve_the_key_it_is_marked_as_parked() {
    let world = sandboxed_world();
    let claude = Claude::new(&world, json!([]));
    supervise(&world, &claude, "");
    let it = once(&world, "a", |it| !it["attention"].is_null());
    assert_eq!(it["attention"]["detail"], "the API key dialog is on screen");
}

#[test]
#[ignore = "needs claude"]
fn logged_out_it_is_marked_as_parked() {
    let world = sandboxed_world();
    world.write_config(&format!(
        "[harness.a]\nharness = 'claude-code'\ncommand = {:?}\n\
         env.CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = '1'",
        program("claude")
    ));
    let it = once(&world, "a", |it| !it["attention"].is_null());
    assert_eq!(it["attention"]["detail"], "the login dialog is on screen");
}

#[test]
#[ignore = "needs claude"]
fn its_prompt_for_a_fetch_is_not_taken_for_a_start_up_dialog() {
    let world = sandboxed_world();
    let fetch = json!({"url": "http://127.0.0.1:9/", "prompt": "x"});
    let claude = Claude::new(&world, json!([{"name": "WebFetch", "input": fetch}]));
    let more = "approve_api_key = true\nargs = ['go', '--permission-mode', 'manual']";
    world.run(&["setup", "claude", "--undo"]).ok();
    supervise(&world, &claude, more);
    let it = once(&world, "a", |it| it["attention"]["kind"] == "dialog");
    assert_eq!(it["attention"]["reason"], "unasked_prompt");
}
