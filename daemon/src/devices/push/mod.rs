//! Wakes a phone that is not listening, through ntfy and through each browser's push service.
//! Each recipient has a task of its own, so a failing service delays no decision, and no other
//! recipient.

mod browsers;
mod encrypt;
mod endpoint;
mod http;
mod ntfy;
mod schedule;
mod store;
mod stored;
#[cfg(test)]
mod tests;
mod vapid;
mod web;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sayso_proto::{DeviceId, RequestId, Secret, frame::Offer};
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout_at;
use tokio_util::task::AbortOnDropHandle;

pub use self::stored::subscribed_servers;
use super::link::LinkEvent;
use crate::config::push::PushConfig;
pub use browsers::BrowserPush;
use http::{Failure, Retry};
use schedule::{Kind, Recipient, Schedule, Wakeup};

/// A push service keeps a wake-up until the last request expires, and for at least this long.
const SHORTEST_TTL: Duration = Duration::from_secs(60);
const NOTICE_TTL: Duration = Duration::from_hours(1);

/// Follows the requests that devices may answer. It sends nothing until it has a recipient.
pub struct Push {
    shared: Arc<Shared>,
    tasks: BTreeMap<Recipient, AbortOnDropHandle<()>>,
    browsers: browsers::Browsers,
}

struct Shared {
    state: Mutex<State>,
    changed: Notify,
    events: mpsc::Sender<LinkEvent>,
}

#[derive(Default)]
struct State {
    schedule: Schedule,
    senders: BTreeMap<Recipient, Sender>,
    /// Opened for the first browser.
    store: Option<store::Store>,
}

struct Sender {
    /// `None` if nothing can be sent any more. `last` then says why.
    service: Option<Service>,
    server: String,
    last: Option<Result<(), String>>,
    /// Until when the service has asked to be left alone.
    quiet_until: Option<Instant>,
}

#[derive(Clone, PartialEq)]
enum Service {
    Ntfy(Arc<PushConfig>),
    Web(Arc<web::WebPush>),
}

impl Push {
    /// `events` hears of each attempt.
    pub fn new(events: mpsc::Sender<LinkEvent>) -> Self {
        let shared = Shared { state: Mutex::default(), changed: Notify::new(), events };
        Self { shared: shared.into(), tasks: BTreeMap::new(), browsers: Default::default() }
    }

    /// Sets the ntfy topic.
    pub fn configure(&mut self, config: Option<&PushConfig>) {
        self.set(Recipient::Ntfy, config.map(|config| Service::Ntfy(config.clone().into())));
    }

    /// How the last attempt at ntfy went, if there has been one.
    pub fn last(&self) -> Option<Result<(), String>> {
        self.shared.lock().senders.get(&Recipient::Ntfy)?.last.clone()
    }

    /// Sends each recipient a test request's one wake-up now, whoever is connected, unless its
    /// service has asked for a pause. It stands for no other request.
    pub fn test(&self, id: RequestId) {
        self.ended(id);
        for (&to, sender) in &mut self.shared.lock().senders {
            if let Some(service) = sender.service.clone()
                && sender.quiet_until.is_none_or(|until| until <= Instant::now())
            {
                sender.last = None;
                let (shared, wakeup) =
                    (self.shared.clone(), Wakeup { id: Some(id), kind: Kind::First });
                tokio::spawn(async move {
                    shared.attempt(to, &service, wakeup, |schedule| schedule.add(to)).await;
                    shared.changed.notify_waiters();
                });
            }
        }
    }

    /// `online`: some device is connected, and has been sent the offer.
    pub fn offered(&self, id: RequestId, offer: &Offer, online: bool) {
        self.change(|schedule, now| {
            let after = |ms| now + Duration::from_millis(ms);
            let times = (after(offer.alert_in_ms), after(offer.expires_in_ms));
            schedule.offered(id, times, online, now);
        });
    }

    pub fn notice(&self, id: Secret, online: bool) {
        self.change(|schedule, now| schedule.notice(id, online, now));
    }

    pub fn notice_received(&self, id: Secret) {
        self.change(|schedule, _| schedule.notice_received(id));
    }

    pub fn received(&self, id: RequestId, device: DeviceId) {
        self.change(|schedule, now| schedule.received(id, device, now));
    }

