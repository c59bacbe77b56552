//! The model of the confirm screen, and the only way for an app to approve.

use std::time::Duration;

use sayso_proto::preview::{Preview, Row, RowStyle, visible, visible_lines};
use sayso_proto::{Details, Kind, Outcome, Question, Scope, Verdict};
use serde::{Deserialize, Serialize};

use crate::{CardState, Core, DeviceError, Now, Pending, Signing, millis};

/// A tap this soon after the card appeared was meant for whatever was there before.
const SETTLE: Duration = Duration::from_millis(700);

/// What never changes on a confirm screen. All of its text is safe to draw as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ConfirmDetails {
    pub host_name: String,
    pub agent: String,
    pub project: Option<String>,
    pub tool: String,
    pub kind: Kind,
    /// Why the person is asked.
    pub reason: String,
    pub destructive: bool,
    /// Approving brings up the biometric prompt.
    pub needs_approval_key: bool,
    pub warning: Option<String>,
    /// What [`Scope::Exact`] would cover, if it is on offer and differs from the session's terms.
    pub exact_terms: Option<String>,
    /// What [`Scope::Session`] would cover, if it is on offer.
    pub session_terms: Option<String>,
    /// An approval answers each of these. The rows show them too.
    pub questions: Vec<QuestionView>,
    pub row_count: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct QuestionView {
    pub header: String,
    pub question: String,
    pub options: Vec<OptionView>,
    pub multi_select: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct OptionView {
    pub label: String,
    pub detail: String,
}

/// The answer to one question.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Answer {
    /// Indexes into the question's options.
    pub chosen: Vec<u32>,
    /// The person's own words, or empty.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ConfirmStatus {
    pub state: CardState,
    /// Only ever what the host said.
    pub outcome: Option<Outcome>,
    /// How the card ended, or why it is waiting again.
    pub note: Option<String>,
    /// The agent reported that the call ran.
    pub ran: bool,
    pub connected: bool,
    pub expires_in_ms: u64,
    /// Read the status again after this long. Until then the card takes no tap.
    pub settles_in_ms: u64,
    pub unseen_rows: u32,
    pub first_unseen_row: Option<u32>,
    pub can_approve: bool,
    pub can_deny: bool,
}

/// One request on screen. It shows and signs the same bytes for as long as it lives.
pub struct Confirm {
    pending: Pending,
    preview: Preview,
    rule: Option<String>,
    asker: Option<String>,
    /// For each row, whether the person has had the chance to see it.
    shown: Vec<bool>,
    settles_at: Duration,
    /// As it was last read.
    state: CardState,
}

impl Confirm {
    /// Lays out the request, which takes a moment for a large one. Call [`Confirm::appeared`] next.
    pub fn new(pending: Pending, details: &Details) -> Self {
        let preview = Preview::with_details(&pending.request, details);
        let (mut shown, rule) = (vec![false; preview.rows.len()], details.rule.clone());
        // The person's own prompt comes last. It is no part of the call, so it need not be read.
        let last = preview.rows.iter().rposition(|row| row.style == RowStyle::Label);
        if let Some(at) = last.filter(|_| details.task.is_some()) {
            shown[at..].fill(true);
        }
        let asker = details.asker(&pending.request);
        Self {
            pending,
            preview,
            rule,
            asker,
            shown,
            settles_at: Duration::MAX,
            state: CardState::Waiting,
        }
    }

    /// Who is asking, such as "fix-login · shop (main)", for the head of the screen.
    pub fn asker(&self) -> Option<String> {
        self.asker.clone()
    }

    /// The lines that [`Confirm::approve_always`] adds to the host's config, if it is on offer.
    /// Show them before calling that.
    pub fn always_rule(&self) -> Option<String> {
        self.rule.as_deref().map(|rule| visible_lines(rule.trim_end()))
    }

    pub fn details(&self) -> ConfirmDetails {
        let (request, preview) = (&self.pending.request, &self.preview);
        let grants = &request.grants;
        let exact = grants.exact.as_deref().filter(|_| grants.exact != grants.session);
        ConfirmDetails {
            host_name: preview.host.clone(),
            agent: preview.agent.clone(),
            project: preview.project.clone(),
            tool: preview.tool.clone(),
            kind: request.kind,
            reason: preview.reason.clone(),
            destructive: preview.destructive,
            needs_approval_key: request.needs_approval_key,
            warning: preview.warning.map(String::from),
            exact_terms: exact.map(visible),
            session_terms: grants.session.as_deref().map(visible),
            questions: request.questions().iter().map(QuestionView::of).collect(),
            row_count: preview.rows.len() as u32,
        }
    }

