//! A line of the sessions screen, for the watch view and the apps alike.

use std::time::Duration;

use serde::Serialize;

use super::{one_line, shorten, visible_lines};
use crate::session::{SessionState, SessionStatus, place};

const NAME_CHARS: usize = 100;
const LINE_CHARS: usize = 200;

/// All of its text is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionPreview {
    pub name: String,
    pub agent: String,
    /// Such as "shop (main)".
    pub place: Option<String>,
    /// Such as "working for 5m".
    pub status: String,
    /// For a list: the last message once it has stopped, and else the task.
    pub headline: Option<String>,
    pub task: Option<String>,
    pub last_message: Option<String>,
    pub takes_replies: bool,
    pub reply_note: String,
}

impl SessionPreview {
    /// `elapsed` is the time since the status came.
    pub fn of(session: &SessionStatus, elapsed: Duration) -> Self {
        let SessionStatus { state, task, last_message, .. } = session;
        let age = rough(Duration::from_millis(session.age_ms).saturating_add(elapsed));
        let has_stopped = matches!(state, SessionState::Idle | SessionState::Ended);
        let headline = last_message.as_ref().filter(|_| has_stopped).or(task.as_ref());
        let place = place(session.cwd.as_deref(), session.branch.as_deref());
        Self {
            name: shorten(&session.name, NAME_CHARS),
            agent: shorten(&session.agent, NAME_CHARS),
            place: place.map(|place| shorten(&place, LINE_CHARS)),
            status: match state {
                SessionState::Ended => format!("ended {age} ago"),
                state => format!("{state} for {age}"),
            },
            headline: headline.map(|text| one_line(text, LINE_CHARS)),
            task: task.as_deref().map(visible_lines),
            last_message: last_message.as_deref().map(visible_lines),
            takes_replies: session.reply.is_some(),
            reply_note: one_line(&session.reply_note, 2 * LINE_CHARS),
        }
    }

    /// Sorts a list: by who needs a person most, and then the latest first.
    pub fn rank(session: &SessionStatus, elapsed: Duration) -> (SessionState, Duration) {
        (session.state, Duration::from_millis(session.age_ms).saturating_add(elapsed))
    }
}

/// In its largest unit, such as "5m".
pub fn rough(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
