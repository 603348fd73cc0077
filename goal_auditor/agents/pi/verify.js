// `/verify`: hands each turn's transcript to the host, and the host's corrections to pi.
import { connect as connectTo } from "./relay.js";

const KEY = "goal-auditor-verifier";
const AUDITORS = "The auditor's model";
const ENTRY_CHARS = { said: 8000, tool: 1500, result: 1500 };
// At six bytes for an escaped character, a turn still fits the host's limit for one message.
const TURN_CHARS = 140_000;
const ESCAPE = /^\x1b(\[27(;1)?u)?$/;

const clip = (text, limit) => (text.length > limit ? `${text.slice(0, limit / 2)}\n[… cut …]\n${text.slice(-limit / 2)}` : text);
const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
const modelNames = (ctx) => ctx.modelRegistry.getAvailable().map(({ provider, id }) => `${provider}/${id}`);

/** A lasting connection, for status and corrections. Resolves, once the host answers, with a function that closes it. */
function openLink(path, { onEvent, onPrompt, onLost }) {
  return new Promise((resolve, reject) => {
    let greeted = false;
    const link = connectTo(path, "agent", {
      onEnd: (why) => (greeted ? onLost(why) : reject(new Error(`The goal-auditor host did not answer (${why}).`))),
      onMessage(message) {
        if (message.type === "event") onEvent(message);
        else if (message.type === "prompt") {
          onPrompt(message);
          link.send({ type: "prompt_ack", id: message.id });
        } else if (message.type === "hello_ack") {
          greeted = true;
          resolve(link.close);
        }
      },
    });
  });
}

class TurnRecorder {
  entries = [];
  prompted = false;
  #size = 0;

  add(kind, text, tool = "", ok = true) {
    const sizeOf = ([, words, name]) => words.length + name.length + 10;
    const entry = [kind, clip(text, ENTRY_CHARS[kind]).toWellFormed(), tool.slice(0, 100).toWellFormed(), ok];
    this.entries.push(entry);
    this.#size += sizeOf(entry);
    while (this.#size > TURN_CHARS) this.#size -= sizeOf(this.entries.shift());
  }
}

export default function (pi, host) {
  /** While the verifier is on: `model`, which is empty for the auditor's. */
  let wanted;
  let closeLink;
  let turn = new TurnRecorder();
  let request = "";

  const show = (ctx, text) => ctx.ui.setStatus(KEY, text && `verifier: ${text}`);
  const tell = (ctx, text, level) => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text));

  function disconnect() {
    closeLink?.();
    closeLink = undefined;
  }

  async function connect(ctx, model) {
    disconnect();
    show(ctx, "connecting");
    const { socket } = await host.start(ctx);
    closeLink = await openLink(socket, {
      onEvent: ({ kind, text }) => kind === "verifier" && show(ctx, text.startsWith("verifying") ? `${text} (Esc skips)` : text),
      onPrompt: ({ message, deliver_as }) =>
        pi.sendMessage({ customType: KEY, content: message, display: true }, { triggerTurn: true, deliverAs: deliver_as }),
      onLost(why) {
        closeLink = undefined;
        show(ctx, `disconnected (${why}); it restarts after the next turn`);
      },
    });
    const fresh = !ctx.sessionManager.getBranch().some((entry) => entry.message?.role === "assistant");
    const onEvent = ({ kind, text }) => kind === "warning" && tell(ctx, text, "warning");
    try {
      return await host.call(ctx, "verify_on", { model, fresh }, { onEvent });
    } catch (error) {
      disconnect();
      throw error;
    }
  }

  async function switchOff(ctx) {
    const connected = closeLink;
    wanted = undefined;
    disconnect();
    show(ctx, undefined);
    if (connected) await host.call(ctx, "verify_off", {});
  }

  async function command(words, ctx) {
    if (words === "off") {
      await switchOff(ctx);
      return tell(ctx, "The verifier is off.", "info");
    }
    const picked = words || (ctx.hasUI ? await ctx.ui.select("Verify each turn with", [AUDITORS, ...modelNames(ctx)]) : AUDITORS);
    if (!picked) return;
    const model = [AUDITORS, "on"].includes(picked) ? "" : picked;
    await switchOff(ctx);
    const { text } = await connect(ctx, model);
    wanted = { model };
    turn = new TurnRecorder();
    tell(ctx, text, "info");
  }

  pi.registerCommand("verify", {
    description: "Check what the agent says after every turn: /verify, /verify PROVIDER/MODEL, on or off",
    async handler(words, ctx) {
      try {
        await command(words.trim(), ctx);
      } catch (error) {
        show(ctx, undefined);
        if (!ctx.hasUI) throw error;
        tell(ctx, `The verifier is off. ${error.message}`, "error");
      }
    },
  });

  pi.on("message_end", ({ message: { role, content } }) => {
    if (role === "user") [request, turn.prompted] = [clip(textOf(content), ENTRY_CHARS.said).toWellFormed(), true];
    else if (role === "assistant" && wanted && textOf(content).trim()) turn.add("said", textOf(content));
  });
  pi.on("tool_execution_start", ({ toolName, args }) => {
    if (wanted) turn.add("tool", String(args?.command ?? args?.path ?? JSON.stringify(args)), toolName);
  });
  pi.on("tool_execution_end", ({ toolName, result, isError }) => {
    if (wanted) turn.add("result", textOf(result?.content), toolName, !isError);
  });

  // pi waits here, so that the project holds still while it is checked. What the user types is queued.
  pi.on("agent_before_settle", async (event, ctx) => {
    if (!wanted || event.continue || event.outcome !== "completed") return;
    const { entries, prompted } = turn;
    turn = new TurnRecorder();
    const skipping = new AbortController();
    const stopListening = ctx.ui.onTerminalInput((keys) => void (ESCAPE.test(keys) && skipping.abort()));
    try {
      if (!closeLink) await connect(ctx, wanted.model);
      const result = await host.call(ctx, "verify_turn", { entries, prompted, request, cwd: ctx.cwd }, skipping);
      if (result.text) tell(ctx, result.text, result.verdict === "verified" ? "info" : "warning");
      if (result.corrected) return { continue: true };
    } catch (error) {
      show(ctx, skipping.signal.aborted ? "skipped" : "unsure");
      if (!skipping.signal.aborted) tell(ctx, `This turn was NOT verified. ${error.message}`, "error");
    } finally {
      stopListening();
    }
  });

  pi.on("session_shutdown", disconnect);
}
