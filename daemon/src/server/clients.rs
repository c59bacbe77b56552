//! Control connections: who may make one, and the task that moves its lines. The socket that a
//! client came in by fixes which protocol it speaks.

use std::collections::HashMap;
use std::sync::Arc;
use std::{fs::File, time::Duration};

use rustix::process::{Resource, getrlimit};
use sayso_control::agent::{Response, Tag};
use sayso_control::{FACTS_VERSION, PROTOCOL, Query, admin, agent};
use sayso_host::{ClientId, Event, Peer, Problem, ProcessId, queue::MAX_PENDING};
use serde::{Serialize, de::DeserializeOwned};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

use super::Input;
use super::access::{self, Role};
use crate::control::stream::{self, Reader, Writer};

/// Room for a whole queue and its endings.
const BACKLOG: usize = 3 * MAX_PENDING;
/// How many bytes of calls that have ended a client may have yet to read.
const MAX_LAG: usize = 16 << 20;
/// File descriptors that are set aside, so that a daemon which has run out can still be reached.
const SPARE_FILES: usize = 8;
/// How many threads may find facts for one older caller at once. Each may hang for good.
const MAX_FACT_THREADS: usize = 4;

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Agent(agent::Reply),
    Admin(admin::Reply),
}

impl Reply {
    /// The call that it answers.
    fn decides(&self) -> Option<Tag> {
        if let Self::Agent(agent::Reply::Decided { tag, .. }) = self { Some(*tag) } else { None }
    }
}

pub(super) struct Client {
    replies: mpsc::Sender<Box<Reply>>,
    /// The size of the cards that it has been sent since it last had nothing to read.
    unread: usize,
    task: JoinHandle<()>,
    role: Role,
    /// It has one of the last file descriptors, so it may not wait.
    has_spare_fd: bool,
    /// Set for a caller that cannot find facts itself.
    fact_threads: Option<Arc<Semaphore>>,
}

pub(super) struct Clients {
    all: HashMap<ClientId, Client>,
    /// As the latest connection found it.
    is_out_of_files: bool,
    inputs: mpsc::Sender<Input>,
}

fn out_of_files() -> String {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    format!(
        "the daemon has used up its {limit} file descriptors, and each waiting call holds one: answer some (`sayso pending`), or raise the hard limit (`ulimit -Hn`) and restart it"
    )
}

impl Clients {
    pub fn new(inputs: mpsc::Sender<Input>) -> Self {
        Self { all: HashMap::new(), is_out_of_files: false, inputs }
    }

    pub fn insert(&mut self, id: ClientId, client: Client) -> Option<Event> {
        let was_out = std::mem::replace(&mut self.is_out_of_files, client.has_spare_fd);
        self.all.insert(id, client);
        let problem = || Event::Problem(Problem::FileDescriptors, (!was_out).then(out_of_files));
        (was_out != self.is_out_of_files).then(problem)
    }

    /// Whether the request is to be carried out.
    pub fn admit_admin(&mut self, id: ClientId, request: &admin::Request) -> bool {
        let Some(client) = self.all.get(&id) else { return false };
        let may = client.role.may(request);
        if !may {
            self.send(id, failure(access::NEEDS_ROOT.into()), 0);
        }
        may
    }

    pub fn remove(&mut self, id: ClientId) {
        self.all.remove(&id);
    }

    /// Whether the request is for the host.
    pub fn admit(&mut self, peer: Peer, request: &mut agent::Request) -> bool {
        let Some(client) = self.all.get_mut(&peer.client) else { return false };
        client.role.restrict(request);
        match *request {
            agent::Request::Hello { facts, .. } => {
                client.fact_threads =
                    (facts < FACTS_VERSION).then(|| Semaphore::new(MAX_FACT_THREADS).into());
            }
            agent::Request::Submit { tag, .. } if client.has_spare_fd => {
                let response = Response::Deny { reason: out_of_files() };
                self.send(peer.client, Reply::Agent(agent::Reply::Decided { tag, response }), 0);
            }
            _ => return true,
        }
        false
    }

