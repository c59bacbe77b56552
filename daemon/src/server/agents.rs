//! Finds the process of each session's agent, and notices when it has gone.

use std::collections::BTreeSet;
use std::time::Duration;

use sayso_control::agent::{Progress, Request};
use sayso_host::{Event, Peer};

use super::Driver;
use crate::{control::clock, process};

const CHECK_INTERVAL: Duration = Duration::from_secs(3);

impl Driver {
    /// It looks at the start and end of each turn, so that a call need not pay for it.
    pub(super) fn identify_agent(&mut self, peer: Peer, request: &mut Request) {
        let known = |id: &str| self.host.session(id).filter(|it| it.is_live());
        let is_new = |id: &str| known(id).is_none_or(|it| it.process.is_none());
        let (process, is_in_harness) = match request {
            Request::OpenSession { process, .. } => (process, false),
            Request::Submit { call, .. } if call.session.as_deref().is_some_and(is_new) => {
                let Some(origin) = &mut call.origin else { return };
                (&mut origin.process, call.harness.is_some())
            }
            Request::Report(report) => match report.event {
                Progress::Ran { .. } | Progress::SessionEnded => return,
                _ => (&mut report.origin.process, report.harness.is_some()),
            },
            _ => return,
        };
        *process = peer.process.and_then(|hook| process::agent_of(hook.0));
        self.check_agents_at.get_or_insert(clock::mono() + CHECK_INTERVAL);
        if is_in_harness {
            // The agent that the harness ran before must not pass for this one's parent.
            self.check_agents(false);
        }
    }

    pub(super) fn check_agents(&mut self, thorough: bool) {
        let all = BTreeSet::from_iter(self.host.agent_processes());
        if !all.is_empty() {
            self.check_agents_at = Some(clock::mono() + CHECK_INTERVAL);
        }
        let gone = all.into_iter().filter(|it| !process::runs(it, thorough));
        self.events.extend(gone.cloned().map(Event::AgentGone));
    }
}
