use rustix::process::Signal;
use sayso_proto::{Outcome, Scope, Verdict};
use serde_json::{Value, json};

use crate::support::{World, fixture, wait_until};

#[test]
fn a_denial_and_its_reason_reach_the_agent() {
    let world = World::new();
    let phone = world.pair();
    let hook = world.hook(&world.bash_event("PermissionRequest", "touch a"));
    assert!(!phone.deny_next("use \"b\"").request.needs_approval_key);
    let decision = json!({ "behavior": "deny", "message": "sayso blocked this call: denied on phone: use \"b\"" });
    assert_eq!(
        serde_json::from_str::<Value>(&hook.finish().ok()).unwrap(),
        json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } })
    );
}

#[test]
fn an_answer_in_the_terminal_withdraws_the_card() {
    let world = World::new();
    let phone = world.pair();
    for cue in ["PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"] {
        let hook = world.hook_in_tui(&world.bash_event("PermissionRequest", "touch a"));
        let id = phone.next_request().request.id;
        world.hook(&world.bash_event("PostToolUse", "touch other")).finish().ok();
        assert_eq!(world.pending().len(), 1);
        assert_eq!(world.hook(&world.bash_event(cue, "touch a")).finish().decision(), "defer");
        let expected =
            if cue == "SessionEnd" { Outcome::Cancelled } else { Outcome::AnsweredElsewhere };
        assert_eq!(
            (phone.resolved(id), hook.finish().decision()),
            (Some(expected), "defer".into())
        );
    }
    assert_eq!(world.audit().iter().filter(|line| line["observed"] == false).count(), 3);
}

#[test]
fn a_no_in_the_terminal_is_a_signal_to_the_hook() {
    let world = World::new();
    let phone = world.pair();
    let hook = world.hook_in_tui(&world.bash_event("PermissionRequest", "touch a"));
    let id = phone.next_request().request.id;
    hook.signal(Signal::TERM);
    assert_eq!(phone.resolved(id), Some(Outcome::AnsweredElsewhere));
}

#[test]
fn a_denial_that_came_too_late_is_owned_up_to() {
    let world = World::new();
    let phone = world.pair();
    let _hook = world.hook_in_tui(&world.bash_event("PermissionRequest", "touch a"));
    phone.deny_next("");
    world.hook(&world.bash_event("PostToolUse", "touch a")).finish().ok();
    assert_eq!(world.decisions(), ["denied/device", "answered_elsewhere/local"]);
    assert_eq!(world.audit().last().unwrap()["ran"], true);
    wait_until("the device to know", || phone.device.history().iter().any(|entry| entry.ran));
    phone.wait_for("word that it ran", |it| {
        matches!(it, sayso_mobile::Event::Ran { .. }).then_some(())
    });
    world.run(&["audit", "verify"]).ok();
}

#[test]
fn questions_and_plans_are_answered_on_the_device() {
    let world = World::new();
    let phone = world.pair();
    let questions = json!([
        { "question": "Which?", "options": [{ "label": "A" }, { "label": "B" }], "multiSelect": true },
        { "question": "Why?", "options": [] },
    ]);
    let hook = world.hook(&world.event(
        "PermissionRequest",
        "AskUserQuestion",
        json!({ "questions": questions }),
    ));
    let pending = phone.next_request();
    assert!(world.run(&["approve", &pending.request.id.to_string()]).failed(1).contains("answer"));
    let answers = vec![vec!["A".into(), "B".into()], vec!["my own words".into()]];
    phone.answer(&pending, Verdict { answers, ..Verdict::allow(Scope::Once) });
    let input = |stdout: String| {
        serde_json::from_str::<Value>(&stdout).unwrap()["hookSpecificOutput"]["decision"]["updatedInput"].take()
    };
    let answers = json!({ "Which?": "A, B", "Why?": "my own words" });
    assert_eq!(input(hook.finish().ok()), json!({ "questions": questions, "answers": answers }));

    let hook =
        world.hook(&world.event("PermissionRequest", "ExitPlanMode", json!({ "plan": "1. go" })));
    phone.allow_next();
    assert_eq!(input(hook.finish().ok()), json!({ "plan": "1. go" }));
}

#[test]
fn the_devices_hear_of_an_idle_agent_only_if_asked() {
    let world = World::new();
    let phone = world.pair();
    world.hook(&world.bash_event("Stop", "")).finish().ok();
    world.write_config("policy.notify_idle = true");
    phone.notice("policy_changed");
    let idle = json!({ "hook_event_name": "Notification", "session_id": "s", "notification_type": "idle_prompt" });
    world.hook(&idle).finish().ok();
    let name = sayso_proto::session::label("claude", "s");
    assert_eq!(phone.notice("agent_idle").title, format!("{name} is waiting for you"));
}

#[test]
fn every_recorded_event_is_understood() {
    let world = World::with_config("policy.default = 'deny'");
    for line in
        std::fs::read_to_string(fixture("claude-code/wire/hook_stdin.jsonl")).unwrap().lines()
    {
        let event: Value = serde_json::from_str(line).unwrap();
        let asks = ["PreToolUse", "PermissionRequest"]
            .contains(&event["hook_event_name"].as_str().unwrap());
        let output = world.spawn(&["hook", "claude"]).feed(format!("\u{feff}{line}\r\n")).finish();
        assert_eq!(
            (output.decision().as_str(), output.stderr.as_str()),
            (if asks { "deny" } else { "defer" }, "")
        );
    }
}