    /// Gives the event for a response that cannot be delivered.
    pub fn send_to_agent(
        &mut self,
        peer: Peer,
        reply: agent::Reply,
        waiting: usize,
    ) -> Option<Event> {
        match reply {
            agent::Reply::NeedFacts { tag, queries }
                if let Some(threads) =
                    self.all.get(&peer.client).and_then(|it| it.fact_threads.clone()) =>
            {
                tokio::spawn(self.find_facts(threads, peer, tag, queries));
                None
            }
            reply => {
                let tag = self.send(peer.client, Reply::Agent(reply), waiting)?.decides()?;
                Some(Event::Undelivered(peer, tag))
            }
        }
    }

    pub fn send_to_admin(&mut self, client: ClientId, mut reply: admin::Reply, waiting: usize) {
        self.all.get(&client).inspect(|client| client.role.redact(&mut reply));
        self.send(client, Reply::Admin(reply), waiting);
    }

    /// Gives back a reply that cannot be sent. `waiting` is the size of the queue, which a client
    /// may be sent twice over. One that has stopped reading is dropped.
    fn send(&mut self, id: ClientId, reply: Reply, waiting: usize) -> Option<Box<Reply>> {
        let Some(client) = self.all.get_mut(&id) else { return Some(reply.into()) };
        if client.replies.capacity() == BACKLOG {
            client.unread = 0;
        }
        let is_behind = client.unread > MAX_LAG + 2 * waiting;
        if let Reply::Admin(admin::Reply::Card(card)) | Reply::Agent(agent::Reply::Card(card)) =
            &reply
        {
            client.unread += card.request.args.get().len();
        }
        let sent = match is_behind {
            true => Err(TrySendError::Full(reply.into())),
            false => client.replies.try_send(reply.into()),
        };
        if let Err(TrySendError::Full(_)) = sent {
            tracing::warn!("dropped a client that does not read");
            client.task.abort();
            self.remove(id);
            let inputs = self.inputs.clone();
            tokio::spawn(
                async move { inputs.send(Input::Host(Event::Disconnected(id))).await.ok() },
            );
        }
        sent.err().map(TrySendError::into_inner)
    }

    /// In place of a caller of an older release, which cannot.
    fn find_facts(
        &self,
        threads: Arc<Semaphore>,
        peer: Peer,
        tag: Tag,
        queries: Vec<Query>,
    ) -> impl Future<Output = Option<()>> + use<> {
        let inputs = self.inputs.clone();
        async move {
            let turn = tokio::time::timeout(sayso_host::FACTS_TIMEOUT, threads.acquire_owned());
            let _turn = turn.await.ok()?;
            let facts =
                tokio::task::spawn_blocking(|| crate::facts::find_all(queries)).await.ok()?;
            let request = agent::Request::Facts { tag, facts };
            inputs.send(Input::Host(Event::Agent(peer, request))).await.ok()
        }
    }

    /// Each ends once all that its client was sent has been written.
    pub fn dismiss(self) -> Vec<JoinHandle<()>> {
        let dismiss = |client: Client| {
            // It is the same word in both protocols.
            let _ = client.replies.try_send(Reply::Admin(admin::Reply::Stopping).into());
            client.task
        };
        self.all.into_values().map(dismiss).collect()
    }
}

pub(super) async fn accept(
    agents: UnixListener,
    admins: UnixListener,
    inputs: mpsc::Sender<Input>,
) {
    let set_aside = || (0..SPARE_FILES).map(|_| File::open("/dev/null").ok()).collect();
    let mut spare: Option<Vec<File>> = set_aside();
    for id in (1..).map(ClientId) {
        let (accepted, is_admin) = tokio::select! {
            accepted = agents.accept() => (accepted, false),
            accepted = admins.accept() => (accepted, true),
        };
        let socket = match accepted {
            Ok((socket, _)) => socket,
            Err(error) => {
                match spare.take() {
                    Some(_) => tracing::error!("cannot accept a client: {error}"),
                    None => tokio::time::sleep(Duration::from_millis(20)).await,
                }
                continue;
            }
        };
        spare = spare.or_else(set_aside);
        let Ok(credentials) = socket.peer_cred() else { continue };
        let role = match Role::of(credentials.uid()) {
            Ok(role) => role,
            Err(why) => {
                tracing::warn!("refused a client of another user");
                let _ = stream::split::<(), _>(socket).1.send(&failure(why)).await;
                continue;
            }
        };
        let peer =
            Peer { client: id, process: credentials.pid().filter(|pid| *pid > 0).map(ProcessId) };
        // With its place held, `Connected` is ahead of the client's first request.
        let Ok(place) = inputs.reserve().await else { return };
        let (replies, outbox) = mpsc::channel(BACKLOG);
        let task = match is_admin {
            true => tokio::spawn(serve(peer, socket, outbox, inputs.clone(), admin_event)),
            false => tokio::spawn(serve(peer, socket, outbox, inputs.clone(), agent_event)),
        };
        let has_spare_fd = spare.is_none();
        let client = Client { replies, unread: 0, task, role, has_spare_fd, fact_threads: None };
        place.send(Input::Connected(id, client));
    }
}

