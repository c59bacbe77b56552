//! Hooks as a TOML list named `hooks`. The text is spliced, so that taking them out gives back the
//! same bytes.

use std::ops::Range;

use anyhow::{Context, bail};
use serde_json::Value;
use toml_edit::{Document, Item, TableLike};

use super::entries::Hook;
use crate::agents::servers::Syntax;

/// The text without the hooks that `is_own` picks, and those hooks.
pub(super) fn take(
    text: &str,
    is_own: impl Fn(&Hook) -> bool,
) -> anyhow::Result<(String, Vec<Hook>)> {
    let values = Syntax::Toml.parse(text)?;
    let document = Document::parse(text)?;
    let spans: Option<Vec<_>> = match document.get("hooks") {
        None => Some(Vec::new()),
        Some(Item::ArrayOfTables(tables)) => {
            tables.iter().map(|table| table_span(text, table.span()?, table)).collect()
        }
        Some(Item::Value(toml_edit::Value::Array(items))) => {
            items.iter().map(|item| Some(item_span(text, item.span()?))).collect()
        }
        Some(_) => bail!("its `hooks` is not a list"),
    };
    let entries = values["hooks"].as_array().into_iter().flatten();
    let hooks = Vec::from_iter(entries.map(hook).zip(spans.context("its hooks cannot be found")?));
    let (mut rest, mut found) = (text.to_owned(), Vec::new());
    for (hook, span) in hooks.into_iter().rev().filter(|(hook, _)| is_own(hook)) {
        rest.replace_range(span, "");
        found.insert(0, hook);
    }
    Ok((rest, found))
}

pub(super) fn add(text: &str, hooks: &[Hook]) -> anyhow::Result<String> {
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let document = Document::parse(text)?;
    let (at, added) = match document.get("hooks").and_then(Item::as_array).and_then(|it| it.span())
    {
        Some(list) => {
            let item = |hook| format!("{end}  {{ {} }},", fields(hook).join(", "));
            (list.start + 1, String::from_iter(hooks.iter().map(item)))
        }
        None => {
            let table = |hook| format!("{end}{end}[[hooks]]{end}{}", fields(hook).join(end));
            (without_line_end(text).len(), String::from_iter(hooks.iter().map(table)))
        }
    };
    if text.is_empty() {
        return Ok(format!("{}\n", added.trim_start()));
    }
    Ok([&text[..at], &added, &text[at..]].concat())
}

fn hook(value: &Value) -> Hook {
    let mut entry = value.as_object().cloned().unwrap_or_default();
    let mut take = |key| Some(entry.remove(key)?.as_str()?.to_owned());
    let (event, matcher) = (take("event").unwrap_or_default(), take("matcher"));
    entry.insert("type".into(), "command".into());
    Hook { event, matcher, entry: entry.into() }
}

/// Any field but these keeps the agent from reading its hooks.
fn fields(Hook { event, matcher, entry }: &Hook) -> Vec<String> {
    let texts = [
        ("event", Some(event.as_str())),
        ("matcher", matcher.as_deref()),
        ("command", entry["command"].as_str()),
    ];
    let texts = texts.into_iter().filter_map(|(key, it)| Some((key, toml_edit::Value::from(it?))));
    let timeout = entry["timeout"].as_i64().map(|it| ("timeout", it.into()));
    texts.chain(timeout).map(|(key, value)| format!("{key} = {value}")).collect()
}

/// From the two line ends before its header to the end of its last value.
fn table_span(text: &str, header: Range<usize>, table: &dyn TableLike) -> Option<Range<usize>> {
    let end = table.iter().filter_map(|(_, item)| item.span()).map(|it| it.end).max();
    let before = without_line_end(without_line_end(text.get(..header.start)?));
    Some(before.len()..end.unwrap_or(header.end))
}

/// With its comma, and with its indentation if it follows the opening bracket or another item.
fn item_span(text: &str, item: Range<usize>) -> Range<usize> {
    let before = text[..item.start].trim_end();
    let is_comment = before.lines().last().is_some_and(|line| line.contains('#'));
    let comma = text[item.end..].trim_start().strip_prefix(',');
    let start = if is_comment { item.start } else { before.len() };
    start..comma.map_or(item.end, |rest| text.len() - rest.len())
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}
