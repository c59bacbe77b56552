//! The supervisor's process. The daemon starts it, and it outlives a daemon that dies or is replaced.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::{Supervisor, link, protocol::Request};
use crate::config::{Home, system};
use crate::control::socket::{self, Socket};
use crate::control::{stream, this_program};

const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// It gets the daemon's environment, and its socket as stdin, which thus takes connections from
/// the moment that this returns.
pub fn spawn(home: &Home) -> anyhow::Result<()> {
    let listener = OwnedFd::from(socket::listen(home, Socket::Supervisor)?);
    let mut command = Command::new(this_program()?);
    command.args(["daemon", "supervise"]).current_dir("/");
    command.arg("--home").arg(&home.state_dir).arg("--config-dir").arg(&home.config_dir);
    if system::is_on() {
        command.env_clear().envs(home.daemon_env()?);
    }
    let errors = home.open_log().map_or(Stdio::null(), Stdio::from);
    let mut child = command.stdin(listener).stdout(Stdio::null()).stderr(errors).spawn()?;
    std::thread::Builder::new().spawn(move || child.wait())?;
    Ok(())
}

/// In system mode the daemon cannot start one, so the user's commands do.
pub fn start_as_user(home: &Home) -> anyhow::Result<()> {
    let _turn = socket::wait_for_turn(home)?;
    if socket::connect(home, Socket::Supervisor).is_ok() { Ok(()) } else { spawn(home) }
}

/// Returns once every harness has stopped. Whether a supervisor was running.
pub fn stop(home: &Home) -> anyhow::Result<bool> {
    let Ok(mut socket) = socket::connect(home, Socket::Supervisor) else { return Ok(false) };
    let _ = socket.set_read_timeout(Some(STOP_TIMEOUT));
    let _ = writeln!(socket, "{}", serde_json::json!(Request::Shutdown));
    match socket.read_to_end(&mut Vec::new()) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            bail!("the supervisor has not stopped: {} has its pid", home.log().display())
        }
        _ => Ok(true),
    }
}

pub fn run(home: Home) -> anyhow::Result<()> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.local_addr().context("only the daemon starts the supervisor")?;
    listener.set_nonblocking(true)?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::process::setsid()?;
    // The log is opened for each line, because a later daemon may set it aside.
    let own = home.clone();
    let log = move || -> Box<dyn Write> {
        own.open_log().map_or(Box::new(std::io::sink()), |file| Box::new(file))
    };
    tracing_subscriber::fmt().with_writer(log).with_target(false).log_internal_errors(false).init();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(serve(&home, listener));
    runtime.shutdown_background();
    served
}

async fn serve(home: &Home, listener: UnixListener) -> anyhow::Result<()> {
    let listener = tokio::net::UnixListener::from_std(listener)?;
    let inode = socket::inode(home, Socket::Supervisor);
    let has_socket = || socket::inode(home, Socket::Supervisor) == inode;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (sender, events) = mpsc::channel(1024);
    let supervisor = Supervisor::start(home, sender);
    tracing::info!("the supervisor started, pid {}", std::process::id());

    let accept = async {
        loop {
            match listener.accept().await {
                Ok((socket, _)) if stream::of_own_user(&socket).is_some() => {
                    let supervisor = supervisor.clone();
                    tokio::spawn(async move { supervisor.serve(socket).await });
                }
                Ok(_) => tracing::warn!("the supervisor refused a client of another user"),
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    let until_stopped = async {
        tokio::select! {
            () = link::keep(&supervisor, events, has_socket) => {}
            () = supervisor.shared.stop.cancelled() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        // The socket stays meanwhile, so that no second supervisor starts beside this one.
        supervisor.shutdown().await;
    };
    tokio::select! {
        () = accept => {}
        () = until_stopped => {}
    }
    if has_socket() {
        let _ = fs::remove_file(Socket::Supervisor.path(home));
    }
    // The attached clients are told how their harnesses ended.
    tokio::task::yield_now().await;
    Ok(())
}
