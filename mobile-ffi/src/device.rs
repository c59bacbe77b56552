//! The handle that an app or a Rust program holds.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use sayso_device::stored::{HOSTS, JOURNAL};
use sayso_proto::{RequestId, Verdict};
use tokio::{runtime::Builder, sync::mpsc::unbounded_channel};

use crate::{
    CardKey, CardView, DeviceError, Event, HistoryEntry, HistoryLine, HostView, InboxLine, Keys,
    Listener, NoticeView, Pending, Storage, clock, inbox::MAX_OPEN, network, shared::Shared,
};

/// Room for a full queue to arrive and end before a subscriber reads anything.
const MAX_EVENTS: usize = 3 * MAX_OPEN;

/// A device and its links to every paired host. Any thread may call it. A method that signs or
/// saves blocks, so an app calls those off its main thread; the others return at once.
#[derive(uniffi::Object)]
pub struct Device {
    pub(crate) shared: Arc<Shared>,
}

#[uniffi::export]
impl Device {
    /// Loads the stored state and starts to connect.
    #[uniffi::constructor]
    pub fn new(
        keys: Arc<dyn Keys>,
        storage: Arc<dyn Storage>,
        listener: Option<Arc<dyn Listener>>,
    ) -> Result<Self, DeviceError> {
        let (hosts, journal) = (storage.load(HOSTS.into())?, storage.load(JOURNAL.into())?);
        let ((to_network, effects), (notify, changed)) = (unbounded_channel(), sync_channel(1));
        let shared = Arc::new(Shared::new(keys, storage, to_network, notify));
        shared.change(|core, now| core.load(hosts.as_deref(), journal.as_deref(), now))?;

        let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| {
            DeviceError::Unreachable { reason: format!("cannot start networking: {error}") }
        })?;
        let (networking, publishing) = (network::run(shared.clone(), effects), shared.clone());
        thread::spawn(move || runtime.block_on(networking));
        thread::spawn(move || publishing.publish(&changed, listener.as_deref()));
        Ok(Self { shared })
    }

    /// Retries each link that is down and checks each that is up. Call it when the network
    /// changes and when the app comes to the front.
    pub fn reconnect_now(&self) {
        self.shared.change(|core, now| core.reconnect(now));
    }

    /// Denies without the confirm screen, as from a notification. Blocks.
    pub fn deny(&self, card: CardKey, reason: String) -> Result<(), DeviceError> {
        let pending = self.shared.read().core.request(&card)?;
        self.answer(&pending, Verdict::deny(reason))
    }

    /// Closes every link and saves, for good. Dropping the device does the same. Blocks.
    pub fn stop(&self) {
        self.shared.stop();
    }

    pub fn hosts(&self) -> Vec<HostView> {
        self.shared.read().core.hosts()
    }

    /// This device's own, at that host, for a person to compare with what the host shows.
    pub fn device_fingerprint(&self, host: String) -> Option<String> {
        self.shared.read().core.device_fingerprint(&host)
    }

    /// The waiting and sending cards of every host, oldest first.
    pub fn cards(&self) -> Vec<CardView> {
        self.shared.read().core.cards(clock::now())
    }

    /// The same cards, each with who is asking, for the inbox and for notifications.
    pub fn inbox_lines(&self) -> Vec<InboxLine> {
        self.shared.read().core.inbox_lines(clock::now())
    }

    /// Newest first.
    pub fn history(&self) -> Vec<HistoryEntry> {
        self.history_lines().into_iter().map(|line| line.entry).collect()
    }

    /// The same entries, each with who asked.
    pub fn history_lines(&self) -> Vec<HistoryLine> {
        self.shared.read().core.history()
    }

    /// Newest first. A host wakes nobody for a notice that has arrived, so an app that is out of
    /// sight must ring for a new one itself.
    pub fn notices(&self) -> Vec<NoticeView> {
        self.shared.read().core.notices()
    }

    pub fn mark_notices_read(&self) {
        self.shared.change(|core, _| core.mark_notices_read());
    }

    /// Why the history, or a host's new addresses, could not be saved.
    pub fn storage_problem(&self) -> Option<String> {
        self.shared.read().core.storage_problem()
    }
}

/// For Rust programs, which see to it themselves that a request is read before it is approved.
impl Device {
    /// Each host's state and open requests as they are now, then all that happens. The channel
    /// closes when the device stops, or if the reader falls tens of thousands of events behind.
    pub fn events(&self) -> Receiver<Event> {
        let (sender, receiver) = sync_channel(MAX_EVENTS);
        let mut state = self.shared.read();
        let fits = state.core.replay().all(|event| sender.try_send(event).is_ok());
        if fits && state.network.is_some() {
            state.subscribers.push(sender);
        }
        receiver
    }

    /// The open requests of every host, oldest first.
    pub fn pending(&self) -> Vec<Pending> {
        self.shared.read().core.pending()
    }

    /// The open requests with this id, at most one a host, without listing all the others.
    pub fn pending_with_id(&self, id: RequestId) -> Vec<Pending> {
        self.shared.read().core.pending_with_id(id)
    }

    /// What else the request's signed bytes say, such as what would be lost.
    pub fn details(&self, pending: &Pending) -> Arc<sayso_proto::Details> {
        self.shared.read().core.details(pending)
    }

    /// Signs `verdict` with the key that it needs, and sends it. [`Event::Resolved`] or
    /// [`Event::Refused`] says what the host made of it.
    pub fn answer(&self, pending: &Pending, verdict: Verdict) -> Result<(), DeviceError> {
        let signing = self.shared.read().core.answer(pending, verdict)?;
        self.shared.sign_and_send(signing)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.stop();
    }
}
