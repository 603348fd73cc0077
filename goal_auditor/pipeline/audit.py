"""snapshot → sandbox → evidence → auditor → second opinion → decide → record"""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from goal_auditor.auditor import consult, second_opinion
from goal_auditor.core.brief import Brief
from goal_auditor.core.decide import Fault, decide, settled
from goal_auditor.core.errors import AuditFault, SandboxError, TreeChanged
from goal_auditor.core.events import Event, step
from goal_auditor.core.evidence import numbered
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ChangedFile, Opinion, Report
from goal_auditor.core.text import count
from goal_auditor.core.tree import Change
from goal_auditor.evidence import gather
from goal_auditor.isolation import OpenBox
from goal_auditor.pipeline.case import Case, Submission, fault_of
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.memo import StagedMemo
from goal_auditor.workspace import Snapshot, render_diff

__all__ = ["Submission", "audit"]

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
    case = Case(context, submission)
    try:
        await _examine(context, case, snapshot or await context.snapshot())
    except asyncio.CancelledError:
        case.faults.append(Fault(Reason.ABORTED, "The audit was cancelled. Nothing was approved."))
        report = case.record()
        if on_abort:
            on_abort(report)
        raise
    except Exception as error:
        case.faults.append(fault_of(error, context.store.directory))
    return case.record()


async def _examine(context: AuditContext, case: Case, snapshot: Snapshot) -> None:
    context.store.check()
    model = await context.model() if context.options.use_model else None
    change = await _take_change(context, case, snapshot)
    case.sandbox = (await context.sandbox()).name
    open_box = await context.boxes(snapshot)
    memo = StagedMemo(context.memo, await asyncio.to_thread(context.workspace.dependency_stamp, snapshot))

    warming = asyncio.create_task(model.warm()) if model else None
    try:
        await _gather(context, case, change, open_box, memo)
    finally:
        if warming:
            warming.cancel()

    if model and not settled(case.evidence):
        brief = await _brief(context, case, change)
        with step(context.emit, f"Auditor ({model.ref})") as outcome:
            async with context.model_slot(), open_box() as box:
                case.auditor = first = await consult(model, box, brief, context.budget, context.emit)
            outcome.ok, outcome.detail = _gist(first)
        if _second_opinion_due(context, case, first):
            case.verifier = await _second_opinion(context, brief, open_box, first)

    after = await context.snapshot()
    if (after.tree.fingerprint, after.stamp) == (snapshot.tree.fingerprint, snapshot.stamp):
        memo.keep()
    elif case.decision().reason is Reason.APPROVED:
        moved = list(Change(snapshot.tree, after.tree).paths)
        which = f" ({', '.join(moved[:5])})" if moved else ""
        raise TreeChanged(f"Files were written during the audit{which}, so its approval is void.")


async def _take_change(context: AuditContext, case: Case, snapshot: Snapshot) -> Change:
    change = Change(context.baseline.tree, snapshot.tree)
    case.fingerprint = snapshot.tree.fingerprint
    case.notices += snapshot.notices
    case.changes = tuple(ChangedFile(file=path, status=status) for path, status in change.paths.items())
    if change.before is not None:
        case.diff = await asyncio.to_thread(render_diff, change, MAX_DIFF_CHARS)
        context.emit(Event("info", f"{count(len(change.paths), 'file')} changed since the baseline"))
    return change


async def _gather(
    context: AuditContext, case: Case, change: Change, open_box: OpenBox, memo: StagedMemo
) -> None:
    evidence = await gather(change, context.root, open_box, context.evidence_options, context.emit, memo)
    edited = await asyncio.to_thread(context.workspace.dependency_findings, context.baseline)
    case.evidence = evidence.model_copy(update={"findings": numbered([*evidence.findings, *edited])})


async def _brief(context: AuditContext, case: Case, change: Change) -> Brief:
    diff = case.diff
    if diff and len(diff) > MAX_PROMPT_DIFF_CHARS:
        diff = await asyncio.to_thread(render_diff, change, MAX_PROMPT_DIFF_CHARS)
    asked = case.submission
    return Brief(
        asked.goal, str(context.root), case.evidence, asked.claim, diff, case.changes, asked.objections
    )


def _second_opinion_due(context: AuditContext, case: Case, first: Opinion) -> bool:
    policy = context.policy
    approval = decide(case.evidence, replace(policy, second=None), first).reason is Reason.APPROVED
    return approval and policy.second is not None and policy.second.triggered_by(first)


async def _second_opinion(context: AuditContext, brief: Brief, open_box: OpenBox, first: Opinion) -> Opinion:
    wanted = context.settings.verifier
    assert wanted is not None
    with step(context.emit, f"Second opinion ({wanted.role})") as outcome:
        try:
            model = await context.verifier()
            async with context.model_slot(), open_box() as box:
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
