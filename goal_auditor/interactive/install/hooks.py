"""The `hooks` object, which Claude Code and Codex spell alike."""

from typing import Any

from goal_auditor.host.hook import EVENTS, TIMEOUTS_S
from goal_auditor.host.launch import hook_command, is_hook_command
from goal_auditor.interactive.install.json_text import drop_if_empty, section

SERVER = "goal-auditor"
TOOL_TIMEOUT_S = 24 * 3600
"""For the agent's MCP client. An audit has limits of its own."""


def set_hooks(document: dict[str, Any], agent: str, installed: bool) -> None:
    if not installed and not any(map(_ours_in, _groups(document))):
        return
    hooks = section(document, "hooks", dict)
    for event, name in EVENTS.items():
        groups = section(hooks, name, list)
        wanted = {"type": "command", "command": hook_command(agent, event), "timeout": TIMEOUTS_S[event]}
        found = [(group, hook) for group in groups for hook in _ours_in(group)]
        if installed and found:
            # In its place: Codex remembers the user's trust in each hook by its position.
            found.pop(0)[1].update(wanted)
        elif installed:
            groups.append({"hooks": [wanted]})
        for group, hook in found:
            group["hooks"] = [other for other in group["hooks"] if other is not hook]
            if not group["hooks"]:
                groups.remove(group)
        drop_if_empty(hooks, name)
    drop_if_empty(document, "hooks")


def _groups(document: dict[str, Any]) -> list[object]:
    hooks = document.get("hooks")
    lists = hooks.values() if isinstance(hooks, dict) else ()
    return [group for groups in lists if isinstance(groups, list) for group in groups]


def _ours_in(group: object) -> list[dict[str, Any]]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    listed = hooks if isinstance(hooks, list) else []
    return [hook for hook in listed if isinstance(hook, dict) and is_hook_command(hook.get("command"))]
