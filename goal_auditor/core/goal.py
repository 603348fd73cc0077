"""A goal's life, as one pure function from a state and what happened to the next state."""

from dataclasses import dataclass
from typing import Literal, assert_never

from goal_auditor.core.errors import UsageError
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Record, Text
from goal_auditor.core.text import count

MAX_GOAL_CHARS = 100_000
MAX_FAILED_TURNS = 3

PauseReason = Literal[
    "rejections",
    "audit_error",
    "empty_continuations",
    "stalled",
    "limit",
    "blocked",
    "agent_error",
    "escalated",
    "aborted",
]


def checked_goal(text: str) -> str:
    """Refuse a goal that could not be audited whole, before any work is done on it."""
    if not text.strip():
        raise UsageError(
            'The goal is empty. Say what must be true when the work is done: "Make the tests pass".'
        )
    if len(text) > MAX_GOAL_CHARS:
        raise UsageError(
            f"The goal is over the limit of {MAX_GOAL_CHARS:,} characters. "
            "Split it, or move the detail into a file of the project and name that file."
        )
    if "\0" in text:
        raise UsageError("The goal holds a NUL byte, so it is not text. Give it as plain text.")
    return text


@dataclass(frozen=True)
class Caps:
    rejections: int = 3
    empty_turns: int = 3
    stalled_turns: int = 5
    turns: int = 50
    audits: int = 20
    cost_usd: float | None = None


class Counts(Record):
    """Everything that a cap applies to, since the goal was set or last resumed."""

    turns: int = 0
    audits: int = 0
    cost_usd: float = 0.0
    rejections: int = 0
    empty_turns: int = 0
    stalled_turns: int = 0
    failed_turns: int = 0


class GoalState(Record):
    status: Literal["open", "paused", "complete"] = "open"
    pause_reason: PauseReason | None = None
    pause_detail: Text = ""
    counts: Counts = Counts()
    approved_tree: str | None = None
    """The fingerprint that an audit approved. It completes the goal if the agent stops on that tree."""
    busy: bool = False
    """Whether this turn has had a real tool call or a claim."""


@dataclass(frozen=True)
class ToolUsed:
    """A real tool call: not a goal tool, nor a shell command that only calls one."""


@dataclass(frozen=True)
class Spent:
    cost_usd: float


@dataclass(frozen=True)
class Audited:
    reason: Reason
    fingerprint: str | None


@dataclass(frozen=True)
class TurnEnded:
    fingerprint: str | None
    """The tree as the agent left it; None if it could not be read."""
    changed: bool
    error: str | None = None
    corrected: bool = False
    """The verifier is sending a correction. The goal then waits, and the verifier's own cap applies."""


@dataclass(frozen=True)
class Halted:
    """A pause that no count decides."""

    reason: Literal["blocked", "escalated", "aborted", "audit_error", "limit"]
    detail: str = ""


@dataclass(frozen=True)
class Resumed:
    pass


Happening = ToolUsed | Spent | Audited | TurnEnded | Halted | Resumed


def advance(state: GoalState, happening: Happening, caps: Caps) -> GoalState:
    if state.status == "complete":
        return state
    match happening:
        case ToolUsed():
            return _count(state, rejections=0, empty_turns=0).model_copy(update={"busy": True})
        case Spent(cost_usd):
            return _within_cost(_count(state, cost_usd=state.counts.cost_usd + cost_usd), caps)
        case Audited():
            return _audited(state, happening, caps)
        case TurnEnded():
            return _turn_ended(state, happening, caps)
        case Halted(reason, detail):
            reopened = {"approved_tree": None} | ({"status": "open"} if reason == "aborted" else {})
            return _pause(state.model_copy(update=reopened), reason, detail)
        case Resumed():
            return GoalState()
        case _:
            assert_never(happening)


def _audited(state: GoalState, audit: Audited, caps: Caps) -> GoalState:
    if state.status != "open" or audit.reason is Reason.ABORTED:
        return state
    approved = audit.reason is Reason.APPROVED
    rejections = 0 if approved else state.counts.rejections + 1
    state = _count(state, audits=state.counts.audits + 1, rejections=rejections)
    state = state.model_copy(update={"busy": True, "approved_tree": audit.fingerprint if approved else None})
    if rejections >= caps.rejections:
        claims = f"{count(rejections, 'claim')} in a row, with no work between,"
        if audit.reason.not_done:
            return _pause(state, "rejections", f"{claims} were not approved.")
        return _pause(state, "audit_error", f"{claims} were not approved; the last could not be audited.")
    if state.counts.audits >= caps.audits:
        return _pause(state, "limit", f"maxAudits ({caps.audits}) was reached.")
    return state


def _turn_ended(state: GoalState, turn: TurnEnded, caps: Caps) -> GoalState:
    was = state.counts
    if turn.corrected:
        state = _count(
            state, turns=was.turns + 1, failed_turns=0, stalled_turns=0 if turn.changed else was.stalled_turns
        )
        return _within_turns(state, caps)
    if turn.error is None:
        state = _count(
            state,
            failed_turns=0,
            empty_turns=0 if state.busy else was.empty_turns + 1,
            stalled_turns=was.stalled_turns + 1,
        )
    else:
        state = _count(state, failed_turns=was.failed_turns + 1)
    state = _count(
        state, turns=was.turns + 1, stalled_turns=0 if turn.changed else state.counts.stalled_turns
    )
    if state.approved_tree is not None and state.approved_tree == turn.fingerprint:
        return GoalState(status="complete", counts=state.counts, approved_tree=state.approved_tree)
    state = state.model_copy(update={"approved_tree": None, "busy": False})
    now = state.counts
    if now.failed_turns >= MAX_FAILED_TURNS:
        return _pause(
            state, "agent_error", f"{now.failed_turns} turns in a row failed. The last: {turn.error}"
        )
    if now.empty_turns >= caps.empty_turns:
        detail = f"{count(now.empty_turns, 'turn')} in a row had no tool call and no claim."
        return _pause(state, "empty_continuations", detail)
    if now.stalled_turns >= caps.stalled_turns:
        return _pause(state, "stalled", f"{count(now.stalled_turns, 'turn')} in a row changed no file.")
    return _within_turns(state, caps)


def _within_turns(state: GoalState, caps: Caps) -> GoalState:
    if state.counts.turns >= caps.turns:
        return _pause(state, "limit", f"maxTurns ({caps.turns}) was reached.")
    return state


def _within_cost(state: GoalState, caps: Caps) -> GoalState:
    if caps.cost_usd is not None and state.counts.cost_usd >= caps.cost_usd:
        return _pause(state, "limit", f"maxCostUsd (${caps.cost_usd:g}) was reached.")
    return state


def _count(state: GoalState, **counts: float) -> GoalState:
    return state.model_copy(update={"counts": state.counts.model_copy(update=counts)})


def _pause(state: GoalState, reason: PauseReason, detail: str) -> GoalState:
    if state.status != "open":
        return state
    return GoalState(
        status="paused",
        pause_reason=reason,
        pause_detail=detail,
        counts=state.counts,
        approved_tree=state.approved_tree,
    )
