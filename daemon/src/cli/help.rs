//! `sayso --help`, with the commands in groups.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start here", &["up", "setup", "approve", "sessions", "doctor"]),
    ("Answering and replying", &["pending", "deny", "send", "away", "back", "pause", "grants"]),
    ("Rules and records", &["policy", "config", "activity", "audit", "events", "metrics"]),
    ("Devices", &["demo", "pair", "devices", "remote", "web", "rendezvous"]),
    ("Agents, MCP servers and scripts", &["harness", "prepare", "mcp", "call", "ask", "hook"]),
    ("Installation", &["daemon", "service", "system", "completions", "manpages"]),
];

pub fn grouped(sayso: Command) -> Command {
    let (styles, mut groups) = (sayso.get_styles(), String::new());
    let (header, literal) = (styles.get_header(), styles.get_literal());
    for (title, names) in GROUPS {
        let _ = writeln!(groups, "{header}{title}:{header:#}");
        for command in names.iter().filter_map(|name| sayso.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let (name, first) = (command.get_name(), about.split(". ").next().unwrap_or_default());
            let _ = writeln!(groups, "  {literal}{name:<12}{literal:#} {first}");
        }
        groups.push('\n');
    }
    let options = format!("{header}Options:{header:#}\n{{options}}{{after-help}}");
    sayso.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{options}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        let sayso = crate::cli::Cli::command();
        let mut all = Vec::from_iter(sayso.get_subcommands().map(Command::get_name));
        grouped.sort_unstable();
        all.sort_unstable();
        assert_eq!(grouped, all);
    }
}
