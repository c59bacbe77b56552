//! `sayso remote watch`: feeds the watch view from the device.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::sync_channel;
use std::thread;

use sayso_control::time::millis;
use sayso_mobile::{CardState, Connection, Device, DeviceError, Event, HostView, Route};
use sayso_proto::Digest;
use sayso_proto::session::{ReplyWay, SessionState, SessionStatus};

use super::{Remote, check_not_revoked, say};
use crate::cli::screen::{Action, Feed, Header, Item, Screen, Session, State, Update};
use crate::control::clock;

pub fn watch(folder: PathBuf) -> anyhow::Result<()> {
    let (changed, changes) = sync_channel(1);
    // A full channel means that another look is already due.
    let remote = Remote::to_watch(folder, move || _ = changed.try_send(()))?;
    let screen = Screen::new();

    let (feed, events) = (screen.feed(), remote.device.events());
    thread::spawn(move || {
        events.iter().filter_map(note).for_each(|it| feed.send(Update::Note(it)))
    });
    let (feed, device) = (screen.feed(), remote.device.clone());
    thread::spawn(move || {
        let mut listed = HashMap::new();
        for () in [()].into_iter().chain(changes) {
            listed = refresh(&device, &feed, listed);
        }
    });

    let hint = |_: &Item| "To answer, run this in a terminal, or with --json.".into();
    let mut open = None;
    let ended = screen.run(hint, |action| Ok(act(&remote.device, &mut open, action)?));
    remote.device.stop();
    ended
}

/// `open` is the host and the id of the session whose calls the device keeps fresh.
fn act(
    device: &Device,
    open: &mut Option<(String, String)>,
    action: Action,
) -> Result<(), DeviceError> {
    match action {
        Action::Answer(digest, verdict) => {
            let pending = device.pending().into_iter().find(|it| it.digest == digest);
            device.answer(&pending.ok_or(DeviceError::NotWaiting)?, verdict)
        }
        Action::Say { session, text } => say(device, Some(&session), text),
        Action::Away(away) => {
            device.away().into_iter().try_for_each(|it| device.set_away(it.host, away))
        }
        Action::Look(id) => {
            let line = device.session_lines().into_iter().find(|it| it.id == id);
            let opened = line.map(|it| (it.host, it.id));
            if let Some((host, id)) = std::mem::replace(open, opened.clone()) {
                device.close_session(host, id);
            }
            if let Some((host, id)) = opened {
                device.open_session(host, id);
            }
            Ok(())
        }
    }
}

/// Tells the view what differs from `before`, and returns what it lists now.
fn refresh(
    device: &Device,
    feed: &Feed,
    mut before: HashMap<Digest, Item>,
) -> HashMap<Digest, Item> {
    if let Err(error) = check_not_revoked(device) {
        feed.send(Update::Failed(error));
    }
    feed.send(Update::Header(header(device)));
    feed.send(Update::Sessions(sessions(device)));
    for line in device.session_lines() {
        let details = device.session_details(line.host, line.id.clone());
        if let Some(calls) = details.and_then(|it| it.activity) {
            feed.send(Update::Activity(line.id, calls));
        }
    }
    let cards: HashMap<_, _> =
        device.cards().into_iter().map(|card| (card.key.digest.clone(), card)).collect();
    let (now, mut listed) = (clock::mono_ms(), HashMap::new());
    for pending in device.pending() {
        let Some(card) = cards.get(&pending.digest.to_string()) else { continue };
        let state = if card.state == CardState::Sending { State::Sending } else { State::Open };
        let (details, request, digest) =
            (device.details(&pending), pending.request, pending.digest);
        let mut item =
            Item { request, details, digest, expires_at: now + card.expires_in_ms, state };
        match before.remove(&digest) {
            Some(old) if old.state == state && old.expires_at.abs_diff(item.expires_at) < 1000 => {
                item = old;
            }
            _ => {
                if let Some(note) = &card.note {
                    feed.send(Update::Note(format!("{}: {note}", card.key.id)));
                }
                feed.send(Update::Card(item.clone()));
            }
        }
        listed.insert(digest, item);
    }
    before.into_keys().for_each(|digest| feed.send(Update::Gone(digest)));
    listed
}

fn sessions(device: &Device) -> Vec<Session> {
    let now = clock::mono_ms();
    let listed = device.listed_sessions().into_iter();
    let mut all = Vec::from_iter(
        listed.map(|it| Session { status: it.status, at: now - millis(it.elapsed) }),
    );
    // An older host lists only its channels, and says no more of them.
    for line in
        device.session_lines().into_iter().filter(|it| it.state.is_none() && it.takes_replies)
    {
        let status = SessionStatus {
            id: line.id,
            agent: line.agent.unwrap_or_default(),
            name: line.name,
            cwd: line.cwd,
            branch: None,
            state: SessionState::Idle,
            since: 0,
            age_ms: 0,
            task: None,
            last_message: None,
            reply: Some(ReplyWay::Channel),
            reply_note: line.reply_note,
        };
        all.push(Session { status, at: now });
    }
    all
}

fn header(device: &Device) -> Header {
    let hosts = device.hosts();
    let link = |host: &HostView| {
        let state = match host.connection {
            Connection::Connecting => "connecting",
            Connection::Connected { route: Route::Direct } => "connected",
            Connection::Connected { route: Route::Relayed } => "relayed",
            Connection::Down { .. } => "offline",
            Connection::Revoked => "has revoked this device",
        };
        format!("{} {state}", host.name)
    };
    let problems = hosts.iter().filter_map(|host| match &host.connection {
        Connection::Down { cause } => Some(format!("cannot reach {}: {cause}", host.name)),
        _ => None,
    });
    Header {
        title: hosts.iter().map(link).collect::<Vec<_>>().join(", "),
        problems: problems.chain(device.storage_problem()).collect(),
        away: device.away().iter().any(|it| it.away),
        ..Header::default()
    }
}

fn note(event: Event) -> Option<String> {
    Some(match event {
        Event::Resolved { id, detail, .. } | Event::Ran { id, detail, .. } => {
            format!("{id}: {detail}")
        }
        Event::Refused { refusal, .. } => format!("The host refused: {refusal}"),
        Event::Message { message, .. } => format!("The agent says: {}", message.text),
        Event::MessageStatus { state, detail, .. } => format!("Message {state:?}: {detail}"),
        Event::Notice { notice, .. } => {
            let parts = [notice.title, notice.body, notice.screen.unwrap_or_default()];
            parts.join("\n").trim_end().to_owned()
        }
        _ => return None,
    })
}
