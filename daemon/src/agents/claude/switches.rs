//! Whether a session of Claude Code runs sayso's gate.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agents::switches::{Layer, Session, in_force, is_on, set_to};

const MANAGED: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/ClaudeCode",
    false => "/etc/claude-code",
};

/// Each flag, and the variable that does the same.
const BARE: (&str, &str) = ("--bare", "CLAUDE_CODE_SIMPLE");
const SAFE_MODE: (&str, &str) = ("--safe-mode", "CLAUDE_CODE_SAFE_MODE");
const RESTRICTED: (&str, &str) = ("--restricted", "CLAUDE_CODE_RESTRICTED");

#[derive(Debug, PartialEq, Eq)]
pub enum Gate {
    On,
    /// Not even this file, the user's settings, has it.
    Missing(PathBuf),
    /// With the cause, in words.
    Off(String),
}

pub fn switched_off() -> Option<String> {
    match gate(&Session::here()) {
        Gate::Off(why) => Some(why),
        Gate::On | Gate::Missing(_) => None,
    }
}

pub fn gate(session: &Session) -> Gate {
    let managed = managed_layers();
    if let Some(why) = set_to(&managed, "disableAllHooks", true) {
        return Gate::Off(why);
    }
    if managed.iter().any(has_hook) || enables_plugin(&managed) {
        return Gate::On;
    }

    let user_file = session.path("CLAUDE_CONFIG_DIR", "~/.claude").join("settings.json");
    let user = Layer::json(&user_file);
    let given = values(session, "--settings").last().map(|it| match serde_json::from_str(it) {
        Ok(settings) => Layer { name: "--settings".into(), settings },
        Err(_) => Layer::json(&session.cwd.join(it)),
    });
    let restricted = mode(session, &user, RESTRICTED);
    let sources = values(session, "--setting-sources").last();
    let loads = |source| {
        restricted.is_none()
            && sources.is_none_or(|all| all.split(',').any(|it| it.trim() == source))
    };
    let mut layers = managed.clone();
    layers.extend(given);
    if loads("local") {
        let folders = [session.project_root(), &session.cwd];
        layers.extend(folders.map(|it| Layer::json(&it.join(".claude/settings.local.json"))));
    }
    if loads("project") {
        layers.push(Layer::json(&session.cwd.join(".claude/settings.json")));
    }
    if loads("user") {
        layers.push(user.clone());
    }

    let off = set_to(&managed, "allowManagedHooksOnly", true)
        .or_else(|| mode(session, &user, BARE))
        .or_else(|| mode(session, &user, SAFE_MODE))
        .or_else(|| set_to(&layers, "disableAllHooks", true));
    if let Some(why) = off {
        return Gate::Off(why);
    }
    let plugin_hooks = |folder| Layer::json(&session.cwd.join(folder).join("hooks/hooks.json"));
    if enables_plugin(&layers)
        || values(session, "--plugin-dir").any(|it| has_hook(&plugin_hooks(it)))
    {
        return Gate::On;
    }
    let covers_hooks =
        |it: &Value| *it == true || it.as_array().is_some_and(|it| it.contains(&"hooks".into()));
    match in_force(&managed, "strictPluginOnlyCustomization") {
        Some(setting) if covers_hooks(setting.value) => Gate::Off(setting.to_string()),
        _ if layers.iter().any(has_hook) => Gate::On,
        _ if has_hook(&user) => {
            Gate::Off(restricted.unwrap_or_else(|| "--setting-sources leaves out `user`".into()))
        }
        _ => Gate::Missing(user_file),
    }
}

/// An administrator's files. A later name goes before an earlier one.
fn managed_layers() -> Vec<Layer> {
    let entries = Path::new(MANAGED).join("managed-settings.d").read_dir();
    let mut files = Vec::from_iter(entries.into_iter().flatten().flatten().map(|it| it.path()));
    files.retain(|file| file.extension() == Some("json".as_ref()));
    files.sort_by(|a, b| b.cmp(a));
    files.push(Path::new(MANAGED).join("managed-settings.json"));
    files.iter().map(|file| Layer::json(file)).collect()
}

fn has_hook(layer: &Layer) -> bool {
    layer.get("hooks.PreToolUse").is_some_and(|it| it.value.to_string().contains(" hook claude"))
}

fn enables_plugin(layers: &[Layer]) -> bool {
    let plugins = layers.iter().filter_map(|layer| layer.settings["enabledPlugins"].as_object());
    plugins
        .flatten()
        .find(|(name, _)| name.starts_with("sayso@"))
        .is_some_and(|(_, on)| *on == true)
}

/// What turns the mode on, in words, if anything does.
fn mode(session: &Session, user: &Layer, (flag, variable): (&str, &str)) -> Option<String> {
    if options(session).iter().any(|it| it == flag) {
        return Some(format!("it is started with {flag}"));
    }
    if let Some(why) = session.flag(&[variable]) {
        return Some(why);
    }
    let key = format!("env.{variable}");
    user.get(&key).filter(|it| it.value.as_str().is_some_and(is_on)).map(|it| it.to_string())
}

fn options(session: &Session) -> &[String] {
    session.args.split(|arg| arg == "--").next().unwrap_or_default()
}

/// What `flag` is given, each time that it stands.
fn values<'a>(session: &'a Session, flag: &'a str) -> impl Iterator<Item = &'a str> {
    let options = options(session);
    options.iter().enumerate().filter_map(move |(at, option)| match option.strip_prefix(flag)? {
        "" => options.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}
