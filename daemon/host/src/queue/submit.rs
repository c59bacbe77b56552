//! A call comes in. In order: policy's own allow, deny or defer; an answer that this very call
//! already has; a grant; a pause; the agent's own dialog; a card that is already up; a new card.
//! Once the gate has asked about a call, neither a rule nor a grant allows it.

use rand::RngExt;
use sayso_control::time::{Now, millis};
use sayso_control::{Action, Call, EntryPoint, agent::Response};
use sayso_policy::{Basis, Evaluation, Grantable};
use sayso_proto::{Channel, GrantTerms, Kind, Outcome, Request, RequestId, Scope, Secret, Verdict};

use super::end::{EndReason, entry};
use super::join::{self, Consent, Trace, needs_approval_key};
use super::reports::CALLER_LEFT;
use super::{Effect, MAX_PENDING, MAX_PENDING_BYTES, Pending, Queue, Submission, Waiter, pending};
use crate::{Write, activity::Activity, audit::Decider};

/// What becomes of a call that has just come in.
enum Next {
    Respond(Response),
    End(Box<EndReason>),
    Hold,
}

impl Queue {
    pub(crate) fn submit(&mut self, now: Now, submission: Submission) {
        let Submission { waiter, mut call, evaluation, basis, room } = submission;
        self.tick(now);
        self.withdraw(now, waiter, false);
        self.take_release(waiter);
        let mut trace = Trace::of(&call);
        self.recent.arrive(&mut trace, call.entry_point);
        if call.entry_point.is_prompt() {
            call.asked = self.gated.question_for(&trace, call.entry_point).or(call.asked);
        }
        let evaluation = evaluation.after(call.asked.as_ref());
        let next = match self.resume(now, &trace, &call, &evaluation) {
            Some(response) => Next::Respond(response),
            None => self.settle(now, &trace, &call, &evaluation, room),
        };
        let (passes, asked) = match &next {
            Next::Respond(Response::Deny { .. }) | Next::Hold => (false, None),
            Next::Respond(Response::Ask { .. }) => (true, Some(evaluation.asked())),
            Next::Respond(_) => (true, None),
            Next::End(end) => (end.outcome == Outcome::Allowed, None),
        };
        let is_at_gate = call.entry_point == EntryPoint::Gate;
        if passes && is_at_gate && call.dialog {
            self.gated.pass(trace.clone(), &call, asked);
        }
        if is_at_gate
            && let Next::Respond(response @ (Response::Defer | Response::Ask { .. })) = &next
        {
            let asked = (*response != Response::Defer).then(|| evaluation.reason.clone());
            let (time, call) = (now.wall, call.clone().into());
            self.effects.push_back(Effect::Activity(Activity::Passed { time, call, asked }));
        }
        match (next, waiter) {
            (Next::Respond(Response::Defer), Waiter::Agent(peer, tag)) if is_at_gate => {
                return self.effects.push_back(Effect::Deferred(peer, tag));
            }
            (Next::Respond(response), _) => {
                return self.effects.push_back(Effect::Decided(waiter, response));
            }
            (Next::End(end), _) => {
                return self.end_call(now, waiter, &call, evaluation.destructive, *end);
            }
            (Next::Hold, _) => {}
        }

        // No dialog shows while a gate holds the call.
        call.dialog &= call.entry_point.is_prompt();
        let entry_point = call.entry_point;
        let id = match self.card_for(&trace, &call, &evaluation) {
            Some(id) => self.join(now, id, trace, call, basis),
            None => self.open(now, waiter, trace, call, evaluation, basis),
        };
        if let Some(pending) = self.pending.get_mut(&id) {
            pending.waiters.push((waiter, entry_point));
            self.waiting.insert(waiter, id);
        }
        self.ask_next(now, id);
        self.tick(now);
    }

    /// After a change of policy, denies each request that could not now be put as it stands.
    pub(crate) fn reconsider(&mut self, now: Now, evaluate: impl Fn(&Call, &Basis) -> Evaluation) {
        self.tick(now);
        for id in self.ids(|pending| matches!(pending.opener, Waiter::Agent(..))) {
            let Pending { call, basis, joined, consent, request, .. } = &self.pending[&id];
            let objection = |(call, basis): (&Call, &Basis)| {
                let evaluation = evaluate(call, basis).after(call.asked.as_ref());
                let by_approval_key = request.needs_approval_key;
                let enough = |&channel: &Channel| {
                    Consent { channel, by_approval_key }.satisfies(call, &evaluation)
                };
                match evaluation.action {
                    Action::Deny => Some(evaluation.reason),
                    _ if consent.iter().all(enough) => None,
                    _ => Some("fewer may now approve it, so ask again".into()),
                }
            };
            let joined = joined.iter().map(|(call, basis)| (call, basis));
            let Some(why) = [(call, basis)].into_iter().chain(joined).find_map(objection) else {
                continue;
            };
            let detail = format!("the policy changed while it waited: {why}");
            self.end(now, id, EndReason::unanswered(Outcome::Denied, detail));
        }
    }

