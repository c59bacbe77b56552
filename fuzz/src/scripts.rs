//! A shell line, a NUL, and the text of every script, Makefile, alias or SQL file that it reads.
//! Nothing is run, and the files are made up.

use std::cell::Cell;
use std::sync::LazyLock;

use sayso_control::look::{FileKind, GitLook, GitStatus, Look, Loss, LostFile, Seen};
use sayso_control::{Action, Call, EntryPoint, Fact, Facts, Query};
use sayso_policy::{Context, Evaluation, Policy};
use sayso_proto::{Args, Kind};
use serde_json::json;

use crate::fixture;

/// Each is a round trip between a hook and the daemon.
const MAX_ROUNDS: usize = 64;
const SCRIPTS: [&str; 7] = [
    "npm run a -- -f\0{\"workspaces\":[\"w/*\"],\"scripts\":{\"prea\":\"yarn -w x b\",\"a\":\"rm $1\"}}",
    "make a D=x\0D ?= data\ninclude b.mk\nifdef D\n.PHONY: a\na: b\n\t@rm -r $(D) $@ \\\n\tx\nendif\nb:;$(MAKE) c",
    "just a x\0d := 'data'\nalias b := a\n[private]\na p='1': (c p)\n  -rm -r {{d}}/{{p}}\nc *q:\n  #!/bin/sh\n  ls",
    "./a.sh x\0#!/bin/sh\ncd \"$(dirname \"$0\")\"\nf() { rm -r \"${1:-d}\"; }\nfor a in b c; do f $a; done\n. ./b",
    "psql -f a.sql\0-- x\n\\i b.sql\nDROP TABLE t; select 'drop table u';",
    "git a x\0!git reset --hard",
    "patch -p1 < a.diff\0--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
];

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let context = Context {
        home: Some("/home/me".into()),
        account_home: None,
        own: Vec::new(),
        agents: Vec::new(),
        parse_project: |_, _| Ok(Default::default()),
        mask: sayso::audit::mask::prose,
    };
    Policy::new(context, &Default::default(), &|_| None)
});

pub fn seeds() -> Vec<Vec<u8>> {
    let cases = fixture("loss/cases.tsv").replace('⏎', "\n");
    let lines = cases.lines().filter_map(|case| case.rsplit('\t').next());
    lines.chain(SCRIPTS).map(Vec::from).collect()
}

pub fn check(bytes: &[u8]) {
    let Ok(input) = str::from_utf8(bytes) else { return };
    let (line, text) = input.split_once('\0').unwrap_or((input, ""));
    let loses = evaluate(line, text).details.loses;
    // Each cap is followed by a note of what it left out.
    assert!(loses.len() <= 9 && loses.iter().all(|it| it.chars().count() <= 720), "it is capped");
    let after = evaluate(&format!("rm /work/notes\n{line}"), text);
    assert!(after.action >= Action::Prompt, "nothing that follows hides a loss");
}

fn evaluate(line: &str, text: &str) -> Evaluation {
    let args = Args::of(&json!({ "command": line })).unwrap();
    let call = Call {
        kind: Kind::Shell,
        cwd: Some("/work".into()),
        session: Some("s".into()),
        ..Call::new(EntryPoint::Gate, "agent", "Bash", args)
    };
    let rounds = Cell::new(0);
    POLICY.evaluate_with(&call, |queries| {
        assert!(rounds.replace(rounds.get() + 1) < MAX_ROUNDS, "the looking ends");
        Facts(queries.into_iter().map(|query| (query.clone(), fact(query, text))).collect())
    })
}

fn fact(query: Query, text: &str) -> Fact {
    match query {
        Query::Look(look) => Fact::Look(seen(look, text)),
        other => other.unknown(),
    }
}

/// Every file is there, and is nowhere else.
fn seen(look: Look, text: &str) -> Option<Seen> {
    let lost = |path| LostFile { path, bytes: 1, status: GitStatus::Untracked, is_named: true };
    Some(match look {
        Look::Kind(path) if path.contains('.') => Seen::Kind(FileKind::File),
        Look::Kind(_) => Seen::Kind(FileKind::Folder),
        Look::Read(mut paths) => Seen::File { path: paths.pop()?, text: text.into() },
        Look::Glob(path) | Look::Overlap { to: path, .. } => Seen::Lines(vec![path]),
        Look::Git { look: GitLook::Settings, .. } => Seen::Lines(vec![format!("alias.a\n{text}")]),
        Look::Loss { paths, .. } => {
            Seen::Loss(Loss { files: paths.into_iter().map(lost).collect(), ..Loss::default() })
        }
        _ => return None,
    })
}
