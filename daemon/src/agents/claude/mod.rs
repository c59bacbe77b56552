//! Claude Code.

pub mod channel;
pub mod state;
mod switches;

use std::path::PathBuf;

use sayso_control::agent::{Progress, Response};
use sayso_control::{Call, EntryPoint};
use sayso_policy::{Profile, ToolUse};
use sayso_proto::{Json, Kind, Question, preview::visible};
use serde::Deserialize;
use serde_json::value::RawValue;

pub use self::switches::{Gate, gate};
use super::servers::{Dialect, Syntax, UserFile};
use super::{Agent, Input, Moment, Words, folder, hook_groups::HookGroups, refusal};

pub static AGENT: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    profile: Profile {
        name: "claude",
        folder: ".claude",
        guarded: &[".claude/settings.json", ".claude/settings.local.json"],
        notes: &["projects/*/memory", "agent-memory", "plans", "todos"],
        reports_runs: true,
        variable: Some("CLAUDE_CONFIG_DIR"),
        worktrees: Some(".claude/worktrees"),
        describe,
    },
    parse,
    events: &[
        ("PreToolUse", Moment::Gate),
        ("PermissionRequest", Moment::Prompt),
        ("PostToolUse", Moment::Ran),
        ("PostToolUseFailure", Moment::Ran),
        ("Stop", Moment::Stopped),
        ("StopFailure", Moment::Stopped),
        ("Notification", Moment::Notification),
        ("SessionStart", Moment::Started),
        ("UserPromptSubmit", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[
        ("Bash", Kind::Shell),
        ("Monitor", Kind::Shell),
        ("PowerShell", Kind::Shell),
        ("Write", Kind::Write),
        ("Edit", Kind::Edit),
        ("AskUserQuestion", Kind::Questions),
        ("ExitPlanMode", Kind::Plan),
    ],
    read_only: &["Read", "Glob", "Grep", "LS", "LSP", "NotebookRead", "ToolSearch"],
    project,
    answer,
    // It tells its model that a stop hook's words are not the user's.
    instruct: None,
    default_timeout: 600,
    installer: Some(&HookGroups {
        blocks_on_failure: true,
        reads_past_mark: true,
        ..HookGroups::USUAL
    }),
    has_channel: true,
    servers: Some(SERVERS),
    settings_file,
    switched_off: switches::switched_off,
    unseen: "`--bare`, `--safe-mode` and `--restricted` skip them",
    notes: &[
        "Restart the sessions that are running, so that they load the hooks.",
        "`claude --bare`, `--safe-mode`, `--restricted`, `--setting-sources` without `user`, or `disableAllHooks` in a project's settings switches them off.",
    ],
    ..Agent::USUAL
};

pub(super) const SERVERS: Dialect = Dialect {
    syntax: Syntax::Json,
    list: "mcpServers",
    user_file: UserFile::Own(state::edit),
    lists_by_project: true,
    project_file: ".mcp.json",
    timeout: ("timeout", 1000),
    needs_timeout: false,
};

pub(super) fn settings_file() -> PathBuf {
    folder("CLAUDE_CONFIG_DIR", "~/.claude").join("settings.json")
}

pub(super) fn project() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_PROJECT_DIR").filter(|it| !it.is_empty()).map(PathBuf::from)
}

#[derive(Deserialize)]
struct Event<'a> {
    hook_event_name: String,
    session_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<String>,
    permission_mode: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    tool_use_id: Option<String>,
    notification_type: Option<String>,
    mcp_server: Option<McpServer>,
    prompt: Option<Words>,
    last_assistant_message: Option<Words>,
    session_title: Option<Words>,
}

#[derive(Deserialize)]
struct McpServer {
    name: String,
}

