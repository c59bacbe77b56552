//! `sayso system`

mod accounts;
pub mod boundary;
mod carry;
mod install;
mod review;
mod run;
mod service;
mod uninstall;
mod user;

use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::config::system::System;

/// Run sayso under its own user, where an agent cannot reach it. Linux only
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  sudo sayso system install --for $USER")]
pub enum Command {
    /// Move a user's config, pairings and logs behind the boundary, and lock the agents' hooks. Run it again to upgrade
    #[command(after_help = "Example:\n  sudo sayso system install --for $USER --dry-run")]
    Install(install::Args),
    /// Give them back to that user
    #[command(after_help = "Example:\n  sudo sayso system uninstall")]
    Uninstall,
    /// Run the daemon in the foreground. Started as root, it drops to the user sayso
    #[command(after_help = "Example:\n  sudo sayso system run")]
    Run,
    #[command(hide = true)]
    Serve,
    #[command(hide = true)]
    Gateway,
    #[command(hide = true)]
    Launch,
    #[command(hide = true)]
    AsUser(user::Args),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    ensure!(cfg!(target_os = "linux"), "system mode is not supported yet on macOS");
    if let Command::Install(_) | Command::Uninstall | Command::Run = command {
        ensure!(rustix::process::geteuid().is_root(), "that takes root: run it with sudo");
    }
    let installed =
        || System::read()?.context("system mode is not installed: see `sayso system install`");
    match command {
        Command::Install(args) => install::run(&args)?,
        Command::Uninstall => uninstall::run(installed()?)?,
        Command::Run => run::start(installed()?)?,
        Command::Serve => run::serve()?,
        Command::Gateway => super::mcp::serve_pipe()?,
        Command::Launch => crate::mcp::launcher::run(installed()?)?,
        Command::AsUser(args) => user::run(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub use self::accounts::become_account;
