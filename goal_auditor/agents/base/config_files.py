"""Change a user's configuration files, keeping all that we do not mean to change.

An `Edit` is a file and its new text. `apply` writes every new text beside its file before it replaces the
first, so a failure leaves nothing half written. `edit_json` makes an `Edit` from a change to the parsed
object: it walks the old text and the new value together, and reuses the text of every member that is the
same. That is done by hand because `json` and its kin would reformat the whole of the user's file.
"""

import json
import os
import re
import stat
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from goal_auditor.core.errors import UsageError

MAX_FILE_BYTES = 256 * 1024 * 1024
BYTE_ORDER_MARK = "\ufeff"

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def refusal(path: Path, problem: str) -> UsageError:
    return UsageError(f"Cannot edit {path}: {problem}. Nothing was changed. Correct that, and try again.")


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    text: str
    """Empty if there is no file."""
    mark: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                raise refusal(path, "it is not a regular file of under 256 MiB")
            text = path.read_bytes().decode()
        except FileNotFoundError:
            return cls(path, "")
        except OSError as error:
            raise refusal(path, error.strerror or str(error)) from error
        except UnicodeDecodeError as error:
            line = error.object[: error.start].count(b"\n") + 1
            raise refusal(path, f"line {line} is not UTF-8 text") from error
        if "\0" in text:
            raise refusal(path, "it is not UTF-8 text")
        return cls(
            path, text.removeprefix(BYTE_ORDER_MARK), BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
        )


Edit = tuple[ConfigFile, str]
"""A file and its new text. Empty text removes the file."""


def apply(edits: Sequence[Edit]) -> list[Path]:
    """Every new file is written in full, beside its place, before the first takes that place."""
    changes = [(file, text) for file, text in edits if text != file.text]
    try:
        with ExitStack() as drafts:
            ready = [(file, _draft(file, text, drafts)) for file, text in changes]
            for file, _ in ready:
                if ConfigFile.read(file.path) != file:
                    raise refusal(file.path, "another program is writing to it")
            for file, draft in ready:
                if draft:
                    draft.replace(os.path.realpath(file.path))
                else:
                    file.path.unlink()
    except OSError as error:
        raise UsageError(
            f"Cannot write {error.filename}: {error.strerror}. Correct that, and try again."
        ) from error
    return [file.path for file, _ in changes]


def _draft(file: ConfigFile, text: str, drafts: ExitStack) -> Path | None:
    """A link stays a link: the file behind it is what changes."""
    if not text and not file.path.is_symlink():
        return None
    target = Path(os.path.realpath(file.path))
    before = target.stat() if target.exists() else None
    if before and not before.st_mode & stat.S_IWUSR:
        raise refusal(file.path, "it is read-only")
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    drafts.callback(Path(name).unlink, missing_ok=True)
    with open(descriptor, "wb") as stream:
        stream.write((file.mark + text).encode("utf-8", "backslashreplace"))
        stream.flush()
        if before:
            os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
            if os.geteuid() == 0:
                os.fchown(descriptor, before.st_uid, before.st_gid)
        os.fsync(descriptor)
    return Path(name)


class _Member(NamedTuple):
    gap: str
    """The white space before it."""
    label: str
    """Its key and colon as written; empty in a list."""
    text: str
    key: str | None
    value: Any


def edit_json(file: ConfigFile, change: Callable[[dict[str, Any]], None]) -> Edit:
    """`change` alters the parsed object in place, and raises ValueError for one of the wrong shape."""
    text = file.text if file.text.strip() else "{}\n"
    try:
        old = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_no_constant)
        if not isinstance(old, dict):
            raise ValueError("it is not a JSON object")
        new = deepcopy(old)
        change(new)
    except json.JSONDecodeError as error:
        raise refusal(file.path, f"line {error.lineno}, column {error.colno}: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise refusal(file.path, str(error)) from error
    if new == old:
        return file, file.text
    if not new and not file.path.is_symlink():
        return file, ""
    indented = re.search(r'\n([ \t]+)"', text)
    unit = indented[1] if indented else "  "
    newline = "\r\n" if "\r\n" in text else "\n"
    before, body, after = text.partition(text.strip())
    return file, before + _patched(body, old, new, newline, unit) + after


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
        key = None
        first = start = skip(at)
        if text[0] == "{":
            key, end = _DECODER.raw_decode(text, first)
            start = skip(skip(end) + 1)
        value, end = _DECODER.raw_decode(text, start)
        members.append(_Member(text[at:first], text[first:start], text[start:end], key, value))
        if text[skip(end)] != ",":
            return members, text[end:]
        at = skip(end) + 1
