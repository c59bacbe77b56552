//! Getting the daemon's response to a call, and keeping the client informed while it waits.

use std::sync::Arc;
use std::time::Duration;

use sayso_control::agent::Response;
use sayso_control::{Call, EntryPoint, ToolClass};
use sayso_control::{GaveUp, Retry};
use sayso_proto::{Args, Channel, RequestId, Secret};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::daemon::{Daemon, RECONNECT_INTERVAL, Submission, Update};
use super::era::{Era, Identity};
use super::exchange::Exchange;
use super::json::Object;
use super::rpc::error_result;
use super::upstream::Upstream;
use super::{Role, form};
use crate::control::{clock, give_up, retry};
use crate::{agents::claude, config::system, facts, process};

/// On a tool, it makes Claude Code prompt in every mode.
pub const FLAG: &str = "anthropic/requiresUserInteraction";

pub const DENIED: &str = "policy_denied";

/// Claude Code gives up a call after 30 minutes.
const LONGEST_HOLD: Duration = Duration::from_mins(25);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

pub fn honours_flag(identity: &Identity) -> bool {
    identity.is("claude-code", |version| version >= &[2, 1, 199][..])
}

/// How long a call may be held for a client that gives up after `timeout`, or else after its own
/// default. The last tenth is left for the server to run the call.
fn longest_hold(identity: &Identity, timeout: Option<Duration>) -> Duration {
    let timeout = match timeout {
        Some(timeout) => timeout,
        None if identity.is_codex() => Duration::from_mins(5),
        None if identity.is("gemini-cli-mcp-client", |_| true) => Duration::from_mins(10),
        None => return LONGEST_HOLD,
    };
    LONGEST_HOLD.min(timeout - timeout / 10)
}

pub fn denial(reason: &str) -> Object {
    error_result(&format!("{DENIED}: {reason}"))
}

/// What the process that the client started can see of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Surroundings {
    /// Claude Code's, which another agent that it has started inherits.
    claude_session: Option<String>,
    claude_project: Option<String>,
    cwd: Option<String>,
    home: Option<String>,
    harness: Option<String>,
    /// For a channel: the client is a Claude Code that takes none.
    is_unregistered: bool,
}

impl Surroundings {
    pub fn here(role: Role) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let agent = (role == Role::Channel).then(|| process::agent_of(std::process::id() as i32));
        Self {
            claude_session: variable("CLAUDE_CODE_SESSION_ID"),
            claude_project: variable("CLAUDE_PROJECT_DIR"),
            cwd: std::env::current_dir().ok().map(|it| it.to_string_lossy().into_owned()),
            home: variable("HOME"),
            harness: variable("SAYSO_HARNESS"),
            is_unregistered: agent
                .flatten()
                .is_some_and(|it| claude::channel::is_left_out(&process::words(it.pid))),
        }
    }
}

/// What all calls of one client have in common.
#[derive(Clone)]
pub struct Origin {
    pub session: Option<String>,
    pub cwd: Option<String>,
    pub is_unregistered: bool,
    project: Option<String>,
    home: Option<String>,
    harness: Option<String>,
    /// The gateway's own, which the client cannot choose.
    own_session: Option<String>,
    longest_hold: Duration,
}

impl Origin {
    pub fn new(
        identity: &Identity,
        role: Role,
        client_timeout: Option<Duration>,
        around: Surroundings,
    ) -> Self {
        let is_claude = identity.is("claude-code", |_| true) && role != Role::OneCall;
        let own_session =
            (role != Role::OneCall).then(|| format!("mcp-{}", Secret(rand::random())));
        Self {
            session: around.claude_session.filter(|_| is_claude).or(own_session.clone()),
            cwd: around.cwd,
            is_unregistered: around.is_unregistered,
            project: around.claude_project.filter(|_| is_claude),
            home: around.home,
            harness: around.harness,
            own_session,
            longest_hold: longest_hold(identity, client_timeout),
        }
    }

    pub fn adopt(&self, call: Call) -> Call {
        let Self { session, cwd, project, home, harness, .. } = self.clone();
        Call { session, cwd, project, home: call.home.and(home), harness, ..call }
    }

    pub fn tool_call(
        &self,
        upstream: &Upstream,
        name: &str,
        args: Args,
        destructive: bool,
    ) -> Call {
        let call = Call {
            class: if destructive { ToolClass::McpDestructive } else { ToolClass::McpHarmless },
            timeout: Some(self.longest_hold),
            ..Call::new(EntryPoint::Gateway, &upstream.alias, name, args)
        };
        match system::is_protected() {
            true => Call {
                session: self.own_session.clone(),
                cwd: Some(system::SERVERS_DIR.into()),
                ..call
            },
            false => self.adopt(call),
        }
    }
}

/// The request that a call waits under, and when it expires.
type Waiting = watch::Sender<Option<(RequestId, Instant)>>;

