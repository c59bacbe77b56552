//! What `sayso setup AGENT --mcp` and `sayso doctor` say of an agent's MCP servers.

use std::time::Duration;

use humantime::format_duration;
use sayso_proto::preview::visible;

use super::doctor::{Finding, Level};
use super::output;
use crate::agents::servers::{self, Listed, Server, Standing};
use crate::agents::settings::{Settings, State, Target};
use crate::agents::{self, Agent};

/// An agent that gives a call less than this leaves a person little time.
const SHORT_TIMEOUT: Duration = Duration::from_mins(5);

pub fn wrap(agent: &'static Agent, dry_run: bool) -> anyhow::Result<()> {
    let target = Target::current()?;
    if !dry_run {
        target.home.record()?;
    }
    let own = servers::wrap(agent, &target, dry_run)?;
    if own.servers.is_empty() {
        say(format!("{} lists no MCP servers.", own.file.display()))?;
    }
    let project = servers::of_project(agent, &target).unwrap_or_else(|error| {
        eprintln!("Warning: {}", visible(&format!("{error:#}")));
        None
    });
    for listed in [&own].into_iter().chain(&project) {
        for server in &listed.servers {
            let it = named(server, listed);
            say(match &server.standing {
                Standing::Bare | Standing::Stale if dry_run => format!("Would wrap {it}."),
                Standing::Bare | Standing::Stale => format!("Wrapped {it}."),
                Standing::Unwrappable(why) => format!("Not wrapped: {it}: {why}."),
                Standing::Gateway { names_home: false } => without_home(&it, &target)? + ".",
                Standing::Wrapped | Standing::Gateway { .. } => {
                    format!("Already behind the gateway: {it}.")
                }
            })?;
            if let Some((key, timeout)) = server.call_timeout
                && timeout < SHORT_TIMEOUT
                && !matches!(server.standing, Standing::Unwrappable(_))
            {
                say(format!(
                    "  Its `{key}` ends a call after {}, the wait for you included. To have longer, raise it and run this again.",
                    format_duration(timeout)
                ))?;
            }
        }
    }
    if !dry_run
        && own.servers.iter().any(|it| matches!(it.standing, Standing::Bare | Standing::Stale))
    {
        say(format!("Restart {}, so that it starts them anew.", agent.title))?;
    }
    Ok(())
}

/// Says so if the agent's own tools are not gated.
pub fn warn_of_missing_hooks(agent: &'static Agent) -> anyhow::Result<()> {
    let state = Settings::read(agent).and_then(|it| it.state(&Target::current()?));
    if matches!(state, Ok(State::Missing)) {
        let Agent { name, title, .. } = agent;
        say(format!("{title}'s own tools are not gated until you run `sayso setup {name}`."))?;
    }
    Ok(())
}

/// Returns whether any server was wrapped.
pub fn unwrap(agent: &Agent, dry_run: bool) -> anyhow::Result<bool> {
    let listed = servers::unwrap(agent, dry_run)?;
    let done = if dry_run { "Would unwrap" } else { "Unwrapped" };
    for server in &listed.servers {
        say(format!("{done} {}.", named(server, &listed)))?;
    }
    Ok(!listed.servers.is_empty())
}

/// Each agent's servers that are not behind the gateway, and gateways that may miss their home.
pub fn findings(target: &Target) -> Vec<Finding> {
    let mut findings = Vec::new();
    for agent in agents::ALL.iter().filter(|agent| agent.lists_servers()) {
        let own = servers::wrap(agent, target, true).map(Some);
        for listed in [own, servers::of_project(agent, target)] {
            let found =
                listed.and_then(|it| it.map_or(Ok(Vec::new()), |it| judge(agent, &it, target)));
            findings.extend(found.unwrap_or_else(|error| {
                let detail = format!("{}'s servers are unknown: {error:#}", agent.title);
                vec![Level::Warning.of("mcp", detail)]
            }));
        }
    }
    findings
}

fn judge(agent: &Agent, listed: &Listed, target: &Target) -> anyhow::Result<Vec<Finding>> {
    let setup = format!("`sayso setup {} --mcp`", agent.name);
    let (mut findings, mut bare, mut gated) = (Vec::new(), Vec::new(), Vec::new());
    for server in &listed.servers {
        let it = named(server, listed);
        match server.standing {
            Standing::Bare | Standing::Unwrappable(_) => bare.push(label(server)),
            Standing::Wrapped | Standing::Gateway { names_home: true } => gated.push(label(server)),
            Standing::Gateway { names_home: false } => {
                findings.push(Level::Warning.of("mcp", without_home(&it, target)?));
            }
            Standing::Stale => findings.push(Level::Failed.of(
                "mcp",
                format!("{it} is wrapped for another program, home or time limit: run {setup}"),
            )),
        }
    }
    let file = listed.file.display();
    if !bare.is_empty() {
        let detail = format!(
            "not behind the gateway, so a destructive tool is held only if a rule names it: {} in {file}. {setup} wraps each, or says why not",
            bare.join(", ")
        );
        findings.push(Level::Warning.of("mcp", detail));
    }
    if !gated.is_empty() {
        let detail = format!("behind the gateway: {} in {file}", gated.join(", "));
        findings.push(Level::Ok.of("mcp", detail));
    }
    Ok(findings)
}

fn without_home(server: &str, target: &Target) -> anyhow::Result<String> {
    let flags = serde_json::to_string(&target.home.args()?)?;
    Ok(format!(
        "{server} does not name sayso's home, and an agent may not pass it on: add {} to its `args`, before any \"--\"",
        &flags[1..flags.len() - 1]
    ))
}

fn label(server: &Server) -> String {
    match &server.project {
        Some(project) => format!("{} (for {project})", server.name),
        None => server.name.clone(),
    }
}

fn named(server: &Server, listed: &Listed) -> String {
    format!("{} in {}", label(server), listed.file.display())
}

fn say(line: String) -> anyhow::Result<()> {
    output::line(visible(&line))
}
