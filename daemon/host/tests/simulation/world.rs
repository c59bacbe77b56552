//! The host under a driver that is all in memory: a disk, clients and a clock.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use sayso_control::admin::{self, Request};
use sayso_control::time::{Instant, Now};
use sayso_host::{
    ClientId, Config, Event, Host, Network, Output, Registry, Start, Write, audit::Entry,
    queue::IdSequence,
};
use sayso_policy::{Context, Policy};
use sayso_proto::{Pin, SoftwareKey};

use crate::agents::{Job, Submission};
use crate::{phones::Phone, rules::Account};

pub const HOST: Pin = Pin([7; 32]);
pub const TIMEOUT: Duration = Duration::from_mins(2);
const STEPS: usize = 100;
const RULES: &str = "
[[rules]]
tool = 'db/ordinary'
outcome = 'prompt'
consent = ['elicitation', 'device', 'local']
[[rules]]
tool = 'db/guarded'
outcome = 'prompt'
consent = ['device']
[[rules]]
tool = 'db/forced'
outcome = 'prompt'
consent = ['client', 'local']
[tools]
'db/allowed' = 'allow'
'db/denied' = 'deny'
";
const STRICTER_RULES: &str = "
[[rules]]
tool = 'db/ordinary'
outcome = 'prompt'
consent = ['device']
[[rules]]
tool = 'db/allowed'
outcome = 'deny'
";

/// What all schedules share.
pub struct Fixtures {
    lax: Policy,
    strict: Policy,
    /// For each device, its link key and its approval key.
    pub keys: [[SoftwareKey; 2]; 3],
}

impl Fixtures {
    pub fn new() -> Self {
        let context = Context {
            home: None,
            account_home: None,
            own: Vec::new(),
            agents: Vec::new(),
            parse_project: |_, _| Err("there are no project files".into()),
            mask: |_| false,
        };
        let lax = Policy::new(context, &toml::from_str(RULES).unwrap(), &|_| None);
        let strict = toml::from_str(&[RULES, STRICTER_RULES].concat()).unwrap();
        let keys = [(); 3].map(|()| [(); 2].map(|()| SoftwareKey::generate().unwrap()));
        Self { strict: lax.replaced_by(&strict, &|_| None), lax, keys }
    }

    fn policy(&self, is_lax: bool) -> Arc<Policy> {
        if is_lax { self.lax.clone().into() } else { self.strict.clone().into() }
    }
}

#[derive(Default)]
pub struct Disk {
    pub lines: Vec<Entry>,
    pub registry: Registry,
    queue: VecDeque<Write>,
    is_full: bool,
    /// It writes only when the schedule says so.
    is_slow: bool,
}

pub struct World<'a> {
    pub fixtures: &'a Fixtures,
    pub random: StdRng,
    pub now: Now,
    pub host: Host,
    pub disk: Disk,
    pub is_lax: bool,
    pub phones: [Phone; 3],
    pub jobs: Vec<Job>,
    pub submissions: HashMap<ClientId, Submission>,
    /// The administrators' requests that have had no last reply.
    pub requests: HashMap<ClientId, Request>,
    pub account: Account,
    events: VecDeque<Event>,
    last_id: u64,
}

impl<'a> World<'a> {
    pub fn new(fixtures: &'a Fixtures, seed: u64) -> Self {
        let (mut random, disk) = (StdRng::seed_from_u64(seed), Disk::default());
        let now = Now { mono: Instant::default(), wall: UNIX_EPOCH };
        Self {
            host: start_host(fixtures.policy(true), &disk, now, &mut random),
            phones: fixtures.keys.each_ref().map(|keys| Phone::new(keys, random.random())),
            fixtures,
            random,
            now,
            disk,
            is_lax: true,
            jobs: Vec::new(),
            submissions: HashMap::new(),
            requests: HashMap::new(),
            account: Account::default(),
            events: VecDeque::new(),
            last_id: 0,
        }
    }

    /// Returns what the schedule has reached.
    pub fn play(mut self) -> Vec<&'static str> {
        self.administer(Request::Watch);
        self.pair_two_phones();
        self.account.reached.clear();
        for _ in 0..STEPS {
            let phone = self.random.random_range(0..3);
            match self.random.random_range(0..125) {
                0..14 => self.start_job(),
                14..30 => self.advance_job(),
                30..34 => self.abandon_job(),
                34..52 => self.answer_on_phone(phone),
                52..57 => self.answer_on_host(),
                57..61 => self.answer_in_form(),
                61..71 => self.deliver_to_phone(phone),
                71..83 => self.deliver_to_host(phone),
                83..87 => self.replay(phone),
                87..90 => self.cut(phone),
                90..97 => self.connect(phone),
                97..102 => self.pass_time(),
                102..107 => self.write_next(),
                107..111 => self.send_facts(),
                111..115 => self.disk.is_slow = !self.disk.is_slow && self.random.random(),
                115..117 => self.pair(2),
                117 => self.restart(),
                118 if self.random.random() => {
                    self.administer(Request::Revoke(self.phones[phone].id))
                }
                119 => self.fill_disk(),
                120 => self.end_session(),
                121 => self.reload(),
                122 => {
                    let length = Duration::from_secs(self.random.random_range(0..2) * 20);
                    self.administer(Request::Pause { length });
                }
                _ => {
                    self.now.wall =
                        UNIX_EPOCH + Duration::from_secs(self.random.random_range(0..1 << 31));
                }
            }
            self.settle();
        }

