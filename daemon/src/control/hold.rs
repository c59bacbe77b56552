//! Waiting for the response to one call, across restarts of the daemon.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{anyhow, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, getppid};
use sayso_control::agent::{Held, Reply, Request, Response, Tag};
use sayso_control::{Call, GaveUp, Retry};
use sayso_proto::Digest;

use super::{AgentClient, Watchdog, clock, unexpected};
use crate::{config::Home, facts};

/// The connection carries this one call.
const TAG: Tag = Tag(0);
/// How long the rest of a reply may take once it has begun.
const READ_TIMEOUT: Duration = Duration::from_secs(3);
pub(super) const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

pub enum Caller {
    Script,
    /// It stops waiting when its agent signals it or dies, or when this says that the call is off.
    Hook(Box<dyn Fn() -> bool>),
}

pub fn retry(call: Call) -> Retry {
    Retry::new(call, Digest(rand::random()), clock::mono())
}

pub fn give_up(home: &Home, why: GaveUp) -> anyhow::Error {
    match why {
        GaveUp::Dying => anyhow!("{why}: see {}", home.log().display()),
        GaveUp::Silent | GaveUp::Away => why.into(),
    }
}

/// An error means that there is no response, and the call must not run.
pub fn hold(
    home: &Home,
    call: Call,
    caller: Caller,
    watchdog: &Watchdog,
    mut on_held: impl FnMut(&Held),
) -> anyhow::Result<Response> {
    let agent = match caller {
        Caller::Script => None,
        Caller::Hook(is_cancelled) => Some(Agent::of(&call, is_cancelled)?),
    };
    let mut wait = Wait { retry: retry(call), agent, watchdog };
    loop {
        let client = match wait.retry.may_start() {
            true if wait.retry.was_held() => AgentClient::connect(home).ok(),
            true => Some(AgentClient::connect(home)?),
            false => AgentClient::if_running(home),
        };
        let goes_on = match client {
            Some(mut client) => match wait.submit(&mut client, &mut on_held)? {
                End::Decided(response) => return Ok(response),
                End::Lost { stopped } => wait.retry.on_lost(stopped),
            },
            None => match wait.sleep(None)? {
                Woken::Signal | Woken::Orphaned => return Ok(abandoned()),
                Woken::Reply | Woken::Nothing => wait.retry.on_absent(clock::mono()),
            },
        };
        goes_on.map_err(|why| give_up(home, why))?;
    }
}

struct Wait<'a> {
    watchdog: &'a Watchdog,
    retry: Retry,
    agent: Option<Agent>,
}

pub(super) struct Agent {
    parent: Option<Pid>,
    /// Readable once the agent has signalled that its dialog was answered.
    signals: Option<UnixStream>,
    is_cancelled: Box<dyn Fn() -> bool>,
}

enum End {
    Decided(Response),
    Lost { stopped: bool },
}

enum Woken {
    Reply,
    Signal,
    Orphaned,
    Nothing,
}

impl Wait<'_> {
    fn submit(
        &mut self,
        client: &mut AgentClient,
        on_held: &mut impl FnMut(&Held),
    ) -> anyhow::Result<End> {
        let facts = self.watchdog.find_facts(facts::first(&self.retry.call));
        let call = self.retry.submit(clock::mono()).into();
        // A daemon that refuses the greeting has still said why.
        let _ = client.send(&Request::Submit { tag: TAG, call, facts });
        let withdraw = |client: &mut AgentClient, answered| {
            let _ = client.send(&Request::Withdraw { tag: TAG, answered });
            End::Decided(abandoned())
        };
        loop {
            match self.sleep(Some(client))? {
                Woken::Nothing if clock::mono() > self.retry.reply_by() => {
                    withdraw(client, false);
                    bail!(GaveUp::Silent)
                }
                Woken::Nothing => continue,
                Woken::Reply => {}
                Woken::Signal => return Ok(withdraw(client, true)),
                Woken::Orphaned => return Ok(withdraw(client, false)),
            }
            match client.receive_within(Some(READ_TIMEOUT))? {
                // The agent can have called it off since it was last looked at.
                Some(Reply::Decided { response: Response::Allow { .. }, .. })
                    if self.retry.was_held() && self.agent.as_ref().is_some_and(Agent::is_gone) =>
                {
                    return Ok(withdraw(client, false));
                }
                Some(Reply::Decided { response, .. }) => return Ok(End::Decided(response)),
                Some(Reply::Held { held, .. }) => {
                    self.retry.on_held(clock::mono(), &held);
                    on_held(&held);
                }
                Some(Reply::NeedFacts { queries, .. }) => {
                    let facts = self.watchdog.find_facts(|| facts::find_all(queries));
                    let _ = client.send(&Request::Facts { tag: TAG, facts });
                }
                Some(Reply::Stopping) => return Ok(End::Lost { stopped: true }),
                Some(Reply::Failed(reason)) => bail!(reason),
                Some(_) => return Err(unexpected()),
                None => return Ok(End::Lost { stopped: false }),
            }
        }
    }

    fn sleep(&self, client: Option<&AgentClient>) -> io::Result<Woken> {
        if client.is_some_and(AgentClient::has_buffered) {
            return Ok(Woken::Reply);
        }
        let signals = self.agent.as_ref().and_then(|agent| agent.signals.as_ref());
        let sources = [(client.map(AgentClient::socket), Woken::Reply), (signals, Woken::Signal)];
        let (mut fds, woken): (Vec<_>, Vec<_>) = sources
            .into_iter()
            .filter_map(|(socket, woken)| Some((PollFd::new(socket?, PollFlags::IN), woken)))
            .unzip();
        match poll(&mut fds, Some(&POLL_INTERVAL)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = fds.iter().zip(woken).find(|(fd, _)| !fd.revents().is_empty());
        Ok(match ready {
            Some((_, woken)) => woken,
            None if self.agent.as_ref().is_some_and(Agent::is_gone) => Woken::Orphaned,
            None => Woken::Nothing,
        })
    }
}

impl Agent {
    pub fn new(is_cancelled: Box<dyn Fn() -> bool>) -> Self {
        Self { parent: getppid(), signals: None, is_cancelled }
    }

    fn of(call: &Call, is_cancelled: Box<dyn Fn() -> bool>) -> io::Result<Self> {
        let mut signals = None;
        if call.dialog && call.entry_point.is_prompt() {
            let (read, write) = UnixStream::pair()?;
            signal_hook::low_level::pipe::register(signal_hook::consts::SIGTERM, write)?;
            signals = Some(read);
        }
        Ok(Self { signals, ..Self::new(is_cancelled) })
    }

    /// A shell may stand between the agent and the hook, so the agent's end of stdout counts too.
    pub fn is_gone(&self) -> bool {
        let stdout = io::stdout();
        let mut fds = [PollFd::new(&stdout, PollFlags::OUT)];
        let _ = poll(&mut fds, Some(&Timespec::default()));
        getppid() != self.parent
            || fds[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
            || (self.is_cancelled)()
    }
}

fn abandoned() -> Response {
    Response::Deny { reason: "the agent stopped waiting before anybody answered".into() }
}