    fn settle(
        &mut self,
        now: Now,
        trace: &Trace,
        call: &Call,
        evaluation: &Evaluation,
        room: Result<(), String>,
    ) -> Next {
        let reason = || evaluation.reason.clone();
        let (outcome, by, detail) = match evaluation.action {
            Action::Deny => (Outcome::Denied, Decider::Policy, reason()),
            Action::Defer if call.entry_point == EntryPoint::Gate => {
                return Next::Respond(Response::Defer);
            }
            _ if call.timeout.is_some_and(|left| left.is_zero()) => {
                (Outcome::Cancelled, Decider::None, CALLER_LEFT.into())
            }
            Action::Allow => (Outcome::Allowed, Decider::Policy, reason()),
            Action::Defer if !call.entry_point.is_prompt() => {
                (Outcome::Allowed, Decider::Policy, reason())
            }
            Action::Defer | Action::Prompt => {
                if let Some(response) = self.recent.redeem(now.mono, trace, call, evaluation) {
                    return Next::Respond(response);
                }
                let local = evaluation.consent.contains(&Channel::Local);
                let paused = local && self.is_paused(now, call);
                let in_dialog = call.dialog && local && evaluation.action == Action::Prompt;
                let full = self.pending.len() >= MAX_PENDING
                    || self.pending_bytes + call.args.get().len() > MAX_PENDING_BYTES;
                match self.grants.covering(call, evaluation) {
                    Some(grant) if call.asked.is_none() => {
                        (Outcome::Allowed, Decider::Grant, format!("granted: {}", grant.terms))
                    }
                    _ if evaluation.is_left_to_agent
                        || (paused && call.entry_point.is_prompt()) =>
                    {
                        return Next::Respond(Response::Defer);
                    }
                    _ if paused => {
                        (Outcome::Allowed, Decider::Pause, format!("sayso is paused; {}", reason()))
                    }
                    // A Yes in the agent's own dialog releases the call, logged or not.
                    _ if in_dialog && let Err(why) = room => {
                        (Outcome::Denied, Decider::Policy, why)
                    }
                    _ if in_dialog && call.entry_point == EntryPoint::Gate => {
                        let sentences =
                            [&evaluation.reason].into_iter().chain(&evaluation.details.loses);
                        let reason = Vec::from_iter(sentences.map(String::as_str)).join(". ");
                        return Next::Respond(Response::Ask { reason });
                    }
                    _ if full => {
                        let megabytes = MAX_PENDING_BYTES >> 20;
                        let limit = format!(
                            "the limit of {MAX_PENDING} waiting requests, or {megabytes} MiB of them, is reached: see `sayso pending`"
                        );
                        (Outcome::Denied, Decider::Policy, limit)
                    }
                    _ => return Next::Hold,
                }
            }
        };

        Next::End(EndReason { by, ..EndReason::unanswered(outcome, detail) }.into())
    }

    /// The card that is up for this very call, if any yes to it would also do for this entry point.
    fn card_for(&self, trace: &Trace, call: &Call, evaluation: &Evaluation) -> Option<RequestId> {
        let fits = |pending: &Pending| {
            let by_approval_key = pending.request.needs_approval_key;
            let enough = |&channel: &Channel| {
                Consent { channel, by_approval_key }.satisfies(call, evaluation)
            };
            pending.trace.continues_as(trace, call.entry_point)
                && pending.is_only_a_prompt()
                && pending.consent.iter().all(enough)
        };
        join::can_follow(call.entry_point).then(|| self.ids(fits).first().copied())?
    }

    fn join(
        &mut self,
        now: Now,
        id: RequestId,
        trace: Trace,
        call: Call,
        basis: Basis,
    ) -> RequestId {
        self.retime(id, |pending, settings| {
            pending.trace.entry_points.push(call.entry_point);
            pending.trace.tool_use_id = pending.trace.tool_use_id.take().or(trace.tool_use_id);
            // The call has got as far as the gateway, so the agent's dialog is gone.
            if call.entry_point == EntryPoint::Gateway {
                pending.deadline =
                    pending.deadline.min(now.mono + pending::times(&call, settings).0);
                pending.alert_at = pending.alert_at.min(now.mono);
                (pending.call.dialog, pending.call.offers) = (false, call.offers.clone());
            }
            // Equal arguments are kept once.
            pending.joined.push((Call { args: pending.call.args.clone(), ..call }, basis));
        });
        id
    }

