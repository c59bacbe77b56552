//! A server behind the gateway, kept running.
//!
//! A call is never sent twice: when a server dies, the calls that it had fail, and the next ones
//! wait for its next run.

mod catalog;
mod http;
mod link;
mod lists;
mod relay;
mod stdio;
mod subscriptions;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use humantime::format_duration;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::catalog::Tool;
pub use self::link::Link;
pub use self::lists::prefixed;
pub use self::subscriptions::uri_params;
use super::client::Client;
use super::era::{Era, Identity};
use super::json::Object;
use super::launcher;
use super::rpc::{Failure, Message, Reply};
use crate::config::servers::{ServerConfig, Transport};
use crate::config::system;

/// How long a server that let a request time out has to show that it is alive.
const PROBE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// How much of a pause even a waiting call sits out.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Upstream {
    pub alias: String,
    /// The client was greeted without this server's instructions.
    pub missed_greeting: AtomicBool,
    server: ServerConfig,
    state: watch::Sender<State>,
    /// A call waits, so a pause between two runs should end.
    wanted: Notify,
    /// How many subscribers each resource has. A new run is subscribed to them again.
    subscribed: Mutex<HashMap<String, usize>>,
}

#[derive(Clone)]
enum State {
    /// Since when.
    Starting(Instant),
    Ready(Arc<Link>),
    /// The last start failed. It is tried again in the background.
    Failed(String),
}

enum Wire {
    Stdio(stdio::Process),
    Launched(tokio::net::UnixStream),
    Http(Arc<http::Session>),
}

impl Upstream {
    pub fn new(alias: String, server: ServerConfig) -> Self {
        let state = watch::Sender::new(State::Starting(Instant::now()));
        Self {
            alias,
            missed_greeting: AtomicBool::new(false),
            server,
            state,
            wanted: Notify::new(),
            subscribed: Mutex::default(),
        }
    }

