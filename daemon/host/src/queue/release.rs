//! An approval is logged before it is released, so the log must also say when it never got out.

use sayso_control::{Action, Call, agent::Response, time::Now, time::timestamp};
use sayso_policy::Evaluation;
use sayso_proto::{Channel, KeyRole, Kind, Outcome};

use super::join::{Consent, SavedAnswer, Trace};
use super::{Queue, Waiter};
use crate::audit::{Decider, Entry};

/// An answer is written to its caller within moments, so only the latest can be under way.
const UNDER_WAY: usize = 256;

impl Queue {
    pub(super) fn note_release(&mut self, waiter: Waiter, line: &Entry) {
        if self.released.len() == UNDER_WAY {
            self.released.pop_front();
        }
        self.released.push_back((waiter, line.follow_up()));
    }

    pub(super) fn take_release(&mut self, waiter: Waiter) -> Option<Entry> {
        let at = self.released.iter().rposition(|(own, _)| *own == waiter)?;
        self.released.remove(at).map(|(_, line)| line)
    }

    /// The caller did not get its response.
    pub(crate) fn undelivered(&mut self, now: Now, waiter: Waiter) {
        if let Some(line) = self.take_release(waiter) {
            self.retract(now, line, "its caller had stopped waiting");
        }
    }

    /// The response to a call that the last daemon had logged as allowed when it died, if that stands.
    pub(super) fn resume(
        &mut self,
        now: Now,
        trace: &Trace,
        call: &Call,
        evaluation: &Evaluation,
    ) -> Option<Response> {
        let line = self.allowed.remove(&call.key?)?;
        let by_approval_key =
            line.signature.as_ref().is_some_and(|it| it.verdict.key == KeyRole::Approval);
        let consent = [Channel::Device, Channel::Local, Channel::Elicitation, Channel::Client]
            .into_iter()
            .find(|channel| Decider::from(*channel) == line.channel)
            .map(|channel| Consent { channel, by_approval_key });
        // The key is the caller's word.
        let is_same = (&line.alias, &line.tool) == (&call.alias, &call.tool)
            && (line.masked || line.args.fingerprint() == call.args.fingerprint());
        let stands = match consent {
            _ if !is_same
                || evaluation.action == Action::Deny
                || call.timeout.is_some_and(|left| left.is_zero()) =>
            {
                false
            }
            None => line.channel == Decider::Policy && line.reason == evaluation.reason,
            Some(consent) => {
                consent.satisfies(call, evaluation)
                    && !(self.has_revoked && consent.is_from_a_device())
                    // The log may not hold the answers whole.
                    && call.kind != Kind::Questions
            }
        };
        if !stands {
            self.retract(now, line.follow_up(), "the daemon died first");
            return None;
        }
        let response = Response::Allow { reason: line.reason.clone(), answers: Vec::new() };
        if consent.is_some() && !line.masked {
            let (mut trace, response) = (trace.clone(), response.clone());
            trace.is_resumed = true;
            self.recent.issue(SavedAnswer {
                trace,
                response,
                consent,
                issued: now.mono,
                shown: (line.destructive, Vec::new()),
                raced: None,
            });
        }
        Some(response)
    }

    fn retract(&mut self, now: Now, line: Entry, why: &str) {
        self.writes.keep(
            now.mono,
            Entry {
                time: timestamp(now.wall),
                outcome: Outcome::Cancelled,
                channel: Decider::None,
                reason: format!("the call was allowed, but not released: {why}"),
                ..line
            },
        );
    }
}
