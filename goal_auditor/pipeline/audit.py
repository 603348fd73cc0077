"""The audit, from top to bottom:

    snapshot → sandbox → evidence → contract → auditor and proofs → second opinion → decide → record

Each step writes what it learns into an `AuditProgress`. Whatever goes wrong becomes a fault there, so that
the report always comes from `decide`, with as much as was known.
"""

import asyncio
from collections.abc import Callable

from goal_auditor.core.decide import Fault, settled
from goal_auditor.core.errors import TreeChanged
from goal_auditor.core.events import Event, step, step_if_slow
from goal_auditor.core.evidence import numbered
from goal_auditor.core.proofs import holds
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ChangedFile, Proof, Report
from goal_auditor.core.text import count
from goal_auditor.core.tree import Change
from goal_auditor.evidence import ProofRunner, contract_findings, with_tested_lines
from goal_auditor.models import Model
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.contracts import GoalContract, notices_about
from goal_auditor.pipeline.counterexamples import earlier_counterexamples, keep_counterexamples
from goal_auditor.pipeline.examination import Examination, examining
from goal_auditor.pipeline.opinions import ask_models
from goal_auditor.pipeline.progress import AuditProgress, Submission, fault_of
from goal_auditor.pipeline.terms import keep_terms
from goal_auditor.pipeline.waivers import apply_waivers
from goal_auditor.workspace import Snapshot, render_diff

MAX_DIFF_CHARS = 1_000_000
ONLY_THE_CONTRACT = (
    "The project's own checks were not run, since the contract fails as it did at the last claim."
)


async def audit(
    context: AuditContext,
    submission: Submission,
    on_abort: Callable[[Report], None] | None = None,
    snapshot: Snapshot | None = None,
    contract: GoalContract | None = None,
) -> Report:
    """Audit the project as it stands, and record the report. A `snapshot` just taken saves a walk.

    Every failure is a report. Cancellation records one too, hands it to `on_abort`, and propagates.
    """
    progress = AuditProgress(context, submission)
    try:
        await _run_steps(context, progress, snapshot or await context.snapshot(), contract or GoalContract())
        keep_counterexamples(context, submission, progress.report())
    except asyncio.CancelledError:
        progress.faults.append(Fault(Reason.ABORTED, "The audit was cancelled. Nothing was approved."))
        report = progress.record()
        if on_abort:
            on_abort(report)
        raise
    except Exception as error:
        progress.faults.append(fault_of(error, context.store.directory))
    _refuse_a_changed_installation(context, progress)
    if contract:
        progress.contract_usage = contract.take_usage()
    return progress.record()


async def _run_steps(
    context: AuditContext, progress: AuditProgress, snapshot: Snapshot, contract: GoalContract
) -> None:
    keep_terms(context, progress.id, progress.submission.goal_id)
    model = None
    if context.options.use_model:
        model = await context.model()
    await _note_change(context, progress, snapshot)
    progress.sandbox = (await context.sandbox()).name

    async with examining(context, snapshot, context.evidence_options) as examination:
        await _gather_with_contract(examination, progress, model, contract)
        apply_waivers(examination, progress)
        if not settled(progress.evidence):
            await _rerun_counterexamples(examination, progress)
            if model:
                with step_if_slow(context.emit, "Tracing the changed lines"):
                    progress.evidence = await with_tested_lines(examination.runner, progress.evidence)
                await ask_models(examination, progress, model)
        written = await examination.written_files()

    if written is not None and progress.decision().reason is Reason.APPROVED:
        which = f" ({', '.join(written[:5])})" if written else ""
        raise TreeChanged(f"Files were written during the audit{which}, so its approval is void.")


def _refuse_a_changed_installation(context: AuditContext, progress: AuditProgress) -> None:
    problem = context.installation_problem()
    if problem is None:
        return
    progress.notices += (problem,)
    if progress.decision().reason is Reason.APPROVED:
        progress.faults.append(Fault(Reason.UNVERIFIED, problem))


async def _note_change(context: AuditContext, progress: AuditProgress, snapshot: Snapshot) -> None:
    change = Change(context.baseline.tree, snapshot.tree)
    progress.fingerprint = snapshot.tree.fingerprint
    progress.notices += snapshot.notices
    progress.changes = tuple(ChangedFile(file=path, status=status) for path, status in change.paths.items())
    if not change.paths:
        progress.advice = snapshot.about_worktrees
    if change.before is not None:
        progress.diff = await context.in_thread(
            "Comparing with the baseline", render_diff, change, MAX_DIFF_CHARS
        )
        context.emit(Event("info", f"{count(len(change.paths), 'file')} changed since the baseline"))


async def _gather_with_contract(
    examination: Examination, progress: AuditProgress, model: Model | None, contract: GoalContract
) -> None:
    """The contract goes first only if it blocked the last claim. If it blocks again, nothing else is run."""
    context = examination.context
    checks = None
    if context.contract_blocked:
        checks = await _check_contract(examination, progress, contract)
    if checks and _block(checks):
        progress.notices += (ONLY_THE_CONTRACT,)
    else:
        await _gather_evidence(examination, progress, model)
    if checks is None and not settled(progress.evidence):
        checks = await _check_contract(examination, progress, contract)
    context.contract_blocked = _block(checks or [])
    if checks:
        findings = numbered([*progress.evidence.findings, *contract_findings(checks)])
        progress.add_evidence(proofs=tuple(checks), findings=findings)


def _block(checks: list[Proof]) -> bool:
    return any(finding.level == "blocking" for finding in contract_findings(checks))


async def _gather_evidence(examination: Examination, progress: AuditProgress, model: Model | None) -> None:
    """The model's SDK is imported while the checks run."""
    warming = asyncio.create_task(model.warm()) if model else None
    try:
        progress.evidence = await examination.evidence()
    finally:
        if warming:
            warming.cancel()
    if progress.submission.goal_id and not progress.changes:
        progress.add_evidence(unchanged=True)


async def _check_contract(
    examination: Examination, progress: AuditProgress, pending: GoalContract
) -> list[Proof]:
    context = examination.context
    if not pending.ready:
        with step(context.emit, "Waiting for the contract to be written"):
            await pending.get()
    contract = await pending.get()
    if contract is None:
        return []
    progress.notices += tuple(notices_about(contract))
    if not contract.checks:
        return []
    with step(context.emit, "Contract") as outcome:
        checks = await ProofRunner(examination.runner, context.evidence_options.timeout_s).check_contract(
            contract
        )
        passed = sum(map(holds, checks))
        outcome.ok, outcome.detail = (
            passed == len(checks),
            f"{passed} of {count(len(checks), 'check')} passed",
        )
    progress.contract_files = tuple(contract.edits)
    return checks


async def _rerun_counterexamples(examination: Examination, progress: AuditProgress) -> None:
    context = examination.context
    requests = earlier_counterexamples(context, progress.submission)
    if not requests:
        return
    runner, proofs = ProofRunner(examination.runner, context.budget.command_s), []
    with step(context.emit, "Earlier counterexamples") as outcome:
        for request in requests:
            proof = await runner.prove(request)
            proofs.append(proof.model_copy(update={"rerun": True}))
        failing = sum(proof.is_counterexample for proof in proofs)
        outcome.ok, outcome.detail = not failing, f"{failing} of {len(proofs)} still fail"
    progress.add_evidence(proofs=(*progress.evidence.proofs, *proofs))
