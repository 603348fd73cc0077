"""Reading the parts of an agent's events. A part of the wrong shape counts as nothing, and never raises."""

import json
from collections.abc import Mapping

from goal_auditor.agents.base.driver import AgentTurn
from goal_auditor.core.report import ThinkingLevel, Usage
from goal_auditor.models.spec import LEVELS
from goal_auditor.system.channel import Message

_LARGEST = 10**12


def objects_in(value: object) -> list[Message]:
    """The JSON objects of what should be a list of them."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def object_with(value: object, key: str, wanted: object) -> Message:
    """The first object of a list that has this value for `key`; empty if none has."""
    for item in objects_in(value):
        if item.get(key) == wanted:
            return item
    return {}


def text_of(content: object) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(
        str(block.get("text", "")) for block in objects_in(content) if block.get("type") == "text"
    )


def level_named(word: object) -> ThinkingLevel | None:
    if word == "none":
        return "off"
    for level in LEVELS:
        if level == word:
            return level
    return None


def report_call(turn: AgentTurn, tool: str, arguments: Mapping[str, object]) -> None:
    """Show a tool call by its command, else by its path, else by all of its arguments."""
    command = arguments.get("command")
    path = arguments.get("path") or arguments.get("file_path")
    if isinstance(command, str):
        turn.used_tool(tool, command, command)
    elif isinstance(path, str):
        turn.used_tool(tool, path)
    else:
        turn.used_tool(tool, json.dumps(arguments, ensure_ascii=False))


def tokens(record: object, *keys: str) -> int:
    values = [record.get(key) for key in keys] if isinstance(record, dict) else []
    return sum(value for value in values if isinstance(value, int) and 0 < value < _LARGEST)


def dollars(value: object) -> float | None:
    """Agents report 0 for a model whose price they do not know."""
    return float(value) if isinstance(value, int | float) and 0 < value < _LARGEST else None


def since(total: Usage, earlier: Usage) -> Usage:
    """What a running total has gained."""
    return Usage(
        input_tokens=max(0, total.input_tokens - earlier.input_tokens),
        output_tokens=max(0, total.output_tokens - earlier.output_tokens),
        cache_read_tokens=max(0, total.cache_read_tokens - earlier.cache_read_tokens),
        cache_write_tokens=max(0, total.cache_write_tokens - earlier.cache_write_tokens),
        cost_usd=None if total.cost_usd is None else max(0.0, total.cost_usd - (earlier.cost_usd or 0.0)),
    )
