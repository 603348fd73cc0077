"""Claude Code: three hooks, the MCP server, and permission for that server's tools alone."""

import os
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.commands import mcp_command
from goal_auditor.agents.base.config_files import ConfigFile, Edit, drop_if_empty, edit_json, section
from goal_auditor.agents.base.install import SERVER, Installer, set_hooks, skill_edits
from goal_auditor.agents.claude import SETTINGS

_PERMISSION = f"mcp__{SERVER}"


class ClaudeInstaller(Installer):
    next_steps = 'In a project, run `goal-auditor goal set "GOAL"`, then start claude and tell it to begin.'

    def edits(self, installed: bool) -> list[Edit]:
        variable, default = SETTINGS
        chosen = os.environ.get(variable)
        directory = Path(chosen or default).expanduser()

        def settings(document: dict[str, Any]) -> None:
            set_hooks(document, "claude", installed)
            if installed or _PERMISSION in str(document.get("permissions")):
                permissions = section(document, "permissions", dict)
                allowed = section(permissions, "allow", list)
                if not installed:
                    allowed[:] = [rule for rule in allowed if rule != _PERMISSION]
                elif _PERMISSION not in allowed:
                    allowed.append(_PERMISSION)
                drop_if_empty(permissions, "allow")
                drop_if_empty(document, "permissions")

        def servers(document: dict[str, Any]) -> None:
            if installed:
                program, *words = mcp_command()
                server = section(section(document, "mcpServers", dict), SERVER, dict)
                server.update(type="stdio", command=program, args=words, alwaysLoad=True)
            elif isinstance(known := document.get("mcpServers"), dict) and known.pop(SERVER, None):
                drop_if_empty(document, "mcpServers")

        return [
            edit_json(ConfigFile.read(directory / "settings.json"), settings),
            edit_json(ConfigFile.read((directory if chosen else Path.home()) / ".claude.json"), servers),
            *skill_edits(directory / "skills", installed),
        ]
