"""pi: one small file that loads the extension from this installation, so that upgrades reach it."""

import json
from pathlib import Path

from goal_auditor.agents.base.commands import anchored, host_command
from goal_auditor.agents.base.config_files import ConfigFile, Edit, refusal
from goal_auditor.agents.base.install import Installer, skill_edits
from goal_auditor.settings import agent_dir

_HEADER = "// Written by `goal-auditor install pi`. Remove it with `goal-auditor uninstall pi`."
_LOADER = """{header}
export default async function (pi) {{
  let extension;
  try {{
    extension = await import({module});
  }} catch (error) {{
    // pi itself must still start.
    const news = `goal-auditor did not load (${{error.message}}). Run "goal-auditor install pi" again.`;
    return void pi.on("session_start", (_event, ctx) => ctx.ui.notify(news, "error"));
  }}
  extension.default(pi, {launch});
}}
"""


class PiInstaller(Installer):
    next_steps = "Start pi, or /reload it, and type: /goal GOAL"

    def edits(self, installed: bool) -> list[Edit]:
        directory = agent_dir(None)
        assert directory is not None
        file = ConfigFile.read(directory / "extensions" / "goal-auditor.js")
        if file.text and not file.text.startswith(_HEADER):
            raise refusal(file.path, "goal-auditor did not write it, so it has to be moved away")
        module = Path(__file__).with_name("extension.js")
        env = {"PI_CODING_AGENT_DIR": str(directory), "PYTHONPATH": anchored("PYTHONPATH")}
        launch = json.dumps({"command": host_command(), "env": env})
        loader = _LOADER.format(header=_HEADER, module=json.dumps(str(module)), launch=launch)
        return [(file, loader if installed else ""), *skill_edits(directory / "skills", installed)]
