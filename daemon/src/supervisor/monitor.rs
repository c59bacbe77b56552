//! Looks after the screen of a resident Claude Code: carries out what [`Autoconfirm`] decides, and
//! calls a person when the session is parked on any other dialog.

use std::time::{Duration, Instant};

use super::autoconfirm::{Autoconfirm, Step};
use super::dialog::{self, Parked};
use super::status::{Attention, AttentionKind, Firing, Reason};
use super::{Event, lifecycle::Lifecycle, now, process::Process};
use crate::config::harness::{DEV_CHANNELS_FLAG, HarnessConfig};

/// How long a dialog must stay before the session counts as parked on it.
const PARKED_AFTER: Duration = Duration::from_secs(2);
/// Longer for a prompt, whose hook has yet to start and to reach the daemon.
const UNASKED_AFTER: Duration = Duration::from_secs(10);

pub struct Monitor {
    /// Claude Code's.
    version: String,
    /// While development channels are loaded and not yet registered.
    autoconfirm: Option<Autoconfirm>,
    /// It was started with channels, and has not said that they are not registered.
    expects_channels: bool,
    screen: String,
    keyboard: bool,
    /// Whether an approval request of this harness waits.
    asking: bool,
    /// The dialog at the end of the screen, and since when nobody has been there for it.
    parked: Option<(Parked, Instant)>,
    parked_flagged: bool,
}

impl Monitor {
    pub fn new(entry: &HarnessConfig, version: String) -> Self {
        let (loaded, accepted) = (entry.dev_channels(), entry.accept_dev_channels.clone());
        let autoconfirm = (!loaded.is_empty())
            .then(|| Autoconfirm::new(loaded, accepted.unwrap_or_default(), Instant::now()));
        let names_channels =
            |arg: &str| arg.starts_with("--channels") || arg.starts_with(DEV_CHANNELS_FLAG);
        Self {
            version,
            autoconfirm,
            expects_channels: entry.args.iter().any(|arg| names_channels(arg)),
            screen: String::new(),
            keyboard: false,
            asking: false,
            parked: None,
            parked_flagged: false,
        }
    }

    pub fn on_screen(&mut self, screen: String) {
        let now = Instant::now();
        if let Some(autoconfirm) = &mut self.autoconfirm {
            autoconfirm.handle_screen(&screen, now);
        }
        self.parked = dialog::parked_on(&screen).map(|on| match self.parked {
            Some((before, since)) if before == on => (on, since),
            _ => (on, now),
        });
        self.screen = screen;
    }

    /// While this holds it must be shown every change of the screen. Later a frame will do.
    pub fn may_answer(&self) -> bool {
        self.autoconfirm.as_ref().is_some_and(Autoconfirm::may_answer)
    }

    pub fn on_people(&mut self, keyboard: bool, asking: bool) {
        let now = Instant::now();
        if let Some(autoconfirm) = &mut self.autoconfirm {
            autoconfirm.handle_keyboard(keyboard, now);
        }
        if self.keyboard || self.stuck().is_none() {
            self.parked = self.parked.map(|(on, _)| (on, now));
        }
        (self.keyboard, self.asking) = (keyboard, asking);
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let watch = self.autoconfirm.as_ref().and_then(|it| it.wake_at(Instant::now()));
        watch.into_iter().chain(self.parking_due()).min()
    }

    fn parking_due(&self) -> Option<Instant> {
        match (self.stuck(), self.parked_flagged) {
            (Some((Parked::Dialog(_), since)), false) if !self.keyboard => {
                Some(since + PARKED_AFTER)
            }
            (Some((Parked::Prompt, since)), false) if !self.keyboard => Some(since + UNASKED_AFTER),
            (None, true) => Some(Instant::now()),
            _ => None,
        }
    }

    /// What it is parked on, unless a person has been asked or [`Autoconfirm`] speaks for it.
    fn stuck(&self) -> Option<(Parked, Instant)> {
        self.parked.filter(|(on, since)| {
            !(*on == Parked::Prompt && self.asking)
                && self.autoconfirm.as_ref().is_none_or(|watch| watch.is_over(*since))
        })
    }

