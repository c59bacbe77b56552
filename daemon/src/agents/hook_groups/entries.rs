//! The hook entries that sayso puts in an agent's settings, and how it knows them again.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::HookGroups;
use crate::agents::{Agent, Moment, settings::State};
use crate::config::Home;

/// Longer than any request stays open, in seconds.
const WAITING_TIMEOUT: u64 = 86_400;

/// What an installed hook runs.
#[derive(Clone)]
pub(super) struct Installed {
    pub program: PathBuf,
    /// The first release left it out unless `SAYSO_HOME` was set.
    pub home: Option<Home>,
}

/// One hook, with the event and the matcher that it stands under.
#[derive(Debug, PartialEq)]
pub(super) struct Hook {
    pub event: String,
    pub matcher: Option<String>,
    pub entry: Value,
}

/// The sayso that `command` runs, if it runs sayso's hook and no more than a fallback beside it.
pub(super) fn installed(command: &str, agent: &Agent, own: &Path) -> Option<Installed> {
    let words = shlex::split(command)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let [program, "hook", name, rest @ ..] = words.strip_prefix(&["exec"]).unwrap_or(&words) else {
        return None;
    };
    let (mut rest, mut home) = (rest, None);
    while let [flag @ ("--home" | "--config-dir" | "--timeout"), value, more @ ..] = rest {
        match (*flag, &mut home) {
            ("--home", _) => home = Some(Home::at(value.as_ref())),
            ("--config-dir", Some(home)) => home.config_dir = value.into(),
            _ => {}
        }
        rest = more;
    }
    let program = Path::new(program);
    let is_own = (program == own || program.ends_with("sayso"))
        && *name == agent.name
        && matches!(
            rest,
            [] | ["||", "true"]
                | ["||", "exit", "2"]
                | ["||", "[", "$?", ..]
                | ["||", "{", "[", "$?", ..]
        );
    is_own.then(|| Installed { program: program.to_owned(), home })
}

/// `file` is the settings file that they are for.
pub(super) fn wanted(
    layout: &HookGroups,
    agent: &Agent,
    target: &Installed,
    file: &Path,
) -> anyhow::Result<Vec<Hook>> {
    let program = target.program.to_str();
    let program = program.with_context(|| format!("{} is not UTF-8", target.program.display()))?;
    let home = target.home.as_ref().map(Home::args).transpose()?.unwrap_or_default();
    let words = [program, "hook", agent.name].into_iter().chain(home.iter().map(String::as_str));
    let run = shlex::try_join(words)?;
    let wait = format!("{run} --timeout {WAITING_TIMEOUT}");
    let timeout = WAITING_TIMEOUT * layout.timeout_unit;
    let waiting = |command| json!({ "type": "command", "command": command, "timeout": timeout });
    let read_only = agent.read_only.join("|");

    let mut hooks = Vec::new();
    for (event, moment) in agent.events {
        let mut add = |matcher, entry| hooks.push(Hook { event: (*event).into(), matcher, entry });
        match moment {
            Moment::Gate => {
                let advice = format!(
                    "sayso is missing or has crashed, so this call is blocked. Install it again, or delete the hooks.{event} entry that runs sayso from {}",
                    file.display()
                );
                // Any status but 2 would let the call run.
                let mut closed = waiting(format!(
                    "{wait} || {{ [ $? = 2 ] || printf '%s\\n' {} >&2; exit 2; }}",
                    shlex::try_quote(&advice)?
                ));
                if layout.blocks_on_failure {
                    closed["onFailure"] = "block".into();
                }
                if read_only.is_empty() {
                    add(None, closed);
                } else {
                    add(Some(format!("^(?!({read_only})$).*")), closed);
                    // Here only sayso's own 2 blocks.
                    let open = waiting(format!("{wait} || [ $? != 2 ] || exit 2"));
                    add(Some(format!("^({read_only})$")), open);
                }
            }
            // With `exec`, the agent's signal reaches sayso and not a shell.
            Moment::Prompt => add(None, waiting(format!("exec {wait}"))),
            // A status of 2 would keep the agent from stopping.
            Moment::Stopped if agent.instruct.is_some() => {
                add(None, waiting(format!("{wait} || true")));
            }
            _ => add(None, json!({ "type": "command", "command": format!("{run} || true") })),
        }
    }
    Ok(hooks)
}

/// How the hooks that were `found` stand to those that are `wanted`.
pub(super) fn compare(agent: &Agent, found: &[&Hook], wanted: &[Hook]) -> State {
    let agree = |counts: &dyn Fn(&Hook) -> bool| {
        let wanted = Vec::from_iter(wanted.iter().filter(|hook| counts(hook)));
        wanted.len() == found.iter().filter(|hook| counts(hook)).count()
            && wanted.iter().all(|hook| found.contains(hook))
    };
    let gates = |hook: &Hook| {
        let moment = agent.events.iter().find(|(event, _)| *event == hook.event);
        moment.is_none_or(|(_, moment)| {
            matches!(moment, Moment::Gate | Moment::Prompt | Moment::Ran | Moment::SessionEnded)
        })
    };
    match (agree(&gates), agree(&|_| true)) {
        (_, true) => State::Installed,
        (true, false) => State::LacksEvents,
        (false, false) => State::Stale,
    }
}
