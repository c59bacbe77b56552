//! Approvals that last for the rest of a session. They are never written to disk.

use std::collections::VecDeque;

use sayso_control::{Call, GrantId, GrantStatus};
use sayso_policy::{Evaluation, Grantable};
use sayso_proto::Digest;

use super::join::Consent;

/// Past this the oldest is dropped, and its call asks again.
const MAX_GRANTS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub id: GrantId,
    pub session: String,
    pub alias: String,
    pub tool: String,
    pub terms: String,
    keys: Vec<Digest>,
    is_protected: bool,
    pub(super) consent: Consent,
}

impl Grant {
    pub(crate) fn status(&self) -> GrantStatus {
        let Self { id, session, alias, tool, terms, consent, .. } = self.clone();
        GrantStatus { id, session, alias, tool, covers: terms, channel: consent.channel }
    }
}

#[derive(Debug, Default)]
pub(super) struct Grants {
    pub all: VecDeque<Grant>,
    last_id: GrantId,
}

impl Grants {
    pub fn add(&mut self, call: &Call, grantable: Grantable, consent: Consent) {
        let Some(session) = call.session.clone() else { return };
        if self.all.len() == MAX_GRANTS {
            self.all.pop_front();
        }
        self.last_id.0 += 1;
        let (alias, tool, Grantable { keys, terms }) =
            (call.alias.clone(), call.tool.clone(), grantable);
        let (id, is_protected) = (self.last_id, call.is_protected);
        self.all.push_back(Grant { id, session, alias, tool, terms, keys, is_protected, consent });
    }

    /// A grant that has a part in covering the call, if all of it is covered.
    pub fn covering(&self, call: &Call, evaluation: &Evaluation) -> Option<&Grant> {
        let granting = |key: &Digest| {
            self.all.iter().find(|grant| {
                Some(&grant.session) == call.session.as_ref()
                    && grant.is_protected == call.is_protected
                    && grant.keys.contains(key)
                    && grant.consent.satisfies(call, evaluation)
            })
        };
        [&evaluation.exact, &evaluation.family]
            .into_iter()
            .flatten()
            .find_map(|offer| offer.keys.iter().map(granting).collect::<Option<Vec<_>>>()?.pop())
    }
}
