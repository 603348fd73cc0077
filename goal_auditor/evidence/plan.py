"""Which checks to run, and under what names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import stacks
from goal_auditor.evidence.check import KINDS, Check
from goal_auditor.evidence.paths import within
from goal_auditor.evidence.roles import role_of

# These compile whatever their tests need.
_SELF_BUILDING = ("go", "cargo")


@dataclass(frozen=True)
class Plan:
    checks: Sequence[Check]
    added: Sequence[Check] = ()
    """Those of `checks` that the baseline did not have."""
    retired: Sequence[Check] = ()
    """The baseline's checks that the change did away with. They run only in the replay."""


def detect_checks(tree: Tree, root: Path, commands: Sequence[str] = ()) -> list[Check]:
    """The user's commands if there are any, else the checks that the tree's files call for."""
    if commands:
        return _with_needs([Check.given(command) for command in dict.fromkeys(commands)])
    return _finished(stacks.detect(tree, root))


def plan(change: Change, root: Path, commands: Sequence[str]) -> Plan:
    if commands or change.before is None:
        return Plan(detect_checks(change.after, root, commands))
    old = {check.identity: check for check in stacks.detect(change.before, root)}
    new = {check.identity: check for check in stacks.detect(change.after, root)}
    # The baseline's form of a check wins, unless its files have moved from under it.
    moved = any(status == "deleted" and role_of(path) != "harness" for path, status in change.paths.items())
    every = _finished((old | new if moved else old | new | old).values())
    retired = [
        c for c in every if c.identity not in new and not _abandons_tests(c, new.values(), change.after)
    ]
    return Plan(
        [check for check in every if check not in retired],
        [check for check in every if check.identity not in old],
        retired,
    )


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
        path.endswith(endings) and within(path, check.cwd) and role_of(path) == "test" and tree.text(path)
        for path in tree.entries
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
