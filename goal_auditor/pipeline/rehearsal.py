"""The rehearsal: the project's checks are tried in the sandbox before any work is spent.

A check that fails for want of a database would otherwise be found at the first claim, and be taken for the
agent's fault. `doctor` and `run` wait only until each check is seen to start. Under `run`, those that had not
ended are run again beside the agent, on a frozen copy of the baseline. Each whole result is kept as the
baseline's, and so spares a later audit that run.
"""

import json
import re
from collections.abc import Sequence
from functools import partial

from goal_auditor.core.errors import AuditFault, SandboxError, SetupFailed
from goal_auditor.core.events import Event, step
from goal_auditor.core.text import count
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner
from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.starting import Start, start_checks
from goal_auditor.pipeline.background import Background
from goal_auditor.pipeline.blind import blind_boxes
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.cures import Outcome, merged, outcomes_of, paste_into, project_entry
from goal_auditor.pipeline.examination import PendingResults, examining, scope_of
from goal_auditor.pipeline.progress import fault_of

# A frozen copy has no history, and lacks the largest ignored files.
_MAY_BE_THE_COPY = re.compile(r"\bgit\b|no such file|ENOENT|not found|does not exist|missing", re.IGNORECASE)


async def rehearse_for_doctor(context: AuditContext, *, full: bool) -> list[Outcome]:
    """On the project as it stands. `full` waits for every check to end."""
    snapshot, options = await context.snapshot(), context.evidence_options
    checks = detect_checks(snapshot.tree, context.root, options.checks)
    if not checks:
        await _try_services(context)
        return []
    change = Change(snapshot.tree, snapshot.tree)
    async with CheckRunner(change, context.root, await context.boxes(snapshot), options) as runner:
        if full:
            runs = await runner.run_all(checks, emit=context.emit)
            starts = [Start(check, run, ended=True) for check, run in zip(checks, runs, strict=True)]
        else:
            with step(context.emit, "Rehearsing the checks"):
                starts = await start_checks(runner, checks)
    return await outcomes_of(starts, snapshot.tree, context)


async def rehearse_for_run(context: AuditContext, *, is_fresh: bool) -> None:
    """Raises `SandboxError` for a fault that no agent could cure. `is_fresh`: the baseline was just saved."""
    tree, options = context.baseline.tree, context.evidence_options
    if tree is None:
        return
    checks = detect_checks(tree, context.root, options.checks)
    if not checks:
        await _try_services(context)
        return
    try:
        snapshot = await context.snapshot()
    except AuditFault:
        return  # An earlier run's agent can mend what it did, and is told at its first turn.
    try:
        async with examining(context, snapshot, options) as examination:
            with step(context.emit, "Rehearsing the checks") as shown:
                starts = await start_checks(examination.runner, checks)
                shown.detail = f"{count(len(checks), 'check')} tried"
            await examination.written_files()
    except SetupFailed as error:
        # It installs from the project's files, which the agent can repair.
        context.emit(Event("warning", f"No claim can be audited until the setup works. {error}"))
        return
    outcomes = await outcomes_of(starts, tree, context)
    if any(outcome.stops_a_run for outcome in outcomes):
        faults = [outcome for outcome in outcomes if outcome.fault == "sandbox"]
        raise SandboxError(
            f"The agent was not started, since it could not cure this.\n{_told(faults, context)}"
        )
    _tell(outcomes, context)
    if is_fresh and not all(start.ended for start in starts):
        scope = scope_of(snapshot)
        context.rehearsal = Background(partial(_finish, context, tree, starts, scope), scope)


async def _try_services(context: AuditContext) -> None:
    """One that sees the project starts only with a box's first command, which is otherwise a check."""
    if any(service.sees_project for service in context.services):
        open_box = await context.boxes(await context.snapshot())
        async with open_box() as box:
            await box.run("true", timeout_s=60)


async def _finish(context: AuditContext, tree: Tree, starts: Sequence[Start], scope: str) -> None:
    """A failure here costs nothing: an audit that needs the baseline's result runs it itself."""
    results = PendingResults(context.memo, scope)
    ended = []
    try:
        async with (
            blind_boxes(context) as open_box,
            CheckRunner(
                Change(tree, tree), context.root, open_box, context.evidence_options, results
            ) as runner,
        ):
            late = [start for start in starts if not start.ended]
            for start in late:
                run = await runner.run(start.check, "old")
                results.drop()
                if not _may_differ_in_the_project(run, start.run):
                    runner.keep_baseline(start.check, run)
                    results.keep()
                ended.append(Start(start.check, run, ended=True))
        _tell(await outcomes_of(ended, tree, context), context)
    except Exception as error:
        why = fault_of(error, context.store.directory).message
        context.emit(Event("warning", f"The rehearsal of the checks was not finished. {why}"))


def _may_differ_in_the_project(run: Run, first_seconds: Run | None) -> bool:
    """A failure or a skip that only the copy has would hide a later regression."""
    if first_seconds and first_seconds.ids("passed") - run.ids("passed"):
        return True
    causes = [case.message for case in run.having("failed", "skipped")]
    if not run.green:
        causes.append(run.output)
    return any(map(_MAY_BE_THE_COPY.search, causes))


def _tell(outcomes: Sequence[Outcome], context: AuditContext) -> None:
    """That tests fail at the start is no cause for alarm: mending them is often the goal."""
    grave = [outcome for outcome in outcomes if outcome.fault == "sandbox" or outcome.cannot_run]
    failing = [outcome for outcome in outcomes if outcome.fault == "project" and outcome not in grave]
    if grave:
        context.emit(Event("warning", _told(grave, context)))
    if failing:
        context.emit(Event("info", _told(failing, context)))


def _told(outcomes: Sequence[Outcome], context: AuditContext) -> str:
    lines = [f"{outcome.check.name}: {outcome.detail} {outcome.fix}".strip() for outcome in outcomes]
    cure = merged(outcome.cure for outcome in outcomes)
    if cure:
        lines += [paste_into(context), json.dumps(project_entry(cure, context))]
    return "\n".join(lines)
