//! Sees to it that a supervisor runs while there is work for one.

use std::time::Duration;

use sayso_control::time::Instant;
use sayso_host::ClientId;

use crate::config::{Home, system::System};
use crate::control::{clock, socket, socket::Socket};
use crate::supervisor;

/// How long after it has gone, or has not connected, it is looked for again.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Supervision {
    home: Home,
    pub client: Option<ClientId>,
    pub check_at: Option<Instant>,
}

impl Supervision {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), client: None, check_at: None }
    }

    pub fn on_disconnect(&mut self, client: ClientId) {
        if self.client.take_if(|own| *own == client).is_some() {
            self.check_at = Some(clock::mono() + CHECK_INTERVAL);
        }
    }

    /// Any connection to a supervisor also has it connect to this daemon at once.
    fn is_running(&self) -> bool {
        self.client.is_some() || socket::connect(&self.home, Socket::Supervisor).is_ok()
    }

    pub fn start(&mut self) -> anyhow::Result<()> {
        anyhow::ensure!(System::current().is_none(), "only the user starts the supervisor");
        self.check_at = Some(clock::mono() + CHECK_INTERVAL);
        if self.is_running() { Ok(()) } else { supervisor::spawn(&self.home) }
    }

    /// Gives the problem, if one is needed and cannot start.
    pub fn check(&mut self, has_entries: bool) -> Option<String> {
        if let Some(System { user, .. }) = System::current() {
            let name = &user.name;
            return has_entries.then(|| format!("no harness runs, as {name}'s supervisor does not: run `sayso harness start NAME` as {name}"));
        }
        if !(has_entries || self.is_running() || supervisor::has_leftovers(&self.home)) {
            return None;
        }
        let problem =
            format!("no harness runs, as the supervisor cannot start: {:#}", self.start().err()?);
        tracing::error!("{problem}");
        Some(problem)
    }
}
