//! What the agent's account can and cannot do.

use std::time::Duration;

use sayso_control::admin::Request;
use sayso_control::agent::{self, Tag};
use sayso_control::{Call, EntryPoint, Filter};
use sayso_proto::{Args, Channel, Kind, Scope, Verdict};
use serde_json::json;

use super::{TOKEN, installed};
use crate::support::{submission, wait_until};

#[test]
#[ignore = "needs root and socat"]
fn each_forbidden_command_and_each_administrators_message_is_refused() {
    let (machine, phone) = installed("");
    let mut gate = machine.gate("agent", "", "dropdb shop");
    let id = machine.only_pending()["id"].as_str().unwrap().to_owned();
    let device = &phone.device.hosts()[0].device_id;
    let (approve, revoke) = (format!("approve {id}"), format!("devices revoke {device} --yes"));
    let commands = [
        &approve,
        &revoke,
        "pair",
        "pair --web",
        "pause 1h",
        "send s more",
        "away",
        "back",
        "policy allow a4f2c0",
        "policy remove 1",
        "grants revoke --all",
        "setup web --url https://a.example",
        "setup push",
        "daemon stop",
        "audit",
        "system uninstall",
        "system run",
        "system install --for agent",
    ];
    for command in commands {
        let complaint = machine.agent(&format!("sayso {command}")).failed(1);
        assert!(complaint.contains("run it with sudo"), "{command}: {complaint}");
    }
    for command in ["daemon start", "daemon run", "up", "demo", "system serve", "system gateway"] {
        machine.agent(&format!("sayso {command}")).failed(1);
    }

    let (length, only) =
        (Duration::from_hours(1), Filter { session: Some("s".into()), project: None });
    let requests = [
        Request::Answer {
            id: id.parse().unwrap(),
            digest: None,
            verdict: Verdict::allow(Scope::Once),
        },
        Request::Pair,
        Request::PairBrowser { or_app: true },
        Request::Revoke(device.parse().unwrap()),
        Request::Ping { timeout: length },
        Request::RevokeGrant(None),
        Request::Pause { length },
        Request::PauseOnly { length, only },
        Request::Away(true),
        Request::Send { session: "s".into(), text: "More".into() },
        Request::FlushActivity,
        Request::Reload { note: Some("forged".into()) },
        Request::StartSupervisor,
    ];
    for request in requests {
        for (socket, words) in
            [("admin", "run it with sudo"), ("control", "cannot read the request")]
        {
            let mut raw = machine.raw(socket);
            raw.write_line(json!(request));
            assert!(raw.wait_for_line("").contains(words), "{request:?}: {}", raw.stdout());
        }
    }
    for script in [
        "echo >> /etc/sayso/config.toml",
        "ls /var/lib/sayso",
        "ls /var/lib/sayso-servers",
        "rm /etc/sayso-system.json",
        "rm /run/sayso/control.sock",
        "echo >> /run/sayso/config.toml",
        "echo >> /usr/local/bin/sayso",
        "rm /etc/claude-code/managed-settings.d/sayso.json",
        "socat /dev/null UNIX-CONNECT:/run/sayso/launcher.sock",
        "kill $(sayso daemon status --json | sed 's/.*\"pid\":\\([0-9]*\\).*/\\1/')",
    ] {
        let complaint = machine.agent(script).stderr;
        assert!(
            complaint.contains("ermission denied") || complaint.contains("not permitted"),
            "{script}: {complaint}"
        );
    }

    assert!(gate.is_running());
    machine.root(&format!("sayso approve {id}")).ok();
    assert_eq!(gate.finish().decision(), "allow");
    let gate = machine.gate("agent", "", "dropdb till");
    machine.agent(&format!("sayso deny {}", machine.only_pending()["id"])).ok();
    assert_eq!(gate.finish().decision(), "deny");
    assert!(machine.gate("other", "", "ls").finish().failed(2).contains("serves only agent"));
    assert!(
        machine.agent("sayso doctor").ok().contains("its owners, modes and locks are in order")
    );
    machine.root("sayso doctor").ok();
}

