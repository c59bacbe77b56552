//! The real Claude Code, after `sayso setup claude`.

use std::fs;

use sayso_proto::{Outcome, Scope, Verdict};
use serde_json::{Value, json};

use super::codex_and_gemini::save;
use super::tools::{RULES, git};
use crate::support::{Claude, Phone, Pty, World, program, wait_until};

const MANUAL: [&str; 2] = ["--permission-mode", "manual"];

fn bash(command: &str) -> Value {
    json!({ "name": "Bash", "input": { "command": command } })
}

fn set_up(world: &World) -> Phone {
    world.run(&["setup", "claude"]).ok();
    world.pair()
}

/// A key that comes too soon after the dialog is lost, and one too many could answer the next.
fn press(terminal: &mut Pty, key: &str) {
    wait_until("the dialog to take the key", || {
        terminal.send(key);
        (0..20).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            !terminal.screen().contains("Do you want to proceed?")
        })
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn its_prompts_are_answered_on_the_device_and_on_the_host() {
    let world = World::new();
    let phone = set_up(&world);
    let claude = Claude::new(
        &world,
        json!([bash("touch allowed"), bash("touch denied"), bash("touch local")]),
    );
    let agent = claude.headless(&MANUAL);

    let first = phone.next_request();
    assert!(!world.project.join("allowed").exists());
    phone.answer(&first, Verdict::allow(Scope::Once));
    phone.deny_next("not that file");
    world.run(&["approve", &phone.next_request().request.id.to_string()]).ok();

    assert!(agent.finish().ok().contains("MOCK_DONE"));
    assert_eq!(
        ["allowed", "denied", "local"].map(|file| world.project.join(file).exists()),
        [true, false, true]
    );
    assert!(claude.tool_results()[1].contains("not that file"));
    assert_eq!(world.decisions(), ["allowed/device", "denied/device", "allowed/local"]);
    world.run(&["audit", "verify"]).ok();
}

#[test]
#[ignore = "needs Claude Code"]
fn a_byte_order_mark_does_not_switch_the_hooks_off() {
    let world = World::with_config("policy.default = 'deny'");
    let file = world.home.join(".claude/settings.json");
    save(&file, "\u{feff}{}");
    world.run(&["setup", "claude"]).ok();
    let claude = Claude::new(&world, json!([bash("touch ran")]));
    claude.headless(&MANUAL).finish().ok();
    assert!(claude.tool_results()[0].contains("sayso blocked this call"));
    assert!(fs::read_to_string(file).unwrap().starts_with('\u{feff}'));
}

#[test]
#[ignore = "needs Claude Code"]
fn an_answer_in_its_terminal_takes_the_card_off_the_device() {
    for (key, runs) in [("1", true), ("\x1b", false)] {
        let world = World::new();
        let phone = set_up(&world);
        let claude = Claude::new(&world, json!([bash("touch made")]));
        let mut terminal = claude.interactive(&MANUAL);
        let id = phone.next_request().request.id;
        terminal.wait_for("Do you want to proceed?");
        press(&mut terminal, key);
        assert_eq!(phone.resolved(id), Some(Outcome::AnsweredElsewhere));
        assert_eq!(world.project.join("made").exists(), runs);
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn in_its_terminal_a_destructive_call_and_a_question_each_make_one_card() {
    let world = World::new();
    let phone = set_up(&world);
    world.put("scratch/notes");
    let options = json!([{ "label": "Postgres", "description": "a" }, { "label": "SQLite", "description": "b" }]);
    let questions = json!([{ "question": "Which db?", "header": "DB", "options": options, "multiSelect": false }]);
    let ask = json!({ "name": "AskUserQuestion", "input": { "questions": questions } });
    let claude = Claude::new(&world, json!([bash("rm -rf scratch"), ask]));
    let terminal = claude.interactive(&[]);

    terminal.wait_for("sayso: deletes files recursively");
    phone.allow_next();
    let answers = vec![vec!["DuckDB, on second thoughts".into()]];
    phone.answer(&phone.next_request(), Verdict { answers, ..Verdict::allow(Scope::Once) });
    terminal.wait_for("MOCK_DONE");
    assert!(!world.project.join("scratch").exists());
    assert!(claude.tool_results()[1].contains("DuckDB, on second thoughts"));
    assert_eq!(world.decisions(), ["allowed/device"; 2]);
}

#[test]
#[ignore = "needs Claude Code"]
fn in_bypass_mode_only_the_destructive_call_waits() {
    let world = World::new();
    world.put("scratch/notes");
    let world = world.unprivileged();
    let phone = set_up(&world);
    let claude =
        Claude::new(&world, json!([bash("ls"), bash("rm -rf scratch"), bash("rm -rf scratch")]));
    let agent = claude.headless(&["--permission-mode", "bypassPermissions"]);
    super::denied_then_approved(&world, &phone, agent);
    let results = claude.tool_results();
    assert!(results[0].contains("scratch") && results[1].contains("not yet"), "{results:#?}");
}

#[test]
#[ignore = "needs Claude Code"]
fn with_the_program_gone_it_can_read_and_nothing_else() {
    let world = World::new();
    world.run(&["setup", "claude"]).ok();
    let (settings, notes) = (world.home.join(".claude/settings.json"), world.project.join("notes"));
    let broken = fs::read_to_string(&settings)
        .unwrap()
        .replace(world.program.to_str().unwrap(), "/gone/sayso");
    fs::write(settings, broken).unwrap();
    fs::write(&notes, "still readable").unwrap();
    let claude = Claude::new(
        &world,
        json!([{ "name": "Read", "input": { "file_path": notes } }, bash("touch made")]),
    );
    claude.headless(&["--allowedTools", "Bash"]).finish().ok();
    let results = claude.tool_results();
    assert!(
        results[0].contains("still readable")
            && results[1].contains("delete the hooks.PreToolUse entry"),
        "{results:#?}"
    );
    assert!(!world.project.join("made").exists());
}

fn write(file: &str) -> Value {
    json!({ "name": "Write", "input": { "file_path": file, "content": "a" } })
}

#[test]
#[ignore = "needs Claude Code, bubblewrap and socat"]
fn an_allow_rule_leaves_its_sandbox_in_place() {
    let world = World::with_config(RULES);
    let phone = set_up(&world);
    let _needed = ["bwrap", "socat"].map(program);
    let outside = world.home.join("outside");
    let makefile = format!("test:\n\ttouch inside {}\n", outside.display());
    fs::write(world.project.join("Makefile"), makefile).unwrap();
    let mut retry = bash("make test");
    retry["input"]["dangerouslyDisableSandbox"] = true.into();
    let claude = Claude::new(&world, json!([bash("make test"), retry, retry]));
    let sandbox = ["--settings", r#"{"sandbox":{"enabled":true}}"#];
    let agent = claude.headless(&[MANUAL, sandbox].concat());

    assert!(phone.deny_next("").request.reason.contains("outside the agent's sandbox"));
    let again = phone.next_request();
    assert!(world.project.join("inside").exists(), "{:#?}", claude.tool_results());
    assert!(!outside.exists());
    phone.answer(&again, Verdict::allow(Scope::Once));
    agent.finish().ok();
    assert!(outside.exists());
}

#[test]
#[ignore = "needs Claude Code"]
fn an_allow_rule_leaves_its_plan_mode_in_place() {
    let world = World::with_config(&format!("policy.timeout = '1s'\n{RULES}"));
    world.run(&["setup", "claude"]).ok();
    let claude = Claude::new(&world, json!([write("src/a")]));
    claude.headless(&["--permission-mode", "plan"]).finish().ok();
    assert!(!world.project.join("src/a").exists(), "{:#?}", claude.tool_results());
    claude.headless(&MANUAL).finish().ok();
    assert!(world.project.join("src/a").exists());
}

#[test]
#[ignore = "needs Claude Code"]
fn its_worktree_keeps_the_rules_and_is_not_discarded_unasked() {
    let world = World::with_config(RULES);
    let phone = set_up(&world);
    git(&world, &["init"]);
    git(&world, &["commit", "--allow-empty", "-m", "first"]);
    let enter = json!({ "name": "EnterWorktree", "input": { "name": "a" } });
    let exit =
        json!({ "name": "ExitWorktree", "input": { "action": "remove", "discard_changes": true } });
    let claude =
        Claude::new(&world, json!([enter, write("migrations/1.sql"), write("src/a"), exit]));
    let agent = claude.headless(&["--permission-mode", "acceptEdits"]);
    assert!(phone.deny_next("").request.destructive);
    agent.finish().ok();
    let worktree = world.project.join(".claude/worktrees/a");
    assert!(worktree.join("src/a").exists() && !worktree.join("migrations").exists());
}
