import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Device } from "../device";
import { keepUpToDate } from "../platform/install";
import { AddHost } from "./AddHost";
import { History } from "./History";
import { Hosts } from "./Hosts";
import { Inbox } from "./Inbox";
import { Pair } from "./Pair";
import { Request } from "./Request";
import { Session } from "./Session";
import { Sessions } from "./Sessions";
import { Bar, Icon, useListener, useRedraw } from "./parts";
import { TABS, currentRoute, type Tab } from "./route";

const SCREENS = {
  inbox: { title: "Inbox", Screen: Inbox },
  sessions: { title: "Sessions", Screen: Sessions },
  history: { title: "History", Screen: History },
  hosts: { title: "Hosts", Screen: Hosts },
};

export function App({ device }: { device: Device }): VNode {
  const [redraw, [updated, setUpdated]] = [useRedraw(), useState(false)];
  const [route, { hosts, cards }] = [currentRoute(), device.snapshot];
  useListener(window, ["hashchange", "online", "offline"], redraw);
  useLayoutEffect(() => {
    device.onChange = redraw;
    history.scrollRestoration = "manual";
    keepUpToDate(() => setUpdated(true));
  }, []);
  useLayoutEffect(() => scrollTo(0, 0), [location.hash]);
  useEffect(() => {
    document.title = cards.length > 0 ? `(${cards.length}) sayso` : "sayso";
    // A newer build starts where nothing is being read, typed or sent.
    const idle = route.screen in SCREENS && cards.every((card) => card.state === "waiting");
    if (updated && idle && hosts.length > 0) location.reload();
  });

  const key = location.hash;
  if (route.screen === "pair") return <Pair key={key} device={device} link={route.link} />;
  if (route.screen === "add" || hosts.length === 0) return <AddHost device={device} />;
  if (route.screen === "request") return <Request key={key} device={device} {...route} />;
  if (route.screen === "session") return <Session key={key} device={device} {...route} />;
  return <Home device={device} tab={route.screen} />;
}

function Home({ device, tab }: { device: Device; tab: Tab }): VNode {
  const { cards, notices, sessions } = device.snapshot;
  const unread = sessions.reduce((sum, it) => sum + it.unread, 0);
  const counts: Partial<Record<Tab, number>> = {
    inbox: cards.length,
    sessions: unread + notices.filter((notice) => notice.unread).length,
  };
  const { title, Screen } = SCREENS[tab];
  return (
    <div class="home">
      <Bar key={tab} title={title} />
      <nav aria-label="Screens">
        {TABS.map((name) => (
          <a key={name} href={`#${name}`} aria-current={name === tab ? "page" : undefined}>
            <Icon name={name} />
            {SCREENS[name].title}
            {Boolean(counts[name]) && <span class="count"> {counts[name]}</span>}
          </a>
        ))}
      </nav>
      <main class="stack">
        <Screen device={device} />
      </main>
      <p class="unseen" role="status">
        {cards.length > 0 && `Requests waiting: ${cards.length}`}
      </p>
    </div>
  );
}
