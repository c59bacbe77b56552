//! The real Claude Code goes on with its conversation after a crash.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::claude::{sandboxed_world, supervise};
use super::messages::{FIRST, send, wait_until_done};
use super::{describe, kill_supervisor, once, showing};
use crate::support::{Claude, World, wait_for, wait_until};

/// The conversation that the supervisor has on record, once it is not `before`.
fn recorded(world: &World, before: &Value) -> Value {
    wait_for("a conversation on record", || {
        let record = fs::read(world.paths().state("harness").join("a.json")).ok()?;
        let id = serde_json::from_slice::<Value>(&record).ok()?["conversation"].take();
        (id.is_string() && id != *before).then_some(id)
    })
}

/// Claude Code writes its transcript a moment after the fact.
fn wait_for_transcript(world: &World, id: &Value, text: &str) {
    let name = format!("{}.jsonl", id.as_str().unwrap());
    wait_until("the transcript", || {
        let folders =
            world.home.join(".claude/projects").read_dir().into_iter().flatten().flatten();
        let mut texts = folders.filter_map(|it| fs::read_to_string(it.path().join(&name)).ok());
        texts.any(|it| it.contains(text))
    });
}

fn kill(world: &World) {
    let pid = describe(world, "a")["pid"].as_i64().unwrap();
    kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
}

#[test]
#[ignore = "needs claude"]
fn it_resumes_after_its_own_crash_and_the_supervisors_but_not_by_hand() {
    let world = sandboxed_world();
    let phone = world.pair();
    let claude = Claude::new(&world, json!([]));
    supervise(&world, &claude, &FIRST.replace("first", "first-prompt"));
    let id = recorded(&world, &Value::Null);
    wait_for_transcript(&world, &id, "MOCK_DONE");

    kill(&world);
    let notice = phone.notice("harness");
    assert_eq!(notice.title, "a has crashed, and is restarted");
    assert!(notice.body.contains(id.as_str().unwrap()), "{}", notice.body);
    let pid =
        once(&world, "a", |it| it["resumed"] == id && it["takes_messages"] == true)["pid"].take();
    wait_until_done(&world, "first-prompt");

    kill_supervisor(&world);
    // The session is listed as it was until the daemon has seen the old process go.
    wait_until("another supervisor", || {
        let it: Option<Value> =
            serde_json::from_str(&world.run(&["harness", "describe", "a", "--json"]).stdout).ok();
        it.is_some_and(|it| it["pid"] != pid && it["resumed"] == id && it["takes_messages"] == true)
    });
    wait_until("a reply to go", || send(&world, "second-prompt").code == 0);
    wait_until_done(&world, "second-prompt");
    let conversation = claude.last_conversation();
    assert_eq!(conversation.matches("first-prompt").count(), 1, "{conversation}");
    assert!(conversation.contains("second-prompt"));

    world.run(&["harness", "restart", "a"]).ok();
    recorded(&world, &id);
    assert_eq!(showing(&world, "a", "first-prompt")["resumed"], Value::Null);
}

#[test]
#[ignore = "needs claude"]
fn it_starts_afresh_and_says_so_when_the_conversation_is_gone() {
    let world = sandboxed_world();
    let phone = world.pair();
    let claude = Claude::new(&world, json!([]));
    supervise(&world, &claude, FIRST);
    let id = recorded(&world, &Value::Null);
    wait_for_transcript(&world, &id, "MOCK_DONE");

    let pid = describe(&world, "a")["pid"].as_i64().unwrap();
    crate::support::freeze(Pid::from_raw(pid as i32).unwrap());
    fs::remove_dir_all(world.home.join(".claude/projects")).unwrap();
    kill(&world);
    assert_eq!(phone.notice("harness").title, "a has crashed, and is restarted");
    let notice = phone.notice("harness");
    assert_eq!(notice.title, "a starts afresh");
    assert!(notice.body.contains("no longer has it"), "{}", notice.body);
    recorded(&world, &id);
    let it = showing(&world, "a", "MOCK_DONE");
    assert_eq!((&it["restarts"], &it["resumed"]), (&json!(2), &Value::Null));
}

#[test]
#[ignore = "needs claude"]
fn under_print_it_is_told_to_continue() {
    let world = sandboxed_world();
    let claude = Claude::new(&world, json!([{"name": "Bash", "input": {"command": "rm -rf old"}}]));
    world.put("old/notes");
    supervise(&world, &claude, "args = ['-p', 'first-prompt']");
    world.wait_for_pending(1);
    let id = recorded(&world, &Value::Null);
    wait_for_transcript(&world, &id, "rm -rf old");
    assert_eq!(describe(&world, "a")["takes_messages"], false);

    kill(&world);
    assert_eq!(once(&world, "a", |it| it["state"] == "exited")["resumed"], id);
    let conversation = claude.last_conversation();
    assert_eq!(conversation.matches("first-prompt").count(), 1, "{conversation}");
    assert!(conversation.contains("Continue where you left off"));
}
