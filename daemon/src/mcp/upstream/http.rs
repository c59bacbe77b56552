//! A server that is reached over streamable HTTP.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use data_encoding::BASE64;
use futures_util::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID,
    HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PARAM_PREFIX, HEADER_MCP_PROTOCOL_VERSION,
    HEADER_SESSION_ID, JSON_MIME_TYPE,
};
use sayso_proto::preview::shorten;
use sse_stream::SseStream;
use tokio::sync::{Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::Link;
use crate::config::servers::Endpoint;
use crate::mcp::era::VERSION;
use crate::mcp::json::{Object, Raw};
use crate::mcp::rpc::{self, CANCELLED, Failure, INITIALIZED, MESSAGE_LIMIT, Message};

/// For connecting, and for a message that needs no answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    http: reqwest::Client,
    url: Url,
    link: Arc<Link>,
    id: OnceLock<HeaderValue>,
    /// Why the session cannot go on.
    fault: OnceLock<String>,
    failed: Notify,
}

/// Where an event stream that broke off is taken up again.
#[derive(Default)]
struct Position {
    last_event: Option<String>,
    retry: Option<Duration>,
}

impl Position {
    async fn pause(&self) {
        sleep(self.retry.unwrap_or(Duration::from_secs(1)).max(Duration::from_millis(100))).await;
    }
}

impl Session {
    pub fn new(endpoint: &Endpoint, link: Arc<Link>) -> anyhow::Result<Arc<Self>> {
        // It fails only when the provider is already there.
        sayso_proto::tls::provider().install_default().ok();
        let http = reqwest::Client::builder()
            .default_headers(endpoint.expanded_headers().map_err(anyhow::Error::msg)?)
            .connect_timeout(CONNECT_TIMEOUT)
            // The headers hold credentials, which are for this address alone.
            .redirect(redirect::Policy::none())
            .build()?;
        let (id, fault) = (OnceLock::new(), OnceLock::new());
        Ok(Arc::new(Self {
            http,
            url: endpoint.url.clone(),
            link,
            id,
            fault,
            failed: Notify::new(),
        }))
    }

    pub async fn carry(self: &Arc<Self>, mut outgoing: mpsc::Receiver<Message>) -> String {
        let mut tasks = JoinSet::new();
        // The requests under way, and whether each is of the stateless era.
        let mut open: HashMap<String, (AbortHandle, bool)> = HashMap::new();
        loop {
            let message = tokio::select! {
                biased;
                () = self.failed.notified() => return self.fault.get().cloned().unwrap_or_default(),
                Some(done) = tasks.join_next() => {
                    open.remove(&done.unwrap_or_default());
                    continue;
                }
                Some(message) = outgoing.recv() => message,
            };
            let (post, session) = (self.post(&message), self.clone());
            match message {
                Message::Request { id, params, .. } => {
                    let stateless = params.child("_meta").get(VERSION).is_some();
                    let key = id.key();
                    let task = tasks.spawn(async move {
                        session.call(post, &id).await;
                        id.key()
                    });
                    open.insert(key, (task, stateless));
                }
                Message::Notification { method, params } if method == CANCELLED => {
                    let id = params.get("requestId").map(Raw::key).unwrap_or_default();
                    let request = open.remove(&id).inspect(|(task, _)| task.abort());
                    // In the stateless era, closing the stream is the cancellation.
                    if request.is_some_and(|(_, stateless)| !stateless) {
                        self.deliver(post).await;
                    }
                }
                Message::Notification { method, .. } if method == INITIALIZED => {
                    self.deliver(post).await;
                    tasks.spawn(async move {
                        session.listen().await;
                        String::new()
                    });
                }
                Message::Notification { .. } | Message::Response { .. } => self.deliver(post).await,
            }
        }
    }

