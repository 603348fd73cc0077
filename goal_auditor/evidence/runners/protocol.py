"""How a test runner is made to report each test, whatever command starts it."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goal_auditor.core.text import one_line
from goal_auditor.evidence.diagnostics import line_in
from goal_auditor.evidence.paths import relative
from goal_auditor.evidence.results import Case, Focus

HOOK_SOURCES = Path(__file__).parents[1] / "hooks"
HOOKS = "/tmp/.goal-auditor-hooks"
"""Where those files are put in a box."""

MESSAGE_CHARS = 400


@dataclass(frozen=True)
class Log:
    """What a hook wrote during one start of its runner."""

    text: str
    root: Path
    focus: Focus | None


def _no_env(focus: Focus, root: Path) -> Mapping[str, str]:
    return {}


@dataclass(frozen=True)
class Runner:
    name: str
    """Its hook writes to `$GOAL_AUDITOR_LOGS/<name>.<anything>`."""
    preludes: tuple[str, ...]
    """Shell code that puts the hook in the runner's way. If the runner objects, the next is tried."""
    parse: Callable[[Log], Iterator[Case]]
    objection: str = ""
    narrow: Callable[[Focus, Path], Mapping[str, str]] = _no_env
    """Variables that tell the hook about a focus, where `GOAL_AUDITOR_FOCUS` does not serve."""


def hook_text(name: str) -> str:
    return (HOOK_SOURCES / name).read_text(encoding="utf-8")


def cut_short(runner: str, suite: str = "") -> Case:
    return Case(runner=runner, suite=suite or runner, outcome="cut")


def records(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects among these lines. A killed runner leaves half a line."""
    for line in text.split("\n"):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            yield record


def logged_cases(runner: str, log: Log) -> Iterator[Case]:
    """Read a log with a record for each test, and one to say that the runner reached its end."""
    logged = list(records(log.text))
    yield from (case_from(runner, record, log.root) for record in logged if "outcome" in record)
    if {"finished": True} not in logged:
        yield cut_short(runner)


def case_from(runner: str, record: Mapping[str, Any], root: Path) -> Case:
    """Read the record that our own Python and Node hooks write for each test."""
    file = relative(record["file"], root) or record["file"]
    return Case(
        runner=runner,
        suite=file,
        file=file,
        name=record["name"],
        title=record["title"],
        family=record.get("family", record["name"]),
        outcome=record["outcome"],
        message=one_line(record.get("message", ""), MESSAGE_CHARS),
        line=line_in(record.get("trace", ""), file) or record.get("line"),
        seconds=record.get("seconds", 0.0),
    )
