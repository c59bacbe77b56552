//! The supervisor, through the real binary and real PTYs.

mod attach;
mod autoconfirm;
mod claude;
mod hooks;
mod life;
mod messages;
mod prepare;
mod resume;
mod service;

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Running, World, process_state, wait_for, wait_until};

/// An entry that runs `script` in the project.
fn shell(world: &World, name: &str, script: &str) -> String {
    let workdir = &world.project;
    format!("[harness.{name}]\ncommand = 'sh'\nargs = ['-c', {script:?}]\nworkdir = {workdir:?}\n")
}

/// The daemon is started if need be.
fn describe(world: &World, name: &str) -> Value {
    world.client();
    world.json(&["harness", "describe", name, "--json"])
}

/// Its description, once `holds` is true of it.
#[track_caller]
fn once(world: &World, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for(&format!("a change in harness {name}"), || Some(describe(world, name)).filter(&holds))
}

#[track_caller]
fn showing(world: &World, name: &str, text: &str) -> Value {
    once(world, name, |it| it["screen"].as_str().unwrap().contains(text))
}

/// The hook of a permission prompt in harness `a`.
fn prompt(world: &World, command: &str) -> Running {
    let mut hook = world.sayso(&["hook", "claude"]);
    hook.env("SAYSO_HARNESS", "a").env("CLAUDE_CODE_ENTRYPOINT", "cli");
    Running::spawn(&mut hook).feed(world.bash_event("PermissionRequest", command).to_string())
}

/// A file in the project, or nothing.
fn read(world: &World, file: &str) -> String {
    fs::read_to_string(world.project.join(file)).unwrap_or_default()
}

fn is_alive(pid: &str) -> bool {
    process_state(pid).is_some_and(|state| state != 'Z')
}

fn kill_supervisor(world: &World) {
    let pid = world.supervisor_pid();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    wait_until("the supervisor to die", || !is_alive(&pid.to_string()));
}
