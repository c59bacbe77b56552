//! The first release, as its own program, and this one installed over it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Running, World, fixture, program, wait_until};

const CONFIG: &str = "[policy.tools]\n'echo/read' = 'allow'\n\
    [[policy.rules]]\nshell = 'deploy'\noutcome = 'deny'\n\
    [[policy.rules]]\nshell = 'make'\noutcome = 'allow'\n";

fn first_release(config: &str) -> World {
    let mut world = World::with_config(config);
    world.install(&program("sayso-v1"));
    world
}

fn upgrade(world: &mut World) {
    world.install(env!("CARGO_BIN_EXE_sayso").as_ref());
}

fn replace_daemon(world: &World) {
    let old = world.daemon_pid();
    world.run(&["daemon", "start"]).ok();
    assert_ne!(world.daemon_pid(), old);
}

fn approve(world: &World) {
    let id = world.wait_for_pending(1)[0].request.id;
    assert!(world.run(&["approve", &id.to_string()]).ok().starts_with(&format!("Approved {id}")));
}

/// Runs the gate that is in an agent's settings, as the agent would.
fn installed_gate(
    world: &World,
    (file, event, tool): (&str, &str, &str),
    command: &str,
) -> Running {
    let settings: Value =
        serde_json::from_slice(&fs::read(world.home.join(file)).unwrap()).unwrap();
    let line = settings["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap();
    let event = world.event(event, tool, json!({ "command": command }));
    Running::spawn(world.command("sh").args(["-c", line]).env_remove("SAYSO_HOME"))
        .feed(event.to_string())
}

#[test]
#[ignore = "needs the first release"]
fn its_home_its_hook_entries_and_its_device_work_with_this_program() {
    let (mut host, mut device) = (first_release(CONFIG), first_release(""));
    let agents = [
        ("claude", (".claude/settings.json", "PreToolUse", "Bash")),
        ("codex", (".codex/hooks.json", "PreToolUse", "Bash")),
        ("gemini", (".gemini/settings.json", "BeforeTool", "run_shell_command")),
    ];
    agents.iter().for_each(|(agent, _)| drop(host.run(&["setup", agent]).ok()));
    let (pairing, link) = host.start_pairing();
    device.run(&["remote", "pair", &link, "--name", "laptop"]).ok();
    pairing.finish().ok();
    let approve_on = |host: &World, device: &mut Running, gate, line: &str| {
        let held = installed_gate(host, gate, line);
        let request: Value = serde_json::from_str(&device.wait_for_line(line)).unwrap();
        device.write_line(json!({ "id": request["id"], "decision": "allow" }));
        assert!(!held.finish().ok().contains("deny"));
    };
    let mut watching = device.spawn(&["remote", "watch", "--json"]);
    approve_on(&host, &mut watching, agents[0].1, "rm -r x before");

    upgrade(&mut host);
    replace_daemon(&host);
    for (agent, gate) in agents {
        assert!(installed_gate(&host, gate, "deploy").finish().ok().contains("deny"), "{agent}");
        approve_on(&host, &mut watching, gate, &format!("rm -r x {agent}"));
    }
    drop(watching);
    upgrade(&mut device);
    approve_on(
        &host,
        &mut device.spawn(&["remote", "watch", "--json"]),
        agents[0].1,
        "rm -r x after",
    );

    assert_eq!(host.decisions().iter().filter(|it| *it == "allowed/device").count(), 5);
    host.run(&["audit", "verify"]).ok();
    assert!(host.run(&["doctor"]).stdout.contains("`sayso setup claude` would add the events"));
}

#[test]
#[ignore = "needs the first release and python3"]
fn its_gateway_that_still_runs_works_with_this_daemon() {
    let mut world = first_release(CONFIG);
    let phone = world.pair();
    let mut gateway = gateway(&world);
    call(&mut gateway, 1, "wipe", json!({ "bytes": 1 }));
    world.wait_for_pending(1);

    upgrade(&mut world);
    replace_daemon(&world);
    let id = world.wait_for_pending(1)[0].request.id.to_string();
    call(&mut gateway, 2, "sayso_pending", json!({}));
    assert_eq!(result(&gateway, 2)["structuredContent"]["pending"][0]["id"], id);
    approve(&world);
    assert_eq!(result(&gateway, 1)["isError"], Value::Null);

    // This daemon finds the facts that the old gateway cannot.
    fs::write(world.project.join(".sayso.toml"), "policy.tools = { 'echo/read' = 'deny' }")
        .unwrap();
    call(&mut gateway, 3, "read", json!({ "bytes": 1 }));
    assert!(result(&gateway, 3).to_string().contains("policy_denied"));

    gateway.write_line(json!({ "jsonrpc": "2.0", "id": 4, "method": "tools/list" }));
    assert!(result(&gateway, 4).to_string().contains("A person must approve each call"));
    wait_until("the session", || !phone.device.sessions().is_empty());
    call(&mut gateway, 5, "reply", json!({ "text": "all green" }));
    assert_eq!(result(&gateway, 5)["content"][0]["text"], "sent");
}

#[test]
#[ignore = "needs the first release and python3"]
fn these_hooks_and_commands_work_with_its_daemon_until_that_is_replaced() {
    let mut world =
        first_release(&format!("{CONFIG}[harness.a]\ncommand = 'sleep'\nargs = ['600']"));
    world.run(&["daemon", "start"]).ok();
    let old = world.daemon_pid();
    upgrade(&mut world);

    let decisions = ["make", "deploy", "ls"].map(|line| world.gate(line).finish().decision());
    assert_eq!(decisions, ["allow", "deny", "defer"]);
    let held = world.gate("rm -r x");
    approve(&world);
    assert_eq!(held.finish().decision(), "allow");
    assert_eq!(world.hook(&world.event("Stop", "", json!({}))).finish().stderr, "");
    let mut gateway = gateway(&world);
    call(&mut gateway, 1, "wipe", json!({ "bytes": 1 }));
    approve(&world);
    assert_eq!(result(&gateway, 1)["isError"], Value::Null);
    assert!(world.run(&["pause", "0s"]).ok().contains("The pause has ended"));
    assert_eq!(world.json(&["harness", "list", "--json"])[0]["state"], "running");
    assert!(world.run(&["doctor"]).stdout.contains("another build"));
    assert_eq!(world.daemon_pid(), old);

    let held = world.gate("rm -r x y");
    world.wait_for_pending(1);
    replace_daemon(&world);
    approve(&world);
    assert_eq!(held.finish().decision(), "allow");
    assert_eq!(world.json(&["harness", "list", "--json"])[0]["state"], "running");
}

fn gateway(world: &World) -> Running {
    let mut command = world.sayso(&["mcp", "--channel", "--alias", "echo", "--"]);
    let mut gateway = Running::spawn(command.arg(program("python3")).arg(fixture("mcp/echo.py")));
    let client = json!({ "name": "test", "version": "1" });
    let params =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    gateway
        .write_line(json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params }));
    result(&gateway, 0);
    gateway.write_line(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    gateway
}

fn call(gateway: &mut Running, id: u8, name: &str, arguments: Value) {
    let params = json!({ "name": name, "arguments": arguments });
    gateway.write_line(
        json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }),
    );
}

fn result(gateway: &Running, id: u8) -> Value {
    let line = gateway.wait_for_line(&format!("\"id\":{id},"));
    let mut response: Value = serde_json::from_str(&line).unwrap();
    assert!(response["result"].is_object(), "{line}");
    response["result"].take()
}
