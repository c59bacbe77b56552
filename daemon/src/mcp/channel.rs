//! The Claude Code channel: permission prompts go out to the devices, and messages come in.

use std::sync::Mutex;

use anyhow::{Context, anyhow, bail};
use sayso_control::agent::{Reply, Request, Response};
use sayso_control::{Call, EntryPoint};
use sayso_proto::{Args, Kind, limits};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::consent::{self, Origin};
use super::daemon::{Daemon, RECONNECT_INTERVAL};
use super::{client::Client, json::Object, locked, rpc::text_result};
use crate::agents::claude;
use crate::control::REPLY_TIMEOUT;
use crate::control::stream::{Reader, Writer};

pub const PERMISSION_REQUEST: &str = "notifications/claude/channel/permission_request";
const PERMISSION: &str = "notifications/claude/channel/permission";
const MESSAGE: &str = "notifications/claude/channel";

pub const REPLY: &str = "reply";

const INSTRUCTIONS: &str = "Messages in <channel> tags from this server were typed by the user on \
    their paired phone, where they cannot see this terminal. Answer them with the `reply` tool.";

/// What Claude Code puts in place of the parts of a preview that it leaves out.
const CUTS: [&str; 3] = ["elided ⋯", "[REDACTED]", "(value unserializable)"];

type Said = oneshot::Sender<anyhow::Result<()>>;

pub struct Channel {
    say: mpsc::Sender<(String, Said)>,
    /// Taken by [`Channel::keep_session`].
    to_say: Mutex<Option<mpsc::Receiver<(String, Said)>>>,
}

impl Default for Channel {
    fn default() -> Self {
        let (say, to_say) = mpsc::channel(16);
        Self { say, to_say: Mutex::new(Some(to_say)) }
    }
}

impl Channel {
    pub async fn reply(&self, args: &Args) -> anyhow::Result<Object> {
        let args = args.json();
        let text = args.text("text").filter(|text| !text.trim().is_empty());
        let text = text.context("`text` must hold the message")?;
        if text.len() > limits::TEXT {
            bail!("the message is past the limit of {} KiB: send it in parts", limits::TEXT >> 10);
        }
        let (said, answer) = oneshot::channel();
        let sent = async {
            self.say.send((text.to_owned(), said)).await.ok()?;
            answer.await.ok()
        };
        let done = timeout(REPLY_TIMEOUT, sent).await.ok().flatten();
        done.context("the sayso daemon did not take the message: try again")??;
        Ok(text_result("sent"))
    }
}

/// Makes a greeting that of a channel.
pub fn declare(greeting: &mut Object) {
    greeting.edit("capabilities", |capabilities| {
        capabilities.edit("experimental", |experimental| {
            experimental.set("claude/channel", Object::default());
            experimental.set("claude/channel/permission", Object::default());
        });
    });
    let both = greeting.text("instructions").map(|rest| format!("{INSTRUCTIONS}\n\n{rest}"));
    greeting.set("instructions", both.as_deref().unwrap_or(INSTRUCTIONS));
}

/// What a prompt for one of this server's own tools is called, under the names that `sayso setup`
/// and the plugin give the server.
pub fn prompt_names(tool: &str) -> [String; 2] {
    ["sayso", "plugin_sayso_sayso"].map(|server| format!("{server}/{tool}"))
}

pub fn reply_tool() -> Object {
    Object::of(&json!({
        "name": REPLY,
        "description": "Sends a message to the user's paired phone.",
        "inputSchema": {
            "type": "object",
            "properties": {"text": {"type": "string", "description": "Plain text"}},
            "required": ["text"],
        },
        "annotations": {"destructiveHint": false, "openWorldHint": false},
    }))
}

