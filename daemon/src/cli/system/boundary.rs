//! Checks that the user can neither change nor read what is behind the boundary.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::accounts::output_of;
use super::service::UNITS;
use crate::agents::{self, locks};
use crate::cli::doctor::{Finding, Level};
use crate::config::servers::Transport;
use crate::config::system::{
    self, Account, CONFIG_DIR, PROGRAM, RUN_DIR, SERVERS_DIR, STATE_DIR, System,
};
use crate::config::{Config, files};

const CHECK: &str = "boundary";
const AGAIN: &str = "run `sudo sayso system install` again";
/// A member of one of these can make itself root, or read any file.
const ROOT_GROUPS: [&str; 5] = ["docker", "lxd", "incus-admin", "libvirt", "disk"];

/// Root can also check the config's servers.
pub fn findings(system: &System) -> Vec<Finding> {
    let System { user, daemon, servers, .. } = system;
    let mut faults = open_folders(user).unwrap_or_else(|error| vec![format!("{error:#}")]);
    let private = [
        (CONFIG_DIR, (0, daemon.gid), 0o007),
        (STATE_DIR, (daemon.uid, daemon.gid), 0o077),
        (SERVERS_DIR, (servers.uid, servers.gid), 0o077),
    ];
    let public = roots_files().map(|path| (path, (0, 0), 0o022));
    let sockets = Path::new(RUN_DIR).exists().then_some((RUN_DIR, (daemon.uid, daemon.gid), 0o022));
    for (path, owner, forbidden) in private.into_iter().chain(public).chain(sockets) {
        match Path::new(path).symlink_metadata() {
            Err(error) => {
                faults.push(format!("{path} cannot be checked ({}): {AGAIN}", error.kind()))
            }
            Ok(it)
                if it.uid() != owner.0
                    || (forbidden == 0o007 && it.gid() != owner.1)
                    || it.mode() & forbidden != 0 =>
            {
                let (uid, gid, mode) = (it.uid(), it.gid(), it.mode() & 0o7777);
                faults.push(format!(
                    "{path} has the owner {uid}:{gid} and the mode {mode:o}: {AGAIN}"
                ));
            }
            Ok(_) => {}
        }
    }
    if groups(user, "-G")
        .iter()
        .any(|it| [daemon.gid, servers.gid].iter().any(|own| own.to_string() == *it))
    {
        faults.push(format!("{} is in a group of sayso's own: take them out of it", user.name));
    }
    let unlocked = agents::ALL.iter().filter_map(|agent| locks::check(agent).err());
    faults.extend(unlocked.map(|error| format!("{error:#}")));

    let mut findings = Vec::from_iter(faults.into_iter().map(|why| Level::Failed.of(CHECK, why)));
    if findings.is_empty() {
        let detail = format!(
            "sayso is in system mode for {}, and its owners, modes and locks are in order",
            user.name
        );
        findings.push(Level::Ok.of(CHECK, detail));
    }
    findings.extend(ways_to_root(user).into_iter().map(|why| Level::Warning.of(CHECK, why)));
    match user.is_current() {
        true => {
            findings.push(Level::Ok.of(CHECK, "`sudo sayso doctor` also checks the MCP servers"))
        }
        false => findings.extend(exposed_servers(user)),
    }
    findings
}

fn roots_files() -> impl Iterator<Item = &'static str> {
    let locks = agents::ALL.iter().filter_map(|agent| locks::of(agent));
    [system::FILE, PROGRAM].into_iter().chain(UNITS).chain(locks)
}

fn groups(user: &Account, flag: &str) -> Vec<String> {
    let listed = output_of(Command::new("id").args([flag, &user.name])).unwrap_or_default();
    listed.split_whitespace().map(Into::into).collect()
}

/// The first of `path` and the folders above it that the user can change.
fn changeable(path: &Path, user: &Account, groups: &[String]) -> Option<PathBuf> {
    let is_open = |it: Metadata| {
        let by_group = it.mode() & 0o020 != 0 && groups.contains(&it.gid().to_string());
        // In a sticky folder, only an entry's owner can replace it.
        it.uid() == user.uid || ((by_group || it.mode() & 0o002 != 0) && it.mode() & 0o1000 == 0)
    };
    let real = files::resolve(path);
    path.ancestors()
        .chain(real.ancestors())
        .find(|it| it.metadata().is_ok_and(is_open))
        .map(Into::into)
}

/// Whoever can change a folder can replace all that is in it.
pub fn open_folders(user: &Account) -> anyhow::Result<Vec<String>> {
    let groups = groups(user, "-G");
    anyhow::ensure!(!groups.is_empty(), "`id` does not know the groups of {}", user.name);
    let folders = roots_files().chain([STATE_DIR, RUN_DIR]).filter_map(|it| Path::new(it).parent());
    let open = std::collections::BTreeSet::from_iter(
        folders.filter_map(|it| changeable(it, user, &groups)),
    );
    let describe = |it: PathBuf| {
        format!(
            "{} can change {}, and so all that sayso keeps in it: give it to root alone",
            user.name,
            it.display()
        )
    };
    Ok(open.into_iter().map(describe).collect())
}

pub fn ways_to_root(user: &Account) -> Vec<String> {
    let name = &user.name;
    let groups = groups(user, "-Gn").into_iter().filter(|it| ROOT_GROUPS.contains(&it.as_str()));
    let mut ways = Vec::from_iter(groups.map(|group| {
        format!("{name} is in the {group} group, which is as good as root, so there is no boundary")
    }));
    let mut sudo = Command::new("sudo");
    sudo.args(["-n", "-l"]).env("LC_ALL", "C");
    if !user.is_current() {
        sudo.args(["-U", name]);
    }
    if output_of(&mut sudo)
        .is_ok_and(|rules| rules.contains("NOPASSWD") || rules.contains("!authenticate"))
    {
        ways.push(format!("{name} can use sudo with no password, and so can an agent: there is no boundary until that is changed"));
    }
    ways
}

fn exposed_servers(user: &Account) -> Vec<Finding> {
    let (servers, groups) =
        (Config::read(&System::protected_home()).unwrap_or_default().servers, groups(user, "-G"));
    let mut findings = Vec::new();
    for (alias, server) in servers {
        let mut warn = |why: String| {
            findings.push(Level::Warning.of(CHECK, format!("[servers.{alias}] {why}")))
        };
        if server.has_references() {
            warn(format!(
                "names a variable, and is given none: write its value into {CONFIG_DIR}/config.toml"
            ));
        }
        let Transport::Stdio(program) = server.transport else { continue };
        if program.has_secret_in_args() {
            warn("is not started, because any account could read the secret in its `args`: move that to `env`".into());
        }
        let values = program
            .args
            .iter()
            .map(String::as_str)
            .chain(program.env.values().flat_map(|it| it.split(':')));
        let paths = values.map(Path::new).chain([&*program.command]).filter(|it| it.is_absolute());
        if let Some(path) = paths.into_iter().find(|it| changeable(it, user, &groups).is_some()) {
            warn(format!(
                "names {}, which {} can change: if it runs code from there, an agent can take its secrets",
                path.display(),
                user.name
            ));
        }
    }
    findings
}
