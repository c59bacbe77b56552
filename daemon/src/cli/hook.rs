//! `sayso hook`

use std::{io::Write, panic, process::ExitCode};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sayso_proto::{ArgsError, preview::visible};

use super::home::HomeArgs;
use crate::agents::{self, Agent, hook::Failure};
use crate::config::ConfigError;

/// The status on which every agent blocks the call.
const BLOCK: u8 = 2;

/// Answer one hook event of an agent, from stdin. `sayso setup` installs this
#[derive(clap::Parser)]
#[command(bin_name = "sayso hook", after_help = "Example:\n  sayso hook claude < event.json")]
pub struct Args {
    #[arg(value_parser = agent())]
    agent: &'static Agent,
    #[command(flatten)]
    home: HomeArgs,
    /// The hook's timeout in the agent's settings. sayso gives up a little sooner
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
}

pub fn agent() -> impl TypedValueParser<Value = &'static Agent> {
    PossibleValuesParser::new(agents::with_hooks().map(|agent| agent.name))
        .try_map(|name| Agent::named(&name).ok_or("no such agent"))
}

pub fn run(Args { agent, home, timeout }: Args) -> ExitCode {
    let home = home.home();
    let exit = move |failure| std::process::exit(report(agent, failure).into());
    let answer =
        panic::AssertUnwindSafe(|| agents::hook::run(agent, home, timeout, std::io::stdin(), exit));
    let crashed = |_| Err(Failure::Block(anyhow::anyhow!("sayso crashed")));
    let printed = panic::catch_unwind(answer).unwrap_or_else(crashed).and_then(|answer| {
        let print = |answer| writeln!(std::io::stdout(), "{answer}");
        answer.map_or(Ok(()), print).map_err(|error| Failure::Block(error.into()))
    });
    printed.map_or_else(|failure| report(agent, failure).into(), |()| ExitCode::SUCCESS)
}

/// Says what went wrong, and gives the status to exit with.
fn report(agent: &Agent, failure: Failure) -> u8 {
    let (error, what, code) = match failure {
        Failure::Block(error) => (error, "blocked this call", BLOCK),
        Failure::Pass(error) => (error, "has no say in this call", 0),
    };
    let mend = if error.is::<ConfigError>() {
        "Mend that file, and check it with `sayso config check`.".into()
    } else if error.is::<ArgsError>() {
        "Make the call again with other arguments.".into()
    } else if crate::config::system::is_on() || !agent.has_setup() {
        "Run `sayso doctor` in a terminal.".into()
    } else {
        format!(
            "Run `sayso doctor` in a terminal, or `sayso setup {} --undo` to go on without sayso.",
            agent.name
        )
    };
    let message = format!("sayso {what}: {}. {mend}", visible(&format!("{error:#}")));
    let _ = writeln!(std::io::stderr(), "{message}");
    if let (BLOCK, Some(explain)) = (code, agent.explain) {
        let _ = writeln!(std::io::stdout(), "{}", explain(&message));
    }
    code
}
