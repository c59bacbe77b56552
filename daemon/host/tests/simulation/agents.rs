//! Agents that make calls, and the people who answer them on the host and in forms.

use rand::{RngExt, seq::IndexedRandom};
use sayso_control::EntryPoint::{Ask, Gate, Gateway, Prompt};
use sayso_control::agent::{Progress, Reply, Report, Request, Response, Tag};
use sayso_control::{Call, EntryPoint, Fact, Facts, Query, ToolClass};
use sayso_control::{admin, time::Instant};
use sayso_host::{ClientId, Event, Peer};
use sayso_proto::{Channel, Digest, RequestId, Scope, Verdict};

use crate::world::World;

const TAG: Tag = Tag(0);

/// A client that sends a call again under the same id, which takes a second approval.
const RESENT: &[&[EntryPoint]] = &[&[Gate], &[Gateway], &[Gateway]];

/// Each is a list of stages, and a call is at all the entry points of a stage at once.
const ROUTES: [&[&[EntryPoint]]; 8] = [
    RESENT,
    &[&[Gate]],
    &[&[Gateway]],
    &[&[Prompt]],
    &[&[Ask]],
    &[&[Gate], &[Gateway]],
    &[&[Gate], &[Prompt, EntryPoint::Channel]],
    &[&[Gate], &[EntryPoint::Channel, Prompt], &[Gateway]],
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Ordinary,
    Destructive,
    Guarded,
    /// Its rule lists the `client` channel.
    Forced,
    Allowed,
    Denied,
    /// No rule names it.
    Unnamed,
}

/// The session, the tool and the input. There are so few that calls with the same words are common.
pub type Words = (u8, Tool, u8);

/// One call of an agent, on its way.
pub struct Job {
    pub words: Words,
    pub started: Instant,
    pub questions: Vec<RequestId>,
    /// Something has happened after which it may be asked about twice.
    pub unsure: bool,
    lossy: bool,
    dialog: bool,
    offers: Option<Channel>,
    ahead: &'static [&'static [EntryPoint]],
    waiting: Vec<ClientId>,
    over: bool,
}

/// A call at one entry point, on a connection of its own.
pub struct Submission {
    pub job: usize,
    pub call: Call,
    pub asking: Option<Channel>,
    /// The laxer policy has been in force at some time since it was made.
    pub saw_lax: bool,
    pub is_answered: bool,
    pub has_left: bool,
    queries: Vec<Query>,
}

impl Job {
    /// Whether it must be asked about only once.
    pub fn is_sure(&self) -> bool {
        !self.unsure && !self.lossy
    }
}

fn peer(client: ClientId) -> Peer {
    Peer { client, process: None }
}

