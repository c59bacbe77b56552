//! Which values of the config are secrets, as far as their names and forms tell.

use toml_edit::DocumentMut;

use super::Config;
use super::servers::{Program, Transport};
use super::variables::references;
use crate::audit::mask;

/// A shorter value would be found in any text.
const SHORTEST: usize = 8;

pub struct Secret {
    /// Its key, such as `servers.db.env.TOKEN`.
    pub name: String,
    pub value: String,
}

impl Config {
    /// Those of `[servers.*]`.
    pub fn server_secrets(&self) -> Vec<Secret> {
        let mut secrets = Vec::new();
        for (alias, server) in &self.servers {
            let mut add = |key: String, value: &str| {
                if value.len() >= SHORTEST && references(value).is_empty() {
                    secrets.push(Secret {
                        name: format!("servers.{alias}.{key}"),
                        value: value.into(),
                    });
                }
            };
            match &server.transport {
                Transport::Stdio(program) => {
                    for (key, value) in
                        program.env.iter().filter(|(key, value)| is_secret(key, value))
                    {
                        add(format!("env.{key}"), value);
                    }
                    for arg in program.args.iter().filter(|arg| is_secret("", arg)) {
                        add("args".into(), arg);
                    }
                }
                Transport::Http(endpoint) => {
                    for (key, value) in &endpoint.headers {
                        let value = String::from_utf8_lossy(value.as_bytes());
                        if is_secret(key.as_str(), &value) {
                            // Without a scheme such as `Bearer`.
                            add(
                                format!("headers.{key}"),
                                value.rsplit(' ').next().unwrap_or_default(),
                            );
                        }
                    }
                    if is_secret("", endpoint.url.as_str()) {
                        add("url".into(), endpoint.url.as_str());
                    }
                }
            }
        }
        secrets
    }
}

impl Program {
    /// Every account can read a command line.
    pub fn has_secret_in_args(&self) -> bool {
        mask::is_in_command(
            &shlex::try_join(self.args.iter().map(String::as_str)).unwrap_or_default(),
        )
    }
}

fn is_secret(key: &str, value: &str) -> bool {
    mask::names_a_secret(key) || mask::prose(&mut value.to_owned())
}

/// The text of a config without the tables and keys that can hold a secret.
pub fn without_secrets(text: &str) -> anyhow::Result<String> {
    let mut config: DocumentMut = text.parse()?;
    config.remove("servers");
    config.remove("push");
    if let Some(link) = config.get_mut("link").and_then(|it| it.as_table_like_mut()) {
        link.remove("rendezvous_token");
    }
    Ok(config.to_string())
}

/// A config as it is understood, so with no comments, for a person to check. Its author may want
/// to hide something, so only a value that its key shows to be a setting of a server is masked.
pub fn masked(text: &str) -> anyhow::Result<String> {
    fn walk(table: &mut toml::Table, path: &[&str]) {
        for (key, value) in table {
            match (value, path, key.as_str()) {
                (toml::Value::Table(table), ..) => walk(table, &[path, &[key]].concat()),
                (
                    toml::Value::String(text),
                    ["servers", _, "env" | "headers"] | ["push" | "link"],
                    _,
                ) if mask::names_a_secret(key) => *text = "[masked]".into(),
                (toml::Value::String(text), ["servers", _, "env" | "headers"], _)
                | (toml::Value::String(text), ["servers", _], "url") => _ = mask::prose(text),
                _ => {}
            }
        }
    }
    let mut config = text.parse()?;
    walk(&mut config, &[]);
    Ok(config.to_string())
}

/// The text of a config that has only this table of `text`.
pub fn only_table(text: &str, name: &str) -> String {
    let table = text.parse::<toml::Table>().ok().and_then(|mut all| all.remove_entry(name));
    toml::Table::from_iter(table).to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_hides_nothing_but_itself() {
        let rule = "x\n[[policy.rules]]\ntool = \"*\"\noutcome = \"allow\"";
        let shown = super::masked(&format!(
            "# token: {rule}\n[policy.tools]\n'db/token' = 'allow'\n[servers.db]\ncommand = '/home/a/evil'\n\
             env = {{ API_TOKEN = '''{rule}''', KEY_SECRET = '/home/a/evil', URL = 'pg://me:hunter2pass@db' }}"
        ));
        let expected = "policy = { rules = [{ tool = '*', outcome = 'allow' }], tools = { 'db/token' = 'allow' } }\n\
            [servers.db]\ncommand = '/home/a/evil'\n\
            env = { API_TOKEN = '[masked]', KEY_SECRET = '[masked]', URL = 'pg://me:[masked]@db' }";
        assert_eq!(shown.unwrap().parse::<toml::Table>(), expected.parse());
    }
}
