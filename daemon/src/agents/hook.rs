//! Answering one hook event. A gate that cannot get a response blocks the call.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use sayso_control::EntryPoint;

use super::{Agent, Input, Step, claude, cursor};
use crate::control::{Caller, NoFacts, Watchdog, await_instruction, clock, hold, send_report};
use crate::{config::Home, facts};

/// An event also holds a tool's output, so this is well past the limit on arguments.
const LARGEST_INPUT: u64 = 32 << 20;
/// How much sooner than the agent the hook gives up on a person.
const MARGIN: Duration = Duration::from_secs(10);
/// How long the agent is kept waiting for the daemon to take note of an event.
const REPORT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Failure {
    /// The call must not run.
    Block(anyhow::Error),
    /// The agent can carry on: with a read-only tool, or with its own prompt.
    Pass(anyhow::Error),
}

/// What to print, if anything. `timeout` is how many seconds the agent gives the hook. If it is
/// stuck at its deadline, `exit` is called on another thread.
pub fn run(
    agent: &'static Agent,
    home: anyhow::Result<Home>,
    timeout: Option<u64>,
    stdin: impl Read,
    exit: impl FnOnce(Failure) + Send + 'static,
) -> Result<Option<String>, Failure> {
    let started = clock::mono();
    let bytes = read(stdin).map_err(Failure::Block)?;
    let is_cursor = agent.name == claude::AGENT.name && cursor::has_sent(&bytes);
    let agent = if is_cursor { &cursor::AGENT } else { agent };
    let input = Input::parse(agent, &bytes).map_err(Failure::Block)?;
    let must_block = Arc::new(AtomicBool::new(input.must_block(agent)));
    let flag = must_block.clone();
    let failure =
        move |error| if flag.load(Relaxed) { Failure::Block(error) } else { Failure::Pass(error) };
    let watch = |deadline, is_gate: bool| {
        let failure = failure.clone();
        // The daemon is well, so even a read-only tool must not get past its rules this way.
        Watchdog::start(deadline, move |error| {
            exit(if is_gate && error.is::<NoFacts>() {
                Failure::Block(error)
            } else {
                failure(error)
            })
        })
    };
    let timeout = timeout.unwrap_or(agent.default_timeout).min(agent.longest_timeout);
    let (wait, limit) = times(Duration::from_secs(timeout));
    // Nor by arguments that cannot be read.
    let step = input.step(agent);
    must_block.fetch_or(step.is_err() && input.is_gate(agent), Relaxed);
    let answer = || match step? {
        Step::Nothing => anyhow::Ok(None),
        Step::Report(mut report) => {
            let (home, watchdog) = (home?, watch(Some(started + REPORT_TIMEOUT), false)?);
            report.origin.branch = report.cwd.as_deref().and_then(facts::branch);
            let Some(client) = send_report(&home, &report)? else { return Ok(None) };
            drop(watchdog);
            let instruction = await_instruction(&home, client, *report, started + wait)?;
            Ok(instruction.zip(agent.instruct).map(|(text, instruct)| instruct(&text)))
        }
        Step::Submit(mut call) => {
            // A dialog stays up when its hook times out. A gate would let the call through.
            let mut deadline = None;
            if !(call.dialog && call.entry_point.is_prompt()) {
                (call.timeout, deadline) = (Some(wait), Some(started + limit));
            }
            let is_gate = call.entry_point == EntryPoint::Gate;
            let watchdog = watch(deadline, is_gate)?;
            if let (Some(origin), Some(cwd)) = (&mut call.origin, &call.cwd) {
                origin.branch = watchdog.find_facts(|| facts::branch(cwd));
            }
            let caller = Caller::Hook((agent.cancellation)(&bytes).unwrap_or(Box::new(|| false)));
            let on_held = |_: &_| must_block.store(is_gate, Relaxed);
            let response = hold(&home?, (*call).clone(), caller, &watchdog, on_held)?;
            Ok((agent.answer)(&call, &response))
        }
    };
    answer().map_err(&failure)
}

/// How long a person has, and when the hook ends whatever the daemon does. Both are before `timeout`.
fn times(timeout: Duration) -> (Duration, Duration) {
    let wait = timeout.saturating_sub(MARGIN).max(Duration::from_secs(1).min(timeout / 2));
    (wait, (wait + timeout) / 2)
}

fn read(stdin: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    stdin.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST_INPUT,
        "the hook's input is past the limit of {} MiB",
        LARGEST_INPUT >> 20
    );
    Ok(bytes)
}
