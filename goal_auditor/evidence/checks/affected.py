"""What a change can affect: which checks, and which tests most of all."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from goal_auditor import languages
from goal_auditor.core.tree import Change
from goal_auditor.evidence.catalog import Catalog, words
from goal_auditor.languages import syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.paths import folder_of, within
from goal_auditor.languages.roles import role_of

_PROSE = re.compile(
    r"(?:^|/)(?:[^/]*\.(?:md|rst|adoc)|LICEN[CS]E[^/]*|CHANGE[SL][^/.]*|AUTHORS|\.github/.*)$"
)
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub(?:\(\w+\))?|const|unsafe)\s+)*"
    r"(?:def|class|function\*?|fn|func(?: \([^)]*\))?|struct|enum|trait|type)\s+(\w+)"
    r"|^(?:(?:export|pub)\s+)?(?:const|let|var|static)\s+(\w+)|^(?:(?:module\.)?exports\.)?(\w+)\s*=",
    re.MULTILINE,
)
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib", "main", "__main__")


def defined_in(text: str) -> set[str]:
    return {"".join(groups) for groups in _DEFINITION.findall(text)}


def concerns(check: Check, path: str) -> bool:
    """Whether a change to this file can alter the check's result, as far as its place and language tell."""
    name = posixpath.basename(path)
    owners = [
        stack for stack in languages.LANGUAGES if name.endswith(stack.suffixes) or name in stack.manifests
    ]
    if check.suffixes and owners and check.suffixes != owners[0].suffixes and role_of(path) != "other":
        return False
    return any(within(path, folder) for folder in (check.cwd, *check.uses)) or within(
        check.cwd, folder_of(path)
    )


def changed_code(change: Change) -> list[str]:
    return [path for path in change.paths if not _PROSE.search(path) or role_of(path) == "test"]


def module_names(path: str) -> set[str]:
    """The words by which other files would name this one."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    named = posixpath.basename(folder) if stem in _NAMED_BY_FOLDER or name.endswith(".go") else stem
    return words(named) or {stem}


def touched_names(change: Change) -> set[str]:
    """The definitions in source files that hold a changed line."""
    touched: set[str] = set()
    for path in change.paths:
        if role_of(path) == "source":
            old, new = (change.before and change.before.text(path)) or "", change.after.text(path) or ""
            touched |= {*_around_new_lines(old, new), *_around_new_lines(new, old)}
    return touched


def _around_new_lines(old: str, new: str) -> Iterator[str]:
    unchanged = Counter(old.splitlines())
    outer = inner = ""
    for line in new.splitlines():
        if match := _DEFINITION.match(line[:500]):
            inner = "".join(filter(None, match.groups()))
            outer = outer if line[0].isspace() else inner
        unchanged[line] -= 1
        if unchanged[line] < 0 and line.strip():
            yield from (outer, inner)


def reachable_tests(change: Change, catalog: Catalog, paths: Sequence[str]) -> frozenset[str] | None:
    """The test files that name a changed file, directly or through others; None if any test may be affected."""
    traceable = all(
        syntax_of(path) and role_of(path) != "harness" and path in change.after and not path.endswith(".rs")
        for path in paths
    )
    if not traceable:
        return None
    files = {path: words(catalog.text(path)) for path in change.after.entries if syntax_of(path)}
    reached = list(paths)
    for path in reached:
        names = module_names(path)
        # A package's front door is opened by importing anything from it; a Go package is one unit.
        shared = path.endswith((".go", "__init__.py")) or posixpath.basename(path).startswith("index.")
        users = [
            other
            for other, used in files.items()
            if names <= used or (shared and within(other, folder_of(path)))
        ]
        reached += [user for user in users if files.pop(user) is not None and user not in paths]
    if any(role_of(path) == "harness" for path in reached):
        return None
    return frozenset(reached).intersection(catalog.test_files) or None
