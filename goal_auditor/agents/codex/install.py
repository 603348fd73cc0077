"""Codex: three hooks in hooks.json, and the MCP server in config.toml, whose comments and layout are kept."""

import os
import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from goal_auditor.agents.base.commands import mcp_command
from goal_auditor.agents.base.config_files import ConfigFile, Edit, edit_json, refusal
from goal_auditor.agents.base.install import SERVER, Installer, set_hooks, skill_edits
from goal_auditor.agents.codex import SETTINGS

TOOL_TIMEOUT_S = 24 * 3600
"""For its MCP client. An audit has limits of its own."""

_NAMESPACE = "mcp__goal_auditor"
# Otherwise our tools hide inside a script tool, which stops waiting for an audit after 30 s.
_DIRECT = "direct_only_tool_namespaces"


class CodexInstaller(Installer):
    next_steps = (
        "Start codex and trust the three hooks when it asks, or in /hooks: until then it skips them silently.\n"
        'In a project, run `goal-auditor goal set "GOAL"`, then tell codex to begin.'
    )

    def edits(self, installed: bool) -> list[Edit]:
        variable, default = SETTINGS
        directory = Path(os.environ.get(variable) or default).expanduser()
        hooks = edit_json(
            ConfigFile.read(directory / "hooks.json"), lambda found: set_hooks(found, "codex", installed)
        )
        config = _configured(ConfigFile.read(directory / "config.toml"), installed)
        return [hooks, config, *skill_edits(directory / "skills", installed)]


def _configured(file: ConfigFile, installed: bool) -> Edit:
    text = before = file.text.replace("\r\n", "\n")
    try:
        server = _server(_value_at(text, "mcp_servers", SERVER)) if installed else {}
        text = _with_table(text, "mcp_servers", SERVER, server)
        mode = _value_at(text, "features", "code_mode")
        if installed or _NAMESPACE in str(mode):
            text = _with_table(text, "features", "code_mode", _code_mode(mode, installed))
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


def _value_at(text: str, parent: str, name: str) -> Any:
    table = tomllib.loads(text).get(parent, {})
    if not isinstance(table, dict):
        raise ValueError(f"{parent} should be a table")
    return table.get(name)


def _with_table(text: str, parent: str, name: str, table: dict[str, Any]) -> str:
    """With `parent.name` set to `table`, or removed if that is empty. Raises ValueError if it cannot be."""
    if _value_at(text, parent, name) == (table or None):
        return text
    expected: dict[str, Any] = {parent: {}} | tomllib.loads(text)
    expected[parent][name] = table
    if not table:
        del expected[parent][name]
    # tomlkit misplaces a new table among dotted keys, so every result is checked with the plain reader.
    for edit in (_appended, _in_place):
        with suppress(ValueError, KeyError, TOMLKitError):
            result = edit(text, parent, name, table)
            if {parent: {}} | tomllib.loads(result) == expected:
                return result
    raise ValueError(f"its layout cannot be kept; write [{parent}.{name}] as a table of its own")


def _appended(text: str, parent: str, name: str, table: dict[str, Any]) -> str:
    if isinstance(_value_at(text, parent, name), bool):
        text = _in_place(text, parent, name, {})
    if text:
        text = text.removesuffix("\n") + "\n\n"
    return text + tomlkit.dumps({parent: {name: table}})


def _in_place(text: str, parent: str, name: str, table: dict[str, Any]) -> str:
    document: Any = tomlkit.parse(text)
    holder = document[parent]
    if not table:
        del holder[name]
    elif isinstance(present := holder.get(name), MutableMapping):
        for key in [key for key in present if key not in table]:
            del present[key]
        present.update({key: value for key, value in table.items() if present.get(key) != value})
    elif isinstance(holder, InlineTable):
        inline = tomlkit.inline_table()
        inline.update(table)
        holder[name] = inline
    result = tomlkit.dumps(document).rstrip("\n")
    return f"{result}\n" if result else ""
