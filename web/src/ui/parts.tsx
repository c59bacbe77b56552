// What several screens are made of.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { timeLeft } from "./words";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const ICONS = {
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  history: `${RING}M12 7v5l3 2`,
  sessions: "M4 5h16v11H9l-5 4z",
  hosts: "M5 5h14v10H5zM2 19h20",
  allowed: `${RING}M8 12.5l3 3 5-6`,
  denied: `${RING}M9 9l6 6M15 9l-6 6`,
  withdrawn: `${RING}M8 12h8`,
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  back: "M15 5l-7 7 7 7",
  down: "M12 5v14M6 13l6 6 6-6",
  scan: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M7 12h10",
  key: "M8 9a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM11 10l8-6M16 6.3l2.5 3",
};

export type IconName = keyof typeof ICONS;

export interface Children {
  children?: ComponentChildren;
}

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

/** A screen's title. It takes the focus, so that a screen reader says where the person is. */
export function Title({ children }: Children): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {children}
    </h1>
  );
}

export function Bar({ title, back, children }: { title: string; back?: string } & Children): VNode {
  return (
    <header class="bar">
      {back && (
        <a class="back" href={back} aria-label="Back">
          <Icon name="back" />
        </a>
      )}
      <Title>{title}</Title>
      {children}
    </header>
  );
}

/** One of sayso's own sentences, in which a command stands between backticks. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

export function Banner(props: { text: string; tone?: "bad" | "calm" } & Children): VNode {
  return (
    <div class={`banner ${props.tone ?? ""}`} role={props.tone === "bad" ? "alert" : "status"}>
      <p>
        <Prose text={props.text} />
      </p>
      {props.children}
    </div>
  );
}

/** With `top`, it is all that the page has. */
export function Empty(
  props: { icon: IconName; title: string; text: string; top?: boolean } & Children,
): VNode {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      {props.top ? <Title>{props.title}</Title> : <h2>{props.title}</h2>}
      <p>
        <Prose text={props.text} />
      </p>
      {props.children}
    </div>
  );
}

export function Countdown({ endsAt }: { endsAt: number }): VNode {
  useInterval(useRedraw(), 1000);
  const left = endsAt - Date.now();
  return (
    <span class={`countdown ${left < 30_000 ? "bad" : ""}`} role="timer">
      <span class="unseen">Time left: </span>
      {timeLeft(left)}
    </span>
  );
}

interface DialogProps extends Children {
  title: string;
  action: string;
  disabled?: boolean;
  onSubmit: () => void;
  onClose: () => void;
}

export function Dialog(props: DialogProps): VNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={props.onClose}>
      <form method="dialog" class="stack" onSubmit={props.onSubmit}>
        <h2 id={id}>{props.title}</h2>
        {props.children}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class="primary" disabled={props.disabled}>
            {props.action}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function useRedraw(): () => void {
  const setCount = useState(0)[1];
  return () => setCount((count) => count + 1);
}

/** It keeps the `step` that it is first given. */
export function useInterval(step: () => void, ms: number): void {
  useEffect(() => {
    const timer = setInterval(step, ms);
    return () => clearInterval(timer);
  }, []);
}

export function useListener(target: EventTarget, types: string[], listener: () => void): void {
  useLayoutEffect(() => {
    for (const type of types) target.addEventListener(type, listener);
    return () => types.forEach((type) => target.removeEventListener(type, listener));
  });
}
