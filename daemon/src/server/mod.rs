//! The daemon: the driver of [`sayso_host::Host`]. It hands the host what happens, one event at a
//! time, and carries out what the host asks for.
//!
//! Each client and each device has a task that only moves bytes. The disk has two threads: one for
//! what calls wait for, and one for the rest.

mod access;
mod agents;
mod clients;
mod desktop;
mod disk;
mod gateways;
mod live_config;
mod metrics;
mod network;
mod recorder;
mod start;
mod stopped;
mod supervision;

use std::collections::VecDeque;
use std::time::Duration;

use sayso_control::admin::{self, HarnessEvent};
use sayso_control::{agent, time::Instant};
use sayso_host::{ClientId, Event, Host, Output, Peer, Problem};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::clients::{Client, Clients};
use self::recorder::{Job, Recorder};
use self::{desktop::Desktop, disk::Disk, live_config::LiveConfig, metrics::Metrics};
use self::{network::Network, supervision::Supervision};
pub use self::{start::run, stopped::Stopped};
use crate::config::{Home, files};
use crate::control::clock;
use crate::control::socket::{self, Socket};
use crate::devices::link::LinkEvent;

/// The runtime's timers stand still while the machine sleeps, so a long wait is taken in steps.
const MAX_SLEEP: Duration = Duration::from_secs(5);

enum Input {
    Connected(ClientId, Client),
    Host(Event),
    /// What the host asked for has been made ready on another thread.
    Output(Output),
    FilesChanged,
    /// The daemon has added a rule to the config. With a note for the audit log.
    RuleAdded(String),
}

#[derive(PartialEq)]
enum Exit {
    Stop,
    /// Another daemon is about to take over, and the harnesses run on.
    Handover,
}

struct Driver {
    home: Home,
    host: Host,
    /// For the host, in order.
    events: VecDeque<Event>,
    /// Of the agent's socket, as it was bound.
    socket_inode: Option<u64>,
    /// The program's file, as it was at the start.
    program: Option<(std::path::PathBuf, Option<files::Version>)>,
    config: LiveConfig,
    /// Requests that wait for the config to be still.
    deferred: Vec<(ClientId, admin::Request)>,
    clients: Clients,
    network: Network,
    disk: Disk,
    recorder: Recorder,
    /// Set while an agent runs.
    check_agents_at: Option<Instant>,
    supervision: Supervision,
    metrics: Metrics,
    desktop: Desktop,
    inputs: mpsc::Sender<Input>,
}

impl Driver {
    /// Until a signal comes, or the home is taken away.
    async fn serve(
        &mut self,
        inputs: &mut mpsc::Receiver<Input>,
        mut links: mpsc::Receiver<LinkEvent>,
        mut signals: Signals,
    ) -> Exit {
        loop {
            self.run_host();
            let timers =
                [self.host.poll_timeout(), self.config.poll_timeout(), self.check_agents_at];
            let retries = [self.network.retry_at, self.supervision.check_at];
            let due = timers.into_iter().chain(retries).flatten().min();
            tokio::select! {
                Some(input) = inputs.recv() => self.take(input),
                Some(event) = links.recv() => self.network.on_link(event, &self.config, &mut self.events),
                () = sleep_until(due) => {}
                exit = signals.next() => return exit,
            }
            if due.is_some_and(|due| due <= clock::mono()) && !self.tick() {
                return Exit::Stop;
            }
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Connected(id, client) => self.events.extend(self.clients.insert(id, client)),
            Input::RuleAdded(note) => self.reload(Some(note)),
            Input::Output(output) => self.send(output),
            Input::FilesChanged => self.config.on_files_changed(),
            Input::Host(Event::Agent(peer, request)) => self.on_agent(peer, request),
            Input::Host(Event::Admin(client, request)) => self.on_admin(client, request),
            Input::Host(Event::Disconnected(client)) => self.on_disconnect(client),
            Input::Host(event @ Event::Evaluated(_)) => {
                self.config.notice_config_file(&mut self.events);
                self.events.push_back(event);
            }
            Input::Host(event) => self.events.push_back(event),
        }
    }

