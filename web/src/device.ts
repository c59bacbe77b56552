// The page's side of the device: it gives the Rust core its WebSockets, timer, storage and
// passkey, and tells the screens when to draw. Every decision is the core's.

import { Device as Core, newLinkKey, type Confirm, type Signing } from "../generated/sayso_web";
import type { Answer, HostView, Invitation, Scope, SessionLine, Snapshot } from "./models";
import { createPasskey, signWithPasskey } from "./platform/passkey";
import * as push from "./platform/push";
import { deleteKeys, loadKeys, saveKeys, withDatabase, type Bytes } from "./platform/storage";
import { messageOf } from "./ui/words";

export class Device {
  /** Read it freely. Change it only through `change`. */
  readonly core: Core;
  snapshot: Snapshot;
  /** When the snapshot's countdowns began. */
  snapshotAt = Date.now();
  /** Why the browser gave no push subscription. */
  pushProblem?: string;
  onChange = (): void => {};

  /** A socket is listed from when the core asks for it, which is before it exists. */
  private readonly sockets = new Map<number, WebSocket | undefined>();
  /** By alias. Safari shows a passkey prompt only if nothing is awaited between it and the tap. */
  private readonly passkeys = new Map<string, ArrayBuffer>();
  private readonly pushKeys = new Map<string, Bytes>();
  private readonly pairings = new Map<string, (error?: string) => void>();
  private readonly otherTabs = new BroadcastChannel("sayso");
  private storing: Promise<unknown> = Promise.resolve();
  private saveIsDue = false;
  private subscribing = 0;
  private rung = new Set<string>();
  private timer?: ReturnType<typeof setTimeout>;
  private frame?: number;

  private constructor() {
    this.core = new Core(
      {
        dial: (id, url, alias) => void this.dial(id, url, alias),
        write: (id, bytes) => this.sockets.get(id)?.send(bytes),
        close: (id) => {
          this.sockets.get(id)?.close();
          this.sockets.delete(id);
        },
        paired: (alias, error) => this.pairings.get(alias)?.(error),
        subscribe: (host, key) => {
          this.pushKeys.set(host, key);
          queueMicrotask(() => void this.subscribe(host, key));
        },
      },
      new URL("./", location.href).href,
    );
    this.snapshot = this.read();
  }

  static async open(): Promise<Device> {
    const device = new Device();
    await device.store();
    device.snapshot = device.read();
    device.rung = new Set(device.snapshot.notices.map(({ id }) => id));
    device.otherTabs.onmessage = () => device.save();
    addEventListener("online", () => device.change((core) => core.reconnect()));
    addEventListener("offline", () => device.change((core) => core.reconnect()));
    document.addEventListener("visibilitychange", () => device.followVisibility());
    addEventListener("focus", () => device.followVisibility());
    device.followVisibility();
    return device;
  }

  change<T>(change: (core: Core) => T): T {
    try {
      return change(this.core);
    } finally {
      clearTimeout(this.timer);
      const pause = this.core.settle();
      if (pause !== undefined) this.timer = setTimeout(() => this.change(() => {}), pause);
      if (this.core.hasUnsaved()) this.save();
      if (this.core.takeChanged()) this.redraw();
    }
  }

  invitation(link: string): Invitation {
    return JSON.parse(this.core.invitation(link)) as Invitation;
  }

