//! A hook call in system mode, against the same call without it. It takes root.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::measure::{against, in_turns, report};
use crate::support::Machine;

pub fn run() {
    if !rustix::process::geteuid().is_root() {
        return report("a hook call in system mode", "needs root", "");
    }
    let machines = [Machine::boot(), Machine::boot()];
    for machine in &machines {
        machine.write("agent", ".config/sayso/config.toml", "policy.default = 'allow'");
        let mut event = machine.world.bash_event("PreToolUse", "cargo test");
        event["cwd"] = machine.home().to_str().into();
        machine.write("agent", "event", &event.to_string());
    }
    machines[0].root("sayso system install --for agent").ok();
    machines[1].root("cp $(command -v sayso) /usr/local/bin").ok();
    let [mut with, mut without] = machines.each_ref().map(|machine| {
        let mut shell = machine
            .command("agent", "while read -r _; do /usr/local/bin/sayso hook claude < event; done");
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(shell.stdout.take().unwrap()).lines();
        move || {
            shell.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
            assert!(answers.next().unwrap().unwrap().contains("allow"));
            assert!(shell.try_wait().unwrap().is_none());
        }
    });
    let [with, without] = in_turns(1000, [&mut with, &mut without]);
    report("a hook call in system mode", &against(with, "without it", without), "ratio 1.2");
}
