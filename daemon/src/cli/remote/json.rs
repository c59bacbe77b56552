//! `sayso remote watch --json`: events out and answers in, a line each.

use std::collections::HashSet;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use anyhow::{Context, bail};
use sayso_mobile::{CardState, Device, Event, Pending, Route, SessionLine, inbox::MAX_OPEN};
use sayso_proto::preview::shorten;
use sayso_proto::{Args, Decision, Outcome, Pin, RequestId, Scope, Verdict, limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Remote, check_not_revoked, say};
use crate::cli::{approve, output};

pub const HELP: &str = r#"With --json, each line out has an "event": ready, request, synced,
resolved, ran (although denied), refused, notice, sessions (those that take messages), message,
message_status (sending, queued, sent or failed, by id), down, revoked, or error for a line in
that failed. A line in is one of:
  {"id": "a4f2c0", "decision": "allow", "scope": "once"|"exact"|"session"|"always", "answers": ["Yes"]}
  {"id": "a4f2c0", "decision": "deny", "reason": "not on a Friday"}
  {"message": "run the tests first", "session": "..."}

Examples:
  sayso remote watch
  sayso remote watch --json"#;

/// Past this many errors that the script has not read, its input waits.
const UNREAD_ERRORS: usize = 3 * MAX_OPEN;

enum Input {
    Event(Event),
    Changed,
    FellBehind,
}

struct LineError {
    id: Option<RequestId>,
    reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    id: Option<RequestId>,
    /// The host's pin, for when two hosts use one id.
    host: Option<Pin>,
    decision: Option<Decision>,
    scope: Option<Reach>,
    reason: Option<String>,
    answers: Option<Answers>,
    session: Option<String>,
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reach {
    Once,
    Exact,
    Session,
    Always,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "answers must be a list of texts, or of lists of texts")]
enum Answers {
    Texts(Vec<String>),
    Lists(Vec<Vec<String>>),
}

/// A struct, because a `Value` would round the numbers in `args`.
#[derive(Serialize)]
struct RequestLine<'a> {
    #[serde(flatten)]
    head: Value,
    args: &'a Args,
}

pub fn watch(folder: PathBuf) -> anyhow::Result<()> {
    let (sender, inputs) = sync_channel(64);
    let (changes, forward) = (sender.clone(), sender.clone());
    // A full channel means that the sessions and the errors are about to be looked at anyway.
    let remote = Remote::to_watch(folder, move || drop(changes.try_send(Input::Changed)))?;
    let events = remote.device.events();
    thread::spawn(move || {
        let mut inputs = events.into_iter().map(Input::Event).chain([Input::FellBehind]);
        inputs.try_for_each(|input| forward.send(input)).is_ok()
    });

    // Answers never wait for the output to be read: a script may write them all first.
    let (device, (failed, errors)) = (remote.device.clone(), sync_channel(UNREAD_ERRORS));
    thread::spawn(move || {
        // An answer that is piped in at the start must find its request there.
        let mut unheard = PendingHosts::all(&device);
        device.events().iter().find(|event| unheard.hear(event) && unheard.0.is_empty());
        // The watch goes on when the input ends.
        while let Some(line) = read_line() {
            if let Err(error) = take(&device, &line) {
                let _ = failed.send(error);
                let _ = sender.try_send(Input::Changed);
            }
        }
    });

    let ended = print_all(&remote.device, inputs, &errors);
    remote.device.stop();
    ended
}

fn print_all(
    device: &Device,
    inputs: Receiver<Input>,
    errors: &Receiver<LineError>,
) -> anyhow::Result<()> {
    let (mut unheard, mut sessions) = (PendingHosts::all(device), [Vec::new(), Vec::new()]);
    // An error comes after the first queue, and before the outcome of any later line.
    let print_errors = |unheard: &PendingHosts| {
        while unheard.0.is_empty()
            && let Ok(LineError { id, reason }) = errors.try_recv()
        {
            output::json(&json!({ "event": "error", "id": id, "reason": reason }))?;
        }
        anyhow::Ok(())
    };
    for input in inputs {
        print_errors(&unheard)?;
        match input {
            Input::Event(event) => {
                print(device, &event)?;
                if unheard.hear(&event) {
                    check_not_revoked(device)?;
                    print_errors(&unheard)?;
                }
            }
            Input::Changed => {}
            Input::FellBehind => break,
        }
        let live = live_sessions(device);
        if live != sessions {
            output::json(&json!({ "event": "sessions", "sessions": live[0], "others": live[1] }))?;
            sessions = live;
        }
    }
    bail!("events came faster than they were read, and some were lost: run it again")
}

/// The hosts that have neither sent their queue nor failed.
struct PendingHosts(HashSet<String>);

impl PendingHosts {
    fn all(device: &Device) -> Self {
        Self(device.hosts().into_iter().map(|host| host.id).collect())
    }

    /// Whether the event says that a host has.
    fn hear(&mut self, event: &Event) -> bool {
        let (Event::Synced { host } | Event::Down { host, .. } | Event::Revoked { host }) = event
        else {
            return false;
        };
        self.0.remove(&host.to_string());
        true
    }
}

