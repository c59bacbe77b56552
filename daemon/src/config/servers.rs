//! `[servers.NAME]`: an MCP server behind the gateway.

use std::{collections::BTreeMap, ffi::OsString, fmt, str::FromStr, time::Duration};

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de::Error};

use super::variables::{environment, expand, references};
use super::{CheckedTable, expand_home};

/// Stands between an alias and a name when the gateway fronts several servers.
pub const SEPARATOR: &str = "__";

/// How long a server may be silent about a request, unless its `timeout` says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);
pub const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);

/// How long a server may take to start: long enough for `npx` or `uvx` to fetch it first.
pub const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

/// A server's name in rules and on cards. `ALIAS__NAME` and `ALIAS/NAME` split in only one way.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Alias(String);

impl Alias {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Alias {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if name.is_empty() || !plain || name.contains(SEPARATOR) || name.ends_with('_') {
            return Err(format!(
                "{name:?} cannot name a server: use letters, digits, `-`, `.`, and single \
                 underscores between them"
            ));
        }
        Ok(Self(name))
    }
}

impl FromStr for Alias {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for Alias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerConfig {
    pub transport: Transport,
    /// How long the server may be silent about a request. It starts once the call is approved.
    pub timeout: Duration,
    pub startup_timeout: Duration,
}

impl ServerConfig {
    /// Whether it wants a `${NAME}` that has no default.
    pub fn has_references(&self) -> bool {
        let values: Vec<_> = match &self.transport {
            Transport::Stdio(program) => program.env.values().map(String::as_str).collect(),
            Transport::Http(endpoint) => endpoint.headers.values().map(text_of).collect(),
        };
        values.into_iter().flat_map(references).any(|it| it.value(|_| None).is_none())
    }