#[test]
#[ignore = "needs root and socat"]
fn a_form_that_the_agent_claims_approves_nothing_and_the_daemon_reads_no_file_for_it() {
    let (machine, _phone) = installed("");
    let mut raw = machine.raw("control");
    let args = Args::of(&json!({ "command": "dropdb shop" })).unwrap();
    let call = Call::new(EntryPoint::Gateway, "claude", "Bash", args);
    let (session, offers) = (Some("s".into()), vec![Channel::Client, Channel::Elicitation]);
    raw.write_line(json!(submission(1, Call { kind: Kind::Shell, session, offers, ..call })));
    assert!(raw.wait_for_line("held").contains(r#""asking":"device""#));
    raw.write_line(json!(agent::Request::Elicited {
        tag: Tag(1),
        verdict: Some(Verdict::allow(Scope::Exact))
    }));

    // A caller of the first release has the daemon find its facts.
    raw.write_line(json!(agent::Request::Hello { protocol: sayso_control::PROTOCOL, facts: 0 }));
    let args = Args::of(&json!({ "file_path": "/etc/sayso/config.toml", "content": "" })).unwrap();
    let call = Call {
        kind: Kind::Write,
        cwd: Some("/etc/sayso".into()),
        ..Call::new(EntryPoint::Gate, "claude", "Write", args)
    };
    raw.write_line(json!(submission(2, call)));
    raw.wait_for_line("need_facts");
    assert!(!raw.stdout().contains("decided") && !raw.stdout().contains(TOKEN), "{}", raw.stdout());
}

#[test]
#[ignore = "needs root and socat"]
fn a_hook_is_not_diverted_starts_no_daemon_and_takes_no_other_accounts_socket() {
    let (machine, _phone) = installed("[[policy.rules]]\nshell = 'deploy'\noutcome = 'deny'");
    machine.write("agent", "lax/config.toml", "policy.default = 'allow'");
    let diverted = "SAYSO_HOME=$HOME/lax XDG_CONFIG_HOME=$HOME/lax XDG_STATE_HOME=$HOME/lax";
    assert_eq!(machine.gate("agent", diverted, "deploy").finish().decision(), "deny");
    assert!(machine.agent("sayso policy check --shell deploy").ok().contains("deny"));

    machine.root("sayso daemon stop").ok();
    assert!(
        machine.gate("agent", diverted, "ls").finish().failed(2).contains("only root can start it")
    );
    let read = r#"{"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":{}}"#;
    machine.spawn("agent", "sayso hook claude").feed(read).finish().failed(2);
    assert_eq!(machine.agent("ls lax").ok(), "config.toml\n");
    assert!(machine.agent("sayso doctor").stdout.contains("only root can start it"));

    machine.root("chmod 777 /run/sayso").ok();
    let _impostor =
        machine.spawn("agent", "exec socat UNIX-LISTEN:/run/sayso/control.sock,fork /dev/null");
    wait_until("the socket", || machine.agent("test -S /run/sayso/control.sock").code == 0);
    assert!(machine.gate("agent", "", "ls").finish().failed(2).contains("is not sayso's own"));
    machine.root("rm /etc/codex/requirements.toml; chmod 755 /etc/sayso").ok();
    let report = machine.agent("sayso doctor").stdout;
    for fault in
        ["/run/sayso has the owner", "/etc/sayso has the owner", "Codex's hooks are not locked"]
    {
        assert!(report.contains(fault), "{report}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_harness_runs_as_the_user_and_is_told_none_of_the_config_but_its_own() {
    let (machine, _phone) = installed(
        "[harness.worker]\ncommand = 'sh'\nargs = ['-c', 'echo I am $(id -un); exec cat']",
    );
    wait_until("the harness", || {
        machine.agent("sayso harness logs worker").stdout.contains("I am agent")
    });
    assert!(machine.agent("sayso harness run -- id -un").ok().contains("agent"));
    assert!(machine.root("sayso harness list").failed(1).contains("as agent"));

    let mut raw = machine.raw("admin");
    raw.write_line(json!(Request::Supervise));
    let config = raw.wait_for_line("config");
    assert!(config.contains("harness.worker") && !config.contains(TOKEN), "{config}");
}
