//! The models of the list screens.

use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::{clock::now, device::Device, json, signing::Signing};

#[wasm_bindgen]
impl Device {
    /// All that the list screens show, but a session's own screen.
    pub fn snapshot(&self) -> String {
        let core = &self.core;
        json(&json!({
            "hosts": core.hosts(),
            "synced": core.is_synced(),
            "cards": core.inbox_lines(now()),
            "history": core.history(),
            "notices": core.notices(),
            "sessions": core.session_lines(now()),
            "away": core.away(),
            "pairing_wait": core.pairing_wait(),
            "storage_problem": core.storage_problem(),
        }))
    }

    #[wasm_bindgen(js_name = deviceFingerprint)]
    pub fn device_fingerprint(&self, host: &str) -> Option<String> {
        self.core.device_fingerprint(host)
    }

    #[wasm_bindgen(js_name = sessionDetails)]
    pub fn session_details(&self, host: &str, session: &str) -> String {
        json(&self.core.session_details(host, session, now()))
    }

    #[wasm_bindgen(js_name = openSession)]
    pub fn open_session(&mut self, host: &str, session: &str) {
        self.core.open_session(host, session, now());
    }

    #[wasm_bindgen(js_name = closeSession)]
    pub fn close_session(&mut self, host: &str, session: &str) {
        self.core.close_session(host, session);
    }

    #[wasm_bindgen(js_name = setAway)]
    pub fn set_away(&mut self, host: &str, away: bool) -> Result<(), JsError> {
        Ok(self.core.set_away(host, away)?)
    }

    #[wasm_bindgen(js_name = markNoticesRead)]
    pub fn mark_notices_read(&mut self) {
        self.core.mark_notices_read();
    }

    #[wasm_bindgen(js_name = markMessagesRead)]
    pub fn mark_messages_read(&mut self, host: &str, session: &str) {
        self.core.mark_messages_read(host, session);
    }

    /// Nothing, if it has left unsigned, for a host of an earlier release.
    pub fn reply(
        &mut self,
        host: &str,
        session: &str,
        text: &str,
    ) -> Result<Option<Signing>, JsError> {
        let (_, signing) = self.core.reply(host, session, text, now())?;
        Ok(signing.map(Signing))
    }
}
