//! Claude Code's arguments for going on with a conversation after a crash.

/// Under `-p` it does nothing without a prompt.
const CONTINUE: &str = "You were interrupted and have been restarted. Continue where you left off.";

/// The options that take no value. One that is in none of these lists is taken to have one.
const SWITCHES: &[&str] = &[
    "--allow-account-switch",
    "--allow-dangerously-skip-permissions",
    "--ax-screen-reader",
    "--bare",
    "--brief",
    "--chrome",
    "--continue",
    "--dangerously-skip-permissions",
    "--disable-slash-commands",
    "--exclude-dynamic-system-prompt-sections",
    "--fork-session",
    "--forward-subagent-text",
    "--ide",
    "--include-hook-events",
    "--include-partial-messages",
    "--init",
    "--maintenance",
    "--no-chrome",
    "--print",
    "--replay-user-messages",
    "--restricted",
    "--safe-mode",
    "--strict-mcp-config",
    "--tmux",
    "--verbose",
    "-c",
    "-cp",
    "-p",
    "-pc",
];

/// The options that take every word up to the next option.
const LISTS: &[&str] = &[
    "--add-dir",
    "--allowed-tools",
    "--allowedTools",
    "--betas",
    "--channels",
    "--dangerously-load-development-channels",
    "--disallowed-tools",
    "--disallowedTools",
    "--file",
    "--mcp-config",
    "--tools",
];

/// The options that choose a conversation.
const CLASHING: &[&str] = &[
    "--continue",
    "--fork-session",
    "--from-pr",
    "--resume",
    "--session-id",
    "--teleport",
    "-c",
    "-r",
];

/// With these the conversation is not kept, or not in this process.
const UNRESUMABLE: &[&str] =
    &["--background", "--bg", "--cloud", "--input-format", "--no-session-persistence"];
const SUBCOMMANDS: &[&str] = &["agents", "attach", "gateway", "mcp", "remote-control"];

/// Whether `text` is a UUID. Anything else could be an option, a file or a search to `--resume`.
pub fn is_id(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// Whether `args` themselves take up an earlier conversation.
pub fn continues(args: &[String]) -> bool {
    let is_it = |name: &str| ["--continue", "--resume", "-c", "-cp", "-pc", "-r"].contains(&name);
    split(args).0.into_iter().any(|option| is_it(name(option)))
}

/// `args` without the first prompt, and with `id` as the conversation. There is no id when the last
/// one was cleared. `None` if this is no command line that can be resumed.
pub fn arguments(args: &[String], id: Option<&str>) -> Option<Vec<String>> {
    let (options, words) = split(args);
    if words.len() > 1 || words.iter().any(|word| SUBCOMMANDS.contains(&word.as_str())) {
        return None;
    }
    let mut resumed = Vec::from_iter(id.into_iter().flat_map(|id| ["--resume", id]));
    let mut prints = false;
    for option in options {
        match name(option) {
            name if UNRESUMABLE.contains(&name) => return None,
            name if CLASHING.contains(&name) => {}
            // Without a name it would make another worktree.
            "--worktree" | "-w" if option == [name(option)] && id.is_some() => {}
            "--print" | "-p" | "-cp" | "-pc" => prints = true,
            _ => resumed.extend(option.iter().map(String::as_str)),
        }
    }
    if prints {
        id?;
        resumed.extend(["--print", CONTINUE]);
    }
    Some(resumed.into_iter().map(Into::into).collect())
}

fn name(option: &[String]) -> &str {
    let word = &option[0];
    match word.starts_with("-r") {
        true => "-r",
        false => word.split('=').next().unwrap_or(word),
    }
}

/// Each option with its values, and the other words.
fn split(mut args: &[String]) -> (Vec<&[String]>, Vec<&String>) {
    let (mut options, mut words) = (Vec::new(), Vec::new());
    // A value such as a system prompt can start with a dash too.
    let is_option =
        |word: &str| word.starts_with('-') && !word.split('=').next().unwrap_or(word).contains(' ');
    while let [first, rest @ ..] = args {
        if first == "--" {
            words.extend(rest);
            break;
        }
        let has_value = first.contains('=') || (!first.starts_with("--") && first.len() > 2);
        let most = match first.as_str() {
            _ if !is_option(first) => {
                words.push(first);
                args = rest;
                continue;
            }
            name if has_value || SWITCHES.contains(&name) => 0,
            name if LISTS.contains(&name) => usize::MAX,
            _ => 1,
        };
        let values = rest.iter().take(most).take_while(|word| !is_option(word)).count();
        options.push(&args[..=values]);
        args = &rest[values..];
    }
    (options, words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resumed(line: &str, id: Option<&str>) -> Option<String> {
        let args = arguments(&shlex::split(line).unwrap(), id)?;
        Some(args.join(" ").replace(CONTINUE, "CONTINUE"))
    }

    #[test]
    fn the_prompt_and_what_clashes_go_and_the_rest_stays() {
        for (line, rest) in [
            ("go --model opus", " --model opus"),
            ("--model opus go", " --model opus"),
            ("--model=opus go", " --model=opus"),
            ("--verbose 'do it' -n shop", " --verbose -n shop"),
            ("--add-dir a b -- --go", " --add-dir a b"),
            ("--system-prompt '- be brief' go", " --system-prompt - be brief"),
            ("-c go --fork-session", ""),
            ("-r old --session-id new --resume=old -rold", ""),
            ("go -w", ""),
            ("go -w tree", " -w tree"),
            ("-p go --max-turns 3", " --max-turns 3 --print CONTINUE"),
            ("-cp go --tools a b", " --tools a b --print CONTINUE"),
        ] {
            assert_eq!(resumed(line, Some("ID")), Some(format!("--resume ID{rest}")), "{line}");
        }
        assert_eq!(resumed("go --model opus", None).unwrap(), "--model opus");
    }

    #[test]
    fn some_command_lines_cannot_be_resumed() {
        for line in ["remote-control", "run claude go", "-p go --no-session-persistence"] {
            assert_eq!(resumed(line, Some("ID")), None, "{line}");
        }
        assert_eq!(resumed("-p go", None), None);
    }

    #[test]
    fn only_a_uuid_is_an_id() {
        assert!(is_id("0b7e6f0e-3c1d-4a55-9d53-5d2f6c1f8a90"));
        for text in ["", "--bare", "../a.jsonl", "0b7e6f0e-3c1d-4a55-9d53-5d2f6c1f8a9 "] {
            assert!(!is_id(text), "{text}");
        }
    }
}
