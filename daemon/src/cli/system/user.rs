//! The steps of system mode that need the user's own environment. Each is a process of the user's.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::accounts::{self, output_of};
use crate::agents::settings::{Settings, State, Target, home_of_hooks};
use crate::agents::{self, locks};
use crate::cli::{daemon, home::HomeArgs, output, service};
use crate::config::Home;
use crate::config::system::{self, Account};
use crate::control::Client;
use crate::supervisor;

/// This very program, wherever it is and whoever may enter its folder.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

#[derive(clap::Args)]
pub struct Args {
    user: String,
    step: Step,
    /// Those to hook, for `unlock`
    agents: Vec<String>,
    #[command(flatten)]
    home: HomeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Step {
    /// Prints a [`Found`].
    Find,
    Stop,
    /// Points the user's own hooks at the system's program, or takes them out where a lock replaces them.
    Lock,
    Unlock,
    /// Starts the supervisor, if the config has a harness.
    Supervise,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub hooked: Vec<String>,
}

/// As root. `home` is the user's own, once that is known.
pub fn command(user: &Account, step: Step, home: Option<&Home>) -> Command {
    let step = step.to_possible_value().expect("none is skipped");
    let mut command = Command::new(THIS_PROGRAM);
    command.args(["system", "as-user", &user.name, step.get_name()]).stdin(Stdio::null());
    if let Some(home) = home {
        command.arg("--home").arg(&home.state_dir).arg("--config-dir").arg(&home.config_dir);
    }
    command
}

pub fn find(user: &Account) -> anyhow::Result<Found> {
    // Where sudo has been told to keep it.
    let named = std::env::var_os("SAYSO_HOME").map(PathBuf::from);
    let named = named.filter(|it| it.metadata().is_ok_and(|it| it.uid() == user.uid));
    let named = named.map(|folder| Home::at(&folder));
    Ok(serde_json::from_str(&output_of(&mut command(user, Step::Find, named.as_ref()))?)?)
}

pub fn run(Args { user, step, agents, home }: Args) -> anyhow::Result<()> {
    let user = accounts::find(&user)?.with_context(|| format!("there is no user {user}"))?;
    if !user.is_current() {
        // The user can trace what follows, and must not get root's terminal by it.
        let _ = rustix::process::setsid();
        let mut again = Command::new(THIS_PROGRAM);
        again.args(std::env::args_os().skip(1)).current_dir("/").uid(user.uid).gid(user.gid);
        again.env_clear().envs(environment(&user, &home));
        return Err(again.exec().into());
    }
    let own =
        home.named()?.or_else(home_of_hooks).map_or_else(Home::from_env, Home::as_recorded)?;
    let mut target = Target::of_system();
    if !system::is_on() {
        target.home = own.clone();
    }
    let has_hooks =
        |it: &Settings| it.own_state(&target).is_ok_and(|state| state != State::Missing);
    let hooked =
        agents::ALL.iter().filter_map(|agent| Settings::read(agent).ok()).filter(has_hooks);
    match step {
        Step::Find => {
            let hooked = hooked.map(|it| it.agent.name.into()).collect();
            output::json(&Found { config_dir: own.config_dir, state_dir: own.state_dir, hooked })?;
        }
        Step::Stop if system::is_on() => _ = supervisor::stop(&own)?,
        Step::Stop => _ = daemon::stop(&own)?,
        Step::Lock => {
            service::remove_if_installed()?;
            for settings in hooked {
                let new = match locks::of(settings.agent) {
                    Some(_) => settings.without_hooks(&target)?,
                    None => settings.with_hooks(&target)?,
                };
                new.map(|text| settings.write(&text)).transpose()?;
            }
        }
        Step::Unlock => {
            for agent in agents::ALL {
                let wanted =
                    |it: &Settings| has_hooks(it) || agents.iter().any(|it| it == agent.name);
                if let Some(settings) = Settings::read(agent).ok().filter(wanted) {
                    settings.with_hooks(&target)?.map(|text| settings.write(&text)).transpose()?;
                }
            }
        }
        Step::Supervise => {
            let give_up = Instant::now() + Duration::from_secs(30);
            while Client::if_running(&own).is_none() && Instant::now() < give_up {
                std::thread::sleep(Duration::from_millis(50));
            }
            if Client::connect(&own)?.status()?.has_harnesses {
                supervisor::start_as_user(&own)?;
            }
        }
    }
    Ok(())
}

/// With the variables that the user's home has recorded of where things are.
fn environment(user: &Account, home: &HomeArgs) -> BTreeMap<String, String> {
    let usual = Home::at(&user.home.join(".local/state/sayso"));
    let recorded = accounts::acting_as(user, || home.named()?.unwrap_or(usual).recorded_env());
    let mut env = recorded.unwrap_or_default();
    env.retain(|name, _| name.ends_with("_HOME") || name.ends_with("_DIR"));
    env.extend([
        ("HOME".into(), user.home.display().to_string()),
        ("USER".into(), user.name.clone()),
        ("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()),
        ("XDG_RUNTIME_DIR".into(), format!("/run/user/{}", user.uid)),
    ]);
    env
}
