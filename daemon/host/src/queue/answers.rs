//! A person answers: on a device, on the host, or in the MCP client's form.

use sayso_control::{EntryPoint, time::Now};
use sayso_proto::frame::{Refusal, RefusalCode};
use sayso_proto::{
    Channel, Decision, Digest, KeyRole, Outcome, RequestId, Scope, SignedVerdict, Verdict,
};

use super::{Pending, Queue, Waiter, end::EndReason, join::Consent};
use crate::{Device, audit::Proof};

impl EndReason {
    /// `place` completes "approved" or "denied".
    pub(super) fn answered(verdict: Verdict, channel: Channel, place: &str) -> Self {
        let (outcome, detail) = match (verdict.decision, verdict.reason.trim()) {
            (Decision::Allow, _) => (Outcome::Allowed, format!("approved {place}")),
            (Decision::Deny, "") => (Outcome::Denied, format!("denied {place}")),
            (Decision::Deny, reason) => (Outcome::Denied, format!("denied {place}: {reason}")),
        };
        let answer = Some((verdict, Consent { channel, by_approval_key: false }));
        Self { by: channel.into(), answer, ..Self::unanswered(outcome, detail) }
    }
}

impl Queue {
    pub(crate) fn answer_from_device(
        &mut self,
        now: Now,
        device: &Device,
        signed: SignedVerdict,
    ) -> Result<(), Refusal> {
        self.tick(now);
        let (id, host) = (signed.id, self.settings.pin);
        let refuse = |code, reason: &str| Err(Refusal::of(id, code, reason));
        let pending = self.open_request(id, Some(signed.digest))?;
        let keys = device.keys();
        let public_key = keys.of(signed.key);
        if let Err(why) = keys.verify(&signed, host) {
            return refuse(RefusalCode::BadSignature, &why);
        }
        let channel = device.channel();
        if channel == Channel::Device && !pending.is_for_devices() {
            return refuse(
                RefusalCode::ChannelNotListed,
                "this request's rule does not let a device answer",
            );
        }
        let allow = signed.verdict.decision == Decision::Allow;
        if channel == Channel::Local && allow && !pending.takes_local_browser(&self.settings) {
            return refuse(
                RefusalCode::ChannelNotListed,
                "a browser on the host itself cannot approve this request, as its rule leaves out \
                 `local`: approve it on a phone",
            );
        }
        if keys.lacks_passkey(&signed) {
            return refuse(
                RefusalCode::NeedsApprovalKey,
                "a browser's approval must be signed with its passkey, not the link key",
            );
        }
        let by_approval_key = signed.key == KeyRole::Approval;
        if signed.verdict.key_for(&pending.request) == KeyRole::Approval && !by_approval_key {
            return refuse(
                RefusalCode::NeedsApprovalKey,
                "this approval must be signed with the approval key, not the link key",
            );
        }
        fits(&signed.verdict, pending)
            .map_err(|why| Refusal::of(id, RefusalCode::BadVerdict, why))?;

        let request_head = pending.sealed.head(&pending.request.args).map(str::to_owned);
        let mut end =
            EndReason::answered(signed.verdict.clone(), channel, &format!("on {}", device.name));
        if let Some((_, consent)) = &mut end.answer {
            consent.by_approval_key = by_approval_key;
        }
        end.signed = Some((
            device.id(),
            Proof { host, public_key, verdict: signed, request_head, masked: false },
        ));
        self.end(now, id, end);
        Ok(())
    }

    /// Anybody on the host may deny. An approval needs `local` among the request's channels.
    pub(crate) fn answer_on_host(
        &mut self,
        now: Now,
        id: RequestId,
        digest: Option<Digest>,
        verdict: Verdict,
    ) -> Result<(), Refusal> {
        self.tick(now);
        let pending = self.open_request(id, digest)?;
        if verdict.decision == Decision::Allow && !pending.consent.contains(&Channel::Local) {
            let listed: Vec<_> = pending.consent.iter().map(|channel| channel.as_str()).collect();
            let reason = format!(
                "request {id} cannot be approved on the host, where an agent could do so too: its consent is {listed:?}{}",
                if pending.is_for_devices() { ". Approve it on a paired device" } else { "" }
            );
            return Err(Refusal::of(id, RefusalCode::ChannelNotListed, reason));
        }
        let verdict = fitted(verdict, pending)
            .map_err(|why| Refusal::of(id, RefusalCode::BadVerdict, why))?;
        self.end(now, id, EndReason::answered(verdict, Channel::Local, "on the host"));
        Ok(())
    }

    /// Only the caller that was told to show a form can say what it said.
    pub(crate) fn answer_from_form(&mut self, now: Now, waiter: Waiter, verdict: Option<Verdict>) {
        self.tick(now);
        let pending = self.waiting.get(&waiter).and_then(|id| self.pending.get_mut(id));
        let asked = |it: &&mut Pending| {
            it.asking == Channel::Elicitation && it.waiters.contains(&(waiter, EntryPoint::Gateway))
        };
        let Some(pending) = pending.filter(asked) else { return };
        let id = pending.request.id;
        match verdict.filter(|it| !it.is_always()).and_then(|verdict| fitted(verdict, pending).ok())
        {
            Some(verdict) => self.end(
                now,
                id,
                EndReason::answered(verdict, Channel::Elicitation, "in the client's form"),
            ),
            None => {
                pending.call.offers.retain(|channel| *channel != Channel::Elicitation);
                self.ask_next(now, id);
            }
        }
    }

    /// Notes a device's receipt, and gives the request if that is its first.
    pub(crate) fn receive_first(&mut self, id: RequestId) -> Option<&Pending> {
        let pending = self.pending.get_mut(&id).filter(|pending| !pending.received)?;
        pending.received = true;
        Some(pending)
    }

    fn open_request(&self, id: RequestId, digest: Option<Digest>) -> Result<&Pending, Refusal> {
        let (code, reason) = match self.pending.get(&id) {
            Some(pending) if digest.is_none_or(|digest| digest == pending.digest) => {
                return Ok(pending);
            }
            Some(_) => (
                RefusalCode::WrongDigest,
                format!("the answer is for other bytes than request {id} has"),
            ),
            None => match self.resolution(id) {
                Some(ended) => (
                    RefusalCode::AlreadyEnded,
                    format!("request {id} has already ended ({}): {}", ended.outcome, ended.detail),
                ),
                None => (
                    RefusalCode::UnknownRequest,
                    format!("no request {id} is waiting: see `sayso pending`"),
                ),
            },
        };
        Err(Refusal::of(id, code, reason))
    }
}

/// "For this session" is the exact grant where no wider one is on offer.
fn fitted(mut verdict: Verdict, pending: &Pending) -> Result<Verdict, String> {
    if verdict.scope == Scope::Session && pending.family.is_none() {
        verdict.scope = Scope::Exact;
    }
    fits(&verdict, pending).map(|()| verdict)
}

fn fits(verdict: &Verdict, pending: &Pending) -> Result<(), String> {
    if verdict.is_always() && pending.details.rule.is_none() {
        return Err("no rule is on offer for this call".into());
    }
    verdict.fits(&pending.request)
}