        self.disk.is_slow = false;
        self.settle();
        self.host.handle_timeout(self.now);
        self.check_devices_have_the_queue();
        // A call whose facts come now is held from now.
        for _ in 0..2 {
            self.now.mono += Duration::from_hours(13);
            self.host.handle_timeout(self.now);
            self.settle();
        }
        self.check_devices_have_the_queue();
        self.check_all_has_ended();
        self.account.reached
    }

    pub fn is_disk_behind(&self) -> bool {
        !self.disk.queue.is_empty()
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn send(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn administer(&mut self, request: Request) {
        let client = ClientId(self.new_id());
        self.note_request(&request);
        self.requests.insert(client, request.clone());
        self.send(Event::Admin(client, request));
    }

    /// Until neither the host, the disk nor a phone has more to do by itself.
    pub fn settle(&mut self) {
        loop {
            while let Some(output) = self.host.poll_output() {
                self.carry_out(output);
            }
            (0..3).for_each(|phone| self.run_phone(phone));
            if let Some(event) = self.events.pop_front() {
                self.host.handle_event(self.now, event);
            } else if !self.disk.is_slow && !self.disk.queue.is_empty() {
                self.write_next();
            } else {
                return;
            }
        }
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Agent(peer, reply) => self.on_agent_reply(peer, reply),
            Output::Admin(client, reply) => {
                self.check_admin_reply(client, &reply);
                if let admin::Reply::Link(invitation) = reply {
                    self.scan(&invitation.link);
                }
            }
            Output::Frame(connection, frame) => {
                self.check_frame(&frame);
                self.transmit(connection, Some(frame));
            }
            Output::Close(connection) => self.transmit(connection, None),
            Output::Write(write) => {
                self.check_write(&write);
                self.disk.queue.push_back(write);
            }
            Output::Listen(listen) => {
                let (generation, addresses) = (listen.generation, vec!["10.0.0.1:7297".into()]);
                self.send(Event::Network(
                    Network { generation, addresses, ..Network::default() }.into(),
                ));
            }
            Output::Evaluate(job) => self.send(Event::Evaluated(job.run().into())),
            Output::Push(_) | Output::Alert(_) | Output::Counted { .. } => {}
            Output::SaveSessions(_)
            | Output::Activity(_)
            | Output::FlushActivity(_)
            | Output::SendActivity(..) => {}
        }
    }

    fn write_next(&mut self) {
        let Some(write) = self.disk.queue.pop_front() else { return };
        if self.disk.is_full {
            return self.send(Event::Written(Err("the disk is full".into())));
        }
        match write {
            Write::Line(line) | Write::RetriedLine(line) => {
                self.note_line(&line);
                self.disk.lines.push(*line);
            }
            Write::Devices(registry) => self.disk.registry = *registry,
            Write::OpenRequest(_) | Write::Probe(_) | Write::Retry | Write::Rules { .. } => {}
        }
        self.send(Event::Written(Ok(())));
    }

    fn fill_disk(&mut self) {
        self.disk.is_full = !self.disk.is_full && self.random.random();
    }

    fn reload(&mut self) {
        self.is_lax = !self.is_lax;
        self.note_reload();
        self.send(Event::Policy(self.fixtures.policy(self.is_lax)));
    }

    /// A long step is a host that slept: its timer may fire only after the next event.
    fn pass_time(&mut self) {
        let step = [100, 1_000, 5_000, 25_000, 61_000, 130_000][self.random.random_range(0..6)];
        self.now.mono += Duration::from_millis(step);
        if self.random.random() {
            self.host.handle_timeout(self.now);
        }
        self.pass_time_on_phones();
    }

    /// After a crash, the writes that were under way are lost.
    fn restart(&mut self) {
        if self.random.random() {
            self.disk.is_slow = false;
            self.send(Event::Stop);
            self.settle();
            assert!(self.host.is_finished());
        }
        self.disk.queue.clear();
        self.host =
            start_host(self.fixtures.policy(self.is_lax), &self.disk, self.now, &mut self.random);
        self.lose_links();
        self.requests.clear();
        self.note_restart();
        self.administer(Request::Watch);
        self.resubmit();
    }
}

/// Half start their ids at the same place, so that a restart often gives an old id to a new request.
fn start_host(policy: Arc<Policy>, disk: &Disk, now: Now, random: &mut StdRng) -> Host {
    let config = Config {
        name: "host".into(),
        timeout: TIMEOUT,
        notify_after: Duration::from_secs(20),
        pairing_timeout: TIMEOUT,
        ..Config::default()
    };
    let start = Start {
        pin: HOST,
        registry: disk.registry.clone(),
        config,
        policy,
        about: Default::default(),
        key_file: String::new(),
        has_desktop: false,
        allowed: sayso_host::audit::standing_approvals(disk.lines.clone()),
        sessions: Default::default(),
        mask: |_| false,
        random: StdRng::from_rng(random),
    };
    let mut host = Host::new(start, now);
    if random.random() {
        host.queue.ids = IdSequence(0);
    }
    host
}
