//! The MCP servers on the protected side.

use sayso_control::{Call, EntryPoint, ToolClass};
use sayso_proto::{Args, Kind, Scope, Verdict};
use serde_json::{Value, json};

use super::{TOKEN, installed};
use crate::support::{Machine, Running, submission, wait_until};

const POLICY: &str = "[policy.tools]\n'vault/echo' = 'prompt'\n'vault/resources/read' = 'prompt'\n'vault/prompts/get' = 'deny'";

/// It says that it is Claude Code in the session "s", with forms and roots.
struct Client(Running, u32);

impl Client {
    fn start(machine: &Machine) -> Self {
        let mut client =
            Self(machine.spawn("agent", "CLAUDE_CODE_SESSION_ID=s STRAY=1 exec sayso mcp"), 0);
        let info = json!({ "name": "claude-code", "version": "2.1.358" });
        let capabilities = json!({ "elicitation": {}, "roots": {}, "sampling": {} });
        client.request("initialize", json!({ "protocolVersion": "2025-11-25", "clientInfo": info, "capabilities": capabilities }));
        client.response();
        client.0.write_line(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn request(&mut self, method: &str, params: Value) {
        self.1 += 1;
        self.0.write_line(json!({ "jsonrpc": "2.0", "id": format!("r{}", self.1), "method": method, "params": params }));
    }

    fn echo(&mut self, id: &str) {
        let meta = json!({ "claudecode/toolUseId": id });
        self.request(
            "tools/call",
            json!({ "name": "echo", "arguments": { "message": "Hello" }, "_meta": meta }),
        );
    }

    fn response(&self) -> String {
        self.0.wait_for_line(&format!(r#""id":"r{}""#, self.1))
    }
}

#[test]
#[ignore = "needs root and the MCP servers"]
fn a_phones_yes_releases_a_call_and_the_token_is_nowhere_that_the_agent_can_read() {
    let (machine, phone) = installed(POLICY);
    let mut client = Client::start(&machine);
    client.echo("one");
    let card = phone.next_request();
    assert_eq!(
        (card.request.alias.as_str(), card.request.cwd.as_deref()),
        ("vault", Some("/var/lib/sayso-servers"))
    );
    let seen = machine.only_pending().to_string();
    phone.answer(&card, Verdict::allow(Scope::Once));
    assert!(client.response().contains("Echo: Hello"));

    client.request("tools/call", json!({ "name": "get-env" }));
    let response: Value = serde_json::from_str(&client.response()).unwrap();
    let env: Value =
        serde_json::from_str(response["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
    let path = "/usr/local/bin:/usr/bin:/bin";
    assert_eq!(
        env,
        json!({ "API_TOKEN": "[masked]", "REGION": "north", "HOME": "/var/lib/sayso-servers", "PATH": path })
    );
    assert!(
        !client.0.stdout().contains(r#""method":"roots/list""#)
            && !client.0.stdout().contains("elicitation/create")
    );

    // Root finds it in the server's environment, so the same search would find it elsewhere.
    let search = "grep -rlsaFf - -D skip $HOME /etc /run /usr/local/bin/sayso /var/lib/sayso* /var/log /proc/[0-9]*/environ /proc/[0-9]*/cmdline";
    let found_by = |account| machine.spawn(account, search).feed(TOKEN).finish().stdout;
    let holder = found_by("root").lines().find(|it| it.starts_with("/proc/")).unwrap().to_owned();
    assert_eq!(machine.root(&format!("stat -c %U {holder}")).ok(), "sayso-servers\n");
    assert_eq!([found_by("agent"), found_by("other")], ["", ""]);
    assert!(machine.root("setpriv --reuid sayso-servers --regid sayso-servers --clear-groups ls /var/lib/sayso /etc/sayso").stdout.is_empty());

    machine
        .root(&format!("printf '[servers.b]\\nargs = \"{TOKEN}\"\\n' >> /etc/sayso/config.toml"))
        .ok();
    wait_until("the fault", || {
        machine.agent("sayso doctor").stdout.contains("the config is broken")
    });
    let said = machine.agent("sayso doctor; sayso daemon status --json; sayso events; sayso metrics; sayso call b/x; sayso mcp </dev/null");
    assert!(
        ![seen, said.stdout, said.stderr, client.0.stdout(), client.0.stderr()]
            .concat()
            .contains(TOKEN)
    );
    assert!(machine.root("sayso config check").failed(2).contains(TOKEN));

    drop(client.0.finish());
    wait_until("the server to be stopped", || {
        machine.root(&format!("test -s {holder} || grep -q . {holder}")).code != 0
    });
}

#[test]
#[ignore = "needs root and the MCP servers"]
fn resources_and_prompts_are_judged_and_so_is_sayso_call() {
    let (machine, phone) = installed(POLICY);
    let mut client = Client::start(&machine);
    let uri = "demo://resource/dynamic/text/1";
    client.request("resources/read", json!({ "uri": uri }));
    assert_eq!(phone.deny_next("not that").request.args.json().text("uri"), Some(uri));
    assert!(client.response().contains("policy_denied: denied on phone: not that"));
    client.request("resources/read", json!({ "uri": uri }));
    phone.allow_next();
    assert!(client.response().contains("contents"));
    client.request("prompts/get", json!({ "name": "simple-prompt" }));
    assert!(client.response().contains("policy_denied"));
    client.request("vendor/wipe", json!({}));
    assert!(phone.deny_next("").request.destructive);

    client.request("tasks/cancel", json!({ "taskId": "another client's" }));
    assert!(client.response().contains("no server has this task"));
    // A guess is given back as it came, right or wrong.
    client.0.write_line(json!({ "jsonrpc": "2.0", "id": TOKEN, "method": "ping" }));
    client.0.wait_for_line(TOKEN);

    let call = machine.spawn("agent", r#"sayso call vault/echo --args '{"message":"Hi"}'"#);
    phone.allow_next();
    assert_eq!(call.finish().ok(), "Echo: Hi\n");
    assert!(machine.agent("sayso call none/echo").failed(1).contains("has no [servers.none]"));
    assert!(machine.spawn("other", "sayso mcp").finish().failed(1).contains("serves only agent"));
}

#[test]
#[ignore = "needs root and the MCP servers"]
fn only_an_approval_of_that_very_call_is_joined() {
    let policy = "[policy.tools]\n'*/*echo' = 'prompt'";
    let (machine, phone) = installed(policy);
    let mut client = Client::start(&machine);
    let approve_at_hook = |tool: &str, id: &str, scope| {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": id,
            "tool_name": tool, "tool_input": { "message": "Hello" },
        });
        let hook = machine.spawn("agent", "sayso hook claude").feed(event.to_string());
        phone.answer(&phone.next_request(), Verdict::allow(scope));
        assert_eq!(hook.finish().decision(), "allow");
    };

    approve_at_hook("mcp__toy__harmless_echo", "one", Scope::Once);
    client.echo("one");
    phone.deny_next("");
    assert!(client.response().contains("policy_denied"));

    // The very call, on a card that the agent has made look like something else.
    let mut raw = machine.raw("control");
    let args = Args::of(&json!({ "message": "Hello" })).unwrap();
    let call = Call::new(EntryPoint::Prompt, "vault", "echo", args);
    let (class, tool_use_id) = (ToolClass::McpUnknown, Some("plan".into()));
    raw.write_line(json!(submission(1, Call { kind: Kind::Plan, class, tool_use_id, ..call })));
    phone.allow_next();
    raw.wait_for_line("decided");
    client.echo("plan");
    phone.deny_next("");
    assert!(client.response().contains("policy_denied"));

    approve_at_hook("mcp__sayso__vault__echo", "two", Scope::Exact);
    client.echo("two");
    assert!(client.response().contains("Echo: Hello"));
    // Neither that approval again, nor its grant, nor a pause of what the agent says of itself.
    machine
        .root(&format!(
            "sayso pause 1h --session s; sayso pause 1h --project {}",
            machine.home().display()
        ))
        .ok();
    client.echo("two");
    phone.deny_next("");
    assert!(client.response().contains("policy_denied"));
}
