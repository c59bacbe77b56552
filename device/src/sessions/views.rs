//! The models of the sessions screens. All of their text is safe to draw as it is.

use std::{collections::HashMap, time::Duration};

use sayso_proto::Pin;
use sayso_proto::frame::Session;
use sayso_proto::preview::{SessionPreview, one_line, rough, visible};
use sayso_proto::session::{ActivityLine, SessionState, SessionStatus, label, place};
use serde::Serialize;

use crate::inbox::{note, sentence};
use crate::journal::MessageRecord;
use crate::{ChatMessage, Connection, Core, DeliveryState, MessageState, Now, host::Host};

const HEADLINE_CHARS: usize = 200;
const LINK_DOWN: &str = "A reply needs the link to the host, which is down.";

/// A line of the sessions list, and the head of a session's screen. Its `status` has an age in it,
/// whose passing is no change: read it again every few seconds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct SessionLine {
    pub host: String,
    pub host_name: String,
    pub id: String,
    pub name: String,
    pub agent: Option<String>,
    pub cwd: Option<String>,
    /// Such as "shop (main)".
    pub place: Option<String>,
    /// Nothing, unless the host lists the session and is connected.
    pub state: Option<SessionState>,
    /// Such as "working for 5m".
    pub status: String,
    /// The last message once it has stopped, and else the task.
    pub headline: Option<String>,
    pub unread: u32,
    /// Show a reply box only then.
    pub takes_replies: bool,
    /// When a reply would arrive, or else why there is no box.
    pub reply_note: String,
}

/// One session's screen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SessionDetails {
    pub line: SessionLine,
    /// The person's last prompt.
    pub task: Option<String>,
    /// What the agent said at the end of its last turn.
    pub last_message: Option<String>,
    /// Oldest first.
    pub conversation: Vec<ConversationLine>,
    /// Newest first. Nothing until the host has sent it, which needs [`Core::open_session`].
    pub activity: Option<Vec<ActivityView>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ConversationLine {
    pub id: String,
    pub text: String,
    /// Nothing, for a message from the session.
    pub delivery: Option<DeliveryState>,
    /// The delivery in words, such as "Queued: it goes once the session is ready".
    pub status: Option<String>,
    pub unix_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ActivityView {
    /// Such as "5m ago".
    pub age: String,
    pub tool: String,
    pub summary: String,
    /// How it ended, in a few words.
    pub ending: String,
}

/// A host's Away switch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AwayView {
    pub host: String,
    pub host_name: String,
    /// Only ever what the host said.
    pub away: bool,
    /// Not while the link is down, or the host has yet to confirm the last change.
    pub can_change: bool,
}

/// A session as its host told of it, for a program. It is not yet safe to print.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedSession {
    pub host: Pin,
    pub status: SessionStatus,
    /// Since the status came.
    pub elapsed: Duration,
}

/// An agent's session that has a channel, or that left messages behind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SessionView {
    pub host: String,
    pub host_name: String,
    pub id: String,
    /// Nothing, once the session has gone.
    pub agent: Option<String>,
    pub project: Option<String>,
    /// It takes messages now.
    pub live: bool,
    pub unread: u32,
    pub last_message: Option<ChatMessage>,
}

impl Core {
    /// Of every host: by who needs a person most, and then the conversations that are left over.
    pub fn session_lines(&self, now: Now) -> Vec<SessionLine> {
        let mut lines: Vec<_> = self.hosts.iter().flat_map(|host| lines(host, now)).collect();
        lines.sort_by_key(|(rank, _)| *rank);
        lines.into_iter().map(|(_, line)| line).collect()
    }

