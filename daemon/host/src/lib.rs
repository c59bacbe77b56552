//! The logic of sayso's daemon, with no socket, file, thread or clock. [`Event`]s go into the
//! [`Host`] with the time, and [`Output`]s come out.
//!
//! Two rules of order make that safe although the disk answers later:
//!
//! - An output waits for the writes that were asked for before it. Only what allows nothing and
//!   shows nothing goes ahead, such as the answer to a call that policy defers.
//! - While the outcome of a change is open (a person's approval, a pause, a pairing, a revocation,
//!   a message, the ports), other events wait in a backlog. New calls are still evaluated meanwhile.

pub mod activity;
mod admin;
mod agents;
pub mod audit;
mod devices;
mod effects;
mod event;
mod files;
mod harnesses;
mod intake;
mod keys;
mod messages;
mod network;
mod outbox;
mod pairing;
pub mod queue;
mod registry;
mod sessions;
mod writes;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use sayso_control::time::{Instant, Now};
use sayso_control::{Filter, Status, agent};
use sayso_policy::Policy;
use sayso_proto::{Digest, Pin, Secret};

pub use self::event::{ClientId, ConnectionId, Event, Output, Peer, Problem, ProcessId, Push};
pub use self::intake::{Evaluated, FACTS_TIMEOUT, Job, NO_FACTS};
pub use self::keys::DeviceKeys;
pub use self::network::{Config, Listen, Listening, Network, Ports, localhost};
pub use self::pairing::LONGEST_PAIRING;
pub use self::registry::{Browser, Device, Registry, lost_key_problem};
use self::sessions::{Instructions, Outgoing, Sessions};
pub use self::sessions::{Session, StoredSessions};
pub use self::writes::{WRITE_TIMEOUT, Write};
use self::{admin::Admins, audit::Entry, devices::Devices, harnesses::Harnesses};
use self::{intake::Intake, intake::Ready, messages::Messages, outbox::Outbox};
use self::{pairing::Pairing, queue::Queue, writes::WriteId};

/// What a host starts from.
pub struct Start {
    pub pin: Pin,
    pub registry: Registry,
    pub config: Config,
    pub policy: Arc<Policy>,
    /// The fields of its status that never change.
    pub about: Status,
    /// Where the host key is kept, for messages.
    pub key_file: String,
    /// There is a desktop to notify.
    pub has_desktop: bool,
    /// The last daemon's last approvals, by their calls' keys.
    pub allowed: HashMap<Digest, Entry>,
    pub sessions: StoredSessions,
    /// Masks the secrets in prose.
    pub mask: fn(&mut String) -> bool,
    pub random: StdRng,
}

pub struct Host {
    pub queue: Queue,
    now: Now,
    config: Config,
    policy: Arc<Policy>,
    about: Status,
    key_file: String,
    has_desktop: bool,
    problems: BTreeMap<Problem, String>,
    random: StdRng,
    intake: Intake,
    files: files::SessionFiles,
    admins: Admins,
    devices: Devices,
    pairing: Option<Pairing>,
    messages: Messages,
    sessions: Sessions,
    instructions: Instructions,
    harnesses: Harnesses,
    out: Outbox,
    /// The change whose writes are under way: the current one, and those still to come.
    transaction: Option<(WriteId, VecDeque<Write>, Change)>,
    backlog: VecDeque<Step>,
    /// The agents that have a step in the backlog, which their later ones must not overtake.
    delayed: HashSet<ClientId>,
    has_stopped: bool,
}

