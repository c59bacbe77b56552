//! In system mode, hooks in the files that an agent takes from root, and that no setting of the
//! user's switches off.

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::settings::{Settings, Target};
use super::{ALL, Agent};
use crate::config::{files, system};

/// Codex has one file for all that root requires of it, so sayso's lines there are marked.
const CODEX: &str = "/etc/codex/requirements.toml";
const BEGIN: &str = "# From here to the like line below, `sayso system install` wrote this.\n";
const END: &str = "# End of what `sayso system install` wrote.\n";
const FEATURE: &str = "hooks = true # Written by `sayso system install`.\n";

/// The file, for an agent that can be locked.
pub fn of(agent: &Agent) -> Option<&'static str> {
    match agent.name {
        "claude" => Some("/etc/claude-code/managed-settings.d/sayso.json"),
        "codex" => Some(CODEX),
        "copilot" => Some("/etc/github-copilot/policy.d/sayso.json"),
        _ => None,
    }
}

/// Whether the user's own settings have no say.
pub fn holds(agent: &Agent) -> bool {
    system::is_on() && of(agent).is_some()
}

/// Each file, as it is to be.
pub fn planned() -> anyhow::Result<Vec<(&'static str, String)>> {
    let each = ALL.iter().filter_map(|agent| Some((agent, of(agent)?)));
    each.map(|(agent, path)| Ok((path, wanted(agent, path)?))).collect()
}

/// Each file, with what is left of it without sayso.
pub fn without_own() -> anyhow::Result<Vec<(&'static str, String)>> {
    ALL.iter().filter_map(|agent| of(agent)).map(|path| Ok((path, rest(path)?))).collect()
}

pub fn check(agent: &'static Agent) -> anyhow::Result<()> {
    let Some(path) = of(agent) else { return Ok(()) };
    ensure!(
        files::read_text(path.as_ref())? == Some(wanted(agent, path)?),
        "{}'s hooks are not locked as this program would lock them: run `sudo sayso system install` again",
        agent.title
    );
    Ok(())
}

fn rest(path: &str) -> anyhow::Result<String> {
    if path != CODEX {
        return Ok(String::new());
    }
    let text = files::read_text(Path::new(path))?.unwrap_or_default().replace(FEATURE, "");
    let Some((before, own)) = text.split_once(BEGIN) else { return Ok(text) };
    let (_, after) =
        own.split_once(END).with_context(|| format!("{path} has lost the line {END:?}"))?;
    Ok([before, after].concat())
}

fn wanted(agent: &'static Agent, path: &str) -> anyhow::Result<String> {
    let hooks =
        Settings::blank(agent, path.into())?.with_hooks(&Target::of_system())?.unwrap_or_default();
    if agent.name == "copilot" {
        return copilots_policy(&hooks);
    }
    if path != CODEX {
        return Ok(hooks);
    }
    with_requirements(&rest(path)?, &hooks)
        .with_context(|| format!("sayso's hooks cannot be added to {path}"))
}

/// Copilot reads a policy only in its own form: with a version, no groups, and other keys.
fn copilots_policy(hooks: &str) -> anyhow::Result<String> {
    let mut policy: Value = serde_json::from_str(hooks)?;
    for groups in policy["hooks"].as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
        for group in groups.as_array_mut().into_iter().flatten() {
            let hook = &group["hooks"][0];
            let fields = [
                ("type", &hook["type"]),
                ("matcher", &group["matcher"]),
                ("bash", &hook["command"]),
                ("timeoutSec", &hook["timeout"]),
            ];
            let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
            *group = fields.map(|(key, value)| (key, value.clone())).collect();
        }
    }
    policy["version"] = 1.into();
    Ok(format!("{policy:#}\n"))
}

/// Without `features.hooks`, a flag of the user's would switch them off.
fn with_requirements(rest: &str, hooks: &str) -> anyhow::Result<String> {
    let (mut text, known): (_, toml::Table) = (rest.to_owned(), rest.parse()?);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let mut own = toml::to_string(&serde_json::from_str::<toml::Table>(hooks)?)?;
    match known.get("features").map(|features| features.get("hooks")) {
        None => own += "\n[features]\nhooks = true\n",
        Some(Some(set)) => {
            ensure!(set.as_bool() == Some(true), "it sets `features.hooks` to {set}")
        }
        Some(None) => {
            let is_header = |line: &&str| line.trim_start().starts_with("[features]");
            let header = text
                .split_inclusive('\n')
                .find(is_header)
                .context("add `hooks = true` to its `features`")?;
            text = text.replacen(header, &format!("{header}{FEATURE}"), 1);
        }
    }
    let text = [&text, BEGIN, &own, END].concat();
    text.parse::<toml::Table>().context("write its own hooks as [[hooks.EVENT]] tables")?;
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codexs_own_requirements_are_kept() {
        let hooks = r#"{"hooks":{"Stop":[{"hooks":[{"command":"sayso"}]}]}}"#;
        let theirs = "[[hooks.Stop]]\nhooks = [{ command = 'theirs' }]\n";
        for rest in
            ["", "a = 1", "[features] # ours\r\nb = false\r\n", "features.hooks = true\n", theirs]
        {
            let text = with_requirements(rest, hooks).unwrap();
            let all: toml::Table = text.parse().unwrap();
            assert_eq!(all["features"]["hooks"].as_bool(), Some(true), "{text}");
            let last = all["hooks"]["Stop"].as_array().unwrap().last().unwrap();
            assert_eq!(last["hooks"][0]["command"].as_str(), Some("sayso"));
            assert!(text.replace(FEATURE, "").starts_with(rest), "{text}");
        }
        for rest in ["[features]\nhooks = false", "features = { a = true }", "hooks = {}", "= 1"] {
            assert!(with_requirements(rest, hooks).is_err(), "{rest}");
        }
    }
}
