//! A server that is a child process.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::Link;
use crate::config::{servers::Program, system::SERVERS_DIR};
use crate::mcp::rpc::{self, Line, Message};

/// How long each step of an ending may take: last words, an exit on EOF, an exit on SIGTERM.
const GRACE: Duration = Duration::from_millis(700);

/// How many gateways a process runs under. One that is its own server would start itself for ever.
const DEPTH: &str = "SAYSO_MCP_DEPTH";
const DEEPEST: u32 = 4;

pub struct Process {
    child: Child,
    /// `npx` and its like run the real server as a child of their own.
    group: Pid,
}

impl Process {
    pub fn spawn(program: &Program) -> anyhow::Result<Self> {
        let depth = std::env::var(DEPTH).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0);
        ensure!(
            depth < DEEPEST,
            "gateways are nested {DEEPEST} deep: take `sayso mcp` itself out of [servers.*]"
        );
        let child = Command::new(&program.command)
            .args(&program.args)
            .envs(program.expanded_env())
            .env(DEPTH, (depth + 1).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {:?}", program.command))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { child, group: group.context("it has no process id")? })
    }

    pub async fn carry(
        &mut self,
        mut outgoing: mpsc::Receiver<Message>,
        link: &Arc<Link>,
    ) -> String {
        let mut input = self.child.stdin.take().expect("piped, and carried once");
        let output = self.child.stdout.take().expect("piped, and carried once");
        let reading = read(output, link);
        let ending = async {
            tokio::select! {
                _ = rpc::write_lines(&mut outgoing, &mut input, std::future::pending()) => {}
                _ = self.child.wait() => {}
            }
            sleep(GRACE).await;
        };
        tokio::select! {
            fault = reading => if let Some(fault) = fault {
                return format!("was stopped: {fault}");
            },
            () = ending => {}
        }
        match timeout(GRACE, self.child.wait()).await {
            Ok(Ok(status)) => format!("exited ({status})"),
            _ => "closed its connection".into(),
        }
    }

    /// Its input was closed when `carry` ended, which asks it to exit.
    pub async fn close(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            timeout(GRACE, self.child.wait()).await.ok();
            if kill_process_group(self.group, signal).is_err() {
                break;
            }
        }
    }
}

/// As [`Process::carry`], for a server that the launcher has started.
pub async fn carry_launched(
    socket: &mut UnixStream,
    mut outgoing: mpsc::Receiver<Message>,
    link: &Arc<Link>,
) -> String {
    let (output, mut input) = socket.split();
    let writing = async {
        let _ = rpc::write_lines(&mut outgoing, &mut input, std::future::pending()).await;
        sleep(GRACE).await;
    };
    tokio::select! {
        fault = read(output, link) => if let Some(fault) = fault {
            return format!("was stopped: {fault}");
        },
        () = writing => {}
    }
    format!("has ended, and {SERVERS_DIR}/{}.log may say why", link.alias)
}

/// Until the server's output ends. Gives the fault, if one ends it sooner.
async fn read(output: impl AsyncRead + Unpin, link: &Arc<Link>) -> Option<String> {
    let mut output = BufReader::with_capacity(64 << 10, output);
    loop {
        match rpc::read_line(&mut output).await {
            Ok(Line::Bytes(line)) => match str::from_utf8(&line) {
                Ok(text) => link.receive(text).await,
                Err(_) => link.receive(&String::from_utf8_lossy(&line)).await,
            },
            Ok(Line::TooLong) => return Some(rpc::too_large()),
            Ok(Line::End) | Err(_) => return None,
        }
    }
}
