"""Edit a JSON file so that whatever does not change keeps its very bytes."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from goal_auditor.agents.base.files import ConfigFile, Edit, refusal

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    gap: str
    """The white space before it."""
    label: str
    """Its key and colon as written; empty in a list."""
    text: str
    key: str | None
    value: Any


def edited(file: ConfigFile, change: Callable[[dict[str, Any]], None]) -> Edit:
    """`change` alters the parsed object in place, and raises ValueError for one of the wrong shape."""
    text = file.text if file.text.strip() else "{}\n"
    try:
        old = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_no_constant)
        if not isinstance(old, dict):
            raise ValueError("it is not a JSON object")
        change(new := deepcopy(old))
    except json.JSONDecodeError as error:
        raise refusal(file.path, f"line {error.lineno}, column {error.colno}: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise refusal(file.path, str(error)) from error
    if new == old:
        return file, file.text
    if not new and not file.path.is_symlink():
        return file, ""
    unit = re.search(r'\n([ \t]+)"', text)
    newline = "\r\n" if "\r\n" in text else "\n"
    body = text.strip()
    start = text.index(body)
    return file, text[:start] + _patched(body, old, new, newline, unit[1] if unit else "  ") + text[
        start + len(body) :
    ]


def section(parent: dict[str, Any], key: str, kind: type) -> Any:
    """The object or list under `key`, made if need be. `drop_if_empty` undoes that."""
    if parent.get(key) is None:
        parent[key] = kind()
    if not isinstance(parent[key], kind):
        raise ValueError(f'"{key}" should be {"a list" if kind is list else "an object"}')
    return parent[key]


def drop_if_empty(parent: dict[str, Any], key: str) -> None:
    if not parent[key]:
        del parent[key]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {json.dumps(key)} appears twice")
        found[key] = value
    return found


def _no_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _patched(text: str, old: Any, new: Any, margin: str, unit: str) -> str:
    """`margin` is a line break and the indentation of the line on which `text` starts."""
    if old == new:
        return text
    if not (old and new and type(old) is type(new) and isinstance(old, dict | list)):
        return json.dumps(new, indent=unit, ensure_ascii=False).replace("\n", margin)
    members, tail = _members(text)
    parts = []
    for key, value in new.items() if isinstance(new, dict) else ((None, item) for item in new):
        kept = next((m for m in members if m.key == key and (key is not None or m.value == value)), None)
        label = "" if key is None else f"{json.dumps(key)}: "
        member = kept or _Member(members[-1].gap, label, "null", key, None)
        written = _patched(member.text, member.value, value, margin + unit, unit)
        parts.append(member.gap + member.label + written)
    return text[0] + ",".join(parts) + tail


def _members(text: str) -> tuple[list[_Member], str]:
    """The members of a non-empty object or list, and the text after the last."""

    def skip(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    members, at = [], 1
    while True:
        key, start = None, (first := skip(at))
        if text[0] == "{":
            key, end = _DECODER.raw_decode(text, first)
            start = skip(skip(end) + 1)
        value, end = _DECODER.raw_decode(text, start)
        members.append(_Member(text[at:first], text[first:start], text[start:end], key, value))
        if text[skip(end)] != ",":
            return members, text[end:]
        at = skip(end) + 1
