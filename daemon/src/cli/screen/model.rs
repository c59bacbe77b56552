//! The view's state, and what a key may do to it.
//!
//! A key answers a card only if the card had been drawn in the same place for [`SETTLE`] when the
//! key was pressed, and the key came alone. Any other typing starts that wait again, so text that
//! was meant for another window, or a key that is held down, never gets through. An approval also
//! needs every line of the card to have been drawn.

use std::collections::VecDeque;

use ratatui::crossterm::event::{KeyCode, KeyModifiers};
use sayso_proto::{Digest, Scope, Verdict};

use super::body::{Body, offers_exact};
use super::editor::{Editor, Purpose};
use super::sessions::Sessions;
use super::{Action, Header, Item, Press, State, Update};
use crate::cli::approve::approval;

/// In milliseconds.
pub const SETTLE: u64 = 700;
const MAX_NOTES: usize = 50;

pub struct Model {
    pub header: Header,
    /// Oldest first, each with its summary.
    pub items: Vec<(Item, String)>,
    pub selected: usize,
    pub body: Body,
    /// Newest first.
    pub notes: VecDeque<String>,
    pub editor: Option<Editor>,
    pub sessions: Sessions,
    pub quit: bool,
    /// When the selected card starts to take keys. None until it has been drawn where it is.
    armed_at: Option<u64>,
    /// When the last of its lines was drawn.
    read_at: Option<u64>,
    /// Its number in the list and the screen row of its body, as last drawn.
    place: (usize, u16),
}

impl Default for Model {
    fn default() -> Self {
        Self {
            header: Header::default(),
            items: Vec::new(),
            selected: 0,
            body: Body::of_notes([].into_iter()),
            notes: VecDeque::new(),
            editor: None,
            sessions: Sessions::default(),
            quit: false,
            armed_at: None,
            read_at: None,
            place: (0, 0),
        }
    }
}

