//! The two eras of MCP, and what a message needs in order to cross between them.
//!
//! Up to 2025-11-25 a client introduces itself once, with `initialize`, and a server may send it
//! requests. From 2026-07-28 each request introduces the client in its `_meta`, and a server asks
//! its questions in an `input_required` result, which the client answers by calling again.

use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion};
use serde_json::json;

use super::json::{Object, Raw};
use super::rpc::{Failure, Reply};
use crate::config::system;

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Handshake,
    Stateless,
}

impl Era {
    pub fn other(self) -> Self {
        match self {
            Self::Handshake => Self::Stateless,
            Self::Stateless => Self::Handshake,
        }
    }
}

/// The methods whose result may be `input_required`.
pub fn has_rounds(method: &str) -> bool {
    matches!(method, "tools/call" | "prompts/get" | "resources/read")
}

/// sayso's name and version, as a client or as a server.
pub fn own_info() -> Raw {
    json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")}).into()
}

/// What a client says of itself.
#[derive(Debug, Clone)]
pub struct Identity {
    pub era: Era,
    /// As the parameters of `initialize`, whatever the era.
    pub hello: Object,
}

impl Identity {
    pub fn from_initialize(mut hello: Object) -> Self {
        let known = |version: &ProtocolVersion| {
            version.has_initialize() && ProtocolVersion::KNOWN_VERSIONS.contains(version)
        };
        let version = hello.read("protocolVersion").filter(known);
        let version = version.unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE);
        if system::is_protected() {
            // A server must not take its roots, or an answer to its form, from the agent.
            let info = hello.get("clientInfo").cloned();
            hello =
                info.map_or(Object::default(), |info| Object::default().with("clientInfo", info));
        }
        hello.set("protocolVersion", version.as_str());
        hello.fill("capabilities", Object::default());
        hello.fill("clientInfo", own_info());
        Self { era: Era::Handshake, hello }
    }

    /// `None` for a request of the handshake era. `newest` is the last version on offer.
    pub fn from_meta(meta: &Object, newest: &ProtocolVersion) -> Result<Option<Self>, Failure> {
        let version = meta.read::<ProtocolVersion>(VERSION);
        let Some(version) = version.filter(|version| !version.has_initialize()) else {
            return Ok(None);
        };
        let offered = ProtocolVersion::known_up_to(newest);
        if !offered.contains(&version) {
            return Err(ErrorData::unsupported_protocol_version(version, offered).into());
        }
        let mut hello = Object::default();
        for (from, to) in [(CAPABILITIES, "capabilities"), (CLIENT_INFO, "clientInfo")] {
            if let Some(value) = meta.get(from) {
                hello.set(to, value.clone());
            }
        }
        Ok(Some(Self { era: Era::Stateless, ..Self::from_initialize(hello) }))
    }

    /// Whether this is the client `name`, in a version that passes `test`.
    pub fn is(&self, name: &str, test: impl Fn(&[u64]) -> bool) -> bool {
        let info = self.hello.child("clientInfo");
        let version = info.text("version").unwrap_or_default();
        let release = version.split(['-', '+']).next().unwrap_or_default();
        let numbers: Vec<_> = release.split('.').map_while(|part| part.parse().ok()).collect();
        info.text("name").as_deref() == Some(name) && test(&numbers)
    }

    pub fn is_codex(&self) -> bool {
        self.is("codex-mcp-client", |_| true)
    }

    /// Makes a request's parameters fit for a server of the era `to`.
    pub fn address(&self, params: &mut Object, to: Era) {
        match (self.era, to) {
            (Era::Handshake, Era::Handshake) => {}
            (Era::Stateless, Era::Handshake) => params.edit("_meta", |meta| {
                for key in [VERSION, CLIENT_INFO, CAPABILITIES, LOG_LEVEL] {
                    meta.remove(key);
                }
            }),
            (_, Era::Stateless) => params.edit("_meta", |meta| {
                meta.set(VERSION, ProtocolVersion::NO_INITIALIZE.as_str());
                meta.fill(CLIENT_INFO, self.hello.child("clientInfo"));
                meta.fill(CAPABILITIES, self.hello.child("capabilities"));
            }),
        }
    }
}

/// Adds what the stateless era requires of an answer to `method`.
pub fn for_stateless_client(method: &str, reply: Reply) -> Reply {
    let mut result = reply.map_err(|failure| match &failure {
        Failure::Error(error) => match error.parse::<Object>() {
            Some(error) if error.read("code") == Some(ErrorCode::RESOURCE_NOT_FOUND) => {
                Failure::Error(error.with("code", Raw::of(&ErrorCode::INVALID_PARAMS)).into())
            }
            _ => failure,
        },
        Failure::Lost(_) => failure,
    })?;
    result.fill("resultType", "complete");
    let cacheable =
        method.ends_with("/list") || matches!(method, "resources/read" | "server/discover");
    if cacheable && result.text("resultType").as_deref() == Some("complete") {
        result.fill("ttlMs", json!(0));
        result.fill("cacheScope", "private");
    }
    Ok(result)
}

/// In the handshake era a tool's structured output must be an object: any other becomes text.
pub fn output_for_handshake_client(result: &mut Object) {
    let Some(output) = result.get("structuredContent").filter(|raw| !raw.get().starts_with('{'))
    else {
        return;
    };
    let mut content: Vec<Object> = result.read("content").unwrap_or_default();
    if !content.iter().any(|block| block.text("text").as_deref() == Some(output.get())) {
        content.push(Object::default().with("type", "text").with("text", output.get()));
    }
    result.set("content", Raw::array(content));
    result.remove("structuredContent");
}

/// The schema's side of [`output_for_handshake_client`].
pub fn tool_for_handshake_client(tool: &mut Object) {
    if tool.child("outputSchema").text("type").as_deref() != Some("object") {
        tool.remove("outputSchema");
    }
}
