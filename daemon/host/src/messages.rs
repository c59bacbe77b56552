//! The channels that are open, and what the devices are sent with nothing to approve: notices, and
//! the channels' messages.

use std::collections::{BTreeMap, VecDeque};

use sayso_control::{AgentProcess, Origin};
use sayso_proto::frame::{Message, Session, Sessions};
use sayso_proto::{Frame, Secret, limits};

use crate::{ClientId, Host, Peer, devices::Devices, outbox::Outbox};

/// How many notices and messages a device that was away is sent.
const KEPT: usize = 50;

pub(crate) struct Channel {
    pub peer: Peer,
    pub session: Session,
    /// The agent would drop what is sent to it.
    pub is_unregistered: bool,
    pub process: Option<AgentProcess>,
}

#[derive(Default)]
pub(crate) struct Messages {
    channels: BTreeMap<ClientId, Channel>,
    recent: VecDeque<Frame>,
}

impl Messages {
    /// For a device that has just connected.
    pub fn catch_up(&self) -> impl Iterator<Item = Frame> {
        [self.sessions()].into_iter().chain(self.recent.iter().cloned())
    }

    fn registered(&self) -> impl DoubleEndedIterator<Item = &Channel> {
        self.channels.values().filter(|it| !it.is_unregistered)
    }

    fn sessions(&self) -> Frame {
        Frame::Sessions(Sessions {
            sessions: self.registered().map(|it| it.session.clone()).collect(),
        })
    }

    pub fn channel_of(&self, session: &str) -> Option<Peer> {
        self.registered().rfind(|it| it.session.id == session).map(|it| it.peer)
    }

    /// After `/clear` the agent has a new session, and its channel still knows only the old one.
    pub fn follow_agent(
        &mut self,
        new: &crate::Session,
        has_ended: impl Fn(&str) -> bool,
        devices: &Devices,
        out: &mut Outbox,
    ) {
        let is_left = |it: &&mut Channel| {
            it.process.is_some() && it.process == new.process && has_ended(&it.session.id)
        };
        if let Some(channel) = self.channels.values_mut().find(is_left) {
            channel.session.id.clone_from(&new.id);
            devices.show(true, &self.sessions(), out);
        }
    }

    pub fn post(&mut self, frame: Frame, devices: &Devices, out: &mut Outbox) {
        devices.show(true, &frame, out);
        if self.recent.len() == KEPT {
            self.recent.pop_front();
        }
        self.recent.push_back(frame);
    }

    pub fn say(
        &mut self,
        client: ClientId,
        (id, text): (Secret, String),
        devices: &Devices,
        out: &mut Outbox,
    ) -> Result<(), String> {
        let Channel { session, .. } = self.channels.get(&client).ok_or("no session is open")?;
        if text.len() > limits::TEXT {
            return Err(format!("the message is past the limit of {} KiB", limits::TEXT >> 10));
        }
        devices.enabled().next().ok_or("no device is paired: run `sayso pair`")?;
        self.post(Frame::Message(Message { id, session: session.id.clone(), text }), devices, out);
        Ok(())
    }
}

impl Host {
    pub(crate) fn open_channel(&mut self, mut channel: Channel) {
        // The daemon may have restarted since the agent moved on to another session.
        let is_own = |it: &&crate::Session| {
            it.is_live() && it.process.is_some() && it.process == channel.process
        };
        if self.sessions.get(&channel.session.id).is_some_and(|it| !it.is_live() && it.has_run)
            && let Some(current) = self.sessions.iter().find(is_own)
        {
            channel.session.id.clone_from(&current.id);
        }
        let Session { id, agent, cwd } = &channel.session;
        if !self.sessions.get(id).is_some_and(|it| it.is_live()) {
            let process = channel.process.clone();
            let origin = Origin { agent: agent.clone(), process, ..Origin::default() };
            self.sessions.open(self.now, (id, &origin), cwd.as_deref(), None);
        }
        self.sessions.changes.ids.insert(id.clone());
        self.messages.channels.insert(channel.peer.client, channel);
        self.devices.show(true, &self.messages.sessions(), &mut self.out);
    }

    pub(crate) fn close_channel(&mut self, client: ClientId) {
        let Some(Channel { session: Session { id, .. }, .. }) =
            self.messages.channels.remove(&client)
        else {
            return;
        };
        // Without hooks, nothing else would say so.
        let is_open = self.messages.channels.values().any(|it| it.session.id == id);
        if !is_open && self.sessions.get(&id).is_some_and(|it| !it.has_run) {
            self.sessions.end(self.now, &id);
        }
        self.sessions.changes.ids.insert(id);
        self.devices.show(true, &self.messages.sessions(), &mut self.out);
    }
}
