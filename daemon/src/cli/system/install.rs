//! `sayso system install`
//!
//! The user's own installation is not touched until the system's daemon has answered, and a failure
//! before then takes back all but the accounts and the program.

use std::fs::{self, File};

use anyhow::{Context, bail, ensure};
use rustix::fs::Mode;
use sayso_proto::preview::visible;

use super::accounts::{self, make_folder, output_of};
use super::carry::Side;
use super::review::{self, Reviewed};
use super::user::{self, Step};
use super::{boundary, service, uninstall};
use crate::agents::{self, locks};
use crate::cli::{doctor::Level, output};
use crate::config::files::{Stored, put};
use crate::config::system::{self, Account, CONFIG_DIR, PROGRAM, SERVERS_DIR, STATE_DIR, System};
use crate::config::{Config, Home};
use crate::control::socket;
use crate::devices::registry;

#[derive(clap::Args)]
pub struct Args {
    /// The account that the agents run as
    #[arg(long = "for", value_name = "USER")]
    user: String,
    /// Do not start or restart the daemon, as when an image is built
    #[arg(long)]
    no_start: bool,
    /// Show what would be carried over and written, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    let user =
        accounts::find(&args.user)?.with_context(|| format!("there is no user {:?}", args.user))?;
    ensure!(
        user.uid != 0 && !["sayso", "sayso-servers"].contains(&&*user.name),
        "{} cannot be kept away from sayso: name the ordinary account that the agents run as",
        user.name
    );
    if let Some(why) = boundary::open_folders(&user)?.first() {
        bail!("{why}");
    }
    let locks = locks::planned()?;
    let system = match System::read()? {
        Some(system) if system.user.uid != user.uid => bail!(
            "system mode is installed for {}, and serves one user: run `sudo sayso system uninstall` first",
            system.user.name
        ),
        Some(_) if args.dry_run => return show_plan(&user),
        Some(system) => {
            upgrade(system, &locks, args.no_start)?;
            system.clone()
        }
        None => match first_time(user, &locks, args)? {
            Some(system) => system,
            None => return Ok(()),
        },
    };
    finish(system, args.no_start)
        .context("system mode works, but is not complete: run this command again")
}

fn show_plan(user: &Account) -> anyhow::Result<()> {
    output::line(format_args!(
        "\nIt would make the users sayso and sayso-servers, copy this program to {PROGRAM}, and keep the config in {CONFIG_DIR} and the state in {STATE_DIR}."
    ))?;
    for (path, text) in service::UNITS.into_iter().zip(service::texts(&user.name)) {
        output::line(format_args!("\n{path} would become:\n{}", text.trim_end()))?;
    }
    output::line("")?;
    describe_locks("would be")?;
    boundary::ways_to_root(user).iter().for_each(|why| eprintln!("Warning: {why}."));
    Ok(())
}

fn install_program() -> anyhow::Result<()> {
    put(PROGRAM, &fs::read(user::THIS_PROGRAM)?, 0o755)
}

fn upgrade(system: &System, locks: &[(&str, String)], no_start: bool) -> anyhow::Result<()> {
    let paths = [PROGRAM, system::FILE].into_iter().chain(service::UNITS);
    let paths = paths.chain(locks.iter().map(|(path, _)| *path));
    let before = Vec::from_iter(paths.filter_map(|path| Some((path, fs::read(path).ok()?))));
    let Err(error) = install_program().and_then(|()| switch_on(system, locks, no_start)) else {
        return Ok(());
    };
    for (path, bytes) in before {
        put(path, &bytes, if path == PROGRAM { 0o755 } else { 0o644 })?;
    }
    Err(error.context(match no_start || service::restart().is_ok() {
        true => "the upgrade has been taken back",
        false => "the upgrade has been taken back, but the old daemon does not start either: see `sudo sayso system run`",
    }))
}

