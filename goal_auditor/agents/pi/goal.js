// `/goal`, its status line, and the continuation of an agent that stops with the goal open.
import { setTimeout as sleep } from "node:timers/promises";

const KEY = "goal-auditor";
const WORDS = ["pause", "resume", "clear"];
const MAX_COMMAND_CHARS = 20_000;

const message = (content) => ({ customType: KEY, content, display: true });
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

export default function (pi, host) {
  let open = false;
  let pursuing = false; // Stays true after the goal has left "open", until the user has been told.
  let status = "";
  let failure;
  let countdown; // While an outage is waited out.

  const showStatus = (ctx, text) => ctx.ui.setStatus(KEY, text || undefined);
  const tell = (ctx, result) => {
    pursuing = open;
    if (ctx.hasUI) ctx.ui.notify(result.text, result.status.includes("PAUSED") ? "warning" : "info");
    else console.error(result.text);
  };
  host.listeners.push((result, ctx) => {
    open = result.open ?? open;
    pursuing ||= open;
    showStatus(ctx, (status = result.status ?? status));
    if (!open) clearInterval(countdown);
  });

  // pi stays idle meanwhile, so that the user can pause the goal, or carry on with another model.
  function continueLater(ctx, { prompt, wait_s }) {
    const until = Date.now() + wait_s * 1000;
    clearInterval(countdown);
    countdown = setInterval(() => {
      const left = Math.ceil((until - Date.now()) / 1000);
      if (left > 0) return showStatus(ctx, `goal: waiting for the provider, ${clock(left)}`);
      clearInterval(countdown);
      showStatus(ctx, status);
      pi.sendMessage(message(prompt), { triggerTurn: true, deliverAs: "followUp" });
    }, 500);
  }
  pi.on("agent_start", () => clearInterval(countdown));
  pi.on("session_shutdown", () => clearInterval(countdown));

  pi.registerCommand("goal", {
    description: "Work until an audit approves: /goal TEXT, or pause, resume, clear",
    getArgumentCompletions: (prefix) =>
      WORDS.filter((word) => prefix && word !== prefix && word.startsWith(prefix)).map((value) => ({ value, label: value })),
    async handler(words, ctx) {
      try {
        if (open && !["", "status"].includes(words.trim()) && !ctx.isIdle()) {
          ctx.abort();
          await ctx.waitForIdle();
        }
        const onEvent = (event) => {
          if (event.kind === "warning" || event.kind === "info") ctx.ui.notify(event.text, event.kind);
          else showStatus(ctx, `goal: ${event.text}`);
        };
        const result = await host.call(ctx, "goal", { words }, { onEvent });
        if (!result.prompt) return tell(ctx, result);
        pi.sendMessage(message(result.prompt), { triggerTurn: true, deliverAs: "followUp" });
        // Without a terminal, pi ends as soon as its command has.
        if (!ctx.hasUI) await ctx.waitForIdle();
      } catch (error) {
        showStatus(ctx, status);
        if (!ctx.hasUI) throw error;
        ctx.ui.notify(error.message, "error");
      }
    },
  });

  pi.on("session_start", (_event, ctx) => {
    host.call(ctx, "goal", { words: "" }).catch(() => {});
  });

  // A lost event can only make the goal pause sooner, and the turn's end reports a host that has gone.
  const relay = (ctx, event) => (open ? host.call(ctx, "event", event).catch(() => {}) : undefined);

  pi.on("tool_execution_start", async ({ type, toolName, args }, ctx) => {
    const command = typeof args?.command === "string" ? args.command.slice(0, MAX_COMMAND_CHARS) : undefined;
    await relay(ctx, { type, toolName, args: { command } });
    if (pursuing && !open) ctx.abort();
    if (toolName === "update_goal" && open) showStatus(ctx, "goal: auditing (Esc aborts)");
  });

  pi.on("message_end", async ({ type, message: { role, usage, stopReason, errorMessage } }, ctx) => {
    if (role !== "assistant") return;
    failure = stopReason === "error" ? errorMessage || "The provider failed." : undefined;
    await relay(ctx, { type, message: { role, usage } });
  });

  async function settle(ctx) {
    try {
      const result = await host.call(ctx, "settle", { error: failure });
      if (result.text) tell(ctx, result);
      if (result.wait_s === undefined) return result.prompt;
      if (ctx.hasUI) return continueLater(ctx, result);
      // Without a terminal, pi ends as soon as it is idle.
      await sleep(result.wait_s * 1000);
      return result.prompt;
    } catch (error) {
      ctx.ui.notify(`The goal is NOT complete. ${error.message}`, "error");
    }
  }

  pi.on("agent_before_settle", async (event, ctx) => {
    if (!pursuing || event.continue) return;
    const prompt = await settle(ctx);
    if (prompt) return { entries: [...event.entries, { type: "custom_message", ...message(prompt) }], continue: true };
  });

  pi.on("agent_settled", async (event, ctx) => {
    if (!pursuing || !event.aborted) return;
    // Esc leaves the goal as it was. An abort of ours, on a pause, still has to be explained.
    if (open) showStatus(ctx, status);
    else await settle(ctx);
  });
}
