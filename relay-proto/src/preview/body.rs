//! Draws a call's arguments. Every argument appears: those that the kind's own view does not
//! show follow it as JSON.

use similar::{ChangeTag, TextDiff};

use super::DIFF_LINES;
use super::rows::{Row, RowStyle, Rows};
use crate::{Change, Details, Json, Kind, Request};

pub(super) fn rows(request: &Request, details: &Details) -> Vec<Row> {
    let mut rows = Rows::default();
    if !details.loses.is_empty() {
        rows.label("What would be lost");
    }
    for sentence in &details.loses {
        rows.lines(RowStyle::Prose, &sentence.replace('\n', "⟨LF⟩"));
    }
    let mut args = request.args.json();
    match (own_view(request, details, &args, &mut rows), &mut args) {
        (Some(shown), Json::Object(fields)) => {
            fields.retain(|(key, _)| !shown.contains(&key.as_str()));
            if !fields.is_empty() {
                rows.label("Other arguments");
            }
            for (key, value) in fields {
                json(&mut rows, 0, &format!("{}: ", quoted(key)), value, "");
            }
        }
        _ => {
            rows.label("Arguments");
            json(&mut rows, 0, "", &args, "");
        }
    }
    if let Some(task) = &details.task {
        rows.label("Your last prompt");
        rows.lines(RowStyle::Prose, task);
    }
    rows.0
}

/// Returns the keys that it drew, or `None`, with nothing drawn, if `args` lacks the kind's shape.
fn own_view(
    request: &Request,
    details: &Details,
    args: &Json,
    rows: &mut Rows,
) -> Option<&'static [&'static str]> {
    let file = |rows: &mut Rows, label: &str, path: &str| {
        rows.label(label);
        rows.lines(RowStyle::Code, &path.replace('\n', "⟨LF⟩"));
    };
    match request.kind {
        Kind::Shell => {
            let command = args.text("command")?;
            rows.label("Command");
            rows.marked(RowStyle::Code, command, &request.marks);
            let Some(description) = args.text("description") else { return Some(&["command"]) };
            rows.label("The agent's word for it, not checked");
            rows.lines(RowStyle::Prose, description);
            Some(&["command", "description"])
        }
        Kind::Write => {
            let (path, content) = (args.text("file_path")?, args.text("content")?);
            if let Some(changes) = &details.changes {
                file(rows, "Write over the file", path);
                rows.label(if changes.is_empty() {
                    "With the same lines"
                } else {
                    "With the change"
                });
                changed(rows, content, changes);
            } else if content.is_empty() {
                file(rows, "Write the file", path);
                rows.label("With no content");
            } else {
                file(rows, "Write the file", path);
                rows.label("With the content");
                rows.lines(RowStyle::Added, content);
            }
            Some(&["file_path", "content"])
        }
        Kind::Edit => {
            let path = args.text("file_path")?;
            let (old, new) = (args.text("old_string")?, args.text("new_string")?);
            file(rows, "Edit the file", path);
            rows.label("With the change");
            diff(rows, old, new);
            Some(&["file_path", "old_string", "new_string"])
        }
        Kind::Patch => {
            let patch = args.text("command")?;
            rows.label("Patch");
            for line in patch.split_inclusive('\n') {
                match line.split_at_checked(1) {
                    Some(("+", rest)) => rows.lines(RowStyle::Added, rest),
                    Some(("-", rest)) => rows.lines(RowStyle::Removed, rest),
                    Some((" ", rest)) => rows.lines(RowStyle::Code, rest),
                    _ => rows.lines(RowStyle::Code, line),
                }
            }
            Some(&["command"])
        }
        Kind::Plan => {
            let plan = args.text("plan")?;
            rows.label("Plan");
            rows.lines(RowStyle::Prose, plan);
            Some(&["plan"])
        }
        Kind::Questions => questions(request, args, rows),
        Kind::Pairing => {
            let (name, fingerprint) = (args.text("name")?, args.text("fingerprint")?);
            file(rows, "Let this device approve calls", name);
            file(rows, "If it shows the fingerprint", fingerprint);
            Some(&["name", "fingerprint"])
        }
        Kind::Other => None,
    }
}

