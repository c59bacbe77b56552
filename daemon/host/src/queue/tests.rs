use std::time::UNIX_EPOCH;

use rand::SeedableRng;
use sayso_control::agent::{Progress, Report};
use sayso_control::time::{Instant, Now};
use sayso_control::{Action, EntryPoint};
use sayso_proto::frame::RefusalCode;
use sayso_proto::{Channel, Scope, Verdict};

use super::*;
use crate::{Write, audit::Entry};

struct Host {
    queue: Queue,
    now: Now,
    consent: Vec<Channel>,
    calls: u64,
    lines: Vec<Entry>,
    disk: Result<(), String>,
}

impl Host {
    fn new() -> Self {
        let settings = Settings {
            host: "host".into(),
            pin: Pin([0; 32]),
            timeout: Duration::from_mins(10),
            expire_dialogs: false,
            notify_after: Duration::from_secs(20),
            device_paired: false,
            local_browser: false,
            host_watched: true,
        };
        let queue = Queue::new(settings, Default::default(), SeedableRng::seed_from_u64(1));
        let consent = vec![Channel::Device, Channel::Elicitation, Channel::Local];
        let now = Now { mono: Instant::default(), wall: UNIX_EPOCH };
        Self { queue, now, consent, calls: 0, lines: Vec::new(), disk: Ok(()) }
    }

    /// Makes each write that the queue has asked for.
    fn write(&mut self) {
        while let Some(write) = self.queue.writes.poll_write() {
            if let (Write::Line(line) | Write::RetriedLine(line), Ok(())) = (write, &self.disk) {
                self.lines.push(*line);
            }
            self.queue.writes.on_written(self.disk.clone());
            let (id, result) = self.queue.writes.poll_result().unwrap();
            self.queue.on_written(self.now, id, result);
        }
    }

    fn submit(&mut self, call: Call) -> Waiter {
        self.submit_as(Action::Prompt, call)
    }

    fn submit_as(&mut self, action: Action, call: Call) -> Waiter {
        self.calls += 1;
        let waiter = Waiter::Agent(Peer { client: ClientId(self.calls), process: None }, Tag(0));
        let evaluation = Evaluation::plain(action, "why".into(), self.consent.clone());
        let submission = Submission::new(waiter, call, evaluation);
        self.queue.submit(self.now, Submission { room: self.disk.clone(), ..submission });
        self.write();
        waiter
    }

    fn only(&self) -> &Pending {
        let [pending] = self.queue.list()[..] else {
            panic!("{} requests wait", self.queue.count())
        };
        pending
    }

    fn answer(&mut self, verdict: Verdict) {
        self.queue.answer_on_host(self.now, self.only().request.id, None, verdict).unwrap();
        self.write();
    }

    fn approve(&mut self) {
        self.answer(Verdict::allow(Scope::Once));
    }

    fn wait(&mut self, seconds: u64) {
        self.now.mono += Duration::from_secs(seconds);
        self.queue.tick(self.now);
        self.write();
    }

    fn report(&mut self, event: Progress) {
        self.queue.report(self.now, &Report::new("claude", "s", event));
        self.write();
    }

    fn effects(&mut self) -> Vec<Effect> {
        std::iter::from_fn(|| self.queue.poll_effect()).collect()
    }

    /// Those since the last look.
    fn responses(&mut self) -> Vec<&'static str> {
        let word = |effect| match effect {
            Effect::Decided(_, Response::Allow { .. }) => Some("allow"),
            Effect::Decided(_, Response::Deny { .. }) => Some("deny"),
            Effect::Decided(_, Response::Defer) | Effect::Deferred(..) => Some("defer"),
            Effect::Decided(_, Response::Ask { .. }) => Some("ask"),
            _ => None,
        };
        self.effects().into_iter().filter_map(word).collect()
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.lines.iter().map(|line| line.outcome).collect()
    }
}

fn call(entry_point: EntryPoint, tool_use_id: Option<&str>) -> Call {
    let call = Call::new(entry_point, "db", "wipe", "{}".parse().unwrap());
    Call { session: Some("s".into()), tool_use_id: tool_use_id.map(Into::into), ..call }
}

fn in_dialog(entry_point: EntryPoint, tool_use_id: Option<&str>) -> Call {
    Call { dialog: true, ..call(entry_point, tool_use_id) }
}

fn ran(tool_use_id: &str) -> Progress {
    Progress::Ran {
        tool_use_id: Some(tool_use_id.into()),
        identity: Some(call(EntryPoint::Prompt, None).identity()),
    }
}

#[test]
fn one_approval_carries_a_call_through_each_way_once() {
    let mut host = Host::new();
    host.submit(call(EntryPoint::Gate, Some("1")));
    host.approve();
    host.submit(call(EntryPoint::Prompt, None));
    host.submit(Call { session: Some("gateway".into()), ..call(EntryPoint::Gateway, Some("1")) });
    assert_eq!((host.responses(), host.outcomes()), (vec!["allow"; 3], vec![Outcome::Allowed]));

    host.submit(call(EntryPoint::Gateway, Some("1")));
    assert_eq!((host.responses(), host.queue.count()), (vec![], 1));
}

