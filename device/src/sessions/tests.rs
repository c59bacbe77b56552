use std::time::Duration;

use sayso_proto::frame::{Message, Notice, Refusal, RefusalCode, Session, Sessions};
use sayso_proto::session::*;
use sayso_proto::{AnyFrame, Frame, Secret, Signature};

use crate::stored::JOURNAL;
use crate::tests::{PIN, Shell, list};
use crate::*;

fn session(id: &str, state: SessionState, age_ms: u64) -> SessionStatus {
    SessionStatus {
        id: id.into(),
        agent: "codex".into(),
        name: format!("name-{id}"),
        cwd: Some("/src/shop".into()),
        branch: Some("main".into()),
        state,
        since: 0,
        age_ms,
        task: Some("fix\x1b[2J it".into()),
        last_message: None,
        reply: (state != SessionState::Ended).then_some(ReplyWay::StopHook),
        reply_note: "A note.".into(),
    }
}

fn one_idle() -> AnyFrame {
    list(vec![session("a", SessionState::Idle, 0)])
}

fn status(id: &str, state: Delivery, detail: &str) -> AnyFrame {
    AnyFrame::MessageStatus(MessageStatus { id: id.parse().unwrap(), state, detail: detail.into() })
}

impl Shell {
    fn with_session() -> (Self, SocketId) {
        let mut shell = Self::paired();
        let socket = shell.connect();
        shell.frame(socket, one_idle());
        (shell, socket)
    }

    fn reply(&mut self, text: &str) -> String {
        let (id, signing) = self.core.reply(&PIN.to_string(), "a", text, self.now).unwrap();
        self.core.send_signed(signing.unwrap(), Signature(vec![]), self.now).unwrap();
        id
    }

    fn details(&self) -> SessionDetails {
        self.core.session_details(&PIN.to_string(), "a", self.now).unwrap()
    }

    fn statuses(&self) -> Vec<String> {
        self.details().conversation.into_iter().filter_map(|it| it.status).collect()
    }

    fn lose_link(&mut self, socket: SocketId) {
        self.socket(socket, SocketEvent::Failed(Failure::Closed));
        self.wait();
    }

    /// As a page does before each save.
    fn save_and_merge(&mut self, stored: &mut Option<Vec<u8>>) {
        self.core.load(Some(&self.hosts_file), stored.as_deref(), self.now).unwrap();
        let journal = self.core.take_unsaved().into_iter().find(|(name, _)| *name == JOURNAL);
        *stored = journal.map(|(_, bytes)| bytes).or(stored.take());
    }
}

#[test]
fn the_list_is_ordered_by_need_and_ages_from_when_each_status_came() {
    let (mut shell, socket) = Shell::with_session();
    let message = Message { id: Secret([1; 16]), session: "old".into(), text: "Bye".into() };
    shell.frame(socket, Frame::Message(message));
    shell.now.mono += Duration::from_secs(5);
    for (id, state) in [("b", SessionState::Ended), ("c", SessionState::Waiting)] {
        shell.frame(socket, AnyFrame::SessionChanged(session(id, state, 60_000).into()));
    }
    let lines = shell.core.session_lines(shell.now);
    assert_eq!(
        Vec::from_iter(lines.iter().map(|it| (&*it.id, &*it.status, it.unread, it.takes_replies))),
        [
            ("c", "waiting for 1m", 0, true),
            ("a", "idle for 5s", 0, true),
            ("b", "ended 1m ago", 0, false),
            ("old", "ended", 1, false),
        ]
    );
    assert_eq!(lines[0].headline.as_deref(), Some("fix⟨ESC⟩[2J it"));
    let refused = shell.core.reply(&PIN.to_string(), "b", "hello", shell.now).unwrap_err();
    assert_eq!(refused.to_string(), "A note.");

    shell.lose_link(socket);
    let SessionLine { state, status, takes_replies, .. } = shell.details().line;
    assert_eq!((state, &*status, takes_replies), (None, "last seen idle", false));
}

#[test]
fn a_message_that_the_host_does_not_repeat_has_failed_and_a_stored_copy_undoes_nothing() {
    let ((mut shell, socket), mut stored) = (Shell::with_session(), None);
    let [first, second, _] = ["one", "two", "three"].map(|text| shell.reply(text));
    shell.frame(socket, status(&first, Delivery::Queued, "soon"));
    shell.frame(socket, status(&second, Delivery::Queued, "soon"));
    assert_eq!(shell.statuses(), ["Queued: soon", "Queued: soon", "Sending"]);
    shell.save_and_merge(&mut stored);

    shell.lose_link(socket);
    let socket = shell.greet();
    shell.frame(socket, status(&first, Delivery::Queued, "soon"));
    shell.frame(socket, one_idle());
    shell.save_and_merge(&mut stored);
    let lost = "Failed: the link broke or the host restarted, and it may not have arrived";
    assert_eq!(shell.statuses(), ["Queued: soon", lost, lost]);

    shell.frame(socket, status(&first, Delivery::Sent, "pasted"));
    shell.save_and_merge(&mut stored);
    let mut reopened = Shell::opening(shell.hosts_file.clone());
    reopened.save_and_merge(&mut stored);
    assert_eq!(reopened.statuses(), ["Sent: pasted", lost, lost]);
    assert_eq!(reopened.details().line.name, "name-a");
}

