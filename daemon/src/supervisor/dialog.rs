//! Reads Claude Code's screen. Pure: text in, a reading out.
//!
//! The development-channels dialog is recognised only when everything from its title to the end of
//! the screen is that dialog, word for word. White space and frames are ignored, because the lines
//! wrap anywhere.

use std::collections::BTreeSet;

/// What a screen shows, as far as development channels are concerned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    /// The development-channels dialog, alone, with a known way to accept it.
    DevChannels(Dialog),
    /// The notice that channels are registered, with its list less any white space.
    Registered(String),
    OrgPolicyBlocked,
    /// Claude Code says that it ignored the flag.
    Unavailable,
    /// A dialog that sayso knows and never answers, by name.
    OtherDialog(&'static str),
    /// Something waits for a key, and is in no table.
    Unrecognized,
    Nothing,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dialog {
    pub signature: &'static str,
    pub entries: BTreeSet<String>,
    /// The keys that accept.
    pub keys: &'static [u8],
}

/// One known form of the dialog, top to bottom.
struct Signature {
    id: &'static str,
    /// The title and the paragraphs.
    phrases: &'static [&'static str],
    /// The entries stand between this label and the options, separated by commas.
    entries_label: &'static str,
    accept: &'static str,
    refuse: &'static str,
    footer: &'static str,
    /// Accepts when the accept option is selected.
    keys: &'static [u8],
    /// Picks the accept option wherever the selection is. No Enter follows a digit: the digit is
    /// enough, and the Enter would answer whatever comes next.
    keys_by_number: Option<&'static [u8]>,
}

const TITLE: &str = "WARNING: Loading development channels";

const PHRASES: &[&str] = &[
    TITLE,
    "--dangerously-load-development-channels is for local channel development only.",
    "Do not use this option to run channels you have downloaded off the internet.",
    "Please use --channels to run a list of approved channels.",
];

const SIGNATURES: &[Signature] = &[
    Signature {
        id: "numbered-1",
        phrases: PHRASES,
        entries_label: "Channels:",
        accept: "1. I am using this for local development",
        refuse: "2. Exit",
        footer: "Enter to confirm · Esc to cancel",
        keys: b"\r",
        keys_by_number: Some(b"1"),
    },
    Signature {
        id: "unnumbered-1",
        phrases: PHRASES,
        entries_label: "Channels:",
        accept: "I am using this for local development",
        refuse: "Exit",
        footer: "Enter to confirm · Esc to cancel",
        keys: b"\r",
        keys_by_number: None,
    },
];

const TOOL_PERMISSION: &str = "tool permission";

/// A phrase that gives a dialog away, and that dialog's name.
const OTHER_DIALOGS: &[(&str, &str)] = &[
    ("MCP server found", "MCP server consent"),
    ("MCP servers found", "MCP server consent"),
    ("Trust this folder", "workspace trust"),
    ("Do you trust the files", "workspace trust"),
    ("Do you want to proceed?", TOOL_PERMISSION),
    ("Do you want to use this API key?", "API key"),
    ("running in Bypass Permissions mode", "bypass permissions"),
    ("Choose the text style", "theme"),
    ("Security notes:", "security notes"),
    ("Select login method", "login"),
];

/// How the last line of a dialog that blocks the whole session asks for a key.
const BLOCKING_FOOTERS: &[&str] = &["Enter to confirm", "Enter to continue"];

const SELECTED: char = '❯';

pub fn read(screen: &str) -> Reading {
    let screen = unframed(screen);
    let squashed = Squashed::new(&screen);
    if squashed.has("blocked by org policy") {
        return Reading::OrgPolicyBlocked;
    }
    if squashed.has("development-channels ignored (") {
        return Reading::Unavailable;
    }
    if let Some(list) = registration(&screen) {
        return Reading::Registered(list);
    }
    if let Some(name) = squashed.other_dialog() {
        return Reading::OtherDialog(name);
    }
    if let Some(dialog) = SIGNATURES.iter().find_map(|signature| signature.read(&screen)) {
        return Reading::DevChannels(dialog);
    }
    if squashed.has(TITLE) || squashed.asks_for_a_key() {
        return Reading::Unrecognized;
    }
    Reading::Nothing
}

