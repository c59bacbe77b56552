//! The thread that writes the activity log and the sessions. No call waits for it: when it is
//! behind, lines are dropped.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use sayso_control::admin;
use sayso_host::activity::Activity;
use sayso_host::{ClientId, ConnectionId, Event, Output, Problem, StoredSessions};
use sayso_proto::{AnyFrame, session};
use tokio::sync::oneshot;

use super::Input;
use crate::activity::{self, Line, Lines, Log};
use crate::audit::Entry;
use crate::config::{Home, files::Stored};

const BACKLOG: usize = 1024;
const BACKLOG_BYTES: usize = 32 << 20;
/// Changes to the sessions that come closer together than this are saved in one write.
const SAVE_INTERVAL: Duration = Duration::from_millis(200);
/// After a failure, so that sayso does not go on reporting one that is over.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

impl Stored for StoredSessions {
    const VERSION: u32 = 1;
}

pub(super) enum Job {
    Entry(Box<Entry>),
    Activity(Activity),
    Keep(Duration),
    Flush(ClientId),
    Send(ConnectionId, String),
    SessionsChanged,
    Close(oneshot::Sender<()>),
}

impl Job {
    fn bytes(&self) -> usize {
        match self {
            Self::Entry(entry) => entry.args.get().len(),
            Self::Activity(Activity::Passed { call, .. }) => call.args.get().len(),
            _ => 0,
        }
    }
}

#[derive(Clone)]
pub(super) struct Recorder {
    /// Of the arguments in the jobs that wait.
    bytes: Arc<AtomicUsize>,
    jobs: mpsc::SyncSender<Job>,
    /// Apart from the jobs, so that the latest is never dropped.
    sessions: Arc<Mutex<Option<StoredSessions>>>,
}

struct Worker {
    home: Home,
    log: Log,
    lines: Lines,
    /// False if the file could not be read, and so must be left alone.
    may_save: bool,
    is_unsaved: bool,
    /// The last line that could not be written.
    unwritten: Option<Line>,
    failing: [bool; 2],
    inputs: tokio::sync::mpsc::Sender<Input>,
}

impl Recorder {
    /// Also gives the sessions of the last daemon.
    pub fn start(
        home: &Home,
        keep: Duration,
        inputs: tokio::sync::mpsc::Sender<Input>,
    ) -> io::Result<(Self, anyhow::Result<StoredSessions>)> {
        let stored = StoredSessions::load(&home.sessions_file()).map(Option::unwrap_or_default);
        let (jobs, queue) = mpsc::sync_channel(BACKLOG);
        let own = Self { jobs, bytes: Arc::default(), sessions: Arc::default() };
        let bytes = own.bytes.clone();
        let (home, latest, may_save) = (home.clone(), own.sessions.clone(), stored.is_ok());
        let mut lines = Lines::default();
        lines.sessions = stored.as_ref().cloned().unwrap_or_default();
        thread::Builder::new().name("recorder".into()).spawn(move || {
            let log = Log::new(home.activity_dir(), keep);
            let (is_unsaved, unwritten, failing) = Default::default();
            Worker { home, log, lines, may_save, is_unsaved, unwritten, failing, inputs }
                .run(&queue, &bytes, &latest);
        })?;
        Ok((own, stored))
    }

    /// False if it was dropped.
    pub fn send(&self, job: Job) -> bool {
        let bytes = job.bytes();
        let waiting = self.bytes.fetch_add(bytes, Relaxed);
        let is_sent = (bytes == 0 || waiting < BACKLOG_BYTES) && self.jobs.try_send(job).is_ok();
        if !is_sent {
            self.bytes.fetch_sub(bytes, Relaxed);
        }
        is_sent
    }

    pub fn save(&self, sessions: StoredSessions) {
        *self.sessions.lock().unwrap_or_else(PoisonError::into_inner) = Some(sessions);
        self.send(Job::SessionsChanged);
    }

    pub async fn close(self) {
        let (closed, done) = oneshot::channel();
        self.send(Job::Close(closed));
        let _ = tokio::time::timeout(Duration::from_secs(2), done).await;
    }
}

impl Worker {
    fn run(
        mut self,
        jobs: &mpsc::Receiver<Job>,
        bytes: &AtomicUsize,
        latest: &Mutex<Option<StoredSessions>>,
    ) {
        let (mut save_at, mut pruned_at) = (Instant::now(), Instant::now());
        loop {
            let prune_at = pruned_at + self.log.period().max(Duration::from_mins(1));
            let due = if self.is_behind() { save_at.min(prune_at) } else { prune_at };
            let job = jobs.recv_timeout(due.saturating_duration_since(Instant::now()));
            bytes.fetch_sub(job.as_ref().map_or(0, Job::bytes), Relaxed);
            if let Some(sessions) = latest.lock().unwrap_or_else(PoisonError::into_inner).take() {
                (self.lines.sessions, self.is_unsaved) = (sessions, self.may_save);
            }
            let is_urgent = matches!(job, Ok(Job::Flush(_) | Job::Close(_)));
            if self.is_behind() && (is_urgent || save_at <= Instant::now()) {
                save_at =
                    Instant::now() + if self.catch_up() { SAVE_INTERVAL } else { RETRY_INTERVAL };
            }
            if prune_at <= Instant::now() {
                self.log.prune();
                pruned_at = Instant::now();
            }
            match job {
                Ok(Job::Entry(entry)) => self.append(self.lines.of_entry(&entry)),
                Ok(Job::Activity(activity)) => self.append(Some(self.lines.of_activity(activity))),
                Ok(Job::Keep(keep)) => self.log.set_keep(keep),
                Ok(Job::Flush(client)) => self.tell(Output::Admin(client, admin::Reply::Synced)),
                Ok(Job::Send(to, session)) => {
                    let calls = activity::recent(&self.home, &session);
                    let frame = AnyFrame::Activity(session::Activity { session, calls });
                    self.tell(Output::Frame(to, frame));
                }
                Ok(Job::SessionsChanged) | Err(RecvTimeoutError::Timeout) => {}
                Ok(Job::Close(closed)) => return drop(closed),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn is_behind(&self) -> bool {
        self.is_unsaved || self.unwritten.is_some()
    }

    /// Whether all is written now.
    fn catch_up(&mut self) -> bool {
        if self.is_unsaved {
            let saved = self.lines.sessions.save(&self.home.sessions_file());
            self.is_unsaved = saved.is_err();
            self.report(Problem::Sessions, saved);
        }
        let line = self.unwritten.take();
        self.append(line);
        !self.is_behind()
    }

    fn append(&mut self, line: Option<Line>) {
        if let Some(line) = line {
            let written = self.log.append(&line);
            self.unwritten = written.is_err().then_some(line);
            self.report(Problem::Activity, written);
        }
    }

    fn report(&mut self, problem: Problem, result: anyhow::Result<()>) {
        let is_log = problem == Problem::Activity;
        if std::mem::replace(&mut self.failing[usize::from(is_log)], result.is_err())
            != result.is_err()
        {
            let what =
                if is_log { "activity is not recorded" } else { "the sessions are not saved" };
            let why = result.err().map(|error| format!("{what}, which blocks no call: {error:#}"));
            let _ = self.inputs.blocking_send(Input::Host(Event::Problem(problem, why)));
        }
    }

    fn tell(&self, output: Output) {
        let _ = self.inputs.blocking_send(Input::Output(output));
    }
}
