//! Who may tell a session what to do next, and what they are told.

use sayso_control::agent::{Reply, Request};
use sayso_proto::frame::{Message, RefusalCode};
use sayso_proto::session::{Delivery, Instruction, SignedInstruction, WatchSessions};
use sayso_proto::{AnyFrame, Frame, Secret, Signer};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite;

use crate::link::wire::{Puppet, Wire};
use crate::support::{World, wait_until};

impl Wire {
    fn say(&mut self, frame: AnyFrame) {
        self.0.send(tungstenite::Message::text(frame.encode())).unwrap();
    }

    fn pick<T>(&mut self, pick: impl Fn(AnyFrame) -> Option<T>) -> T {
        let mut frames =
            std::iter::repeat_with(|| self.0.read().unwrap()).filter(|it| it.is_text());
        frames.find_map(|it| pick(AnyFrame::parse(it.to_text().unwrap()).unwrap()?)).unwrap()
    }

    fn nonce(&mut self) -> Secret {
        self.say(AnyFrame::WatchSessions(WatchSessions {}));
        self.pick(|it| if let AnyFrame::SessionList(list) = it { Some(list.nonce) } else { None })
    }

    fn status(&mut self, id: Secret) -> (Delivery, String) {
        self.pick(|frame| match frame {
            AnyFrame::MessageStatus(it) if it.id == id => Some((it.state, it.detail)),
            _ => None,
        })
    }

    fn instruct(&mut self, signed: &SignedInstruction) -> (Delivery, String) {
        self.say(AnyFrame::Instruction(signed.clone()));
        self.status(signed.instruction.id)
    }

    #[track_caller]
    fn is_refused(&mut self, signed: &SignedInstruction, words: &str) {
        let (state, detail) = self.instruct(signed);
        assert!(state == Delivery::Failed && detail.contains(words), "{state}: {detail}");
    }
}

fn instruction(nonce: Secret, session: &str, text: &str) -> Instruction {
    Instruction { id: Secret(rand::random()), nonce, session: session.into(), text: text.into() }
}

impl Puppet {
    fn signed(&self, instruction: Instruction) -> SignedInstruction {
        let signature = self.approval_key.sign(&instruction.statement(self.link.pin)).unwrap();
        SignedInstruction { instruction, signature }
    }
}

/// The audit lines of messages, each as "outcome/channel".
fn audited(world: &World) -> Vec<String> {
    let messages = world.audit().into_iter().filter(|line| line["tool"] == "message");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    messages.map(|it| format!("{}/{}", text(&it["outcome"]), text(&it["channel"]))).collect()
}

fn open_channel(world: &World, id: &str, is_unregistered: bool) -> sayso::control::AgentClient {
    let (mut channel, agent) = (world.agent(), "claude".into());
    let open =
        Request::OpenSession { id: id.into(), agent, cwd: None, is_unregistered, process: None };
    channel.send(&open).unwrap();
    channel.pending().unwrap();
    channel
}

#[test]
fn an_instruction_needs_the_approval_key_is_bound_to_its_session_and_works_once() {
    let world = World::new();
    let puppet = Puppet::paired(&world);
    world.run(&["away"]).ok();
    let [first, second] = ["one", "two"].map(|id| world.session("codex", id));
    [first, second].iter().for_each(|session| session.prompt("Work"));
    let mut wire = puppet.greet();
    let nonce = wire.nonce();
    let good = puppet.signed(instruction(nonce, "one", "Go on\nwith \"it\""));

    let signature = puppet.link_key.sign(&good.instruction.statement(puppet.link.pin)).unwrap();
    wire.is_refused(&SignedInstruction { signature, ..good.clone() }, "approval key");
    let moved = Instruction { session: "two".into(), ..good.instruction.clone() };
    wire.is_refused(&SignedInstruction { instruction: moved, ..good.clone() }, "approval key");
    wire.is_refused(&puppet.signed(instruction(nonce, "one", "a\x1b[201~")), "U+001B");
    wire.is_refused(&puppet.signed(instruction(nonce, "three", "a")), "no such session");

    assert_eq!(wire.instruct(&good).0, Delivery::Queued);
    wire.is_refused(&good, "taken before");
    let printed: Value = serde_json::from_str(&first.stop("Done").finish().ok()).unwrap();
    assert_eq!(printed, json!({ "decision": "block", "reason": "Go on\nwith \"it\"" }));
    assert_eq!(wire.status(good.instruction.id).0, Delivery::Sent);
    assert_eq!(first.listed()["task"], "Go on\nwith \"it\"");

    // A device that was away hears of it when it comes back.
    let mut wire = puppet.greet();
    wire.say(AnyFrame::WatchSessions(WatchSessions {}));
    assert_eq!(wire.status(good.instruction.id).0, Delivery::Sent);

    world.run(&["daemon", "stop"]).ok();
    world.run(&["daemon", "start"]).ok();
    let mut wire = puppet.greet();
    wire.nonce();
    wire.is_refused(&good, "before the host last started");
    let denied = "denied/policy";
    assert_eq!(audited(&world), [denied, denied, denied, denied, "allowed/device", denied, denied]);
    assert!(world.run(&["audit", "verify"]).ok().contains("Signatures: 1"));
}

