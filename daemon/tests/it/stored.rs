//! A home as version 1 stored it must open whole in every later version.

use std::collections::BTreeMap;
use std::{fs, path::Path};

use sayso::config::{files::Stored, system::System};
use sayso::devices::registry;
use sayso_host::StoredSessions;
use sayso_proto::Signer;
use serde_json::{Value, json};

use crate::support::{World, fixture};

fn version_1() -> World {
    let world = World::new();
    let mut copy = world.command("cp");
    copy.arg("-R").arg(fixture("stored/v1/home/.")).arg(&world.sayso_home);
    assert!(copy.status().unwrap().success());
    world
}

/// The same home on a free port, since tests run side by side.
fn version_1_with_no_port() -> World {
    let world = version_1();
    replace(&world.sayso_home.join("devices.json"), "\"port\": 36431", "\"port\": null");
    world
}

#[track_caller]
fn replace(file: &Path, old: &str, new: &str) -> String {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "{text}");
    let text = text.replace(old, new);
    fs::write(file, &text).unwrap();
    text
}

fn outcome(world: &World, line: &str) -> Value {
    world.json(&["policy", "check", "--shell", line, "--json"])["outcome"].take()
}

#[test]
fn its_key_and_devices_are_the_same() {
    let world = version_1();
    let pin = registry::host_key(&world.paths()).unwrap().public_key().pin();
    assert_eq!(pin.to_string(), "TM8bw3X8u_8MewPiMkXDMRIuqPORWKH-9r9v-uDKB1Q");
    let registry = registry::read(&world.paths()).unwrap();
    let devices: BTreeMap<_, _> = registry
        .devices
        .iter()
        .map(|it| (it.name.as_str(), (it.id().to_string(), it.revoked_at.is_some())))
        .collect();
    let expected = [("phone", ("016e58ca".into(), false)), ("tablet", ("d0c4d514".into(), true))];
    assert_eq!((devices, registry.port), (expected.into(), Some(36431)));
}

#[test]
fn a_browser_and_its_approval_are_the_same() {
    let world = World::new();
    let mut copy = world.command("cp");
    copy.arg("-R").arg(fixture("stored/v1/web/.")).arg(&world.sayso_home);
    assert!(copy.status().unwrap().success());
    let verified = &world.json(&["audit", "verify", "--json"])["verified"];
    assert_eq!((&verified["signatures"], &verified["untied"]), (&json!(1), &json!(0)));

    let device = registry::read(&world.paths()).unwrap().devices.remove(0);
    assert_eq!(device.id().to_string(), "390b407e");
    assert_eq!(device.browser.unwrap().party.origin, "https://studio.test:40837");
}

#[test]
fn its_config_and_its_last_good_config_decide_as_they_did() {
    let world = version_1_with_no_port();
    let outcomes =
        || ["cargo test", "terraform apply", "git push", "ls"].map(|it| outcome(&world, it));
    assert_eq!(outcomes(), ["allow", "prompt", "deny", "defer"]);

    fs::write(world.paths().config_file(), "broken").unwrap();
    assert_eq!(world.gate("git push").finish().decision(), "deny");
    assert_eq!(world.gate("cargo test").finish().decision(), "allow");
}

#[test]
fn its_audit_log_verifies_and_goes_on() {
    let world = version_1_with_no_port();
    let verified = || world.json(&["audit", "verify", "--json"])["verified"].take();
    let before = verified();
    assert_eq!((&before["lines"], &before["signatures"]), (&json!(12), &json!(4)));
    assert_eq!(
        world.decisions(),
        [
            "allowed/policy",
            "denied/policy",
            "allowed/device",
            "denied/device",
            "allowed/device",
            "allowed/local",
            "cancelled/none"
        ]
    );
    assert!(world.run(&["audit"]).ok().contains("rm -rf build"));

    assert_eq!(world.gate("cargo test").finish().decision(), "allow");
    assert_eq!(world.audit().last().unwrap()["prev"], before["last_hash"]);
    assert_eq!(verified()["lines"], 13);
}

#[test]
fn a_file_from_a_newer_version_is_refused_and_left_alone() {
    for name in ["host-key.json", "devices.json", "last-good-config.json", "audit/000001.jsonl"] {
        let world = version_1_with_no_port();
        let file = world.sayso_home.join(name);
        let version = if name.ends_with("jsonl") { "\"version\":" } else { "\"version\": " };
        let newer = replace(&file, &format!("{version}1"), &format!("{version}99"));

        let gate = world.gate("cargo test").finish();
        assert!(gate.code == 2 || gate.decision() == "deny", "{gate:?}");
        let said = gate.stdout + &gate.stderr;
        assert!(said.contains(name) && said.contains("from a newer sayso"), "{said}");
        assert_eq!(fs::read_to_string(file).unwrap(), newer);
    }
}

#[test]
fn its_sessions_and_its_activity_are_the_same() {
    let world = World::with_config("activity.keep = '100y'");
    let mut copy = world.command("cp");
    copy.arg("-R").arg(fixture("stored/v1/sessions/.")).arg(&world.sayso_home);
    assert!(copy.status().unwrap().success());
    let stored = StoredSessions::load(&world.paths().sessions_file()).unwrap().unwrap();
    let session = &stored.sessions[0];
    assert_eq!((stored.away, session.name()), (true, "fix-login".into()));
    assert_eq!(session.last_message.as_deref(), Some("It works now."));
    let call = world.json(&["activity", "--json"]);
    assert_eq!((&call["summary"], &call["ran"]), (&json!("cargo test"), &json!(true)));
}

#[test]
fn its_system_mode_is_the_same() {
    let system = System::load(&fixture("stored/v1/sayso-system.json")).unwrap().unwrap();
    assert_eq!((system.user.uid, system.daemon.uid, system.servers.uid), (1000, 999, 998));
    assert_eq!(system.user_home().config_dir, Path::new("/home/me/.config/sayso"));
}
