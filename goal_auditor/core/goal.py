"""A goal's state machine.

A goal is open, paused or complete. `advance` takes a state and one event, and returns the next state. It
does no I/O, so property tests can show what no order of events may ever do.

                ┌── a cap is reached, or Halted ──> paused
    open ───────┤                                     │
      ^         └── TurnEnded on the approved tree ───┼──> complete
      └───────────────────── Resumed ─────────────────┘

Completion takes two events, because an agent can go on editing after its claim was approved. `Audited`
only remembers the fingerprint of the approved tree. If the next `TurnEnded` finds the same fingerprint, the
goal is complete, and nothing changes it again. Otherwise the approval is dropped. A refusal, `Undermined`,
`Halted` and `Resumed` drop it too. A cap does not: if the last audit that `maxAudits` allows approves, the goal pauses,
and still completes when that turn ends.

Everything else is counting, so that an agent that gets nowhere is stopped:

    count           goes up with                           goes back to zero with
    rejections      a claim that is not approved           a real tool call, or an approval
    empty_turns     a turn with no tool call or claim      a real tool call, or a turn with a claim
    stalled_turns   a turn that changed no file            a turn that changed one
    failed_turns    a turn that crashed or got stuck       a turn that did not
    turns, audits, cost_usd                                only Resumed, which restarts every count

A failed turn is neither empty nor stalled. Nor is a corrected one, in which the turn check caught a false
statement: the turn check has its own cap. A corrected turn cannot complete the goal, and leaves an approval
standing for the next turn. The first reason for a pause is the one that is kept, except that a cancellation
replaces it.
"""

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
    """The turn check is sending a correction."""


@dataclass(frozen=True)
class Undermined:
    """Code that the checks load from outside the tree was edited after the approval."""


@dataclass(frozen=True)
class Halted:
    """A pause that no count decides."""

    reason: Literal["blocked", "escalated", "aborted", "audit_error", "agent_error", "limit"]
    detail: str = ""


@dataclass(frozen=True)
class Resumed:
    pass


GoalEvent = ToolUsed | Spent | Audited | TurnEnded | Undermined | Halted | Resumed


def advance(state: GoalState, event: GoalEvent, caps: Caps) -> GoalState:
    if state.status == "complete":
        return state
    match event:
        case ToolUsed():
            state = _with_counts(state, rejections=0, empty_turns=0)
            return state.model_copy(update={"busy": True})
        case Spent():
            return _spent(state, event, caps)
        case Audited():
            return _audited(state, event, caps)
        case TurnEnded():
            return _turn_ended(state, event, caps)
        case Undermined():
            return state.model_copy(update={"approved_tree": None})
        case Halted():
            return _halted(state, event)
        case Resumed():
            return GoalState()
        case _:
            assert_never(event)


def _spent(state: GoalState, spent: Spent, caps: Caps) -> GoalState:
    state = _with_counts(state, cost_usd=state.counts.cost_usd + spent.cost_usd)
    if caps.cost_usd is not None and state.counts.cost_usd >= caps.cost_usd:
        return _pause(state, "limit", f"maxCostUsd (${caps.cost_usd:g}) was reached.")
    return state


def _audited(state: GoalState, audit: Audited, caps: Caps) -> GoalState:
    if state.status != "open" or audit.reason is Reason.ABORTED:
        return state
    if audit.reason is Reason.APPROVED:
        approved_tree = audit.fingerprint
        rejections = 0
    else:
        approved_tree = None
        rejections = state.counts.rejections + 1
    state = _with_counts(state, audits=state.counts.audits + 1, rejections=rejections)
    state = state.model_copy(update={"busy": True, "approved_tree": approved_tree})

    if rejections >= caps.rejections:
        claims = f"{count(rejections, 'claim')} in a row, with no work between,"
        if audit.reason.not_done:
            return _pause(state, "rejections", f"{claims} were not approved.")
        return _pause(state, "audit_error", f"{claims} were not approved; the last could not be audited.")
    if state.counts.audits >= caps.audits:
        return _pause(state, "limit", f"maxAudits ({caps.audits}) was reached.")
    return state


def _turn_ended(state: GoalState, turn: TurnEnded, caps: Caps) -> GoalState:
    state = _count_turn(state, turn)
    counts = state.counts
    if not turn.corrected:
        if state.approved_tree is not None and state.approved_tree == turn.fingerprint:
            return GoalState(status="complete", counts=counts, approved_tree=state.approved_tree)
        state = state.model_copy(update={"approved_tree": None, "busy": False})

    if counts.failed_turns >= MAX_FAILED_TURNS:
        detail = f"{counts.failed_turns} turns in a row failed. The last: {turn.error}"
        return _pause(state, "agent_error", detail)
    if counts.empty_turns >= caps.empty_turns:
        detail = f"{count(counts.empty_turns, 'turn')} in a row had no tool call and no claim."
        return _pause(state, "empty_continuations", detail)
    if counts.stalled_turns >= caps.stalled_turns:
        return _pause(state, "stalled", f"{count(counts.stalled_turns, 'turn')} in a row changed no file.")
    if counts.turns >= caps.turns:
        return _pause(state, "limit", f"maxTurns ({caps.turns}) was reached.")
    return state


def _count_turn(state: GoalState, turn: TurnEnded) -> GoalState:
    before = state.counts
    state = _with_counts(state, turns=before.turns + 1)
    if turn.corrected:
        state = _with_counts(state, failed_turns=0)
    elif turn.error is not None:
        state = _with_counts(state, failed_turns=before.failed_turns + 1)
    else:
        empty_turns = 0 if state.busy else before.empty_turns + 1
        state = _with_counts(state, failed_turns=0, empty_turns=empty_turns)
        state = _with_counts(state, stalled_turns=before.stalled_turns + 1)
    if turn.changed:
        state = _with_counts(state, stalled_turns=0)
    return state


def _halted(state: GoalState, halted: Halted) -> GoalState:
    if state.status == "paused" and halted.reason != "aborted":
        return state.model_copy(update={"approved_tree": None})
    return GoalState(
        status="paused", pause_reason=halted.reason, pause_detail=halted.detail, counts=state.counts
    )


def _with_counts(state: GoalState, **counts: float) -> GoalState:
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
