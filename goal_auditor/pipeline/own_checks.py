"""What `goal-auditor checks` does, in its own process or in the host of the goal that the agent works on.

The host knows the goal's `--check` commands, variables and services, which the agent's shell does not. So the
agent sees the very checks that will judge it. A contract has no part in them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, ValidationError

from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.report import Record
from goal_auditor.core.tree import Change
from goal_auditor.evidence import CheckList, CheckReport, list_checks, run_checks
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.settings.schema import MAX_NUMBER


class ChecksRequest(Record):
    root: str
    list_only: bool = False
    only: tuple[str, ...] = ()
    changed: bool = False
    timeout_ms: Annotated[int, Field(ge=0, le=MAX_NUMBER)] | None = None


async def own_checks(context: AuditContext, asked: ChecksRequest) -> CheckList | CheckReport:
    if asked.changed:
        scope = "Changes since" if context.baseline.tree else "Nothing is left out, since"
        context.emit(Event("info", f"{scope} {context.baseline.description}"))
    snapshot = await context.snapshot()
    change, options = Change(context.baseline.tree, snapshot.tree), context.evidence_options
    if asked.timeout_ms is not None:
        options = replace(options, timeout_s=asked.timeout_ms / 1000 or None)
    if asked.list_only:
        return list_checks(change, context.root, options, only=asked.only, changed=asked.changed)
    open_box = await context.boxes(snapshot)
    report = await run_checks(
        change, context.root, open_box, options, context.emit, only=asked.only, changed=asked.changed
    )
    return context.hidden.hide_in(report)


async def answer_checks(context: AuditContext, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The socket's tool `checks`. For another project it has no `data`, and the caller runs them itself."""
    try:
        asked = ChecksRequest.model_validate(arguments)
    except ValidationError:
        raise UsageError("Wrong arguments for checks. Use the same goal-auditor on both ends.") from None
    if asked.root != str(context.root):
        return {"text": "", "exit_code": 0}
    try:
        result = await own_checks(context, asked)
    except UsageError as error:
        return {"text": str(error), "error": "usage"}
    except AuditFault as fault:
        return {"text": str(fault), "error": fault.reason}
    return {"text": "", "exit_code": 0, "data": result.model_dump(mode="json")}
