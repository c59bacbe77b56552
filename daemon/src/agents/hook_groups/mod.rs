//! The installer for a JSON file in which `hooks` has a list of groups for each event. The rest of
//! the file's text is kept as it is.

mod entries;

use std::path::Path;

use anyhow::{Context, bail};
use jsonc_parser::cst::{CstObject, CstRootNode};
use serde_json::json;

use self::entries::{Hook, Installed};
use super::json;
use super::settings::{Installer, Settings, State, Target};
use crate::config::{Home, files};

pub(super) struct HookGroups {
    /// What a second is in a hook's `timeout`.
    pub timeout_unit: u64,
    /// The agent knows `"onFailure": "block"`.
    pub blocks_on_failure: bool,
    pub reads_comments: bool,
}

impl Installer for HookGroups {
    fn state(&self, file: &Settings, target: &Target) -> anyhow::Result<State> {
        let found = take_own(file, &self.parse(file)?.1, &target.program);
        let Some((first, _)) = found.first() else { return Ok(State::Missing) };
        // Any path that leads to this program will do.
        let is_this = first.program.is_absolute()
            && files::resolve(&first.program) == files::resolve(&target.program);
        let program = if is_this { &first.program } else { &target.program };
        let wanted = |home| {
            let target = Installed { program: program.clone(), home };
            entries::wanted(self, file.agent, &target, &file.path)
        };
        let found = Vec::from_iter(found.iter().map(|(_, hook)| hook));
        let named = wanted(Some(target.home.clone()))?;
        let may_lack_home = target.home.config_dir != target.home.state_dir;
        Ok(match (entries::compare(file.agent, &found, &named), file.marked) {
            (_, true) => State::Stale,
            (State::Stale, _) if may_lack_home => {
                match entries::compare(file.agent, &found, &wanted(None)?) {
                    State::Stale => State::Stale,
                    _ => State::WithoutHome,
                }
            }
            (state, _) => state,
        })
    }

    fn with_hooks(&self, file: &Settings, target: &Target) -> anyhow::Result<Option<String>> {
        if self.state(file, target)? == State::Installed {
            return Ok(None);
        }
        let (root, top) = self.parse(file)?;
        take_own(file, &top, &target.program);
        let target = Installed { program: target.program.clone(), home: Some(target.home.clone()) };
        for Hook { event, matcher, entry } in
            entries::wanted(self, file.agent, &target, &file.path)?
        {
            let group = match matcher {
                Some(matcher) => json!({ "matcher": matcher, "hooks": [entry] }),
                None => json!({ "hooks": [entry] }),
            };
            top.object_value_or_set("hooks").array_value_or_set(&event).append(json::input(group));
        }
        Ok(Some(root.to_string()))
    }

    fn without_hooks(&self, file: &Settings, target: &Target) -> anyhow::Result<Option<String>> {
        let (root, top) = self.parse(file)?;
        Ok((!take_own(file, &top, &target.program).is_empty()).then(|| root.to_string()))
    }

    fn home(&self, file: &Settings, program: &Path) -> Option<Home> {
        take_own(file, &self.parse(file).ok()?.1, program).pop()?.0.home
    }
}

impl HookGroups {
    /// The whole text, and its object.
    fn parse(&self, file: &Settings) -> anyhow::Result<(CstRootNode, CstObject)> {
        let left_alone = format!("{} was left alone", file.path.display());
        let root = json::parse(&file.text, self.reads_comments)
            .with_context(|| format!("{left_alone}, as {} cannot read it", file.agent.title))?;
        let mut lists = file.agent.events.iter().map(|(event, _)| *event);
        let fits = |top: &CstObject| {
            has_at_most_one(top, "hooks", || top.object_value("hooks").is_some())
                && top.object_value("hooks").is_none_or(|all| {
                    lists.all(|it| has_at_most_one(&all, it, || all.array_value(it).is_some()))
                })
        };
        let Some(top) = root.object_value().filter(fits) else {
            bail!(
                "{left_alone}: it must be an object with one `hooks`, and in that one list for each event"
            )
        };
        Ok((root, top))
    }
}

/// Removes sayso's hooks, and whatever held nothing else. Each comes with what it runs.
fn take_own(file: &Settings, top: &CstObject, program: &Path) -> Vec<(Installed, Hook)> {
    let mut found = Vec::new();
    let Some(all) = top.object_value("hooks") else { return found };
    for event in all.properties() {
        let (Some(name), Some(groups)) = (event.decoded_name(), event.array_value()) else {
            continue;
        };
        let before_event = found.len();
        for group in groups.elements().iter().filter_map(|it| it.as_object()) {
            let Some(list) = group.array_value("hooks") else { continue };
            let matcher = group.get("matcher").and_then(|it| it.value()?.as_string_lit());
            let matcher = matcher.and_then(|it| it.decoded_value().ok());
            let before_group = found.len();
            for node in list.elements() {
                let entry = node.to_serde_value().unwrap_or_default();
                let command = entry["command"].as_str().unwrap_or_default();
                if let Some(installed) = entries::installed(command, file.agent, program) {
                    let (event, matcher) = (name.clone(), matcher.clone());
                    found.push((installed, Hook { event, matcher, entry }));
                    node.remove();
                }
            }
            if found.len() > before_group && list.elements().is_empty() {
                group.remove();
            }
        }
        if found.len() > before_event && groups.elements().is_empty() {
            event.remove();
        }
    }
    if !found.is_empty()
        && all.properties().is_empty()
        && let Some(hooks) = top.get("hooks")
    {
        hooks.remove();
    }
    found
}

/// Of two equal keys, the agent would read the last and the editor change the first.
fn has_at_most_one(object: &CstObject, key: &str, fits: impl Fn() -> bool) -> bool {
    let properties = object.properties().into_iter();
    match properties.filter(|it| it.decoded_name().as_deref() == Some(key)).count() {
        0 => true,
        1 => fits(),
        _ => false,
    }
}
