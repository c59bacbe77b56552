//! What the host does for each request on the administrator's socket.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use sayso_control::admin::{Answered, Error, MAX_PAUSE, Paused, Reply, Request, Revoked};
use sayso_control::time::{millis, timestamp};
use sayso_control::{Action, Call, EntryPoint, Filter, PauseStatus, Status};
use sayso_policy::Evaluation;
use sayso_proto::frame::{RefusalCode, Resolution};
use sayso_proto::{Args, Channel, Decision, DeviceId, Digest, Outcome, RequestId, Scope, Verdict};
use serde_json::{Value, json};

use crate::queue::{Submission, Waiter};
use crate::{Change, ClientId, Device, Host, Output, Problem, Push, Registry, Write};
use crate::{audit::Entry, devices::REVOKED, outbox::Outbox, pairing::DeviceKinds};

const KEPT_EVENTS: usize = 500;

#[derive(Default)]
pub(crate) struct Admins {
    /// The clients that follow the queue.
    pub watchers: BTreeSet<ClientId>,
    pub session_watchers: BTreeSet<ClientId>,
    /// Those that follow the events.
    followers: BTreeSet<ClientId>,
    events: VecDeque<Value>,
    /// The answers that are being written down, each with the client that gave it.
    answers: HashMap<RequestId, (ClientId, Answered)>,
}

impl Admins {
    /// Whether it was a watcher.
    pub fn forget(&mut self, client: ClientId) -> bool {
        self.session_watchers.remove(&client);
        self.followers.remove(&client);
        self.watchers.remove(&client)
    }

    pub fn tell_watchers(&self, out: &mut Outbox, reply: impl Fn() -> Reply) {
        for watcher in &self.watchers {
            out.reply(*watcher, reply());
        }
    }

    pub fn on_event(&mut self, event: Value, out: &mut Outbox) {
        for follower in &self.followers {
            out.reply(*follower, Reply::Event(event.clone()));
        }
        if self.events.len() == KEPT_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    pub fn on_ended(&mut self, ended: &Resolution, out: &mut Outbox) {
        self.tell_watchers(out, || Reply::Ended(ended.clone()));
        match self.answers.remove(&ended.id) {
            Some((client, it))
                if it.decision == Decision::Deny || ended.outcome == Outcome::Allowed =>
            {
                out.reply(client, Reply::Answered(it));
            }
            Some((client, _)) => out.fail(client, Error::NotWritten(ended.detail.clone())),
            None => {}
        }
    }
}

impl Host {
    pub(crate) fn on_admin(&mut self, client: ClientId, request: Request) {
        if let Err(error) = self.execute(client, request) {
            self.out.fail(client, error);
        }
    }

    fn execute(&mut self, client: ClientId, request: Request) -> Result<(), Error> {
        match request {
            // The driver has seen to these.
            Request::Hello { .. } | Request::Metrics => {}
            Request::FlushActivity => self.out.push(Output::FlushActivity(client)),
            Request::Reload { .. } | Request::Sync | Request::StartSupervisor => {
                self.out.reply(client, Reply::Synced);
            }
            Request::Pending => self.list_pending(client),
            Request::Watch => {
                self.send_status(client);
                self.list_pending(client);
                self.admins.watchers.insert(client);
                self.on_change();
            }
            Request::Answer { id, digest, verdict } => self.answer(client, id, digest, verdict)?,
            Request::Events => {
                for event in &self.admins.events {
                    self.out.reply(client, Reply::Event(event.clone()));
                }
                self.out.reply(client, Reply::Synced);
                self.admins.followers.insert(client);
            }
            Request::Status if self.problems.contains_key(&Problem::AuditLog) => {
                self.begin([Write::Retry], Change::Status(client));
            }
            Request::Status => self.send_status(client),
            Request::Pair => self.open_pairing(client, DeviceKinds::App),
            Request::PairBrowser { or_app: false } => {
                self.open_pairing(client, DeviceKinds::Browser)
            }
            Request::PairBrowser { or_app: true } => self.open_pairing(client, DeviceKinds::Either),
            Request::Revoke(device) => self.revoke(client, device)?,
            Request::Ping { timeout } => self.ping(client, timeout),
            Request::Grants => {
                let grants = self.queue.grants().map(|grant| grant.status()).collect();
                self.out.reply(client, Reply::Grants(grants));
            }
            Request::RevokeGrant(id) => {
                match self.queue.revoke_grants(|grant| id.is_none_or(|id| id == grant.id)) {
                    0 if id.is_some() => return Err(Error::NoGrant),
                    count => self.out.reply(client, Reply::GrantsRevoked(count)),
                }
            }
            Request::Pause { length } => self.pause(client, length, Filter::default())?,
            Request::PauseOnly { length, only } => self.pause(client, length, only)?,
            Request::Sessions { follow } => self.list_sessions(client, follow),
            Request::Away(away) => {
                self.set_away(away);
                self.out.reply(client, Reply::Synced);
            }
            Request::Send { session, text } => self.on_local_message(client, session, text),
            Request::Supervise => self.harnesses.connect(client, &mut self.out),
            Request::Harness(event) => self.on_harness(event),
        }
        Ok(())
    }