  async pair(link: string, name: string): Promise<void> {
    const alias = crypto.randomUUID().replaceAll("-", "");
    const passkey = await createPasskey(alias, this.invitation(link).host_name);
    try {
      // The secret is spent only once the keys have been stored and read back.
      await saveKeys(alias, { link: newLinkKey() as Bytes, passkey: passkey.id })
        .then(() => this.loadKeys(alias))
        .catch((cause: unknown) => {
          throw new Error(NO_STORAGE, { cause });
        });
      const error = await new Promise<string | undefined>((ended) => {
        this.pairings.set(alias, ended);
        this.change((core) => core.pair(link, name, alias, passkey.publicKey));
      });
      if (error !== undefined) throw new Error(error);
    } catch (error) {
      await deleteKeys(alias).catch(noMatter);
      throw error;
    }
    // The host has paired it by now, so a passing failure must not lose that.
    const keep = (): Promise<void> => this.store((core) => core.hostsWithNew());
    await keep()
      .catch(keep)
      .catch((cause: unknown) => {
        const undo = "The host has paired it all the same: `sayso devices revoke ID` undoes that.";
        throw new Error(`${NO_STORAGE} ${undo}`, { cause });
      });
    this.snapshot = this.read();
    void navigator.storage.persist();
  }

  async unpair(host: string): Promise<void> {
    await this.store((core) => core.hostsWithout(host));
    await this.tidyNotifications();
  }

  async approve(card: Confirm, scope: Scope, answers: Answer[], stop: AbortSignal): Promise<void> {
    const approval =
      scope === "always"
        ? card.approveAlways(this.core)
        : card.approve(this.core, scope, JSON.stringify(answers));
    await this.signAndSend(approval, stop);
  }

  /** After an error nothing was sent or kept. */
  async reply({ host, id }: SessionLine, text: string): Promise<void> {
    const signing = this.change((core) => core.reply(host, id, text));
    if (signing) await this.signAndSend(signing);
  }

  /** Must follow a tap. */
  async turnOnNotifications(): Promise<void> {
    await Notification.requestPermission();
    this.pushProblem = undefined;
    this.redraw();
    await this.holdingLinks(Promise.all([...this.pushKeys].map((it) => this.subscribe(...it))));
  }

  /** For when the push service has dropped a subscription that the browser still holds. */
  async resetNotifications({ id, device_id }: HostView): Promise<void> {
    await push.unsubscribe(device_id);
    const key = this.pushKeys.get(id);
    if (key) await this.holdingLinks(this.subscribe(id, key));
    if (this.pushProblem !== undefined) throw new Error(this.pushProblem);
  }

