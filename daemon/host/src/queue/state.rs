//! The requests that wait, and their deadlines.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use rand::{RngExt, rngs::StdRng};
use sayso_control::time::{Instant, Now};
use sayso_control::{Call, Filter};
use sayso_proto::{Digest, Outcome, RequestId, frame::Resolution};

use super::end::{Commit, EndReason};
use super::grants::{Grant, Grants};
use super::{Effect, IdSequence, Pending, Settings, Waiter, gated::Gated, join::RecentCalls};
use crate::audit::Entry;
use crate::writes::{WriteId, Writes};

pub struct Queue {
    pub(crate) writes: Writes,
    /// The allows whose lines are being written.
    pub(super) commits: BTreeMap<WriteId, Commit>,
    /// How many of those are a person's.
    pub(super) approving: usize,
    /// The last daemon's last approvals, by their calls' keys.
    pub(super) allowed: HashMap<Digest, Entry>,
    pub ids: IdSequence,
    pub(super) settings: Settings,
    pub(super) random: StdRng,
    pub(super) pending: HashMap<RequestId, Pending>,
    pub(super) pending_bytes: usize,
    pub(super) opened: u64,
    pub(super) waiting: BTreeMap<Waiter, RequestId>,
    pub(super) timers: BTreeSet<(Instant, RequestId)>,
    pub(super) ended: VecDeque<Resolution>,
    pub(super) recent: RecentCalls,
    pub(super) gated: Gated,
    /// The latest lines that allowed a call, each with the caller that must hear of it.
    pub(super) released: VecDeque<(Waiter, Entry)>,
    /// A device has been revoked since the start.
    pub(super) has_revoked: bool,
    pub(super) grants: Grants,
    /// What each covers, and when it ends.
    pauses: Vec<(Filter, Instant)>,
    pub(super) effects: VecDeque<Effect>,
}

impl Queue {
    pub(crate) fn new(
        settings: Settings,
        allowed: HashMap<Digest, Entry>,
        mut random: StdRng,
    ) -> Self {
        Self {
            writes: Writes::default(),
            commits: BTreeMap::new(),
            approving: 0,
            allowed,
            ids: IdSequence(random.random()),
            settings,
            random,
            pending: HashMap::new(),
            pending_bytes: 0,
            opened: 0,
            waiting: BTreeMap::new(),
            timers: BTreeSet::new(),
            ended: VecDeque::new(),
            recent: RecentCalls::default(),
            gated: Gated::default(),
            released: VecDeque::new(),
            has_revoked: false,
            grants: Grants::default(),
            pauses: Vec::new(),
            effects: VecDeque::new(),
        }
    }

    pub(crate) fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// When [`Queue::tick`] is next needed.
    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn get(&self, id: RequestId) -> Option<&Pending> {
        self.pending.get(&id)
    }

