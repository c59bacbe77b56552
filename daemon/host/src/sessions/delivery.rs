//! The messages that wait for their way. Each ends once, as sent or as failed, and its sender is
//! told which.

use std::collections::{BTreeMap, HashSet, VecDeque};

use sayso_control::agent::{self, Ack, Report};
use sayso_control::{admin, time::timestamp};
use sayso_proto::frame::{Refusal, RefusalCode};
use sayso_proto::session::{Delivery, MessageStatus, SessionState};
use sayso_proto::{AnyFrame, DeviceId, Frame, Outcome, Secret};

use super::ways::Way;
use crate::audit::{Decider, Entry};
use crate::{ClientId, ConnectionId, Host, Output, Peer};

const KEPT_STATUSES: usize = 200;

pub(crate) struct Instructions {
    pub nonce: Secret,
    /// The ids that have come with that nonce.
    pub(super) used: HashSet<Secret>,
    pub(super) waiting: VecDeque<Outgoing>,
    /// The stop hooks that wait, with their sessions.
    listeners: BTreeMap<ClientId, (Peer, String)>,
    /// The sessions that have been pasted into, and have not been idle since.
    pasted: HashSet<String>,
    statuses: VecDeque<(DeviceId, MessageStatus)>,
}

pub(crate) struct Outgoing {
    pub(super) id: Secret,
    pub(super) sender: Sender,
    pub(super) session: String,
    pub(super) text: String,
    pub(super) line: Entry,
    /// Who has been given it, and has yet to say what came of it.
    pub(super) carrier: Option<Carrier>,
    /// Its sender may have stopped looking.
    pub(super) was_queued: bool,
}

pub(super) enum Sender {
    Host(ClientId),
    Device { id: DeviceId, name: String, connection: ConnectionId },
}

#[derive(PartialEq)]
pub(super) enum Carrier {
    Supervisor,
    StopHook(ClientId),
}

impl Instructions {
    pub fn new(nonce: Secret) -> Self {
        let (used, waiting, listeners, pasted, statuses) = Default::default();
        Self { nonce, used, waiting, listeners, pasted, statuses }
    }

    pub(super) fn listener_of(&self, session: &str) -> Option<Peer> {
        self.listeners.values().rfind(|(_, own)| own == session).map(|(peer, _)| *peer)
    }

    pub(super) fn has_any_for(&self, session: &str) -> bool {
        self.waiting.iter().any(|it| it.session == session)
    }

    pub(super) fn on_idle(&mut self, session: &str) {
        self.pasted.remove(session);
    }

    pub(super) fn statuses_of(&self, device: DeviceId) -> impl Iterator<Item = &MessageStatus> {
        self.statuses.iter().filter(move |(own, _)| *own == device).map(|(_, status)| status)
    }
}

impl Host {
    pub(crate) fn on_message_written(&mut self, message: Outgoing, written: Result<(), String>) {
        if let Err(why) = written {
            self.tell_sender(&message, Delivery::Failed, &why);
            return self.queue.writes.keep(self.now.mono, refused(message.line, &why));
        }
        let id = message.id;
        self.instructions.waiting.push_back(message);
        self.deliver_messages();
        let is_queued = |it: &mut Outgoing| it.id == id && it.carrier.is_none();
        if let Some(message) = self.instructions.waiting.pop_back_if(is_queued) {
            self.tell_sender(&message, Delivery::Queued, "it goes once the session is ready");
            self.instructions.waiting.push_back(Outgoing { was_queued: true, ..message });
        }
    }

    /// Hands on each session's first message, where its way is open.
    pub(super) fn deliver_messages(&mut self) {
        let mut busy = HashSet::new();
        let waiting = self.instructions.waiting.iter();
        for (id, session) in Vec::from_iter(waiting.map(|it| (it.id, it.session.clone()))) {
            if !busy.contains(&session) && !self.deliver(id, &session) {
                busy.insert(session);
            }
        }
    }

    /// Whether the message has ended.
    fn deliver(&mut self, id: Secret, session: &str) -> bool {
        let known = self.sessions.get(session);
        let is_idle = known.is_some_and(|it| self.sessions.state_of(it).0 == SessionState::Idle);
        let way = known.map_or(Err("This session has ended."), |it| self.way_to(it));
        let Instructions { waiting, pasted, listeners, .. } = &mut self.instructions;
        let Some(message) = waiting.iter_mut().find(|it| it.id == id && it.carrier.is_none())
        else {
            return false;
        };
        let (device, text) = (message.sender.name().to_owned(), message.text.clone());
        let ended = match way {
            Err(why) => Err(why.to_owned()),
            Ok(Way::Channel(peer)) => {
                self.out.push(Output::Agent(peer, agent::Reply::Message { device, text }));
                Ok("handed to its channel, which gives no receipt")
            }
            Ok(Way::Terminal(harness)) if is_idle && pasted.insert(session.into()) => {
                message.carrier = Some(Carrier::Supervisor);
                self.harnesses.send(admin::Reply::Paste { id, harness, text }, &mut self.out);
                return false;
            }
            Ok(Way::StopHook(Some(peer))) => {
                message.carrier = Some(Carrier::StopHook(peer.client));
                listeners.remove(&peer.client);
                self.out.push(Output::Agent(
                    peer,
                    agent::Reply::Message { device, text: text.clone() },
                ));
                self.sessions.on_instructed(self.now, session, Some(&text));
                return false;
            }
            Ok(Way::Terminal(_) | Way::StopHook(None)) => return false,
        };
        self.finish_messages(|it| it.id == id, ended);
        true
    }

