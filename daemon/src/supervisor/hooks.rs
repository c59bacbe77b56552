//! Marks a Claude Code harness that runs without sayso's gate.

use std::time::{Duration, Instant};

use sayso_proto::preview::visible;

use super::kinds::Launch;
use super::now;
use super::status::{Attention, AttentionKind, Reason};
use crate::agents::claude::{Gate, gate};
use crate::agents::switches::Session;
use crate::config::harness::HarnessConfig;

/// How often the settings of a session that started with the gate are read again.
const CHECK_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Hooks {
    launch: Launch,
    pub attention: Option<Attention>,
    /// `None` for a session that started without them: only a restart is sure to load them.
    pub check_at: Option<Instant>,
}

impl Hooks {
    /// `None` for any other program than Claude Code.
    pub fn of(entry: &HarnessConfig, launch: Launch) -> Option<Self> {
        if !entry.is_claude() {
            return None;
        }
        let mut hooks = Self { launch, attention: None, check_at: None };
        hooks.check();
        if hooks.attention.is_some() {
            hooks.check_at = None;
        }
        Some(hooks)
    }

    pub fn check(&mut self) {
        let since = self.attention.take().map_or_else(now, |it| it.since);
        let kind = AttentionKind::Hooks;
        self.attention = why_ungated(&self.launch).map(|(reason, detail)| Attention {
            kind,
            reason,
            detail,
            since,
        });
        self.check_at = Some(Instant::now() + CHECK_EVERY);
    }
}

/// Why a Claude Code that is started so would run without the gate, if it would.
fn why_ungated(launch: &Launch) -> Option<(Reason, String)> {
    let (env, cwd, args) = (launch.env.clone(), launch.workdir.clone(), launch.args.clone());
    let (reason, why) = match gate(&Session { env, cwd, args }) {
        Gate::On => return None,
        Gate::Missing(file) => (
            Reason::HooksMissing,
            format!(
                "sayso's hooks are missing from {}: run `sayso setup claude`, and restart it",
                file.display()
            ),
        ),
        Gate::Off(why) => (Reason::HooksOff, why),
    };
    Some((reason, visible(&format!("its calls are not gated, because {why}"))))
}
