//! Where sayso keeps its files.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home {
    /// What the person writes.
    pub config_dir: PathBuf,
    /// What sayso writes.
    pub state_dir: PathBuf,
}

impl Home {
    /// Everything in one folder.
    pub fn at(folder: &Path) -> Self {
        Self { config_dir: folder.to_owned(), state_dir: folder.to_owned() }
    }

    /// The flags that name it in full, whatever the environment.
    pub fn args(&self) -> anyhow::Result<Vec<String>> {
        let text = |path: &Path| {
            let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()));
            text.map(str::to_owned)
        };
        let mut args = vec!["--home".into(), text(&self.state_dir)?];
        if self.config_dir != self.state_dir {
            args.extend(["--config-dir".into(), text(&self.config_dir)?]);
        }
        Ok(args)
    }

    /// Makes the folders, readable by their owner alone.
    pub fn create(&self) -> anyhow::Result<()> {
        create_private_dir(&self.config_dir)?;
        create_private_dir(&self.state_dir)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_dir.join("config.toml")
    }

    pub fn harness_dir(&self) -> PathBuf {
        self.config_dir.join("harness.d")
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.state_dir.join(name)
    }

    pub fn log(&self) -> PathBuf {
        self.state("daemon.log")
    }

    pub fn open_log(&self) -> std::io::Result<File> {
        File::options().create(true).append(true).mode(0o600).open(self.log())
    }

    /// In a folder of its own, because a change beside the config has the daemon look at that.
    pub fn sessions_file(&self) -> PathBuf {
        self.state("sessions/list.json")
    }

    pub fn activity_dir(&self) -> PathBuf {
        self.state("activity")
    }

    pub fn audit_dir(&self) -> PathBuf {
        self.state("audit")
    }
}

pub fn create_private_dir(folder: &Path) -> anyhow::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make the folder {}", folder.display()))
}

/// `path` with a leading `~` replaced by the user's home folder.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
        _ => path.to_owned(),
    }
}

pub type Env = BTreeMap<String, String>;

/// This process's environment, less any variable that is not UTF-8.
pub fn current_env() -> Env {
    let pairs = std::env::vars_os().map(|(key, value)| (key.into_string(), value.into_string()));
    pairs.filter_map(|(key, value)| Some((key.ok()?, value.ok()?))).collect()
}
