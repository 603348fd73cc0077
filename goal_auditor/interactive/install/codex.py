"""Codex: three hooks in hooks.json, and the MCP server in config.toml."""

import os
import tomllib
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from goal_auditor.interactive.install.files import Edit, File, refusal
from goal_auditor.interactive.install.hooks import SERVER, TOOL_TIMEOUT_S, set_hooks
from goal_auditor.interactive.install.json_text import edited
from goal_auditor.interactive.launch import mcp_command

NEXT_STEPS = (
    "Start codex and trust the three hooks when it asks, or in /hooks: until then it skips them silently.\n"
    'In a project, run `goal-auditor goal set "GOAL"`, then tell codex to begin.'
)
_NAMESPACE = "mcp__goal_auditor"
# Otherwise our tools hide inside a script tool, which stops waiting for an audit after 30 s.
_DIRECT = "direct_only_tool_namespaces"

Table = MutableMapping[str, Any]


def edits(installed: bool) -> list[Edit]:
    directory = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    hooks = edited(File.read(directory / "hooks.json"), lambda found: set_hooks(found, "codex", installed))
    return [hooks, _configured(File.read(directory / "config.toml"), installed)]


def _configured(file: File, installed: bool) -> Edit:
    change = _add if installed else _remove
    try:
        expected = tomllib.loads(file.text)
        document = tomlkit.parse(file.text.replace("\r\n", "\n"))
        change(expected)
        change(document)
        if expected == tomllib.loads(file.text):
            return file, file.text
        text = tomlkit.dumps(document).rstrip("\n")
        # The editor that keeps comments is checked against the plain reader.
        if tomllib.loads(text) != expected:
            raise ValueError("its layout cannot be kept; write mcp_servers and features as [tables]")
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise refusal(file.path, str(error)) from error
    text = f"{text}\n" if text else ""
    return file, text.replace("\n", "\r\n") if "\r\n" in file.text else text


def _add(config: Table) -> None:
    program, *words = mcp_command()
    server = _table(_table(config, "mcp_servers"), SERVER)
    server.update(command=program, args=words)
    server.setdefault("startup_timeout_sec", 60)
    server.setdefault("tool_timeout_sec", TOOL_TIMEOUT_S)
    server.setdefault("default_tools_approval_mode", "approve")
    features = _table(config, "features")
    switch = features.pop("code_mode") if isinstance(features.get("code_mode"), bool) else None
    mode = _table(features, "code_mode")
    if switch is not None:
        mode["enabled"] = bool(switch)
    if not isinstance(direct := mode.setdefault(_DIRECT, []), list):
        raise ValueError(f"{_DIRECT} should be a list")
    if _NAMESPACE not in direct:
        mode[_DIRECT].append(_NAMESPACE)


def _remove(config: Table) -> None:
    if _at(config, "mcp_servers", SERVER) is not None:
        _delete(config, "mcp_servers", SERVER)
    direct = _at(config, "features", "code_mode", _DIRECT)
    if isinstance(direct, list) and _NAMESPACE in direct:
        direct.remove(_NAMESPACE)
        if not direct:
            _delete(config, "features", "code_mode", _DIRECT)


def _table(parent: Table, key: str) -> Table:
    if key not in parent:
        parent[key] = tomlkit.inline_table() if isinstance(parent, InlineTable) else {}
    if not isinstance(table := parent[key], MutableMapping):
        raise ValueError(f"{key} should be a table")
    return table


def _at(found: object, *keys: str) -> object:
    for key in keys:
        found = found.get(key) if isinstance(found, MutableMapping) else None
    return found


def _delete(table: Table, key: str, *deeper: str) -> None:
    """Also the tables above it that this leaves empty."""
    if deeper:
        _delete(table[key], *deeper)
    if key in table and not (deeper and table[key]):
        del table[key]
