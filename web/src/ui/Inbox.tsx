import type { VNode } from "preact";
import { isOffline, type Device } from "../device";
import type { InboxLine } from "../models";
import { permission } from "../platform/push";
import { Windowed } from "./Windowed";
import { Banner, Countdown, Empty } from "./parts";
import { requestLink } from "./route";
import { joined, sentence } from "./words";

export function Inbox({ device }: { device: Device }): VNode {
  const { cards, synced, hosts } = device.snapshot;
  const draw = (start: number, end: number): VNode[] =>
    cards
      .slice(start, end)
      .map((card) => <Card key={card.key.digest} card={card} since={device.snapshotAt} />);
  const complete = synced && hosts.every((host) => host.connection.state === "connected");
  return (
    <>
      <Problems device={device} />
      {cards.length > 0 ? (
        <div class="cards">
          <Windowed end={cards.length} height={122} draw={draw} />
        </div>
      ) : complete ? (
        <Empty
          icon="allowed"
          title="Nothing is waiting"
          text="When an agent needs your approval, the request appears here."
        />
      ) : (
        <Empty
          icon="hosts"
          title="Not every host is connected"
          text="A request may be waiting that this browser cannot see yet."
        />
      )}
      <Notifications device={device} />
    </>
  );
}

function Card({ card, since }: { card: InboxLine; since: number }): VNode {
  return (
    <a class="card" href={requestLink(card.key)}>
      <div class="line">
        <strong>{joined(card.agent, card.tool)}</strong>
        {card.destructive && <span class="pill bad">Destructive</span>}
        {card.state === "sending" ? (
          <span class="pill">Sending…</span>
        ) : (
          <Countdown endsAt={since + card.expires_in_ms} />
        )}
      </div>
      <p class="summary">{card.summary}</p>
      <p class="small">{joined(card.asker, card.host_name)}</p>
      {card.note && <p class="small caution">{sentence(card.note)}</p>}
    </a>
  );
}

function Problems({ device }: { device: Device }): VNode {
  const { hosts, storage_problem } = device.snapshot;
  const offline = isOffline() && hosts.some(({ connection }) => connection.state === "down");
  const named = offline ? ["revoked"] : ["down", "revoked"];
  const down = hosts.filter(({ connection }) => named.includes(connection.state));
  return (
    <>
      {offline && <Banner text="You are offline. Requests will appear when the network is back." />}
      {down.map(({ id, name, connection }) => (
        <Banner
          key={id}
          text={
            connection.state === "revoked"
              ? `${name} has revoked this browser.`
              : `${name} is not connected. Its requests cannot reach you.`
          }
        >
          <a href="#hosts">See why</a>
        </Banner>
      ))}
      {storage_problem !== null && (
        <Banner text="This browser cannot save its history. Free some space, or allow site data for this page." />
      )}
    </>
  );
}

function Notifications({ device }: { device: Device }): VNode | null {
  const missed = "so you will miss requests while this page is not on screen.";
  const turnOn = (label: string): VNode => (
    <button onClick={() => void device.turnOnNotifications()}>{label}</button>
  );
  switch (permission()) {
    case "default":
      return (
        <Banner tone="calm" text="Hear of a request while this page is not on screen.">
          {turnOn("Turn on notifications")}
        </Banner>
      );
    case "denied":
      return (
        <Banner
          text={`Notifications are blocked, ${missed} Allow them in the browser’s settings for this site.`}
        />
      );
    case "unsupported":
      return (
        <Banner
          text={`This browser has no notifications, ${missed} \`sayso setup push\` on the host sends them through ntfy.`}
        />
      );
    case "granted":
      return device.pushProblem === undefined ? null : (
        <Banner
          text={`The browser could not set up notifications (${device.pushProblem}), ${missed}`}
        >
          {turnOn("Try again")}
        </Banner>
      );
  }
}
