"""Keeps the values of the user's variables out of prompts, reports and the store.

A value is replaced by a mark that names its variable: `[hidden:API_TOKEN]`. Test runners shorten long values
and a file shows one line by line, so any piece of sixteen characters or more is replaced too, by a mark with
its place in the value: `[hidden:API_TOKEN:0-20]`. So are the password in a URL, and the value as JSON or a URL
would spell it.

Every mark can be turned back. A model may therefore use one in a command or a path, and a stored contract or
counterexample still runs. This guards against accidents: code that is given a value can always disguise it.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

MIN_SECRET_CHARS = 8
MIN_PIECE_CHARS = 16

_MARK = re.compile(r"\[hidden:([\w.]+)(?::(\d{1,6})-(\d{1,6}))?\]")
# What the user typed, and the places by which records are found.
_KEPT_FIELDS = ("goal", "root", "file", "scope", "test_command")

R = TypeVar("R", bound=BaseModel)


class HiddenValues:
    def __init__(self, secrets: Mapping[str, str] | None = None) -> None:
        self._forms: dict[str, str] = {}
        self.add(secrets or {})

    def __bool__(self) -> bool:
        return bool(self._forms)

    def add(self, secrets: Mapping[str, str]) -> None:
        for name, value in secrets.items():
            forms = {
                name: value,
                f"{name}.json": json.dumps(value)[1:-1],
                f"{name}.url": quote(value, safe="", errors="replace"),
            }
            with suppress(ValueError):
                forms[f"{name}.password"] = urlsplit(value).password or ""
            for label, form in forms.items():
                if is_secret(form) and form not in self._forms.values():
                    self._add_form(label, form)

    def _add_form(self, label: str, form: str) -> None:
        while label in self._forms:
            label += "_"
        self._forms[label] = form

    def hide(self, text: str) -> str:
        found = []
        for label, value in self._forms.items():
            for start, offset, length in _pieces(value, text):
                place = "" if length == len(value) else f":{offset}-{offset + length}"
                found.append((start, start + length, f"[hidden:{label}{place}]", label, offset))
        if not found:
            return text
        # A mark that is already there stays whole, even if a value is part of its wording.
        found += [(*mark.span(), mark[0], "", 0) for mark in _MARK.finditer(text)]
        parts, done = [], 0
        for start, end, mark, label, offset in sorted(found, key=lambda piece: (piece[0], -piece[1])):
            if start >= done:
                parts += [text[done:start], mark]
            elif end > done and label:
                parts.append(f"[hidden:{label}:{offset + done - start}-{offset + end - start}]")
            else:
                continue
            done = end
        return "".join([*parts, text[done:]])

    def reveal(self, text: str) -> str:
        def value_of(mark: re.Match[str]) -> str:
            if mark[1] not in self._forms:
                return mark[0]
            value = self._forms[mark[1]]
            return value[int(mark[2] or 0) : int(mark[3] or len(value))]

        return _MARK.sub(value_of, text)

    def hide_in(self, record: R) -> R:
        return self._rewritten(record, self.hide)

    def reveal_in(self, record: R) -> R:
        return self._rewritten(record, self.reveal)

    def _rewritten(self, record: R, rewrite: Callable[[str], str]) -> R:
        """Only `Text` is rewritten, and so no id, kind or status."""
        if not self:
            return record

        def in_field(field: str | None, text: str) -> str:
            return text if field in _KEPT_FIELDS else rewrite(text)

        return record.model_validate(record.model_dump(), context=in_field)


def is_secret(value: str) -> bool:
    """A few words are in so many settings files, and so many texts, that hiding them would only do harm."""
    everyday = ("localhost", "127.0.0.1", "postgres", "postgresql", "development", "production")
    return len(value) >= MIN_SECRET_CHARS and value not in everyday


def _pieces(value: str, text: str) -> Iterator[tuple[int, int, int]]:
    """Where each long piece of `value` starts in `text` and in `value`, and its length.

    Any such piece holds one of the value's blocks of eight characters, so only those are searched for.
    """
    block = MIN_PIECE_CHARS // 2
    seen: set[tuple[int, int]] = set()
    for offset in range(0, len(value) - block + 1, block):
        at = text.find(value[offset : offset + block])
        while at >= 0:
            if (at, offset) not in seen:
                before, after = 0, block
                while before < min(at, offset) and text[at - before - 1] == value[offset - before - 1]:
                    before += 1
                while (
                    after < min(len(text) - at, len(value) - offset)
                    and text[at + after] == value[offset + after]
                ):
                    after += 1
                seen.update((at + step, offset + step) for step in range(0, after, block))
                if before + after >= min(MIN_PIECE_CHARS, len(value)):
                    yield at - before, offset - before, before + after
            at = text.find(value[offset : offset + block], at + 1)
