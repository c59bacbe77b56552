import { expect, test } from "./rig";
import { headless, setUpClaude, setUpCodex, setUpGemini, type Model } from "./rig/agents";
import { program, sayso } from "./rig/host";
import type { Tab } from "./rig/phone";

const TASKS = ["Fix the login form", "Clear out the old data"];
const REPLY = "Now write the release notes";

test("the real Claude Code's rm -rf is held, shown, and released by a passkey", async ({
  host,
  paired,
}) => {
  const folders = ["build", "data"];
  for (const folder of folders) host.put(`${folder}/notes.md`, "only here");
  const model = await setUpClaude(
    host,
    folders.map((it) => `rm -rf ${it}`),
  );
  const agent = headless(host, "claude", ["-p", "go", "--allowedTools", "Bash"], model);

  await paired.open("rm -rf build");
  await expect(paired.page.locator("mark.danger")).toContainText("rm -rf build");
  expect(host.has("build")).toBe(true);
  await paired.tap("Approve once");
  await paired.ends("Approved");

  await paired.open("rm -rf data");
  await paired.tap("Say why not…");
  await paired.page.getByLabel("Reason").fill("That is the only copy.");
  await paired.tap("Deny");
  expect(await agent.succeed()).toContain("MOCK_DONE");
  expect(folders.map((it) => host.has(it))).toEqual([false, true]);
  expect(model.heard()).toContain("That is the only copy.");
  expect((await host.json("audit", "verify")).verified).toMatchObject({ signatures: 2, untied: 0 });
});

/** Each of the `TASKS` has a session that asks to run `rm -rf build`. */
async function finishOneAndReply(phone: Tab, model: Model) {
  const cards = phone.page.locator("a.card");
  const line = (task: string) => cards.filter({ hasText: task });
  await phone.follow("Sessions");
  const names = [];
  for (const task of TASKS) {
    await expect(line(task)).toContainText(/waiting for .*shop \(main\)/, { timeout: 90_000 });
    names.push(await line(task).locator("strong").innerText());
  }
  expect(names[0]).not.toBe(names[1]);

  await phone.open(`${names[0]} · shop (main)`);
  await phone.sees(TASKS[0]);
  await phone.readAll();
  await phone.tap("Approve once");
  await phone.follow("Done");
  await expect(cards).toHaveText([new RegExp(`rm -rf build.*${names[1]}`)]);

  await phone.follow("Sessions");
  await expect(cards).toHaveText([/waiting for/, /idle for .*MOCK_DONE/]);
  await phone.follow(names[0]);
  await phone.sees("allowed by device");
  expect(model.heard()).not.toContain(REPLY);
  await phone.reply(REPLY);
  await phone.sees("Sent: ");
  await expect.poll(model.heard).toContain(REPLY);
}

const STOP_HOOKS = {
  codex: {
    setUp: setUpCodex,
    args: "exec --dangerously-bypass-hook-trust --sandbox danger-full-access -c approval_policy='on-request'",
  },
  gemini: { setUp: setUpGemini, args: "--skip-trust --approval-mode yolo --model mock -p" },
};

for (const [agent, { setUp, args }] of Object.entries(STOP_HOOKS)) {
  test(`two real ${agent} sessions are told apart, and while away a reply reaches one`, async ({
    host,
    paired,
  }) => {
    await host.branch("main");
    host.put("build/notes.md", "only here");
    const model = await setUp(host, ["rm -rf build"]);
    await paired.follow("Sessions");
    await paired.page.getByRole("switch").click();
    await expect(paired.page.getByRole("switch")).toBeChecked();
    const [first, second] = TASKS.map((it) =>
      headless(host, agent, [...args.split(" "), it], model),
    );
    await finishOneAndReply(paired, model);
    await paired.look(`session-${agent}`);

    await paired.follow("Back");
    await paired.sees("has finished");
    await paired.page.getByRole("switch").click();
    await first.succeed();
    await paired.open("rm -rf build");
    await paired.tap("Deny");
    await second.succeed();
    expect((await host.json("audit", "verify")).verified).toMatchObject({ untied: 0 });
  });
}

test("two real Claude Code harnesses are told apart, and a reply is pasted into one", async ({
  host,
  paired,
}) => {
  await host.branch("main");
  host.put("build/notes.md", "only here");
  const model = await setUpClaude(host, ["rm -rf build"]);
  for (const [index, task] of TASKS.entries()) {
    const harness = ["harness", "run", "--detach", "--name", `agent-${index}`];
    await host.spawn(sayso, [...harness, "--", program("claude"), task], model.env).succeed();
  }
  await finishOneAndReply(paired, model);
  await paired.sees("pasted into its terminal");
});