    /// Runs the server again and again, until `stop`.
    pub async fn supervise(
        self: Arc<Self>,
        client: Arc<Client>,
        identity: Arc<Identity>,
        channel: bool,
        stop: CancellationToken,
    ) {
        let (mut first, mut pause, mut logged) = (identity.era, FIRST_PAUSE, String::new());
        while !stop.is_cancelled() {
            let (link, outgoing) =
                Link::new(&self.alias, client.clone(), identity.clone(), channel);
            let (started, mut served) = (Instant::now(), false);
            let mut wire = Wire::open(&self.server.transport, &link);
            let (why, by_itself) = match &mut wire {
                Ok(wire) => tokio::select! {
                    why = wire.carry(outgoing, &link) => (why, true),
                    why = self.serve(&link, first, &mut served) => (why, false),
                    () = stop.cancelled() => ("was stopped with the gateway".into(), false),
                },
                Err(error) => (format!("could not be started: {error:#}"), false),
            };
            let mut why = format!("the MCP server {} {why}", self.alias);
            // Some servers exit when they are greeted in the other era's way.
            let try_other_era = !served && by_itself && first == identity.era;
            if served {
                why += ". sayso starts it again; a call that it had may or may not have run";
                self.state.send_replace(State::Starting(Instant::now()));
            } else if try_other_era {
                first = first.other();
            } else {
                first = identity.era;
                self.state.send_replace(State::Failed(why.clone()));
            }
            link.close(&why);
            if let Ok(wire) = wire {
                wire.close().await;
            }
            if try_other_era || stop.is_cancelled() {
                continue;
            }
            if served || why != logged {
                tracing::warn!("{why}");
                logged = why;
            }
            if served && started.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            // A client that lists anew after each restart must not drive a crash loop.
            let least = pause.min(LEAST_PAUSE);
            stop.run_until_cancelled(async {
                sleep(least).await;
                timeout(pause - least, self.wanted.notified()).await.ok();
            })
            .await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Brings a run into service and watches over it. Returns why it must end.
    async fn serve(&self, link: &Arc<Link>, first: Era, served: &mut bool) -> String {
        let limit = self.server.startup_timeout;
        match timeout(limit, self.prepare(link, first)).await {
            Ok(Ok(())) => *served = true,
            Ok(Err(failure)) => return format!("could not be greeted: {failure}"),
            Err(_) => return format!("did not start within {}", format_duration(limit)),
        }
        self.state.send_replace(State::Ready(link.clone()));
        link.announce_lists().await;
        loop {
            link.suspected.notified().await;
            let method = if link.era() == Era::Handshake { "ping" } else { "server/discover" };
            let probe = timeout(PROBE, link.request(method, Object::default())).await;
            if matches!(probe, Err(_) | Ok(Err(Failure::Lost(_)))) {
                return "hangs".into();
            }
            self.state.send_replace(State::Ready(link.clone()));
        }
    }

    async fn prepare(&self, link: &Arc<Link>, first: Era) -> Result<(), Failure> {
        link.greet(first).await?;
        self.renew_subscriptions(link).await;
        Ok(())
    }

    /// The current run, if it is in service.
    pub fn ready(&self) -> Option<Arc<Link>> {
        match &*self.state.borrow() {
            State::Ready(link) => Some(link.clone()),
            State::Starting(_) | State::Failed(_) => None,
        }
    }

    /// Waits out a start that is under way, and does not wait for a server that has failed.
    async fn started(&self) -> Result<Arc<Link>, Failure> {
        let mut state = self.state.subscribe();
        loop {
            match &*state.borrow_and_update() {
                State::Ready(link) => return Ok(link.clone()),
                State::Failed(why) => return Err(Failure::Lost(why.clone())),
                State::Starting(_) => self.wanted.notify_one(),
            }
            state.changed().await.ok();
        }
    }

    /// As [`Upstream::started`], but gives up once the start has taken `limit`.
    pub async fn started_by(&self, limit: Duration) -> Option<Arc<Link>> {
        let since = match *self.state.borrow() {
            State::Starting(since) => since,
            State::Ready(_) | State::Failed(_) => Instant::now(),
        };
        timeout_at(since + limit, self.started()).await.ok()?.ok()
    }

    /// As [`Upstream::started`], but a server that has failed gets one more try.
    pub async fn link(&self) -> Result<Arc<Link>, Failure> {
        let mut state = self.state.subscribe();
        if matches!(*state.borrow_and_update(), State::Failed(_)) {
            self.wanted.notify_one();
            state.changed().await.ok();
        }
        self.started().await
    }

    /// Also makes new requests wait until the server has shown that it is alive.
    fn timed_out(&self, link: &Arc<Link>) -> Failure {
        if self.ready().is_some_and(|current| Arc::ptr_eq(&current, link)) {
            self.state.send_replace(State::Starting(Instant::now()));
            link.suspected.notify_one();
        }
        Failure::Lost(format!(
            "the MCP server {} timed out: it gave no answer and no progress for {}. The request \
             was cancelled, and may or may not have run. Raise the server's `timeout` if it needs \
             longer",
            self.alias,
            format_duration(self.server.timeout)
        ))
    }

    async fn request(&self, link: &Arc<Link>, method: &str, params: Object) -> Reply {
        let reply = timeout(self.server.timeout, link.request(method, params)).await;
        reply.unwrap_or_else(|_| Err(self.timed_out(link)))
    }
}

impl Wire {
    fn open(transport: &Transport, link: &Arc<Link>) -> anyhow::Result<Self> {
        Ok(match transport {
            Transport::Stdio(program) if system::is_protected() => {
                let socket = launcher::launch(&link.alias, program)?;
                socket.set_nonblocking(true)?;
                Self::Launched(tokio::net::UnixStream::from_std(socket)?)
            }
            Transport::Stdio(program) => Self::Stdio(stdio::Process::spawn(program)?),
            Transport::Http(endpoint) => Self::Http(http::Session::new(endpoint, link.clone())?),
        })
    }

    /// Carries messages both ways, and returns what became of the server.
    async fn carry(&mut self, outgoing: mpsc::Receiver<Message>, link: &Arc<Link>) -> String {
        match self {
            Self::Stdio(process) => process.carry(outgoing, link).await,
            Self::Launched(socket) => stdio::carry_launched(socket, outgoing, link).await,
            Self::Http(session) => session.carry(outgoing).await,
        }
    }

    async fn close(self) {
        match self {
            Self::Stdio(process) => process.close().await,
            Self::Launched(socket) => drop(socket),
            Self::Http(session) => session.close().await,
        }
    }
}
