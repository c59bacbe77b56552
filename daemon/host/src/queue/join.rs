//! Recognising one call as it passes through several entry points, so that it asks once.
//!
//! A call only moves forward: gate, then prompt and channel in either order, then gateway. It
//! passes each entry point once, so whatever comes to the same one again is another call.
//! For an agent that prompts first, the gate can also follow the prompt.

use std::{collections::VecDeque, time::Duration};

use sayso_control::{Call, EntryPoint, ToolClass, agent::Response, time::Instant};
use sayso_policy::Evaluation;
use sayso_proto::{Channel, Digest, Kind};

use crate::audit::Entry;

/// Past this the oldest is forgotten, and its call may ask twice.
const REMEMBERED: usize = 512;
/// How long an answer waits for its call at the next entry point, when there is no id to go by.
const WINDOW: Duration = Duration::from_secs(30);
const WINDOW_BY_ID: Duration = Duration::from_mins(10);

/// How a person said yes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Consent {
    pub channel: Channel,
    pub by_approval_key: bool,
}

impl Consent {
    /// A browser on the host is the `local` channel, and always approves with its passkey.
    pub fn is_from_a_device(self) -> bool {
        self.channel == Channel::Device || self.by_approval_key
    }

    /// Whether the same yes would have released `call`.
    pub fn satisfies(self, call: &Call, evaluation: &Evaluation) -> bool {
        let weak = self.channel == Channel::Device && !self.by_approval_key;
        evaluation.consent.contains(&self.channel)
            && !(weak && needs_approval_key(call, evaluation))
    }
}

pub(super) fn needs_approval_key(call: &Call, evaluation: &Evaluation) -> bool {
    // The gateway may yet find that the tool is destructive.
    evaluation.destructive || evaluation.is_device_only() || call.class == ToolClass::McpUnknown
}

/// Whether a call can have passed another entry point before it comes to this one.
pub(super) fn can_follow(entry_point: EntryPoint) -> bool {
    entry_point.is_prompt() || entry_point == EntryPoint::Gateway
}

/// What a call is recognised by, and the entry points that it has passed.
#[derive(Debug, Clone)]
pub(crate) struct Trace {
    pub entry_points: Vec<EntryPoint>,
    pub session: Option<String>,
    pub tool_use_id: Option<String>,
    pub identity: Digest,
    known_as: Vec<Digest>,
    input: Digest,
    tool: String,
    lossy: bool,
    prompts_first: bool,
    /// The session has since made another call with the same words.
    repeated: bool,
    is_protected: bool,
    /// Its card is an MCP tool's plain one, and not, say, a question that has the arguments in a corner.
    is_shown_plainly: bool,
    /// Its answer is from the last daemon's log, which does not say whether it has been spent.
    pub is_resumed: bool,
}

impl Trace {
    pub fn of(call: &Call) -> Self {
        Self {
            entry_points: vec![call.entry_point],
            session: call.session.clone(),
            tool_use_id: call.tool_use_id.clone(),
            identity: call.identity(),
            known_as: call.known_as.iter().map(|name| call.identity_as(name)).collect(),
            input: call.args.fingerprint(),
            // Agents replace what a model's tool names cannot hold.
            tool: call.tool.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            lossy: call.lossy,
            prompts_first: call.prompts_first,
            repeated: false,
            is_protected: call.is_protected,
            is_shown_plainly: (call.kind, call.class, &call.caveat)
                == (Kind::Other, ToolClass::McpUnknown, &None),
            is_resumed: false,
        }
    }

    pub fn has_session_and_tool_of(&self, other: &Self) -> bool {
        self.session == other.session && self.tool == other.tool
    }

    pub fn has_words_of(&self, other: &Self) -> bool {
        let same = self.identity == other.identity || other.known_as.contains(&self.identity);
        same && self.session.is_some() && self.session == other.session
    }

    /// Whether `next`, which has come to `entry_point`, is surely this call a step further on.
    pub fn continues_as(&self, next: &Self, entry_point: EntryPoint) -> bool {
        let forward = can_follow(entry_point)
            && self.entry_points.iter().all(|passed| {
                *passed != entry_point && (*passed == EntryPoint::Gate || passed.is_prompt())
            });
        let is_late_gate = next.prompts_first
            && entry_point == EntryPoint::Gate
            && self.entry_points == [EntryPoint::Prompt];
        let same = || match (&self.tool_use_id, &next.tool_use_id) {
            // The gateway knows neither the agent's session nor its name for the server.
            (Some(own), Some(other)) if entry_point == EntryPoint::Gateway => {
                own == other && self.input == next.input && self.tool.ends_with(&next.tool)
            }
            (Some(own), Some(other)) => own == other && self.has_words_of(next),
            _ => !self.repeated && self.has_words_of(next),
        };
        // The ids are the agent's word, so the person must have been shown this very server and tool.
        let is_exact = !next.is_protected
            || (self.identity == next.identity && self.is_shown_plainly && !self.is_resumed);
        (forward || is_late_gate) && !self.lossy && !next.lossy && is_exact && same()
    }

