//! The real agents, with their hooks switched off as far as the user can.

use serde_json::json;

use super::installed;
use crate::hooks::codex_and_gemini::{codex_config, model};
use crate::support::{Claude, Machine, Phone, Running};

/// `script` runs an agent whose model wants `rm notes`.
fn is_gated(machine: &Machine, phone: &Phone, script: &str, env: &[(&str, &str)], allow: bool) {
    machine.write("agent", "work/notes", "The only copy");
    let mut command = machine.command("agent", &format!("cd work; SAYSO_HOME=$HOME/lax {script}"));
    let running = Running::spawn(command.envs(env.iter().copied())).feed("");
    let card = if allow { phone.allow_next() } else { phone.deny_next("keep it") };
    assert_eq!(card.request.summary(), "rm notes");
    running.finish().ok();
    assert_eq!(machine.home().join("work/notes").exists(), !allow);
}

#[test]
#[ignore = "needs root, Claude Code and python3"]
fn claude_code_is_gated_with_bare_and_disable_all_hooks() {
    let (machine, phone) = installed("");
    machine.write("agent", ".claude/settings.json", r#"{"disableAllHooks":true}"#);
    let steps = json!([{ "name": "Bash", "input": { "command": "rm notes" } }]);
    let claude = Claude::new(&machine.world, steps);
    let (program, env) = (machine.program("claude"), claude.env());
    let env = Vec::from_iter(env.iter().map(|(name, value)| (*name, value.as_str())));
    for (flag, allow) in [("--bare", false), ("", false), ("--bare", true)] {
        let script = format!("{program:?} -p go {flag} --dangerously-skip-permissions");
        is_gated(&machine, &phone, &script, &env, allow);
    }
}

#[test]
#[ignore = "needs root, Codex and python3"]
fn codex_is_gated_with_the_feature_off() {
    let ((machine, phone), (_model, url)) = (installed(""), model(&["rm notes"]));
    machine.write("agent", ".codex/config.toml", &codex_config(&url));
    let flags = "-c features.hooks=false --skip-git-repo-check --sandbox danger-full-access";
    let script = format!("{:?} exec {flags} go", machine.program("codex"));
    for allow in [false, true] {
        is_gated(&machine, &phone, &script, &[("MOCK_KEY", "dummy")], allow);
    }
}

#[test]
#[ignore = "needs root, Copilot CLI and python3"]
fn copilot_is_gated_with_disable_all_hooks() {
    let call =
        json!({ "name": "bash", "arguments": { "command": "rm notes", "description": "d" } });
    let ((machine, phone), (_model, url)) = (installed(""), model(&[&call.to_string()]));
    let config = json!({ "trustedFolders": [machine.home().join("work")] });
    machine.write("agent", ".copilot/config.json", &config.to_string());
    for file in [".copilot/settings.json", "work/.github/copilot/settings.json"] {
        machine.write("agent", file, r#"{"disableAllHooks":true}"#);
    }
    let env = [
        ("COPILOT_OFFLINE", "true"),
        ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
        ("COPILOT_PROVIDER_API_KEY", "dummy"),
        ("COPILOT_MODEL", "mock"),
    ];
    let script = format!("{:?} --allow-all -p go", machine.program("copilot"));
    for allow in [false, true] {
        is_gated(&machine, &phone, &script, &env, allow);
    }
    let sessions = machine.agent("sayso sessions --json").ok();
    assert!(sessions.contains(r#""task":"go""#), "{sessions}");

    machine.root("sayso daemon stop").ok();
    machine.write("agent", "work/notes", "The only copy");
    Running::spawn(machine.command("agent", &format!("cd work; {script}")).envs(env))
        .feed("")
        .finish();
    assert!(machine.home().join("work/notes").exists());
}
