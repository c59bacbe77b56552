//! Who is told of what happens: the callers, the devices, the watchers and the logs.

use sayso_control::admin::{self, HarnessEvent};
use sayso_control::agent::{self, Response};
use sayso_control::time::timestamp;
use sayso_proto::frame::Notice;
use sayso_proto::{Args, Frame, RequestId, Secret, preview::visible};
use serde_json::{Value, json};

use crate::queue::{Effect, Settings, Waiter};
use crate::{Config, Host, Output, Push, audit::Entry, devices::Devices};

pub(crate) fn settings(
    config: &Config,
    devices: &Devices,
    host_watched: bool,
    away: bool,
) -> Settings {
    Settings {
        host: config.name.clone(),
        pin: devices.pin,
        timeout: config.timeout,
        expire_dialogs: config.expire_dialogs,
        notify_after: if away { Default::default() } else { config.notify_after },
        device_paired: devices.enabled().any(|device| !device.is_on_host()),
        local_browser: devices.enabled().any(|device| device.is_on_host()),
        host_watched,
    }
}

impl Host {
    pub(crate) fn carry_out_effects(&mut self) {
        while let Some(effect) = self.queue.poll_effect() {
            self.carry_out(effect);
        }
    }

    /// Ends what is overdue, before the queue is listed.
    pub(crate) fn catch_up(&mut self) {
        self.queue.tick(self.now);
        self.carry_out_effects();
    }

    fn carry_out(&mut self, effect: Effect) {
        let out = &mut self.out;
        match effect {
            Effect::Held(Waiter::Agent(peer, tag), held) => {
                out.push(Output::Agent(peer, agent::Reply::Held { tag, held }));
            }
            Effect::Held(Waiter::Ping(client), held) => {
                out.reply(client, admin::Reply::Held { held });
            }
            Effect::Held(Waiter::Pairing, held) => self.on_pairing_held(&held),
            Effect::Decided(Waiter::Agent(peer, tag), response) => {
                out.push(Output::Agent(peer, agent::Reply::Decided { tag, response }));
            }
            Effect::Decided(Waiter::Ping(client), response) => {
                out.reply(client, admin::Reply::Decided { response });
            }
            Effect::Decided(Waiter::Pairing, response) => self.on_pairing_decided(response),
            Effect::Deferred(peer, tag) => {
                let response = Response::Defer;
                out.push_now(Output::Agent(peer, agent::Reply::Decided { tag, response }));
            }
            Effect::Activity(activity) => out.push_now(Output::Activity(activity)),
            Effect::Offer(id) => {
                self.offer(id);
                let Some(pending) = self.queue.get(id) else { return };
                self.harnesses.on_offer(pending, &mut self.out);
                if let Some(session) = &pending.details.session {
                    self.sessions.on_offer(self.now, id, session);
                }
                let card = || admin::Reply::Card(pending.card(self.now));
                self.admins.tell_watchers(&mut self.out, card);
            }
            Effect::Alert(id) => {
                let Some(pending) = self.queue.get(id) else { return };
                let (alias, tool) = (&pending.request.alias, &pending.request.tool);
                let fields = json!({ "id": id, "alias": alias, "tool": tool });
                // A device may have gone to sleep since. If none acknowledges this, it is woken.
                if pending.alert_at > pending.opened {
                    self.offer(id);
                }
                self.out.push(Output::Alert(id));
                self.event("approval_waiting", fields);
            }
            Effect::Ended { resolution, on_devices } => {
                let (id, outcome) = (resolution.id, resolution.outcome);
                self.harnesses.on_ended(id, out);
                self.sessions.on_request_ended(self.now, id);
                if on_devices {
                    out.push(Output::Push(Push::Ended(id)));
                }
                self.devices.show(on_devices, &Frame::ApprovalResolved(resolution.clone()), out);
                self.event("approval_resolved", json!({ "id": id, "outcome": outcome }));
                self.admins.on_ended(&resolution, &mut self.out);
            }
            Effect::RuleFailed(why) => {
                let title = "The call was allowed, but its rule was not written";
                self.announce("rule_failed", &format!("{title}: {why}"));
                self.notify("rule_failed", title.into(), why, None);
            }
            Effect::Counted { outcome, by, waited } => {
                out.push(Output::Counted { outcome, by, waited });
            }
        }
    }

