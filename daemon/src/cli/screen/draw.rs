//! Paints the model. Colours are the terminal's own, and none carries meaning alone.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Wrap};
use sayso_proto::preview::{Row, RowStyle, SpanStyle, one_line, shorten, visible};

use super::body::offers_exact;
use super::editor::Editor;
use super::model::Model;
use super::{Header, Item, State};
use crate::cli::output::span;

const LIST_ROWS: usize = 5;
const PROBLEM_ROWS: usize = 4;

pub fn draw(frame: &mut Frame<'_>, model: &mut Model, now: u64) {
    let width = usize::from(frame.area().width).max(1);
    let problems = model.header.problems.iter().map(|it| format!("Problem: {}", visible(it)));
    let problems: Vec<_> = problems.map(|it| Line::from(it).red()).collect();
    // Wrapping at words wastes the end of a line.
    let rows = problems.iter().map(|it| it.width().div_ceil((width * 9).div_ceil(10)));
    let length = |rows: usize| Constraint::Length(rows as u16);
    let [title, trouble, list, body, foot] = Layout::vertical([
        length(1),
        length(rows.sum::<usize>().min(PROBLEM_ROWS)),
        length(model.items.len().min(LIST_ROWS)),
        Constraint::Fill(1),
        length(2),
    ])
    .areas(frame.area());

    draw_title(frame, title, &model.header, now);
    frame.render_widget(Paragraph::new(problems).wrap(Wrap { trim: true }), trouble);
    if model.sessions.is_open {
        model.sessions.draw(frame, list.union(body), now);
    } else {
        draw_list(frame, list, model, now);
        draw_body(frame, body, model);
    }
    match &model.editor {
        Some(editor) => draw_editor(frame, foot, editor),
        None => {
            let is_listed = model.items.is_empty() && !model.sessions.is_open;
            let note = if is_listed { None } else { model.notes.front() };
            let note = Line::from(note.map_or(String::new(), |it| one_line(it, 500)));
            frame.render_widget(Paragraph::new(vec![note, keys(model, now)]), foot);
        }
    }
}

fn draw_title(frame: &mut Frame<'_>, area: Rect, header: &Header, now: u64) {
    let mut line = Line::from(" sayso ".bold().reversed());
    if let Some(until) = header.paused_until.filter(|until| now < *until) {
        line.push_span(format!(" PAUSED for {} ·", span(until - now)).yellow().bold());
    }
    let remarks =
        header.away.then_some("AWAY").into_iter().chain(header.remarks.iter().map(|it| &**it));
    line.extend(remarks.map(|it| format!(" {} ·", visible(it)).yellow().bold()));
    line.push_span(format!(" {}", visible(&header.title)));
    frame.render_widget(line, area);
}

fn draw_list(frame: &mut Frame<'_>, area: Rect, model: &Model, now: u64) {
    let first = (model.selected + 1).saturating_sub(area.height.into());
    let items = model.items.iter().enumerate().skip(first).take(area.height.into());
    let lines = items.map(|(at, (Item { request, details, expires_at, .. }, summary))| {
        let from = details.asker(request).filter(|_| details.session.is_some());
        let from = from.map(|it| format!("{it}: ")).unwrap_or_default();
        let name = shorten(&format!("{}/{}", request.alias, request.tool), 40);
        let line = Line::from(vec![
            if at == model.selected { "▶ " } else { "  " }.cyan(),
            format!("{} {:>8} ", request.id, countdown(expires_at.saturating_sub(now))).into(),
            if request.destructive { "! " } else { "  " }.red(),
            format!("{name:<12} {from}{summary}").into(),
        ]);
        if at == model.selected { line.bold() } else { line }
    });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), area);
}

