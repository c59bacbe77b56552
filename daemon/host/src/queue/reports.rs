//! The agent moves on: a caller leaves, or a hook says what has happened.
//!
//! A Yes in the agent's own dialog sends no signal, so it is learnt from what follows.

use sayso_control::agent::{Progress, Report, Tag};
use sayso_control::{EntryPoint, time::Now, time::timestamp};
use sayso_proto::{Digest, Outcome, frame::Resolution};

use super::{Effect, Pending, Queue, Waiter, end::EndReason, join::Trace};
use crate::audit::{Decider, Entry};
use crate::{ClientId, Peer};

const IN_DIALOG: &str = "answered in the agent's own dialog";
pub(super) const CALLER_LEFT: &str = "the caller stopped waiting";

impl Queue {
    /// The caller no longer waits; `answered` if that is because its own dialog was.
    pub(crate) fn withdraw(&mut self, now: Now, waiter: Waiter, answered: bool) {
        let Some(id) = self.waiting.remove(&waiter) else { return };
        let Some(pending) = self.pending.get_mut(&id) else { return };
        let left = pending.waiters.extract_if(.., |(own, _)| *own == waiter).last();
        let still_wanted = match left {
            Some((_, EntryPoint::Channel)) => !pending.waiters.is_empty(),
            _ => !pending.is_only_a_prompt(),
        };
        if !still_wanted {
            let end = match answered {
                true => EndReason::unanswered(Outcome::AnsweredElsewhere, IN_DIALOG),
                false => EndReason::unanswered(Outcome::Cancelled, CALLER_LEFT),
            };
            self.end(now, id, end);
        }
    }

    pub(crate) fn disconnect(&mut self, now: Now, client: ClientId) {
        let from = self.waiting.range(Waiter::Agent(Peer { client, process: None }, Tag(0))..);
        let is_own =
            |waiter: &Waiter| matches!(waiter, Waiter::Agent(it, _) if it.client == client);
        let own = Vec::from_iter(from.map(|(waiter, _)| *waiter).take_while(is_own));
        for waiter in own.into_iter().chain([Waiter::Ping(client)]) {
            self.withdraw(now, waiter, false);
        }
    }

    /// Ends every request, and answers none: their callers will submit to the next daemon.
    pub(crate) fn close(&mut self, now: Now) {
        for id in self.ids(|_| true) {
            self.end(now, id, EndReason::unanswered(Outcome::Cancelled, "the daemon stopped"));
        }
        self.effects.retain(|effect| !matches!(effect, Effect::Decided(..)));
    }

    pub(crate) fn report(&mut self, now: Now, report: &Report) {
        self.tick(now);
        let session = report.session.as_str();
        let in_session = |pending: &Pending| pending.call.session.as_deref() == Some(session);
        match &report.event {
            Progress::Ran { tool_use_id, identity } => {
                let is_it =
                    |trace: &Trace| trace.ran_as(session, tool_use_id.as_deref(), *identity);
                self.gated.forget(is_it);
                self.ran(now, is_it);
            }
            Progress::Stopped => {
                self.gated.end_turn(session);
                // A subagent can go on in the background, with its dialog still up.
                let over = |it: &Pending| {
                    in_session(it) && it.is_only_a_prompt() && it.call.subagent.is_none()
                };
                for id in self.ids(over) {
                    self.end(now, id, EndReason::unanswered(Outcome::AnsweredElsewhere, IN_DIALOG));
                }
            }
            Progress::SessionEnded => {
                for id in self.ids(in_session) {
                    self.end(
                        now,
                        id,
                        EndReason::unanswered(Outcome::Cancelled, "the agent's session ended"),
                    );
                }
                self.revoke_grants(|grant| grant.session == session);
                self.recent.forget(session);
                self.gated.forget(|trace| trace.session.as_deref() == Some(session));
            }
            Progress::Started | Progress::Instructed | Progress::Blocked | Progress::Idle => {}
        }
    }

    fn ran(&mut self, now: Now, is_it: impl Fn(&Trace) -> bool) {
        let saved = self.recent.finish(&is_it);
        if let Some((denial, digest)) = saved.as_ref().and_then(|saved| saved.raced.as_deref()) {
            return self.ran_although_denied(now, denial, *digest);
        }
        // A call that had its answer from sayso leaves a twin's card alone.
        let open = self.ids(|pending| pending.is_only_a_prompt() && is_it(&pending.trace));
        if let (None, Some(id)) = (saved, open.first()) {
            self.end(
                now,
                *id,
                EndReason {
                    ran: true,
                    ..EndReason::unanswered(Outcome::AnsweredElsewhere, IN_DIALOG)
                },
            );
        }
    }

    fn ran_although_denied(&mut self, now: Now, denial: &Entry, digest: Digest) {
        let detail = format!(
            "the call ran: it had been approved in the agent's own dialog, so this came too late: {}",
            denial.reason
        );
        let outcome = Outcome::AnsweredElsewhere;
        self.writes.keep(
            now.mono,
            Entry {
                time: timestamp(now.wall),
                outcome,
                channel: Decider::Local,
                observed: false,
                reason: detail.clone(),
                ran: true,
                ..denial.clone()
            },
        );
        let id = denial.id;
        self.publish(Resolution { id, digest, outcome, device: None, detail, ran: true }, true);
    }
}
