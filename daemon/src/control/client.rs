//! A client's end of a control socket. It blocks, because a hook has no time to start a runtime.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::{marker::PhantomData, time::Duration};

use anyhow::{Context, anyhow, bail};
use sayso_control::{Card, FACTS_VERSION, PROTOCOL, Status, admin, agent};
use serde::{Serialize, de::DeserializeOwned};

use super::socket::{self, Socket};
use super::start::{self, Env};
use super::{encode, stream};
use crate::config::Home;

/// How long the daemon may take over something that needs no person.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
const RESTART: &str = "run `sayso daemon stop`, then try again";

/// For the person's commands.
pub type Client = Connection<admin::Request>;
pub type AgentClient = Connection<agent::Request>;

/// A protocol's requests.
pub trait Protocol: Serialize + Sized {
    type Reply: DeserializeOwned;
    const HELLO: Self;
    const PENDING: Self;

    /// Also says whether that is the one socket of a daemon of the first release.
    fn connect(home: &Home) -> io::Result<(UnixStream, bool)>;
    /// `None` if the daemon is stopping.
    fn check(reply: Self::Reply) -> anyhow::Result<Option<Self::Reply>>;
    fn card(reply: Self::Reply) -> Option<Card>;
}

impl Protocol for agent::Request {
    type Reply = agent::Reply;
    const HELLO: Self = Self::Hello { protocol: PROTOCOL, facts: FACTS_VERSION };
    const PENDING: Self = Self::Pending;

    fn connect(home: &Home) -> io::Result<(UnixStream, bool)> {
        Ok((socket::connect(home, Socket::Agent)?, false))
    }

    fn check(reply: agent::Reply) -> anyhow::Result<Option<agent::Reply>> {
        match reply {
            agent::Reply::Failed(reason) => bail!(reason),
            agent::Reply::Stopping => Ok(None),
            reply => Ok(Some(reply)),
        }
    }

    fn card(reply: agent::Reply) -> Option<Card> {
        if let agent::Reply::Card(card) = reply { Some(*card) } else { None }
    }
}

impl Protocol for admin::Request {
    type Reply = admin::Reply;
    const HELLO: Self = Self::Hello { protocol: PROTOCOL };
    const PENDING: Self = Self::Pending;

    fn connect(home: &Home) -> io::Result<(UnixStream, bool)> {
        let own = || Ok((socket::connect(home, Socket::Admin)?, false));
        // A daemon may have started between the first two tries. It binds the agent's socket last.
        own().or_else(|_: io::Error| {
            let only = socket::connect(home, Socket::Agent)?;
            own().or(Ok((only, true)))
        })
    }

    fn check(reply: admin::Reply) -> anyhow::Result<Option<admin::Reply>> {
        match reply {
            admin::Reply::Failed(error) => Err(error.into()),
            admin::Reply::Stopping => Ok(None),
            reply => Ok(Some(reply)),
        }
    }

    fn card(reply: admin::Reply) -> Option<Card> {
        if let admin::Reply::Card(card) = reply { Some(*card) } else { None }
    }
}

pub struct Connection<P> {
    stream: BufReader<UnixStream>,
    /// The greeting, until it leaves with the first request.
    unsent: Vec<u8>,
    pub is_first_release: bool,
    protocol: PhantomData<P>,
}

impl<P: Protocol> Connection<P> {
    /// Starts the daemon if none runs.
    pub fn connect(home: &Home) -> anyhow::Result<Self> {
        start::connect_or_start(home, Env::Recorded, P::connect).map(Self::new)
    }

    /// For a person who means to start the daemon: it gets this process's whole environment.
    pub fn start(home: &Home) -> anyhow::Result<Self> {
        start::connect_or_start(home, Env::Own, P::connect).map(Self::new)
    }

    /// `None` if no daemon runs.
    pub fn if_running(home: &Home) -> Option<Self> {
        P::connect(home).ok().map(Self::new)
    }

    fn new((stream, is_first_release): (UnixStream, bool)) -> Self {
        let (stream, unsent) = (BufReader::new(stream), encode(&P::HELLO));
        Self { stream, unsent, is_first_release, protocol: PhantomData }
    }

