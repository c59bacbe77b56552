//! `sayso remote`: this terminal as a paired device. It never starts a daemon.

mod json;
mod watch;

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, bail};
use sayso_mobile::{
    Connection, Device, DeviceError, Event, HostView, Listener, SessionLine, software,
};
use sayso_proto::PairingLink;
use serde_json::json;

use super::{Usage, output};
use crate::config::{Home, create_private_dir};

/// Use this terminal as a device, with software keys
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  sayso remote pair 'sayso://pair?...'\n  sayso remote watch")]
pub enum Command {
    /// Pair with the host whose `sayso pair` shows this link
    #[command(after_help = "Example:\n  sayso remote pair 'sayso://pair?...' --name laptop")]
    Pair {
        /// The whole link, in quotes
        link: String,
        /// What the host calls this device [default: this machine's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Show and answer the calls of every paired host
    #[command(after_help = json::HELP)]
    Watch {
        /// Print a JSON line for each event, and read answers as JSON lines
        #[arg(long)]
        json: bool,
    },
    /// List the paired hosts
    #[command(after_help = "Example:\n  sayso remote list --json")]
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Forget a host, and delete the keys for it
    #[command(after_help = "Example:\n  sayso remote unpair workshop")]
    Unpair {
        /// The host's name, or the id that it gave this device
        host: String,
    },
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let folder = Home::from_env()?.state("remote");
    match command {
        Command::Pair { link, name } => pair(folder, link, name)?,
        Command::Watch { json: true } => json::watch(folder)?,
        Command::Watch { json: false } => watch::watch(folder)?,
        Command::List { json } => list(&software::open(folder)?, json)?,
        Command::Unpair { host } => unpair(folder, &host)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The device, and the lock that keeps another process from saving over its list of hosts.
struct Remote {
    device: Arc<Device>,
    _lock: File,
}

/// Tells a view that the device's models have changed.
struct OnChange<F>(F);

impl<F: Fn() + Send + Sync> Listener for OnChange<F> {
    fn changed(&self) {
        self.0();
    }
}

impl Remote {
    fn open(
        folder: PathBuf,
        lock: fn(&File) -> Result<(), TryLockError>,
        listener: Option<Arc<dyn Listener>>,
    ) -> anyhow::Result<Self> {
        create_private_dir(&folder)?;
        let file = File::open(&folder)?;
        match lock(&file) {
            Err(TryLockError::WouldBlock) => {
                bail!("another `sayso remote` is using {}: end it first", folder.display())
            }
            locked => locked.with_context(|| format!("cannot lock {}", folder.display()))?,
        }
        let folder = Arc::new(software::Folder(folder));
        Ok(Self { device: Device::new(folder.clone(), folder, listener)?.into(), _lock: file })
    }

    fn to_watch(
        folder: PathBuf,
        changed: impl Fn() + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let remote = Self::open(folder, File::try_lock_shared, Some(Arc::new(OnChange(changed))))?;
        if remote.device.hosts().is_empty() {
            bail!("no host is paired: run `sayso pair` there, then `sayso remote pair LINK` here");
        }
        Ok(remote)
    }
}

/// Fails once there is no host left to watch.
fn check_not_revoked(device: &Device) -> anyhow::Result<()> {
    if device.hosts().iter().all(|host| host.connection == Connection::Revoked) {
        bail!("this device was revoked: run `sayso pair` on the host, and pair again");
    }
    Ok(())
}

fn pair(folder: PathBuf, link: String, name: Option<String>) -> anyhow::Result<()> {
    link.parse::<PairingLink>().map_err(|error| Usage(error.to_string()))?;
    let machine = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    let remote = Remote::open(folder, File::try_lock, None)?;
    let events = remote.device.events();
    thread::spawn(move || {
        for event in events {
            if let Event::PairWaiting(wait) = event {
                eprintln!(
                    "A device that is already paired must approve this one, whose fingerprint \
                     is {}. Waiting…",
                    wait.fingerprint
                );
            }
        }
    });
    let host = remote.device.pair(link, name.unwrap_or_else(machine))?;
    output::line(format_args!(
        "Paired with {} (fingerprint {}) as {}. Run `sayso remote watch` to answer its calls.",
        host.name, host.fingerprint, host.device_id
    ))
}

fn list(device: &Device, as_json: bool) -> anyhow::Result<()> {
    let hosts = device.hosts();
    let revoked = |host: &HostView| host.connection == Connection::Revoked;
    let own = |host: &HostView| device.device_fingerprint(host.id.clone()).unwrap_or_default();
    if as_json {
        let entry = |host: &HostView| {
            json!({
                "name": host.name,
                "pin": host.id,
                "fingerprint": host.fingerprint,
                "device": host.device_id,
                "device_fingerprint": own(host),
                "revoked": revoked(host),
            })
        };
        return output::json(&hosts.iter().map(entry).collect::<Vec<_>>());
    }
    let row = |host: &HostView| {
        let state = if revoked(host) { "revoked" } else { "paired" };
        [
            host.name.clone(),
            host.fingerprint.clone(),
            host.device_id.clone(),
            state.into(),
            own(host),
        ]
    };
    let empty = "No host is paired. Run `sayso pair` there, then `sayso remote pair LINK` here.";
    output::table(
        ["HOST", "FINGERPRINT", "DEVICE", "STATE", "DEVICE'S FINGERPRINT"],
        hosts.iter().map(row),
        empty,
    )
}

fn unpair(folder: PathBuf, named: &str) -> anyhow::Result<()> {
    let remote = Remote::open(folder, File::try_lock, None)?;
    let mut hosts = remote.device.hosts();
    hosts.retain(|host| host.name == named || host.device_id == named);
    let [host] = &hosts[..] else {
        let count = hosts.len();
        bail!("{count} hosts are called {named:?}: give a device id from `sayso remote list`");
    };
    remote.device.unpair(host.id.clone())?;
    output::line(format_args!(
        "Forgot {}. It lists this device until you run `sayso devices revoke {}` there.",
        host.name, host.device_id
    ))
}

fn is_channel(device: &Device) -> impl Fn(&SessionLine) -> bool {
    let channels = device.sessions();
    move |line| channels.iter().any(|it| it.live && it.host == line.host && it.id == line.id)
}

/// Replies to the session with this id, or with none, to the only channel.
fn say(device: &Device, session: Option<&str>, text: String) -> Result<(), DeviceError> {
    let find = || {
        let (mut lines, is_channel) = (device.session_lines(), is_channel(device));
        lines.retain(|it| session.map_or_else(|| is_channel(it), |id| id == it.id));
        lines
    };
    // A host lists its sessions after its queue, so a message at the very start may be early.
    let events = device.events();
    while device.is_loading_sessions()
        && !find().iter().any(|it| it.takes_replies)
        && events.recv().is_ok()
    {}
    let reason = match &find()[..] {
        [only] if only.takes_replies => {
            return device.reply(only.host.clone(), only.id.clone(), text).map(drop);
        }
        [only] => format!("{} takes no messages now. {}", only.name, only.reply_note),
        [] => "no such session takes messages now: see `sayso sessions` on the host".into(),
        _ => "several sessions take messages: name one".into(),
    };
    Err(DeviceError::Invalid { reason })
}
