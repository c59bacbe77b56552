//! `sayso pair`

use std::{net::SocketAddr, process::ExitCode};

use anyhow::bail;
use sayso_control::admin::{Reply, Request};
use sayso_control::{BrowserStatus, DeviceStatus, Hop, Invitation, Page, ServedBy, Status};
use sayso_proto::preview::visible;
use sayso_proto::{PairingLink, web::BrowserLink};
use serde_json::json;

use super::{output, qr::Qr};
use crate::config::Home;
use crate::config::system;
use crate::control::{Client, unexpected};
use crate::devices::link::is_carrier_nat;
use crate::devices::registry;

const REACH_A_PHONE: &str = "A phone needs an https address: run `sayso setup web --tailscale` or \
    `sayso setup web --url URL`, or use a rendezvous that serves the app. Then run `sayso pair --web`.";

/// Pair a phone: show a QR code, and wait for it to be scanned
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sayso pair --web\n  sayso pair\n  sayso pair --json")]
pub struct Args {
    /// Pair a browser, which approves with a passkey and needs nothing installed
    #[arg(long)]
    web: bool,
    /// Print {"link": ...} as the first line, then a line for each step
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let mut client = Client::start(&home)?;
    let command = if args.web { Request::PairBrowser { or_app: false } } else { Request::Pair };
    let invitation = open(&mut client, &command)?;
    anyhow::ensure!(
        !(system::is_on() && invitation.page.as_ref().is_some_and(|page| page.url.is_local())),
        "a browser on this machine is within an agent's reach, so system mode pairs none: run `sudo sayso setup web`, and pair a phone"
    );
    pair(&home, client, &invitation, args.json).map(|_| ExitCode::SUCCESS)
}

/// Shows an open pairing until a device has used it. Returns the advice that it ends with.
pub fn pair(
    home: &Home,
    mut client: Client,
    invitation: &Invitation,
    json: bool,
) -> anyhow::Result<[String; 2]> {
    let Invitation { link, expires_in_ms, page, app_link } = invitation;
    let PairingLink { pin, addresses, .. } = match (page, app_link) {
        (Some(_), None) => link.parse::<BrowserLink>()?.link,
        _ => app_link.as_ref().unwrap_or(link).parse()?,
    };
    let fingerprint = pin.fingerprint();
    let registry = registry::read(home)?;
    if registry.is_cut_off_from(pin) {
        let names = Vec::from_iter(registry.paired().map(|device| visible(&device.name)));
        eprintln!(
            "Warning: the host key was lost, and this pairing revokes the devices that knew it: {}. \
             To keep them, stop here, restore {} and restart the daemon.",
            names.join(", "),
            registry::host_key_file(home).display()
        );
    }
    if json {
        let expiry = expires_in_ms.div_ceil(1000);
        let mut first = json!({ "link": link, "fingerprint": fingerprint, "expiry": expiry });
        if let Some(page) = page {
            first["page"] = json!(page);
        }
        output::json(&first)?;
        if let Some(warning) = page.as_ref().and_then(whom_it_trusts) {
            eprintln!("{warning}");
        }
    } else {
        show(invitation, &fingerprint)?;
        if page.is_none() || app_link.is_some() {
            warn_if_out_of_reach(home, &addresses)?;
        } else if let Some(Hop { problem: Some(problem), .. }) =
            Client::connect(home)?.status()?.rendezvous
        {
            eprintln!("Warning: sayso {}.", visible(&problem));
        }
    }

    loop {
        match client.receive()? {
            Some(Reply::PairWaiting { name, fingerprint }) if json => {
                let event = json!({ "event": "waiting", "name": name, "fingerprint": fingerprint });
                output::json(&event)?;
            }
            Some(Reply::PairWaiting { name, fingerprint }) => output::line(format_args!(
                "{} asks to pair, with the fingerprint {fingerprint}.\n\
                 Approve it on a device that is already paired. If that one is lost, or is this \
                 same one, run `sayso devices revoke` and pair again.",
                visible(&name)
            ))?,
            Some(Reply::Paired(device)) => {
                let advice = match &device.browser {
                    Some(browser) => browser_advice(browser),
                    None => advice(home, &client.status()?, &addresses),
                };
                if json {
                    let event = json!({ "event": "paired", "device": device, "advice": advice });
                    output::json(&event)?;
                } else {
                    announce(&device)?;
                    advice.iter().try_for_each(|line| output::line(visible(line)))?;
                }
                return Ok(advice);
            }
            Some(Reply::Failed(reason)) => bail!(reason),
            Some(Reply::Stopping) | None => {
                bail!("the daemon stopped, and the link with it: run `sayso pair` again")
            }
            Some(_) => return Err(unexpected()),
        }
    }
}

/// Opens a pairing, which dies with `client`.
pub fn open(client: &mut Client, command: &Request) -> anyhow::Result<Invitation> {
    match client.request(command)? {
        Reply::Link(invitation) => Ok(invitation),
        _ => Err(unexpected()),
    }
}