  /** A burst of changes is drawn once. */
  redraw(): void {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.snapshot = this.read();
      this.onChange();
      this.ring();
    });
  }

  private async signAndSend(signing: Signing, stop?: AbortSignal): Promise<void> {
    const passkey = this.passkeys.get(signing.alias());
    if (!passkey) throw new Error("this browser's key is not loaded");
    const signed = await signWithPasskey(passkey, signing.challenge() as Bytes, stop);
    const [data, client, signature] = [
      new Uint8Array(signed.authenticatorData),
      new Uint8Array(signed.clientDataJSON),
      new Uint8Array(signed.signature),
    ];
    this.change((core) => signing.send(core, data, client, signature));
  }

  private read(): Snapshot {
    this.snapshotAt = Date.now();
    return JSON.parse(this.core.snapshot()) as Snapshot;
  }

  private followVisibility(): void {
    this.change((core) => core.setBackground(document.hidden && this.subscribing === 0));
    // A frozen page may have missed another tab's word.
    if (!document.hidden) void this.store().then(() => this.tidyNotifications(), noMatter);
  }

  /** The person may lock the phone to try it out, and the host must hear of it all the same. */
  private async holdingLinks(subscribed: Promise<unknown>): Promise<void> {
    this.subscribing += 1;
    await subscribed;
    this.subscribing -= 1;
    this.followVisibility();
  }

  /** The host wakes nobody for what a page has, so a page that is not in use rings. */
  private ring(): void {
    const due = this.snapshot.cards.filter((card) => card.alert_in_ms === 0);
    const unread = this.snapshot.notices.filter((notice) => notice.unread);
    const card = due.findLast(({ key }) => !this.rung.has(key.digest));
    const notice = unread.find(({ id }) => !this.rung.has(id));
    this.rung = new Set([...due.map(({ key }) => key.digest), ...unread.map(({ id }) => id)]);
    if (document.hasFocus()) return;
    if (card) {
      const body = "A request is waiting for your answer.";
      push.notify(`#request=${card.key.id}`, body, card.asker).catch(noMatter);
    }
    if (notice) push.notify("#sessions", "There is news.", notice.title).catch(noMatter);
  }

  private async dial(id: number, url: string, alias: string): Promise<void> {
    this.sockets.set(id, undefined);
    const closed = (): void => this.change((core) => core.closed(id, isOffline()));
    try {
      await this.loadKeys(alias);
    } catch (error) {
      return this.change((core) => core.keyFailed(id, messageOf(error)));
    }
    if (!this.sockets.has(id)) return;
    try {
      const socket = new WebSocket(url);
      this.sockets.set(id, socket);
      socket.binaryType = "arraybuffer";
      socket.onopen = () => this.change((core) => core.opened(id));
      socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) =>
        this.change((core) => core.received(id, new Uint8Array(data)));
      socket.onclose = closed;
    } catch {
      // As for a ws:// URL on an https page.
      closed();
    }
  }

  private async loadKeys(alias: string): Promise<void> {
    if (this.passkeys.has(alias)) return;
    const { link, passkey } = await loadKeys(alias);
    this.core.addLinkKey(alias, link);
    link.fill(0);
    this.passkeys.set(alias, passkey);
  }

  private async subscribe(host: string, key: Bytes): Promise<void> {
    const device = this.read().hosts.find(({ id }) => id === host)?.device_id;
    try {
      const wanted = device !== undefined && push.permission() === "granted";
      const subscription = wanted ? await push.subscribe(device, key) : undefined;
      this.change((core) => core.subscribe(host, subscription));
      this.pushProblem = undefined;
    } catch (error) {
      this.pushProblem = messageOf(error);
    }
    this.redraw();
  }

  private tidyNotifications(): Promise<void> {
    return push.tidyUp(this.read().hosts.map((host) => host.device_id)).catch(noMatter);
  }

  private save(): void {
    if (this.saveIsDue) return;
    this.saveIsDue = true;
    void this.store().then(
      () => this.change((core) => core.saved(undefined)),
      (error) => {
        this.core.takeUnsaved().free();
        this.change((core) => core.saved(messageOf(error)));
      },
    );
  }

  /**
   * Takes in what other tabs have stored and writes what has changed, in one transaction, so that
   * no tab undoes another's work. `newHosts` changes who is paired, once that is stored.
   */
  private store(newHosts?: (core: Core) => Uint8Array): Promise<void> {
    const step = (): Promise<void> => {
      this.saveIsDue = false;
      return withDatabase(async (database) => {
        const { store, done } = database.transaction("files", "readwrite", {
          durability: "strict",
        });
        done.catch(noMatter);
        const ended = this.core.load(
          await store.get("hosts.json"),
          await store.get("journal.json"),
        );
        const unsaved = this.core.takeUnsaved();
        const [hosts, journal] = [newHosts?.(this.core) ?? unsaved.hosts, unsaved.journal];
        unsaved.free();
        if (hosts) await store.put(hosts, "hosts.json");
        if (journal) await store.put(journal, "journal.json");
        await done;
        if (newHosts) ended.push(...this.core.load(hosts));
        if (hosts ?? journal) this.otherTabs.postMessage("stored");
        this.change(() => {});
        await Promise.allSettled(ended.map(deleteKeys));
      });
    };
    const stored = this.storing.then(step);
    this.storing = stored.catch(noMatter);
    return stored;
  }
}

/** A page on the host itself needs no network. */
export function isOffline(): boolean {
  return !navigator.onLine && location.hostname !== "localhost";
}

/** For a failure that changes nothing for the person, or that another step reports. */
function noMatter(): void {}

export const NO_STORAGE =
  "This browser does not let sayso store its keys. Leave private browsing, allow site data for this page, and reload.";
