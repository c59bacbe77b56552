use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::{Buffer, Cell};
use ratatui::crossterm::event::KeyCode;
use sayso_proto::session::{ReplyWay, SessionState, SessionStatus};
use sayso_proto::{Args, GrantTerms, Kind, RequestId, Scope, Secret};
use serde_json::{Value, json};

use super::model::{Model, SETTLE};
use super::*;

/// The view on a pretend terminal, with a clock that is moved by hand.
struct Desk {
    model: Model,
    terminal: Terminal<TestBackend>,
    /// The last frame. The backend keeps stale cells behind wide characters, as no terminal does.
    frame: Buffer,
    now: u64,
}

impl Desk {
    fn with(items: &[&Item]) -> Self {
        let terminal = Terminal::new(TestBackend::new(80, 18)).unwrap();
        let mut desk = Self { model: Model::default(), terminal, frame: Buffer::default(), now: 0 };
        let title = "workshop · Pixel connected".into();
        desk.update(Update::Header(Header { title, ..Header::default() }));
        items.iter().for_each(|item| desk.update(Update::Card(Item::clone(item))));
        desk.wait(SETTLE);
        desk
    }

    fn wait(&mut self, ms: u64) {
        self.now += ms;
        let drawn = self.terminal.draw(|frame| draw::draw(frame, &mut self.model, self.now));
        self.frame = drawn.unwrap().buffer.clone();
        self.model.drawn(self.now);
    }

    fn update(&mut self, update: Update) {
        self.model.update(update);
        self.wait(0);
    }

    fn send(&mut self, code: KeyCode, pasted: bool) -> Option<Action> {
        let action = self.model.press(Press { key: code.into(), at: self.now, pasted });
        self.wait(0);
        action
    }

    /// Types at five keys a second.
    fn types(&mut self, text: &str) -> Vec<Action> {
        let press = |c| {
            let action =
                self.send(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) }, false);
            self.wait(200);
            action
        };
        text.chars().filter_map(press).collect()
    }

    fn screen(&self) -> String {
        let rows = self.frame.content.chunks(self.frame.area.width.into());
        let rows = rows.map(|cells| cells.iter().map(Cell::symbol).collect::<String>());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }
}

fn item(number: u8, tool: &str, kind: Kind, args: Value) -> Item {
    let request = Request {
        id: RequestId([0xa4, 0xf2, number]),
        nonce: Secret([0; 16]),
        host: "workshop".into(),
        alias: "claude".into(),
        tool: tool.into(),
        kind,
        cwd: Some("/srv/shop".into()),
        reason: "the agent asks".into(),
        destructive: false,
        needs_approval_key: false,
        lossy: false,
        marks: Vec::new(),
        grants: GrantTerms::default(),
        expires_at: 0,
        args: Args::of(&args).unwrap(),
    };
    let digest = request.seal().digest();
    Item {
        request: request.into(),
        details: Default::default(),
        digest,
        expires_at: 600_000,
        state: State::Open,
    }
}

fn shell(number: u8, command: &str) -> Item {
    item(number, "Bash", Kind::Shell, json!({ "command": command }))
}

fn questions() -> Item {
    let options =
        json!([{ "label": "Postgres", "description": "a server" }, { "label": "SQLite" }]);
    let questions = json!([
        { "question": "Which databases?", "options": options, "multiSelect": true },
        { "question": "Which first?", "options": options },
    ]);
    item(9, "AskUserQuestion", Kind::Questions, json!({ "questions": questions }))
}

fn allow(item: &Item, scope: Scope) -> [Action; 1] {
    [Action::Answer(item.digest, Verdict::allow(scope))]
}