    /// Does what is due.
    pub fn act(&mut self, lifecycle: &mut Lifecycle, process: &mut Process) {
        self.report_parking(lifecycle);
        if self.expects_channels && dialog::lacks_channels(&self.screen) {
            (self.expects_channels, lifecycle.status.lacks_channel) = (false, true);
            lifecycle.publish();
        }
        let Some(autoconfirm) = &mut self.autoconfirm else { return };
        let harness = lifecycle.name.clone();
        match autoconfirm.poll(Instant::now()) {
            None => {}
            Some(Step::Confirm(dialog)) => {
                process.send(dialog.keys);
                let firing = Firing {
                    at: now(),
                    version: self.version.clone(),
                    entries: Vec::from_iter(dialog.entries),
                    signature: dialog.signature.into(),
                };
                tracing::warn!(
                    %harness,
                    version = %firing.version,
                    entries = %firing.entries.join(","),
                    signature = %firing.signature,
                    "answered Claude Code's development-channels warning with nobody looking, as \
                     accept_dev_channels allows: these channels can now put text into the session"
                );
                lifecycle.record.dev_channels_count += 1;
                lifecycle.record.last_firing = Some(firing.clone());
                lifecycle.save();
                lifecycle.publish();
                lifecycle.shared.emit(Event::DevChannelsConfirmed { harness, firing });
            }
            Some(Step::Confirmed) => {
                lifecycle.shared.emit(Event::Autoconfirm { harness, refusal: None })
            }
            Some(Step::Flag(reason, detail)) => {
                self.flag(lifecycle, AttentionKind::DevChannels, reason, detail);
            }
            Some(Step::Registered) => {
                tracing::info!(%harness, "the development channels are registered");
                self.autoconfirm = None;
                clear(lifecycle);
            }
        }
    }

    pub fn on_exit(&mut self, lifecycle: &mut Lifecycle) {
        match self.autoconfirm.as_mut().and_then(Autoconfirm::handle_exit) {
            Some(Step::Flag(reason, detail)) => {
                self.flag(lifecycle, AttentionKind::DevChannels, reason, detail);
            }
            _ if self.parked_flagged => lifecycle.status.attention = None,
            _ => {}
        }
    }

    fn report_parking(&mut self, lifecycle: &mut Lifecycle) {
        if self.parking_due().is_none_or(|due| due > Instant::now()) {
            return;
        }
        self.parked_flagged = self.stuck().is_some();
        let (reason, detail) = match self.stuck() {
            Some((Parked::Dialog(name), _)) => {
                (Reason::OtherDialog, format!("the {name} dialog is on screen"))
            }
            Some((Parked::Prompt, _)) => (
                Reason::UnaskedPrompt,
                "a prompt is on screen that no approval request stands for; the hooks of \
                 `sayso setup claude` may be missing, or sayso paused"
                    .into(),
            ),
            None if self.autoconfirm.is_some() => return lifecycle.told = None,
            None => return clear(lifecycle),
        };
        self.flag(lifecycle, AttentionKind::Dialog, reason, detail);
    }

    fn flag(&self, lifecycle: &mut Lifecycle, kind: AttentionKind, reason: Reason, detail: String) {
        let harness = lifecycle.name.clone();
        tracing::error!(%harness, version = %self.version, %reason, "needs attention ({kind}): {detail}");
        if kind == AttentionKind::DevChannels {
            lifecycle.shared.emit(Event::Autoconfirm { harness, refusal: Some(reason) });
        }
        if lifecycle.told.replace(reason) != Some(reason) {
            lifecycle.notify("needs attention", &format!("{reason}: {detail}"), Some(&self.screen));
        }
        // The mark for channels stands until they register.
        if kind == AttentionKind::DevChannels || self.autoconfirm.is_none() {
            lifecycle.status.attention = Some(Attention { kind, reason, detail, since: now() });
            lifecycle.publish();
        }
    }
}

fn clear(lifecycle: &mut Lifecycle) {
    (lifecycle.status.attention, lifecycle.told) = (None, None);
    lifecycle.publish();
}
