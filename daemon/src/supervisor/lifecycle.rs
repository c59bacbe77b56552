//! One harness over time: start, run, wait, start again, until the desired state changes.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use sayso_proto::preview::{visible, visible_lines};

use super::backoff::{self, CRASH_LOOP, STABLE};
use super::conversation::Conversation;
use super::handle::{Channels, Goal, Observed, Spec};
use super::hooks::Hooks;
use super::kinds::Launch;
use super::record::{self, Record};
use super::status::{Attention, AttentionKind, Exit, Reason, Source, State, Status};
use super::{Event, HARNESS_VAR, Shared, leftovers::Group, log::Log, now, process::Process};
use super::{monitor::Monitor, run::Run, terminal, time_in};
use crate::config::harness::{Name, Restart};
use crate::config::{Env, create_private_dir, files::Stored};

pub struct Lifecycle {
    pub name: Name,
    pub shared: Arc<Shared>,
    pub channels: Channels,
    pub spec: Arc<Spec>,
    pub status: Status,
    pub record: Record,
    pub log: Log,
    pub conversation: Conversation,
    /// The number of the desired state that is being acted on.
    desired: u64,
    short_runs: u32,
    /// It outlasts a spawn, unlike other attention, and shows when there is no other.
    pub crash_loop: Option<Attention>,
    /// What the devices were last told, so that restarts do not tell them again and again.
    pub told: Option<Reason>,
    /// While Claude Code runs. Its attention shows when there is no other.
    hooks: Option<Hooks>,
    /// The devices have been told that it runs without the gate.
    told_of_hooks: bool,
}

impl Lifecycle {
    pub fn new(name: Name, shared: Arc<Shared>, channels: Channels) -> Self {
        let spec = channels.desired.borrow().spec.clone();
        Self {
            status: spec.status(name.clone()),
            record: Record::default(),
            log: Log::new(&shared.folder, name.as_str(), spec.size()),
            conversation: Conversation::default(),
            desired: 0,
            short_runs: 0,
            crash_loop: None,
            told: None,
            hooks: None,
            told_of_hooks: false,
            name,
            shared,
            channels,
            spec,
        }
    }

    pub async fn run(mut self) {
        loop {
            let desired = self.channels.desired.borrow_and_update().clone();
            let Status { started_at, last_exit, .. } = self.status;
            self.status =
                Status { started_at, last_exit, ..desired.spec.status(self.name.clone()) };
            (self.spec, self.desired) = (desired.spec, desired.number);
            (self.short_runs, self.crash_loop, self.told) = (0, None, None);
            self.conversation = Conversation::default();
            match desired.goal {
                Goal::Run => self.keep_running().await,
                Goal::Stop | Goal::Retire => self.enter(State::Stopped),
            }
            if desired.goal == Goal::Retire || self.next_desired().await.is_err() {
                break;
            }
        }
        // Not by its source: a record that was refused is not this harness's to remove.
        if self.record.one_off {
            record::remove_files(&self.shared.folder, &self.name);
        }
    }

    /// Returns when the desired state has changed. Keys and messages that come meanwhile were
    /// meant for a process that is gone.
    async fn next_desired(&mut self) -> Result<()> {
        loop {
            tokio::select! {
                desired = self.channels.desired.wait_for(|desired| desired.number != self.desired) => return Ok(desired.map(drop)?),
                Some(_) = self.channels.input.recv() => {}
                Some(_) = self.channels.messages.recv() => {}
            }
        }
    }

    /// Until the restart policy says not to restart, or the desired state changes.
    async fn keep_running(&mut self) {
        loop {
            let began = Instant::now();
            let (failed, how) = match self.run_once().await {
                Ok(None) => return,
                Ok(Some(exit)) => (exit.code != Some(0), format!("it {exit}")),
                Err(error) => {
                    let error = visible(&format!("{error:#}"));
                    tracing::error!(harness = %self.name, "cannot start: {error}");
                    self.log.note(&format!("cannot start: {error}"));
                    self.status.error = Some(error.clone());
                    (true, error)
                }
            };
            let again = match self.spec.entry.restart {
                Restart::Always => true,
                Restart::OnFailure => failed,
                Restart::Never => false,
            };
            if !again {
                return self.enter(if failed { State::Failed } else { State::Exited });
            }

            if failed && self.status.error.is_none() {
                self.conversation.crash = Some(how.clone());
            }
            self.short_runs += u32::from(began.elapsed() < STABLE);
            if self.short_runs >= CRASH_LOOP && self.crash_loop.is_none() {
                self.report_crash_loop(&how);
            }
            let delay = backoff::delay(self.spec.entry.restart_delay, self.short_runs);
            self.status.restart_at = Some(time_in(delay));
            self.enter(if self.status.error.is_some() { State::Failed } else { State::Restarting });
            if tokio::time::timeout(delay, self.next_desired()).await.is_ok() {
                return;
            }
            self.status.restarts += 1;
        }
    }

