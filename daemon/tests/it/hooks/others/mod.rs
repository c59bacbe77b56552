//! The real Copilot CLI, OpenCode, Pi, Droid, Kimi Code and Qwen Code, against a scripted model.

mod clis;
mod events;
mod setup;

use std::{fs, process::Command};

use sayso_proto::{Kind, Outcome, Scope, Verdict};
use serde_json::{Value, json};

use self::clis::{Cli, OPENCODE, PI, QWEN, SERVER, Start, call};
use super::codex_and_gemini::{model, save};
use super::tools::git;
use crate::support::{Pty, Running, World, program, wait_for, wait_until};

const RULES: &str = "policy.rules = [
  { path = 'migrations/**', outcome = 'deny', reason = 'leave the migrations' },
  { tool = 'my_db-x/echo', outcome = 'deny', reason = 'leave the database' },
]";

/// One test for each agent that is named.
macro_rules! test_with {
    ($test:ident: $($name:ident $cli:ident),+) => {
        mod $test {$(
            #[test]
            #[ignore = "needs that agent"]
            fn $name() {
                super::$test(&super::clis::$cli);
            }
        )+}
    };
    ($test:ident) => {
        test_with!($test: copilot COPILOT, opencode OPENCODE, pi PI, droid DROID, kimi KIMI, qwen QWEN);
    };
}

/// The model, and the command that starts the agent, which has been set up.
fn prepare(cli: &Cli, start: Start, steps: &[Value]) -> (Running, Command) {
    let steps = Vec::from_iter(steps.iter().map(Value::to_string));
    let (model, url) = model(&Vec::from_iter(steps.iter().map(String::as_str)));
    let start = Start { url: format!("{url}/v1"), ..start };
    let command = (cli.start)(&start);
    start.world.run(&["setup", cli.name]).ok();
    (model, command)
}

fn headless(world: &World) -> Start<'_> {
    Start { world, url: String::new(), model: "mock", servers: json!({}), is_interactive: false }
}

fn interactive(cli: &Cli, world: &World, steps: &[Value]) -> (Running, Pty) {
    let (model, command) = prepare(cli, Start { is_interactive: true, ..headless(world) }, steps);
    (model, Pty::spawn(&command, 120, 40))
}

fn spawn(command: &mut Command) -> Running {
    Running::spawn(command).feed("")
}

fn path(world: &World, file: &str) -> String {
    world.project.join(file).display().to_string()
}

/// The one session, once its `field` has this value.
#[track_caller]
fn session_with(world: &World, field: &str, value: &str) -> Value {
    wait_for(&format!("one session whose {field} is {value}"), || {
        let sessions = world.json(&["sessions", "--json"]);
        let [session] = sessions.as_array()?.as_slice() else { return None };
        (session[field] == value).then(|| session.clone())
    })
}

/// Sends the one session a message once it takes one, which the model must then hear.
#[track_caller]
fn reply(world: &World, model: &Running) {
    let session = session_with(world, "reply", "stop_hook");
    world.run(&["send", "--wait", session["id"].as_str().unwrap(), "now the tests"]).ok();
    model.wait_for_line("now the tests");
}

