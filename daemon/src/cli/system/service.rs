//! The systemd units of system mode, and starting and stopping its daemon with or without systemd.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::bail;

use super::accounts::{output_of, remove};
use crate::config::files::put;
use crate::config::system::{CONFIG_DIR, PROGRAM, SERVERS_DIR, STATE_DIR};

pub const UNITS: [&str; 2] =
    ["/etc/systemd/system/sayso.service", "/etc/systemd/system/sayso-harnesses.service"];
const NAMES: [&str; 2] = ["sayso.service", "sayso-harnesses.service"];
const READY_WITHIN: Duration = Duration::from_secs(30);

pub fn texts(user: &str) -> [String; 2] {
    let daemon = format!(
        "# Written by `sayso system install`.
[Unit]
Description=sayso: approvals for {user}'s agents
After=network.target

[Service]
# It starts as root, only to start its two accounts' processes.
ExecStart={PROGRAM} system run
Restart=always
RestartSec=1
RuntimeDirectory=sayso
UMask=0077
LimitNOFILE=32768
LimitCORE=0
CapabilityBoundingSet=CAP_SETUID CAP_SETGID CAP_CHOWN
NoNewPrivileges=yes
ProtectSystem=strict
ReadWritePaths={CONFIG_DIR} {STATE_DIR} {SERVERS_DIR}
ProtectHome=yes
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native

[Install]
WantedBy=multi-user.target
"
    );
    let harnesses = format!(
        "# Written by `sayso system install`.
[Unit]
Description=sayso: {user}'s harnesses
After=sayso.service
Wants=sayso.service

[Service]
Type=oneshot
RemainAfterExit=yes
User={user}
ExecStart={PROGRAM} system as-user {user} supervise

[Install]
WantedBy=multi-user.target
"
    );
    [daemon, harnesses]
}

pub fn write(user: &str) -> anyhow::Result<()> {
    UNITS
        .into_iter()
        .zip(texts(user))
        .try_for_each(|(path, text)| put(path, text.as_bytes(), 0o644))
}

fn has_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

fn systemctl(args: &[&str], units: &[&str]) -> anyhow::Result<()> {
    output_of(Command::new("systemctl").args(args).args(units)).map(drop)
}

/// These are processes of their own, because this one may have begun before system mode was on.
fn daemon(verb: &str) -> anyhow::Result<()> {
    output_of(Command::new(PROGRAM).args(["daemon", verb])).map(drop)
}

/// Returns once a daemon of the installed program answers.
pub fn restart() -> anyhow::Result<()> {
    if has_systemd() {
        systemctl(&["daemon-reload"], &[])?;
        systemctl(&["enable"], &NAMES)?;
        systemctl(&["stop"], &NAMES[..1])?;
    }
    daemon("stop")?;
    let mut child = None;
    if has_systemd() {
        systemctl(&["start", "--no-block"], &NAMES)?;
    } else {
        let mut run = Command::new(PROGRAM);
        run.args(["system", "run"]).process_group(0).stdin(Stdio::null()).stdout(Stdio::null());
        child = Some(run.stderr(Stdio::null()).spawn()?);
    }
    let give_up = Instant::now() + READY_WITHIN;
    while daemon("status").is_err() {
        if Instant::now() > give_up
            || child.as_mut().is_some_and(|it| !matches!(it.try_wait(), Ok(None)))
        {
            bail!("the daemon did not start");
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

pub fn stop() -> anyhow::Result<()> {
    if has_systemd() {
        systemctl(&["stop"], &NAMES)?;
    }
    daemon("stop")
}

pub fn remove_units() -> anyhow::Result<()> {
    if has_systemd() {
        // They may never have been enabled.
        let _ = systemctl(&["disable", "--now"], &NAMES);
    }
    UNITS.into_iter().try_for_each(remove)?;
    if has_systemd() { systemctl(&["daemon-reload"], &[]) } else { Ok(()) }
}
