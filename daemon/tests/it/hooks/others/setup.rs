//! Their settings, and `sayso setup` with no agent named. No agent need be installed.

use std::fs;

use super::clis::{COPILOT, Cli, DROID, KIMI, OPENCODE, PI, QWEN};
use crate::hooks::codex_and_gemini::save;
use crate::support::{Output, Pty, Running, World};

const ALL: [Cli; 6] = [COPILOT, OPENCODE, PI, DROID, KIMI, QWEN];

/// With only the world's own `bin` on PATH.
fn run_alone(world: &World, args: &[&str]) -> Output {
    Running::spawn(world.sayso(args).env("PATH", world.root.join("bin"))).finish()
}

#[test]
fn setup_changes_nothing_twice_and_leaves_no_file_behind() {
    let world = World::new();
    for Cli { name, hooks, .. } in ALL {
        assert!(world.run(&["setup", name]).ok().contains("Installed"));
        assert!(world.run(&["setup", name]).ok().contains("already has"));
        assert!(
            world.run(&["doctor"]).ok().contains(&format!("{name:<10} its hooks are installed"))
        );
        world.run(&["setup", name, "--undo"]).ok();
        assert!(!world.home.join(hooks).exists(), "{name}");
    }
}

#[test]
fn a_file_is_given_back_exactly_however_it_was_saved() {
    let group = r#"[{ "hooks": [{ "type": "command", "command": "mine" }] }]"#;
    let hook = "event = 'Stop'\ncommand = \"mine\"";
    let world = World::new();
    for (cli, mine) in [
        (
            QWEN,
            format!(
                "{{\n  // mine\n  \"a\": 1.50,\n  \"hooks\": {{\n    \"Stop\": {group}\n  }}\n}}\n"
            ),
        ),
        (QWEN, "{\"a\":1}\n".into()),
        (QWEN, "{}\n".into()),
        (QWEN, "{ \"hooks\": {} // mine, \n}\n".into()),
        (QWEN, "{\n    \"hooks\": { \"PreToolUse\": [\n] }\n}\n".into()),
        (DROID, format!("{{\n\t/* mine */\n\t\"Stop\": {group}\n}}\n")),
        (KIMI, "# mine\na = 1 # one\n\n\n".into()),
        (KIMI, format!("[[hooks]]\n{hook}\n\n[models.x]\nb = 2\n")),
        (KIMI, "hooks = []\n[models.x]\n".into()),
        (KIMI, format!("hooks = [ # mine\n  {{ {} }}\n]\n", hook.replace('\n', ", "))),
    ] {
        let file = world.home.join(cli.hooks);
        for text in [mine.clone(), mine.replace('\n', "\r\n"), mine.trim_end().into()] {
            for mark in ["", "\u{feff}"] {
                save(&file, &format!("{mark}{text}"));
                world.run(&["setup", cli.name]).ok();
                assert!(world.run(&["setup", cli.name]).ok().contains("already has"), "{text}");
                world.run(&["setup", cli.name, "--undo"]).ok();
                // Droid would find no hook after it.
                let kept = if cli.name == "droid" { "" } else { mark };
                assert_eq!(fs::read_to_string(&file).unwrap(), format!("{kept}{text}"));
            }
        }
    }
}

#[test]
fn doctor_fails_for_a_byte_order_mark_that_hides_the_hooks() {
    let world = World::new();
    let file = world.home.join(DROID.hooks);
    world.run(&["setup", "droid"]).ok();
    save(&file, &format!("\u{feff}{}", fs::read_to_string(&file).unwrap()));
    let found = world.run(&["doctor"]);
    let is_it = |line: &str| line.starts_with("FAIL  droid") && line.contains("stale");
    assert!(found.code == 1 && found.stdout.lines().any(is_it), "{found:#?}");
    world.run(&["setup", "droid"]).ok();
    world.run(&["doctor"]).ok();
}

#[test]
fn undo_keeps_what_was_added_around_the_hooks() {
    let (world, own) = (World::new(), r#"{"hooks":[{"command":"sayso hook droid"}]}"#);
    let file = world.home.join(DROID.hooks);
    save(
        &file,
        &format!("{{\"Stop\":[ // a, b\n{own} /* , */, 1, // c\n{own}], \"SessionEnd\":[{own}]}}"),
    );
    world.run(&["setup", "droid", "--undo"]).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"Stop\":[ // a, b\n /* , */ 1 // c\n]}");
}

