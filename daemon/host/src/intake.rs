//! A call on its way into the queue: its facts are asked for, and policy evaluates it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{sync::Arc, time::Duration};

use sayso_control::agent::{Reply, Tag};
use sayso_control::{Action, Call, EntryPoint, Fact, Facts, Query, time::Instant};
use sayso_policy::{Basis, Evaluation, Policy};
use sayso_proto::Channel;

use crate::queue::{MAX_PENDING, Submission, Waiter};
use crate::writes::WriteId;
use crate::{ClientId, Host, Output, Peer, Step, Write};

/// How long a caller has to find the facts of a call.
pub const FACTS_TIMEOUT: Duration = Duration::from_secs(10);
pub const NO_FACTS: &str =
    "the files that this call depends on could not be looked at in time, as on a mount that hangs";
/// A call and facts past this size are evaluated on another thread.
const LARGE: usize = 16 << 10;
/// An answer can lead to further questions, but never to this many rounds of them.
const MAX_ROUNDS: u32 = 64;
const PLANNING_SESSIONS: usize = 256;

type Key = (Peer, Tag);

#[derive(Default)]
pub(crate) struct Intake {
    calls: BTreeMap<Key, Incoming>,
    /// Of the calls that wait for facts.
    deadlines: BTreeSet<(Instant, Key)>,
    /// The calls that wait to hear whether the log has room.
    probed: BTreeMap<WriteId, Box<Ready>>,
    last_number: u64,
    /// The sessions that their hooks last saw in plan mode, the latest first.
    planning: VecDeque<String>,
    /// When each agent's gate last called.
    pub gated: BTreeMap<String, Instant>,
}

struct Incoming {
    /// Tells it from a later call under the same tag.
    number: u64,
    call: Call,
    facts: Arc<Facts>,
    is_check: bool,
    arrived: Instant,
    rounds: u32,
}

impl Incoming {
    fn deadline(&self) -> Instant {
        self.arrived + self.call.timeout.unwrap_or(FACTS_TIMEOUT).min(FACTS_TIMEOUT)
    }
}

/// The evaluation of one call.
pub struct Job {
    key: Key,
    number: u64,
    policy: Arc<Policy>,
    call: Call,
    facts: Arc<Facts>,
}

pub struct Evaluated {
    key: Key,
    number: u64,
    /// It may have been replaced meanwhile.
    policy: Arc<Policy>,
    result: Result<(Evaluation, Basis), Vec<Query>>,
}

pub(crate) struct Ready {
    key: Key,
    number: u64,
    policy: Arc<Policy>,
    evaluation: Evaluation,
    basis: Basis,
    room: Option<Result<(), String>>,
}

impl Job {
    pub fn run(self) -> Evaluated {
        let Self { key, number, policy, call, facts } = self;
        Evaluated { key, number, result: policy.evaluate(&call, &facts), policy }
    }
}

impl Intake {
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn remove(&mut self, key: Key) -> Option<Call> {
        let incoming = self.calls.remove(&key)?;
        self.deadlines.remove(&(incoming.deadline(), key));
        Some(incoming.call)
    }

    pub fn forget(&mut self, client: ClientId) {
        let from = self.calls.range((Peer { client, process: None }, Tag(0))..);
        let own = from.map(|(key, _)| *key).take_while(|(peer, _)| peer.client == client);
        for key in Vec::from_iter(own) {
            self.remove(key);
        }
    }

    pub fn take_probed(&mut self, id: WriteId, room: &Result<(), String>) -> Option<Box<Ready>> {
        let mut ready = self.probed.remove(&id)?;
        ready.room = Some(room.clone());
        Some(ready)
    }

    /// A channel is not told the agent's mode, so it goes by what the hooks last said.
    fn follow_plan_mode(&mut self, call: &mut Call) {
        let Some(session) = &call.session else { return };
        match call.entry_point {
            EntryPoint::Channel => call.plan_mode |= self.planning.contains(session),
            // A subagent can have a mode of its own.
            EntryPoint::Gate | EntryPoint::Prompt if call.plan_mode || call.subagent.is_none() => {
                self.planning.retain(|other| other != session);
                if call.plan_mode {
                    self.planning.truncate(PLANNING_SESSIONS - 1);
                    self.planning.push_front(session.clone());
                }
            }
            _ => {}
        }
    }
}

impl Host {
    pub(crate) fn take_call(&mut self, key: Key, mut call: Call, facts: Facts, is_check: bool) {
        let (intake, arrived) = (&mut self.intake, self.now.mono);
        intake.follow_plan_mode(&mut call);
        if call.entry_point == EntryPoint::Gate && !call.class.is_mcp() && !is_check {
            intake.gated.insert(call.alias.clone(), arrived);
        }
        if !is_check {
            self.sessions.on_call(self.now, &call);
        }
        intake.remove(key);
        intake.last_number += 1;
        let (number, facts) = (intake.last_number, facts.into());
        intake.calls.insert(key, Incoming { number, call, facts, is_check, arrived, rounds: 0 });
        self.evaluate(key);
    }

