//! `sayso pending`, and finding a request by what a person typed.

use std::process::ExitCode;

use anyhow::{anyhow, bail};
use sayso_control::Card;
use sayso_control::admin;
use sayso_proto::preview::{Preview, visible, visible_lines};
use sayso_proto::{Channel, GrantTerms, Request, RequestId, Verdict};
use serde::Serialize;

use super::source::{NOT_RUNNING, Source};
use super::{Usage, output};
use crate::config::Home;
use crate::control::Client;

/// List the calls that wait for an answer, and whether a device has received each
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sayso pending\n  sayso pending a4f2c0\n  sayso pending --json"
)]
pub struct Args {
    /// Show this call in full: its id, or the start of it
    id: Option<String>,
    /// Print a JSON array, with each call's whole arguments
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: RequestId,
    alias: &'a str,
    tool: &'a str,
    args: &'a sayso_proto::Args,
    /// Seconds since it was asked.
    age: u64,
    /// Seconds until it expires.
    expiry: u64,
    received: bool,
    reason: &'a str,
    destructive: bool,
    consent: &'a [Channel],
    cwd: Option<&'a str>,
    grants: &'a GrantTerms,
    loses: &'a [String],
    /// What `approve --always` would write.
    rule: Option<&'a str>,
    session: Option<&'a str>,
    session_name: Option<&'a str>,
    branch: Option<&'a str>,
    task: Option<&'a str>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut cards = match Source::find(&Home::from_env()?)? {
        Source::Daemon(mut client) => client.pending()?,
        Source::Files(_) => {
            // A caller may be waiting for the next daemon.
            eprintln!("{NOT_RUNNING}");
            Vec::new()
        }
    };
    if let Some(typed) = &args.id {
        let card = only_match(typed, cards, |card| card.request.id.to_string())?;
        cards = vec![card.ok_or_else(|| unknown(typed))?];
    }
    if args.json {
        output::json(&cards.iter().map(Entry::of).collect::<Vec<_>>())?;
    } else if args.id.is_some() {
        show(&cards[0])?;
    } else {
        let head = ["ID", "TOOL", "AGE", "EXPIRES", "CONSENT", "RECEIVED", "FROM", "CALL"];
        output::table(head, cards.iter().map(row), "Nothing is waiting.")?;
        if let Some(card) = cards.first() {
            output::line(format_args!(
                "`sayso pending {}` shows a call in full.",
                card.request.id
            ))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show(Card { request, details, expires_in_ms, .. }: &Card) -> anyhow::Result<()> {
    let (id, left) = (request.id, output::span(*expires_in_ms));
    let from = details.asker(request).map(|asker| format!(" from {asker}")).unwrap_or_default();
    output::line(format_args!(
        "Request {id}{from}, {left} left: {}",
        Preview::with_details(request, details)
    ))?;
    for (flag, terms) in [("exact", &request.grants.exact), ("session", &request.grants.session)] {
        if let Some(terms) = terms {
            output::line(format_args!("`sayso approve {id} --{flag}` grants {}.", visible(terms)))?;
        }
    }
    if let Some(rule) = &details.rule {
        let rule = visible_lines(rule.trim_end()).replace('\n', "\n│ ");
        output::line(format_args!("`sayso approve {id} --always` adds to the config:\n│ {rule}"))?;
    }
    Ok(())
}

fn unknown(typed: &str) -> anyhow::Error {
    anyhow!("no waiting request has the id {typed:?}: see `sayso pending`")
}

impl<'a> Entry<'a> {
    fn of(card: &'a Card) -> Self {
        let request = &card.request;
        Self {
            id: request.id,
            alias: &request.alias,
            tool: &request.tool,
            args: &request.args,
            age: card.age_ms / 1000,
            expiry: card.expires_in_ms.div_ceil(1000),
            received: card.received,
            reason: &request.reason,
            destructive: request.destructive,
            consent: &card.consent,
            cwd: request.cwd.as_deref(),
            grants: &request.grants,
            loses: &card.details.loses,
            rule: card.details.rule.as_deref(),
            session: card.details.session.as_deref(),
            session_name: card.details.session_name.as_deref(),
            branch: card.details.branch.as_deref(),
            task: card.details.task.as_deref(),
        }
    }
}

fn row(
    Card { request, details, age_ms, expires_in_ms, consent, received, .. }: &Card,
) -> [String; 8] {
    let received = match (consent.contains(&Channel::Device), received) {
        (false, _) => "-",
        (true, false) => "no",
        (true, true) => "yes",
    };
    [
        request.id.to_string(),
        format!("{}/{}", request.alias, request.tool),
        output::span(*age_ms),
        output::span(*expires_in_ms),
        consent.iter().map(|channel| channel.as_str()).collect::<Vec<_>>().join(","),
        received.into(),
        details.asker(request).unwrap_or("-".into()),
        request.summary(),
    ]
}

/// Answers the request whose id starts with `typed`. `verdict` gets none if it no longer waits.
pub fn answer(
    typed: &str,
    verdict: impl FnOnce(Option<&Request>) -> Verdict,
) -> anyhow::Result<ExitCode> {
    let mut client = Client::connect(&Home::from_env()?)?;
    let card = only_match(typed, client.pending()?, |card| card.request.id.to_string())?;
    // Given a whole id, the daemon can say how that request ended.
    let id = card.as_ref().map(|card| card.request.id).or(typed.trim().parse().ok());
    let id = id.ok_or_else(|| unknown(typed))?;
    let verdict = verdict(card.as_ref().map(|card| &card.request));
    let done =
        client.run(&admin::Request::Answer { id, digest: card.map(|it| it.digest), verdict })?;
    output::line(visible_lines(&done))?;
    Ok(ExitCode::SUCCESS)
}

/// The item whose id starts with `typed`. Several are an error.
pub fn only_match<T>(
    typed: &str,
    items: impl IntoIterator<Item = T>,
    id: impl Fn(&T) -> String,
) -> anyhow::Result<Option<T>> {
    let start = typed.trim().to_lowercase();
    // An unset variable in a script must not pick whatever happens to be there.
    if start.is_empty() {
        bail!(Usage("the id is empty".into()));
    }
    let mut matches = items.into_iter().filter(|item| id(item).starts_with(&start));
    match (matches.next(), matches.next()) {
        (Some(first), Some(second)) => {
            let (first, second) = (id(&first), id(&second));
            bail!(Usage(format!("both {first} and {second} start with {start}: type more of it")))
        }
        (only, _) => Ok(only),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_unique_start_of_an_id_picks_it() {
        let pick = |typed| {
            only_match(typed, ["a4f2c0", "a4e111"], ToString::to_string)
                .map_err(|it| it.to_string())
        };
        assert_eq!(pick(" A4F"), Ok(Some("a4f2c0")));
        assert_eq!(pick("f2c0"), Ok(None));
        assert_eq!(pick("a4"), Err("both a4f2c0 and a4e111 start with a4: type more of it".into()));
        assert_eq!(pick(""), Err("the id is empty".into()));
    }
}
