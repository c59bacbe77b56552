//! How each agent is started offline, and how its model spells a call.

use std::process::Command;

use serde_json::{Value, json};

use crate::hooks::codex_and_gemini::save;
use crate::support::{World, program};

/// It has the characters that each agent puts between a server's name and a tool's.
pub const SERVER: &str = "my_db-x";

pub struct Cli {
    pub name: &'static str,
    /// The file that holds its hooks, in the home folder.
    pub hooks: &'static str,
    /// Writes its settings, and gives the command that runs the prompt "go" with every call allowed.
    pub start: fn(&Start) -> Command,
    /// Each is a tool, and then its keys for the values that [`call`] is given.
    pub shell: &'static [&'static str],
    pub read: &'static [&'static str],
    pub write: &'static [&'static str],
    pub edit: &'static [&'static str],
    /// With a model that is given this tool.
    pub patch: Option<(&'static str, &'static [&'static str])>,
    /// The calls that lead to the server's `echo`.
    pub echo: fn() -> Vec<Value>,
    /// The calls that have a subagent make this one.
    pub delegate: Option<fn(Value) -> Vec<Value>>,
}

pub struct Start<'a> {
    pub world: &'a World,
    pub url: String,
    pub model: &'a str,
    /// By name.
    pub servers: Value,
    /// In its terminal interface, where it asks before a shell command.
    pub is_interactive: bool,
}

impl Start<'_> {
    fn save(&self, file: &str, settings: Value) {
        save(&self.world.home.join(file), &format!("{settings:#}\n"));
    }

    fn command(&self, name: &str, args: &[&str], variables: &[(&str, &str)]) -> Command {
        let mut command = self.world.command(program(name));
        command.args(args).envs(variables.iter().copied());
        command
    }
}

/// A key with no value of its own is one that the tool insists on, and gets "low".
pub fn call(tool: &[&str], values: &[&str]) -> Value {
    let values = values.iter().chain(std::iter::repeat(&"low"));
    let mut arguments = Value::from_iter(tool[1..].iter().copied().zip(values.copied()));
    if let (Some(old), Some(new)) = (arguments.get("oldText"), arguments.get("newText")) {
        arguments =
            json!({ "path": arguments["path"], "edits": [{ "oldText": old, "newText": new }] });
    }
    json!({ "name": tool[0], "arguments": arguments })
}

fn with_subagent(tool: &str, mut arguments: Value, mut call: Value) -> Vec<Value> {
    (arguments["description"], arguments["prompt"]) = ("d".into(), "MOCK_SUBAGENT".into());
    call["subagent"] = true.into();
    vec![json!({ "name": tool, "arguments": arguments }), call]
}

fn codemode(code: String) -> Vec<Value> {
    vec![call(&["codemode", "code"], &[&code])]
}

pub const COPILOT: Cli = Cli {
    name: "copilot",
    hooks: ".copilot/hooks/sayso.json",
    start: |it| {
        it.save(".copilot/mcp-config.json", json!({ "mcpServers": it.servers }));
        it.save(".copilot/config.json", json!({ "trustedFolders": [it.world.project] }));
        let variables = [
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_PROVIDER_BASE_URL", &it.url),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            ("COPILOT_MODEL", it.model),
        ];
        it.command("copilot", &["--allow-all", "-p", "go"], &variables)
    },
    shell: &["bash", "command", "description"],
    read: &["view", "path"],
    write: &["create", "path", "file_text"],
    edit: &["edit", "path", "old_str", "new_str"],
    patch: Some(("gpt-5.4", &["apply_patch", "input"])),
    echo: || vec![call(&["my_db-x-echo", "message"], &[])],
    delegate: Some(|call| {
        with_subagent("task", json!({ "agent_type": "general-purpose", "name": "n" }), call)
    }),
};

pub const OPENCODE: Cli = Cli {
    name: "opencode",
    hooks: ".config/opencode/plugins/sayso.ts",
    start: |it| {
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": it.url, "apiKey": "dummy" },
            "models": { it.model: {} },
        });
        let servers = it.servers.as_object().unwrap().iter();
        let local = |server: &Value| json!({ "type": "local", "command": [server["command"]] });
        let settings = json!({
            "model": format!("mock/{}", it.model),
            "provider": { "mock": provider },
            "mcp": Value::from_iter(servers.map(|(name, server)| (name, local(server)))),
            "permission": { "*": "allow", "bash": if it.is_interactive { "ask" } else { "allow" } },
        });
        it.save(".config/opencode/opencode.json", settings);
        let variables = [("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("npm_config_offline", "true")];
        it.command(
            "opencode",
            &[if it.is_interactive { "--prompt" } else { "run" }, "go"],
            &variables,
        )
    },
    shell: &["bash", "command"],
    read: &["read", "filePath"],
    write: &["write", "filePath", "content"],
    edit: &["edit", "filePath", "oldString", "newString"],
    patch: Some(("gpt-5", &["apply_patch", "patchText"])),
    echo: || vec![call(&["my_db-x_echo", "message"], &[])],
    delegate: Some(|call| with_subagent("task", json!({ "subagent_type": "general" }), call)),
};