    fn on_agent(&mut self, peer: Peer, mut request: agent::Request) {
        use agent::Request::{Check, Facts, Submit};
        if let Submit { .. } | Check { .. } | Facts { .. } = request {
            self.config.notice_config_file(&mut self.events);
        }
        if self.clients.admit(peer, &mut request) {
            self.identify_agent(peer, &mut request);
            self.events.push_back(Event::Agent(peer, request));
        }
    }

    fn on_admin(&mut self, client: ClientId, mut request: admin::Request) {
        use admin::Request::*;
        if !self.clients.admit_admin(client, &request) {
            return;
        }
        // These act on more of the config than its policy, or report on it.
        if let Status | Sync | Send { .. } | Pair | PairBrowser { .. } | Ping { .. } = request
            && !self.config.is_settled(&mut self.events)
        {
            return self.deferred.push((client, request));
        }
        match &mut request {
            Metrics => {
                let reply = self.metrics.encode(&self.host.status());
                self.send(Output::Admin(client, admin::Reply::Metrics(reply)));
            }
            Reload { note } => self.reload(note.take()),
            Sessions { .. } | Send { .. } => self.check_agents(false),
            StartSupervisor => {
                if let Err(error) = self.supervision.start() {
                    let error = admin::Error::Other(format!("{error:#}"));
                    return self.send(Output::Admin(client, admin::Reply::Failed(error)));
                }
            }
            Supervise => {
                (self.supervision.client, self.supervision.check_at) = (Some(client), None);
                self.events.push_back(Event::Problem(Problem::Supervisor, None));
                self.follow_harnesses();
            }
            Harness(HarnessEvent::Autoconfirm { harness, outcome }) => {
                self.metrics.count_autoconfirm(harness, outcome);
            }
            _ => {}
        }
        self.events.push_back(Event::Admin(client, request));
    }

    fn on_disconnect(&mut self, client: ClientId) {
        self.clients.remove(client);
        self.deferred.retain(|(own, _)| *own != client);
        self.supervision.on_disconnect(client);
        self.events.push_back(Event::Disconnected(client));
    }

    fn reload(&mut self, note: Option<String>) {
        if self.config.reload(note, &mut self.events) {
            self.follow_harnesses();
        }
        for (client, request) in std::mem::take(&mut self.deferred) {
            self.on_admin(client, request);
        }
    }

    /// Gives the supervisor the config, or starts one if there is work for it.
    fn follow_harnesses(&mut self) {
        match self.supervision.client {
            Some(client) => {
                self.send(Output::Admin(client, admin::Reply::Config(self.config.texts())))
            }
            None => {
                let problem = self.supervision.check(!self.config.current().harness.is_empty());
                self.events.push_back(Event::Problem(Problem::Supervisor, problem));
            }
        }
    }

    /// False once no client can reach this daemon any more.
    fn tick(&mut self) -> bool {
        let now = clock::now();
        self.host.handle_timeout(now);
        if self.network.retry_at.is_some_and(|due| due <= now.mono) {
            self.events.push_back(self.network.apply(&self.config));
        }
        if self.check_agents_at.take_if(|due| *due <= now.mono).is_some() {
            self.check_agents(false);
        }
        if self.supervision.check_at.take_if(|due| *due <= now.mono).is_some() {
            self.follow_harnesses();
        }
        if self.config.poll_timeout().is_some_and(|due| due <= now.mono) {
            if !self.has_socket() {
                tracing::warn!("the control socket has been removed");
                return false;
            }
            if self.config.has_settled(now.mono, &mut self.events) {
                self.reload(None);
            }
        }
        true
    }

    /// The one in the home may be another daemon's, if the home was made anew.
    fn has_socket(&self) -> bool {
        socket::inode(&self.home, Socket::Agent) == self.socket_inode
    }

    fn run_host(&mut self) {
        loop {
            while let Some(output) = self.host.poll_output() {
                self.send(output);
            }
            let Some(event) = self.events.pop_front() else { return };
            if let Event::Config(_) = event {
                self.recorder.send(Job::Keep(self.config.current().activity.keep));
            }
            self.host.handle_event(clock::now(), event);
        }
    }

