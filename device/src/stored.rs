//! The files that a device keeps. The pairings have one to themselves, which seldom changes.

use std::{collections::BTreeMap, mem};

use sayso_proto::frame::HostInfo;
use sayso_proto::{DeviceId, Pin, PublicKey};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Core, DeviceError, Now, host::Host, journal::Journal};

pub const HOSTS: &str = "hosts.json";
pub const JOURNAL: &str = "journal.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub pin: Pin,
    pub host: HostInfo,
    pub device: DeviceId,
    /// The name under which the shell holds both keys.
    pub alias: String,
    pub link_key: PublicKey,
    pub hardware: bool,
    /// The approval key is a passkey, which every approval needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passkey: bool,
    /// It has signed a message to this host, which then takes no unsigned one from it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signs_messages: bool,
    pub revoked: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Pairings {
    hosts: Vec<Pairing>,
}

#[derive(Default, Serialize, Deserialize)]
struct Journals {
    hosts: BTreeMap<Pin, Journal>,
}

impl Core {
    /// Takes in the two files, each of which may be missing: at the start, and whenever they have
    /// been written by anything but [`Core::take_unsaved`]. [`HOSTS`] says which hosts are paired,
    /// and [`JOURNAL`] adds to what is known. Gives the aliases of the pairings that have ended.
    pub fn load(
        &mut self,
        hosts: Option<&[u8]>,
        journal: Option<&[u8]>,
        now: Now,
    ) -> Result<Vec<String>, DeviceError> {
        let stored: Pairings = hosts.map(|it| decode(HOSTS, it)).transpose()?.unwrap_or_default();
        let journals: Option<Journals> = journal.map(|it| decode(JOURNAL, it)).transpose()?;

        let gone = |host: &mut Host| stored.hosts.iter().all(|it| it.alias != host.pairing.alias);
        let (mut ended, mut kept) = (Vec::new(), BTreeMap::new());
        for host in self.hosts.extract_if(.., gone) {
            ended.push(host.pairing.alias.clone());
            kept.insert(host.pairing.pin, host.remove(now, &mut self.out));
            self.out.journal_changed();
        }
        let all_saved = !self.out.pairings_unsaved && self.storage_problem.is_none();
        for pairing in stored.hosts {
            match self.host_mut(pairing.pin) {
                Some((host, _)) if all_saved => host.pairing.host = pairing.host,
                Some(_) => {}
                None => {
                    let journal = kept.remove(&pairing.pin).unwrap_or_default();
                    self.hosts.push(Host::new(pairing, journal));
                }
            }
        }
        for (pin, journal) in journals.unwrap_or_default().hosts {
            if let Some((host, _)) = self.host_mut(pin) {
                host.journal.merge(journal);
            }
        }
        self.out.changed = true;
        self.settle(now);
        Ok(ended)
    }

    /// [`HOSTS`] as it would be with that host paired anew, or forgotten. Save it, and then
    /// [`Core::load`] it, so that nothing changes unless it can be saved.
    pub fn pairings_with(&self, pin: Pin, new: Option<Pairing>) -> Vec<u8> {
        let others = self.pairings().filter(|pairing| pairing.pin != pin);
        encode(&Pairings { hosts: others.chain(new).collect() })
    }

    pub fn has_unsaved(&self) -> bool {
        self.out.pairings_unsaved || self.out.journals_unsaved
    }

    /// The name and content of each file that has changed. Report the result to [`Core::saved`].
    pub fn take_unsaved(&mut self) -> Vec<(&'static str, Vec<u8>)> {
        let (mut files, failed_before) = (Vec::new(), self.storage_problem.is_some());
        if mem::take(&mut self.out.pairings_unsaved) || failed_before {
            files.push((HOSTS, encode(&Pairings { hosts: self.pairings().collect() })));
        }
        if mem::take(&mut self.out.journals_unsaved) || failed_before {
            let hosts = self.hosts.iter().map(|host| (host.pairing.pin, host.journal.clone()));
            files.push((JOURNAL, encode(&Journals { hosts: hosts.collect() })));
        }
        files
    }

    /// After a `problem`, the next save writes everything again.
    pub fn saved(&mut self, problem: Option<String>) {
        self.out.changed |= problem.is_some() != self.storage_problem.is_some();
        self.storage_problem = problem;
    }

    /// Why the history, or a host's new addresses, could not be saved.
    pub fn storage_problem(&self) -> Option<String> {
        self.storage_problem.clone()
    }

    fn pairings(&self) -> impl Iterator<Item = Pairing> {
        self.hosts.iter().map(|host| host.pairing.clone())
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub fn encode(content: &impl Serialize) -> Vec<u8> {
    let file = Versioned { version: VERSION, content };
    serde_json::to_vec_pretty(&file).expect("stored state has only string keys")
}

pub fn decode<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, DeviceError> {
    let damaged = |error| DeviceError::Storage {
        reason: format!("{name} is damaged ({error}): delete this device's data and pair again"),
    };
    let Versioned { version, content: () } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > VERSION {
        let reason = format!("{name} is of version {version}, from a newer sayso: update this one");
        return Err(DeviceError::Storage { reason });
    }
    serde_json::from_slice(bytes).map_err(damaged)
}
