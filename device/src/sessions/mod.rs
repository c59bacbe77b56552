//! One host's sessions, as it last told of them.
//!
//! A host of an earlier release ignores `watch_sessions`, and tells only of its channels. Nothing
//! but the lack of a `session_list` says which kind it is.

mod replies;
#[cfg(test)]
mod tests;
mod views;

use std::{collections::HashSet, time::Duration};

use sayso_proto::frame::Session;
use sayso_proto::preview::{SessionPreview, visible};
use sayso_proto::session::{ActivityLine, GetActivity, SessionStatus, SetAway, SignedInstruction};
use sayso_proto::{AnyFrame, Secret};

pub use views::{
    ActivityView, AwayView, ConversationLine, ListedSession, SessionDetails, SessionLine,
    SessionView,
};

use crate::effect::Outbox;
use crate::state::{not_paired, pin_of};
use crate::{Core, DeviceError, Event, Now, host::Host};

pub(crate) const MAX_SESSIONS: usize = 200;
const MAX_CALLS: usize = 200;
/// After the queue. A host that has sent no list by then is taken for an earlier release.
const LIST_WITHIN: Duration = Duration::from_secs(5);
const ACTIVITY_EVERY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Sessions {
    /// The sessions that take an unsigned message.
    pub channels: Vec<Session>,
    /// Each with when it came. They outlast the connection, so that a screen does not go blank.
    listed: Vec<(SessionStatus, Duration)>,
    /// As the host last confirmed it.
    away: Option<bool>,
    is_changing_away: bool,
    /// Of this connection's list.
    nonce: Option<Secret>,
    list_by: Option<Duration>,
    /// This connection has shown whether the host lists its sessions.
    is_known: bool,
    /// The messages that the host has told of, before this connection's list.
    repeated: HashSet<String>,
    /// Signed while the link was down, each with when it is given up.
    unsent: Vec<(SignedInstruction, Duration)>,
    open: Option<OpenSession>,
}

/// The session whose screen is open.
struct OpenSession {
    id: String,
    /// With when they came.
    calls: Option<(Vec<ActivityLine>, Duration)>,
    refresh_at: Duration,
}

impl Sessions {
    pub fn deadline(&self) -> Option<Duration> {
        let refresh_at = self.nonce.and(self.open.as_ref()).map(|open| open.refresh_at);
        let give_up_at = self.unsent.first().map(|(_, at)| *at);
        [self.list_by, refresh_at, give_up_at].into_iter().flatten().min()
    }

    pub fn handle_synced(&mut self, now: Now) {
        if !self.is_known {
            self.list_by = Some(now.mono + LIST_WITHIN);
        }
    }

    pub fn handle_disconnect(&mut self) {
        self.channels.clear();
        self.repeated.clear();
        (self.nonce, self.list_by) = (None, None);
        (self.is_known, self.is_changing_away) = (false, false);
    }

    /// `id` is as a screen has it, here and below.
    fn status(&self, id: &str) -> Option<&SessionStatus> {
        self.listed.iter().map(|(status, _)| status).find(|it| visible(&it.id) == id)
    }

    /// The id as the host has it.
    fn own_id(&self, id: &str) -> String {
        let channel = || self.channels.iter().map(|it| &it.id).find(|own| visible(own) == id);
        self.status(id).map(|it| &it.id).or_else(channel).map_or(id, |own| own).to_owned()
    }

    pub fn name_of(&self, id: &str) -> Option<String> {
        self.status(id).map(|it| SessionPreview::of(it, Duration::ZERO).name)
    }

    fn update(&mut self, status: SessionStatus, now: Now) {
        self.listed.retain(|(known, _)| known.id != status.id);
        if self.listed.len() == MAX_SESSIONS {
            self.listed
                .sort_by_key(|(it, at)| SessionPreview::rank(it, now.mono.saturating_sub(*at)));
            self.listed.pop();
        }
        self.listed.push((status, now.mono));
    }
}

