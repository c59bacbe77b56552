// The real agents, each with a dummy key and a mock model that runs the commands it is given.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { program, repository, type Host } from "./host";

export interface Model {
  /** For the agent. */
  env: Record<string, string>;
  /** What the model has been told so far. */
  heard: () => string;
}

function save(host: Host, file: string, text: string) {
  const path = join(host.env.HOME, file);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

async function mock(host: Host, script: string, args: string[]) {
  const run = host.spawn("python3", [join(repository, "fixtures", script), ...args]);
  return { run, url: (await run.prints(/http:\S+\n/)).trim() };
}

export async function setUpClaude(host: Host, commands: string[]): Promise<Model> {
  const calls = commands.map((command) => ({ name: "Bash", input: { command } }));
  const script = save(host, "script.json", JSON.stringify(calls));
  const log = join(host.env.HOME, "model.jsonl");
  const args = ["--script", script, "--log", log, "--bodies"];
  const { url } = await mock(host, "claude-code/mock_api.py", args);
  const key = "sk-ant-dummy-key-for-a-mock-model-0000";
  const pastFirstRun = {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: [key.slice(-20)], rejected: [] },
    projects: { [host.project]: { hasTrustDialogAccepted: true } },
  };
  save(host, ".claude.json", JSON.stringify(pastFirstRun));
  await host.run("setup", "claude");
  const env = {
    ANTHROPIC_API_KEY: key,
    ANTHROPIC_BASE_URL: url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  };
  return { env, heard: () => (existsSync(log) ? readFileSync(log, "utf8") : "") };
}

export async function setUpCodex(host: Host, commands: string[]): Promise<Model> {
  const { run, url } = await mock(host, "agents/mock_model.py", commands);
  const config = `
    model = "gpt-5.5"
    model_provider = "mock"
    check_for_update_on_startup = false
    analytics.enabled = false
    [model_providers.mock]
    name = "mock"
    base_url = "${url}/v1"
    wire_api = "responses"
    env_key = "MOCK_KEY"
  `;
  save(host, ".codex/config.toml", config);
  await host.run("setup", "codex");
  return { env: { MOCK_KEY: "dummy" }, heard: () => run.stdout };
}

export async function setUpGemini(host: Host, commands: string[]): Promise<Model> {
  const { run, url } = await mock(host, "agents/mock_model.py", commands);
  const settings = {
    security: { auth: { selectedType: "gemini-api-key" } },
    privacy: { usageStatisticsEnabled: false },
  };
  save(host, ".gemini/settings.json", JSON.stringify(settings));
  await host.run("setup", "gemini");
  return { env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url }, heard: () => run.stdout };
}

/** Runs an agent with no terminal. */
export function headless(host: Host, agent: string, args: string[], { env }: Model) {
  const PATH = `${dirname(process.execPath)}:${host.env.PATH}`;
  const run = host.spawn(program(agent), args, { ...env, PATH });
  run.process.stdin.end();
  return run;
}
