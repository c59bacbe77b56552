//! Reads the box in which an agent takes its next instruction. Pure: a screen in, a reading out.
//!
//! The box is found from the cursor, which each of these agents keeps in it for as long as keys go
//! there. So a picture of a prompt in the agent's output is not taken for one.

use vt100::{Cell, Screen};

/// How an agent draws its prompt.
pub struct Layout {
    /// One of them starts the first row. They are equally long, and the other rows are indented as far.
    markers: &'static [&'static str],
    /// It stands between two rules.
    has_rules: bool,
    /// What an empty one says. `None` for anything dim, or nothing.
    hint: Option<&'static str>,
    /// What it says while it works, and up to how many rows above the prompt.
    busy: (&'static str, usize),
    /// How the label starts that stands for a long paste.
    placeholder: &'static str,
}

pub static CLAUDE: Layout = Layout {
    markers: &["❯ "],
    has_rules: true,
    hint: None,
    busy: ("esc to interrupt", 0),
    placeholder: "[Pasted text #",
};

pub static CODEX: Layout = Layout {
    markers: &["› "],
    has_rules: false,
    hint: Some("Ask Codex to do anything"),
    busy: ("esc to interrupt)", 5),
    placeholder: "[Pasted Content ",
};

pub static GEMINI: Layout = Layout {
    markers: &[" > ", " * "],
    has_rules: false,
    hint: Some("Type your message or @path/to/file"),
    busy: ("(esc to cancel,", 6),
    placeholder: "[Pasted Text: ",
};

/// The hints of Claude Code's boxes that write to a subagent, or start another session.
const OTHER_BOXES: &[&str] = &["Message @", "describe a task for a new session"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prompt {
    /// Keys go elsewhere: to a dialog, a menu or a shell mode, or the program is still starting.
    Absent,
    /// It is empty, and the agent is at work.
    Busy,
    Empty,
    /// Its rows.
    Holds(Vec<String>),
}

impl Layout {
    /// By the file name of the agent's program.
    pub fn of(program: &str) -> Option<&'static Self> {
        match program {
            "claude" => Some(&CLAUDE),
            "codex" => Some(&CODEX),
            "gemini" => Some(&GEMINI),
            _ => None,
        }
    }

    pub fn read(&self, screen: &Screen) -> Prompt {
        let rows = screen.rows(0, screen.size().1.get());
        let rows = Vec::from_iter(rows.map(|row| row.replace('\u{a0}', " ")));
        let (row, col) = screen.cursor_position();
        let indent = self.markers[0].chars().count();
        let found = self.find(&rows, row.into());
        let Some((first, end)) = found else { return Prompt::Absent };
        if usize::from(col) < indent || !screen.bracketed_paste() {
            return Prompt::Absent;
        }

        let text = |row: &String| row.chars().skip(indent).collect::<String>().trim().to_owned();
        let text = Vec::from_iter(rows[first..end].iter().map(text));
        let is_empty = match (&text[..], self.hint) {
            _ if usize::from(col) > indent => false,
            ([only], _) if OTHER_BOXES.iter().any(|it| only.starts_with(it)) => {
                return Prompt::Absent;
            }
            ([only], Some(hint)) => only == hint,
            ([only], None) => only.is_empty() || is_suggestion(screen, row, col),
            _ => false,
        };
        let (phrase, above) = self.busy;
        let mut around = rows[first.saturating_sub(above)..first].iter().chain(&rows[end..]);
        match is_empty {
            true if around.any(|row| row.contains(phrase)) => Prompt::Busy,
            true => Prompt::Empty,
            false => Prompt::Holds(text),
        }
    }

    /// The prompt's first row, and the one after its last. Without rules it ends at the cursor.
    fn find(&self, rows: &[String], cursor: usize) -> Option<(usize, usize)> {
        let indent = self.markers[0].chars().count();
        let goes_on = |row: &String| row.chars().take(indent).all(|c| c == ' ');
        let first = rows.get(..=cursor)?.iter().rposition(|row| !goes_on(row))?;
        if !self.markers.iter().any(|marker| format!("{} ", rows[first]).starts_with(marker)) {
            return None;
        }
        if !self.has_rules {
            return Some((first, cursor + 1));
        }
        let end = first + 1 + rows[first + 1..].iter().position(|row| !goes_on(row))?;
        let is_rule = |at: usize| rows[at].starts_with("──");
        (is_rule(first.checked_sub(1)?) && is_rule(end)).then_some((first, end))
    }

    /// Whether `prompt` holds `text` and nothing else. Wrapping changes white space, terminals
    /// differ over symbols, and a prompt of many rows scrolls.
    pub fn shows(&self, prompt: &Prompt, text: &str) -> bool {
        let Prompt::Holds(rows) = prompt else { return false };
        let essence = |text: &str| -> String {
            text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect()
        };
        let (shown, wanted) = (essence(&rows.concat()), essence(text));
        let label = shown.strip_prefix(&essence(self.placeholder));
        shown == wanted
            || (rows.len() > 2 && !shown.is_empty() && wanted.ends_with(&shown))
            || label.is_some_and(|rest| rest.find(']').is_some_and(|at| at + 1 == rest.len()))
    }
}

