import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Device } from "../device";
import type { AwayView, NoticeView, SessionLine } from "../models";
import { Banner, Empty, useInterval } from "./parts";
import { sessionLink } from "./route";
import { joined, sentence, when } from "./words";

/** A session's age passes without a change in the core. */
export const AGES_EVERY_MS = 3000;

export function Sessions({ device }: { device: Device }): VNode {
  const { sessions, notices, away, hosts } = device.snapshot;
  const heading = useRef<HTMLHeadingElement>(null);
  // A notice counts as read at once, and keeps its mark until the person leaves.
  const [fresh] = useState(() => new Set<string>());
  for (const notice of notices) if (notice.unread) fresh.add(notice.id);
  useEffect(() => device.change((core) => core.markNoticesRead()));
  useInterval(() => device.redraw(), AGES_EVERY_MS);

  const namesHost = hosts.length > 1;
  return (
    <>
      {away.map((view) => (
        <Away key={view.host} device={device} view={view} namesHost={namesHost} />
      ))}
      {fresh.size > 0 && sessions.length > 2 && (
        <Banner tone="calm" text={`New notices: ${fresh.size}`}>
          <button onClick={() => heading.current?.scrollIntoView()}>Show</button>
        </Banner>
      )}
      {sessions.map((line) => (
        <Line key={sessionLink(line)} line={line} namesHost={namesHost} />
      ))}
      {sessions.length === 0 && (
        <Empty
          icon="sessions"
          title="No sessions"
          text="An agent that `sayso setup` has hooked appears here once it starts."
        />
      )}
      {notices.length > 0 && (
        <h2 class="section" ref={heading}>
          Notices
        </h2>
      )}
      {notices.map((notice) => (
        <Notice key={notice.id} notice={notice} isNew={fresh.has(notice.id)} />
      ))}
    </>
  );
}

function Away(props: { device: Device; view: AwayView; namesHost: boolean }): VNode {
  const { host, host_name, away, can_change } = props.view;
  const [problem, setProblem] = useState<string>();
  const toggle = (): void => {
    try {
      setProblem(undefined);
      props.device.change((core) => core.setAway(host, !away));
    } catch (error) {
      setProblem(sentence(error));
    }
  };
  return (
    <div class="card">
      {/* A button that is disabled would lose the focus at each change. */}
      <button
        class="switch"
        role="switch"
        aria-checked={away}
        aria-disabled={!can_change}
        onClick={toggle}
      >
        {props.namesHost ? `Away from ${host_name}` : "Away"}
      </button>
      <p class="small">While on, requests ring at once, and you hear when a session finishes.</p>
      {problem && !can_change && <Banner tone="bad" text={problem} />}
    </div>
  );
}

function Line({ line, namesHost }: { line: SessionLine; namesHost: boolean }): VNode {
  return (
    <a class="card" href={sessionLink(line)}>
      <div class="line">
        <strong>{line.name}</strong>
        {line.unread > 0 && <span class="pill good">{line.unread} new</span>}
        <Status line={line} />
      </div>
      {line.headline && <p class="clipped">{line.headline}</p>}
      <p class="small">{joined(line.agent, line.place, namesHost ? line.host_name : null)}</p>
    </a>
  );
}

export function Status({ line }: { line: SessionLine }): VNode {
  return <span class={`pill ${line.state ?? ""}`}>{line.status}</span>;
}

function Notice({ notice, isNew }: { notice: NoticeView; isNew: boolean }): VNode {
  return (
    <article class="card">
      <div class="line">
        <h3>{notice.title}</h3>
        {isNew && <span class="pill good">New</span>}
      </div>
      <p class="written">{notice.body}</p>
      {notice.screen && <pre>{notice.screen}</pre>}
      <p class="small">{joined(notice.host_name, when(notice.unix_ms))}</p>
    </article>
  );
}
