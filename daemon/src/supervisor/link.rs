//! The supervisor as a client of the daemon: it is given the config, and says how the harnesses are.

use std::collections::{BTreeMap, VecDeque};
use std::{io, time::Duration};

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
        writer.send(&Request::Supervise).await?;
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
                reply = reader.receive() => match reply? {
                    Some(Reply::Config(texts)) => match harness::entries_in(&texts) {
                        Ok(entries) => self.supervisor.reload(&entries),
                        Err(error) => tracing::error!(
                            "the supervisor is older than the config ({}): run `sayso daemon stop` and `sayso daemon start`",
                            error.message()
                        ),
                    },
                    Some(Reply::Waiting(counts)) => self.supervisor.set_waiting(&counts),
                    Some(Reply::Synced) => drop(syncs.pop_front()),
                    Some(Reply::Failed(_) | Reply::Stopping) | None => return Ok(()),
                    Some(_) => {}
                },
            }
        }
    }

    fn states(&self) -> BTreeMap<String, HarnessState> {
        let table = lock(&self.supervisor.table);
        let states = table.current.iter().map(|(name, handle)| {
            let (is_attended, problem) = (handle.has_keyboard(), handle.status().problem());
            (name.to_string(), HarnessState { is_attended, problem, ..Default::default() })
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
