//! One paired host: keeps it connected, and takes its frames.

use std::time::Duration;

use rand::RngExt;
use sayso_proto::frame::{Hello, HostInfo, Message, Refusal, RefusalCode};
use sayso_proto::preview::visible;
use sayso_proto::session::{NoticeReceived, WatchSessions};
use sayso_proto::{AnyFrame, Frame};
use serde::Serialize;

use crate::effect::Outbox;
use crate::inbox::{Change, Inbox};
use crate::link::{Link, LinkEvent};
use crate::sessions::{MAX_SESSIONS, Sessions};
use crate::{
    CardState, DeliveryState, Dial, Effect, Event, Failure, MessageState, Now, Pending, Route,
};
use crate::{journal::Journal, stored::Pairing};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(30);
const HELLO_WITHIN: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Connection {
    /// The first attempt is under way.
    Connecting,
    Connected {
        route: Route,
    },
    /// The device keeps trying.
    Down {
        cause: String,
    },
    /// The device has stopped trying. Only a new pairing helps.
    Revoked,
}

pub(crate) struct Host {
    pub pairing: Pairing,
    pub connection: Connection,
    pub inbox: Inbox,
    pub journal: Journal,
    pub sessions: Sessions,
    pub link: Link,
    /// The way of the open link.
    way: Option<Dial>,
    /// By when the host must say hello on it.
    hello_by: Option<Duration>,
    retry_at: Option<Duration>,
    backoff: Duration,
}