/// What takes effect only once it is on disk.
enum Change {
    Pause(ClientId, std::time::Duration, Filter),
    /// With the list of devices, if this is the first that its device has signed.
    Message(Box<Outgoing>, Option<Registry>),
    Revoke(ClientId, Box<Device>, Registry),
    Pair(Registry, Vec<(&'static str, String)>),
    /// The log is tried again, so that the status says whether it works.
    Status(ClientId),
}

enum Step {
    Event(Event),
    Admit(Box<Ready>),
    PolicyChanged,
    NetworkChanged,
}

impl Host {
    pub fn new(mut start: Start, now: Now) -> Self {
        let devices = Devices::new(start.pin, start.registry, start.config.web_enabled);
        let settings =
            effects::settings(&start.config, &devices, start.has_desktop, start.sessions.away);
        let mut host = Self {
            queue: Queue::new(settings, start.allowed, StdRng::from_rng(&mut start.random)),
            now,
            config: start.config,
            policy: start.policy,
            about: start.about,
            key_file: start.key_file,
            has_desktop: start.has_desktop,
            problems: BTreeMap::new(),
            sessions: Sessions::new(start.sessions, start.mask),
            instructions: Instructions::new(Secret(start.random.random())),
            random: start.random,
            intake: Intake::default(),
            files: Default::default(),
            admins: Admins::default(),
            devices,
            pairing: None,
            messages: Messages::default(),
            harnesses: Harnesses::default(),
            out: Outbox::default(),
            transaction: None,
            backlog: VecDeque::new(),
            delayed: HashSet::new(),
            has_stopped: false,
        };
        host.listen();
        host.progress();
        host
    }

    pub fn handle_event(&mut self, now: Now, event: Event) {
        self.now = now;
        match event {
            Event::Written(result) => self.queue.writes.on_written(result),
            Event::Problem(problem, why) => self.on_problem(problem, why),
            Event::Evaluated(evaluated) => self.on_evaluated(*evaluated),
            Event::Policy(policy) => {
                self.policy = policy;
                self.backlog.push_back(Step::PolicyChanged);
            }
            Event::Network(network) => {
                self.devices.network = *network;
                self.backlog.push_front(Step::NetworkChanged);
            }
            Event::Agent(peer, request) if self.may_overtake(peer, &request) => {
                self.on_agent(peer, request);
            }
            event => {
                if let Event::Agent(peer, _) = &event {
                    self.delayed.insert(peer.client);
                }
                self.backlog.push_back(Step::Event(event));
            }
        }
        self.progress();
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        let writes = &mut self.queue.writes;
        writes.poll_write().map(Output::Write).or_else(|| self.out.poll(writes))
    }

    /// When [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let pairing = self.pairing.as_ref().and_then(Pairing::expires_at);
        let others = [self.queue.poll_timeout(), self.intake.poll_timeout(), pairing];
        let others = if self.is_waiting() { [None; 3] } else { others };
        others.into_iter().chain([self.queue.writes.poll_timeout()]).flatten().min()
    }

    pub fn handle_timeout(&mut self, now: Now) {
        self.now = now;
        self.queue.writes.tick(now.mono);
        self.progress();
        if !self.is_waiting() {
            self.queue.tick(now);
            self.expire_pairing();
            self.expire_intake();
            self.progress();
        }
    }

    /// After [`Event::Stop`], once all that it asked to have written is.
    pub fn is_finished(&self) -> bool {
        self.has_stopped && self.queue.writes.poll_timeout().is_none()
    }

    fn is_waiting(&self) -> bool {
        self.queue.is_approving() || self.transaction.is_some() || !self.devices.has_network()
    }

    fn may_overtake(&self, peer: Peer, request: &agent::Request) -> bool {
        use agent::Request::{Check, Facts, Submit};
        matches!(request, Submit { .. } | Check { .. } | Facts { .. })
            && !self.delayed.contains(&peer.client)
            && !self.has_stopped
    }

    /// Does all that can be done until the driver has more to say.
    fn progress(&mut self) {
        loop {
            self.carry_out_effects();
            self.publish_sessions();
            self.out.seal(&self.queue.writes);
            if let Some((id, result)) = self.queue.writes.poll_result() {
                self.on_written(id, result);
            } else if self.is_waiting() {
                return;
            } else if let Some(step) = self.backlog.pop_front() {
                self.take(step);
            } else {
                return self.delayed.clear();
            }
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Event(Event::Undelivered(peer, tag)) => {
                self.queue.undelivered(self.now, queue::Waiter::Agent(peer, tag));
            }
            _ if self.has_stopped => {}
            Step::Admit(ready) => self.admit(*ready),
            Step::PolicyChanged => {
                self.queue.reconsider(self.now, |call, basis| self.policy.reevaluate(call, basis));
            }
            Step::NetworkChanged => self.on_network(),
            Step::Event(event) => self.on_event(event),
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Agent(peer, request) => self.on_agent(peer, request),
            Event::Admin(client, request) => self.on_admin(client, request),
            Event::Disconnected(client) => self.on_disconnect(client),
            Event::DeviceConnected { connection, key, relayed } => {
                self.devices.insert(connection, key, relayed, &mut self.out);
            }
            Event::Frame(connection, frame) => self.on_frame(connection, frame),
            Event::DeviceDisconnected(connection) => {
                self.devices.close(connection, &mut self.out);
                self.on_candidate_gone(connection);
                self.on_change();
            }
            Event::Config(config) => self.on_config(*config),
            Event::PolicyChanged { reason, details } => {
                self.record("policy_changed", &reason, &details);
                self.notify("policy_changed", "The policy has changed".into(), reason, None);
            }
            Event::AgentGone(process) => self.on_agent_gone(&process),
            Event::KeyLost => {
                let details = serde_json::json!({ "fingerprint": self.devices.pin.fingerprint() });
                self.record("host_key_replaced", &lost_key_problem(&self.key_file), &details);
            }
            Event::Stop => {
                self.queue.writes.push(self.now.mono, Write::Retry);
                self.queue.close(self.now);
                self.drop_all_messages();
                self.has_stopped = true;
            }
            // These never wait.
            Event::Written(_)
            | Event::Problem(..)
            | Event::Evaluated(_)
            | Event::Policy(_)
            | Event::Network(_)
            | Event::Undelivered(..) => {}
        }
    }

    fn on_problem(&mut self, problem: Problem, why: Option<String>) {
        if self.problems.get(&problem) == why.as_ref() {
            return;
        }
        match why {
            Some(why) => {
                if problem == Problem::Config {
                    self.notify("config_broken", "The config is broken".into(), why.clone(), None);
                }
                self.problems.insert(problem, why)
            }
            None => self.problems.remove(&problem),
        };
        self.send_status_to_watchers();
    }

    fn on_disconnect(&mut self, client: ClientId) {
        self.intake.forget(client);
        self.files.forget(client);
        self.queue.disconnect(self.now, client);
        self.close_channel(client);
        self.close_pairing_of(client);
        let is_supervisor = self.harnesses.forget(client);
        self.on_carrier_gone(client, is_supervisor);
        self.sessions.changes.all |= is_supervisor;
        if self.admins.forget(client) | is_supervisor {
            self.on_change();
        }
    }

    /// Each of `writes` is made only if the one before it worked.
    fn begin(&mut self, writes: impl Into<VecDeque<Write>>, change: Change) {
        let mut writes = writes.into();
        match writes.pop_front() {
            Some(write) => {
                let id = self.queue.writes.push(self.now.mono, write);
                self.transaction = Some((id, writes, change));
            }
            None => self.commit(change, Ok(())),
        }
    }

    fn on_written(&mut self, id: WriteId, result: Result<(), String>) {
        if let Some((_, rest, change)) = self.transaction.take_if(|(own, ..)| *own == id) {
            return match result {
                Ok(()) => self.begin(rest, change),
                Err(_) => self.commit(change, result),
            };
        }
        match self.intake.take_probed(id, &result) {
            Some(ready) => self.backlog.push_back(Step::Admit(ready)),
            None => self.queue.on_written(self.now, id, result),
        }
    }

    fn commit(&mut self, change: Change, written: Result<(), String>) {
        if let (Change::Revoke(..) | Change::Pair(..), Err(_)) = (&change, &written) {
            // A write that was given up on can still land.
            let before = Write::Devices(self.devices.registry.clone().into());
            self.queue.writes.push(self.now.mono, before);
        }
        match (change, written) {
            (Change::Status(client), _) => self.send_status(client),
            (Change::Pause(client, length, only), Ok(())) => {
                self.finish_pause(client, length, only)
            }
            (Change::Message(message, registry), written) => {
                // Even if that write has failed, the device can sign.
                self.devices.registry = registry.unwrap_or(self.devices.registry.clone());
                self.on_message_written(*message, written);
            }
            (Change::Revoke(client, device, registry), Ok(())) => {
                self.finish_revoke(client, &device, registry);
            }
            (Change::Pair(registry, events), Ok(())) => self.finish_pairing(registry, events),
            (Change::Pair(..), Err(why)) => self.fail_pairing(&why),
            (Change::Pause(client, ..) | Change::Revoke(client, ..), Err(why)) => {
                self.out.fail(client, sayso_control::admin::Error::NotWritten(why));
            }
        }
    }
}
