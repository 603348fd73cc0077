"""A worker's repositories: each is cloned once, and every job gets a private working copy."""

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Worker, get_worker

from goal_auditor.batch.jobs import Job
from goal_auditor.core.errors import UsageError
from goal_auditor.workspace import check_out, clone, is_git_url
from goal_auditor.workspace.location import project_root

_cloning: dict[Path, threading.Lock] = {}


@contextmanager
def working_copy(job: Job, patch: bytes | None, attempt_id: str) -> Iterator[tuple[Path, str | None]]:
    """The directory to audit, and its baseline. A bare path is audited in place, as `audit` would."""
    if not is_git_url(job.repo):
        if not Path(job.repo).is_dir():
            raise UsageError(
                f"{job.repo} is not a directory on the worker. Give a path that it has, or a git URL."
            )
        if job.rev is None and patch is None:
            yield project_root(job.repo), job.base
            return
    home = _home(attempt_id, get_worker())
    source = _cloned(job.repo, home)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        root = Path(scratch) / "project"
        if patch is not None:
            check_out(source, root, rev=job.base, patch=patch)
            yield root, "HEAD"
            return
        try:
            check_out(source, root, rev=job.rev)
        except UsageError:
            # A clone leaves some refs out, such as a pull request's.
            shutil.rmtree(root, ignore_errors=True)
            clone(job.repo, root, rev=job.rev)
        yield root, job.base


def forget_clones(attempt_id: str, dask_worker: Worker) -> None:
    shutil.rmtree(_home(attempt_id, dask_worker), ignore_errors=True)


def _home(attempt_id: str, worker: Worker) -> Path:
    """By attempt, so that a long-lived worker never audits a stale clone."""
    return Path(worker.local_directory).resolve() / f"goal-auditor-{attempt_id}"


def _cloned(repo: str, home: Path) -> Path:
    target = home / hashlib.sha256(repo.encode()).hexdigest()[:16]
    with _cloning.setdefault(target, threading.Lock()):
        if not target.exists():
            clone(repo, target)
    return target
