"""Text from a project or a model stays text."""

import json
import math
import re
from collections.abc import Sequence

MAX_RANGES = 40

# Control codes, and the marks that reorder what a terminal shows.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,64}m")
# GitHub's runner obeys `::name::` at the start of a line, and `##[name]` anywhere. Azure's obeys `##vso[name]`.
_LINE_COMMAND = re.compile(r"^([^\S\n]*)(?=::)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(##(?:vso)?)\[")


def well_formed(text: str) -> str:
    """Spell out lone surrogates, so that the text can be encoded."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def printable(text: str) -> str:
    """Drop colour codes and spell out every other control code but tab and newline."""
    plain = _COLOUR.sub("", well_formed(text)).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), plain)


def for_log(text: str) -> str:
    """A backslash breaks each command to a CI runner. An invisible mark might be ignored as it compares."""
    return _INLINE_COMMAND.sub(r"\1\\[", _LINE_COMMAND.sub(r"\1\\", text))


def html_for_log(page: str) -> str:
    """The same page, spelt so that a CI runner finds no command in it."""
    return _INLINE_COMMAND.sub(r"\1&#91;", re.sub(r"(?m)^([^\S\n]*)::", r"\1&#58;:", page))


def json_text(data: object, indent: int | None = 2) -> str:
    """In ASCII, so that no locale can damage it, and with no code for a terminal or a CI runner."""
    return _INLINE_COMMAND.sub(r"\1\\u005b", json.dumps(data, indent=indent))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def cut(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much is missing."""
    if len(text) <= limit:
        return text
    head = limit // 2
    return f"{text[:head]}\n[… {len(text) - limit} characters cut …]\n{text[len(text) - (limit - head) :]}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def encoding_of(start: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, from a file's first bytes."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    if len(start) >= 2 and (start[0] == 0) != (start[1] == 0):
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def decode(data: bytes) -> str:
    """Read a file as people save it, CRLF included. Raises UnicodeDecodeError."""
    return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")


def line_ranges(numbers: Sequence[int]) -> str:
    """Such as `3-5, 9`."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][-1] == number - 1:
            spans[-1][1:] = [number]
        else:
            spans.append([number])
    shown = ["-".join(map(str, span)) for span in spans[:MAX_RANGES]]
    if len(spans) > MAX_RANGES:
        shown.append("and more")
    return ", ".join(shown) or "none"


def time_span(seconds: float) -> str:
    """A wait, such as `45 s` or `2 h 5 min`."""
    minutes, rest = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = []
    if hours:
        parts.append(f"{hours} h")
    if minutes:
        parts.append(f"{minutes} min")
    if rest and not hours:
        parts.append(f"{rest} s")
    return " ".join(parts) or "0 s"
