"""The source code that ignore rules keep out of the tree, sorted by who wrote it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.languages.generated import (
    HEADING_BYTES,
    Origins,
    has_generated_heading,
    has_generated_place,
)
from goal_auditor.languages.roles import SOURCE_SUFFIXES, role_of
from goal_auditor.system.files import read_small
from goal_auditor.workspace.git.patterns import directories_above

MAX_HANDWRITTEN = 2000
"""An ignored directory with more source files than this is a tool's, and none of them is opened."""


@dataclass
class IgnoredSource:
    """A file that is derived from one in the tree is in neither part."""

    handwritten: list[str] = field(default_factory=list)
    generated: dict[str, list[str]] = field(default_factory=dict)
    """What only looks generated, by the directory or file that is ignored."""


def sort_ignored(
    root: Path, files: Iterable[str], ignored_dirs: Collection[str], tree: Iterable[str]
) -> IgnoredSource:
    by_top = defaultdict(list)
    tops: dict[str, str | None] = {}
    for path in files:
        directory = path[: path.rfind("/") + 1]
        if directory not in tops:
            tops[directory] = next((up for up in directories_above(directory) if up in ignored_dirs), None)
        top = tops[directory]
        if path.endswith(SOURCE_SUFFIXES) or (top is None and role_of(path) == "harness"):
            by_top[top or path].append(path)

    found = IgnoredSource()
    origins = Origins(tree if by_top else ())
    for top, paths in by_top.items():
        for path in paths:
            if origins.is_derived(path):
                continue
            if len(paths) > MAX_HANDWRITTEN or _looks_generated(root, path):
                found.generated.setdefault(top, []).append(path)
            else:
                found.handwritten.append(path)
    return found


def _looks_generated(root: Path, path: str) -> bool:
    if has_generated_place(path):
        return True
    return role_of(path) != "harness" and has_generated_heading(read_small(root / path, HEADING_BYTES))
