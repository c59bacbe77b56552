//! What the system says of other processes: from `/proc` on Linux, and from `ps` elsewhere.

use std::sync::LazyLock;
use std::{fs, path::Path, process::Command};

use rustix::process::{Pid, test_kill_process};
use sayso_control::AgentProcess;

pub const HAS_PROC: bool = cfg!(target_os = "linux");
/// These stand between an agent and its hook, and end with the hook.
const GO_BETWEENS: [&str; 8] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "busybox", "timeout"];

/// When it started, in the system's own words.
pub fn started(pid: i32) -> Option<String> {
    static BOOT: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    if HAS_PROC {
        Some(format!("{} {}", BOOT.trim(), stat(pid)?.get(19)?))
    } else {
        Some(ps(&["-o", "lstart=", "-p", &pid.to_string()])).filter(|time| !time.is_empty())
    }
}

/// The agent that started a hook or an MCP server: its nearest ancestor that is no shell.
pub fn agent_of(mut pid: i32) -> Option<AgentProcess> {
    for _ in 0..8 {
        pid = parent(pid).filter(|parent| *parent > 0)?;
        if !GO_BETWEENS.contains(&name(pid)?.as_str()) {
            return Some(AgentProcess { pid, started: started(pid)? });
        }
    }
    None
}

/// A zombie does not. Where only `ps` could tell it from a later process with its id, that is asked
/// only if `thorough`.
pub fn runs(process: &AgentProcess, thorough: bool) -> bool {
    if !HAS_PROC && !thorough {
        return Pid::from_raw(process.pid).is_some_and(|pid| test_kill_process(pid).is_ok());
    }
    let is_zombie =
        stat(process.pid).is_some_and(|it| it.first().is_some_and(|state| state == "Z"));
    !is_zombie && started(process.pid).as_ref() == Some(&process.started)
}

/// Its command line. Without `/proc`, a word that has spaces in it comes as several.
pub fn words(pid: i32) -> Vec<String> {
    if HAS_PROC {
        let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect()
    } else {
        ps(&["-ww", "-o", "command=", "-p", &pid.to_string()]).split(' ').map(Into::into).collect()
    }
}

fn parent(pid: i32) -> Option<i32> {
    match HAS_PROC {
        true => stat(pid)?.get(1)?.parse().ok(),
        false => ps(&["-o", "ppid=", "-p", &pid.to_string()]).parse().ok(),
    }
}

/// Of its program, which for a script is the interpreter.
fn name(pid: i32) -> Option<String> {
    let program = match HAS_PROC {
        // Of another account's process, only the name can be seen.
        true => fs::read_link(format!("/proc/{pid}/exe"))
            .or_else(|_| {
                fs::read_to_string(format!("/proc/{pid}/comm")).map(|it| it.trim_end().into())
            })
            .ok()?,
        false => Path::new(&ps(&["-o", "comm=", "-p", &pid.to_string()])).to_owned(),
    };
    let name = program.file_name()?.to_string_lossy();
    Some(name.trim_start_matches('-').trim_end_matches(" (deleted)").into())
}

/// The fields of `/proc/PID/stat` from the state on. The name before them can hold anything.
pub fn stat(pid: i32) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    Some(stat.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}

pub fn ps(args: &[&str]) -> String {
    let output = Command::new("/bin/ps").args(args).env_clear().env("TZ", "UTC").output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).trim().into()).unwrap_or_default()
}
