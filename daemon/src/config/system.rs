//! System mode: where its files are, and which side of the boundary this process is on.
//!
//! One file of root's turns it on for the whole machine. No variable and no flag turns it off.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use super::{Home, files::Stored};

pub const FILE: &str = "/etc/sayso-system.json";
pub const PROGRAM: &str = "/usr/local/bin/sayso";
pub const CONFIG_DIR: &str = "/etc/sayso";
pub const STATE_DIR: &str = "/var/lib/sayso";
/// The sockets, and a copy of the policy that anybody may read.
pub const RUN_DIR: &str = "/run/sayso";
/// The home and the working folder of the MCP servers.
pub const SERVERS_DIR: &str = "/var/lib/sayso-servers";

pub const NOT_RUNNING: &str = "the system's sayso daemon is not running, and only root can start it: \
    `sudo systemctl start sayso`, or `sudo sayso system run`";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct System {
    /// Whom the agents run as.
    pub user: Account,
    pub daemon: Account,
    pub servers: Account,
    /// The user's own folders. The harnesses' files stay there, and uninstalling goes back to them.
    pub user_config_dir: PathBuf,
    pub user_state_dir: PathBuf,
    /// The agents that had sayso's hooks in the user's own settings.
    pub hooked: Vec<String>,
    /// The secrets have been taken out of the user's folders.
    pub is_finished: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
}

impl Stored for System {
    const VERSION: u32 = 1;
}

impl Account {
    pub fn is_current(&self) -> bool {
        geteuid().as_raw() == self.uid
    }
}

impl System {
    /// As it was when this process first asked. Every command asks this before it has a [`Home`],
    /// so a file that cannot be read stops it.
    pub fn read() -> anyhow::Result<Option<&'static Self>> {
        static READ: LazyLock<Result<Option<System>, String>> = LazyLock::new(|| {
            let file = Some(Path::new(FILE)).filter(|it| it.symlink_metadata().is_ok());
            file.map_or(Ok(None), System::load).map_err(|error| format!("{error:#}"))
        });
        READ.as_ref().map(Option::as_ref).map_err(|why| anyhow::anyhow!("{why}"))
    }

    pub fn current() -> Option<&'static Self> {
        Self::read().ok()?
    }

    pub fn protected_home() -> Home {
        Home { config_dir: CONFIG_DIR.into(), state_dir: STATE_DIR.into() }
    }

    /// The one that the user had, and will have again.
    pub fn user_home(&self) -> Home {
        Home { config_dir: self.user_config_dir.clone(), state_dir: self.user_state_dir.clone() }
    }

    /// The one of this process.
    pub fn home(&self) -> Home {
        match self.user.is_current() {
            true => Home { config_dir: RUN_DIR.into(), ..self.user_home() },
            false => Self::protected_home(),
        }
    }
}

pub fn is_on() -> bool {
    System::current().is_some()
}

/// Whether this process can read sayso's keys, and so must do nothing on an agent's word.
pub fn is_protected() -> bool {
    System::current().is_some_and(|system| system.daemon.is_current())
}

pub fn is_user() -> bool {
    System::current().is_some_and(|system| system.user.is_current())
}

/// The variables that the protected side keeps of root's: those that it needs to reach the network.
pub fn kept_env() -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_ascii_uppercase();
        name == "TZ" || name.starts_with("SSL_CERT_") || name.ends_with("_PROXY")
    })
}
