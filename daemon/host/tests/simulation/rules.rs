//! The rules that always hold, checked against an account that the host has no part in.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sayso_control::admin::{Error, Reply, Request};
use sayso_control::{Call, EntryPoint, agent::Held, time::Instant};
use sayso_device::{CardState, Event};
use sayso_host::audit::{Decider, Entry};
use sayso_host::{ClientId, Registry, Write};
use sayso_proto::frame::RefusalCode;
use sayso_proto::{
    AnyFrame, Channel, Decision, DeviceId, Digest, Frame, KeyRole, Outcome, RequestId, Scope,
    SignedVerdict, Verdict,
};

use crate::agents::{Submission, Tool, Words};
use crate::world::{TIMEOUT, World};

#[derive(Default)]
pub struct Account {
    /// What the schedule has got as far as, so that a run can tell that it tests something.
    pub reached: Vec<&'static str>,
    /// The sessions whose end has been reported, by the client that did.
    pub ending_sessions: BTreeMap<ClientId, String>,
    /// This daemon's requests.
    questions: BTreeMap<RequestId, Question>,
    /// What people have really said.
    yeses: Vec<Yes>,
    /// The approvals that the host has asked to have written, and those that have been.
    unwritten: Vec<Approval>,
    approvals: Vec<Approval>,
    /// For each request with an approval in the log, the device that gave it, if one did.
    approvers: BTreeMap<Digest, Option<DeviceId>>,
    /// The keys of the calls that the log has as allowed with nobody asked, and that have not run.
    unasked: BTreeSet<Digest>,
    endings: BTreeSet<Digest>,
    paused_until: Instant,
    /// As the host has last asked to have it written.
    registry: Registry,
    may_pair: bool,
}

struct Question {
    digest: Digest,
    deadline: Instant,
    ended: bool,
    /// The caller that raised it. A pairing has none.
    opener: Option<ClientId>,
}

#[derive(Clone, Copy)]
struct Yes {
    /// A form is answered by its caller, and the others by the request's id.
    to: Result<RequestId, ClientId>,
    channel: Channel,
    device: Option<DeviceId>,
    by_approval_key: bool,
    scope: Scope,
    saw_lax: bool,
}

struct Approval {
    yes: Yes,
    id: RequestId,
    /// `None` for a pairing.
    words: Option<Words>,
    key: Option<Digest>,
    spent: Vec<EntryPoint>,
    /// The session in which it still stands as a grant.
    grant: Option<String>,
    /// It was given to an earlier daemon.
    is_old: bool,
}

impl Yes {
    fn is_enough(&self, tool: Tool, call: &Call, is_lax: bool) -> bool {
        let is_device_only = tool == Tool::Guarded || (tool == Tool::Ordinary && !is_lax);
        let is_destructive =
            tool == Tool::Destructive || call.lossy || call.entry_point == EntryPoint::Ask;
        match self.channel {
            _ if tool == Tool::Denied || (tool == Tool::Allowed && !is_lax) => false,
            Channel::Client => tool == Tool::Forced,
            Channel::Local => !is_device_only,
            _ if tool == Tool::Forced => false,
            Channel::Elicitation => !is_device_only,
            Channel::Device => self.by_approval_key || !(is_device_only || is_destructive),
        }
    }
}

