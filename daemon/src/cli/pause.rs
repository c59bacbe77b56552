//! `sayso pause`

use std::path::PathBuf;
use std::{process::ExitCode, time::Duration};

use anyhow::{Context, ensure};
use sayso_control::Filter;
use sayso_control::admin::{Error, MAX_PAUSE, Request};
use sayso_proto::{preview::visible, session::SessionState};

use super::{Usage, output, sessions};
use crate::config::Home;
use crate::control::Client;

/// Stop asking for a while. Deny rules and device-only rules still hold
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sayso pause 30m\n  sayso pause 1h --project .\n  sayso pause 0s    # ask again"
)]
pub struct Args {
    /// Such as 30m or "1h 30m", up to 24h
    #[arg(value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Only for this session: its name, its id or the start of that
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// Only for the agents that work in this folder or below it, whatever their calls touch
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
}

pub fn run(Args { duration: length, session, project }: Args) -> anyhow::Result<ExitCode> {
    if length > MAX_PAUSE {
        return Err(Usage(Error::PauseTooLong.to_string()).into());
    }
    let real = |path: PathBuf| {
        let real = path.canonicalize().ok().filter(|it| it.is_dir());
        let real = real.and_then(|it| it.into_os_string().into_string().ok());
        real.with_context(|| Usage(format!("{} is not a folder", path.display())))
    };
    let project = project.map(real).transpose()?;
    let mut client = Client::connect(&Home::from_env()?)?;
    let session = session.map(|typed| sessions::find(&mut client, &typed)).transpose()?;
    if let Some(ended) = session.as_ref().filter(|it| it.state == SessionState::Ended) {
        ensure!(length.is_zero(), "the session {} has ended", ended.id);
    }
    let pause = match (Filter { session: session.map(|it| it.id), project }) {
        all if all.is_everything() => Request::Pause { length },
        only => Request::PauseOnly { length, only },
    };
    output::line(visible(&client.run(&pause)?))?;
    if length.is_zero() && matches!(pause, Request::PauseOnly { .. }) {
        let status = client.status()?;
        if status.paused_ms.is_some() || !status.pauses.is_empty() {
            output::line("Another pause still holds. `sayso pause 0s` ends them all.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
