//! `sayso call`: the gateway, with this function for its client.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, bail};
use sayso_proto::Args;
use serde_json::Value;

use super::consent::DENIED;
use super::gateway::Gateway;
use super::json::{Object, Raw};
use super::rpc::{Failure, Message, PROGRESS};
use super::{Options, interruption};

const STOPPED: &str = "the gateway has stopped";

/// How a call ended.
pub struct Called {
    /// The whole result, as JSON.
    pub json: String,
    /// Each block of its content: text as it is, and any other as JSON.
    pub blocks: Vec<String>,
    pub is_error: bool,
    pub denied: bool,
}

/// Calls a tool of the one server in `options`. `progress` is given each report.
pub async fn call(
    options: Options,
    tool: &str,
    args: &Args,
    mut progress: impl FnMut(&str),
) -> anyhow::Result<Called> {
    let interrupted = interruption()?;
    let (gateway, mut outgoing) = Gateway::new(options);
    gateway.receive(&request(tool, args).to_string()).await;
    let answered = async {
        loop {
            match outgoing.recv().await.context(STOPPED)? {
                Message::Request { id, method, .. } => {
                    gateway.client.peer.settle(&id, Err(Failure::unknown_method(&method)));
                }
                message => {
                    if let Some(called) = take(message, &mut progress)? {
                        return Ok(called);
                    }
                }
            }
        }
    };
    let called = tokio::select! {
        called = answered => called,
        () = interrupted => Err(anyhow::anyhow!("interrupted: a call that was still held is withdrawn")),
    };
    gateway.stop().await;
    called
}

/// As [`call`], with the gateway at the other end of a [pipe](super::pipe).
pub fn call_through(
    mut pipe: UnixStream,
    tool: &str,
    args: &Args,
    mut progress: impl FnMut(&str),
) -> anyhow::Result<Called> {
    writeln!(pipe, "{}", request(tool, args))?;
    for line in BufReader::new(pipe).lines() {
        if let Ok(message) = Message::parse(&line?)
            && let Some(called) = take(message, &mut progress)?
        {
            return Ok(called);
        }
    }
    bail!(STOPPED)
}

fn request(tool: &str, args: &Args) -> Message {
    let params = Object::default()
        .with("name", tool)
        .with("arguments", args)
        .with("_meta", Object::default().with("progressToken", "call"));
    Message::Request { id: "call".into(), method: "tools/call".into(), params }
}

fn take(message: Message, mut progress: impl FnMut(&str)) -> anyhow::Result<Option<Called>> {
    match message {
        Message::Response { reply: Ok(result), .. } => return Ok(Some(Called::of(&result))),
        Message::Response { reply: Err(failure), .. } => bail!("the call failed: {failure}"),
        Message::Notification { method, params } if method == PROGRESS => {
            params.text("message").inspect(|message| progress(message));
        }
        _ => {}
    }
    Ok(None)
}

impl Called {
    fn of(result: &Object) -> Self {
        let content: Vec<Object> = result.read("content").unwrap_or_default();
        let mut blocks: Vec<_> =
            content.iter().map(|it| it.text("text").unwrap_or_else(|| it.to_string())).collect();
        if blocks.is_empty() {
            blocks.extend(result.get("structuredContent").map(Raw::get).map(String::from));
        }
        let is_error = result.read("isError") == Some(Value::Bool(true));
        let denied = is_error && blocks.first().is_some_and(|text| text.starts_with(DENIED));
        Self { json: result.to_string(), blocks, is_error, denied }
    }
}