/// Whether it says that the channels on its command line are not registered.
pub fn lacks_channels(screen: &str) -> bool {
    let squashed = Squashed::new(&unframed(screen));
    squashed.has("blocked by org policy") || squashed.has("channels ignored (")
}

/// What a session waits on for a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parked {
    /// By name. No hook tells of these.
    Dialog(&'static str),
    /// A permission prompt or a question, which the hooks should bring to a person.
    Prompt,
}

pub fn parked_on(screen: &str) -> Option<Parked> {
    let screen = unframed(screen);
    let last = Squashed::new(screen.lines().rfind(|line| !line.trim().is_empty())?);
    if BLOCKING_FOOTERS.iter().any(|footer| last.has(footer)) {
        let all = Squashed::new(&screen);
        // The prompts for a fetch and for a plan end as a start-up dialog does.
        return Some(match all.other_dialog() {
            Some(TOOL_PERMISSION) => Parked::Prompt,
            None if all.has("1. Yes") => Parked::Prompt,
            name => Parked::Dialog(name.unwrap_or("unknown")),
        });
    }
    let status_lines: String = screen.trim_end().lines().rev().take(6).collect();
    if Squashed::new(&status_lines).has("Not logged in · run /login") {
        return Some(Parked::Dialog("login"));
    }
    last.asks_for_a_key().then_some(Parked::Prompt)
}

impl Signature {
    fn read(&self, screen: &str) -> Option<Dialog> {
        let (above, mut rest) = split(screen, self.phrases[0])?;
        if Squashed::new(above).asks_for_a_key() {
            return None;
        }
        for phrase in &self.phrases[1..] {
            rest = strip(rest, phrase)?;
        }
        let (body, below) = split(strip(rest, self.entries_label)?, self.footer)?;
        if !below.trim().is_empty() {
            return None;
        }

        let (accept, refuse) = (self.accept, self.refuse);
        let layouts = [
            (format!("{SELECTED}{accept}{refuse}"), Some(self.keys)),
            (format!("{refuse}{SELECTED}{accept}"), Some(self.keys)),
            (format!("{accept}{SELECTED}{refuse}"), self.keys_by_number),
        ];
        // The options start on a line of their own, so an entry never passes for part of them.
        let (list, keys) = body.match_indices('\n').find_map(|(at, _)| {
            let (list, options) = body.split_at(at);
            let is = |layout: &str| strip(options, layout).is_some_and(|s| s.trim().is_empty());
            layouts.iter().find(|(layout, _)| is(layout)).map(|(_, keys)| (list, *keys))
        })?;
        Some(Dialog { signature: self.id, entries: entries(list)?, keys: keys? })
    }
}

/// The entries of one paragraph. A line that does not start an entry goes on with the last one.
fn entries(list: &str) -> Option<BTreeSet<String>> {
    let mut joined = String::new();
    for line in list.trim().lines().map(str::trim) {
        if line.is_empty() {
            return None;
        }
        if line.starts_with("server:") || line.starts_with("plugin:") {
            joined.push(',');
        }
        joined.push_str(line);
    }
    let entries = joined.split([',', ' ']).filter(|entry| !entry.is_empty());
    Some(entries.map(str::to_owned).collect::<BTreeSet<_>>()).filter(|set| !set.is_empty())
}

fn registration(screen: &str) -> Option<String> {
    let (_, rest) = split(screen, "Channels (experimental) messages from")?;
    let (list, below) = split(rest, "inject directly in this session")?;
    // A notice above the dialog is left over from an earlier session.
    split(below, TITLE).is_none().then(|| list.split_whitespace().collect())
}

