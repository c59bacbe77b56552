import { setTimeout } from "node:timers/promises";
import type { Plugin } from "@opencode-ai/plugin";
import { sayso } from "./hook";

type Session = {
  parent?: string;
  name?: string;
  text?: string;
  turn: AbortController;
  calls: Map<string, object>;
};

export const Sayso: Plugin = async ({ client, directory }) => {
  const sessions = new Map<string, Session>();
  const prompts = new Map<string, AbortController>();
  let servers: string[] = [];
  let stopping: Promise<unknown> = Promise.resolve();

  const session = (id: string): Session => {
    const found = sessions.get(id) ?? { turn: new AbortController(), calls: new Map() };
    sessions.set(id, found);
    return found;
  };
  const root = (id: string): string => (session(id).parent ? root(session(id).parent ?? id) : id);
  const send = (event: string, id: string, fields = {}, signal?: AbortSignal) => {
    const [top, subagent] = [root(id), session(id).parent && id];
    return sayso(
      { event, cwd: directory, session: top, subagent, name: session(top).name, ...fields },
      signal,
    );
  };
  const call = (name: string, id: string, args: unknown) => {
    // An MCP tool is named SERVER_TOOL, and either part can have a `_`.
    const server = servers.find((it) => name.startsWith(`${it.replace(/[^\w-]/g, "_")}_`));
    return { server, tool: server ? name.slice(server.length + 1) : name, id, args };
  };

  return {
    async config({ mcp }) {
      servers = Object.keys(mcp ?? {}).sort((a, b) => b.length - a.length);
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const [{ calls, turn }, fields] = [session(sessionID), call(tool, callID, args)];
      const { decision, reason } = await send("call", sessionID, fields, turn.signal);
      if (decision === "deny") throw new Error(reason);
      calls.set(callID, fields);
    },
    async "tool.execute.after"({ sessionID, callID }) {
      await send("ran", sessionID, session(sessionID).calls.get(callID));
    },
    async "chat.message"({ sessionID }, { parts }) {
      const text = parts
        .map((part) => (part.type === "text" && !part.synthetic ? part.text : ""))
        .join("");
      if (!session(sessionID).parent) await send("instruction", sessionID, { text });
    },
    async "experimental.text.complete"({ sessionID }, { text }) {
      session(sessionID).text = text;
    },
    async event({ event: { type, properties } }) {
      const id = properties.sessionID;
      if (type === "session.created" || type === "session.updated") {
        const { parentID, title } = properties.info;
        Object.assign(session(id), {
          parent: parentID,
          name: title.startsWith("New session - ") ? undefined : title,
        });
      } else if (type === "permission.asked") {
        const [fields, prompt] = [
          session(id).calls.get(properties.tool?.callID),
          new AbortController(),
        ];
        if (!fields) return;
        prompts.set(properties.id, prompt);
        const signal = AbortSignal.any([prompt.signal, session(id).turn.signal]);
        const { decision, reason } = await send("prompt", id, fields, signal);
        prompts.delete(properties.id);
        if (decision !== "allow" && decision !== "deny") return;
        // The client's own method for this cannot carry a reason.
        const body =
          decision === "allow" ? { reply: "once" } : { reply: "reject", message: reason };
        await client._client.post({ url: `/permission/${properties.id}/reply`, body });
      } else if (type === "permission.replied") {
        prompts.get(properties.requestID)?.abort();
      } else if (type === "session.idle") {
        // After Esc, this withdraws whatever still waits.
        const { turn, parent, text } = session(id);
        turn.abort();
        Object.assign(session(id), {
          turn: new AbortController(),
          calls: new Map(),
          text: undefined,
        });
        if (parent) return;
        const stop = send("stop", id, { text }, session(id).turn.signal);
        stopping = stop;
        const { instruction } = await stop;
        if (!instruction) return;
        await client.session.promptAsync({
          path: { id },
          body: { parts: [{ type: "text", text: instruction }] },
        });
      }
    },
    async dispose() {
      // The last stop should be heard first, unless it waits for a reply.
      await Promise.race([stopping, setTimeout(1000)]);
      for (const [id, { turn, parent }] of sessions) {
        turn.abort();
        if (!parent) await send("end", id);
      }
    },
  };
};
