//! `sayso sessions`, and finding a session by what a person typed.

use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::bail;
use sayso_control::admin::{Reply, Request};
use sayso_control::time::timestamp;
use sayso_proto::preview::{SessionPreview, one_line};
use sayso_proto::session::{ReplyWay, SessionState, SessionStatus};
use serde::Serialize;

use super::{Usage, output};
use crate::config::Home;
use crate::control::{Client, unexpected};

/// List the agents' sessions: which is working, waiting, idle or has ended
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sayso sessions\n  sayso sessions --json")]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: &'a str,
    agent: &'a str,
    name: &'a str,
    cwd: Option<&'a str>,
    branch: Option<&'a str>,
    state: SessionState,
    since: String,
    task: Option<&'a str>,
    last_message: Option<&'a str>,
    reply: Option<ReplyWay>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut client = Client::connect(&Home::from_env()?)?;
    let sessions = list(&mut client)?;
    if args.json {
        output::json(&Vec::from_iter(sessions.iter().map(Entry::of)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let empty = "No session has been seen. They appear once an agent's hooks have run.";
    output::table(
        ["NAME", "AGENT", "PROJECT", "STATE", "LATEST"],
        sessions.iter().map(row),
        empty,
    )?;
    if client.status()?.away {
        output::line("You are away: `sayso back` ends that.")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// In the order of every screen.
fn list(client: &mut Client) -> anyhow::Result<Vec<SessionStatus>> {
    let Reply::Sessions(mut sessions) = client.request(&Request::Sessions { follow: false })?
    else {
        return Err(unexpected());
    };
    sessions.sort_by_key(|session| SessionPreview::rank(session, Duration::ZERO));
    Ok(sessions)
}

fn row(session: &SessionStatus) -> [String; 5] {
    let it = SessionPreview::of(session, Duration::ZERO);
    let headline = it.headline.map_or("-".into(), |text| one_line(&text, 70));
    [it.name, it.agent, it.place.unwrap_or("-".into()), it.status, headline]
}

impl<'a> Entry<'a> {
    fn of(session: &'a SessionStatus) -> Self {
        Self {
            id: &session.id,
            agent: &session.agent,
            name: &session.name,
            cwd: session.cwd.as_deref(),
            branch: session.branch.as_deref(),
            state: session.state,
            since: timestamp(UNIX_EPOCH + Duration::from_millis(session.since)),
            task: session.task.as_deref(),
            last_message: session.last_message.as_deref(),
            reply: session.reply,
        }
    }
}

/// The session with this id, or else this name, or else an id that starts so. One that has ended
/// counts only if no other fits.
pub fn find(client: &mut Client, typed: &str) -> anyhow::Result<SessionStatus> {
    if typed.trim().is_empty() {
        bail!(Usage("the session's name is empty".into()));
    }
    let sessions = list(client)?;
    if let Some(exact) = sessions.iter().find(|it| it.id == typed) {
        return Ok(exact.clone());
    }
    let tests: [&dyn Fn(&SessionStatus) -> bool; 2] =
        [&|it| it.name == typed, &|it| it.id.starts_with(typed)];
    for has_ended in [false, true] {
        let group = sessions.iter().filter(|it| (it.state == SessionState::Ended) == has_ended);
        for fits in tests {
            match Vec::from_iter(group.clone().filter(|it| fits(it)))[..] {
                [] => {}
                [first, second, ..] if !has_ended => bail!(Usage(format!(
                    "both {} and {} fit {typed:?}: give the whole id",
                    first.id, second.id
                ))),
                [first, ..] => return Ok(first.clone()),
            }
        }
    }
    bail!("there is no session {typed:?}: see `sayso sessions`")
}
