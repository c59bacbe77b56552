//! The ways to this host: what the config says, what the driver has made of it, and what a device
//! or a pairing link is told.

use std::collections::BTreeMap;
use std::{net::SocketAddr, time::Duration};

use sayso_control::{Hop, Invitation, Page, ServedBy, WebStatus, time::millis};
use sayso_proto::web::{AppUrl, BrowserLink};
use sayso_proto::{
    Channel, DeviceId, PairingLink, Pin, PublicKey, Secret, frame::HostInfo, rendezvous::Url,
};

use crate::Device;
use crate::pairing::{DeviceKinds, LONGEST_PAIRING};

pub(crate) const DISABLED: &str =
    "browsers are switched off on the host by `[web] enabled = false`";

/// The host's part of the config, besides the policy's rules.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    /// Its path, for messages.
    pub file: String,
    pub name: String,
    pub timeout: Duration,
    pub expire_dialogs: bool,
    pub notify_after: Duration,
    pub notify_idle: bool,
    /// Who may answer where no rule says.
    pub consent: Vec<Channel>,
    pub pairing_timeout: Duration,
    pub rendezvous: Option<Url>,
    pub web_enabled: bool,
    pub web_url: Option<AppUrl>,
    pub web_app: Option<AppUrl>,
}

/// For whom the driver is to keep the ways open.
#[derive(Debug, Clone, Default)]
pub struct Listen {
    /// To be repeated in each [`Network`] from now on.
    pub generation: u64,
    /// Also those that are revoked or switched off, which may come in to be told so.
    pub devices: Vec<Device>,
    pub pairs_apps: bool,
    pub pairs_browsers: bool,
}

/// A port's address while it is open, or why it could not be opened.
pub type Listening = Result<Option<SocketAddr>, String>;

/// Those that were picked for a `listen` with port 0. They are kept from then on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ports {
    pub link: Option<u16>,
    pub web: Option<u16>,
}

/// How things stand outside.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    pub generation: u64,
    pub link: Listening,
    pub web: Listening,
    pub ports: Ports,
    /// Of the link's port, for devices.
    pub addresses: Vec<String>,
    /// Whether the room at the rendezvous is held, or why not. `None` until it has been tried.
    pub room: Option<Result<(), String>>,
    /// The rendezvous, if it has said that it serves the web app.
    pub serves_app: Option<Url>,
    pub ntfy: Option<Hop>,
    /// The key for Web Push, and each browser's push service.
    pub push_key: Option<PublicKey>,
    pub browsers: BTreeMap<DeviceId, Hop>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            generation: 0,
            link: Ok(None),
            web: Ok(None),
            ports: Ports::default(),
            addresses: Vec::new(),
            room: None,
            serves_app: None,
            ntfy: None,
            push_key: None,
            browsers: BTreeMap::new(),
        }
    }
}

pub fn localhost(port: u16) -> AppUrl {
    format!("http://localhost:{port}").parse().expect("localhost can have passkeys on any port")
}

impl Config {
    /// The pages that have been set up, the preferred one first.
    pub fn pages(&self, serves_app: Option<&Url>) -> impl Iterator<Item = Page> + use<> {
        // One that has only an IP address can have no passkey.
        let rendezvous = serves_app.filter(|url| url.secure);
        let rendezvous =
            rendezvous.and_then(|it| it.to_string().replacen("ws", "http", 1).parse().ok());
        [
            (self.web_app.clone(), ServedBy::Static),
            (self.web_url.clone(), ServedBy::Proxy),
            (rendezvous, ServedBy::Rendezvous),
        ]
        .into_iter()
        .filter_map(|(url, served_by)| Some(Page { url: url?, served_by }))
    }
}

impl Network {
    pub(crate) fn rendezvous_hop(&self, config: &Config) -> Option<Hop> {
        Some(Hop::new(config.rendezvous.as_ref()?.to_string(), self.room.clone()))
    }

    /// `None` where browsers have no part.
    pub(crate) fn web_status(&self, config: &Config) -> Option<WebStatus> {
        let status = WebStatus {
            listening: self.web.clone().ok().flatten(),
            pages: config.pages(self.serves_app.as_ref()).collect(),
        };
        let used = status.listening.is_some() || !status.pages.is_empty();
        (config.web_enabled && used).then_some(status)
    }

