//! The core on virtual time, with the test as its shell and its host.

use std::time::Duration;

use sayso_proto::frame::{Hello, HostInfo, Notice, Offer, Paired, Resolution, Synced};
use sayso_proto::session::{SessionList, SessionStatus, WatchSessions};
use sayso_proto::{
    AnyFrame, DeviceId, Frame, KeyRole, Outcome, PairingLink, Pin, Scope, Secret, Signature,
    Signer, SoftwareKey, Verdict, web::BrowserLink,
};
use serde_json::json;

use crate::stored::{HOSTS, JOURNAL};
use crate::*;

pub const PIN: Pin = Pin([7; 32]);
const ME: DeviceId = DeviceId([1; 4]);

pub struct Shell {
    pub core: Core,
    pub now: Now,
    pub hosts_file: Vec<u8>,
}

fn link() -> PairingLink {
    PairingLink {
        name: "studio".into(),
        addresses: vec!["wss://box.example".into()],
        pin: PIN,
        secret: Secret([5; 16]),
        rendezvous: Some("wss://relay.example".into()),
    }
}

pub fn offer(id: &str) -> Offer {
    let request = json!({
        "id": id, "nonce": "EBESExQVFhcYGRobHB0eHw", "host": "studio", "alias": "claude",
        "tool": "Bash", "kind": "shell", "reason": "a rule asks", "destructive": false,
        "needs_approval_key": false, "expires_at": 0, "args": { "command": "ls" },
    });
    let request = serde_json::from_str(&request.to_string()).unwrap();
    Offer { request, expires_in_ms: 600_000, alert_in_ms: 0 }
}

pub fn list(sessions: Vec<SessionStatus>) -> AnyFrame {
    AnyFrame::SessionList(SessionList { away: false, nonce: Secret([9; 16]), sessions })
}

impl Shell {
    /// A browser that has just paired, and dials its host.
    pub fn paired() -> Self {
        let mut shell = Self::opening(Vec::new());
        let key = SoftwareKey::generate().unwrap().public_key();
        let approval = ApprovalKey::Passkey { key, origin: "https://box.example".into() };
        let keys = NewKeys { alias: "a".into(), link: key, approval };
        shell.core.pair(link(), "Chrome".into(), keys, shell.now);
        let [direct, _] = shell.dials();
        shell.socket(direct, SocketEvent::Secured);
        assert!(matches!(shell.sent()[..], [Outgoing::Frame(AnyFrame::PairBrowser(_))]));

        let PairingLink { name, addresses, rendezvous, .. } = link();
        let host = HostInfo { name, addresses, rendezvous, push: true };
        shell.frame(direct, Frame::Paired(Paired { device: ME, host }));
        let Some(Effect::Paired { result, .. }) = shell.effects().pop() else { panic!() };
        Self::opening(shell.core.pairings_with(PIN, Some(*result.unwrap())))
    }

    pub fn opening(hosts_file: Vec<u8>) -> Self {
        let (mut core, now) = (Core::new([0; 32]), Now { mono: Duration::ZERO, unix_ms: 0 });
        core.load((!hosts_file.is_empty()).then_some(&hosts_file), None, now).unwrap();
        Self { core, now, hosts_file }
    }

    pub fn connect(&mut self) -> SocketId {
        let socket = self.greet();
        self.frame(socket, list(Vec::new()));
        self.effects();
        socket
    }

    /// As far as a host of an earlier release goes.
    pub fn greet(&mut self) -> SocketId {
        let [direct, _] = self.dials();
        self.socket(direct, SocketEvent::Secured);
        self.frame(direct, Frame::Hello(Hello::from_device()));
        self.frame(direct, Frame::Synced(Synced {}));
        self.effects();
        direct
    }

    pub fn effects(&mut self) -> Vec<Effect> {
        std::iter::from_fn(|| self.core.poll_effect()).collect()
    }

    fn dials(&mut self) -> [SocketId; 2] {
        let dials = self.effects().into_iter().filter_map(|effect| match effect {
            Effect::Dial(dial) => Some(dial.socket),
            _ => None,
        });
        dials.collect::<Vec<_>>().try_into().unwrap()
    }

    pub fn sent(&mut self) -> Vec<Outgoing> {
        let sent = self.effects().into_iter().filter_map(|effect| match effect {
            Effect::Send(_, message) => Some(message),
            _ => None,
        });
        sent.collect()
    }

    pub fn socket(&mut self, socket: SocketId, event: SocketEvent) {
        self.core.handle_socket(socket, event, self.now);
    }

