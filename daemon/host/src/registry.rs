//! The devices that the host has paired.

use sayso_control::{BrowserStatus, DeviceStatus, Hop};
use sayso_proto::{Channel, DeviceId, Pin, PublicKey, passkey::RelyingParty, web::AppUrl};
use serde::{Deserialize, Serialize};

use crate::{DeviceKeys, Ports};

/// What to tell the person while the paired devices do not know the host's key.
pub fn lost_key_problem(key_file: &str) -> String {
    format!(
        "the host key that the paired devices know is lost, so none can connect: restore {key_file} \
         and restart the daemon, or run `sayso pair`, which revokes them"
    )
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub link_key: PublicKey,
    pub approval_key: PublicKey,
    /// The device's own word that its keys are in hardware.
    pub hardware: bool,
    pub paired_at: String,
    /// A revoked device stays, to be told so and for its old signatures to be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<String>,
    /// Set for a browser, whose approval key is a passkey.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub browser: Option<Browser>,
    /// It has signed a message, so one that it has not signed is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signs_messages: bool,
}

/// The page that a browser was paired on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Browser {
    pub app: AppUrl,
    #[serde(rename = "relying_party")]
    pub party: RelyingParty,
}

impl Device {
    pub fn id(&self) -> DeviceId {
        self.link_key.pin().device_id()
    }

    pub fn keys(&self) -> DeviceKeys {
        let party = self.browser.as_ref().map(|browser| browser.party.clone());
        DeviceKeys { link: self.link_key, approval: self.approval_key, party }
    }

    /// As it is while not connected. `push` is a browser's push service.
    pub fn status(&self, cut_off: bool, web_enabled: bool, push: Option<Hop>) -> DeviceStatus {
        DeviceStatus {
            id: self.id(),
            name: self.name.clone(),
            fingerprint: self.link_key.pin().fingerprint(),
            hardware: self.hardware,
            paired_at: self.paired_at.clone(),
            connected: false,
            relayed: false,
            cut_off,
            browser: self.browser.as_ref().map(|browser| BrowserStatus {
                app: browser.app.clone(),
                local: self.is_on_host(),
                enabled: web_enabled,
                push,
            }),
        }
    }

    /// The consent channel that it counts as.
    pub fn channel(&self) -> Channel {
        if self.is_on_host() { Channel::Local } else { Channel::Device }
    }

    /// It is a browser on the host itself, which counts as the `local` channel.
    pub fn is_on_host(&self) -> bool {
        self.browser.as_ref().is_some_and(|browser| browser.party.is_local())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registry {
    pub devices: Vec<Device>,
    /// The port that was picked for `listen` with port 0.
    pub port: Option<u16>,
    /// The same for the web listener. It is part of the origin that a passkey was paired on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web_port: Option<u16>,
    /// A host key that was made in place of a lost one, and that the paired devices do not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement_key: Option<Pin>,
}

impl Registry {
    pub fn ports(&self) -> Ports {
        Ports { link: self.port, web: self.web_port }
    }

    pub fn paired(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| device.revoked_at.is_none())
    }

    /// Whether there are paired devices that cannot connect to a host whose key is `host`.
    pub fn is_cut_off_from(&self, host: Pin) -> bool {
        self.replacement_key == Some(host) && self.paired().next().is_some()
    }

    /// Of the paired devices.
    pub fn browsers(&self) -> impl Iterator<Item = &Browser> {
        self.paired().filter_map(|device| device.browser.as_ref())
    }

    /// Paired or revoked.
    pub fn find(&self, pin: Pin) -> Option<&Device> {
        self.devices.iter().find(|device| device.link_key.pin() == pin)
    }
}
