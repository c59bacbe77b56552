//! `sayso system uninstall`
//!
//! The protected folders are only set aside, and last, so it can be run again after a failure.

use std::{fs, path::Path};

use anyhow::Context;
use sayso_proto::preview::visible;

use super::accounts::{output_of, remove};
use super::carry::Side;
use super::service;
use super::user::{self, Step};
use crate::agents::locks;
use crate::cli::output;
use crate::config::system::{self, CONFIG_DIR, PROGRAM, RUN_DIR, SERVERS_DIR, STATE_DIR, System};
use crate::config::{Sources, files};
use crate::devices::registry;

pub fn run(system: &System) -> anyhow::Result<()> {
    let as_user = |step| user::command(&system.user, step, Some(&system.user_home()));
    locks::without_own()?;
    output_of(&mut as_user(Step::Stop))?;
    service::stop()?;
    if let Err(error) = give_back(system) {
        let _ = service::restart();
        let _ = Side::both(system).0.remove_secrets();
        return Err(
            error.context("system mode is still installed, but an agent may have seen its secrets")
        );
    }
    switch_off()?;
    let name = &system.user.name;
    let hooked = output_of(as_user(Step::Unlock).args(&system.hooked));
    set_folders_aside()?;
    output::line(format_args!(
        "{name} has the config, the keys, the pairings and the logs again, and so can an agent. Restart the agents that are running.\n\
         These are left: {PROGRAM}, which the hooks run, the users sayso and sayso-servers, and the servers' files in {SERVERS_DIR}."
    ))?;
    hooked.map(drop).with_context(|| format!("the hooks are not back: run `sayso setup` as {name}"))
}

fn give_back(system: &System) -> anyhow::Result<()> {
    let (user, protected) = Side::both(system);
    let (sources, mut registry) =
        protected.act(|home| Ok((Sources::read(home)?, registry::read(home)?)))?;
    user.write_config(&sources.config, &sources.harness_d)?;
    protected.copy_state_to(&user)?;
    user.act(|home| {
        // A harness that root has taken out must not come back.
        for file in Sources::harness_files(home) {
            if !sources.harness_d.keys().any(|name| file.ends_with(name)) {
                fs::rename(&file, file.with_added_extension("old"))?;
            }
        }
        if sources.config.is_empty() && files::read_text(&home.config_file())?.is_some() {
            fs::rename(home.config_file(), home.config_file().with_added_extension("old"))?;
        }
        for device in registry::read(home).unwrap_or_default().devices {
            if registry.find(device.link_key.pin()).is_none() && device.revoked_at.is_none() {
                let name = visible(&device.name);
                output::line(format_args!(
                    "{name} ({}), which was left behind, can approve again.",
                    device.id()
                ))?;
                registry.devices.push(device);
            }
        }
        registry::save(home, &registry)
    })
}

pub fn switch_off() -> anyhow::Result<()> {
    service::remove_units()?;
    for (path, rest) in locks::without_own()? {
        if rest.is_empty() { remove(path)? } else { files::put(path, rest.as_bytes(), 0o644)? }
    }
    [system::FILE, RUN_DIR].into_iter().try_for_each(remove)
}

pub fn set_folders_aside() -> anyhow::Result<()> {
    for folder in [CONFIG_DIR, STATE_DIR].into_iter().filter(|it| Path::new(it).exists()) {
        let mut names = (1..).map(|count| format!("{folder}.old-{count}"));
        let aside = names.find(|it| !Path::new(it).exists()).expect("the names never end");
        fs::rename(folder, &aside).with_context(|| format!("cannot rename {folder}"))?;
        output::line(format_args!("{folder} is kept as {aside}."))?;
    }
    Ok(())
}