fn questions(request: &Request, args: &Json, rows: &mut Rows) -> Option<&'static [&'static str]> {
    let questions = request.questions();
    if questions.is_empty() {
        return None;
    }
    for (number, question) in (1..).zip(&questions) {
        let choose = if question.multi_select { " (choose any)" } else { "" };
        rows.label(&format!("Question {number}{choose}"));
        rows.lines(RowStyle::Prose, &joined(&question.header, &question.question));
        for (number, option) in (1..).zip(&question.options) {
            let option = joined(&option.label, &option.description);
            rows.lines(RowStyle::Prose, &format!("  {number}. {option}"));
        }
    }
    let known = ["question", "header", "options", "multiSelect", "label", "description"];
    Some(if has_only(args.field("questions")?, &known) { &["questions"] } else { &[] })
}

fn joined(first: &str, second: &str) -> String {
    let separator = if first.is_empty() || second.is_empty() { "" } else { ": " };
    format!("{first}{separator}{second}")
}

fn has_only(value: &Json, keys: &[&str]) -> bool {
    match value {
        Json::Object(fields) => {
            fields.iter().all(|(key, value)| keys.contains(&key.as_str()) && has_only(value, keys))
        }
        Json::Array(items) => items.iter().all(|item| has_only(item, keys)),
        Json::String(_) | Json::Literal(_) => true,
    }
}

/// Draws every line of `content` once, whatever `changes` says.
fn changed(rows: &mut Rows, content: &str, changes: &[Change]) {
    let mut lines = content.split_terminator('\n');
    let mut drawn = 0usize;
    for Change { at, added, removed, left_out } in changes {
        let same = lines.by_ref().take(at.saturating_sub(drawn));
        same.for_each(|line| rows.lines(RowStyle::Code, line));
        removed.iter().for_each(|line| rows.lines(RowStyle::Removed, line));
        if *left_out > 0 {
            rows.label(&format!("Removed here, and not shown: {left_out} line(s)"));
        }
        lines.by_ref().take(*added).for_each(|line| rows.lines(RowStyle::Added, line));
        drawn = drawn.max(*at).saturating_add(*added);
    }
    lines.for_each(|line| rows.lines(RowStyle::Code, line));
}

fn diff(rows: &mut Rows, old: &str, new: &str) {
    let old_lines: Vec<_> = old.split_terminator('\n').collect();
    let new_lines: Vec<_> = new.split_terminator('\n').collect();
    if old_lines.len() + new_lines.len() > DIFF_LINES {
        old_lines.iter().for_each(|line| rows.lines(RowStyle::Removed, line));
        new_lines.iter().for_each(|line| rows.lines(RowStyle::Added, line));
    } else {
        for change in TextDiff::from_slices(&old_lines, &new_lines).iter_all_changes() {
            let style = match change.tag() {
                ChangeTag::Equal => RowStyle::Code,
                ChangeTag::Delete => RowStyle::Removed,
                ChangeTag::Insert => RowStyle::Added,
            };
            rows.lines(style, change.value());
        }
    }
    match (old.ends_with('\n'), new.ends_with('\n')) {
        (true, false) if !new.is_empty() => rows.label("The line break at the end is removed"),
        (false, true) if !old.is_empty() => rows.label("A line break is added at the end"),
        _ => {}
    }
}

/// Indented JSON, except that a string of several lines is drawn as those lines.
fn json(rows: &mut Rows, depth: usize, key: &str, value: &Json, comma: &str) {
    let line = |rows: &mut Rows, text: &str| {
        rows.lines(RowStyle::Code, &format!("{}{text}", "  ".repeat(depth)));
    };
    let (brackets, children): (_, Vec<_>) = match value {
        Json::Object(fields) if !fields.is_empty() => {
            let keyed = fields.iter().map(|(key, value)| (format!("{}: ", quoted(key)), value));
            (["{", "}"], keyed.collect())
        }
        Json::Array(items) if !items.is_empty() => {
            (["[", "]"], items.iter().map(|item| (String::new(), item)).collect())
        }
        Json::String(text) if text.contains('\n') => {
            line(rows, &format!("{key}\"\"\""));
            text.split('\n').for_each(|text| line(rows, &format!("┆ {text}")));
            return line(rows, &format!("\"\"\"{comma}"));
        }
        _ => return line(rows, &format!("{key}{value}{comma}")),
    };
    line(rows, &format!("{key}{}", brackets[0]));
    for (index, (key, child)) in children.iter().enumerate() {
        json(rows, depth + 1, key, child, if index + 1 < children.len() { "," } else { "" });
    }
    line(rows, &format!("{}{comma}", brackets[1]));
}

fn quoted(text: &str) -> String {
    Json::String(text.to_owned()).to_string()
}
