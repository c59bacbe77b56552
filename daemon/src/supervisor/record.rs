//! What is remembered of a harness from one supervisor to the next.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{leftovers::Group, log, status::Firing};
use crate::config::{files::Stored, harness::Name};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// While it runs.
    pub group: Option<Group>,
    /// Its files go when it does.
    pub one_off: bool,
    pub dev_channels_count: u64,
    pub last_firing: Option<Firing>,
    /// The conversation that the daemon last named.
    #[serde(default)]
    pub conversation: Option<String>,
    /// Its agent has taken a turn since it was last started afresh.
    #[serde(default)]
    pub has_begun: bool,
}

impl Record {
    pub fn is_leftover(&self) -> bool {
        self.group.is_some() || self.one_off
    }
}

impl Stored for Record {
    const VERSION: u32 = 1;
}

pub fn path(folder: &Path, name: &Name) -> PathBuf {
    folder.join(format!("{name}.json"))
}

/// Every record that can be read. A harness reports its own if that one cannot.
pub fn all(folder: &Path) -> Vec<(Name, Record)> {
    let read = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
        Some((name, Record::load(&path).ok()??))
    };
    folder.read_dir().into_iter().flatten().flatten().filter_map(|it| read(it.path())).collect()
}

pub fn remove_files(folder: &Path, name: &Name) {
    for file in log::paths(folder, name.as_str()).into_iter().chain([path(folder, name)]) {
        let _ = std::fs::remove_file(file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_stored_format_still_opens() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/stored/v1/harness");
        let started = "0b7e6f0e-3c1d-4a55-9d53-5d2f6c1f8a90 81723".into();
        let record = Record {
            group: Some(Group { id: 4242, started }),
            one_off: false,
            dev_channels_count: 3,
            last_firing: Some(Firing {
                at: "2026-12-25T17:00:02Z".into(),
                version: "2.1.323".into(),
                entries: vec!["server:sayso".into()],
                signature: "numbered-1".into(),
            }),
            ..Record::default()
        };
        assert_eq!(all(folder.as_ref()), [("worker".parse().unwrap(), record)]);
    }
}
