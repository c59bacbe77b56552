//! One process of a harness, from its spawn to the end of its group.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::time::{sleep, sleep_until, timeout_at};

use super::leftovers::members;
use super::messages::Messages;
use super::process::{Process, ProcessEvent};
use super::status::{Exit, State};
use super::terminal::{self, Size, Terminal};
use super::{
    STOP_GRACE, backoff::STABLE, handle::Attachments, lifecycle::Lifecycle, monitor::Monitor,
};

/// How often at most the screen is published, with clients attached and without.
const FRAME: Duration = Duration::from_millis(10);
const IDLE_FRAME: Duration = Duration::from_millis(100);
/// How long the rest of the group may stay after its leader has gone.
const LINGER: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    lifecycle: &'a mut Lifecycle,
    process: Process,
    terminal: Terminal,
    monitor: Option<Monitor>,
    /// For an agent whose prompt is known.
    messages: Option<Messages>,
    buffer: Vec<u8>,
    /// When to publish the screen, which has changed.
    frame_at: Option<Instant>,
    stable_at: Option<Instant>,
}

impl<'a> Run<'a> {
    pub fn new(
        lifecycle: &'a mut Lifecycle,
        process: Process,
        size: Size,
        monitor: Option<Monitor>,
    ) -> Self {
        let (terminal, buffer, now) = (Terminal::new(size), vec![0; 64 << 10], Instant::now());
        let (frame_at, stable_at) = (Some(now), Some(now + STABLE));
        let messages = Messages::of(&lifecycle.spec.entry);
        // They were meant for the process before.
        while lifecycle.channels.messages.try_recv().is_ok() {}
        Self { lifecycle, process, terminal, monitor, messages, buffer, frame_at, stable_at }
    }

    /// The size that fits every client that can type.
    pub fn size_for(attachments: &Attachments) -> Option<Size> {
        attachments.values().flatten().copied().reduce(Size::within)
    }

    /// How the leader ended, and whether that was by request.
    pub async fn finish(mut self) -> (Exit, bool) {
        let own_exit = self.watch().await;
        let monitor = self.monitor.take();
        self.messages = None;
        if own_exit.is_none() {
            self.lifecycle.enter(State::Stopping);
        }
        let exit = self.end_group(own_exit).await;
        self.publish_screen();
        if let (Some(mut monitor), Some(_)) = (monitor, own_exit) {
            monitor.on_screen(terminal::text(self.terminal.screen()));
            monitor.on_exit(self.lifecycle);
        }
        (exit, own_exit.is_none())
    }

