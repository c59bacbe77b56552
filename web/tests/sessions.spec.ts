import { expect, test } from "./rig";

const HOSTILE = `<img src=x onerror=alert(1)> \u202egnp.exe \u001b[2J ${"W".repeat(300)}`;

test("sessions are listed by need, with what each did, and their text stays text", async ({
  host,
  paired,
}) => {
  await paired.follow("Sessions");
  await paired.sees("No sessions");
  await paired.look("sessions-empty");
  await host.branch("main");
  const claude = (event: string, session_id: string, fields: object) =>
    host.event("claude", event, { session_id, ...fields });
  const bash = (command: string) => ({ tool_name: "Bash", tool_input: { command } });
  await claude("UserPromptSubmit", "s1", { prompt: "Fix the login form" }).succeed();
  await claude("UserPromptSubmit", "s2", { prompt: "Clear out the old data" }).succeed();
  await claude("UserPromptSubmit", "s3", { prompt: "Update the changelog" }).succeed();
  await claude("Stop", "s3", { last_assistant_message: "The changelog is up to date." }).succeed();
  claude("PermissionRequest", "s2", bash("make clean"));
  const cards = paired.page.locator("a.card");
  await expect(cards).toHaveText([
    /waiting for .*Clear out the old data.*shop \(main\)/,
    /idle for .*The changelog is up to date/,
    /working for .*Fix the login form/,
  ]);
  await paired.look("sessions");

  const name = await cards.first().locator("strong").innerText();
  await paired.open(`${name} · shop (main)`);
  await expect(paired.page.locator(".asker")).toHaveText(`${name} · shop (main)`);
  await paired.sees("Clear out the old data");
  await paired.tap("Deny");
  await paired.follow("Done");
  await paired.follow("History");
  await paired.sees(`${name} · shop (main)`);

  await paired.follow("Sessions");
  await paired.follow("Fix the login form");
  await paired.sees("No call is on record");
  for (const command of ["ls", "git diff", "npm test", `echo '${HOSTILE}'`]) {
    await claude("PreToolUse", "s1", bash(command)).succeed();
  }
  await claude("Stop", "s1", { last_assistant_message: HOSTILE }).succeed();
  await paired.tap("Show all 4");
  await expect(paired.page.locator(".summary")).toHaveText([/<img/, "npm test", "git diff", "ls"]);
  await expect(paired.page.locator(".card.written").last()).toContainText("⟨ESC⟩[2J");
  expect(await paired.page.locator("main").innerText()).not.toContain("\u202e");
  await expect(paired.page.locator("main img")).toHaveCount(0);
  await paired.sees("sayso harness run -- claude");
  await expect(paired.button("Send")).toHaveCount(0);
  await paired.look("session-hostile");
  await paired.follow("Back");
  await paired.look("sessions-hostile");
});

test("a reply that waits for its session fails aloud if the host restarts", async ({
  host,
  paired,
}) => {
  await paired.follow("Sessions");
  await host.run("away");
  await expect(paired.page.getByRole("switch")).toBeChecked();
  await host.event("codex", "UserPromptSubmit", { prompt: "Port the parser" }).succeed();
  await paired.follow("Port the parser");
  await paired.reply("Then run the tests.");
  await paired.sees("Queued: ");
  await host.run("daemon", "stop");
  await host.run("daemon", "start");
  await paired.sees("Failed: ");
  await paired.keptInHistory('"failed"');
  await paired.page.reload();
  await expect(paired.page.locator(".bubble.failed")).toContainText("Then run the tests.");

  await paired.cdp.send("WebAuthn.clearCredentials", { authenticatorId: paired.authenticatorId });
  await paired.reply("Not signed.");
  await paired.sees("The passkey was not used, so nothing was sent.");
  await expect(paired.page.getByLabel("Message the agent")).toHaveValue("Not signed.");
  await expect(paired.page.locator(".bubble")).toHaveCount(1);
  await paired.look("session-failed");
});

test("messages go to and from a session, and a notice is listed", async ({ host, paired }) => {
  const agent = host.start("mcp", "--channel");
  const clientInfo = { name: "claude-code", version: "2" };
  const params = { protocolVersion: "2025-06-18", clientInfo, capabilities: {} };
  agent.say({ jsonrpc: "2.0", id: 1, method: "initialize", params });
  await agent.prints(/claude\/channel/);
  agent.say({ jsonrpc: "2.0", method: "notifications/initialized" });
  await host.run("pause", "1m");
  await paired.follow("Sessions");
  await paired.sees("sayso is paused");
  await paired.sees("claude");
  await paired.look("notices");

  await paired.follow("claude");
  await paired.reply("Run the tests first.");
  await paired.sees("Sent: ");
  await agent.prints(/Run the tests first/);
  const reply = { name: "reply", arguments: { text: "All 212 pass." } };
  agent.say({ jsonrpc: "2.0", id: 2, method: "tools/call", params: reply });
  await paired.sees("All 212 pass.");
  await paired.look("session-channel");
  agent.process.stdin.end();
  await paired.sees("This session has ended.");
});
