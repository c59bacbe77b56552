//! The paired devices, and their connections.

mod frames;

use std::collections::BTreeMap;

use sayso_control::DeviceStatus;
use sayso_proto::frame::{Hello, HostInfo, PushKey, Refusal, RefusalCode};
use sayso_proto::{AnyFrame, DeviceId, Frame, MIN_VERSION, Pin, PublicKey, rendezvous::Url};

use crate::{Config, ConnectionId, Device, Network, Output, Push, Registry, outbox::Outbox};

pub(crate) const REVOKED: &str = "this device was revoked on the host: pair it again to use it";
/// A device that opens more connections than this loses its oldest.
const CONNECTIONS_EACH: usize = 4;

pub(crate) struct Devices {
    pub pin: Pin,
    pub registry: Registry,
    pub network: Network,
    /// Of the last [`crate::Listen`].
    generation: u64,
    web_enabled: bool,
    connections: BTreeMap<ConnectionId, Connection>,
    /// The one that the devices are told of.
    rendezvous: Option<Url>,
}

struct Connection {
    key: PublicKey,
    relayed: bool,
    /// It is a browser on the host itself.
    on_host: bool,
    /// The version that it speaks, once a paired device has said hello.
    version: Option<u32>,
    /// What it was last told of how to reach this host.
    told: Option<HostInfo>,
    watches_sessions: bool,
}

impl Devices {
    pub fn new(pin: Pin, registry: Registry, web_enabled: bool) -> Self {
        let (network, connections) = Default::default();
        Self { pin, registry, network, generation: 0, web_enabled, connections, rendezvous: None }
    }

    /// Whether the driver has answered the last [`crate::Listen`].
    pub fn has_network(&self) -> bool {
        self.network.generation == self.generation
    }

    pub fn is_enabled(&self, device: &Device) -> bool {
        self.web_enabled || device.browser.is_none()
    }

    /// The paired devices that may connect.
    pub fn enabled(&self) -> impl Iterator<Item = &Device> {
        let cut_off = self.are_cut_off();
        self.registry.paired().filter(move |device| !cut_off && self.is_enabled(device))
    }

    /// The paired devices know only a host key that has been lost.
    pub fn are_cut_off(&self) -> bool {
        self.registry.is_cut_off_from(self.pin)
    }

    fn greeted(&self) -> impl Iterator<Item = (&ConnectionId, &Connection)> {
        self.connections.iter().filter(|(_, connection)| connection.version.is_some())
    }

    /// A browser on the host is shown every request, as the host is.
    pub fn show(&self, is_for_devices: bool, frame: &Frame, out: &mut Outbox) {
        for (id, _) in self.greeted().filter(|(_, it)| is_for_devices || it.on_host) {
            out.send(*id, frame.clone());
        }
    }

    pub fn watch_sessions(&mut self, id: ConnectionId) {
        self.connections.entry(id).and_modify(|it| it.watches_sessions = true);
    }

    pub fn session_watchers(&self) -> Vec<ConnectionId> {
        self.greeted().filter(|(_, it)| it.watches_sessions).map(|(id, _)| *id).collect()
    }

    pub fn session_watchers_of(&self, device: DeviceId) -> Vec<ConnectionId> {
        let mut watchers = self.session_watchers();
        watchers.retain(|id| self.connections[id].key.pin().device_id() == device);
        watchers
    }

    pub fn is_any_online(&self, or_on_host: bool) -> bool {
        self.greeted().any(|(_, connection)| or_on_host || !connection.on_host)
    }

    pub fn host_info(&self, config: &Config, device: &Device) -> HostInfo {
        self.network.host_info(config, self.rendezvous.as_ref(), device)
    }

    /// Says hello to each connected device that has not been told how to reach this host now.
    fn advertise(&mut self, config: &Config, out: &mut Outbox) {
        // A mistyped URL must not take the place of a distant device's only way in.
        if config.rendezvous.is_none() || self.network.room == Some(Ok(())) {
            self.rendezvous = None;
        }
        self.rendezvous = self.rendezvous.take().or(config.rendezvous.clone());

        for (id, connection) in &mut self.connections {
            let device = self.registry.find(connection.key.pin());
            let Some((version, device)) = connection.version.zip(device) else { continue };
            let host = Some(self.network.host_info(config, self.rendezvous.as_ref(), device));
            if connection.told != host {
                connection.told.clone_from(&host);
                out.send(*id, Frame::Hello(Hello { version, min_version: MIN_VERSION, host }));
                if let (Some(_), Some(key)) = (&device.browser, self.network.push_key) {
                    out.send(*id, AnyFrame::PushKey(PushKey { key }));
                }
            }
        }
    }

    pub fn insert(&mut self, id: ConnectionId, key: PublicKey, relayed: bool, out: &mut Outbox) {
        for old in self.connections_of(key).iter().rev().skip(CONNECTIONS_EACH - 1) {
            self.close(*old, out);
        }
        let on_host = self.registry.find(key.pin()).is_some_and(Device::is_on_host);
        self.connections.insert(
            id,
            Connection {
                key,
                relayed,
                on_host,
                version: None,
                told: None,
                watches_sessions: false,
            },
        );
    }

    pub fn close(&mut self, id: ConnectionId, out: &mut Outbox) {
        let Some(closed) = self.connections.remove(&id) else { return };
        out.push(Output::Close(id));
        if closed.version.is_some() && self.greeted().all(|(_, it)| it.key != closed.key) {
            out.push(Output::Push(Push::Disconnected(closed.key.pin().device_id())));
        }
    }

    /// Says why, and closes.
    pub fn refuse(&mut self, id: ConnectionId, code: RefusalCode, reason: &str, out: &mut Outbox) {
        if let Some(connection) = self.connections.get(&id) {
            tracing::warn!("refused device {}: {reason}", connection.key.pin().device_id());
            out.send(id, Frame::Refused(Refusal::new(code, reason)));
            self.close(id, out);
        }
    }

    pub fn status(&self, device: &Device) -> DeviceStatus {
        let connection = self.greeted().filter(|(_, it)| it.key == device.link_key).last();
        let push = self.network.browsers.get(&device.id()).cloned();
        DeviceStatus {
            connected: connection.is_some(),
            relayed: connection.is_some_and(|(_, it)| it.relayed),
            ..device.status(self.are_cut_off(), self.web_enabled, push)
        }
    }

    pub fn connections_of(&self, key: PublicKey) -> Vec<ConnectionId> {
        self.connections.iter().filter(|(_, it)| it.key == key).map(|(id, _)| *id).collect()
    }
}