fn countdown(ms: u64) -> String {
    let seconds = ms.div_ceil(1000);
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

fn draw_body(frame: &mut Frame<'_>, area: Rect, model: &mut Model) {
    let mut block = Block::new().borders(Borders::TOP | Borders::BOTTOM);
    let inner = block.inner(area);
    model.place_body(inner.y);
    let rows = model.body.show(inner.width.into(), inner.height.into());
    if model.items.len() > 1 {
        let title = format!(" {} of {} · tab next ", model.selected + 1, model.items.len());
        block = block.title_top(Line::from(title).right_aligned());
    }
    if let Some(position) = model.body.position() {
        block = block.title_bottom(Line::from(format!(" {position} · ↑↓ space ")).right_aligned());
    }
    frame.render_widget(block.border_style(Style::new().dim()), area);
    frame.render_widget(Paragraph::new(rows.into_iter().map(line).collect::<Vec<_>>()), inner);
}

pub fn line(row: Row) -> Line<'static> {
    let base = match row.style {
        RowStyle::Label => Style::new().bold(),
        RowStyle::Code | RowStyle::Prose => Style::new(),
        RowStyle::Added => Style::new().green(),
        RowStyle::Removed => Style::new().red(),
    };
    let mut line = Line::from(Span::styled(row.gutter(), base.dim()));
    line.extend(row.spans.into_iter().map(|span| match span.style {
        SpanStyle::Plain => Span::styled(span.text, base),
        SpanStyle::Danger => Span::styled(span.text, base.red().bold()),
        SpanStyle::Hidden => Span::styled(span.text, base.yellow().reversed()),
    }));
    line
}

/// Only the keys that would work now.
fn keys(model: &Model, now: u64) -> Line<'static> {
    let (mut line, mut keys) = (Line::default(), Vec::new());
    match model.item() {
        _ if model.sessions.is_open => {
            if !model.items.is_empty() {
                line.push_span(format!("{} waiting.  ", model.items.len()).yellow());
            }
            let away = if model.header.away { "I am back" } else { "I am away" };
            keys.extend([("l", "calls"), ("↑↓", "select"), ("w", away)]);
        }
        None => {}
        Some(Item { state: State::Sending, .. }) => line.push_span("Sending…  "),
        Some(_) if !model.is_armed(now) => line.push_span("One moment…  ".dim()),
        Some(Item { state, request, details, .. }) => {
            if *state == State::DenyOnly {
                line.push_span("Its rule allows no approval on the host.  ".yellow());
            } else if !model.body.is_all_shown() {
                keys.push(("space", "read on, to approve"));
            } else {
                keys.push(("y", if request.questions().is_empty() { "approve" } else { "answer" }));
                let lasting = request.grants.session.is_some() || request.grants.exact.is_some();
                keys.extend(lasting.then_some(("s", "session")));
                keys.extend(offers_exact(request).then_some(("e", "exact")));
                keys.extend(details.rule.is_some().then_some(("a", "always")));
            }
            keys.extend([("n", "deny"), ("r", "deny with reason")]);
        }
    }
    keys.extend(
        (!model.sessions.is_open && !model.sessions.is_empty()).then_some(("l", "sessions")),
    );
    keys.extend((!model.sessions.recipients().is_empty()).then_some(("m", "message")));
    for (key, does) in keys.into_iter().chain([("q", "quit")]) {
        line.extend([key.cyan().bold(), format!(" {does}  ").into()]);
    }
    line
}

fn draw_editor(frame: &mut Frame<'_>, area: Rect, editor: &Editor) {
    let typed = Line::from(format!("> {}", visible(&editor.text)));
    let cursor = typed.width().min(area.width.saturating_sub(1).into());
    let hidden = typed.width() - cursor;
    let [prompt, input] = Layout::vertical([Constraint::Length(1); 2]).areas(area);
    frame.set_cursor_position((input.x + cursor as u16, input.y));
    frame.render_widget(visible(&editor.prompt()).bold(), prompt);
    // A line that is too long loses its start when it is aligned right.
    frame.render_widget(if hidden > 0 { typed.right_aligned() } else { typed }, input);
}
