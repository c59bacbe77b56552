//! The confirm screen's model, for any thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sayso_proto::{Scope, preview::Row};

use crate::shared::Shared;
use crate::{Answer, CardKey, ConfirmDetails, ConfirmStatus, Device, DeviceError, clock};

/// One request on screen, and the only way for an app to approve. It shows and signs the same
/// bytes for as long as it lives.
#[derive(uniffi::Object)]
pub struct Confirm {
    shared: Arc<Shared>,
    /// Locked before the shared state.
    model: Mutex<sayso_device::Confirm>,
}

#[uniffi::export]
impl Device {
    /// Lays out the request. That takes a moment for a large one, so call it off the main thread.
    pub fn open_card(&self, card: CardKey) -> Result<Confirm, DeviceError> {
        let pending = self.shared.read().core.request(&card)?;
        let details = self.details(&pending);
        let mut model = sayso_device::Confirm::new(pending, &details);
        model.appeared(clock::now());
        Ok(Confirm { shared: self.shared.clone(), model: model.into() })
    }
}

#[uniffi::export]
impl Confirm {
    pub fn details(&self) -> ConfirmDetails {
        self.model().details()
    }

    /// Who is asking, such as "fix-login · shop (main)", for the head of the screen.
    pub fn asker(&self) -> Option<String> {
        self.model().asker()
    }

    /// A page of the body. No row is longer than a few hundred characters.
    pub fn rows(&self, start: u32, count: u32) -> Vec<Row> {
        self.model().rows(start, count)
    }

    /// How many rows at the start only repeat the questions. A screen that draws the questions
    /// as a form may leave those rows out, and report them once the whole form has been shown.
    pub fn question_rows(&self) -> u32 {
        self.model().question_rows()
    }

    /// Reports that these rows are on screen. Nothing can be approved until every row has been.
    pub fn mark_shown(&self, start: u32, count: u32) {
        self.model().mark_shown(start, count);
    }

    /// Reports that the screen has just appeared, or come back from behind something.
    pub fn appeared(&self) {
        self.model().appeared(clock::now());
    }

    pub fn status(&self) -> ConfirmStatus {
        self.model().status(&self.shared.read().core, clock::now())
    }

    /// Blocks, on the biometric prompt if the request needs one. On any error the card is as it was.
    pub fn approve(&self, scope: Scope, answers: Vec<Answer>) -> Result<(), DeviceError> {
        let signing =
            self.model().approve(&self.shared.read().core, scope, answers, clock::now())?;
        self.shared.sign_and_send(signing)
    }

    /// The lines that [`Confirm::approve_always`] adds to the host's config, if it is on offer.
    /// Show them before calling that.
    pub fn always_rule(&self) -> Option<String> {
        self.model().always_rule()
    }

    /// As [`Confirm::approve`], and always with the biometric prompt.
    pub fn approve_always(&self) -> Result<(), DeviceError> {
        let signing = self.model().approve_always(&self.shared.read().core, clock::now())?;
        self.shared.sign_and_send(signing)
    }

    /// `reason` is for the agent to read, and may be empty. Blocks.
    pub fn deny(&self, reason: String) -> Result<(), DeviceError> {
        let signing = self.model().deny(&self.shared.read().core, &reason, clock::now())?;
        self.shared.sign_and_send(signing)
    }
}

impl Confirm {
    fn model(&self) -> MutexGuard<'_, sayso_device::Confirm> {
        self.model.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
