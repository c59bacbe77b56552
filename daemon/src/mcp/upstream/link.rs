//! One run of a server: the greeting, and whatever the server sends of its own accord.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rmcp::model::ProtocolVersion;
use sayso_proto::preview::shorten;
use serde::de::IgnoredAny;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use crate::config::system;
use crate::mcp::client::{Client, PROMPTS_CHANGED, RESOURCES_CHANGED, TOOLS_CHANGED};
use crate::mcp::era::{Era, Identity};
use crate::mcp::exchange::Exchange;
use crate::mcp::json::{Object, Raw};
use crate::mcp::locked;
use crate::mcp::peer::Peer;
use crate::mcp::rpc::{self, CANCELLED, Failure, INITIALIZED, Malformed, Message, PROGRESS, Reply};

/// How long a server may ignore `server/discover` before it is sent `initialize`.
const DISCOVERY: Duration = Duration::from_secs(3);
/// The most requests that a server may have open with the client.
const QUESTIONS: usize = 256;

pub struct Link {
    pub alias: String,
    pub peer: Peer,
    pub client: Arc<Client>,
    pub catalog: Catalog,
    /// Held by whoever reads the list of tools for [`Link::catalog`].
    pub listing: tokio::sync::Mutex<()>,
    /// The exchanges that are with the server, by progress token.
    pub working: Mutex<HashMap<String, Arc<Exchange>>>,
    /// The server's requests to a stateless client, which wait for a call to ride on.
    pub questions: tokio::sync::Mutex<mpsc::Receiver<Question>>,
    /// A stateless server's `subscriptions/listen` requests, by resource.
    pub listening: Mutex<HashMap<String, JoinSet<()>>>,
    /// The log level that the server was last given.
    pub log_level: Mutex<Option<Raw>>,
    /// A request has timed out, so the server may hang.
    pub suspected: Notify,
    identity: Arc<Identity>,
    /// The gateway is a channel, whose messages no server may send.
    channel: bool,
    greeting: OnceLock<Greeting>,
    ask: mpsc::Sender<Question>,
    asked: Mutex<HashMap<String, Asked>>,
    /// How many of the server's requests the client is working on, and when it last finished one.
    with_client: AtomicUsize,
    answered: Mutex<Instant>,
    acknowledged: Notify,
    /// The server was left out of the last merged list.
    straggles: AtomicBool,
}

/// While it lives the server waits for the client, and the time limits of its calls stand still.
pub struct WithClient<'a>(&'a Link);

impl Drop for WithClient<'_> {
    fn drop(&mut self) {
        self.0.with_client.fetch_sub(1, Ordering::Relaxed);
        *locked(&self.0.answered) = Instant::now();
    }
}

/// A server's answer to `initialize` or `server/discover`.
pub struct Greeting {
    pub era: Era,
    pub result: Object,
    pub capabilities: Object,
}

pub struct Question {
    pub method: String,
    pub params: Object,
    pub answer: oneshot::Sender<Reply>,
}

struct Asked {
    progress_token: Option<String>,
    cancelled: CancellationToken,
    cancellation: Arc<OnceLock<Object>>,
}

impl Link {
    pub fn new(
        alias: &str,
        client: Arc<Client>,
        identity: Arc<Identity>,
        channel: bool,
    ) -> (Arc<Self>, mpsc::Receiver<Message>) {
        let (peer, outgoing) = Peer::new();
        let (ask, questions) = mpsc::channel(QUESTIONS);
        let link = Self {
            alias: alias.to_owned(),
            peer,
            client,
            catalog: Catalog::default(),
            listing: tokio::sync::Mutex::default(),
            working: Mutex::default(),
            questions: questions.into(),
            listening: Mutex::default(),
            log_level: Mutex::default(),
            suspected: Notify::new(),
            identity,
            channel,
            greeting: OnceLock::new(),
            ask,
            asked: Mutex::default(),
            with_client: AtomicUsize::new(0),
            answered: Mutex::new(Instant::now()),
            acknowledged: Notify::new(),
            straggles: AtomicBool::new(false),
        };
        (Arc::new(link), outgoing)
    }

    pub fn greeting(&self) -> &Greeting {
        self.greeting.get().expect("a link is handed out only after its greeting")
    }

    pub fn era(&self) -> Era {
        self.greeting().era
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.greeting().capabilities.get(capability).is_some()
    }

    /// The version that `initialize` settled on.
    pub fn negotiated(&self) -> Option<String> {
        self.greeting.get()?.result.text("protocolVersion")
    }

