//! The ports, the rendezvous and the wake-ups, kept as the host and the config want them.

use std::collections::{HashMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, time::Duration};

use sayso_control::{Hop, time::Instant};
use sayso_host::{ConnectionId, Device, Event, Listen, Listening, Ports};
use sayso_proto::{AnyFrame, Pin, Signer, SoftwareKey};
use tokio::sync::mpsc;

use super::LiveConfig;
use crate::devices::link::{Admission, Link, LinkEvent, Peer, Site};
use crate::{config::Home, control::clock, devices::push::Push};

/// At boot, the address of a VPN can come later than the daemon.
const RETRY_INTERVAL: Duration = Duration::from_secs(3);

pub(super) struct Network {
    pub wanted: Listen,
    /// Set while a port cannot be opened.
    pub retry_at: Option<Instant>,
    home: Home,
    pin: Pin,
    link: Link,
    push: Push,
    allowlist: Arc<Mutex<Allowlist>>,
    peers: HashMap<ConnectionId, Peer>,
    /// As the host was last told.
    state: sayso_host::Network,
}

/// What the handshakes know of the registry.
#[derive(Default)]
struct Allowlist {
    known: HashMap<Pin, Admission>,
    pairing: bool,
}

impl Network {
    pub fn new(
        home: &Home,
        key: SoftwareKey,
        ports: Ports,
        events: mpsc::Sender<LinkEvent>,
    ) -> anyhow::Result<Self> {
        let allowlist = Arc::new(Mutex::new(Allowlist::default()));
        let in_handshake = allowlist.clone();
        let admit = move |pin| {
            let allowlist = in_handshake.lock().unwrap_or_else(PoisonError::into_inner);
            let unknown = if allowlist.pairing { Admission::Stranger } else { Admission::Refused };
            allowlist.known.get(&pin).copied().unwrap_or(unknown)
        };
        Ok(Self {
            wanted: Listen::default(),
            retry_at: None,
            home: home.clone(),
            pin: key.public_key().pin(),
            push: Push::new(events.clone()),
            link: Link::new(key.into(), admit, events)?,
            allowlist,
            peers: HashMap::new(),
            state: sayso_host::Network { ports, ..Default::default() },
        })
    }

    pub fn on_link(&mut self, event: LinkEvent, config: &LiveConfig, events: &mut VecDeque<Event>) {
        let event = match event {
            LinkEvent::Opened { connection, key, relayed, peer } => {
                // The device is about to be told the addresses, of which a change may have gone unseen.
                if self.link.addresses() != self.state.addresses {
                    events.push_back(self.apply(config));
                }
                self.peers.insert(connection, peer);
                Event::DeviceConnected { connection, key, relayed }
            }
            LinkEvent::Frame { connection, frame } => Event::Frame(connection, frame),
            LinkEvent::Closed { connection } => Event::DeviceDisconnected(connection),
            LinkEvent::ReachChanged => self.apply(config),
        };
        events.push_back(event);
    }

    pub fn send(&self, to: ConnectionId, frame: AnyFrame) {
        if let Some(peer) = self.peers.get(&to) {
            peer.send(frame);
        }
    }

    pub fn close(&mut self, connection: ConnectionId) {
        self.peers.remove(&connection);
    }

    pub fn push(&mut self, event: sayso_host::Push) {
        use sayso_host::Push::*;
        match event {
            Offered { id, offer, online } => self.push.offered(id, &offer, online),
            Notice { id, online } => self.push.notice(id, online),
            NoticeReceived(id) => self.push.notice_received(id),
            Received(id, device) => self.push.received(id, device),
            Ended(id) => self.push.ended(id),
            Disconnected(device) => self.push.disconnected(device),
            Test(id) => self.push.test(id),
            Subscribed(device, app, subscription) => {
                self.push.subscribe(device, &app, subscription)
            }
        }
    }

