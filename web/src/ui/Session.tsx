// One session: what it was asked, what it did and said, and the box for a reply.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Device } from "../device";
import type { ActivityView, SessionDetails, SessionLine } from "../models";
import { AGES_EVERY_MS, Status } from "./Sessions";
import { Banner, Bar, Empty, Prose, useInterval } from "./parts";
import { joined, sentence, when } from "./words";

const FIRST_CALLS = 3;

export function Session(props: { device: Device; host: string; session: string }): VNode {
  const { device, host, session } = props;
  const details = JSON.parse(device.core.sessionDetails(host, session)) as SessionDetails | null;
  const latest = details?.conversation.at(-1);
  useEffect(() => {
    device.change((core) => core.openSession(host, session));
    return () => device.change((core) => core.closeSession(host, session));
  }, []);
  useEffect(() => device.change((core) => core.markMessagesRead(host, session)));
  useEffect(() => {
    if (latest) scrollTo(0, document.body.scrollHeight);
  }, [latest?.id, Boolean(details?.activity)]);
  useInterval(() => device.redraw(), AGES_EVERY_MS);

  if (!details) {
    return (
      <div class="page">
        <Bar title="Session" back="#sessions" />
        <main>
          <Empty
            icon="sessions"
            title="Not listed"
            text="Its host is not connected yet, or no longer lists it."
          />
        </main>
      </div>
    );
  }
  const { line, task, last_message, conversation, activity } = details;
  return (
    <div class="page session">
      <Bar title={line.name} back="#sessions">
        <Status line={line} />
      </Bar>
      <main class="stack">
        <p class="small">{joined(line.agent, line.place, line.host_name)}</p>
        {task && <Quote title="Your last prompt" text={task} />}
        {activity && <Activity calls={activity} />}
        {last_message && <Quote title="Its last message" text={last_message} />}
        {latest && <h2 class="section">Conversation</h2>}
        <div class="stack" role="log">
          {conversation.map(({ id, text, delivery, status, unix_ms }) => (
            <div key={id} class={`bubble ${delivery ? `own ${delivery}` : ""}`}>
              <p class="written">{text}</p>
              <p class="small">{joined(status ?? "Agent", when(unix_ms))}</p>
            </div>
          ))}
        </div>
      </main>
      <Reply device={device} line={line} />
    </div>
  );
}

function Quote({ title, text }: { title: string; text: string }): VNode {
  return (
    <>
      <h2 class="section">{title}</h2>
      <p class="card written">{text}</p>
    </>
  );
}

function Activity({ calls }: { calls: ActivityView[] }): VNode {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? calls : calls.slice(0, FIRST_CALLS);
  return (
    <>
      <h2 class="section">Recent activity</h2>
      {calls.length === 0 ? (
        <p class="small">No call is on record.</p>
      ) : (
        <ul class="card stack">
          {shown.map(({ age, tool, summary, ending }) => (
            <li>
              <p class="summary">{summary}</p>
              <p class="small">{joined(tool, ending, age)}</p>
            </li>
          ))}
        </ul>
      )}
      {shown.length < calls.length && (
        <button onClick={() => setWhole(true)}>Show all {calls.length}</button>
      )}
    </>
  );
}

/** The text outlasts its box, which goes while the link is down. */
function Reply({ device, line }: { device: Device; line: SessionLine }): VNode {
  const [text, setText] = useState("");
  const [problem, setProblem] = useState<string>();
  const [signing, setSigning] = useState(false);
  const send = (event: Event): void => {
    event.preventDefault();
    setSigning(true);
    setProblem(undefined);
    device
      .reply(line, text)
      .then(
        () => setText(""),
        (error) => setProblem(sentence(error)),
      )
      .finally(() => setSigning(false));
  };
  return (
    <footer class="stack">
      {problem && <Banner tone="bad" text={problem} />}
      <p class="small">
        <Prose text={line.reply_note} />
      </p>
      {line.takes_replies && (
        <form class="compose" onSubmit={send}>
          <textarea
            aria-label="Message the agent"
            placeholder="Message the agent"
            rows={2}
            value={text}
            readOnly={signing}
            onInput={(event) => setText(event.currentTarget.value)}
          />
          <button class="primary" disabled={signing || text.trim() === ""}>
            Send
          </button>
        </form>
      )}
    </footer>
  );
}
