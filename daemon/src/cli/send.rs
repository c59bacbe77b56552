//! `sayso send`

use std::process::ExitCode;

use anyhow::bail;
use sayso_control::admin::{Reply, Request};
use sayso_proto::preview::visible;
use sayso_proto::session::{Delivery, MessageStatus};

use super::{output, sessions};
use crate::config::Home;
use crate::control::Client;

/// Tell a session what to do next. Exits with 1 if the message cannot reach it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso send fix-login 'Now run the tests'")]
pub struct Args {
    /// Its name, its id or the start of that
    session: String,
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// If the session is busy, wait until the message has gone
    #[arg(long)]
    wait: bool,
    /// Print {id, state, detail}, where `state` is sent, queued or failed
    #[arg(long)]
    json: bool,
}

pub fn run(Args { session, text, wait, json }: Args) -> anyhow::Result<ExitCode> {
    let mut client = Client::connect(&Home::from_env()?)?;
    let session = sessions::find(&mut client, &session)?;
    client.send(&Request::Send { session: session.id, text })?;
    let status = loop {
        match client.receive()? {
            Some(Reply::Message(status)) if wait && status.state == Delivery::Queued => {}
            Some(Reply::Message(status)) => break status,
            Some(Reply::Failed(error)) => return Err(error.into()),
            _ => {
                bail!("the daemon went away, and the message may not have gone: see `sayso audit`")
            }
        }
    };
    let MessageStatus { id, state, detail } = &status;
    if json {
        output::json(&status)?;
    }
    match state {
        Delivery::Failed => bail!("message {id} to {} failed: {detail}", session.name),
        _ if json => {}
        _ => output::line(visible(&format!(
            "Message {id} to {} is {state}: {detail}.",
            session.name
        )))?,
    }
    Ok(ExitCode::SUCCESS)
}
