//! The device side of sayso for a browser: `sayso-device`'s core, its tunnels and the link keys.
//!
//! The page supplies WebSockets, storage, a timer and the passkey. Models cross as JSON, in the
//! shapes of `web/src/models.ts`.

#![cfg(target_family = "wasm")]

mod clock;
mod confirm;
mod device;
mod signing;
mod views;

use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const PLATFORM: &str = "
/** What the page does for the device. None of these may call the device before it returns. */
export interface Platform {
  dial(socket: number, url: string, alias: string): void;
  write(socket: number, bytes: Uint8Array<ArrayBuffer>): void;
  close(socket: number): void;
  paired(alias: string, error: string | undefined): void;
  subscribe(host: string, key: Uint8Array<ArrayBuffer>): void;
}";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Platform")]
    pub type Platform;

    #[wasm_bindgen(method)]
    fn dial(this: &Platform, socket: u32, url: &str, alias: &str);
    #[wasm_bindgen(method)]
    fn write(this: &Platform, socket: u32, bytes: Vec<u8>);
    #[wasm_bindgen(method)]
    fn close(this: &Platform, socket: u32);
    #[wasm_bindgen(method)]
    fn paired(this: &Platform, alias: &str, error: Option<String>);
    #[wasm_bindgen(method)]
    fn subscribe(this: &Platform, host: &str, key: Vec<u8>);
}

fn json(model: &impl serde::Serialize) -> String {
    serde_json::to_string(model).expect("a model has only string keys")
}