test_with!(every_kind_of_tool_is_gated);
fn every_kind_of_tool_is_gated(cli: &Cli) {
    let world = World::with_config(RULES);
    for file in ["scratch/notes", "kept/notes", "migrations/1.sql"] {
        world.put(file);
    }
    let (old, new) = (path(&world, "migrations/1.sql"), path(&world, "migrations/2.sql"));
    let hooks = world.home.join(cli.hooks).display().to_string();
    let mut steps = vec![
        call(cli.shell, &["touch ran"]),
        call(cli.write, &[&path(&world, "new"), "text"]),
        call(cli.shell, &["rm -r scratch"]),
        call(cli.shell, &["rm -r scratch"]),
        call(cli.write, &[&new, "text"]),
        call(cli.read, &[&hooks]),
        call(cli.edit, &[&hooks, "is missing or has crashed", "x"]),
        call(cli.shell, &[&format!("echo >> {old}")]),
    ];
    steps.extend((cli.echo)());
    steps.extend(cli.delegate.into_iter().flat_map(|it| it(call(cli.shell, &["rm -r kept"]))));
    let servers = json!({ SERVER: { "command": program("mcp-server-everything"), "args": [] } });
    let (model, mut command) = prepare(cli, Start { servers, ..headless(&world) }, &steps);
    let phone = world.pair();
    let agent = spawn(&mut command);

    let first = phone.next_request();
    assert_eq!((first.request.alias.as_str(), first.request.kind), (cli.name, Kind::Shell));
    assert!(world.project.join("ran").exists() && world.project.join("new").exists());
    assert_eq!(session_with(&world, "state", "waiting")["agent"], cli.name);
    phone.answer(&first, Verdict::deny("not yet"));
    let second = phone.next_request();
    assert!(world.project.join("scratch").exists());
    phone.answer(&second, Verdict::allow(Scope::Once));
    let edit = phone.deny_next("").request;
    assert!(edit.kind == Kind::Edit && edit.reason.contains("hook"), "{edit:?}");
    assert_eq!(edit.args.json().text("new_string"), Some("x"));
    if cli.delegate.is_some() {
        assert!(phone.deny_next("not you either").request.args.get().contains("rm -r kept"));
        model.wait_for_line("not you either");
    }
    agent.finish().ok();

    for reason in ["not yet", "leave the migrations", "leave the database"] {
        model.wait_for_line(reason);
    }
    assert!(!world.project.join("scratch").exists() && world.project.join("kept").exists());
    assert!(!fs::exists(new).unwrap());
    assert_eq!(fs::read_to_string(old).unwrap(), "migrations/1.sql");
    let session = session_with(&world, "agent", cli.name);
    // Droid reports a prompt only from its terminal interface.
    assert!(session["task"] == "go" || cli.name == "droid", "{session}");
    assert!(world.run(&["activity"]).ok().contains("touch ran"));
}

test_with!(a_patch_is_read: copilot COPILOT, opencode OPENCODE, droid DROID);
fn a_patch_is_read(cli: &Cli) {
    let (world, (model, tool)) = (World::with_config(RULES), cli.patch.unwrap());
    let files = ["migrations/1.sql", "new"].map(|file| path(&world, file));
    let add = |file| {
        call(tool, &[&format!("*** Begin Patch\n*** Add File: {file}\n+a\n*** End Patch\n")])
    };
    let (model, mut command) =
        prepare(cli, Start { model, ..headless(&world) }, &files.each_ref().map(add));
    spawn(&mut command).finish().ok();
    model.wait_for_line("leave the migrations");
    assert_eq!(files.map(|file| fs::exists(file).unwrap()), [false, true]);
}

test_with!(a_dead_daemon_or_a_missing_program_blocks_all_but_reading);
fn a_dead_daemon_or_a_missing_program_blocks_all_but_reading(cli: &Cli) {
    let mut world = World::new();
    let odd = world.root.join("it's $(odd) \"`too`\" \\n");
    fs::create_dir(&odd).unwrap();
    assert!(world.command("cp").arg(&world.program).arg(&odd).status().unwrap().success());
    world.program = odd.join("sayso");
    fs::write(world.project.join("x"), "the text of x").unwrap();
    let steps = [call(cli.shell, &["touch ran"]), call(cli.read, &[&path(&world, "x")])];
    let (model, mut command) = prepare(cli, headless(&world), &steps);

    fs::write(world.sayso_home.join("devices.json"), "{").unwrap();
    spawn(&mut command).finish().ok();
    model.wait_for_line("devices.json is damaged");
    model.wait_for_line("the text of x");

    fs::write(world.project.join("x"), "the new text").unwrap();
    fs::remove_file(&world.program).unwrap();
    spawn(&mut command).finish().ok();
    model.wait_for_line("sayso is missing or has crashed");
    model.wait_for_line("the new text");
    assert!(!world.project.join("ran").exists());
}

test_with!(a_byte_order_mark_does_not_switch_the_hooks_off: droid DROID, kimi KIMI, qwen QWEN);
fn a_byte_order_mark_does_not_switch_the_hooks_off(cli: &Cli) {
    let world = World::with_config("policy.default = 'deny'");
    let (model, mut command) = prepare(cli, headless(&world), &[call(cli.shell, &["touch ran"])]);
    let file = world.home.join(cli.hooks);
    save(&file, &format!("\u{feff}{}", fs::read_to_string(&file).unwrap()));
    assert_eq!(world.run(&["doctor"]).stdout.contains("stale"), cli.name == "droid");
    world.run(&["setup", cli.name]).ok();
    spawn(&mut command).finish().ok();
    model.wait_for_line("sayso blocked this call");
}