    /// Nothing, if neither the host nor a conversation tells of it.
    pub fn session_details(&self, host: &str, session: &str, now: Now) -> Option<SessionDetails> {
        let host = self.host(host.parse().ok()?)?;
        let (_, line) = lines(host, now).into_iter().find(|(_, line)| line.id == session)?;
        let preview =
            host.sessions.status(session).map(|it| SessionPreview::of(it, Duration::ZERO));
        let (task, last_message) = preview.map_or((None, None), |it| (it.task, it.last_message));
        let messages = host.journal.messages.iter().filter(|it| it.message.session == session);
        let open = host.sessions.open.as_ref().filter(|open| open.id == session);
        let activity = open.and_then(|open| open.calls.as_ref()).map(|(calls, at)| {
            let elapsed = now.mono.saturating_sub(*at);
            calls.iter().rev().map(|call| ActivityView::of(call, elapsed)).collect()
        });
        let conversation = messages.map(|it| ConversationLine::of(it, host)).collect();
        Some(SessionDetails { line, task, last_message, conversation, activity })
    }

    /// Of each host that has the switch.
    pub fn away(&self) -> Vec<AwayView> {
        let view = |Host { pairing, sessions, .. }: &Host| {
            Some(AwayView {
                host: pairing.pin.to_string(),
                host_name: note(&pairing.host.name),
                away: sessions.away?,
                can_change: sessions.nonce.is_some() && !sessions.is_changing_away,
            })
        };
        self.hosts.iter().filter_map(view).collect()
    }

    /// What the connected hosts list, in the order of [`Core::session_lines`].
    pub fn listed_sessions(&self, now: Now) -> Vec<ListedSession> {
        let mut all = Vec::new();
        for host in self.hosts.iter().filter(|host| host.sessions.nonce.is_some()) {
            all.extend(host.sessions.listed.iter().map(|(status, at)| ListedSession {
                host: host.pairing.pin,
                status: status.clone(),
                elapsed: now.mono.saturating_sub(*at),
            }));
        }
        all.sort_by_key(|it| SessionPreview::rank(&it.status, it.elapsed));
        all
    }

    /// The sessions of each host that have a channel, then those that left messages behind.
    pub fn sessions(&self) -> Vec<SessionView> {
        self.hosts.iter().flat_map(SessionView::all).collect()
    }

    /// Oldest first.
    pub fn messages(&self, host: &str, session: &str) -> Vec<ChatMessage> {
        let host = host.parse().ok().and_then(|pin| self.host(pin));
        let messages = host.into_iter().flat_map(|host| &host.journal.messages);
        messages.map(|it| &it.message).filter(|it| it.session == session).cloned().collect()
    }

    /// With nothing unread it changes nothing, so a screen may call it each time that it draws.
    pub fn mark_messages_read(&mut self, host: &str, session: &str) {
        let Some((host, out)) = host.parse().ok().and_then(|pin| self.host_mut(pin)) else {
            return;
        };
        for MessageRecord { message, .. } in &mut host.journal.messages {
            if message.session == session && message.state == MessageState::Unread {
                message.state = MessageState::Read;
                out.journal_changed();
            }
        }
    }
}

/// Whether only its conversation is left, and then [`SessionPreview::rank`].
type Rank = (bool, (SessionState, Duration));

