//! `sayso system run`: all that root does for the daemon, before it gives the process to `sayso`.

use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, ensure};

use super::accounts::{make_folder, remove};
use super::user::{self, Step};
use crate::cli::service::is_managed;
use crate::config::ConfigError;
use crate::config::system::{self, Account, PROGRAM, RUN_DIR, System};
use crate::control::socket::{self, Socket};

pub fn start(system: &System) -> anyhow::Result<()> {
    let home = System::protected_home();
    ensure!(socket::connect(&home, Socket::Agent).is_err(), "the daemon already runs");
    make_folder(RUN_DIR, (0, 0), 0o755)?;
    let path = Socket::Launcher.path(&home);
    remove(&path)?;
    let listener = UnixListener::bind(&path)
        .with_context(|| format!("cannot listen on {}", path.display()))?;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    std::os::unix::fs::chown(&path, Some(system.daemon.uid), Some(system.daemon.gid))?;
    make_folder(RUN_DIR, (system.daemon.uid, system.daemon.gid), 0o755)?;

    let step = |name, account: &Account| {
        let mut command = Command::new(PROGRAM);
        command
            .args(["system", name])
            .current_dir("/")
            .uid(account.uid)
            .gid(account.gid)
            .env_clear();
        command
    };
    let (launcher_end, daemon_end) = UnixStream::pair()?;
    let mut launcher = step("launch", &system.servers);
    launcher.stdin(OwnedFd::from(listener)).stdout(OwnedFd::from(launcher_end));
    launcher.stderr(Stdio::null()).spawn().context("cannot start the servers' launcher")?;
    drop(launcher);
    // Under systemd it has a unit of its own, outside this one's sandbox.
    if !is_managed() {
        let mut supervise = user::command(&system.user, Step::Supervise, None);
        supervise.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    }

    let mut daemon = step("serve", &system.daemon);
    // It is what `~` means in a rule.
    daemon.envs(system::kept_env()).env("HOME", &system.user.home).stdin(OwnedFd::from(daemon_end));
    Err(daemon.exec()).context("cannot start the daemon")
}

pub fn serve() -> anyhow::Result<()> {
    ensure!(system::is_protected(), "only `sayso system run` starts this");
    // The user may be able to read the journal, and the fault may quote a secret.
    crate::server::run(System::protected_home(), false).map_err(|error| {
        match error.is::<ConfigError>() {
            true => {
                anyhow!(ConfigError("the config is broken: see `sudo sayso config check`".into()))
            }
            false => error,
        }
    })
}
