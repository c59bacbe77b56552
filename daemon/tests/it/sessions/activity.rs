//! `sayso activity`, and the same filters on `sayso audit`.

use std::fs;

use serde_json::{Value, json};

use super::TOKEN;
use crate::support::{Running, World, wait_until};

fn lines(world: &World, args: &[&str]) -> Vec<Value> {
    let printed = world.run(&[args, &["--json"]].concat()).ok();
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn stored(world: &World) -> String {
    let files = fs::read_dir(world.paths().activity_dir()).into_iter().flatten();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn every_call_is_there_once_with_how_it_ended() {
    let rules = "[[policy.rules]]\nshell = 'make'\noutcome = 'allow'\n[[policy.rules]]\nshell = 'deploy'\noutcome = 'deny'";
    let world = World::with_config(rules);
    let session = world.session("claude", "s1");
    for line in ["ls", "ls", "make", "deploy"] {
        session.shell("PreToolUse", line).finish().ok();
    }
    session.shell("PostToolUse", "ls").finish().ok();
    session.shell("PreToolUse", "touch a").finish().ok();
    let prompt = session.shell("PermissionRequest", "touch a");
    world.run(&["approve", &world.wait_for_pending(1)[0].request.id.to_string()]).ok();
    prompt.finish().ok();
    session.shell("PostToolUse", "touch a").finish().ok();
    drop((session.shell("PreToolUse", "dropdb shop"), world.wait_for_pending(1)));
    world.wait_for_pending(0);

    let fields = |it: &Value| json!([it["summary"], it["outcome"], it["channel"], it["ran"]]);
    let expected = json!([
        ["ls", "deferred", null, false],
        ["ls", "deferred", null, true],
        ["make", "allowed", "policy", false],
        ["deploy", "denied", "policy", false],
        ["touch a", "allowed", "local", true],
        ["dropdb shop", "cancelled", "none", false],
    ]);
    assert_eq!(Value::from_iter(lines(&world, &["activity"]).iter().map(fields)), expected);
    assert!(
        world
            .run(&["activity"])
            .ok()
            .contains("project  allowed by local, ran  claude/Bash  touch a")
    );
    assert_eq!(world.audit().len(), 4);
}

#[test]
fn it_holds_no_secret_and_no_contents_of_a_file() {
    let world = World::new();
    let calls = [
        (
            "claude",
            "Bash",
            json!({ "command": format!("gh api -H 'Authorization: Bearer {TOKEN}' x") }),
        ),
        ("claude", "Bash", json!({ "command": "cat > new <<END\nPRIVATE\nEND" })),
        ("claude", "Write", json!({ "file_path": "new", "content": "PRIVATE" })),
        (
            "claude",
            "NotebookEdit",
            json!({ "notebook_path": "new.ipynb", "new_source": "PRIVATE" }),
        ),
        (
            "claude",
            "mcp__fs__write",
            json!({ "path": "new", "content": "PRIVATE", "v": "a\nPRIVATE" }),
        ),
        (
            "codex",
            "apply_patch",
            json!({ "command": "*** Begin Patch\n*** Add File: new\n+PRIVATE\n*** End Patch" }),
        ),
    ];
    for (agent, tool, input) in calls {
        let fields = json!({ "tool_name": tool, "tool_input": input });
        world.session(agent, agent).hook("PreToolUse", fields).finish().ok();
    }
    let summaries =
        Value::from_iter(lines(&world, &["activity"]).iter().map(|it| it["summary"].clone()));
    let expected = json!([
        "gh api -H 'Authorization: [masked]' x",
        "cat > new <<END …",
        "new",
        r#"{"notebook_path":"new.ipynb","new_source":"…"}"#,
        r#"{"path":"new","content":"…","v":"…"}"#,
        "new",
    ]);
    assert_eq!(summaries, expected);
    assert!(!stored(&world).contains("PRIVATE") && !stored(&world).contains(TOKEN));
}

#[test]
fn both_logs_are_narrowed_by_the_same_flags_and_show_local_times() {
    let world = World::with_config("policy.default = 'allow'");
    let other = world.root.join("project-two");
    fs::create_dir(&other).unwrap();
    let [first, second] = ["one", "two"].map(|id| world.session("claude", id));
    first.report("SessionStart", json!({ "session_title": "cart" }));
    first.shell("PreToolUse", "ls").finish().ok();
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "pwd" }, "cwd": other });
    second.hook("PreToolUse", call).finish().ok();

    let label = sayso_proto::session::label("claude", "two");
    for command in ["activity", "audit"] {
        let sessions = |flags: &[&str]| {
            let lines = lines(&world, &[&[command], flags].concat());
            Value::from_iter(lines.iter().map(|it| it["session"].clone()))
        };
        assert_eq!(sessions(&["--since", "1h"]), json!(["one", "two"]));
        assert_eq!(sessions(&["--since", "1000years"]), json!(["one", "two"]));
        assert_eq!(sessions(&["--since", "0s"]), json!([]));
        assert_eq!(sessions(&["--session", "cart"]), json!(["one"]));
        assert_eq!(sessions(&["--session", &label]), json!(["two"]));
        assert_eq!(sessions(&["--session", "tw"]), json!(["two"]));
        assert_eq!(sessions(&["--project", "."]), json!(["one"]));
        assert_eq!(sessions(&["--project", "../project-two/"]), json!(["two"]));

        let time = lines(&world, &[command])[1]["time"].as_str().unwrap().to_owned();
        let hour = (time[11..13].parse::<u8>().unwrap() + 9) % 24;
        let table = Running::spawn(world.sayso(&[command]).env("TZ", "JST-9")).finish().ok();
        assert!(
            table.contains(&format!(" {hour:02}{}", &time[13..19]))
                && table.contains("project-two"),
            "{table}"
        );
    }
}

#[test]
fn a_log_that_cannot_be_written_blocks_nothing_and_zero_turns_it_off() {
    let world = World::new();
    fs::write(world.paths().activity_dir(), "in the way").unwrap();
    assert_eq!(world.gate("ls").finish().decision(), "defer");
    let is_reported = || world.run(&["doctor"]).stdout.contains("activity is not recorded");
    wait_until("the problem", is_reported);
    fs::remove_file(world.paths().activity_dir()).unwrap();
    world.gate("pwd").finish().ok();
    assert_eq!(lines(&world, &["activity"]).len(), 1);
    wait_until("the problem to go", || !is_reported());

    world.write_config("activity.keep = '0s'");
    world.client().status().unwrap();
    world.gate("id").finish().ok();
    assert!(world.run(&["activity"]).ok().contains("`activity.keep` is \"0s\""));
    assert_eq!(stored(&world), "");
}
