//! Codex. Its hooks are shaped like Claude Code's, but it runs a command on `ask`.

mod switches;

use std::path::PathBuf;

use sayso_control::{EntryPoint, agent::Response};
use sayso_policy::{Profile, ToolUse};
use sayso_proto::Kind;

use super::servers::{Dialect, Syntax, UserFile};
use super::{Agent, Moment, claude, folder, hook_groups::HookGroups};

pub static AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    profile: Profile {
        name: "codex",
        folder: ".codex",
        guarded: &[".codex/hooks.json", ".codex/config.toml"],
        notes: &["memories"],
        reports_runs: true,
        variable: Some("CODEX_HOME"),
        worktrees: None,
        // Its request to leave the sandbox looks like any other prompt of its own.
        describe: |call, _| ToolUse {
            leaves_sandbox: call.entry_point.is_prompt(),
            ..ToolUse::default()
        },
    },
    events: &[
        ("PreToolUse", Moment::Gate),
        ("PermissionRequest", Moment::Prompt),
        ("PostToolUse", Moment::Ran),
        ("Stop", Moment::Stopped),
        ("SessionStart", Moment::Started),
        ("UserPromptSubmit", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[("Bash", Kind::Shell), ("apply_patch", Kind::Patch)],
    // An event's `cwd` is the folder that the model chose for that one command.
    project: || std::env::current_dir().ok(),
    answer: |call, response| match (call.entry_point, response) {
        // With `onFailure`, a bare allow counts as a failure.
        (EntryPoint::Gate, Response::Allow { .. }) => None,
        _ => claude::answer(call, response),
    },
    instruct: Some(super::block_stop),
    default_timeout: 600,
    installer: Some(&HookGroups { blocks_on_failure: true, ..HookGroups::USUAL }),
    // Its hooks see the same input whether or not a call asks to leave the sandbox.
    caveat: Some("a yes also holds outside Codex's sandbox"),
    servers: Some(SERVERS),
    settings_file,
    switched_off: switches::switched_off,
    unseen: "`exec --ignore-user-config` skips them",
    notes: &[
        "Open Codex, run /hooks and trust sayso's hooks. Until you do, Codex skips them without a word, and it does so again after any change to them.",
        "Codex shows no prompt of its own while sayso waits: answer on a device, or with `sayso approve`.",
    ],
    ..Agent::USUAL
};

pub(super) const SERVERS: Dialect = Dialect {
    syntax: Syntax::Toml,
    list: "mcp_servers",
    user_file: UserFile::BesideHooks("config.toml"),
    lists_by_project: false,
    project_file: ".codex/config.toml",
    timeout: ("tool_timeout_sec", 1),
    needs_timeout: true,
};

fn settings_file() -> PathBuf {
    folder("CODEX_HOME", "~/.codex").join("hooks.json")
}
