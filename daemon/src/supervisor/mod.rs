//! Keeps agents running in terminals of its own. It is a process apart from the daemon, so that the
//! host key is not where an agent's output is parsed.
//!
//! Each harness has a thread, which does all of its work. The rest of the supervisor sets its desired
//! state and reads its observed state, through a [`Handle`].

mod autoconfirm;
mod backoff;
mod conversation;
pub mod dialog;
mod handle;
mod hooks;
pub mod kinds;
mod leftovers;
mod lifecycle;
mod link;
pub mod log;
mod messages;
mod monitor;
mod paste;
mod process;
mod prompt;
pub mod protocol;
mod record;
mod resume;
mod run;
mod serve;
mod service;
pub mod status;
mod stopped;
pub mod terminal;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use self::handle::{Finished, Handle, Spec};
use self::kinds::Versions;
use self::messages::Message;
pub use self::service::{run, spawn, start_as_user, stop};
use self::status::{Firing, Reason, Source, Status};
pub use self::stopped::stopped;
use crate::config::harness::{HarnessConfig, Name};
use crate::config::{Env, Home, current_env};

/// Tells a hook which harness its agent runs in.
const HARNESS_VAR: &str = "SAYSO_HARNESS";
/// How long a process has between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
/// How many harnesses projects and one-offs may add.
const MAX_GUESTS: usize = 128;
/// How many one-offs stay listed after they have ended.
const KEPT_ONE_OFFS: usize = 16;

#[derive(Debug)]
pub enum Event {
    /// Its state, or its need of a person.
    Changed(Box<Status>),
    /// Something else that the daemon is told of a harness has changed.
    Updated,
    /// This is dropped once the daemon knows all so far, and has sent the config in force.
    Sync(oneshot::Sender<()>),
    /// For the devices.
    Notice { title: String, body: String, screen: Option<String> },
    /// The keys have been written.
    DevChannelsConfirmed { harness: Name, firing: Firing },
    /// The dialog went away after the keys, or else a person was called.
    Autoconfirm { harness: Name, refusal: Option<Reason> },
}

#[derive(Clone)]
pub struct Supervisor {
    shared: Arc<Shared>,
    table: Arc<Mutex<Table>>,
}

/// What the threads of all harnesses use.
struct Shared {
    home: Home,
    folder: PathBuf,
    events: mpsc::Sender<Event>,
    versions: Versions,
    stop: CancellationToken,
}

#[derive(Default)]
struct Table {
    current: BTreeMap<Name, Arc<Handle>>,
    /// Removed, but perhaps still stopping. A new harness of the same name waits for them.
    leaving: Vec<(Name, Finished)>,
    closed: bool,
}

/// Where the records and logs are.
pub fn folder(home: &Home) -> PathBuf {
    home.state("harness")
}

/// Whether a supervisor that was killed has left something for the next to end.
pub fn has_leftovers(home: &Home) -> bool {
    record::all(&folder(home)).iter().any(|(_, record)| record.is_leftover())
}

impl Supervisor {
    /// Ends whatever a killed supervisor left running. The entries come with [`Self::reload`].
    pub fn start(home: &Home, events: mpsc::Sender<Event>) -> Self {
        let (folder, mut table) = (folder(home), Table::default());
        for (name, record) in record::all(&folder) {
            if !record.is_leftover() {
                continue;
            }
            let (working, finished) = Finished::new();
            table.leaving.push((name.clone(), finished));
            let folder = folder.clone();
            std::thread::spawn(move || {
                if let Some(group) = &record.group {
                    group.end(name.as_str());
                }
                if record.one_off {
                    record::remove_files(&folder, &name);
                }
                drop(working);
            });
        }
        let shared = Shared {
            home: home.clone(),
            folder,
            events,
            versions: Versions::default(),
            stop: CancellationToken::new(),
        };
        Self { shared: shared.into(), table: Arc::new(table.into()) }
    }

    /// Starts new entries, restarts changed ones and stops those that are gone.
    pub fn reload(&self, entries: &BTreeMap<Name, HarnessConfig>) {
        let mut table = lock(&self.table);
        if !table.closed {
            self.reconcile(&mut table, &Source::Config, entries, current_env());
        }
    }

    pub fn statuses(&self) -> Vec<Status> {
        lock(&self.table).current.values().map(|handle| handle.status()).collect()
    }

    /// How many approval requests of each harness wait.
    fn set_waiting(&self, counts: &BTreeMap<String, usize>) {
        for (name, handle) in &lock(&self.table).current {
            handle.set_waiting(counts.get(name.as_str()).copied().unwrap_or(0));
        }
    }

    /// The conversation that each harness's agent is in.
    fn set_conversations(&self, ids: &BTreeMap<String, String>) {
        for (name, handle) in &lock(&self.table).current {
            let id = Some(ids.get(name.as_str()).cloned());
            handle.conversation.send_if_modified(|old| std::mem::replace(old, id.clone()) != id);
        }
    }

