//! The watch view, which `approve --watch` feeds from the daemon and `remote watch` from a device.
//!
//! `model` holds the state and decides what a key may do, with no I/O and no clock. `body` lays a
//! preview out, `draw` paints, and `terminal` joins them to a real terminal. `plain` stands in
//! where there is none. `sessions` is the second screen, on which no key answers a card.

mod body;
mod draw;
mod editor;
mod model;
mod plain;
mod sessions;
mod terminal;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use ratatui::crossterm::event::KeyEvent;
use sayso_mobile::ActivityView;
use sayso_proto::{Details, Digest, Request, Verdict};

pub use self::sessions::Session;

/// A request that waits. Every time in this module is `clock::mono_ms()`.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub request: Arc<Request>,
    pub details: Arc<Details>,
    pub digest: Digest,
    pub expires_at: u64,
    pub state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    /// Its rule lets this view deny it, and no more.
    DenyOnly,
    /// Answered here, and not yet confirmed.
    Sending,
}

/// What stands above the list. Its text is made safe when it is drawn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Header {
    pub title: String,
    pub paused_until: Option<u64>,
    pub problems: Vec<String>,
    /// Such as the pause of one session.
    pub remarks: Vec<String>,
    pub away: bool,
}

pub enum Update {
    /// New, or changed.
    Card(Item),
    Gone(Digest),
    Header(Header),
    /// All of them.
    Sessions(Vec<Session>),
    /// The answer to [`Action::Look`], newest first.
    Activity(String, Vec<ActivityView>),
    /// Something that happened, in words.
    Note(String),
    /// There is nothing more to watch.
    Failed(anyhow::Error),
}

/// What the person has decided.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Answer(Digest, Verdict),
    Say {
        session: String,
        text: String,
    },
    Away(bool),
    /// Read this session's latest calls.
    Look(String),
}

enum Input {
    Update(Update),
    Key(Press),
    Resized,
    Quit,
}

#[derive(Debug, Clone, Copy)]
struct Press {
    key: KeyEvent,
    at: u64,
    /// It came together with others, faster than fingers move.
    pasted: bool,
}

/// A source's way into the view. It blocks while the view is behind.
#[derive(Clone)]
pub struct Feed(SyncSender<Input>);

impl Feed {
    pub fn send(&self, update: Update) {
        // The view has closed, and the program ends with it.
        let _ = self.0.send(Input::Update(update));
    }
}

pub struct Screen {
    feed: Feed,
    inputs: Receiver<Input>,
}

impl Screen {
    pub fn new() -> Self {
        let (sender, inputs) = sync_channel(256);
        Self { feed: Feed(sender), inputs }
    }

    pub fn feed(&self) -> Feed {
        self.feed.clone()
    }

    /// Runs until the person quits. Without a terminal, `hint` says how else to answer.
    pub fn run(
        self,
        hint: fn(&Item) -> String,
        act: impl FnMut(Action) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        if io::stdin().is_terminal() && io::stdout().is_terminal() && !dumb {
            terminal::run(self, act)
        } else {
            plain::run(self.inputs, hint)
        }
    }
}
