use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sayso_control::{Call, EntryPoint};
use sayso_host::activity::Activity;

use super::*;
use crate::numbered;

const DAY: Duration = Duration::from_hours(24);

fn write(folder: &Path, tool: &str, time: SystemTime) {
    let call = Call::new(EntryPoint::Gate, "claude", tool, "{}".parse().unwrap()).into();
    let line = Lines::default().of_activity(Activity::Passed { time, call, asked: None });
    Log::new(folder.into(), 30 * DAY).append(&line).unwrap();
    let last = numbered::path(folder, *numbered::numbers(folder).unwrap().last().unwrap());
    File::open(last).unwrap().set_modified(time).unwrap();
}

fn tools(folder: &Path, start: SystemTime) -> Vec<String> {
    since(folder, start, |_| true).unwrap().into_iter().map(|(_, call)| call.tool).collect()
}

#[test]
fn what_is_too_old_or_past_the_cap_goes_first() {
    let (folder, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let folder = folder.path();
    for (tool, days) in [("a", 31), ("b", 20), ("c", 2), ("d", 0)] {
        write(folder, tool, now - days * DAY);
    }
    assert_eq!(tools(folder, UNIX_EPOCH), ["b", "c", "d"]);
    assert_eq!(tools(folder, now - 3 * DAY), ["c", "d"]);

    let numbers = numbered::numbers(folder).unwrap();
    numbered::append_to(&numbered::path(folder, numbers[1]))
        .unwrap()
        .set_len(log::MAX_SIZE)
        .unwrap();
    Log::new(folder.into(), 30 * DAY);
    assert_eq!(tools(folder, UNIX_EPOCH), ["d"]);
}

#[test]
fn a_torn_line_costs_no_other_and_a_newer_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, first) = (folder.path(), numbered::path(folder.path(), 1));
    write(folder, "a", SystemTime::now());
    let whole = fs::read_to_string(&first).unwrap();
    fs::write(&first, [&whole, &whole[..60]].concat()).unwrap();
    write(folder, "b", SystemTime::now());
    assert_eq!(tools(folder, UNIX_EPOCH), ["a", "b"]);

    fs::write(&first, "{\"version\":2}\n").unwrap();
    assert!(since(folder, UNIX_EPOCH, |_| true).unwrap_err().to_string().contains("newer sayso"));
}
