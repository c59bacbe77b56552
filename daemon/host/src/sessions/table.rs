//! What is known of each session, and how the hooks move it from state to state.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{sync::Arc, time::Duration};

use sayso_control::agent::{Progress, Report};
use sayso_control::time::{Now, millis};
use sayso_control::{AgentProcess, Call, Origin, cap, folder};
use sayso_proto::session::{SessionState, label};
use sayso_proto::{Details, RequestId};
use serde::{Deserialize, Serialize};

/// Past this many the one that changed longest ago goes, an ended one first.
const MAX_SESSIONS: usize = 500;
const ENDED_KEPT: Duration = Duration::from_hours(24);
const MAX_ID: usize = 256;
const NAME_CHARS: usize = 80;
const PATH_CHARS: usize = 1000;
const TASK_CHARS: usize = 300;
const MESSAGE_CHARS: usize = 2000;

/// Its text has been masked and capped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub agent: String,
    /// The agent's own name for it.
    pub title: Option<String>,
    pub harness: Option<String>,
    /// The harness's own agent started it, so the terminal is not its own.
    pub is_nested: bool,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    /// `Waiting` here is a prompt of the agent's own. A card ends with the daemon, so it is not kept.
    pub state: SessionState,
    /// Unix milliseconds.
    pub since: u64,
    pub task: Option<String>,
    pub last_message: Option<String>,
    pub process: Option<AgentProcess>,
    pub takes_instructions: bool,
    /// A hook has said that it took a turn.
    pub has_run: bool,
}

impl Session {
    pub fn name(&self) -> String {
        let harness = self.harness.as_ref().filter(|_| !self.is_nested);
        self.title.as_ref().or(harness).cloned().unwrap_or_else(|| label(&self.agent, &self.id))
    }

    pub fn is_live(&self) -> bool {
        self.state != SessionState::Ended
    }

    /// The harness whose terminal it has.
    pub fn terminal(&self) -> Option<&str> {
        self.harness.as_deref().filter(|_| self.is_live() && !self.is_nested)
    }

    fn enter(&mut self, state: SessionState, now: Now) {
        if self.state != state {
            (self.state, self.since) = (state, now.unix_ms());
        }
    }
}

/// What outlives the daemon.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSessions {
    pub away: bool,
    pub sessions: Vec<Arc<Session>>,
}

/// What has changed since it was last taken.
#[derive(Default)]
pub(crate) struct Changes {
    pub ids: BTreeSet<String>,
    /// One has gone, or something that concerns them all is different.
    pub all: bool,
    pub unsaved: bool,
}

pub(crate) struct Sessions {
    pub away: bool,
    pub changes: Changes,
    all: BTreeMap<String, Arc<Session>>,
    /// The session of each request that waits.
    requests: HashMap<RequestId, String>,
    /// For each of those sessions, how many wait, and since when one has.
    waiting: HashMap<String, (usize, u64)>,
    mask: fn(&mut String) -> bool,
}

impl Sessions {
    pub fn new(stored: StoredSessions, mask: fn(&mut String) -> bool) -> Self {
        let all = stored.sessions.into_iter().map(|it| (it.id.clone(), it)).collect();
        let (changes, requests, waiting) = Default::default();
        Self { away: stored.away, changes, all, requests, waiting, mask }
    }

    pub fn stored(&self) -> StoredSessions {
        StoredSessions { away: self.away, sessions: self.all.values().cloned().collect() }
    }

