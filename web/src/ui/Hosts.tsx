import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Device } from "../device";
import type { HostView } from "../models";
import { permission } from "../platform/push";
import { Banner, Dialog, Prose } from "./parts";
import { sentence } from "./words";

export function Hosts({ device }: { device: Device }): VNode {
  return (
    <>
      {device.snapshot.hosts.map((host) => (
        <Host key={host.id} device={device} host={host} />
      ))}
      <a class="button" href="#add">
        Add a host
      </a>
    </>
  );
}

function Host({ device, host }: { device: Device; host: HostView }): VNode {
  const [asking, setAsking] = useState(false);
  const [problem, setProblem] = useState<string>();
  const [reset, setReset] = useState(false);
  const failed = (error: unknown): void => setProblem(sentence(error));
  const { connection } = host;
  const [label, tone] = stateOf(host);
  return (
    <section class="card stack">
      <div class="line">
        <h2>{host.name}</h2>
        <span class={`pill ${tone}`}>{label}</span>
      </div>
      {connection.state === "down" && (
        <Banner
          text={`${sentence(connection.cause)} sayso keeps trying, and \`sayso doctor\` on the host finds a fault there.`}
        />
      )}
      {connection.state === "revoked" && (
        <Banner text="The host revoked this browser. Run `sayso pair --web` there to pair again." />
      )}
      {problem && <Banner tone="bad" text={problem} />}
      {reset && <Banner tone="calm" text="Done. `sayso doctor --ping` on the host sends a test." />}
      <dl class="facts">
        <dt>Fingerprint</dt>
        <dd class="mono">{host.fingerprint}</dd>
        <dt>This browser</dt>
        <dd>
          Device <span class="mono">{host.device_id}</span>, with a passkey
        </dd>
        <dt>Its fingerprint</dt>
        <dd class="mono">{device.core.deviceFingerprint(host.id)}</dd>
      </dl>
      <div class="buttons">
        {connection.state === "down" && (
          <button onClick={() => device.change((core) => core.reconnect())}>Try now</button>
        )}
        {connection.state === "connected" && permission() === "granted" && (
          <button
            onClick={() => void device.resetNotifications(host).then(() => setReset(true), failed)}
          >
            Reset notifications
          </button>
        )}
        <button onClick={() => setAsking(true)}>Unpair…</button>
      </div>
      {asking && (
        <Dialog
          title={`Unpair from ${host.name}?`}
          action="Unpair"
          onSubmit={() => void device.unpair(host.id).catch(failed)}
          onClose={() => setAsking(false)}
        >
          <p>
            <Prose
              text={`This deletes the key and the history for this host. Also run \`sayso devices revoke ${host.device_id}\` there, or it will go on waiting for this browser. The passkey stays in your password manager until you delete it.`}
            />
          </p>
        </Dialog>
      )}
    </section>
  );
}

function stateOf({ connection }: HostView): [label: string, tone: string] {
  switch (connection.state) {
    case "connected":
      return [connection.route === "direct" ? "Connected" : "Relayed", "good"];
    case "connecting":
      return ["Connecting", ""];
    case "down":
      return ["Offline", "bad"];
    case "revoked":
      return ["Revoked", "bad"];
  }
}
