//! What a line of the activity log says.

use std::hash::{BuildHasher, RandomState};

use sayso_control::{Call, EntryPoint, time::timestamp};
use sayso_host::{StoredSessions, activity::Activity};
use sayso_proto::{Digest, Outcome, RequestId, session::label};
use serde::{Deserialize, Serialize};

use super::summary::{cap, summary};
use crate::audit::{Decider, Entry, mask};

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub version: u32,
    /// The reader finds it by its place, second.
    pub time: String,
    /// Equal for the same tool and arguments in one session, while one daemon runs.
    pub key: u64,
    /// Without one, the line says that the call with this key has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Record>,
}

/// With `time`, these are the fields of `sayso activity --json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub session: Option<String>,
    pub session_name: Option<String>,
    pub cwd: Option<String>,
    /// The folder that the agent was started in, or else `cwd`.
    pub project: Option<String>,
    pub alias: String,
    pub tool: String,
    pub summary: String,
    pub entry_point: EntryPoint,
    pub outcome: Ending,
    pub channel: Option<Decider>,
    pub reason: Option<String>,
    /// Of its line in the audit log.
    pub id: Option<RequestId>,
    /// The agent reported that the call ran.
    pub ran: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Left to the agent's own permissions.
    Deferred,
    /// Put to the agent's own dialog.
    Asked,
    #[serde(untagged)]
    Decided(Outcome),
}

impl Record {
    /// How it ended, in a few words.
    pub fn ending(&self) -> String {
        let outcome = match (self.outcome, self.channel) {
            (Ending::Deferred, _) => "deferred".into(),
            (Ending::Asked, _) => "asked in the agent".into(),
            (Ending::Decided(Outcome::AnsweredElsewhere), _) => "answered in the agent".into(),
            (Ending::Decided(outcome), None | Some(Decider::None)) => outcome.to_string(),
            (Ending::Decided(outcome), Some(by)) => format!("{outcome} by {by}"),
        };
        if self.ran { format!("{outcome}, ran") } else { outcome }
    }
}

/// Makes lines. Its keys come from a secret of its own, so that none gives away what was masked.
#[derive(Default)]
pub struct Lines {
    keys: RandomState,
    /// For their names.
    pub sessions: StoredSessions,
}

impl Lines {
    /// `None` for what was done to sayso itself.
    pub fn of_entry(&self, entry: &Entry) -> Option<Line> {
        let entry_point =
            entry.entry_point.filter(|_| !entry.is_event() && entry.tool != "pair")?;
        let Entry { session, cwd, project, kind, .. } = entry.clone();
        let call = Call::new(entry_point, &entry.alias, &entry.tool, entry.args.clone());
        let call = Call { session, cwd, project, kind, ..call };
        let record = Record {
            channel: Some(entry.channel),
            id: Some(entry.id),
            ran: entry.ran,
            ..self.record(&call, Ending::Decided(entry.outcome), Some(entry.reason.clone()))
        };
        Some(self.line(entry.time.clone(), call.session.as_deref(), call.identity(), Some(record)))
    }

    pub fn of_activity(&self, activity: Activity) -> Line {
        match activity {
            Activity::Passed { time, call, asked } => {
                let outcome = if asked.is_some() { Ending::Asked } else { Ending::Deferred };
                let record = Some(self.record(&call, outcome, asked));
                self.line(timestamp(time), call.session.as_deref(), call.identity(), record)
            }
            Activity::Ran { time, session, identity } => {
                self.line(timestamp(time), Some(&session), identity, None)
            }
        }
    }

    fn line(
        &self,
        time: String,
        session: Option<&str>,
        identity: Digest,
        call: Option<Record>,
    ) -> Line {
        Line { version: VERSION, time, key: self.keys.hash_one((session, identity)), call }
    }

    fn record(&self, call: &Call, outcome: Ending, mut reason: Option<String>) -> Record {
        reason.as_mut().map(mask::prose);
        let name = |id: &String| match self.sessions.sessions.iter().find(|it| it.id == *id) {
            Some(session) => Some(session.name()),
            None => {
                call.harness.as_deref().map(cap).or(Some(label(&call.origin.as_ref()?.agent, id)))
            }
        };
        Record {
            session: call.session.as_deref().map(cap),
            session_name: call.session.as_ref().and_then(name),
            cwd: call.cwd.as_deref().map(cap),
            project: call.folder().map(cap),
            alias: cap(&call.alias),
            tool: cap(&call.tool),
            summary: summary(call.kind, &call.args),
            entry_point: call.entry_point,
            outcome,
            channel: None,
            reason: reason.as_deref().map(cap),
            id: None,
            ran: false,
        }
    }
}