impl Host {
    pub(crate) fn handle_session_frame(&mut self, frame: AnyFrame, now: Now, out: &mut Outbox) {
        let sessions = &mut self.sessions;
        match frame {
            AnyFrame::SessionList(list) => {
                let statuses = list.sessions.into_iter().take(MAX_SESSIONS);
                sessions.listed = statuses.map(|status| (status, now.mono)).collect();
                (sessions.away, sessions.is_changing_away) = (Some(list.away), false);
                if sessions.nonce.replace(list.nonce).is_none() {
                    self.finish_loading(out);
                }
            }
            AnyFrame::SessionChanged(status) => sessions.update(*status, now),
            AnyFrame::Activity(mut activity) => {
                let is_its = |open: &&mut OpenSession| open.id == visible(&activity.session);
                let Some(open) = sessions.open.as_mut().filter(is_its) else { return };
                activity.calls.drain(..activity.calls.len().saturating_sub(MAX_CALLS));
                open.calls = Some((activity.calls, now.mono));
            }
            AnyFrame::MessageStatus(status) => self.handle_message_status(status, out),
            _ => return,
        }
        out.changed = true;
    }

    /// Does what is due.
    pub(crate) fn settle_sessions(&mut self, now: Now, out: &mut Outbox) {
        if self.sessions.list_by.is_some_and(|by| by <= now.mono) {
            self.sessions.listed.clear();
            self.sessions.away = None;
            self.finish_loading(out);
        }
        self.settle_unsent(now, out);
        if let (Some(_), Some(open)) = (self.sessions.nonce, &mut self.sessions.open)
            && open.refresh_at <= now.mono
        {
            open.refresh_at = now.mono + ACTIVITY_EVERY;
            let id = open.id.clone();
            let session = self.sessions.own_id(&id);
            self.link.send(AnyFrame::GetActivity(GetActivity { session }), out);
        }
    }

    /// The host has yet to confirm a message or a change of Away.
    pub(crate) fn awaits_receipt(&self) -> bool {
        let is_sending = self.is_connected() && self.journal.is_sending();
        is_sending || self.sessions.is_changing_away || !self.sessions.unsent.is_empty()
    }

    fn finish_loading(&mut self, out: &mut Outbox) {
        (self.sessions.is_known, self.sessions.list_by) = (true, None);
        self.fail_forgotten(out);
        out.emit(Event::SessionsLoaded { host: self.pairing.pin });
    }
}

impl Core {
    /// Whether a connected host may still be about to list its sessions.
    pub fn is_loading_sessions(&self) -> bool {
        self.hosts.iter().any(|host| host.is_connected() && !host.sessions.is_known)
    }

    /// Keeps the session's activity fresh, in place of any other session's of that host.
    pub fn open_session(&mut self, host: &str, session: &str, now: Now) {
        if let Some((host, _)) = host.parse().ok().and_then(|pin| self.host_mut(pin))
            && host.sessions.open.as_ref().is_none_or(|open| open.id != session)
        {
            let open = OpenSession { id: session.into(), calls: None, refresh_at: now.mono };
            host.sessions.open = Some(open);
            self.settle(now);
        }
    }

    pub fn close_session(&mut self, host: &str, session: &str) {
        if let Some((host, _)) = host.parse().ok().and_then(|pin| self.host_mut(pin)) {
            host.sessions.open.take_if(|open| open.id == session);
        }
    }

    /// [`Core::away`] changes once the host has confirmed it.
    pub fn set_away(&mut self, host: &str, away: bool) -> Result<(), DeviceError> {
        let (host, out) = self.host_mut(pin_of(host)?).ok_or_else(not_paired)?;
        if host.sessions.nonce.is_none() {
            return Err(match host.sessions.is_known {
                true => DeviceError::Invalid {
                    reason: "this host's sayso has no Away: update it".into(),
                },
                false => DeviceError::Unreachable {
                    reason: "the host is not answering: try again when the link is back".into(),
                },
            });
        }
        host.link.send(AnyFrame::SetAway(SetAway { away }), out);
        (host.sessions.is_changing_away, out.changed) = (true, true);
        Ok(())
    }
}