    fn send(&mut self, output: Output) {
        let waiting = self.host.queue.bytes();
        match output {
            Output::Agent(peer, reply) => {
                self.events.extend(self.clients.send_to_agent(peer, reply, waiting));
            }
            Output::Admin(client, mut reply) => {
                if let admin::Reply::Status(status) = &mut reply {
                    let program = self.program.as_ref();
                    status.has_harnesses = !self.config.current().harness.is_empty();
                    status.outdated =
                        program.is_some_and(|(path, was)| files::version(path) != *was);
                }
                self.clients.send_to_admin(client, reply, waiting);
            }
            Output::Frame(connection, frame) => self.network.send(connection, frame),
            Output::Close(connection) => self.network.close(connection),
            Output::Evaluate(job) => {
                let inputs = self.inputs.clone();
                let done = move || Input::Host(Event::Evaluated(job.run().into()));
                tokio::task::spawn_blocking(move || inputs.blocking_send(done()).ok());
            }
            Output::Write(write) => self.disk.write(write),
            Output::SaveSessions(sessions) => self.recorder.save(sessions),
            Output::Activity(activity) => _ = self.recorder.send(Job::Activity(activity)),
            Output::SendActivity(to, session) => _ = self.recorder.send(Job::Send(to, session)),
            Output::FlushActivity(client) => {
                if !self.recorder.send(Job::Flush(client)) {
                    self.send(Output::Admin(client, admin::Reply::Synced));
                }
            }
            Output::Listen(listen) => {
                self.network.wanted = *listen;
                self.events.push_back(self.network.apply(&self.config));
            }
            Output::Push(push) => self.network.push(push),
            Output::Alert(id) => {
                if let Some(pending) = self.host.queue.get(id) {
                    self.desktop.notify_of(pending);
                }
            }
            Output::Counted { outcome, by, waited } => self.metrics.count(outcome, by, waited),
        }
    }

    async fn stop(mut self, exit: Exit, mut inputs: mpsc::Receiver<Input>) {
        // If the home has been made anew, the supervisor in it is another daemon's.
        let is_displaced = !self.has_socket() && socket::inode(&self.home, Socket::Agent).is_some();
        // Nobody must come in while the rest is wound up.
        if self.has_socket() {
            socket::unbind(&self.home);
        }
        self.events.push_back(Event::Stop);
        self.run_host();
        while !self.host.is_finished() {
            tokio::select! {
                Some(input) = inputs.recv() => {
                    if let Input::Host(event @ (Event::Written(_) | Event::Undelivered(..))) = input {
                        self.events.push_back(event);
                    }
                }
                () = sleep_until(self.host.poll_timeout()) => self.host.handle_timeout(clock::now()),
            }
            self.run_host();
        }
        drop(inputs);
        let Self { home, clients, network, disk, recorder, .. } = self;
        let farewells = futures_util::future::join_all(clients.dismiss());
        drop(network);
        disk.close().await;
        recorder.close().await;
        if exit == Exit::Stop && !is_displaced {
            let _ = tokio::task::spawn_blocking(move || crate::supervisor::stop(&home)).await;
        }
        let _ = tokio::time::timeout(Duration::from_secs(2), farewells).await;
        tokio::task::yield_now().await;
        tracing::info!("stopped");
    }
}

async fn sleep_until(due: Option<Instant>) {
    match due {
        Some(due) => tokio::time::sleep((due - clock::mono()).min(MAX_SLEEP)).await,
        None => std::future::pending().await,
    }
}

struct Signals([tokio::signal::unix::Signal; 4]);

impl Signals {
    fn new() -> std::io::Result<Self> {
        let [a, b, c] = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
        Ok(Self([signal(a)?, signal(b)?, signal(c)?, signal(SignalKind::user_defined1())?]))
    }

    async fn next(&mut self) -> Exit {
        let [terminate, interrupt, hang_up, handover] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => Exit::Stop,
            _ = interrupt.recv() => Exit::Stop,
            _ = hang_up.recv() => Exit::Stop,
            _ = handover.recv() => Exit::Handover,
        }
    }
}