#[test]
fn a_reply_that_is_signed_while_the_link_is_down_waits_for_it_a_while() {
    for (pause, is_sent) in [(29, true), (30, false)] {
        let (mut shell, socket) = Shell::with_session();
        let (_, signing) = shell.core.reply(&PIN.to_string(), "a", "go", shell.now).unwrap();
        shell.lose_link(socket);
        shell.core.send_signed(signing.unwrap(), Signature(vec![]), shell.now).unwrap();
        shell.now.mono += Duration::from_secs(pause);
        let socket = shell.greet();
        shell.frame(socket, one_idle());
        assert_eq!(
            matches!(shell.sent()[..], [Outgoing::Frame(AnyFrame::Instruction(_))]),
            is_sent
        );
        let expected =
            if is_sent { "Sending" } else { "Failed: the link was down, so it was not sent" };
        assert_eq!(shell.statuses(), [expected]);
    }
}

#[test]
fn in_the_background_the_link_lasts_until_the_host_has_the_message() {
    let (mut shell, socket) = Shell::with_session();
    let id = shell.reply("go");
    shell.core.set_background(true, shell.now);
    assert!(!shell.effects().contains(&Effect::Close(socket)));
    shell.frame(socket, status(&id, Delivery::Queued, "soon"));
    assert!(shell.effects().contains(&Effect::Close(socket)));
}

#[test]
fn a_host_that_lists_nothing_is_written_to_unsigned_once_that_is_clear() {
    let (mut shell, socket) = Shell::with_session();
    let id = shell.reply("signed");
    shell.frame(socket, status(&id, Delivery::Sent, "pasted"));
    shell.lose_link(socket);
    let (socket, host) = (shell.greet(), PIN.to_string());
    let sessions = vec![Session { id: "a".into(), agent: "claude".into(), cwd: None }];
    shell.frame(socket, Frame::Sessions(Sessions { sessions }));
    let early = shell.core.reply(&host, "a", "early", shell.now);
    assert!(matches!(early, Err(DeviceError::Unreachable { .. })));

    assert_eq!((shell.wait(), shell.details().line.takes_replies), (5000, true));
    assert!(shell.core.reply(&host, "a", "plain", shell.now).unwrap().1.is_none());
    assert!(matches!(shell.sent()[..], [Outgoing::Frame(AnyFrame::Base(Frame::Message(_)))]));
    shell.frame(socket, Frame::Refused(Refusal::new(RefusalCode::NoSession, "it has gone")));
    assert_eq!(shell.statuses(), ["Sent: pasted", "Failed: it has gone"]);
    assert_eq!(shell.core.away(), []);
}

#[test]
fn away_is_on_only_once_the_host_says_so() {
    let (mut shell, socket) = Shell::with_session();
    let switch = |shell: &Shell| shell.core.away().pop().map(|it| (it.away, it.can_change));
    shell.core.set_away(&PIN.to_string(), true).unwrap();
    assert_eq!(shell.sent(), [Outgoing::Frame(AnyFrame::SetAway(SetAway { away: true }))]);
    assert_eq!(switch(&shell), Some((false, false)));
    let list = SessionList { away: true, nonce: Secret([9; 16]), sessions: Vec::new() };
    shell.frame(socket, AnyFrame::SessionList(list));
    assert_eq!(switch(&shell), Some((true, true)));
}

#[test]
fn activity_is_asked_for_only_while_the_screen_is_open() {
    let ((mut shell, socket), host) = (Shell::with_session(), PIN.to_string());
    let asking = vec![Outgoing::Frame(AnyFrame::GetActivity(GetActivity { session: "a".into() }))];
    shell.core.open_session(&host, "a", shell.now);
    assert_eq!((shell.sent(), shell.details().activity), (asking.clone(), None));
    let (tool, summary, ending) = ("Bash".into(), "ls\x07".into(), "ran".into());
    let calls = vec![ActivityLine { age_ms: 1000, tool, summary, ending }];
    shell.frame(socket, AnyFrame::Activity(Activity { session: "a".into(), calls }));
    assert_eq!((shell.wait(), shell.sent()), (3000, asking));
    let call = shell.details().activity.unwrap().remove(0);
    assert_eq!((&*call.age, call.summary.contains('\x07')), ("4s ago", false));

    shell.core.close_session(&host, "a");
    assert_eq!((shell.wait(), shell.sent()), (12_000, vec![Outgoing::Ping]));
}

#[test]
fn a_notice_gets_a_receipt_each_time_that_it_comes() {
    let ((mut shell, socket), id) = (Shell::with_session(), Secret([1; 16]));
    let notice = Notice { id, kind: "".into(), title: "".into(), body: "".into(), screen: None };
    for _ in 0..2 {
        shell.frame(socket, Frame::Notice(notice.clone()));
        assert_eq!(
            shell.sent(),
            [Outgoing::Frame(AnyFrame::NoticeReceived(NoticeReceived { id }))]
        );
    }
    assert_eq!(shell.core.notices().len(), 1);
}
