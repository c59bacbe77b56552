//! What the supervisor has said of its harnesses, and what it is told of their requests.

use std::collections::{BTreeMap, HashMap};

use sayso_control::Call;
use sayso_control::admin::{HarnessState, Reply};
use sayso_proto::RequestId;

use crate::{ClientId, outbox::Outbox, queue::Pending};

#[derive(Default)]
pub(crate) struct Harnesses {
    pub states: BTreeMap<String, HarnessState>,
    supervisor: Option<ClientId>,
    /// Set once the supervisor has asked for them, with those that it was last sent.
    pub conversations: Option<BTreeMap<String, String>>,
    /// The harness of each request that waits and has one.
    waiting: HashMap<RequestId, String>,
}

impl Harnesses {
    pub fn connect(&mut self, supervisor: ClientId, out: &mut Outbox) {
        self.supervisor = Some(supervisor);
        self.send_counts(out);
    }

    /// Whether it was the supervisor.
    pub fn forget(&mut self, client: ClientId) -> bool {
        let was_it = self.supervisor.take_if(|own| *own == client).is_some();
        if was_it {
            self.states.clear();
            self.conversations = None;
        }
        was_it
    }

    pub fn is_unattended(&self, call: &Call) -> bool {
        let state = call.harness.as_ref().and_then(|name| self.states.get(name));
        state.is_some_and(|state| !state.is_attended)
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.states.values().filter_map(|state| state.problem.clone())
    }

    pub fn on_offer(&mut self, pending: &Pending, out: &mut Outbox) {
        if let Some(name) = pending.harness()
            && self.waiting.insert(pending.request.id, name.into()).is_none()
        {
            self.send_counts(out);
        }
    }

    pub fn on_ended(&mut self, id: RequestId, out: &mut Outbox) {
        if self.waiting.remove(&id).is_some() {
            self.send_counts(out);
        }
    }

    pub fn send(&self, reply: Reply, out: &mut Outbox) {
        if let Some(supervisor) = self.supervisor {
            out.reply(supervisor, reply);
        }
    }

    pub fn send_conversations(&mut self, latest: BTreeMap<String, String>, out: &mut Outbox) {
        if self.conversations.as_ref().is_some_and(|told| *told != latest) {
            self.conversations = Some(latest.clone());
            self.send(Reply::Conversations(latest), out);
        }
    }

    fn send_counts(&self, out: &mut Outbox) {
        let mut counts = BTreeMap::<&str, usize>::new();
        for name in self.waiting.values() {
            *counts.entry(name).or_default() += 1;
        }
        let counts = counts.into_iter().map(|(name, count)| (name.into(), count));
        self.send(Reply::Waiting(counts.collect()), out);
    }
}
