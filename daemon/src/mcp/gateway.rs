//! What one client's requests share: its servers, the daemon and the channel.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::rpc::{Failure, Message};
use super::upstream::{Link, Upstream};
use super::{Options, Role, Surroundings, locked};
use super::{channel::Channel, client::Client, consent::Origin, daemon::Daemon};
use super::{era::Identity, exchange::Exchanges, json::Object, owners::Owners, peer::Peer};

/// The most requests at once: more than the daemon holds, so that allowed ones still pass.
pub const REQUESTS: usize = 16_384;

/// How long one of several servers may keep a greeting or a list waiting.
pub const SLOW_SERVER_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Gateway {
    pub client: Arc<Client>,
    pub upstreams: Vec<Arc<Upstream>>,
    pub daemon: Daemon,
    pub channel: Option<Channel>,
    pub owners: Owners,
    pub exchanges: Arc<Exchanges>,
    /// The tools that this client was last sent with the flag that forces its prompt.
    pub flagged: Mutex<HashSet<String>>,
    role: Role,
    client_timeout: Option<Duration>,
    surroundings: Surroundings,
    /// Set by the first request, which also starts the servers.
    origin: OnceLock<Origin>,
    /// The client, as `initialize` introduced it.
    pub introduced: Mutex<Arc<Identity>>,
    pub requests: Arc<Semaphore>,
    background: Mutex<JoinSet<()>>,
    stop: CancellationToken,
}

impl Gateway {
    pub fn new(options: Options) -> (Arc<Self>, mpsc::Receiver<Message>) {
        let (peer, outgoing) = Peer::new();
        let upstreams = options.servers.into_iter();
        let gateway = Self {
            client: Arc::new(Client::new(peer, options.secrets)),
            upstreams: upstreams
                .map(|(alias, server)| Arc::new(Upstream::new(alias.to_string(), server)))
                .collect(),
            daemon: Daemon::new(options.home),
            channel: (options.role == Role::Channel).then(Channel::default),
            owners: Owners::default(),
            exchanges: Arc::default(),
            flagged: Mutex::default(),
            role: options.role,
            client_timeout: options.client_timeout,
            surroundings: options.surroundings,
            origin: OnceLock::new(),
            introduced: Mutex::new(Arc::new(Identity::from_initialize(Object::default()))),
            requests: Arc::new(Semaphore::new(REQUESTS)),
            background: Mutex::default(),
            stop: CancellationToken::new(),
        };
        (Arc::new(gateway), outgoing)
    }

    /// The server, if there is exactly one. Its names and its pages then stay as they are.
    pub fn only(&self) -> Option<&Arc<Upstream>> {
        if let [only] = &self.upstreams[..] { Some(only) } else { None }
    }

    /// Where the client's calls come from. The first use starts the servers in the client's name.
    pub fn origin(self: &Arc<Self>, identity: &Arc<Identity>) -> &Origin {
        self.origin.get_or_init(|| {
            let origin =
                Origin::new(identity, self.role, self.client_timeout, self.surroundings.clone());
            let mut background = locked(&self.background);
            for upstream in &self.upstreams {
                let (client, stop) = (self.client.clone(), self.stop.clone());
                let channel = self.channel.is_some();
                background.spawn(upstream.clone().supervise(
                    client,
                    identity.clone(),
                    channel,
                    stop,
                ));
            }
            if self.channel.is_some() {
                let (gateway, origin) = (self.clone(), origin.clone());
                background.spawn(async move {
                    let Self { channel: Some(channel), daemon, client, stop, .. } = &*gateway
                    else {
                        return;
                    };
                    stop.run_until_cancelled(channel.keep_session(daemon, client, &origin)).await;
                });
            }
            origin
        })
    }

    pub fn known_origin(&self) -> Option<&Origin> {
        self.origin.get()
    }

    /// Returns when every request has been answered.
    pub async fn drained(&self) {
        self.requests.acquire_many(REQUESTS as u32).await.ok();
    }

    pub async fn stop(&self) {
        self.client.gone.cancel();
        self.stop.cancel();
        let background = std::mem::take(&mut *locked(&self.background));
        background.join_all().await;
    }

    /// What `act` gives for each server that offers `capability`. One that fails or straggles is
    /// left out, and announces a change of its lists when it is back.
    pub async fn gather<T: 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        capability: &str,
        act: impl Fn(Arc<Upstream>, Arc<Link>) -> F,
    ) -> Vec<(Arc<Upstream>, T)> {
        let each = self.upstreams.iter().map(async |upstream| {
            let link = upstream
                .started_by(SLOW_SERVER_TIMEOUT)
                .await
                .filter(|it| it.offers(capability))?;
            let done = link.within(SLOW_SERVER_TIMEOUT, act(upstream.clone(), link.clone())).await;
            let left_out = |failure: &Failure| {
                tracing::warn!("{} is left out of {capability}: {failure}", upstream.alias);
            };
            Some((upstream.clone(), done.inspect_err(left_out).ok()?))
        });
        join_all(each).await.into_iter().flatten().collect()
    }
}
