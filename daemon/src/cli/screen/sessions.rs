//! The sessions screen: a list, and below it the selected session with its latest calls.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Paragraph};
use sayso_mobile::ActivityView;
use sayso_proto::preview::SessionPreview;
use sayso_proto::session::{SessionState, SessionStatus};

use super::body::Body;
use super::draw::line;

const LIST_ROWS: usize = 8;
/// How often the selected session's calls are read again, in milliseconds.
const REFRESH: u64 = 3000;

#[derive(Debug, Clone, PartialEq)]
pub struct Session {
    pub status: SessionStatus,
    /// When the status came.
    pub at: u64,
}

impl Session {
    pub(super) fn preview(&self, now: u64) -> SessionPreview {
        SessionPreview::of(&self.status, Duration::from_millis(now.saturating_sub(self.at)))
    }
}

#[derive(Default)]
pub struct Sessions {
    pub is_open: bool,
    all: Vec<Session>,
    selected: usize,
    /// Of the selected one.
    calls: Vec<ActivityView>,
    refresh_at: u64,
    pub body: Body,
}

impl Sessions {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The selection stays with its session, wherever that moves.
    pub fn set(&mut self, mut all: Vec<Session>) {
        let latest = all.iter().map(|it| it.at).max().unwrap_or(0);
        all.sort_by_key(|it| {
            SessionPreview::rank(&it.status, Duration::from_millis(latest - it.at))
        });
        let place = all.iter().position(|it| Some(&it.status.id) == self.selected_id());
        self.all = all;
        match place.filter(|_| self.is_open) {
            Some(at) => self.selected = at,
            None => self.select(0),
        }
        self.lay_out();
    }

    pub fn set_calls(&mut self, session: &str, calls: Vec<ActivityView>) {
        if self.selected_id().is_some_and(|id| id == session) {
            self.calls = calls;
            self.lay_out();
        }
    }

    pub fn step(&mut self, by: isize) {
        self.select(self.selected.saturating_add_signed(by).min(self.all.len().saturating_sub(1)));
        self.lay_out();
    }

    /// The session whose calls are due to be read.
    pub fn poll_refresh(&mut self, now: u64) -> Option<String> {
        let id = self.selected_id().filter(|_| self.is_open && self.refresh_at <= now)?.clone();
        self.refresh_at = now + REFRESH;
        Some(id)
    }

    /// The id and the name of each that a message can be written to: on this screen, only the selected one.
    pub fn recipients(&self) -> Vec<(String, String)> {
        let all =
            self.all.iter().enumerate().filter(|(at, _)| !self.is_open || *at == self.selected);
        let open = all.map(|(_, it)| &it.status).filter(|it| it.reply.is_some());
        open.map(|it| (it.id.clone(), it.name.clone())).collect()
    }

    fn selected_id(&self) -> Option<&String> {
        self.all.get(self.selected).map(|it| &it.status.id)
    }

    fn select(&mut self, at: usize) {
        (self.selected, self.refresh_at, self.body) = (at, 0, Body::default());
        self.calls.clear();
    }

    fn lay_out(&mut self) {
        let Some(session) = self.all.get(self.selected) else {
            return self.body.replace([("No session has been seen.", None)]);
        };
        let SessionPreview { task, last_message, reply_note, .. } = session.preview(session.at);
        let call = |ActivityView { age, tool, summary, ending }: &ActivityView| {
            format!("{age:>7}  {tool}  {summary}  ({ending})")
        };
        let calls = self.calls.iter().map(call).reduce(|all, next| all + "\n" + &next);
        let parts = [("Task", task), ("Last message", last_message), ("Latest calls", calls)];
        let parts = parts.into_iter().filter(|(_, text)| text.is_some());
        self.body.replace([(reply_note.as_str(), None)].into_iter().chain(parts));
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, now: u64) {
        let rows = self.all.len().min(LIST_ROWS);
        let [list, detail] =
            Layout::vertical([Constraint::Length(rows as u16), Constraint::Fill(1)]).areas(area);
        let first = (self.selected + 1).saturating_sub(rows);
        let lines = self.all.iter().enumerate().skip(first).take(rows).map(|(at, session)| {
            let SessionPreview { name, place, status, headline, .. } = session.preview(now);
            let status = format!("{status:<16} ");
            let line = Line::from(vec![
                if at == self.selected { "▶ " } else { "  " }.cyan(),
                format!("{name:<14} ").into(),
                if session.status.state == SessionState::Waiting {
                    status.yellow()
                } else {
                    status.into()
                },
                format!("{:<16} {}", place.unwrap_or_default(), headline.unwrap_or_default())
                    .into(),
            ]);
            if at == self.selected { line.bold() } else { line }
        });
        frame.render_widget(Paragraph::new(Vec::from_iter(lines)), list);

        let block =
            Block::new().borders(Borders::TOP | Borders::BOTTOM).border_style(Style::new().dim());
        let inner = block.inner(detail);
        let rows = self.body.show(inner.width.into(), inner.height.into());
        let position = self.body.position().map(|it| format!(" {it} · space ")).unwrap_or_default();
        frame.render_widget(block.title_bottom(Line::from(position).right_aligned()), detail);
        frame.render_widget(Paragraph::new(Vec::from_iter(rows.into_iter().map(line))), inner);
    }
}
