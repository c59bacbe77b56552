//! What every screen draws of a request. All of its text is safe to print as it is, and only
//! [`summary`] leaves anything out.

mod body;
mod rows;
mod session;
mod visible;

use std::fmt;

use serde::Serialize;

pub use self::rows::{Row, RowStyle, Span, SpanStyle};
pub use self::session::{SessionPreview, rough};
pub use self::visible::{escape, one_line, shorten, visible, visible_lines};
use crate::{Args, Details, Kind, Question, Request};

const SUMMARY_CHARS: usize = 100;
const LEAD_CHARS: usize = 60;
/// Past this many lines on both sides together an edit is drawn as all out, all in, because
/// finding the least difference takes quadratic time.
pub(crate) const DIFF_LINES: usize = 4000;

/// Shown on a request whose arguments the agent had already cut.
const LOSSY: &str =
    "The agent shortened or redacted this call. What runs may differ from what is shown.";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Preview {
    pub host: String,
    pub agent: String,
    pub project: Option<String>,
    pub tool: String,
    /// Why the person is asked.
    pub reason: String,
    pub destructive: bool,
    pub warning: Option<&'static str>,
    pub rows: Vec<Row>,
}

impl Preview {
    pub fn of(request: &Request) -> Self {
        Self::with_details(request, &Details::default())
    }

    pub fn with_details(request: &Request, details: &Details) -> Self {
        Self {
            host: visible(&request.host),
            agent: visible(&request.alias),
            project: request.cwd.as_deref().map(visible),
            tool: visible(&request.tool),
            reason: visible(&request.reason),
            destructive: request.destructive,
            warning: request.lossy.then_some(LOSSY),
            rows: body::rows(request, details),
        }
    }
}

/// Plain lines, for where there is no screen to lay out.
impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} on {}", self.agent, self.tool, self.host)?;
        if let Some(project) = &self.project {
            write!(f, " in {project}")?;
        }
        let label = if self.destructive { "Destructive" } else { "Asked because" };
        write!(f, "\n{label}: {}", self.reason)?;
        if let Some(warning) = self.warning {
            write!(f, "\nWarning: {warning}")?;
        }
        self.rows.iter().try_for_each(|row| write!(f, "\n{row}"))
    }
}

/// One line for a list or a notification. It says when it is cut, and is never enough to approve.
pub fn summary(kind: Kind, args: &Args) -> String {
    let json = args.json();
    let questions = Question::all(kind, args);
    let text = match kind {
        Kind::Shell | Kind::Patch => json.text("command"),
        Kind::Write | Kind::Edit => json.text("file_path"),
        Kind::Plan => json.text("plan"),
        Kind::Pairing => json.text("name"),
        Kind::Questions => questions.first().map(|first| first.question.as_str()),
        Kind::Other => None,
    };
    match (kind, text) {
        // In a name, a line break is not ordinary.
        (Kind::Write | Kind::Edit | Kind::Pairing, Some(name)) => shorten(name, SUMMARY_CHARS),
        _ => one_line(text.unwrap_or(args.get()), SUMMARY_CHARS),
    }
}

impl Request {
    /// Its [`summary`], led by the first destructive part of a command that starts otherwise.
    pub fn summary(&self) -> String {
        let whole = summary(self.kind, &self.args);
        let lead = || {
            let mark = self.marks.iter().min_by_key(|mark| mark.start)?;
            let json = self.args.json();
            let command = json.text("command").filter(|_| self.kind == Kind::Shell)?;
            let (before, part) = (command.get(..mark.start)?, command.get(mark.clone())?);
            // In the first command of a line it is in front already, unless a list would cut it off.
            let is_behind = before.trim_start().contains(['\n', ';', '&', '|'])
                || before.chars().count() > LEAD_CHARS;
            is_behind.then(|| one_line(part, LEAD_CHARS))
        };
        lead().map_or(whole.clone(), |lead| format!("{lead} — in: {whole}"))
    }
}
