// A browser subscribes only with its maker's service, so the subscription is made up here, and
// what the mock service takes is handed to the real service worker.

import { createECDH, createPublicKey, randomBytes, verify } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import ece from "http_ece";
import { expect, test } from "./rig";
import { freePort } from "./rig/host";

test("a wake-up names no call, reaches the worker and opens the request", async ({
  world,
  host,
  phone,
}) => {
  const { page, cdp } = phone;
  const [privateKey, authSecret, port] = [
    createECDH("prime256v1"),
    randomBytes(16),
    await freePort(),
  ];
  const service = createServer().listen(port, "127.0.0.1");
  world.closing.push(service);
  const subscription = {
    endpoint: `http://127.0.0.1:${port}/push/1`,
    keys: { p256dh: privateKey.generateKeys("base64url"), auth: authSecret.toString("base64url") },
  };
  await page.addInitScript((subscription) => {
    PushManager.prototype.subscribe = async (options) => {
      Object.assign(window, { serverKey: [...(options?.applicationServerKey as Uint8Array)] });
      return { toJSON: () => subscription } as unknown as PushSubscription;
    };
  }, subscription);
  const { url } = await world.publish(host, "allow_local_push = true");
  await phone.pair(host);
  // Granted only once it is asked for, or the button could go before the tap.
  await page.exposeFunction("grant", () => page.context().grantPermissions(["notifications"]));
  await page.evaluate(`{
    const request = Notification.requestPermission.bind(Notification);
    Notification.requestPermission = () => grant().then(() => request());
  }`);
  await phone.tap("Turn on notifications");
  await expect.poll(() => host.run("daemon", "status", "--json")).toContain(`127.0.0.1:${port}`);

  await phone.setHidden(true);
  const ask = host.ask("secret-plans");
  const [request, response] = await once(service, "request");
  const data = ece.decrypt(await buffer(request), { version: "aes128gcm", privateKey, authSecret });
  response.writeHead(201).end();
  const navigate = `${url}/#request=${(await host.json("pending"))[0].id}`;
  const notification = { title: "sayso", body: "A request is waiting for your answer.", navigate };
  expect(JSON.parse(data)).toEqual({ web_push: 8030, notification });

  const [, signed, signature] = /^vapid t=(.*)\.(.*?),/.exec(request.headers.authorization) ?? [];
  const point = Buffer.from(await page.evaluate<number[]>("serverKey"));
  const [x, y] = [1, 33].map((start) => point.toString("base64url", start, start + 32));
  const key = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
  const raw = Buffer.from(signature, "base64url");
  expect(verify("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" }, raw)).toBe(true);

  const scopes = new Map<string, string>();
  cdp.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) => {
    for (const it of registrations) scopes.set(it.scopeURL, it.registrationId);
  });
  await cdp.send("ServiceWorker.enable");
  const scope = `${url}/push/${(await host.json("devices", "list"))[0].id}/`;
  await expect.poll(() => scopes.has(scope)).toBe(true);
  const registrationId = scopes.get(scope) ?? "";
  await cdp.send("ServiceWorker.deliverPushMessage", {
    origin: url,
    registrationId,
    data: `${data}`,
  });
  const shown = () =>
    page.evaluate(async (scope) => {
      const all = await (await navigator.serviceWorker.getRegistration(scope))?.getNotifications();
      return all?.map(({ title, body, data }) => ({ title, body, navigate: data }));
    }, scope);
  await expect.poll(shown).toEqual([notification]);

  // Nothing can tap a notification here, so each worker gets the event, for any that it shows.
  for (const worker of page.context().serviceWorkers()) {
    await worker.evaluate(`(async () => {
      ExtendableEvent.prototype.waitUntil = (work) => work.catch(() => {});
      for (const notification of await registration.getNotifications())
        dispatchEvent(new NotificationEvent("notificationclick", { notification }));
    })()`);
  }
  await expect(page).toHaveURL(navigate);
  await phone.setHidden(false);
  await phone.tap("Approve once");
  await ask.succeed();
  await expect.poll(shown).toEqual([]);

  await phone.setHidden(true);
  await host.run("away");
  const waking = once(service, "request");
  await host.event("claude", "Stop", { last_assistant_message: "secret-plans" }).succeed();
  const [second, answer] = await waking;
  const news = ece.decrypt(await buffer(second), { version: "aes128gcm", privateKey, authSecret });
  answer.writeHead(201).end();
  await cdp.send("ServiceWorker.deliverPushMessage", {
    origin: url,
    registrationId,
    data: `${news}`,
  });
  const body = "There is news of a session.";
  await expect.poll(shown).toEqual([{ title: "sayso", body, navigate: `${url}/` }]);
  await phone.setHidden(false);

  await phone.follow("Done");
  await phone.follow("Hosts");
  await page.evaluate("delete window.serverKey");
  await phone.tap("Reset notifications");
  await phone.sees("sends a test");
  expect(await page.evaluate("serverKey")).toEqual([...point]);
  await phone.look("notifications-reset");
});

test("a page that is in sight but not in use rings by itself", async ({ host, paired }) => {
  // The notice of the pairing must have come, or it would ring too.
  await expect(paired.page.getByRole("link", { name: "Sessions" })).toContainText("1");
  await paired.page.context().grantPermissions(["notifications"]);
  await paired.page.evaluate("void (document.hasFocus = () => false)");
  host.ask("secret-plans");
  const shown = () =>
    paired.page.evaluate(async () => {
      const all = await (await navigator.serviceWorker.ready).getNotifications();
      return all.map(({ title, body }) => `${title} / ${body}`).sort();
    });
  const request = "sayso: shop / A request is waiting for your answer.";
  await expect.poll(shown).toEqual([request]);
  await host.run("away");
  await host.event("claude", "Stop", { last_assistant_message: "Done." }).succeed();
  await expect.poll(shown).toEqual([expect.stringContaining("has finished"), request]);
  await paired.page.evaluate(`dispatchEvent(new Event("focus"))`);
  await expect.poll(shown).toEqual([]);
});

test("refused notifications get a sentence and the way out", async ({ https, paired }) => {
  const permission = { name: "notifications" };
  await paired.cdp.send("Browser.setPermission", {
    origin: https.url,
    permission,
    setting: "denied",
  });
  await paired.page.reload();
  await paired.sees(/Notifications are blocked.*settings for this site/);
});
