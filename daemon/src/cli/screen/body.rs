//! Rows wrapped to the window, where they are scrolled to, and how far they have been shown.

use std::ops::Range;

use ratatui::buffer::CellWidth;
use sayso_proto::preview::{Preview, Row, RowStyle, Span, SpanStyle, visible};
use sayso_proto::{Details, Request};

/// The columns that a row's gutter may take.
const GUTTER: usize = 2;
/// In a narrower window nothing is drawn, so nothing counts as shown.
const NARROWEST: usize = 20;

/// A row, and a byte of its text. Unlike a line's number, it outlasts a change of width.
type Place = (usize, usize);

#[derive(Default)]
pub struct Body {
    rows: Vec<Row>,
    /// The row and the bytes of each line on screen.
    lines: Vec<(usize, Range<usize>)>,
    width: usize,
    height: usize,
    top: usize,
    /// Everything before this has been on screen.
    shown: Place,
}

impl Body {
    /// Everything that a verdict covers scrolls here, so that no part of it is ever cut off.
    pub fn of_request(request: &Request, details: &Details) -> Self {
        let Preview { host, agent, project, tool, reason, destructive, warning, rows } =
            Preview::with_details(request, details);
        let label = |style, text| row(RowStyle::Label, style, text);
        let place = project.map_or(String::new(), |project| format!(" in {project}"));
        let mut all = vec![
            label(SpanStyle::Plain, format!("{agent}/{tool} on {host}{place}")),
            match destructive {
                true => label(SpanStyle::Danger, format!("Destructive: {reason}")),
                false => label(SpanStyle::Plain, format!("Asked because: {reason}")),
            },
        ];
        all.splice(
            ..0,
            details
                .session
                .as_ref()
                .and(details.asker(request))
                .map(|it| label(SpanStyle::Plain, format!("From {it}"))),
        );
        all.extend(warning.map(|it| label(SpanStyle::Danger, format!("Warning: {it}"))));
        all.push(label(SpanStyle::Plain, String::new()));
        all.extend(rows);

        let grants = &request.grants;
        let terms = [
            ('s', grants.session.as_ref().or(grants.exact.as_ref())),
            ('e', if offers_exact(request) { grants.exact.as_ref() } else { None }),
        ];
        for (key, terms) in terms.into_iter().filter_map(|(key, terms)| Some((key, terms?))) {
            all.push(label(SpanStyle::Plain, format!("With {key}, also approve")));
            all.push(row(RowStyle::Prose, SpanStyle::Plain, visible(terms)));
        }
        if let Some(rule) = &details.rule {
            all.push(label(SpanStyle::Plain, "With a, always allow it here, by this rule".into()));
            all.extend(
                rule.lines().map(|line| row(RowStyle::Code, SpanStyle::Plain, visible(line))),
            );
        }
        Self { rows: all, ..Self::default() }
    }

