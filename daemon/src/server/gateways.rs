//! In system mode, starts a gateway on the protected side for each `sayso mcp` that connects.

use std::os::fd::OwnedFd;
use std::{process::Stdio, sync::Arc, time::Duration};

use anyhow::Context;
use tokio::net::{UnixListener, UnixStream};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

use super::access::Role;
use crate::config::{Home, system};
use crate::mcp::pipe;

const MAX_GATEWAYS: usize = 64;

pub(super) async fn accept(home: Home, listener: UnixListener) {
    let places = Arc::new(Semaphore::new(MAX_GATEWAYS));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let admitted =
            socket.peer_cred().map_err(|it| it.to_string()).and_then(|it| Role::of(it.uid()));
        let full = |_| format!("the limit of {MAX_GATEWAYS} gateways is reached");
        match admitted.and_then(|_| places.clone().try_acquire_owned().map_err(full)) {
            Ok(place) => match start(&home, socket) {
                Ok(mut child) => drop(tokio::spawn(async move { (child.wait().await, place) })),
                Err(error) => tracing::error!("{error:#}"),
            },
            Err(why) => drop(socket.into_std().and_then(|it| pipe::answer(&it, Err(why)))),
        }
    }
}

fn start(home: &Home, socket: UnixStream) -> anyhow::Result<Child> {
    let socket = socket.into_std()?;
    socket.set_nonblocking(false)?;
    let socket = OwnedFd::from(socket);
    let mut command = Command::new(system::PROGRAM);
    command.args(["system", "gateway"]).current_dir("/");
    command.env_clear().envs(system::kept_env()).env("HOME", system::SERVERS_DIR);
    command.stdin(socket.try_clone()?).stdout(socket);
    command.stderr(home.open_log().map_or(Stdio::null(), Stdio::from));
    command.spawn().context("cannot start a gateway")
}
