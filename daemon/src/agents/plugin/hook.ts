import { execFile } from "node:child_process";

declare const SETUP: { program: string; args: string[]; readOnly: string[]; advice: string };

/** The contract of `sayso hook generic`. */
export type Event = { event: string; cwd: string; tool?: string; [field: string]: unknown };
type Answer = { decision?: "allow" | "deny" | "defer"; reason?: string; instruction?: string };

/** Hands sayso one event. If that fails, a call is denied unless its tool only reads. */
export async function sayso(event: Event, signal?: AbortSignal): Promise<Answer> {
  try {
    const output = await new Promise<string>((resolve, reject) => {
      const options = { cwd: event.cwd, signal };
      const child = execFile(SETUP.program, SETUP.args, options, (error, stdout, stderr) => {
        if (error?.code === 2) resolve(JSON.stringify({ decision: "deny", reason: stderr }));
        else if (error) reject(error);
        else resolve(stdout);
      });
      child.stdin?.on("error", () => undefined).end(JSON.stringify(event));
    });
    return JSON.parse(output || "{}");
  } catch {
    if (event.event !== "call") return {};
    if (signal?.aborted) return { decision: "deny", reason: "The call was cancelled." };
    const reads = !event.server && SETUP.readOnly.includes(event.tool ?? "");
    return reads ? {} : { decision: "deny", reason: SETUP.advice };
  }
}