/// `None` after a dry run.
fn first_time(
    user: Account,
    locks: &[(&str, String)],
    args: &Args,
) -> anyhow::Result<Option<System>> {
    let found = user::find(&user)?;
    let home = Home { config_dir: found.config_dir.clone(), state_dir: found.state_dir.clone() };
    let reviewed = review::review(&Side { account: &user, home }, !args.dry_run)?;
    if args.dry_run {
        return show_plan(&user).map(|()| None);
    }
    let system = System {
        daemon: accounts::find_or_add("sayso", STATE_DIR)?,
        servers: accounts::find_or_add("sayso-servers", SERVERS_DIR)?,
        user,
        user_config_dir: found.config_dir,
        user_state_dir: found.state_dir,
        hooked: found.hooked,
        is_finished: false,
    };
    install_program()?;
    // What an installation that was cut off has left may be the only copy of a key or a log.
    uninstall::set_folders_aside()?;
    let switched =
        carry_over(&system, &reviewed).and_then(|_held| switch_on(&system, locks, args.no_start));
    if let Err(error) = switched {
        let _ = service::stop();
        uninstall::switch_off()?;
        [CONFIG_DIR, STATE_DIR].into_iter().try_for_each(accounts::remove)?;
        return Err(error.context(format!(
            "system mode is not installed, and {}'s sayso is as it was",
            system.user.name
        )));
    }
    Ok(Some(system))
}

/// Gives the lock of the user's home, which keeps a hook from starting a daemon there meanwhile.
fn carry_over(system: &System, reviewed: &Reviewed) -> anyhow::Result<File> {
    let (user, protected) = Side::both(system);
    output_of(&mut user::command(&system.user, Step::Stop, Some(&system.user_home())))?;
    let held = user.act(socket::take_lock)?;
    make_folders(system)?;
    protected.write_config(&reviewed.sources.config, &reviewed.sources.harness_d)?;
    protected.act(|home| registry::save(home, &reviewed.registry))?;
    user.copy_state_to(&protected)?;
    Ok(held)
}

fn make_folders(System { daemon, servers, .. }: &System) -> anyhow::Result<()> {
    // The daemon writes the rule of an "Always allow here".
    make_folder(CONFIG_DIR, (0, daemon.gid), 0o770)?;
    make_folder(STATE_DIR, (daemon.uid, daemon.gid), 0o700)?;
    make_folder(SERVERS_DIR, (servers.uid, servers.gid), 0o700)
}

fn save(system: &System) -> anyhow::Result<()> {
    put(system::FILE, system.encode()?.as_bytes(), 0o644)
}

fn switch_on(system: &System, locks: &[(&str, String)], no_start: bool) -> anyhow::Result<()> {
    make_folders(system)?;
    service::write(&system.user.name)?;
    save(system)?;
    locks.iter().try_for_each(|(path, text)| put(path, text.as_bytes(), 0o644))?;
    if no_start { Ok(()) } else { service::restart() }
}

fn finish(mut system: System, no_start: bool) -> anyhow::Result<()> {
    let (user, protected) = Side::both(&system);
    let config = protected.act(|home| Ok(Config::read(home)?));
    let name = system.user.name.clone();
    if !system.is_finished {
        user.remove_secrets()?;
        output::line(format_args!(
            "\nThe secrets are gone from {name}'s config.toml, but not from any other copy of it. An agent could have read them, so rotate:"
        ))?;
        let names = config.as_ref().map(review::to_rotate).unwrap_or_default();
        names.iter().try_for_each(|it| output::line(format_args!("  {}", visible(it))))?;
        system.is_finished = true;
        save(&system)?;
    }
    output_of(&mut user::command(&system.user, Step::Lock, Some(&system.user_home())))?;

    output::line("")?;
    describe_locks("are")?;
    let warnings = boundary::findings(&system).into_iter().filter(|it| it.level != Level::Ok);
    warnings.for_each(|it| eprintln!("Warning: {}.", visible(&it.detail)));
    output::line(match no_start {
        true => "System mode is installed. Calls are blocked unless its daemon runs: `systemctl enable --now sayso sayso-harnesses`, or `sayso system run`.".into(),
        false => format!("sayso now runs under its own user, for {name}. Restart the agents that are running. Approve on a device, or with `sudo sayso approve`."),
    })
}

fn describe_locks(verb: &str) -> anyhow::Result<()> {
    let titles = |locked| {
        let agents = agents::ALL.iter().filter(|agent| locks::of(agent).is_some() == locked);
        Vec::from_iter(agents.map(|agent| agent.title)).join(", ")
    };
    output::line(format_args!(
        "The hooks of {} {verb} locked. That holds for every account on this machine, and the others' calls are refused.\n\
         These cannot be locked, so the user can switch their hooks off: {}.",
        titles(true),
        titles(false)
    ))
}
