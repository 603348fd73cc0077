"""The audit, from top to bottom:

    snapshot → sandbox → evidence → auditor → second opinion → decide → record

Each step writes what it learns into an `AuditProgress`. Whatever goes wrong becomes a fault there, so that
the report always comes from `decide`, with as much as was known.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from goal_auditor.auditor import consult, second_opinion
from goal_auditor.core.brief import Brief
from goal_auditor.core.decide import Fault, decide, settled
from goal_auditor.core.errors import AuditFault, SandboxError, TreeChanged
from goal_auditor.core.events import Event, step
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ChangedFile, Opinion, Report
from goal_auditor.core.text import count
from goal_auditor.core.tree import Change
from goal_auditor.models import Model
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.examination import Examination, examining
from goal_auditor.pipeline.progress import AuditProgress, Submission, fault_of
from goal_auditor.workspace import Snapshot, render_diff

MAX_DIFF_CHARS = 1_000_000
MAX_PROMPT_DIFF_CHARS = 60_000


async def audit(
    context: AuditContext,
    submission: Submission,
    on_abort: Callable[[Report], None] | None = None,
    snapshot: Snapshot | None = None,
) -> Report:
    """Audit the project as it stands, and record the report. A `snapshot` just taken saves a walk.

    Every failure is a report. Cancellation records one too, hands it to `on_abort`, and propagates.
    """
    progress = AuditProgress(context, submission)
    try:
        await _run_steps(context, progress, snapshot or await context.snapshot())
    except asyncio.CancelledError:
        progress.faults.append(Fault(Reason.ABORTED, "The audit was cancelled. Nothing was approved."))
        report = progress.record()
        if on_abort:
            on_abort(report)
        raise
    except Exception as error:
        progress.faults.append(fault_of(error, context.store.directory))
    return progress.record()


async def _run_steps(context: AuditContext, progress: AuditProgress, snapshot: Snapshot) -> None:
    context.store.check()
    model = None
    if context.options.use_model:
        model = await context.model()
    await _note_change(context, progress, snapshot)
    progress.sandbox = (await context.sandbox()).name

    async with examining(context, snapshot, context.evidence_options) as examination:
        await _gather_evidence(examination, progress, model)
        if model and not settled(progress.evidence):
            await _ask_models(examination, progress, model)
        written = await examination.written_files()

    if written is not None and progress.decision().reason is Reason.APPROVED:
        which = f" ({', '.join(written[:5])})" if written else ""
        raise TreeChanged(f"Files were written during the audit{which}, so its approval is void.")


async def _note_change(context: AuditContext, progress: AuditProgress, snapshot: Snapshot) -> None:
    change = Change(context.baseline.tree, snapshot.tree)
    progress.fingerprint = snapshot.tree.fingerprint
    progress.notices += snapshot.notices
    progress.changes = tuple(ChangedFile(file=path, status=status) for path, status in change.paths.items())
    if change.before is not None:
        progress.diff = await asyncio.to_thread(render_diff, change, MAX_DIFF_CHARS)
        context.emit(Event("info", f"{count(len(change.paths), 'file')} changed since the baseline"))


async def _gather_evidence(examination: Examination, progress: AuditProgress, model: Model | None) -> None:
    """The model's SDK is imported while the checks run."""
    warming = asyncio.create_task(model.warm()) if model else None
    try:
        progress.evidence = await examination.evidence()
    finally:
        if warming:
            warming.cancel()


async def _ask_models(examination: Examination, progress: AuditProgress, model: Model) -> None:
    context = examination.context
    brief = await _brief(examination, progress)
    with step(context.emit, f"Auditor ({model.ref})") as outcome:
        async with context.model_slot(), examination.runner.box() as box:
            progress.auditor = first = await consult(model, box, brief, context.budget, context.emit)
        outcome.ok, outcome.detail = _gist(first)

    policy = context.policy
    approved = decide(progress.evidence, replace(policy, second=None), first).reason is Reason.APPROVED
    if approved and policy.second and policy.second.triggered_by(first):
        progress.verifier = await _second_opinion(examination, brief, first)


async def _brief(examination: Examination, progress: AuditProgress) -> Brief:
    diff = progress.diff
    if diff and len(diff) > MAX_PROMPT_DIFF_CHARS:
        diff = await asyncio.to_thread(render_diff, examination.runner.change, MAX_PROMPT_DIFF_CHARS)
    asked, root = progress.submission, str(examination.context.root)
    return Brief(asked.goal, root, progress.evidence, asked.claim, diff, progress.changes, asked.objections)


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
                    brief,
                    context.budget,
                    context.emit,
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
