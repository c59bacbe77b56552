//! The command line: one module a command, each with its `Args` and a `run`.

mod access;
mod activity;
mod approve;
mod ask;
mod audit;
mod away;
mod call;
mod completions;
mod config;
mod config_file;
pub mod daemon;
mod demo;
mod deny;
mod devices;
mod doctor;
mod events;
mod filter;
mod grants;
mod harness;
mod help;
mod home;
mod hook;
mod mcp;
mod metrics;
pub mod output;
mod pair;
mod pause;
mod pending;
mod ping;
mod policy;
mod prepare;
mod push;
mod qr;
mod remote;
mod rendezvous;
mod screen;
mod send;
pub mod servers;
mod service;
mod sessions;
mod setup;
pub mod setup_web;
mod source;
mod system;
mod tailscale;
mod up;
mod web;
mod web_hops;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use sayso_proto::preview::visible_lines;

use crate::config::ConfigError;

/// The exit code of a call that was not approved.
pub const NOT_APPROVED: u8 = 77;

/// Holds a coding agent's risky tool call until you approve it on your phone.
#[derive(Parser)]
#[command(name = "sayso", version, max_term_width = 100)]
#[command(after_help = "Examples:\n  sayso demo\n  sayso up")]
enum Cli {
    Up(up::Args),
    Demo(demo::Args),
    Pair(pair::Args),
    #[command(subcommand)]
    Devices(devices::Command),
    Pending(pending::Args),
    Approve(approve::Args),
    Deny(deny::Args),
    Sessions(sessions::Args),
    Activity(activity::Args),
    Send(send::Args),
    Away(away::Away),
    Back(away::Back),
    #[command(subcommand)]
    Remote(remote::Command),
    Setup(setup::Args),
    Ask(ask::Args),
    #[command(subcommand)]
    Policy(policy::Command),
    #[command(subcommand)]
    Grants(grants::Command),
    Pause(pause::Args),
    Audit(audit::Args),
    Doctor(doctor::Args),
    Events(events::Args),
    Metrics(metrics::Args),
    Hook(hook::Args),
    #[command(subcommand)]
    Daemon(daemon::Command),
    #[command(subcommand)]
    Config(config::Command),
    #[command(subcommand)]
    Harness(harness::Command),
    #[command(subcommand)]
    Prepare(prepare::Command),
    #[command(subcommand)]
    Service(service::Command),
    #[command(subcommand)]
    System(system::Command),
    Mcp(mcp::Args),
    Call(call::Args),
    Rendezvous(rendezvous::Args),
    #[command(subcommand)]
    Web(web::Command),
    Completions(completions::Args),
    Manpages(completions::ManArgs),
}

/// A command line that makes no sense. It exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn main() -> ExitCode {
    // A hook runs on every tool call, and need not pay for describing the other commands.
    if std::env::args_os().nth(1).is_some_and(|command| command == "hook") {
        return hook::run(hook::Args::parse_from(std::env::args_os().skip(1)));
    }
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    access::admit(&matches).and_then(|()| run(cli)).unwrap_or_else(|error| {
        // Whoever closed the pipe has read all that they want.
        let closed = error.downcast_ref::<output::Closed>().is_some();
        if !closed {
            eprintln!("sayso: {}", visible_lines(&format!("{error:#}")));
        }
        ExitCode::from(if error.is::<ConfigError>() || error.is::<Usage>() { 2 } else { 1 })
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli {
        Cli::Setup(args) => setup::run(args),
        Cli::Ask(args) => ask::run(args),
        Cli::Policy(command) => policy::run(command),
        Cli::Grants(command) => grants::run(command),
        Cli::Pause(args) => pause::run(args),
        Cli::Audit(args) => audit::run(args),
        Cli::Doctor(args) => doctor::run(args),
        Cli::Events(args) => events::run(args),
        Cli::Metrics(args) => metrics::run(args),
        Cli::Hook(args) => Ok(hook::run(args)),
        Cli::Daemon(command) => daemon::run(command),
        Cli::Up(args) => up::run(args),
        Cli::Demo(args) => demo::run(args),
        Cli::Completions(args) => completions::run(args),
        Cli::Manpages(args) => completions::write_manpages(args),
        Cli::Pair(args) => pair::run(args),
        Cli::Devices(command) => devices::run(command),
        Cli::Pending(args) => pending::run(args),
        Cli::Approve(args) => approve::run(args),
        Cli::Sessions(args) => sessions::run(args),
        Cli::Activity(args) => activity::run(args),
        Cli::Send(args) => send::run(args),
        Cli::Away(_) => away::run(true),
        Cli::Back(_) => away::run(false),
        Cli::Deny(args) => deny::run(args),
        Cli::Remote(command) => remote::run(command),
        Cli::Config(command) => config::run(command),
        Cli::Harness(command) => harness::run(command),
        Cli::Prepare(command) => prepare::run(command),
        Cli::Service(command) => service::run(command),
        Cli::System(command) => system::run(command),
        Cli::Mcp(args) => mcp::run(args),
        Cli::Call(args) => call::run(args),
        Cli::Rendezvous(args) => rendezvous::run(args),
        Cli::Web(command) => web::run(command),
    }
}
