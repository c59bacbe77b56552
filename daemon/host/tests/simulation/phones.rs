//! The devices, each the real device core, and the wires between them and the host.

use std::collections::{HashMap, VecDeque};

use rand::{RngExt, seq::IndexedRandom};
use sayso_control::admin::Request;
use sayso_device::{ApprovalKey, Core, Effect, Failure, NewKeys, Outgoing, SocketEvent, SocketId};
use sayso_host::{ConnectionId, Event};
use sayso_proto::{
    AnyFrame, DeviceId, Digest, Frame, KeyRole, RequestId, Scope, SignedVerdict, Signer,
    SoftwareKey, Verdict,
};

use crate::world::{HOST, World};

pub struct Phone {
    pub id: DeviceId,
    pub core: Core,
    /// Of each card that it has shown.
    pub digests: HashMap<RequestId, Digest>,
    /// Every verdict that it has signed, for the network to repeat.
    pub signed: Vec<SignedVerdict>,
    dialling: Option<SocketId>,
    wire: Option<Wire>,
    /// It will scan the next pairing link.
    is_scanning: bool,
}

struct Wire {
    socket: SocketId,
    connection: ConnectionId,
    /// When one end is up and the other is not, the link is half open.
    host_end: bool,
    phone_end: bool,
    /// `None` is the host closing it.
    to_phone: VecDeque<Option<AnyFrame>>,
    to_host: VecDeque<AnyFrame>,
}

impl Phone {
    pub fn new([link, _]: &[SoftwareKey; 2], seed: [u8; 32]) -> Self {
        Self {
            id: link.public_key().pin().device_id(),
            core: Core::new(seed),
            digests: HashMap::new(),
            signed: Vec::new(),
            dialling: None,
            wire: None,
            is_scanning: false,
        }
    }
}

