//! Any other agent, by sayso's own contract. The plugins speak it too.

use std::collections::HashMap;

use sayso_control::{Call, agent::Response};
use sayso_policy::Profile;
use sayso_proto::{Kind, preview::visible};
use serde::{Deserialize, de::Error};
use serde_json::{json, value::RawValue};

use super::{Agent, DAY, Input, Moment, Words, refusal};

pub static AGENT: Agent = Agent {
    name: "generic",
    title: "the generic hook",
    profile: Profile { name: "generic", reports_runs: false, ..Agent::USUAL.profile },
    kinds: &[
        ("shell", Kind::Shell),
        ("write", Kind::Write),
        ("edit", Kind::Edit),
        ("patch", Kind::Patch),
    ],
    read_only: &["read"],
    parse: parse_strictly,
    ..CONTRACT
};

pub(super) const CONTRACT: Agent = Agent {
    parse,
    events: EVENTS,
    answer,
    instruct: Some(|instruction| json!({ "instruction": instruction }).to_string()),
    default_timeout: DAY,
    ..Agent::USUAL
};

const EVENTS: &[(&str, Moment)] = &[
    ("call", Moment::Gate),
    ("prompt", Moment::Prompt),
    ("ran", Moment::Ran),
    ("start", Moment::Started),
    ("instruction", Moment::Instructed),
    ("stop", Moment::Stopped),
    ("end", Moment::SessionEnded),
];

#[derive(Deserialize)]
struct Event<'a> {
    event: String,
    session: Option<String>,
    name: Option<Words>,
    subagent: Option<String>,
    cwd: Option<String>,
    server: Option<String>,
    tool: Option<String>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    id: Option<String>,
    text: Option<Words>,
}

pub(super) fn parse(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let event: Event = serde_json::from_slice(bytes)?;
    // A misspelt `call` must not pass for an event that needs no answer.
    match EVENTS.iter().find(|(name, _)| *name == event.event) {
        None => return Err(Error::custom(format!("there is no event {:?}", event.event))),
        Some((_, Moment::Gate | Moment::Prompt)) => {
            event.tool.as_ref().ok_or(serde_json::Error::missing_field("tool"))?;
            event.args.ok_or(serde_json::Error::missing_field("args"))?;
        }
        Some(_) => {}
    }
    let cwd = std::path::absolute(event.cwd.as_deref().unwrap_or(".")).map_err(Error::custom)?;
    Ok(Input {
        event: event.event,
        session: event.session,
        session_name: event.name,
        subagent: event.subagent,
        cwd: Some(cwd.display().to_string()),
        mcp: event.server.filter(|it| !it.is_empty()).zip(event.tool.clone()),
        tool: event.tool,
        args: event.args,
        tool_use_id: event.id,
        prompt: event.text.clone(),
        last_message: event.text,
        ..Input::default()
    })
}

/// Policy would find nothing in a call of another shape, and let it pass.
fn parse_strictly(bytes: &[u8]) -> serde_json::Result<Input<'_>> {
    let input = parse(bytes)?;
    if let (Some(tool), Some(args)) = (input.tool.as_deref(), input.args) {
        let args: HashMap<String, &RawValue> = serde_json::from_str(args.get())
            .map_err(|_| Error::custom("`args` must be an object"))?;
        let has_file = args.get("file_path").is_some_and(|it| it.get().starts_with('"'));
        if input.mcp.is_none() && ["write", "edit", "read"].contains(&tool) && !has_file {
            return Err(Error::missing_field("file_path"));
        }
    }
    Ok(input)
}

fn answer(_: &Call, response: &Response) -> Option<String> {
    let answer = match response {
        Response::Defer => json!({ "decision": "defer" }),
        Response::Allow { reason, .. } => json!({ "decision": "allow", "reason": visible(reason) }),
        Response::Deny { reason } | Response::Ask { reason } => {
            json!({ "decision": "deny", "reason": refusal(reason) })
        }
    };
    Some(answer.to_string())
}
