"""Git's path patterns, as `.gitignore` and `.gitattributes` use them.

No library is used: they translate to regular expressions that take exponential time on `*a*a*a*a*b`,
and these patterns come from the project. Here every wildcard but the last commits to its first match.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]]){0,256}+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:([a-z]+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NEVER = "(?!)"
# No path is this long, and translating a longer pattern would take minutes.
_MAX_PATTERN_CHARS = 8192
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class Pattern(NamedTuple):
    regex: str
    anchored: bool
    """It matches the path from the rule file's directory, not the last name alone."""
    directories_only: bool


def translate(glob: str) -> Pattern:
    if len(glob) > _MAX_PATTERN_CHARS:
        return Pattern(_NEVER, anchored=False, directories_only=False)
    body = glob.removesuffix("/")
    # A slash between brackets separates nothing.
    tokens = _TOKEN.findall(body.removeprefix("/"))
    names = "".join("\0" if token == "/" else token for token in tokens).split("\0")
    return Pattern(_path(names), "/" in body, glob.endswith("/"))


def _path(names: list[str]) -> str:
    if len(names) > 1 and _is_globstar(names[-1]):
        names = [*names, "*"]
    elif len(names) == 1:
        return _name(names[0])
    runs = [""]
    for position, name in enumerate(names, 1):
        if _is_globstar(name):
            runs.append("")
        else:
            runs[-1] += _name(name) + ("/" if position < len(names) else "")
    return _joined(runs, "(?:[^/]+/)*")


def _is_globstar(name: str) -> bool:
    return len(name) > 1 and not name.strip("*")


def _name(glob: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(glob):
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += _character(token)
    return f"(?>{_joined(runs, '[^/]*')}(?![^/]))" if len(runs) > 1 else runs[0]


def _joined(runs: Sequence[str], wildcard: str) -> str:
    if len(runs) == 1:
        return runs[0]
    return runs[0] + "".join(f"(?>{wildcard}?{run})" for run in runs[1:-1]) + wildcard + runs[-1]


def _character(token: str) -> str:
    if token in ("[", "\\"):
        return _NEVER
    if token == "?":
        return "[^/]"
    if token[0] != "[":
        return re.escape(token[-1])
    negated = token[1] in "!^"
    members = ""
    for named, low, high in _MEMBER.findall(token[1 + negated : -1]):
        if named and named not in _CLASSES:
            return _NEVER
        members += (
            _CLASSES[named] if named else re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
        )
    return f"(?!/)[{'^' * negated}{members}]"


class _Group:
    """Patterns of which any may match."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.by_name, self.by_path = (
            re.compile("|".join(p.regex for p in patterns if p.anchored == anchored) or _NEVER).fullmatch
            for anchored in (False, True)
        )


class IgnoreFile:
    def __init__(self, text: str) -> None:
        lines = [_trimmed(line) for line in text.removeprefix("\ufeff").split("\n")]
        rules = [
            (line[0] != "!", translate(line.removeprefix("!"))) for line in lines if line and line[0] != "#"
        ]
        self._for_files: list[tuple[bool, _Group]] = []
        self._for_directories: list[tuple[bool, _Group]] = []
        for ignores, run in groupby(reversed(rules), key=lambda rule: rule[0]):
            patterns = [pattern for _, pattern in run]
            self._for_directories.append((ignores, _Group(patterns)))
            self._for_files.append((ignores, _Group([p for p in patterns if not p.directories_only])))

    def ignores(self, path: str, name: str, is_directory: bool) -> bool | None:
        """What the last matching rule says; None if no rule matches."""
        for ignores, group in self._for_directories if is_directory else self._for_files:
            if group.by_name(name) or group.by_path(path):
                return ignores
        return None


def _trimmed(line: str) -> str:
    line = line.removesuffix("\r")
    bare = line.rstrip(" ")
    escaped = (len(bare) - len(bare.rstrip("\\"))) % 2
    return line[: len(bare) + escaped]


def directories_above(path: str) -> list[str]:
    """`a/b/c` lies in ``, `a/` and `a/b/`."""
    return ["", *(path[: at + 1] for at, character in enumerate(path) if character == "/")]