/// The code comes last, so that a short terminal shows as much of it as it can.
fn show(invitation: &Invitation, fingerprint: &str) -> anyhow::Result<()> {
    let Invitation { link, expires_in_ms, page, app_link } = invitation;
    let for_app = "the code with the sayso app, or give this link to `sayso remote pair`";
    let mut code = Some(link);
    match page {
        None => output::line(format_args!("Scan {for_app}:\n\n{link}\n"))?,
        Some(page) if page.url.is_local() => {
            output::line(format_args!("Open this link in a browser on this machine:\n\n{link}\n"))?;
            output::line(format_args!("{REACH_A_PHONE}\n"))?;
            // A phone could do nothing with a code for localhost.
            code = app_link.as_ref();
        }
        Some(_) => output::line(format_args!(
            "Scan the code with the phone's camera, or open this link in its browser:\n\n{link}\n"
        ))?,
    }
    if let Some(warning) = page.as_ref().and_then(whom_it_trusts) {
        output::line(format_args!("{warning}\n"))?;
    }
    if let Some(link) = app_link {
        output::line(format_args!("Or scan {for_app}:\n\n{link}\n"))?;
    }
    let waiting = format!(
        "The device must show the fingerprint {fingerprint}. Waiting for {}…",
        output::span(*expires_in_ms)
    );
    let Some(code) = code else { return output::line(waiting) };
    let qr = Qr::of(code)?;
    output::line(format_args!("{qr}{waiting}"))?;
    let (columns, rows) = qr.size();
    let window = rustix::termios::tcgetwinsize(std::io::stdout());
    if window.is_ok_and(|it| usize::from(it.ws_col) < columns || usize::from(it.ws_row) < rows + 2)
    {
        output::line(format_args!(
            "The code needs {columns} columns and {} rows: enlarge the window, or zoom out.",
            rows + 3
        ))?;
    }
    Ok(())
}

/// Where somebody other than this host serves the page.
fn whom_it_trusts(Page { url, served_by }: &Page) -> Option<String> {
    let server = match served_by {
        ServedBy::Host | ServedBy::Proxy => return None,
        ServedBy::Rendezvous => "the rendezvous",
        ServedBy::Static => "the site",
    };
    Some(format!(
        "The page comes from {server} {}. Whoever serves it is trusted: they could show one call \
         and have another approved.",
        url.origin()
    ))
}

fn warn_if_out_of_reach(home: &Home, addresses: &[String]) -> anyhow::Result<()> {
    if !addresses.iter().all(|it| it.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback())) {
        return Ok(());
    }
    let remedy = match Client::connect(home)?.status()?.rendezvous {
        Some(Hop { problem: Some(problem), .. }) => format!("sayso {problem}"),
        Some(_) => return Ok(()),
        None => {
            "For a phone, listen on a private network that it is on, or set link.rendezvous".into()
        }
    };
    eprintln!("Warning: only this machine can use this link. {}.", visible(&remedy));
    Ok(())
}

fn announce(device: &DeviceStatus) -> anyhow::Result<()> {
    let DeviceStatus { id, name, fingerprint, .. } = device;
    output::line(format_args!("Paired {} as {id}, fingerprint {fingerprint}.", visible(name)))?;
    match &device.browser {
        Some(BrowserStatus { local: true, .. }) => output::line(
            "It is a browser on this machine, so it cannot approve what a rule keeps from `local`.",
        ),
        Some(_) => output::line("It is a browser, and approves with its passkey."),
        None if device.hardware => Ok(()),
        None => output::line("It has software keys: whoever can read its files can approve."),
    }
}

fn browser_advice(browser: &BrowserStatus) -> [String; 2] {
    let distant = match browser.local {
        true => format!("no. {REACH_A_PHONE}"),
        false => format!("wherever {} can be opened.", browser.app),
    };
    [
        format!("Reachable away from this network: {distant}"),
        "Reachable when locked: once notifications are on in the app. Try it with `sayso doctor --ping`."
            .into(),
    ]
}

/// Whether a distant phone and a locked one can be reached, and how to make it so.
fn advice(home: &Home, status: &Status, addresses: &[String]) -> [String; 2] {
    let on_tailnet = |it: &&String| it.parse().is_ok_and(|it: SocketAddr| is_carrier_nat(it.ip()));
    let distant = match (&status.rendezvous, addresses.iter().find(on_tailnet)) {
        (Some(Hop { problem: Some(problem), .. }), _) => format!("not now, as sayso {problem}."),
        (Some(Hop { server, .. }), _) => format!("yes, through the rendezvous {server}."),
        (None, Some(address)) => {
            format!("only if it shares a VPN such as Tailscale with {address}.")
        }
        (None, None) => format!(
            "no. Run `sayso rendezvous` on a server and set link.rendezvous in {}, or use Tailscale.",
            home.config_file().display()
        ),
    };
    let locked = match &status.push {
        Some(Hop { problem: Some(problem), .. }) => format!("not now, as {problem}."),
        Some(Hop { server, .. }) => {
            format!("yes, by a wake-up through {server}. Try it with `sayso doctor --ping`.")
        }
        None => "only while the app runs, which iOS does not allow. Run `sayso setup push`.".into(),
    };
    [
        format!("Reachable away from this network: {distant}"),
        format!("Reachable when locked: {locked}"),
    ]
}
