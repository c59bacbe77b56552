//! Kimi Code. Its hooks can block a call, and only watch its prompts.

use sayso_control::agent::{Progress, Response};
use sayso_policy::Profile;
use sayso_proto::Kind;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::hook_groups::{Format, HookGroups};
use super::{Agent, Input, Moment, Words, arguments::rename, claude, folder};

pub static AGENT: Agent = Agent {
    name: "kimi",
    title: "Kimi Code",
    profile: Profile {
        name: "kimi",
        folder: ".kimi-code",
        guarded: &[".kimi-code/config.toml"],
        variable: Some("KIMI_CODE_HOME"),
        ..Agent::USUAL.profile
    },
    parse,
    events: &[
        ("PreToolUse", Moment::Gate),
        ("PermissionRequest", Moment::Notification),
        ("PostToolUse", Moment::Ran),
        ("PostToolUseFailure", Moment::Ran),
        ("Stop", Moment::Stopped),
        ("StopFailure", Moment::Stopped),
        ("Interrupt", Moment::Stopped),
        ("SessionStart", Moment::Started),
        ("UserPromptSubmit", Moment::Instructed),
        ("SessionEnd", Moment::SessionEnded),
    ],
    kinds: &[("Bash", Kind::Shell), ("Write", Kind::Write), ("Edit", Kind::Edit)],
    translate: Some(|_, args| rename(args, &[("cwd", "dir_path"), ("path", "file_path")])),
    read_only: &["Read", "ReadMediaFile", "Glob", "Grep"],
    answer: |call, response| match response {
        Response::Allow { .. } => None,
        _ => claude::answer(call, response),
    },
    // A subagent's stop looks the same as its own, so a reply could go to either.
    instruct: None,
    default_timeout: 30,
    // With a longer one, its config does not load.
    longest_timeout: 600,
    installer: Some(&HookGroups {
        format: Format::Toml,
        reads_past_mark: true,
        ..HookGroups::USUAL
    }),
    settings_file: || folder("KIMI_CODE_HOME", "~/.kimi-code").join("config.toml"),
    unseen: "a mistake in any other hook of that file skips them",
    notes: &[
        "A Kimi hook can only block, so a call that you approve in sayso may ask again in the terminal, and Kimi's prompts do not reach the phone.",
    ],
    ..Agent::USUAL
};

#[derive(Deserialize)]
struct Event<'a> {
    tool_call_id: Option<String>,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<Words>,
}

fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let (input, event) =
        (claude::parse_without_dialog(bytes)?, serde_json::from_slice::<Event>(bytes)?);
    let parts = event.prompt.and_then(|it| serde_json::from_str::<Vec<Part>>(it.get()).ok());
    Ok(Input {
        tool_use_id: event.tool_call_id,
        prompt: parts.into_iter().flatten().find_map(|part| part.text),
        notified: (input.event == "PermissionRequest").then_some(Progress::Blocked),
        ..input
    })
}
