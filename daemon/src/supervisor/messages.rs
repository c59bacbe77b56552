//! The messages for one process of an agent: carries out what [`Paste`] decides, one at a time.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use vt100::Screen;

use super::paste::{Paste, People, Step};
use super::process::Process;
use super::prompt::{Layout, Prompt};
use crate::config::harness::HarnessConfig;

/// How often the prompt is read during a paste.
const POLL: Duration = Duration::from_millis(50);

pub struct Message {
    pub text: String,
    /// Dropping it says that the harness has ended.
    pub done: oneshot::Sender<Result<(), String>>,
}

pub struct Messages {
    layout: &'static Layout,
    current: Option<(Paste, oneshot::Sender<Result<(), String>>)>,
    polled_at: Instant,
    pub people: People,
}

impl Messages {
    /// `None` for a program that is not pasted into.
    pub fn of(entry: &HarnessConfig) -> Option<Self> {
        // Codex's shared server runs every session's hooks in the environment of the first. So
        // other terminals' sessions would pass for this one's, and their replies would land here.
        if entry.agent() == "codex" && !entry.args.iter().any(|arg| arg == "--no-daemon") {
            return None;
        }
        let layout = Layout::of(entry.agent())?;
        Some(Self { layout, current: None, polled_at: Instant::now(), people: People::default() })
    }

    /// A menu can pass for a prompt with text in it, but not for an empty one.
    pub fn recognises(&self, screen: &Screen) -> bool {
        matches!(self.layout.read(screen), Prompt::Empty | Prompt::Busy)
    }

    pub fn is_free(&self) -> bool {
        self.current.is_none()
    }

    /// Whether people's keys have to wait.
    pub fn holds_keys(&self) -> bool {
        self.current.as_ref().is_some_and(|(paste, _)| paste.has_begun())
    }

    pub fn start(&mut self, Message { text, done }: Message) {
        match Paste::new(self.layout, &text, Instant::now()) {
            Ok(paste) => self.current = Some((paste, done)),
            Err(why) => drop(done.send(Err(why))),
        }
    }

    /// A message was for the session before, and must not reach one that `/clear` has begun.
    pub fn on_other_conversation(&mut self) {
        if let Some((_, done)) = self.current.take_if(|(paste, _)| !paste.has_begun()) {
            let _ = done.send(Err("nothing was pasted, because its session has ended".into()));
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.current.as_ref().map(|_| self.polled_at + POLL)
    }

    pub fn act(&mut self, screen: &Screen, process: &mut Process) {
        // The daemon that sent it has gone, and its sender has been told that it failed.
        self.current.take_if(|(paste, done)| done.is_closed() && !paste.has_begun());
        let Some((paste, _)) = &mut self.current else { return };
        self.polled_at = Instant::now();
        let ended = match paste.poll(self.layout.read(screen), self.people, self.polled_at) {
            None => return,
            Some(Step::Send(keys)) if process.send(keys.as_bytes()) => return,
            Some(Step::Send(_)) => Err("the agent reads no input".into()),
            Some(Step::Done(ended)) => ended,
        };
        if let Some((_, done)) = self.current.take() {
            let _ = done.send(ended);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::harness::Kind;

    #[test]
    fn a_message_that_waits_fails_when_the_conversation_changes() {
        let entry = HarnessConfig { command: Some("claude".into()), ..Default::default() };
        let (mut messages, (done, mut ended)) = (Messages::of(&entry).unwrap(), oneshot::channel());
        messages.start(Message { text: "Go on".into(), done });
        messages.on_other_conversation();
        assert!(ended.try_recv().unwrap().unwrap_err().contains("nothing was pasted"));
        assert!(messages.is_free());
    }

    #[test]
    fn codex_is_pasted_into_only_apart_from_its_shared_server() {
        for (arg, expected) in [("go", false), ("--no-daemon", true)] {
            let (command, args) = (Some("/bin/codex".into()), vec![arg.into()]);
            let entry = HarnessConfig { kind: Kind::Command, command, args, ..Default::default() };
            assert_eq!(Messages::of(&entry).is_some(), expected);
        }
    }
}
