import type { VNode } from "preact";
import type { Device } from "../device";
import type { HistoryLine } from "../models";
import { Empty, Icon } from "./parts";
import { detailOf, endingOf, joined, when } from "./words";

export function History({ device }: { device: Device }): VNode {
  const { history } = device.snapshot;
  if (history.length === 0) {
    const text = "Requests that have ended are listed here. The full record is on the host.";
    return <Empty icon="history" title="No history yet" text={text} />;
  }
  return (
    <ul class="stack">
      {history.map((entry) => (
        <li>
          <Entry entry={entry} />
        </li>
      ))}
    </ul>
  );
}

export function Entry({ entry }: { entry: HistoryLine }): VNode {
  const { title, icon, tone } = endingOf(entry.outcome, entry.decided_here);
  return (
    <div class="card">
      <div class="line">
        <strong class={`ending ${tone}`}>
          <Icon name={icon} />
          {title}
        </strong>
        <span class="small">{when(entry.unix_ms)}</span>
      </div>
      <p class="summary">{entry.summary}</p>
      {entry.asker && <p class="small">{entry.asker}</p>}
      <p class="small">{joined(entry.agent, entry.tool, entry.host_name)}</p>
      <p class="small">{detailOf(entry.outcome, entry.ran, entry.detail)}</p>
    </div>
  );
}
