use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{Running, World};

const MINE: &str = r#"{
  "zebra": 12345678901234567890123,
  "hooks": {
    "Stop": [
      {
        "hooks": [
          {
            "type": "command",
            "command": "echo sayso says hook claude"
          },
          { "type": "command", "command": "~/bin/guard && sayso hook claude || exit 2" },
          { "type": "command", "command": "sayso hook claude || ~/bin/page-me" },
          { "type": "command", "command": "~/bin/sayso-logger hook claude" }
        ]
      }
    ],
    "PreCompact": []
  },
  "apple": 1.50
}
"#;

#[test]
fn setup_merges_through_a_link_changes_nothing_twice_and_undoes() {
    let world = World::new();
    let (real, link) = (world.home.join("dotfile.json"), world.home.join(".claude/settings.json"));
    fs::create_dir(world.home.join(".claude")).unwrap();
    fs::write(&real, format!("\u{feff}{}", MINE.replace('\n', "\r\n"))).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();

    let before = fs::read(&real).unwrap();
    assert!(world.run(&["setup", "claude", "--dry-run"]).ok().contains("PermissionRequest"));
    assert_eq!(fs::read(&real).unwrap(), before);

    assert!(world.run(&["setup", "claude"]).failed(0).contains("no device is paired"));
    let stamp = sayso::config::files::stamp(&real);
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().contains("PreToolUse"));
    assert!(world.run(&["setup", "claude"]).ok().contains("already has"));
    assert_eq!(sayso::config::files::stamp(&real), stamp);

    world.run(&["setup", "claude", "--undo"]).ok();
    assert_eq!(fs::read(&real).unwrap(), before);
    assert_eq!(world.daemon_pid(), None);
}

#[test]
fn a_file_that_setup_does_not_understand_is_left_alone() {
    let world = World::new();
    let path = world.home.join("elsewhere/settings.json");
    fs::create_dir(world.home.join("elsewhere")).unwrap();
    for text in [
        "{ // mine\n}",
        "[]",
        r#"{"hooks":[]}"#,
        r#"{"hooks":{"Stop":{}}}"#,
        r#"{"hooks":{},"hooks":{}}"#,
        "{\"a\":1,}",
    ] {
        fs::write(&path, text).unwrap();
        let mut setup = world.sayso(&["setup", "claude"]);
        let complaint =
            Running::spawn(setup.env("CLAUDE_CONFIG_DIR", "~/elsewhere")).finish().failed(1);
        assert!(
            complaint.contains("elsewhere/settings.json") && complaint.contains("left alone"),
            "{complaint}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn setup_says_what_each_agent_still_needs() {
    let world = World::new();
    assert!(world.run(&["setup", "codex"]).ok().contains("run /hooks and trust"));
    assert!(world.run(&["setup", "gemini"]).ok().contains("can only block"));
}

#[test]
fn doctor_notices_hooks_that_are_missing_stale_or_switched_off() {
    let world = World::new();
    let path = world.home.join(".claude/settings.json");
    fs::create_dir(world.home.join(".claude")).unwrap();
    let doctor = |code, finding: &str| {
        let output = world.run(&["doctor"]);
        let line = output.stdout.lines().find(|line| line.contains(" claude ")).unwrap_or_default();
        assert!(output.code == code && line.contains(finding), "{output:#?}");
    };
    doctor(0, "missing");
    world.run(&["setup", "claude"]).ok();
    world.client();
    doctor(0, "installed, and have not called");
    world.gate("ls").finish().ok();
    doctor(0, "installed, and last called");

    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap())).unwrap();
    doctor(0, "installed");

    let moved =
        fs::read_to_string(&path).unwrap().replace(world.program.to_str().unwrap(), "/old/sayso");
    fs::write(&path, moved).unwrap();
    doctor(1, "stale");
    world.run(&["setup", "claude"]).ok();
    assert!(!fs::read_to_string(&path).unwrap().contains("/old/"));

    fs::create_dir(world.project.join(".claude")).unwrap();
    fs::write(world.project.join(".claude/settings.json"), r#"{"disableAllHooks":true}"#).unwrap();
    doctor(1, "switched off");
}

#[test]
fn gemini_keeps_its_comments_and_can_switch_off_one_hook() {
    let world = World::new();
    let (path, mine) = (world.home.join(".gemini/settings.json"), "{\n\t// mine\n\t\"a\": 1\n}\n");
    sayso::config::files::write_atomic(&path, mine.as_bytes()).unwrap();
    world.run(&["setup", "gemini"]).ok();
    assert!(
        fs::read_to_string(&path).unwrap().starts_with("{\n\t// mine\n\t\"a\": 1,\n\t\"hooks\"")
    );
    world.run(&["doctor"]).ok();

    let disabled = r#"{ /* off */ "hooksConfig": { "disabled": ["sayso hook gemini || true"] } }"#;
    let project = world.project.join(".gemini/settings.json");
    sayso::config::files::write_atomic(&project, disabled.as_bytes()).unwrap();
    assert!(world.run(&["doctor"]).stdout.contains("switched off, because hooksConfig.disabled"));

    world.run(&["setup", "gemini", "--undo"]).ok();
    assert_eq!(fs::read_to_string(&path).unwrap(), mine);
}

#[test]
fn the_hooks_name_the_link_on_the_path_which_outlives_an_upgrade() {
    let world = World::new();
    let link = world.root.join("sayso-bin/sayso");
    fs::create_dir(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&world.program, &link).unwrap();
    let mut setup = world.sayso(&["setup", "claude"]);
    Running::spawn(setup.env("PATH", link.parent().unwrap())).finish().ok();
    let settings = fs::read_to_string(world.home.join(".claude/settings.json")).unwrap();
    assert!(settings.contains(&format!("{} hook claude", link.display())), "{settings}");
    assert!(world.run(&["setup", "claude"]).ok().contains("already has"));
}

#[test]
fn setup_leaves_a_read_only_file_alone_and_warns_of_a_broken_config() {
    let world = World::with_config("[policy]\ndefault = 'alow'");
    assert!(
        world.run(&["setup", "codex"]).failed(0).contains("blocked until the config is mended")
    );
    let path = world.home.join(".codex/hooks.json");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(world.run(&["setup", "codex", "--undo"]).failed(1).contains("read-only"));
}