    fn list_pending(&mut self, client: ClientId) {
        self.catch_up();
        for pending in self.queue.list() {
            self.out.reply(client, Reply::Card(pending.card(self.now)));
        }
        self.out.reply(client, Reply::Synced);
    }

    fn answer(
        &mut self,
        client: ClientId,
        id: RequestId,
        digest: Option<Digest>,
        verdict: Verdict,
    ) -> Result<(), Error> {
        let answered = self.queue.get(id).map(|pending| {
            let terms = &pending.request.grants;
            let granted = match verdict.scope {
                Scope::Once => None,
                Scope::Exact => terms.exact.clone(),
                Scope::Session => terms.session.clone().or(terms.exact.clone()),
            };
            let rule = pending.details.rule.clone().filter(|_| verdict.is_always());
            Answered {
                id,
                decision: verdict.decision,
                summary: pending.request.summary(),
                granted,
                rule,
            }
        });
        self.queue.answer_on_host(self.now, id, digest, verdict).map_err(Error::Refused)?;
        self.admins.answers.extend(answered.map(|answered| (id, (client, answered))));
        Ok(())
    }

    /// Policy is not asked, because no answer to this request releases anything.
    fn ping(&mut self, client: ClientId, timeout: Duration) {
        let args = Args::of(&json!({ "title": "A test. Approve or deny it: nothing will run." }));
        let args = args.expect("one short field is within the limits");
        let call =
            Call { timeout: Some(timeout), ..Call::new(EntryPoint::Ask, "sayso", "ping", args) };
        let reason = "`sayso doctor --ping` was run on the host".into();
        let evaluation = Evaluation::plain(Action::Prompt, reason, vec![Channel::Device]);
        self.queue.submit(self.now, Submission::new(Waiter::Ping(client), call, evaluation));
        self.carry_out_effects();
        if let Some(id) = self.queue.request_of(Waiter::Ping(client)) {
            self.out.push(Output::Push(Push::Test(id)));
        }
        // The watchers then get a status in which the wake-up is under way.
        self.listen();
    }

    fn pause(&mut self, client: ClientId, length: Duration, only: Filter) -> Result<(), Error> {
        if length > MAX_PAUSE {
            return Err(Error::PauseTooLong);
        }
        let has_none = !self.queue.pauses(self.now).any(|(own, _)| *own == only);
        if length.is_zero() && !only.is_everything() && has_none {
            return Err(Error::NoPause);
        }
        let details = json!({ "seconds": length.as_secs() });
        let line = self.entry("pause", &Paused(length).describe(&only), &details);
        let line = Entry { session: only.session.clone(), cwd: only.project.clone(), ..line };
        if length.is_zero() {
            self.queue.writes.keep(self.now.mono, line);
            self.finish_pause(client, length, only);
        } else {
            self.begin([Write::Line(line.into())], Change::Pause(client, length, only));
        }
        Ok(())
    }