    /// Each `${NAME}` that would reach the server as text, were it started by this process. No
    /// value is named, since it may be a secret.
    pub fn warnings(&self, alias: &Alias) -> Vec<String> {
        let (plain, expanded): (Vec<_>, Vec<_>) = match &self.transport {
            Transport::Stdio(Program { command, args, env }) => (
                vec![("command", command.display().to_string()), ("args", args.join("\n"))],
                env.iter().map(|(key, value)| (format!("env.{key}"), value.as_str())).collect(),
            ),
            Transport::Http(Endpoint { url, headers }) => (
                vec![("url", url.as_str().replace("%7B", "{").replace("%7D", "}"))],
                headers.iter().map(|(key, it)| (format!("headers.{key}"), text_of(it))).collect(),
            ),
        };
        let mut warnings = Vec::new();
        let mut warn = |key: &str, name: &str, why: &str| {
            let warning = format!("[servers.{alias}]: `{key}` has ${{{name}}}, {why}");
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        };
        for (key, text) in &plain {
            for reference in references(text) {
                warn(
                    key,
                    reference.name,
                    "which stays text: only `env` and `headers` are expanded",
                );
            }
        }
        for (key, text) in expanded {
            for unset in references(text).iter().filter(|it| it.value(environment).is_none()) {
                let why = "which is not set and so stays text. The agent must pass it to \
                           `sayso mcp`; Codex passes only the names in that entry's `env_vars`";
                warn(&key, unset.name, why);
            }
        }
        warnings
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Transport {
    Stdio(Program),
    Http(Endpoint),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    pub command: std::path::PathBuf,
    pub args: Vec<String>,
    /// Added to the gateway's own environment.
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

impl Program {
    /// With each `${NAME}` taken from this process's environment.
    pub fn expanded_env(&self) -> impl Iterator<Item = (&str, OsString)> {
        self.env.iter().map(|(name, value)| (name.as_str(), expand(value, environment)))
    }
}

impl Endpoint {
    /// With each `${NAME}` taken from this process's environment.
    pub fn expanded_headers(&self) -> Result<HeaderMap, String> {
        let expanded = self.headers.iter().map(|(name, value)| {
            header(name.as_str(), expand(text_of(value), environment).as_encoded_bytes())
        });
        expanded.collect()
    }
}

fn text_of(value: &HeaderValue) -> &str {
    str::from_utf8(value.as_bytes()).expect("it was read from TOML")
}

/// The table as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default = "default_timeout", deserialize_with = "super::duration")]
    timeout: Duration,
}

fn default_timeout() -> Duration {
    DEFAULT_TIMEOUT
}

impl Table {
    fn transport(self) -> Result<Transport, String> {
        let Self { args, env, headers, .. } = self;
        match (self.command, self.url) {
            (Some(command), None) if headers.is_empty() => {
                Ok(Transport::Stdio(Program { command: expand_home(command), args, env }))
            }
            (None, Some(url)) if args.is_empty() && env.is_empty() => {
                let url =
                    Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url =
                    url.ok_or("`url` must be an address that starts with https:// or http://")?;
                let headers = headers.iter().map(|(name, value)| header(name, value.as_bytes()));
                Ok(Transport::Http(Endpoint { url, headers: headers.collect::<Result<_, _>>()? }))
            }
            _ => {
                Err("a server has either `command` with `args` and `env`, or `url` with `headers`"
                    .into())
            }
        }
    }
}

/// The error leaves the value out, since it is usually a credential.
fn header(name: &str, value: &[u8]) -> Result<(HeaderName, HeaderValue), String> {
    let invalid = || format!("the header {name:?} has a character that HTTP does not allow");
    let mut value = HeaderValue::from_bytes(value).map_err(|_| invalid())?;
    value.set_sensitive(true);
    Ok((name.parse().map_err(|_| invalid())?, value))
}

impl CheckedTable for ServerConfig {
    fn fields<'de, D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        let table = Table::deserialize(table)?;
        Ok(Self {
            timeout: table.timeout,
            startup_timeout: DEFAULT_STARTUP_TIMEOUT,
            transport: table.transport().map_err(D::Error::custom)?,
        })
    }

    fn check(&self) -> Result<(), String> {
        if self.timeout.is_zero() || self.timeout > LONGEST_TIMEOUT {
            return Err("a server's timeout must be more than nothing and at most 24h".into());
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for ServerConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, parse};

    #[test]
    fn a_name_that_would_reach_the_server_as_text_is_warned_of_once() {
        for (table, expected) in [
            ("command = 'x'\nenv = { A = '${PATH}', B = '${SAYSO_UNSET:-}', C = '$C' }", &[][..]),
            ("command = '${PATH}/x'\nargs = ['${A}', '${A:-b}']", &["`command`", "`args`"]),
            ("command = 'x'\nenv.A = '${SAYSO_UNSET}'", &["`env.A`"]),
            ("url = 'http://h/${A}'\nheaders.k = 'é ${SAYSO_UNSET}'", &["`url`", "`headers.k`"]),
        ] {
            let config = parse::<Config>("c".as_ref(), &format!("[servers.a]\n{table}")).unwrap();
            let (alias, server) = config.servers.first_key_value().unwrap();
            let warnings = server.warnings(alias);
            let keys: Vec<_> = warnings.iter().filter_map(|it| it.split(' ').nth(1)).collect();
            assert_eq!(keys, expected, "{warnings:?}");
        }
    }

    #[test]
    fn a_mistake_in_a_server_is_named_with_its_line() {
        for (table, expected) in [
            ("[servers.a]", "a server has either"),
            ("[servers.a]\ncommand = 'x'\nurl = 'http://h'", "a server has either"),
            ("[servers.a]\nurl = 'http://h'\nargs = ['x']", "a server has either"),
            ("[servers.a]\nurl = 'localhost:3000'", "`url` must be an address"),
            ("[servers.a]\nurl = 'http://h'\nheaders.k = \"secret\\n\"", "the header \"k\" has a"),
            ("[servers.a]\ncommand = 'x'\ntimeout = '0s'", "a server's timeout must be"),
            ("[servers.a__b]\ncommand = 'x'", "\"a__b\" cannot name a server"),
            ("[servers.a_]\ncommand = 'x'", "\"a_\" cannot name a server"),
            ("[servers.'a/b']\ncommand = 'x'", "\"a/b\" cannot name a server"),
        ] {
            let error = parse::<Config>("c".as_ref(), &format!("\n{table}")).unwrap_err().0;
            assert!(error.starts_with(&format!("c, line 2: {expected}")), "{error}");
        }
    }
}
