"""`get_goal` and `update_goal`, for a goal in any state or none."""

import json
from collections.abc import Mapping
from typing import Any

from goal_auditor.core.errors import UsageError
from goal_auditor.core.run import Goal
from goal_auditor.goals.current import idle_gate
from goal_auditor.goals.gate import Gate

NO_GOAL = (
    "There is no goal here. The user sets one with `goal-auditor goal set TEXT`, or with /goal in pi; "
    "`goal-auditor audit GOAL` audits the project without one."
)


def described(goal: Goal | None) -> dict[str, Any]:
    return idle_gate(goal).describe() if goal else {"goal": None, "status": "none"}


async def answer(gate: Gate, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    if tool == "get_goal":
        goal = gate.describe()
        return {"text": json.dumps(goal, ensure_ascii=False, indent=2), "exit_code": 0, "goal": goal}
    outcome = await gate.update(arguments)
    return {
        "text": outcome.text,
        "exit_code": outcome.exit_code,
        "stop": gate.goal.state.status == "paused",
        "report": outcome.report.model_dump(mode="json") if outcome.report else None,
    }


async def answer_without_host(goal: Goal | None, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    if goal is None and tool == "get_goal":
        return {"text": NO_GOAL, "exit_code": 0, "goal": described(None)}
    if goal is None:
        raise UsageError(NO_GOAL)
    if goal.state.status == "open" and tool != "get_goal":
        raise UsageError(
            f"Goal {goal.id} is held by a host that cannot be reached. Ask the user to resume it."
        )
    return await answer(idle_gate(goal), tool, arguments)
