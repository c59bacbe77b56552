//! What following sessions costs: a hook's time, a read of the activity log, and memory.

use std::fs::File;
use std::time::{Duration, SystemTime};

use sayso::activity::{Lines, Log};
use sayso_control::{Call, EntryPoint};
use sayso_host::activity::Activity;
use sayso_proto::{Args, Kind};
use serde_json::json;

use crate::hook::pipe;
use crate::measure::{against, in_turns, memory, report};
use crate::support::World;

pub fn run() {
    recording();
    reading();
    many();
}

fn recording() {
    for (default, what) in [("defer", "deferred"), ("allow", "allowed")] {
        let worlds = ["30d", "0s"].map(|keep| {
            World::with_config(&format!("policy.default = '{default}'\nactivity.keep = '{keep}'"))
        });
        let [mut on, mut off] = worlds.each_ref().map(|world| {
            let input = world.bash_event("PreToolUse", "cargo test").to_string();
            let mut hook = world.sayso(&["hook", "claude"]);
            move || drop(pipe(&mut hook, &input))
        });
        let [on, off] = in_turns(1000, [&mut on, &mut off]);
        report(
            &format!("a hook call that is {what} and recorded"),
            &against(on, "unrecorded", off),
            "ratio 1.1",
        );
    }
}

fn reading() {
    let fill = |world: &World, count, time| {
        let (mut log, lines) =
            (Log::new(world.paths().activity_dir(), Duration::MAX), Lines::default());
        let call = Call::new(
            EntryPoint::Gate,
            "claude",
            "Bash",
            Args::of(&json!({ "command": "ls" })).unwrap(),
        );
        let call = Call { kind: Kind::Shell, ..call }.into();
        let line = lines.of_activity(Activity::Passed { time, call, asked: None });
        (0..count).for_each(|_| log.append(&line).unwrap());
    };
    let (long, short, yesterday) =
        (World::new(), World::new(), SystemTime::now() - Duration::from_hours(24));
    fill(&long, 1_000_000, yesterday);
    let mut kept = 0;
    for file in long.paths().activity_dir().read_dir().unwrap().map(|it| it.unwrap().path()) {
        kept += std::fs::read_to_string(&file).unwrap().lines().count();
        File::open(file).unwrap().set_modified(yesterday).unwrap();
    }
    let [mut long, mut short] = [&long, &short].map(|world| {
        fill(world, 100, SystemTime::now());
        let mut command = world.sayso(&["activity", "--since", "1h", "--json"]);
        move || assert_eq!(pipe(&mut command, "").lines().count(), 100)
    });
    let [long, short] = in_turns(200, [&mut long, &mut short]);
    report(
        &format!("the last hour, after {kept} older lines"),
        &against(long, "after none", short),
        "ratio 1",
    );
}

/// Each with a task and a last message of the greatest length.
fn many() {
    let world = World::new();
    let _phone = world.pair();
    let (mut hook, text) = (world.sayso(&["hook", "claude"]), "Some words. ".repeat(1000));
    for number in 0..200 {
        for name in ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"] {
            let mut event = world.bash_event(name, "cargo test");
            event["session_id"] = format!("{number:036}").into();
            (event["prompt"], event["last_assistant_message"]) = (json!(text), json!(text));
            pipe(&mut hook, &event.to_string());
        }
    }
    let count = world.json(&["sessions", "--json"]).as_array().unwrap().len();
    let size = memory(world.daemon_pid().unwrap());
    report(
        &format!("the daemon with {count} sessions and a device"),
        &format!("{size:.1} MB"),
        "25 MB",
    );
}
