// Debian's Chromium with a profile of its own and a virtual authenticator, the size of a phone.

import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  chromium,
  expect,
  type BrowserContext,
  type CDPSession,
  type Page,
} from "@playwright/test";
import axe from "axe-core";
import { program, repository, type Host } from "./host";
import { pin } from "./proxy";

const SCREENS = join(repository, "target/web-tests/screens");
const SIZE = { width: 390, height: 780 };

export type Options = Parameters<typeof chromium.launchPersistentContext>[1];

export class Tab {
  private constructor(
    readonly page: Page,
    readonly cdp: CDPSession,
    readonly authenticatorId: string,
  ) {}

  static async of(page: Page) {
    const cdp = await page.context().newCDPSession(page);
    await cdp.send("WebAuthn.enable");
    const { authenticatorId } = await cdp.send("WebAuthn.addVirtualAuthenticator", {
      options: {
        protocol: "ctap2",
        transport: "internal",
        hasResidentKey: true,
        hasUserVerification: true,
        isUserVerified: true,
      },
    });
    return new Tab(page, cdp, authenticatorId);
  }

  async passkeys() {
    const { authenticatorId } = this;
    return (await this.cdp.send("WebAuthn.getCredentials", { authenticatorId })).credentials;
  }

  /** Another tab at the same address, with the same passkeys. */
  async duplicate() {
    const tab = await Tab.of(await this.page.context().newPage());
    const { authenticatorId } = tab;
    for (const credential of await this.passkeys()) {
      await tab.cdp.send("WebAuthn.addCredential", { authenticatorId, credential });
    }
    await tab.page.goto(this.page.url());
    return tab;
  }

  button(name: string) {
    return this.page.getByRole("button", { name, exact: true });
  }

  tap(name: string) {
    return this.button(name).last().click();
  }

  follow(name: string) {
    return this.page.getByRole("link", { name }).first().click();
  }

  sees(text: string | RegExp) {
    return expect(this.page.getByText(text).first()).toBeVisible();
  }

  /** The title of how a request has ended. */
  ends(title: string) {
    return expect(this.page.locator(".ending").first()).toHaveText(title);
  }

  async pair(host: Host) {
    await this.page.goto(await host.link());
    await this.tap("Pair");
    await this.sees("Nothing is waiting");
  }

  /** Opens the card with this text, from any screen. */
  async open(text: string) {
    await this.page.evaluate(() => (location.hash = "inbox"));
    await this.follow(text);
    await expect(this.button("Deny")).toBeVisible();
  }

  /** From a session's screen. */
  async reply(text: string) {
    await this.page.getByLabel("Message the agent").fill(text);
    await this.tap("Send");
  }

  async readAll() {
    const readOn = this.page.getByRole("button", { name: "to read first" });
    await expect(async () => {
      while (await readOn.isVisible()) await readOn.click({ timeout: 1000 });
    }).toPass();
  }

  /** Waits for the service worker to have its copy of the app. */
  keptOffline() {
    const controlled = () => this.page.evaluate("navigator.serviceWorker.controller !== null");
    return expect.poll(controlled).toBe(true);
  }

  /** Waits for the stored history to have this text. A reload cuts a write short. */
  keptInHistory(text: string) {
    const stored = () =>
      this.page.evaluate(async () => {
        const result = <T>(request: IDBRequest<T>) =>
          new Promise<T>((resolve) => (request.onsuccess = () => resolve(request.result)));
        const database = await result(indexedDB.open("sayso"));
        const files = database.transaction("files").objectStore("files");
        const bytes = await result(files.get("journal.json") as IDBRequest<Uint8Array | undefined>);
        database.close();
        return new TextDecoder().decode(bytes);
      });
    return expect.poll(stored).toContain(text);
  }

  /** A headless browser shows every tab, so this only tells the page so. */
  setHidden(value: boolean) {
    return this.page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }, value);
  }

  /** Checks the screen with axe in both themes and at the narrowest width, and keeps pictures. */
  async look(name: string) {
    mkdirSync(SCREENS, { recursive: true });
    await this.page.evaluate(axe.source);
    for (const [colorScheme, size] of [
      ["dark", { width: 320, height: 640 }],
      ["light", SIZE],
    ] as const) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.setViewportSize(size);
      const { violations }: axe.AxeResults = await this.page.evaluate("axe.run()");
      const serious = violations.filter((it) => ["serious", "critical"].includes(it.impact ?? ""));
      expect(serious.map((it) => `${it.id}: ${it.nodes[0]?.html}`)).toEqual([]);
      expect(await this.page.evaluate("document.documentElement.scrollWidth")).toBe(size.width);
      await this.photograph(`${name}-${colorScheme}`);
    }
  }

  photograph(name: string) {
    return this.page.screenshot({ path: join(SCREENS, `${name}.png`), caret: "initial" });
  }
}

export class Browser {
  /** Whatever no test should see: an exception, a breach of the policy, a call to another party. */
  readonly faults: string[] = [];
  private readonly home = mkdtempSync(join(tmpdir(), "sayso-chromium-"));
  private context?: BrowserContext;

  async launch(options: Options = {}) {
    const loopback =
      "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost";
    this.context = await chromium.launchPersistentContext(join(this.home, "profile"), {
      executablePath: program("chromium"),
      env: { HOME: this.home, PATH: "/usr/bin:/bin" },
      viewport: SIZE,
      ...options,
      // Past a certificate error that is only ignored, Chromium caches nothing.
      args: [loopback, `--ignore-certificate-errors-spki-list=${pin}`, ...(options.args ?? [])],
    });
    this.context.on("weberror", (it) => this.faults.push(String(it.error().stack)));
    this.context.on("console", (it) => {
      if (it.text().includes("Content Security Policy")) this.faults.push(it.text());
    });
    this.context.on("request", (it) => {
      if (!/^https?:\/\/(localhost|\w+\.test):/.test(it.url())) this.faults.push(it.url());
    });
    return Tab.of(this.context.pages()[0]);
  }

  async close() {
    await this.context?.close();
    rmSync(this.home, { recursive: true, force: true });
    expect(this.faults).toEqual([]);
  }
}
