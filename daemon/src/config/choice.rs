//! Which home a command uses, and what its daemon is started with.
//!
//! An agent's environment is not the person's: it can lack a variable, or have another `HOME`. So
//! the commands that a person sets sayso up with record their choice in `home.json`, and every other
//! command follows that record. Where the state is not in its usual folder, a copy there leads to it.
//! In system mode there is no choice.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::files::Stored;
use super::{Home, expand_home, system::System};

const FILE: &str = "home.json";

/// Recorded, and taken from the caller where the record lacks them.
const BASIC: &str = "HOME PATH USER LOGNAME SHELL LANG LC_ALL TZ TMPDIR";
/// Recorded, and never taken from the caller.
const CHOSEN: &str = "XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME XDG_CACHE_HOME \
    CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME COPILOT_HOME PI_CODING_AGENT_DIR \
    FACTORY_HOME_OVERRIDE KIMI_CODE_HOME QWEN_HOME SSH_AUTH_SOCK SSL_CERT_FILE SSL_CERT_DIR \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SAYSO_SANDBOX KUBERNETES_SERVICE_HOST CODESPACES GITPOD_WORKSPACE_ID REMOTE_CONTAINERS \
    ECS_CONTAINER_METADATA_URI_V4";
/// These change with each login, so they are the caller's.
const DESKTOP: &str =
    "DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR SSH_CONNECTION";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// Unless the config is beside the state.
    config_dir: Option<PathBuf>,
    /// Only in the copy in the usual folder.
    state_dir: Option<PathBuf>,
    env: BTreeMap<String, String>,
}

impl Stored for Record {
    const VERSION: u32 = 1;
}

impl Record {
    fn of(state_dir: &Path) -> anyhow::Result<Option<Self>> {
        Self::load(&state_dir.join(FILE))
    }

    fn keep(&self, state_dir: &Path) -> anyhow::Result<()> {
        match Self::of(state_dir)? {
            Some(kept) if kept == *self => Ok(()),
            _ => self.save(&state_dir.join(FILE)),
        }
    }
}

impl Home {
    /// The home that the environment names, with the folders that were chosen for it.
    pub fn from_env() -> anyhow::Result<Self> {
        if let Some(system) = System::read()? {
            return Ok(system.home());
        }
        let mut home = Self::by_variables()?;
        if variable("SAYSO_HOME").is_none() && !is_in_use(&home.state_dir)? {
            let usual = usual_state_dir();
            let chosen = Record::of(&usual)?.map(|record| record.state_dir.unwrap_or(usual));
            home.state_dir = chosen.filter(|folder| folder.is_dir()).unwrap_or(home.state_dir);
        }
        home.as_recorded()
    }

    /// With the config folder that was chosen for this state folder.
    pub fn as_recorded(mut self) -> anyhow::Result<Self> {
        if let Some(system) = System::read()? {
            return Ok(system.home());
        }
        if let Some(Record { config_dir, state_dir: None, .. }) = Record::of(&self.state_dir)? {
            self.config_dir = config_dir.unwrap_or_else(|| self.state_dir.clone());
        }
        Ok(self)
    }

    /// The home of a person who sets sayso up: a variable that is set goes before the record.
    pub fn chosen() -> anyhow::Result<Self> {
        if let Some(system) = System::read()? {
            return Ok(system.home());
        }
        let own = Self::by_variables()?;
        let mut home = match variable("XDG_STATE_HOME") {
            Some(_) => own.clone().as_recorded()?,
            None => Self::from_env()?,
        };
        // A shell that merely lacks the variable, or names a folder with no config, drops no rule.
        let is_named = variable("SAYSO_HOME").or(variable("XDG_CONFIG_HOME")).is_some();
        let has_file = own.config_file().exists();
        if if home.config_file().exists() { is_named && has_file } else { is_named || has_file } {
            home.config_dir = own.config_dir;
        }
        Ok(home)
    }

    /// `SAYSO_HOME`, or else the XDG folders, whatever has been recorded.
    pub fn by_variables() -> anyhow::Result<Self> {
        if let Some(folder) = variable("SAYSO_HOME") {
            return Ok(Self::at(&std::path::absolute(expand_home(folder))?));
        }
        let base = etcetera::choose_base_strategy().context("set HOME or SAYSO_HOME")?;
        let state = base.state_dir().unwrap_or_else(|| base.data_dir());
        Ok(Self { config_dir: base.config_dir().join("sayso"), state_dir: state.join("sayso") })
    }

    pub fn is_recorded(&self) -> bool {
        self.state(FILE).exists()
    }

    /// Makes this home, with this process's environment, the one that later callers get.
    pub fn record(&self) -> anyhow::Result<()> {
        if System::read()?.is_some() {
            return Ok(());
        }
        let names = BASIC.split_whitespace().chain(CHOSEN.split_whitespace());
        let env = names.filter_map(|name| Some((name.into(), std::env::var(name).ok()?))).collect();
        let config_dir = (self.config_dir != self.state_dir).then(|| self.config_dir.clone());
        self.create()?;
        let record = Record { config_dir, state_dir: None, env };
        record.keep(&self.state_dir)?;

        let usual = usual_state_dir();
        let is_elsewhere = super::files::resolve(&usual) != super::files::resolve(&self.state_dir);
        if record.config_dir.is_some() && is_elsewhere && !is_in_use(&usual)? {
            let pointer = Record { state_dir: Some(self.state_dir.clone()), ..Record::default() };
            // `XDG_STATE_HOME` may be set because the usual folder cannot be written.
            let _ = pointer.keep(&usual);
        }
        Ok(())
    }

    pub fn recorded_env(&self) -> anyhow::Result<BTreeMap<String, String>> {
        Ok(Record::of(&self.state_dir)?.unwrap_or_default().env)
    }

    /// The whole environment of a daemon that is started in passing. It has none of the caller's
    /// secrets, which its harnesses would inherit.
    pub fn daemon_env(&self) -> anyhow::Result<BTreeMap<OsString, OsString>> {
        let names = BASIC.split_whitespace().chain(DESKTOP.split_whitespace());
        let callers = names.filter_map(|name| Some((name.into(), variable(name)?)));
        let recorded = self.recorded_env()?.into_iter();
        Ok(callers.chain(recorded.map(|(name, value)| (name.into(), value.into()))).collect())
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn usual_state_dir() -> PathBuf {
    expand_home("~/.local/state/sayso")
}

/// Whether somebody has chosen this folder, or has paired a device in it.
fn is_in_use(state_dir: &Path) -> anyhow::Result<bool> {
    let is_chosen = Record::of(state_dir)?.is_some_and(|record| record.state_dir.is_none());
    Ok(is_chosen || state_dir.join("devices.json").exists())
}
