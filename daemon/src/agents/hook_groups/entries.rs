//! The hook entries that sayso puts in an agent's settings, and how it knows them again.

use std::path::Path;

use serde_json::{Value, json};

use super::HookGroups;
use crate::agents::{Agent, Moment, advice, installed::Installed, settings::State};

/// One hook, with the event and the matcher that it stands under.
#[derive(Debug, PartialEq)]
pub(super) struct Hook {
    pub event: String,
    pub matcher: Option<String>,
    pub entry: Value,
}

/// The sayso that `hook` runs, if it runs sayso's hook and no more than a fallback beside it.
pub(super) fn installed(hook: &Hook, agent: &Agent, own: &Path) -> Option<Installed> {
    let words = shlex::split(hook.entry["command"].as_str()?)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let (installed, rest) =
        Installed::parse(words.strip_prefix(&["exec"]).unwrap_or(&words), agent)?;
    let is_own = (installed.program == own || installed.program.ends_with("sayso"))
        && matches!(
            rest,
            [] | ["||", "true"]
                | ["||", "exit", "2"]
                | ["||", "[", "$?", ..]
                | ["||", "{", "[", "$?", ..]
        );
    is_own.then_some(installed)
}

/// `file` is the settings file that they are for.
pub(super) fn wanted(
    layout: &HookGroups,
    agent: &Agent,
    target: &Installed,
    file: &Path,
) -> anyhow::Result<Vec<Hook>> {
    let run = shlex::try_join(target.words(agent)?.iter().map(String::as_str))?;
    let wait = format!("{run} --timeout {}", agent.longest_timeout);
    let timeout = agent.longest_timeout * layout.timeout_unit;
    let waiting = |command| json!({ "type": "command", "command": command, "timeout": timeout });
    let read_only = agent.read_only.join("|");

    let mut hooks = Vec::new();
    for (event, moment) in agent.events {
        let mut add = |matcher, entry| hooks.push(Hook { event: (*event).into(), matcher, entry });
        match moment {
            Moment::Gate => {
                let advice = advice(&format!(
                    "the hooks.{event} entry that runs sayso from {}",
                    file.display()
                ));
                let (advice, stream) = match agent.explain {
                    Some(explain) => (explain(&advice), ""),
                    None => (advice, " >&2"),
                };
                // Any status but 2 would let the call run.
                let mut closed = waiting(format!(
                    "{wait} || {{ [ $? = 2 ] || printf '%s\\n' {}{stream}; exit 2; }}",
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
