//! One hook event, in the form that every agent's parser gives it.

use anyhow::{Context, bail};
use sayso_control::agent::{Progress, Report};
use sayso_control::{Call, EntryPoint, Origin, ToolClass};
use sayso_proto::{Args, Kind};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Agent, Moment, arguments};
use crate::config::system;

/// Far more than the daemon keeps, so that it knows a secret which its own cut would split.
const MAX_WORDS: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Input<'a> {
    /// The agent's own name for it.
    pub(super) event: String,
    pub(super) session: Option<String>,
    pub(super) subagent: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) tool: Option<String>,
    /// The server and its name for the tool, where the agent says more than `mcp__SERVER__TOOL`.
    pub(super) mcp: Option<(String, String)>,
    pub(super) args: Option<&'a RawValue>,
    pub(super) tool_use_id: Option<String>,
    /// The agent can show a dialog beside a hook that waits.
    pub(super) has_dialog: bool,
    pub(super) plan_mode: bool,
    pub(super) prompts_first: bool,
    /// What a notification says of the session, if anything.
    pub(super) notified: Option<Progress>,
    pub(super) prompt: Option<Words>,
    pub(super) last_message: Option<Words>,
    pub(super) session_name: Option<Words>,
}

/// The start of a text that is only shown. No value makes an event unreadable: what is not a
/// string counts as empty.
#[derive(Debug, Clone)]
pub(super) struct Words(pub String);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(from)?;
        let mut text: String = serde_json::from_str(raw.get()).unwrap_or_default();
        if text.len() > MAX_WORDS {
            // A secret that is cut may not be recognised.
            let end = text.floor_char_boundary(MAX_WORDS);
            text.truncate(text[..end].rfind(char::is_whitespace).unwrap_or(0));
        }
        Ok(Self(text))
    }
}

/// What a hook event asks of sayso.
#[derive(Debug, PartialEq)]
pub enum Step {
    Submit(Box<Call>),
    Report(Box<Report>),
    Nothing,
}

impl<'a> Input<'a> {
    pub fn parse(agent: &Agent, bytes: &'a [u8]) -> anyhow::Result<Self> {
        (agent.parse)(without_mark(bytes))
            .context("the hook's input is not an event that sayso can read")
    }

    fn moment(&self, agent: &Agent) -> Option<Moment> {
        agent.events.iter().find(|(name, _)| *name == self.event).map(|(_, moment)| *moment)
    }

    pub(super) fn is_gate(&self, agent: &Agent) -> bool {
        self.moment(agent) == Some(Moment::Gate)
    }

    /// Whether the call would run if the hook failed quietly, and ought not to.
    pub(super) fn must_block(&self, agent: &Agent) -> bool {
        let own = self.tool.as_deref().filter(|_| self.mcp.is_none());
        let read_only = own.is_some_and(|tool| agent.read_only.contains(&tool));
        (self.is_gate(agent) && (!read_only || system::is_on())) || self.is_another_gate(agent)
    }

    /// A gate's event that has come to the wrong hook, which must not wave it through.
    fn is_another_gate(&self, agent: &Agent) -> bool {
        let is_it = |(name, moment): &(&str, Moment)| {
            *moment == Moment::Gate && name.eq_ignore_ascii_case(self.event.trim())
        };
        self.moment(agent).is_none() && super::with_hooks().any(|it| it.events.iter().any(is_it))
    }

    pub fn step(&self, agent: &Agent) -> anyhow::Result<Step> {
        let event = match self.moment(agent) {
            Some(Moment::Gate) => {
                return Ok(Step::Submit(self.call(agent, EntryPoint::Gate)?.into()));
            }
            Some(Moment::Prompt) => {
                return Ok(Step::Submit(self.call(agent, EntryPoint::Prompt)?.into()));
            }
            Some(Moment::Ran) => {
                let identity =
                    self.call(agent, EntryPoint::Prompt).ok().map(|call| call.identity());
                Progress::Ran { tool_use_id: self.tool_use_id.clone(), identity }
            }
            Some(Moment::Started) => Progress::Started,
            Some(Moment::Instructed) => Progress::Instructed,
            Some(Moment::Stopped) => Progress::Stopped,
            Some(Moment::SessionEnded) => Progress::SessionEnded,
            Some(Moment::Notification) if let Some(event) = &self.notified => event.clone(),
            None if self.is_another_gate(agent) => {
                bail!("the event {:?} is not one of {}'s", self.event, agent.title)
            }
            Some(Moment::Notification) | None => return Ok(Step::Nothing),
        };
        let Some(session) = self.session() else { return Ok(Step::Nothing) };
        let text = match event {
            Progress::Instructed => self.prompt.clone(),
            Progress::Stopped => self.last_message.clone(),
            _ => None,
        };
        Ok(Step::Report(Box::new(Report {
            cwd: self.cwd.clone(),
            origin: self.origin(agent),
            project: agent.project_folder(),
            harness: harness(),
            text: text.map(|it| it.0),
            listens: event == Progress::Stopped && agent.instruct.is_some(),
            ..Report::new(agent.name, &session, event)
        })))
    }

