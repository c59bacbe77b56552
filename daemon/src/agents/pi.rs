//! Pi. It has no prompts of its own, so a call that sayso does not block runs.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use sayso_policy::{Profile, ToolUse};
use sayso_proto::{Json, Kind};

use super::arguments::{remove, rename};
use super::switches::Layer;
use super::{Agent, folder, generic, plugin::Plugin};

pub static AGENT: Agent = Agent {
    name: "pi",
    title: "Pi",
    profile: Profile {
        name: "pi",
        folder: ".pi/agent",
        // Any extension can change a call after the gate has seen it.
        guarded: &[
            ".pi/agent/extensions",
            ".pi/agent/settings.json",
            ".pi/extensions",
            ".pi/settings.json",
        ],
        variable: Some("PI_CODING_AGENT_DIR"),
        describe: |call, _| ToolUse {
            is_powershell: call.tool == "powershell",
            spellings: Some(spellings),
            ..ToolUse::default()
        },
        ..Agent::USUAL.profile
    },
    kinds: &[
        ("bash", Kind::Shell),
        ("powershell", Kind::Shell),
        ("write", Kind::Write),
        ("edit", Kind::Edit),
    ],
    translate: Some(translate),
    read_only: &["read", "grep", "find", "ls"],
    installer: Some(&Plugin { source: include_str!("plugin/pi.ts") }),
    settings_file: || home().join("extensions/sayso.ts"),
    switched_off,
    unseen: "`--no-extensions` and `--agent-dir` skip them",
    notes: &["Restart Pi, or run /reload in it. `pi --no-extensions` runs without sayso."],
    ..generic::CONTRACT
};

fn home() -> PathBuf {
    folder("PI_CODING_AGENT_DIR", "~/.pi/agent")
}

fn translate(_: Kind, args: &mut Json) {
    rename(args, &[("path", "file_path")]);
    // One change can be drawn as a diff. Several are shown as they are.
    if let Some(Json::Array(edits)) = args.field("edits")
        && let [edit] = edits.as_slice()
        && let (Some(old), Some(new)) = (edit.field("oldText"), edit.field("newText"))
    {
        let (old, new) = (old.clone(), new.clone());
        remove(args, &["edits"]);
        args.set("old_string", old);
        args.set("new_string", new);
    }
}

/// Its tools make Unicode's spaces plain, drop a leading `@`, and take a `file:` URL.
fn spellings(path: &str) -> Vec<String> {
    let is_space =
        |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    let plain = path.strip_prefix('@').unwrap_or(path).replace(is_space, " ");
    let Some(url) = plain.strip_prefix("file://") else { return vec![plain] };
    let url = url.replace(['\t', '\n', '\r'], "").replace('\\', "/");
    let path = url.trim_end().split(['?', '#']).next().unwrap_or_default();
    vec![percent_decode_str(&path[path.find('/').unwrap_or(0)..]).decode_utf8_lossy().into_owned()]
}

/// `pi config` switches an extension off by listing it with a `-`.
fn switched_off() -> Option<String> {
    let layer = Layer::json(&home().join("settings.json"));
    let setting = layer.get("extensions")?;
    let mut entries = setting.value.as_array()?.iter().filter_map(|it| it.as_str());
    let entry = entries.find(|it| it.starts_with(['-', '!']) && it.contains("sayso"))?;
    Some(format!("extensions has {entry:?} in {}", layer.name))
}
