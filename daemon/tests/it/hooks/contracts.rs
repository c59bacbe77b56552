//! The generic hook, Cursor's documented input, and the arguments of agents that have their own names.

use serde_json::{Value, json};

use super::tools::RULES;
use crate::support::{Output, Running, World};

fn send(world: &World, agent: &str, event: Value) -> Running {
    world.spawn(&["hook", agent]).feed(event.to_string())
}

fn answer(output: Output) -> Value {
    serde_json::from_str(&output.ok()).unwrap()
}

fn call(tool: &str, args: Value) -> Value {
    json!({ "event": "call", "session": "s", "tool": tool, "args": args })
}

#[test]
fn the_generic_hook_gives_each_decision() {
    let world = World::with_config(RULES);
    let phone = world.pair();
    let ask = |tool, args| send(&world, "generic", call(tool, args));
    for (tool, args, decision) in [
        ("shell", json!({ "command": "ls" }), "defer"),
        ("shell", json!({ "command": "make test" }), "allow"),
        ("write", json!({ "file_path": "migrations/1.sql", "content": "" }), "deny"),
    ] {
        assert_eq!(answer(ask(tool, args).finish())["decision"], decision);
    }
    let held = ask("shell", json!({ "command": "rm x" }));
    assert_eq!(phone.deny_next("not yet").request.alias, "generic");
    assert!(answer(held.finish())["reason"].as_str().unwrap().contains("not yet"));

    let prompt = json!({ "event": "prompt", "server": "db", "tool": "read", "args": {} });
    let held = send(&world, "generic", prompt);
    assert_eq!(phone.allow_next().request.alias, "db");
    assert_eq!(answer(held.finish())["decision"], "allow");
}

#[test]
fn the_generic_hook_blocks_what_it_cannot_read() {
    let world = World::new();
    for (event, cause) in [
        (json!({ "event": "cal", "tool": "shell", "args": {} }), "there is no event \"cal\""),
        (json!({ "event": "call", "tool": "read" }), "missing field `args`"),
        (world.bash_event("PreToolUse", "ls"), "missing field `event`"),
    ] {
        let complaint = send(&world, "generic", event).finish().failed(2);
        assert!(complaint.contains(cause) && !complaint.contains("--undo"), "{complaint}");
    }
}

#[test]
fn cursor_is_gated_through_claude_codes_hook() {
    let world = World::new();
    world.put("sub/y");
    let phone = world.pair();
    let cursor = |event: &str, tool: &str, input: Value| {
        let event = json!({
            "hook_event_name": event, "cursor_version": "1.7.2", "conversation_id": "c", "cwd": "",
            "workspace_roots": [world.project], "tool_name": tool, "tool_input": input,
        });
        world.spawn(&["hook", "claude"]).feed(format!("\u{feff}{event}"))
    };
    let harmless = json!({ "command": "ls", "cwd": "" });
    for event in ["preToolUse", "postToolUse", "stop", "preCompact"] {
        assert_eq!(cursor(event, "Shell", harmless.clone()).finish().ok(), "");
    }
    let folder = world.project.join("sub");
    let held =
        cursor("preToolUse", "Shell", json!({ "command": "rm y", "working_directory": folder }));
    assert_eq!(phone.deny_next("not yet").request.alias, "cursor");
    let answer = answer(held.finish());
    assert_eq!(answer["permission"], "deny");
    assert!(answer["agent_message"].as_str().unwrap().contains("not yet"));
}

#[test]
fn an_agents_own_names_and_spellings_get_past_no_rule() {
    let world = World::with_config(RULES);
    let url = format!("file://{}/migr%61tions/1.sql?x", world.project.display());
    let hook = |tool, args| world.event("PreToolUse", tool, args);
    let folder = world.project.join("migrations");
    for (agent, event) in [
        ("opencode", call("bash", json!({ "command": "touch a", "workdir": "migrations" }))),
        ("kimi", hook("Bash", json!({ "command": "touch a", "cwd": "migrations" }))),
        ("qwen", hook("run_shell_command", json!({ "command": "touch a", "directory": folder }))),
        ("qwen", hook("write_file", json!({ "file_path": " migrations/a", "content": "" }))),
        ("pi", call("write", json!({ "path": "@migrations/1.sql", "content": "" }))),
        ("pi", call("write", json!({ "path": url, "content": "" }))),
        ("pi", call("bash", json!({ "command": "touch migrations/a", "dir_path": "src" }))),
    ] {
        assert!(send(&world, agent, event).finish().ok().contains("\"deny\""), "{agent}");
    }
    let both = call("write", json!({ "filePath": "migrations/1.sql", "file_path": "src/a" }));
    assert!(send(&world, "opencode", both).finish().failed(2).contains("\"file_path\" twice"));
}

#[test]
fn a_patch_that_cannot_be_read_is_asked_about() {
    let world = World::new();
    let _hook =
        send(&world, "opencode", call("apply_patch", json!({ "patchText": "--- a\n+++ b" })));
    assert!(world.wait_for_pending(1)[0].request.reason.contains("the patch cannot be read"));
}

#[test]
fn a_grant_holds_whatever_droid_says_of_the_risk() {
    let world = World::new();
    let gate = |why: &str| {
        let input =
            json!({ "command": "rm x", "summary": why, "riskLevel": why, "riskLevelReason": why });
        send(&world, "droid", world.event("PreToolUse", "Execute", input))
    };
    let first = gate("low");
    let id = world.wait_for_pending(1).remove(0).request.id;
    world.run(&["approve", &id.to_string(), "--session"]).ok();
    assert_eq!([first.finish().decision(), gate("high").finish().decision()], ["allow"; 2]);
}

#[test]
fn a_yes_to_qwens_prompt_is_spent_once_at_its_gate() {
    let world = World::new();
    let phone = world.pair();
    let hook = |event| {
        send(&world, "qwen", world.event(event, "run_shell_command", json!({ "command": "rm x" })))
    };
    let prompt = hook("PermissionRequest");
    phone.allow_next();
    assert_eq!([prompt.finish().decision(), hook("PreToolUse").finish().decision()], ["allow"; 2]);
    let again = hook("PreToolUse");
    phone.deny_next("");
    assert_eq!(again.finish().decision(), "deny");
}

#[test]
fn a_card_from_qwen_has_the_time_that_qwen_will_wait() {
    let world = World::new();
    let event = world.event("PreToolUse", "run_shell_command", json!({ "command": "rm x" }));
    let _hook = world.spawn(&["hook", "qwen", "--timeout", "600"]).feed(event.to_string());
    let expires_at = world.wait_for_pending(1).remove(0).request.expires_at;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    assert!(u128::from(expires_at) <= now + 50_000);
}

#[test]
fn every_agents_hook_settings_are_guarded() {
    let world = World::new();
    let is_asked = |line: &str| {
        world.run(&["policy", "check", "--shell", line]).stdout.contains("agent's hook")
    };
    for line in [
        "touch ~/.copilot/hooks/mine.json",
        "touch .github/copilot/settings.json",
        "rm -r ~/.config/opencode",
        "touch .opencode/plugins/a.ts",
        "touch opencode.json",
        "touch ~/.pi/agent/extensions/a/index.ts",
        "touch .factory/hooks.json",
        "touch ~/.kimi-code/config.toml",
        "touch .qwen/settings.json",
    ] {
        assert!(is_asked(line), "{line}");
    }
    for line in ["touch .github/workflows/a.yml", "touch api/settings.json", "touch hooks/a"] {
        assert!(!is_asked(line), "{line}");
    }
}
