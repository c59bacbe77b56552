//! Cursor, which runs the hooks in Claude Code's settings and sends them events of its own. This
//! follows its documentation, and has not been run against it.

use sayso_control::agent::Response;
use sayso_policy::{Profile, ToolUse};
use sayso_proto::Kind;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

use super::{Agent, Input, Moment, Words, arguments::rename, claude, input::without_mark, refusal};

pub static AGENT: Agent = Agent {
    name: "cursor",
    title: "Cursor",
    profile: Profile {
        name: "cursor",
        describe: |call, _| ToolUse {
            danger: (call.tool == "Delete").then_some("deletes a file"),
            ..ToolUse::default()
        },
        ..Agent::USUAL.profile
    },
    parse,
    events: &[
        ("preToolUse", Moment::Gate),
        ("postToolUse", Moment::Ran),
        ("postToolUseFailure", Moment::Ran),
        ("stop", Moment::Stopped),
        ("sessionStart", Moment::Started),
        ("beforeSubmitPrompt", Moment::Instructed),
        ("sessionEnd", Moment::SessionEnded),
    ],
    kinds: &[("Shell", Kind::Shell), ("Write", Kind::Write)],
    translate: Some(|kind, args| {
        if kind == Kind::Shell {
            // Its documentation has the first, and its command-line agent is reported to send the second.
            let is_unset = |key: &&str| args.text(key) == Some("");
            let unset = Vec::from_iter(["working_directory", "cwd"].into_iter().filter(is_unset));
            super::arguments::remove(args, &unset);
            rename(args, &[("working_directory", "dir_path"), ("cwd", "dir_path")]);
        }
    }),
    read_only: &["Read", "Grep", "Glob"],
    project: claude::project,
    answer: |_, response| match response {
        Response::Allow { .. } | Response::Defer => None,
        Response::Deny { reason } | Response::Ask { reason } => {
            let reason = refusal(reason);
            let answer =
                json!({ "permission": "deny", "user_message": reason, "agent_message": reason });
            Some(answer.to_string())
        }
    },
    settings_file: claude::settings_file,
    ..Agent::USUAL
};

/// Whether it is Cursor that has sent this to Claude Code's hook.
pub(super) fn has_sent(bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Sender {
        cursor_version: Option<IgnoredAny>,
    }
    serde_json::from_slice(without_mark(bytes)).is_ok_and(|it: Sender| it.cursor_version.is_some())
}

#[derive(Deserialize)]
struct Event<'a> {
    hook_event_name: String,
    conversation_id: Option<String>,
    cwd: Option<String>,
    #[serde(default)]
    workspace_roots: Vec<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    tool_use_id: Option<String>,
    prompt: Option<Words>,
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let event: Event = serde_json::from_slice(bytes)?;
    // It does not say which server an MCP tool belongs to.
    let mcp = event.tool_name.as_deref().and_then(|name| name.strip_prefix("MCP:"));
    Ok(Input {
        event: event.hook_event_name,
        session: event.conversation_id,
        cwd: event.cwd.into_iter().chain(event.workspace_roots).find(|it| !it.is_empty()),
        mcp: mcp.map(|tool| ("mcp".into(), tool.into())),
        tool: event.tool_name,
        args: event.tool_input,
        tool_use_id: event.tool_use_id,
        prompt: event.prompt,
        ..Input::default()
    })
}
