"""The auditor's opinion, and a second one.

Both are the same conversation with the same tools. They differ only in what they are told.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Literal

from goal_auditor.auditor.briefing import DATA_RULE, briefing, first_audit, prompt
from goal_auditor.auditor.loop import Assignment, Investigation, investigate
from goal_auditor.auditor.proving import ProofTools, Prover
from goal_auditor.core import proofs as rules
from goal_auditor.core.brief import Brief, Budget
from goal_auditor.core.events import Emit
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Opinion, ToolUse
from goal_auditor.core.verdict import Reading
from goal_auditor.isolation.protocol import Box
from goal_auditor.models.protocol import Model

_NO_VERDICT = (
    "The model did not end its reply with <approved/> or <disapproved/>, even after a reminder. "
    "Try again, or use a stronger model."
)
_UNREADABLE = (
    "The model approved, but spoke of a failure, a doubt or its confidence in a form that could not be read, "
    "even after a reminder. Try again, or use a stronger model."
)


async def consult(
    model: Model, box: Box, prover: Prover, brief: Brief, budget: Budget, emit: Emit, to_review: str = ""
) -> Opinion:
    """A fault of the model or an expired timer is the opinion's `failure`; a fault of the box is raised.

    With `to_review`, an account of an earlier audit, the model is its critic.
    """
    system, message = prompt("auditor", data_rule=DATA_RULE), briefing(brief)
    if to_review:
        system += f"\n\n{prompt('critic')}"
        message += f"\n\n{to_review}"
    async with AsyncExitStack() as stack:
        tools = ProofTools(prover, brief.evidence, box, budget.command_s, stack)
        reminder = partial(_reminder, brief.evidence, tools)
        assignment = Assignment(system, message, reminder=reminder, extra_tools=tools.offer())
        result = await investigate(model, box, assignment, budget, emit)
    # The first reply was heard when it was checked for a reminder.
    for reply in result.replies[1:]:
        tools.hear(reply)
    return _opinion(model, result, tools)


async def second_opinion(
    model: Model,
    box: Box,
    prover: Prover,
    brief: Brief,
    budget: Budget,
    emit: Emit,
    *,
    mode: Literal["critic", "independent"],
    first: Opinion,
    max_trace_chars: int,
) -> Opinion:
    shown = ""
    if mode == "critic":
        shown = first_audit(first, max_trace_chars)
    else:
        # Objections and counterexamples are an earlier auditor's work, so a blind audit goes without them too.
        evidence = brief.evidence.model_copy(update={"proofs": brief.evidence.contract})
        brief = replace(brief, claim=None, objections=(), evidence=evidence)
    opinion = await consult(model, box, prover, brief, budget, emit, shown)
    return opinion.model_copy(update={"role": "verifier", "mode": mode})


def _reminder(evidence: Evidence, tools: ProofTools, reply: str, commands: Sequence[ToolUse]) -> str | None:
    """What a reply still lacks. All of it is named at once, since there is no second reminder."""
    tools.hear(reply)
    reading, problems = tools.reading, []
    if reading.verdict is None:
        problems.append(prompt("no_verdict"))
    if reading.verdict != "disapproved":
        problems += _lacking_for_approval(evidence, tools, commands)
    if not problems:
        return None
    return prompt("reminder", problems="\n".join(problems))


def _lacking_for_approval(evidence: Evidence, tools: ProofTools, commands: Sequence[ToolUse]) -> list[str]:
    reading, problems = tools.reading, []
    if reading.unreadable:
        problems.append(prompt("unreadable"))

    answered = {answer.finding for answer in reading.answers}
    unanswered = [finding.id for finding in evidence.suspects if finding.id not in answered]
    if unanswered:
        problems.append(prompt("unanswered", ids=", ".join(unanswered), first=unanswered[0]))
    undismissed = tools.undismissed(reading.answers)
    if undismissed:
        problems.append(prompt("undismissed", ids=", ".join(undismissed)))

    used_tools = any(use.ok for use in commands)
    if not used_tools and (evidence.suspects or not rules.tells_new_from_old(evidence)):
        problems.append(prompt("no_evidence"))
    unproven = rules.unproven(reading.claims, tools.proofs)
    if unproven:
        problems.append(prompt("unproven", ids=", ".join(claim.id for claim in unproven)))
    return problems


def _opinion(model: Model, result: Investigation, tools: ProofTools) -> Opinion:
    reading, failure, error = tools.reading, result.failure, result.error
    found_a_failure = any(claim.status == "failed" for claim in reading.claims)
    if failure is not None:
        reading = Reading()
    elif reading.verdict is None:
        failure, error = Reason.NO_VERDICT, _NO_VERDICT
    elif reading.verdict == "approved" and reading.unreadable and not found_a_failure:
        reading = replace(reading, verdict=None)
        failure, error = Reason.NO_VERDICT, _UNREADABLE
    return Opinion(
        **model.ref.model_dump(),
        verdict=reading.verdict,
        failure=failure,
        error=error,
        confidence=reading.confidence,
        claims=reading.claims,
        answers=reading.answers,
        notes=reading.notes,
        proofs=tuple(tools.proofs),
        reply="\n\n".join(result.replies),
        commands=tuple(result.commands),
        reminded=result.reminded,
        usage=result.usage,
        duration_ms=result.duration_ms,
    )