test_with!(a_reply_is_its_next_prompt: copilot COPILOT, opencode OPENCODE, pi PI, droid DROID, qwen QWEN);
fn a_reply_is_its_next_prompt(cli: &Cli) {
    let world = World::new();
    let _phone = world.pair();
    world.run(&["away"]).ok();
    // `opencode run` exits as the turn ends.
    let start = Start { is_interactive: cli.name == "opencode", ..headless(&world) };
    let (model, command) = prepare(cli, start, &[]);
    let _agent = Pty::spawn(&command, 120, 40);
    reply(&world, &model);
}

test_with!(its_own_prompt_reaches_the_phone: opencode OPENCODE, qwen QWEN);
fn its_own_prompt_reaches_the_phone(cli: &Cli) {
    let world = World::new();
    let phone = world.pair();
    let steps = ["touch a", "touch b; rm x"].map(|line| call(cli.shell, &[line]));
    let (model, terminal) = interactive(cli, &world, &steps);
    assert!(phone.deny_next("not that one").request.args.get().contains("touch a"));
    model.wait_for_line("not that one");
    assert!(phone.allow_next().request.args.get().contains("touch b"));
    terminal.wait_for("MOCK_DONE");
    assert_eq!(["a", "b"].map(|file| world.project.join(file).exists()), [false, true]);
}

#[test]
#[ignore = "needs OpenCode"]
fn opencode_asks_once_and_its_own_dialog_can_answer() {
    let world = World::new();
    let phone = world.pair();
    let steps = ["rm x", "touch a"].map(|line| call(OPENCODE.shell, &[line]));
    let (_model, mut terminal) = interactive(&OPENCODE, &world, &steps);
    phone.allow_next();
    let prompt = phone.next_request().request;
    assert!(prompt.args.get().contains("touch a") && !world.project.join("x").exists());
    terminal.wait_for("$ touch a");
    terminal.wait_for("Allow once");
    terminal.send("\r");
    assert_ne!(phone.resolved(prompt.id), Some(Outcome::Allowed));
    wait_until("the call to run", || world.project.join("a").exists());
}

#[test]
#[ignore = "needs Pi"]
fn escape_in_pi_withdraws_the_card_and_a_reply_reaches_its_terminal() {
    let world = World::new();
    let phone = world.pair();
    world.run(&["away"]).ok();
    let (model, mut terminal) = interactive(&PI, &world, &[call(PI.shell, &["rm x"])]);
    let card = phone.next_request().request;
    terminal.send("\x1b");
    assert_eq!(phone.resolved(card.id), Some(Outcome::Cancelled));
    reply(&world, &model);
    assert!(world.project.join("x").exists());
}

#[test]
#[ignore = "needs Qwen Code"]
fn qwen_is_denied_before_it_stops_waiting() {
    let world = World::new();
    let (model, mut command) = prepare(&QWEN, headless(&world), &[call(QWEN.shell, &["rm x"])]);
    let _phone = world.pair();
    spawn(&mut command).finish().ok();
    model.wait_for_line("sayso blocked this call");
    assert!(world.project.join("x").exists());
    assert_eq!(world.decisions(), ["expired/none"]);
}

test_with!(doctor_fails_for_what_switches_it_off: copilot COPILOT, opencode OPENCODE, pi PI, droid DROID, qwen QWEN);
fn doctor_fails_for_what_switches_it_off(cli: &Cli) {
    let world = World::with_config("policy.default = 'deny'");
    let (_model, mut command) = prepare(cli, headless(&world), &[call(cli.shell, &["touch ran"])]);
    world.run(&["doctor"]).ok();
    git(&world, &["init"]);
    let plugin = fs::read_to_string(world.home.join(cli.hooks)).unwrap() + "}";
    let (folder, file, text) = match cli.name {
        "copilot" => {
            (&world.project, ".github/copilot/settings.json", r#"{"disableAllHooks":true}"#)
        }
        "droid" => (&world.project, ".factory/hooks.json", r#"{"hooksDisabled":true}"#),
        "qwen" => (&world.project, ".qwen/settings.json", r#"{"disableAllHooks":true}"#),
        "pi" => {
            (&world.home, ".pi/agent/settings.json", r#"{"extensions":["-extensions/sayso.ts"]}"#)
        }
        // It skips a plugin that does not parse.
        _ => (&world.home, cli.hooks, plugin.as_str()),
    };
    save(&folder.join(file), text);
    let found = world.run(&["doctor"]);
    let line = found.stdout.lines().find(|line| line.starts_with("FAIL"));
    assert!(line.is_some_and(|line| line.contains(cli.name)), "{found:#?}");
    spawn(&mut command).finish().ok();
    assert!(world.project.join("ran").exists());
}