    pub async fn close(&self) {
        if self.id.get().is_some() {
            self.request(Method::DELETE).timeout(Duration::from_secs(1)).send().await.ok();
        }
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self.http.request(method, self.url.clone());
        if let Some(id) = self.id.get() {
            request = request.header(HEADER_SESSION_ID, id);
        }
        if let Some(version) = self.link.negotiated() {
            request = request.header(HEADER_MCP_PROTOCOL_VERSION, version);
        }
        request
    }

    fn post(&self, message: &Message) -> RequestBuilder {
        let mut post = self
            .request(Method::POST)
            .header(CONTENT_TYPE, JSON_MIME_TYPE)
            .header(ACCEPT, format!("{JSON_MIME_TYPE}, {EVENT_STREAM_MIME_TYPE}"));
        if let Message::Request { method, params, .. } = message {
            for (name, value) in self.stateless_headers(method, params) {
                post = post.header(name, header_value(&value));
            }
        }
        post.body(message.to_string())
    }

    /// The stateless era repeats parts of a request in its headers, for proxies to route by.
    fn stateless_headers(&self, method: &str, params: &Object) -> Vec<(String, String)> {
        let Some(version) = params.child("_meta").text(VERSION) else { return Vec::new() };
        let mut headers = vec![
            (HEADER_MCP_PROTOCOL_VERSION.to_owned(), version),
            (HEADER_MCP_METHOD.to_owned(), method.to_owned()),
        ];
        let name = ["name", "uri", "taskId"].iter().find_map(|key| params.text(key));
        if method == "tools/call"
            && let Some(tool) = name.as_ref().and_then(|name| self.link.catalog.last_known(name))
        {
            argument_headers(&tool.input_schema, &params.child("arguments"), &mut headers);
        }
        headers.extend(name.map(|name| (HEADER_MCP_NAME.to_owned(), name)));
        headers
    }

    async fn deliver(&self, post: RequestBuilder) {
        if let Err(error) = self.send(post.timeout(CONNECT_TIMEOUT)).await {
            tracing::warn!("the MCP server {} missed a message: {error:#}", self.link.alias);
        }
    }

    fn fail(&self, why: String) {
        self.fault.get_or_init(|| why);
        self.failed.notify_one();
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let in_session = self.id.get().is_some();
        let response = request.send().await.map_err(|error| {
            let unreachable = error.is_connect();
            // The URL may hold a token.
            let error = anyhow!(error.without_url());
            if unreachable {
                self.fail(format!("cannot be reached: {error:#}"));
            }
            error
        })?;
        if !in_session && let Some(id) = response.headers().get(HEADER_SESSION_ID) {
            self.id.get_or_init(|| id.clone());
        }
        Ok(response)
    }

    async fn call(&self, post: RequestBuilder, id: &Raw) {
        if let Err(error) = self.answer(post, id).await {
            let why = format!("the MCP server {} failed: {error:#}", self.link.alias);
            self.link.peer.settle(id, Err(Failure::Lost(why)));
        }
    }

