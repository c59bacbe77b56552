//! The supervisor's side of one harness's thread.
//!
//! Only the latest desired state and the latest observed state count. So nothing queues up, and
//! neither side ever waits for the other.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};
use vt100::Screen;

use super::messages::Message;
use super::status::{DevChannels, Source, State, Status};
use super::terminal::{Size, Terminal};
use super::{Shared, lifecycle::Lifecycle};
use crate::config::Env;
use crate::config::harness::{HarnessConfig, Name};

/// An entry, and where it came from.
pub struct Spec {
    pub entry: HarnessConfig,
    pub source: Source,
    /// What the child inherits.
    pub env: Env,
}

impl Spec {
    pub fn size(&self) -> Size {
        Size::new(self.entry.rows, self.entry.cols)
    }

    /// The status of a run that is about to start.
    pub fn status(&self, name: Name) -> Status {
        let entry = &self.entry;
        let accepted = entry.accept_dev_channels.iter().flatten().cloned().collect();
        Status {
            name,
            harness: entry.kind,
            source: self.source.clone(),
            command: [entry.program().to_owned()].into_iter().chain(entry.args.clone()).collect(),
            workdir: entry.workdir.clone().unwrap_or_else(|| "~".into()),
            restart: entry.restart,
            state: State::Starting,
            pid: None,
            started_at: None,
            restart_at: None,
            restarts: 0,
            last_exit: None,
            error: None,
            attached: 0,
            attention: None,
            resumed: None,
            takes_messages: false,
            lacks_channel: false,
            dev_channels: DevChannels { accepted, count: 0, last: None },
        }
    }
}

#[derive(Clone)]
pub struct Desired {
    pub spec: Arc<Spec>,
    pub goal: Goal,
    /// Each new one has the next number, and ends the process of the one before.
    pub number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Run,
    Stop,
    Retire,
}

#[derive(Clone)]
pub struct Observed {
    pub status: Status,
    /// The number of the last desired state that has been acted on.
    pub applied: u64,
}

/// The attached clients, each with its terminal's size if it can type.
pub type Attachments = BTreeMap<u64, Option<Size>>;

/// The id of the conversation that its agent has last taken a turn in, once the daemon has said.
type ConversationId = Option<Option<String>>;

/// The thread's ends of the channels.
pub struct Channels {
    pub desired: watch::Receiver<Desired>,
    pub attachments: watch::Receiver<Attachments>,
    pub requests: watch::Receiver<usize>,
    pub input: mpsc::Receiver<Vec<u8>>,
    pub messages: mpsc::Receiver<Message>,
    pub conversation: watch::Receiver<ConversationId>,
    pub observed: watch::Sender<Observed>,
    pub screen: watch::Sender<Arc<Screen>>,
}

pub struct Handle {
    desired: watch::Sender<Desired>,
    pub attachments: watch::Sender<Attachments>,
    /// How many of its approval requests wait.
    requests: watch::Sender<usize>,
    pub input: mpsc::Sender<Vec<u8>>,
    pub messages: mpsc::Sender<Message>,
    pub conversation: watch::Sender<ConversationId>,
    pub observed: watch::Receiver<Observed>,
    pub screen: watch::Receiver<Arc<Screen>>,
    finished: Finished,
}

impl Handle {
    /// The harness starts once all `earlier` ones of its name have finished.
    pub fn spawn(name: Name, spec: Spec, shared: Arc<Shared>, earlier: Vec<Finished>) -> Self {
        let status = spec.status(name.clone());
        let (observed_end, observed) = watch::channel(Observed { status, applied: 0 });
        let (screen_end, screen) =
            watch::channel(Terminal::new(spec.size()).screen().clone().into());
        let (desired, desired_end) =
            watch::channel(Desired { spec: spec.into(), goal: Goal::Run, number: 1 });
        let (attachments, attachments_end) = watch::channel(Attachments::new());
        let (requests, requests_end) = watch::channel(0);
        let (input, input_end) = mpsc::channel(16);
        let (messages, messages_end) = mpsc::channel(1);
        let (conversation, conversation_end) = watch::channel(None);
        let (working, finished) = Finished::new();
        let channels = Channels {
            desired: desired_end,
            attachments: attachments_end,
            requests: requests_end,
            input: input_end,
            messages: messages_end,
            conversation: conversation_end,
            observed: observed_end,
            screen: screen_end,
        };
        let thread = std::thread::Builder::new().name(format!("harness {name}"));
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                for finished in earlier {
                    finished.wait().await;
                }
                Lifecycle::new(name, shared, channels).run().await;
            });
            drop(working);
            std::io::Result::Ok(())
        };
        let report = |error| tracing::error!("cannot make a thread for a harness: {error}");
        let _ = thread.spawn(move || work().map_err(report)).map_err(report);
        Self {
            desired,
            attachments,
            requests,
            input,
            messages,
            conversation,
            observed,
            screen,
            finished,
        }
    }

    pub fn spec(&self) -> Arc<Spec> {
        self.desired.borrow().spec.clone()
    }

    pub fn status(&self) -> Status {
        let mut status = self.observed.borrow().status.clone();
        status.attached = self.attachments.borrow().len();
        if self.finished.is_done() && self.desired.borrow().goal != Goal::Retire {
            let error = "its thread has ended: see the daemon's log, and restart the daemon";
            (status.state, status.error) = (State::Failed, Some(error.into()));
            (status.pid, status.restart_at) = (None, None);
        }
        status
    }

    pub fn has_keyboard(&self) -> bool {
        self.attachments.borrow().values().any(Option::is_some)
    }

    /// While a request of a harness waits, a prompt on its screen has reached a person.
    pub fn set_waiting(&self, count: usize) {
        self.requests.send_if_modified(|own| std::mem::replace(own, count) != count);
    }

    /// Restarts it if the entry has changed. One that was stopped by hand stays stopped. A new
    /// environment alone waits for the next start.
    pub fn update(&self, spec: Spec) {
        self.desired.send_if_modified(|desired| {
            let changed = spec.entry != desired.spec.entry;
            (desired.spec, desired.number) = (spec.into(), desired.number + u64::from(changed));
            changed
        });
    }

    /// Does nothing to one that runs, or is about to.
    pub fn start(&self) {
        let (Desired { goal, number, .. }, observed) =
            (self.desired.borrow().clone(), self.observed.borrow().clone());
        let alive = matches!(observed.status.state, State::Starting | State::Running);
        if goal != Goal::Run || (observed.applied == number && !alive) {
            self.ask(Goal::Run);
        }
    }

    pub fn ask(&self, goal: Goal) {
        self.desired.send_modify(|desired| {
            if desired.goal != Goal::Retire {
                (desired.goal, desired.number) = (goal, desired.number + 1);
            }
        });
    }

    /// Its status, once the desired state has been acted on.
    pub async fn settled(&self) -> Status {
        let number = self.desired.borrow().number;
        let _ = self.observed.clone().wait_for(|it| it.applied >= number).await;
        self.status()
    }

    pub fn retire(&self) -> Finished {
        self.ask(Goal::Retire);
        self.finished.clone()
    }
}

/// Tells when a thread has finished its work, which is when it drops its token.
#[derive(Clone)]
pub struct Finished(watch::Receiver<()>);

impl Finished {
    pub fn new() -> (watch::Sender<()>, Self) {
        let (token, receiver) = watch::channel(());
        (token, Self(receiver))
    }

    pub fn is_done(&self) -> bool {
        self.0.has_changed().is_err()
    }

    pub async fn wait(mut self) {
        let _ = self.0.changed().await;
    }
}
