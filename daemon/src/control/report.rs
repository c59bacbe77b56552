//! A hook's report of its agent's progress, and a stop hook's wait for a next instruction.

use std::io;
use std::{thread, time::Duration};

use rustix::event::{PollFd, PollFlags, poll};
use sayso_control::agent::{Progress, Reply, Report, Request};
use sayso_control::time::Instant;

use super::hold::{Agent, POLL_INTERVAL};
use super::{AgentClient, clock, unexpected};
use crate::config::{Home, system};
use crate::facts;

const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);

/// Gives the connection if the hook is to wait on it for an instruction.
pub fn send_report(home: &Home, report: &Report) -> anyhow::Result<Option<AgentClient>> {
    let client = match report.event {
        Progress::Started | Progress::Instructed | Progress::Stopped => {
            Some(AgentClient::connect(home)?)
        }
        // With no daemon there is no card and no grant to end.
        _ => AgentClient::if_running(home),
    };
    let Some(mut client) = client else { return Ok(None) };
    match client.request(&Request::Report(report.clone().into()))? {
        Reply::Listening => return Ok(Some(client)),
        Reply::NeedFacts { tag, queries } => {
            client.request(&Request::Facts { tag, facts: facts::find_all(queries) })?;
        }
        _ => {}
    }
    Ok(None)
}

/// Waits across restarts of the daemon. `None` once the person is back, the agent has gone, or
/// `deadline` has passed.
pub fn await_instruction(
    home: &Home,
    client: AgentClient,
    report: Report,
    deadline: Instant,
) -> anyhow::Result<Option<String>> {
    let agent = Agent::new(Box::new(|| false));
    // The next daemon must not tell the devices of the same turn again.
    let again = Request::Report(Report { event: Progress::Idle, ..report }.into());
    let (mut client, mut was_stopped) = (Some(client), false);
    while clock::mono() < deadline && !agent.is_gone() {
        let Some(open) = &mut client else {
            thread::sleep(RECONNECT_INTERVAL);
            client = match was_stopped || system::is_on() {
                true => AgentClient::if_running(home),
                false => Some(AgentClient::connect(home)?),
            };
            client.as_mut().map(|client| client.send(&again)).transpose()?;
            continue;
        };
        if !has_reply(open)? {
            continue;
        }
        match open.receive()? {
            Some(Reply::Listening) => was_stopped = false,
            Some(Reply::Message { text, .. }) if !agent.is_gone() => {
                open.send(&Request::Delivered)?;
                return Ok(Some(text));
            }
            Some(Reply::Message { .. } | Reply::Accepted(_)) => break,
            Some(Reply::Stopping) => (client, was_stopped) = (None, true),
            None => client = None,
            Some(_) => return Err(unexpected()),
        }
    }
    Ok(None)
}

fn has_reply(client: &AgentClient) -> io::Result<bool> {
    if client.has_buffered() {
        return Ok(true);
    }
    match poll(&mut [PollFd::new(client.socket(), PollFlags::IN)], Some(&POLL_INTERVAL)) {
        Err(rustix::io::Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}
