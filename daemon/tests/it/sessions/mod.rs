//! Several agents at once: who is asking, what each is doing, and what to do next.

mod activity;
mod away;
mod replies;
mod states;

use serde_json::{Value, json};

use crate::support::{Running, World};

const TOKEN: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";

/// Plays the hooks of one session.
#[derive(Clone, Copy)]
struct Session<'a> {
    world: &'a World,
    agent: &'a str,
    id: &'a str,
}

impl World {
    fn session<'a>(&'a self, agent: &'a str, id: &'a str) -> Session<'a> {
        Session { world: self, agent, id }
    }

    fn check_out(&self, branch: &str) {
        std::fs::create_dir_all(self.project.join(".git")).unwrap();
        std::fs::write(self.project.join(".git/HEAD"), format!("ref: refs/heads/{branch}\n"))
            .unwrap();
    }
}

impl Session<'_> {
    fn event(self, name: &str, mut fields: Value) -> String {
        (fields["hook_event_name"], fields["session_id"]) = (name.into(), self.id.into());
        if fields["cwd"].is_null() {
            fields["cwd"] = json!(self.world.project);
        }
        fields.to_string()
    }

    fn hook(self, name: &str, fields: Value) -> Running {
        self.world.spawn(&["hook", self.agent]).feed(self.event(name, fields))
    }

    /// Whatever such a hook printed would be added to the model's context.
    #[track_caller]
    fn report(self, name: &str, fields: Value) {
        let output = self.hook(name, fields).finish();
        assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", ""));
    }

    fn prompt(self, prompt: &str) {
        self.report("UserPromptSubmit", json!({ "prompt": prompt }));
    }

    fn shell(self, event: &str, command: &str) -> Running {
        self.hook(event, json!({ "tool_name": "Bash", "tool_input": { "command": command } }))
    }

    fn stop(self, message: &str) -> Running {
        self.hook("Stop", json!({ "last_assistant_message": message }))
    }

    /// Its entry in `sayso sessions --json`.
    fn listed(self) -> Value {
        let all = self.world.json(&["sessions", "--json"]);
        all.as_array().unwrap().iter().find(|it| it["id"] == self.id).cloned().unwrap_or_default()
    }

    fn state(self) -> Value {
        self.listed()["state"].take()
    }
}