impl Model {
    pub fn item(&self) -> Option<&Item> {
        self.items.get(self.selected).map(|(item, _)| item)
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Card(item) => match self.position(item.digest) {
                Some(at) => {
                    if at == self.selected && self.items[at].0.state != item.state {
                        self.armed_at = None;
                    }
                    self.items[at].0 = item;
                }
                None => {
                    let summary = item.request.summary();
                    self.items.push((item, summary));
                    if self.items.len() == 1 {
                        self.select(0);
                    }
                }
            },
            Update::Gone(digest) => {
                let Some(at) = self.position(digest) else { return };
                self.items.remove(at);
                if at == self.selected {
                    self.select(at);
                } else if at < self.selected {
                    self.selected -= 1;
                }
            }
            Update::Header(header) => self.header = header,
            Update::Sessions(all) => self.sessions.set(all),
            Update::Activity(session, calls) => self.sessions.set_calls(&session, calls),
            Update::Note(note) => {
                self.notes.push_front(note);
                self.notes.truncate(MAX_NOTES);
                if self.items.is_empty() {
                    self.select(0);
                }
            }
            Update::Failed(_) => self.quit = true,
        }
    }

    /// The body is about to be drawn from this row of the screen.
    pub fn place_body(&mut self, row: u16) {
        if std::mem::replace(&mut self.place, (self.selected, row)) != self.place {
            self.armed_at = None;
        }
    }

    /// The frame has been written to the terminal.
    pub fn drawn(&mut self, now: u64) {
        self.armed_at.get_or_insert(now + SETTLE);
        if self.body.is_all_shown() {
            self.read_at.get_or_insert(now);
        }
    }

    pub fn is_armed(&self, now: u64) -> bool {
        self.armed_at.is_some_and(|at| at <= now)
    }

    /// How long the screen stays as it is, in milliseconds, if no input comes.
    pub fn next_change(&self, now: u64) -> Option<u64> {
        let counting =
            !self.items.is_empty() || self.sessions.is_open || self.header.paused_until.is_some();
        // Arming may fall between a frame and this call, so a tick follows it closely.
        let arming = self.armed_at.filter(|at| now < at + SETTLE).map(|_| 100);
        counting.then_some(arming.unwrap_or(500))
    }

    pub fn press(&mut self, press: Press) -> Option<Action> {
        let Press { key, at, pasted } = press;
        let chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        if key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char('c') {
            self.quit = true;
            return None;
        }
        if self.editor.is_some() {
            self.disarm(at);
            let action = self.edit(press)?;
            return self.editor.take().and(Some(action));
        }
        let count = self.items.len().max(1);
        let is_typed = !pasted && !chord;
        match key.code {
            KeyCode::Char('q') if is_typed => self.quit = true,
            KeyCode::Char('m') if is_typed && !self.sessions.recipients().is_empty() => {
                self.editor = Some(Editor::new(Purpose::Message(self.sessions.recipients())));
            }
            KeyCode::Char('l') if is_typed => self.switch_screens(),
            code if self.sessions.is_open => match code {
                KeyCode::Esc => self.switch_screens(),
                KeyCode::Up | KeyCode::BackTab => self.sessions.step(-1),
                KeyCode::Down | KeyCode::Tab => self.sessions.step(1),
                KeyCode::PageUp => self.sessions.body.page_up(),
                KeyCode::PageDown | KeyCode::Char(' ') => self.sessions.body.page_down(),
                KeyCode::Char('w') if is_typed => return Some(Action::Away(!self.header.away)),
                _ => {}
            },
            KeyCode::Up => self.body.scroll(-1),
            KeyCode::Down => self.body.scroll(1),
            KeyCode::PageUp => self.body.page_up(),
            KeyCode::PageDown => self.body.page_down(),
            KeyCode::Home => self.body.scroll(isize::MIN),
            KeyCode::End => self.body.scroll(isize::MAX),
            KeyCode::Tab | KeyCode::Right if count > 1 => self.select((self.selected + 1) % count),
            KeyCode::BackTab | KeyCode::Left if count > 1 => {
                self.select((self.selected + count - 1) % count);
            }
            KeyCode::Char(' ') if !pasted => self.body.page_down(),
            code => {
                let meant = self.is_armed(at) && is_typed;
                self.disarm(at);
                return if meant { self.answer(code.as_char()?, at) } else { None };
            }
        }
        None
    }

    fn answer(&mut self, key: char, at: u64) -> Option<Action> {
        let Item { request, details, digest, state, .. } = self.item()?.clone();
        let grants = &request.grants;
        let scope = match key {
            _ if state == State::Sending => return None,
            'n' => return Some(Action::Answer(digest, Verdict::deny(""))),
            'r' => {
                self.editor = Some(Editor::new(Purpose::Reason(digest)));
                return None;
            }
            'y' => Scope::Once,
            'a' if details.rule.is_some() => Scope::Once,
            's' if grants.session.is_some() || grants.exact.is_some() => Scope::Session,
            'e' if offers_exact(&request) => Scope::Exact,
            _ => return None,
        };
        if state == State::DenyOnly || self.read_at.is_none_or(|read| at < read) {
            return None;
        }
        if key == 'a' {
            return Some(Action::Answer(digest, Verdict::always()));
        }
        let (verdict, questions) = (approval(&request, scope, Vec::new()), request.questions());
        if questions.is_empty() {
            return Some(Action::Answer(digest, verdict));
        }
        self.editor = Some(Editor::new(Purpose::Answers { digest, questions, verdict }));
        None
    }

    fn edit(&mut self, Press { key, pasted, .. }: Press) -> Option<Action> {
        let editor = self.editor.as_mut()?;
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (key.code, &mut editor.purpose) {
            // Answering the last question approves, which a pasted line break must not.
            (KeyCode::Enter, Purpose::Answers { .. }) if pasted => {}
            (KeyCode::Enter, _) => return editor.enter(),
            (KeyCode::Esc, _) => self.editor = None,
            (KeyCode::Tab, Purpose::Message(sessions)) => sessions.rotate_left(1),
            (KeyCode::Backspace, _) => drop(editor.text.pop()),
            (KeyCode::Char('u'), _) if control => editor.text.clear(),
            (KeyCode::Char(c), _) if !control => editor.push(c),
            (KeyCode::Up, _) => self.body.scroll(-1),
            (KeyCode::Down, _) => self.body.scroll(1),
            _ => {}
        }
        None
    }

    fn switch_screens(&mut self) {
        (self.sessions.is_open, self.armed_at) = (!self.sessions.is_open, None);
        self.sessions.step(0);
    }

    fn disarm(&mut self, at: u64) {
        self.armed_at = self.armed_at.map(|armed| armed.max(at + SETTLE));
    }

    fn select(&mut self, at: usize) {
        self.selected = at.min(self.items.len().saturating_sub(1));
        self.body = match self.item() {
            Some(item) => Body::of_request(&item.request, &item.details),
            None => Body::of_notes(self.notes.iter()),
        };
        (self.armed_at, self.read_at) = (None, None);
    }

    fn position(&self, digest: Digest) -> Option<usize> {
        self.items.iter().position(|(item, _)| item.digest == digest)
    }
}
