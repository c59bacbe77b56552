//! Installing, upgrading and uninstalling.

use serde_json::Value;

use super::{CONFIG, INSTALL, TOKEN, config, with_phone};
use crate::support::{Machine, Phone};

const LISTING: &str = "ls -d /etc/sayso* /var/lib/sayso /etc/systemd/system/sayso* /etc/claude-code/*/* /etc/github-copilot/*/* 2>/dev/null; cat /etc/codex/* 2>/dev/null; true";

fn approve_a_call(machine: &Machine, phone: &Phone) {
    phone.device.reconnect_now();
    let gate = machine.gate("agent", "", "dropdb shop");
    phone.allow_next();
    assert_eq!(gate.finish().decision(), "allow");
}

fn device_names(machine: &Machine) -> Vec<Value> {
    let listed: Vec<Value> =
        serde_json::from_str(&machine.agent("sayso devices list --json").ok()).unwrap();
    listed.into_iter().map(|mut it| it["name"].take()).collect()
}

#[test]
#[ignore = "needs root and systemd"]
fn install_upgrade_and_uninstall_keep_every_pairing_and_audit_line() {
    let (machine, phone) = with_phone("# Mine");
    machine.write("root", "/etc/codex/requirements.toml", "[features]\nother = true\n");
    let before = machine.root(LISTING).ok();
    machine.agent("sayso setup claude; sayso setup gemini").ok();
    let (pairing, link) = machine.start_pairing("agent");
    let joining = machine.spawn("agent", &format!("sayso remote pair '{link}' --name planted"));
    phone.allow_next();
    [pairing, joining].into_iter().for_each(|it| drop(it.finish().ok()));
    approve_a_call(&machine, &phone);
    let mut log = machine.agent("sayso audit --json").ok();
    let mut check_log = |account| {
        let now =
            machine.spawn(account, "sayso audit verify >&2 && sayso audit --json").finish().ok();
        assert!(now.starts_with(&log) && now.len() > log.len(), "{log}\n{now}");
        log = now;
    };

    let plan = machine.root(&format!("{INSTALL} --dry-run")).ok();
    assert!(
        plan.contains("│ REGION = \"north\"")
            && plan.contains("ProtectSystem=strict")
            && !plan.contains(TOKEN),
        "{plan}"
    );
    assert_eq!((machine.root(LISTING).ok(), machine.root("id sayso").code), (before.clone(), 1));

    let said = machine.root(&format!("yes | {INSTALL}")).ok();
    let own = phone.device.device_fingerprint(phone.device.hosts()[0].id.clone()).unwrap();
    for words in [
        &format!("Device phone: fingerprint {own},"),
        "its keys are on this host",
        "  servers.vault.env.API_TOKEN\n",
        "cannot be locked",
        "Gemini CLI",
    ] {
        assert!(said.contains(words), "{said}");
    }
    machine.root("systemd-analyze verify /etc/systemd/system/sayso*.service").ok();
    assert_eq!(device_names(&machine), ["phone"]);
    assert_eq!(
        machine
            .agent(&format!("grep -rl {TOKEN} .; find . -name host-key.json; ls .claude"))
            .stdout,
        ""
    );
    assert!(
        machine
            .agent("cat .gemini/settings.json")
            .ok()
            .contains("/usr/local/bin/sayso hook gemini --home /var/lib/sayso")
    );
    approve_a_call(&machine, &phone);
    check_log("root");

    let status = || machine.agent("sayso daemon status").ok();
    let old = status();
    machine.root(INSTALL).ok();
    assert_ne!(status(), old);
    approve_a_call(&machine, &phone);
    check_log("root");
    assert!(machine.root("sayso system install --for other").failed(1).contains("serves one user"));

    machine
        .agent("mv .local/state/sayso/devices.json .; mkdir .local/state/sayso/devices.json")
        .ok();
    assert!(machine.root("sayso system uninstall").failed(1).contains("is still installed"));
    assert_eq!(
        machine.agent(&format!("grep -rl {TOKEN} .; find . -name host-key.json")).stdout,
        ""
    );
    machine.agent("rmdir .local/state/sayso/devices.json; mv devices.json .local/state/sayso").ok();

    machine.write("root", "/etc/sayso/notes", "Of root's");
    assert!(machine.root("sayso system uninstall").ok().contains("planted"));
    assert_eq!(
        machine.root("cat /etc/sayso.old-1/notes; rm -r /etc/sayso.old-1").ok(),
        "Of root's"
    );
    assert_eq!(machine.root(LISTING).ok(), before);
    assert_eq!(machine.agent(&format!("cat {CONFIG}")).ok(), config(&machine, "# Mine"));
    assert_eq!(machine.agent("find . -name '*.old' -o ! -user agent").ok(), "");
    approve_a_call(&machine, &phone);
    check_log("agent");
    assert_eq!(device_names(&machine), ["phone", "planted"]);
    assert!(machine.agent("cat .claude/settings.json").ok().contains("hook claude --home"));
}

