//! `sayso harness`

mod attach;
mod logs;
mod show;

use std::io::IsTerminal;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use sayso_control::admin;
use sayso_proto::preview::visible;

pub use self::show::findings;
use super::source::{NOT_RUNNING, Source};
use super::{Usage, output};
use crate::config::harness::{Guest, HarnessConfig, Kind, Name, Restart};
use crate::config::system;
use crate::config::{Config, Home, PROJECT_FILE, ProjectConfig, current_env};
use crate::control::Client;
use crate::control::socket::{self, Socket};
use crate::control::stream::{self, Reader, Writer};
use crate::supervisor::protocol::{Reply, Request};
use crate::supervisor::{status::Status, terminal::Size};

/// Keep agents running in terminals of sayso's own
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  sayso harness list\n  sayso harness attach worker")]
pub enum Command {
    /// Start a harness that does not run
    #[command(after_help = "Example:\n  sayso harness start worker")]
    Start {
        name: Name,
    },
    /// End a harness's whole process group. It stays stopped until it or the daemon is started
    #[command(after_help = "Example:\n  sayso harness stop worker")]
    Stop {
        name: Name,
    },
    /// Stop a harness and start it again
    #[command(after_help = "Example:\n  sayso harness restart worker")]
    Restart {
        name: Name,
    },
    /// List the harnesses, and which need a person
    #[command(after_help = "Example:\n  sayso harness list --json")]
    List {
        #[arg(long)]
        json: bool,
    },
    /// Show all about a harness, and its screen
    #[command(after_help = "Example:\n  sayso harness describe worker")]
    Describe {
        name: Name,
        #[arg(long)]
        json: bool,
    },
    Logs(logs::Args),
    Attach(attach::Args),
    /// Run the [harness.NAME] entries of a project's .sayso.toml, until the daemon stops
    #[command(after_help = "Example:\n  sayso harness up")]
    Up {
        /// Where to look for the file, and then in the folders above
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Run a command once, here, attached to it. Exits with its status
    #[command(after_help = "Examples:\n  sayso harness run -- claude\n  \
                            sayso harness run --detach --name build -- make -j8")]
    Run {
        /// [default: run- and four digits]
        #[arg(long)]
        name: Option<Name>,
        /// Print its name and leave it running
        #[arg(long, short)]
        detach: bool,
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let home = Home::from_env()?;
    match command {
        Command::Start { name } => report(statuses(&home, &Request::Start(name))?)?,
        Command::Stop { name } => report(statuses(&home, &Request::Stop(name))?)?,
        Command::Restart { name } => report(statuses(&home, &Request::Restart(name))?)?,
        Command::List { json: true } => output::json(&list(&home)?)?,
        Command::List { json: false } => show::list(&list(&home)?)?,
        Command::Describe { name, json } => describe(&home, name, json)?,
        Command::Logs(args) => logs::run(&home, &args)?,
        Command::Attach(args) => {
            let name = args.name.clone();
            if let Some(status) = attach::run(&home, &args)? {
                output::line(format_args!("{name} is {}.", show::state(&status)))?;
            }
        }
        Command::Up { folder } => report(statuses(&home, &project(&folder)?)?)?,
        Command::Run { name, detach, command } => return one_off(&home, name, detach, command),
    }
    Ok(ExitCode::SUCCESS)
}

fn list(home: &Home) -> Result<Vec<Status>> {
    let mut source = Source::find(home)?;
    if let Source::Files(_) = source {
        eprintln!("{NOT_RUNNING}");
    }
    current(home, &mut source)
}

/// Starts nothing.
pub fn current(home: &Home, source: &mut Source) -> Result<Vec<Status>> {
    match (find(home, source)?, source) {
        (Some(socket), _) => into_statuses(exchange(socket, &Request::List)?),
        (None, Source::Daemon(_)) => Ok(Vec::new()),
        (None, Source::Files(stopped)) => stopped.harnesses(),
    }
}

fn describe(home: &Home, name: Name, json: bool) -> Result<()> {
    let mut source = Source::find(home)?;
    let unknown = format!("there is no harness {name}: see `sayso harness list`");
    match (find(home, &mut source)?, source) {
        (None, Source::Daemon(_)) => bail!(unknown),
        (Some(socket), _) => match exchange(socket, &Request::Describe(name))? {
            Reply::Described { status, screen, size } => {
                show::describe(&status, &screen, size, json)
            }
            _ => bail!(UNEXPECTED),
        },
        (None, Source::Files(stopped)) => {
            eprintln!("{NOT_RUNNING}");
            let status = stopped.harnesses()?.into_iter().find(|status| status.name == name);
            let (Some(status), Some(entry)) = (status, stopped.config().harness.get(&name)) else {
                bail!(unknown);
            };
            show::describe(&status, "", Size::new(entry.rows, entry.cols), json)
        }
    }
}

/// Fails if one could not start.
fn report(statuses: Vec<Status>) -> Result<()> {
    let mut errors = Vec::new();
    for status in statuses {
        match &status.error {
            Some(error) => errors.push(format!("{} cannot start: {error}", status.name)),
            None => output::line(format_args!("{} is {}.", status.name, show::state(&status)))?,
        }
    }
    if !errors.is_empty() {
        bail!(errors.join("\n"));
    }
    Ok(())
}

fn project(folder: &Path) -> Result<Request> {
    let folder =
        folder.canonicalize().with_context(|| format!("cannot use {}", folder.display()))?;
    let Some(file) = ProjectConfig::files_above(&folder).next() else {
        bail!(Usage(format!("there is no {PROJECT_FILE} in {} or above", folder.display())));
    };
    let mut entries = ProjectConfig::read(&file)?.harness;
    if entries.is_empty() {
        eprintln!("sayso: {} has no [harness.NAME] entry", visible(&file.to_string_lossy()));
    }
    let root = file.parent().unwrap_or(&folder);
    for Guest(entry) in entries.values_mut() {
        entry.workdir = Some(match entry.workdir.as_deref() {
            Some(workdir) if Path::new(workdir).starts_with("~") => workdir.into(),
            Some(workdir) => text(&root.join(workdir))?,
            None => text(root)?,
        });
    }
    Ok(Request::Up { file: text(&file)?, entries, env: current_env() })
}

fn text(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8: rename it", path.display()));
    text.map(str::to_owned)
}

fn one_off(
    home: &Home,
    name: Option<Name>,
    detach: bool,
    mut args: Vec<String>,
) -> Result<ExitCode> {
    let name = match name {
        Some(name) => name,
        None => format!("run-{:04x}", rand::random::<u16>()).parse().map_err(Usage)?,
    };
    let program = args.remove(0);
    let is_claude = Path::new(&program).file_name() == Some("claude".as_ref());
    let mut entry = HarnessConfig {
        kind: if is_claude { Kind::ClaudeCode } else { Kind::Command },
        command: Some(program),
        args,
        workdir: Some(text(&std::env::current_dir()?)?),
        restart: Restart::Never,
        ..HarnessConfig::default()
    };
    let attached = !detach && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if attached {
        (entry.rows, entry.cols) = attach::size().into();
    }
    let run = Request::Run { name: name.clone(), entry: Guest(entry).into(), env: current_env() };
    if let Some(error) = statuses(home, &run)?.into_iter().find_map(|status| status.error) {
        bail!("cannot start it: {error}");
    }
    if detach {
        output::line(&name)?;
        return Ok(ExitCode::SUCCESS);
    }

    let ended = if attached {
        attach::run(home, &attach::Args::typing_at(name.clone()))?
    } else {
        match request(home, &Request::Wait(name.clone()))? {
            Reply::Ended(status) => Some(*status),
            _ => bail!(UNEXPECTED),
        }
    };
    let Some(status) = ended else { return Ok(ExitCode::SUCCESS) };
    logs::print_output(home, &name)?;
    Ok(status.last_exit.unwrap_or_default().status().into())
}

const UNEXPECTED: &str = "the daemon gave an unexpected answer: run `sayso daemon start`";

fn statuses(home: &Home, asked: &Request) -> Result<Vec<Status>> {
    into_statuses(request(home, asked)?)
}

fn into_statuses(reply: Reply) -> Result<Vec<Status>> {
    match reply {
        Reply::Statuses(statuses) => Ok(statuses),
        _ => bail!(UNEXPECTED),
    }
}

/// Starts the daemon and the supervisor if they do not run.
fn request(home: &Home, request: &Request) -> Result<Reply> {
    if !matches!(request, Request::Start(_) | Request::Restart(_)) {
        return exchange(reach(home, Client::connect(home)?)?, request);
    }
    let mut client = Client::start(home)?;
    // An entry that was saved a moment ago must be known.
    Config::read(home)?;
    let reload = admin::Request::Reload { note: None };
    client.request(if system::is_on() { &admin::Request::Sync } else { &reload })?;
    exchange(reach(home, client)?, request)
}

/// The supervisor, if one runs.
fn find(home: &Home, source: &mut Source) -> Result<Option<UnixStream>> {
    if let Source::Daemon(client) = source {
        // The daemon answers once it has taken up the config, and started a supervisor for it.
        client.status()?;
        if client.is_first_release {
            return reach(home, Client::connect(home)?).map(Some);
        }
    }
    Ok(socket::connect(home, Socket::Supervisor).ok())
}

fn reach(home: &Home, mut client: Client) -> Result<UnixStream> {
    if client.is_first_release {
        // The supervisor is in that daemon, which hands the connection over on this word.
        client.send_bytes(b"\"harness\"\n")?;
        client.expect()?;
        return Ok(client.into_socket()?);
    }
    if system::is_on() {
        crate::supervisor::start_as_user(home)?;
    } else {
        client.request(&admin::Request::StartSupervisor)?;
    }
    socket::connect(home, Socket::Supervisor)
        .context("cannot reach the supervisor: run `sayso daemon stop`, then try again")
}

fn exchange(socket: UnixStream, request: &Request) -> Result<Reply> {
    block_on(async {
        let (mut reader, _writer) = open(socket, request).await?;
        receive(&mut reader).await
    })
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A read of stdin cannot be cancelled.
    runtime.shutdown_background();
    result
}

async fn open(socket: UnixStream, request: &Request) -> Result<(Reader<Reply>, Writer<Request>)> {
    let (reader, mut writer) = stream::from_std(socket)?;
    writer.send(request).await.context("cannot write to the supervisor")?;
    Ok((reader, writer))
}

async fn receive(reader: &mut Reader<Reply>) -> Result<Reply> {
    match reader.receive().await.context("cannot read from the supervisor")? {
        Some(Reply::Failed(reason)) => bail!(reason),
        Some(reply) => Ok(reply),
        None => bail!("the supervisor has stopped"),
    }
}
