"""The results file: one report a line, which is also the record of what is finished."""

import fcntl
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Backing, Record, Report, Usage


class JobResult(Report):
    job_id: str | int


class _Gist(Record):
    job_id: str | int
    fault: bool
    reason: Reason
    backing: Backing | None = None
    usage: Usage


@dataclass
class Results:
    path: Path
    file: IO[bytes]
    created: bool
    finished: set[str] = field(default_factory=set)
    reasons: Counter[str] = field(default_factory=Counter)
    backings: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    known_cost_usd: float = 0.0

    def append(self, result: JobResult) -> None:
        fields = result.model_dump(mode="json")
        try:
            self.file.write(json.dumps({"job_id": fields.pop("job_id"), **fields}).encode() + b"\n")
            self.file.flush()
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self.path}: {error.strerror}. Fix that and run again."
            ) from error
        self.count(result)

    def count(self, result: JobResult | _Gist) -> None:
        if not result.fault:
            self.finished.add(str(result.job_id))
        self.reasons[result.reason] += 1
        if result.reason is Reason.APPROVED and result.backing:
            self.backings[result.backing] += 1
        self.usage = Usage.total([self.usage, result.usage])
        self.known_cost_usd += result.usage.cost_usd or 0.0


@contextmanager
def open_results(path: Path, job_ids: set[str]) -> Iterator[Results]:
    """Keeps what is finished. Drops a line that a kill cut short, and those of `job_ids` that need another try."""
    created = not path.exists() or not path.stat().st_size
    with _locked(path) as file:
        results = Results(path, file, created)
        file.seek(0)
        stale = set()
        for number, line in enumerate(file, 1):
            gist = _read(path, number, line)
            if gist and (not gist.fault or str(gist.job_id) not in job_ids):
                results.count(gist)
            else:
                stale.add(number)
        if not stale:
            if file.tell() and not line.endswith(b"\n"):
                file.write(b"\n")
            yield results
            return
        draft = path.with_name(f".{path.name}.new")
        with _locked(draft) as results.file:
            results.file.truncate(0)
            file.seek(0)
            results.file.writelines(line.rstrip() + b"\n" for n, line in enumerate(file, 1) if n not in stale)
            results.file.flush()
            os.fsync(results.file)
            draft.replace(path)
            yield results


def _read(path: Path, number: int, line: bytes) -> _Gist | None:
    text = line.strip().removeprefix(b"\xef\xbb\xbf")
    try:
        return _Gist.model_validate_json(text) if text else None
    except ValidationError:
        if not line.endswith(b"\n") and b'{"job_id"'.startswith(text[:9]):
            return None
        raise UsageError(
            f"Line {number} of {path} is not a result of `batch`, so the file was left as it is. "
            "Give --out a new file, or remove that line."
        ) from None


@contextmanager
def _locked(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file. Give --out a file, so that a rerun can read it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    except OSError as error:
        raise UsageError(f"Cannot write to {path}: {error.strerror}. Give --out another file.") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another batch is writing to {path}. Wait for it, or use another --out."
            ) from None
        yield file
