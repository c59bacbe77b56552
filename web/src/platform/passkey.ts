// The passkey, which is this browser's approval key. There is no other.

import type { Bytes } from "./storage";

const ES256 = -7;
const WAY_OUT = "Use a current Chrome, Safari or Firefox with a screen lock, or the sayso app.";

/** Why no passkey can be made here, if that is known before trying. */
export function noPasskeys(): string | undefined {
  return "PublicKeyCredential" in window
    ? undefined
    : `This browser has no passkeys, and sayso approves with nothing else. If another app opened this page, open it in the browser itself. ${WAY_OUT}`;
}

export async function createPasskey(
  alias: string,
  hostName: string,
): Promise<{ id: ArrayBuffer; publicKey: Bytes }> {
  const name = `sayso on ${hostName}`;
  const publicKey: PublicKeyCredentialCreationOptions = {
    rp: { id: location.hostname, name: "sayso" },
    user: { id: new TextEncoder().encode(alias), name, displayName: name },
    // The pairing secret proves who may pair, so nobody checks this.
    challenge: crypto.getRandomValues(new Uint8Array(32)),
    pubKeyCredParams: [{ type: "public-key", alg: ES256 }],
    authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
  };
  const made = await ask(
    navigator.credentials.create({ publicKey }),
    `No passkey was made, so nothing was paired. If you did not cancel, this device may have no screen lock or no passkeys. ${WAY_OUT}`,
  );
  const key = (made.response as AuthenticatorAttestationResponse).getPublicKey();
  if (!key) throw new Error(`This browser does not give the passkey's public key. ${WAY_OUT}`);
  return { id: made.rawId, publicKey: new Uint8Array(key) };
}

export async function signWithPasskey(
  id: ArrayBuffer,
  challenge: Bytes,
  signal?: AbortSignal,
): Promise<AuthenticatorAssertionResponse> {
  const publicKey: PublicKeyCredentialRequestOptions = {
    rpId: location.hostname,
    challenge,
    allowCredentials: [{ type: "public-key", id }],
    userVerification: "required",
  };
  const signed = await ask(
    navigator.credentials.get({ publicKey, signal }),
    "The passkey was not used, so nothing was sent. If it has been deleted, revoke this browser on the host and pair again.",
  );
  return signed.response as AuthenticatorAssertionResponse;
}

/** A browser reports a cancelled prompt and a missing passkey alike, so `failure` covers both. */
async function ask(
  prompt: Promise<Credential | null>,
  failure: string,
): Promise<PublicKeyCredential> {
  const credential = await prompt.catch((cause: unknown) => {
    throw new Error(failure, { cause });
  });
  if (!credential) throw new Error(failure);
  return credential as PublicKeyCredential;
}
