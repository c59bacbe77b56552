//! `[harness.NAME]`: an agent that the daemon keeps running.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, ops::RangeInclusive, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::CheckedTable;

pub const DEV_CHANNELS_FLAG: &str = "--dangerously-load-development-channels";
pub const ROWS: RangeInclusive<u16> = 2..=500;
pub const COLS: RangeInclusive<u16> = 2..=1000;

/// A harness's name, which also names its files.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if !starts_well || !is_plain(&name) || name.len() > 64 {
            return Err(format!(
                "{name:?} cannot name a harness: use up to 64 letters, digits, `-`, `_` and `.`, \
                 with a letter or digit first"
            ));
        }
        Ok(Self(name))
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    ClaudeCode,
    Command,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    Always,
    OnFailure,
    Never,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self", default = "HarnessConfig::default", deny_unknown_fields)]
pub struct HarnessConfig {
    #[serde(rename = "harness")]
    pub kind: Kind,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub restart: Restart,
    #[serde(deserialize_with = "super::duration", serialize_with = "write_duration")]
    pub restart_delay: Duration,
    pub rows: u16,
    pub cols: u16,
    pub prepare: bool,
    pub approve_api_key: bool,
    pub accept_dev_channels: Option<BTreeSet<String>>,
}

impl Default for HarnessConfig {
    fn default() -> Self {
        Self {
            kind: Kind::Command,
            command: None,
            args: Vec::new(),
            workdir: None,
            env: BTreeMap::new(),
            restart: Restart::OnFailure,
            restart_delay: Duration::from_secs(1),
            rows: 40,
            cols: 120,
            prepare: true,
            approve_api_key: false,
            accept_dev_channels: None,
        }
    }
}

impl HarnessConfig {
    pub fn program(&self) -> &str {
        self.command.as_deref().unwrap_or("claude")
    }

    /// Whether this is Claude Code with its terminal interface.
    pub fn is_resident_claude(&self) -> bool {
        self.kind == Kind::ClaudeCode && !self.prints()
    }

    /// Whether this is Claude Code, by its kind or by its program's name.
    pub fn is_claude(&self) -> bool {
        self.agent() == "claude"
    }

    /// The file name of its program, which for Claude Code can be any.
    pub fn agent(&self) -> &str {
        match self.kind {
            Kind::ClaudeCode => "claude",
            Kind::Command => self.program().rsplit('/').next().unwrap_or_default(),
        }
    }

    /// Whether Claude Code would run without its terminal interface.
    pub fn prints(&self) -> bool {
        // `-c` is the one switch that can stand before `p` in a cluster without taking it as a value.
        let prints =
            |arg: &str| arg == "--print" || arg.starts_with("-p") || arg.starts_with("-cp");
        self.options().any(prints)
    }

    /// The entries after the flag, which takes every word up to the next option.
    pub fn dev_channels(&self) -> BTreeSet<String> {
        let (mut entries, mut after_flag) = (BTreeSet::new(), false);
        for arg in self.options() {
            if arg.starts_with('-') {
                after_flag = arg == DEV_CHANNELS_FLAG;
                let joined =
                    arg.strip_prefix(DEV_CHANNELS_FLAG).and_then(|it| it.strip_prefix('='));
                entries.extend(joined.map(str::to_owned));
            } else if after_flag {
                entries.insert(arg.to_owned());
            }
        }
        entries
    }

    fn options(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(String::as_str).take_while(|arg| *arg != "--")
    }

    fn check_program(&self) -> Result<(), String> {
        let words = self.command.iter().chain(&self.args).chain(&self.workdir);
        let mistake = if self.kind == Kind::Command && self.command.is_none() {
            "a harness needs `command`, or `harness = \"claude-code\"`".into()
        } else if words.chain(self.env.keys()).chain(self.env.values()).any(|it| it.contains('\0'))
        {
            "a program cannot be given a NUL character".into()
        } else if let Some(key) = self.env.keys().find(|key| key.is_empty() || key.contains('=')) {
            format!("{key:?} cannot name an environment variable")
        } else if !ROWS.contains(&self.rows) || !COLS.contains(&self.cols) {
            format!("`rows` must be in {ROWS:?} and `cols` in {COLS:?}")
        } else if self.restart_delay.is_zero() || self.restart_delay > Duration::from_hours(24) {
            "`restart_delay` must be more than nothing and at most 24h".into()
        } else if self.approve_api_key && (self.kind != Kind::ClaudeCode || !self.prepare) {
            "`approve_api_key` needs `harness = \"claude-code\"`, and `prepare` left on".into()
        } else {
            return Ok(());
        };
        Err(mistake)
    }

    fn check_accepted(&self, accepted: &BTreeSet<String>) -> Result<(), String> {
        let is_entry = |entry: &str| match entry.split_once(':') {
            Some(("server", name)) => is_plain(name),
            Some(("plugin", id)) => {
                id.split_once('@').is_some_and(|(a, b)| is_plain(a) && is_plain(b))
            }
            _ => false,
        };
        let loaded = self.dev_channels();
        let mistake = if self.kind != Kind::ClaudeCode {
            "is only for `harness = \"claude-code\"`".into()
        } else if !self.is_resident_claude() {
            "is only for a resident session, and -p or --print in `args` makes a one-shot".into()
        } else if let Some(entry) = accepted.iter().find(|entry| !is_entry(entry)) {
            format!("has {entry:?}, which is neither server:NAME nor plugin:NAME@MARKETPLACE")
        } else if *accepted != loaded {
            let only = |place, here: &BTreeSet<String>, there| {
                let entries = Vec::from_iter(here.difference(there));
                (!entries.is_empty()).then(|| format!("; only in `{place}`: {entries:?}"))
            };
            format!(
                "must equal the entries after {DEV_CHANNELS_FLAG}{}{}",
                only("accept_dev_channels", accepted, &loaded).unwrap_or_default(),
                only("args", &loaded, accepted).unwrap_or_default(),
            )
        } else {
            return Ok(());
        };
        Err(format!("`accept_dev_channels` {mistake}"))
    }
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
}

