//! `sayso mcp --channel` among the MCP servers of a Claude Code user.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::{Value, json};

use super::state;
use crate::agents::{json::Document, settings::Target};

/// The server's name in Claude Code.
const NAME: &str = "sayso";

/// How to start Claude Code so that it takes the server as a channel.
pub const START: &str = "claude --dangerously-load-development-channels server:sayso";

const DEVELOPMENT: &str = "--dangerously-load-development-channels";
const PATH: &[&str] = &["mcpServers", NAME];
const ARGS: [&str; 2] = ["mcp", "--channel"];

/// The server as Claude Code's settings have it.
pub fn entry(target: &Target) -> anyhow::Result<Value> {
    let args = [ARGS.map(String::from).into(), target.home.args()?].concat();
    let program = serde_json::to_value(&target.program)?;
    Ok(json!({"type": "stdio", "args": args, "env": {}, "command": program}))
}

/// Returns the file, and whether it needed a change. Other variables in the entry are kept.
pub fn register(target: &Target, dry_run: bool) -> anyhow::Result<(PathBuf, bool)> {
    let wanted = entry(target)?;
    state::edit(dry_run, &|text| {
        let (mut wanted, state) = (wanted.clone(), Document::parse(text)?);
        if let Some(old) = &state.get(PATH)? {
            ensure!(
                is_own(old),
                "it has another server named {NAME}, which `claude mcp remove {NAME}` removes"
            );
            let variables = old["env"].as_object().into_iter().flatten();
            for (name, value) in variables.filter(|(name, _)| *name != "SAYSO_HOME") {
                wanted["env"][name] = value.clone();
            }
        }
        state.set(PATH, wanted).map(|()| state.text())
    })
}

/// As [`register`]. A file that cannot be read has no server that Claude Code would start.
pub fn unregister(dry_run: bool) -> anyhow::Result<(PathBuf, bool)> {
    state::edit(dry_run, &|text| {
        let has_own =
            |state: &Document| state.get(PATH).is_ok_and(|it| it.as_ref().is_some_and(is_own));
        match Document::parse(text).ok().filter(has_own) {
            Some(state) => state.remove(PATH).map(|()| state.text()),
            None => Ok(text.to_owned()),
        }
    })
}

/// Whether `words` start a Claude Code that takes no channel of sayso's. It then drops messages
/// without a word, so its command line is the only sign.
pub fn is_left_out(words: &[String]) -> bool {
    let is_claude = |word: &String| {
        word.rsplit('/').next() == Some("claude")
            || word.contains("/claude-code/")
            || word.contains("/claude/versions/")
    };
    let is_printing = words.iter().any(|it| it == "-p" || it == "--print");
    let mut flag = "";
    for word in words {
        if word.starts_with('-') {
            flag = word.split('=').next().unwrap_or_default();
        }
        if word.contains(NAME) && (flag == "--channels" || (flag == DEVELOPMENT && !is_printing)) {
            return false;
        }
    }
    words.iter().take(2).any(is_claude)
}

fn is_own(entry: &Value) -> bool {
    let args = entry["args"].as_array().map_or(&[][..], Vec::as_slice);
    let names_home = |pair: &[Value]| pair[0] == "--home" || pair[0] == "--config-dir";
    args.strip_prefix(&ARGS.map(Value::from)).is_some_and(|rest| rest.chunks(2).all(names_home))
}
