import { readFileSync } from "node:fs";
import { decisionOf, expect, test } from "./rig";

const lines = (count: number) =>
  Array.from({ length: count }, (_, n) => `line ${n + 1}`).join("\n");

test("a destructive command is marked, and released by the passkey", async ({ host, paired }) => {
  await paired.look("inbox-empty");
  host.put("data/dev.db", "x".repeat(48_000));
  const hook = host.gate("npm run build && rm -rf data && npm test");
  await paired.sees("rm -rf");
  host.hook("Edit", { file_path: "/srv/shop/src/cart.ts", old_string: "a", new_string: "b" });
  host.hook("WebFetch", { url: "https://example.com/changelog" });
  await expect(paired.page).toHaveTitle("(3) sayso");
  await paired.look("inbox");
  await paired.page.setViewportSize({ width: 1280, height: 720 });
  await paired.photograph("inbox-desktop");

  await paired.open("rm -rf");
  await expect(paired.page.locator("mark.danger")).toHaveText("rm -rf data");
  await paired.sees("Deletes 1 file that git does not have: data/dev.db (48 kB)");
  expect(await paired.page.locator(".row.code").ariaSnapshot()).toMatch(/Destructive: +rm -rf/);
  await expect(paired.button("Approve once")).toBeEnabled();
  await paired.photograph("command-desktop");
  await paired.look("command");
  await paired.tap("Approve once");
  await paired.ends("Approved");
  await paired.look("approved");
  expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
  expect(await host.decisions()).toMatchObject([{ outcome: "allowed", channel: "device" }]);
  expect((await host.json("audit", "verify")).verified).toMatchObject({ signatures: 1, untied: 0 });

  await paired.follow("Done");
  await paired.follow("History");
  await paired.ends("Approved");
  await paired.look("history");
});

test("the buttons take no tap for 0.7 s after a card appears or comes back", async ({
  host,
  paired,
}) => {
  host.ask("a");
  await paired.sees("touch a");
  const waitAfter = (action: string) =>
    paired.page.evaluate<number>(`(async () => {
      const frame = () => new Promise(requestAnimationFrame);
      const start = performance.now();
      ${action};
      do await frame(); while (!document.querySelector("footer .buttons button:enabled"));
      return performance.now() - start;
    })()`);
  expect(await waitAfter(`document.querySelector("a.card").click()`)).toBeGreaterThan(699);
  expect(await waitAfter(`dispatchEvent(new Event("focus"))`)).toBeGreaterThan(699);
});

test("a long call is approved only once every line has been on screen", async ({
  host,
  paired,
}) => {
  const hook = host.hook("Write", { file_path: "/srv/shop/notes.txt", content: lines(400) });
  await paired.open("notes.txt");
  await expect(paired.button("Deny")).toBeEnabled();
  await expect(paired.button("Approve once")).toBeDisabled();
  await paired.look("long");

  await paired.page.evaluate("scrollTo(0, 1e9)");
  await expect(paired.page.getByText("line 400")).toBeInViewport();
  await paired.sees(/3\d\d more lines to read/);
  await expect(paired.button("Approve once")).toBeDisabled();

  await paired.readAll();
  await paired.tap("Approve once");
  expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
});

test("lines that zooming in leaves out of sight do not count as read", async ({ host, paired }) => {
  host.hook("Write", { file_path: "/srv/shop/notes.txt", content: lines(5) });
  await paired.sees("notes.txt");
  await paired.cdp.send("Emulation.setPageScaleFactor", { pageScaleFactor: 3 });
  await paired.page.getByRole("link", { name: "notes.txt" }).dispatchEvent("click");
  await expect(paired.button("Deny")).toBeEnabled();
  await expect(paired.button("Approve once")).toBeDisabled();
  await paired.cdp.send("Emulation.setPageScaleFactor", { pageScaleFactor: 1 });
  await expect(paired.button("Approve once")).toBeEnabled();
});

test("a row taller than the screen is read piece by piece", async ({ host, paired }) => {
  await paired.page.setViewportSize({ width: 320, height: 480 });
  const hook = host.hook("Bash", { command: `echo ${"\u200b".repeat(700)}` });
  await paired.open("echo");
  await expect(paired.button("Approve once")).toBeDisabled();
  await paired.readAll();
  await paired.tap("Approve once");
  expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
});

test("a call is opened, read and approved by keyboard alone", async ({ host, paired }) => {
  const { page } = paired;
  const hook = host.hook("Write", { file_path: "/srv/shop/notes.txt", content: lines(60) });
  const tabTo = async (text: string) => {
    await expect(async () => {
      await page.keyboard.press("Tab");
      expect(
        await page.evaluate("document.activeElement.closest('a, button')?.innerText"),
      ).toContain(text);
    }).toPass({ intervals: [0] });
  };
  await paired.sees("notes.txt");
  await tabTo("notes.txt");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Write this file?" })).toBeFocused();
  await expect(async () => {
    await page.keyboard.press("PageDown");
    await expect(paired.button("Approve once")).toBeEnabled({ timeout: 500 });
  }).toPass();
  await tabTo("Approve once");
  await page.keyboard.press("Enter");
  expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
  await expect(page.getByRole("status").filter({ hasText: "Approved" })).toBeFocused();
});