/// With no response nothing is sent, and the prompt stays with the terminal.
pub async fn relay_permission(daemon: &Daemon, client: &Client, origin: &Origin, params: &Object) {
    let (Some(id), Some(call)) = (params.get("request_id"), relayed_call(params)) else {
        return tracing::warn!("a permission request lacks its id or its tool, or is too large");
    };
    // A verdict has no room for answers.
    if call.kind == Kind::Questions {
        return;
    }
    let response = consent::request_alone(daemon, origin.adopt(call));
    let behavior = match client.gone.run_until_cancelled(response).await {
        Some(Ok(Response::Allow { .. })) => "allow",
        Some(Ok(Response::Deny { .. })) => "deny",
        Some(Err(why)) => return tracing::warn!("a permission request got no card: {why}"),
        Some(Ok(Response::Defer | Response::Ask { .. })) | None => return,
    };
    let verdict = Object::default().with("request_id", id.clone()).with("behavior", behavior);
    client.peer.notify(PERMISSION, verdict).await;
}

impl Channel {
    /// Keeps the session open to the devices, with whichever daemon runs.
    pub async fn keep_session(&self, daemon: &Daemon, client: &Client, origin: &Origin) {
        let to_say = locked(&self.to_say).take();
        let (Some(mut to_say), Some(id)) = (to_say, origin.session.clone()) else { return };
        let (agent, cwd, is_unregistered) =
            ("claude".into(), origin.cwd.clone(), origin.is_unregistered);
        let open = Request::OpenSession { id, agent, cwd, is_unregistered, process: None };
        client.greeted().await;
        let mut start = true;
        loop {
            // A daemon that was stopped, or cannot start, is left alone until it is needed.
            start = match daemon.connect(start || !to_say.is_empty()).await {
                Ok(Some((reader, writer))) => {
                    Self::session(client, &open, reader, writer, &mut to_say).await
                }
                Ok(None) => false,
                Err(error) => {
                    tracing::warn!("{error:#}");
                    if let Ok((_, said)) = to_say.try_recv() {
                        said.send(Err(error)).ok();
                    }
                    false
                }
            };
            sleep(RECONNECT_INTERVAL).await;
        }
    }

    /// Returns whether the daemon died, and so should be started again.
    async fn session(
        client: &Client,
        open: &Request,
        mut reader: Reader<Reply>,
        mut writer: Writer<Request>,
        to_say: &mut mpsc::Receiver<(String, Said)>,
    ) -> bool {
        writer.send(open).await.ok();
        let mut saying: Option<Said> = None;
        loop {
            let reply = tokio::select! {
                reply = reader.receive() => reply,
                Some((text, said)) = to_say.recv(), if saying.is_none() => {
                    if !said.is_closed() {
                        writer.send(&Request::Say { text }).await.ok();
                        saying = Some(said);
                    }
                    continue;
                }
            };
            let answer = match reply {
                Ok(Some(Reply::Message { device, text })) => {
                    let message = json!({"content": text, "meta": {"device": device}});
                    client.peer.notify(MESSAGE, Object::of(&message)).await;
                    continue;
                }
                Ok(Some(Reply::Accepted(_))) => Ok(()),
                Ok(Some(Reply::Failed(why))) => Err(anyhow!(why)),
                Ok(Some(Reply::Stopping)) => return false,
                Ok(Some(_)) => continue,
                Ok(None) | Err(_) => return true,
            };
            saying.take().map(|said| said.send(answer));
        }
    }
}

fn relayed_call(params: &Object) -> Option<Call> {
    let tool = params.text("tool_name").filter(|name| (1..=1024).contains(&name.len()))?;
    let preview = params.text("input_preview").unwrap_or_default();
    // A cut is marked between raw line breaks, which JSON does not allow in a string.
    let parsed = preview
        .parse::<Args>()
        .or_else(|_| preview.replace("\n⋯", "\\n⋯").replace("⋯\n", "⋯\\n").parse());
    let parsed = parsed.ok().filter(|args| args.get().starts_with('{'));
    let lossy = parsed.is_none() || CUTS.iter().any(|cut| preview.contains(cut));
    let args = match parsed {
        Some(args) => args,
        None => {
            let description = params.text("description");
            Args::of(&json!({"description": description, "input_preview": preview})).ok()?
        }
    };
    // Read as the hook reads the same prompt, so that the two are judged alike and can be joined.
    Some(Call { lossy, dialog: true, ..claude::AGENT.call(EntryPoint::Channel, &tool, None, args) })
}
