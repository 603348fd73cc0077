"""Asks the auditor and, after its approval, the second opinion."""

import asyncio
from dataclasses import replace
from functools import partial

from goal_auditor.auditor import Prover, consult, second_opinion
from goal_auditor.core.brief import Brief
from goal_auditor.core.decide import decide
from goal_auditor.core.errors import AuditFault, SandboxError
from goal_auditor.core.events import Emit, Event, step
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Opinion
from goal_auditor.core.text import count
from goal_auditor.evidence import ProofRunner
from goal_auditor.models import Model
from goal_auditor.pipeline.examination import Examination
from goal_auditor.pipeline.progress import AuditProgress
from goal_auditor.workspace import render_wide_diff

MAX_PROMPT_DIFF_CHARS = 60_000


async def ask_models(examination: Examination, progress: AuditProgress, model: Model) -> None:
    context = examination.context
    brief = await _brief(examination, progress)
    with step(context.emit, f"Auditor ({model.ref})") as outcome:
        async with context.model_slot(), examination.runner.box() as box:
            emit = _keeping_secrets(context.emit, brief)
            first = await consult(model, box, _prover(examination), brief, context.budget, emit)
            progress.auditor = first
        outcome.ok, outcome.detail = _gist(first)

    policy = context.policy
    approved = decide(progress.evidence, replace(policy, second=None), first).reason is Reason.APPROVED
    if approved and policy.second and policy.second.triggered_by(first):
        progress.verifier = await _second_opinion(examination, brief, first)


async def _brief(examination: Examination, progress: AuditProgress) -> Brief:
    diff = progress.diff
    if diff:
        diff = await asyncio.to_thread(render_wide_diff, examination.runner.change, MAX_PROMPT_DIFF_CHARS)
    return Brief(
        goal=progress.submission.goal,
        root=str(examination.context.root),
        evidence=progress.evidence,
        claim=progress.submission.claim,
        diff=diff,
        changes=progress.changes,
        objections=progress.submission.objections,
        baseline=examination.context.baseline.description,
    )


def _prover(examination: Examination) -> Prover:
    runner = examination.runner
    prove = ProofRunner(runner, examination.context.budget.command_s).prove
    if runner.change.before is None:
        return Prover(prove, None)
    return Prover(prove, partial(runner.box, "old"))


def _keeping_secrets(emit: Emit, brief: Brief) -> Emit:
    """The agent can listen to events, and an auditor who has read a failing check may run it again."""
    if all(finding.proof is None for finding in brief.evidence.findings):
        return emit

    def without_commands(event: Event) -> None:
        if event.kind == "tool":
            event = replace(event, detail="")
        emit(event)

    return without_commands


async def _second_opinion(examination: Examination, brief: Brief, first: Opinion) -> Opinion:
    context = examination.context
    wanted = context.settings.verifier
    assert wanted is not None
    with step(context.emit, f"Second opinion ({wanted.role})") as outcome:
        try:
            model = await context.verifier()
            async with context.model_slot(), examination.runner.box() as box:
                opinion = await second_opinion(
                    model,
                    box,
                    _prover(examination),
                    brief,
                    context.budget,
                    _keeping_secrets(context.emit, brief),
                    mode=wanted.role,
                    first=first,
                    max_trace_chars=wanted.max_trace_chars,
                )
        except SandboxError:
            raise
        except AuditFault as fault:
            opinion = Opinion(
                role="verifier",
                mode=wanted.role,
                provider=wanted.provider or "",
                model=wanted.model or "",
                failure=fault.reason,
                error=str(fault),
            )
        outcome.ok, outcome.detail = _gist(opinion)
    if opinion.failure:
        context.emit(Event("warning", f"The second opinion failed: {opinion.error}"))
    return opinion


def _gist(opinion: Opinion) -> tuple[bool, str]:
    said = opinion.failure or opinion.verdict or "no verdict"
    return said == "approved", f"{said}, {count(len(opinion.commands), 'tool call')}"