    pub(crate) fn finish_pause(&mut self, client: ClientId, length: Duration, only: Filter) {
        let text = Paused(length).describe(&only);
        self.announce("pause", &text);
        self.queue.pause(self.now, length, only.clone());
        let is_paused = self.queue.pauses(self.now).next().is_some();
        let title = match (length.is_zero(), is_paused) {
            (true, true) => "sayso still has a pause",
            (true, false) => "sayso asks again",
            (false, _) => "sayso is paused",
        };
        self.notify("policy_changed", title.into(), text, None);
        self.on_change();
        let reply = match only.is_everything() {
            true => Reply::Paused(Paused(length)),
            false => Reply::PausedOnly(Paused(length), only),
        };
        self.out.reply(client, reply);
    }

    fn revoke(&mut self, client: ClientId, id: DeviceId) -> Result<(), Error> {
        let mut registry = self.devices.registry.clone();
        let mut paired = registry.devices.iter_mut().filter(|it| it.revoked_at.is_none());
        let device = paired.find(|device| device.id() == id).ok_or(Error::NoDevice(id))?;
        device.revoked_at = Some(timestamp(self.now.wall));
        let device = device.clone().into();
        let write = Write::Devices(registry.clone().into());
        self.begin([write], Change::Revoke(client, device, registry));
        Ok(())
    }

    pub(crate) fn finish_revoke(&mut self, client: ClientId, device: &Device, registry: Registry) {
        self.devices.registry = registry;
        let revoked = Revoked { id: device.id(), name: device.name.clone() };
        let text = revoked.to_string();
        self.record("device_revoked", &text, &json!({ "device": revoked.id, "name": device.name }));
        self.notify("device_revoked", "A device was revoked".into(), text, None);
        for connection in self.devices.connections_of(device.link_key) {
            self.devices.refuse(connection, RefusalCode::Revoked, REVOKED, &mut self.out);
        }
        self.queue.distrust_devices();
        self.drop_messages_of(revoked.id);
        self.listen();
        self.on_change();
        self.out.reply(client, Reply::Revoked(revoked));
    }

    pub fn status(&self) -> Status {
        let (devices, now) = (&self.devices, self.now);
        let (network, gated) = (&devices.network, self.intake.gated.iter());
        let pause =
            |(only, left): (&Filter, _)| PauseStatus { only: only.clone(), left_ms: millis(left) };
        let (whole, pauses): (Vec<_>, _) =
            self.queue.pauses(now).map(pause).partition(|it| it.only.is_everything());
        let mut status = Status {
            host: self.config.name.clone(),
            fingerprint: devices.pin.fingerprint(),
            listening: network.link.clone().ok().flatten().map(|address| address.to_string()),
            rendezvous: network.rendezvous_hop(&self.config),
            push: network.ntfy.clone(),
            web: network.web_status(&self.config),
            pending: self.queue.count(),
            paused_ms: whole.first().map(|pause| pause.left_ms),
            pauses,
            away: self.sessions.away,
            devices: devices.registry.paired().map(|device| devices.status(device)).collect(),
            gated_ms_ago: gated
                .map(|(agent, at)| (agent.clone(), millis(now.mono - *at)))
                .collect(),
            ..self.about.clone()
        };
        let own = [
            self.queue.writes.is_stuck().then(|| crate::writes::STUCK.into()),
            devices.are_cut_off().then(|| crate::lost_key_problem(&self.key_file)),
            network.link.clone().err(),
            network.web.clone().err(),
        ];
        let own = own.into_iter().chain(status.hops().map(|hop| hop.problem.clone())).flatten();
        let all = self.problems.values().cloned().chain(own).chain(self.harnesses.problems());
        status.problems = all.collect();
        status
    }

    pub(crate) fn send_status(&mut self, client: ClientId) {
        self.out.reply(client, Reply::Status(self.status().into()));
    }

    pub(crate) fn send_status_to_watchers(&mut self) {
        for watcher in self.admins.watchers.clone() {
            self.send_status(watcher);
        }
    }
}