    /// Whether this is the call that `session` says has run.
    pub fn ran_as(
        &self,
        session: &str,
        tool_use_id: Option<&str>,
        identity: Option<Digest>,
    ) -> bool {
        self.session.as_deref() == Some(session)
            && match (self.tool_use_id.as_deref(), tool_use_id) {
                (Some(own), Some(other)) => own == other,
                _ => !self.repeated && Some(self.identity) == identity,
            }
    }
}

/// A person's answer, or a timeout, kept for the rest of its call's way.
#[derive(Debug)]
pub(super) struct SavedAnswer {
    pub trace: Trace,
    pub response: Response,
    pub consent: Option<Consent>,
    pub issued: Instant,
    /// Whether its card said that it is destructive, and what it would lose.
    pub shown: (bool, Vec<String>),
    /// For a denial that the agent's own dialog may have beaten: the line that was written, and
    /// the request's digest.
    pub raced: Option<Box<(Entry, Digest)>>,
}

#[derive(Debug, Default)]
pub(super) struct RecentCalls {
    /// Calls that the gate let by. A prompt has no tool-use id, and takes theirs.
    sightings: VecDeque<Trace>,
    answers: VecDeque<SavedAnswer>,
}

impl RecentCalls {
    /// Notes that a call has come to `entry_point`, and gives it its id if the gate saw that.
    pub fn arrive(&mut self, trace: &mut Trace, entry_point: EntryPoint) {
        if entry_point == EntryPoint::Gateway {
            // It is past its prompt, so a prompt that comes now is another call's.
            return self.sightings.retain(|seen| !seen.continues_as(trace, entry_point));
        }
        // The same words at an entry point already passed are a new call. From then on, only its id can
        // lead to the older one.
        let first = if trace.prompts_first { EntryPoint::Prompt } else { EntryPoint::Gate };
        for old in self.answers.iter_mut().map(|saved| &mut saved.trace) {
            old.repeated |= old.has_words_of(trace)
                && (entry_point == first || old.entry_points.contains(&entry_point));
        }
        match entry_point {
            EntryPoint::Gate if trace.tool_use_id.is_some() && !trace.prompts_first => {
                remember(&mut self.sightings, trace.clone())
            }
            EntryPoint::Prompt if trace.tool_use_id.is_none() => {
                let seen = self.sightings.iter().rposition(|seen| seen.has_words_of(trace));
                trace.tool_use_id = seen.and_then(|at| self.sightings.remove(at)?.tool_use_id);
            }
            _ => {}
        }
    }

    pub fn issue(&mut self, saved: SavedAnswer) {
        remember(&mut self.answers, saved);
    }

    /// The response that this very call has already had. It is then spent at this entry point.
    pub fn redeem(
        &mut self,
        now: Instant,
        trace: &Trace,
        call: &Call,
        evaluation: &Evaluation,
    ) -> Option<Response> {
        let saved = self.answers.iter_mut().rev().find(|saved| {
            let by_id = saved.trace.tool_use_id.is_some() && trace.tool_use_id.is_some();
            now - saved.issued <= if by_id { WINDOW_BY_ID } else { WINDOW }
                && saved.trace.continues_as(trace, call.entry_point)
                && match saved.consent {
                    // Other calls may have run between an early prompt and its gate.
                    Some(_)
                        if call.entry_point == EntryPoint::Gate
                            && (saved.shown.0, &saved.shown.1)
                                != (evaluation.destructive, &evaluation.details.loses) =>
                    {
                        false
                    }
                    Some(consent) => consent.satisfies(call, evaluation),
                    // A call that was denied at the gate goes no further.
                    None => !saved.trace.entry_points.contains(&EntryPoint::Gate),
                }
        })?;
        saved.trace.entry_points.push(call.entry_point);
        saved.trace.tool_use_id = saved.trace.tool_use_id.take().or(trace.tool_use_id.clone());
        if call.entry_point == EntryPoint::Gateway {
            // The gateway holds to the denial, whatever the dialog said.
            saved.raced = None;
        }
        Some(saved.response.clone())
    }

    /// Forgets the call, and gives its answer if it had one.
    pub fn finish(&mut self, is_it: impl Fn(&Trace) -> bool) -> Option<SavedAnswer> {
        self.sightings.retain(|seen| !is_it(seen));
        let at = self.answers.iter().rposition(|saved| is_it(&saved.trace))?;
        self.answers.remove(at)
    }

    pub fn drop_approvals_of_devices(&mut self) {
        self.answers.retain(|saved| !saved.consent.is_some_and(Consent::is_from_a_device));
    }

    pub fn forget(&mut self, session: &str) {
        let other = |trace: &Trace| trace.session.as_deref() != Some(session);
        self.sightings.retain(other);
        self.answers.retain(|saved| other(&saved.trace));
    }
}

fn remember<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == REMEMBERED {
        list.pop_front();
    }
    list.push_back(item);
}