    /// A page of the body. No row is longer than a few hundred characters.
    pub fn rows(&self, start: u32, count: u32) -> Vec<Row> {
        self.preview.rows.iter().skip(start as usize).take(count as usize).cloned().collect()
    }

    /// How many rows at the start only repeat the questions. A screen that draws the questions
    /// as a form may leave those rows out, and report them once the whole form has been shown.
    pub fn question_rows(&self) -> u32 {
        let rows = &self.preview.rows;
        // Each question begins with a label, and so does whatever follows the last one.
        let mut labels = (0..).zip(rows).filter(|(_, row)| row.style == RowStyle::Label);
        labels.nth(self.pending.request.questions().len()).map_or(rows.len() as u32, |it| it.0)
    }

    /// Reports that these rows are on screen. Nothing can be approved until every row of the call has been.
    pub fn mark_shown(&mut self, start: u32, count: u32) {
        self.shown.iter_mut().skip(start as usize).take(count as usize).for_each(|it| *it = true);
    }

    /// Reports that the screen has just appeared, or come back from behind something.
    pub fn appeared(&mut self, now: Now) {
        self.settles_at = now.mono + SETTLE;
    }

    pub fn status(&mut self, core: &Core, now: Now) -> ConfirmStatus {
        let found = core.card(&self.pending);
        let card = found.map(|(_, card)| card);
        let state = card.map_or(CardState::Withdrawn, |card| card.state);
        // Buttons that come back are as new.
        if std::mem::replace(&mut self.state, state) != state && state == CardState::Waiting {
            self.appeared(now);
        }
        let can_deny = state == CardState::Waiting && self.settles_at <= now.mono;
        let unseen_rows = self.shown.iter().filter(|shown| !**shown).count() as u32;
        ConfirmStatus {
            state,
            outcome: card.and_then(|card| card.outcome),
            note: card.and_then(|card| card.note.clone()),
            ran: card.is_some_and(|card| card.ran),
            connected: found.is_some_and(|(host, _)| host.is_connected()),
            expires_in_ms: card.map_or(0, |it| millis(it.expires_at.saturating_sub(now.mono))),
            settles_in_ms: millis(self.settles_at.saturating_sub(now.mono)),
            unseen_rows,
            first_unseen_row: self.shown.iter().position(|shown| !shown).map(|row| row as u32),
            can_approve: can_deny && unseen_rows == 0,
            can_deny,
        }
    }

    pub fn approve(
        &mut self,
        core: &Core,
        scope: Scope,
        answers: Vec<Answer>,
        now: Now,
    ) -> Result<Signing, DeviceError> {
        let status = self.status(core, now);
        status.check(status.can_approve)?;
        let questions = self.pending.request.questions();
        let answers = (0..).zip(answers).map(|(index, answer)| answer.words(questions.get(index)));
        let answers = answers.collect::<Option<_>>().ok_or(DeviceError::Invalid {
            reason: "an answer names an option that the question does not have".into(),
        })?;
        core.answer(&self.pending, Verdict { answers, ..Verdict::allow(scope) })
    }

    pub fn approve_always(&mut self, core: &Core, now: Now) -> Result<Signing, DeviceError> {
        let status = self.status(core, now);
        status.check(status.can_approve)?;
        core.answer(&self.pending, Verdict::always())
    }

    /// `reason` is for the agent to read, and may be empty.
    pub fn deny(&mut self, core: &Core, reason: &str, now: Now) -> Result<Signing, DeviceError> {
        let status = self.status(core, now);
        status.check(status.can_deny)?;
        core.answer(&self.pending, Verdict::deny(reason.trim()))
    }
}

impl ConfirmStatus {
    fn check(&self, allowed: bool) -> Result<(), DeviceError> {
        match self.state {
            _ if allowed => Ok(()),
            CardState::Waiting => Err(DeviceError::NotRead),
            _ => Err(DeviceError::NotWaiting),
        }
    }
}

impl QuestionView {
    fn of(question: &Question) -> Self {
        let options = question.options.iter().map(|option| OptionView {
            label: visible(&option.label),
            detail: visible_lines(&option.description),
        });
        Self {
            header: visible(&question.header),
            question: visible_lines(&question.question),
            options: options.collect(),
            multi_select: question.multi_select,
        }
    }
}

impl Answer {
    /// The agent gets its own labels back, not the form in which they were drawn.
    fn words(self, question: Option<&Question>) -> Option<Vec<String>> {
        let label = |index: &u32| Some(question?.options.get(*index as usize)?.label.clone());
        let mut words = self.chosen.iter().map(label).collect::<Option<Vec<_>>>()?;
        words.extend(Some(self.text.trim().to_owned()).filter(|text| !text.is_empty()));
        Some(words)
    }
}