    /// Whether the stop hook that made this report is to wait.
    pub(crate) fn add_listener(&mut self, peer: Peer, report: &Report) -> bool {
        let Some(session) = self.sessions.get(&report.session).filter(|_| report.listens) else {
            return false;
        };
        let has_better = matches!(self.way_to(session), Ok(Way::Channel(_) | Way::Terminal(_)));
        let waits =
            !has_better && (self.sessions.away || self.instructions.has_any_for(&session.id));
        if waits {
            self.free_listeners(|own| own == report.session);
            self.instructions.listeners.insert(peer.client, (peer, report.session.clone()));
            self.sessions.changes.ids.insert(report.session.clone());
        }
        waits
    }

    pub(crate) fn free_listeners(&mut self, is_it: impl Fn(&str) -> bool) {
        for (_, (peer, _)) in self.instructions.listeners.extract_if(.., |_, (_, own)| is_it(own)) {
            self.out.push(Output::Agent(peer, agent::Reply::Accepted(Ack)));
        }
    }

    pub(crate) fn on_delivered(&mut self, client: ClientId) {
        let is_own = |it: &Outgoing| it.carrier == Some(Carrier::StopHook(client));
        self.finish_messages(is_own, Ok("handed to the agent by its stop hook"));
    }

    pub(crate) fn on_pasted(&mut self, id: Secret, failure: Option<String>) {
        let ended = failure.map_or(Ok("pasted into its terminal"), Err);
        self.finish_messages(|it| it.id == id && it.carrier == Some(Carrier::Supervisor), ended);
    }

    pub(crate) fn on_carrier_gone(&mut self, client: ClientId, is_supervisor: bool) {
        if let Some((_, session)) = self.instructions.listeners.remove(&client) {
            self.sessions.changes.ids.insert(session);
        }
        let carrier = if is_supervisor { Carrier::Supervisor } else { Carrier::StopHook(client) };
        let why = "the agent's side went away before it confirmed the message";
        self.finish_messages(|it| it.carrier.as_ref() == Some(&carrier), Err(why.into()));
    }

    /// Those that nobody has been given yet.
    pub(crate) fn drop_messages_of(&mut self, device: DeviceId) {
        let is_own = |it: &Outgoing| it.carrier.is_none() && it.line.device == Some(device);
        self.finish_messages(is_own, Err("its device may no longer send".into()));
    }

    pub(crate) fn drop_all_messages(&mut self) {
        self.finish_messages(|it| it.carrier.is_none(), Err("the daemon stopped first".into()));
        self.finish_messages(|_| true, Err("the daemon stopped before it was confirmed".into()));
    }

    fn finish_messages(&mut self, is_it: impl Fn(&Outgoing) -> bool, ended: Result<&str, String>) {
        while let Some(at) = self.instructions.waiting.iter().position(&is_it)
            && let Some(message) = self.instructions.waiting.remove(at)
        {
            self.sessions.changes.ids.insert(message.session.clone());
            let why = match &ended {
                Ok(how) => {
                    self.tell_sender(&message, Delivery::Sent, how);
                    continue;
                }
                Err(why) => why,
            };
            self.tell_sender(&message, Delivery::Failed, why);
            self.instructions.pasted.remove(&message.session);
            let (time, outcome) = (timestamp(self.now.wall), Outcome::Cancelled);
            let line =
                Entry { time, outcome, channel: Decider::None, ..refused(message.line, why) };
            if message.was_queued {
                self.alert(
                    "message_failed",
                    "A message was not delivered".into(),
                    line.reason.clone(),
                    None,
                );
            }
            self.queue.writes.keep(self.now.mono, line);
        }
    }

    pub(super) fn tell_sender(&mut self, message: &Outgoing, state: Delivery, detail: &str) {
        let status = MessageStatus { id: message.id, state, detail: detail.into() };
        let (device, from) = match message.sender {
            Sender::Host(client) => return self.out.reply(client, admin::Reply::Message(status)),
            Sender::Device { id, connection, .. } => (id, connection),
        };
        let watchers = self.devices.session_watchers_of(device);
        for connection in &watchers {
            self.out.send(*connection, AnyFrame::MessageStatus(status.clone()));
        }
        if state == Delivery::Failed && watchers.is_empty() {
            self.out.send(from, Frame::Refused(Refusal::new(RefusalCode::NoSession, detail)));
        }
        let statuses = &mut self.instructions.statuses;
        statuses.retain(|(own, known)| (*own, known.id) != (device, status.id));
        // One that still waits is never forgotten.
        if statuses.len() == KEPT_STATUSES
            && let Some(oldest) = statuses.iter().position(|(_, it)| it.state != Delivery::Queued)
        {
            statuses.remove(oldest);
        }
        statuses.push_back((device, status));
    }
}

impl Sender {
    pub fn name(&self) -> &str {
        match self {
            Self::Host(_) => "the host",
            Self::Device { name, .. } => name,
        }
    }
}

pub(super) fn refused(line: Entry, why: &str) -> Entry {
    let reason = format!("{} was not delivered: {why}", line.reason);
    Entry {
        outcome: Outcome::Denied,
        channel: Decider::Policy,
        reason,
        message_signature: None,
        ..line
    }
}
