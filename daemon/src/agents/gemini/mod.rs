//! Gemini CLI. Its hooks can block a call, and nothing else.

mod switches;
mod transcript;

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use sayso_control::Call;
use sayso_control::agent::{Progress, Response};
use sayso_policy::{Profile, ToolUse, strings};
use sayso_proto::{Json, Kind};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use self::transcript::Transcript;
use super::servers::{Dialect, Syntax, UserFile};
use super::{Agent, Input, Moment, Words, claude, folder, hook_groups::HookGroups, refusal};

pub static AGENT: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    profile: Profile {
        name: "gemini",
        folder: ".gemini",
        guarded: &[".gemini/settings.json"],
        notes: &["tmp"],
        reports_runs: false,
        variable: Some("GEMINI_CLI_HOME"),
        worktrees: None,
        describe,
    },
    parse,
    cancellation: |bytes| {
        let transcript = Transcript::of(bytes)?;
        Some(Box::new(move || transcript.is_cancelled()))
    },
    events: &[
        ("BeforeTool", Moment::Gate),
        ("AfterAgent", Moment::Stopped),
        ("Notification", Moment::Notification),
        ("SessionStart", Moment::Started),
        ("BeforeAgent", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[
        ("run_shell_command", Kind::Shell),
        ("write_file", Kind::Write),
        ("replace", Kind::Edit),
    ],
    read_only: &[
        "read_file",
        "read_many_files",
        "list_directory",
        "glob",
        "grep_search",
        "search_file_content",
    ],
    project: claude::project,
    answer: |_, response| match response {
        Response::Allow { .. } | Response::Defer => None,
        Response::Deny { reason } | Response::Ask { reason } => {
            Some(json!({ "decision": "deny", "reason": refusal(reason) }).to_string())
        }
    },
    instruct: Some(super::block_stop),
    // When it falls back to another model.
    changes_ids: true,
    installer: Some(&HookGroups { timeout_unit: 1000, reads_comments: true, ..HookGroups::USUAL }),
    servers: Some(SERVERS),
    settings_file,
    switched_off: switches::switched_off,
    unseen: "`--sandbox` with a container, or an untrusted folder, skips them",
    notes: &[
        "A Gemini hook can only block. It cannot answer Gemini's own prompt, so a call that you approve in sayso may ask again in the terminal, and Gemini's prompts do not reach the phone.",
        "Gemini runs no hooks in a folder that it does not trust, nor under `--sandbox` with a container.",
    ],
    ..Agent::USUAL
};

pub(super) const SERVERS: Dialect = Dialect {
    syntax: Syntax::Json,
    list: "mcpServers",
    user_file: UserFile::BesideHooks("settings.json"),
    lists_by_project: false,
    project_file: ".gemini/settings.json",
    timeout: ("timeout", 1000),
    needs_timeout: true,
};

fn settings_file() -> PathBuf {
    folder("GEMINI_CLI_HOME", "~").join(".gemini/settings.json")
}

#[derive(Deserialize)]
struct Event<'a> {
    hook_event_name: String,
    session_id: Option<String>,
    cwd: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    mcp_context: Option<McpContext>,
    notification_type: Option<String>,
    prompt: Option<Words>,
    prompt_response: Option<Words>,
}

#[derive(Deserialize)]
struct McpContext {
    server_name: String,
    tool_name: String,
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let event: Event = serde_json::from_slice(bytes)?;
    Ok(Input {
        event: event.hook_event_name,
        session: event.session_id,
        cwd: event.cwd,
        tool: event.tool_name,
        mcp: event.mcp_context.map(|it| (it.server_name, it.tool_name)),
        args: event.tool_input,
        notified: (event.notification_type.as_deref() == Some("ToolPermission"))
            .then_some(Progress::Blocked),
        prompt: event.prompt,
        last_message: event.prompt_response,
        ..Input::default()
    })
}

fn describe(call: &Call, args: &Json) -> ToolUse {
    let reads = match (call.tool.as_str(), args.field("include")) {
        ("read_many_files", Some(Json::Array(paths))) => strings(paths).map(Into::into).collect(),
        _ => Vec::new(),
    };
    let searches =
        call.kind == Kind::Edit && args.text("old_string").is_some_and(|it| !it.is_empty());
    ToolUse { reads, searches, spellings: Some(spellings), ..ToolUse::default() }
}

/// Its tools drop NULs and a leading `@`, and decode `%61` once or twice.
fn spellings(path: &str) -> Vec<String> {
    let clean = path.replace('\0', "");
    let stripped = clean.strip_prefix('@').map(|rest| rest.trim_start_matches(['/', '\\']));
    let decode = |path: &str| percent_decode_str(path).decode_utf8_lossy().into_owned();
    let mut spellings = Vec::new();
    for path in std::iter::once(clean.as_str()).chain(stripped) {
        spellings.extend([path.to_owned(), decode(path), decode(&decode(path))]);
    }
    spellings.dedup();
    spellings
}