fn lines(host: &Host, now: Now) -> Vec<(Rank, SessionLine)> {
    let mut lines = HashMap::new();
    for (status, at) in &host.sessions.listed {
        let elapsed = now.mono.saturating_sub(*at);
        let line = SessionLine::listed(host, status, elapsed);
        lines.insert(line.id.clone(), ((false, SessionPreview::rank(status, elapsed)), line));
    }
    for channel in &host.sessions.channels {
        let rank = (false, (SessionState::Working, Duration::MAX));
        let line = || (rank, SessionLine::channel(host, channel));
        lines.entry(visible(&channel.id)).or_insert_with(line);
    }
    for record @ MessageRecord { message, .. } in host.journal.messages.iter().rev() {
        let age = Duration::from_millis(now.unix_ms.saturating_sub(message.unix_ms));
        let line = || ((true, (SessionState::Ended, age)), SessionLine::left_over(host, record));
        let (_, line) = lines.entry(message.session.clone()).or_insert_with(line);
        line.unread += u32::from(message.state == MessageState::Unread);
        line.headline.get_or_insert_with(|| one_line(&message.text, HEADLINE_CHARS));
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.sort_by(|(_, a), (_, b)| a.id.cmp(&b.id));
    lines
}

impl SessionLine {
    /// As it is while the host says nothing of it.
    fn unheard(host: &Host, id: String) -> Self {
        let (status, reply_note) = match host.connection {
            Connection::Revoked => ("not paired", "The host has revoked this device."),
            _ if host.can_send() => ("ended", "This session has ended."),
            _ => ("not connected", LINK_DOWN),
        };
        Self {
            host: host.pairing.pin.to_string(),
            host_name: note(&host.pairing.host.name),
            id,
            status: status.into(),
            reply_note: reply_note.into(),
            ..Self::default()
        }
    }

    fn listed(host: &Host, session: &SessionStatus, elapsed: Duration) -> Self {
        let preview = SessionPreview::of(session, elapsed);
        let line = Self {
            name: preview.name,
            agent: Some(preview.agent),
            cwd: session.cwd.as_deref().map(note),
            place: preview.place,
            headline: preview.headline,
            ..Self::unheard(host, visible(&session.id))
        };
        if host.sessions.nonce.is_none() {
            let status = format!("last seen {}", session.state);
            return Self { status, reply_note: LINK_DOWN.into(), ..line };
        }
        let SessionPreview { status, takes_replies, reply_note, .. } = preview;
        Self { state: Some(session.state), status, takes_replies, reply_note, ..line }
    }

    fn channel(host: &Host, Session { id, agent, cwd }: &Session) -> Self {
        let line = Self {
            name: note(&label(agent, id)),
            agent: Some(note(agent)),
            cwd: cwd.as_deref().map(note),
            place: place(cwd.as_deref(), None).as_deref().map(note),
            ..Self::unheard(host, visible(id))
        };
        if !host.can_send() {
            return line;
        }
        let reply_note = "A reply goes through its channel.".into();
        Self { status: "running".into(), takes_replies: true, reply_note, ..line }
    }

    fn left_over(host: &Host, MessageRecord { message, session_name, .. }: &MessageRecord) -> Self {
        let name = session_name.clone().unwrap_or_else(|| label("session", &message.session));
        Self { name, ..Self::unheard(host, message.session.clone()) }
    }
}

impl ConversationLine {
    fn of(record: &MessageRecord, host: &Host) -> Self {
        let delivery = record.delivery();
        let status = delivery.map(|state| {
            let word = match state {
                DeliveryState::Sending => "Sending",
                DeliveryState::Queued => "Queued",
                DeliveryState::Sent => "Sent",
                DeliveryState::Failed => "Failed",
            };
            match &*record.detail {
                _ if !state.has_ended() && !host.is_connected() => {
                    format!("{word}: the link is down, so nothing newer is known")
                }
                "" => word.into(),
                detail => format!("{word}: {detail}"),
            }
        });
        let ChatMessage { id, text, unix_ms, .. } = record.message.clone();
        Self { id, text, delivery, status, unix_ms }
    }
}

impl ActivityView {
    /// `elapsed` is the time since the line came.
    pub fn of(call: &ActivityLine, elapsed: Duration) -> Self {
        let age = rough(Duration::from_millis(call.age_ms).saturating_add(elapsed));
        Self {
            age: format!("{age} ago"),
            tool: note(&call.tool),
            summary: sentence(&call.summary),
            ending: sentence(&call.ending),
        }
    }
}

impl SessionView {
    fn all(host: &Host) -> Vec<Self> {
        let gone = |id| Self {
            host: host.pairing.pin.to_string(),
            host_name: note(&host.pairing.host.name),
            id,
            agent: None,
            project: None,
            live: false,
            unread: 0,
            last_message: None,
        };
        let live = host.sessions.channels.iter().map(|session| Self {
            agent: Some(note(&session.agent)),
            project: session.cwd.as_deref().map(note),
            live: true,
            ..gone(visible(&session.id))
        });
        let mut all: Vec<_> = live.collect();
        for MessageRecord { message, .. } in host.journal.messages.iter().rev() {
            let index = all.iter().position(|it| it.id == message.session).unwrap_or_else(|| {
                all.push(gone(message.session.clone()));
                all.len() - 1
            });
            all[index].unread += u32::from(message.state == MessageState::Unread);
            all[index].last_message.get_or_insert_with(|| message.clone());
        }
        all
    }
}
