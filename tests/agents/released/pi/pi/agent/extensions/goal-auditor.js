// Written by `goal-auditor install pi`. Remove it with `goal-auditor uninstall pi`.
export default async function (pi) {
  let extension;
  try {
    extension = await import("@PACKAGE@/interactive/pi/extension.js");
  } catch (error) {
    // pi itself must still start.
    const news = `goal-auditor did not load (${error.message}). Run "goal-auditor install pi" again.`;
    return void pi.on("session_start", (_event, ctx) => ctx.ui.notify(news, "error"));
  }
  extension.default(pi, {"command": ["@PYTHON@", "-P", "-m", "goal_auditor.interactive.host"], "env": {"PI_CODING_AGENT_DIR": "@HOME@/.pi/agent", "PYTHONPATH": ""}});
}