/// Whether the text from the cursor on is dim. The cursor itself is drawn over its first letter.
fn is_suggestion(screen: &Screen, row: u16, col: u16) -> bool {
    let cells = (col + 1..).map_while(|col| screen.cell(row, col));
    let mut letters = cells.filter(|cell| !cell.contents().trim().is_empty()).peekable();
    letters.peek().is_some() && letters.all(Cell::dim)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervisor::dialog::tests::fixture;
    use crate::supervisor::terminal::{Size, Terminal};

    fn read(layout: &Layout, name: &str, more: &str) -> Prompt {
        let mut terminal = Terminal::new(Size::new(24, 80));
        terminal.process(&fixture(&format!("{name}.80x24.raw")));
        terminal.process(more.as_bytes());
        layout.read(terminal.screen())
    }

    fn recorded(name: &str) -> (&'static Layout, Prompt) {
        let layout = Layout::of(name.split('_').next().unwrap()).unwrap();
        (layout, read(layout, &format!("prompts/{name}"), ""))
    }

    #[test]
    fn a_prompt_is_empty_with_a_suggestion_and_in_vim_mode() {
        for name in ["claude_idle", "claude_suggestion", "claude_vim", "codex_idle", "gemini_idle"]
        {
            assert_eq!(recorded(name).1, Prompt::Empty, "{name}");
        }
        assert_eq!(recorded("claude_busy").1, Prompt::Busy);
    }

    #[test]
    fn no_dialog_menu_or_mode_is_a_prompt() {
        for name in ["claude_shell", "claude_menu", "claude_search", "codex_menu", "gemini_menu"] {
            assert_eq!(recorded(name).1, Prompt::Absent, "{name}");
        }
        for name in ["api_key", "new_mcp_server", "permission_bash", "permission_mcp", "trust"] {
            let name = format!("claude-code/screens/{name}");
            assert_eq!(read(&CLAUDE, &name, ""), Prompt::Absent, "{name}");
        }
        for name in ["claude_agents", "claude_subagent"] {
            assert_eq!(recorded(name).1, Prompt::Absent, "{name}");
        }
    }

    #[test]
    fn a_prompt_counts_only_while_it_has_the_cursor_and_takes_a_paste() {
        for more in ["\x1b[24;3H", "\x1b[?2004l"] {
            assert_eq!(read(&CLAUDE, "prompts/claude_idle", more), Prompt::Absent, "{more:?}");
        }
    }

    #[test]
    fn typing_is_text_wherever_the_cursor_is() {
        for (more, text) in [("x\x08", "x"), ("xy\x08\x08", "xy"), (" ", "")] {
            let prompt = read(&CLAUDE, "prompts/claude_idle", more);
            assert_eq!(prompt, Prompt::Holds(vec![text.into()]));
        }
    }

    #[test]
    fn text_is_known_again_when_it_wraps_or_has_a_label() {
        let words = String::from_iter((1..=30).map(|n| format!("word{n} ")));
        let lines = format!("{words}\nb\nc ");
        for (name, text) in
            [("claude_wrapped", &words), ("codex_wrapped", &lines), ("gemini_wrapped", &lines)]
        {
            let (layout, prompt) = recorded(name);
            assert!(layout.shows(&prompt, text), "{name}: {prompt:?}");
            assert!(!layout.shows(&prompt, &text.replace("word1 ", "")), "{name}");
            assert!(!layout.shows(&prompt, &format!("{text} more")), "{name}");
        }
        assert!(CLAUDE.shows(&recorded("claude_placeholder").1, "a\nb\nc\nd\ne "));
        for row in ["[Pasted text #1] and typing", "typing [Pasted text #1]"] {
            assert!(!CLAUDE.shows(&Prompt::Holds(vec![row.into()]), "a\nb\nc\nd\ne "));
        }
    }
}
