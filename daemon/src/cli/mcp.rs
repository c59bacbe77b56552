//! `sayso mcp`

use std::collections::BTreeMap;
use std::os::{fd::AsFd, unix::net::UnixStream};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use sayso_proto::preview::{visible, visible_lines};

use super::{Usage, home::HomeArgs};
use crate::agents;
use crate::config::servers::{
    Alias, DEFAULT_STARTUP_TIMEOUT, DEFAULT_TIMEOUT, LONGEST_TIMEOUT, Program, ServerConfig,
    Transport,
};
use crate::config::{CheckedTable, Home, Loaded, system};
use crate::mcp::pipe::{self, Opening};
use crate::mcp::{self, Options, Role, Surroundings};

/// Serve MCP on stdin and stdout, with the tools of other servers behind consent
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sayso mcp\n  sayso mcp --channel\n  \
    sayso mcp --alias files -- npx -y @modelcontextprotocol/server-filesystem .")]
pub struct Args {
    /// Also be a Claude Code channel: relay its permission prompts, and carry messages
    #[arg(long)]
    channel: bool,
    #[command(flatten)]
    home: HomeArgs,
    /// The name of COMMAND's server, in rules and on cards
    #[arg(long, requires = "command", allow_hyphen_values = true)]
    alias: Option<Alias>,
    /// How long COMMAND may be silent about a request [default: 10m, or a longer --client-timeout]
    #[arg(long, requires = "command", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// How long COMMAND may take to start [default: 1m]
    #[arg(long, requires = "command", value_parser = humantime::parse_duration)]
    startup_timeout: Option<Duration>,
    /// How long the client waits for a tool call, so that a card ends first [default: 5m for
    /// Codex, 10m for Gemini CLI]
    #[arg(long, value_parser = humantime::parse_duration)]
    client_timeout: Option<Duration>,
    /// Read by `sayso setup AGENT --undo`, in the agent's settings
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    by_setup: Option<Option<String>>,
    /// One server to wrap, in place of those in config.toml
    #[arg(last = true, requires = "alias")]
    command: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // An agent can strip its servers' environment, and its hooks still say which home is meant.
    let named = args.home.named()?.or_else(agents::settings::home_of_hooks);
    let home = named.map_or_else(Home::from_env, Home::as_recorded)?;
    let role = if args.channel { Role::Channel } else { Role::Gateway };
    let (client_timeout, surroundings) = (args.client_timeout, Surroundings::here(role));
    let servers = match (args.alias, args.command.split_first()) {
        (Some(alias), Some((command, rest))) => {
            let program =
                Program { command: command.into(), args: rest.to_vec(), env: BTreeMap::new() };
            // The gateway must not give up a call that the client would still wait for.
            let usual =
                args.client_timeout.unwrap_or_default().clamp(DEFAULT_TIMEOUT, LONGEST_TIMEOUT);
            let server = ServerConfig {
                transport: Transport::Stdio(program),
                timeout: args.timeout.unwrap_or(usual),
                startup_timeout: args.startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
            };
            server.check().map_err(Usage)?;
            BTreeMap::from([(alias, server)])
        }
        _ if system::is_on() => {
            let opening = Opening { role, only: None, client_timeout, surroundings };
            return pipe::carry(pipe::open(&home, &opening)?).map(|()| ExitCode::SUCCESS);
        }
        _ => {
            let servers = configured(&home)?;
            warn_of(&servers);
            servers
        }
    };
    block_on(mcp::serve(Options {
        home,
        servers,
        role,
        client_timeout,
        surroundings,
        secrets: Vec::new(),
    }))?;
    Ok(ExitCode::SUCCESS)
}

/// The far end of the pipe, on stdin and stdout.
pub fn serve_pipe() -> anyhow::Result<()> {
    ensure!(system::is_protected(), "only the daemon starts this");
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (home, opening) = (Home::from_env()?, pipe::read_line(&socket)?);
    let Opening { role, only, client_timeout, surroundings } = opening;
    let Ok(Loaded { config, .. }) = Loaded::read(&home) else {
        return Ok(pipe::answer(
            &socket,
            Err("the config is broken: see `sudo sayso config check`".into()),
        )?);
    };
    let secrets = config.server_secrets().into_iter().map(|it| it.value).collect();
    let mut servers = config.servers;
    servers.retain(|alias, _| only.as_deref().is_none_or(|only| only == alias.as_str()));
    if let Some(alias) = only.filter(|_| servers.is_empty()) {
        let why = format!("{} has no [servers.{alias}]", home.config_file().display());
        return Ok(pipe::answer(&socket, Err(why))?);
    }
    pipe::answer(&socket, Ok(()))?;
    block_on(mcp::serve(Options { home, servers, role, client_timeout, surroundings, secrets }))
}

pub fn configured(home: &Home) -> anyhow::Result<BTreeMap<Alias, ServerConfig>> {
    let loaded = Loaded::read(home)?;
    if let Some(broken) = loaded.broken {
        eprintln!("sayso: using the last good config: {}", visible_lines(&broken.0));
    }
    Ok(loaded.config.servers)
}

pub fn warn_of(servers: &BTreeMap<Alias, ServerConfig>) {
    for warning in servers.iter().flat_map(|(alias, server)| server.warnings(alias)) {
        eprintln!("sayso: {}", visible(&warning));
    }
}

/// One thread, because every hand-over between threads would add to each call.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_target(false);
    log.without_time().with_writer(std::io::stderr).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(work);
    // A read of a terminal cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    done
}
