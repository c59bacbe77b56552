//! Which server a request other than a tool call belongs to.
//!
//! With several servers, tools and prompts are named `ALIAS__NAME`. A resource keeps its URI, which
//! also appears inside results, so the gateway remembers who listed it.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::join_all;
use rmcp::model::{ErrorCode, SubscriptionFilter};
use sayso_proto::preview::shorten;

use super::era::SUBSCRIPTION;
use super::exchange::Exchange;
use super::gateway::Gateway;
use super::json::{Object, Raw};
use super::locked;
use super::rpc::{Failure, Reply};
use super::upstream::{Upstream, prefixed, uri_params};
use crate::config::{servers::SEPARATOR, system};

/// A list that is merged: its method, the capability that it needs, and the key of its entries.
type List = (&'static str, &'static str, &'static str);

const PROMPTS: List = ("prompts/list", "prompts", "prompts");
const RESOURCES: List = ("resources/list", "resources", "resources");
const TEMPLATES: List = ("resources/templates/list", "resources", "resourceTemplates");
const TASK_LIST: List = ("tasks/list", "tasks", "tasks");

impl Gateway {
    /// The server and the name that `ALIAS__NAME` stands for.
    pub fn split<'a>(&self, name: &'a str) -> Option<(&Arc<Upstream>, &'a str)> {
        let (alias, name) = name.split_once(SEPARATOR)?;
        Some((self.upstreams.iter().find(|upstream| upstream.alias == alias)?, name))
    }

    pub async fn pass_on(&self, exchange: &Arc<Exchange>) -> Reply {
        let (method, mut params) = (exchange.method.as_str(), exchange.params.clone());
        let list = [PROMPTS, RESOURCES, TEMPLATES, TASK_LIST].into_iter().find(|it| it.0 == method);
        // A server may show the tasks of all who share its secret.
        let only =
            self.only().filter(|_| !(system::is_protected() && method.starts_with("tasks/")));
        let upstream = match (method, only, list) {
            ("resources/subscribe", ..) => return self.subscribe(params).await.map(|it| it.1),
            ("resources/unsubscribe", ..) => return self.unsubscribe(params).await,
            (_, Some(upstream), _) => upstream.clone(),
            (_, None, Some(list)) => {
                return Ok(Object::default().with(list.2, Raw::array(self.merged(list).await)));
            }
            ("prompts/get", ..) => self.unprefix(&mut params)?,
            ("completion/complete", ..) if params.child("ref").get("uri").is_none() => {
                let mut prompt = params.child("ref");
                let upstream = self.unprefix(&mut prompt)?;
                params.set("ref", prompt);
                upstream
            }
            _ if method.starts_with("tasks/") => {
                let owner = self.owners.of_task(&params);
                owner.ok_or_else(|| Failure::invalid_params("no server has this task"))?
            }
            _ => {
                let uri = params.text("uri").or_else(|| params.child("ref").text("uri"));
                let uri = uri.ok_or_else(|| Failure::unknown_method(method))?;
                let (_, result) = self
                    .with_owner(&uri, |upstream| {
                        let params = params.clone();
                        async move { self.forward(&upstream, exchange, params).await }
                    })
                    .await?;
                return Ok(result);
            }
        };
        self.forward(&upstream, exchange, params).await
    }

    async fn forward(
        &self,
        upstream: &Upstream,
        exchange: &Arc<Exchange>,
        params: Object,
    ) -> Reply {
        self.judge(upstream, &exchange.method, &params).await?;
        upstream.forward(exchange, params).await
    }

    fn unprefix(&self, named: &mut Object) -> Result<Arc<Upstream>, Failure> {
        let name = named.text("name").unwrap_or_default();
        let unknown =
            || Failure::invalid_params(format!("Unknown prompt: {}", shorten(&name, 200)));
        let (upstream, name) = self.split(&name).ok_or_else(unknown)?;
        named.set("name", name);
        Ok(upstream.clone())
    }

    /// Every page of every server's list.
    async fn merged(&self, list @ (method, capability, key): List) -> Vec<Object> {
        let each = self.gather(capability, |upstream, link| async move {
            Ok(upstream.list(&link, method, key).await?.entries)
        });
        let (mut all, mut owners) = (Vec::new(), HashMap::new());
        for (upstream, entries) in each.await {
            for mut entry in entries {
                if let (PROMPTS, Some(name)) = (list, entry.text("name")) {
                    entry.set("name", prefixed(&upstream.alias, &name).as_str());
                }
                if let Some(uri) = entry.text("uri").or_else(|| entry.text("uriTemplate")) {
                    owners.entry(uri).or_insert_with(|| upstream.clone());
                }
                all.push(entry);
            }
        }
        match list {
            RESOURCES => *locked(&self.owners.resources) = owners,
            TEMPLATES => *locked(&self.owners.templates) = owners,
            TASK_LIST if system::is_protected() => {
                all.retain(|it| self.owners.of_task(it).is_some())
            }
            _ => {}
        }
        all
    }

    /// Does `act` at the server that has `uri`. If none has listed it, each is tried in turn.
    async fn with_owner<F: Future<Output = Reply>>(
        &self,
        uri: &str,
        act: impl Fn(Arc<Upstream>) -> F,
    ) -> Result<(Arc<Upstream>, Object), Failure> {
        let known = || self.only().cloned().or_else(|| self.owners.of(uri));
        if known().is_none() {
            join_all([self.merged(RESOURCES), self.merged(TEMPLATES)]).await;
        }
        let has_resources =
            |upstream: &&Arc<Upstream>| upstream.ready().is_some_and(|it| it.offers("resources"));
        let candidates = match known() {
            Some(owner) => vec![owner],
            None => self.upstreams.iter().filter(has_resources).cloned().collect(),
        };
        let missing = format!("no server has the resource {}", shorten(uri, 200));
        let mut last = Failure::new(ErrorCode::RESOURCE_NOT_FOUND, missing);
        for upstream in candidates {
            match act(upstream.clone()).await {
                Ok(result) => return Ok((upstream, result)),
                Err(failure) => last = failure,
            }
        }
        Err(last)
    }

    async fn subscribe(&self, params: Object) -> Result<(Arc<Upstream>, Object), Failure> {
        let (uri, params) = (&params.text("uri").unwrap_or_default(), &params);
        self.with_owner(uri, |upstream| async move {
            let params = if system::is_protected() { uri_params(uri) } else { params.clone() };
            self.judge(&upstream, "resources/subscribe", &params).await?;
            upstream.subscribe(params).await
        })
        .await
    }

    async fn unsubscribe(&self, params: Object) -> Reply {
        let uri = params.text("uri").unwrap_or_default();
        let params = if system::is_protected() { uri_params(&uri) } else { params };
        match self.only().or(self.upstreams.iter().find(|upstream| upstream.is_subscribed(&uri))) {
            Some(upstream) => upstream.unsubscribe(params).await,
            None => Ok(Object::default()),
        }
    }

    /// Serves `subscriptions/listen`, which stays open until the client cancels it.
    pub async fn listen(&self, exchange: &Exchange) -> Reply {
        let (Some(mut filter), Some(id)) =
            (exchange.params.read::<SubscriptionFilter>("notifications"), exchange.id())
        else {
            return Err(Failure::invalid_params("`notifications` must say what to listen to"));
        };
        let mut listener = Listener { gateway: self, id: id.clone(), uris: Vec::new() };
        if let Some(uris) = &mut filter.resource_subscriptions {
            for uri in std::mem::take(uris) {
                if let Ok((upstream, _)) = self.subscribe(uri_params(&uri)).await {
                    listener.uris.push((upstream, uri.clone()));
                    uris.push(uri);
                }
            }
        }
        let named =
            Object::default().with("_meta", Object::default().with(SUBSCRIPTION, id.clone()));
        let accepted = named.clone().with("notifications", Raw::of(&filter));
        self.client.peer.notify("notifications/subscriptions/acknowledged", accepted).await;
        locked(&self.client.listeners).push((id, filter));
        self.client.gone.cancelled().await;
        Ok(named)
    }
}

/// Ends a listener's subscriptions with it.
struct Listener<'a> {
    gateway: &'a Gateway,
    id: Raw,
    uris: Vec<(Arc<Upstream>, String)>,
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        locked(&self.gateway.client.listeners).retain(|(id, _)| *id != self.id);
        for (upstream, uri) in self.uris.drain(..) {
            tokio::spawn(async move { upstream.release(&uri).await });
        }
    }
}
