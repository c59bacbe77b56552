//! `sayso doctor`. It changes nothing: it makes no file, and starts no daemon.

mod daemon;
mod home;

use std::{process::ExitCode, time::Duration};

use sayso_control::Status;
use sayso_proto::preview::visible;
use serde::Serialize;

use super::output;
use crate::agents::settings::{Settings, State, Target};
use crate::agents::{self, Agent};
use crate::config::{Config, Home, ProjectConfig, system::System};

/// Check the config, the daemon, the devices and the agents' hooks, and change nothing. Exits with 1 if something is wrong
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sayso doctor\n  sayso doctor --ping")]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Send a test request down the whole path to the devices, and name the hop that fails. The daemon must be running
    #[arg(long)]
    ping: bool,
    /// How long the test request waits for an answer
    #[arg(long, requires = "ping", default_value = "20s", value_parser = humantime::parse_duration)]
    wait: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub detail: String,
}

impl Level {
    pub fn of(self, check: &'static str, detail: impl Into<String>) -> Finding {
        Finding { check, level: self, detail: detail.into() }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let mut findings = config(&home);
    let status = daemon::check(&home, args.ping.then_some(args.wait), &mut findings)
        .unwrap_or_else(|error| {
            findings.push(Level::Failed.of("daemon", format!("{error:#}")));
            None
        });
    match System::current() {
        Some(system) => findings.extend(super::system::boundary::findings(system)),
        None => findings.extend(home::findings(&home, status.as_ref())?),
    }
    if System::current().is_none_or(|system| system.user.is_current()) {
        let target = Target::current()?;
        findings.extend(hooks(&target, status.as_ref()));
        findings.extend(super::servers::findings(&target));
    }

    if args.json {
        output::json(&findings)?;
    } else {
        for Finding { check, level, detail } in &findings {
            let mark = match level {
                Level::Ok => "ok",
                Level::Warning => "WARN",
                Level::Failed => "FAIL",
            };
            output::line(format_args!("{mark:<5} {check:<10} {}", visible(detail)))?;
        }
    }
    Ok(ExitCode::from(u8::from(findings.iter().any(|it| it.level == Level::Failed))))
}

fn config(home: &Home) -> Vec<Finding> {
    let (path, here) = (home.config_file(), std::env::current_dir().unwrap_or_default());
    let projects = ProjectConfig::files_above(&here)
        .map(|file| ProjectConfig::read(&file).map(|it| (file, it.warnings())));
    let own = Config::read(home).map(|it| (path.clone(), it.warnings()));
    let files: Vec<_> = match std::iter::once(own).chain(projects).collect() {
        Ok(files) => files,
        Err(error) => return vec![Level::Failed.of("config", error.0)],
    };
    let mut findings = vec![match path.exists() {
        true => Level::Ok.of("config", path.display().to_string()),
        false => Level::Ok.of("config", format!("the defaults, as there is no {}", path.display())),
    }];
    for (file, warnings) in files {
        let named = warnings.iter().map(|warning| format!("{}: {warning}", file.display()));
        findings.extend(named.map(|detail| Level::Warning.of("config", detail)));
    }
    findings
}

fn hooks(target: &Target, status: Option<&Status>) -> Vec<Finding> {
    let check = |agent: &'static Agent| {
        let (name, setup) = (agent.name, format!("run `sayso setup {}`", agent.name));
        match (
            Settings::read(agent).and_then(|settings| settings.state(target)),
            (agent.switched_off)(),
        ) {
            (Err(error), _) => Level::Failed.of(name, format!("{error:#}")),
            (Ok(State::Missing), _) => {
                Level::Warning.of(name, format!("its hooks are missing: {setup}"))
            }
            (Ok(State::Stale), _) => Level::Failed.of(
                name,
                format!("its hooks are stale, or not saved as setup writes them: {setup}"),
            ),
            (_, Some(why)) => {
                Level::Failed.of(name, format!("its hooks are switched off, because {why}"))
            }
            (Ok(State::WithoutHome), _) => {
                Level::Warning.of(name, format!("its hooks do not name sayso's home: {setup}, which would also add any new events"))
            }
            (Ok(State::LacksEvents), _) => Level::Warning.of(
                name,
                format!("its hooks gate, and `sayso setup {name}` would add the events that follow its sessions and take replies"),
            ),
            (Ok(State::Installed), _) => {
                // Only a call shows that the agent has loaded them.
                let called = match status.map(|it| it.gated_ms_ago.get(name)) {
                    Some(Some(ms)) => format!(", and last called {} ago", output::span(*ms)),
                    Some(None) => ", and have not called since the daemon started".into(),
                    None => String::new(),
                };
                Level::Ok.of(name, format!("its hooks are installed{called}; {}", agent.unseen))
            }
        }
    };
    let mut findings: Vec<_> =
        agents::installed().into_iter().filter(|it| !agents::locks::holds(it)).map(check).collect();
    if findings.is_empty() && System::current().is_none() {
        findings.push(
            Level::Warning.of("hooks", "they are missing from every agent: run `sayso setup`"),
        );
    }
    findings
}
