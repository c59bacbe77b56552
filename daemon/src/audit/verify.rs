//! Checks the chain and the devices' signatures.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, bail, ensure};
use sayso_host::audit::MessageProof;
use sayso_proto::{Decision, DeviceId, Digest, Outcome, PublicKey, Sealed, Secret};
use sayso_proto::{passkey::RelyingParty, session::Instruction};
use serde::{Deserialize, Serialize};

use super::{Decider, DeviceKeys, Entry, Line, line, read};

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verified {
    pub lines: u64,
    pub signatures: u64,
    /// Of those, how many cannot be tied to their line's call, because that line is masked.
    pub untied: u64,
    /// The hash of the last line. Only a copy kept elsewhere shows that the end was not cut off.
    pub last_hash: Option<Digest>,
    pub notes: Vec<String>,
}

type Keys = HashMap<DeviceId, DeviceKeys>;

/// The error names the first bad line. The log's own pairing lines add to `keys`.
pub fn verify(folder: &Path, mut keys: Keys) -> anyhow::Result<Verified> {
    let mut verified = Verified::default();
    let mut lines = read::lines(folder)?.peekable();
    while let Some(line) = lines.next() {
        let line = line?;
        if line.torn && lines.peek().is_none() {
            verified.notes.push(format!("{} is incomplete, as after a crash", line.place()));
        } else {
            let pruned = verified.lines == 0 && line.file != crate::numbered::path(folder, 1);
            if pruned {
                verified.notes.push(format!("the files before {} are gone", line.file.display()));
            }
            check(&line, pruned, &mut keys, &mut verified).with_context(|| line.place())?;
        }
    }
    if let untied @ 1.. = verified.untied {
        let note = "of the signatures cannot be tied to a call, because a secret in it was masked";
        verified.notes.push(format!("{untied} {note}"));
    }
    Ok(verified)
}

fn check(
    line: &Line,
    pruned: bool,
    keys: &mut Keys,
    verified: &mut Verified,
) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Paired {
        link_key: PublicKey,
        approval_key: PublicKey,
        browser: Option<Browser>,
    }
    #[derive(Deserialize)]
    struct Browser {
        relying_party: RelyingParty,
    }

    let entry = line.entry()?;
    let text = std::str::from_utf8(&line.bytes).context("it is damaged")?;
    let links: line::Links = serde_json::from_str(text).context("it is damaged")?;
    let whole = text.ends_with(&format!("{}\"}}", links.hash));
    ensure!(
        whole && line::hash_of(text) == Some(links.hash),
        "it was changed: its hash does not match"
    );
    ensure!(
        pruned || links.prev == verified.last_hash,
        "it does not follow the line before: one was removed, added or moved"
    );

    if entry.is_event()
        && entry.tool == "device_paired"
        && let Ok(Paired { link_key, approval_key, browser }) =
            serde_json::from_str(entry.args.get())
    {
        let party = browser.map(|it| it.relying_party);
        // A device pairs once, so a later line cannot give it other keys.
        let paired = DeviceKeys { link: link_key, approval: approval_key, party };
        keys.entry(link_key.pin().device_id()).or_insert(paired);
    }
    if entry.is_event() && entry.tool == "message" {
        if let Some(proof) = &entry.message_signature {
            verified.untied += u64::from(!check_message(&entry, proof, keys)?);
            verified.signatures += 1;
        }
    } else if entry.channel == Decider::Device || entry.signature.is_some() {
        verified.untied += u64::from(!check_signature(&entry, keys)?);
        verified.signatures += 1;
    }
    (verified.lines, verified.last_hash) = (verified.lines + 1, Some(links.hash));
    Ok(())
}

/// Whether the signature is also shown to be for this line's call.
fn check_signature(entry: &Entry, keys: &Keys) -> anyhow::Result<bool> {
    let (Some(proof), Some(device)) = (&entry.signature, entry.device) else {
        bail!("it names a device's decision, and has no signature");
    };
    let signed = &proof.verdict;
    let Some(keys) = keys.get(&device).filter(|it| it.of(signed.key) == proof.public_key) else {
        bail!("it is signed by a key that was never paired as device {device}");
    };
    if !proof.masked
        && let Err(why) = keys.verify(signed, proof.host)
    {
        bail!("its signature is not valid: {why}");
    }
    ensure!(!keys.lacks_passkey(signed), "it is a browser's approval without its passkey");

    let allowed = signed.verdict.decision == Decision::Allow;
    let agrees = (signed.id, signed.verdict.scope) == (entry.id, entry.scope)
        && allowed == (entry.outcome == Outcome::Allowed);
    ensure!(agrees, "its signature is for another decision");
    match &proof.request_head {
        Some(head) => {
            let sealed = Sealed::from_head(head, &entry.args).context("its request is damaged")?;
            let request = sealed.open().context("its request is damaged")?;
            let same = (&request.alias, &request.tool, &request.cwd)
                == (&entry.alias, &entry.tool, &entry.cwd);
            ensure!(same && sealed.digest() == signed.digest, "its signature is for another call");
        }
        None => ensure!(entry.masked, "it lacks the request that was signed"),
    }
    Ok(proof.request_head.is_some() && !proof.masked)
}

/// As [`check_signature`], for a message to a session.
fn check_message(entry: &Entry, proof: &MessageProof, keys: &Keys) -> anyhow::Result<bool> {
    #[derive(Deserialize)]
    struct Message {
        id: Secret,
        text: String,
    }
    let keys = entry.device.and_then(|device| keys.get(&device));
    let keys = keys.context("it is signed by a device that was never paired")?;
    if entry.masked {
        return Ok(false);
    }
    let Message { id, text } =
        serde_json::from_str(entry.args.get()).context("its message is damaged")?;
    let session = entry.session.clone().unwrap_or_default();
    let statement = Instruction { id, nonce: proof.nonce, session, text }.statement(proof.host);
    if let Err(why) = keys.verify_approval(&statement, &proof.signature) {
        bail!("its signature is not valid: {why}");
    }
    Ok(true)
}
