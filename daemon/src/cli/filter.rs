//! The flags that narrow a listing to a time, a session or a project, and its common columns.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::{Timestamp, tz::TimeZone};
use sayso_control::admin::Request;
use sayso_control::time::timestamp;
use sayso_host::StoredSessions;
use sayso_proto::session::label;

use super::Usage;
use crate::activity::{self, Record};
use crate::config::{Home, files, files::Stored};
use crate::control::Client;

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only this far back, such as 8h or 2d
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    since: Option<Duration>,
    /// Only this session: its name, its id or the start of that
    #[arg(long, value_name = "S", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Only this folder, and those below it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
}

pub struct Filter {
    pub start: Option<SystemTime>,
    first_time: String,
    /// As typed, with the ids of the sessions that have it as their name.
    session: Option<(String, HashSet<String>)>,
    /// As typed, and where that leads.
    project: Option<[PathBuf; 2]>,
}

impl FilterArgs {
    pub fn resolve(self, home: &Home) -> anyhow::Result<Filter> {
        let start =
            self.since.map(|span| SystemTime::now().checked_sub(span).unwrap_or(UNIX_EPOCH));
        let start = start.map(|start| start.max(UNIX_EPOCH));
        let session = self.session.map(|typed| {
            flush(home);
            let stored =
                StoredSessions::load(&home.sessions_file()).ok().flatten().unwrap_or_default();
            let named = stored.sessions.iter().filter(|it| it.name() == typed);
            let ids = named.map(|it| it.id.clone()).collect();
            (typed, ids)
        });
        let project = self.project.as_deref().map(std::path::absolute).transpose();
        let project = project.map_err(|error| Usage(format!("--project: {error}")))?;
        let project = project.map(|path| [files::resolve(&path), path]);
        Ok(Filter { start, first_time: start.map(timestamp).unwrap_or_default(), session, project })
    }
}

impl Filter {
    pub fn is_everything(&self) -> bool {
        self.start.is_none() && self.session.is_none() && self.project.is_none()
    }

    pub fn has_time(&self, time: &str) -> bool {
        *time >= *self.first_time
    }

    /// Adds the sessions that have had the name, for a log whose lines have none.
    pub fn with_past_names(mut self, home: &Home) -> Self {
        if let Some((typed, ids)) = &mut self.session {
            let has_name = |it: &Record| it.session_name.as_ref() == Some(typed);
            let calls = activity::since(&home.activity_dir(), UNIX_EPOCH, has_name);
            ids.extend(calls.into_iter().flatten().filter_map(|(_, call)| call.session));
        }
        self
    }

    pub fn has_session(&self, id: Option<&str>, agent: &str, name: Option<&str>) -> bool {
        let Some((typed, named)) = &self.session else { return true };
        id.is_some_and(|id| {
            id.starts_with(typed)
                || named.contains(id)
                || name == Some(typed)
                || label(agent, id) == *typed
        })
    }

    pub fn has_folder(&self, cwd: Option<&str>) -> bool {
        let Some(spellings) = &self.project else { return true };
        cwd.is_some_and(|cwd| spellings.iter().any(|project| Path::new(cwd).starts_with(project)))
    }
}

/// Has a daemon write what it knows. One of an older release has nothing to write.
pub fn flush(home: &Home) {
    if let Some(mut client) = Client::if_running(home) {
        let _ = client.request(&Request::FlushActivity);
    }
}

/// A log's time, by this machine's clock.
pub fn local_time(time: &str) -> String {
    let local =
        |time: Timestamp| TimeZone::system().to_datetime(time).strftime("%F %T").to_string();
    time.parse().map_or(time.into(), local)
}
