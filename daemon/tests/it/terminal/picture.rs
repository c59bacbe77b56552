//! Draws the README's picture from the real watch view. docs/terminal.md has the command.

use std::fmt::Write;
use std::path::Path;

use serde_json::json;
use vt100::{Cell, Color, Screen};

use crate::support::{Pty, World};

const COLS: u16 = 88;
const ROWS: u16 = 20;
/// A cell and the margin, in pixels.
const WIDTH: u16 = 9;
const HEIGHT: u16 = 21;
const MARGIN: u16 = 16;
const PAPER: &str = "#16181d";

#[test]
fn the_picture_shows_a_destructive_command_and_nothing_of_this_machine() {
    let world = World::with_config("[link]\nname = 'laptop'\n");
    let _phone = world.pair();
    let terminal = Pty::spawn(&world.sayso(&["approve", "--watch"]), COLS, ROWS);
    let hook = |name: &str, moment, input| {
        let mut event = world.event(moment, "Bash", input);
        (event["session_id"], event["session_title"]) = (name.into(), name.into());
        (event["cwd"], event["prompt"]) =
            ("/srv/shop".into(), "Get the cart's branch merged".into());
        world.hook(&event)
    };
    let command = "git rebase origin/main && git push --force origin main";
    let description = "Publish the rebased history";
    hook("cart", "UserPromptSubmit", json!({})).finish().ok();
    let _push =
        hook("cart", "PreToolUse", json!({ "command": command, "description": description }));
    terminal.wait_for("git push");
    let _install = hook("till", "PermissionRequest", json!({ "command": "npm install stripe" }));
    terminal.wait_for("1 of 2");
    terminal.wait_for("deny with reason  l sessions  q quit");

    let picture = svg(terminal.emulator.lock().unwrap().screen());
    for shown in ["laptop", "Destructive: ", ">git push --force origin main<"] {
        assert!(picture.contains(shown), "{shown:?} is not in\n{picture}");
    }
    assert!(!picture.contains(world.root.to_str().unwrap()));
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("watch.svg"), picture).unwrap();
}

fn svg(screen: &Screen) -> String {
    let (width, height) = (COLS * WIDTH + 2 * MARGIN, ROWS * HEIGHT + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-size='15' \
         font-family='Menlo, Consolas, \"DejaVu Sans Mono\", monospace'>\n\
         <rect width='{width}' height='{height}' rx='10' fill='{PAPER}'/>\n"
    );
    for row in 0..ROWS {
        let cells: Vec<_> = (0..COLS).map(|col| screen.cell(row, col).unwrap()).collect();
        let (mut x, y) = (MARGIN, MARGIN + row * HEIGHT);
        for run in cells.chunk_by(|a, b| style(a) == style(b)) {
            let (mut ink, bold, inverse) = style(run[0]);
            let length = run.len() as u16 * WIDTH;
            if inverse {
                let place = format!("x='{x}' y='{y}' width='{length}' height='{HEIGHT}'");
                writeln!(svg, "<rect {place} fill='{ink}'/>").unwrap();
                ink = PAPER;
            }
            let text: String = run.iter().map(|it| format!("{:1}", it.contents())).collect();
            let text = text.trim_end();
            if !text.is_empty() {
                // With its length given, a run keeps to the grid in any font.
                let length = text.chars().count() as u16 * WIDTH;
                let place = format!("x='{x}' y='{}' textLength='{length}'", y + 15);
                let weight = if bold { " font-weight='bold'" } else { "" };
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                writeln!(
                    svg,
                    "<text {place} xml:space='preserve' fill='{ink}'{weight}>{text}</text>"
                )
                .unwrap();
            }
            x += length;
        }
    }
    svg + "</svg>\n"
}

/// Its colour, and whether it is bold and inverse.
fn style(cell: &Cell) -> (&'static str, bool, bool) {
    let colour = match cell.fgcolor() {
        Color::Idx(1) => "#ff7b72",
        Color::Idx(2) => "#7ee787",
        Color::Idx(3) => "#e3b341",
        Color::Idx(6) => "#56d4dd",
        _ if cell.dim() => "#6e7681",
        _ => "#e6edf3",
    };
    (colour, cell.bold(), cell.inverse())
}
