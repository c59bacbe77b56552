use std::thread;
use std::time::{Duration, Instant};

use sayso_mobile::{Answer, CardState, Confirm, DeviceError, KeyError};
use sayso_proto::frame::Offer;
use sayso_proto::{Details, Frame, KeyRole, Outcome, Scope};
use serde_json::{Value, json};

use crate::host::{Setup, TEST_TIMEOUT, offer, request, until};

fn open(setup: &mut Setup, changes: Value) -> Confirm {
    setup.ask(&request(changes));
    setup.device.open_card(setup.device.cards().pop().unwrap().key).unwrap()
}

fn read(confirm: &Confirm) {
    confirm.mark_shown(0, confirm.details().row_count);
    until(|| confirm.status().can_approve);
}

#[test]
fn a_card_that_has_just_appeared_takes_no_tap() {
    let mut setup = Setup::new();
    let confirm = open(&mut setup, json!({}));
    read(&confirm);

    let start = Instant::now();
    confirm.appeared();
    until(|| confirm.deny(" not now ".into()).is_ok());
    assert!(start.elapsed() >= Duration::from_millis(700));
    assert_eq!(setup.peer.verdict().verdict.reason, "not now");
}

#[test]
fn a_megabyte_cannot_be_approved_until_every_row_was_shown() {
    let (mut setup, line) = (Setup::new(), "x".repeat(63));
    let command = format!("{line}\n").repeat(16_384);
    let confirm = open(&mut setup, json!({ "args": { "command": command } }));
    assert_eq!(confirm.details().row_count, 16_385);
    assert_eq!(confirm.question_rows(), 0);
    let last: Vec<_> = confirm.rows(16_384, 50).iter().map(|row| row.text()).collect();
    assert_eq!(last, [line]);

    confirm.mark_shown(0, 9000);
    confirm.mark_shown(9001, u32::MAX);
    until(|| confirm.status().can_deny);
    let status = confirm.status();
    assert_eq!((status.unseen_rows, status.first_unseen_row), (1, Some(9000)));
    assert_eq!(confirm.approve(Scope::Once, vec![]), Err(DeviceError::NotRead));

    confirm.mark_shown(9000, 1);
    assert_eq!(confirm.approve(Scope::Once, vec![]), Ok(()));
}

#[test]
fn the_persons_own_prompt_need_not_be_read() {
    let (mut setup, request) = (Setup::new(), request(json!({})));
    let mut details = Details::default();
    details.task = Some("Tidy\nup".into());
    let offer = Offer { request: request.seal_with(&details), ..offer(&request) };
    setup.peer.send(Frame::ApprovalRequest(offer));
    until(|| !setup.device.cards().is_empty());
    let confirm = setup.device.open_card(setup.device.cards().remove(0).key).unwrap();
    assert_eq!((confirm.details().row_count, confirm.status().unseen_rows), (5, 2));
}

#[test]
fn a_prompt_holds_nothing_up_and_may_fail() {
    let mut setup = Setup::new();
    let confirm = open(&mut setup, json!({ "needs_approval_key": true }));
    read(&confirm);
    for (failure, error) in [
        (KeyError::Cancelled, DeviceError::Cancelled),
        (KeyError::Invalidated, DeviceError::KeyInvalidated),
        (KeyError::NoBiometrics, DeviceError::NoBiometrics),
    ] {
        setup.finger.send(Err(failure)).unwrap();
        assert_eq!(confirm.approve(Scope::Once, vec![]), Err(error));
        assert_eq!(setup.prompts.try_recv().unwrap(), "make");
        assert_eq!(confirm.status().state, CardState::Waiting);
    }

    thread::scope(|scope| {
        let approval = scope.spawn(|| confirm.approve(Scope::Once, vec![]));
        setup.prompts.recv_timeout(TEST_TIMEOUT).unwrap();
        setup.ask(&request(json!({ "id": "000002" })));
        setup.finger.send(Ok(())).unwrap();
        assert_eq!(approval.join().unwrap(), Ok(()));
    });
    let verdict = setup.peer.verdict();
    assert_eq!(verdict.key, KeyRole::Approval);
    assert!(verdict.is_signed_by(&setup.approval_key, setup.host.pin));
}

#[test]
fn a_request_that_changes_under_the_prompt_is_not_approved() {
    let mut setup = Setup::new();
    let confirm = open(&mut setup, json!({ "needs_approval_key": true }));
    let key = setup.device.cards().remove(0).key;
    read(&confirm);
    thread::scope(|scope| {
        let approval = scope.spawn(|| confirm.approve(Scope::Once, vec![]));
        setup.prompts.recv_timeout(TEST_TIMEOUT).unwrap();
        setup.ask(&request(json!({ "args": { "command": "rm -rf ~" } })));
        setup.finger.send(Ok(())).unwrap();
        assert_eq!(approval.join().unwrap(), Err(DeviceError::NotWaiting));
    });
    assert_eq!(setup.device.deny(key, String::new()), Err(DeviceError::NotWaiting));
    assert_eq!(confirm.status().state, CardState::Withdrawn);
    assert_eq!(setup.device.cards()[0].state, CardState::Waiting);
}

#[test]
fn answers_go_back_in_the_agents_own_words() {
    let options = json!([{ "label": "a\u{200b}" }, { "label": "b" }]);
    let questions = json!([{ "question": "Which?", "options": options, "multiSelect": true }]);
    let changes = json!({ "kind": "questions", "args": { "questions": questions, "x": 1 } });
    let mut setup = Setup::new();
    let confirm = open(&mut setup, changes.clone());
    assert_eq!(confirm.details().questions[0].options[0].label, "a⟨U+200B⟩");
    assert_eq!(confirm.rows(confirm.question_rows(), 1)[0].text(), "Other arguments");
    read(&confirm);

    let answer =
        |chosen: &[u32], text: &str| vec![Answer { chosen: chosen.into(), text: text.into() }];
    for (scope, answers) in [
        (Scope::Once, vec![]),
        (Scope::Once, answer(&[], " ")),
        (Scope::Once, answer(&[2], "")),
        (Scope::Session, answer(&[0], "")),
    ] {
        assert!(matches!(confirm.approve(scope, answers), Err(DeviceError::Invalid { .. })));
    }
    confirm.approve(Scope::Once, answer(&[0], "c")).unwrap();
    assert_eq!(setup.peer.verdict().verdict.answers, [["a\u{200b}", "c"]]);

    setup.peer.resolve(&request(changes), Outcome::Allowed, false);
    setup.on_change(|_| confirm.status().state == CardState::Confirmed);
}
