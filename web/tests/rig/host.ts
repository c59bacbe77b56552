// The real program, with a cleared environment and a throw-away home, on loopback.

import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { expect } from "@playwright/test";

export const repository = resolve(import.meta.dirname, "../../..");
export const sayso = process.env.SAYSO_BIN ?? join(repository, "target/debug/sayso");

export function program(name: string) {
  const paths = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  const found = paths.find(existsSync);
  if (!found) throw new Error(`${name} is not on PATH`);
  return found;
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export class Run {
  stdout = "";
  stderr = "";
  readonly status: Promise<number | null>;

  constructor(readonly process: ChildProcessWithoutNullStreams) {
    process.stdout.on("data", (chunk) => (this.stdout += chunk));
    process.stderr.on("data", (chunk) => (this.stderr += chunk));
    this.status = once(process, "close").then(([code]) => code);
  }

  async succeed() {
    expect(await this.status, this.stdout + this.stderr).toBe(0);
    return this.stdout;
  }

  /** The first match in what it prints. */
  async prints(pattern: RegExp) {
    await expect.poll(() => this.stdout + this.stderr).toMatch(pattern);
    return pattern.exec(this.stdout + this.stderr)?.[0] ?? "";
  }

  say(message: object) {
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
  }
}

export class Host {
  readonly root = mkdtempSync(join(tmpdir(), "sayso-web-"));
  readonly project = join(this.root, "shop");
  readonly env: Record<string, string> = {
    HOME: join(this.root, "home"),
    SAYSO_HOME: join(this.root, "sayso"),
    PATH: "/usr/bin:/bin",
  };
  private readonly runs: Run[] = [];

  constructor(readonly name: string) {
    for (const folder of [this.project, this.env.HOME, this.env.SAYSO_HOME]) mkdirSync(folder);
    this.configure("");
  }

  /** What comes before the first table in `config` goes in `[link]`. */
  configure(config: string) {
    const link = `[link]\nname = "${this.name}"\nlisten = "127.0.0.1:0"\n`;
    writeFileSync(join(this.env.SAYSO_HOME, "config.toml"), `${link}${config}\n`);
  }

  spawn(command: string, args: string[], env = {}) {
    const run = new Run(spawn(command, args, { cwd: this.project, env: { ...this.env, ...env } }));
    this.runs.push(run);
    return run;
  }

  start(...args: string[]) {
    return this.spawn(sayso, args);
  }

  run(...args: string[]) {
    return this.start(...args).succeed();
  }

  async json(...args: string[]) {
    return JSON.parse(await this.run(...args, "--json"));
  }

  async link(): Promise<string> {
    return JSON.parse(await this.start("pair", "--web", "--json").prints(/^\{.*\n/)).link;
  }

  /** Holds `touch NAME`. */
  ask(name: string) {
    return this.start("ask", "--", "touch", name);
  }

  has(name: string) {
    return existsSync(join(this.project, name));
  }

  put(name: string, text: string) {
    mkdirSync(dirname(join(this.project, name)), { recursive: true });
    writeFileSync(join(this.project, name), text);
  }

  /** As an agent runs its hook. */
  event(agent: string, event: string, fields: object) {
    const run = this.start("hook", agent);
    run.say({ hook_event_name: event, session_id: "s1", cwd: this.project, ...fields });
    run.process.stdin.end();
    return run;
  }

  hook(tool: string, input: object, event = "PermissionRequest", cwd = "/srv/shop") {
    return this.event("claude", event, { cwd, tool_name: tool, tool_input: input });
  }

  /** Makes the project a git repository. */
  branch(name: string) {
    return this.spawn("git", ["init", "--initial-branch", name]).succeed();
  }

  gate(command: string) {
    return this.hook("Bash", { command }, "PreToolUse", this.project);
  }

  /** The audit log's decisions, without what was done to sayso itself. */
  async decisions() {
    const lines = (await this.run("audit", "--json")).trim().split("\n");
    const entries = lines.flatMap((line) => JSON.parse(line));
    return entries.filter((it) => it.alias !== "sayso" || ["ask", "pair"].includes(it.tool));
  }

  read(file: string) {
    return readFileSync(join(this.env.SAYSO_HOME, file), "utf8");
  }

  async close() {
    for (const run of this.runs) run.process.kill();
    await this.start("daemon", "stop").status;
    await Promise.all(this.runs.map((run) => run.status));
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** What a hook told the agent. */
export async function decisionOf(hook: Run) {
  const output = JSON.parse(await hook.succeed()).hookSpecificOutput;
  return output.decision ?? { behavior: output.permissionDecision };
}
