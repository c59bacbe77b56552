//! `sayso away` and `sayso back`.

use serde_json::json;

use crate::support::{Phone, PushService, World, wait_until};

#[test]
fn a_card_beside_a_dialog_rings_at_once() {
    let world = World::with_config("policy.notify_after = '1h'");
    let phone = world.pair();
    let _first = world.hook_in_tui(&world.bash_event("PermissionRequest", "make"));
    phone.next_request();
    assert!(phone.device.cards()[0].alert_in_ms > 0);
    world.run(&["away"]).ok();
    wait_until("the card to ring", || phone.device.cards()[0].alert_in_ms == 0);

    let _second = world.hook_in_tui(&world.bash_event("PermissionRequest", "make all"));
    phone.next_request();
    assert_eq!(phone.device.cards()[1].alert_in_ms, 0);
}

#[test]
fn a_session_that_finishes_wakes_a_closed_app_with_no_word_of_the_work() {
    let service = PushService::start();
    let world = World::with_config(&service.config());
    let folder = world.pair().folder.clone();
    wait_until("the device to go", || !world.client().status().unwrap().devices[0].connected);
    let session = world.session("claude", "s1");
    session.report("SessionStart", json!({ "session_title": "cart" }));
    session.stop("While you were here").finish().ok();

    world.run(&["away"]).ok();
    world.run(&["daemon", "stop"]).ok();
    session.stop("The cart is ported.").finish().ok();
    let wakeup = service.next().answer("200 OK");
    assert!(wakeup.contains("click: sayso://request\r\n") && !wakeup.contains("cart"), "{wakeup}");
    assert!(wakeup.ends_with("\r\n\r\nThere is news of a session."), "{wakeup}");

    session.report("Notification", json!({ "notification_type": "idle_prompt" }));
    session.report("Notification", json!({ "notification_type": "permission_prompt" }));
    let phone = Phone::open(folder);
    let notice = phone.notice("agent_idle");
    assert_eq!(
        [notice.title, notice.body],
        ["cart has finished", "In project\nThe cart is ported."]
    );
    assert_eq!(phone.notice("agent_idle").title, "cart is stuck at a prompt of its own");
}

#[test]
fn a_stop_hook_waits_only_while_away_and_across_a_crash_and_back_frees_it() {
    let world = World::new();
    let session = world.session("codex", "s1");
    assert_eq!(session.stop("One").finish().ok(), "");
    assert!(world.run(&["send", "s1", "More"]).failed(1).contains("turn on Away"));

    world.run(&["away"]).ok();
    let is_listening = || session.listed()["reply"] == "stop_hook";
    let stop = session.stop("Two");
    wait_until("the hook to wait", is_listening);
    world.run(&["activity"]).ok();
    world.kill_daemon();
    wait_until("the hook to come back", is_listening);
    world.run(&["back"]).ok();
    assert_eq!(stop.finish().ok(), "");
    assert_eq!((session.state(), is_listening()), (json!("idle"), false));
}

#[test]
fn a_stop_hook_gives_up_before_its_agent_does() {
    let world = World::new();
    world.run(&["away"]).ok();
    let event =
        world.session("gemini", "s1").event("AfterAgent", json!({ "prompt_response": "Done" }));
    assert_eq!(world.spawn(&["hook", "gemini", "--timeout", "4"]).feed(event).finish().ok(), "");
    assert_eq!(world.session("gemini", "s1").listed()["last_message"], "Done");
}
