//! A person's answer, the statement that a device signs for it, and how a request ended.

use serde::{Deserialize, Serialize};

use crate::{Digest, KeyError, KeyRole, Pin, PublicKey, Request, RequestId, Signature, Signer};

const DOMAIN: &[u8] = b"sayso verdict v1\0";
/// The `reason` of an approval that also writes the request's rule.
const ALWAYS: &str = "and write its rule";

/// An enum whose variants have one spelling in JSON, in config and in a signed statement.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use words;

words!(Decision {
    Allow = "allow",
    Deny = "deny",
});

words!(
    /// How far an approval reaches.
    #[derive(Default)]
    Scope {
        #[default]
        Once = "once",
        /// This exact call, for the rest of the agent's session.
        Exact = "exact",
        /// What [`crate::GrantTerms::session`] says, for the rest of the agent's session.
        Session = "session",
    }
);

words!(
    /// How a request ended.
    Outcome {
        Allowed = "allowed",
        Denied = "denied",
        Expired = "expired",
        Cancelled = "cancelled",
        /// In the agent's own dialog.
        AnsweredElsewhere = "answered_elsewhere",
    }
);

words!(
    /// A way to get a person's consent.
    Channel {
        Device = "device",
        /// `sayso approve` on the host, or the agent's own dialog.
        Local = "local",
        /// The MCP client's form.
        Elicitation = "elicitation",
        /// The MCP client's forced prompt, which sayso assumes and cannot observe.
        Client = "client",
    }
);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    #[serde(default)]
    pub scope: Scope,
    /// Why it is denied, for the agent to read. Empty when none was given.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// For each question in order, the chosen labels or a free text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Vec<String>>,
}

impl Verdict {
    pub fn allow(scope: Scope) -> Self {
        Self { decision: Decision::Allow, scope, reason: String::new(), answers: Vec::new() }
    }

    /// Approves the call, and has the host write [`crate::Details::rule`].
    pub fn always() -> Self {
        Self { reason: ALWAYS.into(), ..Self::allow(Scope::Once) }
    }

    pub fn is_always(&self) -> bool {
        self.decision == Decision::Allow && self.reason == ALWAYS
    }

    pub fn deny(reason: impl Into<String>) -> Self {
        Self {
            decision: Decision::Deny,
            scope: Scope::Once,
            reason: reason.into(),
            answers: Vec::new(),
        }
    }

    /// The weakest key that may sign this verdict on `request`.
    pub fn key_for(&self, request: &Request) -> KeyRole {
        match self.decision {
            Decision::Allow if request.needs_approval_key || self.is_always() => KeyRole::Approval,
            _ => KeyRole::Link,
        }
    }

    /// Why this verdict is no answer to `request`, if it is not.
    pub fn fits(&self, request: &Request) -> Result<(), String> {
        let answers = self.answers.iter().flatten();
        let size = self.reason.len()
            + self.answers.len()
            + answers.map(|answer| answer.len() + 1).sum::<usize>();
        if size > crate::limits::TEXT {
            let limit = crate::limits::TEXT >> 10;
            return Err(format!("the reason and answers are past the limit of {limit} KiB"));
        }
        if self.decision == Decision::Deny {
            return Ok(());
        }
        let offered = match self.scope {
            Scope::Once => true,
            Scope::Exact => request.grants.exact.is_some(),
            Scope::Session => request.grants.session.is_some(),
        };
        if !offered {
            return Err("this call can only be approved once".into());
        }
        let questions = request.questions();
        if questions.len() != self.answers.len() {
            let (asked, given) = (questions.len(), self.answers.len());
            return Err(format!(
                "the request has {asked} question(s), and {given} answer(s) were given"
            ));
        }
        for (number, (question, answer)) in (1..).zip(questions.iter().zip(&self.answers)) {
            if answer.is_empty() || answer.iter().any(|choice| choice.trim().is_empty()) {
                return Err(format!("question {number} has no answer"));
            }
            if answer.len() > 1 && !question.multi_select {
                return Err(format!("question {number} takes one answer"));
            }
        }
        Ok(())
    }

    /// The bytes to sign. Each field has its length in front, so no two verdicts share them.
    pub fn statement(&self, host: Pin, id: RequestId, digest: Digest) -> Vec<u8> {
        let mut out = DOMAIN.to_vec();
        field(&mut out, &host.0);
        field(&mut out, &id.0);
        field(&mut out, &digest.0);
        field(&mut out, self.decision.as_str().as_bytes());
        field(&mut out, self.scope.as_str().as_bytes());
        field(&mut out, self.reason.as_bytes());
        count(&mut out, self.answers.len());
        for answer in &self.answers {
            count(&mut out, answer.len());
            answer.iter().for_each(|choice| field(&mut out, choice.as_bytes()));
        }
        out
    }

    pub fn sign(
        self,
        host: Pin,
        id: RequestId,
        digest: Digest,
        key: KeyRole,
        signer: &dyn Signer,
    ) -> Result<SignedVerdict, KeyError> {
        let signature = signer.sign(&self.statement(host, id, digest))?;
        Ok(SignedVerdict { id, digest, verdict: self, key, signature })
    }
}

fn count(out: &mut Vec<u8>, count: usize) {
    out.extend((count as u64).to_be_bytes());
}

pub(crate) fn field(out: &mut Vec<u8>, bytes: &[u8]) {
    count(out, bytes.len());
    out.extend(bytes);
}

/// A verdict as a device sends it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedVerdict {
    pub id: RequestId,
    /// Of the request's exact transmitted bytes.
    pub digest: Digest,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Which of the device's keys signed.
    pub key: KeyRole,
    /// From a passkey, a whole [`crate::passkey::Assertion`].
    pub signature: Signature,
}

impl SignedVerdict {
    #[must_use]
    pub fn is_signed_by(&self, key: &PublicKey, host: Pin) -> bool {
        key.verifies(&self.verdict.statement(host, self.id, self.digest), &self.signature)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SoftwareKey;

    #[test]
    fn a_signature_covers_every_field() {
        let (key, host) = (SoftwareKey::generate().unwrap(), Pin([1; 32]));
        let answers = vec![vec!["a".into(), "b".into()]];
        let signed = Verdict { answers, ..Verdict::allow(Scope::Once) }
            .sign(host, RequestId([2; 3]), Digest([3; 32]), KeyRole::Link, &key)
            .unwrap();
        assert!(signed.is_signed_by(&key.public_key(), host));
        assert!(!signed.is_signed_by(&key.public_key(), Pin([9; 32])));

        let changes: [fn(&mut SignedVerdict); 7] = [
            |it| it.id = RequestId([9; 3]),
            |it| it.digest = Digest([9; 32]),
            |it| it.verdict.decision = Decision::Deny,
            |it| it.verdict.scope = Scope::Session,
            |it| it.verdict.reason = "x".into(),
            |it| it.verdict.answers = vec![vec!["ab".into()]],
            |it| it.verdict.answers = vec![vec!["a".into()], vec!["b".into()]],
        ];
        for change in changes {
            let mut changed = signed.clone();
            change(&mut changed);
            assert!(!changed.is_signed_by(&key.public_key(), host), "{changed:?}");
        }
    }
}
