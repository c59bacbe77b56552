//! Puts one message into an agent's prompt and submits it. No I/O and no clock: readings of the
//! prompt and times in, steps out.
//!
//! The text goes only into an empty prompt. Enter goes at most once, and only while the prompt
//! shows the text. Text that was not submitted is erased, or the failure says that it may be there.

use std::time::{Duration, Instant};

use super::prompt::{Layout, Prompt};

/// How long a reading must last before keys are sent on it: the screen may be half drawn, and an
/// Enter right after a paste can count as part of that.
const SETTLE: Duration = Duration::from_millis(300);
/// How long after their last key a person still counts as typing.
const TYPING: Duration = Duration::from_secs(3);
/// How long to wait for an agent that still works, as on its stop hooks.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long anything else may be in the way, and how long the agent has to show the effect of keys.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Goes before a message that the agent could take for a command. White space is not enough.
const LEAD_IN: &str = "Message: ";
/// Ctrl-U and Backspace: they erase a row and its line end, and do nothing to an empty prompt.
const ERASE_ROW: &str = "\x15\x7f";
const MAX_ERASED_ROWS: usize = 200;

const MAY_BE_LEFT: &str = "the text may be left in its prompt: attach and look";

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Send(String),
    /// With why the message was not submitted.
    Done(Result<(), String>),
}

/// What else bears on a paste than the prompt.
#[derive(Clone, Copy, Default)]
pub struct People {
    pub last_key: Option<Instant>,
    /// An approval request of this harness waits, so its dialog can come up at any moment.
    pub asking: bool,
}

pub struct Paste {
    layout: &'static Layout,
    text: String,
    stage: Stage,
    stage_since: Instant,
    prompt: Prompt,
    prompt_since: Instant,
    /// When the agent was last seen at work.
    busy_at: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Pasted,
    Entered,
    /// With what went wrong.
    Erasing(&'static str),
}

impl Paste {
    pub fn new(layout: &'static Layout, text: &str, now: Instant) -> Result<Self, String> {
        sayso_proto::session::check_text(text)?;
        Ok(Self {
            layout,
            text: as_text(text),
            stage: Stage::Waiting,
            stage_since: now,
            prompt: Prompt::Absent,
            prompt_since: now,
            busy_at: now,
        })
    }

    /// From here on a person's keys would mix with the text.
    pub fn has_begun(&self) -> bool {
        self.stage != Stage::Waiting
    }

    /// To be called every so often, with the prompt as it is now.
    pub fn poll(&mut self, prompt: Prompt, people: People, now: Instant) -> Option<Step> {
        if prompt != self.prompt {
            (self.prompt, self.prompt_since) = (prompt, now);
        }
        let is_settled = now >= self.prompt_since + SETTLE;
        let is_late = now >= self.stage_since + TIMEOUT;
        let is_shown = self.layout.shows(&self.prompt, &self.text);
        let is_empty = matches!(self.prompt, Prompt::Empty | Prompt::Busy);
        match self.stage {
            Stage::Waiting => self.begin(people, is_settled, now),
            Stage::Pasted if is_shown && is_settled && !people.asking => {
                self.enter(Stage::Entered, "\r".into(), now)
            }
            Stage::Pasted if is_late => self.give_up("its prompt did not show the text", now),
            // A dialog is also what a turn that has begun can lead to.
            Stage::Entered if is_empty || (self.prompt == Prompt::Absent && is_settled) => {
                Some(Step::Done(Ok(())))
            }
            Stage::Entered if is_late => self.give_up(
                "the agent did not take the text, as happens when it has invisible characters",
                now,
            ),
            Stage::Erasing(why) if is_empty => failed(format!("{why}; it has been erased")),
            Stage::Erasing(why) if is_late => failed(format!("{why}; {MAY_BE_LEFT}")),
            _ => None,
        }
    }

    fn begin(&mut self, people: People, is_settled: bool, now: Instant) -> Option<Step> {
        let obstacle = match self.prompt {
            _ if people.last_key.is_some_and(|at| now < at + TYPING) => {
                "somebody is typing in its terminal"
            }
            _ if people.asking => "it waits for an approval",
            Prompt::Absent => "its prompt is not on screen: a dialog or a menu may be open",
            Prompt::Holds(_) => "there is text in its prompt already",
            Prompt::Busy => {
                self.busy_at = now;
                "it is still at work"
            }
            Prompt::Empty if is_settled => {
                return self.enter(Stage::Pasted, format!("\x1b[200~{}\x1b[201~", self.text), now);
            }
            Prompt::Empty => "its screen keeps changing",
        };
        let deadline = (self.busy_at + TIMEOUT).min(self.stage_since + BUSY_TIMEOUT);
        (now >= deadline)
            .then(|| Step::Done(Err(format!("nothing was pasted, because {obstacle}"))))
    }

    fn give_up(&mut self, why: &'static str, now: Instant) -> Option<Step> {
        let Prompt::Holds(rows) = &self.prompt else {
            return failed(format!("{why}; {MAY_BE_LEFT}"));
        };
        // Some rows may have scrolled out of sight.
        let rows = rows.len() + self.text.lines().count() + self.text.len() / 20;
        self.enter(Stage::Erasing(why), ERASE_ROW.repeat(rows.min(MAX_ERASED_ROWS)), now)
    }

