"""One audit with no run around it, from a directory or a git URL."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit, Event, step
from goal_auditor.core.goal import checked_goal
from goal_auditor.core.report import Report
from goal_auditor.core.run import AuditOptions
from goal_auditor.pipeline.audit import audit
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.contracts import GoalContract, open_contract
from goal_auditor.pipeline.env_files import take_env_files_from_baseline
from goal_auditor.pipeline.progress import AuditProgress, Submission, fault_of
from goal_auditor.workspace import clone, is_git_url, without_credentials
from goal_auditor.workspace.location import project_root


async def audit_project(
    location: str | None,
    submission: Submission,
    base: str | None,
    options: AuditOptions,
    emit: Emit,
    on_abort: Callable[[Report], None] | None = None,
    *,
    by_agent: bool = False,
) -> Report:
    checked_goal(submission.goal)
    async with _checked_out(location, options, emit) as (root, source):
        context = AuditContext.configured(root, options, emit)
        context.by_agent = by_agent
        submission = replace(submission, source=submission.source or source)
        return await audit_against(context, base, submission, on_abort)


async def audit_against(
    context: AuditContext,
    base: str | None,
    submission: Submission,
    on_abort: Callable[[Report], None] | None = None,
    already_read: Contract | None = None,
) -> Report:
    """Choose the baseline, say which, and audit. Raises `UsageError` for an unknown revision.

    `already_read` is the user's contract, where its file lies on another machine.
    """
    try:
        context.store.check()
        context.baseline, snapshot = await context.in_thread(
            "Reading the project", context.workspace.begin, base
        )
    except UsageError:
        raise
    except Exception as error:
        return AuditProgress(context, submission, faults=[fault_of(error, context.store.directory)]).record()
    none = "" if context.baseline.tree else "none, as "
    context.emit(Event("info", f"Baseline: {none}{context.baseline.description}"))
    take_env_files_from_baseline(context)
    contract = GoalContract(already_read) if already_read else open_contract(context, submission)
    contract.begin()
    try:
        return await audit(context, submission, on_abort, snapshot, contract)
    finally:
        await contract.close()


@asynccontextmanager
async def _checked_out(
    location: str | None, options: AuditOptions, emit: Emit
) -> AsyncIterator[tuple[Path, str | None]]:
    if location is None or not is_git_url(location):
        yield project_root(location), None
        return
    if not options.untrusted:
        raise UsageError(
            "A git URL is audited only as a stranger's code. Add --untrusted, or clone it first."
        )
    url, _, rev = location.partition("#")
    source = without_credentials(location)
    with tempfile.TemporaryDirectory(prefix="goal-auditor-") as scratch:
        root = Path(scratch).resolve() / "project"
        with step(emit, f"Cloning {source}"):
            await asyncio.to_thread(clone, url, root, rev=rev or None)
        yield root, source
