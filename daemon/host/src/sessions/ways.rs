//! The best way that a reply has to a session: its channel, its terminal, or its stop hook.

use sayso_proto::session::{ReplyWay, SessionState};

use super::Session;
use crate::{Host, Peer};

pub(super) enum Way {
    Channel(Peer),
    Terminal(String),
    /// With the hook, once it waits.
    StopHook(Option<Peer>),
}

impl Way {
    pub fn kind(&self) -> ReplyWay {
        match self {
            Self::Channel(_) => ReplyWay::Channel,
            Self::Terminal(_) => ReplyWay::Terminal,
            Self::StopHook(_) => ReplyWay::StopHook,
        }
    }

    pub fn note(&self) -> &'static str {
        match self {
            Self::Channel(_) => "A reply goes through its channel.",
            Self::Terminal(_) => "A reply is pasted into its terminal once it is idle.",
            Self::StopHook(Some(_)) => "It is waiting for a reply.",
            Self::StopHook(None) => "It gets a reply when it finishes its turn.",
        }
    }
}

impl Host {
    /// The error says how to get one.
    pub(super) fn way_to(&self, session: &Session) -> Result<Way, &'static str> {
        let harness = session.terminal().and_then(|name| self.harnesses.states.get_key_value(name));
        let channel = self.messages.channel_of(&session.id);
        let listener = self.instructions.listener_of(&session.id);
        let will_stop = session.state != SessionState::Idle;
        let is_awaited = self.sessions.away || self.instructions.has_any_for(&session.id);
        match (channel, harness) {
            _ if !session.is_live() => Err("This session has ended."),
            (Some(peer), _) if !harness.is_some_and(|(_, it)| it.lacks_channel) => {
                Ok(Way::Channel(peer))
            }
            _ if listener.is_some() => Ok(Way::StopHook(listener)),
            (_, Some((name, state))) if state.takes_messages => Ok(Way::Terminal(name.clone())),
            _ if !session.takes_instructions && session.agent == "claude" => Err(
                "To reply from here, start it with `sayso harness run -- claude`, or as a channel (`sayso setup claude --channel`).",
            ),
            _ if !session.takes_instructions => Err("This agent has no hook that takes a reply."),
            _ if will_stop && is_awaited => Ok(Way::StopHook(None)),
            _ => Err(
                "To reply from here, turn on Away (`sayso away`) before it finishes a turn: it then waits for you.",
            ),
        }
    }
}