    /// What stands in the body while nothing waits.
    pub fn of_notes<'a>(notes: impl Iterator<Item = &'a String>) -> Self {
        let mut rows = vec![row(RowStyle::Label, SpanStyle::Plain, "Nothing is waiting.".into())];
        let lines = notes.flat_map(|note| note.lines());
        rows.extend(lines.map(|line| row(RowStyle::Prose, SpanStyle::Plain, visible(line))));
        Self { rows, ..Self::default() }
    }

    /// Puts labels, each with its text, in place of the rows. Both must be safe to print.
    pub fn replace<'a>(&mut self, parts: impl IntoIterator<Item = (&'a str, Option<String>)>) {
        (self.rows, self.lines) = Default::default();
        for (label, text) in parts {
            self.rows.push(row(RowStyle::Label, SpanStyle::Plain, label.into()));
            let lines = text.iter().flat_map(|text| text.lines());
            self.rows.extend(lines.map(|line| row(RowStyle::Prose, SpanStyle::Plain, line.into())));
        }
        self.shown = (self.rows.len(), 0);
        self.wrap_rows();
    }

    fn wrap_rows(&mut self) {
        let Some(width) = self.width.checked_sub(GUTTER) else { return };
        let rows = self.rows.iter().enumerate();
        let lines = rows.flat_map(|(at, row)| wrap(row, width).into_iter().map(move |it| (at, it)));
        self.lines = lines.collect();
    }

    /// The lines that fit a window of this size, each as a row. They count as shown from now on.
    pub fn show(&mut self, width: usize, height: usize) -> Vec<Row> {
        if width < NARROWEST {
            return Vec::new();
        }
        if width != self.width {
            let top = if self.lines.is_empty() { (0, 0) } else { self.place(self.top) };
            self.width = width;
            self.wrap_rows();
            self.top = self.line_at(top);
        }
        self.height = height;
        self.scroll(0);
        let end = self.lines.len().min(self.top + height);
        if self.place(self.top) <= self.shown {
            self.shown = self.shown.max(self.place(end));
        }
        let lines = self.lines[self.top..end].iter();
        lines.map(|(at, bytes)| slice(&self.rows[*at], bytes)).collect()
    }

    pub fn scroll(&mut self, lines: isize) {
        let last = self.lines.len().saturating_sub(self.height);
        self.top = self.top.saturating_add_signed(lines).min(last);
    }

    /// One page on, or back to the first part that was skipped.
    pub fn page_down(&mut self) {
        self.scroll(self.height as isize);
        if !self.is_all_shown() {
            self.top = self.top.min(self.line_at(self.shown));
        }
    }

    pub fn page_up(&mut self) {
        self.scroll(-(self.height as isize));
    }

    pub fn top(&self) -> usize {
        self.top
    }

    pub fn is_all_shown(&self) -> bool {
        self.shown.0 == self.rows.len()
    }

    /// Such as "lines 21–40 of 75", unless all of it fits.
    pub fn position(&self) -> Option<String> {
        let (first, last, all) = (self.top + 1, self.top + self.height, self.lines.len());
        (all > self.height).then(|| format!("lines {first}–{last} of {all}"))
    }

    fn place(&self, line: usize) -> Place {
        self.lines.get(line).map_or((self.rows.len(), 0), |(at, bytes)| (*at, bytes.start))
    }

    fn line_at(&self, place: Place) -> usize {
        self.lines.partition_point(|(at, bytes)| (*at, bytes.start) <= place).saturating_sub(1)
    }
}

/// Whether the exact grant is a choice of its own beside the session's.
pub fn offers_exact(request: &Request) -> bool {
    let grants = &request.grants;
    grants.exact.is_some() && grants.session.is_some() && grants.exact != grants.session
}

fn row(style: RowStyle, span: SpanStyle, text: String) -> Row {
    Row { style, continued: false, spans: vec![Span { style: span, text }] }
}

/// The bytes of each line. Words stay whole, except in code.
fn wrap(row: &Row, width: usize) -> Vec<Range<usize>> {
    let by_words = matches!(row.style, RowStyle::Label | RowStyle::Prose);
    let (text, mut lines) = (row.text(), Vec::new());
    let mut start = 0;
    loop {
        let mut used = 0;
        // Measured as it will be drawn, or text would be pushed over the edge. Terminals also give
        // a cell to some characters that have no width.
        let over = text[start..].char_indices().find(|(_, c)| {
            used += usize::from(c.encode_utf8(&mut [0; 4]).cell_width().max(1));
            used > width
        });
        let Some((length, _)) = over else { break };
        let space = if by_words { text[start..start + length].rfind(' ') } else { None };
        let end = start + space.map_or(length, |at| at + 1);
        lines.push(start..end);
        start = end;
    }
    lines.push(start..text.len());
    lines
}

fn slice(row: &Row, bytes: &Range<usize>) -> Row {
    let mut end = 0;
    let spans = row.spans.iter().filter_map(|span| {
        let start = end;
        end += span.text.len();
        let (from, to) = (bytes.start.max(start), bytes.end.min(end));
        let text = (from < to).then(|| span.text[from - start..to - start].to_owned())?;
        Some(Span { style: span.style, text })
    });
    Row { style: row.style, continued: row.continued || bytes.start > 0, spans: spans.collect() }
}
