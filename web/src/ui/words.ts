// The app's own words for what the core reports.

import type { Kind, Outcome } from "../models";
import type { IconName } from "./parts";

export const QUESTION: Record<Kind, string> = {
  shell: "Run this command?",
  write: "Write this file?",
  edit: "Make this change?",
  patch: "Make this change?",
  plan: "Follow this plan?",
  questions: "The agent asks",
  pairing: "Pair another device?",
  other: "Allow this call?",
};

export interface Ending {
  title: string;
  icon: IconName;
  tone: "good" | "bad" | "quiet";
}

export function endingOf(outcome: Outcome | null, decidedHere: boolean): Ending {
  const where = decidedHere ? "" : " elsewhere";
  switch (outcome) {
    case "allowed":
      return { title: `Approved${where}`, icon: "allowed", tone: "good" };
    case "denied":
      return { title: `Denied${where}`, icon: "denied", tone: "bad" };
    case "expired":
      return { title: "Expired", icon: "history", tone: "quiet" };
    case "cancelled":
      return { title: "Withdrawn", icon: "withdrawn", tone: "quiet" };
    case "answered_elsewhere":
      return { title: "Answered elsewhere", icon: "hosts", tone: "quiet" };
    case null:
      return { title: "No longer waiting", icon: "withdrawn", tone: "quiet" };
  }
}

export function detailOf(outcome: Outcome | null, ran: boolean, detail: string | null): string {
  return ran && outcome === "denied"
    ? "The call ran all the same: it was allowed in the agent’s own dialog first."
    : capitalised(detail ?? "");
}

export function joined(...parts: (string | null)[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function sentence(error: unknown): string {
  return capitalised(messageOf(error)).replace(/[^.?]$/, "$&.");
}

function capitalised(text: string): string {
  return text.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase());
}

export function timeLeft(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
});

export function when(unixMs: number): string {
  const today = new Date(unixMs).toDateString() === new Date().toDateString();
  return (today ? TIME : DATE_AND_TIME).format(unixMs);
}
