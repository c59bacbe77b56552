//! Pairing. One link is open at a time, and only while the command that asked for it runs.
//!
//! The first device needs the link's secret alone. A further one also becomes a request that only
//! a paired device can approve. After a lost host key none can, so the new device takes their place.

use std::time::Duration;

use sayso_control::admin::{Error, Reply};
use sayso_control::agent::{Held, Response};
use sayso_control::time::{Instant, millis, timestamp};
use sayso_control::{Action, Call, EntryPoint};
use sayso_policy::Evaluation;
use sayso_proto::frame::{Pair, PairBrowser, PairWaiting, Paired, RefusalCode};
use sayso_proto::web::AppUrl;
use sayso_proto::{Args, Channel, Frame, Kind, PublicKey, Secret, preview::shorten};
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::network::DISABLED;
use crate::queue::{Submission, Waiter};
use crate::{Browser, Change, ClientId, ConnectionId, Device, Host, Registry, Write};

pub const LONGEST_PAIRING: Duration = Duration::from_mins(5);
const WRONG_TRIES: u32 = 5;

pub(crate) struct Pairing {
    client: ClientId,
    pub kinds: DeviceKinds,
    stage: Stage,
}

/// What kind of device may use a pairing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeviceKinds {
    App,
    Browser,
    Either,
}

/// What a device says of itself when it asks to pair.
pub(crate) struct Applicant {
    secret: Secret,
    name: String,
    approval_key: PublicKey,
    hardware: bool,
    /// For a browser, the page that it is on.
    origin: Option<String>,
}

impl From<Pair> for Applicant {
    fn from(Pair { secret, name, approval_key, hardware }: Pair) -> Self {
        Self { secret, name, approval_key, hardware, origin: None }
    }
}

impl From<PairBrowser> for Applicant {
    fn from(PairBrowser { secret, name, passkey, origin }: PairBrowser) -> Self {
        Self { secret, name, approval_key: passkey, hardware: false, origin: Some(origin) }
    }
}

enum Stage {
    Preparing,
    Open {
        secret: Secret,
        expires_at: Instant,
        wrong_tries: u32,
        /// The page in the link, if a browser may use it.
        page: Option<AppUrl>,
    },
    /// The link has been used.
    Candidate {
        connection: ConnectionId,
        device: Box<Device>,
    },
}

impl Pairing {
    pub fn expires_at(&self) -> Option<Instant> {
        match self.stage {
            Stage::Open { expires_at, .. } => Some(expires_at),
            Stage::Preparing | Stage::Candidate { .. } => None,
        }
    }
}

impl Host {
    pub(crate) fn open_pairing(&mut self, client: ClientId, kinds: DeviceKinds) {
        self.fail_pairing("a newer `sayso pair` has replaced this one");
        self.pairing = Some(Pairing { client, kinds, stage: Stage::Preparing });
        self.listen();
    }

    /// Not before the rendezvous has been tried, or a quick device would find the room empty.
    pub(crate) fn show_pairing_link(&mut self) {
        let Some(Pairing { client, kinds, stage: Stage::Preparing }) = self.pairing else { return };
        let (secret, network) = (self.new_secret(), &self.devices.network);
        if network.rendezvous_hop(&self.config).is_some_and(|hop| hop.is_untried()) {
            return;
        }
        let (kinds, invitation) =
            match network.invitation(&self.config, kinds, (self.devices.pin, secret)) {
                Ok(made) => made,
                Err(why) => return self.fail_pairing(&why),
            };
        let stage = Stage::Open {
            secret,
            expires_at: self.now.mono + Duration::from_millis(invitation.expires_in_ms),
            wrong_tries: 0,
            page: invitation.page.as_ref().map(|page| page.url.clone()),
        };
        self.pairing = Some(Pairing { client, kinds, stage });
        // The port for the kind that it no longer takes may close.
        self.listen();
        self.out.reply(client, Reply::Link(invitation));
    }

