//! A person's message to a session is checked, and written to the audit log before it may leave.

use std::collections::HashSet;

use sayso_proto::frame::Message;
use sayso_proto::session::{Delivery, MessageStatus, SignedInstruction, check_text};
use sayso_proto::{AnyFrame, Channel, limits};
use serde_json::json;

use super::delivery::{Outgoing, Sender, refused};
use super::ways::Way;
use crate::audit::{Entry, MessageProof};
use crate::{Change, ClientId, ConnectionId, Device, Host, Registry, Write};

const MAX_WAITING: usize = 100;
/// Past this many the nonce changes, so that the ids can be forgotten.
const MAX_USED: usize = 10_000;

impl Host {
    pub(crate) fn on_local_message(&mut self, client: ClientId, session: String, text: String) {
        let id = self.new_secret();
        let message =
            self.outgoing(Message { id, session, text }, Sender::Host(client), Channel::Local);
        let checked = self.check_consent(Channel::Local);
        self.take_message(message, checked, None);
    }

    /// From a device of a release that did not sign.
    pub(crate) fn on_unsigned_message(&mut self, from: ConnectionId, device: &Device, it: Message) {
        let session = self.sessions.get(&it.session);
        let checked = match session.map(|session| self.way_to(session)) {
            _ if device.browser.is_some() || device.signs_messages => {
                Err("this device must sign its messages: update or reload the app".into())
            }
            Some(Ok(Way::Channel(_))) => Ok(()),
            _ => Err("that session has ended, or has no channel".into()),
        };
        let message = self.outgoing_from(from, device, it);
        self.take_message(message, checked, None);
    }

    pub(crate) fn on_instruction(
        &mut self,
        from: ConnectionId,
        device: &Device,
        it: SignedInstruction,
    ) {
        let (SignedInstruction { instruction, signature }, host) = (it, self.devices.pin);
        let is_signed = device.keys().verify_approval(&instruction.statement(host), &signature);
        let proof = MessageProof { host, nonce: instruction.nonce, signature };
        let (id, session, text) = (instruction.id, instruction.session, instruction.text);
        let mut message = self.outgoing_from(from, device, Message { id, session, text });
        let is_stale = proof.nonce != self.instructions.nonce;
        if is_signed.is_ok() && !is_stale && !self.instructions.used.insert(id) {
            // What came of the first stands.
            let why = "this message has been taken before".to_owned();
            self.queue.writes.keep(self.now.mono, refused(message.line, &why));
            let status = MessageStatus { id, state: Delivery::Failed, detail: why };
            return self.out.send(from, AnyFrame::MessageStatus(status));
        }
        let checked = is_signed.and_then(|()| {
            if is_stale {
                return Err("it was signed before the host last started: send it again".into());
            }
            self.check_consent(device.channel())
        });
        if self.instructions.used.len() >= MAX_USED {
            (self.instructions.nonce, self.instructions.used) = (self.new_secret(), HashSet::new());
            self.sessions.changes.all = true;
        }
        message.line.message_signature = Some(proof);
        let registry = (!device.signs_messages).then(|| {
            let mut registry = self.devices.registry.clone();
            for own in registry.devices.iter_mut().filter(|it| it.id() == device.id()) {
                own.signs_messages = true;
            }
            registry
        });
        self.take_message(message, checked, registry);
    }

    fn check_consent(&self, channel: Channel) -> Result<(), String> {
        if self.config.consent.contains(&channel) {
            return Ok(());
        }
        Err(format!(
            "an instruction is as powerful as an approval, and `consent` in {} leaves out `{channel}`",
            self.config.file
        ))
    }

    fn outgoing_from(
        &mut self,
        connection: ConnectionId,
        device: &Device,
        it: Message,
    ) -> Outgoing {
        let sender = Sender::Device { id: device.id(), name: device.name.clone(), connection };
        let mut message = self.outgoing(it, sender, device.channel());
        message.line.device = Some(device.id());
        message
    }

    fn outgoing(&mut self, it: Message, sender: Sender, channel: Channel) -> Outgoing {
        let Message { id, session, text } = it;
        let start = |text: &str, limit| text[..text.floor_char_boundary(limit)].to_owned();
        let known = self.sessions.get(&session);
        let name = known.map_or("an unknown session".into(), |it| it.name());
        let cwd = known.and_then(|it| it.cwd.clone());
        let reason = format!("a message from {} to {name}", sender.name());
        let args = json!({ "id": id, "text": start(&text, limits::TEXT) });
        let line = Entry {
            channel: channel.into(),
            session: Some(start(&session, 256)),
            cwd,
            ..self.entry("message", &reason, &args)
        };
        Outgoing { id, sender, session, text, line, carrier: None, was_queued: false }
    }

    /// `registry` is written first, if there is one.
    fn take_message(
        &mut self,
        it: Outgoing,
        checked: Result<(), String>,
        registry: Option<Registry>,
    ) {
        let checked = checked.and(check_text(&it.text)).and_then(|()| {
            let session = self.sessions.get(&it.session);
            self.way_to(session.ok_or("there is no such session: see `sayso sessions`")?)?;
            if self.instructions.waiting.len() >= MAX_WAITING {
                return Err(format!("the limit of {MAX_WAITING} waiting messages is reached"));
            }
            Ok(())
        });
        if let Err(why) = checked {
            self.tell_sender(&it, Delivery::Failed, &why);
            return self.queue.writes.keep(self.now.mono, refused(it.line, &why));
        }
        let devices = registry.clone().map(|registry| Write::Devices(registry.into()));
        let writes =
            Vec::from_iter(devices.into_iter().chain([Write::Line(it.line.clone().into())]));
        self.begin(writes, Change::Message(it.into(), registry));
    }
}
