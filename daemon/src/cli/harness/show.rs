//! Harnesses in words: `list`, `describe`, and their part of `doctor`.

use anyhow::Result;
use sayso_proto::preview::{shorten, visible, visible_lines};

use crate::cli::doctor::{Finding, Level};
use crate::cli::output;
use crate::supervisor::status::{Source, State, Status};
use crate::supervisor::terminal::Size;

/// What follows "it is".
pub fn state(status: &Status) -> String {
    match (status.state, status.pid, status.last_exit) {
        (State::Running, Some(pid), _) => format!("running, with pid {pid}"),
        (State::Exited | State::Failed, _, Some(exit)) => format!("not running: it {exit}"),
        (state, ..) => state.to_string(),
    }
}

pub fn list(statuses: &[Status]) -> Result<()> {
    let row = |status: &Status| {
        let attention = match (&status.attention, &status.error) {
            (Some(it), _) => format!("{} ({})", it.kind, it.reason),
            (None, Some(error)) => shorten(error, 60),
            (None, None) => "-".into(),
        };
        [
            status.name.to_string(),
            status.state.to_string(),
            attention,
            status.pid.map_or("-".into(), |pid| pid.to_string()),
            status.restarts.to_string(),
            shorten(&status.command.join(" "), 40),
        ]
    };
    output::table(
        ["NAME", "STATE", "ATTENTION", "PID", "RESTARTS", "COMMAND"],
        statuses.iter().map(row),
        "There is no harness. Add a [harness.NAME] entry to the config, or use `sayso harness run`.",
    )
}

pub fn describe(status: &Status, screen: &str, size: Size, json: bool) -> Result<()> {
    if json {
        let mut fields = serde_json::to_value(status)?;
        fields["size"] = serde_json::to_value(size)?;
        fields["screen"] = screen.into();
        return output::json(&fields);
    }
    let source = match &status.source {
        Source::Config => "the config",
        Source::Project { file } => file,
        Source::OneOff => "a one-off",
    };
    let channels = &status.dev_channels;
    let last = channels.last.as_ref().map(|it| {
        let (count, entries) = (channels.count, it.entries.join(", "));
        format!(
            "{count}, last at {}: {entries} (Claude Code {}, {})",
            it.at, it.version, it.signature
        )
    });
    let fields = [
        ("name", Some(format!("{} ({}, from {source})", status.name, status.harness))),
        ("state", Some(state(status))),
        ("attention", status.attention.as_ref().map(ToString::to_string)),
        ("error", status.error.clone()),
        ("command", shlex::try_join(status.command.iter().map(String::as_str)).ok()),
        ("workdir", Some(status.workdir.clone())),
        ("started", status.started_at.clone()),
        ("restart", Some(format!("{}; {} so far", status.restart, status.restarts))),
        ("resumed", status.resumed.as_ref().map(|id| format!("conversation {id}, after a crash"))),
        ("next start", status.restart_at.clone()),
        ("last process", status.last_exit.map(|exit| exit.to_string())),
        ("attached", Some(status.attached.to_string())),
        ("dev channels", Some(channels.accepted.join(", ")).filter(|it| !it.is_empty())),
        ("autoconfirmed", last),
    ];
    for (label, value) in fields.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        output::line(format_args!("{:<15}{}", format!("{label}:"), visible(&value)))?;
    }
    if !screen.is_empty() {
        output::line("screen:")?;
        visible_lines(screen)
            .lines()
            .try_for_each(|line| output::line(format_args!("  | {line}")))?;
    }
    Ok(())
}

/// All but their problems.
pub fn findings(statuses: &[Status]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for status in statuses.iter().filter(|status| status.source != Source::OneOff) {
        let (name, channels) = (&status.name, &status.dev_channels);
        if status.problem().is_none() {
            let level = if status.state == State::Restarting { Level::Warning } else { Level::Ok };
            findings.push(level.of("harness", format!("{name} is {}", state(status))));
        }
        if !channels.accepted.is_empty() {
            let detail = format!(
                "{name} has accept_dev_channels: sayso answers Claude Code's warning about {} \
                 with nobody looking (answers so far: {})",
                channels.accepted.join(", "),
                channels.count,
            );
            findings.push(Level::Warning.of("harness", detail));
        }
    }
    findings
}
