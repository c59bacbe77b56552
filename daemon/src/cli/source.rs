//! Where a command that only reads gets its answer. It starts no daemon, which would start the
//! harnesses.

use std::io::ErrorKind;

use anyhow::Context;

use crate::config::{Home, system};
use crate::control::{Client, socket, socket::Socket};
use crate::server::Stopped;

pub enum Source {
    Daemon(Client),
    Files(Box<Stopped>),
}

impl Source {
    pub fn find(home: &Home) -> anyhow::Result<Self> {
        if let Some(client) = Client::if_running(home) {
            return Ok(Self::Daemon(client));
        }
        anyhow::ensure!(!system::is_on(), system::NOT_RUNNING);
        let stopped = Stopped::read(home).context("the daemon cannot start")?;
        match socket::connect(home, Socket::Agent) {
            Err(error) if !NOBODY_THERE.contains(&error.kind()) => Err(error)
                .with_context(|| format!("cannot reach {}", Socket::Agent.path(home).display())),
            _ => Ok(Self::Files(stopped.into())),
        }
    }
}

const NOBODY_THERE: [ErrorKind; 2] = [ErrorKind::NotFound, ErrorKind::ConnectionRefused];

pub const NOT_RUNNING: &str = "The daemon is not running. `sayso daemon start` starts it.";
