"""Codex: three hooks in hooks.json, and the MCP server in config.toml."""

import os
from pathlib import Path
from typing import Any

from goal_auditor.host.launch import mcp_command
from goal_auditor.interactive.install import skills
from goal_auditor.interactive.install.files import Edit, File, refusal
from goal_auditor.interactive.install.hooks import SERVER, TOOL_TIMEOUT_S, set_hooks
from goal_auditor.interactive.install.json_text import edited
from goal_auditor.interactive.install.toml_text import value_at, with_table

NEXT_STEPS = (
    "Start codex and trust the three hooks when it asks, or in /hooks: until then it skips them silently.\n"
    'In a project, run `goal-auditor goal set "GOAL"`, then tell codex to begin.'
)
_NAMESPACE = "mcp__goal_auditor"
# Otherwise our tools hide inside a script tool, which stops waiting for an audit after 30 s.
_DIRECT = "direct_only_tool_namespaces"


def edits(installed: bool) -> list[Edit]:
    directory = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    hooks = edited(File.read(directory / "hooks.json"), lambda found: set_hooks(found, "codex", installed))
    config = _configured(File.read(directory / "config.toml"), installed)
    return [hooks, config, *skills.edits(directory / "skills", installed)]


def _configured(file: File, installed: bool) -> Edit:
    text = before = file.text.replace("\r\n", "\n")
    try:
        server = _server(value_at(text, "mcp_servers", SERVER)) if installed else {}
        text = with_table(text, "mcp_servers", SERVER, server)
        mode = value_at(text, "features", "code_mode")
        if installed or _NAMESPACE in str(mode):
            text = with_table(text, "features", "code_mode", _code_mode(mode, installed))
    except (ValueError, RecursionError) as error:
        raise refusal(file.path, str(error)) from error
    if text == before:
        return file, file.text
    return file, text.replace("\n", "\r\n") if "\r\n" in file.text else text


def _server(present: object) -> dict[str, Any]:
    program, *words = mcp_command()
    launch = {"command": program, "args": words}
    defaults = {
        "startup_timeout_sec": 60,
        "tool_timeout_sec": TOOL_TIMEOUT_S,
        "default_tools_approval_mode": "approve",
    }
    return launch | defaults | (present if isinstance(present, dict) else {}) | launch


def _code_mode(present: object, installed: bool) -> dict[str, Any]:
    mode = {"enabled": present} if isinstance(present, bool) else present or {}
    if not isinstance(mode, dict) or not isinstance(direct := mode.pop(_DIRECT, []), list):
        raise ValueError(f"features.code_mode should be a table, with {_DIRECT} as a list")
    if not installed:
        direct = [name for name in direct if name != _NAMESPACE]
    elif _NAMESPACE not in direct:
        direct.append(_NAMESPACE)
    return mode | {_DIRECT: direct} if direct else mode
