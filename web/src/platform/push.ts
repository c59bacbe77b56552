// Web Push. Each pairing has a registration of its own, since each host has its own key.

import type { Bytes } from "./storage";

/** With no push service in reach, a browser leaves a subscription pending for good. */
const SUBSCRIBE_WITHIN_MS = 15_000;

export type Permission = NotificationPermission | "unsupported";

export function permission(): Permission {
  const supported = "Notification" in window && "PushManager" in window;
  return supported && "serviceWorker" in navigator ? Notification.permission : "unsupported";
}

/** The subscription as JSON for the core. */
export function subscribe(device: string, key: Bytes): Promise<string> {
  const timeout = new Promise<never>((_, reject) => {
    setTimeout(reject, SUBSCRIBE_WITHIN_MS, new Error("its push service did not answer"));
  });
  return Promise.race([subscription(device, key), timeout]);
}

async function subscription(device: string, key: Bytes): Promise<string> {
  const registration = await navigator.serviceWorker.register("sw.js", { scope: scope(device) });
  const starting = registration.installing ?? registration.waiting;
  while (starting && !registration.active) {
    await new Promise((changed) => starting.addEventListener("statechange", changed));
  }
  const old = await registration.pushManager.getSubscription();
  const oldKey = old?.options.applicationServerKey;
  if (oldKey && indexedDB.cmp(oldKey, key) !== 0) await old.unsubscribe();
  const options = { userVisibleOnly: true, applicationServerKey: key };
  const { endpoint, keys } = (await registration.pushManager.subscribe(options)).toJSON();
  return JSON.stringify({ endpoint, ...keys });
}

export async function unsubscribe(device: string): Promise<void> {
  const registration = await navigator.serviceWorker.getRegistration(scope(device));
  await (await registration?.pushManager.getSubscription())?.unsubscribe();
}

/** Has the service worker show a notification. Unlike a wake-up, it can say whom it is `about`. */
export async function notify(link: string, body: string, about: string | null): Promise<void> {
  if (permission() === "granted")
    (await navigator.serviceWorker.ready).active?.postMessage({ link, body, about });
}

/** Takes away the notifications that are showing, and the subscriptions of ended pairings. */
export async function tidyUp(devices: string[]): Promise<void> {
  if (permission() === "unsupported") return;
  const app = new URL("./", location.href).href;
  const kept = [app, ...devices.map(scope)];
  for (const registration of await navigator.serviceWorker.getRegistrations()) {
    if (registration.scope !== app && !registration.scope.startsWith(`${app}push/`)) continue;
    for (const notification of await registration.getNotifications()) notification.close();
    if (!kept.includes(registration.scope)) await registration.unregister();
  }
}

function scope(device: string): string {
  return new URL(`push/${device}/`, location.href).href;
}
