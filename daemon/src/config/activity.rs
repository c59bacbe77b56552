//! `[activity]`: the record of every call that the gate sees.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ActivityConfig {
    /// Zero turns it off.
    #[serde(deserialize_with = "span")]
    pub keep: Duration,
}

impl Default for ActivityConfig {
    fn default() -> Self {
        Self { keep: Duration::from_hours(30 * 24) }
    }
}

fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let example = "a time like \"30d\", or \"0s\" for none";
    let text = String::deserialize(deserializer)
        .map_err(|_| D::Error::custom(format!("expected {example}, in quotes")))?;
    humantime::parse_duration(&text)
        .map_err(|_| D::Error::custom(format!("{text:?} is not {example}")))
}
