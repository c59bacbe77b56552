//! In system mode, `sayso mcp` is a pipe to a gateway on the protected side. Each end says one line,
//! and then the bytes are MCP.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Role, consent::Surroundings};
use crate::config::{Home, system};
use crate::control::REPLY_TIMEOUT;
use crate::control::socket::{self, Socket};

const LONGEST_LINE: usize = 1 << 20;

/// All of it is the agent's word. None of it has a part in judging a call of a server.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub role: Role,
    /// The one server that is wanted, if not all are.
    pub only: Option<String>,
    pub client_timeout: Option<Duration>,
    pub surroundings: Surroundings,
}

pub fn open(home: &Home, opening: &Opening) -> anyhow::Result<UnixStream> {
    let socket = socket::connect(home, Socket::Gateway).context(system::NOT_RUNNING)?;
    // An end that has hung up has said why.
    let _ = write_line(&socket, opening);
    read_line::<Result<(), String>>(&socket)
        .context("the gateway did not start")?
        .map_err(|it| anyhow!(it))?;
    Ok(socket)
}

pub fn answer(socket: &UnixStream, answer: Result<(), String>) -> io::Result<()> {
    write_line(socket, &answer)
}

/// Until the other side closes.
pub fn carry(mut socket: UnixStream) -> anyhow::Result<()> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut sending = socket.try_clone()?;
    std::thread::spawn(move || {
        let _ = copy(&mut input, &mut sending);
        sending.shutdown(Shutdown::Write)
    });
    // It fails when the client has left.
    let _ = copy(&mut socket, &mut output);
    Ok(())
}

/// Given the types, this would splice, which keeps a pipe's reader out while it waits for more.
fn copy(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<u64> {
    io::copy(from, to)
}

pub(super) fn write_line(mut socket: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    socket.write_all(format!("{}\n", serde_json::json!(value)).as_bytes())
}

/// A byte at a time, since what follows is for another reader.
pub fn read_line<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
    let (mut line, mut byte) = (Vec::new(), [0]);
    while byte != *b"\n" && line.len() < LONGEST_LINE {
        socket.read_exact(&mut byte)?;
        line.extend(byte);
    }
    socket.set_read_timeout(None)?;
    Ok(serde_json::from_slice(&line)?)
}
