//! A person's messages to a session. Each stays in the conversation, and ends as sent or failed.

use rand::RngExt;
use sayso_proto::frame::{Message, Refusal, RefusalCode};
use sayso_proto::preview::one_line;
use sayso_proto::session::{Delivery, Instruction, MessageStatus, SignedInstruction, check_text};
use sayso_proto::{AnyFrame, Frame, KeyRole, Secret, limits};

use crate::effect::Outbox;
use crate::inbox::{RESEND_WINDOW, sentence};
use crate::signing::Subject;
use crate::state::{not_paired, pin_of};
use crate::{Core, DeliveryState, DeviceError, Event, MessageState, Now, Signing, host::Host};

const SUMMARY_CHARS: usize = 200;

impl Core {
    /// Gives the message's id, and what must be signed before it leaves. To a host of an earlier
    /// release it leaves at once, unsigned.
    pub fn reply(
        &mut self,
        host: &str,
        session: &str,
        text: &str,
        now: Now,
    ) -> Result<(String, Option<Signing>), DeviceError> {
        let text = text.replace("\r\n", "\n");
        check_text(&text).map_err(|reason| DeviceError::Invalid { reason })?;
        let (host, out) = self.host_mut(pin_of(host)?).ok_or_else(not_paired)?;
        let Some(nonce) = host.sessions.nonce else {
            return Ok((host.send_unsigned(session, text, now, out)?, None));
        };
        // Nobody should be asked for a fingerprint for a message that cannot go.
        if let Some(status) = host.sessions.status(session).filter(|it| it.reply.is_none()) {
            return Err(DeviceError::Invalid { reason: sentence(&status.reply_note) });
        }
        let name = host.sessions.name_of(session).unwrap_or_else(|| "a session".into());
        let (id, session) = (Secret(out.rng.random()), host.sessions.own_id(session));
        let instruction = Instruction { id, nonce, session, text };
        let signing = Signing {
            alias: host.pairing.alias.clone(),
            key: KeyRole::Approval,
            statement: instruction.statement(host.pairing.pin),
            summary: format!("Tell {name}: {}", one_line(&instruction.text, SUMMARY_CHARS)),
            subject: Subject::Instruction(host.pairing.pin, instruction),
        };
        Ok((id.to_string(), Some(signing)))
    }

    /// Writes to a session's channel, unsigned. A host takes that only from a phone that has never
    /// sent it a [`Core::reply`].
    pub fn send_message(
        &mut self,
        host: &str,
        session: &str,
        text: String,
        now: Now,
    ) -> Result<(), DeviceError> {
        if text.trim().is_empty() || text.len() > limits::TEXT {
            let reason = format!("a message must have text, up to {} KiB", limits::TEXT >> 10);
            return Err(DeviceError::Invalid { reason });
        }
        let (host, out) = self.host_mut(pin_of(host)?).ok_or_else(not_paired)?;
        if host.sessions.nonce.is_some() && (host.pairing.signs_messages || host.pairing.passkey) {
            let reason = "this host takes only signed messages from this device: use `reply`";
            return Err(DeviceError::Invalid { reason: reason.into() });
        }
        host.send_unsigned(session, text.replace("\r\n", "\n"), now, out).map(drop)
    }
}

impl Host {
    /// A device that signs must not take a list that is still on its way for an earlier release.
    pub(super) fn can_send(&self) -> bool {
        self.is_connected() && (self.sessions.is_known || !self.pairing.signs_messages)
    }

    fn send_unsigned(
        &mut self,
        session: &str,
        text: String,
        now: Now,
        out: &mut Outbox,
    ) -> Result<String, DeviceError> {
        if !self.can_send() {
            let reason = "the host is not answering: send it again when the link is back".into();
            return Err(DeviceError::Unreachable { reason });
        }
        let (id, session) = (Secret(out.rng.random()), self.sessions.own_id(session));
        let message = Message { id, session, text };
        self.record_message(&message, MessageState::Sent, now, out);
        self.link.send(Frame::Message(message), out);
        let (state, detail) = match self.sessions.nonce {
            Some(_) => (DeliveryState::Sending, ""),
            None => (DeliveryState::Sent, "this host gives no receipt"),
        };
        self.set_delivery(&id.to_string(), state, detail, out);
        Ok(id.to_string())
    }

    /// It leaves once there is a link: a prompt for the key can take a page's link away.
    pub(crate) fn send_instruction(&mut self, it: SignedInstruction, now: Now, out: &mut Outbox) {
        let Instruction { id, session, text, .. } = it.instruction.clone();
        self.record_message(&Message { id, session, text }, MessageState::Sent, now, out);
        self.set_delivery(&id.to_string(), DeliveryState::Sending, "", out);
        self.sessions.unsent.push((it, now.mono + RESEND_WINDOW));
        out.pairings_unsaved |= !std::mem::replace(&mut self.pairing.signs_messages, true);
    }

    pub(super) fn settle_unsent(&mut self, now: Now, out: &mut Outbox) {
        for (signed, give_up_at) in std::mem::take(&mut self.sessions.unsent) {
            if give_up_at <= now.mono {
                let id = signed.instruction.id.to_string();
                let why = "the link was down, so it was not sent";
                self.set_delivery(&id, DeliveryState::Failed, why, out);
            } else if self.sessions.nonce.is_some() {
                self.link.send(AnyFrame::Instruction(signed), out);
            } else {
                self.sessions.unsent.push((signed, give_up_at));
            }
        }
    }

    pub(super) fn handle_message_status(&mut self, status: MessageStatus, out: &mut Outbox) {
        let id = status.id.to_string();
        let state = match status.state {
            Delivery::Queued => DeliveryState::Queued,
            Delivery::Sent => DeliveryState::Sent,
            Delivery::Failed => DeliveryState::Failed,
        };
        if self.set_delivery(&id, state, &status.detail, out) && state == DeliveryState::Failed {
            // A program that knows no statuses learns of a failure this way.
            let refusal = Refusal::new(RefusalCode::NoSession, status.detail);
            out.emit(Event::Refused { host: self.pairing.pin, refusal });
        }
        if self.sessions.nonce.is_none() && self.journal.unsettled().contains(&id) {
            self.sessions.repeated.insert(id);
        }
    }

    /// A host repeats what it knows of this device's messages before its list.
    pub(super) fn fail_forgotten(&mut self, out: &mut Outbox) {
        let mut known = std::mem::take(&mut self.sessions.repeated);
        known.extend(self.sessions.unsent.iter().map(|(it, _)| it.instruction.id.to_string()));
        for id in self.journal.unsettled().iter().filter(|id| !known.contains(*id)) {
            let why = "the link broke or the host restarted, and it may not have arrived";
            self.set_delivery(id, DeliveryState::Failed, why, out);
        }
    }

    /// No status will come any more.
    pub(crate) fn fail_messages(&mut self, why: &str, out: &mut Outbox) {
        self.sessions.unsent.clear();
        for id in self.journal.unsettled() {
            let why = format!("{why}, and it may not have arrived");
            self.set_delivery(&id, DeliveryState::Failed, &why, out);
        }
    }

    /// Returns whether that is news.
    pub(crate) fn set_delivery(
        &mut self,
        id: &str,
        state: DeliveryState,
        detail: &str,
        out: &mut Outbox,
    ) -> bool {
        let detail = sentence(detail);
        let Some(message) = self.journal.set_delivery(id, state, &detail) else { return false };
        let (host, id, session) = (self.pairing.pin, id.into(), message.session.clone());
        out.journal_changed();
        out.emit(Event::MessageStatus { host, id, session, state, detail });
        true
    }
}
