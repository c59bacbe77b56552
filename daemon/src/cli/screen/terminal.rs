//! Joins the model to a real terminal, and gives the terminal back as it was.

use std::io;
use std::sync::mpsc::SyncSender;
use std::thread;
use std::time::Duration;

use anyhow::Context;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::model::Model;
use super::{Action, Input, Press, Screen, Update, draw};
use crate::control::clock;

/// Keys this close together were not typed one by one.
const BURST: Duration = Duration::from_millis(15);

pub fn run(
    screen: Screen,
    mut act: impl FnMut(Action) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (keys, quit) = (screen.feed.0.clone(), screen.feed.0.clone());
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    thread::spawn(move || signals.forever().try_for_each(|_| quit.send(Input::Quit).ok()));
    let _restore = Restore;
    let mut terminal = ratatui::try_init().context("cannot use this terminal")?;
    execute!(io::stdout(), event::EnableBracketedPaste)?;
    thread::spawn(move || {
        read_keys(&keys);
        keys.send(Input::Quit).is_ok()
    });

    let mut model = Model::default();
    while !model.quit {
        terminal.draw(|frame| draw::draw(frame, &mut model, clock::mono_ms()))?;
        let now = clock::mono_ms();
        model.drawn(now);
        // The calls that are on screen stay, if these cannot be read.
        let _ = model.sessions.poll_refresh(now).map(Action::Look).map(&mut act);
        let pause = model.next_change(now).map_or(Duration::MAX, Duration::from_millis);
        let first = screen.inputs.recv_timeout(pause).ok();
        let scroll = model.body.top();
        for input in first.into_iter().chain(screen.inputs.try_iter().take(1000)) {
            match input {
                Input::Update(Update::Failed(error)) => return Err(error),
                Input::Update(update) => model.update(update),
                Input::Key(press) => {
                    if let Some(Err(error)) = model.press(press).map(&mut act) {
                        model.update(Update::Note(format!("{error:#}")));
                    }
                }
                Input::Resized => {}
                Input::Quit => return Ok(()),
            }
            // A page counts as read only if it was drawn.
            if model.quit || model.body.top() != scroll {
                break;
            }
        }
    }
    Ok(())
}

/// Returns when the terminal has gone.
fn read_keys(inputs: &SyncSender<Input>) -> Option<()> {
    let mut after_another = false;
    loop {
        let (event, at) = (event::read().ok()?, clock::mono_ms());
        let before_another = event::poll(BURST).ok()?;
        let send = |key: KeyEvent, pasted| inputs.send(Input::Key(Press { key, at, pasted })).ok();
        match event {
            Event::Key(key) => send(key, after_another || before_another)?,
            Event::Paste(text) => {
                let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
                chars.try_for_each(|c| send(KeyCode::Char(c).into(), true))?;
            }
            _ => inputs.send(Input::Resized).ok()?,
        }
        after_another = before_another;
    }
}

struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        // A terminal that has hung up needs nothing back.
        let _ = execute!(io::stdout(), event::DisableBracketedPaste, cursor::Show);
        let _ = ratatui::try_restore();
    }
}
