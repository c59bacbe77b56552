//! `sayso remote`, in a home of its own, against a real host.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;

use sayso_control::agent::{Reply, Request};
use sayso_control::{Call, EntryPoint};
use serde_json::{Value, json};

use crate::support::{Pty, Running, TEST_TIMEOUT, World};
use crate::terminal::{prompt, question};

/// A host, and the home of a terminal device that is paired with it.
fn paired() -> (World, World) {
    let (host, device) = (World::new(), World::new());
    let (pairing, link) = host.start_pairing();
    device.run(&["remote", "pair", &link, "--name", "laptop"]).ok();
    pairing.finish().ok();
    (host, device)
}

fn event(watching: &Running, having: &str) -> Value {
    serde_json::from_str(&watching.wait_for_line(having)).unwrap()
}

#[test]
fn json_lines_carry_a_request_out_and_its_answer_in() {
    let (host, device) = paired();
    let mut watching = device.spawn(&["remote", "watch", "--json"]);
    assert_eq!(event(&watching, "event")["event"], "ready");

    let asking = host.spawn(&["ask", "--", "echo", "first"]);
    let request = event(&watching, "echo first");
    assert_eq!([&request["event"], &request["tool"]], ["request", "ask"]);
    assert_eq!(request["args"], json!({ "command": "echo first" }));
    watching.write_line(json!({ "id": request["id"], "decision": "allow" }));
    assert_eq!(asking.finish().ok(), "first\n");
    let resolved = event(&watching, "\"resolved\"");
    assert_eq!((&resolved["id"], &resolved["outcome"]), (&request["id"], &json!("allowed")));

    let asking = host.spawn(&["ask", "--", "echo", "second"]);
    let id = &event(&watching, "echo second")["id"];
    watching.write_line(json!({ "id": id, "decision": "deny", "reason": "not now" }));
    assert!(asking.finish().failed(77).contains("not now"));
    assert_eq!(host.decisions(), ["allowed/device", "denied/device"]);
    assert!(!device.socket().exists() && device.paths().state("remote").is_dir());
}

