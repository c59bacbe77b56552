//! A host that says what a test tells it to, and a device paired with it.

use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ServerConnection, StreamOwned};
use sayso_mobile::software::Folder;
use sayso_mobile::{Device, Event, KeyError, Keys, Listener, Pending, PublicKeys};
use sayso_proto::frame::{Hello, HostInfo, Offer, Pair, Paired, Receipt, Resolution, Synced};
use sayso_proto::{
    AnyFrame, DeviceId, Frame, Outcome, PairingLink, Pin, PublicKey, Request, Secret,
    SignedVerdict, Signer, SoftwareKey, tls,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

pub const TEST_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Host {
    pub pin: Pin,
    pub address: String,
    peers: Receiver<Peer>,
}

pub struct Peer {
    pub key: PublicKey,
    socket: WebSocket<StreamOwned<ServerConnection, TcpStream>>,
}

impl Host {
    pub fn new() -> Self {
        Self::with(Arc::new(SoftwareKey::generate().unwrap()), true)
    }

    pub fn with(key: Arc<SoftwareKey>, admit: bool) -> Self {
        let pin = key.public_key().pin();
        let config = Arc::new(tls::server_config(key, move |_| admit).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (sender, peers) = channel();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                socket.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
                // Kept open, because a close with unread bytes can discard the alert.
                let mut held = socket.try_clone().unwrap();
                let tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                let Ok(socket) = tungstenite::accept(tls) else {
                    let _ = std::io::copy(&mut held, &mut std::io::sink());
                    continue;
                };
                let key = tls::peer_key(&socket.get_ref().conn.peer_certificates().unwrap()[0]);
                let _ = sender.send(Peer { key: key.unwrap(), socket });
            }
        });
        Self { pin, address, peers }
    }

    pub fn info(&self) -> HostInfo {
        HostInfo {
            name: "studio".into(),
            addresses: vec![self.address.clone()],
            ..Default::default()
        }
    }

    pub fn link(&self) -> PairingLink {
        let HostInfo { name, addresses, rendezvous, .. } = self.info();
        PairingLink { name, addresses, pin: self.pin, secret: Secret([5; 16]), rendezvous }
    }

    pub fn accept(&self) -> Peer {
        self.peers.recv_timeout(TEST_TIMEOUT).expect("the device connects")
    }

    /// Takes a paired device's next connection, as far as the two hellos.
    pub fn greet(&self) -> Peer {
        let mut peer = self.accept();
        assert_eq!(peer.receive(), Frame::Hello(Hello::from_device()));
        peer.send(Frame::Hello(Hello { host: Some(self.info()), ..Hello::from_device() }));
        peer
    }

    pub fn paired(&self, peer: &Peer) -> Frame {
        Frame::Paired(Paired { device: peer.id(), host: self.info() })
    }

    pub fn pair(&self, device: &Device, link: &PairingLink) -> Pair {
        thread::scope(|scope| {
            let pairing = scope.spawn(|| device.pair(link.to_string(), "Pixel".into()));
            let mut peer = self.accept();
            let Frame::Pair(pair) = peer.receive() else { panic!("the first frame is not `pair`") };
            peer.send(self.paired(&peer));
            pairing.join().unwrap().unwrap();
            pair
        })
    }
}

impl Peer {
    pub fn id(&self) -> DeviceId {
        self.key.pin().device_id()
    }

    pub fn send(&mut self, frame: Frame) {
        self.send_text(&frame.encode());
    }

    pub fn send_text(&mut self, text: &str) {
        self.socket.send(Message::text(text)).unwrap();
    }

    /// As a host that knows only the base frames.
    pub fn receive(&mut self) -> Frame {
        loop {
            if let AnyFrame::Base(frame) = self.receive_any() {
                return frame;
            }
        }
    }

    pub fn receive_any(&mut self) -> AnyFrame {
        loop {
            if let Message::Text(text) = self.socket.read().unwrap() {
                return AnyFrame::parse(&text).unwrap().unwrap();
            }
        }
    }

    pub fn verdict(&mut self) -> SignedVerdict {
        match self.receive() {
            Frame::ApprovalResponse(verdict) => verdict,
            other => panic!("not a verdict: {other:?}"),
        }
    }