#[test]
#[ignore = "needs root and sudo"]
fn it_carries_no_device_unasked_and_warns_of_each_way_to_root() {
    // The config is as Windows saves it.
    let (machine, _phone) = with_phone("\u{feff}# Mine\r\n[policy]\r\nrelay = true\r");
    machine.root("groupadd -f docker; usermod -aG docker agent").ok();
    machine.write("root", "/etc/sudoers.d/agent", "agent ALL=(ALL) NOPASSWD: ALL\n");
    let warnings = machine.root(&format!("{INSTALL} --no-start")).failed(0);
    assert!(
        warnings.contains("in the docker group") && warnings.contains("sudo with no password"),
        "{warnings}"
    );
    assert!(machine.gate("agent", "", "ls").finish().failed(2).contains("is not running"));

    let _daemon = machine.spawn("root", "exec sayso system run");
    crate::support::wait_until("the daemon", || machine.agent("sayso daemon status").code == 0);
    assert_eq!(machine.root("stat -c %U /run/sayso/control.sock").ok(), "sayso\n");
    assert_eq!(device_names(&machine), [""; 0]);
    assert!(machine.root("sayso pair --web").failed(1).contains("within an agent's reach"));
}

#[test]
#[ignore = "needs root"]
fn a_failure_halfway_leaves_the_users_own_sayso_and_no_link_of_theirs_leads_root_anywhere() {
    let (machine, phone) = with_phone("");
    machine.write("root", "/etc/private", "Of root alone");
    machine.root("chmod 600 /etc/private").ok();
    let before = machine.root(LISTING).ok();
    let link = ".local/state/sayso/audit/planted";
    machine.agent(&format!("ln -s /etc/private {link}")).ok();
    let complaint = machine.root(&format!("yes | {INSTALL}")).failed(1);
    assert!(
        complaint.contains("is as it was") && complaint.contains("Permission denied"),
        "{complaint}"
    );
    assert_eq!(machine.root(LISTING).ok(), before);
    approve_a_call(&machine, &phone);

    // The daemon cannot start, with a file where its folder belongs.
    machine.agent(&format!("rm {link}")).ok();
    machine.root("touch /run/sayso").ok();
    assert!(
        machine.root(&format!("yes | {INSTALL}")).failed(1).contains("the daemon did not start")
    );
    assert_eq!(machine.root(LISTING).ok(), before);
    approve_a_call(&machine, &phone);

    // An upgrade that cannot write a lock.
    machine.root(&format!("yes | {INSTALL}")).ok();
    let lock = "/etc/github-copilot/policy.d";
    let old = "/usr/local/bin/sayso";
    machine.root(&format!("cp {old} /run/old; echo >> /run/old; cp --remove-destination /run/old {old}; rm -r {lock}; ln -s /none {lock}")).ok();
    assert!(machine.root(INSTALL).failed(1).contains("the upgrade has been taken back:"));
    machine.root(&format!("cmp /run/old {old} && rm {lock}")).ok();
    approve_a_call(&machine, &phone);

    machine.root("chown agent /usr/local/bin").ok();
    assert!(machine.root(INSTALL).failed(1).contains("agent can change /usr/local/bin"));
}
