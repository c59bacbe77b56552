//! The installer for an agent that loads plugins and runs no commands. The plugin is a file of
//! sayso's own, which speaks the contract in [`super::generic`].

use std::path::Path;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::installed::Installed;
use super::settings::{Installer, Settings, State, Target};
use crate::config::Home;

const HEADING: &str = "// Written by `sayso setup`, which replaces any change to this file.";
const SETUP: &str = "const SETUP = ";

pub(super) struct Plugin {
    /// The part that is the agent's own.
    pub source: &'static str,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    program: String,
    args: Vec<String>,
    read_only: Vec<String>,
    advice: String,
}

impl Installer for Plugin {
    fn state(&self, file: &Settings, target: &Target) -> anyhow::Result<State> {
        if file.text.is_empty() {
            return Ok(State::Missing);
        }
        ensure!(
            file.text.contains(HEADING),
            "{} was left alone, as it is not the plugin that sayso wrote: move it away, and run `sayso setup {}`",
            file.path.display(),
            file.agent.name
        );
        // An agent may skip a plugin that does not parse, so no difference is taken to be harmless.
        let wanted = self.text(file, &Installed::of(target, installed(file).as_ref()))?;
        Ok(if file.text.lines().eq(wanted.lines()) { State::Installed } else { State::Stale })
    }

    fn with_hooks(&self, file: &Settings, target: &Target) -> anyhow::Result<Option<String>> {
        let is_installed = self.state(file, target)? == State::Installed;
        (!is_installed).then(|| self.text(file, &Installed::of(target, None))).transpose()
    }

    fn without_hooks(&self, file: &Settings, _: &Target) -> anyhow::Result<Option<String>> {
        Ok(file.text.contains(HEADING).then(String::new))
    }

    fn home(&self, file: &Settings, _: &Path) -> Option<Home> {
        installed(file)?.home
    }

    fn owns_file(&self) -> bool {
        true
    }
}

impl Plugin {
    /// The two sources as one file, since an agent takes each file and each export for a plugin.
    fn text(&self, file: &Settings, target: &Installed) -> anyhow::Result<String> {
        let mut args = target.words(file.agent)?;
        let setup = serde_json::to_string(&Setup {
            program: args.remove(0),
            args,
            read_only: file.agent.read_only.iter().map(|tool| (*tool).to_owned()).collect(),
            advice: super::advice(&file.path.display().to_string()),
        })?;
        let shared = include_str!("hook.ts").lines().map(|line| {
            match line.starts_with("declare const SETUP") {
                true => format!("{SETUP}{setup};\n"),
                false => format!("{}\n", line.trim_start_matches("export ")),
            }
        });
        let own = self.source.replace("import { sayso } from \"./hook\";\n", "");
        Ok(format!("{HEADING}\n{}\n{own}", String::from_iter(shared)))
    }
}

fn installed(file: &Settings) -> Option<Installed> {
    let setup = file.text.lines().find_map(|line| line.strip_prefix(SETUP)?.strip_suffix(';'))?;
    let Setup { program, args, .. } = serde_json::from_str(setup).ok()?;
    let words = Vec::from_iter([&program].into_iter().chain(&args).map(String::as_str));
    Some(Installed::parse(&words, file.agent)?.0)
}