    /// All but the branch, which takes a look at the disk.
    fn origin(&self, agent: &Agent) -> Origin {
        Origin {
            agent: agent.name.into(),
            name: self.session_name.clone().map(|it| it.0),
            takes_instructions: agent.instruct.is_some(),
            changes_ids: agent.changes_ids,
            ..Origin::default()
        }
    }

    fn session(&self) -> Option<String> {
        self.session.clone().filter(|id| !id.is_empty())
    }

    pub(super) fn call(&self, agent: &Agent, entry_point: EntryPoint) -> anyhow::Result<Call> {
        let tool = self.tool.as_deref().context("the hook's input has no tool_name")?;
        let args = Args::new(self.args.context("the hook's input has no tool_input")?)?;
        let mcp = self.mcp.as_ref().map(|(server, tool)| (server.as_str(), tool.as_str()));
        let mut call = agent.call(entry_point, tool, mcp, args);
        if let Some(translate) = agent.translate.filter(|_| !call.class.is_mcp()) {
            call.args = arguments::translated(&call.args, call.kind, translate)?;
        }
        Ok(Call {
            cwd: self.cwd.clone(),
            session: self.session(),
            origin: Some(self.origin(agent)),
            subagent: self.subagent.clone(),
            tool_use_id: self.tool_use_id.clone().filter(|id| !id.is_empty()),
            dialog: self.has_dialog,
            plan_mode: self.plan_mode,
            prompts_first: self.prompts_first,
            ..call
        })
    }
}

impl Agent {
    /// A call of the tool that this agent knows as `tool`, made from this process's environment.
    pub fn call(
        &self,
        entry_point: EntryPoint,
        tool: &str,
        mcp: Option<(&str, &str)>,
        args: Args,
    ) -> Call {
        let mcp = mcp.or_else(|| tool.strip_prefix("mcp__")?.split_once("__"));
        let ((alias, tool), (kind, class)) = match mcp {
            // sayso's own gateway names its servers' tools ALIAS__NAME.
            Some((server, tool)) if server.ends_with("sayso") => (
                tool.split_once("__").unwrap_or((server, tool)),
                (Kind::Other, ToolClass::McpUnknown),
            ),
            Some(name) => (name, (Kind::Other, ToolClass::McpUnknown)),
            None => ((self.name, tool), self.classify(tool)),
        };
        let caveat =
            if entry_point == EntryPoint::Gate && !class.is_mcp() { self.caveat } else { None };
        let settings = (self.settings_file)().display().to_string();
        Call {
            kind,
            class,
            project: self.project_folder(),
            home: std::env::var("HOME").ok(),
            settings: Vec::from_iter(Some(settings).filter(|file| !file.is_empty())),
            caveat: caveat.map(str::to_owned),
            harness: harness(),
            ..Call::new(entry_point, alias, tool, args)
        }
    }

    fn project_folder(&self) -> Option<String> {
        (self.project)().map(|it| it.display().to_string())
    }
}

pub(super) fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

fn harness() -> Option<String> {
    std::env::var("SAYSO_HARNESS").ok().filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_in(agent: &str, fields: &str) -> String {
        let text = format!(r#"{{"hook_event_name":"PreToolUse","tool_input":{{}},{fields}}}"#);
        let agent = Agent::named(agent).unwrap();
        Input::parse(agent, text.as_bytes()).unwrap().call(agent, EntryPoint::Gate).unwrap().name()
    }

    fn name_of(fields: &str) -> String {
        name_in("claude", fields)
    }

    #[test]
    fn an_mcp_tool_is_named_by_its_server() {
        assert_eq!(name_of(r#""tool_name":"Bash""#), "claude/Bash");
        assert_eq!(name_of(r#""tool_name":"mcp__db__wipe__all""#), "db/wipe__all");
        assert_eq!(
            name_of(r#""tool_name":"mcp__a__b_c__x","mcp_server":{"name":"a__b.c"}"#),
            "a__b.c/x"
        );
        assert_eq!(name_of(r#""tool_name":"mcp__sayso__db__wipe""#), "db/wipe");
        assert_eq!(
            name_in(
                "gemini",
                r#""tool_name":"mcp_db_x","mcp_context":{"server_name":"db","tool_name":"x"}"#
            ),
            "db/x"
        );
    }
}