fn write_duration<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(*duration))
}

impl CheckedTable for HarnessConfig {
    fn fields<'de, D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        Self::deserialize(table)
    }

    fn check(&self) -> Result<(), String> {
        self.check_program()?;
        // The daemon has no working directory that a person would mean.
        let is_rooted = |it: &str| it.starts_with('/') || it == "~" || it.starts_with("~/");
        if let Some(workdir) = self.workdir.as_ref().filter(|workdir| !is_rooted(workdir)) {
            return Err(format!("the workdir {workdir:?} must start with / or ~/"));
        }
        self.accept_dev_channels.iter().try_for_each(|accepted| self.check_accepted(accepted))
    }
}

impl<'de> Deserialize<'de> for HarnessConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// An entry from a project's file or from the control socket. An agent can write to both, so it
/// is never read with `accept_dev_channels`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guest(pub HarnessConfig);

impl CheckedTable for Guest {
    fn fields<'de, D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        HarnessConfig::fields(table).map(Self)
    }

    fn check(&self) -> Result<(), String> {
        if self.0.accept_dev_channels.is_some() {
            return Err("`accept_dev_channels` is valid only in the global config and harness.d, \
                        never in a project file or over the control socket"
                .into());
        }
        self.0.check_program()
    }
}

impl<'de> Deserialize<'de> for Guest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

impl Serialize for Guest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        HarnessConfig::serialize(&self.0, serializer)
    }
}

/// The entries of config files that are valid. Their other tables may be those of a newer sayso.
pub fn entries_in(texts: &[String]) -> Result<BTreeMap<Name, HarnessConfig>, toml::de::Error> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        harness: BTreeMap<Name, HarnessConfig>,
    }
    let mut entries = BTreeMap::new();
    for text in texts {
        entries.extend(toml::from_str::<File>(text)?.harness);
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, ProjectConfig, parse};

    /// FLAG stands for the flag.
    fn claude(args: &str, accepted: &str) -> String {
        let args = Vec::from_iter(
            args.replace("FLAG", super::DEV_CHANNELS_FLAG).split(' ').map(String::from),
        );
        let accepted = Vec::from_iter(accepted.split_whitespace());
        format!(
            "[harness.a]\nharness = 'claude-code'\nargs = {args:?}\naccept_dev_channels = {accepted:?}"
        )
    }

    #[test]
    fn accepted_entries_may_be_spread_over_args_in_any_order() {
        for args in [
            "FLAG server:a plugin:b@c",
            "--model x FLAG plugin:b@c server:a --verbose go",
            "FLAG=server:a go FLAG plugin:b@c -- server:d -p",
        ] {
            parse::<Config>("c".as_ref(), &claude(args, "server:a plugin:b@c")).unwrap();
        }
    }

    #[test]
    fn a_mistake_in_a_harness_is_named_with_its_line() {
        let command = |more: &str| format!("[harness.a]\ncommand = 'x'\n{more}");
        for (table, expected) in [
            (
                claude("FLAG server:a server:b", "server:a"),
                r#"channels; only in `args`: ["server:b"]"#,
            ),
            (
                claude("FLAG server:a", "server:b"),
                r#"only in `accept_dev_channels`: ["server:b"]; only in `args`: ["server:a"]"#,
            ),
            (
                claude("--channels server:a", "server:a"),
                r#"only in `accept_dev_channels`: ["server:a"]"#,
            ),
            (claude("FLAG server:a", ""), r#"only in `args`: ["server:a"]"#),
            (claude("-p go FLAG server:a", "server:a"), "makes a one-shot"),
            (claude("FLAG server:a --print", "server:a"), "makes a one-shot"),
            (claude("FLAG server:*", "server:*"), "\"server:*\", which is neither"),
            (claude("FLAG plugin:a", "plugin:a"), "\"plugin:a\", which is neither"),
            (claude("FLAG server:", "server:"), "\"server:\", which is neither"),
            (command("accept_dev_channels = []"), "is only for `harness = \"claude-code\"`"),
            (command("approve_api_key = true"), "`approve_api_key` needs"),
            (command("workdir = 'here'"), "must start with / or ~/"),
            (command("restart_delay = '0s'"), "`restart_delay` must be"),
            (command("cols = 1"), "`rows` must be in"),
            (command("env.'A=B' = ''"), "cannot name an environment variable"),
            ("[harness.a]".into(), "a harness needs `command`"),
            ("[harness.'../a']\ncommand = 'x'".into(), "cannot name a harness"),
        ] {
            let error = parse::<Config>("c".as_ref(), &format!("\n{table}")).unwrap_err().0;
            assert!(error.starts_with("c, line 2: ") && error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_project_cannot_accept_channels() {
        let table = claude("FLAG server:a", "server:a");
        let error = parse::<ProjectConfig>("p".as_ref(), &table).unwrap_err().0;
        assert!(error.contains("valid only in the global config and harness.d"), "{error}");
    }
}
