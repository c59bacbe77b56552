//! `[activity]`: the record of every call that the gate sees.

use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ActivityConfig {
    /// Zero turns it off.
    #[serde(deserialize_with = "super::duration")]
    pub keep: Duration,
}

impl Default for ActivityConfig {
    fn default() -> Self {
        Self { keep: Duration::from_hours(30 * 24) }
    }
}