    async fn answer(&self, post: RequestBuilder, id: &Raw) -> anyhow::Result<()> {
        let mut response = self.send(post).await?;
        let mut position = Position::default();
        while response.status().is_success() && is_stream(&response) {
            let read = self.read_events(response, &mut position, Some(id)).await;
            if !self.link.peer.is_unanswered(id) {
                return Ok(());
            }
            if position.last_event.is_none() {
                read?;
                bail!("its stream ended with no answer; the call may or may not have run");
            }
            position.pause().await;
            response = self.send(self.get(&position)).await?;
        }
        let status = response.status();
        let body = read_body(response).await?;
        if body.trim_start().starts_with(['{', '[']) {
            self.link.receive(&body).await;
        }
        if !self.link.peer.is_unanswered(id) {
            return Ok(());
        }
        if self.ends_session(status) {
            // The end of the run fails this request, once new ones are kept from the dead session.
            return Ok(());
        }
        let remedy = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => " (check its `headers`)",
            _ if status.is_redirection() => " (sayso follows no redirect: set `url` to its target)",
            _ => "",
        };
        bail!("HTTP {status}{remedy}: {}", shorten(self.link.client.masked(&body).trim(), 200))
    }

    /// The protocol says 404 for a session that is gone, and many servers say 400.
    fn ends_session(&self, status: StatusCode) -> bool {
        let gone = self.id.get().is_some()
            && matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST);
        if gone {
            self.fail(format!("has ended its session (HTTP {status})"));
        }
        gone
    }

    /// Reads the stream on which a server of the handshake era speaks first, if it has one.
    async fn listen(&self) {
        let (mut position, mut has_stream) = (Position::default(), false);
        loop {
            if let Ok(response) = self.send(self.get(&position)).await {
                if response.status().is_success() && is_stream(&response) {
                    has_stream = true;
                    self.read_events(response, &mut position, None).await.ok();
                } else if !has_stream || self.ends_session(response.status()) {
                    return;
                }
            }
            position.pause().await;
            // A change may have gone unheard.
            self.link.catalog.changed();
        }
    }

    fn get(&self, position: &Position) -> RequestBuilder {
        let get = self.request(Method::GET).header(ACCEPT, EVENT_STREAM_MIME_TYPE);
        match &position.last_event {
            Some(id) => get.header(HEADER_LAST_EVENT_ID, id),
            None => get,
        }
    }

    /// Until the stream ends, or falls silent after the answer to `request`.
    async fn read_events(
        &self,
        response: Response,
        position: &mut Position,
        request: Option<&Raw>,
    ) -> anyhow::Result<()> {
        // The parser would buffer an event of any size.
        let unparsed = AtomicUsize::new(0);
        let bytes = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
            if unparsed.fetch_add(chunk.len(), Ordering::Relaxed) > MESSAGE_LIMIT {
                return Err(std::io::Error::other(rpc::too_large()));
            }
            Ok(chunk)
        });
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(bytes));
        loop {
            let next = match request.is_some_and(|id| !self.link.peer.is_unanswered(id)) {
                // Only a stream that is read to its end leaves its connection for the next request.
                true => timeout(Duration::from_secs(1), events.next()).await.ok().flatten(),
                false => events.next().await,
            };
            let Some(event) = next else { return Ok(()) };
            if unparsed.swap(0, Ordering::Relaxed) > MESSAGE_LIMIT {
                // To resume would be to meet the same event again.
                position.last_event = None;
            }
            let event = event.context("its stream broke off")?;
            position.last_event = event.id.or(position.last_event.take());
            position.retry = event.retry.map(Duration::from_millis).or(position.retry);
            if let Some(data) = event.data.filter(|data| !data.trim().is_empty()) {
                self.link.receive(&data).await;
            }
        }
    }
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(EVENT_STREAM_MIME_TYPE.as_bytes()))
}

async fn read_body(mut response: Response) -> anyhow::Result<String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MESSAGE_LIMIT, rpc::too_large());
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

/// The arguments that the tool's schema marks with `x-mcp-header`.
fn argument_headers(schema: &Object, arguments: &Object, headers: &mut Vec<(String, String)>) {
    let properties = schema.child("properties");
    for (key, _) in properties.fields() {
        let (property, Some(value)) = (properties.child(key), arguments.get(key)) else { continue };
        if let Some(nested) = value.parse() {
            argument_headers(&property, &nested, headers);
        } else if let Some(name) = property.text("x-mcp-header") {
            let value = value.parse().unwrap_or_else(|| value.get().to_owned());
            headers.push((format!("{HEADER_MCP_PARAM_PREFIX}{name}"), value));
        }
    }
}

fn header_value(text: &str) -> String {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.starts_with(BASE64_HEADER_PREFIX);
    if plain {
        return text.to_owned();
    }
    format!("{BASE64_HEADER_PREFIX}{}{BASE64_HEADER_SUFFIX}", BASE64.encode(text.as_bytes()))
}