#[test]
fn the_screens_are_as_recorded() {
    let mut wipe = shell(1, "make clean && rm -rf build\u{202e}\x1b[2J");
    let request = Arc::make_mut(&mut wipe.request);
    (request.destructive, request.reason) = (true, "rm deletes files recursively".into());
    request.grants.exact = Some("this exact command".into());
    request.grants.session = Some("any `make clean` command".into());
    let change = json!({ "file_path": "cart.rs", "old_string": "a\nb\n", "new_string": "a\nc\n" });
    let edit = Item { state: State::DenyOnly, ..item(2, "Edit", Kind::Edit, change) };

    let mut desk = Desk::with(&[&wipe, &edit]);
    insta::assert_snapshot!("command", desk.screen());
    desk.types("rnot\u{200b} now");
    insta::assert_snapshot!("reason", desk.screen());
    desk.types("\n");
    desk.update(Update::Gone(wipe.digest));
    desk.update(Update::Note("a4f201 denied: denied on the host".into()));
    desk.wait(SETTLE);
    insta::assert_snapshot!("device_only", desk.screen());
    desk.update(Update::Gone(edit.digest));
    desk.update(Update::Header(Header {
        title: "workshop · no device: run `sayso pair`".into(),
        paused_until: Some(desk.now + 90_000),
        problems: vec!["config.toml line 3: unknown key `defualt`".into()],
        ..Header::default()
    }));
    insta::assert_snapshot!("idle", desk.screen());

    let mut desk = Desk::with(&[&questions()]);
    desk.types("y1, 2");
    insta::assert_snapshot!("questions", desk.screen());
    let long = json!({ "file_path": "notes.txt", "content": format!("{}\n", "日本 ".repeat(30)).repeat(20) });
    insta::assert_snapshot!("long", Desk::with(&[&item(3, "Write", Kind::Write, long)]).screen());
}

#[test]
fn each_key_gives_its_verdict_and_only_an_offered_scope() {
    let once = shell(1, "ls");
    let (mut exact, mut both) = (once.clone(), once.clone());
    Arc::make_mut(&mut exact.request).grants.exact = Some("this".into());
    Arc::make_mut(&mut both.request).grants =
        GrantTerms { exact: Some("this".into()), session: Some("any".into()) };
    let press = |item, key| Desk::with(&[item]).types(key);
    assert_eq!(press(&once, "y"), allow(&once, Scope::Once));
    assert_eq!(press(&once, "n"), [Action::Answer(once.digest, Verdict::deny(""))]);
    assert_eq!([press(&once, "s"), press(&once, "e")], [[], []]);
    assert_eq!(press(&exact, "s"), allow(&once, Scope::Exact));
    assert_eq!(press(&both, "s"), allow(&once, Scope::Session));
    assert_eq!(press(&both, "e"), allow(&once, Scope::Exact));
    assert_eq!(press(&Item { state: State::DenyOnly, ..once.clone() }, "y"), []);
}

#[test]
fn a_card_that_appears_moves_or_takes_anothers_place_does_not_get_the_key() {
    let (first, second, third) = (shell(1, "ls"), shell(2, "rm -r /"), shell(3, "pwd"));
    let mut desk = Desk::with(&[]);
    for (update, then) in [
        (Update::Card(first.clone()), &first),
        (Update::Card(second.clone()), &first),
        (Update::Gone(first.digest), &second),
        (Update::Card(third), &second),
    ] {
        desk.update(update);
        desk.wait(SETTLE - 1);
        assert_eq!(desk.types("y"), []);
        desk.wait(SETTLE);
        assert_eq!(desk.types("y"), allow(then, Scope::Once));
        desk.wait(SETTLE);
    }
}

#[test]
fn a_key_that_was_pressed_before_the_card_settled_is_void_however_late_it_is_read() {
    let mut desk = Desk::with(&[&shell(1, "ls")]);
    desk.wait(60_000);
    let early = Press { key: KeyCode::Char('y').into(), at: SETTLE - 1, pasted: false };
    assert_eq!(desk.model.press(early), None);
}

#[test]
fn typing_a_held_key_and_a_paste_answer_nothing() {
    let mut desk = Desk::with(&[]);
    desk.update(Update::Card(shell(1, "ls")));
    assert_eq!(desk.types(&"y".repeat(30)), []);
    desk.wait(SETTLE);
    assert_eq!(desk.types("okay yes, any day\n"), []);
    desk.wait(SETTLE);
    assert_eq!(desk.send(KeyCode::Char('y'), true), None);
}

#[test]
fn a_reason_goes_to_the_card_that_it_was_begun_on() {
    let (first, second) = (shell(1, "ls"), shell(2, "pwd"));
    let mut desk = Desk::with(&[&first, &second]);
    desk.types("rnot toda");
    desk.update(Update::Gone(first.digest));
    desk.wait(10 * SETTLE);
    assert_eq!(desk.types("y\n"), [Action::Answer(first.digest, Verdict::deny("not today"))]);
}

