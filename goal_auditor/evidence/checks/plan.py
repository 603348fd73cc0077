"""Which checks to run, and under what names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from goal_auditor import languages
from goal_auditor.core.tree import Change, Tree
from goal_auditor.languages.check import KINDS, Check
from goal_auditor.languages.paths import within
from goal_auditor.languages.roles import tests_among

# These compile whatever their tests need.
_SELF_BUILDING = ("go", "cargo")


@dataclass(frozen=True)
class Plan:
    checks: Sequence[Check]
    old: Sequence[Check] = ()
    """Those of `checks` that can be run at a baseline too."""
    retired: Sequence[Check] = ()
    """The baseline's checks that the change did away with. They run only in the replay."""


def detect_checks(tree: Tree, root: Path, commands: Sequence[str] = ()) -> list[Check]:
    """The user's commands if there are any, else the checks that the tree's files call for."""
    if commands:
        return _with_needs([Check.given(command) for command in dict.fromkeys(commands)])
    return _finished(languages.detect(tree, root))


def plan_for(change: Change, root: Path, commands: Sequence[str]) -> Plan:
    if commands or change.before is None:
        checks = detect_checks(change.after, root, commands)
        return Plan(checks, checks if change.before is not None else ())
    new = languages.detect(change.after, root)
    old = [
        next((now for now in new if _widens(now, was)), was) for was in languages.detect(change.before, root)
    ]
    gone = [check for check in old if check not in new]
    retired = [check for check in gone if not _abandons_tests(check, new, change.after)]
    kept = [check for check in old if check not in retired]
    checks = _finished([*kept, *(check for check in new if check not in kept)])
    # A new way to start the tests must not make a regression look like an old failure.
    had, tested = {check.identity for check in kept}, {(c.kind, c.cwd) for c in retired if c.kind == "test"}
    comparable = [check for check in checks if check.identity in had or (check.kind, check.cwd) in tested]
    return Plan(checks, comparable, _finished(retired))


def _widens(now: Check, was: Check) -> bool:
    """The same command, or the same with a longer import path, which serves the baseline as well."""
    return now.cwd == was.cwd and now.command.endswith(was.command)


def _abandons_tests(check: Check, current: Iterable[Check], tree: Tree) -> bool:
    """Whether tests remain that no check would run if this one went."""
    if check.kind != "test":
        return False
    for other in current:
        related = within(other.cwd, check.cwd) or within(check.cwd, other.cwd)
        if other.kind == "test" and related and (other.suffixes == check.suffixes or not other.suffixes):
            return False
    endings = check.suffixes or ("",)
    return any(
        path.endswith(endings) and within(path, check.cwd) and tree.text(path)
        for path in tests_among(tree.entries)
    )


def _finished(checks: Iterable[Check]) -> list[Check]:
    """In running order. The first check of a kind is named by its kind; others add a folder or a tool."""
    taken: Counter[str] = Counter()
    named = []
    for check in sorted(checks, key=lambda check: KINDS.index(check.kind)):
        name = check.kind if check.cwd == "." else f"{check.kind}:{check.cwd}"
        taken[name] += 1
        named.append(replace(check, name=name if taken[name] == 1 else f"{name}:{check.tool}"))
    return _with_needs(named)


def _with_needs(checks: Sequence[Check]) -> list[Check]:
    linked: list[Check] = []
    for check in checks:
        builds = [
            other
            for other in linked
            if other.kind == "build" and other.tool not in _SELF_BUILDING and other.suffixes == check.suffixes
            if within(check.cwd, other.cwd) or other.cwd in check.uses
        ]
        linked.append(replace(check, needs=tuple(builds)))
    return linked
