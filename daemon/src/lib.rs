//! The `sayso` program. This library exists for its tests and benchmarks, and promises no API.

pub mod activity;
pub mod agents;
pub mod audit;
pub mod cli;
pub mod config;
pub mod control;
pub mod devices;
pub mod facts;
pub mod mcp;
pub mod net;
mod numbered;
pub mod policy;
mod process;
pub mod rendezvous;
pub mod server;
pub mod supervisor;
pub mod webapp;
