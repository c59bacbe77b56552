//! `sayso mcp`: an MCP server that puts other servers behind consent, and can be a Claude Code
//! channel.
//!
//! rmcp supplies the protocol's versions, error codes, header names and the types that only the
//! gateway reads. Messages that pass through do not go by its service layer, whose typed models
//! would drop what they do not know: see [`json`].

mod call;
mod channel;
mod client;
mod consent;
mod daemon;
mod dispatch;
mod era;
mod exchange;
mod form;
mod gateway;
mod greeting;
mod json;
pub mod launcher;
mod owners;
mod peer;
pub mod pipe;
mod protected;
mod routes;
mod rpc;
mod tools;
mod upstream;

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs::File, io, time::Duration};

use rmcp::model::ErrorCode;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::signal::unix::{SignalKind, signal};

pub use self::call::{Called, call, call_through};
pub use self::consent::Surroundings;
use self::gateway::Gateway;
use self::rpc::{Failure, Line, Malformed};
use crate::config::Home;
use crate::config::servers::{Alias, ServerConfig};

/// How long calls that are already with a server may take once the client has closed its side.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Options {
    pub home: Home,
    pub servers: BTreeMap<Alias, ServerConfig>,
    pub role: Role,
    /// How long the client waits for a call, if that is not its default.
    pub client_timeout: Option<Duration>,
    pub surroundings: Surroundings,
    /// What the client must not be told.
    pub secrets: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    Gateway,
    /// A gateway that is a Claude Code channel too.
    Channel,
    /// `sayso call`, which has no session for a grant to belong to.
    OneCall,
}

/// Serves the client on stdin and stdout, until it leaves or a signal comes.
pub async fn serve(options: Options) -> anyhow::Result<()> {
    let (input, mut output) = standard_streams()?;
    let interrupted = interruption()?;
    let (gateway, mut outgoing) = Gateway::new(options);
    let reading = async {
        read(&gateway, input).await?;
        gateway.client.gone.cancel();
        tokio::time::sleep(DRAIN_TIMEOUT).await;
        Ok(())
    };
    let answered = async {
        gateway.client.gone.cancelled().await;
        gateway.drained().await;
    };
    let ended = tokio::select! {
        read = reading => read,
        // A write fails when the client has left.
        _ = rpc::write_lines(&mut outgoing, &mut output, answered) => Ok(()),
        () = interrupted => Ok(()),
    };
    gateway.stop().await;
    ended
}

async fn read(gateway: &std::sync::Arc<Gateway>, input: Input) -> anyhow::Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, input);
    loop {
        let failure = match rpc::read_line(&mut input).await {
            Ok(Line::End) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(()),
            Err(error) => return Err(anyhow::Error::new(error).context("cannot read stdin")),
            Ok(Line::Bytes(line)) => match str::from_utf8(&line) {
                Ok(text) => {
                    gateway.receive(text).await;
                    continue;
                }
                Err(error) => Failure::new(ErrorCode::PARSE_ERROR, format!("not UTF-8: {error}")),
            },
            Ok(Line::TooLong) => {
                skip_line(&mut input).await?;
                Failure::invalid_request(rpc::too_large())
            }
        };
        gateway.refuse(Malformed::anonymous(failure)).await;
    }
}

async fn skip_line(input: &mut BufReader<Input>) -> io::Result<()> {
    loop {
        let buffer = input.fill_buf().await?;
        let (length, end) = (buffer.len(), buffer.iter().position(|byte| *byte == b'\n'));
        input.consume(end.unwrap_or(length));
        if length == 0 || end.is_some() {
            return Ok(());
        }
    }
}

type Input = Box<dyn AsyncRead + Unpin>;

/// Clients on Node give a server sockets, which rmcp would read and write on other threads, at the
/// cost of two more wake-ups a call.
fn standard_streams() -> io::Result<(Input, Box<dyn AsyncWrite + Unpin>)> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if input.metadata()?.file_type().is_socket() && output.metadata()?.file_type().is_socket() {
        let stream = |file: File| {
            let socket = std::os::unix::net::UnixStream::from(std::os::fd::OwnedFd::from(file));
            socket.set_nonblocking(true)?;
            tokio::net::UnixStream::from_std(socket).map(Box::new)
        };
        return Ok((stream(input)?, stream(output)?));
    }
    let (input, output) = rmcp::transport::stdio_pipes();
    Ok((Box::new(input), Box::new(output)))
}

/// The servers run in process groups of their own, so a signal must be passed on by stopping them.
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
