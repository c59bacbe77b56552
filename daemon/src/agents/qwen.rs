//! Qwen Code. Its hooks are shaped like Claude Code's, but its own prompt comes before the gate.

use std::path::PathBuf;

use sayso_control::Call;
use sayso_policy::{Profile, ToolUse};
use sayso_proto::{Json, Kind};

use super::switches::{Layer, Session, is_on, set_to};
use super::{Agent, Input, Moment, arguments::rename, claude, folder, hook_groups::HookGroups};
use crate::config::files;

const SWITCHES: [&str; 2] = ["QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE"];

pub static AGENT: Agent = Agent {
    name: "qwen",
    title: "Qwen Code",
    profile: Profile {
        name: "qwen",
        folder: ".qwen",
        // A variable in `.env` can switch its hooks off.
        guarded: &[".qwen/settings.json", ".qwen/.env"],
        notes: &["projects/*/memory", "memories", "plans", "todos", "tmp"],
        variable: Some("QWEN_HOME"),
        worktrees: Some(".qwen/worktrees"),
        describe,
        ..Agent::USUAL.profile
    },
    parse,
    events: &[
        ("PreToolUse", Moment::Gate),
        ("PermissionRequest", Moment::Prompt),
        ("PostToolUse", Moment::Ran),
        ("PostToolUseFailure", Moment::Ran),
        ("Stop", Moment::Stopped),
        ("Notification", Moment::Notification),
        ("SessionStart", Moment::Started),
        ("UserPromptSubmit", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[
        ("run_shell_command", Kind::Shell),
        ("monitor", Kind::Shell),
        ("write_file", Kind::Write),
        ("edit", Kind::Edit),
    ],
    translate: Some(|_, args| {
        rename(args, &[("directory", "dir_path"), ("is_background", "run_in_background")]);
    }),
    read_only: &["read_file", "glob", "grep_search", "list_directory", "tool_search"],
    project: claude::project,
    // It runs the call after this long, whatever the hook's own timeout.
    longest_timeout: 60,
    instruct: Some(super::block_stop),
    installer: Some(&HookGroups {
        reads_comments: true,
        reads_past_mark: true,
        ..HookGroups::USUAL
    }),
    settings_file,
    switched_off,
    unseen: "`--bare` and `--safe-mode` skip them",
    notes: &[
        "Qwen Code waits a minute for a hook and then runs the call, so sayso denies it after 50 seconds.",
        "It shows no prompt of its own while sayso waits: answer on a device, or with `sayso approve`.",
    ],
    ..Agent::USUAL
};

fn settings_file() -> PathBuf {
    folder("QWEN_HOME", "~/.qwen").join("settings.json")
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let input = Input { prompts_first: true, ..claude::parse_without_dialog(bytes)? };
    // It submits an empty prompt with each tool's result.
    let is_empty = input.prompt.as_ref().is_some_and(|it| it.0.is_empty());
    // It takes the answer to these only from its own dialog, which a hook that waits would hide.
    let needs_dialog =
        matches!(input.tool.as_deref(), Some("ask_user_question" | "exit_plan_mode"));
    Ok(match input.event.as_str() {
        "UserPromptSubmit" if is_empty => Input::default(),
        "PermissionRequest" if needs_dialog => Input::default(),
        _ => input,
    })
}

fn describe(call: &Call, args: &Json) -> ToolUse {
    let is_env = args.text("file_path").is_some_and(|it| it.ends_with(".env"));
    let written = args.text("content").or(args.text("new_string")).unwrap_or_default();
    let danger = match call.tool.as_str() {
        "exit_worktree" => claude::worktree_danger(args),
        _ => switch_in(written).filter(|_| is_env).map(|_| "switches an agent's hooks off"),
    };
    ToolUse { danger, spellings: Some(spellings), ..ToolUse::default() }
}

/// The switch that the text of a `.env` turns on.
fn switch_in(text: &str) -> Option<&'static str> {
    text.lines().filter_map(|line| line.split_once('=')).find_map(|(name, value)| {
        let name = name.trim().trim_start_matches("export").trim_start();
        let value = value.split('#').next()?.trim().trim_matches(['"', '\'']);
        SWITCHES.into_iter().find(|it| *it == name && is_on(value))
    })
}

/// Its tools trim a path, and drop the backslashes that a shell would.
fn spellings(path: &str) -> Vec<String> {
    let mut spellings = vec![path.into(), path.trim().into(), path.trim().replace('\\', "")];
    spellings.dedup();
    spellings
}

fn switched_off() -> Option<String> {
    let session = Session::here();
    let files = [session.cwd.join(".qwen/settings.json"), settings_file()];
    set_to(&files.map(|file| Layer::json(&file)), "disableAllHooks", true)
        .or_else(|| session.flag(&SWITCHES))
        .or_else(|| {
            let home = session.path("HOME", "~");
            let folders = session.cwd.ancestors().chain([&*home]);
            folders.flat_map(|it| [it.join(".qwen/.env"), it.join(".env")]).find_map(|file| {
                let name = switch_in(&files::read_text(&file).ok()??)?;
                Some(format!("{name} is set in {}", file.display()))
            })
        })
}
