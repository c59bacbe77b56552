//! What a device remembers of one host: the latest decisions, notices and messages.
//! All of its text is safe to print. Its times label entries, and decide nothing.

use std::collections::VecDeque;

use sayso_proto::frame::{Message, Notice, Resolution};
use sayso_proto::preview::{visible, visible_lines};
use sayso_proto::{DeviceId, Outcome, limits};
use serde::{Deserialize, Serialize};

use crate::inbox::{Card, CardState, note, sentence};

const MAX_ENTRIES: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    pub history: VecDeque<HistoryLine>,
    pub notices: VecDeque<NoticeView>,
    pub messages: VecDeque<MessageRecord>,
}

/// It is stored flat, as the entry alone once was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryLine {
    #[serde(flatten)]
    pub entry: HistoryEntry,
    /// Such as "fix-login · shop (main)". An earlier release did not keep it.
    pub asker: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub id: String,
    pub host_name: String,
    pub agent: String,
    pub tool: String,
    pub summary: String,
    pub destructive: bool,
    /// Nothing, if the host never said how the request ended.
    pub outcome: Option<Outcome>,
    /// This device's verdict decided.
    pub decided_here: bool,
    pub detail: String,
    /// The agent reported that the call ran. With a denial, the denial came too late.
    pub ran: bool,
    pub unix_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoticeView {
    pub id: String,
    pub host_name: String,
    pub kind: String,
    pub title: String,
    pub body: String,
    /// A terminal's text, to show in monospace.
    pub screen: Option<String>,
    pub unread: bool,
    pub unix_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatMessage {
    pub id: String,
    pub session: String,
    pub text: String,
    pub state: MessageState,
    pub unix_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    /// From the session.
    Unread,
    /// From the session.
    Read,
    /// From this device, and not known to have failed.
    Sent,
    /// From this device, and it failed.
    Refused,
}

/// What has become of a message from this device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeliveryState {
    /// The host has not yet said that it has it.
    Sending,
    /// The host has it, and the session is not ready for it.
    Queued,
    Sent,
    Failed,
}

impl DeliveryState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Sent | Self::Failed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MessageRecord {
    #[serde(flatten)]
    pub message: ChatMessage,
    /// For when the host no longer lists the session.
    pub session_name: Option<String>,
    delivery: Option<DeliveryState>,
    #[serde(default)]
    pub detail: String,
    /// Counts the changes of `delivery`, which tells the newer of two tabs' copies.
    #[serde(default)]
    revision: u32,
}

impl MessageRecord {
    /// Nothing, for a message from the session. An earlier release stored only the message's state.
    pub fn delivery(&self) -> Option<DeliveryState> {
        match self.message.state {
            MessageState::Unread | MessageState::Read => None,
            MessageState::Sent => self.delivery.or(Some(DeliveryState::Sent)),
            MessageState::Refused => Some(DeliveryState::Failed),
        }
    }
}

impl Journal {
    pub fn ended(&mut self, card: &Card, host_name: &str, unix_ms: u64) {
        let entry = HistoryEntry {
            id: card.request.id.to_string(),
            host_name: note(host_name),
            agent: note(&card.request.alias),
            tool: note(&card.request.tool),
            summary: card.summary.clone(),
            destructive: card.request.destructive,
            outcome: card.outcome,
            decided_here: card.state == CardState::Confirmed,
            detail: card.note.clone().unwrap_or_default(),
            ran: card.ran,
            unix_ms,
        };
        push(&mut self.history, HistoryLine { entry, asker: card.details.asker(&card.request) });
    }

    pub fn correct(&mut self, resolution: &Resolution, this_device: DeviceId) {
        let id = resolution.id.to_string();
        if let Some(HistoryLine { entry, .. }) =
            self.history.iter_mut().rfind(|it| it.entry.id == id)
        {
            entry.outcome = Some(resolution.outcome);
            entry.decided_here = resolution.device == Some(this_device);
            entry.detail = sentence(&resolution.detail);
            entry.ran |= resolution.ran;
        }
    }

    /// Returns whether the notice is new: a host repeats recent ones on each connection.
    pub fn notice(&mut self, notice: &Notice, host_name: &str, unix_ms: u64) -> bool {
        let id = notice.id.to_string();
        let new = self.notices.iter().all(|known| known.id != id);
        if new {
            let view = NoticeView {
                id,
                host_name: note(host_name),
                kind: note(&notice.kind),
                title: sentence(&notice.title),
                body: lines(&notice.body),
                screen: notice.screen.as_deref().map(lines),
                unread: true,
                unix_ms,
            };
            push(&mut self.notices, view);
        }
        new
    }

