// The extension that `goal-auditor run` loads into pi. It relays the goal tools to the host and decides nothing.
import net from "node:net";

const SILENCE_MS = 30_000;

export function callHost(path, tool, args, signal, onEvent) {
  return new Promise((resolve, reject) => {
    const socket = net.createConnection({ path, signal });
    const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
    const fail = (why) => {
      socket.destroy();
      reject(new Error(`The goal-auditor host did not answer (${why}), so nothing was approved.`));
    };
    const handle = (message) => {
      if (message.type === "ping") send({ type: "pong" });
      else if (message.type === "event") onEvent(message);
      else if (message.type === "bye") fail(message.error ?? "it closed the connection");
      else if (message.type === "result") {
        resolve(message);
        socket.end();
      }
    };
    let pending = "";
    socket.setEncoding("utf8");
    socket.setTimeout(SILENCE_MS, () => fail("it stopped answering"));
    socket.on("error", (error) => fail(error.message));
    socket.on("close", () => fail("it closed the connection"));
    socket.on("data", (chunk) => {
      const lines = (pending + chunk).split("\n");
      pending = lines.pop();
      try {
        for (const line of lines) handle(JSON.parse(line));
      } catch (error) {
        fail(error.message);
      }
    });
    send({ type: "hello", version: 1, role: "relay" });
    send({ type: "call", id: 1, tool, arguments: args });
  });
}

const asResult = (text) => ({ content: [{ type: "text", text }], details: {} });

export default function (pi) {
  // pi's events do not list its tools, so the adapter looks for this line.
  pi.on("agent_start", () => {
    if (!pi.getActiveTools().includes("update_goal")) console.error("goal-auditor: update_goal is hidden");
  });
  for (const tool of JSON.parse(process.env.GOAL_AUDITOR_TOOLS)) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      promptSnippet: tool.description,
      // An edit in the same reply must land before the claim is audited.
      executionMode: "sequential",
      async execute(_id, args, signal, onUpdate) {
        const onEvent = (event) => onUpdate?.(asResult(event.text));
        const result = await callHost(process.env.GOAL_AUDITOR_SOCKET, tool.name, args ?? {}, signal, onEvent);
        return { ...asResult(result.text), terminate: result.stop === true };
      },
    });
  }
}
