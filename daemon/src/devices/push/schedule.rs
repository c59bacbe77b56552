//! Decides when a wake-up is due. It does no I/O and is handed the time.
//!
//! A request is owed a wake-up at its alert time, and one reminder before it expires, unless a
//! connected device holds it. One wake-up pays everything that is owed. Each recipient is paid by
//! itself, so that one which fails neither delays nor repeats the wake-ups of another.
//!
//! A notice is owed one wake-up, unless a device says in time that it has it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use sayso_proto::{DeviceId, RequestId, Secret};

/// How long a connected device has to send its receipt.
const RECEIPT_WITHIN: Duration = Duration::from_secs(3);
/// A wake-up that no device has followed up stands for later requests for this long.
const BURST: Duration = Duration::from_secs(30);
/// The reminder comes this long before expiry, or in the last quarter of a shorter wait.
const REMINDER_LEAD: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LAST_RETRY: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Notice,
    First,
    Reminder,
}

impl Kind {
    /// The words are fixed, so that a wake-up says nothing of the work.
    pub fn words(self) -> &'static str {
        match self {
            Self::Notice => "There is news of a session.",
            Self::First => "A request is waiting for your answer.",
            Self::Reminder => "A request is about to expire.",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recipient {
    Ntfy,
    Browser(DeviceId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wakeup {
    /// A notice has none.
    pub id: Option<RequestId>,
    pub kind: Kind,
}

#[derive(Default)]
pub struct Schedule {
    requests: HashMap<RequestId, Entry>,
    timers: BTreeSet<(Instant, RequestId, Kind)>,
    /// When each is due.
    notices: BTreeMap<Secret, Instant>,
    outboxes: BTreeMap<Recipient, Outbox>,
}

#[derive(Default)]
struct Outbox {
    owed: BTreeMap<RequestId, Kind>,
    owes_notice: bool,
    /// For each kind, until when the last wake-up stands in for it.
    covered: [Option<Instant>; 3],
    backoff: Option<Duration>,
    retry_at: Option<Instant>,
}

struct Entry {
    alert_at: Instant,
    expires_at: Instant,
    /// The connected devices that have sent a receipt.
    holders: BTreeSet<DeviceId>,
    /// For each kind, when it is due, and whether it has been dealt with for good.
    due: [Option<Instant>; 3],
    done: [bool; 3],
}

impl Schedule {
    /// What the recipient's last service said, or was sent, does not hold for a new one.
    pub fn add(&mut self, to: Recipient) {
        let outbox = self.outboxes.entry(to).or_default();
        (outbox.backoff, outbox.retry_at, outbox.covered) = Default::default();
    }

    pub fn remove(&mut self, to: Recipient) {
        self.outboxes.remove(&to);
    }

    /// A request is offered, perhaps again, and each device owes a new receipt. `online`: some
    /// device is connected.
    pub fn offered(
        &mut self,
        id: RequestId,
        (alert_at, expires_at): (Instant, Instant),
        online: bool,
        now: Instant,
    ) {
        let holders = BTreeSet::new();
        let new = Entry { alert_at, expires_at, holders, due: [None; 3], done: [false; 3] };
        let entry = self.requests.entry(id).or_insert(new);
        (entry.alert_at, entry.expires_at) = (alert_at, expires_at);
        entry.holders.clear();
        let first = alert_at.max(if online { now + RECEIPT_WITHIN } else { now });
        let lead = REMINDER_LEAD.min(expires_at.saturating_duration_since(first) / 4);
        self.set(id, Kind::First, Some(first));
        self.set(id, Kind::Reminder, Some(expires_at - lead));
    }

    pub fn notice(&mut self, id: Secret, online: bool, now: Instant) {
        if !self.outboxes.is_empty() {
            self.notices.insert(id, if online { now + RECEIPT_WITHIN } else { now });
        }
    }

    pub fn notice_received(&mut self, id: Secret) {
        self.notices.remove(&id);
        for outbox in self.outboxes.values_mut() {
            (outbox.owes_notice, outbox.covered[Kind::Notice as usize]) = (false, None);
        }
    }

    pub fn received(&mut self, id: RequestId, device: DeviceId, now: Instant) {
        let Some(entry) = self.requests.get_mut(&id) else { return };
        entry.holders.insert(device);
        // A device that got it earlier may be asleep by the time that it should ring.
        entry.done[Kind::First as usize] |= now >= entry.alert_at;
        for outbox in self.outboxes.values_mut() {
            outbox.owed.remove(&id);
            outbox.covered = [None; 3];
        }
    }

    pub fn disconnected(&mut self, device: DeviceId, now: Instant) {
        let left = self.requests.iter_mut().filter_map(|(id, entry)| {
            let last = entry.holders.remove(&device) && entry.holders.is_empty();
            let at = entry.alert_at.max(now + RECEIPT_WITHIN);
            // Its reminder may have been skipped for a connection that was already dead.
            last.then(|| (*id, at, entry.due[Kind::Reminder as usize].unwrap_or(at)))
        });
        for (id, first, reminder) in left.collect::<Vec<_>>() {
            self.set(id, Kind::First, Some(first));
            self.set(id, Kind::Reminder, Some(reminder));
        }
    }

    pub fn ended(&mut self, id: RequestId) {
        self.set(id, Kind::First, None);
        self.set(id, Kind::Reminder, None);
        self.requests.remove(&id);
        for outbox in self.outboxes.values_mut() {
            outbox.owed.remove(&id);
            // Whoever answered the last one has no reason to look at its wake-up.
            if self.requests.is_empty() {
                outbox.covered = [None; 3];
            }
        }
    }

    /// The wake-up to send now. It is given again until [`Schedule::sent`].
    pub fn poll(&mut self, to: Recipient, now: Instant) -> Option<Wakeup> {
        while let Some(&(_, id, kind)) = self.timers.first().filter(|(at, ..)| *at <= now) {
            self.set(id, kind, None);
            if let Some(entry) = self.requests.get_mut(&id)
                && entry.holders.is_empty()
                && !std::mem::replace(&mut entry.done[kind as usize], true)
            {
                for outbox in self.outboxes.values_mut() {
                    if outbox.covered[kind as usize].is_none_or(|until| until <= now) {
                        outbox.owed.insert(id, kind);
                    }
                }
            }
        }
        if self.notices.extract_if(.., |_, at| *at <= now).count() > 0 {
            for outbox in self.outboxes.values_mut() {
                let covered = outbox.covered[Kind::Notice as usize];
                outbox.owes_notice |= covered.is_none_or(|until| until <= now);
            }
        }
        let outbox = self.outboxes.get_mut(&to)?;
        outbox.retry_at.take_if(|at| *at <= now);
        if outbox.retry_at.is_some() {
            return None;
        }
        match outbox.owed.iter().max_by_key(|(_, kind)| **kind) {
            Some((&id, &kind)) => Some(Wakeup { id: Some(id), kind }),
            None => outbox.owes_notice.then_some(Wakeup { id: None, kind: Kind::Notice }),
        }
    }

    /// When to [`Schedule::poll`] again, after a poll that gave nothing, if nothing else happens.
    pub fn next(&self, to: Recipient) -> Option<Instant> {
        let outbox = self.outboxes.get(&to)?;
        let retry =
            if outbox.owed.is_empty() && !outbox.owes_notice { None } else { outbox.retry_at };
        let request = self.timers.first().map(|(at, ..)| *at);
        self.notices.values().copied().chain(request).chain(retry).min()
    }

    /// When the last of the waiting requests expires.
    pub fn last_expiry(&self) -> Option<Instant> {
        self.requests.values().map(|entry| entry.expires_at).max()
    }

    pub fn sent(&mut self, to: Recipient, wakeup: Wakeup, now: Instant) {
        let Some(outbox) = self.outboxes.get_mut(&to) else { return };
        // A reminder may have come due while a first wake-up was on its way.
        outbox.owed.retain(|_, kind| *kind > wakeup.kind);
        outbox.covered[..=wakeup.kind as usize].fill(Some(now + BURST));
        (outbox.backoff, outbox.owes_notice) = (None, false);
    }

    /// `retry_after` is how long the service asked to be left alone.
    pub fn failed(&mut self, to: Recipient, retry_after: Option<Duration>, now: Instant) {
        let Some(outbox) = self.outboxes.get_mut(&to) else { return };
        let backoff = outbox.backoff.map_or(FIRST_RETRY, |last| LAST_RETRY.min(last * 2));
        outbox.backoff = Some(backoff);
        outbox.retry_at = Some(now + backoff.max(retry_after.unwrap_or_default()));
    }

    fn set(&mut self, id: RequestId, kind: Kind, at: Option<Instant>) {
        let Some(entry) = self.requests.get_mut(&id) else { return };
        if let Some(old) = std::mem::replace(&mut entry.due[kind as usize], at) {
            self.timers.remove(&(old, id, kind));
        }
        self.timers.extend(at.map(|at| (at, id, kind)));
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::{First, Notice, Reminder};
    use super::Recipient::{Browser, Ntfy};
    use super::*;

    const PHONE: DeviceId = DeviceId([1; 4]);

    #[derive(Clone, Copy)]
    enum Step {
        /// A request that alerts after so many seconds and waits for ten minutes.
        Offer(u8, u64),
        Online,
        Receipt(u8),
        Offline,
        End(u8),
        News(u8),
        NewsReceipt(u8),
        /// The next attempt fails, perhaps with a Retry-After.
        Fail(Option<u64>),
    }
    use Step::*;

    /// The second and kind of each attempt, with the schedule polled only when it asks to be.
    fn attempts(script: &[(u64, Step)]) -> Vec<(u64, Kind)> {
        let (start, secs) = (Instant::now(), Duration::from_secs);
        let id = |n| RequestId([0, 0, n]);
        let (mut schedule, mut online) = (Schedule::default(), false);
        let (mut failures, mut attempts) = (Vec::new(), Vec::new());
        schedule.add(Ntfy);
        for second in 0..1000 {
            let now = start + secs(second);
            for (_, step) in script.iter().filter(|(at, _)| *at == second) {
                match *step {
                    Offer(n, alert) => {
                        schedule.offered(id(n), (now + secs(alert), now + secs(600)), online, now)
                    }
                    Online => online = true,
                    Receipt(n) => schedule.received(id(n), PHONE, now),
                    Offline => {
                        online = false;
                        schedule.disconnected(PHONE, now);
                    }
                    End(n) => schedule.ended(id(n)),
                    News(n) => schedule.notice(Secret([n; 16]), online, now),
                    NewsReceipt(n) => schedule.notice_received(Secret([n; 16])),
                    Fail(after) => failures.insert(0, after.map(secs)),
                }
            }
            if schedule.next(Ntfy).is_some_and(|at| at <= now)
                && let Some(wakeup) = schedule.poll(Ntfy, now)
            {
                attempts.push((second, wakeup.kind));
                match failures.pop() {
                    Some(after) => schedule.failed(Ntfy, after, now),
                    None => schedule.sent(Ntfy, wakeup, now),
                }
            }
        }
        assert_eq!(schedule.next(Ntfy), None);
        attempts
    }

    #[test]
    fn an_offline_device_is_woken_at_the_alert_time_and_reminded_once() {
        assert_eq!(attempts(&[(0, Offer(1, 0))]), [(0, First), (480, Reminder)]);
        assert_eq!(attempts(&[(0, Offer(1, 20))]), [(20, First), (480, Reminder)]);
        assert_eq!(attempts(&[(0, Offer(1, 20)), (19, End(1))]), []);
    }

    #[test]
    fn a_notice_wakes_once_unless_a_device_has_it_and_never_stands_for_a_request() {
        assert_eq!(
            attempts(&[(0, News(1)), (5, News(2)), (40, News(3))]),
            [(0, Notice), (40, Notice)]
        );
        assert_eq!(attempts(&[(0, Online), (0, News(1))]), [(3, Notice)]);
        assert_eq!(attempts(&[(0, Online), (0, News(1)), (2, NewsReceipt(1))]), []);
        assert_eq!(attempts(&[(0, Fail(None)), (0, News(1))]), [(0, Notice), (5, Notice)]);
        assert_eq!(
            attempts(&[(0, News(1)), (5, Offer(1, 0)), (9, End(1))]),
            [(0, Notice), (5, First)]
        );
    }

    #[test]
    fn a_connected_device_is_woken_only_if_it_sends_no_receipt() {
        assert_eq!(attempts(&[(0, Online), (0, Offer(1, 0)), (9, End(1))]), [(3, First)]);
        assert_eq!(attempts(&[(0, Online), (0, Offer(1, 0)), (2, Receipt(1))]), []);
    }

    #[test]
    fn a_device_that_leaves_is_woken_unless_it_has_rung() {
        let leaves = |alert, at| {
            attempts(&[(0, Online), (0, Offer(1, alert)), (1, Receipt(1)), (at, Offline)])
        };
        assert_eq!(leaves(0, 2), [(480, Reminder)]);
        assert_eq!(leaves(20, 5), [(20, First), (480, Reminder)]);
        assert_eq!(leaves(20, 60), [(63, First), (480, Reminder)]);
        assert_eq!(leaves(0, 500), [(503, Reminder)]);
    }

    #[test]
    fn a_device_that_has_fallen_asleep_by_the_time_to_ring_is_woken() {
        let quiet = [(0, Online), (0, Offer(1, 20)), (1, Receipt(1)), (20, Offer(1, 0))];
        assert_eq!(attempts(&[&quiet[..], &[(21, Receipt(1))]].concat()), []);
        assert_eq!(attempts(&[&quiet[..], &[(30, End(1))]].concat()), [(23, First)]);
    }

    #[test]
    fn a_wakeup_for_a_request_that_has_ended_does_not_stand_for_the_next() {
        let script = [(0, Offer(1, 0)), (2, End(1)), (20, Offer(2, 0)), (30, End(2))];
        assert_eq!(attempts(&script), [(0, First), (20, First)]);
    }

    #[test]
    fn a_burst_makes_one_wakeup_and_one_reminder() {
        let burst: Vec<_> = (0..100).map(|n| (u64::from(n) / 5, Offer(n, 0))).collect();
        assert_eq!(attempts(&burst), [(0, First), (480, Reminder)]);
    }

    #[test]
    fn a_wakeup_that_was_followed_up_does_not_stand_for_the_next_request() {
        let script =
            [(0, Offer(1, 0)), (4, Receipt(1)), (6, End(1)), (7, Offline), (9, Offer(2, 0))];
        assert_eq!(attempts(&script), [(0, First), (9, First), (489, Reminder)]);
    }

    #[test]
    fn failures_back_off_and_retry_after_holds_for_new_requests_too() {
        let script = [
            (0, Fail(None)),
            (0, Fail(None)),
            (0, Fail(Some(90))),
            (0, Offer(1, 0)),
            (20, Offer(2, 0)),
        ];
        let expected = [(0, First), (5, First), (15, First), (105, First), (480, Reminder)];
        assert_eq!(attempts(&script), expected);
        assert_eq!(attempts(&[(0, Fail(None)), (0, Offer(1, 0)), (2, End(1))]), [(0, First)]);
    }

    #[test]
    fn each_recipient_is_paid_by_itself() {
        let (start, id, browser) = (Instant::now(), RequestId([1; 3]), Browser(PHONE));
        let at = |seconds| start + Duration::from_secs(seconds);
        let [first, reminder] = [First, Reminder].map(|kind| Wakeup { id: Some(id), kind });
        let mut schedule = Schedule::default();
        schedule.add(Ntfy);
        schedule.add(browser);
        schedule.offered(id, (start, at(600)), false, start);

        assert_eq!(schedule.poll(Ntfy, start), Some(first));
        schedule.failed(Ntfy, None, start);
        assert_eq!(schedule.poll(browser, start), Some(first));
        schedule.sent(browser, first, start);
        assert_eq!([Ntfy, browser].map(|to| schedule.poll(to, at(479))), [Some(first), None]);

        // The browser's poll finds the reminder due while ntfy's first is still on its way.
        assert_eq!(schedule.poll(browser, at(480)), Some(reminder));
        schedule.sent(Ntfy, first, at(481));
        assert_eq!(schedule.poll(Ntfy, at(481)), Some(reminder));
    }
}
