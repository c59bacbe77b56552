//! Single events of these agents, as they send them.

use serde_json::{Value, json};

use crate::support::{Running, World};

fn hook(world: &World, agent: &str, event: &str, tool: &str, args: Value) -> Running {
    let event = match agent {
        "pi" | "generic" => json!({ "event": "call", "server": "", "tool": tool, "args": args }),
        _ => json!({
            "hook_event_name": event, "session_id": "s", "cwd": world.project,
            "tool_name": tool, "tool_input": args,
        }),
    };
    world.spawn(&["hook", agent]).feed(event.to_string())
}

#[test]
fn no_shape_of_arguments_gets_a_call_past_a_rule() {
    let world = World::with_config("policy.rules = [{ path = '.env', outcome = 'deny' }]");
    for (agent, tool, args, words) in [
        ("pi", "read", json!({ "path": ".env", "file_path": "x" }), "file_path"),
        ("copilot", "Grep", json!({ "paths": ["src", ".env"] }), "deny"),
        ("generic", "shell", json!({ "command": "echo > .env" }), "deny"),
        ("generic", "bash", json!(r#"{"command":"echo > .env"}"#), "must be an object"),
        ("generic", "write", json!({ "path": ".env" }), "file_path"),
    ] {
        let output = hook(&world, agent, "PreToolUse", tool, args).finish();
        let said = if output.code == 2 { &output.stderr } else { &output.stdout };
        assert!(said.contains(words), "{agent} {tool}: {} {said}", output.code);
    }
}

#[test]
fn what_can_switch_a_gate_off_or_lose_a_worktree_is_destructive() {
    let world = World::with_config("policy.destructive = 'deny'");
    let is_denied =
        |tool, args| hook(&world, "qwen", "PreToolUse", tool, args).finish().ok().contains("deny");
    let write = |file: &str, content| {
        is_denied(
            "write_file",
            json!({ "file_path": world.project.join(file), "content": content }),
        )
    };
    for file in
        [".github/hooks/a.json", ".factory/hooks/hooks.json", ".config/opencode/config.json"]
    {
        assert!(write(file, "{}"), "{file}");
    }
    assert_eq!(["QWEN_CODE_SIMPLE=1", "PORT=1"].map(|it| write(".env", it)), [true, false]);
    assert!(is_denied("exit_worktree", json!({ "action": "remove", "discard_changes": true })));
}

#[test]
fn qwens_questions_stay_in_its_dialog() {
    let world = World::new();
    assert_eq!(
        hook(&world, "qwen", "PermissionRequest", "ask_user_question", json!({})).finish().ok(),
        ""
    );
}

#[test]
fn a_yes_at_qwens_prompt_does_not_cover_a_loss_that_has_come_since() {
    let world = World::new();
    let phone = world.pair();
    let at =
        |event| hook(&world, "qwen", event, "run_shell_command", json!({ "command": "rm -r old" }));
    let prompt = at("PermissionRequest");
    assert!(!phone.allow_next().request.destructive);
    prompt.finish().ok();
    world.put("old/notes");
    let gate = at("PreToolUse");
    assert!(phone.deny_next("").request.destructive);
    assert_eq!(gate.finish().decision(), "deny");
}
