//! System mode, with real accounts. Each test has a machine of its own.

mod boundary;
mod install;
mod locks;
mod servers;

use serde_json::{Value, json};

use crate::support::{Machine, Phone, Running, wait_for};

const TOKEN: &str = "wXb7Qm2LkTz9RfV4";
const CONFIG: &str = ".config/sayso/config.toml";
const INSTALL: &str = "sayso system install --for agent";

/// A real MCP server has the token.
fn config(machine: &Machine, policy: &str) -> String {
    let (node, server) = (machine.program("node"), machine.program("mcp-server-everything"));
    format!(
        "{policy}\n[link]\nlisten = '127.0.0.1:0'\n\
         [servers.vault]\ncommand = {node:?}\nargs = [{server:?}]\nenv = {{ API_TOKEN = '{TOKEN}', REGION = 'north' }}\n"
    )
}

/// The agent's own installation, before system mode.
fn with_phone(policy: &str) -> (Machine, Phone) {
    let machine = Machine::boot();
    machine.write("agent", CONFIG, &config(&machine, policy));
    let (pairing, link) = machine.start_pairing("agent");
    let phone = Phone::open(machine.world.root.join("phone"));
    phone.device.pair(link, "phone".into()).unwrap();
    pairing.finish().ok();
    phone.synced();
    (machine, phone)
}

fn installed(policy: &str) -> (Machine, Phone) {
    let (machine, phone) = with_phone(policy);
    machine.root(&format!("echo y | {INSTALL}")).ok();
    phone.device.reconnect_now();
    (machine, phone)
}

impl Machine {
    fn start_pairing(&self, account: &str) -> (Running, String) {
        let pairing = self.spawn(account, "exec sayso pair --json");
        let line: Value = serde_json::from_str(&pairing.wait_for_line("link")).unwrap();
        (pairing, line["link"].as_str().unwrap().into())
    }

    /// `prefix` goes before the hook's command.
    fn gate(&self, account: &str, prefix: &str, command: &str) -> Running {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "cwd": self.home(),
            "tool_name": "Bash", "tool_input": { "command": command },
        });
        self.spawn(account, &format!("{prefix} sayso hook claude")).feed(event.to_string())
    }

    /// As the agent sees it.
    fn only_pending(&self) -> Value {
        wait_for("a request", || {
            let mut all: Vec<Value> =
                serde_json::from_str(&self.agent("sayso pending --json").ok()).unwrap();
            all.pop().filter(|_| all.is_empty())
        })
    }

    /// A connection of the agent's that says whatever a test tells it to.
    fn raw(&self, socket: &str) -> Running {
        self.spawn("agent", &format!("exec socat - UNIX-CONNECT:/run/sayso/{socket}.sock"))
    }
}
