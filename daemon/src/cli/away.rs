//! `sayso away` and `sayso back`

use std::process::ExitCode;

use sayso_control::admin::Request;

use super::output;
use crate::config::Home;
use crate::control::Client;

/// Say that you have left: cards ring at once, and a session that finishes tells your devices
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso away")]
pub struct Away {}

/// Say that you are back, and free the agents that wait for a reply
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso back")]
pub struct Back {}

pub fn run(away: bool) -> anyhow::Result<ExitCode> {
    let mut client = Client::connect(&Home::from_env()?)?;
    client.request(&Request::Away(away))?;
    if !away {
        output::line("You are back.")?;
        return Ok(ExitCode::SUCCESS);
    }
    output::line(
        "You are away until `sayso back`. Cards ring at once, and a session that finishes or gets stuck tells your devices.",
    )?;
    if client.status()?.devices.is_empty() {
        output::line("No device is paired, so nothing will reach you: run `sayso pair`.")?;
    }
    Ok(ExitCode::SUCCESS)
}
