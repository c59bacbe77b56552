//! The one way that a request ends. A denial takes effect at once. An allow takes effect when its
//! line has been written, and is a denial if that fails.

use sayso_control::time::{Now, timestamp};
use sayso_control::{Call, EntryPoint, agent::Response};
use sayso_proto::{DeviceId, Outcome, RequestId, Scope, Verdict, frame::Resolution};

use super::join::{Consent, SavedAnswer};
use super::{Effect, Pending, Queue, Waiter};
use crate::audit::{Decider, Entry, Proof};
use crate::writes::{Write, WriteId};

/// How many resolutions are kept, to tell a late answer what happened.
const REMEMBERED: usize = 4096;

/// Why a request ends.
pub(super) struct EndReason {
    pub outcome: Outcome,
    pub by: Decider,
    /// What happened, for people and for the agent.
    pub detail: String,
    /// A person's answer, and how it was given.
    pub answer: Option<(Verdict, Consent)>,
    pub signed: Option<(DeviceId, Proof)>,
    /// The agent reported that the call ran.
    pub ran: bool,
}

impl EndReason {
    pub fn unanswered(outcome: Outcome, detail: impl Into<String>) -> Self {
        let by = match outcome {
            Outcome::AnsweredElsewhere => Decider::Local,
            Outcome::Denied => Decider::Policy,
            _ => Decider::None,
        };
        Self { outcome, by, detail: detail.into(), answer: None, signed: None, ran: false }
    }
}

pub(super) enum Commit {
    Request(Box<Pending>, Box<EndReason>),
    /// A call that took no card, with its line.
    Call(Waiter, Response, Box<Entry>),
    /// The rule of a request that was approved for good.
    Rule,
}

impl Queue {
    /// Whether a request has been approved, and may yet turn out to be denied.
    pub(crate) fn is_approving(&self) -> bool {
        self.approving > 0
    }

    /// Ends a call that takes no card.
    pub(super) fn end_call(
        &mut self,
        now: Now,
        waiter: Waiter,
        call: &Call,
        destructive: bool,
        end: EndReason,
    ) {
        let mut line = entry(now, self.new_id(), call, destructive, &end);
        if end.outcome != Outcome::Allowed {
            return self.deny_call(now, waiter, line);
        }
        let response = match (end.by, call.entry_point) {
            // A pause stops sayso's questions. It does not skip the agent's own.
            (Decider::Pause, EntryPoint::Gate) => Response::Defer,
            _ => Response::Allow { reason: end.detail, answers: Vec::new() },
        };
        line.call_key = call.key;
        self.note_release(waiter, &line);
        let id = self.writes.push(now.mono, Write::Line(line.clone().into()));
        self.commits.insert(id, Commit::Call(waiter, response, line.into()));
    }

    fn deny_call(&mut self, now: Now, waiter: Waiter, line: Entry) {
        let counted = Effect::Counted { outcome: line.outcome, by: line.channel, waited: None };
        let response = Response::Deny { reason: line.reason.clone() };
        self.effects.extend([counted, Effect::Decided(waiter, response)]);
        self.writes.keep(now.mono, line);
    }

    /// Ends the request, if it has not ended.
    pub(super) fn end(&mut self, now: Now, id: RequestId, end: EndReason) {
        let Some(pending) = self.pending.remove(&id) else { return };
        self.timers.remove(&(pending.due(), id));
        self.pending_bytes -= pending.bytes();
        if end.outcome != Outcome::Allowed {
            return self.resolve(now, pending, end);
        }
        let line = entry(now, id, &pending.call, pending.request.destructive, &end);
        let line = Entry { call_key: pending.call.key, ..line };
        let write = self.writes.push(now.mono, Write::Line(line.into()));
        self.commits.insert(write, Commit::Request(pending.into(), end.into()));
        self.approving += 1;
    }

    pub(crate) fn on_written(&mut self, now: Now, id: WriteId, result: Result<(), String>) {
        match (self.commits.remove(&id), result) {
            (None, _) | (Some(Commit::Rule), Ok(())) => {}
            (Some(Commit::Rule), Err(why)) => self.effects.push_back(Effect::RuleFailed(why)),
            (Some(Commit::Request(pending, end)), result) => {
                self.approving -= 1;
                let denied = |why| EndReason::unanswered(Outcome::Denied, why);
                self.resolve(now, *pending, result.map_or_else(denied, |()| *end));
            }
            (Some(Commit::Call(waiter, response, line)), Ok(())) => {
                let (outcome, by) = (line.outcome, line.channel);
                self.effects.push_back(Effect::Counted { outcome, by, waited: None });
                self.effects.push_back(Effect::Decided(waiter, response));
            }
            (Some(Commit::Call(waiter, _, line)), Err(reason)) => {
                self.take_release(waiter);
                let (outcome, channel) = (Outcome::Denied, Decider::Policy);
                self.deny_call(
                    now,
                    waiter,
                    Entry { outcome, channel, reason, call_key: None, ..*line },
                );
            }
        }
    }

