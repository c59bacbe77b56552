//! The vectors in `fixtures/protocol`, which every version and every other implementation must match.

use data_encoding::HEXLOWER;
use sayso_proto::passkey::RelyingParty;
use sayso_proto::preview::{Preview, SpanStyle};
use sayso_proto::{
    AnyFrame, Args, Frame, Kind, PairingLink, Pin, PublicKey, Request, Scope, Sealed,
    SignedVerdict, Verdict,
};
use serde_json::{Value, json};

fn fixture(name: &str) -> String {
    let path = format!("{}/../fixtures/protocol/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn frames() -> Vec<Frame> {
    let text = fixture("frames.jsonl");
    text.lines().map(|line| Frame::parse(line).unwrap().unwrap()).collect()
}

fn sealed() -> Sealed {
    let offer = frames().into_iter().find_map(|frame| match frame {
        Frame::ApprovalRequest(offer) => Some(offer.request),
        _ => None,
    });
    offer.unwrap()
}

fn request(kind: Kind, args: &Value) -> Request {
    Request { kind, args: Args::of(args).unwrap(), marks: vec![], ..sealed().open().unwrap() }
}

#[test]
fn every_frame_is_written_as_it_is_read() {
    let written: String = frames().iter().map(|frame| frame.encode() + "\n").collect();
    assert_eq!(written, fixture("frames.jsonl"));
    for line in ["frames.jsonl", "browser-frames.jsonl", "session-frames.jsonl"]
        .map(fixture)
        .concat()
        .lines()
    {
        assert_eq!(AnyFrame::parse(line).unwrap().unwrap().encode(), line);
    }
}

#[test]
fn an_approval_by_a_real_browser_verifies() {
    let vector: Value = serde_json::from_str(&fixture("passkey.json")).unwrap();
    let text = |key: &str| vector[key].as_str().unwrap();
    let party: RelyingParty = serde_json::from_value(vector["relying_party"].clone()).unwrap();
    let signed: SignedVerdict = serde_json::from_value(vector["verdict"].clone()).unwrap();
    let statement =
        signed.verdict.statement(text("host_pin").parse().unwrap(), signed.id, signed.digest);
    assert_eq!(
        party.verify(&text("passkey").parse().unwrap(), &statement, &signed.signature),
        Ok(())
    );
}

#[test]
fn a_verdict_signed_by_another_implementation_verifies() {
    let vector: Value = serde_json::from_str(&fixture("verdict.json")).unwrap();
    let text = |key: &str| vector[key].as_str().unwrap();
    let host: Pin = text("host_pin").parse().unwrap();
    let key: PublicKey = text("approval_key").parse().unwrap();
    let Some(Frame::ApprovalResponse(signed)) =
        frames().into_iter().find(|frame| matches!(frame, Frame::ApprovalResponse(_)))
    else {
        panic!("no approval_response among the vectors");
    };

    assert_eq!(text("host_key").parse::<PublicKey>().unwrap().pin(), host);
    assert_eq!(text("link").parse::<PairingLink>().unwrap().pin, host);
    assert_eq!(signed.digest, sealed().digest());
    let statement = signed.verdict.statement(host, signed.id, signed.digest);
    assert_eq!(HEXLOWER.encode(&statement), text("statement_hex"));
    assert!(signed.is_signed_by(&key, host));
}

#[test]
fn an_instruction_signed_by_another_implementation_verifies() {
    let vector: Value = serde_json::from_str(&fixture("instruction.json")).unwrap();
    let text = |key: &str| vector[key].as_str().unwrap();
    let key: PublicKey = text("approval_key").parse().unwrap();
    let signed =
        fixture("session-frames.jsonl").lines().find_map(|line| match AnyFrame::parse(line) {
            Ok(Some(AnyFrame::Instruction(signed))) => Some(signed),
            _ => None,
        });
    let signed = signed.unwrap();
    let statement = signed.instruction.statement(text("host_pin").parse().unwrap());
    assert_eq!(HEXLOWER.encode(&statement), text("statement_hex"));
    assert!(key.verifies(&statement, &signed.signature));
}

#[test]
fn each_kind_of_call_is_drawn_whole() {
    let cases: Vec<Value> = serde_json::from_str(&fixture("previews.json")).unwrap();
    assert!(cases.len() > 5);
    for case in cases {
        let kind = serde_json::from_value(case["kind"].clone()).unwrap();
        let rows = Preview::of(&request(kind, &case["args"])).rows;
        let rows: Vec<_> = rows.iter().map(ToString::to_string).collect();
        assert_eq!(json!(rows), case["rows"], "{}", case["name"]);
    }
}

#[test]
fn the_destructive_part_is_marked() {
    let preview = Preview::of(&sealed().open().unwrap());
    let spans: Vec<_> =
        preview.rows[1].spans.iter().map(|span| (span.style, span.text.as_str())).collect();
    assert_eq!(spans, [(SpanStyle::Plain, "make && "), (SpanStyle::Danger, "rm -rf build")]);
}

#[test]
fn a_huge_line_goes_on_in_further_rows_and_loses_nothing() {
    let command = "é".repeat(100_000) + "; rm -rf ~";
    let rows = Preview::of(&request(Kind::Shell, &json!({ "command": command }))).rows;
    assert!(rows[2..].iter().all(|row| row.continued && row.text().chars().count() <= 400));
    assert_eq!(rows[1..].iter().map(|row| row.text()).collect::<String>(), command);
}

#[test]
fn an_approval_must_answer_every_question_and_keep_to_the_offered_scopes() {
    let questions =
        json!({"questions": [{"question": "a"}, {"question": "b", "multiSelect": true}]});
    let request = Request { grants: Default::default(), ..request(Kind::Questions, &questions) };
    let fits = |answers: Value| {
        let answers = serde_json::from_value(answers).unwrap();
        Verdict { answers, ..Verdict::allow(Scope::Once) }.fits(&request)
    };
    assert_eq!(fits(json!([["x"], ["y", "z"]])), Ok(()));
    assert_eq!(fits(json!([["x", "y"], ["z"]])), Err("question 1 takes one answer".into()));
    assert_eq!(fits(json!([["x"], [" "]])), Err("question 2 has no answer".into()));
    assert!(fits(json!([])).is_err());
    assert_eq!(Verdict::deny("").fits(&request), Ok(()));
    assert_eq!(
        Verdict::allow(Scope::Session).fits(&request),
        Err("this call can only be approved once".into())
    );
}

#[test]
fn a_summary_reads_as_one_line_and_leads_with_the_destructive_part() {
    let summary = |command: &str, part: &str| {
        let marks = command.match_indices(part).map(|(at, _)| at..at + part.len()).collect();
        Request { marks, ..request(Kind::Shell, &json!({ "command": command })) }.summary()
    };
    assert_eq!(summary("make &&\n  make test\n", "none"), "make && ↵ make test");
    assert_eq!(summary("\nrm -rf dist\nmake", "rm -rf dist"), "rm -rf dist ↵ make");
    assert_eq!(
        summary("npm run build &&\nrm -rf dist", "rm -rf dist"),
        "rm -rf dist — in: npm run build && ↵ rm -rf dist"
    );
    let late = summary(&format!("echo {}; rm -r é", "x".repeat(200)), "rm -r é");
    assert!(late.starts_with("rm -r é — in: echo xxx") && late.ends_with("(+114 more)"), "{late}");

    let write = request(Kind::Write, &json!({ "file_path": "/a\nb", "content": "" }));
    assert_eq!(write.summary(), "/a⟨LF⟩b");
}
