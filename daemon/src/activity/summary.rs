//! What the activity log keeps of a call's arguments: what was done, and no file's contents.

use sayso_policy::shell::patched_files;
use sayso_proto::{Args, Json, Kind, Question};

use crate::audit::mask;

const MAX_CHARS: usize = 300;
/// A key that has one of these in its name holds contents.
const CONTENTS: [&str; 10] =
    ["content", "text", "body", "data", "string", "new_", "old_", "edit", "patch", "diff"];

pub(super) fn summary(kind: Kind, args: &Args) -> String {
    let masked = mask::args(kind, args);
    let args = masked.as_ref().unwrap_or(args);
    let json = args.json();
    let own = match kind {
        Kind::Shell => json.text("command").map(without_input),
        Kind::Write | Kind::Edit => json.text("file_path").map(Into::into),
        Kind::Patch => json.text("command").map(|patch| {
            Vec::from_iter(patched_files(patch).map(|(file, _)| file).take(MAX_CHARS)).join(", ")
        }),
        Kind::Plan => json.text("plan").and_then(|plan| plan.trim().lines().next()).map(Into::into),
        Kind::Questions => Question::all(kind, args).into_iter().next().map(|it| it.question),
        Kind::Pairing | Kind::Other => None,
    };
    cap(&own.unwrap_or_else(|| outline(json).to_string()))
}

/// Up to the end of the line that starts its first here-document.
fn without_input(command: &str) -> String {
    match command.find("<<").and_then(|start| Some(start + command[start..].find('\n')?)) {
        Some(end) => format!("{} …", &command[..end]),
        None => command.into(),
    }
}

fn outline(value: Json) -> Json {
    let left_out = || Json::String("…".into());
    match value {
        Json::Object(fields) => {
            let field = |(key, value): (String, Json)| {
                let name = key.to_ascii_lowercase();
                let is_contents = CONTENTS.iter().any(|word| name.contains(word));
                (key, if is_contents { left_out() } else { outline(value) })
            };
            Json::Object(fields.into_iter().map(field).collect())
        }
        Json::Array(items) => Json::Array(items.into_iter().take(MAX_CHARS).map(outline).collect()),
        Json::String(text) if text.trim().contains('\n') => left_out(),
        short => short,
    }
}

pub(super) fn cap(text: &str) -> String {
    sayso_control::cap(text, MAX_CHARS)
}
