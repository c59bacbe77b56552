// One request, whole. The core says when it may be answered.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Confirm as Model } from "../../generated/sayso_web";
import type { Device } from "../device";
import type { Answer, ConfirmDetails, ConfirmStatus, Scope } from "../models";
import { AlwaysDialog, GrantDialog, ReasonDialog } from "./ConfirmDialogs";
import { Questions } from "./Questions";
import { Rows } from "./Rows";
import { Banner, Bar, Countdown, Icon, useListener, useRedraw } from "./parts";
import { useReading } from "./reading";
import { QUESTION, detailOf, endingOf, sentence } from "./words";

export function Confirm({ device, model }: { device: Device; model: Model }): VNode {
  const redraw = useRedraw();
  const details = useMemo(() => JSON.parse(model.details()) as ConfirmDetails, []);
  const asker = useMemo(() => model.asker(), []);
  const rule = useMemo(() => model.alwaysRule(), []);
  const formRows = useMemo(() => (details.questions.length > 0 ? model.questionRows() : 0), []);
  const status = JSON.parse(model.status(device.core)) as ConfirmStatus;
  const waiting = status.state === "waiting";
  const [answers, setAnswers] = useState<Answer[]>(() =>
    details.questions.map(() => ({ chosen: [], text: "" })),
  );
  const [dialog, setDialog] = useState<"reason" | "grant" | "always">();
  const [problem, setProblem] = useState<string>();
  const [signing, setSigning] = useState(false);
  const prompt = useRef<AbortController | undefined>(undefined);
  const readOn = useReading(model, redraw);

  const appeared = (): void => {
    model.appeared();
    redraw();
  };
  useLayoutEffect(appeared, []);
  useListener(document, ["visibilitychange"], appeared);
  useListener(window, ["focus"], appeared);
  useEffect(() => {
    // A timer takes no more than 2^31 ms, and until the screen appears the wait has no end.
    const pause = Math.min(status.settles_in_ms, 1000);
    const timer = pause > 0 ? setTimeout(redraw, pause) : undefined;
    return () => clearTimeout(timer);
  });
  // A prompt or a dialog must not outlive its request.
  useEffect(() => {
    setDialog(undefined);
    return () => prompt.current?.abort();
  }, [waiting]);

  const approve = (scope: Scope): void => {
    const { signal } = (prompt.current = new AbortController());
    setSigning(true);
    setProblem(undefined);
    device
      .approve(model, scope, answers, signal)
      .catch((error) => setProblem(signal.aborted ? undefined : sentence(error)))
      .finally(() => setSigning(false));
  };
  const deny = (reason: string): void => {
    try {
      setProblem(undefined);
      device.change((core) => model.deny(core, reason));
    } catch (error) {
      setProblem(sentence(error));
    }
  };

  const answered = answers.every(({ chosen, text }) => chosen.length > 0 || text.trim() !== "");
  const canApprove = status.can_approve && answered && !signing;
  const note = problem ?? (status.note && sentence(status.note));
  const unseen = status.unseen_rows;
  const rows = useMemo(() => <Rows model={model} start={formRows} end={details.row_count} />, []);
  return (
    <div class="page confirm">
      <Bar title={QUESTION[details.kind]} back="#inbox">
        {waiting && <Countdown endsAt={Date.now() + status.expires_in_ms} />}
      </Bar>
      <main class="stack">
        {asker && <p class="asker">{asker}</p>}
        <Facts details={details} />
        {formRows > 0 && (
          <div data-row={0} data-rows={formRows}>
            <Questions {...details} answers={answers} onChange={setAnswers} disabled={!waiting} />
          </div>
        )}
        {formRows < details.row_count && rows}
      </main>
      <footer class="stack">
        {waiting ? (
          <>
            {note && <Banner tone="bad" text={note} />}
            {!status.connected && (
              <Banner text="The host is not connected. Your answer is sent only if the link comes back soon." />
            )}
            {unseen > 0 && (
              <button class="read-on" onClick={() => readOn(status.first_unseen_row ?? 0)}>
                <Icon name="down" />
                {unseen.toLocaleString("en")} more {unseen === 1 ? "line" : "lines"} to read first
              </button>
            )}
            <div class="buttons">
              <button disabled={!status.can_deny} onClick={() => deny("")}>
                Deny
              </button>
              <button
                class={`primary ${details.destructive ? "bad" : ""}`}
                disabled={!canApprove}
                onClick={() => approve("once")}
              >
                Approve once
              </button>
            </div>
            <div class="buttons minor">
              <button disabled={!status.can_deny} onClick={() => setDialog("reason")}>
                Say why not…
              </button>
              {(details.exact_terms ?? details.session_terms) !== null && (
                <button disabled={!canApprove} onClick={() => setDialog("grant")}>
                  For this session…
                </button>
              )}
              {rule !== undefined && (
                <button disabled={!canApprove} onClick={() => setDialog("always")}>
                  Always allow here…
                </button>
              )}
            </div>
          </>
        ) : (
          <Result status={status} />
        )}
      </footer>
      {dialog === "reason" && (
        <ReasonDialog
          disabled={!status.can_deny}
          onDeny={deny}
          onClose={() => setDialog(undefined)}
        />
      )}
      {dialog === "always" && rule !== undefined && (
        <AlwaysDialog
          rule={rule}
          disabled={!canApprove}
          onApprove={() => approve("always")}
          onClose={() => setDialog(undefined)}
        />
      )}
      {dialog === "grant" && (
        <GrantDialog
          details={details}
          disabled={!canApprove}
          onApprove={approve}
          onClose={() => setDialog(undefined)}
        />
      )}
    </div>
  );
}

function Facts({ details }: { details: ConfirmDetails }): VNode {
  return (
    <>
      <div class={`reason ${details.destructive ? "bad" : ""}`}>
        <strong>
          {details.destructive && <Icon name="warning" />}
          {details.destructive ? "Destructive" : "Asked because"}
        </strong>
        <p>{details.reason}</p>
      </div>
      {details.warning && <Banner text={details.warning} />}
      <dl class="facts">
        <dt>Agent</dt>
        <dd>{details.agent}</dd>
        <dt>Tool</dt>
        <dd>{details.tool}</dd>
        <dt>Host</dt>
        <dd>{details.host_name}</dd>
        {details.project && <dt>Project</dt>}
        {details.project && <dd>{details.project}</dd>}
      </dl>
    </>
  );
}

/** It takes the focus from the button that has just gone. */
function Result({ status }: { status: ConfirmStatus }): VNode {
  const result = useRef<HTMLDivElement>(null);
  useEffect(() => result.current?.focus({ preventScroll: true }), []);
  const outcome = status.state === "expired" ? "expired" : status.outcome;
  const { title, icon, tone } = endingOf(outcome, status.state === "confirmed");
  const sending = status.state === "sending";
  return (
    <>
      <div ref={result} class="result" role="status" tabIndex={-1}>
        <strong class={`ending ${sending ? "quiet" : tone}`}>
          <Icon name={sending ? "history" : icon} />
          {sending ? "Sending…" : title}
        </strong>
        <p class="small">
          {sending
            ? "Waiting for the host to confirm."
            : detailOf(outcome, status.ran, status.note)}
        </p>
      </div>
      <a class="button" href="#inbox">
        Done
      </a>
    </>
  );
}
