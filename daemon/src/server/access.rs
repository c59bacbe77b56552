//! What a client may say and be told, by the account that it runs as.

use sayso_control::admin::{Reply, Request};
use sayso_control::{EntryPoint, agent};
use sayso_proto::Decision;

use crate::config::{secrets, system::System};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The daemon's own account, where there is no system mode.
    Owner,
    /// In system mode, the daemon's own account: its gateways, and root's commands.
    Protected,
    Root,
    /// In system mode, the account that the agents run as.
    User,
}

impl Role {
    /// The error is what to tell a client of any other account.
    pub fn of(uid: u32) -> Result<Self, String> {
        match System::current() {
            None if uid == rustix::process::geteuid().as_raw() => Ok(Self::Owner),
            None => Err("this daemon serves only the user who started it".into()),
            Some(system) if uid == system.daemon.uid => Ok(Self::Protected),
            Some(system) if uid == system.user.uid => Ok(Self::User),
            Some(_) if uid == 0 => Ok(Self::Root),
            Some(system) => Err(format!("sayso on this machine serves only {}", system.user.name)),
        }
    }

    /// Takes out of a request what this role is not believed in.
    pub fn restrict(self, request: &mut agent::Request) {
        match request {
            _ if self == Self::Owner => {}
            // Otherwise the daemon would read files for the caller, its own keys among them.
            agent::Request::Hello { facts, .. } => *facts = sayso_control::FACTS_VERSION,
            agent::Request::Submit { call, .. } | agent::Request::Check { call, .. } => {
                // Any program of the user's could say that it has shown a form.
                call.offers.clear();
                // A card shows a reason as sayso's own word.
                call.asked.iter_mut().for_each(|it| it.reason = "the gate asked about it".into());
                call.is_protected =
                    self == Self::Protected && call.entry_point == EntryPoint::Gateway;
            }
            _ => {}
        }
    }

    pub fn may(self, request: &Request) -> bool {
        use Request::*;
        match request {
            _ if self != Self::User => true,
            Answer { verdict, .. } => verdict.decision == Decision::Deny,
            Hello { .. } | Pending | Watch | Status | Sync | Sessions { .. } => true,
            Events | Metrics | Grants | Supervise | Harness(_) => true,
            Pair | PairBrowser { .. } | Revoke(_) | Ping { .. } | RevokeGrant(_) => false,
            Pause { .. } | PauseOnly { .. } | Away(_) | Send { .. } => false,
            Reload { .. } | FlushActivity | StartSupervisor => false,
        }
    }

    /// Takes out of a reply what could quote the config.
    pub fn redact(self, reply: &mut Reply) {
        match reply {
            _ if self != Self::User => {}
            Reply::Config(texts) => {
                texts.iter_mut().for_each(|text| *text = secrets::only_table(text, "harness"));
            }
            Reply::Status(status) => {
                for problem in status.problems.iter_mut().filter(|it| it.starts_with(BROKEN_CONFIG))
                {
                    *problem = format!("{BROKEN_CONFIG}: see `sudo sayso config check`");
                }
            }
            _ => {}
        }
    }
}

pub(super) const BROKEN_CONFIG: &str = "the config is broken, and the last good one is in use";
pub(super) const NEEDS_ROOT: &str =
    "sayso is in system mode, where that takes a paired device or root: run it with sudo";