    /// Fails with what to tell the device.
    pub(crate) fn on_pair(
        &mut self,
        connection: ConnectionId,
        link_key: PublicKey,
        pair: Applicant,
    ) -> Result<(), String> {
        self.expire_pairing();
        let Some(Pairing { kinds, stage: Stage::Open { secret, wrong_tries, page, .. }, .. }) =
            &mut self.pairing
        else {
            return Err("the link has been used or has expired: run `sayso pair` again".into());
        };
        if !bool::from(secret.0.ct_eq(&pair.secret.0)) {
            *wrong_tries += 1;
            if *wrong_tries == WRONG_TRIES {
                self.fail_pairing(
                    "the link was withdrawn after five wrong tries: run `sayso pair` again",
                );
            }
            return Err("the link is wrong, used or expired: scan the newest code".into());
        }
        let browser = match (pair.origin, page.clone()) {
            (None, _) if *kinds == DeviceKinds::Browser => {
                return Err("this link is for a browser: run `sayso pair` for an app".into());
            }
            (None, _) => None,
            (Some(_), None) => {
                return Err("this link is for an app: run `sayso pair --web` for a browser".into());
            }
            (Some(origin), Some(app)) if origin != app.origin() => {
                return Err(format!(
                    "this host pairs a browser only at {app}: open the link there, or set \
                     `[web] app` on the host to the address of this page"
                ));
            }
            (Some(_), Some(app)) => Some(Browser { party: app.relying_party(), app }),
        };
        let taken = |device: &Device| device.id() == link_key.pin().device_id();
        if pair.approval_key == link_key || self.devices.registry.devices.iter().any(taken) {
            return Err("a device needs two new keys, each its own: try again".into());
        }

        let device = Device {
            signs_messages: false,
            name: shorten(pair.name.trim(), 60),
            link_key,
            approval_key: pair.approval_key,
            hardware: pair.hardware,
            paired_at: timestamp(self.now.wall),
            revoked_at: None,
            browser,
        };
        let call = pairing_call(&device);
        if let Some(pairing) = &mut self.pairing {
            pairing.stage = Stage::Candidate { connection, device: device.into() };
        }
        if self.devices.registry.paired().next().is_none() || self.devices.are_cut_off() {
            self.store_pairing();
        } else if self.devices.enabled().next().is_none() {
            self.fail_pairing(&format!(
                "a paired browser must approve the new device, but {DISABLED}: change that, or \
                 run `sayso devices revoke`"
            ));
        } else {
            let reason = "a new device wants to pair, and could then approve calls".into();
            let evaluation = Evaluation::plain(Action::Prompt, reason, vec![Channel::Device]);
            self.queue.submit(self.now, Submission::new(Waiter::Pairing, call, evaluation));
        }
        Ok(())
    }

    fn candidate(&self) -> Option<(ClientId, ConnectionId, Device)> {
        let Pairing { client, stage, .. } = self.pairing.as_ref()?;
        let Stage::Candidate { connection, device } = stage else { return None };
        Some((*client, *connection, Device::clone(device)))
    }

    pub(crate) fn on_pairing_held(&mut self, held: &Held) {
        let Some((client, connection, device)) = self.candidate() else { return };
        let expires_in_ms = millis(held.expires_in);
        self.out.send(connection, Frame::PairWaiting(PairWaiting { expires_in_ms }));
        let fingerprint = device.link_key.pin().fingerprint();
        self.out.reply(client, Reply::PairWaiting { name: device.name, fingerprint });
    }

    pub(crate) fn on_pairing_decided(&mut self, response: Response) {
        match response {
            Response::Allow { .. } => self.store_pairing(),
            Response::Deny { reason } => {
                self.fail_pairing(&format!("the new device was not approved: {reason}"));
            }
            Response::Defer | Response::Ask { .. } => {
                self.fail_pairing("the new device was not approved");
            }
        }
    }

