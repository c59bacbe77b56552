//! The supervisor as a client of the daemon: it is given the config, and says how the harnesses are.

use std::collections::{BTreeMap, VecDeque};
use std::{io, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use sayso_control::admin::{HarnessEvent, HarnessState, Reply, Request};
use serde_json::json;
use tokio::sync::mpsc;

use super::{Event, Supervisor, lock};
use crate::{config::harness, control::Client};

/// How often to look for a daemon. One that starts also gets in touch.
const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);
/// How many events are kept for a daemon that is away.
const MAX_UNSENT: usize = 1024;

/// Returns when the home has been taken away.
pub(super) async fn keep(
    supervisor: &Supervisor,
    events: mpsc::Receiver<Event>,
    has_socket: impl Fn() -> bool,
) {
    let mut link = Link { supervisor, events, unsent: VecDeque::new() };
    while has_socket() {
        if let Some(client) = Client::if_running(&supervisor.shared.home) {
            let _ = link.session(client).await;
            supervisor.set_waiting(&BTreeMap::new());
        }
        // Whoever waits to be in step with a daemon goes on without one.
        link.unsent.retain(|event| !matches!(event, Event::Sync(_) | Event::Updated));
        if let Ok(Some(event)) = tokio::time::timeout(RECONNECT_INTERVAL, link.events.recv()).await
        {
            link.unsent.drain(..link.unsent.len().saturating_sub(MAX_UNSENT));
            link.unsent.push_back(event);
        }
    }
}

struct Link<'a> {
    supervisor: &'a Supervisor,
    events: mpsc::Receiver<Event>,
    unsent: VecDeque<Event>,
}

impl Link<'_> {
    async fn session(&mut self, client: Client) -> io::Result<()> {
        let (mut reader, mut writer) = client.into_async()?;
        let knows_sessions = self.knows_sessions().await?;
        writer.send(&Request::Supervise).await?;
        if knows_sessions {
            writer.send(&Request::Harness(HarnessEvent::FollowsSessions)).await?;
        }
        // Their results are for this daemon alone.
        let mut pastes = FuturesUnordered::new();
        let (mut told, mut syncs) = (BTreeMap::new(), VecDeque::new());
        loop {
            let states = self.states();
            if states != told {
                told.clone_from(&states);
                writer.send(&Request::Harness(HarnessEvent::States(states))).await?;
            }
            while let Some(event) = self.unsent.pop_front() {
                let request = match event {
                    Event::Sync(done) => {
                        syncs.push_back(done);
                        Some(Request::Sync)
                    }
                    event => for_daemon(event).map(Request::Harness),
                };
                if let Some(request) = request {
                    writer.send(&request).await?;
                }
            }
            tokio::select! {
                Some(event) = self.events.recv() => self.unsent.push_back(event),
                Some(pasted) = pastes.next() => writer.send(&Request::Harness(pasted)).await?,
                reply = reader.receive() => match reply? {
                    Some(Reply::Config(texts)) => match harness::entries_in(&texts) {
                        Ok(entries) => self.supervisor.reload(&entries),
                        Err(error) => tracing::error!(
                            "the supervisor is older than the config ({}): run `sayso daemon stop` and `sayso daemon start`",
                            error.message()
                        ),
                    },
                    Some(Reply::Waiting(counts)) => self.supervisor.set_waiting(&counts),
                    Some(Reply::Conversations(ids)) => self.supervisor.set_conversations(&ids),
                    Some(Reply::Paste { id, harness, text }) => {
                        let pasted = self.supervisor.paste(harness, text);
                        pastes.push(pasted.map(move |it| HarnessEvent::Pasted { id, failure: it.err() }));
                    }
                    Some(Reply::Synced) => drop(syncs.pop_front()),
                    Some(Reply::Failed(_) | Reply::Stopping) | None => return Ok(()),
                    Some(_) => {}
                },
            }
        }
    }

    /// An older daemon hangs up on a request that it cannot read, so this has its own connection.
    async fn knows_sessions(&self) -> io::Result<bool> {
        let client = Client::if_running(&self.supervisor.shared.home);
        let (mut reader, mut writer) = client.ok_or(io::ErrorKind::NotConnected)?.into_async()?;
        writer.send(&Request::Sessions { follow: false }).await?;
        Ok(!matches!(reader.receive().await, Ok(Some(Reply::Failed(_)))))
    }

    fn states(&self) -> BTreeMap<String, HarnessState> {
        let table = lock(&self.supervisor.table);
        let states = table.current.iter().map(|(name, handle)| {
            let status = handle.status();
            let state = HarnessState {
                is_attended: handle.has_keyboard(),
                problem: status.problem(),
                takes_messages: status.takes_messages,
                lacks_channel: status.lacks_channel,
            };
            (name.to_string(), state)
        });
        states.collect()
    }
}

fn for_daemon(event: Event) -> Option<HarnessEvent> {
    let named = |name: &str, fields| HarnessEvent::Event { name: name.into(), fields };
    Some(match event {
        Event::Changed(it) => named(
            "harness",
            json!({ "harness": it.name, "state": it.state, "attention": it.attention }),
        ),
        Event::Notice { title, body, screen } => HarnessEvent::Notice { title, body, screen },
        Event::DevChannelsConfirmed { harness, firing } => {
            let fields = json!({
                "harness": harness,
                "version": firing.version,
                "entries": firing.entries,
                "signature": firing.signature,
            });
            named("dev_channels_confirmed", fields)
        }
        Event::Autoconfirm { harness, refusal } => {
            let outcome = refusal.map_or("confirmed".into(), |reason| reason.to_string());
            HarnessEvent::Autoconfirm { harness: harness.to_string(), outcome }
        }
        Event::Updated | Event::Sync(_) => return None,
    })
}
