//! The installer for a file that lists commands by event. The rest of the file's text is kept as it is.

mod entries;
mod json;
mod toml;

use std::path::Path;

use anyhow::{Context, bail, ensure};

pub(super) use self::json::EMPTY;
use self::{entries::Hook, json::Groups};
use super::settings::{Installer, Settings, State, Target};
use super::{installed::Installed, switches::Layer};
use crate::config::Home;

pub(super) struct HookGroups {
    pub format: Format,
    /// What a second is in a hook's `timeout`.
    pub timeout_unit: u64,
    /// The agent knows `"onFailure": "block"`.
    pub blocks_on_failure: bool,
    pub reads_comments: bool,
    pub reads_past_mark: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    /// JSON, in which `hooks` has a list of groups for each event.
    Nested,
    /// Droid's: the same with the events at the top.
    Events,
    Toml,
}

impl Installer for HookGroups {
    fn state(&self, file: &Settings, target: &Target) -> anyhow::Result<State> {
        let (_, found) = self.take_own(file, &target.program)?;
        if self.format == Format::Events {
            refuse_bare_hooks(file)?;
        }
        let Some(first) = found.first() else { return Ok(State::Missing) };
        let first = entries::installed(first, file.agent, &target.program);
        let Installed { program, .. } = Installed::of(target, first.as_ref());
        let wanted = |home| {
            let target = Installed { program: program.clone(), home };
            entries::wanted(self, file.agent, &target, &file.path)
        };
        let found = Vec::from_iter(&found);
        let named = wanted(Some(target.home.clone()))?;
        let may_lack_home = target.home.config_dir != target.home.state_dir;
        let is_unread = !file.mark.is_empty() && !self.reads_past_mark;
        Ok(match (entries::compare(file.agent, &found, &named), is_unread) {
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
        let wanted = entries::wanted(self, file.agent, &Installed::of(target, None), &file.path)?;
        let (rest, _) = self.take_own(file, &target.program)?;
        match self.format {
            Format::Toml => return toml::add(&rest, &wanted).map(Some),
            Format::Events => hide_nothing(file, &wanted)?,
            Format::Nested => {}
        }
        let mut groups = Groups::parse(&rest, self, file.agent)?;
        wanted.into_iter().try_for_each(|hook| groups.add(hook))?;
        Ok(Some(groups.text))
    }

    fn without_hooks(&self, file: &Settings, target: &Target) -> anyhow::Result<Option<String>> {
        let (rest, found) = self.take_own(file, &target.program)?;
        Ok((!found.is_empty()).then_some(rest))
    }

    fn home(&self, file: &Settings, program: &Path) -> Option<Home> {
        entries::installed(self.take_own(file, program).ok()?.1.last()?, file.agent, program)?.home
    }

    fn keeps_mark(&self) -> bool {
        self.reads_past_mark
    }
}

impl HookGroups {
    pub const USUAL: Self = Self {
        format: Format::Nested,
        timeout_unit: 1,
        blocks_on_failure: false,
        reads_comments: false,
        reads_past_mark: false,
    };

    /// The text without sayso's hooks, and those hooks.
    fn take_own(&self, file: &Settings, program: &Path) -> anyhow::Result<(String, Vec<Hook>)> {
        let is_own = |hook: &Hook| entries::installed(hook, file.agent, program).is_some();
        let taken = match self.format {
            Format::Toml => toml::take(&file.text, is_own),
            _ => Groups::parse(&file.text, self, file.agent).map(|mut groups| {
                let found = groups.take(is_own);
                (groups.text, found)
            }),
        };
        taken.with_context(|| format!("{} was left alone", file.path.display()))
    }
}

/// Droid reads a whole list as its first item is written, and would find no command in a group.
fn refuse_bare_hooks(file: &Settings) -> anyhow::Result<()> {
    let own = Layer::json(&file.path);
    for (event, _) in file.agent.events {
        ensure!(
            own.settings[event][0].get("command").is_none(),
            "in {}, no hook of sayso's would run after the bare one for {event}: put that in a group, as {{\"hooks\": [HOOK]}}",
            own.name
        );
    }
    Ok(())
}

/// Refuses to switch off the user's hooks in Droid's other files. This one takes the place of the
/// older `hooks/hooks.json`, and each event in it hides that event in `settings.json`.
fn hide_nothing(file: &Settings, wanted: &[Hook]) -> anyhow::Result<()> {
    let [older, other] =
        ["hooks/hooks.json", "settings.json"].map(|it| Layer::json(&file.path.with_file_name(it)));
    let own = Layer::json(&file.path);
    ensure!(
        file.path.exists() || older.settings.as_object().is_none_or(|it| it.is_empty()),
        "{} would switch off the hooks in {}: move that file there first",
        own.name,
        older.name
    );
    for Hook { event, .. } in wanted {
        let theirs = other.settings["hooks"][event].as_array();
        if theirs.is_some_and(|it| !it.is_empty()) && own.get(event).is_none() {
            bail!(
                "{} was left alone, as a {event} hook in it would switch off those in {}: move them over first",
                own.name,
                other.name
            );
        }
    }
    Ok(())
}