#[test]
fn a_file_that_is_broken_or_somebody_elses_is_left_alone() {
    let world = World::new();
    for (cli, text, cause) in [
        (KIMI, "a = 1\nkey = 'secret", "on line 2"),
        (KIMI, "hooks = 1", "not a list"),
        (DROID, r#"{"Stop":{}}"#, "one list for each event"),
        (DROID, r#"{"PreToolUse":[{"command":"true"}]}"#, "put that in a group"),
        (PI, "export default () => {};", "not the plugin that sayso wrote"),
    ] {
        save(&world.home.join(cli.hooks), text);
        let complaint = world.run(&["setup", cli.name]).failed(1);
        assert!(complaint.contains(cause) && !complaint.contains("secret"), "{complaint}");
        world.run(&["setup", cli.name, "--undo"]);
        assert_eq!(fs::read_to_string(world.home.join(cli.hooks)).unwrap(), text);
    }
}

#[test]
fn setup_does_not_hide_the_hooks_in_droids_other_file() {
    let world = World::new();
    save(&world.home.join(".factory/settings.json"), r#"{"hooks":{"Stop":[{"hooks":[]}]}}"#);
    assert!(
        world.run(&["setup", "droid"]).failed(1).contains("a Stop hook in it would switch off")
    );
    save(&world.home.join(".factory/hooks/hooks.json"), r#"{"Stop":[{"hooks":[]}]}"#);
    assert!(world.run(&["setup", "droid"]).failed(1).contains("move that file there first"));
    assert!(!world.home.join(DROID.hooks).exists());
}

#[test]
fn doctor_finds_a_switch_in_each_file_that_can_hold_one() {
    for (agent, file, text) in [
        ("qwen", ".env", "A=1\r\nexport QWEN_CODE_SAFE_MODE = 'true' # why\r\n"),
        ("droid", ".factory/hooks/hooks.json", r#"{"hooksDisabled":true}"#),
        ("droid", ".factory/settings.json", r#"{"hooks":{"hooksDisabled":true}}"#),
    ] {
        let world = World::new();
        world.run(&["setup", agent]).ok();
        save(&world.project.join(file), text);
        let report = world.run(&["doctor"]).stdout;
        assert!(report.contains(&format!("FAIL  {agent}")) && report.contains(file), "{report}");
    }
}

#[test]
fn setup_mends_a_changed_plugin_and_undo_leaves_no_link_to_one() {
    let world = World::new();
    let file = world.home.join(OPENCODE.hooks);
    world.run(&["setup", "opencode"]).ok();
    let text = fs::read_to_string(&file).unwrap();
    save(&file, &text.replace('\n', "\r\n"));
    world.run(&["doctor"]).ok();
    save(&file, &text[..text.len() - 4]);
    assert!(world.run(&["doctor"]).stdout.contains("FAIL  opencode"));
    world.run(&["setup", "opencode"]).ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), text);

    fs::rename(&file, world.home.join("dotfile")).unwrap();
    std::os::unix::fs::symlink(world.home.join("dotfile"), &file).unwrap();
    world.run(&["setup", "opencode", "--undo"]).ok();
    assert!(!file.is_symlink());
}

#[test]
fn setup_alone_takes_every_agent_that_is_installed_and_goes_on_past_a_broken_one() {
    let world = World::new();
    assert!(run_alone(&world, &["setup"]).failed(1).contains("no agent was found"));
    save(&world.root.join("bin/pi"), "");
    save(&world.home.join(".claude/settings.json"), "{");
    save(&world.home.join(".copilot/config.json"), "{}");
    let have_hooks = || {
        Vec::from_iter(ALL.iter().filter(|it| world.home.join(it.hooks).exists()).map(|it| it.name))
    };

    let plan = run_alone(&world, &["setup", "--dry-run"]).stdout;
    assert!(
        plan.lines().any(|it| it.contains(PI.hooks) && it.ends_with("add sayso's hooks")),
        "{plan}"
    );
    assert!(have_hooks().is_empty());
    assert!(run_alone(&world, &["setup"]).failed(1).contains("setup failed for Claude Code"));
    assert_eq!(have_hooks(), ["copilot", "pi"]);

    save(&world.home.join(".claude/settings.json"), "{ \"a\": 1 }");
    run_alone(&world, &["setup"]).ok();
    run_alone(&world, &["setup", "--undo"]).ok();
    assert!(have_hooks().is_empty());
    assert_eq!(
        fs::read_to_string(world.home.join(".claude/settings.json")).unwrap(),
        "{ \"a\": 1 }"
    );
}

#[test]
fn up_offers_setup_until_an_agent_is_gated() {
    let world = World::new();
    fs::create_dir(world.home.join(".qwen")).unwrap();
    let up = |answer: Option<&str>| {
        let mut terminal = Pty::spawn(&world.up(), 120, 80);
        if let Some(answer) = answer {
            assert!(terminal.wait_for("Set these up now?").contains(QWEN.hooks));
            terminal.send(answer);
        }
        terminal.wait_for("No device is paired");
        world.home.join(QWEN.hooks).exists()
    };
    assert_eq!([up(Some("n\r")), up(Some("y\r")), up(None)], [false, true, true]);
}