    fn open(
        &mut self,
        now: Now,
        opener: Waiter,
        trace: Trace,
        call: Call,
        evaluation: Evaluation,
        basis: Basis,
    ) -> RequestId {
        let id = self.new_id();
        let (wait, quiet) = pending::times(&call, &self.settings);
        let needs_approval_key = needs_approval_key(&call, &evaluation);
        let Evaluation {
            action, reason, destructive, marks, consent, exact, family, details, ..
        } = evaluation;
        let terms = |offer: &Option<Grantable>| offer.as_ref().map(|it| it.terms.clone());
        let reason = match (action, call.kind) {
            (Action::Defer, Kind::Questions) => "the agent has a question".into(),
            (Action::Defer, Kind::Plan) => "the agent wants to go ahead with its plan".into(),
            (Action::Defer, _) if !destructive => "the agent asks for permission".into(),
            _ => reason,
        };
        let request = Request {
            id,
            nonce: Secret(self.random.random()),
            host: self.settings.host.clone(),
            alias: call.alias.clone(),
            tool: call.tool.clone(),
            kind: call.kind,
            cwd: call.cwd.clone(),
            reason: call.caveat.iter().fold(reason, |reason, more| format!("{reason}; {more}")),
            destructive,
            needs_approval_key,
            lossy: call.lossy,
            marks,
            grants: GrantTerms { exact: terms(&exact), session: terms(&family) },
            expires_at: now.unix_ms().saturating_add(millis(wait)),
            args: call.args.clone(),
        };
        let died = EndReason::unanswered(Outcome::Cancelled, "the daemon died while it waited");
        let died = entry(now, id, &call, destructive, &died);
        self.writes.push(now.mono, Write::OpenRequest(died.into()));
        let sealed = request.seal_with(&details);
        self.opened += 1;
        let pending = Pending {
            digest: sealed.digest(),
            request,
            details,
            sealed,
            consent,
            received: false,
            opened: now.mono,
            alert_at: now.mono + quiet,
            alerted: false,
            number: self.opened,
            deadline: now.mono + wait,
            unseen_deadline: None,
            opener,
            call,
            basis,
            joined: Vec::new(),
            trace,
            waiters: Vec::new(),
            asking: Channel::Local,
            exact,
            family,
        };
        self.pending_bytes += pending.bytes();
        self.pending.insert(id, pending);
        id
    }

    /// Nobody sees the dialogs of `harness` any more: their requests alert, and the timeout starts.
    pub(crate) fn on_detached(&mut self, now: Now, harness: &str) {
        for id in self.ids(|it| it.call.dialog && it.harness() == Some(harness)) {
            self.change(now, id, |pending, settings| {
                pending.call.dialog = false;
                let (wait, _) = pending::times(&pending.call, settings);
                pending.deadline = pending.deadline.min(now.mono + wait);
                pending.alert_at = pending.alert_at.min(now.mono);
                pending.limit_if_unseen(now, settings);
            });
        }
        self.tick(now);
    }

    pub(crate) fn withdraw_forms(&mut self, now: Now, harness: &str) {
        for id in self.ids(|it| it.asking == Channel::Elicitation && it.harness() == Some(harness))
        {
            self.retime(id, |it, _| it.call.offers.retain(|own| *own != Channel::Elicitation));
            self.ask_next(now, id);
        }
    }

    /// The channel that would be asked first about `call`.
    pub(crate) fn first_to_ask(&self, call: &Call, consent: &[Channel]) -> Option<Channel> {
        pending::first_available(consent, &call.offers, self.settings.device_paired)
    }

    /// Puts the request to the first channel that is available.
    pub(super) fn ask_next(&mut self, now: Now, id: RequestId) {
        let Some(pending) = self.pending.get(&id) else { return };
        match pending.first_available(&self.settings) {
            None => {
                let why = pending::why_none_available(&pending.consent, &self.settings);
                self.end(now, id, EndReason::unanswered(Outcome::Denied, why));
            }
            Some(Channel::Client) => {
                let assumed = "by the client's own prompt, which sayso cannot see";
                self.end(
                    now,
                    id,
                    EndReason::answered(Verdict::allow(Scope::Once), Channel::Client, assumed),
                );
            }
            Some(channel) => self.change(now, id, |pending, settings| {
                pending.asking = channel;
                pending.limit_if_unseen(now, settings);
            }),
        }
    }
}