/// `None` at the end of the input.
fn read_line() -> Option<Vec<u8>> {
    let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
    if stdin.by_ref().take(limits::FRAME as u64).read_until(b'\n', &mut line).ok()? == 0 {
        return None;
    }
    if line.len() == limits::FRAME && !line.ends_with(b"\n") {
        stdin.skip_until(b'\n').ok()?;
    }
    Some(line)
}

fn take(device: &Device, line: &[u8]) -> Result<(), LineError> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let (id, done) = match serde_json::from_slice::<Line>(line) {
        Ok(line) => (line.id, act(device, line)),
        Err(_) if line.is_empty() => return Ok(()),
        Err(error) => (None, Err(error).context("cannot read the line")),
    };
    done.map_err(|error| LineError { id, reason: shorten(&format!("{error:#}"), 500) })
}

fn act(device: &Device, line: Line) -> anyhow::Result<()> {
    let (id, decision) = match (line.id, line.decision, line.message) {
        (Some(id), Some(decision), None) => (id, decision),
        (None, None, Some(text)) => return Ok(say(device, line.session.as_deref(), text)?),
        _ => bail!("a line has either `id` and `decision`, or `message`"),
    };
    let mut found = device.pending_with_id(id);
    found.retain(|it| line.host.is_none_or(|host| host == it.host));
    let pending = match &found[..] {
        [only] => only,
        [] => bail!("request {id} is not waiting"),
        _ => bail!("several hosts have a request {id}: add its `host`"),
    };
    let answers = match line.answers {
        Some(Answers::Texts(texts)) => approve::answers(&pending.request.questions(), texts),
        Some(Answers::Lists(lists)) => lists,
        None => Vec::new(),
    };
    let allow = |scope| approve::approval(&pending.request, scope, answers);
    let verdict = match (decision, line.scope) {
        (Decision::Allow, None | Some(Reach::Once)) => allow(Scope::Once),
        (Decision::Allow, Some(Reach::Exact)) => allow(Scope::Exact),
        (Decision::Allow, Some(Reach::Session)) => allow(Scope::Session),
        (Decision::Allow, Some(Reach::Always)) => Verdict::always(),
        (Decision::Deny, _) => Verdict::deny(line.reason.unwrap_or_default()),
    };
    Ok(device.answer(pending, verdict)?)
}

/// Those that take replies: the channels, and the others.
fn live_sessions(device: &Device) -> [Vec<Value>; 2] {
    let mut live = device.session_lines();
    live.retain(|it| it.takes_replies);
    // A change of state alone is no event.
    live.sort_by(|a, b| (&a.host, &a.id).cmp(&(&b.host, &b.id)));
    let entry = |it: SessionLine| json!({ "id": it.id, "agent": it.agent, "cwd": it.cwd, "host": it.host, "name": it.name });
    let (channels, others): (Vec<_>, _) = live.into_iter().partition(super::is_channel(device));
    [channels, others].map(|lines| lines.into_iter().map(entry).collect())
}

fn print(device: &Device, event: &Event) -> anyhow::Result<()> {
    output::json(&match event {
        Event::Request(pending @ Pending { host, request, .. }) => {
            let details = device.details(pending);
            let head = json!({
                "event": "request",
                "id": request.id,
                "alias": request.alias,
                "tool": request.tool,
                "kind": request.kind,
                "cwd": request.cwd,
                "reason": request.reason,
                "destructive": request.destructive,
                "lossy": request.lossy,
                "grants": request.grants,
                "loses": details.loses,
                "rule": details.rule,
                "host": host,
                "session": details.session,
                "session_name": details.session_name,
                "branch": details.branch,
                "task": details.task,
            });
            return output::json(&RequestLine { head, args: &request.args });
        }
        Event::Resolved { host, id, state, outcome, detail } => {
            let outcome = outcome.or((*state == CardState::Expired).then_some(Outcome::Expired));
            json!({
                "event": "resolved",
                "id": id,
                "outcome": outcome.map_or("unknown", Outcome::as_str),
                "detail": detail,
                "host": host,
            })
        }
        Event::Ran { host, id, detail } => {
            json!({ "event": "ran", "id": id, "detail": detail, "host": host })
        }
        Event::Ready { host, route } => {
            json!({ "event": "ready", "relayed": *route == Route::Relayed, "host": host })
        }
        Event::Synced { host } => json!({ "event": "synced", "host": host }),
        Event::Refused { host, refusal } => json!({
            "event": "refused",
            "id": refusal.id,
            "code": refusal.code,
            "reason": refusal.reason,
            "host": host,
        }),
        Event::Notice { host, notice } => json!({
            "event": "notice",
            "kind": notice.kind,
            "title": notice.title,
            "body": notice.body,
            "screen": notice.screen,
            "host": host,
        }),
        Event::Message { host, message } => json!({
            "event": "message",
            "session": message.session,
            "text": message.text,
            "host": host,
        }),
        Event::MessageStatus { host, id, session, state, detail, .. } => json!({
            "event": "message_status",
            "id": id,
            "session": session,
            "state": state,
            "detail": detail,
            "host": host,
        }),
        Event::Down { host, cause } => json!({ "event": "down", "cause": cause, "host": host }),
        Event::Revoked { host } => json!({ "event": "revoked", "host": host }),
        _ => return Ok(()),
    })
}
