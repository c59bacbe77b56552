//! Ends the process group that a killed supervisor left behind, and no other: by now its id may belong
//! to a stranger.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use serde::{Deserialize, Serialize};

use super::{HARNESS_VAR, STOP_GRACE};
use crate::process::{HAS_PROC, ps, started, stat};

/// Enough to know a process group again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub id: i32,
    /// When its leader started, in the system's own words.
    pub started: String,
}

impl Group {
    pub fn led_by(leader: Pid) -> Self {
        let id = leader.as_raw_pid();
        Self { id, started: started(id).unwrap_or_default() }
    }

    /// Blocks until the group is gone, if it is still the one of `harness`.
    pub fn end(&self, harness: &str) {
        // To `kill`, group 1 means every process.
        let (2.., Some(group)) = (self.id, Pid::from_raw(self.id.max(0))) else { return };
        if test_kill_process_group(group).is_err() {
            return;
        }
        // The leader may have died of the hang-up and left children, which carry its environment.
        let ours = match started(self.id) {
            Some(started) if members(self.id).contains(&self.id) => started == self.started,
            _ => members(self.id).into_iter().any(|pid| runs_in(pid, harness)),
        };
        if !ours {
            return;
        }
        tracing::warn!(harness, group = self.id, "ending the copy that an earlier supervisor left");
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = kill_process_group(group, signal);
            let deadline = Instant::now() + STOP_GRACE;
            while Instant::now() < deadline {
                if members(self.id).is_empty() {
                    return;
                }
                thread::sleep(Duration::from_millis(50));
            }
        }
    }
}

/// The live processes of a group. A zombie that nobody reaps is not one.
pub(super) fn members(group: i32) -> Vec<i32> {
    let group = group.to_string();
    let is_member = |state: &str, pgid: &str| pgid == group && !state.starts_with('Z');
    if HAS_PROC {
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|pid| {
                matches!(stat(*pid).as_deref(), Some([state, _, pgid, ..]) if is_member(state, pgid))
            })
            .collect()
    } else {
        let table = ps(&["-A", "-o", "pid=", "-o", "pgid=", "-o", "state="]);
        let member = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [pid, pgid, state] if is_member(state, pgid) => pid.parse().ok(),
            _ => None,
        };
        table.lines().filter_map(member).collect()
    }
}

fn runs_in(pid: i32, harness: &str) -> bool {
    let mark = format!("{HARNESS_VAR}={harness}");
    if HAS_PROC {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|pair| pair == mark.as_bytes())
    } else {
        ps(&["-Eww", "-o", "command=", "-p", &pid.to_string()]).split(' ').any(|word| word == mark)
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::CommandExt, process::Command};

    use super::*;

    #[test]
    fn a_stranger_with_the_same_id_is_left_alone() {
        let mut child = Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
        let group = Group::led_by(Pid::from_child(&child));

        Group { started: "another time".into(), ..group.clone() }.end("worker");
        assert_eq!(child.try_wait().unwrap(), None);

        group.end("worker");
        assert!(!child.wait().unwrap().success());
    }

    #[test]
    fn a_group_without_its_leader_is_known_by_its_environment() {
        let mut command = Command::new("sh");
        command.args(["-c", "sleep 600 &"]).env(HARNESS_VAR, "worker").process_group(0);
        let mut leader = command.spawn().unwrap();
        let group = Group::led_by(Pid::from_child(&leader));
        leader.wait().unwrap();

        group.end("another");
        assert_eq!(members(group.id).len(), 1);

        group.end("worker");
        assert_eq!(members(group.id), [0; 0]);
    }
}
