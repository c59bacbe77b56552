//! The sessions screens: the list, one session, replies, and Away.

use crate::{
    AwayView, ChatMessage, Device, DeviceError, ListedSession, SessionDetails, SessionLine,
    SessionView, clock,
};

#[uniffi::export]
impl Device {
    /// Of every host: by who needs a person most, and then the conversations that are left over.
    /// Their ages pass without a change, so read them again every few seconds.
    pub fn session_lines(&self) -> Vec<SessionLine> {
        self.shared.read().core.session_lines(clock::now())
    }

    /// Nothing, if neither the host nor a conversation tells of it.
    pub fn session_details(&self, host: String, session: String) -> Option<SessionDetails> {
        self.shared.read().core.session_details(&host, &session, clock::now())
    }

    /// Call it when a session's screen appears. Its activity is then kept fresh.
    pub fn open_session(&self, host: String, session: String) {
        self.shared.change(|core, now| core.open_session(&host, &session, now));
    }

    /// Call it when that screen goes out of sight.
    pub fn close_session(&self, host: String, session: String) {
        self.shared.change(|core, _| core.close_session(&host, &session));
    }

    /// Blocks on the biometric prompt, and gives the message's id. The conversation then says what
    /// becomes of it. On an error nothing was sent or kept, so leave the text in its box.
    pub fn reply(
        &self,
        host: String,
        session: String,
        text: String,
    ) -> Result<String, DeviceError> {
        let (id, signing) =
            self.shared.change(|core, now| core.reply(&host, &session, &text, now))?;
        if let Some(signing) = signing {
            self.shared.sign_and_send(signing)?;
        }
        Ok(id)
    }

    /// Of each host that has the switch.
    pub fn away(&self) -> Vec<AwayView> {
        self.shared.read().core.away()
    }

    /// [`Device::away`] changes once the host has confirmed it.
    pub fn set_away(&self, host: String, away: bool) -> Result<(), DeviceError> {
        self.shared.change(|core, _| core.set_away(&host, away))
    }

    /// The sessions of each host that have a channel, then those that left messages behind.
    pub fn sessions(&self) -> Vec<SessionView> {
        self.shared.read().core.sessions()
    }

    /// Oldest first.
    pub fn messages(&self, host: String, session: String) -> Vec<ChatMessage> {
        self.shared.read().core.messages(&host, &session)
    }

    pub fn mark_messages_read(&self, host: String, session: String) {
        self.shared.change(|core, _| core.mark_messages_read(&host, &session));
    }

    /// Writes to a session's channel, unsigned, and never prompts. It fails once this device has
    /// sent that host a [`Device::reply`], since the host would refuse it.
    pub fn send_message(
        &self,
        host: String,
        session: String,
        text: String,
    ) -> Result<(), DeviceError> {
        self.shared.change(|core, now| core.send_message(&host, &session, text, now))
    }
}

/// For Rust programs.
impl Device {
    /// What the connected hosts list, as they sent it, in the order of [`Device::session_lines`].
    pub fn listed_sessions(&self) -> Vec<ListedSession> {
        self.shared.read().core.listed_sessions(clock::now())
    }

    /// Whether a connected host may still be about to list its sessions. An event ends that.
    pub fn is_loading_sessions(&self) -> bool {
        self.shared.read().core.is_loading_sessions()
    }
}
