//! What policy asks about the file system. The caller's process finds the answers, because it has
//! the agent's user, folder and mounts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use crate::look::{Look, Seen, SessionFile};

/// Raised with each new kind of [`Query`], which an older caller could not read.
pub const FACTS_VERSION: u32 = 2;

/// Every path in it is absolute.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    /// The `.sayso.toml` files in this folder and above it.
    ProjectFiles(String),
    /// Whether this folder has only just changed.
    IsFresh(String),
    /// Where this path leads, with its symlinks and `..` followed.
    Resolve(String),
    /// The files below `folder` whose paths end in one of `paths`.
    Search {
        folder: String,
        paths: Vec<String>,
    },
    /// The git checkout that this folder is in.
    Checkout(String),
    Look(Look),
    /// What the call's session has had to do with this file. No caller is asked this.
    Session(String),
}

/// The answer to the [`Query`] of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    ProjectFiles(Vec<ProjectFile>),
    IsFresh(bool),
    /// `None` for the path as it is.
    Resolve(Option<String>),
    /// Empty if one of the paths is in the folder itself. `None` if nothing was found, or the search
    /// was cut short.
    Search(Option<Vec<String>>),
    /// Its top folder, and its repository.
    Checkout(Option<(String, String)>),
    /// `None` if the look failed, or took too long.
    Look(Option<Seen>),
    Session(SessionFile),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectFile {
    pub folder: String,
    /// Or why it cannot be read.
    pub text: Result<String, String>,
    /// It has only just changed, so it may be half written.
    pub is_fresh: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<(Query, Fact)>")]
pub struct Facts(pub BTreeMap<Query, Fact>);

impl Facts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Roughly how many bytes they hold.
    pub fn size(&self) -> usize {
        let size = |fact: &Fact| match fact {
            Fact::ProjectFiles(files) => {
                files.iter().flat_map(|it| &it.text).map(String::len).sum()
            }
            Fact::Search(found) => found.iter().flatten().map(String::len).sum(),
            Fact::Look(seen) => seen.as_ref().map_or(0, Seen::size),
            Fact::IsFresh(_) | Fact::Resolve(_) | Fact::Checkout(_) | Fact::Session(_) => 0,
        };
        self.0.iter().map(|(query, fact)| query.size() + size(fact)).sum()
    }
}

impl Query {
    /// The answer when nothing has been found out.
    pub fn unknown(&self) -> Fact {
        match self {
            Self::ProjectFiles(_) => Fact::ProjectFiles(Vec::new()),
            Self::IsFresh(_) => Fact::IsFresh(false),
            Self::Resolve(_) => Fact::Resolve(None),
            Self::Search { .. } => Fact::Search(None),
            Self::Checkout(_) => Fact::Checkout(None),
            Self::Look(_) => Fact::Look(None),
            Self::Session(_) => Fact::Session(Default::default()),
        }
    }

    /// Roughly how many bytes it is.
    pub fn size(&self) -> usize {
        match self {
            Self::ProjectFiles(path)
            | Self::IsFresh(path)
            | Self::Resolve(path)
            | Self::Checkout(path)
            | Self::Session(path) => path.len(),
            Self::Look(look) => look.size(),
            Self::Search { folder, paths } => paths.iter().chain([folder]).map(String::len).sum(),
        }
    }
}

impl From<Vec<(Query, Fact)>> for Facts {
    fn from(pairs: Vec<(Query, Fact)>) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(&self.0)
    }
}
