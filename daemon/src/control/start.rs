//! Starting the daemon on demand.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::{thread, time::Duration};

use anyhow::{Context, anyhow};

use super::socket;
use crate::config::{ConfigError, Home, files, system};

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Which environment a new daemon gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Env {
    Own,
    Recorded,
}

/// Connects, after starting a daemon if none runs.
pub fn connect_or_start<T: Send + 'static>(
    home: &Home,
    env: Env,
    connect: fn(&Home) -> io::Result<T>,
) -> anyhow::Result<T> {
    match connect(home) {
        Ok(stream) => return Ok(stream),
        Err(error) if system::is_on() => return Err(error).context(system::NOT_RUNNING),
        Err(_) => {}
    }
    // A start that hangs must not hang a hook past its agent's timeout.
    let starting = home.clone();
    let late = || anyhow!("it was not ready in {START_TIMEOUT:?}: see {}", home.log().display());
    crate::facts::within(START_TIMEOUT, move || start(&starting, env, connect))
        .unwrap_or_else(|| Err(late()))
        .context("the daemon cannot start")
}

fn start<T>(home: &Home, env: Env, connect: fn(&Home) -> io::Result<T>) -> anyhow::Result<T> {
    let _turn = socket::wait_for_turn(home)?;
    if let Ok(stream) = connect(home) {
        return Ok(stream);
    }

    let mut command = Command::new(this_program()?);
    command.args(["daemon", "run", "--detached"]).current_dir("/");
    command.arg("--home").arg(&home.state_dir).arg("--config-dir").arg(&home.config_dir);
    if env == Env::Recorded {
        command.env_clear().envs(home.daemon_env()?);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    // The daemon moves its stderr to the log once it listens.
    let mut complaint = String::new();
    child.stderr.take().context("no pipe")?.read_to_string(&mut complaint)?;
    if let Ok(stream) = connect(home) {
        thread::spawn(move || child.wait());
        return Ok(stream);
    }
    let complaint = complaint.trim().trim_start_matches("sayso: ").to_owned();
    match child.wait()? {
        status if status.code() == Some(2) => Err(ConfigError(complaint).into()),
        status if complaint.is_empty() => Err(anyhow!("{status}: see {}", home.log().display())),
        _ => Err(anyhow!(complaint)),
    }
}

/// The path of this program, also after an upgrade has replaced the file.
pub fn this_program() -> anyhow::Result<std::path::PathBuf> {
    let path = std::env::current_exe().context("cannot find the sayso program")?;
    Ok(path.to_str().and_then(|it| it.strip_suffix(" (deleted)")).map(Into::into).unwrap_or(path))
}

/// The path to write into settings. A package manager's link on the PATH outlives the versioned
/// folder that it leads to.
pub fn installed_program() -> anyhow::Result<std::path::PathBuf> {
    let this = this_program()?;
    let (real, path) = (files::resolve(&this), std::env::var_os("PATH").unwrap_or_default());
    let mut on_path = std::env::split_paths(&path).map(|folder| folder.join("sayso"));
    Ok(on_path.find(|it| it.is_absolute() && files::resolve(it) == real).unwrap_or(this))
}