#[test]
fn an_answer_on_the_channel_learns_its_id_from_a_prompt_that_comes_after_it() {
    let mut host = Host::new();
    host.submit(in_dialog(EntryPoint::Gate, Some("1")));
    host.submit(in_dialog(EntryPoint::Channel, None));
    host.approve();
    host.submit(in_dialog(EntryPoint::Prompt, None));
    host.submit(Call { session: Some("gateway".into()), ..call(EntryPoint::Gateway, Some("1")) });
    assert_eq!(host.responses(), ["ask", "allow", "allow", "allow"]);
}

#[test]
fn an_unspent_approval_does_not_serve_the_next_call_with_the_same_words() {
    let mut host = Host::new();
    host.submit(call(EntryPoint::Gate, Some("1")));
    host.approve();
    host.submit(in_dialog(EntryPoint::Gate, Some("2")));
    host.submit(in_dialog(EntryPoint::Channel, None));
    host.submit(in_dialog(EntryPoint::Prompt, None));
    assert_eq!((host.responses(), host.queue.count()), (vec!["allow", "ask"], 1));
}

#[test]
fn calls_are_not_joined_when_unsure() {
    let prompt = || in_dialog(EntryPoint::Prompt, Some("1"));
    let other_args = Call { args: "[1]".parse().unwrap(), ..call(EntryPoint::Gateway, Some("1")) };
    for second in [
        prompt(),
        other_args,
        Call { tool: "read".into(), ..call(EntryPoint::Gateway, Some("1")) },
        call(EntryPoint::Gateway, Some("2")),
        Call { lossy: true, ..in_dialog(EntryPoint::Channel, None) },
        Call { session: Some("other".into()), ..in_dialog(EntryPoint::Channel, None) },
    ] {
        let mut host = Host::new();
        host.submit(prompt());
        host.submit(second.clone());
        assert_eq!(host.queue.count(), 2, "{second:?}");
    }
}

#[test]
fn an_approval_on_the_host_does_not_carry_over_to_a_stricter_rule() {
    let mut host = Host::new();
    host.submit(call(EntryPoint::Gate, Some("1")));
    host.approve();
    host.consent = vec![Channel::Device];
    host.submit(call(EntryPoint::Gateway, Some("1")));
    assert_eq!(host.responses(), ["allow", "deny"]);
}

#[test]
fn a_dialog_alerts_late_and_outlives_the_timeout() {
    let mut host = Host::new();
    host.submit(in_dialog(EntryPoint::Prompt, None));
    let alert = Effect::Alert(host.only().request.id);
    host.wait(19);
    assert!(!host.effects().contains(&alert));
    host.wait(1);
    assert_eq!(host.effects(), [alert]);
    host.wait(12 * 3600 - 21);
    assert_eq!(host.queue.count(), 1);
    host.wait(1);
    assert_eq!(host.outcomes(), [Outcome::Expired]);
}

#[test]
fn a_prompt_does_not_take_the_id_of_a_call_that_is_at_the_gateway() {
    let mut host = Host::new();
    let at_gateway = || Call { session: None, ..call(EntryPoint::Gateway, Some("1")) };
    host.submit(in_dialog(EntryPoint::Gate, Some("1")));
    host.submit(at_gateway());
    host.answer(Verdict::deny("no"));
    host.submit(in_dialog(EntryPoint::Prompt, None));
    host.approve();
    host.submit(at_gateway());
    assert_eq!(host.responses(), ["ask", "deny", "allow"]);
    assert_eq!(host.only().call.entry_point, EntryPoint::Gateway);
}

#[test]
fn expire_dialogs_applies_the_timeout_and_the_gateway_caps_it() {
    let mut host = Host::new();
    let settings = Settings {
        expire_dialogs: true,
        timeout: Duration::from_hours(1),
        ..host.queue.settings.clone()
    };
    host.queue.set(host.now, settings);
    host.submit(in_dialog(EntryPoint::Prompt, None));
    host.submit(Call { session: None, ..call(EntryPoint::Gateway, None) });
    let minutes: Vec<_> =
        host.queue.list().iter().map(|it| it.expires_at().0.as_secs() / 60).collect();
    assert_eq!(minutes, [60, 25]);
}

#[test]
fn a_request_that_nobody_could_learn_of_waits_a_minute_unless_somebody_comes() {
    let mut host = Host::new();
    let watched = host.queue.settings.clone();
    host.queue.set(host.now, Settings { host_watched: false, ..watched.clone() });
    host.submit(call(EntryPoint::Ask, None));
    host.wait(30);
    host.submit(call(EntryPoint::Ask, None));
    host.wait(30);
    assert!(host.lines[0].reason.contains("sayso approve --watch"));
    host.queue.set(host.now, watched);
    assert_eq!(host.only().expires_at().0, Duration::from_secs(630));
}