impl Host {
    pub fn new(pairing: Pairing, journal: Journal) -> Self {
        Self {
            connection: if pairing.revoked { Connection::Revoked } else { Connection::Connecting },
            inbox: Inbox::new(pairing.device),
            pairing,
            journal,
            sessions: Sessions::default(),
            link: Link::Closed,
            way: None,
            hello_by: None,
            retry_at: None,
            backoff: FIRST_RETRY,
        }
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.connection, Connection::Connected { .. })
    }

    pub fn connection_event(&self) -> Option<Event> {
        let host = self.pairing.pin;
        match self.connection.clone() {
            Connection::Connecting => None,
            Connection::Connected { route } => Some(Event::Ready { host, route }),
            Connection::Down { cause } => Some(Event::Down { host, cause }),
            Connection::Revoked => Some(Event::Revoked { host }),
        }
    }

    /// Checks a link that is up. An attempt under way is given up, since on an old network it
    /// would only run into its timeout.
    pub fn reconnect(&mut self, now: Now, out: &mut Outbox) {
        if self.is_connected() {
            return self.link.probe(now.mono, out);
        }
        self.drop_link(now, out);
        self.backoff = FIRST_RETRY;
    }

    pub fn deadline(&self) -> Option<Duration> {
        let all = [self.link.deadline(), self.hello_by, self.retry_at, self.inbox.next_deadline()];
        all.into_iter().flatten().chain(self.sessions.deadline()).min()
    }

    pub fn handle_time(&mut self, now: Now, out: &mut Outbox) {
        if self.inbox.next_deadline().is_some_and(|at| at <= now.mono) {
            self.inbox.handle_time(now.mono);
            out.changed = true;
        }
        self.retry_at.take_if(|at| *at <= now.mono);
        if self.hello_by.is_some_and(|by| by <= now.mono) {
            self.fail(Failure::Silent, now, out);
        }
        if let Some(event) = self.link.handle_time(now.mono, out) {
            self.handle_link(event, now, out);
        }
    }

    pub fn handle_link(&mut self, event: LinkEvent, now: Now, out: &mut Outbox) {
        match event {
            LinkEvent::Opened(way) => {
                (self.way, self.hello_by) = (Some(way), Some(now.mono + HELLO_WITHIN));
                self.link.send(Frame::Hello(Hello::from_device()), out);
                self.link.send(AnyFrame::WatchSessions(WatchSessions {}), out);
            }
            LinkEvent::Failed(failure) => self.fail(failure, now, out),
            LinkEvent::Frame(AnyFrame::Base(frame)) => {
                if let Err(failure) = self.handle_frame(frame, now, out) {
                    self.fail(failure, now, out);
                }
            }
            LinkEvent::Frame(AnyFrame::PushKey(push)) => {
                out.push(Effect::Subscribe { host: self.pairing.pin, key: push.key });
            }
            LinkEvent::Frame(frame) if self.is_connected() => {
                self.handle_session_frame(frame, now, out)
            }
            LinkEvent::Frame(_) => {}
        }
    }

    /// Passes on what the last change brought about, and dials if it is time to. In the
    /// `background` the link is kept only for an answer or a message that is on its way.
    pub fn settle(&mut self, background: bool, now: Now, out: &mut Outbox) {
        self.record_changes(now, out);
        while let Some(frame) = self.inbox.poll_frame() {
            self.link.send(frame, out);
        }
        self.settle_sessions(now, out);
        if self.pairing.revoked {
            return;
        }
        if background
            && !self.awaits_receipt()
            && self.inbox.cards().all(|card| card.state != CardState::Sending)
        {
            self.drop_link(now, out);
            self.set_connection(Connection::Connecting, out);
        } else if matches!(self.link, Link::Closed) && self.retry_at.is_none() {
            let Pairing { pin, host, alias, link_key, .. } = &self.pairing;
            self.link = Link::dial((*pin, host), (alias, *link_key), now.mono, out);
        }
    }

    /// Ends the pairing's cards and its link, and leaves its journal.
    pub fn remove(mut self, now: Now, out: &mut Outbox) -> Journal {
        self.inbox.withdraw_all("this pairing has ended");
        self.fail_messages("this pairing has ended", out);
        self.record_changes(now, out);
        self.link.close(out);
        self.journal
    }

    /// Returns whether the message is new.
    pub fn record_message(
        &mut self,
        message: &Message,
        state: MessageState,
        now: Now,
        out: &mut Outbox,
    ) -> bool {
        let name = self.sessions.name_of(&visible(&message.session));
        let is_new = self.journal.message(message, name, state, now.unix_ms);
        if is_new {
            out.journal_changed();
        }
        is_new
    }

    fn set_connection(&mut self, connection: Connection, out: &mut Outbox) {
        if self.connection != connection {
            (self.connection, out.changed) = (connection, true);
            out.effects.extend(self.connection_event().map(Effect::Event));
        }
    }

    fn fail(&mut self, failure: Failure, now: Now, out: &mut Outbox) {
        self.drop_link(now, out);
        if let Failure::Refused(Refusal { code: RefusalCode::Revoked, .. }) = failure {
            self.inbox.withdraw_all("the host revoked this device");
            self.fail_messages("the host revoked this device", out);
            self.sessions = Sessions::default();
            self.record_changes(now, out);
            (self.pairing.revoked, out.pairings_unsaved) = (true, true);
            return self.set_connection(Connection::Revoked, out);
        }
        self.retry_at = Some(now.mono + self.backoff.mul_f64(out.rng.random_range(0.5..1.0)));
        self.backoff = LAST_RETRY.min(self.backoff * 2);
        self.set_connection(Connection::Down { cause: failure.to_string() }, out);
    }

    fn drop_link(&mut self, now: Now, out: &mut Outbox) {
        self.link.close(out);
        self.inbox.handle_disconnect(now.mono);
        self.sessions.handle_disconnect();
        (self.way, self.hello_by, self.retry_at) = (None, None, None);
    }

    fn handle_frame(&mut self, frame: Frame, now: Now, out: &mut Outbox) -> Result<(), Failure> {
        let host = self.pairing.pin;
        out.changed = true;
        match (frame, self.hello_by.take()) {
            (Frame::Hello(hello), Some(_)) if hello.negotiate().is_none() => {
                return Err(Failure::Broken("no version in common: update sayso".into()));
            }
            (Frame::Hello(hello), greeting) => {
                if let Some(info) = hello.host {
                    self.learn(info, out);
                }
                if let (Some(_), Some(Dial { route, .. })) = (greeting, self.way.clone()) {
                    self.backoff = FIRST_RETRY;
                    self.set_connection(Connection::Connected { route }, out);
                }
            }
            (Frame::Refused(refusal), greeting) => {
                let about_a_message = refusal.code == RefusalCode::NoSession;
                if greeting.is_some() || (refusal.id.is_none() && !about_a_message) {
                    return Err(Failure::Refused(refusal));
                }
                // An earlier release names no message. It refuses at once, so it means the last.
                if about_a_message && let Some(id) = self.journal.last_sent() {
                    self.set_delivery(&id, DeliveryState::Failed, &refusal.reason, out);
                }
                self.inbox.handle_frame(Frame::Refused(refusal.clone()), now.mono);
                out.emit(Event::Refused { host, refusal });
            }
            (_, Some(_)) => return Err(Failure::Broken("the host did not say hello".into())),
            (Frame::Sessions(list), _) => {
                self.sessions.channels = list.sessions;
                self.sessions.channels.truncate(MAX_SESSIONS);
            }
            (Frame::Notice(notice), _) => {
                self.link.send(AnyFrame::NoticeReceived(NoticeReceived { id: notice.id }), out);
                if self.journal.notice(&notice, &self.pairing.host.name, now.unix_ms) {
                    out.journal_changed();
                    out.emit(Event::Notice { host, notice: notice.into() });
                }
            }
            (Frame::Message(message), _) => {
                if self.record_message(&message, MessageState::Unread, now, out) {
                    out.emit(Event::Message { host, message });
                }
            }
            (frame @ Frame::Synced(_), _) => {
                self.inbox.handle_frame(frame, now.mono);
                self.record_changes(now, out);
                self.sessions.handle_synced(now);
                out.emit(Event::Synced { host });
            }
            (frame, _) => self.inbox.handle_frame(frame, now.mono),
        }
        Ok(())
    }

    /// A browser keeps the address that works. The host only repeats what is in its config, and a
    /// mistake there must not cost the pairing.
    fn learn(&mut self, mut info: HostInfo, out: &mut Outbox) {
        if let Some(Dial { route: Route::Direct, way, .. }) = &self.way
            && self.pairing.passkey
            && !info.addresses.contains(way)
        {
            info.addresses.push(way.clone());
        }
        out.pairings_unsaved |= self.pairing.host != info;
        self.pairing.host = info;
    }

    fn record_changes(&mut self, now: Now, out: &mut Outbox) {
        let host = self.pairing.pin;
        while let Some(change) = self.inbox.poll_change() {
            match change {
                Change::Arrived(card) => out.emit(Event::Request(Pending::of(host, &card))),
                Change::Ended(card) => {
                    self.journal.ended(&card, &self.pairing.host.name, now.unix_ms);
                    out.journal_changed();
                    out.emit(Event::Resolved {
                        host,
                        id: card.request.id,
                        state: card.state,
                        outcome: card.outcome,
                        detail: card.note.unwrap_or_default(),
                    });
                }
                Change::Corrected(resolution) => {
                    self.journal.correct(&resolution, self.pairing.device);
                    out.journal_changed();
                    if resolution.ran {
                        out.emit(Event::Ran { host, id: resolution.id, detail: resolution.detail });
                    }
                }
            }
        }
    }
}
