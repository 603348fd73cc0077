// The extension that `goal-auditor run` loads into pi. It relays the goal tools to the host and decides nothing.
// The installed extension uses the same socket client, and registers its tools in the same way.
import net from "node:net";

const SILENCE_MS = 30_000;

/** Greets the host and answers its pings. `onEnd` is told why the connection ended, unless `close` ended it. */
export function connect(path, role, { signal, onMessage, onEnd }) {
  const socket = net.createConnection({ path, signal });
  const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
  let ended = false;
  const end = (why) => {
    socket.destroy();
    if (!ended) onEnd(why);
    ended = true;
  };
  const close = () => {
    ended = true;
    socket.end('{"type":"bye"}\n');
  };
  const handle = (message) => {
    if (message.type === "ping") send({ type: "pong" });
    else if (message.type === "bye") end(message.error ?? "it has ended");
    else onMessage(message);
  };
  let pending = "";
  socket.setEncoding("utf8");
  socket.setTimeout(SILENCE_MS, () => end("it stopped answering"));
  socket.on("error", (error) => end(error.message));
  socket.on("close", () => end("it closed the connection"));
  socket.on("data", (chunk) => {
    const lines = (pending + chunk).split("\n");
    pending = lines.pop();
    try {
      for (const line of lines) handle(JSON.parse(line));
    } catch (error) {
      end(error.message);
    }
  });
  send({ type: "hello", version: 1, role });
  return { send, close };
}

export function callHost(path, tool, args, { signal, onEvent } = {}) {
  return new Promise((resolve, reject) => {
    const connection = connect(path, "relay", {
      signal,
      onEnd: (why) => reject(new Error(`The goal-auditor host did not answer (${why}), so nothing was approved.`)),
      onMessage(message) {
        if (message.type === "event") onEvent?.(message);
        if (message.type !== "result") return;
        resolve(message);
        connection.close();
      },
    });
    connection.send({ type: "call", id: 1, tool, arguments: args });
  });
}

const asResult = (text) => ({ content: [{ type: "text", text }], details: {} });

/** `call(ctx, name, args, { signal, onEvent })` gets the result from the host. */
export function registerTool(pi, tool, call) {
  pi.registerTool({
    ...tool,
    label: tool.name,
    promptSnippet: tool.description,
    // An edit in the same reply must land before the project is looked at.
    executionMode: "sequential",
    async execute(_id, args, signal, onUpdate, ctx) {
      const onEvent = (event) => onUpdate?.(asResult(event.text));
      const result = await call(ctx, tool.name, args ?? {}, { signal, onEvent });
      return { ...asResult(result.text), terminate: result.stop === true };
    },
  });
}

export default function (pi) {
  // pi's events do not list its tools, so the driver looks for this line.
  pi.on("agent_start", () => {
    if (!pi.getActiveTools().includes("update_goal")) console.error("goal-auditor: update_goal is hidden");
  });
  const call = (_ctx, ...request) => callHost(process.env.GOAL_AUDITOR_SOCKET, ...request);
  for (const tool of JSON.parse(process.env.GOAL_AUDITOR_TOOLS)) registerTool(pi, tool, call);
}