/// Succeeds only if the call may run, and fails with the reason.
pub async fn obtain(
    daemon: &Daemon,
    exchange: &Arc<Exchange>,
    mut call: Call,
) -> Result<(), String> {
    if exchange.identity.is_codex() {
        // Its hooks know the call by this id, so an answer that was given there is not asked again.
        call.tool_use_id = exchange.meta.text("callId").filter(|id| (1..=1024).contains(&id.len()));
    }
    let waiting = Waiting::new(None);
    let response = tokio::select! {
        biased;
        () = report(exchange, &waiting) => Err("the client has disconnected".into()),
        response = response(daemon, Some(exchange), call, &waiting) => response,
    };
    allowed(response?)
}

pub fn allowed(response: Response) -> Result<(), String> {
    match response {
        Response::Allow { .. } => Ok(()),
        // There is no prompt of the agent's still to come, and no line in the audit log.
        Response::Defer => Err("nobody allowed this call".into()),
        Response::Deny { reason } | Response::Ask { reason } => Err(reason),
    }
}

/// The response to a call that is no request of the client's. Fails if the daemon gave none.
pub async fn request_alone(daemon: &Daemon, call: Call) -> Result<Response, String> {
    response(daemon, None, call, &Waiting::new(None)).await
}

/// Sends progress from when the call is held, until the client has gone.
async fn report(exchange: &Exchange, waiting: &Waiting) {
    waiting.subscribe().wait_for(Option::is_some).await.ok();
    let reports = async {
        for count in 1u32.. {
            let Some((id, expiry)) = *waiting.borrow() else { return };
            let left = (expiry - Instant::now()).as_secs_f32().round();
            let message = format!("waiting for approval {id}, {left}s left");
            // Progress may only rise, and the server's own will follow under the same token.
            let progress = f64::from(count) / 1e6;
            exchange.progress(Object::of(&json!({"progress": progress, "message": message}))).await;
            sleep(PROGRESS_EVERY).await;
        }
    };
    exchange.client.gone.run_until_cancelled(reports).await;
}

async fn response(
    daemon: &Daemon,
    exchange: Option<&Arc<Exchange>>,
    call: Call,
    waiting: &Waiting,
) -> Result<Response, String> {
    let mut retry = retry(call);
    let explain = |why| format!("{}: run `sayso doctor`", give_up(&daemon.home, why));
    loop {
        match daemon.line(retry.may_start()).await {
            Ok(Some(line)) => {
                let facts =
                    timeout(facts::UNASKED_TIMEOUT, spawn_blocking(facts::first(&retry.call)));
                let facts = facts.await.ok().and_then(Result::ok).unwrap_or_default();
                let call = retry.submit(clock::mono());
                let left = retry.reply_by() - clock::mono();
                let submission = timeout(left, daemon.submit(line, call, facts)).await;
                let mut submission = submission.map_err(|_| explain(GaveUp::Silent))?;
                match follow(&mut submission, &mut retry, exchange, waiting)
                    .await
                    .map_err(explain)?
                {
                    // Approved elsewhere, while the client sat on a form that it never returned.
                    Some(Response::Allow { .. })
                        if exchange.is_some_and(|it| it.id().is_none()) =>
                    {
                        return Err("the client no longer waits for this call".into());
                    }
                    Some(response) => {
                        submission.is_taken = true;
                        return Ok(response);
                    }
                    None => {}
                }
            }
            Err(error) if !retry.was_held() => return Err(format!("{error:#}")),
            Ok(None) | Err(_) => retry.on_absent(clock::mono()).map_err(explain)?,
        }
        sleep(RECONNECT_INTERVAL).await;
    }
}

/// Follows the call with one daemon, and shows the form when asked to. `None` if that daemon goes.
async fn follow(
    submission: &mut Submission,
    retry: &mut Retry,
    exchange: Option<&Arc<Exchange>>,
    waiting: &Waiting,
) -> Result<Option<Response>, GaveUp> {
    let mut has_asked = false;
    loop {
        let next = timeout(retry.reply_by() - clock::mono(), submission.next());
        let held = match next.await.map_err(|_| GaveUp::Silent)? {
            Update::Decided(response) => return Ok(Some(response)),
            Update::Held(held) => held,
            Update::Lost { stopped } => return retry.on_lost(stopped).map(|()| None),
            Update::Sent | Update::Checked(_) => return retry.on_lost(false).map(|()| None),
        };
        retry.on_held(clock::mono(), &held);
        waiting.send_replace(Some((held.id, Instant::now() + held.expires_in)));
        if let (Some(exchange), Channel::Elicitation, false) = (exchange, held.asking, has_asked) {
            has_asked = true;
            let verdict = tokio::select! {
                verdict = form::show(exchange, &retry.call, &held) => verdict,
                // A stateless client's form cannot be taken back, and the result has no way to the
                // client until the form is closed.
                () = submission.ended(), if exchange.identity.era == Era::Handshake => continue,
            };
            if verdict.is_none() {
                retry.call.offers.clear();
            }
            submission.elicited(verdict).await;
        }
    }
}
