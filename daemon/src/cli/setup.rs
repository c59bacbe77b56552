//! `sayso setup`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{ArgAction, ArgMatches, Args as _, FromArgMatches, error::ErrorKind};
use sayso_proto::preview::visible;

use super::{output, servers};
use crate::agents::settings::{Settings, State, Target};
use crate::agents::{self, Agent, claude, claude::channel, switches::Session};
use crate::config::{Home, Loaded};
use crate::devices::registry;

/// Install sayso's hooks in one agent or in all that are installed, or set up wake-ups or the web app
#[derive(clap::Args)]
#[group(id = "setup")]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  sayso setup\n  sayso setup claude\n  sayso setup claude --mcp\n  sayso setup codex --undo\n  sayso setup web --tailscale",
    subcommand_value_name = "AGENT"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Agent(AgentCommand),
    Push(super::push::Args),
    Web(super::setup_web::Args),
}

/// One subcommand for each of [`agents::ALL`].
pub struct AgentCommand {
    agent: &'static Agent,
    options: AgentOptions,
    channel: bool,
}

impl clap::Subcommand for AgentCommand {
    fn augment_subcommands(setup: clap::Command) -> clap::Command {
        setup.subcommands(agents::ALL.iter().map(|agent| {
            let example = format!("sayso setup {}", agent.name);
            let command = AgentOptions::augment_args(clap::Command::new(agent.name))
                .about(format!("Hook {}", agent.title))
                .after_help(format!("Example:\n  {example}"))
                .mut_arg("mcp", |mcp| mcp.hide(!agent.lists_servers()));
            if !agent.has_channel {
                return command;
            }
            let help =
                "Also register `sayso mcp --channel`, for messages between a phone and the session";
            command
                .arg(
                    clap::Arg::new("channel").long("channel").action(ArgAction::SetTrue).help(help),
                )
                .after_help(format!("Examples:\n  {example} --dry-run\n  {example} --channel"))
        }))
    }

    fn augment_subcommands_for_update(setup: clap::Command) -> clap::Command {
        Self::augment_subcommands(setup)
    }

    fn has_subcommand(name: &str) -> bool {
        Agent::named(name).is_some_and(Agent::has_setup)
    }
}

impl FromArgMatches for AgentCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let found = matches.subcommand().and_then(|(name, own)| Some((Agent::named(name)?, own)));
        let (agent, own) = found.ok_or(clap::Error::new(ErrorKind::MissingSubcommand))?;
        let channel = agent.has_channel && own.get_flag("channel");
        Ok(Self { agent, options: AgentOptions::from_arg_matches(own)?, channel })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