#[test]
fn an_answer_that_comes_after_the_deadline_is_too_late_even_if_no_timer_has_fired() {
    let mut host = Host::new();
    host.submit(call(EntryPoint::Ask, None));
    let (id, woken) =
        (host.only().request.id, Now { mono: Instant(Duration::from_mins(10)), ..host.now });
    let refusal =
        host.queue.answer_on_host(woken, id, None, Verdict::allow(Scope::Once)).unwrap_err();
    assert_eq!((refusal.code, host.responses()), (RefusalCode::AlreadyEnded, vec!["deny"]));
}

#[test]
fn nothing_is_allowed_while_the_log_refuses() {
    let mut host = Host::new();
    host.disk = Err("the disk is full".into());
    host.submit_as(Action::Allow, call(EntryPoint::Gate, None));
    host.submit(call(EntryPoint::Gate, Some("1")));
    host.approve();
    // Handed to the agent's dialog, it would be out of the log's reach.
    host.submit(in_dialog(EntryPoint::Gate, Some("2")));
    host.submit(in_dialog(EntryPoint::Prompt, None));
    assert_eq!(host.responses(), ["deny"; 4]);
}

#[test]
fn a_stricter_policy_ends_the_requests_that_it_would_not_have_put() {
    let mut host = Host::new();
    for tool in ["same", "looser", "denied", "narrower"] {
        host.submit(Call { tool: tool.into(), ..call(EntryPoint::Gate, None) });
    }
    host.queue.reconsider(host.now, |call, _| {
        let (action, consent) = match call.tool.as_str() {
            "looser" => (Action::Allow, host.consent.clone()),
            "denied" => (Action::Deny, host.consent.clone()),
            "narrower" => (Action::Prompt, vec![Channel::Device]),
            _ => (Action::Prompt, host.consent.clone()),
        };
        Evaluation::plain(action, "why".into(), consent)
    });
    let left: Vec<_> = host.queue.list().iter().map(|it| it.request.tool.clone()).collect();
    assert_eq!((left, host.responses()), (vec!["same".into(), "looser".into()], vec!["deny"; 2]));
}

#[test]
fn a_call_that_ran_withdraws_its_own_card_and_not_its_twins() {
    let mut host = Host::new();
    for id in ["1", "2"] {
        host.submit(in_dialog(EntryPoint::Gate, Some(id)));
        host.submit(in_dialog(EntryPoint::Prompt, None));
    }
    let first = host.queue.list()[0].request.id;
    host.report(ran("2"));
    assert_eq!(
        (host.only().request.id, host.outcomes()),
        (first, vec![Outcome::AnsweredElsewhere])
    );
}

#[test]
fn a_denial_is_called_late_only_if_that_very_call_ran() {
    let mut host = Host::new();
    for _ in 0..2 {
        host.submit(in_dialog(EntryPoint::Prompt, None));
        host.answer(Verdict::deny(""));
    }
    host.report(ran("x"));
    host.report(ran("y"));
    let lines = &host.lines;
    assert_eq!(lines.iter().map(|line| line.ran).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(lines[2].id, lines[1].id);
}

#[test]
fn the_end_of_a_turn_leaves_a_subagents_dialog_and_a_held_gate() {
    let mut host = Host::new();
    host.submit(in_dialog(EntryPoint::Prompt, Some("1")));
    host.submit(Call { subagent: Some("a".into()), ..in_dialog(EntryPoint::Prompt, Some("2")) });
    host.submit(call(EntryPoint::Gate, Some("3")));
    host.report(Progress::Stopped);
    assert_eq!(host.responses(), ["defer"]);
    host.report(Progress::SessionEnded);
    assert_eq!(host.responses(), ["defer", "deny"]);
}

#[test]
fn only_the_caller_that_was_asked_for_a_form_can_answer_with_one() {
    let mut host = Host::new();
    let yes = || Some(Verdict::allow(Scope::Once));
    let unasked = host.submit(call(EntryPoint::Gateway, None));
    let asked =
        host.submit(Call { offers: vec![Channel::Elicitation], ..call(EntryPoint::Gateway, None) });
    host.queue.answer_from_form(host.now, unasked, yes());
    host.queue.answer_from_form(host.now, asked, None);
    host.queue.answer_from_form(host.now, asked, yes());
    assert_eq!((host.responses(), host.queue.count()), (vec![], 2));
}

#[test]
fn the_queue_is_bounded() {
    let mut host = Host::new();
    (0..=MAX_PENDING).for_each(|_| _ = host.submit(call(EntryPoint::Ask, None)));
    assert_eq!((host.responses(), host.queue.count()), (vec!["deny"], MAX_PENDING));
    assert!(host.lines[0].reason.contains("limit of 10000 waiting requests"));
}

#[test]
fn a_stricter_policy_reaches_a_card_under_each_name_that_its_call_has_come_by() {
    let mut host = Host::new();
    host.submit(Call { alias: "sayso".into(), ..in_dialog(EntryPoint::Prompt, Some("1")) });
    host.submit(call(EntryPoint::Gateway, Some("1")));
    assert_eq!(host.queue.count(), 1);
    host.queue.reconsider(host.now, |call, _| {
        let action = if call.name() == "db/wipe" { Action::Deny } else { Action::Prompt };
        Evaluation::plain(action, "why".into(), host.consent.clone())
    });
    assert_eq!(host.responses(), ["deny"; 2]);
}
