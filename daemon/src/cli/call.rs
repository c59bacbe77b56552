//! `sayso call`

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::process::ExitCode;

use sayso_proto::preview::{visible, visible_lines};
use serde_json::value::RawValue;

use super::mcp::{block_on, configured, warn_of};
use super::{NOT_APPROVED, Usage, output};
use crate::config::{Home, system};
use crate::mcp::pipe::{self, Opening};
use crate::mcp::{self, Options, Role, Surroundings};

/// Call a tool of a configured MCP server, under the same policy as an agent
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sayso call files/read_text_file --args '{\"path\": \"README.md\"}'"
)]
pub struct Args {
    /// A server in config.toml, and one of its tools
    #[arg(value_name = "ALIAS/NAME")]
    tool: String,
    /// The arguments, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: sayso_proto::Args,
    /// Print the whole result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Some((alias, tool)) = args.tool.split_once('/').filter(|(_, tool)| !tool.is_empty()) else {
        return Err(Usage(format!("{:?} must be written ALIAS/NAME", args.tool)).into());
    };
    if !args.args.get().starts_with('{') {
        return Err(
            Usage("--args must be a JSON object, such as '{\"path\": \"a\"}'".into()).into()
        );
    }
    let (home, role) = (Home::from_env()?, Role::OneCall);
    let surroundings = Surroundings::here(role);
    let report = |message: &str| eprintln!("sayso: {}", visible(message));
    let called = if system::is_on() {
        let opening =
            Opening { role, only: Some(alias.into()), client_timeout: None, surroundings };
        mcp::call_through(pipe::open(&home, &opening)?, tool, &args.args, report)?
    } else {
        let Some(server) = configured(&home)?.into_iter().find(|(name, _)| name.as_str() == alias)
        else {
            let file = home.config_file();
            return Err(Usage(format!("{} has no [servers.{alias}]", file.display())).into());
        };
        let (servers, secrets) = (BTreeMap::from([server]), Vec::new());
        warn_of(&servers);
        let options = Options { home, servers, role, client_timeout: None, surroundings, secrets };
        block_on(mcp::call(options, tool, &args.args, report))?
    };

    if args.json {
        output::json(&RawValue::from_string(called.json)?)?;
    } else if called.is_error {
        called.blocks.iter().for_each(|block| eprintln!("sayso: {}", visible_lines(block)));
    } else if std::io::stdout().is_terminal() {
        called.blocks.iter().try_for_each(|block| output::line(visible_lines(block)))?;
    } else {
        called.blocks.iter().try_for_each(output::line)?;
    }
    Ok(ExitCode::from(if called.denied { NOT_APPROVED } else { called.is_error.into() }))
}
