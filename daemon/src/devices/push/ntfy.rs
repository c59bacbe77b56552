//! Publishes a wake-up to an ntfy topic. Its words are fixed, so the service learns nothing of a
//! request but a random id and the time.

use reqwest::{Client, StatusCode};

use super::http::{self, Failure};
use super::schedule::Wakeup;
use crate::config::push::PushConfig;

pub async fn publish(config: &PushConfig, wakeup: Wakeup) -> Result<(), Failure> {
    let server = config.ntfy.server();
    let request = |client: Client| {
        let request = client
            .post(config.ntfy.url().clone())
            .header("Title", "sayso")
            .header("Priority", "high")
            .header(
                "Click",
                wakeup.id.map_or("sayso://request".into(), |id| format!("sayso://request?id={id}")),
            )
            .body(wakeup.kind.words());
        Ok(match &config.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    };
    let response = http::post(&server, Client::builder(), request).await?;
    let remedy = match response.status() {
        status if status.is_success() => return Ok(()),
        StatusCode::TOO_MANY_REQUESTS => "sayso will wait",
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "check `push.token`",
        _ => "check `push.ntfy`",
    };
    Err(Failure::answered(&server, response.status(), remedy, http::retry_later(&response)))
}
