//! What the host does for each request on the agent's socket.

use sayso_control::agent::{Ack, Progress, Reply, Report, Request};
use sayso_control::{Facts, Status};
use sayso_proto::frame::Session;

use crate::{Host, Output, Peer, files::REPORT, queue::Waiter};
use crate::{activity::Activity, messages::Channel};

impl Host {
    pub(crate) fn on_agent(&mut self, peer: Peer, request: Request) {
        let (now, waiter) = (self.now, |tag| Waiter::Agent(peer, tag));
        let reply = match request {
            Request::Hello { .. } => return,
            Request::Submit { tag, call, facts } => {
                return self.take_call((peer, tag), *call, facts, false);
            }
            Request::Check { tag, call } => {
                return self.take_call((peer, tag), *call, Facts::default(), true);
            }
            Request::Facts { tag: REPORT, facts } => {
                self.files.on_fingerprints(peer.client, facts);
                Reply::Accepted(Ack)
            }
            Request::Facts { tag, facts } => return self.take_facts((peer, tag), facts),
            Request::Elicited { tag, verdict } => {
                return self.queue.answer_from_form(now, waiter(tag), verdict);
            }
            Request::Withdraw { tag, answered } => {
                self.intake.remove((peer, tag));
                self.queue.withdraw(now, waiter(tag), answered);
                return self.queue.undelivered(now, waiter(tag));
            }
            Request::OpenSession { id, agent, cwd, is_unregistered, process } => {
                let session = Session { id, agent, cwd };
                return self.open_channel(Channel { peer, session, is_unregistered, process });
            }
            Request::Delivered => return self.on_delivered(peer.client),
            Request::Report(report) => {
                self.on_report(&report);
                match self.files.on_report(peer.client, &report) {
                    _ if self.add_listener(peer, &report) => Reply::Listening,
                    queries if queries.is_empty() => Reply::Accepted(Ack),
                    queries => Reply::NeedFacts { tag: REPORT, queries },
                }
            }
            Request::Pending => {
                self.catch_up();
                for pending in self.queue.list().into_iter().filter(|it| it.is_awaited_by(peer)) {
                    self.out.push(Output::Agent(peer, Reply::Card(pending.card(now))));
                }
                Reply::Synced
            }
            Request::Say { text } => {
                let id = self.new_secret();
                let said = self.messages.say(peer.client, (id, text), &self.devices, &mut self.out);
                said.map_or_else(Reply::Failed, |()| Reply::Accepted(Ack))
            }
            Request::Status => {
                let mut devices = self.status().devices;
                devices.retain(|device| device.is_device_channel());
                Reply::Status(Status { devices, ..Status::default() }.into())
            }
        };
        self.out.push(Output::Agent(peer, reply));
    }

    fn on_report(&mut self, report: &Report) {
        self.queue.report(self.now, report);
        self.carry_out_effects();
        self.on_session_report(report);
        match report.event {
            Progress::Ran { identity: Some(identity), .. } => {
                let (time, session) = (self.now.wall, report.session.clone());
                // After the line of the request that it has ended.
                self.out.push(Output::Activity(Activity::Ran { time, session, identity }));
            }
            Progress::SessionEnded => self.free_listeners(|own| own == report.session),
            _ => {}
        }
    }
}