    pub fn resolve(&mut self, request: &Request, outcome: Outcome, ran: bool) {
        let (id, device, detail) = (request.id, Some(self.id()), outcome.to_string());
        let digest = request.seal().digest();
        self.send(Frame::ApprovalResolved(Resolution { id, digest, outcome, device, detail, ran }));
    }
}

/// A shell request, with `changes` laid over it.
pub fn request(changes: Value) -> Request {
    let mut request = json!({
        "id": "a4f2c0", "nonce": "EBESExQVFhcYGRobHB0eHw", "host": "studio", "alias": "claude",
        "tool": "Bash", "kind": "shell", "reason": "a rule asks", "destructive": false,
        "needs_approval_key": false, "expires_at": 0, "args": { "command": "make" },
    });
    request.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_str(&request.to_string()).unwrap()
}

pub fn offer(request: &Request) -> Offer {
    Offer { request: request.seal(), expires_in_ms: 600_000, alert_in_ms: 0 }
}

pub fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TEST_TIMEOUT, "the condition never held");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The first event that `pick` takes.
pub fn next<T>(events: &Receiver<Event>, pick: impl Fn(Event) -> Option<T>) -> T {
    loop {
        if let Some(picked) = pick(events.recv_timeout(TEST_TIMEOUT).expect("an event")) {
            return picked;
        }
    }
}

/// Software keys whose approval key waits for the test, as a phone's waits for a finger.
struct Prompting {
    folder: Folder,
    shown: Sender<String>,
    answers: Mutex<Receiver<Result<(), KeyError>>>,
}

impl Keys for Prompting {
    fn create(&self, alias: String) -> Result<PublicKeys, KeyError> {
        self.folder.create(alias)
    }

    fn sign_with_link_key(&self, alias: String, message: Vec<u8>) -> Result<Vec<u8>, KeyError> {
        self.folder.sign_with_link_key(alias, message)
    }

    fn sign_with_approval_key(
        &self,
        alias: String,
        message: Vec<u8>,
        summary: String,
    ) -> Result<Vec<u8>, KeyError> {
        self.shown.send(summary.clone()).unwrap();
        self.answers.lock().unwrap().recv_timeout(TEST_TIMEOUT).unwrap()?;
        self.folder.sign_with_approval_key(alias, message, summary)
    }

    fn delete(&self, alias: String) -> Result<(), KeyError> {
        self.folder.delete(alias)
    }
}

struct Changes(Sender<()>);

impl Listener for Changes {
    fn changed(&self) {
        let _ = self.0.send(());
    }
}

/// A device that is paired and connected.
pub struct Setup {
    pub device: Device,
    pub events: Receiver<Event>,
    pub changes: Receiver<()>,
    pub host: Host,
    pub peer: Peer,
    pub approval_key: PublicKey,
    pub prompts: Receiver<String>,
    pub finger: Sender<Result<(), KeyError>>,
    pub folder: TempDir,
}

impl Setup {
    pub fn new() -> Self {
        let (host, folder) = (Host::new(), TempDir::new().unwrap());
        let files = || Folder(folder.path().into());
        let ((shown, prompts), (finger, answers), (changed, changes)) =
            (channel(), channel(), channel());
        let keys = Arc::new(Prompting { folder: files(), shown, answers: answers.into() });
        let device =
            Device::new(keys, Arc::new(files()), Some(Arc::new(Changes(changed)))).unwrap();
        let events = device.events();
        let approval_key = host.pair(&device, &host.link()).approval_key;
        let mut peer = host.greet();
        peer.send(Frame::Synced(Synced {}));
        next(&events, |event| matches!(event, Event::Synced { .. }).then_some(()));
        Self { device, events, changes, host, peer, approval_key, prompts, finger, folder }
    }

    pub fn ask(&mut self, request: &Request) -> Pending {
        self.peer.send(Frame::ApprovalRequest(offer(request)));
        assert_eq!(self.peer.receive(), Frame::ApprovalReceived(Receipt { id: request.id }));
        next(&self.events, |event| match event {
            Event::Request(pending) => Some(pending),
            _ => None,
        })
    }

    /// Waits as an app does: it looks again only when the listener is told.
    pub fn on_change(&self, condition: impl Fn(&Device) -> bool) {
        loop {
            self.changes.recv_timeout(TEST_TIMEOUT).expect("the listener is told");
            if condition(&self.device) {
                return;
            }
        }
    }
}

pub fn files(folder: &TempDir) -> Vec<String> {
    let entries = folder.path().read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
