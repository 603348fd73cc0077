"""Edit one table of a TOML file, and keep its comments and layout."""

import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable


def value_at(text: str, parent: str, name: str) -> Any:
    table = tomllib.loads(text).get(parent, {})
    if not isinstance(table, dict):
        raise ValueError(f"{parent} should be a table")
    return table.get(name)


def with_table(text: str, parent: str, name: str, table: dict[str, Any]) -> str:
    """With `parent.name` set to `table`, or removed if that is empty. Raises ValueError if it cannot be."""
    if value_at(text, parent, name) == (table or None):
        return text
    expected: dict[str, Any] = {parent: {}} | tomllib.loads(text)
    expected[parent] = {
        key: value for key, value in (expected[parent] | {name: table}).items() if key != name or table
    }
    # tomlkit misplaces a new table among dotted keys, so every result is checked with the plain reader.
    for edit in (_appended, _in_place):
        with suppress(ValueError, KeyError, TOMLKitError):
            result = edit(text, parent, name, table)
            if {parent: {}} | tomllib.loads(result) == expected:
                return result
    raise ValueError(f"its layout cannot be kept; write [{parent}.{name}] as a table of its own")


def _appended(text: str, parent: str, name: str, table: dict[str, Any]) -> str:
    if isinstance(value_at(text, parent, name), bool):
        text = _in_place(text, parent, name, {})
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + gap + tomlkit.dumps({parent: {name: table}})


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
