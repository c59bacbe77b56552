//! An answer or a reply on its way out. The core says what to sign and with which key, and goes on working
//! while the person looks at a biometric prompt.

use std::sync::Arc;

use sayso_proto::session::{Instruction, SignedInstruction};
use sayso_proto::{Details, KeyRole, Pin, Signature, SignedVerdict, Verdict};

use crate::state::not_paired;
use crate::{CardKey, CardState, Core, DeviceError, Now, Pending, host::Host, inbox::Card};

/// Sign `statement` with that key of `alias`, and pass both to [`Core::send_signed`].
/// Dropping it sends nothing, and leaves the card as it was.
#[derive(Debug, Clone)]
pub struct Signing {
    pub alias: String,
    pub key: KeyRole,
    pub statement: Vec<u8>,
    /// One line that says what is being signed.
    pub summary: String,
    pub(crate) subject: Subject,
}

#[derive(Debug, Clone)]
pub(crate) enum Subject {
    Verdict(Pending, Verdict),
    Instruction(Pin, Instruction),
}

impl Core {
    /// Whoever calls this sees to it that the request has been read. An app goes through
    /// [`crate::Confirm`].
    pub fn answer(&self, pending: &Pending, verdict: Verdict) -> Result<Signing, DeviceError> {
        let waiting = self.card(pending).filter(|(_, card)| card.state == CardState::Waiting);
        let (host, card) = waiting.ok_or(DeviceError::NotWaiting)?;
        verdict.fits(&pending.request).map_err(|reason| DeviceError::Invalid { reason })?;
        if verdict.is_always() && card.details.rule.is_none() {
            return Err(DeviceError::Invalid {
                reason: "no rule is on offer for this call".into(),
            });
        }
        let key = match verdict.decision {
            sayso_proto::Decision::Allow if host.pairing.passkey => KeyRole::Approval,
            _ => verdict.key_for(&pending.request),
        };
        Ok(Signing {
            alias: host.pairing.alias.clone(),
            key,
            statement: verdict.statement(pending.host, pending.request.id, pending.digest),
            summary: card.summary.clone(),
            subject: Subject::Verdict(pending.clone(), verdict),
        })
    }

    /// A verdict is sent only if the very request that it signs is still waiting.
    pub fn send_signed(
        &mut self,
        Signing { key, subject, .. }: Signing,
        signature: Signature,
        now: Now,
    ) -> Result<(), DeviceError> {
        let sent = match subject {
            Subject::Verdict(Pending { host, digest, request }, verdict) => {
                let (host, _) = self.host_mut(host).ok_or(DeviceError::NotWaiting)?;
                let signed = SignedVerdict { id: request.id, digest, verdict, key, signature };
                host.inbox.answer(signed, now.mono)
            }
            Subject::Instruction(host, instruction) => {
                let (host, out) = self.host_mut(host).ok_or_else(not_paired)?;
                host.send_instruction(SignedInstruction { instruction, signature }, now, out);
                Ok(())
            }
        };
        self.out.changed = true;
        self.settle(now);
        sent
    }

    /// The request that a card showed, open or lately ended.
    pub fn request(&self, key: &CardKey) -> Result<Pending, DeviceError> {
        let find = || {
            let pin = key.host.parse().ok()?;
            let card = self.host(pin)?.inbox.card(key.id.parse().ok()?)?;
            (key.digest.parse() == Ok(card.digest)).then(|| Pending::of(pin, card))
        };
        find().ok_or(DeviceError::NotWaiting)
    }

    /// What else the request's signed bytes say. Empty once its card is gone.
    pub fn details(&self, pending: &Pending) -> Arc<Details> {
        self.card(pending).map(|(_, card)| card.details.clone()).unwrap_or_default()
    }

    /// The card for exactly this request, open or lately ended.
    pub(crate) fn card(&self, pending: &Pending) -> Option<(&Host, &Card)> {
        let host = self.host(pending.host)?;
        let card = host.inbox.card(pending.request.id)?;
        (card.digest == pending.digest).then_some((host, card))
    }
}
