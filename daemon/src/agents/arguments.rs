//! Gives an agent's arguments the names that rules, looks and cards go by, which are Claude Code's.

use sayso_proto::{Args, ArgsError, Json, Kind};

/// Changes the arguments of one of the agent's own tools, of this kind, in place.
pub(super) type Translate = fn(Kind, &mut Json);

pub(super) fn translated(args: &Args, kind: Kind, translate: Translate) -> Result<Args, ArgsError> {
    let mut json = args.json();
    if kind == Kind::Shell {
        // The tool would ignore it, and policy would take it for where the command runs.
        remove(&mut json, &["dir_path"]);
    }
    translate(kind, &mut json);
    json.to_string().parse()
}

/// Each of `names` is the agent's, and then the usual one. A call that has both is refused later,
/// as any with a key twice is.
pub(super) fn rename(args: &mut Json, names: &[(&str, &str)]) {
    let Json::Object(fields) = args else { return };
    for (key, _) in fields {
        if let Some((_, usual)) = names.iter().find(|(own, _)| own == key) {
            *key = (*usual).to_owned();
        }
    }
}

pub(super) fn remove(args: &mut Json, keys: &[&str]) {
    if let Json::Object(fields) = args {
        fields.retain(|(key, _)| !keys.contains(&key.as_str()));
    }
}
