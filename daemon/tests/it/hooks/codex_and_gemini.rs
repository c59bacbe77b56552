//! The real Codex and Gemini CLI.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use super::tools::RULES;
use crate::support::{Running, World, fixture, program};

const DELETING: [&str; 3] = ["ls", "rm -rf scratch", "rm -rf scratch"];

/// A model that takes these steps, and its URL.
pub fn model(steps: &[&str]) -> (Running, String) {
    let mut mock = Command::new(program("python3"));
    let model = Running::spawn(mock.arg(fixture("agents/mock_model.py")).args(steps));
    let url = model.wait_for_line("http://");
    (model, url)
}

pub fn save(path: &Path, text: &str) {
    sayso::config::files::write_atomic(path, text.as_bytes()).unwrap();
}

pub fn codex_config(url: &str) -> String {
    format!(
        "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
         analytics.enabled = false\n[model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\n\
         wire_api = 'responses'\nenv_key = 'MOCK_KEY'\n"
    )
}

fn codex(world: &World, url: &str, sandbox: &str) -> Running {
    save(&world.home.join(".codex/config.toml"), &codex_config(url));
    world.run(&["setup", "codex"]).ok();
    let mut codex = world.command(program("codex"));
    codex.env("MOCK_KEY", "dummy").args([
        "exec",
        "--skip-git-repo-check",
        "--dangerously-bypass-hook-trust",
    ]);
    codex.args(["--sandbox", sandbox, "-c", "approval_policy='on-request'", "go"]);
    Running::spawn(&mut codex).feed("")
}

fn gemini(world: &World, url: &str) -> Running {
    let auth = json!({ "selectedType": "gemini-api-key" });
    let settings =
        json!({ "security": { "auth": auth }, "privacy": { "usageStatisticsEnabled": false } });
    save(&world.home.join(".gemini/settings.json"), &settings.to_string());
    world.run(&["setup", "gemini"]).ok();
    let mut gemini = world.command(program("gemini"));
    gemini.env("GEMINI_API_KEY", "dummy").env("GOOGLE_GEMINI_BASE_URL", url);
    gemini.args(["--skip-trust", "--approval-mode", "yolo", "--model", "mock", "-p", "go"]);
    Running::spawn(&mut gemini).feed("")
}

#[test]
fn a_card_from_codex_says_that_a_yes_reaches_past_its_sandbox() {
    let world = World::new();
    let event = world.bash_event("PreToolUse", "rm -r x").to_string();
    let _hook = world.spawn(&["hook", "codex"]).feed(event);
    let request = world.wait_for_pending(1).remove(0).request;
    assert!(request.reason.ends_with("; a yes also holds outside Codex's sandbox"));
    let said = world.run(&["approve", &request.id.to_string(), "--session"]).ok();
    assert!(said.contains("Also granted: this exact command in"), "{said}");
}

#[test]
#[ignore = "needs Codex"]
fn codex_waits_for_the_device_only_before_the_destructive_call() {
    let (world, (model, url)) = (World::new(), model(&DELETING));
    world.put("scratch/notes");
    let phone = world.pair();
    // Codex has a prompt of its own for `rm -rf`, which the one approval must answer too.
    super::denied_then_approved(&world, &phone, codex(&world, &url, "danger-full-access"));
    model.wait_for_line("not yet");
}

#[test]
#[ignore = "needs Codex"]
fn codex_gets_past_no_rule_by_its_sandbox_its_folder_or_a_patch() {
    let world = World::with_config(RULES);
    save(&world.project.join("Makefile"), "test:\n\ttouch ../outside\n");
    save(&world.project.join("migrations/1.sql"), "a");
    save(&world.project.join("src/a"), "a");
    let run = |arguments: serde_json::Value| json!({ "type": "function_call", "name": "exec_command", "arguments": arguments.to_string() });
    let patch = "*** Begin Patch\n*** Delete File: src/a\n*** End Patch\n";
    let steps = [
        run(json!({ "cmd": "make test", "sandbox_permissions": "require_escalated" })),
        run(json!({ "cmd": "touch 2.sql", "workdir": "migrations" })),
        json!({ "type": "custom_tool_call", "name": "apply_patch", "input": patch }),
    ]
    .map(|step| step.to_string());
    let (_model, url) = model(&steps.each_ref().map(String::as_str));
    let phone = world.pair();
    let agent = codex(&world, &url, "workspace-write");
    assert!(phone.deny_next("").request.reason.starts_with("the agent asks for permission"));
    assert!(phone.deny_next("").request.reason.starts_with("deletes files"));
    agent.finish().ok();
    assert!(!world.root.join("outside").exists() && world.project.join("src/a").exists());
    assert!(!world.project.join("migrations/2.sql").exists());
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_waits_for_the_device_only_before_the_destructive_call() {
    let (world, (model, url)) = (World::new(), model(&DELETING));
    world.put("scratch/notes");
    let phone = world.pair();
    super::denied_then_approved(&world, &phone, gemini(&world, &url));
    model.wait_for_line("not yet");
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_corrects_no_path_past_a_rule() {
    let world = World::with_config(RULES);
    let files = ["migrations/1.sql", "docs/a.md"].map(|file| world.project.join(file));
    for file in &files {
        save(file, "a");
    }
    let replace = |file| {
        let args =
            json!({ "file_path": file, "old_string": "a", "new_string": "b", "instruction": "i" });
        json!({ "name": "replace", "args": args }).to_string()
    };
    let write = |file| {
        json!({ "name": "write_file", "args": { "file_path": file, "content": "b" } }).to_string()
    };
    let (_model, url) = model(&[
        &replace("1.sql"),
        &write("@migrations/1.sql"),
        &write("migr%61tions/1.sql"),
        &replace("a.md"),
    ]);
    gemini(&world, &url).finish().ok();
    assert_eq!(files.map(|file| fs::read_to_string(file).unwrap()), ["a", "b"]);
    assert_eq!(world.decisions(), ["denied/policy"; 3]);
}