    /// A daemon that has hung up is no error here: the next read gives its reason, or its end.
    pub fn send(&mut self, request: &P) -> io::Result<()> {
        self.send_bytes(&encode(request))
    }

    pub fn send_bytes(&mut self, line: &[u8]) -> io::Result<()> {
        let bytes = [&std::mem::take(&mut self.unsent), line].concat();
        // macOS refuses this on a socket whose peer has closed, where the write cannot block.
        let _ = self.socket().set_write_timeout(Some(REPLY_TIMEOUT));
        match self.socket().write_all(&bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }

    /// The next reply, however long it takes. `None` once the daemon has gone.
    pub fn receive(&mut self) -> io::Result<Option<P::Reply>> {
        self.receive_within(None)
    }

    pub(super) fn receive_within(
        &mut self,
        limit: Option<Duration>,
    ) -> io::Result<Option<P::Reply>> {
        // macOS refuses this on a socket whose peer has closed, where the read cannot block.
        let _ = self.socket().set_read_timeout(limit);
        let mut line = Vec::new();
        match self.stream.read_until(b'\n', &mut line) {
            Ok(_) if line.ends_with(b"\n") => Ok(Some(serde_json::from_slice(&line)?)),
            Err(error) if error.kind() != io::ErrorKind::ConnectionReset => Err(error),
            _ => Ok(None),
        }
    }

    /// A reply that is due at once. `Failed` is an error.
    pub fn expect(&mut self) -> anyhow::Result<P::Reply> {
        match self.receive_within(Some(REPLY_TIMEOUT)) {
            Ok(reply) => (reply.map(P::check).transpose()?.flatten())
                .context("the daemon stopped before it answered: try again"),
            Err(error) => bail!("the daemon does not answer ({}): {RESTART}", error.kind()),
        }
    }

    pub fn request(&mut self, request: &P) -> anyhow::Result<P::Reply> {
        self.send(request).with_context(|| format!("cannot write to the daemon: {RESTART}"))?;
        self.expect()
    }

    pub fn pending(&mut self) -> anyhow::Result<Vec<Card>> {
        let (mut cards, mut reply) = (Vec::new(), self.request(&P::PENDING)?);
        while let Some(card) = P::card(reply) {
            cards.push(card);
            reply = self.expect()?;
        }
        Ok(cards)
    }

    /// For polling. A reply may be [buffered](Self::has_buffered) while the socket is quiet.
    pub fn socket(&self) -> &UnixStream {
        self.stream.get_ref()
    }

    pub fn has_buffered(&self) -> bool {
        !self.stream.buffer().is_empty()
    }

    /// The bare socket, with no timeouts. Every reply so far must have been read.
    pub fn into_socket(self) -> io::Result<UnixStream> {
        let mut socket = self.stream.into_inner();
        socket.write_all(&self.unsent)?;
        socket.set_read_timeout(None)?;
        socket.set_write_timeout(None)?;
        Ok(socket)
    }

    /// For use in a tokio runtime.
    pub fn into_async(self) -> io::Result<(stream::Reader<P::Reply>, stream::Writer<P>)> {
        stream::from_std(self.into_socket()?)
    }
}

impl Client {
    pub fn status(&mut self) -> anyhow::Result<Status> {
        match self.request(&admin::Request::Status)? {
            admin::Reply::Status(status) => Ok(*status),
            _ => Err(unexpected()),
        }
    }

    /// Has something done, and gives what to tell the person.
    pub fn run(&mut self, request: &admin::Request) -> anyhow::Result<String> {
        use admin::Reply;
        Ok(match self.request(request)? {
            Reply::Answered(answered) => answered.to_string(),
            Reply::Revoked(revoked) => revoked.to_string(),
            Reply::Paused(paused) => paused.describe(&Default::default()),
            Reply::PausedOnly(paused, only) => paused.describe(&only),
            Reply::GrantsRevoked(1) => "Revoked 1 grant.".into(),
            Reply::GrantsRevoked(count) => format!("Revoked {count} grants."),
            Reply::Metrics(text) | Reply::Done(text) => text,
            _ => return Err(unexpected()),
        })
    }
}

pub fn unexpected() -> anyhow::Error {
    anyhow!("the daemon gave an unexpected answer: {RESTART}")
}