    /// How it ended, unless that was by request.
    async fn run_once(&mut self) -> Result<Option<Exit>> {
        (self.status.error, self.status.restart_at, self.status.attention) = (None, None, None);
        (self.status.takes_messages, self.status.lacks_channel) = (false, false);
        create_private_dir(&self.shared.folder)?;
        self.record =
            Record::load(&record::path(&self.shared.folder, &self.name))?.unwrap_or_default();
        self.record.one_off = self.spec.source == Source::OneOff;

        let home = &self.shared.home;
        let mut fixed = Env::from([(HARNESS_VAR.into(), self.name.to_string())]);
        if home.config_dir == home.state_dir {
            fixed.insert("SAYSO_HOME".into(), home.state_dir.to_string_lossy().into());
        }
        let mut launch = Launch::prepare(&self.spec.entry, &self.spec.env, fixed)?;
        self.resume(&mut launch, self.desired == 1 && self.status.started_at.is_none());
        let version = match self.spec.entry.is_resident_claude() {
            true => Some(self.shared.versions.of(&launch).await),
            false => None,
        };
        let size = Run::size_for(&self.channels.attachments.borrow()).unwrap_or(self.spec.size());
        let process = Process::spawn(&launch, size)?;
        let monitor = version.map(|version| Monitor::new(&self.spec.entry, version));

        let pid = process.pid().as_raw_pid();
        self.record.group = Some(Group::led_by(process.pid()));
        self.save();
        tracing::info!(harness = %self.name, pid, "started");
        self.log.note("started");
        self.log.resize(size);
        (self.status.pid, self.status.started_at) = (Some(pid), Some(now()));
        self.hooks = Hooks::of(&self.spec.entry, launch);
        self.report_hooks();
        self.enter(State::Running);

        let (exit, asked) = Run::new(self, process, size, monitor).finish().await;
        self.hooks = None;
        let how = if asked { "was stopped".into() } else { exit.to_string() };
        tracing::info!(harness = %self.name, "{how}");
        self.log.note(&how);
        (self.status.pid, self.status.last_exit, self.record.group) = (None, Some(exit), None);
        self.save();
        Ok((!asked).then_some(exit))
    }

    fn report_crash_loop(&mut self, how: &str) {
        let started = self.status.error.is_none();
        let reason = if started { Reason::KeepsExiting } else { Reason::CannotStart };
        let detail = format!("{CRASH_LOOP} starts in a row did not last; the last: {how}");
        tracing::error!(harness = %self.name, %reason, "crash loop: {detail}");
        let screen = started.then(|| terminal::text(&self.channels.screen.borrow()));
        self.notify("is in a crash loop", &detail, screen.as_deref());
        self.crash_loop =
            Some(Attention { kind: AttentionKind::CrashLoop, reason, detail, since: now() });
    }

    pub fn check_hooks_at(&self) -> Option<Instant> {
        self.hooks.as_ref()?.check_at
    }

    pub fn check_hooks(&mut self) {
        if let Some(hooks) = &mut self.hooks {
            hooks.check();
            self.report_hooks();
            self.publish();
        }
    }

    fn ungated(&self) -> Option<Attention> {
        self.hooks.as_ref()?.attention.clone()
    }

    /// Once for each loss, however many restarts it lasts.
    fn report_hooks(&mut self) {
        let ungated = self.ungated();
        let told = std::mem::replace(&mut self.told_of_hooks, ungated.is_some());
        if let (Some(Attention { kind, reason, detail, .. }), false) = (ungated, told) {
            tracing::error!(harness = %self.name, %reason, "needs attention ({kind}): {detail}");
            self.notify("needs attention", &format!("{reason}: {detail}"), None);
        }
    }

    /// The process has run for [`STABLE`].
    pub fn on_stable(&mut self) {
        (self.short_runs, self.crash_loop, self.told) = (0, None, None);
        self.conversation.resumes = 0;
        self.publish();
    }

    pub fn notify(&self, what: &str, detail: &str, screen: Option<&str>) {
        let name = &self.name;
        self.shared.emit(Event::Notice {
            title: format!("{name} {what}"),
            body: format!("{detail}. On the host, see `sayso harness describe {name}`."),
            // The end of a screen is where a dialog is.
            screen: screen.map(|it| {
                visible_lines(&it[it.ceil_char_boundary(it.len().saturating_sub(NOTICE_SCREEN))..])
            }),
        });
    }

    /// A full disk must not stop the harness.
    pub fn save(&self) {
        if let Err(error) = self.record.save(&record::path(&self.shared.folder, &self.name)) {
            tracing::error!(harness = %self.name, "{error:#}");
        }
    }

    pub fn enter(&mut self, state: State) {
        self.status.state = state;
        self.publish();
    }

    pub fn publish(&self) {
        let mut status = self.status.clone();
        status.attention =
            status.attention.or_else(|| self.crash_loop.clone()).or_else(|| self.ungated());
        status.dev_channels.count = self.record.dev_channels_count;
        status.dev_channels.last = self.record.last_firing.clone();
        let is_running = status.state == State::Running;
        status.takes_messages &= is_running;
        status.lacks_channel &= is_running;
        let before = self
            .channels
            .observed
            .send_replace(Observed { status: status.clone(), applied: self.desired });
        if (before.status.state, &before.status.attention) != (status.state, &status.attention) {
            self.shared.emit(Event::Changed(status.into()));
        } else if before.status != status {
            self.shared.emit(Event::Updated);
        }
    }
}

/// How many bytes of a screen a notice carries.
const NOTICE_SCREEN: usize = 16 << 10;
