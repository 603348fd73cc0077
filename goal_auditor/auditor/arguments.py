"""Declares a tool's arguments as JSON Schema, and checks a model's call against that same schema.

Models leave options null, add ones of their own and quote numbers. None of that is an error here.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from goal_auditor.core.text import one_line, well_formed
from goal_auditor.models.protocol import Tool

MAX_ARGUMENT = 30_000
MAX_ITEMS = 200

Schema = Mapping[str, Any]
STRING, INTEGER, BOOLEAN = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


class BadCall(Exception):
    """A call that the model can put right. The message tells it how."""


def one_of(*words: str) -> Schema:
    return {"type": "string", "enum": list(words)}


def described(schema: Schema, description: str) -> Schema:
    return {**schema, "description": description}


def object_of(required: Sequence[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def define_tool(name: str, description: str, required: Sequence[str], **properties: Schema) -> Tool:
    return Tool(name, description, object_of(required, **properties))


def checked_arguments(tool: Tool, given: Mapping[str, Any] | None) -> dict[str, Any]:
    if given is None:
        raise BadCall("The arguments were not a JSON object. Send the call again.")
    return _checked_object("", given, tool.schema)


def _checked_object(prefix: str, given: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    checked = {}
    for name, inner in schema["properties"].items():
        if given.get(name) not in (None, ""):
            checked[name] = _checked_value(prefix + name, given[name], inner)
    for name in schema["required"]:
        if name not in checked:
            raise BadCall(f"`{prefix}{name}` is required.")
    return checked


def _checked_value(name: str, value: object, schema: Schema) -> object:
    kind, word = schema["type"], str(value).strip().lower()
    if kind == "string" and isinstance(value, str):
        return _checked_string(name, value, schema.get("enum"))
    digits = word.removesuffix(".0")
    if kind == "integer" and digits.isdecimal() and len(digits) < 10:
        return int(digits)
    if kind == "number" and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?|\.[0-9]+", word):
        if not schema["minimum"] <= float(word) <= schema["maximum"]:
            raise BadCall(f"`{name}` must be from {schema['minimum']} to {schema['maximum']}.")
        return float(word)
    if kind == "boolean" and word in ("true", "false"):
        return word == "true"
    if kind == "object" and isinstance(value, dict):
        return _checked_object(f"{name}.", value, schema)
    if kind == "array" and isinstance(value, list):
        if len(value) > MAX_ITEMS:
            raise BadCall(f"`{name}` must have at most {MAX_ITEMS} items.")
        return [_checked_value(f"{name}[{at}]", item, schema["items"]) for at, item in enumerate(value)]
    raise BadCall(f"`{name}` must be of type {kind}, and not {one_line(json.dumps(value), 40)}.")


def _checked_string(name: str, value: str, allowed: Sequence[str] | None) -> str:
    if "\0" in value or len(value) > MAX_ARGUMENT:
        raise BadCall(f"`{name}` must hold no NUL and at most {MAX_ARGUMENT} characters.")
    if allowed is None:
        return well_formed(value)
    for word in allowed:
        if word.lower() == value.strip().lower():
            return word
    raise BadCall(f"`{name}` must be one of {', '.join(allowed)}, and not {one_line(value, 40)}.")
