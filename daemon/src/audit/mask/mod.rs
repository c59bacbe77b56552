//! Keeps recognisable secrets out of the log, and out of what others than the approver are shown.
//!
//! A mask hides the secret and never the command. Where text could be either, it stays. `forms`
//! says where a secret starts, and `extent` how far it reaches.

mod extent;
mod forms;
mod quotes;
#[cfg(test)]
mod tests;

use std::ops::Range;

use sayso_proto::{Args, Json, Kind, Request};

use self::extent::Text;
pub use self::forms::names_a_secret;
use super::Entry;

const MASK: &str = "[masked]";
/// No longer than any secret, for arguments that [`MASK`] would push past their limit.
const SHORT_MASK: &str = "*";
/// The keys of a shell line.
const SHELL_KEYS: [&str; 3] = ["command", "cmd", "script"];
/// The other keys that say what a call does, even inside an object with a secret's name.
const ACTION_KEYS: [&str; 8] =
    ["args", "argv", "run", "exec", "action", "sql", "query", "statement"];

pub(super) fn entry(entry: &mut Entry) {
    if let Some(masked) = args(entry.kind, &entry.args) {
        (entry.args, entry.masked) = (masked, true);
    }
    prose(&mut entry.reason);
    if let Some(proof) = &mut entry.signature {
        proof.request_head.take_if(|_| entry.masked);
        let verdict = &mut proof.verdict.verdict;
        for said in verdict.answers.iter_mut().flatten().chain([&mut verdict.reason]) {
            proof.masked |= prose(said);
        }
    }
}

/// As [`Request::summary`]. It masks first, because a secret that is cut may not be recognised.
pub fn summary(request: &Request) -> String {
    let Some(args) = args(request.kind, &request.args) else { return request.summary() };
    let mut marks = Vec::new();
    if let Some(first) = request.marks.iter().min_by_key(|mark| mark.start)
        && let Some(line) = request.args.json().text("command")
    {
        let secrets = Text::new(line, true).secrets();
        let moved = |at: usize| {
            let before = secrets.iter().take_while(|secret| secret.start < at);
            before
                .fold(at, |moved, secret| moved + MASK.len() - (secret.end.min(at) - secret.start))
        };
        marks.push(moved(first.start)..moved(first.end));
    }
    Request { args, marks, ..request.clone() }.summary()
}

/// `None` if there is nothing to mask.
pub fn args(kind: Kind, args: &Args) -> Option<Args> {
    for mask in [MASK, SHORT_MASK] {
        let mut json = args.json();
        if !(Masker { kind, mask }).json(&mut json, Field::default()) {
            return None;
        }
        if let Ok(masked) = Args::of(&json) {
            return Some(masked);
        }
    }
    unreachable!("short masks make nothing longer")
}

pub fn is_in_command(line: &str) -> bool {
    !Text::new(line, true).secrets().is_empty()
}

/// Whether anything was masked.
pub fn prose(text: &mut String) -> bool {
    let secrets = Text::new(text, false).secrets();
    replace(text, &secrets, MASK)
}

/// What the keys above a JSON value say of it.
#[derive(Clone, Copy, Default)]
struct Field {
    secret: bool,
    shell: bool,
}

struct Masker {
    kind: Kind,
    mask: &'static str,
}

impl Masker {
    /// Whether anything was masked.
    fn json(&self, value: &mut Json, field: Field) -> bool {
        match value {
            Json::Object(fields) => fields.iter_mut().fold(false, |any, (key, value)| {
                let shell = SHELL_KEYS.contains(&key.as_str()) && self.kind != Kind::Patch;
                let acts = shell || ACTION_KEYS.contains(&key.as_str());
                let secret = !acts && (field.secret || forms::names_a_secret(key));
                any | self.json(value, Field { secret, shell })
            }),
            Json::Array(items) => {
                items.iter_mut().fold(false, |any, item| any | self.json(item, field))
            }
            Json::String(own) => {
                let text = Text::new(own, field.shell);
                let secrets = if field.secret { text.as_one_secret() } else { text.secrets() };
                replace(own, &secrets, self.mask)
            }
            Json::Literal(own) if !field.secret || ["true", "false", "null"].contains(&&**own) => {
                false
            }
            Json::Literal(_) => {
                *value = match self.mask {
                    SHORT_MASK => Json::Literal("0".into()),
                    mask => Json::String(mask.into()),
                };
                true
            }
        }
    }
}

/// Whether there were any `secrets`, which are in order and apart.
fn replace(text: &mut String, secrets: &[Range<usize>], mask: &str) -> bool {
    if secrets.is_empty() {
        return false;
    }
    let (mut masked, mut done) = (String::new(), 0);
    for secret in secrets {
        masked.extend([&text[done..secret.start], mask]);
        done = secret.end;
    }
    *text = masked + &text[done..];
    true
}