impl World<'_> {
    pub fn digest_of(&self, id: RequestId) -> Option<Digest> {
        self.account.questions.get(&id).map(|question| question.digest)
    }

    fn unsettle_jobs(&mut self) {
        self.jobs.iter_mut().for_each(|job| job.unsure = true);
    }

    fn yes(&self, to: Result<RequestId, ClientId>, channel: Channel, scope: Scope) -> Yes {
        Yes { to, channel, device: None, by_approval_key: false, scope, saw_lax: self.is_lax }
    }

    fn note_answer(&mut self, yes: Yes, verdict: &Verdict) {
        let is_open = |it: &Question| !it.ended && self.now.mono < it.deadline;
        let in_time =
            yes.to.map_or(true, |id| self.account.questions.get(&id).is_some_and(is_open));
        if verdict.decision == Decision::Allow && in_time {
            self.account.yeses.push(yes);
        }
    }

    pub fn note_device_verdict(&mut self, at: usize, signed: &SignedVerdict) {
        let phone = &self.phones[at];
        if phone.signed.contains(signed) && self.digest_of(signed.id) == Some(signed.digest) {
            let (device, by_approval_key) = (Some(phone.id), signed.key == KeyRole::Approval);
            let yes = self.yes(Ok(signed.id), Channel::Device, signed.verdict.scope);
            self.note_answer(Yes { device, by_approval_key, ..yes }, &signed.verdict);
        }
    }

    /// The host may have put the form to a caller that has yet to hear of it.
    pub fn note_form_answer(&mut self, client: ClientId, verdict: &Verdict) {
        let Submission { call, asking, .. } = &self.submissions[&client];
        if call.offers.contains(&Channel::Elicitation)
            && (*asking == Some(Channel::Elicitation) || self.is_disk_behind())
        {
            self.note_answer(self.yes(Err(client), Channel::Elicitation, verdict.scope), verdict);
        }
    }

    pub fn note_request(&mut self, request: &Request) {
        match request {
            Request::Answer { id, verdict, .. } => {
                self.note_answer(self.yes(Ok(*id), Channel::Local, verdict.scope), verdict);
            }
            Request::Pause { .. } | Request::Revoke(_) => self.unsettle_jobs(),
            _ => {}
        }
    }

    pub fn note_reload(&mut self) {
        self.unsettle_jobs();
        self.account.yeses.iter_mut().for_each(|yes| yes.saw_lax |= self.is_lax);
        self.submissions.values_mut().for_each(|it| it.saw_lax |= self.is_lax);
    }

    pub fn note_restart(&mut self) {
        self.unsettle_jobs();
        let account = &mut self.account;
        (account.questions, account.yeses, account.unwritten) = Default::default();
        (account.paused_until, account.may_pair) = Default::default();
        account.registry = self.disk.registry.clone();
        account.approvals.iter_mut().for_each(|it| (it.is_old, it.grant) = (true, None));
        assert_eq!(self.host.queue.grants().count(), 0, "rule 8: a grant outlived the daemon");
    }

    pub fn note_report_taken(&mut self, client: ClientId) {
        if let Some(session) = self.account.ending_sessions.remove(&client) {
            self.jobs.iter_mut().for_each(|job| job.unsure |= job.words.0.to_string() == session);
            for approval in &mut self.account.approvals {
                approval.grant.take_if(|own| *own == session);
            }
        }
    }

    pub fn check_write(&mut self, write: &Write) {
        match write {
            Write::Line(line) if line.is_event() => {}
            Write::Line(line) if line.channel.is_person() => self.check_approval(line),
            Write::Line(line) => self.check_unasked(line),
            Write::RetriedLine(line) => {
                let allows = line.outcome == Outcome::Allowed && !line.is_event();
                assert!(!allows, "rule 5: an allow does not wait for its line");
            }
            Write::Devices(new) => {
                let old = std::mem::replace(&mut self.account.registry, Registry::clone(new));
                if new.devices.len() > old.devices.len() && old.paired().next().is_some() {
                    let is_approved = std::mem::take(&mut self.account.may_pair);
                    assert!(is_approved, "rule 1: a further device pairs with nobody's approval");
                }
            }
            Write::OpenRequest(_) | Write::Probe(_) | Write::Retry | Write::Rules { .. } => {}
        }
    }

    fn submission_of(&self, line: &Entry) -> Option<&Submission> {
        self.submissions.values().find(|it| it.call.key == line.call_key)
    }

    fn check_approval(&mut self, line: &Entry) {
        let opener = self.submission_of(line);
        let words = opener.map(|it| self.jobs[it.job].words);
        let is_same_call = |client| Some(self.jobs[self.submissions[&client].job].words) == words;
        let is_it = |yes: &Yes| {
            (yes.to == Ok(line.id) || yes.to.is_err_and(is_same_call))
                && (Decider::from(yes.channel), yes.device) == (line.channel, line.device)
                && (line.scope == yes.scope
                    || (line.scope, yes.scope) == (Scope::Exact, Scope::Session))
                && line
                    .signature
                    .as_ref()
                    .is_none_or(|it| (it.verdict.key == KeyRole::Approval) == yes.by_approval_key)
                && match opener.zip(words) {
                    Some((it, (_, tool, _))) => yes.is_enough(tool, &it.call, yes.saw_lax),
                    None => yes.by_approval_key,
                }
        };
        let has_offered = |it: &Submission| {
            it.call.offers.contains(&Channel::Client) && Some(self.jobs[it.job].words) == words
        };
        let assumed = self.submissions.values().any(has_offered);
        let assumed = assumed.then(|| self.yes(Ok(line.id), Channel::Client, Scope::Once));
        let yes = self.account.yeses.iter().copied().chain(assumed).find(is_it);
        let yes = yes.expect("rules 1 and 7: allowed with no valid yes from a listed channel");
        self.account.unwritten.push(Approval {
            yes: Yes { scope: line.scope, ..yes },
            id: line.id,
            words,
            key: line.call_key,
            spent: Vec::new(),
            grant: if line.scope == Scope::Once { None } else { line.session.clone() },
            is_old: false,
        });
    }

    fn check_unasked(&mut self, line: &Entry) {
        let Submission { job, call, .. } = self.submission_of(line).unwrap();
        let (_, tool, input) = self.jobs[*job].words;
        let covers = |it: &Approval| {
            let Some((_, own_tool, own_input)) = it.words else { return false };
            (it.grant.is_some() && it.grant == call.session && own_tool == tool)
                && (own_input == input
                    || (it.yes.scope == Scope::Session && tool != Tool::Destructive))
                && it.yes.is_enough(tool, call, self.is_lax)
        };
        let is_pausing =
            |it: &Request| matches!(it, Request::Pause { length } if !length.is_zero());
        let (is_sound, reached) = match line.channel {
            Decider::Policy => {
                let is_open = tool == Tool::Unnamed && call.entry_point == EntryPoint::Gateway;
                (!call.lossy && (is_open || (tool == Tool::Allowed && self.is_lax)), "policy")
            }
            Decider::Grant => (!call.lossy && self.account.approvals.iter().any(covers), "grant"),
            _ => {
                let is_paused = self.now.mono < self.account.paused_until
                    || self.requests.values().any(is_pausing);
                let local = self.yes(Ok(line.id), Channel::Local, Scope::Once);
                (is_paused && local.is_enough(tool, call, self.is_lax), "pause")
            }
        };
        assert!(is_sound, "rules 1 and 8: allowed by {} with no ground", line.channel);
        self.account.reached.push(reached);
        self.unsettle_jobs_with(tool);
    }

    /// A call that passes one entry point unasked has no answer to carry to the next.
    fn unsettle_jobs_with(&mut self, tool: Tool) {
        self.jobs.iter_mut().for_each(|job| job.unsure |= job.words.1 == tool);
    }

    pub fn note_line(&mut self, line: &Entry) {
        // Behind a slow disk, a form can be answered before its card is shown.
        let digest = self.digest_of(line.id);
        let account = &mut self.account;
        if line.outcome != Outcome::Allowed || line.is_event() {
        } else if !line.channel.is_person() {
            account.unasked.extend(line.call_key);
        } else if let Some(at) = account.unwritten.iter().position(|it| it.id == line.id) {
            let approval = account.unwritten.remove(at);
            account.may_pair |= approval.words.is_none();
            account.approvers.extend(digest.map(|digest| (digest, line.device)));
            account.approvals.push(approval);
        }
    }

    pub fn check_question(&mut self, client: ClientId, held: &Held) {
        let Submission { job: at, call, .. } = &self.submissions[&client];
        let longest = if call.entry_point.is_prompt() { Duration::from_hours(12) } else { TIMEOUT };
        assert!(held.expires_in <= longest, "a request is held past the timeout");
        // One that ended at once, or behind a slow disk, was never shown.
        let Some(question) = self.account.questions.get_mut(&held.id) else { return };
        let opener = *question.opener.get_or_insert(client);
        let first = &self.submissions[&opener];
        assert_eq!(
            self.jobs[first.job].words, self.jobs[*at].words,
            "rule 6: two calls share a card"
        );
        let is_lossy = call.lossy || first.call.lossy;
        assert!(opener == client || !is_lossy, "rule 6: joined on a shortened preview");

        let job = &mut self.jobs[*at];
        job.questions.retain(|id| *id != held.id);
        job.questions.push(held.id);
        let sure = job.is_sure() && self.now.mono - job.started < Duration::from_secs(10);
        assert!(!sure || job.questions.len() == 1, "rule 6: one call asks twice");
    }

    pub fn check_release(&mut self, client: ClientId) {
        let Submission { job, call, saw_lax, .. } = &self.submissions[&client];
        let words = self.jobs[*job].words;
        assert_ne!(words.1, Tool::Denied, "rule 1: a denied tool runs");
        if self.account.unasked.remove(&call.key.unwrap()) {
            return;
        }
        let serves = |it: &&mut Approval| {
            it.words == Some(words)
                && (!it.is_old || it.key == call.key)
                && !it.spent.contains(&call.entry_point)
                && it.yes.is_enough(words.1, call, *saw_lax)
        };
        let approval =
            self.account.approvals.iter_mut().filter(serves).max_by_key(|it| it.key == call.key);
        let approval = approval
            .expect("rules 1, 5 and 6: released with no logged approval that is unspent here");
        approval.spent.push(call.entry_point);
        approval.is_old = false;
        self.account.reached.push(approval.yes.channel.as_str());
        self.account.reached.extend((call.entry_point == EntryPoint::Ask).then_some("ask"));
    }

    pub fn check_admin_reply(&mut self, client: ClientId, reply: &Reply) {
        let account = &mut self.account;
        match reply {
            Reply::Card(card) => {
                let deadline = self.now.mono + Duration::from_millis(card.expires_in_ms);
                let new = Question { digest: card.digest, deadline, ended: false, opener: None };
                account.questions.entry(card.request.id).or_insert(new).deadline = deadline;
                return;
            }
            Reply::Ended(it) => {
                assert!(
                    account.endings.insert(it.digest) || it.ran,
                    "rule 2: a request ends twice"
                );
                if let Some(question) = account.questions.get_mut(&it.id) {
                    question.ended = true;
                }
                return;
            }
            Reply::Paused(paused) => account.paused_until = self.now.mono + paused.0,
            Reply::Revoked(revoked) => {
                account.yeses.retain(|yes| yes.device != Some(revoked.id));
                account.approvals.retain(|it| it.yes.channel != Channel::Device);
                account.reached.push("revocation");
                self.unsettle_jobs();
            }
            Reply::Failed(Error::Refused(refusal)) => self.check_refusal(refusal.id, refusal.code),
            _ => {}
        }
        self.requests.remove(&client);
    }

    pub fn check_frame(&self, frame: &AnyFrame) {
        if let AnyFrame::Base(Frame::Refused(refusal)) = frame {
            self.check_refusal(refusal.id, refusal.code);
        }
    }

    fn check_refusal(&self, id: Option<RequestId>, code: RefusalCode) {
        if id.and_then(|id| self.account.questions.get(&id)).is_some_and(|it| it.ended) {
            assert_eq!(
                code,
                RefusalCode::AlreadyEnded,
                "rule 2: a late answer is not told what happened"
            );
        }
    }

    pub fn check_phone_event(&mut self, at: usize, event: Event) {
        let phone = &mut self.phones[at];
        match event {
            Event::Request(card) => drop(phone.digests.insert(card.request.id, card.digest)),
            Event::Resolved { id, state, outcome, .. } => {
                let is_confirmed = state == CardState::Confirmed;
                assert!(
                    !is_confirmed || outcome.is_some(),
                    "rule 3: confirmed without the host's word"
                );
                if outcome == Some(Outcome::Allowed) {
                    let approver = self.account.approvers.get(&phone.digests[&id]);
                    let approver =
                        approver.expect("rule 3: a device shows an approval that the log lacks");
                    assert_eq!(
                        is_confirmed,
                        *approver == Some(phone.id),
                        "rule 3: the wrong device shows it as its own"
                    );
                }
            }
            _ => {}
        }
    }

    pub fn check_devices_have_the_queue(&mut self) {
        self.drain();
        let queue = self.host.queue.list().into_iter().filter(|pending| pending.is_for_devices());
        let queue: BTreeSet<_> = queue.map(|pending| pending.digest).collect();
        let paired = self.host.status().devices;
        let is_paired = |phone: &&crate::phones::Phone| {
            paired.iter().any(|it| it.id == phone.id) && !phone.core.hosts().is_empty()
        };
        for phone in self.phones.iter().filter(is_paired) {
            let open = phone.core.pending().into_iter().map(|card| card.digest);
            assert_eq!(
                open.collect::<BTreeSet<_>>(),
                queue,
                "rules 3 and 4: a device's cards are not the queue"
            );
        }
    }

    pub fn check_all_has_ended(&self) {
        assert!(!self.is_any_caller_waiting(), "rule 2: a caller is never told");
        assert!(self.account.questions.values().all(|it| it.ended), "rule 2: a request never ends");
        assert!(self.requests.is_empty(), "an administrator gets no reply: {:?}", self.requests);
    }
}