test("a diff is denied with a reason, and with no passkey", async ({ host, paired }) => {
  const [old_string, new_string] = ["0.19", "rateFor(cart.country)"].map(
    (rate) => `function total(cart) {\n  const rate = ${rate};\n  return cart.sum * (1 + rate);\n}`,
  );
  const hook = host.hook("Edit", { file_path: "/srv/shop/src/cart.ts", old_string, new_string });
  await paired.open("cart.ts");
  await expect(paired.page.locator(".removed")).toHaveText("const rate = 0.19;");
  await expect(paired.button("Deny")).toBeEnabled();
  await paired.look("diff");
  await paired.cdp.send("WebAuthn.clearCredentials", { authenticatorId: paired.authenticatorId });
  await paired.tap("Approve once");
  await paired.sees("The passkey was not used, so nothing was sent.");

  await paired.tap("Say why not…");
  await paired.page.getByLabel("Reason").fill("Keep the flat rate.");
  await paired.look("reason");
  await paired.tap("Deny");
  await paired.ends("Denied");
  expect((await decisionOf(hook)).message).toContain("Keep the flat rate.");
});

test("a plan is shown, and questions are answered", async ({ host, paired }) => {
  const plan = host.hook("ExitPlanMode", {
    plan: "# Move to Postgres\n\n1. Add the driver.\n2. Copy the data.",
  });
  await paired.open("Move to Postgres");
  await paired.sees("Follow this plan?");
  await paired.look("plan");
  await paired.tap("Deny");
  expect((await decisionOf(plan)).behavior).toBe("deny");

  const options = (...labels: string[]) =>
    labels.map((label) => ({ label, description: `Use ${label}.` }));
  const questions = [
    { header: "Database", question: "Which database?", options: options("Postgres", "SQLite") },
    {
      header: "Checks",
      question: "Which checks?",
      options: options("Lint", "Types"),
      multiSelect: true,
    },
  ];
  const hook = host.hook("AskUserQuestion", { questions });
  await paired.open("Which database?");
  await paired.page.getByLabel("SQLite").check();
  await paired.look("questions");
  await paired.readAll();
  await expect(paired.button("Approve once")).toBeDisabled();
  await paired.page.getByLabel("Types").check();
  await paired.page.getByLabel("Your own answer").last().fill("Fuzzing");
  await paired.tap("Approve once");
  const { answers } = (await decisionOf(hook)).updatedInput;
  expect(answers).toEqual({ "Which database?": "SQLite", "Which checks?": "Types, Fuzzing" });
});

test("an approval for the session covers the next call", async ({ host, paired }) => {
  const hook = host.hook("Bash", { command: "npm test" });
  await paired.open("npm test");
  await paired.tap("For this session…");
  await paired.look("grant");
  await paired.tap("Approve");
  expect((await decisionOf(hook)).behavior).toBe("allow");
  expect((await decisionOf(host.hook("Bash", { command: "npm test" }))).behavior).toBe("allow");
  expect((await host.decisions()).map((it) => it.channel)).toEqual(["device", "grant"]);
});

test("a write over a file is drawn as a diff", async ({ host, paired }) => {
  host.put("notes.md", "# Plan\nShip on Friday\nCall the bank\n");
  const write = { file_path: `${host.project}/notes.md`, content: "# Plan\nShip on Monday\n" };
  host.hook("Write", write, "PreToolUse", host.project);
  await paired.open("notes.md");
  await paired.sees("Overwrites 1 file that git does not have: notes.md");
  await expect(paired.page.locator(".row.removed")).toHaveText([/Friday/, /Call the bank/]);
  await expect(paired.button("Always allow here…")).toHaveCount(0);
  await paired.look("write-over");
});

test("always allow here writes the rule that it shows", async ({ host, paired }) => {
  const hook = host.hook("Bash", { command: "cargo test" });
  await paired.open("cargo test");
  await expect(paired.button("Always allow here…")).toBeEnabled();
  await paired.look("always-offered");
  await paired.tap("Always allow here…");
  const rule = await paired.page.locator(".rule").innerText();
  expect(rule).toContain('shell = "cargo test"');
  await paired.look("always");
  await paired.tap("Approve");
  expect((await decisionOf(hook)).behavior).toBe("allow");
  expect(host.read("config.toml")).toContain(rule);
});

test("an agent's text stays text", async ({ host, paired }) => {
  const markup = `<img src=x onerror=alert(1)><a href="https://example.com">`;
  host.hook(`<b>Tool</b>`, { [markup]: `\u202eevil\u001b[2J` });
  await paired.open("<b>Tool</b>");
  await paired.sees("<img src=x onerror=alert(1)>");
  await expect(paired.page.locator("mark.hidden").first()).toHaveText("⟨U+202E⟩");
  await expect(paired.page.locator("main").locator("img, a, b")).toHaveCount(0);
  await paired.look("hostile");
});

test("approved is shown only once the host has confirmed it", async ({ host, paired }) => {
  const ask = host.ask("a");
  await paired.open("touch a");
  const { pid } = await host.json("daemon", "status");
  process.kill(pid, "SIGSTOP");
  try {
    await expect.poll(() => readFileSync(`/proc/${pid}/stat`, "utf8")).toContain(") T ");
    await paired.tap("Approve once");
    await paired.ends("Sending…");
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await paired.ends("Approved");
  await ask.succeed();
});

test("a card that is answered on the host is withdrawn, with its dialog", async ({
  host,
  paired,
}) => {
  host.ask("a");
  await paired.open("touch a");
  await paired.tap("Say why not…");
  await host.run("approve", (await host.json("pending"))[0].id);
  await paired.ends("Approved elsewhere");
  await expect(paired.page.getByRole("dialog")).toHaveCount(0);
});