    pub fn disconnected(&self, device: DeviceId) {
        self.change(|schedule, now| schedule.disconnected(device, now));
    }

    pub fn ended(&self, id: RequestId) {
        self.change(|schedule, _| schedule.ended(id));
    }

    fn change(&self, change: impl FnOnce(&mut Schedule, Instant)) {
        change(&mut self.shared.lock().schedule, Instant::now());
        self.shared.changed.notify_waiters();
    }

    /// Starts, replaces or stops the sender for one recipient.
    fn set(&mut self, to: Recipient, service: Option<Service>) {
        let mut state = self.shared.lock();
        let Some(service) = service else {
            state.senders.remove(&to);
            state.schedule.remove(to);
            self.tasks.remove(&to);
            return;
        };
        if state.sender(to, &service).is_some() {
            return;
        }
        let task = tokio::spawn(send(self.shared.clone(), to, service.clone()));
        self.tasks.insert(to, AbortOnDropHandle::new(task));
        let server = service.server();
        let sender = Sender { service: Some(service), server, last: None, quiet_until: None };
        state.senders.insert(to, sender);
        state.schedule.add(to);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `settle` is called if this wake-up need not be tried again.
    async fn attempt(
        &self,
        to: Recipient,
        service: &Service,
        wakeup: Wakeup,
        settle: impl FnOnce(&mut Schedule),
    ) {
        let result = match service {
            Service::Ntfy(config) => ntfy::publish(config, wakeup).await,
            Service::Web(push) => {
                let expiry = self.lock().schedule.last_expiry();
                let left = expiry.map(|at| at.saturating_duration_since(Instant::now()));
                let shortest = if wakeup.kind == Kind::Notice { NOTICE_TTL } else { SHORTEST_TTL };
                push.publish(wakeup, left.unwrap_or_default().max(shortest)).await
            }
        };
        self.lock().record(to, service, result, settle);
        // Nobody listens once the daemon is stopping.
        let _ = self.events.send(LinkEvent::ReachChanged).await;
    }
}

impl State {
    /// The recipient's sender, unless its service has changed.
    fn sender(&mut self, to: Recipient, service: &Service) -> Option<&mut Sender> {
        self.senders.get_mut(&to).filter(|sender| sender.service.as_ref() == Some(service))
    }

    fn record(
        &mut self,
        to: Recipient,
        service: &Service,
        result: Result<(), Failure>,
        settle: impl FnOnce(&mut Schedule),
    ) {
        let (Some(sender), now) = (self.sender(to, service), Instant::now()) else { return };
        let retry = result.as_ref().err().map(|failure| failure.retry);
        let result = result.inspect_err(|failure| tracing::warn!("{failure}"));
        sender.last = Some(result.map_err(|failure| failure.to_string()));
        match retry {
            None | Some(Retry::NotThisWakeup) => settle(&mut self.schedule),
            Some(Retry::Later(pause)) => {
                sender.quiet_until = pause.map(|pause| now + pause);
                self.schedule.failed(to, pause, now);
            }
            Some(Retry::Never) => {
                sender.service = None;
                self.schedule.remove(to);
                if let (Recipient::Browser(device), Some(store)) = (to, &mut self.store) {
                    store.update(|subscribers| drop(subscribers.remove(&device)));
                }
            }
        }
    }
}

impl Service {
    fn server(&self) -> String {
        match self {
            Self::Ntfy(config) => config.ntfy.server(),
            Self::Web(push) => push.server(),
        }
    }
}

async fn send(shared: Arc<Shared>, to: Recipient, service: Service) {
    loop {
        // Made before the poll, so that no change after it is missed.
        let changed = shared.changed.notified();
        let (wakeup, next) = {
            let schedule = &mut shared.lock().schedule;
            (schedule.poll(to, Instant::now()), schedule.next(to))
        };
        match (wakeup, next) {
            (Some(wakeup), _) => {
                let sent = |it: &mut Schedule| it.sent(to, wakeup, Instant::now());
                shared.attempt(to, &service, wakeup, sent).await;
            }
            (None, Some(at)) => drop(timeout_at(at.into(), changed).await),
            (None, None) => changed.await,
        }
    }
}