#[test]
fn a_card_is_approvable_only_once_every_line_was_drawn_at_whatever_width() {
    let words: Vec<_> = (0..400).map(|number| format!("w{number:03}\u{ff9e}")).collect();
    let long = item(1, "ExitPlanMode", Kind::Plan, json!({ "plan": words.join(" ") + "\n" }));
    let mut desk = Desk::with(&[&long]);
    let mut drawn = desk.screen();
    desk.send(KeyCode::End, false);
    for width in [33, 80, 21, 57].into_iter().cycle() {
        if desk.model.body.is_all_shown() {
            break;
        }
        assert_eq!(desk.types("y"), []);
        desk.terminal.backend_mut().resize(width, 18);
        desk.wait(SETTLE);
        drawn += &desk.screen();
        desk.types(" ");
        drawn += &desk.screen();
    }
    assert!(drawn.matches('\u{ff9e}').count() >= 400);
    let missing = words.iter().filter(|word| !drawn.contains(&word[..4])).count();
    // The preview itself breaks a line every 400 characters, which can fall inside a word.
    assert!(missing <= 5, "{missing} words were never drawn");
    assert_eq!(desk.types("y"), allow(&long, Scope::Once));
}

#[test]
fn a_window_too_small_to_show_the_card_cannot_approve_it() {
    for (width, height) in [(0, 0), (1, 1), (10, 40), (80, 5)] {
        let mut desk = Desk::with(&[]);
        desk.terminal.backend_mut().resize(width, height);
        desk.update(Update::Card(shell(1, "ls")));
        desk.wait(SETTLE);
        assert_eq!(desk.types(" y"), []);
        desk.wait(SETTLE);
        assert_eq!(desk.types("rno\n").len(), 1);
    }
}

#[test]
fn questions_take_numbers_or_words_and_no_pasted_enter() {
    let item = questions();
    let mut desk = Desk::with(&[&item]);
    assert_eq!(desk.types("y\n2,1\n3 of them"), []);
    assert_eq!(desk.send(KeyCode::Enter, true), None);
    let answers = vec![vec!["SQLite".into(), "Postgres".into()], vec!["3 of them".into()]];
    let verdict = Verdict { answers, ..Verdict::allow(Scope::Once) };
    assert_eq!(desk.types("\n"), [Action::Answer(item.digest, verdict)]);
}

fn session(id: &str, state: SessionState, reply: Option<ReplyWay>) -> Session {
    let status = SessionStatus {
        id: id.into(),
        agent: "claude".into(),
        name: format!("fix-{id}"),
        cwd: Some("/srv/shop".into()),
        branch: Some("main".into()),
        state,
        since: 0,
        age_ms: 300_000,
        task: Some("Port the cart".into()),
        last_message: Some("It is ported.\n\x1b[2JThe tests pass.".into()),
        reply,
        reply_note: "A reply goes through its channel.".into(),
    };
    Session { status, at: 0 }
}

#[test]
fn a_message_goes_to_the_session_that_was_picked() {
    let mut desk = Desk::with(&[]);
    let sessions = ["a", "b"].map(|id| session(id, SessionState::Idle, Some(ReplyWay::Channel)));
    desk.update(Update::Sessions(sessions.into()));
    desk.types("m");
    desk.send(KeyCode::Tab, false);
    assert_eq!(desk.types("quit\n"), [Action::Say { session: "b".into(), text: "quit".into() }]);
}

#[test]
fn the_sessions_screen_answers_no_card_and_keeps_its_selection() {
    let card = shell(1, "make");
    let mut desk = Desk::with(&[&card]);
    let idle = session("cart", SessionState::Idle, Some(ReplyWay::Channel));
    desk.update(Update::Sessions(vec![session("till", SessionState::Working, None), idle.clone()]));
    assert_eq!(desk.types("l"), []);
    desk.wait(SETTLE);
    assert_eq!(desk.types("y"), []);
    assert_eq!(desk.model.sessions.poll_refresh(desk.now), Some("cart".into()));

    desk.update(Update::Sessions(vec![session("till", SessionState::Waiting, None), idle]));
    let [tool, summary, ending] = ["Bash", "cargo test", "deferred, ran"].map(String::from);
    let call = ActivityView { age: "6m ago".into(), tool, summary, ending };
    desk.update(Update::Activity("cart".into(), vec![call]));
    insta::assert_snapshot!("sessions", desk.screen());
    assert_eq!(desk.types("wly"), [Action::Away(true)]);
    desk.wait(SETTLE);
    assert_eq!(desk.types("y"), allow(&card, Scope::Once));
}
