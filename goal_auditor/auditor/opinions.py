"""The auditor's opinion, and a second one."""

from dataclasses import replace
from functools import partial
from typing import Literal

from goal_auditor.auditor.briefing import DATA_RULE, briefing, first_audit, prompt, reminder
from goal_auditor.auditor.loop import Assignment, investigate
from goal_auditor.core.brief import Brief, Budget
from goal_auditor.core.events import Emit
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Opinion
from goal_auditor.core.verdict import Reading, read_replies
from goal_auditor.isolation.protocol import Box
from goal_auditor.models.protocol import Model

_NO_VERDICT = (
    "The model did not end its reply with <approved/> or <disapproved/>, even after a reminder. "
    "Try again, or use a stronger model."
)


async def consult(model: Model, box: Box, brief: Brief, budget: Budget, emit: Emit) -> Opinion:
    """A fault of the model or an expired timer is the opinion's `failure`; a fault of the box is raised."""
    return await _opinion(model, box, _audit_of(brief), budget, emit)


async def second_opinion(
    model: Model,
    box: Box,
    brief: Brief,
    budget: Budget,
    emit: Emit,
    *,
    mode: Literal["critic", "independent"],
    first: Opinion,
    max_trace_chars: int,
) -> Opinion:
    if mode == "independent":
        # Objections are an earlier auditor's work, so a blind audit goes without them too.
        assignment = _audit_of(replace(brief, claim=None, objections=()))
    else:
        audit = _audit_of(brief)
        assignment = replace(
            audit,
            system=f"{audit.system}\n\n{prompt('critic')}",
            message=f"{audit.message}\n\n{first_audit(first, max_trace_chars)}",
        )
    opinion = await _opinion(model, box, assignment, budget, emit)
    return opinion.model_copy(update={"role": "verifier", "mode": mode})


def _audit_of(brief: Brief) -> Assignment:
    return Assignment(
        prompt("auditor", data_rule=DATA_RULE), briefing(brief), reminder=partial(reminder, brief.evidence)
    )


async def _opinion(model: Model, box: Box, assignment: Assignment, budget: Budget, emit: Emit) -> Opinion:
    result = await investigate(model, box, assignment, budget, emit)
    reading, failure, error = Reading(), result.failure, result.error
    if failure is None:
        reading = read_replies(result.replies)
        if reading.verdict is None:
            failure, error = Reason.NO_VERDICT, _NO_VERDICT
    return Opinion(
        **model.ref.model_dump(),
        verdict=reading.verdict,
        failure=failure,
        error=error,
        confidence=reading.confidence,
        claims=reading.claims,
        answers=reading.answers,
        reply="\n\n".join(result.replies),
        commands=tuple(result.commands),
        reminded=result.reminded,
        usage=result.usage,
        duration_ms=result.duration_ms,
    )
