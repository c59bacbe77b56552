//! Agents' sessions as a host tells of them, and the signed instructions that a device sends them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::verdict::{field, words};
use crate::{Digest, Pin, Secret, Signature, limits};

const DOMAIN: &[u8] = b"sayso instruction v1\0";

words!(
    /// In the order in which they need a person.
    #[derive(PartialOrd, Ord)]
    SessionState {
        /// A call of its waits for an answer, or it shows a prompt of its own.
        Waiting = "waiting",
        /// It has finished its turn, or has not been given one.
        Idle = "idle",
        Working = "working",
        Ended = "ended",
    }
);

/// How a reply reaches a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReplyWay {
    Channel,
    /// The supervisor pastes it.
    Terminal,
    StopHook,
    #[serde(other)]
    Other,
}

/// Its text is masked and capped, and not yet safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionStatus {
    pub id: String,
    pub agent: String,
    pub name: String,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    pub state: SessionState,
    /// Unix milliseconds by the host's clock. A device counts from `age_ms` instead.
    pub since: u64,
    /// How long it has been in that state.
    pub age_ms: u64,
    /// The person's last prompt.
    pub task: Option<String>,
    /// What the agent said at the end of its last turn.
    pub last_message: Option<String>,
    pub reply: Option<ReplyWay>,
    /// When a reply would arrive, or else how to get a way for one.
    pub reply_note: String,
}

/// Device to host, after its hello. The host answers with the [`MessageStatus`] of this device's
/// recent messages, then a [`SessionList`], and then sends each change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchSessions {}

/// Host to device: the sessions that were last heard from. It replaces the list before it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionList {
    pub away: bool,
    /// What an [`Instruction`] must carry. A host never takes an earlier one again.
    pub nonce: Secret,
    pub sessions: Vec<SessionStatus>,
}

/// Device to host. The host confirms it with a [`SessionList`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetAway {
    pub away: bool,
}

/// Device to host: the notice has arrived, so nobody need be woken for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoticeReceived {
    pub id: Secret,
}

/// Device to host, which answers with an [`Activity`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GetActivity {
    pub session: String,
}

/// Host to device: a session's latest calls, oldest first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub session: String,
    pub calls: Vec<ActivityLine>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActivityLine {
    pub age_ms: u64,
    pub tool: String,
    pub summary: String,
    /// How it ended, in a few words.
    pub ending: String,
}

/// What a person tells a session to do next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    /// Random. A host takes each once.
    pub id: Secret,
    /// From the last [`SessionList`].
    pub nonce: Secret,
    pub session: String,
    pub text: String,
}

impl Instruction {
    /// The bytes to sign with the approval key.
    pub fn statement(&self, host: Pin) -> Vec<u8> {
        let mut out = DOMAIN.to_vec();
        let (session, text) = (self.session.as_bytes(), self.text.as_bytes());
        for bytes in [&host.0[..], &self.nonce.0, &self.id.0, session, text] {
            field(&mut out, bytes);
        }
        out
    }
}

/// Device to host, which answers with a [`MessageStatus`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedInstruction {
    #[serde(flatten)]
    pub instruction: Instruction,
    /// From a passkey, a whole [`crate::passkey::Assertion`].
    pub signature: Signature,
}

words!(Delivery {
    /// The host has it, and the session is not ready for it. Another status follows.
    Queued = "queued",
    Sent = "sent",
    Failed = "failed",
});

/// Host to device: what became of one of its messages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageStatus {
    pub id: Secret,
    pub state: Delivery,
    /// What it waits for, which way it went, or why it failed.
    pub detail: String,
}

/// Why `text` cannot be sent to a session, if it cannot.
pub fn check_text(text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err("the message is empty".into());
    }
    if text.len() > limits::TEXT {
        return Err(format!("the message is past the limit of {} KiB", limits::TEXT >> 10));
    }
    match text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
        Some(c) => Err(format!("the message has the control character U+{:04X}", u32::from(c))),
        None => Ok(()),
    }
}

/// The name of a session that has no other. Some agents' ids all start alike, so it is from a hash.
pub fn label(agent: &str, id: &str) -> String {
    format!("{agent}-{:.4}", Digest::of(id.as_bytes()))
}

/// Such as "shop (main)". It is not yet safe to print.
pub fn place(cwd: Option<&str>, branch: Option<&str>) -> Option<String> {
    let project =
        cwd.map(|cwd| Path::new(cwd).file_name().and_then(|it| it.to_str()).unwrap_or(cwd))?;
    Some(branch.map_or(project.into(), |branch| format!("{project} ({branch})")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_covers_every_field() {
        let (id, nonce, host) = (Secret([1; 16]), Secret([2; 16]), Pin([3; 32]));
        let first = Instruction { id, nonce, session: "ab".into(), text: "c".into() };
        let others = [
            Instruction { id: nonce, ..first.clone() },
            Instruction { nonce: id, ..first.clone() },
            Instruction { text: "d".into(), ..first.clone() },
            Instruction { session: "a".into(), text: "bc".into(), ..first.clone() },
        ];
        assert!(others.iter().all(|other| other.statement(host) != first.statement(host)));
        assert_ne!(first.statement(Pin([4; 32])), first.statement(host));
    }

    #[test]
    fn only_text_can_be_sent() {
        assert_eq!(check_text("two\n\tlines, 日本"), Ok(()));
        for (text, code) in [("a\rb", "000D"), ("\x1b[201~", "001B"), ("\u{9b}a", "009B")] {
            assert_eq!(
                check_text(text),
                Err(format!("the message has the control character U+{code}"))
            );
        }
        assert_eq!(check_text(" \n"), Err("the message is empty".into()));
    }
}
