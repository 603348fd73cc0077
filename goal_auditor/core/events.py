"""What the host tells whoever is watching. No event affects a verdict."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Literal

from goal_auditor.core.report import Report
from goal_auditor.core.turn_report import TurnReport

SLOW_AFTER_S = 1.5

EventKind = Literal[
    "started",  # a step began
    "finished",  # the step with the same text ended; `detail` is its result
    "info",
    "warning",
    "waiting",  # for a provider, for `seconds` if that is known; `detail` says why
    "tool",  # the auditor used a tool
    "turn",  # the agent's turn began
    "agent_text",
    "agent_tool",
    "claim",
    "verdict",  # carries the report
    "turn_check",  # the turn check's status, for status bars
    "turn_report",
    "outcome",  # a watched goal is complete, or paused for the reason in `detail`
]


@dataclass(frozen=True, slots=True)
class Event:
    kind: EventKind
    text: str
    detail: str = ""
    ok: bool = True
    seconds: float = 0.0
    report: Report | None = None
    turn_report: TurnReport | None = None


Emit = Callable[[Event], None]


def ignore(event: Event) -> None:
    """An `Emit` for callers that show nothing."""


@dataclass(slots=True)
class Step:
    """Set `detail` and `ok` to say how the step ended."""

    detail: str = ""
    ok: bool = True


@contextmanager
def step(emit: Emit, title: str, elapsed_s: float = 0.0) -> Iterator[Step]:
    outcome, started = Step(), time.monotonic() - elapsed_s
    emit(Event("started", title))
    try:
        yield outcome
    except BaseException:
        outcome.ok = False
        raise
    finally:
        emit(Event("finished", title, outcome.detail, outcome.ok, time.monotonic() - started))


@contextmanager
def step_if_slow(emit: Emit, title: str) -> Iterator[None]:
    """For a wait that is usually too short to mention. It becomes a step once it has lasted a while."""
    with ExitStack() as stack:
        timer = asyncio.get_running_loop().call_later(
            SLOW_AFTER_S, stack.enter_context, step(emit, title, SLOW_AFTER_S)
        )
        try:
            yield
        finally:
            timer.cancel()
