//! Reading the activity log: one record for each call, oldest first.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::Context;
use sayso_control::EntryPoint;
use sayso_control::time::{millis, timestamp};
use sayso_proto::{Outcome, session::ActivityLine};

use super::line::VERSION;
use super::{Ending, Line, Record};
use crate::config::{Home, files};
use crate::numbered;

/// A file's time can be a little behind that of its last line.
const SLACK: Duration = Duration::from_secs(2);
const SCREEN_CALLS: usize = 50;
/// A screen asks again every few seconds, so it must cost little.
const SCREEN_FILES: usize = 8;

/// Each with its time.
type Calls = Vec<(String, Record)>;

/// It opens no file that was last written before `start`.
pub fn since(
    folder: &Path,
    start: SystemTime,
    wanted: impl Fn(&Record) -> bool,
) -> anyhow::Result<Calls> {
    let is_recent = |path: &PathBuf| {
        !fs::metadata(path).and_then(|it| it.modified()).is_ok_and(|time| time + SLACK < start)
    };
    let recent = Vec::from_iter(newest_first(folder)?.take_while(is_recent));
    let (mut calls, start) = (Folded::default(), timestamp(start));
    for path in recent.iter().rev() {
        lines(path, &start, &wanted)?.into_iter().for_each(|line| calls.add(line));
    }
    Ok(calls.all)
}

/// The last `count` calls, from no more than the last `files` files.
pub fn latest(
    folder: &Path,
    count: usize,
    files: usize,
    wanted: impl Fn(&Record) -> bool,
) -> anyhow::Result<Calls> {
    let (mut read, mut found) = (Vec::new(), 0);
    for path in newest_first(folder)?.take(files) {
        let lines = lines(&path, "", &wanted)?;
        found += lines.iter().filter(|line| line.call.is_some()).count();
        read.push(lines);
        // A call has at most a line for each entry point, and a correction.
        if found >= count.saturating_mul(5) {
            break;
        }
    }
    let mut calls = Folded::default();
    read.into_iter().rev().flatten().for_each(|line| calls.add(line));
    Ok(calls.all.split_off(calls.all.len().saturating_sub(count)))
}

/// For a session's screen.
pub fn recent(home: &Home, session: &str) -> Vec<ActivityLine> {
    let is_own = |it: &Record| it.session.as_deref() == Some(session);
    let calls =
        latest(&home.activity_dir(), SCREEN_CALLS, SCREEN_FILES, is_own).unwrap_or_default();
    let line = |(time, call): (String, Record)| {
        let age = humantime::parse_rfc3339(&time).ok().and_then(|it| it.elapsed().ok());
        let (age_ms, ending) = (millis(age.unwrap_or_default()), call.ending());
        ActivityLine { age_ms, tool: call.tool, summary: call.summary, ending }
    };
    calls.into_iter().map(line).collect()
}

fn newest_first(folder: &Path) -> anyhow::Result<impl Iterator<Item = PathBuf>> {
    Ok(numbered::numbers(folder)?.into_iter().rev().map(move |it| numbered::path(folder, it)))
}

/// Those from the time `start` on. One that a crash or a full disk tore is left out.
fn lines(path: &Path, start: &str, wanted: impl Fn(&Record) -> bool) -> anyhow::Result<Vec<Line>> {
    let bytes = match fs::read(path) {
        // It has just grown too old.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let head = format!(r#"{{"version":{VERSION},"time":""#);
    let mut lines = Vec::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        match line.strip_prefix(&head) {
            Some(rest) if rest < start => {}
            Some(_) => {
                let line = serde_json::from_str::<Line>(line).ok();
                lines.extend(line.filter(|line| line.call.as_ref().is_none_or(&wanted)));
            }
            None => {
                let line: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
                files::check_version(path, line["version"].as_u64().unwrap_or(0) as u32, VERSION)?;
            }
        }
    }
    Ok(lines)
}

#[derive(Default)]
struct Folded {
    all: Calls,
    /// The places of the calls with each key.
    places: HashMap<u64, Vec<usize>>,
}

impl Folded {
    fn add(&mut self, Line { time, key, call, .. }: Line) {
        let places = self.places.entry(key).or_default();
        // Equal calls can be under way at once, but not many.
        let mut recent = places.iter().rev().take(16).copied();
        let is_open = |it: &Record| {
            use Outcome::{Cancelled, Denied, Expired};
            !it.ran && !matches!(it.outcome, Ending::Decided(Denied | Expired | Cancelled))
        };
        let Some(call) = call else {
            let open = recent.find(|at| self.all[*at].1.ran || is_open(&self.all[*at].1));
            return open.into_iter().for_each(|at| self.all[at].1.ran = true);
        };
        let is_same = |earlier: &Record| {
            let goes_on =
                earlier.entry_point < call.entry_point && call.entry_point != EntryPoint::Ask;
            (goes_on && is_open(earlier)) || (call.id.is_some() && earlier.id == call.id)
        };
        match recent.find(|at| is_same(&self.all[*at].1)) {
            Some(at) => {
                let earlier = &mut self.all[at].1;
                *earlier = Record { ran: earlier.ran || call.ran, ..call };
            }
            None => {
                places.push(self.all.len());
                self.all.push((time, call));
            }
        }
    }
}
