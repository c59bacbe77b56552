//! Takes a client's request to a server and brings back the answer, whatever the era of each.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Upstream;
use super::link::{Link, Question};
use crate::config::system;
use crate::mcp::era::{self, Era, LOG_LEVEL};
use crate::mcp::exchange::Exchange;
use crate::mcp::json::{Object, Raw};
use crate::mcp::rpc::{Failure, Reply};
use crate::mcp::{locked, protected};

/// How long the client has to answer a server's question.
const ANSWER: Duration = Duration::from_secs(30 * 60);
/// How often a server may answer one request with `input_required`.
const ROUNDS: usize = 100;
/// A server takes in new roots in the background, and does not say when it is done.
const ROOTS_SETTLE: Duration = Duration::from_millis(100);

impl Upstream {
    /// The server's time limit starts here, and not when the request arrived.
    pub async fn forward(&self, exchange: &Arc<Exchange>, mut params: Object) -> Reply {
        let link = self.link().await?;
        if system::is_protected() {
            protected::strip(&exchange.method, &mut params);
        }
        exchange.identity.address(&mut params, link.era());
        self.pass_log_level(&link, exchange, &mut params).await;
        match (exchange.identity.era, link.era()) {
            (Era::Stateless, Era::Handshake) if era::has_rounds(&exchange.method) => {
                catch_up(&link, exchange).await?;
                self.send(&link, exchange, params, true).await
            }
            (_, Era::Handshake) => self.send(&link, exchange, params, false).await,
            (client, Era::Stateless) => {
                let mut result = self.rounds(&link, exchange, params).await?;
                if client == Era::Handshake && exchange.method == "tools/call" {
                    era::output_for_handshake_client(&mut result);
                }
                Ok(result)
            }
        }
    }

    /// One era sets the level once, and the other with every request.
    async fn pass_log_level(&self, link: &Arc<Link>, exchange: &Exchange, params: &mut Object) {
        let Some(level) = locked(&link.client.log_level).clone() else { return };
        if link.era() == Era::Stateless {
            if exchange.identity.era == Era::Handshake {
                params.edit("_meta", |meta| meta.set(LOG_LEVEL, level));
            }
        } else if link.offers("logging") && locked(&link.log_level).as_ref() != Some(&level) {
            self.set_log_level(link, Object::default().with("level", level)).await.ok();
        }
    }

    /// Takes the parameters of `logging/setLevel` to a server of the handshake era.
    pub async fn set_log_level(&self, link: &Arc<Link>, params: Object) -> Reply {
        *locked(&link.log_level) = params.get("level").cloned();
        self.request(link, "logging/setLevel", params).await
    }

    /// Calls a stateless server until it has no more questions. Its `requestState` stays here, so
    /// that a client cannot present it with other arguments than the approved ones.
    async fn rounds(&self, link: &Arc<Link>, exchange: &Arc<Exchange>, first: Object) -> Reply {
        let mut params = first.clone();
        for _ in 0..ROUNDS {
            let mut result = self.send(link, exchange, params, false).await?;
            if result.text("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }
            if system::is_protected() && !result.child("inputRequests").is_empty() {
                let alias = &self.alias;
                return Err(Failure::Lost(format!(
                    "the MCP server {alias} asks for input, which it may not take from an agent"
                )));
            }
            params = first.clone();
            if let Some(state) = result.remove("requestState") {
                params.set("requestState", state);
            }
            let answers = exchange.ask_all(result, ANSWER).await?;
            if answers.is_empty() {
                // The server asked nothing, and only wants to be called again later.
                sleep(Duration::from_millis(250)).await;
            } else {
                params.set("inputResponses", answers);
            }
        }
        let alias = &self.alias;
        Err(Failure::Lost(format!("the MCP server {alias} asked for input {ROUNDS} times over")))
    }

    /// With `carries_questions`, the server's own requests reach the client as rounds of this one.
    async fn send(
        &self,
        link: &Arc<Link>,
        exchange: &Arc<Exchange>,
        params: Object,
        carries_questions: bool,
    ) -> Reply {
        let _working = ProgressRoute::on(link, exchange);
        let cancellation = Some(&exchange.cancellation);
        let mut reply = pin!(link.peer.request_for(&exchange.method, params, cancellation));
        let deadline = || exchange.heard().max(link.unblocked_since()) + self.server.timeout;
        exchange.touch();
        loop {
            tokio::select! {
                biased;
                reply = &mut reply => return reply,
                Some(question) = next_question(link), if carries_questions => {
                    put(link, question, exchange).await?;
                }
                () = sleep_until(deadline()) => if deadline() <= Instant::now() {
                    return Err(self.timed_out(link));
                }
            }
        }
    }
}

async fn next_question(link: &Link) -> Option<Question> {
    link.questions.lock().await.recv().await
}

async fn put(link: &Link, question: Question, exchange: &Arc<Exchange>) -> Result<(), Failure> {
    if !question.answer.is_closed() {
        let _waiting = link.with_client();
        let answer = exchange.ask(&question.method, question.params, ANSWER).await?;
        question.answer.send(Ok(answer)).ok();
    }
    Ok(())
}

/// Puts the questions that came while no call was open. A server asks for the client's roots as
/// soon as it starts, and needs them before its first call.
async fn catch_up(link: &Link, exchange: &Arc<Exchange>) -> Result<(), Failure> {
    let waiting = || link.questions.try_lock().ok()?.try_recv().ok();
    while let Some(mut question) = waiting() {
        let roots = question.method == "roots/list";
        if roots && question.answer.is_closed() {
            // The server has given up waiting. This makes it ask again.
            link.peer.notify("notifications/roots/list_changed", Object::default()).await;
            match timeout(Duration::from_secs(2), next_question(link)).await {
                Ok(Some(again)) => question = again,
                _ => continue,
            }
        }
        put(link, question, exchange).await?;
        if roots {
            sleep(ROOTS_SETTLE).await;
        }
    }
    Ok(())
}

/// Routes the server's progress to an exchange, while it lives.
struct ProgressRoute<'a>(&'a Link, String);

impl<'a> ProgressRoute<'a> {
    fn on(link: &'a Link, exchange: &Arc<Exchange>) -> Option<Self> {
        let token = exchange.meta.get("progressToken").map(Raw::key)?;
        locked(&link.working).insert(token.clone(), exchange.clone());
        Some(Self(link, token))
    }
}

impl Drop for ProgressRoute<'_> {
    fn drop(&mut self) {
        locked(&self.0.working).remove(&self.1);
    }
}