    fn enter(&mut self, stage: Stage, keys: String, now: Instant) -> Option<Step> {
        (self.stage, self.stage_since) = (stage, now);
        Some(Step::Send(keys))
    }
}

fn failed(why: String) -> Option<Step> {
    Some(Step::Done(Err(why)))
}

/// `message` in a form that the agent only passes to its model. Commands and modes start with a
/// sign, a digit can answer a survey, and two bare words quit. The space at the end closes a
/// completion menu, and keeps a backslash from turning Enter into a new line.
fn as_text(message: &str) -> String {
    let message = message.trim();
    let quits = ["exit", "quit"].iter().any(|word| message.eq_ignore_ascii_case(word));
    let is_plain = message.starts_with(char::is_alphabetic) && !quits;
    format!("{}{message} ", if is_plain { "" } else { LEAD_IN })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervisor::prompt::CLAUDE;

    struct Rig {
        paste: Paste,
        people: People,
        now: Instant,
    }

    impl Rig {
        fn new() -> Self {
            let now = Instant::now();
            Self {
                paste: Paste::new(&CLAUDE, "go on", now).unwrap(),
                people: People::default(),
                now,
            }
        }

        fn pasted() -> Self {
            let mut rig = Self::new();
            assert_eq!(rig.next(Prompt::Empty), Step::Send("\x1b[200~go on \x1b[201~".into()));
            rig
        }

        fn tick(&mut self, prompt: Prompt) -> Option<Step> {
            self.now += Duration::from_millis(50);
            self.paste.poll(prompt, self.people, self.now)
        }

        /// The next step, if the prompt stays so.
        fn next(&mut self, prompt: Prompt) -> Step {
            (0..2000).find_map(|_| self.tick(prompt.clone())).expect("it never ends")
        }

        fn failure(&mut self, prompt: Prompt) -> String {
            match self.next(prompt) {
                Step::Done(Err(why)) => why,
                other => panic!("{other:?}"),
            }
        }
    }

    fn holds(text: &str) -> Prompt {
        Prompt::Holds(vec![text.into()])
    }

    fn erases(step: Step) -> bool {
        matches!(step, Step::Send(keys) if keys.replace(ERASE_ROW, "").is_empty())
    }

    #[test]
    fn enter_follows_the_text_and_success_an_emptied_prompt() {
        let mut rig = Rig::pasted();
        assert_eq!(rig.next(holds("go on")), Step::Send("\r".into()));
        assert_eq!(rig.tick(holds("go on")), None);
        assert_eq!(rig.next(Prompt::Busy), Step::Done(Ok(())));
    }

    #[test]
    fn no_key_goes_into_a_dialog_over_text_or_to_an_agent_at_work() {
        for (prompt, why) in [
            (Prompt::Absent, "a dialog or a menu"),
            (holds("go on"), "text in its prompt already"),
            (Prompt::Busy, "still at work"),
        ] {
            assert!(Rig::new().failure(prompt).contains(why), "{why}");
        }
        let mut rig = Rig::new();
        rig.people.asking = true;
        assert!(rig.failure(Prompt::Empty).contains("waits for an approval"));
    }

    #[test]
    fn it_waits_for_a_slow_stop_hook_and_for_a_person_to_stop_typing() {
        let mut rig = Rig::new();
        assert_eq!((0..600).find_map(|_| rig.tick(Prompt::Busy)), None);
        let last_key = rig.now;
        rig.people.last_key = Some(last_key);
        assert!(!rig.paste.has_begun());
        assert!(matches!(rig.next(Prompt::Empty), Step::Send(_)));
        assert!(rig.now >= last_key + TYPING && rig.paste.has_begun());
    }

    #[test]
    fn no_enter_follows_a_dialog_that_comes_up_after_the_paste() {
        let mut rig = Rig::pasted();
        assert_eq!(rig.tick(holds("go on")), None);
        assert!(rig.failure(Prompt::Absent).ends_with(MAY_BE_LEFT));
        assert!(Rig::pasted().failure(Prompt::Empty).ends_with(MAY_BE_LEFT));
    }

    #[test]
    fn text_that_is_not_submitted_is_erased() {
        let mut rig = Rig::pasted();
        assert!(erases(rig.next(holds("[Image #1]"))));
        assert!(rig.failure(Prompt::Empty).ends_with("it has been erased"));

        let mut rig = Rig::pasted();
        assert_eq!(rig.next(holds("go on")), Step::Send("\r".into()));
        assert!(erases(rig.next(holds("go on"))));
        assert!(rig.failure(holds("go")).ends_with(MAY_BE_LEFT));
    }

    #[test]
    fn a_message_stays_text() {
        for command in ["!ls", " \n/exit", "\u{feff}/exit", "# note", "?", "1", ":q", "Exit "] {
            assert_eq!(as_text(command), format!("Message: {} ", command.trim()));
        }
        assert_eq!(as_text("exit the loop\\\n"), "exit the loop\\ ");
        for text in ["a\x1b[201~b", "a\rb", "a\u{9b}b", " "] {
            assert!(Paste::new(&CLAUDE, text, Instant::now()).is_err(), "{text:?}");
        }
    }
}
