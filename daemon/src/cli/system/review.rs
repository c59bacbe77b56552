//! What is about to be carried over, shown to root first, since an agent may have touched it.

use std::io::{self, IsTerminal};

use anyhow::{Context, ensure};
use sayso_host::{Device, Registry};
use sayso_proto::preview::{visible, visible_lines};

use super::carry::Side;
use crate::audit;
use crate::cli::output;
use crate::config::{Config, Sources, files, secrets, servers::Transport};
use crate::devices::registry;

/// It is read once, so that what is carried is what was shown.
pub struct Reviewed {
    pub sources: Sources,
    /// With only the devices that root has confirmed.
    pub registry: Registry,
}

/// With `asks`, it stops unless root agrees.
pub fn review(user: &Side<'_>, asks: bool) -> anyhow::Result<Reviewed> {
    let (sources, mut registry, remote, log) = user.act(|home| {
        let registry = registry::read(home)?;
        let keys = registry.devices.iter().map(|it| (it.id(), it.keys())).collect();
        let remote = files::read_text(&home.state("remote/hosts.json")).ok().flatten();
        Ok((
            Sources::read(home)?,
            registry,
            remote.unwrap_or_default(),
            audit::verify(&home.audit_dir(), keys),
        ))
    })?;
    sources.parse(&user.home)?;

    let harnesses =
        sources.harness_d.iter().map(|(name, text)| (user.home.harness_dir().join(name), text));
    for (path, text) in [(user.home.config_file(), &sources.config)].into_iter().chain(harnesses) {
        let text = visible_lines(secrets::masked(text)?.trim_end()).replace('\n', "\n│ ");
        output::line(format_args!("{}:\n│ {text}\n", visible(&path.display().to_string())))?;
    }
    output::line(match log {
        Ok(verified) => format!("The audit log is intact. Lines: {}.", verified.lines),
        Err(error) => visible(&format!(
            "Warning: the audit log is carried as it is, but does not verify: {error:#}."
        )),
    })?;
    if asks && io::stdin().is_terminal() {
        ensure!(output::confirm("Is all of that yours?")?, "nothing was changed");
    }

    let mut kept = Vec::new();
    for device in std::mem::take(&mut registry.devices) {
        if device.revoked_at.is_some() || is_confirmed(&device, &remote, asks)? {
            kept.push(device);
        }
    }
    Ok(Reviewed { sources, registry: Registry { devices: kept, ..registry } })
}

/// `remote` is the text of the pairings of `sayso remote` in the same home.
fn is_confirmed(device: &Device, remote: &str, asks: bool) -> anyhow::Result<bool> {
    let keys = match &device.browser {
        Some(browser) => format!("a browser at {}", browser.party.origin),
        None if device.hardware => "it says that its keys are in hardware".into(),
        None => "its keys are files".into(),
    };
    let Device { name, link_key, paired_at, .. } = device;
    let fingerprint = link_key.pin().fingerprint();
    output::line(visible(&format!(
        "Device {name}: fingerprint {fingerprint}, paired {paired_at}, {keys}."
    )))?;
    if device.is_on_host() || remote.contains(&link_key.to_string()) {
        output::line("  It is left behind, because its keys are on this host.")?;
        return Ok(false);
    }
    if !asks {
        return Ok(false);
    }
    // A key with the same id is easy to find, and one with the same fingerprint is not.
    let question = "  Does your own device show all of that fingerprint, on its list of hosts?";
    let is_confirmed = output::confirm(question).context("cannot read the answer")?;
    output::line(if is_confirmed { "  It is carried over." } else { "  It is left behind." })?;
    Ok(is_confirmed)
}

/// What the user could read until now.
pub fn to_rotate(config: &Config) -> Vec<String> {
    let mut names = Vec::from_iter(config.server_secrets().into_iter().map(|it| it.name));
    let has_others = config.servers.values().any(|server| match &server.transport {
        Transport::Stdio(program) => !program.env.is_empty(),
        Transport::Http(endpoint) => !endpoint.headers.is_empty(),
    });
    names.extend(has_others.then(|| "any other secret under [servers.*]".into()));
    names.extend(config.link.rendezvous_token.iter().map(|_| "link.rendezvous_token".into()));
    names.extend(config.push.iter().map(|_| "the topic and the token under [push]".into()));
    names.push("the host key, if you want no agent to pose as this host to your phone: remove /var/lib/sayso/host-key.json, restart, and pair again".into());
    names
}