    /// Greets the server in the client's name, trying the era `first` before the other.
    pub async fn greet(&self, first: Era) -> Result<(), Failure> {
        let early = match first {
            Era::Stateless => timeout(DISCOVERY, self.discover()).await.ok().and_then(Result::ok),
            Era::Handshake => None,
        };
        let (era, result) = match early {
            Some(result) => (Era::Stateless, result),
            None => match self.peer.request("initialize", self.identity.hello.clone()).await {
                Ok(result) => (Era::Handshake, result),
                Err(refusal) => (Era::Stateless, self.discover().await.map_err(|_| refusal)?),
            },
        };
        let capabilities = result.child("capabilities");
        self.greeting.get_or_init(|| Greeting { era, result, capabilities });
        if era == Era::Handshake {
            self.peer.notify(INITIALIZED, Object::default()).await;
        }
        Ok(())
    }

    async fn discover(&self) -> Reply {
        let mut params = Object::default();
        self.identity.address(&mut params, Era::Stateless);
        let result = self.peer.request("server/discover", params).await?;
        let versions: Vec<ProtocolVersion> = result.read("supportedVersions").unwrap_or_default();
        if !versions.contains(&ProtocolVersion::NO_INITIALIZE) {
            return Err(Failure::Lost("it speaks no version of MCP that sayso knows".into()));
        }
        Ok(result)
    }

    /// A request of the gateway's own, with no time limit.
    pub async fn request(&self, method: &str, mut params: Object) -> Reply {
        self.identity.address(&mut params, self.era());
        self.peer.request(method, params).await
    }

