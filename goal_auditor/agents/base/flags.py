"""The user's own flags for an agent."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.system.paths import is_inside

ELSEWHERE = "it would work outside the audited project; use goal-auditor's --root"
NOT_SAVED = "each turn continues the saved conversation"
OWN_CONVERSATION = "a run starts its own conversation, and `goal-auditor resume` continues it"
OWN_FORMAT = "goal-auditor chooses the format, and reads the events"
OWN_PROMPT = "the goal is the prompt"


def refuse(agent: str, flags: Sequence[str], reasons: Mapping[str, str]) -> None:
    for flag in flags:
        if why := reasons.get(flag.partition("=")[0]):
            raise UsageError(f"Leave {flag} out of {agent}'s flags: {why}.")


def take(
    flags: Sequence[str], valued: Collection[str], switches: Collection[str] = ()
) -> tuple[list[tuple[str, str | None]], list[str]]:
    """The named flags, each with its value, and all the other words."""
    named: list[tuple[str, str | None]] = []
    others: list[str] = []
    remaining = iter(flags)
    for flag in remaining:
        name, equals, value = flag.partition("=")
        if name in valued:
            named.append((name, value if equals else next(remaining, "")))
        elif flag in switches:
            named.append((flag, None))
        else:
            others.append(flag)
    return named, others


def _words(named: Sequence[tuple[str, str | None]]) -> list[str]:
    return [word for pair in named for word in pair if word is not None]


def only(flags: Sequence[str], valued: Collection[str], switches: Collection[str] = ()) -> list[str]:
    named, _ = take(flags, valued, switches)
    return _words(named)


def without(flags: Sequence[str], valued: Collection[str], switches: Collection[str] = ()) -> list[str]:
    _, others = take(flags, valued, switches)
    return others


def value_of(flags: Sequence[str], *names: str) -> str | None:
    """The last one given wins."""
    named, _ = take(flags, names)
    return named[-1][1] if named else None


def without_project_files(flags: Sequence[str], names: Collection[str], root: Path) -> list[str]:
    """The named flags, whose values may be paths, less those that the project could rewrite."""
    kept = []
    for name, value in take(flags, names)[0]:
        path = os.path.join(root, os.path.expanduser(value or ""))
        if not os.path.lexists(path):
            kept.append((name, value))
        elif not is_inside(os.path.abspath(path), root):
            kept.append((name, os.path.abspath(path)))
    return _words(kept)