    pub(crate) fn take_facts(&mut self, key: Key, facts: Facts) {
        let Some(incoming) = self.intake.calls.get_mut(&key) else { return };
        if self.intake.deadlines.remove(&(incoming.deadline(), key)) {
            Arc::make_mut(&mut incoming.facts).0.extend(facts.0);
            self.evaluate(key);
        }
    }

    fn evaluate(&mut self, key: Key) {
        let Incoming { number, call, facts, .. } = &self.intake.calls[&key];
        let (policy, call, facts) = (self.policy.clone(), call.clone(), facts.clone());
        let is_large = call.args.get().len() + facts.size() > LARGE;
        let job = Job { key, number: *number, policy, call, facts };
        match is_large {
            true => self.out.push_now(Output::Evaluate(job.into())),
            false => self.on_evaluated(job.run()),
        }
    }

    pub(crate) fn on_evaluated(&mut self, Evaluated { key, number, policy, result }: Evaluated) {
        let is_full = self.intake.deadlines.len() >= MAX_PENDING;
        let Some(incoming) = self.intake.calls.get_mut(&key).filter(|it| it.number == number)
        else {
            return;
        };
        let (evaluation, basis) = match result {
            Ok(evaluated) => evaluated,
            Err(mut queries) if incoming.rounds < MAX_ROUNDS && !is_full => {
                incoming.rounds += 1;
                queries.retain(|query| {
                    let Query::Session(path) = query else { return true };
                    let known = Fact::Session(self.files.get(&incoming.call, path));
                    Arc::make_mut(&mut incoming.facts).0.insert(query.clone(), known);
                    false
                });
                if queries.is_empty() {
                    return self.evaluate(key);
                }
                self.intake.deadlines.insert((incoming.deadline(), key));
                let (peer, tag) = key;
                return self.out.push_now(Output::Agent(peer, Reply::NeedFacts { tag, queries }));
            }
            Err(_) => (without_facts(), Basis::default()),
        };
        let is_deferred =
            incoming.call.entry_point == EntryPoint::Gate && evaluation.action == Action::Defer;
        let ready = Ready { key, number, policy, evaluation, basis, room: None };
        if is_deferred || incoming.is_check {
            self.admit(ready);
        } else {
            self.backlog.push_back(Step::Admit(ready.into()));
        }
    }

    pub(crate) fn expire_intake(&mut self) {
        while let Some(&(_, key)) = self.intake.deadlines.first().filter(|it| it.0 <= self.now.mono)
        {
            self.intake.deadlines.pop_first();
            let (number, policy) = (self.intake.calls[&key].number, self.policy.clone());
            let result = Ok((without_facts(), Basis::default()));
            self.on_evaluated(Evaluated { key, number, policy, result });
        }
    }

    pub(crate) fn admit(&mut self, ready: Ready) {
        let (key @ (peer, tag), now) = (ready.key, self.now);
        let Some(incoming) = self.intake.calls.get_mut(&key).filter(|it| it.number == ready.number)
        else {
            return;
        };
        if !Arc::ptr_eq(&ready.policy, &self.policy) {
            return self.evaluate(key);
        }
        let (call, is_check, spent) =
            (&mut incoming.call, incoming.is_check, now.mono - incoming.arrived);
        // A dialog or a form that nobody looks at is as good as none.
        if self.harnesses.is_unattended(call) && !is_check {
            call.dialog = false;
            call.offers.retain(|channel| *channel != Channel::Elicitation);
        }
        let may_ask = ready.evaluation.action == Action::Prompt || call.entry_point.is_prompt();
        if call.dialog && may_ask && ready.room.is_none() && !is_check {
            let id = self.queue.writes.push(now.mono, Write::Probe(call.args.get().len()));
            self.intake.probed.insert(id, ready.into());
            return;
        }

        let Some(mut call) = self.intake.remove(key) else { return };
        let Ready { mut evaluation, basis, room, .. } = ready;
        if is_check {
            let Evaluation { action: outcome, reason, consent, .. } = evaluation;
            let asking = self.queue.first_to_ask(&call, &consent);
            let checked = Reply::Checked { tag, outcome, reason, consent, asking };
            return self.out.push_now(Output::Agent(peer, checked));
        }
        self.files.on_call(&call, &mut evaluation);
        if may_ask {
            self.sessions.describe(&call, &mut evaluation.details);
        }
        call.timeout = call.timeout.map(|timeout| timeout.saturating_sub(spent));
        let (waiter, room) = (Waiter::Agent(peer, tag), room.unwrap_or(Ok(())));
        self.queue.submit(now, Submission { waiter, call, evaluation, basis, room });
    }
}

fn without_facts() -> Evaluation {
    Evaluation::denial(NO_FACTS.into())
}