/// For an agent with the same fields, which shows no dialog while a hook runs.
pub(super) fn parse_without_dialog(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    Ok(Input { has_dialog: false, ..parse(bytes)? })
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let event: Event = serde_json::from_slice(bytes)?;
    let mode = event.permission_mode.as_deref();
    // In the tool's name, the server's has had its odd characters replaced, one for one.
    let mcp = event.mcp_server.and_then(|McpServer { name }| {
        let both = event.tool_name.as_ref()?.strip_prefix("mcp__")?;
        let tool = both.get(name.chars().count()..)?.strip_prefix("__")?;
        Some((name, tool.to_owned()))
    });
    Ok(Input {
        has_dialog: std::env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it == "cli")
            && mode != Some("dontAsk")
            // A subagent may be in the background, where no dialog is drawn while a hook runs.
            && event.agent_id.is_none(),
        plan_mode: mode == Some("plan"),
        prompts_first: false,
        notified: match event.notification_type.as_deref() {
            Some("idle_prompt") => Some(Progress::Idle),
            Some("permission_prompt" | "elicitation_dialog") => Some(Progress::Blocked),
            _ => None,
        },
        prompt: event.prompt.map(without_paste_tags),
        last_message: event.last_assistant_message,
        session_name: event.session_title,
        event: event.hook_event_name,
        session: event.session_id,
        subagent: event.agent_id,
        cwd: event.cwd,
        tool: event.tool_name,
        mcp,
        args: event.tool_input,
        tool_use_id: event.tool_use_id,
    })
}

/// A long paste comes between two lines of markup, which are not the person's words.
fn without_paste_tags(Words(prompt): Words) -> Words {
    let is_tag = |line: &str| {
        line.starts_with("<pasted_content id=") || line.starts_with("</pasted_content id=")
    };
    Words(prompt.split_inclusive('\n').filter(|line| !is_tag(line)).collect())
}

/// It takes `"true"` for `true`, so whatever is not plainly off is on.
fn is_on(args: &Json, key: &str) -> bool {
    match args.field(key) {
        Some(Json::Literal(text) | Json::String(text)) => text != "false" && text != "null",
        other => other.is_some(),
    }
}

/// Of the tool that leaves a worktree.
pub(super) fn worktree_danger(args: &Json) -> Option<&'static str> {
    (is_on(args, "discard_changes") && args.text("action") != Some("keep"))
        .then_some("deletes a worktree with its uncommitted and unmerged work")
}

fn describe(call: &Call, args: &Json) -> ToolUse {
    let (tool, is_on) = (call.tool.as_str(), |key| is_on(args, key));
    ToolUse {
        is_powershell: tool == "PowerShell",
        needs_no_command: tool == "Monitor" && args.field("ws").is_some() && !is_on("command"),
        danger: worktree_danger(args).filter(|_| tool == "ExitWorktree"),
        leaves_sandbox: is_on("dangerouslyDisableSandbox") || tool == "SandboxNetworkAccess",
        ..ToolUse::default()
    }
}

pub(super) fn answer(call: &Call, response: &Response) -> Option<String> {
    let (decision, reason, input) = match response {
        Response::Defer => return None,
        Response::Allow { reason, answers } => {
            ("allow", format!("sayso: {}", visible(reason)), answered(call, answers))
        }
        Response::Ask { reason } => ("ask", format!("sayso: {}", visible(reason)), None),
        Response::Deny { reason } => ("deny", refusal(reason), None),
    };
    let text = |text: &str| Json::String(text.to_owned());
    let object = |fields: Vec<(&str, Option<Json>)>| {
        Json::Object(
            fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
        )
    };
    let output = match call.entry_point {
        EntryPoint::Gate => object(vec![
            ("hookEventName", Some(text("PreToolUse"))),
            ("permissionDecision", Some(text(decision))),
            ("permissionDecisionReason", Some(text(&reason))),
            ("updatedInput", input),
        ]),
        _ => {
            let message = (decision == "deny").then(|| text(&reason));
            let decision = object(vec![
                ("behavior", Some(text(decision))),
                ("message", message),
                ("updatedInput", input),
            ]);
            object(vec![
                ("hookEventName", Some(text("PermissionRequest"))),
                ("decision", Some(decision)),
            ])
        }
    };
    Some(object(vec![("hookSpecificOutput", Some(output))]).to_string())
}

/// A question or a plan goes on waiting after a bare allow: it wants its input back.
fn answered(call: &Call, answers: &[Vec<String>]) -> Option<Json> {
    let mut input = matches!(call.kind, Kind::Questions | Kind::Plan).then(|| call.args.json())?;
    if call.kind == Kind::Questions {
        let questions = Question::all(call.kind, &call.args).into_iter();
        let answers = questions
            .zip(answers)
            .map(|(it, chosen)| (it.question, Json::String(chosen.join(", "))));
        input.set("answers", Json::Object(answers.collect()));
    }
    Some(input)
}
