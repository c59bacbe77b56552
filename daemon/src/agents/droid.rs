//! Factory's Droid. Its hooks are shaped like Claude Code's, with none for its own prompts.

use std::path::PathBuf;

use sayso_policy::Profile;
use sayso_proto::{Args, Json, Kind};
use serde::Deserialize;

use super::arguments::{remove, rename};
use super::hook_groups::{Format, HookGroups};
use super::switches::{Layer, Session, set_to};
use super::{Agent, Input, Moment, claude, folder};

pub static AGENT: Agent = Agent {
    name: "droid",
    title: "Droid",
    profile: Profile {
        name: "droid",
        folder: ".factory",
        guarded: &[
            ".factory/hooks.json",
            ".factory/hooks/hooks.json",
            ".factory/settings.json",
            ".factory/settings.local.json",
        ],
        notes: &["specs"],
        variable: Some("FACTORY_HOME_OVERRIDE"),
        ..Agent::USUAL.profile
    },
    parse,
    events: &[
        ("PreToolUse", Moment::Gate),
        ("PostToolUse", Moment::Ran),
        ("Stop", Moment::Stopped),
        ("Notification", Moment::Notification),
        ("SessionStart", Moment::Started),
        ("UserPromptSubmit", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[
        ("Execute", Kind::Shell),
        ("Create", Kind::Write),
        ("Edit", Kind::Edit),
        ("ApplyPatch", Kind::Patch),
    ],
    translate: Some(translate),
    read_only: &["Read", "LS", "Grep", "Glob", "ToolSearch"],
    project: claude::project,
    instruct: Some(super::block_stop),
    installer: Some(&HookGroups {
        format: Format::Events,
        reads_comments: true,
        ..HookGroups::USUAL
    }),
    settings_file,
    switched_off,
    unseen: "an organisation's `allowManagedHooksOnly` skips them",
    notes: &["Droid's own prompts do not reach the phone. An approval in sayso skips them."],
    ..Agent::USUAL
};

fn settings_file() -> PathBuf {
    folder("FACTORY_HOME_OVERRIDE", "~").join(".factory/hooks.json")
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    #[derive(Deserialize)]
    struct Mode {
        permission_mode: Option<String>,
    }
    let input = claude::parse_without_dialog(bytes)?;
    let Mode { permission_mode } = serde_json::from_slice(bytes)?;
    let mcp = input.tool.as_deref().and_then(|name| name.split_once("___"));
    Ok(Input {
        mcp: mcp.map(|(server, tool)| (server.into(), tool.into())),
        plan_mode: permission_mode.as_deref() == Some("spec"),
        ..input
    })
}

fn translate(kind: Kind, args: &mut Json) {
    // The model's own opinion of the risk differs from call to call, and would defeat a grant.
    remove(args, &["riskLevel", "riskLevelReason"]);
    // A patch that the model sent as a function's arguments comes as their JSON text.
    if kind == Kind::Patch
        && let Some(Ok(inner)) = args.text("input").map(str::parse::<Args>)
    {
        *args = inner.json();
    }
    let names: &[_] = match kind {
        Kind::Shell => &[("summary", "description"), ("fireAndForget", "run_in_background")],
        Kind::Patch => &[("input", "command")],
        _ => &[
            ("old_str", "old_string"),
            ("new_str", "new_string"),
            ("change_all", "replace_all"),
            ("directory_path", "path"),
            ("folder", "path"),
        ],
    };
    rename(args, names);
}

fn switched_off() -> Option<String> {
    let session = Session::here();
    let folders = [session.project_root().join(".factory"), settings_file().with_file_name("")];
    let places = [
        ("hooks.json", "hooksDisabled"),
        ("hooks/hooks.json", "hooksDisabled"),
        ("settings.json", "hooks.hooksDisabled"),
    ];
    places.into_iter().find_map(|(file, key)| {
        set_to(&folders.each_ref().map(|it| Layer::json(&it.join(file))), key, true)
    })
}
