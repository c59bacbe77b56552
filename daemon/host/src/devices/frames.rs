//! Which devices are let in, and what their frames mean.

use sayso_control::admin::Reply;
use sayso_proto::frame::{Hello, RefusalCode, Synced};
use sayso_proto::{AnyFrame, Frame, MIN_VERSION, SignedVerdict, VERSION};

use super::{Connection, REVOKED};
use crate::{Config, ConnectionId, Device, Host, Listen, Output, Ports, Push, Write};
use crate::{network::DISABLED, pairing::DeviceKinds};

impl Host {
    /// Asks the driver to update the listeners, after a change to the config, the devices or the pairing.
    pub(crate) fn listen(&mut self) {
        self.devices.generation += 1;
        let kinds = self.pairing.as_ref().map(|pairing| pairing.kinds);
        self.out.push(Output::Listen(Box::new(Listen {
            generation: self.devices.generation,
            devices: self.devices.registry.devices.clone(),
            pairs_apps: matches!(kinds, Some(DeviceKinds::App | DeviceKinds::Either)),
            pairs_browsers: matches!(kinds, Some(DeviceKinds::Browser | DeviceKinds::Either)),
        })));
    }

    pub(crate) fn on_network(&mut self) {
        let (ports, registry) = (self.devices.network.ports, &mut self.devices.registry);
        if ports != registry.ports() {
            Ports { link: registry.port, web: registry.web_port } = ports;
            self.queue.writes.push(self.now.mono, Write::Devices(registry.clone().into()));
        }
        self.devices.advertise(&self.config, &mut self.out);
        self.on_change();
        self.show_pairing_link();
    }

    pub(crate) fn on_config(&mut self, config: Config) {
        let devices = &mut self.devices;
        let was_enabled = std::mem::replace(&mut devices.web_enabled, config.web_enabled);
        let browsers = devices.registry.paired().filter(|device| device.browser.is_some());
        let browsers: Vec<_> = browsers.map(|browser| browser.link_key).collect();
        if was_enabled && !config.web_enabled && !browsers.is_empty() {
            for id in Vec::from_iter(browsers.iter().flat_map(|key| devices.connections_of(*key))) {
                devices.refuse(id, RefusalCode::Other, DISABLED, &mut self.out);
            }
            self.queue.distrust_devices();
            browsers.iter().for_each(|key| self.drop_messages_of(key.pin().device_id()));
        }
        self.config = config;
        self.listen();
    }

    pub(crate) fn on_frame(&mut self, from: ConnectionId, frame: AnyFrame) {
        if let Err((code, reason)) = self.take_frame(from, frame) {
            self.devices.refuse(from, code, &reason, &mut self.out);
        }
    }

    /// An error ends the connection.
    fn take_frame(
        &mut self,
        from: ConnectionId,
        frame: AnyFrame,
    ) -> Result<(), (RefusalCode, String)> {
        let refuse = |code, reason: &str| Err((code, reason.to_owned()));
        let failed = |why| (RefusalCode::PairingFailed, why);
        let Some(&Connection { key, version, .. }) = self.devices.connections.get(&from) else {
            return Ok(());
        };
        let device = match self.devices.registry.find(key.pin()) {
            Some(Device { revoked_at: Some(_), .. }) => {
                return refuse(RefusalCode::Revoked, REVOKED);
            }
            Some(device) if !self.devices.is_enabled(device) => {
                return refuse(RefusalCode::Other, DISABLED);
            }
            Some(device) => device.clone(),
            None => {
                return match frame {
                    AnyFrame::Base(Frame::Pair(pair)) => {
                        self.on_pair(from, key, pair.into()).map_err(failed)
                    }
                    AnyFrame::PairBrowser(pair) => {
                        self.on_pair(from, key, pair.into()).map_err(failed)
                    }
                    _ => refuse(
                        RefusalCode::NotPaired,
                        "this device is not paired: run `sayso pair` on the host",
                    ),
                };
            }
        };
        match (frame, version) {
            (AnyFrame::Base(Frame::Hello(hello)), None) => self.on_hello(from, &device, &hello)?,
            (_, None) => {
                return refuse(RefusalCode::Malformed, "a paired device must say hello first");
            }
            (AnyFrame::Base(Frame::ApprovalResponse(signed)), _) => {
                self.on_verdict(from, &device, signed);
            }
            (AnyFrame::Base(Frame::ApprovalReceived(receipt)), _) => {
                // A browser that cannot approve the request must not keep a phone asleep.
                if !device.is_on_host() || self.queue.takes_local_browser(receipt.id) {
                    self.out.push(Output::Push(Push::Received(receipt.id, device.id())));
                }
                if let Some(pending) = self.queue.receive_first(receipt.id) {
                    self.admins
                        .tell_watchers(&mut self.out, || Reply::Card(pending.card(self.now)));
                }
            }
            (AnyFrame::Base(Frame::Message(message)), _) => {
                self.on_unsigned_message(from, &device, message);
            }
            (AnyFrame::Instruction(signed), _) => self.on_instruction(from, &device, signed),
            (AnyFrame::WatchSessions(_), _) => self.watch_sessions(from, &device),
            (AnyFrame::SetAway(frame), _) => self.set_away(frame.away),
            (AnyFrame::GetActivity(frame), _) => {
                self.out.push(Output::SendActivity(from, frame.session));
            }
            (AnyFrame::NoticeReceived(receipt), _) if !device.is_on_host() => {
                self.out.push(Output::Push(Push::NoticeReceived(receipt.id)));
            }
            (AnyFrame::PushSubscription(frame), _) => {
                if let Some(browser) = &device.browser {
                    let push =
                        Push::Subscribed(device.id(), browser.app.clone(), frame.subscription);
                    self.out.push(Output::Push(push));
                    self.listen();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn on_verdict(&mut self, from: ConnectionId, device: &Device, signed: SignedVerdict) {
        let id = signed.id;
        let Err(refusal) = self.queue.answer_from_device(self.now, device, signed) else { return };
        tracing::warn!("refused a verdict of device {}: {:?}", device.id(), refusal.code);
        if refusal.code == RefusalCode::AlreadyEnded
            && let Some(ended) = self.queue.resolution(id)
        {
            self.out.send(from, Frame::ApprovalResolved(ended.clone()));
        }
        self.out.send(from, Frame::Refused(refusal));
    }

    fn on_hello(
        &mut self,
        from: ConnectionId,
        device: &Device,
        theirs: &Hello,
    ) -> Result<(), (RefusalCode, String)> {
        let Some(version) = theirs.negotiate() else {
            let reason = format!(
                "this host speaks versions {MIN_VERSION} to {VERSION} of the protocol: update the older of the two"
            );
            return Err((RefusalCode::Version, reason));
        };
        self.catch_up();
        if let Some(connection) = self.devices.connections.get_mut(&from) {
            connection.version = Some(version);
        }
        self.devices.advertise(&self.config, &mut self.out);
        let queue = self.queue.list().into_iter();
        let queue = queue.filter(|pending| pending.is_for_devices() || device.is_on_host());
        let offers = queue.map(|pending| Frame::ApprovalRequest(pending.offer(self.now)));
        for frame in offers.chain([Frame::Synced(Synced {})]).chain(self.messages.catch_up()) {
            self.out.send(from, frame);
        }
        self.on_change();
        Ok(())
    }
}