    /// Until the leader exits, or the desired state changes.
    async fn watch(&mut self) -> Option<Exit> {
        self.on_people();
        loop {
            if self.due().is_some_and(|due| due <= Instant::now()) {
                self.on_time();
            }
            let due = self.due();
            let holds_keys = self.messages.as_ref().is_some_and(Messages::holds_keys);
            let is_free = self.messages.as_ref().is_some_and(Messages::is_free);
            let channels = &mut self.lifecycle.channels;
            tokio::select! {
                biased;
                _ = channels.desired.changed() => return None,
                Ok(()) = channels.attachments.changed() => self.on_people(),
                Ok(()) = channels.requests.changed() => self.on_people(),
                Ok(()) = channels.conversation.changed() => {
                    self.messages.iter_mut().for_each(Messages::on_other_conversation);
                    self.lifecycle.follow_conversation();
                }
                Some(message) = channels.messages.recv(), if is_free => {
                    if let Some(messages) = &mut self.messages {
                        messages.start(message);
                    }
                }
                Some(keys) = channels.input.recv(), if !holds_keys => {
                    if let Some(messages) = &mut self.messages {
                        messages.people.last_key = Some(Instant::now());
                    }
                    if !self.process.send(&keys) {
                        tracing::warn!(harness = %self.lifecycle.name, "dropped input: it reads none");
                    }
                }
                happened = self.process.next(&mut self.buffer) => match happened {
                    ProcessEvent::Output(length) => self.on_output(length),
                    ProcessEvent::OutputEnded => {}
                    ProcessEvent::Exited(exit) => return Some(exit),
                },
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {}
            }
            // Under a flood no read has to wait, and the runtime would never learn of anything else.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn due(&self) -> Option<Instant> {
        let watch_at = self.monitor.as_ref().and_then(Monitor::wake_at);
        let paste_at = self.messages.as_ref().and_then(Messages::wake_at);
        [self.frame_at, self.stable_at, watch_at, paste_at, self.lifecycle.check_hooks_at()]
            .into_iter()
            .flatten()
            .min()
    }

    fn on_output(&mut self, length: usize) {
        let output = &self.buffer[..length];
        self.lifecycle.log.write(output);
        let answers = self.terminal.process(output);
        if !answers.is_empty() {
            self.process.send(&answers);
        }
        if let Some(monitor) = self.monitor.as_mut().filter(|it| it.may_answer()) {
            monitor.on_screen(terminal::text(self.terminal.screen()));
        }
        if self.frame_at.is_none() {
            let watched = !self.lifecycle.channels.attachments.borrow().is_empty();
            self.frame_at = Some(Instant::now() + if watched { FRAME } else { IDLE_FRAME });
        }
    }

    fn on_time(&mut self) {
        // A screen is judged only with all that has been written to it, and with who is there now.
        if let Some(length) = self.process.read_now(&mut self.buffer) {
            self.on_output(length);
        }
        self.on_people();
        let now = Instant::now();
        if self.frame_at.is_some_and(|due| due <= now) {
            self.publish_screen();
        }
        if self.stable_at.take_if(|due| *due <= now).is_some() {
            self.lifecycle.on_stable();
        }
        if self.lifecycle.check_hooks_at().is_some_and(|due| due <= now) {
            self.lifecycle.check_hooks();
        }
        if let Some(monitor) = &mut self.monitor {
            monitor.act(self.lifecycle, &mut self.process);
        }
        if let Some(messages) = &mut self.messages {
            if !self.lifecycle.channels.input.is_empty() {
                messages.people.last_key = Some(now);
            }
            messages.act(self.terminal.screen(), &mut self.process);
        }
    }

    fn on_people(&mut self) {
        let fitting = Self::size_for(&self.lifecycle.channels.attachments.borrow_and_update());
        let asking = *self.lifecycle.channels.requests.borrow_and_update() > 0;
        if let Some(monitor) = &mut self.monitor {
            monitor.on_people(fitting.is_some(), asking);
        }
        if let Some(messages) = &mut self.messages {
            messages.people.asking = asking;
        }
        // With nobody there it only grows: a dialog must fit, and shrinking would cut text off.
        let size =
            fitting.unwrap_or_else(|| self.terminal.size().around(self.lifecycle.spec.size()));
        if size != self.terminal.size() {
            self.terminal.resize(size);
            self.process.resize(size);
            self.lifecycle.log.resize(size);
            self.on_output(0);
        }
    }

    fn publish_screen(&mut self) {
        self.frame_at = None;
        if let Some(monitor) = &mut self.monitor {
            monitor.on_screen(terminal::text(self.terminal.screen()));
        }
        self.lifecycle.channels.screen.send_replace(Arc::new(self.terminal.screen().clone()));
        if !self.lifecycle.status.takes_messages
            && self.messages.as_ref().is_some_and(|it| it.recognises(self.terminal.screen()))
        {
            self.lifecycle.status.takes_messages = true;
            self.lifecycle.publish();
        }
    }

    /// Asks the group to end, and keeps its last words. Dropping the process kills what is left.
    async fn end_group(&mut self, mut exit: Option<Exit>) -> Exit {
        self.process.signal_group(Signal::TERM);
        self.process.signal_group(Signal::CONT);
        let mut deadline = Instant::now() + if exit.is_some() { LINGER } else { STOP_GRACE };
        while exit.is_none() || !self.process.output_has_ended() {
            let happened = timeout_at(deadline.into(), self.process.next(&mut self.buffer)).await;
            match happened {
                Ok(ProcessEvent::Output(length)) => self.on_output(length),
                Ok(ProcessEvent::Exited(status)) => {
                    (exit, deadline) = (Some(status), deadline.max(Instant::now() + LINGER));
                }
                Ok(ProcessEvent::OutputEnded) | Err(_) => {}
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        // Members that have let go of the terminal may still be saving their work.
        while Instant::now() < deadline && !members(self.process.pid().as_raw_pid()).is_empty() {
            sleep(Duration::from_millis(50)).await;
        }
        exit.unwrap_or(Exit { code: None, signal: Some(Signal::KILL.as_raw()) })
    }
}
