import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sayso } from "./hook";

export default function (pi: ExtensionAPI): void {
  const send = (event: string, context: ExtensionContext, fields = {}, signal?: AbortSignal) => {
    const session = context.sessionManager.getSessionId();
    return sayso(
      { event, cwd: context.cwd, session, name: pi.getSessionName(), ...fields },
      signal,
    );
  };
  const call = (event: { toolName: string; toolCallId: string; input: unknown }) => {
    const space = pi.getAllTools().find((tool) => tool.name === event.toolName)?.namespace;
    // In the tool's name, its server's has had its hyphens replaced.
    const server = space?.name.startsWith("mcp__") ? space.aliases?.[0] : undefined;
    const tool = server ? event.toolName.slice(`${space?.name}__`.length) : event.toolName;
    return { server, tool, id: event.toolCallId, args: event.input };
  };
  let lastMessage = "";
  let stopping = new AbortController();

  pi.on("tool_call", async (event, context) => {
    const { decision, reason } = await send("call", context, call(event), context.signal);
    return decision === "deny" ? { block: true, reason } : undefined;
  });
  pi.on("tool_result", async (event, context) => void (await send("ran", context, call(event))));
  pi.on("session_start", async (_, context) => void (await send("start", context)));
  pi.on("before_agent_start", async (event, context) => {
    stopping.abort();
    await send("instruction", context, { text: event.prompt });
  });
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    lastMessage = message.content.map((part) => (part.type === "text" ? part.text : "")).join("");
  });
  pi.on("agent_settled", async (_, context) => {
    stopping = new AbortController();
    const replied = send("stop", context, { text: lastMessage }, stopping.signal).then((answer) => {
      if (answer.instruction) pi.sendUserMessage(answer.instruction, { deliverAs: "followUp" });
    });
    // At a terminal, the person can type while sayso waits. Without one, Pi would exit.
    if (!context.hasUI) await replied;
  });
  pi.on("session_shutdown", async (_, context) => {
    stopping.abort();
    await send("end", context);
  });
}
