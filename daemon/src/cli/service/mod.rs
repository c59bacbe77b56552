//! `sayso service`

mod file;
mod manager;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;
use sayso_control::Status;

pub use self::manager::is_managed;
use self::{file::Service, manager::Manager};
use super::{daemon, output};
use crate::config::{Config, Home, files};
use crate::control::{Client, this_program};

const UNIT: &str = "sayso.service";
const LABEL: &str = "dev.sayso.daemon";
/// Marks a file as one that sayso may replace and remove.
const MARK: &str = "Written by `sayso service install`.";
const LAUNCHD: bool = cfg!(target_os = "macos");
const READY_WITHIN: Duration = Duration::from_secs(30);

/// Have the system start the daemon, and with it the harnesses, at login and after a crash
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  sayso service install")]
pub enum Command {
    /// Write a systemd user unit or a launchd agent with today's PATH, and start it
    #[command(after_help = "Examples:\n  sayso service install\n  sayso service install --dry-run")]
    Install {
        /// Print the file and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Only write the file, as when an image is built
        #[arg(long)]
        no_start: bool,
    },
    /// Stop the service and remove its file
    #[command(after_help = "Example:\n  sayso service uninstall")]
    Uninstall,
}

pub fn run(command: Command) -> Result<ExitCode> {
    let path = path()?;
    match command {
        Command::Install { dry_run, no_start } => {
            let home = Home::chosen()?;
            let service = Service::current(&home)?;
            let text = if LAUNCHD { service.plist() } else { service.unit() };
            if dry_run {
                output::line(text.trim_end())?;
            } else {
                install(&home, &path, &text, no_start)?;
            }
        }
        Command::Uninstall => uninstall(&path)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn path() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy().context("set HOME")?;
    Ok(match LAUNCHD {
        true => base.home_dir().join(format!("Library/LaunchAgents/{LABEL}.plist")),
        false => base.config_dir().join("systemd/user").join(UNIT),
    })
}

/// Has the service start the daemon. `None` if there is no service for this home.
pub fn start(home: &Home) -> Result<Option<Status>> {
    let text = path().and_then(|path| files::read_text(&path)).ok().flatten().unwrap_or_default();
    let service = if LAUNCHD { Service::from_plist(&text) } else { Service::from_unit(&text) };
    let Some(service) = service.filter(|it| text.contains(MARK) && it.serves(home)) else {
        return Ok(None);
    };
    ensure!(
        files::resolve(service.program.as_ref()) == files::resolve(&this_program()?),
        "it runs {}: run `sayso service install` again",
        service.program
    );
    Manager::of_this_system().restart()?;
    let give_up = Instant::now() + READY_WITHIN;
    while Instant::now() < give_up {
        if let Some(Ok(status)) = Client::if_running(home).map(|mut client| client.status()) {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    bail!("its daemon was not ready in {READY_WITHIN:?}")
}

fn install(home: &Home, path: &Path, text: &str, no_start: bool) -> Result<()> {
    Config::read(home)?;
    is_installed(path)?;
    home.record()?;
    files::write_atomic(path, text.as_bytes())?;
    output::line(format_args!("Wrote {}.", path.display()))?;
    if no_start {
        return Ok(());
    }
    Manager::of_this_system()
        .load(path, || daemon::stop(home).map(drop))
        .context("the file is written, but the service is not started")?;
    output::line(match LAUNCHD {
        true => "The daemon now starts when you log in.",
        false => {
            "The daemon now starts when you log in. To start it at boot: loginctl enable-linger"
        }
    })
}

pub fn remove_if_installed() -> Result<()> {
    let path = path()?;
    if is_installed(&path).unwrap_or(false) { uninstall(&path) } else { Ok(()) }
}

fn uninstall(path: &Path) -> Result<()> {
    if !is_installed(path)? {
        return output::line("The service is not installed.");
    }
    let manager = Manager::of_this_system();
    let stopped = manager.unload();
    std::fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    match stopped {
        Ok(()) => {
            manager.forget()?;
            // A daemon that had crashed has left its harnesses running.
            let home = Home::from_env()?;
            if Client::if_running(&home).is_none() {
                crate::supervisor::stop(&home)?;
            }
        }
        Err(error) => eprintln!("sayso: {error:#}; if the daemon still runs: sayso daemon stop"),
    }
    output::line(format_args!("Removed {}.", path.display()))
}

/// Fails for a file that somebody else wrote.
fn is_installed(path: &Path) -> Result<bool> {
    let Some(text) = files::read_text(path)? else { return Ok(false) };
    ensure!(text.contains(MARK), "sayso did not write {}: move it away first", path.display());
    Ok(true)
}
