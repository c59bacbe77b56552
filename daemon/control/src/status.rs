//! What the daemon says of itself. These are also the fields of the commands' `--json`.

use std::{collections::BTreeMap, net::SocketAddr};

use sayso_proto::{Channel, Details, DeviceId, Digest, Request, web::AppUrl};
use serde::{Deserialize, Serialize};

/// The links of an open pairing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invitation {
    /// For a browser if there is a `page`, and otherwise for a native app.
    pub link: String,
    pub expires_in_ms: u64,
    #[serde(default)]
    pub page: Option<Page>,
    /// For a native app, where either may pair.
    #[serde(default)]
    pub app_link: Option<String>,
}

/// Where a browser loads the app.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub url: AppUrl,
    pub served_by: ServedBy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServedBy {
    /// The host's listener, at `localhost`.
    Host,
    /// The host's listener, at `[web] url`.
    Proxy,
    Rendezvous,
    /// Whoever serves `[web] app`.
    Static,
}

/// A request that waits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub request: Request,
    #[serde(default)]
    pub details: Details,
    pub digest: Digest,
    pub age_ms: u64,
    pub expires_in_ms: u64,
    /// Who may answer.
    pub consent: Vec<Channel>,
    /// A device has acknowledged it.
    pub received: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    /// The program on disk is no longer the one that runs.
    pub outdated: bool,
    pub host: String,
    pub fingerprint: String,
    /// The config that it reads, and the folder of its state.
    #[serde(default)]
    pub config_file: String,
    #[serde(default)]
    pub state_dir: String,
    /// What `~` is in its rules.
    #[serde(default)]
    pub user_home: String,
    /// The open port, if there is one.
    pub listening: Option<String>,
    pub rendezvous: Option<Hop>,
    pub push: Option<Hop>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web: Option<WebStatus>,
    pub pending: usize,
    pub paused_ms: Option<u64>,
    /// Those of one session or one project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<PauseStatus>,
    #[serde(default)]
    pub away: bool,
    /// The config has some.
    #[serde(default)]
    pub has_harnesses: bool,
    pub devices: Vec<DeviceStatus>,
    /// For each agent whose gate has called since the daemon started, how long ago it last did.
    #[serde(default)]
    pub gated_ms_ago: BTreeMap<String, u64>,
    /// What needs a person: a broken config, a log that cannot be written, a parked harness.
    pub problems: Vec<String>,
}

impl Status {
    /// The rendezvous, and every push service.
    pub fn hops(&self) -> impl Iterator<Item = &Hop> {
        let browsers = self.devices.iter().filter_map(|it| it.browser.as_ref()?.push.as_ref());
        self.rendezvous.iter().chain(&self.push).chain(browsers)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PauseStatus {
    #[serde(flatten)]
    pub only: crate::Filter,
    pub left_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebStatus {
    /// The web listener's port, while it is open.
    pub listening: Option<SocketAddr>,
    /// Those that have been set up. A browser is paired on the first.
    pub pages: Vec<Page>,
}

/// A server on the way to the devices.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hop {
    pub server: String,
    /// It has been tried, and worked the last time.
    pub works: bool,
    /// Why it did not. This is among the status's `problems` too.
    pub problem: Option<String>,
}

impl Hop {
    /// `last` is how the last attempt went, if there has been one.
    pub fn new(server: String, last: Option<Result<(), String>>) -> Self {
        Self { server, works: last == Some(Ok(())), problem: last.and_then(Result::err) }
    }

    pub fn is_untried(&self) -> bool {
        !self.works && self.problem.is_none()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceStatus {
    pub id: DeviceId,
    pub name: String,
    pub fingerprint: String,
    /// The device's own word that its keys are in hardware.
    pub hardware: bool,
    pub paired_at: String,
    pub connected: bool,
    pub relayed: bool,
    /// It knows only a host key that has been lost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub browser: Option<BrowserStatus>,
}

impl DeviceStatus {
    /// Whether it answers as the `device` channel.
    pub fn is_device_channel(&self) -> bool {
        self.browser.as_ref().is_none_or(|browser| browser.enabled && !browser.local)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrowserStatus {
    /// The page that it was paired on.
    pub app: AppUrl,
    /// It is on the host itself, and counts as the `local` channel.
    pub local: bool,
    /// False under `[web] enabled = false`.
    pub enabled: bool,
    /// Its push service, if it has subscribed.
    pub push: Option<Hop>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantId(pub u64);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantStatus {
    pub id: GrantId,
    pub session: String,
    pub alias: String,
    pub tool: String,
    /// What it covers, as the card said.
    pub covers: String,
    pub channel: Channel,
}
