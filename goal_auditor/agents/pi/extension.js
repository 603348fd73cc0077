// The extension that `goal-auditor install pi` adds. It relays to the session's host and decides nothing.
import goal from "./goal.js";
import { Host } from "./host.js";
import { registerTool } from "./relay.js";
import verify from "./verify.js";

// A correction from the verifier comes before the goal's own continuation.
const FEATURES = [verify, goal];

/** `launch` is written at install time: the host's command, and the variables that it must have. */
export default function (pi, launch) {
  // `run` has loaded its own relay, and has its own host.
  if (process.env.GOAL_AUDITOR_TOOLS) return;
  const host = new Host(pi, launch, (tool) => registerTool(pi, tool, host.call.bind(host)));
  const started = (_event, ctx) => host.start(ctx).then(() => {}, (error) => ctx.ui.notify(error.message, "error"));
  let starting;
  pi.on("session_start", (event, ctx) => {
    // pi does not wait for the host, except before its first request to the model.
    starting = started(event, ctx).catch(() => {});
  });
  pi.on("input", () => starting);
  pi.on("session_shutdown", () => host.stop());
  for (const feature of FEATURES) feature(pi, host);
}
