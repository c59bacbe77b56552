//! The configuration: `config.toml`, `harness.d`, and a project's `.sayso.toml`.

mod activity;
mod choice;
pub mod edit;
mod file;
pub mod files;
pub mod harness;
mod home;
pub mod link;
pub mod push;
pub mod rules;
pub mod secrets;
pub mod servers;
mod sources;
pub mod system;
#[cfg(test)]
mod tests;
mod variables;
mod warnings;
pub mod web;

use std::{collections::BTreeMap, path::Path};

pub use sayso_policy::config::{CheckedTable, PROJECT_FILE, duration};
use sayso_policy::config::{PolicyConfig, ProjectPolicy};
use serde::{Deserialize, de::DeserializeOwned};

pub use self::file::ConfigFile;
pub use self::home::{Env, Home, create_private_dir, current_env, expand_home};
pub use self::sources::{Loaded, SETTLE_TIME, Sources};
use self::{harness::HarnessConfig, link::LinkConfig, servers::ServerConfig, web::WebConfig};

/// It comes with a checkout, and is read in the middle of a call.
const LARGEST_PROJECT_FILE: u64 = 1 << 20;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub link: LinkConfig,
    pub policy: PolicyConfig,
    pub servers: BTreeMap<servers::Alias, ServerConfig>,
    pub push: Option<push::PushConfig>,
    pub web: WebConfig,
    pub activity: activity::ActivityConfig,
    pub harness: BTreeMap<harness::Name, HarnessConfig>,
}

/// A project's `.sayso.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    pub policy: ProjectPolicy,
    pub harness: BTreeMap<harness::Name, harness::Guest>,
}

/// A config that cannot be used. A command that meets one exits with 2.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl From<anyhow::Error> for ConfigError {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

impl Config {
    /// The files as they are now. [`Loaded::read`] falls back to the last good ones.
    pub fn read(home: &Home) -> Result<Self, ConfigError> {
        Sources::read(home)?.parse(home)
    }
}

impl ProjectConfig {
    /// The project files that apply in `folder`, nearest first.
    pub fn files_above(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> {
        folder.ancestors().map(|it| it.join(PROJECT_FILE)).filter(|it| files::stamp(it).is_some())
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        parse(path, &Self::text(path)?)
    }

    pub fn text(path: &Path) -> Result<String, ConfigError> {
        if path.metadata().is_ok_and(|it| it.len() > LARGEST_PROJECT_FILE) {
            return Err(ConfigError(format!("{} is past the limit of 1 MiB", path.display())));
        }
        Ok(files::read_text(path)?.unwrap_or_default())
    }
}

/// Parses `text`. An error names `path` and the line.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, ConfigError> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        ConfigError(format!("{}, line {line}: {}", path.display(), error.message().trim_end()))
    })
}
