"""What a worker does with one job."""

import asyncio
import hashlib
import json
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from goal_auditor.batch.jobs import Job
from goal_auditor.batch.repositories import working_copy
from goal_auditor.batch.results import JobResult
from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import StoreError
from goal_auditor.core.events import ignore
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.report import Record, Report
from goal_auditor.core.run import CONTRACT_WORDS, AuditOptions
from goal_auditor.pipeline import AuditContext, Submission, audit_against
from goal_auditor.pipeline.progress import fault_of
from goal_auditor.settings import Settings, load_settings, state_dir
from goal_auditor.settings.variables import Variables
from goal_auditor.store import Store
from goal_auditor.system.paths import place_inside
from goal_auditor.workspace import is_git_url, without_credentials

LOCK_POLL_S = 0.2


@dataclass(frozen=True)
class Task:
    job: Job
    patch: bytes | None
    options: AuditOptions
    settings: Mapping[str, Any]
    """What the client has set. The worker's own settings fill in the rest, and its keys are its own."""
    batch_id: str
    """Stays the same for as long as the results file does."""
    attempt_id: str
    """New each time that the command is run."""
    model_slots: Any = None
    """A `distributed.Semaphore`, when model calls are capped."""
    contract: Contract | None = None
    """A contract file that the client has read, since the worker may not have it."""
    variables: Variables | None = None
    """As the client has read them. None leaves them to the worker's own settings."""

    @property
    def key(self) -> str:
        parts = [self.batch_id, self.job.model_dump_json(), self.options.model_dump_json(), repr(self.patch)]
        if self.contract:
            parts.append(self.contract.model_dump_json())
        if self.variables or self.settings.get("services"):
            parts.append(
                json.dumps([self.variables and dict(self.variables.values), self.settings.get("services")])
            )
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


class _Finished(Record):
    audit_id: str


def run_job(task: Task) -> str:
    """The job's result as JSON. Dask runs a task again when its result is lost, so look in the store first."""
    store = Store(state_dir())
    try:
        while True:
            with store.owning(f"job-{task.key}") as ours:
                if ours:
                    return _once(task, store).model_dump_json()
            time.sleep(LOCK_POLL_S)
    except Exception as error:
        return failed(task.job, error).model_dump_json()


def check_worker(options: AuditOptions, settings: Mapping[str, Any], variables: Variables | None) -> None:
    """Raise the `AuditFault` that every job would end in here."""
    with tempfile.TemporaryDirectory(prefix="goal-auditor-") as empty:
        root = Path(empty).resolve()
        asyncio.run(_context(root, root, options, settings, variables).preflight())


def failed(job: Job, error: Exception) -> JobResult:
    fault = fault_of(error, state_dir())
    return JobResult(
        job_id=job.id,
        fault=True,
        id=new_id(),
        goal=job.goal,
        verdict="disapproved",
        reason=fault.reason,
        message=fault.message,
        root=without_credentials(job.repo),
        created_at=now(),
        summary=job.claim,
    )


def _once(task: Task, store: Store) -> JobResult:
    finished = store.get("job", task.key, _Finished)
    if finished and (report := store.audit(finished.audit_id)):
        return JobResult(**dict(report), job_id=task.job.id)
    report = _audit(task)
    if not report.fault:
        with suppress(StoreError):  # The client still gets the result.
            store.put("job", task.key, _Finished(audit_id=report.id))
    return JobResult(**dict(report), job_id=task.job.id)


def _audit(task: Task) -> Report:
    job = task.job
    options = task.options.model_copy(update={"checks": tuple(job.checks)}) if job.checks else task.options
    with working_copy(job, task.patch, task.attempt_id) as (root, base):
        origin = root if is_git_url(job.repo) else Path(job.repo)
        context = _context(root, origin, options, task.settings, task.variables)
        if task.model_slots is not None:
            context.model_slot = partial(_slot, task.model_slots)
        submission = Submission(job.goal, job.claim, source=without_credentials(job.repo))
        return asyncio.run(audit_against(context, base, submission, already_read=task.contract))


def _context(
    root: Path, origin: Path, options: AuditOptions, client: Mapping[str, Any], variables: Variables | None
) -> AuditContext:
    """`root` may be a copy of `origin`, whose project settings then apply to it."""
    own = load_settings(origin, strict=options.untrusted)
    merged = Settings.model_validate(own.settings.model_dump(by_alias=True) | dict(client))
    moved: dict[str, object] = {"projects": {str(root): merged.project(origin)}}
    if merged.contract not in (None, *CONTRACT_WORDS):
        inner = place_inside(Path(str(merged.contract)), origin)
        if inner is not None:
            moved["contract"] = str(root / inner)
    context = AuditContext(root, options, merged.model_copy(update=moved), ignore, variables)
    context.notices = own.warnings
    return context


@asynccontextmanager
async def _slot(semaphore: Any) -> AsyncIterator[None]:
    await asyncio.to_thread(semaphore.acquire)
    try:
        yield
    finally:
        await asyncio.to_thread(semaphore.release)
