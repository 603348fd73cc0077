"""Which checks to run, and under what names.

Checks are detected in the baseline and in the new tree, so that a change can add a check but cannot
silently drop one. A check that the change removed still runs if tests would be left without any;
otherwise it is retired, and runs only in the replay.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from goal_auditor import languages
from goal_auditor.core.tree import Change, Tree
from goal_auditor.languages.check import KINDS, Check
from goal_auditor.languages.commands import given_check
from goal_auditor.languages.paths import within
from goal_auditor.languages.roles import tests_among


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
        return _with_needs(map(given_check, dict.fromkeys(commands)))
    return _in_order(languages.detect(tree, root))


def plan_for(change: Change, root: Path, commands: Sequence[str]) -> Plan:
    if change.before is None:
        return Plan(detect_checks(change.after, root, commands))
    if commands:
        checks = detect_checks(change.after, root, commands)
        return Plan(checks, old=checks)
    new = languages.detect(change.after, root)
    kept, retired = [], []
    for check in languages.detect(change.before, root):
        successor = _successor(check, new)
        if successor:
            kept.append(successor)
        elif _abandons_tests(check, new, change.after):
            kept.append(check)
        else:
            retired.append(check)
    checks = _in_order(kept + [check for check in new if check not in kept])
    had = {check.identity for check in kept}
    # A new way to start the tests must not make a regression look like an old failure.
    tested = {check.cwd for check in retired if check.kind == "test"}
    comparable = []
    for check in checks:
        if check.identity in had or (check.kind == "test" and check.cwd in tested):
            comparable.append(check)
    return Plan(checks, comparable, _in_order(retired))


def _successor(old: Check, new: Iterable[Check]) -> Check | None:
    """The same command, or the same with a longer import path, which serves the baseline as well."""
    for check in new:
        if check.cwd == old.cwd and check.command.endswith(old.command):
            return check
    return None


def _abandons_tests(check: Check, current: Iterable[Check], tree: Tree) -> bool:
    """Whether tests remain that no check would run if this one went."""
    if check.kind != "test":
        return False
    for other in current:
        related = within(other.cwd, check.cwd) or within(check.cwd, other.cwd)
        if other.kind == "test" and related and other.suffixes in (check.suffixes, ()):
            return False
    for path in tests_among(tree.entries):
        if path.endswith(check.suffixes or "") and within(path, check.cwd) and tree.text(path):
            return True
    return False


def _in_order(checks: Iterable[Check]) -> list[Check]:
    """In running order. The first check of a kind is named by its kind; others add a folder or a tool."""
    taken = set()
    named = []
    for check in sorted(checks, key=_place_in_order):
        name: str = check.kind
        if check.cwd != ".":
            name += f":{check.cwd}"
        if name in taken:
            name += f":{check.tool}"
        else:
            taken.add(name)
        named.append(replace(check, name=name))
    return _with_needs(named)


def _place_in_order(check: Check) -> tuple[int, bool, int]:
    """A member that another one uses has fewer `uses` than that one, and so is built first."""
    if check.after_builds:
        return KINDS.index("build"), True, 0
    if check.kind == "build" and check.cwd != ".":
        return KINDS.index("build"), False, len(check.uses)
    return KINDS.index(check.kind), False, 0


def _with_needs(checks: Iterable[Check]) -> list[Check]:
    linked: list[Check] = []
    for check in checks:
        builds = []
        for other in linked:
            related = within(check.cwd, other.cwd) or other.cwd in check.uses
            if other.kind == "build" and other.prepares and other.suffixes == check.suffixes and related:
                builds.append(other)
        linked.append(replace(check, needs=tuple(builds)))
    return linked
