//! The policy, with what it must be told of this machine.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use sayso_policy::{Context, Policy, config::PolicyConfig};

use crate::config::system::{self, System};
use crate::config::{self, Home, ProjectConfig, files};
use crate::{agents, facts};

pub fn load(home: &Home, config: &PolicyConfig) -> Policy {
    let own = [home.config_dir.clone(), home.state_dir.clone(), home.config_file()];
    let user = System::current().map_or(Uid::effective(), |system| Uid::from_raw(system.user.uid));
    let context = Context {
        home: std::env::home_dir(),
        account_home: User::from_uid(user).ok().flatten().map(|user| user.dir),
        own: own.into_iter().chain(crate::control::this_program()).collect(),
        agents: agents::with_hooks().map(|agent| &agent.profile).collect(),
        parse_project: |file, text| {
            config::parse::<ProjectConfig>(file, text).map(|it| it.policy).map_err(|error| error.0)
        },
        mask: crate::audit::mask::prose,
    };
    Policy::new(context, config, &resolver())
}

/// For the folders that one config's rules name. From the first that hangs, they are left to the
/// callers, so that the daemon is held up only once.
pub fn resolver() -> impl Fn(&Path) -> Option<PathBuf> {
    // The protected side cannot see the user's folders.
    let has_hung = Cell::new(system::is_protected());
    move |path| {
        if has_hung.get() {
            return None;
        }
        let path = path.to_owned();
        let resolved = facts::within(facts::UNASKED_TIMEOUT, move || files::resolve(&path));
        has_hung.set(resolved.is_none());
        resolved
    }
}