/// It reads the same in both protocols.
fn failure(why: String) -> Reply {
    Reply::Agent(agent::Reply::Failed(why))
}

/// Fails with what to tell the client before it is sent away.
type ToEvent<T> = fn(Peer, T, &Reader<T>) -> Result<Event, String>;

fn agent_event(
    peer: Peer,
    mut request: agent::Request,
    reader: &Reader<agent::Request>,
) -> Result<Event, String> {
    match &mut request {
        agent::Request::Hello { protocol, .. } => check_protocol(*protocol)?,
        // A daemon that was held up finds calls whose callers have given up meanwhile.
        agent::Request::Submit { call, .. } if reader.has_peer_left() => {
            call.timeout = Some(Duration::ZERO);
        }
        _ => {}
    }
    Ok(Event::Agent(peer, request))
}

fn admin_event(
    peer: Peer,
    request: admin::Request,
    _: &Reader<admin::Request>,
) -> Result<Event, String> {
    if let admin::Request::Hello { protocol } = request {
        check_protocol(protocol)?;
    }
    Ok(Event::Admin(peer.client, request))
}

fn check_protocol(protocol: u32) -> Result<(), String> {
    if protocol != PROTOCOL {
        let version = env!("CARGO_PKG_VERSION");
        return Err(format!(
            "the daemon is another version of sayso ({version}): run `sayso daemon start` to replace it"
        ));
    }
    Ok(())
}

async fn serve<T: DeserializeOwned>(
    peer: Peer,
    socket: UnixStream,
    mut outbox: mpsc::Receiver<Box<Reply>>,
    inputs: mpsc::Sender<Input>,
    to_event: ToEvent<T>,
) {
    let (mut reader, mut writer) = stream::split(socket);
    let mut undelivered = Vec::new();
    let read = tokio::select! {
        read = read(peer, &mut reader, &inputs, to_event) => read,
        () = write(&mut writer, &mut outbox, &mut undelivered) => Ok(()),
    };
    outbox.close();
    undelivered.extend(std::iter::from_fn(|| outbox.try_recv().ok()).filter_map(|it| it.decides()));
    let undelivered = undelivered.into_iter().map(|tag| Event::Undelivered(peer, tag));
    for event in undelivered.chain([Event::Disconnected(peer.client)]) {
        let _ = inputs.send(Input::Host(event)).await;
    }
    if let Err(complaint) = read {
        let _ = writer.send(&failure(complaint)).await;
    }
}

async fn read<T: DeserializeOwned>(
    peer: Peer,
    reader: &mut Reader<T>,
    inputs: &mpsc::Sender<Input>,
    to_event: ToEvent<T>,
) -> Result<(), String> {
    let unreadable = |error| {
        format!(
            "the daemon cannot read the request: {error}. After an upgrade, run this command again"
        )
    };
    while let Some(request) = reader.receive().await.map_err(unreadable)? {
        let event = to_event(peer, request, reader)?;
        if inputs.send(Input::Host(event)).await.is_err() {
            // The daemon is stopping, and has a last word for the client.
            std::future::pending::<()>().await;
        }
    }
    Ok(())
}

async fn write(
    writer: &mut Writer<Reply>,
    outbox: &mut mpsc::Receiver<Box<Reply>>,
    undelivered: &mut Vec<Tag>,
) {
    while let Some(reply) = outbox.recv().await {
        // A client that has left may have said more before it did: reading finds the end.
        if writer.send(&reply).await.is_err() {
            undelivered.extend(reply.decides());
        }
    }
}
