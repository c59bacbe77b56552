//! Hooks in a JSON object that has a list of groups for each event. The text is spliced, so that
//! taking them out gives back the same bytes.
//!
//! A list or an object goes with its last hook, unless setup found it there empty. Setup marks that
//! by starting its first item one space after the bracket, and not on a new line.

use std::{ops::Range, sync::LazyLock};

use anyhow::{Context, ensure};
use jsonc_parser::ast::{Array, Object, Value as Node};
use jsonc_parser::common::Ranged;
use regex::Regex;
use serde::Serialize;
use serde_json::{Serializer, Value, json, ser::PrettyFormatter};

use super::{Format, HookGroups, entries::Hook};
use crate::agents::{Agent, json};

/// What setup starts from where there is no file.
pub(in crate::agents) const EMPTY: &str = "{\n}\n";

pub(super) struct Groups {
    pub text: String,
    /// The key that the events are under, unless they are at the top.
    key: Option<&'static str>,
}

/// Where a list or an object is in the text, and each of its items.
struct Container {
    start: usize,
    items: Vec<Range<usize>>,
}

impl Groups {
    pub fn parse(text: &str, layout: &HookGroups, agent: &Agent) -> anyhow::Result<Self> {
        let text = if text.is_empty() { EMPTY } else { text };
        json::parse(text, layout.reads_comments)
            .with_context(|| format!("{} cannot read it", agent.title))?;
        let key = (layout.format == Format::Nested).then_some("hooks");
        let has_lists = |all: &Object| {
            let is_list = |node: &Node| node.as_array().is_some();
            agent.events.iter().all(|(event, _)| has_at_most_one(all, event, is_list))
        };
        let fits = top(text).is_some_and(|top| match key {
            Some(key) => has_at_most_one(&top, key, |it| it.as_object().is_some_and(has_lists)),
            None => has_lists(&top),
        });
        let hooks = if key.is_some() { "one `hooks`, and in that " } else { "" };
        ensure!(fits, "it must be an object with {hooks}one list for each event");
        Ok(Self { text: text.to_owned(), key })
    }

    pub fn add(&mut self, Hook { event, matcher, entry }: Hook) -> anyhow::Result<()> {
        let group = match matcher {
            Some(matcher) => json!({ "matcher": matcher, "hooks": [entry] }),
            None => json!({ "hooks": [entry] }),
        };
        let top = top(&self.text).context("it is not an object")?;
        let all = self.events(&top);
        let (container, key, value) = match (all, all.and_then(|all| all.get_array(&event))) {
            (_, Some(groups)) => (Container::of_list(groups), None, group),
            (Some(all), None) => (Container::of_object(all), Some(event.as_str()), json!([group])),
            (None, None) => (Container::of_object(&top), self.key, json!({ &event: [group] })),
        };

        let text = &self.text;
        let step = text.lines().map(indentation).find(|it| !it.is_empty()).unwrap_or("  ");
        let line = text[..container.start].rsplit('\n').next().unwrap_or_default();
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let new_line = [line_end, indentation(line), step].concat();
        let mut item = key.map(|key| format!("{}: ", json!(key))).unwrap_or_default().into_bytes();
        let formatter = PrettyFormatter::with_indent(step.as_bytes());
        value.serialize(&mut Serializer::with_formatter(&mut item, formatter))?;
        let item = String::from_utf8(item)?.replace('\n', &new_line);
        let (at, before) = match container.items.last() {
            Some(last) => (last.end, format!(",{new_line}")),
            None if container.start == top.start() => (container.start + 1, new_line),
            None => (container.start + 1, " ".into()),
        };
        self.text.insert_str(at, &(before + &item));
        Ok(())
    }

