//! Sends a wake-up to a browser's push service (RFC 8030), which cannot read it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use reqwest::{Client, StatusCode};
use serde_json::json;

use super::http::{self, Failure, Retry};
use super::{encrypt, endpoint::Endpoint, schedule::Wakeup, store::Subscriber, vapid::Vapid};

/// A wake-up replaces an undelivered one of the same topic. This one is also whole base64.
const TOPIC: &str = "requests";

/// A subscription that has been checked.
pub struct WebPush {
    subscriber: Subscriber,
    endpoint: Endpoint,
    vapid: Arc<Vapid>,
}

impl WebPush {
    pub fn new(
        subscriber: Subscriber,
        vapid: Arc<Vapid>,
        allow_local: bool,
    ) -> anyhow::Result<Self> {
        let endpoint = Endpoint::parse(&subscriber.subscription.endpoint, allow_local)?;
        let push = Self { subscriber, endpoint, vapid };
        push.encrypt("")?;
        Ok(push)
    }

    pub fn server(&self) -> String {
        self.endpoint.origin()
    }

    /// `ttl` is how long the service should keep it for a browser that is offline.
    pub async fn publish(&self, wakeup: Wakeup, ttl: Duration) -> Result<(), Failure> {
        let (server, app) = (self.server(), &self.subscriber.app);
        // The declarative form, which Safari shows without running the app's service worker.
        let message = json!({
            "web_push": 8030,
            "notification": {
                "title": "sayso",
                "body": wakeup.kind.words(),
                "navigate": wakeup.id.map_or(app.to_string(), |id| app.request_link(id)),
            },
        });
        let request = |client: Client| {
            Ok(client
                .post(self.endpoint.url().clone())
                .header("Authorization", self.vapid.header(&server, app, SystemTime::now())?)
                .header("Content-Encoding", "aes128gcm")
                .header("Content-Type", "application/octet-stream")
                .header("TTL", ttl.as_secs())
                .header("Urgency", "high")
                .header("Topic", TOPIC)
                .body(self.encrypt(&message.to_string())?))
        };
        let response = http::post(&server, self.endpoint.client(), request).await?;
        let (remedy, retry) = match response.status() {
            status if status.is_success() => return Ok(()),
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                ("the subscription has ended, so tap Reset notifications in the app", Retry::Never)
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => (
                "check this host's clock, then tap Reset notifications in the app",
                Retry::NotThisWakeup,
            ),
            StatusCode::PAYLOAD_TOO_LARGE => ("give the app a shorter URL", Retry::NotThisWakeup),
            StatusCode::TOO_MANY_REQUESTS => ("sayso will wait", http::retry_later(&response)),
            status if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                ("sayso will try again", http::retry_later(&response))
            }
            _ => ("tap Reset notifications in the app", Retry::NotThisWakeup),
        };
        Err(Failure::answered(&server, response.status(), remedy, retry))
    }

    fn encrypt(&self, message: &str) -> anyhow::Result<Vec<u8>> {
        encrypt::encrypt(&self.subscriber.subscription, message.as_bytes())
            .map_err(|_| anyhow!("its key is not a P-256 key"))
    }
}

/// A host has one VAPID key.
impl PartialEq for WebPush {
    fn eq(&self, other: &Self) -> bool {
        (&self.subscriber, &self.endpoint) == (&other.subscriber, &other.endpoint)
    }
}
