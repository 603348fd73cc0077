"""goal-auditor update-goal"""

from enum import StrEnum
from typing import Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.text import for_log, json_text


class ClaimedStatus(StrEnum):
    complete = "complete"
    blocked = "blocked"


def update_goal(
    status: Annotated[
        ClaimedStatus, typer.Argument(help="complete starts an audit; blocked asks for a person.")
    ],
    summary: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What was done, or what is needed.")
    ] = None,
    as_json: opt.AsJson = False,
) -> int:
    """Claim the goal from an agent's shell, and get the verdict.

    Exits as `audit` does, or 4 if the goal is paused and nothing was audited.
    """
    import asyncio

    from goal_auditor.host.calls import call_goal_tool, raise_fault

    arguments = {"status": status.value, "completionSummary": summary}
    result = asyncio.run(call_goal_tool("update_goal", arguments))
    raise_fault(result)
    if as_json:
        print(json_text(result.get("report") or {"status": "paused", "message": result["text"]}))
    else:
        print(for_log(result["text"]))
    return int(result["exit_code"])