    /// Shows a request on the connected devices, and sees to a wake-up if none takes it.
    fn offer(&mut self, id: RequestId) {
        let Some(pending) = self.queue.get(id) else { return };
        let (offer, is_for_devices) = (pending.offer(self.now), pending.is_for_devices());
        if is_for_devices {
            let online = self.devices.is_any_online(self.queue.takes_local_browser(id));
            self.out.push(Output::Push(Push::Offered { id, offer: offer.clone(), online }));
        }
        self.devices.show(is_for_devices, &Frame::ApprovalRequest(offer), &mut self.out);
    }

    /// After any change to the config, the devices or the watchers.
    pub(crate) fn on_change(&mut self) {
        let watched = self.has_desktop || !self.admins.watchers.is_empty();
        self.queue
            .set(self.now, settings(&self.config, &self.devices, watched, self.sessions.away));
        self.send_status_to_watchers();
    }

    pub(crate) fn on_harness(&mut self, event: HarnessEvent) {
        match event {
            HarnessEvent::States(states) => {
                for (name, _) in states.iter().filter(|(_, state)| !state.is_attended) {
                    if !self.harnesses.states.contains_key(name) {
                        // Its calls may have come to a new daemon before the supervisor did.
                        self.queue.withdraw_forms(self.now, name);
                    }
                    self.queue.on_detached(self.now, name);
                }
                self.harnesses.states = states;
                self.sessions.changes.all = true;
                self.send_status_to_watchers();
            }
            HarnessEvent::Event { name, fields } => self.event(&name, fields),
            HarnessEvent::Notice { title, body, screen } => {
                self.alert("harness", title, body, screen);
            }
            HarnessEvent::FollowsSessions => {
                self.harnesses.conversations = Some(Default::default());
                self.send_conversations();
            }
            HarnessEvent::Pasted { id, failure } => self.on_pasted(id, failure),
            // The driver keeps the metrics.
            HarnessEvent::Autoconfirm { .. } => {}
        }
    }

    /// Tells every device, now or when it next connects.
    pub(crate) fn notify(
        &mut self,
        kind: &str,
        title: String,
        body: String,
        screen: Option<String>,
    ) {
        let id = self.new_secret();
        self.post(Notice { id, kind: kind.into(), title, body, screen });
    }

    /// As [`Self::notify`], and while the person is away it wakes a closed app.
    pub(crate) fn alert(
        &mut self,
        kind: &str,
        title: String,
        body: String,
        screen: Option<String>,
    ) {
        let id = self.new_secret();
        if self.sessions.away {
            let online = self.devices.is_any_online(false);
            self.out.push(Output::Push(Push::Notice { id, online }));
        }
        self.post(Notice { id, kind: kind.into(), title, body, screen });
    }

    fn post(&mut self, notice: Notice) {
        if !self.devices.registry.devices.is_empty() {
            self.messages.post(Frame::Notice(notice), &self.devices, &mut self.out);
        }
    }

    pub(crate) fn new_secret(&mut self) -> Secret {
        Secret(rand::RngExt::random(&mut self.random))
    }

    /// For `sayso events`. `fields` is an object.
    fn event(&mut self, name: &str, mut fields: Value) {
        let mut event = json!({ "event": name, "time": timestamp(self.now.wall) });
        if let (Some(event), Some(fields)) = (event.as_object_mut(), fields.as_object_mut()) {
            event.append(fields);
        }
        self.admins.on_event(event, &mut self.out);
    }

    /// The audit line of something that is done to sayso itself.
    pub(crate) fn entry(&mut self, what: &str, reason: &str, details: &Value) -> Entry {
        let args = Args::of(details).or_else(|_| Args::of(&json!({}))).expect("it is JSON");
        Entry::event(self.now.wall, self.queue.new_id(), what, reason.into(), args)
    }

    /// Puts it in the daemon's log and the events.
    pub(crate) fn announce(&mut self, what: &str, reason: &str) {
        tracing::info!("{}", visible(reason));
        self.event(what, json!({ "detail": reason }));
    }

    /// Writes an audit line and announces it, for what has happened even if the log is failing.
    pub(crate) fn record(&mut self, what: &str, reason: &str, details: &Value) {
        let entry = self.entry(what, reason, details);
        self.queue.writes.keep(self.now.mono, entry);
        self.announce(what, reason);
    }
}
