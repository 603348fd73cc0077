"""What `--setup auto` needs to know of a language: its runtime's image, and how to install from lock files.

A recipe is made from the baseline, so the work under audit chooses neither. Of the project's own text, only
a version number reaches an image's name, and only a quoted path or name reaches a command.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from goal_auditor.core.tree import Tree
from goal_auditor.languages.manifests import read_toml, table
from goal_auditor.languages.paths import folders_above, join

_NUMBER = re.compile(r"\d+(?:\.\d+){0,2}")
_CONDITION = re.compile(r"(>=|<=|==|!=|~=|[<>=^~])?\s*v?(\d+(?:\.\d+)*)")


@dataclass(frozen=True)
class Recipe:
    image: str
    """One of Docker's official images."""
    commands: Sequence[str]
    """They run in order at the project's top, as root and with a network."""
    parts: Sequence[str] = ()
    """What to copy from the image where another language's image is the base. With none, it must be the base."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that those parts need."""


def in_folder(folder: str, command: str) -> str:
    if folder == ".":
        return command
    return f"(cd ./{shlex.quote(folder)} && {command})"


def number_in(text: object) -> str | None:
    found = _NUMBER.search(str(text or ""))
    return found[0] if found else None


def pinned(tree: Tree, folder: str, files: Sequence[str], tools: Sequence[str]) -> str:
    """The version that the nearest version file asks for, as written. `tools` are asdf's and mise's names."""
    for place in folders_above(join(folder, "file")):
        for name in files:
            lines = _lines(tree, join(place, name))
            if lines:
                return lines[0]
        for line in _lines(tree, join(place, ".tool-versions")):
            tool, *versions = line.split()
            if tool.lower() in tools and versions:
                return versions[0]
        for name in ("mise.toml", ".mise.toml"):
            listed = table(read_toml(tree, join(place, name)), "tools")
            for tool in tools:
                if tool in listed:
                    return str(listed[tool])
    return ""


def _lines(tree: Tree, path: str) -> list[str]:
    lines = []
    for line in (tree.text(path) or "").splitlines():
        content = line.partition("#")[0].strip()
        if content:
            lines.append(content)
    return lines


def first_allowed(series: Sequence[str], wanted: object) -> str:
    """Of series such as `3.12` or `22`, the first whose latest release fits a range of pip's, Poetry's or npm's.

    If none does, the range's own first number is the best guess.
    """
    for candidate in series:
        latest = (*map(int, candidate.split(".")), 999, 999)
        for alternative in str(wanted or "").split("||"):
            # npm's `18 - 20` includes both ends.
            conditions = _CONDITION.findall(re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", alternative))
            if all(_fits(latest, sign, number) for sign, number in conditions):
                return candidate
    return number_in(wanted) or series[0]


def _fits(version: tuple[int, ...], sign: str, number: str) -> bool:
    bound = tuple(map(int, number.split(".")))
    start = version[: len(bound)]
    if sign in ("^", "~", "~="):
        fixed = {"^": 1, "~": min(2, len(bound)), "~=": len(bound) - 1}[sign]
        return start >= bound and version[:fixed] == bound[:fixed]
    return {
        ">=": start >= bound,
        ">": version > bound,
        "<=": start <= bound,
        "<": start < bound,
        "!=": start != bound,
    }.get(sign, start == bound)
