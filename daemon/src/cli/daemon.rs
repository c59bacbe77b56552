//! `sayso daemon`

use std::process::ExitCode;

use anyhow::{Context, bail};
use rustix::process::{Signal, kill_process};
use sayso_control::{PauseStatus, Status};
use sayso_proto::preview::visible;

use super::{home::HomeArgs, output, service, source::NOT_RUNNING};
use crate::config::{Home, expand_home};
use crate::control::{Client, socket};
use crate::{server::Stopped, supervisor};

/// Start, stop and inspect the daemon. Commands that need it start it themselves
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  sayso daemon status")]
pub enum Command {
    /// Run it in the foreground
    #[command(after_help = "Example:\n  sayso daemon run")]
    Run {
        #[arg(long, hide = true)]
        detached: bool,
        #[command(flatten)]
        home: HomeArgs,
    },
    /// Run the supervisor. The daemon does this
    #[command(hide = true)]
    Supervise {
        #[command(flatten)]
        home: HomeArgs,
    },
    /// Start it in the background, through the service if that is installed. One that runs from an older program is replaced
    #[command(after_help = "Example:\n  sayso daemon start")]
    Start,
    /// Stop it and the harnesses. Calls that wait go on waiting for the next one, until their deadline
    #[command(after_help = "Example:\n  sayso daemon stop")]
    Stop,
    /// Say whether it runs. Exits with 1 if it does not
    #[command(after_help = "Example:\n  sayso daemon status --json")]
    Status {
        #[arg(long)]
        json: bool,
    },
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run { detached, home } => {
            let home = home.named()?.map_or_else(Home::chosen, Ok)?;
            // A hook may have started a daemon first, which the manager could not look after.
            if !detached && service::is_managed() && Stopped::read(&home).is_ok() {
                hand_over(&home)?;
            }
            crate::server::run(home, detached)?
        }
        Command::Supervise { home } => supervisor::run(home.home()?)?,
        Command::Start => describe(&start(&Home::chosen()?)?)?,
        Command::Stop => output::line(if stop(&Home::from_env()?)? {
            "The daemon has stopped."
        } else {
            "The daemon is not running."
        })?,
        Command::Status { json } => {
            let home = Home::from_env()?;
            let status = Client::if_running(&home).map(|mut client| client.status()).transpose()?;
            match (&status, json) {
                (Some(status), false) => describe(status)?,
                (None, false) => output::line(NOT_RUNNING)?,
                (_, true) => {
                    let mut fields = status
                        .as_ref()
                        .map_or(serde_json::json!({ "pid": null }), |it| serde_json::json!(it));
                    fields["running"] = status.is_some().into();
                    output::json(&fields)?;
                }
            }
            return Ok(if status.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes sure that a daemon of this very program runs, with this home's config.
pub fn start(home: &Home) -> anyhow::Result<Status> {
    if let Err(error) = home.record() {
        eprintln!("Warning: {}", visible(&format!("{error:#}")));
    }
    let own = [home.config_file(), expand_home("~")].map(|path| path.display().to_string());
    let is_own = |status: &Status| [&status.config_file, &status.user_home] == own.each_ref();
    if let Some(mut client) = Client::if_running(home) {
        match client.status() {
            Ok(status) if !is_outdated(&status) && is_own(&status) => return Ok(status),
            // Its harnesses are of that other config.
            Ok(status) if !status.config_file.is_empty() && !is_own(&status) => {
                eprintln!("sayso: replacing a daemon that has another config file or HOME");
                stop(home)?;
            }
            _ => {
                eprintln!("sayso: replacing a daemon that runs from another build");
                hand_over(home)?;
            }
        }
    }
    // A manager would not pass on why a daemon cannot start, so that one is started here.
    match Stopped::read(home).map_or(Ok(None), |_| service::start(home)) {
        Ok(Some(status)) => {
            if !is_own(&status) {
                eprintln!(
                    "Warning: the service has another config file or HOME than this shell: \
                     `sayso service install` gives it this shell's"
                );
            }
            return Ok(status);
        }
        Ok(None) => {}
        Err(error) => {
            let error = visible(&format!("{error:#}"));
            eprintln!("Warning: the daemon is started without the service, because {error}");
        }
    }
    Client::start(home)?.status()
}

pub fn is_outdated(status: &Status) -> bool {
    let says_no_home = status.config_file.is_empty();
    status.outdated || says_no_home || status.version != env!("CARGO_PKG_VERSION")
}

/// Stops the harnesses too. Whether anything was running.
pub fn stop(home: &Home) -> anyhow::Result<bool> {
    let had_daemon = end(home, Signal::TERM)?;
    // A daemon that has started since has a supervisor of its own.
    let had_supervisor = socket::daemon_pid(home).is_none() && supervisor::stop(home)?;
    Ok(had_daemon || had_supervisor)
}

/// Makes way for another daemon. The harnesses run on, unless they are in a daemon of the first
/// release.
pub fn hand_over(home: &Home) -> anyhow::Result<()> {
    let has_supervisor = Client::if_running(home).is_some_and(|client| !client.is_first_release);
    end(home, if has_supervisor { Signal::USR1 } else { Signal::TERM }).map(drop)
}

/// A signal works whichever version the daemon is.
fn end(home: &Home, signal: Signal) -> anyhow::Result<bool> {
    let Some(pid) = socket::daemon_pid(home) else { return Ok(false) };
    let number = pid.as_raw_nonzero();
    kill_process(pid, signal).with_context(|| format!("cannot signal the daemon, pid {number}"))?;
    if !socket::wait_until_gone(home, pid) {
        bail!("the daemon has not stopped: end it with `kill -9 {number}`");
    }
    Ok(true)
}

fn describe(status: &Status) -> anyhow::Result<()> {
    let Status { pid, version, pending, devices, .. } = status;
    let port = match (&status.listening, status.web.as_ref().and_then(|web| web.listening)) {
        (None, None) => "no port open".into(),
        (Some(link), None) => format!("listening on {link}"),
        (None, Some(web)) => format!("listening for browsers on {web}"),
        (Some(link), Some(web)) => format!("listening on {link}, and for browsers on {web}"),
    };
    output::line(format_args!(
        "sayso {version} is running: pid {pid}, {port}, {} paired, {pending} waiting.",
        devices.len()
    ))?;
    for PauseStatus { only, left_ms } in &status.pauses {
        output::line(visible(&format!(
            "It is paused{only} for another {}.",
            output::span(*left_ms)
        )))?;
    }
    if status.away {
        output::line("You are away: `sayso back` ends that.")?;
    }
    if let Some(ms) = status.paused_ms {
        output::line(format_args!("It is paused for another {}.", output::span(ms)))?;
    }
    if is_outdated(status) {
        output::line(
            "It runs from another build than this one: `sayso daemon start` replaces it.",
        )?;
    }
    status
        .problems
        .iter()
        .try_for_each(|problem| output::line(format_args!("Problem: {}", visible(problem))))
}