#[test]
fn a_device_may_write_unsigned_only_to_a_channel_and_only_until_it_has_signed() {
    let world = World::new();
    let puppet = Puppet::paired(&world);
    world.run(&["away"]).ok();
    world.session("codex", "hooked").prompt("Work");
    let (mut channel, _deaf) =
        (open_channel(&world, "s1", false), open_channel(&world, "deaf", true));
    let unsigned = |session: &str| {
        let mut wire = puppet.greet();
        let (id, session) = (Secret(rand::random()), session.into());
        wire.send(&Frame::Message(Message { id, session, text: "Hello".into() }));
        wire
    };
    let hello = Reply::Message { device: "puppet".into(), text: "Hello".into() };

    let mut wire = unsigned("s1");
    assert_eq!(channel.expect().unwrap(), hello);
    let nonce = wire.nonce();
    for session in ["hooked", "deaf"] {
        wire.say(
            Frame::Message(Message { id: nonce, session: session.into(), text: "Hello".into() })
                .into(),
        );
        assert_eq!(
            wire.status(nonce),
            (Delivery::Failed, "that session has ended, or has no channel".into())
        );
    }
    assert_eq!(wire.instruct(&puppet.signed(instruction(nonce, "s1", "Hello"))).0, Delivery::Sent);
    assert_eq!(channel.expect().unwrap(), hello);

    world.run(&["daemon", "stop"]).ok();
    let _channel = open_channel(&world, "s1", false);
    unsigned("s1").refused(RefusalCode::NoSession, "must sign");
}

#[test]
fn a_browser_signs_with_its_passkey_or_is_refused() {
    let world = World::with_config("web.url = 'https://box.example'");
    let browser = world.pair_browser();
    let mut channel = open_channel(&world, "s1", false);
    let mut tab = browser.greet();
    tab.send(Frame::Message(Message {
        id: Secret([0; 16]),
        session: "s1".into(),
        text: "One".into(),
    }));
    tab.refused(RefusalCode::NoSession, "must sign");

    tab.send(AnyFrame::WatchSessions(WatchSessions {}));
    let nonce =
        tab.until(|it| if let AnyFrame::SessionList(list) = it { Some(list.nonce) } else { None });
    for (text, verified, expected) in
        [("Two", false, Delivery::Failed), ("Three", true, Delivery::Sent)]
    {
        let instruction = instruction(nonce, "s1", text);
        let statement = instruction.statement(browser.link.link.pin);
        let signature = browser.passkey.assert(&statement, |it| it.verified = verified);
        tab.send(AnyFrame::Instruction(SignedInstruction { instruction, signature }));
        let state = tab
            .until(|it| if let AnyFrame::MessageStatus(it) = it { Some(it.state) } else { None });
        assert_eq!(state, expected);
    }
    assert_eq!(
        channel.expect().unwrap(),
        Reply::Message { device: "Firefox".into(), text: "Three".into() }
    );
}

#[test]
fn send_counts_as_local_and_says_what_came_of_it() {
    let world = World::new();
    let phone = world.pair();
    let session = world.session("codex", "s1");
    world.run(&["away"]).ok();
    session.report("SessionStart", json!({ "session_title": "cart" }));
    let stop = session.stop("Done");
    wait_until("the hook to wait", || session.listed()["reply"] == "stop_hook");
    assert!(world.run(&["send", "cart", "--now"]).ok().contains("to cart is sent"));
    assert!(stop.finish().ok().contains("--now"));

    assert_eq!(world.json(&["send", "cart", "Later", "--json"])["state"], "queued");
    session.report("SessionEnd", json!({}));
    assert!(phone.notice("message_failed").body.contains("This session has ended."));
    assert!(world.run(&["send", "cart", "Again"]).failed(1).contains("has ended"));
    assert_eq!(
        audited(&world),
        ["allowed/local", "allowed/local", "cancelled/none", "denied/policy"]
    );

    world.session("claude", "s2").prompt("Work");
    assert!(world.run(&["send", "s2", "More"]).failed(1).contains("sayso harness run -- claude"));
    world.write_config("policy.consent = ['device']");
    let _channel = open_channel(&world, "s3", false);
    assert!(world.run(&["send", "s3", "More"]).failed(1).contains("leaves out `local`"));
}

#[test]
fn a_message_that_waits_is_dropped_with_its_device() {
    let world = World::new();
    let puppet = Puppet::paired(&world);
    world.run(&["away"]).ok();
    let session = world.session("codex", "s1");
    session.prompt("Work");
    let mut wire = puppet.greet();
    let signed = puppet.signed(instruction(wire.nonce(), "s1", "Wipe it"));
    assert_eq!(wire.instruct(&signed).0, Delivery::Queued);

    let device = puppet.link_key.public_key().pin().device_id().to_string();
    world.run(&["devices", "revoke", &device, "--yes"]).ok();
    world.run(&["back"]).ok();
    assert_eq!(session.stop("Done").finish().ok(), "");
    assert_eq!(audited(&world), ["allowed/device", "cancelled/none"]);
}
