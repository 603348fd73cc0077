"""Declares a tool's arguments as JSON Schema, and checks a model's call against that same schema.

Models leave options null, add ones of their own and quote numbers. None of that is an error here.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from goal_auditor.core.text import one_line, well_formed
from goal_auditor.models.protocol import Tool

MAX_ARGUMENT = 30_000

Schema = Mapping[str, Any]
STRING, INTEGER, BOOLEAN = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


class BadCall(Exception):
    """A call that the model can put right. The message tells it how."""


def define_tool(name: str, description: str, required: Sequence[str], **properties: Schema) -> Tool:
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(required)})


def checked_arguments(tool: Tool, given: Mapping[str, Any] | None) -> dict[str, Any]:
    if given is None:
        raise BadCall("The arguments were not a JSON object. Send the call again.")
    arguments = {}
    for name, schema in tool.schema["properties"].items():
        if given.get(name) not in (None, ""):
            arguments[name] = _checked_value(name, given[name], schema)
    for name in tool.schema["required"]:
        if name not in arguments:
            raise BadCall(f"`{name}` is required.")
    return arguments


def _checked_value(name: str, value: object, schema: Schema) -> object:
    kind, word = schema["type"], str(value).lower()
    if kind == "string" and isinstance(value, str):
        if "\0" in value or len(value) > MAX_ARGUMENT:
            raise BadCall(f"`{name}` must hold no NUL and at most {MAX_ARGUMENT} characters.")
        return well_formed(value)
    digits = word.removesuffix(".0")
    if kind == "integer" and digits.isdecimal() and len(digits) < 10:
        return int(digits)
    if kind == "boolean" and word in ("true", "false"):
        return word == "true"
    raise BadCall(f"`{name}` must be of type {kind}, and not {one_line(json.dumps(value), 40)}.")
