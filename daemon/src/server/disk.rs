//! The thread that makes the host's writes, in order.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use sayso_host::{Event, Problem, WRITE_TIMEOUT, Write};
use tokio::sync::oneshot;

use super::{Input, Recorder, recorder};
use crate::config::{ConfigFile, Home, rules};
use crate::{audit::Writer, devices::registry};

/// How long a policy decision may wait for its sync.
const SYNC_DELAY: Duration = Duration::from_millis(500);

enum Job {
    Write(Write),
    SyncFailed(std::io::Error),
    Close(oneshot::Sender<()>),
}

pub(super) struct Disk(mpsc::Sender<Job>);

impl Disk {
    pub fn start(
        home: Home,
        log: Writer,
        recorder: Recorder,
        inputs: tokio::sync::mpsc::Sender<Input>,
    ) -> std::io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let own = sender.clone();
        let tell = move |input| drop(inputs.blocking_send(input));
        thread::Builder::new()
            .name("disk".into())
            .spawn(move || work(&home, log, &recorder, &jobs, &own, tell))?;
        Ok(Self(sender))
    }

    pub fn write(&self, write: Write) {
        // If the thread has died, the write times out, and nothing is allowed.
        let _ = self.0.send(Job::Write(write));
    }

    /// Returns once the log is synced.
    pub async fn close(self) {
        let (closed, done) = oneshot::channel();
        let _ = self.0.send(Job::Close(closed));
        let _ = tokio::time::timeout(WRITE_TIMEOUT, done).await;
    }
}

fn work(
    home: &Home,
    mut log: Writer,
    recorder: &Recorder,
    jobs: &mpsc::Receiver<Job>,
    own: &mpsc::Sender<Job>,
    tell: impl Fn(Input),
) {
    let (mut sync_at, mut problem) = (None::<Instant>, log.failure().map(str::to_owned));
    loop {
        if sync_at.take_if(|due| *due <= Instant::now()).is_some()
            && let Some(file) = log.log.take_unsynced()
        {
            // On a thread of its own, so that policy's next decisions do not wait for it.
            let own = own.clone();
            let sync =
                move || file.sync_data().map_err(|error| own.send(Job::SyncFailed(error)).ok());
            if let Err(error) = thread::Builder::new().spawn(sync) {
                log.sync_failed(error.into());
            }
        }
        if log.log.is_unsynced() {
            sync_at.get_or_insert_with(|| Instant::now() + SYNC_DELAY);
        }
        let wait =
            sync_at.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        let written = match jobs.recv_timeout(wait) {
            Ok(Job::Write(write)) => {
                let line = match &write {
                    Write::Line(entry) | Write::RetriedLine(entry) => Some(entry.clone()),
                    _ => None,
                };
                let result = make(home, &mut log, write, &tell);
                if let (Some(entry), Ok(())) = (line, &result) {
                    recorder.send(recorder::Job::Entry(entry));
                }
                Some(result)
            }
            Ok(Job::SyncFailed(error)) => {
                log.sync_failed(anyhow::Error::new(error).context("a sync failed"));
                None
            }
            Ok(Job::Close(_closed)) => {
                return drop(log.log.take_unsynced().map(|it| it.sync_data()));
            }
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if log.failure() != problem.as_deref() {
            problem = log.failure().map(str::to_owned);
            tell(Input::Host(Event::Problem(Problem::AuditLog, problem.clone())));
        }
        if let Some(result) = written {
            tell(Input::Host(Event::Written(result)));
        }
    }
}

fn make(home: &Home, log: &mut Writer, write: Write, tell: impl Fn(Input)) -> Result<(), String> {
    match write {
        Write::Rules { text, note } => {
            let add = |file: ConfigFile| file.write(&rules::added(&file.text, &text)?);
            ConfigFile::read_now(home).and_then(add).map_err(|error| format!("{error:#}"))?;
            tell(Input::RuleAdded(note));
        }
        Write::Line(entry) => return log.record(*entry),
        Write::Probe(size) => return log.check_room(size),
        Write::Devices(devices) => {
            let saved = registry::save(home, &devices).map_err(|error| format!("{error:#}"));
            return saved.inspect_err(|why| tracing::error!("{why}"));
        }
        Write::RetriedLine(entry) => log.record_or_keep(*entry),
        Write::OpenRequest(entry) => log.note_open(*entry),
        Write::Retry => log.retry(),
    }
    Ok(())
}
