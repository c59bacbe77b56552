//! Pairing, from a link and new keys to the host's answer.

use std::time::Duration;

use sayso_proto::frame::{HostInfo, Pair, PairBrowser, Paired};
use sayso_proto::{AnyFrame, Frame, PairingLink, Pin, PublicKey};
use serde::Serialize;

use crate::effect::Outbox;
use crate::link::{Link, LinkEvent};
use crate::{Core, DeviceError, Effect, Event, Failure, Now, inbox::note, stored::Pairing};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);

/// The keys that a shell has made for one pairing.
#[derive(Debug, Clone)]
pub struct NewKeys {
    /// The name under which the shell holds them.
    pub alias: String,
    pub link: PublicKey,
    pub approval: ApprovalKey,
}

#[derive(Debug, Clone)]
pub enum ApprovalKey {
    /// `hardware`: both private keys are in secure hardware.
    Own { key: PublicKey, hardware: bool },
    /// `origin` is that of the page which made it.
    Passkey { key: PublicKey, origin: String },
}

/// A device that is already paired must approve this one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PairingWait {
    /// This device's, which the other device shows too.
    pub fingerprint: String,
}

/// The pairing under way.
pub(crate) struct Enrolment {
    pub link: Link,
    pin: Pin,
    host_name: String,
    keys: NewKeys,
    request: AnyFrame,
    answer_by: Option<Duration>,
    wait: Option<PairingWait>,
}

impl Core {
    /// Starts to pair under `name`, in place of any pairing under way. [`Effect::Paired`] ends it.
    pub fn pair(&mut self, link: PairingLink, name: String, keys: NewKeys, now: Now) {
        self.cancel_pairing();
        let PairingLink { addresses, rendezvous, pin, secret, .. } = link;
        let request = match keys.approval.clone() {
            ApprovalKey::Own { key, hardware } => {
                Frame::Pair(Pair { secret, name, approval_key: key, hardware }).into()
            }
            ApprovalKey::Passkey { key, origin } => {
                AnyFrame::PairBrowser(PairBrowser { secret, name, passkey: key, origin })
            }
        };
        let host = HostInfo { name: link.name, addresses, rendezvous, push: false };
        let link = Link::dial((pin, &host), (&keys.alias, keys.link), now.mono, &mut self.out);
        let host_name = note(&host.name);
        self.enrolment =
            Some(Enrolment { link, pin, host_name, keys, request, answer_by: None, wait: None });
    }

    pub fn pairing_wait(&self) -> Option<PairingWait> {
        self.enrolment.as_ref()?.wait.clone()
    }

    pub fn cancel_pairing(&mut self) {
        self.end_pairing(Err(DeviceError::Cancelled));
    }

    /// `step` moves the link of the pairing under way, if there is one.
    pub(crate) fn drive_pairing(
        &mut self,
        now: Now,
        step: impl FnOnce(&mut Enrolment, &mut Outbox) -> Option<LinkEvent>,
    ) {
        let Some(enrolment) = &mut self.enrolment else { return };
        let event = step(enrolment, &mut self.out);
        if let Some(result) = event.and_then(|it| enrolment.handle(it, now.mono, &mut self.out)) {
            self.end_pairing(result);
        }
    }

    fn end_pairing(&mut self, result: Result<Box<Pairing>, DeviceError>) {
        if let Some(Enrolment { mut link, keys, .. }) = self.enrolment.take() {
            link.close(&mut self.out);
            self.out.changed = true;
            self.out.push(Effect::Paired { alias: keys.alias, result });
        }
    }
}

impl Enrolment {
    pub fn deadline(&self) -> Option<Duration> {
        self.link.deadline().into_iter().chain(self.answer_by).min()
    }

    pub fn handle_time(&mut self, now: Duration, out: &mut Outbox) -> Option<LinkEvent> {
        if self.answer_by.is_some_and(|by| by <= now) {
            return Some(LinkEvent::Failed(Failure::Silent));
        }
        self.link.handle_time(now, out)
    }

    /// Gives the result, once there is one.
    fn handle(
        &mut self,
        event: LinkEvent,
        now: Duration,
        out: &mut Outbox,
    ) -> Option<Result<Box<Pairing>, DeviceError>> {
        match event {
            LinkEvent::Opened(_) => {
                self.answer_by = Some(now + ANSWER_WITHIN);
                self.link.send(self.request.clone(), out);
            }
            LinkEvent::Frame(AnyFrame::Base(Frame::PairWaiting(waiting))) => {
                let patience = ANSWER_WITHIN + Duration::from_millis(waiting.expires_in_ms);
                self.answer_by = Some(now + patience);
                let wait = PairingWait { fingerprint: self.keys.link.pin().fingerprint() };
                out.emit(Event::PairWaiting(self.wait.insert(wait).clone()));
            }
            LinkEvent::Frame(AnyFrame::Base(Frame::Paired(paired))) => {
                return Some(Ok(self.pairing(paired).into()));
            }
            LinkEvent::Frame(AnyFrame::Base(Frame::Refused(refusal))) => {
                return Some(Err(self.error(Failure::Refused(refusal))));
            }
            LinkEvent::Failed(failure) => return Some(Err(self.error(failure))),
            LinkEvent::Frame(_) => {}
        }
        None
    }

    fn is_browser(&self) -> bool {
        matches!(self.keys.approval, ApprovalKey::Passkey { .. })
    }

    fn pairing(&self, Paired { device, host }: Paired) -> Pairing {
        Pairing {
            pin: self.pin,
            host,
            device,
            alias: self.keys.alias.clone(),
            link_key: self.keys.link,
            hardware: matches!(self.keys.approval, ApprovalKey::Own { hardware: true, .. }),
            passkey: self.is_browser(),
            signs_messages: false,
            revoked: false,
        }
    }

    fn error(&self, failure: Failure) -> DeviceError {
        let name = &self.host_name;
        let command = if self.is_browser() { "sayso pair --web" } else { "sayso pair" };
        match failure {
            Failure::Refused(_) => DeviceError::Refused { reason: failure.to_string() },
            Failure::UnknownKey => DeviceError::Refused {
                reason: format!("the link is used or expired: run `{command}` on {name} again"),
            },
            Failure::OwnKey(reason) => DeviceError::KeyFailed { reason },
            // A host closes its web listener when a link expires with no browser paired.
            _ if self.is_browser() => DeviceError::Unreachable {
                reason: format!(
                    "cannot reach {name}: {failure}. If the link has expired, run `{command}` there again"
                ),
            },
            _ => DeviceError::Unreachable { reason: format!("cannot reach {name}: {failure}") },
        }
    }
}
