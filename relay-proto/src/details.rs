//! The part of a signed request that says who is asking, and what the call would do.

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::preview::{DIFF_LINES, shorten};
use crate::{Request, session};

/// How many bytes of a file's old lines a request carries.
const MAX_REMOVED: usize = 16 << 10;
const MAX_CHANGES: usize = 200;

/// These keys stand beside those of the [`crate::Request`], in the same signed bytes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// What would be lost, in sentences.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loses: Vec<String>,
    /// For a write over an existing file: where its content differs from that, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// What [`crate::Verdict::always`] adds to the host's config, if that is on offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The id of the agent's session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_name: Option<String>,
    /// The folder that the agent was started in, if the call's is below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The person's last prompt in that session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

impl Details {
    /// Who is asking, such as "fix-login · shop (main)". It is safe to print.
    pub fn asker(&self, request: &Request) -> Option<String> {
        let place = session::place(
            self.project.as_deref().or(request.cwd.as_deref()),
            self.branch.as_deref(),
        );
        let parts =
            Vec::from_iter(self.session_name.iter().chain(&place).map(|it| shorten(it, 100)));
        (!parts.is_empty()).then(|| parts.join(" · "))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// How many lines of the new content come before it.
    pub at: usize,
    pub added: usize,
    pub removed: Vec<String>,
    /// How many more lines are removed.
    pub left_out: usize,
}

impl Change {
    pub fn between(old: &str, new: &str) -> Vec<Self> {
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_terminator('\n')));
        let same = |(old, new): &(&&str, &&str)| old == new;
        let head = old.iter().zip(&new).take_while(same).count();
        let (old, new) = (&old[head..], &new[head..]);
        let tail = old.iter().rev().zip(new.iter().rev()).take_while(same).count();
        let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);

        let least = (old.len() + new.len() <= DIFF_LINES).then(|| {
            let steps = capture_diff_slices(Algorithm::Myers, old, new).into_iter();
            let steps = steps.filter(|step| step.tag() != DiffTag::Equal);
            Vec::from_iter(steps.map(|step| (step.old_range(), step.new_range())))
        });
        let ranges = least.filter(|ranges| ranges.len() <= MAX_CHANGES);
        let mut bytes = 0;
        let change = |(out, into): (std::ops::Range<usize>, std::ops::Range<usize>)| {
            let kept = old[out.clone()].iter().take_while(|line| {
                bytes += line.len() + 1;
                bytes <= MAX_REMOVED
            });
            let removed = Vec::from_iter(kept.map(|line| line.to_string()));
            let left_out = out.len() - removed.len();
            Self { at: head + into.start, added: into.len(), removed, left_out }
        };
        ranges.unwrap_or(vec![(0..old.len(), 0..new.len())]).into_iter().map(change).collect()
    }
}
