//! The models of the list screens. All of their text is safe to draw as it is.

use std::cmp::Reverse;

use sayso_proto::RequestId;
use serde::{Deserialize, Serialize};

use crate::inbox::{Card, note};
use crate::{CardState, Connection, Core, HistoryLine, NoticeView, Now, Pending};
use crate::{host::Host, millis};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct HostView {
    /// The host's pin.
    pub id: String,
    pub name: String,
    pub fingerprint: String,
    /// What `sayso devices` calls this device.
    pub device_id: String,
    pub connection: Connection,
    pub hardware_keys: bool,
    /// The host can be reached from another network.
    pub has_rendezvous: bool,
    /// The host can wake a device that is not connected.
    pub has_push: bool,
}

/// Names the exact request that a card showed. If the request changes, the key no longer fits.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CardKey {
    pub host: String,
    pub id: String,
    pub digest: String,
}

/// A line of the inbox. It is never enough to approve from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CardView {
    pub key: CardKey,
    pub host_name: String,
    pub agent: String,
    pub tool: String,
    pub project: Option<String>,
    pub summary: String,
    pub destructive: bool,
    pub state: CardState,
    /// Why the card is waiting again.
    pub note: Option<String>,
    pub expires_in_ms: u64,
    /// Zero once it is time to ring. That counts as a change.
    pub alert_in_ms: u64,
}

/// A card, and who is asking.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct InboxLine {
    #[serde(flatten)]
    pub card: CardView,
    /// Such as "fix-login · shop (main)".
    pub asker: Option<String>,
}

impl Core {
    pub fn hosts(&self) -> Vec<HostView> {
        self.hosts.iter().map(HostView::of).collect()
    }

    /// This device's own, at that host. Its id is only the start of this, and proves less.
    pub fn device_fingerprint(&self, host: &str) -> Option<String> {
        Some(self.host(host.parse().ok()?)?.pairing.link_key.pin().fingerprint())
    }

    /// The host that is paired with the keys of this alias.
    pub fn host_with_keys(&self, alias: &str) -> Option<HostView> {
        self.hosts.iter().find(|host| host.pairing.alias == alias).map(HostView::of)
    }

    /// Every host that may still ask has sent its whole queue, so no card is missing.
    pub fn is_synced(&self) -> bool {
        self.hosts.iter().all(|host| host.pairing.revoked || host.inbox.is_synced())
    }

    /// The waiting and sending cards of every host, oldest first.
    pub fn cards(&self, now: Now) -> Vec<CardView> {
        self.open_cards().map(|(host, card)| CardView::of(host, card, now)).collect()
    }

    /// The same cards, each with who is asking.
    pub fn inbox_lines(&self, now: Now) -> Vec<InboxLine> {
        let line = |(host, card)| InboxLine {
            card: CardView::of(host, card, now),
            asker: card.details.asker(&card.request),
        };
        self.open_cards().map(line).collect()
    }

    /// The same cards, for a program.
    pub fn pending(&self) -> Vec<Pending> {
        self.open_cards().map(|(host, card)| Pending::of(host.pairing.pin, card)).collect()
    }

    /// Those of [`Core::pending`] that have this id: at most one a host.
    pub fn pending_with_id(&self, id: RequestId) -> Vec<Pending> {
        let open = |host: &Host| {
            let card = host.inbox.card(id).filter(|card| card.state.is_open())?;
            Some(Pending::of(host.pairing.pin, card))
        };
        self.hosts.iter().filter_map(open).collect()
    }

    /// Newest first.
    pub fn history(&self) -> Vec<HistoryLine> {
        let entries = self.hosts.iter().flat_map(|host| host.journal.history.iter().rev());
        let mut entries: Vec<_> = entries.cloned().collect();
        entries.sort_by_key(|line| Reverse(line.entry.unix_ms));
        entries
    }

    /// Newest first.
    pub fn notices(&self) -> Vec<NoticeView> {
        let notices = self.hosts.iter().flat_map(|host| host.journal.notices.iter().rev());
        let mut notices: Vec<_> = notices.cloned().collect();
        notices.sort_by_key(|notice| Reverse(notice.unix_ms));
        notices
    }

    pub fn mark_notices_read(&mut self) {
        let notices = self.hosts.iter_mut().flat_map(|host| &mut host.journal.notices);
        for notice in notices.filter(|notice| notice.unread) {
            notice.unread = false;
            self.out.journal_changed();
        }
    }

    fn open_cards(&self) -> impl Iterator<Item = (&Host, &Card)> {
        let cards = self.hosts.iter().flat_map(|host| host.inbox.cards().map(move |it| (host, it)));
        let mut cards: Vec<_> = cards.filter(|(_, card)| card.state.is_open()).collect();
        cards.sort_by_key(|(_, card)| (card.arrived_at, card.arrival));
        cards.into_iter()
    }
}

impl HostView {
    fn of(host: &Host) -> Self {
        let pairing = &host.pairing;
        Self {
            id: pairing.pin.to_string(),
            name: note(&pairing.host.name),
            fingerprint: pairing.pin.fingerprint(),
            device_id: pairing.device.to_string(),
            connection: host.connection.clone(),
            hardware_keys: pairing.hardware,
            has_rendezvous: pairing.host.rendezvous.is_some(),
            has_push: pairing.host.push,
        }
    }
}

impl CardView {
    fn of(host: &Host, card: &Card, now: Now) -> Self {
        let (request, now) = (&card.request, now.mono);
        Self {
            key: CardKey {
                host: host.pairing.pin.to_string(),
                id: request.id.to_string(),
                digest: card.digest.to_string(),
            },
            host_name: note(&host.pairing.host.name),
            agent: note(&request.alias),
            tool: note(&request.tool),
            project: request.cwd.as_deref().map(note),
            summary: card.summary.clone(),
            destructive: request.destructive,
            state: card.state,
            note: card.note.clone(),
            expires_in_ms: millis(card.expires_at.saturating_sub(now)),
            alert_in_ms: card.alert_at.map_or(0, |at| millis(at.saturating_sub(now))),
        }
    }
}