    /// Removes the hooks that `is_own` picks, and whatever held nothing else.
    pub fn take(&mut self, is_own: impl Fn(&Hook) -> bool) -> Vec<Hook> {
        let mut found = Vec::new();
        while let Some((hook, containers)) = self.last(&is_own) {
            found.insert(0, hook);
            let stays =
                |(it, _): &&(Container, usize)| it.items.len() > 1 || it.is_marked(&self.text);
            let (container, at) = containers.iter().rfind(stays).unwrap_or(&containers[0]);
            container.remove(*at, &mut self.text);
        }
        found
    }

    /// With the containers that it is in from the top down, and its place in each.
    fn last(&self, is_own: impl Fn(&Hook) -> bool) -> Option<(Hook, Vec<(Container, usize)>)> {
        let top = top(&self.text)?;
        let all = self.events(&top)?;
        for (event_at, event) in all.properties.iter().enumerate().rev() {
            let Some(groups) = event.value.as_array() else { continue };
            for (group_at, group) in groups.elements.iter().enumerate().rev() {
                let Some(group) = group.as_object() else { continue };
                let Some(list) = group.get_array("hooks") else { continue };
                for (at, entry) in list.elements.iter().enumerate().rev() {
                    let hook = Hook {
                        event: event.name.as_str().to_owned(),
                        matcher: group.get_string("matcher").map(|it| it.value.to_string()),
                        entry: Value::from(entry.clone()),
                    };
                    if !is_own(&hook) {
                        continue;
                    }
                    let key_at =
                        top.properties.iter().position(|it| Some(it.name.as_str()) == self.key);
                    let mut containers =
                        Vec::from_iter(key_at.map(|at| (Container::of_object(&top), at)));
                    containers.push((Container::of_object(all), event_at));
                    containers.push((Container::of_list(groups), group_at));
                    containers
                        .extend((list.elements.len() > 1).then(|| (Container::of_list(list), at)));
                    return Some((hook, containers));
                }
            }
        }
        None
    }

    fn events<'a>(&self, top: &'a Object<'a>) -> Option<&'a Object<'a>> {
        self.key.map_or(Some(top), |key| top.get_object(key))
    }
}

impl Container {
    fn of_list(list: &Array) -> Self {
        Self { start: list.start(), items: list.elements.iter().map(span).collect() }
    }

    fn of_object(object: &Object) -> Self {
        Self { start: object.start(), items: object.properties.iter().map(span).collect() }
    }

    fn is_marked(&self, text: &str) -> bool {
        let first = self.items[0].clone();
        &text[self.start + 1..first.start] == " " && text[first].contains('\n')
    }

    /// With one comma, and the white space before it. Comments stay.
    fn remove(&self, at: usize, text: &mut String) {
        static COMMA: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:\s|//.*\n|/\*(?s:.*?)\*/)*?,").expect("a valid pattern")
        });
        let remove_comma = |text: &mut String, from: usize| {
            if let Some(end) = COMMA.find(&text[from..]).map(|it| from + it.end()) {
                text.remove(end - 1);
            }
        };
        let (item, previous) = (&self.items[at], self.items[..at].last());
        if previous.is_none() {
            remove_comma(text, item.end);
        }
        let gap = &text[previous.map_or(self.start, |it| it.end)..item.start];
        // A comment needs the end of its line.
        let needs_space = gap.contains("//") && !text[item.end..].starts_with(['\r', '\n']);
        let start = if needs_space { item.start } else { text[..item.start].trim_end().len() };
        text.replace_range(start..item.end, "");
        if let Some(previous) = previous {
            remove_comma(text, previous.end);
        }
    }
}

fn top(text: &str) -> Option<Object<'_>> {
    match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?.value? {
        Node::Object(top) => Some(top),
        _ => None,
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Of two equal keys, the agent would read the last and setup change the first.
fn has_at_most_one(object: &Object, key: &str, fits: impl Fn(&Node) -> bool) -> bool {
    let mut found = object.properties.iter().filter(|it| it.name.as_str() == key);
    found.next().is_none_or(|first| fits(&first.value)) && found.next().is_none()
}