    /// How `device` reaches this host now.
    pub(crate) fn host_info(
        &self,
        config: &Config,
        rendezvous: Option<&Url>,
        device: &Device,
    ) -> HostInfo {
        let (addresses, rendezvous) = match &device.browser {
            None => (self.addresses.clone(), rendezvous.map(ToString::to_string)),
            Some(browser) => self.routes_from(&browser.app, config, rendezvous),
        };
        let push = device.browser.is_some() || self.ntfy.is_some();
        HostInfo { name: config.name.clone(), addresses, rendezvous, push }
    }

    /// The listener's URLs and the rendezvous, as far as a browser on `page` can dial them.
    fn routes_from(
        &self,
        page: &AppUrl,
        config: &Config,
        rendezvous: Option<&Url>,
    ) -> (Vec<String>, Option<String>) {
        let url = config.web_url.clone();
        let (listener, rendezvous) = if page.is_local() {
            let bound = self.web.clone().ok().flatten();
            let own = url.filter(|url| url.origin() == page.origin());
            (own.or(bound.map(|it| localhost(it.port()))), None)
        } else {
            (url.filter(|url| !url.is_local()), rendezvous.filter(|url| url.secure))
        };
        let addresses = listener.iter().map(|url| url.socket_url().to_string()).collect();
        (addresses, rendezvous.map(ToString::to_string))
    }

    /// Where either kind was asked for, it offers those that can be had.
    pub(crate) fn invitation(
        &self,
        config: &Config,
        kinds: DeviceKinds,
        (pin, secret): (Pin, Secret),
    ) -> Result<(DeviceKinds, Invitation), String> {
        let (name, addresses) = (config.name.clone(), self.addresses.clone());
        let rendezvous = config.rendezvous.as_ref().map(ToString::to_string);
        let link = PairingLink { name, addresses, pin, secret, rendezvous };
        let (app, browser) = (self.app_link(config, &link), self.browser_link(config, link));
        let (kinds, page, link, app_link) = match (kinds, browser) {
            (DeviceKinds::App, _) | (DeviceKinds::Either, Err(_)) => {
                (DeviceKinds::App, None, app?, None)
            }
            (DeviceKinds::Either, Ok((page, link))) if page.url.is_local() && app.is_ok() => {
                (DeviceKinds::Either, Some(page), link, app.ok())
            }
            (_, browser) => {
                browser.map(|(page, link)| (DeviceKinds::Browser, Some(page), link, None))?
            }
        };
        let expires_in_ms = millis(config.pairing_timeout.min(LONGEST_PAIRING));
        Ok((kinds, Invitation { link, expires_in_ms, page, app_link }))
    }

    fn app_link(&self, config: &Config, link: &PairingLink) -> Result<String, String> {
        self.link.clone()?;
        if self.addresses.is_empty() {
            let unset = || Err(format!("set link.listen or link.rendezvous in {}", config.file));
            let room = self.room.clone().unwrap_or_else(unset);
            room.map_err(|why| format!("no device could reach this host: {why}"))?;
        }
        Ok(link.to_string())
    }

    fn browser_link(&self, config: &Config, link: PairingLink) -> Result<(Page, String), String> {
        if !config.web_enabled {
            return Err(format!("{DISABLED}, in {}", config.file));
        }
        let page = match config.pages(self.serves_app.as_ref()).next() {
            Some(page) => page,
            None => {
                let port = self.web.clone()?.ok_or(DISABLED)?.port();
                Page { url: localhost(port), served_by: ServedBy::Host }
            }
        };
        let (addresses, rendezvous) =
            self.routes_from(&page.url, config, config.rendezvous.as_ref());
        let room = rendezvous.as_ref().and(self.room.clone());
        if page.served_by == ServedBy::Proxy || room != Some(Ok(())) {
            self.web.clone()?;
        }
        match room {
            Some(Ok(())) => {}
            _ if !addresses.is_empty() => {}
            Some(Err(why)) => return Err(format!("no browser could reach this host: {why}")),
            None => {
                return Err(format!(
                    "no browser could reach this host from {}: run `sayso setup web`, or set \
                     link.rendezvous to a wss:// URL",
                    page.url
                ));
            }
        }
        let link = PairingLink { addresses, rendezvous, ..link };
        let link = BrowserLink { app: page.url.clone(), link }.to_string();
        Ok((page, link))
    }
}