    /// The request that `waiter` waits on.
    pub(crate) fn request_of(&self, waiter: Waiter) -> Option<RequestId> {
        self.waiting.get(&waiter).copied()
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<&Pending> {
        let mut all: Vec<_> = self.pending.values().collect();
        all.sort_unstable_by_key(|pending| pending.number);
        all
    }

    /// Whether a browser on the host may approve this request.
    pub(crate) fn takes_local_browser(&self, id: RequestId) -> bool {
        self.get(id).is_some_and(|pending| pending.takes_local_browser(&self.settings))
    }

    pub fn count(&self) -> usize {
        self.pending.len()
    }

    /// The size of the arguments that wait.
    pub fn bytes(&self) -> usize {
        self.pending_bytes
    }

    pub fn resolution(&self, id: RequestId) -> Option<&Resolution> {
        self.ended.iter().rfind(|resolution| resolution.id == id)
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.grants.all.iter()
    }

    /// Returns how many there were.
    pub(crate) fn revoke_grants(&mut self, is_it: impl Fn(&Grant) -> bool) -> usize {
        let before = self.grants.all.len();
        self.grants.all.retain(|grant| !is_it(grant));
        before - self.grants.all.len()
    }

    /// Drops whatever a device has approved for later use, because one has been revoked.
    pub(crate) fn distrust_devices(&mut self) {
        self.revoke_grants(|grant| grant.consent.is_from_a_device());
        self.recent.drop_approvals_of_devices();
        self.has_revoked = true;
    }

    /// It replaces the pause that covers the same. A `length` of zero for everything ends them all.
    pub(crate) fn pause(&mut self, now: Now, length: Duration, only: Filter) {
        let ends_all = length.is_zero() && only.is_everything();
        self.pauses.retain(|(own, until)| !ends_all && *own != only && now.mono < *until);
        self.pauses.push((only, now.mono + length));
    }

    /// Each with how much of it is left.
    pub(crate) fn pauses(&self, now: Now) -> impl Iterator<Item = (&Filter, Duration)> {
        let left = self.pauses.iter().map(move |(only, until)| (only, *until - now.mono));
        left.filter(|(_, left)| !left.is_zero())
    }

    /// A project's pause is for an agent that was started there and is still there, whatever it does.
    pub(super) fn is_paused(&self, now: Now, call: &Call) -> bool {
        let (session, cwd) = (call.session.as_deref(), call.cwd.as_deref());
        let folders = [call.project.as_deref().or(cwd), cwd];
        let mut pauses =
            self.pauses(now).filter(|(only, _)| only.is_everything() || !call.is_protected);
        pauses.any(|(only, _)| folders.iter().all(|it| only.covers(session, *it)))
    }

    /// Takes in a change of config, or of who is there to answer.
    pub(crate) fn set(&mut self, now: Now, settings: Settings) {
        if std::mem::replace(&mut self.settings, settings) == self.settings {
            return;
        }
        let latest = self.settings.notify_after;
        for id in self.ids(|it| !it.alerted && it.alert_at > it.opened + latest) {
            self.change(now, id, |it, _| it.alert_at = now.mono.max(it.opened + latest));
        }
        self.tick(now);
        for id in self.ids(|pending| pending.unseen_deadline.is_some()) {
            self.change(now, id, |pending, settings| pending.limit_if_unseen(now, settings));
        }
        let settings = &self.settings;
        for id in self.ids(|it| it.first_available(settings).is_none()) {
            self.ask_next(now, id);
        }
    }

    /// Expires and alerts whatever is due.
    pub(crate) fn tick(&mut self, now: Now) {
        while let Some(&(_, id)) = self.timers.first().filter(|(due, _)| *due <= now.mono) {
            self.timers.pop_first();
            let Some(pending) = self.pending.get_mut(&id) else { continue };
            if pending.expires_at() > now.mono {
                pending.alerted = true;
                self.timers.insert((pending.due(), id));
                self.effects.push_back(Effect::Alert(id));
                continue;
            }
            let waited = (pending.expires_at() - pending.opened).as_secs_f64().ceil();
            let waited = Duration::from_secs_f64(waited);
            let mut detail =
                format!("nobody answered within {}", humantime::format_duration(waited));
            if pending.unseen_deadline.is_some() {
                detail += ", and nobody could have known: pair a phone with `sayso pair`, or keep `sayso approve --watch` open";
            }
            self.end(now, id, EndReason::unanswered(Outcome::Expired, detail));
        }
    }

    /// Oldest first.
    pub(super) fn ids(&self, wanted: impl Fn(&Pending) -> bool) -> Vec<RequestId> {
        let found = self.pending.values().filter(|pending| wanted(pending));
        let found: BTreeMap<_, _> = found.map(|it| (it.number, it.request.id)).collect();
        found.into_values().collect()
    }

    pub(crate) fn new_id(&mut self) -> RequestId {
        loop {
            let id = self.ids.draw();
            if !self.pending.contains_key(&id) {
                return id;
            }
        }
    }

    /// Keeps the request's timer in step with a change.
    pub(super) fn retime(&mut self, id: RequestId, change: impl FnOnce(&mut Pending, &Settings)) {
        if let Some(pending) = self.pending.get_mut(&id) {
            self.timers.remove(&(pending.due(), id));
            change(pending, &self.settings);
            self.timers.insert((pending.due(), id));
        }
    }

    /// Changes a request's times or channel, and tells everyone concerned.
    pub(super) fn change(
        &mut self,
        now: Now,
        id: RequestId,
        change: impl FnOnce(&mut Pending, &Settings),
    ) {
        self.retime(id, change);
        if let Some(pending) = self.pending.get(&id) {
            self.effects.push_back(Effect::Offer(id));
            self.effects.extend(
                pending.waiters.iter().map(|(waiter, _)| Effect::Held(*waiter, pending.held(now))),
            );
        }
    }
}