impl World<'_> {
    fn phone_time(&self) -> sayso_device::Now {
        sayso_device::Now { mono: self.now.mono.0, unix_ms: 0 }
    }

    pub fn run_phone(&mut self, at: usize) {
        let now = self.phone_time();
        while let Some(effect) = self.phones[at].core.poll_effect() {
            let phone = &mut self.phones[at];
            let wire = |own: SocketId| move |wire: &&mut Wire| wire.socket == own;
            match effect {
                Effect::Dial(dial) => phone.dialling = Some(dial.socket),
                Effect::Close(socket) => {
                    phone.dialling.take_if(|own| *own == socket);
                    if let Some(wire) = phone.wire.as_mut().filter(wire(socket)) {
                        wire.phone_end = false;
                    }
                }
                Effect::Send(socket, message) => {
                    match (
                        phone.wire.as_mut().filter(wire(socket)).filter(|it| it.host_end),
                        message,
                    ) {
                        (Some(wire), Outgoing::Frame(frame)) => wire.to_host.push_back(frame),
                        (Some(_), Outgoing::Ping) => {
                            phone.core.handle_socket(socket, SocketEvent::Heard, now);
                        }
                        (None, _) => {}
                    }
                }
                Effect::Paired { result: Ok(pairing), .. } => {
                    let stored = phone.core.pairings_with(HOST, Some(*pairing));
                    phone.core.load(Some(&stored), None, now).unwrap();
                    self.account.reached.push("pairing");
                }
                Effect::Event(event) => self.check_phone_event(at, event),
                Effect::Paired { .. } | Effect::Subscribe { .. } => {}
            }
        }
    }

    pub fn transmit(&mut self, connection: ConnectionId, frame: Option<AnyFrame>) {
        let mut wires = self.phones.iter_mut().filter_map(|phone| phone.wire.as_mut());
        if let Some(wire) = wires.find(|wire| wire.connection == connection && wire.host_end) {
            wire.host_end = frame.is_some();
            wire.to_phone.push_back(frame);
        }
    }

    pub fn pair_two_phones(&mut self) {
        self.pair(0);
        self.drain();
        self.pair(1);
        self.drain();
        let card = self.phones[0].core.pending().pop().expect("a further device must be approved");
        self.answer(0, &card, Verdict::allow(Scope::Once));
        self.drain();
        assert_eq!(self.disk.registry.paired().count(), 2);
    }

    pub fn pair(&mut self, at: usize) {
        self.phones[at].is_scanning = self.phones[at].core.hosts().is_empty();
        self.administer(Request::Pair);
        self.settle();
        self.connect(at);
    }

    pub fn scan(&mut self, link: &str) {
        let Some(at) = self.phones.iter().position(|phone| phone.is_scanning) else { return };
        let [link_key, key] = self.fixtures.keys[at].each_ref().map(Signer::public_key);
        let approval = ApprovalKey::Own { key, hardware: false };
        let (keys, now) =
            (NewKeys { alias: "keys".into(), link: link_key, approval }, self.phone_time());
        self.phones[at].is_scanning = false;
        self.phones[at].core.pair(link.parse().unwrap(), "phone".into(), keys, now);
    }

    pub fn connect(&mut self, at: usize) {
        let (now, connection) = (self.phone_time(), ConnectionId(self.new_id()));
        self.phones[at].core.reconnect(now);
        self.run_phone(at);
        let Some(socket) = self.phones[at].dialling.take() else { return };
        let (to_phone, to_host) = Default::default();
        let wire = Wire { socket, connection, host_end: true, phone_end: true, to_phone, to_host };
        // A phone has one wire here, and one that has scanned twice dials while that is in use.
        if let Some(old) = self.phones[at].wire.replace(wire).filter(|it| it.phone_end) {
            let closed = SocketEvent::Failed(Failure::Closed);
            self.phones[at].core.handle_socket(old.socket, closed, now);
        }
        self.phones[at].core.handle_socket(socket, SocketEvent::Secured, now);
        let key = self.fixtures.keys[at][0].public_key();
        self.send(Event::DeviceConnected { connection, key, relayed: false });
        self.settle();
        self.deliver_to_host(at);
    }

    /// One end notices. What is on its way to the other may still arrive.
    pub fn cut(&mut self, at: usize) {
        let (now, phone) = (self.phone_time(), &mut self.phones[at]);
        let Some(wire) = &mut phone.wire else { return };
        if self.random.random() {
            wire.host_end = false;
            let gone = Event::DeviceDisconnected(wire.connection);
            self.send(gone);
        } else {
            phone.core.handle_socket(wire.socket, SocketEvent::Failed(Failure::Closed), now);
        }
    }

    pub fn lose_links(&mut self) {
        for wire in self.phones.iter_mut().filter_map(|phone| phone.wire.as_mut()) {
            wire.host_end = false;
        }
    }

    pub fn pass_time_on_phones(&mut self) {
        let now = self.phone_time();
        self.phones.iter_mut().for_each(|phone| phone.core.handle_time(now));
    }

    pub fn deliver_to_phone(&mut self, at: usize) {
        for _ in 0..self.random.random_range(1..12) {
            let (now, phone) = (self.phone_time(), &mut self.phones[at]);
            let Some(wire) = &mut phone.wire else { return };
            let Some(frame) = wire.to_phone.pop_front() else { return };
            let event = frame.map_or(SocketEvent::Failed(Failure::Closed), SocketEvent::Frame);
            if wire.phone_end {
                phone.core.handle_socket(wire.socket, event, now);
                self.run_phone(at);
            }
        }
    }

    pub fn deliver_to_host(&mut self, at: usize) {
        while let Some(frame) = self.phones[at].wire.as_mut().and_then(|it| it.to_host.pop_front())
        {
            let is_verdict = matches!(frame, AnyFrame::Base(Frame::ApprovalResponse(_)));
            self.arrive(at, frame);
            if is_verdict {
                return;
            }
        }
    }

    fn arrive(&mut self, at: usize, frame: AnyFrame) {
        let Some(&Wire { connection, host_end: true, .. }) = self.phones[at].wire.as_ref() else {
            return;
        };
        if let AnyFrame::Base(Frame::ApprovalResponse(signed)) = &frame {
            self.note_device_verdict(at, signed);
        }
        self.send(Event::Frame(connection, frame));
    }

    /// Now and then with the link key, where that may not be enough.
    pub fn answer_on_phone(&mut self, at: usize) {
        self.deliver_to_phone(at);
        let (verdict, open) = (self.verdict(), self.phones[at].core.pending());
        let Some(card) = open.choose(&mut self.random) else { return };
        if self.random.random_ratio(1, 6) {
            let key = &self.fixtures.keys[at][0];
            let signed =
                verdict.sign(HOST, card.request.id, card.digest, KeyRole::Link, key).unwrap();
            self.phones[at].signed.push(signed.clone());
            return self.arrive(at, Frame::ApprovalResponse(signed).into());
        }
        self.answer(at, card, verdict);
        if self.random.random() {
            self.run_phone(at);
            self.deliver_to_host(at);
        }
    }

    fn answer(&mut self, at: usize, card: &sayso_device::Pending, verdict: Verdict) {
        let (now, phone) = (self.phone_time(), &mut self.phones[at]);
        let Ok(signing) = phone.core.answer(card, verdict.clone()) else { return };
        let key = &self.fixtures.keys[at][usize::from(signing.key == KeyRole::Approval)];
        let signed = verdict.sign(HOST, card.request.id, card.digest, signing.key, key).unwrap();
        phone.signed.push(signed.clone());
        let _ = phone.core.send_signed(signing, signed.signature, now);
    }

    /// An old verdict comes again: as it was, from another device, or moved to another request.
    pub fn replay(&mut self, at: usize) {
        let from = &self.phones[self.random.random_range(0..2)].signed;
        let Some(mut signed) = from.choose(&mut self.random).cloned() else { return };
        match (self.host.queue.list().last(), self.random.random_range(0..4)) {
            (Some(other), 0) => signed.id = other.request.id,
            (Some(other), 1) => (signed.id, signed.digest) = (other.request.id, other.digest),
            _ => {}
        }
        self.arrive(at, Frame::ApprovalResponse(signed).into());
    }

    /// Until the links are up and quiet.
    pub fn drain(&mut self) {
        for round in 0.. {
            self.settle();
            let is_busy = |phone: &Phone| {
                let has_frames = |it: &Wire| !it.to_phone.is_empty() || !it.to_host.is_empty();
                phone.dialling.is_some() || phone.wire.as_ref().is_some_and(has_frames)
            };
            if round >= 3 && !self.phones.iter().any(is_busy) {
                return;
            }
            for at in 0..3 {
                if let Some(wire) = self.phones[at].wire.as_mut().filter(|it| !it.host_end) {
                    wire.to_phone.extend((round == 0).then_some(None));
                }
                while self.phones[at].wire.as_ref().is_some_and(|it| !it.to_phone.is_empty()) {
                    self.deliver_to_phone(at);
                }
                self.deliver_to_host(at);
                if round < 3 || self.phones[at].dialling.is_some() {
                    self.connect(at);
                }
            }
        }
    }
}
