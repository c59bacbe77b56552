//! A hook's input, checked against what a plain JSON parser makes of the same bytes.

use sayso::agents::{ALL, Input, Step};
use sayso_control::EntryPoint;
use sayso_control::agent::{Request, Tag};
use sayso_proto::Args;
use serde_json::Value;

use crate::{fixture, lines};

pub fn seeds() -> Vec<Vec<u8>> {
    let claude = "claude-code/wire/hook_stdin.jsonl";
    let gemini = fixture(claude).replace("PreToolUse", "BeforeTool");
    let plugin = r#"{"event":"call","cwd":"/p","tool":"edit","args":{"path":"a"}}"#;
    let others = gemini.lines().take(1).chain([plugin]);
    lines(claude).into_iter().chain(others.map(Vec::from)).collect()
}

pub fn check(bytes: &[u8]) {
    let plain = serde_json::from_slice::<Value>(bytes).ok().filter(Value::is_object);
    for agent in ALL {
        let Ok(step) = Input::parse(agent, bytes).and_then(|input| input.step(agent)) else {
            continue;
        };
        if let Some(plain) = &plain {
            let (key, gate) = match agent.name {
                "gemini" => ("hook_event_name", "BeforeTool"),
                "opencode" | "pi" => ("event", "call"),
                _ => ("hook_event_name", "PreToolUse"),
            };
            let gated = matches!(&step, Step::Submit(call) if call.entry_point == EntryPoint::Gate);
            assert_eq!(gated, plain[key] == gate, "no call slips past the gate");
            let marked = ["\u{feff}".as_bytes(), bytes].concat();
            assert_eq!(Input::parse(agent, &marked).unwrap().step(agent).unwrap(), step);
        }

        let request = match step {
            Step::Submit(call) => {
                // The others' arguments are given Claude Code's names.
                let is_as_sent = matches!(agent.name, "claude" | "codex" | "gemini");
                if let Some(plain) = plain.as_ref().filter(|_| is_as_sent) {
                    let args: Value = serde_json::from_str(call.args.get()).unwrap();
                    assert_eq!(args, plain["tool_input"], "what is judged is what runs");
                }
                let respelt: Args = call.args.json().to_string().parse().unwrap();
                assert_eq!(respelt.fingerprint(), call.args.fingerprint());
                Request::Submit { tag: Tag(0), call, facts: Default::default() }
            }
            Step::Report(report) => Request::Report(report),
            Step::Nothing => continue,
        };
        let line = serde_json::to_string(&request).unwrap();
        assert!(!line.contains('\n'), "one request is one line on the control socket");
        assert_eq!(serde_json::from_str::<Request>(&line).unwrap(), request);
    }
}