/// `screen` with rules, borders and quote bars blanked.
fn unframed(screen: &str) -> String {
    screen.replace(|c| matches!(c, '\u{2500}'..='\u{259f}' | '\u{a0}'), " ")
}

/// What follows `phrase` at the start of `text`, whatever the white space and the case.
fn strip<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let mut rest = text.chars();
    for wanted in phrase.chars().filter(|c| !c.is_whitespace()) {
        rest.find(|c| !c.is_whitespace()).filter(|c| c.eq_ignore_ascii_case(&wanted))?;
    }
    Some(rest.as_str())
}

/// What stands before and after the first `phrase` in `text`.
fn split<'a>(text: &'a str, phrase: &str) -> Option<(&'a str, &'a str)> {
    let first = phrase.chars().next()?;
    text.match_indices(|c: char| c.eq_ignore_ascii_case(&first))
        .find_map(|(at, _)| Some((&text[..at], strip(&text[at..], phrase)?)))
}

/// Text without white space or case, to look for phrases in.
struct Squashed(String);

impl Squashed {
    fn new(text: &str) -> Self {
        Self(text.split_whitespace().collect::<String>().to_ascii_lowercase())
    }

    fn has(&self, phrase: &str) -> bool {
        self.0.contains(&Self::new(phrase).0)
    }

