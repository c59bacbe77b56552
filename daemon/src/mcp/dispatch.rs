//! Takes each message from the client to whatever handles it. Every request has a task of its own,
//! so one that is held delays no other.

use std::sync::Arc;

use rmcp::model::ProtocolVersion;

use super::channel::{self, PERMISSION_REQUEST};
use super::era::{self, Era, Identity, LOG_LEVEL};
use super::exchange::Exchange;
use super::gateway::{Gateway, REQUESTS};
use super::json::{Object, Raw, reads_as};
use super::rpc::{self, CANCELLED, Failure, INITIALIZED, Malformed, Message, PROGRESS, Reply};
use super::upstream::{Link, Upstream};
use super::{consent, locked};
use crate::config::system;

impl Gateway {
    pub async fn receive(self: &Arc<Self>, text: &str) {
        if let Some(batch) = rpc::batch(text) {
            let why = "send each message on its own line, not in a batch";
            let refusals = batch.iter().map(|member| Malformed::invalid(member.get(), why));
            let addressed: Vec<_> =
                refusals.filter(|it| it.id.get() != "null").take(REQUESTS).collect();
            if addressed.is_empty() {
                self.refuse(Malformed::invalid("", why)).await;
            }
            for refusal in addressed {
                self.refuse(refusal).await;
            }
            return;
        }
        match Message::parse(text) {
            Ok(Message::Request { id, method, params }) => {
                if let Err(failure) = self.begin(&id, method, params) {
                    self.refuse(Malformed { id, failure }).await;
                }
            }
            Ok(Message::Notification { method, params }) => self.notice(&method, params),
            Ok(Message::Response { id, reply }) => self.client.peer.settle(&id, reply),
            Err(malformed) => self.refuse(malformed).await,
        }
    }

    pub async fn refuse(&self, Malformed { id, failure }: Malformed) {
        self.client.peer.send(Message::Response { id, reply: Err(failure) }).await;
    }

    fn begin(self: &Arc<Self>, id: &Raw, method: String, params: Object) -> Result<(), Failure> {
        if locked(&self.exchanges.running).contains_key(&id.key()) {
            return Err(Failure::invalid_request("another open request has this id"));
        }
        let meta = params.child("_meta");
        let identity = self.identify(&method, &params, &meta)?;
        let resumes = era::has_rounds(&method) && params.get("requestState").is_some();
        if resumes && Exchange::resume(&self.exchanges, id, &method, &params) {
            return Ok(());
        }
        let Ok(permit) = self.requests.clone().try_acquire_owned() else {
            return Err(Failure::Lost(format!("past the limit of {REQUESTS} open requests")));
        };
        let exchange = Exchange::open(
            (self.exchanges.clone(), self.client.clone()),
            identity,
            id.clone(),
            method,
            params,
            meta,
        );
        let gateway = self.clone();
        tokio::spawn(async move {
            let _permit = permit;
            tokio::select! {
                // A call that is approved and cancelled at once must not run.
                biased;
                () = exchange.cancelled.cancelled() => {}
                reply = gateway.handle(&exchange) => exchange.respond(reply).await,
            }
        });
        Ok(())
    }

    fn identify(
        self: &Arc<Self>,
        method: &str,
        params: &Object,
        meta: &Object,
    ) -> Result<Arc<Identity>, Failure> {
        // Claude Code does not register a channel that speaks the stateless era.
        let newest = match self.channel {
            Some(_) if method == "server/discover" => return Err(Failure::unknown_method(method)),
            Some(_) => ProtocolVersion::LATEST_WITH_INITIALIZE,
            None => ProtocolVersion::NO_INITIALIZE,
        };
        let identity = if method == "initialize" {
            let identity = Arc::new(Identity::from_initialize(params.clone()));
            *locked(&self.introduced) = identity.clone();
            identity
        } else if let Some(identity) = Identity::from_meta(meta, &newest)? {
            if let Some(level) = meta.get(LOG_LEVEL).filter(|_| !system::is_protected()) {
                *locked(&self.client.log_level) = Some(level.clone());
            }
            Arc::new(identity)
        } else if method == "server/discover" {
            let version = era::VERSION;
            return Err(Failure::invalid_params(format!("_meta needs {version}, set to {newest}")));
        } else {
            locked(&self.introduced).clone()
        };
        if method != "ping" {
            self.origin(&identity);
        }
        if !matches!(method, "initialize" | "server/discover" | "ping") {
            self.client.settle_on(identity.era);
        }
        Ok(identity)
    }