    pub fn frame(&mut self, socket: SocketId, frame: impl Into<AnyFrame>) {
        self.socket(socket, SocketEvent::Frame(frame.into()));
    }

    /// Moves to the next deadline, and says how many milliseconds away it was.
    pub fn wait(&mut self) -> u64 {
        let waited = millis(self.core.next_deadline().unwrap() - self.now.mono);
        self.now.mono += Duration::from_millis(waited);
        self.core.handle_time(self.now);
        waited
    }

    fn connection(&self) -> Connection {
        self.core.hosts().remove(0).connection
    }
}

#[test]
fn the_relayed_way_wins_only_once_the_direct_one_has_had_its_grace() {
    let mut shell = Shell::paired();
    let [direct, relayed] = shell.dials();
    shell.socket(relayed, SocketEvent::Secured);
    assert_eq!((shell.effects(), shell.wait()), (vec![], 300));
    let opening = |loser, winner| {
        let hello = Outgoing::Frame(Frame::Hello(Hello::from_device()).into());
        let watch = Outgoing::Frame(AnyFrame::WatchSessions(WatchSessions {}));
        [Effect::Close(loser), Effect::Send(winner, hello), Effect::Send(winner, watch)]
    };
    assert_eq!(shell.effects(), opening(direct, relayed));

    shell.core.reconnect(shell.now);
    let [direct, relayed] = shell.dials();
    shell.socket(relayed, SocketEvent::Secured);
    shell.socket(direct, SocketEvent::Secured);
    assert_eq!(shell.effects(), opening(relayed, direct));
}

#[test]
fn a_host_that_is_down_is_tried_ever_less_often_and_each_way_says_why() {
    let (mut shell, mut pauses) = (Shell::paired(), Vec::new());
    for _ in 0..10 {
        let [_, relayed] = shell.dials();
        shell.socket(relayed, SocketEvent::Failed(Failure::WrongHost));
        assert_eq!(shell.wait(), 10_000);
        pauses.push(shell.wait());
    }
    assert!((125..=250).contains(&pauses[0]) && (15_000..=30_000).contains(&pauses[9]));
    let cause = "wss://box.example: no answer (is the host awake, and on this network?); \
                 wss://relay.example: what answers is not the host with key 0707 0707 0707 0707 0707";
    assert_eq!(shell.connection(), Connection::Down { cause: cause.into() });
}

#[test]
fn any_bytes_answer_a_ping_and_a_heartbeat_changes_no_screen() {
    let mut shell = Shell::paired();
    let socket = shell.connect();
    shell.core.take_changed();
    assert_eq!((shell.wait(), shell.sent()), (15_000, vec![Outgoing::Ping]));
    shell.socket(socket, SocketEvent::Heard);
    assert_eq!((shell.wait(), shell.core.take_changed(), shell.wait()), (15_000, false, 10_000));
    assert_eq!(shell.connection(), Connection::Down { cause: "the host stopped answering".into() });
}

#[test]
fn every_approval_of_a_browser_needs_its_passkey_and_a_denial_does_not() {
    let mut shell = Shell::paired();
    let socket = shell.connect();
    shell.frame(socket, Frame::ApprovalRequest(offer("000001")));
    let pending = shell.core.pending().remove(0);
    let key = |verdict| shell.core.answer(&pending, verdict).unwrap().key;
    assert_eq!(key(Verdict::allow(Scope::Once)), KeyRole::Approval);
    assert_eq!(key(Verdict::deny("")), KeyRole::Link);
}

#[test]
fn in_the_background_the_link_lasts_only_until_an_answer_is_confirmed() {
    let mut shell = Shell::paired();
    let socket = shell.connect();
    shell.frame(socket, Frame::ApprovalRequest(offer("000001")));
    let pending = shell.core.pending().remove(0);
    let signing = shell.core.answer(&pending, Verdict::deny("")).unwrap();
    shell.core.send_signed(signing, Signature(vec![]), shell.now).unwrap();
    shell.core.set_background(true, shell.now);
    assert!(!shell.effects().contains(&Effect::Close(socket)));

    let (id, digest, outcome) = (pending.request.id, pending.digest, Outcome::Denied);
    let ended = Resolution { id, digest, outcome, device: Some(ME), detail: "".into(), ran: false };
    shell.frame(socket, Frame::ApprovalResolved(ended));
    assert_eq!(shell.effects().pop(), Some(Effect::Close(socket)));
    assert_eq!(shell.core.next_deadline(), None);
    shell.core.set_background(false, shell.now);
    shell.connect();
    assert_eq!(shell.connection(), Connection::Connected { route: Route::Direct });
}

