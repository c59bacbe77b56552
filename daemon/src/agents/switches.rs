//! The settings, variables and flags under which an agent skips sayso's hooks. Each agent's module
//! reads them in that agent's own order of precedence.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::json;
use crate::config::{Env, current_env, files};

/// How an agent is started.
pub struct Session {
    pub env: Env,
    pub cwd: PathBuf,
    pub args: Vec<String>,
}

impl Session {
    /// As it would be from this shell, with no arguments.
    pub fn here() -> Self {
        let cwd = std::env::current_dir().unwrap_or_default();
        Self { env: current_env(), cwd, args: Vec::new() }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// In words, if one of these variables is on.
    pub(super) fn flag(&self, names: &[&str]) -> Option<String> {
        let name = names.iter().find(|name| self.variable(name).is_some_and(is_on))?;
        Some(format!("{name} is set"))
    }

    /// The path that `variable` names, or else `usual`.
    pub(super) fn path(&self, variable: &str, usual: &str) -> PathBuf {
        let path = Path::new(self.variable(variable).unwrap_or(usual));
        match (path.strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.cwd.join(path),
        }
    }

    /// The top of the repository, or else the working directory.
    pub(super) fn project_root(&self) -> &Path {
        self.cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&self.cwd)
    }
}

pub(super) fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&&*value.trim().to_lowercase())
}

/// One source of settings. It is empty if it cannot be read.
#[derive(Clone)]
pub(super) struct Layer {
    pub name: String,
    pub settings: Value,
}

impl Layer {
    pub(super) fn json(file: &Path) -> Self {
        Self::read(file, |text| json::parse(text, true).ok()?.to_serde_value())
    }

    pub(super) fn toml(file: &Path) -> Self {
        Self::read(file, |text| toml::from_str(text).ok())
    }

    pub(super) fn read(file: &Path, parse: impl Fn(&str) -> Option<Value>) -> Self {
        let settings = files::read_text(file).ok().flatten().and_then(|text| parse(&text));
        Self { name: file.display().to_string(), settings: settings.unwrap_or_default() }
    }

    /// `key` has dots between its parts.
    pub(super) fn get<'a>(&'a self, key: &'a str) -> Option<Setting<'a>> {
        let value = key.split('.').try_fold(&self.settings, |value, part| value.get(part))?;
        Some(Setting { key, value, layer: &self.name })
    }
}

pub(super) struct Setting<'a> {
    pub key: &'a str,
    pub value: &'a Value,
    pub layer: &'a str,
}

/// The setting that holds, of `layers` with the strongest first.
pub(super) fn in_force<'a>(layers: &'a [Layer], key: &'a str) -> Option<Setting<'a>> {
    layers.iter().find_map(|layer| layer.get(key))
}

/// In words, if the setting that holds is `wanted`.
pub(super) fn set_to(layers: &[Layer], key: &str, wanted: bool) -> Option<String> {
    in_force(layers, key).filter(|it| *it.value == wanted).map(|it| it.to_string())
}

impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { key, value, layer } = self;
        match value {
            Value::Array(_) | Value::Object(_) => write!(f, "{key} is set in {layer}"),
            _ => write!(f, "{key} is {value} in {layer}"),
        }
    }
}
