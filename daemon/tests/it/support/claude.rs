//! The real Claude Code, with a dummy key and a scripted model on loopback.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::{Pty, Running, World, fixture, program};

pub struct Claude<'a> {
    world: &'a World,
    url: String,
    log: PathBuf,
    _model: Running,
}

impl<'a> Claude<'a> {
    pub const KEY: &'static str = "sk-ant-dummy-key-for-a-mock-model-0000";

    /// `script` has an entry a turn, such as `{"name": "Bash", "input": {"command": "ls"}}`.
    /// After the last, the model says MOCK_DONE.
    pub fn new(world: &'a World, script: Value) -> Self {
        let folder = tempfile::tempdir_in(&world.root).unwrap().keep();
        let (steps, log) = (folder.join("script.json"), folder.join("model.jsonl"));
        fs::write(&steps, script.to_string()).unwrap();
        let mut mock = Command::new(program("python3"));
        mock.arg(fixture("claude-code/mock_api.py"))
            .arg("--script")
            .arg(steps)
            .arg("--log")
            .arg(&log)
            .arg("--bodies");
        let model = Running::spawn(&mut mock);
        Self { world, url: model.wait_for_line("http://"), log, _model: model }
    }

    /// What the client needs to run offline.
    pub fn env(&self) -> [(&'static str, String); 4] {
        [
            ("ANTHROPIC_API_KEY", Self::KEY.into()),
            ("ANTHROPIC_BASE_URL", self.url.clone()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
        ]
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.world.command(self.world.within_reach(&program("claude")));
        command.envs(self.env()).args(args);
        command
    }

    /// Runs the script under `-p`.
    pub fn headless(&self, args: &[&str]) -> Running {
        Running::spawn(&mut self.command(&[&["-p", "go"], args].concat())).feed("")
    }

    /// Runs the script in the terminal interface, past the first-run screens.
    pub fn interactive(&self, args: &[&str]) -> Pty {
        self.skip_first_run();
        Pty::spawn(&self.command(&[&["go"], args].concat()), 120, 40)
    }

    pub fn skip_first_run(&self) {
        let path = self.world.home.join(".claude.json");
        let mut state: Value =
            fs::read(&path).map_or(json!({}), |it| serde_json::from_slice(&it).unwrap());
        state["hasCompletedOnboarding"] = true.into();
        state["customApiKeyResponses"] =
            json!({"approved": [Self::KEY[Self::KEY.len() - 20..]], "rejected": []});
        state["projects"][self.world.project.to_str().unwrap()]["hasTrustDialogAccepted"] =
            true.into();
        fs::write(path, state.to_string()).unwrap();
    }

    /// The messages of the model's last turn, as JSON text.
    pub fn last_conversation(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let mut lines =
            log.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let turn = lines.find(|line| line["tools"][0].is_string());
        turn.unwrap_or_default()["body"]["messages"].to_string()
    }

    /// Each tool result that has reached the model, as JSON text.
    pub fn tool_results(&self) -> Vec<String> {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        log.lines()
            .filter(|line| line.contains(r#""event": "tool_result""#))
            .map(str::to_owned)
            .collect()
    }
}
