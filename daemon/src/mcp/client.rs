//! The agent's side of the gateway: who it is, and what it listens to.

use std::borrow::Cow;
use std::sync::Mutex;

use rmcp::model::SubscriptionFilter;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::era::{Era, SUBSCRIPTION};
use super::json::{Object, Raw};
use super::locked;
use super::peer::Peer;

pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
pub const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
const RESOURCE_UPDATED: &str = "notifications/resources/updated";

pub struct Client {
    pub peer: Peer,
    /// Unset until the greeting is over: a client may try one era and then settle on the other.
    pub era: watch::Sender<Option<Era>>,
    /// The client has closed its side.
    pub gone: CancellationToken,
    /// The open `subscriptions/listen` requests.
    pub listeners: Mutex<Vec<(Raw, SubscriptionFilter)>>,
    /// The log level that the client last asked for.
    pub log_level: Mutex<Option<Raw>>,
    /// As they stand inside a JSON string.
    secrets: Vec<String>,
}

impl Client {
    pub fn new(peer: Peer, secrets: Vec<String>) -> Self {
        let quoted = secrets.iter().map(|secret| serde_json::json!(secret).to_string());
        Self {
            peer,
            era: watch::Sender::new(None),
            gone: CancellationToken::new(),
            listeners: Mutex::default(),
            log_level: Mutex::default(),
            secrets: quoted.map(|it| it[1..it.len() - 1].into()).collect(),
        }
    }

    /// A server's JSON without the secrets. To mask the client's own words would confirm its guesses.
    pub fn masked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.secrets
            .iter()
            .fold(text.into(), |text, secret| text.replace(secret, "[masked]").into())
    }

    pub fn settle_on(&self, era: Era) {
        self.era.send_if_modified(|current| current.replace(era) != Some(era));
    }

    /// Waits until the greeting is over.
    pub async fn greeted(&self) -> Era {
        let era = self.era.subscribe().wait_for(Option::is_some).await.map(|era| *era);
        era.ok().flatten().expect("the sender lives in self")
    }

    /// Passes on a server's notification, in the way that the client's era takes it.
    pub async fn tell(&self, method: &str, mut params: Object) {
        let era = *self.era.borrow();
        if !matches!(method, TOOLS_CHANGED | PROMPTS_CHANGED | RESOURCES_CHANGED | RESOURCE_UPDATED)
        {
            let unasked_log = method == "notifications/message"
                && era == Some(Era::Stateless)
                && locked(&self.log_level).is_none();
            if !unasked_log {
                self.peer.notify(method, params).await;
            }
            return;
        }
        match era {
            // It has listed nothing yet, so nothing has changed for it.
            None => {}
            Some(Era::Handshake) => {
                params.edit("_meta", |meta| drop(meta.remove(SUBSCRIPTION)));
                self.peer.notify(method, params).await;
            }
            Some(Era::Stateless) => {
                let listeners = locked(&self.listeners).clone();
                for (id, filter) in listeners {
                    if wants(&filter, method, &params) {
                        params.edit("_meta", |meta| meta.set(SUBSCRIPTION, id));
                        self.peer.notify(method, params.clone()).await;
                    }
                }
            }
        }
    }
}

fn wants(filter: &SubscriptionFilter, method: &str, params: &Object) -> bool {
    match method {
        TOOLS_CHANGED => filter.tools_list_changed == Some(true),
        PROMPTS_CHANGED => filter.prompts_list_changed == Some(true),
        RESOURCES_CHANGED => filter.resources_list_changed == Some(true),
        // An update may name a part of the resource that was subscribed to.
        _ => params.text("uri").is_some_and(|uri| {
            filter.resource_subscriptions.iter().flatten().any(|wanted| uri.starts_with(wanted))
        }),
    }
}