    /// Returns whether the message is new.
    pub fn message(
        &mut self,
        message: &Message,
        session_name: Option<String>,
        state: MessageState,
        unix_ms: u64,
    ) -> bool {
        let id = message.id.to_string();
        let new = self.messages.iter().all(|known| known.message.id != id);
        if new {
            let (session, text) = (visible(&message.session), lines(&message.text));
            let message = ChatMessage { id, session, text, state, unix_ms };
            let (delivery, detail, revision) = Default::default();
            push(
                &mut self.messages,
                MessageRecord { message, session_name, delivery, detail, revision },
            );
        }
        new
    }

    /// Gives the message, if it is this device's and that is news.
    pub fn set_delivery(
        &mut self,
        id: &str,
        state: DeliveryState,
        detail: &str,
    ) -> Option<&ChatMessage> {
        let record = self.messages.iter_mut().rfind(|it| it.message.id == id)?;
        if record.delivery().is_none()
            || (record.delivery, &*record.detail) == (Some(state), detail)
        {
            return None;
        }
        (record.delivery, record.detail) = (Some(state), detail.into());
        record.revision = record.revision.saturating_add(1);
        record.message.state = match state {
            DeliveryState::Failed => MessageState::Refused,
            _ => MessageState::Sent,
        };
        Some(&record.message)
    }

    /// The ids of the messages that are sending or queued.
    pub fn unsettled(&self) -> Vec<String> {
        let is_open = |it: &&MessageRecord| it.delivery().is_some_and(|state| !state.has_ended());
        self.messages.iter().filter(is_open).map(|it| it.message.id.clone()).collect()
    }

    pub fn is_sending(&self) -> bool {
        self.messages.iter().any(|it| it.delivery() == Some(DeliveryState::Sending))
    }

    /// Takes in what is stored, which another tab of the same browser may have written.
    pub fn merge(&mut self, stored: Self) {
        let same = |a: &HistoryLine, b: &HistoryLine| {
            a.entry.id == b.entry.id && a.entry.summary == b.entry.summary
        };
        merge(
            &mut self.history,
            stored.history,
            same,
            |it| it.entry.unix_ms,
            |it| (it.entry.ran, it.entry.outcome.is_some()),
        );
        merge(
            &mut self.notices,
            stored.notices,
            |a, b| a.id == b.id,
            |it| it.unix_ms,
            |it| !it.unread,
        );
        merge(
            &mut self.messages,
            stored.messages,
            |a, b| a.message.id == b.message.id,
            |it| it.message.unix_ms,
            |it| {
                (
                    it.revision,
                    it.delivery()
                        .map_or(it.message.state == MessageState::Read, DeliveryState::has_ended),
                )
            },
        );
    }

    /// The id of this device's last message that has not failed.
    pub fn last_sent(&self) -> Option<String> {
        let last = self.messages.iter().rfind(|it| it.message.state == MessageState::Sent)?;
        Some(last.message.id.clone())
    }
}

fn push<T>(entries: &mut VecDeque<T>, entry: T) {
    if entries.len() >= MAX_ENTRIES {
        entries.pop_front();
    }
    entries.push_back(entry);
}

/// Of two entries that are the `same`, the one with more `progress` stays.
fn merge<T, P: Ord>(
    own: &mut VecDeque<T>,
    stored: VecDeque<T>,
    same: fn(&T, &T) -> bool,
    time: fn(&T) -> u64,
    progress: fn(&T) -> P,
) {
    for entry in std::mem::replace(own, stored) {
        match own.iter_mut().rfind(|known| same(known, &entry)) {
            Some(known) if progress(&entry) > progress(known) => *known = entry,
            Some(_) => {}
            None => {
                let before = own.iter().rposition(|known| time(known) <= time(&entry));
                own.insert(before.map_or(0, |index| index + 1), entry);
            }
        }
    }
    own.drain(..own.len().saturating_sub(MAX_ENTRIES));
}

fn lines(text: &str) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(limits::TEXT));
    match rest.chars().count() {
        0 => visible_lines(kept),
        more => format!("{}… (+{more} more)", visible_lines(kept)),
    }
}
