//! What a hook knows of its session, and how a command picks sessions out.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

/// The session that a call or a report comes from, in the hook's own word.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The agent. A call's alias can be an MCP server's.
    pub agent: String,
    /// The agent's own name for the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Its stop hook can hand the agent a next instruction.
    pub takes_instructions: bool,
    /// It may give a session a new id in the middle of a turn, and not say so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub changes_ids: bool,
    /// The daemon fills this in, from the hook's ancestors. It is never on a socket.
    #[serde(skip)]
    pub process: Option<AgentProcess>,
}

/// Enough to know a process again, as its id is used anew.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentProcess {
    pub pid: i32,
    /// In the system's own words.
    pub started: String,
}

/// What a call or a session is filed under: its project, unless it has left that.
pub fn folder<'a>(project: Option<&'a str>, cwd: Option<&'a str>) -> Option<&'a str> {
    project.filter(|project| cwd.is_none_or(|cwd| Path::new(cwd).starts_with(project))).or(cwd)
}

/// Narrows a pause or a listing. With neither field it covers everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// A whole id.
    pub session: Option<String>,
    /// An absolute path, which also covers the folders below it.
    pub project: Option<String>,
}

impl Filter {
    pub fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    pub fn covers(&self, session: Option<&str>, project: Option<&str>) -> bool {
        let project = project.map(Path::new).filter(|it| it.iter().all(|part| part != ".."));
        let holds = |folder: &String| project.is_some_and(|it| it.starts_with(folder));
        self.session.as_deref().is_none_or(|own| Some(own) == session)
            && self.project.as_ref().is_none_or(holds)
    }
}

/// The end of a sentence: nothing, or such as " in session a1".
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(session) = &self.session {
            write!(f, " in session {session}")?;
        }
        self.project.as_ref().map_or(Ok(()), |project| write!(f, " in {project}"))
    }
}

/// The first `limit` characters of `text`, with a mark if there were more.
pub fn cap(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
