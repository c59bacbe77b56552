//! Moving a home across the boundary. Each file is read as the account that has it, and written as
//! the one that gets it, so no link of either can lead root anywhere.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rustix::fs::OFlags;

use super::accounts::{acting_as, remove};
use crate::config::system::{Account, System};
use crate::config::{Home, files, secrets};

const KEYS: [&str; 2] = ["host-key.json", "web-push.json"];
const LOGS: [&str; 4] = ["audit", "activity", "sessions", "open-requests"];
const LARGEST: u64 = 64 << 20;

const MOVED: &str =
    "# sayso is in system mode, and reads /etc/sayso/config.toml in place of this file.\n";

pub struct Side<'a> {
    pub account: &'a Account,
    pub home: Home,
}

impl<'a> Side<'a> {
    /// The user's, then the daemon's.
    pub fn both(system: &'a System) -> (Self, Self) {
        let protected = Self { account: &system.daemon, home: System::protected_home() };
        (Self { account: &system.user, home: system.user_home() }, protected)
    }

    pub fn act<T>(&self, work: impl FnOnce(&Home) -> anyhow::Result<T>) -> anyhow::Result<T> {
        acting_as(self.account, || work(&self.home))
    }

    /// The keys and the logs, by their paths in the state folder.
    fn state_files(&self) -> anyhow::Result<Vec<PathBuf>> {
        self.act(|home| {
            let mut found = Vec::from_iter(
                KEYS.map(PathBuf::from).into_iter().filter(|it| home.state_dir.join(it).exists()),
            );
            for folder in LOGS.into_iter().filter(|it| home.state(it).exists()) {
                let cannot = || format!("cannot read {}", home.state(folder).display());
                for entry in home.state(folder).read_dir().with_context(cannot)? {
                    found.push(Path::new(folder).join(entry?.file_name()));
                }
            }
            Ok(found)
        })
    }

    pub fn copy_state_to(&self, other: &Self) -> anyhow::Result<()> {
        for name in self.state_files()? {
            let (bytes, time) = self.act(|home| {
                let path = home.state_dir.join(&name);
                read(&path).with_context(|| format!("cannot read {}", path.display()))
            })?;
            other.act(|home| {
                let path = home.state_dir.join(&name);
                // A log has grown since it was carried the other way.
                replace(&path, &bytes, |old| {
                    bytes.starts_with(old) || name.starts_with("sessions")
                })?;
                Ok(File::open(path)?.set_modified(time)?)
            })?;
        }
        Ok(())
    }

    pub fn write_config(
        &self,
        config: &str,
        harness_d: &BTreeMap<String, String>,
    ) -> anyhow::Result<()> {
        self.act(|home| {
            if !config.is_empty() || *home == System::protected_home() {
                let left = stripped(config)?;
                replace(&home.config_file(), config.as_bytes(), |old| old == left.as_bytes())?;
            }
            let each = |(name, text): (&String, &String)| {
                replace(&home.harness_dir().join(name), text.as_bytes(), |_| false)
            };
            harness_d.iter().try_for_each(each)
        })
    }

    /// The rest of the config stays, as it may be among the user's dotfiles.
    pub fn remove_secrets(&self) -> anyhow::Result<()> {
        self.act(|home| {
            if let Some(text) = files::read_text(&home.config_file())? {
                let left = stripped(text.trim_start_matches(MOVED))?;
                files::write_atomic(&home.config_file(), left.as_bytes())?;
            }
            KEYS.into_iter()
                .chain(["last-good-config.json", "open-requests"])
                .try_for_each(|name| remove(home.state(name)))
        })
    }
}

fn stripped(config: &str) -> anyhow::Result<String> {
    Ok(format!("{MOVED}{}", secrets::without_secrets(config)?))
}

fn read(path: &Path) -> anyhow::Result<(Vec<u8>, std::time::SystemTime)> {
    // A pipe would never open.
    let file =
        File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    let (about, mut bytes) = (file.metadata()?, Vec::new());
    ensure!(about.is_file(), "it is not a regular file");
    file.take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, "it is past the limit of {} MiB", LARGEST >> 20);
    Ok((bytes, about.modified()?))
}

/// A file that is there, differs and is not `is_outdated` is kept beside it, as `.old`.
fn replace(path: &Path, bytes: &[u8], is_outdated: impl Fn(&[u8]) -> bool) -> anyhow::Result<()> {
    if let Ok((old, _)) = read(path)
        && old != bytes
        && !is_outdated(&old)
    {
        let mut names = (1..).map(|count| path.with_added_extension("old".repeat(count)));
        let kept = names.find(|it| !it.exists()).expect("the names never end");
        fs::copy(path, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
    }
    files::write_atomic(path, bytes)
}
