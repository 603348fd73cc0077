"""How a goal's state is put to the user. A pause never reads as a pass."""

from goal_auditor.core.run import Goal
from goal_auditor.core.text import count, printable

RESUME = "goal-auditor goal resume"


def status_line(goal: Goal) -> str:
    state = goal.state
    if state.status == "paused":
        return f"goal: PAUSED ({state.pause_reason})"
    if state.status == "complete":
        return "goal: complete"
    return f"goal: open · {count(state.counts.turns, 'turn')} · {count(state.counts.audits, 'audit')}"


def standing(goal: Goal, resume: str) -> str:
    """`resume` is the command that takes a paused goal up again."""
    state = goal.state
    if state.status == "complete":
        return "The goal is complete: an audit approved the project as the agent left it."
    if state.status == "paused":
        why = f"({state.pause_reason}). {printable(state.pause_detail)}"
        return f"The goal is NOT complete: it is paused {why} Continue with: {resume}"
    return f"The goal is open, after {count(state.counts.turns, 'turn')} and {count(state.counts.audits, 'audit')}."


def summary(goal: Goal, resume: str) -> str:
    objections = "".join(f"\n- {text}" for text in goal.objections)
    return printable(
        f"Goal {goal.id}: {goal.text}\n{standing(goal, resume)}"
        + (f"\nObjections still open:{objections}" if objections else "")
    )