    /// Nothing changes unless the audit log has taken all of it.
    fn store_pairing(&mut self) {
        let Some((.., device)) = self.candidate() else { return };
        if !self.devices.is_enabled(&device) {
            return self.fail_pairing(DISABLED);
        }
        let (mut registry, mut lines) = (self.devices.registry.clone(), Vec::new());
        // They must not come back, with the old key, beside a device that they never approved.
        if self.devices.are_cut_off() {
            for old in registry.devices.iter_mut().filter(|old| old.revoked_at.is_none()) {
                old.revoked_at = Some(device.paired_at.clone());
                let (name, id) = (&old.name, old.id());
                let why =
                    format!("{name} ({id}) is revoked, as the host key that it knew is lost.");
                lines.push(("device_revoked", why, json!({ "device": id, "name": name })));
            }
        }
        lines.push(("device_paired", paired_text(&device), json!(device)));
        registry.replacement_key = None;
        registry.devices.push(device);

        let entries = lines.iter().map(|(what, why, details)| self.entry(what, why, details));
        let mut writes: Vec<_> = entries.map(|entry| Write::Line(entry.into())).collect();
        writes.push(Write::Devices(registry.clone().into()));
        let events = lines.into_iter().map(|(what, why, _)| (what, why)).collect();
        self.begin(writes, Change::Pair(registry, events));
    }

    pub(crate) fn finish_pairing(&mut self, registry: Registry, events: Vec<(&str, String)>) {
        let Some((client, connection, device)) = self.candidate() else { return };
        (self.devices.registry, self.pairing) = (registry, None);
        for (what, why) in events {
            self.announce(what, &why);
        }
        self.listen();
        let host = self.devices.host_info(&self.config, &device);
        self.out.send(connection, Frame::Paired(Paired { device: device.id(), host }));
        self.devices.close(connection, &mut self.out);
        self.out.reply(client, Reply::Paired(self.devices.status(&device)));
        self.notify("device_paired", "A device was paired".into(), paired_text(&device), None);
        self.on_change();
    }

    pub(crate) fn expire_pairing(&mut self) {
        if self.pairing.as_ref().and_then(Pairing::expires_at).is_some_and(|it| it <= self.now.mono)
        {
            self.fail_pairing("the link expired before a device used it: run `sayso pair` again");
        }
    }

    pub(crate) fn close_pairing_of(&mut self, client: ClientId) {
        if self.pairing.as_ref().is_some_and(|pairing| pairing.client == client) {
            self.fail_pairing("`sayso pair` was stopped on the host");
        }
    }

    pub(crate) fn on_candidate_gone(&mut self, gone: ConnectionId) {
        if self.candidate().is_some_and(|(_, connection, _)| connection == gone) {
            self.fail_pairing("the new device left before it was approved: run `sayso pair` again");
        }
    }

    pub(crate) fn fail_pairing(&mut self, reason: &str) {
        let Some(Pairing { client, stage, .. }) = self.pairing.take() else { return };
        if let Stage::Candidate { connection, .. } = stage {
            self.devices.refuse(connection, RefusalCode::PairingFailed, reason, &mut self.out);
            self.queue.withdraw(self.now, Waiter::Pairing, false);
        }
        self.out.fail(client, Error::Pairing(reason.into()));
        self.listen();
    }
}

fn paired_text(device: &Device) -> String {
    format!("{} ({}) can now approve calls.", device.name, device.id())
}

fn pairing_call(device: &Device) -> Call {
    let fingerprint = device.link_key.pin().fingerprint();
    let (name, hardware) = (&device.name, device.hardware);
    let args = match &device.browser {
        None => json!({ "name": name, "fingerprint": fingerprint, "hardware": hardware }),
        Some(Browser { app, .. }) => {
            json!({ "name": name, "fingerprint": fingerprint, "browser": app })
        }
    };
    let args = Args::of(&args).expect("three short fields are within the limits");
    let call = Call::new(EntryPoint::Ask, "sayso", "pair", args);
    Call { kind: Kind::Pairing, timeout: Some(LONGEST_PAIRING), ..call }
}
