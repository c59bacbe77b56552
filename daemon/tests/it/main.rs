//! Tests of the real binary. Each runs in a throw-away home, on loopback.

mod ask;
mod audit;
mod away;
mod boundaries;
mod channel;
mod channel_setup;
mod config;
mod daemon;
mod demo;
mod doctor;
mod faults;
mod harness;
mod home;
mod hooks;
mod link;
mod loss;
mod mcp;
mod pairing;
mod record;
mod remote;
mod sessions;
mod stored;
pub mod support;
#[cfg(target_os = "linux")]
mod system;
mod terminal;
mod upgrade;
mod web;