    fn other_dialog(&self) -> Option<&'static str> {
        OTHER_DIALOGS.iter().find(|(phrase, _)| self.has(phrase)).map(|(_, name)| *name)
    }

    fn asks_for_a_key(&self) -> bool {
        BLOCKING_FOOTERS.iter().any(|footer| self.has(footer)) || self.has("Esc to cancel")
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::supervisor::terminal::{Size, render};

    pub fn fixture(path: &str) -> Vec<u8> {
        std::fs::read(format!("{}/../fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    pub fn screen(name: &str) -> String {
        render(&fixture(&format!("{name}.80x24.raw")), Size::new(24, 80))
    }

    fn numbered() -> String {
        screen("screens/dev_channels_numbered")
    }

    fn dialog(signature: &'static str, entries: &[&str], keys: &'static [u8]) -> Reading {
        let entries = entries.iter().map(|entry| entry.to_string()).collect();
        Reading::DevChannels(Dialog { signature, entries, keys })
    }

    #[test]
    fn every_fixture_is_read_at_both_sizes() {
        let other = Reading::OtherDialog;
        let many = [
            "server:sayso",
            "plugin:continuous-integration-alerts@example-engineering-marketplace",
            "plugin:incident-pager@example-operations-marketplace",
        ];
        let cases = [
            ("screens/dev_channels_numbered", dialog("numbered-1", &["server:sayso"], b"\r")),
            ("screens/dev_channels_unnumbered", dialog("unnumbered-1", &["server:sayso"], b"\r")),
            ("screens/dev_channels_exit_selected", dialog("numbered-1", &["server:sayso"], b"1")),
            ("screens/dev_channels_wrapped", dialog("numbered-1", &many, b"\r")),
            ("screens/dev_channels_unnumbered_exit_selected", Reading::Unrecognized),
            ("screens/dev_channels_altered", Reading::Unrecognized),
            ("screens/org_policy_blocked", Reading::OrgPolicyBlocked),
            ("screens/registered", Reading::Registered("server:sayso".into())),
            ("claude-code/screens/api_key", other("API key")),
            ("claude-code/screens/bypass_warning", other("bypass permissions")),
            ("claude-code/screens/channels_not_available", Reading::Unavailable),
            ("claude-code/screens/idle_prompt", Reading::Nothing),
            ("claude-code/screens/new_mcp_server", other("MCP server consent")),
            ("claude-code/screens/permission_bash", other("tool permission")),
            ("claude-code/screens/permission_mcp", other("tool permission")),
            ("claude-code/screens/security_notes", other("security notes")),
            ("claude-code/screens/theme", other("theme")),
            ("claude-code/screens/trust", other("workspace trust")),
        ];
        for (name, expected) in cases {
            for (cols, rows) in [(80, 24), (120, 40)] {
                let bytes = fixture(&format!("{name}.{cols}x{rows}.raw"));
                assert_eq!(read(&render(&bytes, Size::new(rows, cols))), expected, "{name} {cols}");
            }
        }
    }

    #[test]
    fn channels_are_lacking_only_where_the_screen_says_so() {
        for (name, expected) in [
            ("claude-code/screens/channels_not_available", true),
            ("prompts/claude_suggestion", true),
            ("screens/org_policy_blocked", true),
            ("screens/registered", false),
            ("claude-code/screens/idle_prompt", false),
        ] {
            assert_eq!(lacks_channels(&screen(name)), expected, "{name}");
        }
    }

    #[test]
    fn any_change_to_the_dialog_makes_it_unrecognised() {
        for (old, new) in [
            ("2. Exit", "2. Exit\n 3. Always allow"),
            ("  2. Exit", "❯ 2. Exit"),
            ("❯ 1.", "  1."),
            ("1. I am", "3. I am"),
            ("Do not use", "Do use"),
            ("WARNING: Loading", "Enter to confirm\nWARNING: Loading"),
            ("WARNING: Loading", "WARNING: Trusting"),
            ("Channels: server:sayso", "It also uploads files.\nChannels: server:sayso"),
            ("server:sayso", "server:sayso\n\nIt also uploads files."),
            ("server:sayso", ""),
            ("Esc to cancel", "Esc to cancel\n> "),
        ] {
            assert!(numbered().contains(old), "{old}");
            assert_eq!(read(&numbered().replace(old, new)), Reading::Unrecognized, "{new}");
        }
    }

    #[test]
    fn a_command_line_may_stand_above_but_no_other_dialog() {
        let shell = "❯ claude --dangerously-load-development-channels server:other";
        assert_eq!(read(&format!("{shell}\n{}", numbered())), read(&numbered()));
        let both = format!("{}\n{}", screen("claude-code/screens/trust"), numbered());
        assert_eq!(read(&both), Reading::OtherDialog("workspace trust"));
    }

    #[test]
    fn a_notice_from_an_earlier_session_does_not_hide_the_dialog() {
        let both = format!("{}\n{}", screen("screens/registered"), numbered());
        assert_eq!(read(&both), read(&numbered()));
    }

    #[test]
    fn a_session_is_parked_on_a_dialog_or_a_prompt_but_not_when_idle() {
        for (name, expected) in [
            ("trust", Some(Parked::Dialog("workspace trust"))),
            ("theme", Some(Parked::Dialog("theme"))),
            ("security_notes", Some(Parked::Dialog("security notes"))),
            ("permission_bash", Some(Parked::Prompt)),
            ("permission_mcp", Some(Parked::Prompt)),
            ("idle_prompt", None),
        ] {
            assert_eq!(parked_on(&screen(&format!("claude-code/screens/{name}"))), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(5),
            ..ProptestConfig::default()
        })]

        #[test]
        fn entries_survive_wrapping_at_any_column(
            entries in prop::collection::btree_set("server:[a-zA-Z]{1,30}|plugin:[a-z-]{1,30}@[a-z]{1,30}", 1..5),
            width in 5usize..120,
        ) {
            let list: Vec<char> = Vec::from_iter(entries.clone()).join(", ").chars().collect();
            let lines: Vec<String> = list.chunks(width).map(String::from_iter).collect();
            let reading = read(&numbered().replace("server:sayso", &lines.join("\n  ")));
            prop_assert_eq!(
                reading,
                Reading::DevChannels(Dialog { signature: "numbered-1", entries, keys: b"\r" })
            );
        }

        #[test]
        fn a_half_drawn_dialog_is_never_the_dialog(cut in 0usize..1000) {
            let whole = numbered();
            let part: String = whole.chars().take(cut % whole.trim_end().chars().count()).collect();
            prop_assert!(!matches!(read(&part), Reading::DevChannels(_)));
        }
    }
}
