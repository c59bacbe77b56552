//! The confirm screen's model, and the only way for the page to answer.

use sayso_proto::Signer;
use wasm_bindgen::prelude::*;

use crate::{clock::now, device::Device, json, signing::Signing};

#[wasm_bindgen]
pub struct Confirm(sayso_device::Confirm);

#[wasm_bindgen]
impl Confirm {
    /// `key` is a card's, as JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(device: &Device, key: &str) -> Result<Self, JsError> {
        let pending = device.core.request(&serde_json::from_str(key)?)?;
        let details = device.core.details(&pending);
        Ok(Self(sayso_device::Confirm::new(pending, &details)))
    }

    pub fn details(&self) -> String {
        json(&self.0.details())
    }

    pub fn asker(&self) -> Option<String> {
        self.0.asker()
    }

    pub fn rows(&self, start: u32, count: u32) -> String {
        json(&self.0.rows(start, count))
    }

    #[wasm_bindgen(js_name = questionRows)]
    pub fn question_rows(&self) -> u32 {
        self.0.question_rows()
    }

    #[wasm_bindgen(js_name = markShown)]
    pub fn mark_shown(&mut self, start: u32, count: u32) {
        self.0.mark_shown(start, count);
    }

    pub fn appeared(&mut self) {
        self.0.appeared(now());
    }

    pub fn status(&mut self, device: &Device) -> String {
        json(&self.0.status(&device.core, now()))
    }

    /// `answers` is JSON.
    pub fn approve(
        &mut self,
        device: &Device,
        scope: &str,
        answers: &str,
    ) -> Result<Signing, JsError> {
        let (scope, answers) =
            (serde_json::from_value(scope.into())?, serde_json::from_str(answers)?);
        Ok(Signing(self.0.approve(&device.core, scope, answers, now())?))
    }

    #[wasm_bindgen(js_name = alwaysRule)]
    pub fn always_rule(&self) -> Option<String> {
        self.0.always_rule()
    }

    #[wasm_bindgen(js_name = approveAlways)]
    pub fn approve_always(&mut self, device: &Device) -> Result<Signing, JsError> {
        Ok(Signing(self.0.approve_always(&device.core, now())?))
    }

    pub fn deny(&mut self, device: &mut Device, reason: &str) -> Result<(), JsError> {
        let signing = self.0.deny(&device.core, reason, now())?;
        let signature = device.link_key(&signing.alias)?.sign(&signing.statement)?;
        Ok(device.core.send_signed(signing, signature, now())?)
    }
}