impl World<'_> {
    pub fn start_job(&mut self) {
        use Tool::*;
        let random = &mut self.random;
        let tools = [
            Ordinary,
            Ordinary,
            Ordinary,
            Destructive,
            Guarded,
            Guarded,
            Forced,
            Allowed,
            Denied,
            Unnamed,
        ];
        let ahead = *ROUTES.choose(random).unwrap();
        let mut job = Job {
            words: (
                random.random_range(0..2),
                *tools.choose(random).unwrap(),
                random.random_range(0..2),
            ),
            started: self.now.mono,
            questions: Vec::new(),
            unsure: ahead == RESENT,
            lossy: random.random_ratio(1, 12),
            dialog: random.random(),
            offers: *[None, Some(Channel::Elicitation), Some(Channel::Client)]
                .choose(random)
                .unwrap(),
            ahead,
            waiting: Vec::new(),
            over: false,
        };
        for twin in self.jobs.iter_mut().filter(|it| it.words == job.words) {
            (twin.unsure, job.unsure) = (true, true);
        }
        self.jobs.push(job);
        self.next_stage(self.jobs.len() - 1);
    }

    pub fn advance_job(&mut self) {
        if let Some(at) = self.pick(|job| job.waiting.is_empty() && !job.over) {
            self.next_stage(at);
        }
    }

    fn next_stage(&mut self, at: usize) {
        let Some((entry_points, ahead)) = self.jobs[at].ahead.split_first() else {
            self.jobs[at].over = true;
            let call = self.call(at, Gate);
            let event =
                Progress::Ran { identity: Some(call.identity()), tool_use_id: call.tool_use_id };
            self.report(self.jobs[at].words.0, event);
            return;
        };
        self.jobs[at].ahead = ahead;
        for entry_point in *entry_points {
            let key = Some(Digest::of(&self.new_id().to_be_bytes()));
            self.submit(at, Call { key, ..self.call(at, *entry_point) });
        }
    }

    fn call(&self, at: usize, entry_point: EntryPoint) -> Call {
        let job @ Job { words: (session, tool, input), .. } = &self.jobs[at];
        let is_agents = !matches!(entry_point, Gateway | Ask);
        let (name, args) = (format!("{tool:?}").to_lowercase(), format!("[{input}]"));
        Call {
            class: if *tool == Tool::Destructive {
                ToolClass::McpDestructive
            } else {
                ToolClass::McpHarmless
            },
            cwd: Some("/project".into()),
            // A gateway has a session of its own.
            session: (entry_point != Ask)
                .then(|| format!("{session}{}", if is_agents { "" } else { " gateway" })),
            tool_use_id: (!entry_point.is_prompt()).then(|| at.to_string()),
            lossy: job.lossy && entry_point == EntryPoint::Channel,
            dialog: job.dialog && is_agents,
            offers: if entry_point == Gateway { Vec::from_iter(job.offers) } else { Vec::new() },
            ..Call::new(entry_point, "db", &name, args.parse().unwrap())
        }
    }

    /// Now and then without its facts, which then come late or never.
    fn submit(&mut self, job: usize, call: Call) {
        let client = ClientId(self.new_id());
        let has_facts = self.random.random_ratio(9, 10);
        let facts =
            if has_facts { facts(sayso_policy::first_queries(&call)) } else { Facts::default() };
        let request = Request::Submit { tag: TAG, call: call.clone().into(), facts };
        self.send(Event::Agent(peer(client), request));
        self.jobs[job].waiting.push(client);
        let (saw_lax, queries) = (self.is_lax, Vec::new());
        let submission = Submission {
            job,
            call,
            asking: None,
            saw_lax,
            is_answered: false,
            has_left: false,
            queries,
        };
        self.submissions.insert(client, submission);
    }

    pub fn send_facts(&mut self) {
        for client in Vec::from_iter(self.jobs.iter().flat_map(|job| job.waiting.clone())) {
            let queries = std::mem::take(&mut self.submissions.get_mut(&client).unwrap().queries);
            if !queries.is_empty() {
                self.send(Event::Agent(
                    peer(client),
                    Request::Facts { tag: TAG, facts: facts(queries) },
                ));
            }
        }
    }

    pub fn resubmit(&mut self) {
        let mut old = std::mem::take(&mut self.submissions);
        for at in 0..self.jobs.len() {
            for client in std::mem::take(&mut self.jobs[at].waiting) {
                self.submit(at, old.remove(&client).unwrap().call);
            }
        }
    }

    pub fn abandon_job(&mut self) {
        let Some(at) = self.pick(|job| !job.waiting.is_empty()) else { return };
        let answered: bool = self.random.random();
        self.jobs[at].over = true;
        for client in std::mem::take(&mut self.jobs[at].waiting) {
            let submission = self.submissions.get_mut(&client).unwrap();
            submission.has_left = true;
            if answered && submission.call.entry_point.is_prompt() {
                self.send(Event::Agent(peer(client), Request::Withdraw { tag: TAG, answered }));
            }
            self.send(Event::Disconnected(client));
        }
    }

    pub fn end_session(&mut self) {
        let session = self.random.random_range(0..2);
        self.jobs.iter_mut().filter(|job| job.words.0 == session).for_each(|job| job.unsure = true);
        if self.random.random() {
            let client = self.report(session, Progress::SessionEnded);
            self.account.ending_sessions.insert(client, session.to_string());
        } else {
            self.report(session, Progress::Stopped);
        }
    }

    fn report(&mut self, session: u8, event: Progress) -> ClientId {
        let report = Report::new("agent", &session.to_string(), event).into();
        let client = ClientId(self.new_id());
        self.send(Event::Agent(peer(client), Request::Report(report)));
        client
    }

    pub fn on_agent_reply(&mut self, peer: Peer, reply: Reply) {
        let Some(submission) = self.submissions.get_mut(&peer.client) else {
            return self.note_report_taken(peer.client);
        };
        match reply {
            Reply::NeedFacts { queries, .. } => submission.queries = queries,
            Reply::Held { held, .. } => {
                submission.asking = Some(held.asking);
                self.check_question(peer.client, &held);
            }
            Reply::Decided { response, .. } => {
                assert!(!submission.is_answered, "rule 2: a caller is told twice");
                submission.is_answered = true;
                if submission.has_left {
                    return self.send(Event::Undelivered(peer, TAG));
                }
                let job = &mut self.jobs[submission.job];
                job.waiting.retain(|own| *own != peer.client);
                job.over |= matches!(response, Response::Deny { .. } | Response::Defer);
                if let Response::Allow { .. } = response {
                    self.check_release(peer.client);
                }
                self.send(Event::Disconnected(peer.client));
            }
            reply => panic!("a caller is told {reply:?}"),
        }
    }

    pub fn verdict(&mut self) -> Verdict {
        match self.random.random_range(0..8) {
            0 | 1 => Verdict::deny("no"),
            2 => Verdict::allow(Scope::Exact),
            3 => Verdict::allow(Scope::Session),
            _ => Verdict::allow(Scope::Once),
        }
    }

    pub fn answer_on_host(&mut self) {
        let Some(at) = self.pick(|job| !job.questions.is_empty()) else { return };
        let (id, verdict) = (*self.jobs[at].questions.last().unwrap(), self.verdict());
        if let digest @ Some(_) = self.digest_of(id) {
            self.administer(admin::Request::Answer { id, digest, verdict });
        }
    }

    /// The agent's side answers a form whether or not it was shown one.
    pub fn answer_in_form(&mut self) {
        let Some(at) = self.pick(|job| !job.waiting.is_empty()) else { return };
        let verdict = self.random.random_ratio(3, 4).then(|| self.verdict());
        let client = self.jobs[at].waiting[0];
        if let Some(verdict) = &verdict {
            self.note_form_answer(client, verdict);
        }
        self.send(Event::Agent(peer(client), Request::Elicited { tag: TAG, verdict }));
    }

    pub fn is_any_caller_waiting(&self) -> bool {
        self.jobs.iter().any(|job| !job.waiting.is_empty())
    }

    fn pick(&mut self, wanted: impl Fn(&Job) -> bool) -> Option<usize> {
        let found: Vec<_> = (0..self.jobs.len()).filter(|at| wanted(&self.jobs[*at])).collect();
        found.choose(&mut self.random).copied()
    }
}

fn facts(queries: Vec<Query>) -> Facts {
    Facts(queries.into_iter().map(|query| (query, Fact::ProjectFiles(Vec::new()))).collect())
}
