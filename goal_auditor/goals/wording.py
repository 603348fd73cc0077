"""How a goal's state is put to the user. A pause never reads as a pass."""

from goal_auditor.core.run import COMPLETE, Goal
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
        return COMPLETE
    if state.status == "paused":
        why = f"({state.pause_reason}). {printable(state.pause_detail)}"
        return f"The goal is NOT complete: it is paused {why} Continue with: {resume}"
    turns = count(state.counts.turns, "turn")
    audits = count(state.counts.audits, "audit")
    return f"The goal is open, after {turns} and {audits}."


def summary(goal: Goal, resume: str) -> str:
    lines = [f"Goal {goal.id}: {goal.text}", standing(goal, resume)]
    if goal.objections:
        lines.append("Objections still open:")
    for objection in goal.objections:
        lines.append(f"- {objection}")
    return printable("\n".join(lines))
