//! The watch view as lines, for a pipe or a log.

use std::collections::HashSet;
use std::sync::mpsc::Receiver;

use sayso_proto::preview::{Preview, visible, visible_lines};

use super::{Input, Item, Update};
use crate::cli::output;
use crate::control::clock;

pub fn run(inputs: Receiver<Input>, hint: fn(&Item) -> String) -> anyhow::Result<()> {
    let (mut printed, mut status) = (HashSet::new(), String::new());
    for input in inputs {
        let Input::Update(update) = input else { continue };
        match update {
            Update::Card(item) if printed.insert(item.digest) => {
                let left = output::span(item.expires_at.saturating_sub(clock::mono_ms()));
                let (id, preview) =
                    (item.request.id, Preview::with_details(&item.request, &item.details));
                let from = item.details.asker(&item.request);
                let from = from.map(|asker| format!(" from {asker}")).unwrap_or_default();
                output::line(format_args!("\nRequest {id}{from}, {left} left: {preview}"))?;
                output::line(hint(&item))?;
            }
            Update::Card(_) | Update::Sessions(_) | Update::Activity(..) => {}
            Update::Gone(digest) => drop(printed.remove(&digest)),
            Update::Header(header) => {
                let paused = if header.paused_until.is_some() { " · paused" } else { "" };
                let mut text = format!("Watching {}{paused}", visible(&header.title));
                text.extend(header.problems.iter().map(|it| format!("\nProblem: {}", visible(it))));
                if text != status {
                    output::line(&text)?;
                    status = text;
                }
            }
            Update::Note(note) => output::line(visible_lines(&note).replace('\n', "\n│ "))?,
            Update::Failed(error) => return Err(error),
        }
    }
    Ok(())
}
