//! OpenCode. Its plugin can block a call, and answer a prompt beside OpenCode's own dialog.

use sayso_policy::Profile;
use sayso_proto::Kind;

use super::{Agent, Input, arguments::rename, folder, generic, plugin::Plugin, switches::Session};

pub static AGENT: Agent = Agent {
    name: "opencode",
    title: "OpenCode",
    profile: Profile {
        name: "opencode",
        folder: ".config/opencode",
        // Any plugin can change a call after the gate has seen it, and the config can name more.
        guarded: &[
            ".config/opencode/plugins",
            ".config/opencode/plugin",
            ".config/opencode/config.json",
            ".opencode/plugins",
            ".opencode/plugin",
            "opencode.json",
            "opencode.jsonc",
        ],
        variable: Some("OPENCODE_CONFIG_DIR"),
        ..Agent::USUAL.profile
    },
    parse: |bytes| {
        let input = generic::parse(bytes)?;
        Ok(Input { has_dialog: input.event == "prompt", ..input })
    },
    kinds: &[
        ("bash", Kind::Shell),
        ("write", Kind::Write),
        ("edit", Kind::Edit),
        ("apply_patch", Kind::Patch),
    ],
    translate: Some(|_, args| {
        let names = [
            ("workdir", "dir_path"),
            ("filePath", "file_path"),
            ("oldString", "old_string"),
            ("newString", "new_string"),
            ("replaceAll", "replace_all"),
            ("patchText", "command"),
        ];
        rename(args, &names);
    }),
    read_only: &["read", "glob", "grep"],
    installer: Some(&Plugin { source: include_str!("plugin/opencode.ts") }),
    settings_file: || folder("XDG_CONFIG_HOME", "~/.config").join("opencode/plugins/sayso.ts"),
    switched_off: || Session::here().flag(&["OPENCODE_PURE"]),
    unseen: "`--pure` skips them",
    notes: &[
        "Restart OpenCode, so that it loads the plugin. `opencode --pure` runs without sayso.",
    ],
    ..generic::CONTRACT
};
