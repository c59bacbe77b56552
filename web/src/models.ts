// The models of the `sayso-device` crate, as they cross from Rust. That crate says what each field
// means, and has made all of their text safe to draw.

export type CardState = "waiting" | "sending" | "confirmed" | "withdrawn" | "expired";
export type Outcome = "allowed" | "denied" | "expired" | "cancelled" | "answered_elsewhere";
export type Scope = "once" | "exact" | "session" | "always";
export type Kind =
  "shell" | "write" | "edit" | "patch" | "plan" | "questions" | "pairing" | "other";

export interface Snapshot {
  hosts: HostView[];
  synced: boolean;
  cards: InboxLine[];
  history: HistoryLine[];
  notices: NoticeView[];
  sessions: SessionLine[];
  away: AwayView[];
  pairing_wait: { fingerprint: string } | null;
  storage_problem: string | null;
}

export interface HostView {
  id: string;
  name: string;
  fingerprint: string;
  device_id: string;
  connection:
    | { state: "connecting" | "revoked" }
    | { state: "connected"; route: "direct" | "relayed" }
    | { state: "down"; cause: string };
}

export interface CardKey {
  host: string;
  id: string;
  digest: string;
}

export interface InboxLine {
  key: CardKey;
  asker: string | null;
  host_name: string;
  agent: string;
  tool: string;
  summary: string;
  destructive: boolean;
  state: CardState;
  note: string | null;
  expires_in_ms: number;
  alert_in_ms: number;
}

export interface HistoryLine {
  id: string;
  asker: string | null;
  host_name: string;
  agent: string;
  tool: string;
  summary: string;
  outcome: Outcome | null;
  decided_here: boolean;
  detail: string;
  ran: boolean;
  unix_ms: number;
}

export interface NoticeView {
  id: string;
  host_name: string;
  title: string;
  body: string;
  screen: string | null;
  unread: boolean;
  unix_ms: number;
}

export interface SessionLine {
  host: string;
  host_name: string;
  id: string;
  name: string;
  agent: string | null;
  place: string | null;
  state: "waiting" | "idle" | "working" | "ended" | null;
  status: string;
  headline: string | null;
  unread: number;
  takes_replies: boolean;
  reply_note: string;
}

export interface SessionDetails {
  line: SessionLine;
  task: string | null;
  last_message: string | null;
  conversation: ConversationLine[];
  activity: ActivityView[] | null;
}

export interface ConversationLine {
  id: string;
  text: string;
  delivery: "sending" | "queued" | "sent" | "failed" | null;
  status: string | null;
  unix_ms: number;
}

export interface ActivityView {
  age: string;
  tool: string;
  summary: string;
  ending: string;
}

export interface AwayView {
  host: string;
  host_name: string;
  away: boolean;
  can_change: boolean;
}

export interface Invitation {
  host_name: string;
  fingerprint: string;
  page_from_rendezvous: boolean;
  local: boolean;
}

export interface ConfirmDetails {
  host_name: string;
  agent: string;
  project: string | null;
  tool: string;
  kind: Kind;
  reason: string;
  destructive: boolean;
  warning: string | null;
  exact_terms: string | null;
  session_terms: string | null;
  questions: QuestionView[];
  row_count: number;
}

export interface QuestionView {
  header: string;
  question: string;
  options: { label: string; detail: string }[];
  multi_select: boolean;
}

export interface Answer {
  chosen: number[];
  text: string;
}

export interface ConfirmStatus {
  state: CardState;
  outcome: Outcome | null;
  note: string | null;
  ran: boolean;
  connected: boolean;
  expires_in_ms: number;
  settles_in_ms: number;
  unseen_rows: number;
  first_unseen_row: number | null;
  can_approve: boolean;
  can_deny: boolean;
}

export interface Row {
  style: "label" | "code" | "prose" | "added" | "removed";
  continued: boolean;
  spans: { style: "plain" | "danger" | "hidden"; text: string }[];
}
