"""The review loop's six tools. The state is the project's, so any process may serve the next call."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from goal_auditor.core.errors import UsageError
from goal_auditor.core.review import Review, ReviewLoop, Route, Step, Stopped, advance
from goal_auditor.host.tool import Arguments, Tool
from goal_auditor.pipeline import AuditContext
from goal_auditor.review.desk import Desk, checked_scope, still_open
from goal_auditor.review.status import NoReview, status_of

Words = Annotated[str, Field(max_length=20_000)]


class Start(Arguments):
    scope: str
    """What to review: files, a module or a change."""
    test_command: Words | None = None
    """The shell command that verifies it, run offline in a sandbox. Default: the project's detected checks."""


class Verdict(Arguments):
    verdict: Literal["clean", "finding"]
    route: Route | None = None
    """For a finding: fix if the behaviour is wrong, simplify if it must stay as it is."""
    basis: Words
    """What you read, what you ran and what you saw; for a finding, where it is."""


class Kind(Arguments):
    kind: Route


async def _start(context: AuditContext, asked: Start) -> BaseModel:
    desk, scope, command = Desk(context), checked_scope(asked.scope), (asked.test_command or "").strip()
    if "\0" in command:
        raise UsageError("test_command holds a NUL byte. Give a shell command, or leave it out.")
    async with desk.locked():
        if (loop := desk.load()) and not loop.outcome:
            raise UsageError(f"{still_open(loop)} {status_of(loop).next} Or end it with audit_loop_stop.")
        return status_of(desk.save(await desk.begin(scope, command or None, independent=False)))


async def _review(context: AuditContext, asked: Verdict) -> BaseModel:
    return await _take(context, lambda desk, loop: desk.reviewed(loop, Review(**dict(asked))))


async def _change(context: AuditContext, asked: Kind) -> BaseModel:
    return await _take(context, lambda desk, loop: desk.changed(loop, asked.kind))


async def _verify(context: AuditContext, asked: Arguments) -> BaseModel:
    return await _take(context, Desk.verified)


async def _stop(context: AuditContext, asked: Arguments) -> BaseModel:
    desk = Desk(context)
    async with desk.locked():
        return status_of(desk.save(advance(_current(desk), Stopped("The pass was stopped."))))


async def _status(context: AuditContext, asked: Arguments) -> BaseModel:
    desk = Desk(context)
    if (loop := desk.load()) is None:
        return NoReview()
    stale = loop.outcome == "complete" and await desk.has_moved(loop)
    return status_of(loop, stale=stale)


async def _take(context: AuditContext, find: Callable[[Desk, ReviewLoop], Awaitable[Step]]) -> BaseModel:
    """Finding out a step can take minutes, so it is done without the lock: the pass can still be stopped."""
    desk = Desk(context)
    loop = _current(desk)
    if loop.independent and not loop.outcome:
        raise UsageError(status_of(loop).next)
    step = await find(desk, loop)
    async with desk.locked():
        if (latest := _current(desk)) != loop:
            raise UsageError(f"Another call moved the pass meanwhile. {status_of(latest).next}")
        return status_of(desk.save(advance(loop, step)))


def _current(desk: Desk) -> ReviewLoop:
    if (loop := desk.load()) is None:
        raise UsageError(NoReview().next)
    return loop


TOOLS = (
    Tool(
        "audit_loop_start",
        "Begin one review pass: a review, at most one change, verification and a final review. Call it "
        "before you edit anything. Every result names the next step; the goal-auditor-review skill has the method.",
        Start,
        _start,
    ),
    Tool("audit_review", "Record the first or the final review of the open pass.", Verdict, _review),
    Tool(
        "audit_change",
        "Say that the pass's one change is finished. The host finds the changed files. Edit nothing afterwards.",
        Kind,
        _change,
    ),
    Tool("audit_verify", "Run the pass's checks in the sandbox. It can take minutes.", Arguments, _verify),
    Tool(
        "audit_loop_status", "Show the pass's phase, reviews and outcome.", Arguments, _status, read_only=True
    ),
    Tool("audit_loop_stop", "End the open pass without a result.", Arguments, _stop),
)
