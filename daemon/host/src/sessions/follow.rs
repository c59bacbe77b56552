//! Who is told of the sessions: the devices, the watchers, the supervisor and the disk.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sayso_control::agent::{Progress, Report};
use sayso_control::{AgentProcess, admin::Reply};
use sayso_proto::AnyFrame;
use sayso_proto::session::{SessionList, SessionState, SessionStatus, place};

use super::Session;
use crate::{ClientId, ConnectionId, Device, Host, Output};

/// How many sessions a device is sent.
const LISTED: usize = 200;

impl Host {
    /// The processes of the sessions that have not ended, for the driver to watch.
    pub fn agent_processes(&self) -> impl Iterator<Item = &AgentProcess> {
        self.sessions.iter().filter(|it| it.is_live()).filter_map(|it| it.process.as_ref())
    }

    pub fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.get(id)
    }

    fn session_status(&self, session: &Session) -> SessionStatus {
        let (state, since) = self.sessions.state_of(session);
        let way = self.way_to(session);
        SessionStatus {
            id: session.id.clone(),
            agent: session.agent.clone(),
            name: session.name(),
            cwd: session.cwd.clone(),
            branch: session.branch.clone(),
            state,
            since,
            age_ms: self.now.unix_ms().saturating_sub(since),
            task: session.task.clone(),
            last_message: session.last_message.clone(),
            reply: way.as_ref().ok().map(|way| way.kind()),
            reply_note: way.map_or_else(Into::into, |way| way.note().into()),
        }
    }

    /// Those that have not ended come first, and then the latest.
    fn session_statuses(&self, most: usize) -> Vec<SessionStatus> {
        let mut sessions = Vec::from_iter(self.sessions.iter());
        sessions.sort_by_key(|it| Reverse((it.is_live(), self.sessions.state_of(it).1)));
        sessions.into_iter().take(most).map(|it| self.session_status(it)).collect()
    }

    fn session_list(&self) -> AnyFrame {
        let (away, nonce) = (self.sessions.away, self.instructions.nonce);
        AnyFrame::SessionList(SessionList { away, nonce, sessions: self.session_statuses(LISTED) })
    }

    pub(crate) fn list_sessions(&mut self, client: ClientId, follow: bool) {
        self.sessions.prune(self.now, usize::MAX);
        self.out.reply(client, Reply::Sessions(self.session_statuses(usize::MAX)));
        if follow {
            self.admins.session_watchers.insert(client);
        }
    }

    pub(crate) fn watch_sessions(&mut self, connection: ConnectionId, device: &Device) {
        self.sessions.prune(self.now, usize::MAX);
        self.devices.watch_sessions(connection);
        for status in self.instructions.statuses_of(device.id()) {
            self.out.send(connection, AnyFrame::MessageStatus(status.clone()));
        }
        self.out.send(connection, self.session_list());
    }

    pub(crate) fn publish_sessions(&mut self) {
        if self.sessions.changes.all || !self.sessions.changes.ids.is_empty() {
            self.deliver_messages();
        }
        let changes = std::mem::take(&mut self.sessions.changes);
        if changes.unsaved {
            self.out.push_now(Output::SaveSessions(self.sessions.stored()));
            self.send_conversations();
        }
        if !changes.all && changes.ids.is_empty() {
            return;
        }
        let (devices, admins) = (self.devices.session_watchers(), &self.admins.session_watchers);
        if changes.all {
            for connection in devices {
                self.out.send(connection, self.session_list());
            }
            for client in admins {
                self.out.reply(*client, Reply::Sessions(self.session_statuses(usize::MAX)));
            }
            return;
        }
        for session in changes.ids.iter().filter_map(|id| self.sessions.get(id)) {
            for connection in &devices {
                self.out.send(
                    *connection,
                    AnyFrame::SessionChanged(self.session_status(session).into()),
                );
            }
            for client in admins {
                self.out.reply(*client, Reply::Session(self.session_status(session).into()));
            }
        }
    }

    pub(crate) fn send_conversations(&mut self) {
        let mut own = Vec::from_iter(self.sessions.iter().filter(|it| !it.is_nested));
        own.retain(|it| it.harness.is_some());
        own.sort_by_key(|it| (it.is_live(), it.since));
        let latest =
            BTreeMap::from_iter(own.into_iter().filter_map(|it| Some((it.harness.clone()?, it))));
        let resumable = latest.into_iter().filter(|(_, session)| session.has_run);
        let conversations = resumable.map(|(name, it)| (name, it.id.clone())).collect();
        self.harnesses.send_conversations(conversations, &mut self.out);
    }

    pub(crate) fn set_away(&mut self, away: bool) {
        // A device that asks for what already holds is still answered.
        self.sessions.changes.all = true;
        if std::mem::replace(&mut self.sessions.away, away) == away {
            return;
        }
        self.sessions.changes.unsaved = true;
        match away {
            true => self.announce("away", "the person is away"),
            false => {
                self.announce("back", "the person is back");
                self.free_listeners(|_| true);
            }
        }
        self.on_change();
    }

    pub(crate) fn on_session_report(&mut self, report: &Report) {
        let (id, away) = (&report.session, self.sessions.away);
        let before = self.sessions.get(id).map(|it| self.sessions.state_of(it).0);
        self.sessions.on_report(self.now, report);
        if let Some(session) = self.sessions.get(id).filter(|it| it.is_live()) {
            let has_ended = |id: &str| self.sessions.get(id).is_none_or(|it| !it.is_live());
            self.messages.follow_agent(session, has_ended, &self.devices, &mut self.out);
        }
        if matches!(report.event, Progress::Stopped | Progress::Idle) {
            self.instructions.on_idle(id);
        }
        let notifies = self.config.notify_idle && !away;
        let what = match report.event {
            Progress::Stopped if away || notifies => "has finished",
            Progress::Idle if report.listens => return,
            Progress::Idle if notifies || (away && before != Some(SessionState::Idle)) => {
                "is waiting for you"
            }
            // Where it has a card, that rings.
            Progress::Blocked if away && before != Some(SessionState::Waiting) => {
                "is stuck at a prompt of its own"
            }
            _ => return,
        };
        self.tell_of(id, what);
    }

    pub(crate) fn on_agent_gone(&mut self, process: &AgentProcess) {
        let own = self.sessions.iter().filter(|it| it.process.as_ref() == Some(process));
        for session in Vec::from_iter(own.filter(|it| it.is_live()).cloned()) {
            self.sessions.end(self.now, &session.id);
            // The supervisor tells of its own.
            if self.sessions.away
                && session.state != SessionState::Idle
                && session.terminal().is_none()
            {
                self.tell_of(&session.id, "has died in the middle of its work");
            }
        }
    }

    fn tell_of(&mut self, id: &str, what: &str) {
        let Some(session) = self.sessions.get(id) else { return };
        let place = place(session.cwd.as_deref(), session.branch.as_deref());
        let lines = place.map(|place| format!("In {place}")).into_iter();
        // In the middle of a turn, its last message is about the turn before.
        let latest = match session.state {
            SessionState::Idle => session.last_message.clone(),
            _ => session.task.as_ref().map(|task| format!("Its task: {task}")),
        };
        let body = Vec::from_iter(lines.chain(latest)).join("\n");
        self.alert("agent_idle", format!("{} {what}", session.name()), body, None);
    }
}