    /// Opens and closes what it must, and gives the event that says how things then stand.
    pub fn apply(&mut self, live: &LiveConfig) -> Event {
        let (config, state) = (live.current(), &mut self.state);
        let Listen { generation, devices, pairs_apps, pairs_browsers } = &self.wanted;
        let paired = || devices.iter().filter(|device| device.revoked_at.is_none());
        let browsers = || paired().filter(|device| device.browser.is_some());
        let admission = |device: &Device| match device.revoked_at {
            None if config.web.enabled || device.browser.is_none() => Admission::Paired,
            // It may come in to be told why it is refused.
            _ => Admission::Stranger,
        };
        let known = devices.iter().map(|it| (it.link_key.pin(), admission(it))).collect();
        let pairing = *pairs_apps || *pairs_browsers;
        *self.allowlist.lock().unwrap_or_else(PoisonError::into_inner) =
            Allowlist { known, pairing };

        let rendezvous =
            if pairing || !devices.is_empty() { config.link.rendezvous.clone() } else { None };
        self.link.set_rendezvous(rendezvous, config.link.rendezvous_token.clone());
        self.push.configure(paired().next().and(config.push.as_ref()));
        self.push.configure_browsers(&self.home, &config.web, browsers().map(Device::id));

        let has_apps = *pairs_apps || devices.iter().any(|device| device.browser.is_none());
        let address = if has_apps { config.link.listen.0 } else { None };
        open_port("link.listen", address, &mut state.ports.link, &mut state.link, |address| {
            self.link.listen(address, config.link.private_only)
        });

        state.serves_app = self.link.rendezvous_with_app().cloned();
        let web = &config.web;
        let has_browsers = web.listen.is_some()
            || web.url.is_some()
            || *pairs_browsers
            || browsers().next().is_some();
        let address = (web.enabled && has_browsers)
            .then(|| web.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()));
        let pages = live.for_host().pages(state.serves_app.as_ref());
        let paired_at = paired().filter_map(|it| Some(it.browser.as_ref()?.party.origin.clone()));
        let origins = pages.map(|page| page.url.origin().to_owned()).chain(paired_at).collect();
        let site = Site { room: self.pin, url: web.url.clone(), origins };
        open_port("web.listen", address, &mut state.ports.web, &mut state.web, |address| {
            self.link.listen_for_browsers(address.map(|address| (address, site)))
        });

        let has_failed = state.link.is_err() || state.web.is_err();
        self.retry_at = has_failed.then(|| clock::mono() + RETRY_INTERVAL);
        (state.generation, state.addresses) = (*generation, self.link.addresses());
        (state.room, state.push_key) = (self.link.room(), self.push.key());
        state.ntfy = config.push.as_ref().map(|it| Hop::new(it.ntfy.server(), self.push.last()));
        let hop = |id| self.push.browser(id).map(|it| (id, Hop::new(it.server, it.last)));
        state.browsers = browsers().map(Device::id).filter_map(hop).collect();
        Event::Network(state.clone().into())
    }
}

/// Has `listen` open `address`, or close. Port 0 is picked once, and then `kept`.
fn open_port(
    config_key: &str,
    mut address: Option<SocketAddr>,
    kept: &mut Option<u16>,
    state: &mut Listening,
    listen: impl FnOnce(Option<SocketAddr>) -> io::Result<Option<SocketAddr>>,
) {
    let mut picks = false;
    if let Some(address) = address.as_mut().filter(|it| it.port() == 0) {
        address.set_port(kept.unwrap_or(0));
        picks = kept.is_none();
    }
    let listening = listen(address).map_err(|error| {
        let address = address.map(|it| it.to_string()).unwrap_or_default();
        let remedy = match error.kind() {
            io::ErrorKind::AddrNotAvailable => "bring that network up",
            _ => "free that port",
        };
        format!("cannot listen on {address} ({error}): {remedy}, or set {config_key}")
    });
    match &listening {
        Err(problem) if listening != *state => tracing::error!("{problem}"),
        Ok(Some(bound)) if picks => *kept = Some(bound.port()),
        _ => {}
    }
    *state = listening;
}
