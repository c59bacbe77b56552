//! In system mode, which account may run which command. This only gives a clear answer early: the
//! daemon and the files' modes are what hold the line.

use anyhow::bail;
use clap::ArgMatches;
use rustix::process::geteuid;

use super::system::become_account;
use crate::config::system::System;

/// Each list has commands by their first words.
const UNCHANGED: [&str; 7] =
    ["system", "rendezvous", "web", "completions", "manpages", "doctor", "hook"];
const GONE: [&str; 5] = ["demo", "up", "daemon run", "daemon start", "service install"];
/// These take root, and keep it.
const ROOTS: [&str; 1] = ["setup web"];
/// These take root, and then run as the daemon's account.
const PROTECTED: [&str; 14] = [
    "approve",
    "pair",
    "devices revoke",
    "pause",
    "send",
    "away",
    "back",
    "audit",
    "activity",
    "policy allow",
    "policy remove",
    "grants revoke",
    "setup push",
    "daemon stop",
];
/// These work on the user's own files and processes.
const USERS: [&str; 7] =
    ["setup", "harness", "prepare", "service", "remote", "policy check", "daemon supervise"];

pub fn admit(matches: &ArgMatches) -> anyhow::Result<()> {
    let levels =
        Vec::from_iter(std::iter::successors(matches.subcommand(), |(_, it)| it.subcommand()));
    let words = Vec::from_iter(levels.iter().map(|(name, _)| *name)).join(" ");
    let only_watches = matches!(levels[..], [("approve", args)] if args.get_flag("watch"));
    let is =
        |list: &[&str]| list.iter().any(|it| format!("{words} ").starts_with(&format!("{it} ")));
    let Some(system) = System::read()?.filter(|_| !is(&UNCHANGED)) else { return Ok(()) };
    let (user, is_root) = (&system.user, geteuid().is_root());
    let needs_root = (is(&ROOTS) || is(&PROTECTED)) && !(only_watches && user.is_current());
    match () {
        () if is(&GONE) => bail!(
            "`sayso {words}` is not for system mode: its daemon is started by `sudo systemctl start sayso` or `sudo sayso system run`, and a device is paired by `sudo sayso pair`"
        ),
        () if !is_root && !user.is_current() => {
            bail!("sayso on this machine serves only {}", user.name)
        }
        () if needs_root && !is_root => {
            bail!(
                "sayso is in system mode, where `sayso {words}` takes a paired device or root: run it with sudo"
            )
        }
        () if needs_root && !is(&ROOTS) => become_account(&system.daemon),
        () if !needs_root && is_root && is(&USERS) => {
            bail!("run `sayso {words}` as {}, with no sudo", user.name)
        }
        () => Ok(()),
    }
}