    pub fn get(&self, id: &str) -> Option<&Session> {
        self.all.get(id).map(Arc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Session> {
        self.all.values().map(Arc::as_ref)
    }

    /// With its requests counted in, and since when.
    pub fn state_of(&self, session: &Session) -> (SessionState, u64) {
        match self.waiting.get(&session.id) {
            Some((_, since)) if session.is_live() => (SessionState::Waiting, *since),
            _ => (session.state, session.since),
        }
    }

    /// It masks first, because a secret that is cut may not be recognised.
    fn clean(&self, text: &str, limit: usize) -> Option<String> {
        let mut text = text.trim().to_owned();
        (self.mask)(&mut text);
        Some(cap(&text, limit)).filter(|text| !text.is_empty())
    }

    fn update(&mut self, id: &str, change: impl FnOnce(&mut Session)) {
        let Some(session) = self.all.get_mut(id) else { return };
        let mut changed = Session::clone(session);
        change(&mut changed);
        if changed != **session {
            *session = changed.into();
            self.changes.ids.insert(id.into());
            self.changes.unsaved = true;
        }
    }

    /// Adds the session, or brings it back if it has ended.
    pub fn open(
        &mut self,
        now: Now,
        (id, origin): (&str, &Origin),
        cwd: Option<&str>,
        harness: Option<&str>,
    ) {
        let known = self.get(id);
        let is_same = |it: &Session| origin.process.is_none() || it.process == origin.process;
        if id.len() > MAX_ID || known.is_some_and(|it| it.is_live() && is_same(it)) {
            return;
        }
        let harness = harness.map(|name| cap(name, NAME_CHARS));
        let has_terminal = |it: &Session| {
            harness.is_some() && it.terminal() == harness.as_deref() && it.id != id && !is_same(it)
        };
        let session = Session {
            id: id.into(),
            agent: cap(&origin.agent, NAME_CHARS),
            title: known.and_then(|it| it.title.clone()),
            is_nested: self.iter().any(has_terminal),
            harness,
            cwd: cwd.map(|cwd| cap(cwd, PATH_CHARS)),
            branch: None,
            state: SessionState::Idle,
            since: now.unix_ms(),
            task: known.and_then(|it| it.task.clone()),
            last_message: known.and_then(|it| it.last_message.clone()),
            process: origin.process.clone(),
            takes_instructions: origin.takes_instructions,
            has_run: known.is_some_and(|it| it.has_run),
        };
        self.prune(now, MAX_SESSIONS - 1);
        self.all.insert(id.into(), session.into());
        self.changes.ids.insert(id.into());
        self.changes.unsaved = true;
    }

    /// In the middle of a turn: a new id takes over from the session that its process was at work on.
    fn follow_id(&mut self, now: Now, id: &str, origin: &Origin) {
        if !origin.changes_ids
            || origin.process.is_none()
            || id.len() > MAX_ID
            || self.get(id).is_some()
        {
            return;
        }
        let is_at_work = |it: &&Session| it.is_live() && it.state != SessionState::Idle;
        let Some(old) =
            self.iter().filter(is_at_work).find(|it| it.process == origin.process).cloned()
        else {
            return;
        };
        self.end(now, &old.id);
        self.prune(now, MAX_SESSIONS - 1);
        self.all.insert(id.into(), Session { id: id.into(), ..old }.into());
        self.changes.ids.insert(id.into());
    }

    pub fn prune(&mut self, now: Now, most: usize) {
        let (before, oldest) = (self.all.len(), now.unix_ms().saturating_sub(millis(ENDED_KEPT)));
        self.all.retain(|_, it| it.is_live() || it.since >= oldest);
        if self.all.len() > most
            && let Some(first) = self.iter().min_by_key(|it| (it.is_live(), it.since))
        {
            self.all.remove(&first.id.clone());
        }
        self.changes.all |= self.all.len() < before;
        self.changes.unsaved |= self.all.len() < before;
    }

    /// Takes in what any hook says of its session.
    fn see(&mut self, id: &str, origin: &Origin, cwd: Option<&str>, harness: Option<&str>) {
        let Some(session) = self.get(id) else { return };
        let title = origin.name.as_ref().and_then(|name| self.clean(name, NAME_CHARS));
        let branch = match session.cwd.as_deref() == cwd && session.branch != origin.branch {
            true => origin.branch.as_ref().and_then(|name| self.clean(name, NAME_CHARS)),
            false => session.branch.clone(),
        };
        self.update(id, |session| {
            (session.title, session.branch) = (title.or(session.title.take()), branch);
            // A channel, which may have opened it, does not know.
            session.harness = session.harness.take().or(harness.map(|it| cap(it, NAME_CHARS)));
        });
    }

    pub fn on_call(&mut self, now: Now, call: &Call) {
        let (Some(id), Some(origin)) = (&call.session, &call.origin) else { return };
        let (cwd, harness) = (call.folder(), call.harness.as_deref());
        let is_new = self.get(id).is_none();
        self.follow_id(now, id, origin);
        self.open(now, (id, origin), cwd, harness);
        self.see(id, origin, cwd, harness);
        // A subagent can go on in the background while its session is idle.
        if is_new || call.subagent.is_none() {
            self.update(id, |session| {
                session.enter(SessionState::Working, now);
                session.has_run = true;
            });
        }
    }

    pub fn on_report(&mut self, now: Now, report: &Report) {
        use SessionState::*;
        let (id, harness) = (report.session.as_str(), report.harness.as_deref());
        let cwd = folder(report.project.as_deref(), report.cwd.as_deref());
        let origin = Origin { agent: report.alias.clone(), ..report.origin.clone() };
        if !matches!(report.event, Progress::Started | Progress::Instructed) {
            self.follow_id(now, id, &origin);
        }
        if !matches!(report.event, Progress::Ran { .. } | Progress::SessionEnded) {
            self.open(now, (id, &origin), cwd, harness);
            self.update(id, |it| it.cwd = cwd.map(|cwd| cap(cwd, PATH_CHARS)).or(it.cwd.take()));
        }
        self.see(id, &origin, cwd, harness);
        let text = |limit| self.clean(report.text.as_deref()?, limit);
        match report.event {
            Progress::Started => {}
            Progress::Instructed => self.on_instructed(now, id, report.text.as_deref()),
            Progress::Ran { .. } => self.on_unblocked(now, id),
            Progress::Blocked => self.update(id, |it| it.enter(Waiting, now)),
            Progress::Stopped => {
                let message = text(MESSAGE_CHARS);
                self.update(id, |it| {
                    (it.state, it.since) = (Idle, now.unix_ms());
                    (it.last_message, it.has_run) = (message, true);
                });
            }
            Progress::Idle => self.update(id, |it| it.enter(Idle, now)),
            Progress::SessionEnded => self.end(now, id),
        }
    }

    pub fn on_instructed(&mut self, now: Now, id: &str, prompt: Option<&str>) {
        let task = prompt.and_then(|prompt| self.clean(prompt, TASK_CHARS));
        self.update(id, |session| {
            session.enter(SessionState::Working, now);
            (session.task, session.has_run) = (task.or(session.task.take()), true);
        });
    }

    fn on_unblocked(&mut self, now: Now, id: &str) {
        if self.get(id).is_some_and(|it| it.state == SessionState::Waiting) {
            self.update(id, |it| it.enter(SessionState::Working, now));
        }
    }

    pub fn end(&mut self, now: Now, id: &str) {
        self.update(id, |it| it.enter(SessionState::Ended, now));
    }

    pub fn on_offer(&mut self, now: Now, request: RequestId, id: &str) {
        if self.all.contains_key(id) && self.requests.insert(request, id.into()).is_none() {
            let (count, _) = self.waiting.entry(id.into()).or_insert((0, now.unix_ms()));
            *count += 1;
            if *count == 1 {
                self.changes.ids.insert(id.into());
            }
        }
    }

    pub fn on_request_ended(&mut self, now: Now, request: RequestId) {
        let Some(id) = self.requests.remove(&request) else { return };
        match self.waiting.get_mut(&id) {
            Some((count @ 2.., _)) => *count -= 1,
            _ => {
                self.waiting.remove(&id);
                self.on_unblocked(now, &id);
                self.changes.ids.insert(id);
            }
        }
    }

    /// Says on a card who is asking.
    pub fn describe(&self, call: &Call, details: &mut Details) {
        let Some(id) = call.session.as_ref().filter(|id| id.len() <= MAX_ID) else { return };
        let session = self.get(id).filter(|_| !call.is_protected);
        let unknown =
            || call.harness.as_ref().map_or(label("session", id), |it| cap(it, NAME_CHARS));
        details.session = Some(id.clone());
        details.session_name = Some(session.map_or_else(unknown, Session::name));
        details.project =
            call.folder().filter(|it| Some(*it) != call.cwd.as_deref()).map(Into::into);
        details.task = session.and_then(|it| it.task.clone());
        details.branch = match &call.origin {
            Some(origin) => origin.branch.as_ref().and_then(|it| self.clean(it, NAME_CHARS)),
            None => session.and_then(|it| it.branch.clone()),
        };
    }
}
