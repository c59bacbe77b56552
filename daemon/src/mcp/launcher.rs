//! In system mode, the process that starts the MCP servers. It runs as their account, so that they
//! cannot read sayso's keys, and takes orders only from the daemon's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{thread, time::Duration};

use anyhow::{Context, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::pipe;
use crate::config::servers::Program;
use crate::config::system::{SERVERS_DIR, System};
use crate::control::socket::{self, Socket};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const GRACE: Duration = Duration::from_millis(700);
const LOG_SIZE: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Order {
    alias: String,
    command: PathBuf,
    args: Vec<String>,
    env: BTreeMap<String, String>,
}

/// Gives the server's stdin and stdout. It is stopped when that is closed.
pub(super) fn launch(alias: &str, program: &Program) -> anyhow::Result<UnixStream> {
    ensure!(
        !program.has_secret_in_args(),
        "its `args` hold a secret, which every account could read in /proc: move it to `env`"
    );
    let socket = socket::connect(&System::protected_home(), Socket::Launcher)
        .context("the servers' launcher is not running: restart the daemon")?;
    let env =
        program.expanded_env().map(|(name, value)| (name.into(), value.to_string_lossy().into()));
    let Program { command, args, .. } = program.clone();
    pipe::write_line(&socket, &Order { alias: alias.into(), command, args, env: env.collect() })?;
    Ok(socket)
}

/// Its stdin is the socket to listen on, and its stdout a socket that closes with the daemon.
pub fn run(system: &'static System) -> anyhow::Result<()> {
    // No server may get at root's terminal.
    rustix::process::setsid()?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut daemon = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            if socket::peer_uid(&socket).is_ok_and(|uid| uid == system.daemon.uid) {
                thread::spawn(move || serve(&socket));
            }
        }
    });
    let _ = daemon.read(&mut [0]);
    Ok(())
}

fn serve(socket: &UnixStream) -> io::Result<()> {
    let order: Order = pipe::read_line(socket)?;
    let log =
        crate::numbered::append_to(&Path::new(SERVERS_DIR).join(format!("{}.log", order.alias)))?;
    if log.metadata()?.len() > LOG_SIZE {
        log.set_len(0)?;
    }
    let mut child = match spawn(&order, socket, log.try_clone()?) {
        Ok(child) => child,
        Err(error) => return writeln!(&log, "sayso cannot run {:?}: {error}", order.command),
    };
    let (group, mut is_open) = (Pid::from_child(&child), true);
    while is_open && child.try_wait()?.is_none() {
        let mut fds = [PollFd::new(socket, PollFlags::empty())];
        let _ = poll(&mut fds, Some(&Timespec { tv_sec: 1, tv_nsec: 0 }));
        is_open = fds[0].revents().is_empty();
    }
    let _ = socket.shutdown(std::net::Shutdown::Both);
    for signal in [Signal::TERM, Signal::KILL] {
        thread::sleep(GRACE);
        let _ = kill_process_group(group, signal);
    }
    child.wait().map(drop)
}

fn spawn(order: &Order, socket: &UnixStream, log: File) -> io::Result<Child> {
    let stream = || socket.try_clone().map(OwnedFd::from);
    let mut command = Command::new(&order.command);
    command.args(&order.args).current_dir(SERVERS_DIR).process_group(0);
    command.env_clear().env("PATH", PATH).env("HOME", SERVERS_DIR).envs(&order.env);
    command.stdin(stream()?).stdout(stream()?).stderr(log).spawn()
}
