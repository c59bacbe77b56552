//! An approval or a reply that waits for the passkey.

use sayso_proto::Signature;
use sayso_proto::passkey::{self, Assertion};
use wasm_bindgen::prelude::*;

use crate::{clock::now, device::Device};

#[wasm_bindgen]
pub struct Signing(pub(crate) sayso_device::Signing);

#[wasm_bindgen]
impl Signing {
    pub fn alias(&self) -> String {
        self.0.alias.clone()
    }

    pub fn challenge(&self) -> Vec<u8> {
        passkey::challenge(&self.0.statement).0.into()
    }

    pub fn send(
        self,
        device: &mut Device,
        authenticator_data: Vec<u8>,
        client_data: Vec<u8>,
        signature: Vec<u8>,
    ) -> Result<(), JsError> {
        let assertion =
            Assertion { authenticator_data, client_data, signature: Signature(signature) };
        Ok(device.core.send_signed(self.0, assertion.encode(), now())?)
    }
}