#[test]
fn a_bad_line_is_reported_and_allows_nothing() {
    let (host, device) = paired();
    let asking = host.spawn(&["ask", "--", "true"]);
    let id = host.wait_for_pending(1)[0].request.id;
    let lines = [
        "yes".to_owned(),
        String::new(),
        json!({ "id": id }).to_string(),
        json!({ "id": id, "decision": "allow", "scoep": "once" }).to_string(),
        json!({ "id": id, "decision": "allow", "scope": "session" }).to_string(),
        json!({ "message": "anybody?" }).to_string(),
        json!({ "id": id, "decision": "deny" }).to_string(),
    ];
    let watching = device.spawn(&["remote", "watch", "--json"]).feed(lines.join("\r\n"));
    assert_eq!(event(&watching, "\"resolved\"")["outcome"], "denied");
    assert_eq!(watching.stdout().matches(r#""event":"error""#).count(), 5);
    asking.finish().failed(77);
}

/// Each of the two pipes holds a thousand lines or so.
#[test]
fn a_script_may_write_all_of_its_answers_before_it_reads_anything() {
    let count = 2500;
    let (host, device) = paired();
    let mut caller = host.agent();
    for tag in 0..count {
        let call = Call::new(EntryPoint::Ask, "sayso", "ask", tag.to_string().parse().unwrap());
        caller.send(&crate::support::submission(tag, call)).unwrap();
    }
    let cards = host.wait_for_pending(count as usize);

    let mut command = device.sayso(&["remote", "watch", "--json"]);
    let mut watching = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (watching.stdin.take().unwrap(), watching.stdout.take().unwrap());
    let (done, finished) = mpsc::channel();
    std::thread::spawn(move || {
        for card in &cards {
            let answer = json!({ "id": card.request.id, "decision": "deny" });
            writeln!(input, "not JSON\n{answer}").unwrap();
        }
        let lines = BufReader::new(output).lines().map(Result::unwrap);
        let (mut errors, mut denied) = (0, 0);
        for line in lines {
            errors += u64::from(line.contains(r#""event":"error""#));
            denied += u64::from(line.contains(r#""outcome":"denied""#));
            if denied == count {
                return done.send(errors).unwrap();
            }
        }
    });
    let errors = finished.recv_timeout(TEST_TIMEOUT);
    watching.kill().and_then(|()| watching.wait()).unwrap();
    assert_eq!(errors, Ok(count));
}

#[test]
fn scopes_answers_and_huge_numbers_pass_through() {
    let (host, device) = paired();
    let mut watching = device.spawn(&["remote", "watch", "--json"]);
    let hook = question(&host);
    let id = &event(&watching, "Which?")["id"];
    watching.write_line(json!({ "id": id, "decision": "allow", "answers": ["SQLite"] }));
    assert!(hook.finish().ok().contains(r#""answers":{"Which?":"SQLite"}"#));

    let call = || prompt(&host, "Bash", json!({ "command": "python3 -c 'print(1)'" }));
    let first = call();
    let id = &event(&watching, "python3")["id"];
    watching.write_line(json!({ "id": id, "decision": "allow", "scope": "session" }));
    assert!(
        first.finish().ok().contains("\"allow\"") && call().finish().ok().contains("\"allow\"")
    );

    let args = r#"{"row":123456789012345678901234567890}"#;
    let input = format!(
        r#"{{"hook_event_name":"PermissionRequest","tool_name":"mcp__db__drop","tool_input":{args}}}"#
    );
    let _hook = host.spawn(&["hook", "claude"]).feed(input);
    watching.wait_for_line(args);
}

#[test]
fn messages_go_both_ways_and_notices_are_printed() {
    let (host, device) = paired();
    let mut watching = device.spawn(&["remote", "watch", "--json"]);
    let mut session = host.agent();
    session
        .send(&Request::OpenSession {
            id: "s1".into(),
            agent: "claude".into(),
            cwd: None,
            is_unregistered: false,
            process: None,
        })
        .unwrap();
    assert_eq!(event(&watching, "\"sessions\"")["sessions"][0]["id"], "s1");
    watching.write_line(json!({ "message": "status?" }));
    let heard = session.expect().unwrap();
    assert_eq!(heard, Reply::Message { device: "laptop".into(), text: "status?".into() });
    let (sending, sent) = (event(&watching, "\"sending\""), event(&watching, "\"sent\""));
    assert_eq!((&sent["event"], &sent["id"]), (&json!("message_status"), &sending["id"]));
    session.request(&Request::Say { text: "all green".into() }).unwrap();
    assert_eq!(event(&watching, "all green")["event"], "message");

    host.run(&["pause", "1m"]).ok();
    assert_eq!(event(&watching, "sayso is paused")["event"], "notice");

    // It has signed, so the host would refuse a message that left before the list came.
    drop(watching);
    let _piped = device.spawn(&["remote", "watch", "--json"]).feed("{\"message\":\"early\"}\n");
    let heard = session.expect().unwrap();
    assert_eq!(heard, Reply::Message { device: "laptop".into(), text: "early".into() });
}

#[test]
fn the_full_screen_view_answers_and_ends_when_the_device_is_revoked() {
    let (host, device) = paired();
    let mut terminal = Pty::spawn(&device.sayso(&["remote", "watch"]), 100, 30);
    let asking = host.spawn(&["ask", "--", "true"]);
    terminal.wait_for("y approve");
    terminal.send("y");
    asking.finish().ok();
    assert_eq!(host.decisions(), ["allowed/device"]);

    let listed = device.json(&["remote", "list", "--json"]);
    host.run(&["devices", "revoke", listed[0]["device"].as_str().unwrap(), "--yes"]).ok();
    assert_eq!(terminal.finish(), 1);
    terminal.wait_for("this device was revoked");
    assert!(device.run(&["remote", "watch", "--json"]).failed(1).contains("was revoked"));
}

#[test]
fn unpairing_waits_for_the_watch_to_end_and_then_leaves_no_key() {
    let (_host, device) = paired();
    let name = device.json(&["remote", "list", "--json"])[0]["name"].take();
    let unpair = ["remote", "unpair", name.as_str().unwrap()];
    let watching = device.spawn(&["remote", "watch"]);
    watching.wait_for_line("connected");
    assert!(device.run(&unpair).failed(1).contains("end it first"));
    drop(watching);

    device.run(&unpair).ok();
    let mut files = std::fs::read_dir(device.paths().state("remote")).unwrap();
    assert!(files.all(|it| !it.unwrap().file_name().to_str().unwrap().starts_with("keys")));
    assert!(device.run(&["remote", "watch"]).failed(1).contains("no host is paired"));
    assert!(device.run(&["remote", "pair", "sayso://pair?v=1"]).failed(2).contains("whole link"));
}