    async fn handle(self: &Arc<Self>, exchange: &Arc<Exchange>) -> Reply {
        let method = exchange.method.as_str();
        if era::has_rounds(method) && exchange.params.get("requestState").is_some() {
            let why = "this requestState is unknown, spent or expired, or is for another call: \
                       call again without it";
            return match method {
                "tools/call" => Ok(consent::denial(why)),
                _ => Err(Failure::invalid_params(why)),
            };
        }
        match method {
            "tools/call" => self.call_tool(exchange).await,
            "tools/list" => self.list_tools(exchange).await,
            "initialize" | "server/discover" => Ok(self.greet(exchange).await),
            "ping" => Ok(Object::default()),
            "logging/setLevel" => self.set_log_level(&exchange.params).await,
            "subscriptions/listen" => self.listen(exchange).await,
            _ if reads_as(method, "tools/call") => Err(Failure::unknown_method(method)),
            _ => self.pass_on(exchange).await,
        }
    }

    fn notice(self: &Arc<Self>, method: &str, params: Object) {
        match method {
            CANCELLED => {
                let id = params.get("requestId").map(Raw::key).unwrap_or_default();
                let exchange = locked(&self.exchanges.running).get(&id).cloned();
                if let Some(exchange) = exchange {
                    exchange.end_leg();
                    if !system::is_protected() {
                        exchange.cancellation.get_or_init(|| params);
                    }
                    exchange.cancelled.cancel();
                }
            }
            INITIALIZED => self.client.settle_on(Era::Handshake),
            PERMISSION_REQUEST if self.channel.is_some() => {
                let (gateway, identity) = (self.clone(), locked(&self.introduced).clone());
                // Past the limit the prompt stays in the terminal alone.
                if let Ok(permit) = self.requests.clone().try_acquire_owned() {
                    tokio::spawn(async move {
                        let origin = gateway.origin(&identity);
                        channel::relay_permission(
                            &gateway.daemon,
                            &gateway.client,
                            origin,
                            &params,
                        )
                        .await;
                        drop(permit);
                    });
                }
            }
            // Anything else without an id could be a call that some server would run.
            _ if !method.starts_with("notifications/") || system::is_protected() => {}
            _ => {
                let token = if method == PROGRESS { params.get("progressToken") } else { None };
                for link in self.upstreams.iter().filter_map(|upstream| upstream.ready()) {
                    let removed = link.era() == Era::Stateless
                        && method == "notifications/roots/list_changed";
                    if !removed && token.is_none_or(|token| link.awaits_progress(token)) {
                        link.peer.offer(Message::notification(method, params.clone()));
                    }
                }
            }
        }
    }

    async fn set_log_level(&self, params: &Object) -> Reply {
        // A server's debugging lines can hold anything.
        if system::is_protected() {
            return Ok(Object::default());
        }
        *locked(&self.client.log_level) = params.get("level").cloned();
        let set = |upstream: Arc<Upstream>, link: Arc<Link>| {
            let params = params.clone();
            async move {
                match link.era() {
                    Era::Handshake => upstream.set_log_level(&link, params).await,
                    Era::Stateless => Ok(Object::default()),
                }
            }
        };
        if let Some(upstream) = self.only() {
            return set(upstream.clone(), upstream.link().await?).await;
        }
        self.gather("logging", set).await;
        Ok(Object::default())
    }
}
