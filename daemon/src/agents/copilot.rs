//! GitHub Copilot CLI. Under Claude Code's names for its events, it uses that agent's field and
//! tool names too. Its `PermissionRequest` comes for every call, even one that it would not ask
//! about, so sayso does not hook it.

use std::path::PathBuf;

use sayso_policy::{Profile, ToolUse, strings};
use sayso_proto::{Json, Kind};
use serde::Deserialize;
use serde_json::json;

use super::arguments::{remove, rename};
use super::switches::{Layer, Session, set_to};
use super::{Agent, Input, Moment, claude, folder, hook_groups::HookGroups};

/// The settings of a project that it reads, the strongest first.
const PROJECT_FILES: [&str; 4] = [
    ".github/copilot/settings.local.json",
    ".github/copilot/settings.json",
    ".claude/settings.local.json",
    ".claude/settings.json",
];

pub static AGENT: Agent = Agent {
    name: "copilot",
    title: "Copilot CLI",
    profile: Profile {
        name: "copilot",
        folder: ".copilot",
        // Any hook can change a call after the gate has seen it.
        guarded: &[
            ".copilot/hooks",
            ".copilot/extensions",
            ".github/hooks",
            ".github/extensions",
            ".copilot/settings.json",
            ".copilot/config.json",
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
        ],
        notes: &["session-state"],
        variable: Some("COPILOT_HOME"),
        describe: |_, args| match args.field("paths") {
            Some(Json::Array(paths)) => {
                ToolUse { reads: strings(paths).map(Into::into).collect(), ..ToolUse::default() }
            }
            _ => ToolUse::default(),
        },
        ..Agent::USUAL.profile
    },
    parse,
    events: &[
        ("PreToolUse", Moment::Gate),
        ("PostToolUse", Moment::Ran),
        ("PostToolUseFailure", Moment::Ran),
        ("Stop", Moment::Stopped),
        ("Notification", Moment::Notification),
        ("SessionStart", Moment::Started),
        ("UserPromptSubmit", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[
        ("Bash", Kind::Shell),
        ("Write", Kind::Write),
        ("Edit", Kind::Edit),
        ("apply_patch", Kind::Patch),
    ],
    translate: Some(translate),
    read_only: &["Read", "Grep", "Glob"],
    project: claude::project,
    explain: Some(|reason| {
        json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }).to_string()
    }),
    instruct: Some(super::block_stop),
    default_timeout: 30,
    installer: Some(&HookGroups::USUAL),
    settings_file: || home().join("hooks/sayso.json"),
    switched_off,
    unseen: "`disableAllHooks` in another project's settings skips them there",
    notes: &[
        "Copilot's own prompts do not reach the phone. An approval in sayso skips most of them.",
    ],
    ..Agent::USUAL
};

fn home() -> PathBuf {
    folder("COPILOT_HOME", "~/.copilot")
}

#[derive(Deserialize)]
struct Event {
    parent_agent_id: Option<String>,
    /// A notification has this in place of `session_id`.
    #[serde(rename = "sessionId")]
    session: Option<String>,
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let (mut input, event) =
        (claude::parse_without_dialog(bytes)?, serde_json::from_slice::<Event>(bytes)?);
    // A subagent has a session of its own, whose turns are not the person's.
    if input.subagent.is_some() && input.tool.is_none() {
        return Ok(Input::default());
    }
    input.session = event.parent_agent_id.or(input.session).or(event.session);
    input.mcp = input.tool.as_deref().and_then(mcp_tool);
    // It calls this one `Edit` too, and gives the patch as a bare string.
    if input.tool.as_deref() == Some("Edit")
        && input.args.is_some_and(|it| it.get().starts_with('"'))
    {
        input.tool = Some("apply_patch".into());
    }
    Ok(input)
}

/// An MCP tool is named SERVER-TOOL, and either part can have a `-`. None of its own has one.
fn mcp_tool(name: &str) -> Option<(String, String)> {
    let shortest = name.split_once('-')?;
    let project = claude::project().unwrap_or_default();
    let files = [
        home().join("mcp-config.json"),
        project.join(".mcp.json"),
        project.join(".github/mcp.json"),
    ];
    let lists = files.map(|file| Layer::json(&file).settings);
    let listed =
        lists.iter().filter_map(|it| it["mcpServers"].as_object()).flat_map(|it| it.keys());
    let servers = listed.map(String::as_str).chain(["github-mcp-server"]);
    let splits = servers.filter_map(|it| Some((it, name.strip_prefix(it)?.strip_prefix('-')?)));
    let (server, tool) = splits.max_by_key(|(server, _)| server.len()).unwrap_or(shortest);
    Some((server.into(), tool.into()))
}

fn translate(kind: Kind, args: &mut Json) {
    if kind == Kind::Patch {
        *args = Json::Object(vec![("command".into(), args.clone())]);
    }
    // How long it waits for output differs from call to call, and would defeat a grant.
    remove(args, &["initial_wait"]);
    // A search takes one folder, or a list.
    if args.text("paths").is_some() {
        rename(args, &[("paths", "path")]);
    }
    let names = [
        ("path", "file_path"),
        ("file_text", "content"),
        ("old_str", "old_string"),
        ("new_str", "new_string"),
    ];
    rename(args, &names);
}

/// In the user's own settings, that key leaves the files in `hooks` on.
fn switched_off() -> Option<String> {
    let session = Session::here();
    let layers = PROJECT_FILES.map(|file| Layer::json(&session.project_root().join(file)));
    let own = [Layer::json(&home().join("hooks/sayso.json"))];
    [&layers[..], &own].into_iter().find_map(|layers| set_to(layers, "disableAllHooks", true))
}