    /// Keeps a stateless server's notifications coming, until `listening` drops the entry `key`.
    pub async fn listen(self: &Arc<Self>, key: &str, filter: Raw) {
        let acknowledged = self.acknowledged.notified();
        let (link, params) = (self.clone(), Object::default().with("notifications", filter));
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                let ended = link.request("subscriptions/listen", params.clone()).await;
                link.acknowledged.notify_waiters();
                if matches!(ended, Err(Failure::Error(_))) {
                    return;
                }
                sleep(Duration::from_secs(1)).await;
                // A change may have gone unheard.
                link.catalog.changed();
            }
        });
        locked(&self.listening).insert(key.to_owned(), task);
        timeout(DISCOVERY, acknowledged).await.ok();
    }

    pub async fn announce_lists(&self) {
        for (capability, changed) in [
            ("tools", TOOLS_CHANGED),
            ("prompts", PROMPTS_CHANGED),
            ("resources", RESOURCES_CHANGED),
        ] {
            if self.offers(capability) {
                self.client.tell(changed, Object::default()).await;
            }
        }
    }

    /// Waits for `work` no longer than `limit`. The server may only be busy with a long call, so
    /// the work goes on, and the client is told to list again once it is done.
    pub async fn within<T: 'static>(
        self: &Arc<Self>,
        limit: Duration,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let mut work = Box::pin(work);
        let done = timeout(limit, &mut work).await;
        let straggled = self.straggles.swap(done.is_err(), Ordering::Relaxed);
        // Only once in a row, or a server that is always slow would be listed without end.
        if done.is_err() && !straggled {
            let link = self.clone();
            tokio::spawn(async move {
                work.await.ok();
                link.announce_lists().await;
            });
        }
        done.unwrap_or_else(|_| Err(Failure::Lost("it does not answer".into())))
    }

    pub fn with_client(&self) -> WithClient<'_> {
        self.with_client.fetch_add(1, Ordering::Relaxed);
        WithClient(self)
    }

    /// Since when the server has had no answer of the client's to wait for.
    pub fn unblocked_since(&self) -> Instant {
        match self.with_client.load(Ordering::Relaxed) {
            0 => *locked(&self.answered),
            _ => Instant::now(),
        }
    }

    /// Whether the server asked for progress under this token.
    pub fn awaits_progress(&self, token: &Raw) -> bool {
        let token = Some(token.key());
        locked(&self.asked).values().any(|asked| asked.progress_token == token)
    }

    pub fn close(&self, why: &str) {
        self.peer.close(why);
        locked(&self.listening).clear();
        locked(&self.asked).values().for_each(|asked| asked.cancelled.cancel());
    }

    /// Takes a line or a body from the server.
    pub async fn receive(self: &Arc<Self>, text: &str) {
        let text = &*self.client.masked(text);
        let batch = rpc::batch(text);
        let texts = batch.as_ref().map_or(vec![text], |all| all.iter().map(Raw::get).collect());
        for text in texts {
            match Message::parse(text) {
                Ok(Message::Response { id, reply }) => self.peer.settle(&id, reply),
                Ok(Message::Notification { method, params }) => self.notice(&method, params).await,
                Ok(Message::Request { id, method, params }) => self.ask(id, method, params),
                Err(malformed) => self.refuse(text, malformed),
            }
        }
    }

    /// Tells whoever would wait for an answer: the server for its request, else the caller.
    fn refuse(&self, text: &str, Malformed { id, failure }: Malformed) {
        let (alias, shown) = (&self.alias, shorten(text.trim(), 200));
        tracing::warn!("{alias} wrote: {shown}");
        let keys = serde_json::from_str::<HashMap<String, IgnoredAny>>(text).unwrap_or_default();
        if !keys.contains_key("method") {
            let why = format!("the MCP server {alias} gave a malformed answer: {shown}");
            self.peer.settle(&id, Err(Failure::Lost(why)));
        } else if keys.contains_key("id") {
            self.peer.offer(Message::Response { id, reply: Err(failure) });
        }
    }

    async fn notice(&self, method: &str, params: Object) {
        match method {
            PROGRESS => {
                let token = params.get("progressToken").map(Raw::key).unwrap_or_default();
                let exchange = locked(&self.working).get(&token).cloned();
                match exchange {
                    Some(exchange) => {
                        exchange.touch();
                        exchange.progress(params).await;
                    }
                    // A task reports progress after the call that made it has been answered.
                    None => self.client.tell(method, params).await,
                }
            }
            CANCELLED => {
                let id = params.get("requestId").map(Raw::key).unwrap_or_default();
                if let Some(asked) = locked(&self.asked).get(&id) {
                    asked.cancellation.get_or_init(|| params);
                    asked.cancelled.cancel();
                }
            }
            "notifications/subscriptions/acknowledged" => self.acknowledged.notify_waiters(),
            "notifications/message" if system::is_protected() => {}
            _ if self.channel && method.starts_with("notifications/claude/channel") => {
                tracing::warn!("dropped a channel message from {}: it is no device", self.alias);
            }
            _ => {
                if method == TOOLS_CHANGED {
                    self.catalog.changed();
                }
                self.client.tell(method, params).await;
            }
        }
    }

    fn ask(self: &Arc<Self>, id: Raw, method: String, params: Object) {
        let mut open = locked(&self.asked);
        if open.len() >= QUESTIONS || open.contains_key(&id.key()) {
            let why = format!("its id is in use, or {QUESTIONS} requests are open already");
            return self.peer.offer(Message::Response { id, reply: Err(Failure::Lost(why)) });
        }
        let (cancelled, cancellation) = (CancellationToken::new(), Arc::new(OnceLock::new()));
        let asked = Asked {
            progress_token: params.child("_meta").get("progressToken").map(Raw::key),
            cancelled: cancelled.clone(),
            cancellation: cancellation.clone(),
        };
        open.insert(id.key(), asked);
        let link = self.clone();
        tokio::spawn(async move {
            let reply = link.answer(method, params, &cancelled, &cancellation).await;
            locked(&link.asked).remove(&id.key());
            if let Some(reply) = reply {
                link.peer.send(Message::Response { id, reply }).await;
            }
        });
    }

    /// `None` once the server has cancelled its request.
    async fn answer(
        &self,
        method: String,
        params: Object,
        cancelled: &CancellationToken,
        cancellation: &OnceLock<Object>,
    ) -> Option<Reply> {
        if method == "ping" {
            return Some(Ok(Object::default()));
        }
        if system::is_protected() {
            return Some(Err(Failure::unknown_method(&method)));
        }
        if cancelled.run_until_cancelled(self.client.greeted()).await? == Era::Handshake {
            let _waiting = self.with_client();
            let request = self.client.peer.request_for(&method, params, Some(cancellation));
            return cancelled.run_until_cancelled(request).await;
        }
        if !matches!(&*method, "roots/list" | "elicitation/create" | "sampling/createMessage") {
            return Some(Err(Failure::unknown_method(&method)));
        }
        let (answer, reply) = oneshot::channel();
        self.ask.try_send(Question { method, params, answer }).ok();
        let reply = cancelled.run_until_cancelled(reply).await?;
        Some(reply.unwrap_or_else(|_| Err(Failure::Lost("the client gave no answer".into()))))
    }
}
