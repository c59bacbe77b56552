//! `sayso approve --watch`: feeds the watch view from the daemon, across its restarts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow};
use sayso_control::admin::{Reply, Request};
use sayso_control::{Card, Status};
use sayso_mobile::ActivityView;
use sayso_proto::session::{Delivery, MessageStatus};
use sayso_proto::{Channel, Digest, RequestId};

use crate::cli::screen::{Action, Feed, Header, Item, Screen, Session, State, Update};
use crate::cli::{daemon, devices};
use crate::control::{Client, clock};
use crate::{activity, config::Home, config::system};

const RETRY: Duration = Duration::from_millis(250);

/// `notes` show for as long as nothing waits.
pub fn watch(home: &Home, notes: Vec<String>) -> anyhow::Result<()> {
    let (client, screen) = (Client::connect(home)?, Screen::new());
    let follower =
        Arc::new(Follower { home: home.clone(), feed: screen.feed(), open: Mutex::default() });
    notes.into_iter().for_each(|note| follower.feed.send(Update::Note(note)));
    let following = follower.clone();
    thread::spawn(move || following.feed.send(Update::Failed(following.follow(client))));
    screen.run(hint, |action| follower.act(action))
}

fn hint(item: &Item) -> String {
    let id = item.request.id;
    match item.state {
        State::DenyOnly => format!("Approve it on a paired device, or run `sayso deny {id}`."),
        _ => format!("Run `sayso approve {id}` or `sayso deny {id}`."),
    }
}

struct Follower {
    home: Home,
    feed: Feed,
    open: Mutex<HashMap<RequestId, Digest>>,
}

impl Follower {
    fn open(&self) -> MutexGuard<'_, HashMap<RequestId, Digest>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn act(&self, action: Action) -> anyhow::Result<()> {
        let request = match action {
            Action::Answer(digest, verdict) => {
                let id = self.open().iter().find(|(_, it)| **it == digest).map(|(id, _)| *id);
                let id = id.context("that request is no longer waiting")?;
                Request::Answer { id, digest: Some(digest), verdict }
            }
            Action::Say { session, text } => Request::Send { session, text },
            Action::Away(away) => Request::Away(away),
            Action::Look(session) => {
                let (home, feed) = (self.home.clone(), self.feed.clone());
                let look = move || {
                    let calls = activity::recent(&home, &session);
                    let calls = calls.iter().rev().map(|it| ActivityView::of(it, Duration::ZERO));
                    feed.send(Update::Activity(session, calls.collect()));
                };
                thread::spawn(look);
                return Ok(());
            }
        };
        let mut client = Client::if_running(&self.home).context("the daemon is not running")?;
        if !matches!(request, Request::Send { .. }) {
            return client.request(&request).map(drop);
        }
        client.send(&request)?;
        let feed = self.feed.clone();
        thread::spawn(move || {
            while let Ok(Some(Reply::Message(MessageStatus { state, detail, .. }))) =
                client.receive()
            {
                feed.send(Update::Note(format!("Message {state}: {detail}")));
                if state != Delivery::Queued {
                    return;
                }
            }
            feed.send(Update::Note(
                "The daemon went away, and the message may not have gone.".into(),
            ));
        });
        Ok(())
    }

    /// On a connection of their own, which an older daemon closes.
    fn follow_sessions(&self) {
        let Some(mut client) = Client::if_running(&self.home) else { return };
        let (feed, mut all) = (self.feed.clone(), Vec::<Session>::new());
        let _ = client.send(&Request::Sessions { follow: true });
        thread::spawn(move || {
            let new = |status| Session { status, at: clock::mono_ms() };
            loop {
                match client.receive() {
                    Ok(Some(Reply::Sessions(list))) => all = list.into_iter().map(new).collect(),
                    Ok(Some(Reply::Session(status))) => {
                        all.retain(|it| it.status.id != status.id);
                        all.push(new(*status));
                    }
                    _ => return,
                }
                feed.send(Update::Sessions(all.clone()));
            }
        });
    }

    /// Returns only when the daemon refuses to be watched.
    fn follow(&self, mut client: Client) -> anyhow::Error {
        loop {
            let stopped = match self.relay(&mut client) {
                Ok(stopped) => stopped,
                Err(error) => return error,
            };
            let open = std::mem::take(&mut *self.open());
            open.into_values().for_each(|digest| self.feed.send(Update::Gone(digest)));
            self.feed.send(Update::Sessions(Vec::new()));
            client = self.reconnect(stopped);
        }
    }

    /// One connection's worth of news. Says whether the daemon was told to stop.
    fn relay(&self, client: &mut Client) -> anyhow::Result<bool> {
        // A daemon that refuses the greeting has still said why.
        let _ = client.send(&Request::Watch);
        self.follow_sessions();
        loop {
            match client.receive() {
                Ok(Some(Reply::Status(status))) => self.feed.send(Update::Header(header(*status))),
                Ok(Some(Reply::Card(card))) => {
                    let old = self.open().insert(card.request.id, card.digest);
                    if let Some(old) = old.filter(|old| *old != card.digest) {
                        self.feed.send(Update::Gone(old));
                    }
                    self.feed.send(Update::Card(item(*card)));
                }
                Ok(Some(Reply::Ended(ended))) => {
                    let digest = self.open().remove(&ended.id);
                    if let Some(digest) = digest {
                        self.feed.send(Update::Gone(digest));
                    }
                    self.feed.send(Update::Note(format!("{}: {}", ended.id, ended.detail)));
                }
                Ok(Some(Reply::Failed(reason))) => return Err(anyhow!(reason)),
                Ok(Some(Reply::Stopping)) => return Ok(true),
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => return Ok(false),
            }
        }
    }

    /// A daemon that died is started again, once. One that was stopped is waited for.
    fn reconnect(&self, stopped: bool) -> Client {
        let say = |problem| {
            let (title, problems) = ("no daemon".into(), vec![problem]);
            self.feed.send(Update::Header(Header { title, problems, ..Header::default() }));
        };
        say("the daemon is not running: `sayso daemon start` starts it".into());
        thread::sleep(RETRY);
        match (!stopped).then(|| Client::connect(&self.home)) {
            Some(Ok(client)) => return client,
            Some(Err(error)) => say(format!("{error:#}")),
            None => {}
        }
        loop {
            match Client::if_running(&self.home) {
                Some(client) => return client,
                None => thread::sleep(RETRY),
            }
        }
    }
}

fn item(card: Card) -> Item {
    let local = card.consent.contains(&Channel::Local) && !system::is_user();
    Item {
        request: card.request.into(),
        details: card.details.into(),
        digest: card.digest,
        expires_at: clock::mono_ms() + card.expires_in_ms,
        state: if local { State::Open } else { State::DenyOnly },
    }
}

fn header(mut status: Status) -> Header {
    if daemon::is_outdated(&status) {
        status.problems.push("the daemon is of another build: run `sayso daemon start`".into());
    }
    let devices = status.devices.iter().map(|it| format!("{} {}", it.name, devices::link(it)));
    let devices = devices.reduce(|all, next| format!("{all}, {next}"));
    let devices = devices.unwrap_or("no device: run `sayso pair`".into());
    Header {
        title: format!("{} · {devices}", status.host),
        paused_until: status.paused_ms.map(|ms| clock::mono_ms() + ms),
        problems: status.problems,
        remarks: status.pauses.iter().map(|it| format!("PAUSED{}", it.only)).collect(),
        away: status.away,
    }
}
