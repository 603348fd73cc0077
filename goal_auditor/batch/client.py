"""Keep the workers fed, a few jobs at a time, and write each result as it comes."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from distributed import Client, Future, KilledWorker, Semaphore, as_completed

from goal_auditor.batch.cluster import connect
from goal_auditor.batch.jobs import BadLine, JobLine, JobsFile
from goal_auditor.batch.repositories import forget_clones
from goal_auditor.batch.results import JobResult, Results, open_results
from goal_auditor.batch.task import Task, check_worker, failed, run_job
from goal_auditor.contract import read_contract
from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import AuditFault, GoalAuditorError, UsageError
from goal_auditor.core.identity import new_id
from goal_auditor.core.reason import EXIT_CANCELLED, EXIT_COULD_NOT_AUDIT, EXIT_USAGE
from goal_auditor.core.report import SCHEMA_VERSION, Record, Usage
from goal_auditor.core.run import CONTRACT_WORDS, AuditOptions
from goal_auditor.host.audience import for_this_shell
from goal_auditor.models.keys import refuse_provider_keys
from goal_auditor.settings import agent_dir, load_settings, state_dir
from goal_auditor.settings.services import read_services
from goal_auditor.settings.variables import Variables, read_variables
from goal_auditor.store import Store
from goal_auditor.system.paths import is_inside
from goal_auditor.workspace import is_git_url


@dataclass(frozen=True)
class BatchPlan:
    jobs: Path
    out: Path
    options: AuditOptions
    workers: int | None = None
    scheduler: str | None = None
    max_model_calls: int | None = None
    max_cost_usd: float | None = None


class Summary(Record):
    schema_version: int = SCHEMA_VERSION
    jobs: int
    audited: int
    skipped: int
    """Of the audited jobs, those that an earlier attempt finished."""
    bad_lines: int
    reasons: dict[str, int]
    """Over the whole results file, as is `usage`."""
    backings: dict[str, int]
    """The approvals, by what they rest on."""
    usage: Usage
    stopped: str | None = None
    """`cost` or `aborted`, when jobs were left unstarted."""

    @property
    def exit_code(self) -> int:
        if self.stopped == "aborted":
            return EXIT_CANCELLED
        return EXIT_USAGE if self.bad_lines else EXIT_COULD_NOT_AUDIT if self.audited < self.jobs else 0


class ProgressView(Protocol):
    def say(self, line: str) -> None: ...

    def progress(self, done: int, total: int, results: Results) -> None: ...


class _Batch(Record):
    id: str


def run_batch(plan: BatchPlan, watcher: ProgressView) -> Summary:
    jobs = JobsFile(plan.jobs)
    ids, bad_lines = _survey(jobs, plan, watcher)
    with open_results(plan.out.resolve(), ids) as results:
        skipped = done = len(ids & results.finished)
        stopped = None

        def record(line: JobLine, result: JobResult) -> None:
            nonlocal done
            results.append(for_this_shell(result))
            if result.fault:
                watcher.say(f"line {line.number}: {result.message}")
            done += 1
            watcher.progress(done, len(ids), results)

        watcher.progress(done, len(ids), results)
        try:
            if done < len(ids) and not _over_budget(plan, results):
                with connect(plan.scheduler, plan.workers) as client:
                    _Feeder(client, plan, jobs, results, record).run()
            stopped = "cost" if done < len(ids) and _over_budget(plan, results) else None
        except KeyboardInterrupt:
            stopped = "aborted"
        if plan.max_cost_usd and results.usage.input_tokens and results.usage.cost_usd is None:
            watcher.say("warning: A model's price is unknown, so the cap on cost does not count its use.")
        return Summary(
            jobs=len(ids),
            audited=len(ids & results.finished),
            skipped=skipped,
            bad_lines=bad_lines,
            reasons=dict(results.reasons.most_common()),
            backings=dict(results.backings.most_common()),
            usage=results.usage,
            stopped=stopped,
        )


def _survey(jobs: JobsFile, plan: BatchPlan, watcher: ProgressView) -> tuple[set[str], int]:
    """Name every bad line before anything is paid for."""
    ids, bad_lines = set(), 0
    for line in jobs:
        if isinstance(line, BadLine):
            bad_lines += 1
            watcher.say(f"line {line.number}: {line.problem}")
        else:
            ids.add(str(line.job.id))
            _keep_results_out_of(jobs.audited_in_place(line.job), plan.out, line.number)
    if not ids and not bad_lines:
        raise UsageError(f'{plan.jobs} has no jobs. Write one a line: {{"id": …, "goal": …, "repo": …}}')
    if plan.out.exists() and os.path.samefile(plan.jobs, plan.out):
        raise UsageError("--out is the jobs file. Give the results a file of their own.")
    for warning in (*jobs.warnings(), *load_settings(None, strict=plan.options.untrusted).warnings):
        watcher.say(f"warning: {warning}")
    _client_variables(None, plan.options)
    return ids, bad_lines


def _keep_results_out_of(project: Path | None, out: Path, line: int) -> None:
    if project and out.resolve().is_relative_to(project):
        raise UsageError(
            f"--out lies in {project}, which line {line} audits in place. Each result would change that "
            f"project and void its approvals. Put the results outside it, such as --out {project.parent / out.name}"
        )


def _over_budget(plan: BatchPlan, results: Results) -> bool:
    return plan.max_cost_usd is not None and results.known_cost_usd >= plan.max_cost_usd


class _Feeder:
    """Holds only the jobs in flight, so memory is flat and a lost worker loses no more than those."""

    def __init__(
        self,
        client: Client,
        plan: BatchPlan,
        jobs: JobsFile,
        results: Results,
        record: Callable[[JobLine, JobResult], None],
    ) -> None:
        self._client, self._plan, self._jobs, self._results, self._record = (
            client,
            plan,
            jobs,
            results,
            record,
        )
        self._batch_id, self._attempt_id = _batch_id(results), new_id()
        self._slots = Semaphore(plan.max_model_calls, self._attempt_id) if plan.max_model_calls else None
        self._in_flight: dict[Future[str], JobLine] = {}
        self._finishing = as_completed()

    def run(self) -> None:
        options = self._plan.options
        given = _client_settings(None, options), _client_variables(None, options)
        self._result(self._client.submit(check_worker, options, *given, pure=False))
        waiting = (
            line
            for line in self._jobs
            if isinstance(line, JobLine) and str(line.job.id) not in self._results.finished
        )
        try:
            self._fill(waiting)
            for future in self._finishing:
                self._collect(future)
                self._fill(waiting)
        finally:
            if self._plan.scheduler and not self._in_flight:
                with suppress(Exception):
                    self._client.run(forget_clones, self._attempt_id)

    def _fill(self, waiting: Iterator[JobLine]) -> None:
        room = self._plan.workers or max(1, sum(self._client.nthreads().values()))
        while len(self._in_flight) < room and not _over_budget(self._plan, self._results):
            if (line := next(waiting, None)) is None:
                return
            try:
                task = self._task(line)
            except GoalAuditorError as error:
                self._record(line, failed(line.job, error))
                continue
            future = self._client.submit(run_job, task, key=f"audit-{task.key}-{self._attempt_id}")
            self._in_flight[future] = line
            self._finishing.add(future)

    def _task(self, line: JobLine) -> Task:
        job, patch = self._jobs.located(line.job)
        of_job = job.model_dump(include={"contract", "require"}, exclude_none=True)
        options = self._plan.options.model_copy(update=of_job)
        project = None if is_git_url(job.repo) else Path(job.repo)
        settings = _client_settings(project, options)
        contract = _contract_outside(project, settings.get("contract"))
        return Task(
            job,
            patch,
            options,
            settings,
            self._batch_id,
            self._attempt_id,
            self._slots,
            contract,
            _client_variables(project, self._plan.options),
        )

    def _collect(self, future: "Future[str]") -> None:
        line = self._in_flight.pop(future)
        try:
            result = JobResult.model_validate_json(self._result(future))
        except KilledWorker:
            result = failed(line.job, AuditFault("Each worker that tried this job died. Check their memory."))
        future.release()
        self._record(line, result)

    def _result(self, future: "Future[Any]") -> Any:
        try:
            return future.result()
        except (CancelledError, OSError) as error:
            raise AuditFault(f"The scheduler went away ({error}). Run the batch again to go on.") from error
        except (ImportError, RuntimeError) as error:
            raise AuditFault(
                f"The cluster cannot run an audit ({error}). Install this version of goal-auditor[batch] "
                "on the scheduler and on every worker."
            ) from error


def _batch_id(results: Results) -> str:
    """A new or emptied results file is a new batch, for which nothing stored is reused."""
    store, key = Store(state_dir()), str(results.path)
    batch = None if results.created else store.get("batch", key, _Batch)
    if batch is None:
        store.put("batch", key, batch := _Batch(id=new_id()))
    return batch.id


def _contract_outside(project: Path | None, choice: str | None) -> Contract | None:
    """A file inside the project is left to the worker, which reads it from the job's baseline."""
    if choice is None or choice in CONTRACT_WORDS or is_inside(Path(choice), project):
        return None
    return read_contract(Path(choice), project or Path(os.devnull), None, lambda warning: None)


@lru_cache(maxsize=64)
def _client_settings(root: Path | None, options: AuditOptions) -> dict[str, Any]:
    loaded = load_settings(root, options.as_settings())
    values = loaded.settings.model_dump(by_alias=True)
    return {key: value for key, value in values.items() if loaded.sources[key] != "default"}


@lru_cache(maxsize=64)
def _client_variables(root: Path | None, options: AuditOptions) -> Variables | None:
    """Raises `UsageError` for a wrong variable or service. A worker may have neither the files nor the values."""
    settings = load_settings(root, options.as_settings()).settings
    read_services(settings)
    variables = read_variables(settings, options, root)
    refuse_provider_keys(variables.values, agent_dir(root))
    return variables if variables.values or options.env_files else None
