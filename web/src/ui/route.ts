// Which screen the fragment names. Nothing in it ever reaches a server.

import type { CardKey, SessionLine } from "../models";

export const TABS = ["inbox", "sessions", "history", "hosts"] as const;
export type Tab = (typeof TABS)[number];

export type Route =
  | { screen: Tab | "add" }
  | { screen: "pair"; link: string }
  | { screen: "request"; id: string; digest: string | null }
  | { screen: "session"; host: string; session: string };

export function currentRoute(): Route {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [id, host, session] = [fields.get("request"), fields.get("host"), fields.get("session")];
  if (fields.has("v")) return { screen: "pair", link: location.href };
  if (id !== null) return { screen: "request", id, digest: fields.get("digest") };
  if (host !== null && session !== null) return { screen: "session", host, session };
  return { screen: [...TABS, "add" as const].find((name) => fields.has(name)) ?? "inbox" };
}

export function requestLink({ id, digest }: CardKey): string {
  return `#request=${id}&digest=${digest}`;
}

export function sessionLink({ host, id }: SessionLine): string {
  return `#${new URLSearchParams({ host, session: id }).toString()}`;
}
