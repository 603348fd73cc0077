// A lasting connection to the host, on which it sends status and corrections.
import net from "node:net";
import { createInterface } from "node:readline";

const SILENCE_MS = 30_000;

/** Resolves, once the host has answered, with a function that closes the link. `onLost` is for any other end. */
export function openLink(path, { onEvent, onPrompt, onLost }) {
  return new Promise((resolve, reject) => {
    const socket = net.createConnection({ path });
    const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
    let onEnd = (why) => reject(new Error(`The goal-auditor host did not answer (${why}).`));
    const end = (why) => {
      const tell = onEnd;
      onEnd = () => {};
      socket.destroy();
      tell(why);
    };
    const close = () => {
      onEnd = () => {};
      socket.end('{"type":"bye"}\n');
    };
    const handle = (message) => {
      if (message.type === "ping") send({ type: "pong" });
      else if (message.type === "event") onEvent(message);
      else if (message.type === "bye") end(message.error ?? "it has ended");
      else if (message.type === "prompt") {
        onPrompt(message);
        send({ type: "prompt_ack", id: message.id });
      } else if (message.type === "hello_ack") {
        onEnd = onLost;
        resolve(close);
      }
    };
    socket.setTimeout(SILENCE_MS, () => end("it stopped answering"));
    socket.on("close", () => end("it closed the connection"));
    const lines = createInterface({ input: socket });
    lines.on("error", (error) => end(error.message));
    lines.on("line", (line) => {
      try {
        handle(JSON.parse(line));
      } catch (error) {
        end(error.message);
      }
    });
    send({ type: "hello", version: 1, role: "agent" });
  });
}
