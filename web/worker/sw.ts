// The service worker. Registered for the app's folder, it keeps the app for when there is no
// network. It is also registered once for each host, because a registration has one subscription.

declare const self: ServiceWorkerGlobalScope;
/** Put in front of this file by the build. */
declare const BUILD: { id: string; files: string[] };

interface Note {
  link: string;
  body: string;
  /** Only ever from a page: a wake-up says nothing of the work. */
  about?: string | null;
}

const app = new URL("./", self.location.href).href;
const cacheName = `${app} ${BUILD.id}`;

if (self.registration.scope === app) {
  self.addEventListener("install", (event) => event.waitUntil(keepFiles()));
  self.addEventListener("activate", (event) => event.waitUntil(takeOver()));
  self.addEventListener("fetch", (event) => event.respondWith(answer(event.request)));
}
self.addEventListener("install", () => void self.skipWaiting());
self.addEventListener("push", (event) => event.waitUntil(pushed(event.data)));
self.addEventListener("message", (event) => event.waitUntil(notify(event.data as Note)));
self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(String(event.notification.data)));
});

async function keepFiles(): Promise<void> {
  // A file with a hash in its name has just been fetched by the page, and cannot be stale.
  const requests = BUILD.files.map(
    (file) => new Request(file, { cache: file.startsWith("assets/") ? "default" : "no-cache" }),
  );
  await (await caches.open(cacheName)).addAll(requests);
}

async function takeOver(): Promise<void> {
  const old = (await caches.keys()).filter((it) => it.startsWith(`${app} `) && it !== cacheName);
  await Promise.all(old.map((name) => caches.delete(name)));
  await self.clients.claim();
}

async function answer(request: Request): Promise<Response> {
  const options = { cacheName, ignoreSearch: true, ignoreVary: true };
  return (await caches.match(request, options)) ?? fetch(request);
}

/** Every push must show something, or Safari takes the permission away. */
function pushed(data: PushMessageData | null): Promise<void> {
  try {
    const { notification } = data?.json() as { notification: { body: string; navigate: string } };
    return notify({ link: notification.navigate, body: notification.body.slice(0, 100) });
  } catch {
    return notify({ link: "", body: "A request is waiting for your answer." });
  }
}

/** Whatever a host sends, a notification opens this app and at most names a screen of it. */
function notify({ link, body, about }: Note): Promise<void> {
  const screen = /#(request=[0-9a-f]{6}|sessions)$/.exec(link)?.[0] ?? "";
  // News must not take the place of a request that still waits.
  const tag = screen.startsWith("#request") ? "request" : "news";
  const options = { body, data: app + screen, icon: "icon-192.png", tag, renotify: true };
  return self.registration.showNotification(about ? `sayso: ${about}` : "sayso", options);
}

async function open(link: string): Promise<void> {
  const windows = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  const page = windows.find((client) => client.url.startsWith(app));
  page?.postMessage(new URL(link).hash);
  await (page ? page.focus() : self.clients.openWindow(link));
}

export {};
