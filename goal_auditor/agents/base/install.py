"""Adding goal-auditor to an agent's user-level set-up, and taking it out again.

An installer does not write. It reads each file and works out the text that the file should have, with
goal-auditor or without it. So installing twice changes nothing, an older installation is replaced in its
place, and nothing is written unless every file could be understood.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.commands import HOOK_EVENTS, HOOK_TIMEOUTS_S, hook_command, is_hook_command
from goal_auditor.agents.base.config_files import ConfigFile, Edit, apply, drop_if_empty, section
from goal_auditor.skills import SKILLS, skill_text

SERVER = "goal-auditor"
"""The name of the installed MCP server."""

_MARK = "<!-- Written by `goal-auditor install`. Delete this line to keep your own edits. -->"


class Installer(ABC):
    next_steps: str
    """What the user is told to do after installing."""

    @abstractmethod
    def edits(self, installed: bool) -> list[Edit]: ...

    def set_up(self, *, installed: bool) -> list[Path]:
        """Returns the files that changed."""
        return apply(self.edits(installed))


def skill_edits(directory: Path, installed: bool) -> list[Edit]:
    """The review loop's guides, in an agent's directory of skills. One without our mark is the user's."""
    edits = []
    for name in SKILLS:
        file = ConfigFile.read(directory / name / "SKILL.md")
        if not file.text or _MARK in file.text:
            edits.append((file, f"{skill_text(name)}\n{_MARK}\n" if installed else ""))
    return edits


def set_hooks(document: dict[str, Any], agent: str, installed: bool) -> None:
    """Edit the `hooks` object, which every agent that has hooks spells alike."""
    if not installed and not _has_our_hook(document):
        return
    hooks = section(document, "hooks", dict)
    for event, name in HOOK_EVENTS.items():
        groups = section(hooks, name, list)
        wanted = {"type": "command", "command": hook_command(agent, event), "timeout": HOOK_TIMEOUTS_S[event]}
        found = [(group, hook) for group in groups for hook in _ours_in(group)]
        if installed and found:
            # In its place: an agent may remember the user's trust in each hook by its position.
            found.pop(0)[1].update(wanted)
        elif installed:
            groups.append({"hooks": [wanted]})
        for group, hook in found:
            group["hooks"] = [other for other in group["hooks"] if other is not hook]
            if not group["hooks"]:
                groups.remove(group)
        drop_if_empty(hooks, name)
    drop_if_empty(document, "hooks")


def _has_our_hook(document: dict[str, Any]) -> bool:
    hooks = document.get("hooks")
    if isinstance(hooks, dict):
        for groups in hooks.values():
            if isinstance(groups, list) and any(map(_ours_in, groups)):
                return True
    return False


def _ours_in(group: object) -> list[dict[str, Any]]:
    match group:
        case {"hooks": list(hooks)}:
            return [hook for hook in hooks if isinstance(hook, dict) and is_hook_command(hook.get("command"))]
    return []