    fn resolve(&mut self, now: Now, pending: Pending, end: EndReason) {
        let id = pending.request.id;
        let line = entry(now, id, &pending.call, pending.request.destructive, &end);
        // Of two prompts, either may carry the answer to the agent.
        let needed = pending.waiters.iter().find(|(_, entry_point)| !entry_point.is_prompt());
        let only = if let [only] = &pending.waiters[..] { Some(only) } else { None };
        match (end.outcome, needed.or(only)) {
            (Outcome::Allowed, Some((waiter, _))) => self.note_release(*waiter, &line),
            (Outcome::Allowed, None) => {}
            _ => self.writes.keep(now.mono, line.clone()),
        }

        let EndReason { outcome, by, detail, answer, signed, ran } = end;
        let approval = if outcome == Outcome::Allowed { answer } else { None };
        if let (Some((verdict, _)), Some(text)) = (&approval, pending.details.rule.clone())
            && verdict.is_always()
        {
            let note =
                format!("request {id} was {detail}, with a rule: {}", pending.request.summary());
            self.commits
                .insert(self.writes.push(now.mono, Write::Rules { text, note }), Commit::Rule);
        }
        let response = match &approval {
            Some((verdict, _)) => {
                Response::Allow { reason: detail.clone(), answers: verdict.answers.clone() }
            }
            None => Response::Deny { reason: detail.clone() },
        };
        let settled_by_agent = matches!(outcome, Outcome::AnsweredElsewhere | Outcome::Cancelled);
        for (waiter, entry_point) in &pending.waiters {
            self.waiting.remove(waiter);
            let defers = settled_by_agent && entry_point.is_prompt();
            let response = if defers { Response::Defer } else { response.clone() };
            self.effects.push_back(Effect::Decided(*waiter, response));
        }
        let waited = Some(now.mono - pending.opened);
        self.effects.push_back(Effect::Counted { outcome, by, waited });
        let (digest, device) = (pending.digest, signed.map(|(id, _)| id));
        let resolution = Resolution { id, digest, outcome, device, detail, ran };
        self.publish(resolution, pending.is_for_devices());

        let raced = approval.is_none() && pending.is_only_a_prompt();
        let shown = (pending.request.destructive, pending.details.loses.clone());
        let Pending { call, trace, exact, family, .. } = pending;
        let granted = match approval.as_ref().map(|(verdict, _)| verdict.scope) {
            None | Some(Scope::Once) => None,
            Some(Scope::Exact) => exact,
            Some(Scope::Session) => family,
        };
        let consent = approval.map(|(_, consent)| consent);
        if let Some((granted, consent)) = granted.zip(consent) {
            self.grants.add(&call, granted, consent);
        }
        if !settled_by_agent && !matches!(call.entry_point, EntryPoint::Gateway | EntryPoint::Ask) {
            let raced = raced.then(|| (line.follow_up(), digest).into());
            self.recent.issue(SavedAnswer {
                trace,
                response,
                consent,
                issued: now.mono,
                shown,
                raced,
            });
        }
    }

    pub(super) fn publish(&mut self, resolution: Resolution, on_devices: bool) {
        if self.ended.len() == REMEMBERED {
            self.ended.pop_front();
        }
        self.ended.push_back(resolution.clone());
        self.effects.push_back(Effect::Ended { resolution, on_devices });
    }
}

pub(super) fn entry(
    now: Now,
    id: RequestId,
    call: &Call,
    destructive: bool,
    end: &EndReason,
) -> Entry {
    let (device, signature) = end.signed.clone().unzip();
    Entry {
        time: timestamp(now.wall),
        id,
        alias: call.alias.clone(),
        tool: call.tool.clone(),
        outcome: end.outcome,
        channel: end.by,
        observed: end.by != Decider::Client && end.outcome != Outcome::AnsweredElsewhere,
        reason: end.detail.clone(),
        scope: end.answer.as_ref().map_or(Scope::Once, |(verdict, _)| verdict.scope),
        destructive,
        mcp: call.class.is_mcp(),
        ran: end.ran,
        session: call.session.clone(),
        cwd: call.cwd.clone(),
        project: call.folder().filter(|it| Some(*it) != call.cwd.as_deref()).map(Into::into),
        entry_point: Some(call.entry_point),
        kind: call.kind,
        args: call.args.clone(),
        masked: call.lossy,
        device,
        signature,
        message_signature: None,
        call_key: None,
    }
}