pub const PI: Cli = Cli {
    name: "pi",
    hooks: ".pi/agent/extensions/sayso.ts",
    start: |it| {
        let provider = json!({
            "baseUrl": it.url, "api": "openai-completions", "apiKey": "dummy", "models": [{ "id": it.model }],
        });
        it.save(".pi/agent/models.json", json!({ "providers": { "mock": provider } }));
        it.save(".pi/agent/mcp.json", json!({ "mcpServers": it.servers }));
        let args = ["--provider", "mock", "--model", it.model, "go", "-p"];
        it.command("pi", &args[..6 - usize::from(it.is_interactive)], &[("PI_OFFLINE", "1")])
    },
    shell: &["bash", "command"],
    read: &["read", "path"],
    write: &["write", "path", "content"],
    edit: &["edit", "path", "oldText", "newText"],
    patch: None,
    echo: || codemode("await tools.mcp__my_db_x__echo({ message: 'm' })".into()),
    // It has no subagents. The nearest thing is a script that calls tools.
    delegate: Some(|call| codemode(format!("await tools.bash({})", call["arguments"]))),
};

pub const DROID: Cli = Cli {
    name: "droid",
    hooks: ".factory/hooks.json",
    start: |it| {
        let model = json!({
            "id": "custom:mock", "model": it.model, "baseUrl": it.url, "apiKey": "dummy",
            "provider": "generic-chat-completion-api",
        });
        it.save(".factory/settings.json", json!({ "customModels": [model] }));
        it.save(".factory/mcp.json", json!({ "mcpServers": it.servers }));
        it.command("droid", &["exec", "--skip-permissions-unsafe", "-m", "custom:mock", "go"], &[])
    },
    shell: &["Execute", "command", "summary", "riskLevel", "riskLevelReason"],
    read: &["Read", "file_path"],
    write: &["Create", "file_path", "content"],
    edit: &["Edit", "file_path", "old_str", "new_str"],
    patch: Some(("gpt-5.2", &["ApplyPatch", "input"])),
    echo: || {
        let search = call(&["ToolSearch", "query"], &["select:my_db-x___echo"]);
        vec![search, call(&["my_db-x___echo", "message"], &[])]
    },
    // With no account, it cannot start one.
    delegate: None,
};

pub const KIMI: Cli = Cli {
    name: "kimi",
    hooks: ".kimi-code/config.toml",
    start: |it| {
        it.save(".kimi-code/mcp.json", json!({ "mcpServers": it.servers }));
        let variables = [
            ("KIMI_MODEL_NAME", it.model),
            ("KIMI_MODEL_API_KEY", "dummy"),
            ("KIMI_MODEL_BASE_URL", &it.url),
            ("KIMI_MODEL_PROVIDER_TYPE", "openai"),
        ];
        it.command("kimi", &["-p", "go"], &variables)
    },
    shell: &["Bash", "command"],
    read: &["Read", "path"],
    write: &["Write", "path", "content"],
    edit: &["Edit", "path", "old_string", "new_string"],
    patch: None,
    echo: || vec![call(&["mcp__my_db-x__echo", "message"], &[])],
    delegate: Some(|call| with_subagent("Agent", json!({}), call)),
};

pub const QWEN: Cli = Cli {
    name: "qwen",
    hooks: ".qwen/settings.json",
    start: |it| {
        let settings = json!({
            "mcpServers": it.servers,
            "privacy": { "usageStatisticsEnabled": false },
            "memory": { "enableManagedAutoMemory": false },
        });
        it.save(".qwen/settings.json", settings);
        let variables = [
            ("OPENAI_BASE_URL", &*it.url),
            ("OPENAI_API_KEY", "dummy"),
            ("OPENAI_MODEL", it.model),
        ];
        let (mode, flag) = if it.is_interactive { ("default", "-i") } else { ("yolo", "-p") };
        it.command(
            "qwen",
            &["--auth-type", "openai", "--approval-mode", mode, flag, "go"],
            &variables,
        )
    },
    shell: &["run_shell_command", "command"],
    read: &["read_file", "file_path"],
    write: &["write_file", "file_path", "content"],
    edit: &["edit", "file_path", "old_string", "new_string"],
    patch: None,
    echo: || {
        let arguments = json!({ "name": "mcp__my_db-x__echo", "arguments": { "message": "m" } });
        let search = call(&["tool_search", "query"], &["echo"]);
        vec![search, json!({ "name": "tool_call", "arguments": arguments })]
    },
    delegate: Some(|call| {
        let arguments = json!({ "subagent_type": "general-purpose", "run_in_background": false });
        with_subagent("agent", arguments, call)
    }),
};
