use sayso_mobile::{DeviceError, KeyError, MessageState, software};
use sayso_proto::frame::{Message, Notice, Refusal, RefusalCode, Session, Sessions};
use sayso_proto::{AnyFrame, Frame, Outcome, Secret};
use serde_json::json;

use crate::host::{Setup, request};

fn notice(id: u8) -> Frame {
    let (kind, title, body) = ("harness".into(), id.to_string(), "a\x1b[2J\nb".into());
    Frame::Notice(Notice { id: Secret([id; 16]), kind, title, body, screen: None })
}

#[test]
fn a_denial_that_came_too_late_is_corrected_and_kept() {
    let (mut setup, request) = (Setup::new(), request(json!({})));
    setup.ask(&request);
    setup.device.deny(setup.device.cards().remove(0).key, String::new()).unwrap();
    setup.peer.verdict();
    setup.peer.resolve(&request, Outcome::Denied, false);
    setup.peer.resolve(&request, Outcome::Denied, true);
    setup.on_change(|device| device.history().iter().any(|entry| entry.ran));

    setup.device.stop();
    let history = software::open(setup.folder.path()).unwrap().history();
    let history: Vec<_> = history.iter().map(|it| (it.outcome, it.decided_here, it.ran)).collect();
    assert_eq!(history, [(Some(Outcome::Denied), true, true)]);
}

#[test]
fn notices_are_bounded_and_shown_once() {
    let mut setup = Setup::new();
    (0..250).chain([249, 250]).for_each(|id| setup.peer.send(notice(id)));
    setup.on_change(|device| device.notices().iter().any(|notice| notice.title == "250"));
    setup.device.mark_notices_read();

    let notices = setup.device.notices();
    let titles: Vec<u8> = notices.iter().map(|notice| notice.title.parse().unwrap()).collect();
    assert_eq!(titles, Vec::from_iter((51..=250).rev()));
    assert_eq!((&*notices[0].body, notices[0].unread), ("a⟨ESC⟩[2J\nb", false));
}

#[test]
fn messages_go_both_ways_and_a_refused_one_says_so() {
    let mut setup = Setup::new();
    let (host, session) = (setup.host.pin.to_string(), String::from("s1"));
    let sessions = vec![Session { id: session.clone(), agent: "claude".into(), cwd: None }];
    setup.peer.send(Frame::Sessions(Sessions { sessions }));
    let from_agent =
        Message { id: Secret([1; 16]), session: session.clone(), text: "Done.".into() };
    setup.peer.send(Frame::Message(from_agent));
    setup.on_change(|device| device.sessions().iter().any(|it| it.live && it.unread == 1));
    setup.device.mark_messages_read(host.clone(), session.clone());

    let send = |text: &str| setup.device.send_message(host.clone(), session.clone(), text.into());
    assert!(matches!(send(" "), Err(DeviceError::Invalid { .. })));
    for text in ["Thanks", "Still there?"] {
        send(text).unwrap();
        let echoed = setup.peer.receive();
        assert!(matches!(&echoed, Frame::Message(message) if message.text == text));
        setup.peer.send(echoed);
    }
    setup.peer.send(Frame::Refused(Refusal::new(RefusalCode::NoSession, "it has gone")));

    let expected = [MessageState::Read, MessageState::Sent, MessageState::Refused];
    setup.on_change(|device| {
        device.messages(host.clone(), session.clone()).iter().map(|it| it.state).eq(expected)
    });
}

#[test]
fn a_reply_needs_the_approval_key_and_then_no_message_goes_unsigned() {
    let mut setup = Setup::new();
    let list = json!({
        "type": "session_list", "away": false, "nonce": Secret([9; 16]),
        "sessions": [{
            "id": "s1", "agent": "claude", "name": "fix-login", "state": "idle", "since": 0,
            "age_ms": 0, "reply": "channel", "reply_note": "",
        }],
    });
    setup.peer.send_text(&list.to_string());
    setup.on_change(|device| !device.listed_sessions().is_empty());
    let (device, host) = (&setup.device, setup.host.pin.to_string());
    let unsigned = || device.send_message(host.clone(), "s1".into(), "unsigned".into());
    let reply = || device.reply(host.clone(), "s1".into(), "go\r\non".into());

    setup.finger.send(Err(KeyError::Cancelled)).unwrap();
    assert_eq!(reply(), Err(DeviceError::Cancelled));
    assert!(setup.prompts.recv().unwrap().starts_with("Tell fix-login: go"));
    unsigned().unwrap();
    assert!(matches!(setup.peer.receive(), Frame::Message(it) if it.text == "unsigned"));

    setup.finger.send(Ok(())).unwrap();
    let id = reply().unwrap();
    let AnyFrame::Instruction(signed) = setup.peer.receive_any() else { panic!() };
    let instruction = signed.instruction;
    assert_eq!((instruction.id.to_string(), &*instruction.text), (id, "go\non"));
    assert!(setup.approval_key.verifies(&instruction.statement(setup.host.pin), &signed.signature));
    assert!(unsigned().unwrap_err().to_string().contains("only signed messages"));
}
