//! `sayso activity`

use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use sayso_proto::preview::one_line;
use sayso_proto::session::place;
use serde::Serialize;

use super::filter::{self, FilterArgs};
use super::output;
use crate::activity::{self, Record};
use crate::config::{Config, Home};

const SHOWN: usize = 50;

/// Show every call that the agents made, and how it ended
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sayso activity --since 8h\n  sayso activity --session fix-login\n  sayso activity --project . --json"
)]
pub struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    /// One JSON object a line. Without this or --since, only the last 50 calls are shown
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    time: String,
    #[serde(flatten)]
    call: Record,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let (filter, folder) = (args.filter.resolve(&home)?, home.activity_dir());
    filter::flush(&home);
    let wanted = |it: &Record| {
        filter.has_session(it.session.as_deref(), &it.alias, it.session_name.as_deref())
            && filter.has_folder(it.cwd.as_deref())
    };
    let calls = match filter.start.or(args.json.then_some(UNIX_EPOCH)) {
        Some(start) => activity::since(&folder, start, wanted)?,
        None => activity::latest(&folder, SHOWN, usize::MAX, wanted)?,
    };
    if args.json {
        calls.into_iter().try_for_each(|(time, call)| output::json(&Entry { time, call }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let empty =
        match calls.is_empty() && Config::read(&home).is_ok_and(|it| it.activity.keep.is_zero()) {
            true => "No activity is recorded, because `activity.keep` is \"0s\".",
            false if filter.is_everything() => "No call has been seen yet.",
            false => "No call matches.",
        };
    let head = ["TIME", "SESSION", "PROJECT", "ENDED", "TOOL", "CALL"];
    output::table(head, calls.iter().map(row), empty)?;
    Ok(ExitCode::SUCCESS)
}

fn row((time, call): &(String, Record)) -> [String; 6] {
    [
        filter::local_time(time),
        call.session_name.clone().unwrap_or("-".into()),
        place(call.project.as_deref(), None).unwrap_or("-".into()),
        call.ending(),
        format!("{}/{}", call.alias, call.tool),
        one_line(&call.summary, 100),
    ]
}