    /// Fails with why `text` was not submitted to the harness's agent.
    async fn paste(&self, harness: String, text: String) -> Result<(), String> {
        let handle = harness.parse().ok().and_then(|name| self.find(&name).ok());
        let handle = handle.filter(|it| it.status().takes_messages);
        let (done, ended) = oneshot::channel();
        let messages = &handle.ok_or("its harness has no prompt on screen")?.messages;
        messages.try_send(Message { text, done }).map_err(|_| "too many messages wait for it")?;
        ended.await.map_err(|_| "its harness ended before it had taken the message")?
    }

    /// See [`Event::Sync`]. A daemon that is frozen does not hold up the harnesses' commands.
    async fn sync(&self) {
        let (done, synced) = oneshot::channel();
        self.shared.emit(Event::Sync(done));
        let _ = tokio::time::timeout(SYNC_TIMEOUT, synced).await;
    }

    /// Returns once every process is gone.
    pub async fn shutdown(&self) {
        let leaving = {
            let mut table = lock(&self.table);
            table.closed = true;
            Vec::from_iter(table.current.keys().cloned()).iter().for_each(|it| table.remove(it));
            std::mem::take(&mut table.leaving)
        };
        for (_, finished) in leaving {
            finished.wait().await;
        }
    }

    fn find(&self, name: &Name) -> Result<Arc<Handle>> {
        let handle = lock(&self.table).current.get(name).cloned();
        handle.with_context(|| format!("there is no harness {name}: see `sayso harness list`"))
    }

    /// Makes `entries` the harnesses of a project's file, or adds a one-off.
    fn admit(
        &self,
        source: &Source,
        entries: &BTreeMap<Name, HarnessConfig>,
        env: Env,
    ) -> Result<()> {
        let mut table = lock(&self.table);
        ensure!(!table.closed, "the supervisor is stopping");
        let mut others = Vec::from_iter(table.current.values().map(|handle| handle.status()));
        others.retain(|other| other.source != *source || *source == Source::OneOff);
        let is_over = |it: &Status| it.source == Source::OneOff && it.has_ended();
        if let Some(other) = others.iter().find(|it| entries.contains_key(&it.name) && !is_over(it))
        {
            let owner = match &other.source {
                Source::Config => "the config",
                Source::Project { file } => file,
                Source::OneOff => "a one-off that still runs",
            };
            bail!("the name {} belongs to {owner}: choose another", other.name);
        }
        let guests = others.iter().filter(|it| it.source != Source::Config && !is_over(it)).count();
        ensure!(
            guests + entries.len() <= MAX_GUESTS,
            "that is past the limit of {MAX_GUESTS} project and one-off harnesses"
        );

        others.retain(is_over);
        others.sort_by(|a, b| b.started_at.cmp(&a.started_at));
        others.iter().skip(KEPT_ONE_OFFS).for_each(|old| table.remove(&old.name));
        self.reconcile(&mut table, source, entries, env);
        Ok(())
    }

    fn reconcile(
        &self,
        table: &mut Table,
        source: &Source,
        entries: &BTreeMap<Name, HarnessConfig>,
        env: Env,
    ) {
        // An entry is gone from its file, or its name passes to another source.
        let lasting = *source != Source::OneOff;
        let gone = table.current.iter().filter(|(name, handle)| {
            entries.contains_key(name) != (lasting && handle.spec().source == *source)
        });
        Vec::from_iter(gone.map(|(name, _)| name.clone())).iter().for_each(|it| table.remove(it));
        table.leaving.retain(|(_, finished)| !finished.is_done());

        for (name, entry) in entries {
            let spec = Spec { entry: entry.clone(), source: source.clone(), env: env.clone() };
            if let Some(handle) = table.current.get(name) {
                handle.update(spec);
                continue;
            }
            let earlier = table.leaving.iter().filter(|(other, _)| other == name);
            let earlier = earlier.map(|(_, finished)| finished.clone()).collect();
            let handle = Handle::spawn(name.clone(), spec, self.shared.clone(), earlier);
            table.current.insert(name.clone(), handle.into());
        }
    }
}

impl Table {
    fn remove(&mut self, name: &Name) {
        self.leaving.extend(self.current.remove(name).map(|it| (name.clone(), it.retire())));
    }
}

impl Shared {
    fn emit(&self, event: Event) {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.events.try_send(event) {
            tracing::warn!("the daemon is too far behind, and misses an event of a harness");
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The time after `wait`, in RFC 3339.
fn time_in(wait: Duration) -> String {
    humantime::format_rfc3339_seconds(SystemTime::now() + wait).to_string()
}

fn now() -> String {
    time_in(Duration::ZERO)
}
