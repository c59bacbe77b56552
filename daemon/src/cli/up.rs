//! `sayso up`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use sayso_control::admin::Request;
use sayso_control::{Invitation, ServedBy};
use sayso_proto::preview::visible_lines;

use super::{approve, daemon, output, pair, setup, setup_web};
use crate::config::Home;
use crate::control::Client;

/// Offer to gate the agents if none is, start the daemon, pair a phone if none is paired, and watch for calls
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso up")]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    let home = Home::chosen()?;
    let mut notes = setup::offer()?;
    if daemon::start(&home)?.devices.is_empty() {
        output::line("No device is paired. To do without one, run `sayso approve --watch`.")?;
        let (client, invitation) = open_shortest_way(&home)?;
        // The view is about to cover what pairing has said.
        notes.push(pair::pair(&home, client, &invitation, false)?.join("\n"));
    }
    approve::watch(&home, notes).map(|()| ExitCode::SUCCESS)
}

fn open_shortest_way(home: &Home) -> anyhow::Result<(Client, Invitation)> {
    let open = || {
        let mut client = Client::connect(home)?;
        let invitation = pair::open(&mut client, &Request::PairBrowser { or_app: true })?;
        anyhow::Ok((client, invitation))
    };
    // Only the daemon can learn whether a rendezvous serves the app.
    let (client, invitation) = open()?;
    let only_localhost = invitation.page.as_ref().is_some_and(|it| it.served_by == ServedBy::Host);
    if !(only_localhost && io::stdin().is_terminal() && setup_web::tailscale_is_up()) {
        return Ok((client, invitation));
    }
    // The link would run out while the question waits.
    drop(client);
    let question = "Tailscale is up, and can give a phone's browser an address for this machine.\n\
                    Run `sayso setup web --tailscale` now?";
    if output::confirm(question)?
        && let Err(error) = setup_web::with_tailscale(home)
    {
        eprintln!("Warning: {}", visible_lines(&format!("{error:#}")));
    }
    open()
}
