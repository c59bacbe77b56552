//! Which conversation a Claude Code harness goes on with after a crash, and when it gives one up.

use super::status::{Exit, Source};
use super::{kinds::Launch, lifecycle::Lifecycle, resume, terminal};

/// How many resumes in a row may fail to last.
const MAX_RESUMES: u32 = 3;
/// What Claude Code says to an id that it has no transcript of.
const GONE: &str = "No conversation found";

#[derive(Default)]
pub struct Conversation {
    /// How the last process crashed, if it did.
    pub crash: Option<String>,
    /// Resumes since a process last lasted.
    pub resumes: u32,
}

impl Lifecycle {
    /// Keeps what the daemon has said. After a start by hand it may still name the conversation
    /// from before, so only a new one counts as begun.
    pub fn follow_conversation(&mut self) {
        let told = self.channels.conversation.borrow_and_update().clone();
        let Some(id) = told.map(|id| id.filter(|id| resume::is_id(id))) else { return };
        if self.spec.entry.is_claude() && id != self.record.conversation {
            self.record.has_begun |= id.is_some();
            self.record.conversation = id;
            self.save();
        }
    }

    /// Changes `launch` if this start follows a crash. The record has just been loaded.
    pub fn resume(&mut self, launch: &mut Launch, is_first_start: bool) {
        self.follow_conversation();
        let was_orphaned =
            is_first_start && self.record.group.is_some() && self.spec.source == Source::Config;
        let orphaned = was_orphaned.then(|| "its supervisor ended abruptly".to_owned());
        let (id, last) = (self.record.conversation.clone(), self.status.resumed.take());
        let args = resume::arguments(&launch.args, id.as_deref());
        let can_resume = self.record.has_begun && self.spec.entry.is_claude();
        let crash = self.conversation.crash.take().or(orphaned);
        let (Some(how), Some(args), true) = (crash, args, can_resume) else {
            self.record.has_begun &= resume::continues(&launch.args);
            self.conversation.resumes = 0;
            return;
        };

        let is_gone = last.is_some()
            && matches!(self.status.last_exit, Some(Exit { code: Some(1), .. }))
            && terminal::text(&self.channels.screen.borrow()).contains(GONE);
        if is_gone || self.conversation.resumes >= MAX_RESUMES {
            let why = if is_gone { "Claude Code no longer has it" } else { "it keeps crashing" };
            let id = id.or(last).map(|id| format!(" {id}")).unwrap_or_default();
            let detail = format!(
                "its conversation{id} cannot be resumed, because {why}. It starts as its entry \
                 says, with its first prompt if it has one"
            );
            (self.record.has_begun, self.conversation.resumes) = (false, 0);
            return self.tell_of_restart("starts afresh", &detail, true);
        }
        let next = match (&id, self.spec.entry.prints()) {
            (Some(id), true) => format!("It resumes conversation {id}, and is told to continue"),
            (Some(id), false) => format!("It resumes conversation {id}, and waits for a message"),
            (None, _) => "Its conversation was empty, so it waits for a message".into(),
        };
        let is_news = self.conversation.resumes == 0;
        self.tell_of_restart("has crashed, and is restarted", &format!("{how}. {next}"), is_news);
        (launch.args, self.status.resumed) = (args, id);
        self.conversation.resumes += 1;
    }

    fn tell_of_restart(&mut self, what: &str, detail: &str, is_news: bool) {
        tracing::warn!(harness = %self.name, "{what}: {detail}");
        self.log.note(detail);
        if is_news && self.crash_loop.is_none() {
            self.notify(what, detail, None);
        }
    }
}
