//! What the activity log keeps of a call's arguments: what was done, and no file's contents.

use sayso_policy::shell::patched_files;
use sayso_proto::{Args, Json, Kind, Question};

use crate::audit::mask;

const MAX_CHARS: usize = 300;
/// A key that has one of these in its name holds contents.
const CONTENTS: [&str; 12] = [
    "content", "text", "body", "data", "string", "new_", "old_", "edit", "patch", "diff", "lines",
    "repl",
];

pub(super) fn summary(kind: Kind, args: &Args) -> String {
    // Of these only the names are kept, and the rest can be large.
    let has_files = matches!(kind, Kind::Write | Kind::Edit | Kind::Patch);
    let masked = if has_files { None } else { mask::args(kind, args) };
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
    let is_masked = own.is_some() && !has_files;
    let mut text = own.unwrap_or_else(|| outline(json).to_string());
    if !is_masked {
        mask::prose(&mut text);
    }
    cap(&text)
}

/// Without the bodies of its here-documents. One that seems to have no end takes all the rest.
fn without_input(command: &str) -> String {
    let (mut kept, mut lines) = (Vec::new(), command.lines());
    while let Some(line) = lines.next() {
        let mut line = line.to_owned();
        for end in Vec::from_iter(delimiters(&line)) {
            if lines.clone().next().is_some() {
                lines.find(|it| it.trim_start_matches('\t') == end);
                line += " …";
            }
        }
        kept.push(line);
    }
    kept.join("\n")
}

fn delimiters(line: &str) -> impl Iterator<Item = String> {
    // `<<<` gives a word, and in arithmetic `<<` shifts.
    let after = line.split("<<").skip(1).filter(|it| !it.starts_with('<'));
    after.filter_map(|rest| {
        let rest = rest.trim_start_matches('-').trim_start();
        let (word, next) = rest
            .split_at(rest.find([' ', '\t', ';', '|', '&', '<', '>', ')']).unwrap_or(rest.len()));
        (!next.trim_start().starts_with("))")).then(|| word.replace(['\'', '"', '\\'], ""))
    })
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_here_document_loses_its_body_and_nothing_else() {
        for (command, kept) in [
            ("cat <<E > a\nx\nE\ngit push", "cat <<E > a …\ngit push"),
            (
                "git commit -m \"$(cat <<'EOF'\nx\nEOF\n)\" && git push",
                "git commit -m \"$(cat <<'EOF' …\n)\" && git push",
            ),
            ("f <<- A <<\\B\n\tx\n\tA\ny\nB\nls", "f <<- A <<\\B … …\nls"),
            ("cat <<'the end'\nx\nthe end\nls", "cat <<'the end' …"),
            ("echo $((1<<2))\nwc <<< a\nls", "echo $((1<<2))\nwc <<< a\nls"),
        ] {
            assert_eq!(without_input(command), kept);
        }
    }

    #[test]
    fn a_secret_is_masked_as_a_key_and_in_a_files_name() {
        let token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";
        let of = |kind, args| summary(kind, &Args::of(&args).unwrap());
        assert_eq!(of(Kind::Other, json!({ token: 1 })), r#"{"[masked]":1}"#);
        assert_eq!(of(Kind::Write, json!({ "file_path": format!("/a/{token}") })), "/a/[masked]");
    }
}
