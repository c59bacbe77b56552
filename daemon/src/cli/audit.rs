//! `sayso audit`

use std::collections::{HashMap, VecDeque};
use std::process::ExitCode;

use anyhow::Context;
use sayso_proto::preview::{summary, visible};
use sayso_proto::{Kind, Outcome, session::place};
use serde_json::{json, value::RawValue};

use super::filter::{Filter, FilterArgs, local_time};
use super::output;
use crate::audit::{self, Entry};
use crate::{config::Home, devices::registry};

/// How often a call must have been approved before a rule is suggested.
const REPEATS: usize = 3;
const SHOWN: usize = 50;

/// Show what was decided, by whom and why
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sayso audit --since 8h --project .\n  sayso audit --json | jq 'select(.outcome == \"denied\")'"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// One JSON object a line, from the first
    #[arg(long, global = true)]
    json: bool,
    /// Only the last N lines. Without --json or --since, 50
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check the hash chain and the devices' signatures, and name the first bad line
    #[command(after_help = "Example:\n  sayso audit verify")]
    Verify,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    match args.command {
        Some(Command::Verify) => verify(&home, args.json)?,
        None => {
            let filter = args.filter.resolve(&home)?.with_past_names(&home);
            let last = args.last.or((!args.json && filter.start.is_none()).then_some(SHOWN));
            list(&home, &filter, args.json, last)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn verify(home: &Home, json: bool) -> anyhow::Result<()> {
    let devices = registry::read(home)?.devices.into_iter();
    let keys = devices.map(|device| (device.id(), device.keys())).collect();
    let verified = audit::verify(&home.audit_dir(), keys);
    if json {
        output::json(&match &verified {
            Ok(verified) => json!({ "ok": true, "verified": verified }),
            Err(error) => json!({ "ok": false, "error": format!("{error:#}") }),
        })?;
    }
    let verified = verified.context("the audit log does not verify")?;
    if !json {
        output::line(format_args!(
            "The audit log is intact. Lines: {}. Signatures: {}.",
            verified.lines, verified.signatures
        ))?;
        verified
            .last_hash
            .iter()
            .try_for_each(|hash| output::line(format_args!("Its last hash is {hash}.")))?;
        verified.notes.iter().try_for_each(|note| output::line(format_args!("Note: {note}.")))?;
    }
    Ok(())
}

fn list(home: &Home, filter: &Filter, json: bool, last: Option<usize>) -> anyhow::Result<()> {
    let folder = home.audit_dir();
    let (mut kept, mut entries) = (VecDeque::new(), Vec::new());
    let mut show = |line: audit::Line| match line.entry() {
        Ok(_) if json => output::json(&serde_json::from_slice::<&RawValue>(&line.bytes)?),
        Ok(entry) => {
            entries.push(entry);
            Ok(())
        }
        Err(error) => {
            eprintln!("Warning: {} is left out: {error}. Run `sayso audit verify`.", line.place());
            Ok(())
        }
    };
    let is_wanted = |it: Entry| {
        filter.has_time(&it.time)
            && filter.has_session(it.session.as_deref(), &it.alias, None)
            && filter.has_folder(it.cwd.as_deref())
    };
    for line in audit::lines(&folder)? {
        match (line?, last) {
            (line, _) if line.torn => {}
            (line, _) if !filter.is_everything() && !line.entry().map_or(true, is_wanted) => {}
            (line, None) => show(line)?,
            (line, Some(last)) => {
                kept.push_back(line);
                if kept.len() > last {
                    kept.pop_front();
                }
            }
        }
    }
    kept.into_iter().try_for_each(show)?;
    if json {
        return Ok(());
    }
    output::table(
        ["TIME", "ID", "OUTCOME", "BY", "PROJECT", "TOOL", "CALL"],
        entries.iter().map(row),
        if filter.is_everything() { "Nothing has been decided yet." } else { "No line matches." },
    )?;
    suggest(&entries)
}

fn row(entry: &Entry) -> [String; 7] {
    let assumed = if entry.observed { "" } else { " (not observed)" };
    let call =
        if entry.is_event() { entry.reason.clone() } else { summary(entry.kind, &entry.args) };
    [
        local_time(&entry.time),
        entry.id.to_string(),
        entry.outcome.to_string(),
        format!("{}{assumed}", entry.channel),
        place(entry.project.as_deref().or(entry.cwd.as_deref()), None).unwrap_or("-".into()),
        format!("{}/{}", entry.alias, entry.tool),
        call,
    ]
}

/// Names the calls that a person keeps approving.
fn suggest(entries: &[Entry]) -> anyhow::Result<()> {
    let approved = entries.iter().filter(|entry| {
        let by_hand = entry.channel.is_person() && (entry.outcome == Outcome::Allowed || entry.ran);
        let can_be_a_rule = match entry.kind {
            Kind::Shell => entry
                .args
                .json()
                .text("command")
                .is_some_and(|it| sayso_policy::shell::analyse(it).understood),
            Kind::Questions | Kind::Plan | Kind::Pairing => false,
            _ => !entry.is_event(),
        };
        by_hand && can_be_a_rule && !entry.masked
    });
    let mut repeats: HashMap<_, Vec<&Entry>> = HashMap::new();
    for entry in approved {
        repeats
            .entry((&entry.alias, &entry.tool, summary(entry.kind, &entry.args)))
            .or_default()
            .push(entry);
    }
    let mut repeats: Vec<_> = repeats.into_iter().filter(|(_, all)| all.len() >= REPEATS).collect();
    repeats.sort_by(|a, b| a.0.cmp(&b.0));
    repeats.iter().try_for_each(|((alias, tool, call), all)| {
        let (name, id) = (visible(&format!("{alias}/{tool}")), all[all.len() - 1].id);
        output::line(format_args!(
            "\nApproved {} times: {name} {call}\nTo stop being asked: sayso policy allow {id}",
            all.len()
        ))
    })
}
