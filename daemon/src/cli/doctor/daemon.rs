//! The daemon, its harnesses and its devices: as it reports them, or else as the files have them.

use std::time::Duration;

use sayso_control::{DeviceStatus, Hop, Status};

use super::{Finding, Level};
use crate::cli::source::Source;
use crate::cli::{daemon, harness, output, ping, web_hops};
use crate::config::Home;
use crate::control::Client;
use crate::devices::registry;
use crate::server::Stopped;
use crate::supervisor::status::Status as HarnessStatus;

/// Adds to `findings`, and returns the status of a daemon that runs. `ping` is how long a test
/// request waits.
pub fn check(
    home: &Home,
    ping: Option<Duration>,
    findings: &mut Vec<Finding>,
) -> anyhow::Result<Option<Status>> {
    let mut source = Source::find(home)?;
    let harnesses = harness::current(home, &mut source);
    match source {
        Source::Daemon(client) => running(home, client, harnesses, ping, findings).map(Some),
        Source::Files(files) => {
            stopped(home, &files, &harnesses?, ping.is_some(), findings);
            Ok(None)
        }
    }
}

fn running(
    home: &Home,
    mut client: Client,
    harnesses: anyhow::Result<Vec<HarnessStatus>>,
    ping: Option<Duration>,
    findings: &mut Vec<Finding>,
) -> anyhow::Result<Status> {
    let status = client.status()?;
    findings.push(match daemon::is_outdated(&status) {
        true => Level::Failed
            .of("daemon", "it runs from another build than this one: run `sayso daemon start`"),
        false => Level::Ok.of("daemon", format!("running, with pid {}", status.pid)),
    });
    let own = status
        .problems
        .iter()
        .filter(|it| status.hops().all(|hop| hop.problem.as_ref() != Some(it)));
    findings.extend(own.map(|problem| Level::Failed.of("daemon", problem)));
    let whole = status.paused_ms.map(|ms| (String::new(), ms));
    let pauses = status.pauses.iter().map(|it| (it.only.to_string(), it.left_ms));
    findings.extend(whole.into_iter().chain(pauses).map(|(only, ms)| {
        Level::Warning.of(
            "policy",
            format!("paused{only} for another {}: `sayso pause 0s` ends that", output::span(ms)),
        )
    }));
    if !crate::config::system::is_user() {
        findings.extend(next_start(home, &status));
    }
    match harnesses {
        Ok(statuses) => findings.extend(harness::findings(&statuses)),
        Err(error) => findings.push(Level::Failed.of("harness", format!("{error:#}"))),
    }
    match ping.map(|wait| ping::run(home, wait)) {
        None => findings.extend(reach(&status)),
        Some(Ok(hops)) => findings.extend(hops),
        Some(Err(error)) => findings.push(Level::Failed.of("daemon", format!("{error:#}"))),
    }
    Ok(status)
}

/// A daemon goes on with what it has read, whatever has become of the files.
fn next_start(home: &Home, status: &Status) -> Option<Finding> {
    let detail = match Stopped::read(home) {
        Err(error) => format!("it could not start again: {error:#}"),
        Ok(files) if files.cut_off && status.devices.iter().any(|it| !it.cut_off) => format!(
            "{} is gone, and no device can connect after the next start: restore it",
            registry::host_key_file(home).display()
        ),
        Ok(_) => return None,
    };
    Some(Level::Failed.of("daemon", detail))
}

fn stopped(
    home: &Home,
    files: &Stopped,
    harnesses: &[HarnessStatus],
    ping: bool,
    findings: &mut Vec<Finding>,
) {
    findings.push(match ping {
        true => Level::Failed
            .of("daemon", "it is not running, and --ping needs it: run `sayso daemon start`"),
        false => Level::Ok.of("daemon", "not running: a hook starts it, or `sayso daemon start`"),
    });
    if let Err(error) = crate::audit::check_writable(&home.audit_dir()) {
        let detail = format!("the audit log cannot be written, so nothing is allowed: {error:#}");
        findings.push(Level::Failed.of("daemon", detail));
    }
    if files.cut_off {
        findings.push(Level::Failed.of("daemon", registry::lost_key_problem(home)));
    }
    let problems = harnesses.iter().filter_map(|status| status.problem());
    findings.extend(problems.map(|problem| Level::Failed.of("daemon", problem)));
    findings.extend(harness::findings(harnesses));
    findings.extend(devices(&files.devices(), false));
}

fn reach(status: &Status) -> Vec<Finding> {
    let hop = |check, Hop { server, works, problem }: &Hop| match (problem, works) {
        (Some(problem), _) => Level::Failed.of(check, problem),
        (None, true) => Level::Ok.of(check, format!("{server} works")),
        (None, false) => {
            Level::Ok.of(check, format!("{server} is set: `sayso doctor --ping` tries it"))
        }
    };
    let mut findings = Vec::from_iter(status.rendezvous.as_ref().map(|it| hop("rendezvous", it)));
    findings.extend(status.push.as_ref().map(|it| hop("push", it)));
    findings.extend(web_hops::findings(status));
    findings.extend(devices(&status.devices, true));
    findings
}

fn devices(devices: &[DeviceStatus], daemon_runs: bool) -> Vec<Finding> {
    if devices.is_empty() {
        return vec![Level::Warning.of("device", "none is paired: run `sayso pair`")];
    }
    let judged = devices.iter().map(|device| {
        let way = if device.relayed { " through the rendezvous" } else { "" };
        let keys = match &device.browser {
            Some(browser) if browser.local => ", a browser on this machine that counts as `local`",
            Some(_) => ", a browser",
            None if device.hardware => "",
            None => ", with software keys",
        };
        let (level, state) = if device.browser.as_ref().is_some_and(|browser| !browser.enabled) {
            (Level::Warning, "a browser, and `[web] enabled` is false".into())
        } else if device.cut_off {
            (Level::Warning, "cut off, as the host key that it knows is lost".into())
        } else if device.connected {
            (Level::Ok, format!("connected{way}{keys}"))
        } else if daemon_runs {
            (Level::Warning, format!("not connected{keys}: open the app"))
        } else {
            (Level::Ok, format!("paired{keys}"))
        };
        level.of("device", format!("{} is {state}", device.name))
    });
    judged.collect()
}
