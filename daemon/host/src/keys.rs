//! How a device's verdict is checked: when it comes, and again when the log is verified.

use sayso_proto::passkey::RelyingParty;
use sayso_proto::{Decision, KeyRole, Pin, PublicKey, Signature, SignedVerdict};

/// What a device was paired with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceKeys {
    pub link: PublicKey,
    pub approval: PublicKey,
    /// For a browser, whose approval key is a passkey of this page.
    pub party: Option<RelyingParty>,
}

impl DeviceKeys {
    pub fn of(&self, role: KeyRole) -> PublicKey {
        match role {
            KeyRole::Link => self.link,
            KeyRole::Approval => self.approval,
        }
    }

    /// Checks that the key which the verdict names has signed it for `host`, or says why not.
    pub fn verify(&self, signed: &SignedVerdict, host: Pin) -> Result<(), String> {
        match signed.key {
            KeyRole::Approval if self.party.is_some() => {
                let statement = signed.verdict.statement(host, signed.id, signed.digest);
                self.verify_approval(&statement, &signed.signature)
            }
            role if signed.is_signed_by(&self.of(role), host) => Ok(()),
            _ => Err("the signature is not this device's, for this host and verdict".into()),
        }
    }

    pub fn verify_approval(&self, statement: &[u8], signature: &Signature) -> Result<(), String> {
        match &self.party {
            Some(party) => {
                party.verify(&self.approval, statement, signature).map_err(|it| it.to_string())
            }
            None if self.approval.verifies(statement, signature) => Ok(()),
            None => Err("it is not signed with this device's approval key, for this host".into()),
        }
    }

    /// A page's script can use its link key with nobody there, so that key approves nothing.
    pub fn lacks_passkey(&self, signed: &SignedVerdict) -> bool {
        self.party.is_some()
            && signed.verdict.decision == Decision::Allow
            && signed.key != KeyRole::Approval
    }
}