#[derive(clap::Args)]
pub struct AgentOptions {
    #[command(flatten)]
    options: Options,
    /// Put the agent's MCP servers behind the gateway, and leave the hooks as they are
    #[arg(long)]
    mcp: bool,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Options {
    /// Remove what setup added, and nothing else
    #[arg(long)]
    pub undo: bool,
    /// Show the new file, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub fn run(Args { command, options }: Args) -> anyhow::Result<ExitCode> {
    match command {
        None if options.undo => undo_all(options)?,
        None => {
            let agents = agents::installed();
            anyhow::ensure!(
                !agents.is_empty(),
                "no agent was found: install one, or name it, as in `sayso setup claude`"
            );
            show_plan(&agents)?;
            set_up_all(&agents, options)?;
            warn_of_home()?;
        }
        Some(Command::Agent(AgentCommand { agent, options, channel })) => {
            set_up(agent, options, channel)?
        }
        Some(Command::Push(args)) => super::push::run(args)?,
        Some(Command::Web(args)) => super::setup_web::run(args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// If no agent is gated, offers to set up those that are installed. Gives what is still to be said.
pub fn offer() -> anyhow::Result<Vec<String>> {
    let (agents, target) = (agents::installed(), Target::current()?);
    let has_hooks = |agent: &&'static Agent| {
        let state = Settings::read(agent).and_then(|it| it.state(&target));
        state.is_ok_and(|it| !matches!(it, State::Missing | State::Stale))
    };
    // Claude Code can also have the hooks from sayso's plugin, or from an administrator.
    let has_plugin = claude::gate(&Session::here()) == claude::Gate::On;
    if agents.is_empty() || agents.iter().any(has_hooks) || has_plugin {
        return Ok(Vec::new());
    }
    if io::stdin().is_terminal() {
        show_plan(&agents)?;
        if output::confirm("No agent is gated yet. Set these up now?")? {
            let failure = set_up_all(&agents, Options { undo: false, dry_run: false }).err();
            let failure =
                failure.map(|error| format!("Warning: {error}. `sayso doctor` says why."));
            let notes = agents.iter().copied().filter(has_hooks).flat_map(|agent| agent.notes);
            return Ok(notes.map(|note| (*note).to_owned()).chain(failure).collect());
        }
    }
    let note = "No agent is gated. Run `sayso setup`.";
    output::line(note)?;
    Ok(vec![note.into()])
}

fn show_plan(agents: &[&'static Agent]) -> anyhow::Result<()> {
    let target = Target::current()?;
    let row = |agent: &&'static Agent| {
        let change = match Settings::read(agent).and_then(|it| it.state(&target)) {
            Ok(State::Installed) => "none",
            Ok(State::Missing) => "add sayso's hooks",
            Ok(_) => "update sayso's hooks",
            Err(_) => "none: sayso cannot read it",
        };
        [agent.title.to_owned(), (agent.settings_file)().display().to_string(), change.to_owned()]
    };
    output::table(["AGENT", "FILE", "CHANGE"], agents.iter().map(row), "")
}

fn set_up_all(agents: &[&'static Agent], options: Options) -> anyhow::Result<()> {
    for_each(agents, |agent| {
        output::line("")?;
        hooks(agent, options)
    })
}

fn undo_all(options: Options) -> anyhow::Result<()> {
    // An agent that has been removed is among them for as long as it has its settings.
    let agents = agents::installed();
    if agents.is_empty() {
        return output::line("No agent was found, so none has sayso's hooks.");
    }
    for_each(&agents, |agent| set_up(agent, AgentOptions { options, mcp: false }, false))
}

/// One agent's file being refused does not stop the others.
fn for_each(
    agents: &[&'static Agent],
    change: impl Fn(&'static Agent) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut failed = Vec::new();
    for agent in agents {
        if let Err(error) = change(agent) {
            eprintln!("Warning: {}", visible(&format!("{error:#}")));
            failed.push(agent.title);
        }
    }
    anyhow::ensure!(failed.is_empty(), "setup failed for {}", failed.join(", "));
    Ok(())
}

fn set_up(
    agent: &'static Agent,
    AgentOptions { options, mcp }: AgentOptions,
    channel: bool,
) -> anyhow::Result<()> {
    let Options { undo, dry_run } = options;
    let only_servers = mcp && !channel;
    anyhow::ensure!(
        !mcp || agent.lists_servers(),
        "setup cannot edit {}'s MCP servers: put `sayso mcp --alias NAME --` before each one's command",
        agent.title
    );
    if undo {
        if !only_servers {
            hooks(agent, options)?;
            if agent.has_channel {
                remove_channel(dry_run)?;
            }
        }
        if agent.lists_servers() && !servers::unwrap(agent, dry_run)? && mcp {
            output::line(format_args!("Setup has wrapped none of {}'s servers.", agent.title))?;
        }
        return Ok(());
    }
    if mcp {
        servers::wrap(agent, dry_run)?;
    }
    if only_servers {
        servers::warn_of_missing_hooks(agent)
    } else if channel {
        with_channel(agent, options)
    } else {
        hooks(agent, options)?;
        warn_of_home()
    }
}

fn with_channel(claude: &'static Agent, options: Options) -> anyhow::Result<()> {
    let target = Target::current()?;
    // If either file is refused, neither is written.
    channel::register(&target, true)?;
    hooks(claude, options)?;
    warn_of_home()?;
    let (path, changed) = channel::register(&target, options.dry_run)?;
    let path = path.display();
    output::line(match (changed, options.dry_run) {
        (false, _) => format!("{path} already has the channel server."),
        (true, true) => format!("{path} would get the server sayso: {}", channel::entry(&target)?),
        (true, false) => format!("Registered the channel server in {path}."),
    })?;
    output::line(format_args!(
        "Channels need a claude.ai or Console account. Start Claude Code with:\n\n  {}",
        channel::START
    ))
}

fn remove_channel(dry_run: bool) -> anyhow::Result<()> {
    let (path, true) = channel::unregister(dry_run)? else { return Ok(()) };
    let done = if dry_run { "Would remove" } else { "Removed" };
    output::line(format_args!("{done} the channel server from {}.", path.display()))
}

fn hooks(agent: &'static Agent, Options { undo, dry_run }: Options) -> anyhow::Result<()> {
    if agents::locks::holds(agent) {
        anyhow::ensure!(
            !undo,
            "{}'s hooks are locked: only `sudo sayso system uninstall` removes them",
            agent.title
        );
        return output::line(format_args!("{}'s hooks are locked by system mode.", agent.title));
    }
    let (settings, target) = (Settings::read(agent)?, Target::current()?);
    if !undo && !dry_run {
        target.home.record()?;
    }
    let path = settings.path.display();
    let changed =
        if undo { settings.without_hooks(&target)? } else { settings.with_hooks(&target)? };
    match (changed, undo) {
        (None, true) => output::line(format_args!("{path} has no sayso hooks."))?,
        (None, false) => output::line(format_args!("{path} already has sayso's hooks."))?,
        (Some(text), _) if dry_run && settings.is_removed_by(&text) => {
            output::line(format_args!("{path} would be removed."))?
        }
        (Some(text), _) if dry_run => {
            output::line(format_args!("{path} would become:\n{}", text.trim_end()))?
        }
        (Some(text), _) => {
            let locked = settings.path.metadata().is_ok_and(|it| it.permissions().readonly());
            anyhow::ensure!(
                !locked,
                "{path} is read-only, and was left alone: make it writable, or copy the result of --dry-run to where it comes from"
            );
            settings.write(&text)?;
            let done =
                if undo { "Removed sayso's hooks from" } else { "Installed sayso's hooks in" };
            output::line(format_args!("{done} {path}."))?;
        }
    }
    if undo {
        return Ok(());
    }
    agent.notes.iter().try_for_each(output::line)?;
    if let Some(why) = (agent.switched_off)() {
        eprintln!("Warning: {} runs no hooks here, because {why}.", agent.title);
    }
    Ok(())
}

fn warn_of_home() -> anyhow::Result<()> {
    if crate::config::system::is_on() {
        return Ok(());
    }
    let home = Home::chosen()?;
    if let Err(error) = Loaded::read(&home) {
        let error = visible(&error.0);
        eprintln!("Warning: calls are blocked until the config is mended: {error}");
    }
    if registry::read(&home)?.paired().next().is_none() {
        eprintln!(
            "Warning: no device is paired, so only `sayso approve` on this host can answer. Run `sayso pair`."
        );
    }
    Ok(())
}