#[test]
fn cards_that_come_in_one_tick_keep_the_hosts_order() {
    let mut shell = Shell::paired();
    let socket = shell.connect();
    for id in ["000009", "000001"] {
        shell.frame(socket, Frame::ApprovalRequest(offer(id)));
    }
    let ids: Vec<_> = shell.core.cards(shell.now).into_iter().map(|card| card.key.id).collect();
    assert_eq!(ids, ["000009", "000001"]);
}

#[test]
fn two_tabs_lose_nothing_of_each_others_journal() {
    let mut first = Shell::paired();
    let mut second = Shell::opening(first.hosts_file.clone());
    for (tab, numbers) in [(&mut first, [1, 2]), (&mut second, [2, 3])] {
        let socket = tab.connect();
        for n in numbers {
            tab.now.unix_ms = n.into();
            let (id, title) = (Secret([n; 16]), n.to_string());
            let notice = Notice { id, kind: "".into(), title, body: "".into(), screen: None };
            tab.frame(socket, Frame::Notice(notice));
        }
    }
    first.core.mark_notices_read();
    let [(JOURNAL, journal)] = &first.core.take_unsaved()[..] else { panic!() };
    second.core.load(Some(&first.hosts_file), Some(journal), second.now).unwrap();
    let notices = second.core.notices();
    let notices: Vec<_> = notices.iter().map(|it| (&*it.title, it.unread)).collect();
    assert_eq!(notices, [("3", true), ("2", false), ("1", false)]);
}

#[test]
fn a_browser_keeps_the_address_that_works_and_its_other_tabs_learn_the_new_one() {
    let mut first = Shell::paired();
    let mut second = Shell::opening(first.hosts_file.clone());
    let socket = first.connect();
    let moved = HostInfo { addresses: vec!["wss://typo.example".into()], ..HostInfo::default() };
    first.frame(socket, Frame::Hello(Hello { host: Some(moved), ..Hello::from_device() }));
    let [(HOSTS, hosts)] = &first.core.take_unsaved()[..] else { panic!() };
    second.core.load(Some(hosts), None, second.now).unwrap();
    assert_eq!(
        second.core.hosts[0].pairing.host.addresses,
        ["wss://typo.example", "wss://box.example"]
    );
}

#[test]
fn a_stranger_cannot_say_that_the_host_does_not_know_this_device() {
    let key = std::sync::Arc::new(SoftwareKey::generate().unwrap());
    let mut tunnel =
        Tunnel::new(sayso_proto::tls::client_config(key, PIN).unwrap().into()).unwrap();
    let access_denied = [21, 3, 3, 0, 2, 2, 49];
    tunnel.receive(&access_denied);
    assert!(matches!(tunnel.take_events()[..], [_, SocketEvent::Failed(Failure::Broken(_))]));
}

#[test]
fn what_a_browser_stored_in_version_1_opens() {
    let hosts = include_bytes!("../../fixtures/stored/v1/web/browser/hosts.json");
    let journal = include_bytes!("../../fixtures/stored/v1/web/browser/journal.json");
    let Shell { mut core, now, .. } = Shell::opening(hosts.into());
    core.load(Some(hosts), Some(journal), now).unwrap();
    assert_eq!(core.pairings_with(PIN, None), hosts);
    let entry = core.history().remove(0).entry;
    assert_eq!((&*entry.summary, entry.outcome), ("rm -rf build", Some(Outcome::Allowed)));
}

#[test]
fn a_page_reads_only_its_own_links_and_knows_when_a_rendezvous_serves_it() {
    let link_to = |app: &str| BrowserLink { app: app.parse().unwrap(), link: link() }.to_string();
    let read = |text: &str, page: &str| Invitation::read(text, &page.parse().unwrap());
    for (page, relayed) in [("https://box.example", false), ("https://relay.example", true)] {
        assert_eq!(read(&link_to(page), page).unwrap().page_from_rendezvous, relayed);
    }
    let native = PairingLink { addresses: vec![], ..link() }.to_string();
    for (text, cause) in [
        (&*link_to("https://box.example:8443"), "is for the app at https://box.example:8443"),
        (&native, "is for the Android and iOS apps"),
        ("hello", "is not a pairing link"),
    ] {
        let error = read(text, "https://box.example").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
