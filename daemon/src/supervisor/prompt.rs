//! Reads the box in which an agent takes its next instruction. Pure: a screen in, a reading out.
//!
//! The box is found from the cursor, which each of these agents keeps in it for as long as keys go
//! there. So a picture of a prompt in the agent's output is not taken for one.

use vt100::{Cell, Screen};

/// How an agent draws its prompt.
pub struct Layout {
    /// Starts the first row. The other rows are indented as far.
    marker: &'static str,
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
    marker: "❯ ",
    has_rules: true,
    hint: None,
    busy: ("esc to interrupt", 0),
    placeholder: "[Pasted text #",
};

pub static CODEX: Layout = Layout {
    marker: "› ",
    has_rules: false,
    hint: Some("Ask Codex to do anything"),
    busy: ("esc to interrupt)", 5),
    placeholder: "[Pasted Content ",
};

pub static GEMINI: Layout = Layout {
    marker: " > ",
    has_rules: false,
    hint: Some("Type your message or @path/to/file"),
    busy: ("(esc to cancel,", 6),
    placeholder: "[Pasted Text: ",
};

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
        let indent = self.marker.chars().count();
        let found = self.find(&rows, row.into());
        let Some((first, end)) = found else { return Prompt::Absent };
        if usize::from(col) < indent || !screen.bracketed_paste() {
            return Prompt::Absent;
        }

        let text = |row: &String| row.chars().skip(indent).collect::<String>().trim().to_owned();
        let text = Vec::from_iter(rows[first..end].iter().map(text));
        let is_empty = match (&text[..], self.hint) {
            _ if usize::from(col) > indent => false,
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
        let indent = self.marker.chars().count();
        let goes_on = |row: &String| row.chars().take(indent).all(|c| c == ' ');
        let first = rows.get(..=cursor)?.iter().rposition(|row| !goes_on(row))?;
        if !format!("{} ", rows[first]).starts_with(self.marker) {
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
