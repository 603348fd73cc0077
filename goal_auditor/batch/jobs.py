"""The jobs file: JSON Lines as people save it, read one line at a time."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from goal_auditor.core.errors import UsageError
from goal_auditor.core.goal import checked_goal
from goal_auditor.core.report import Record, Text
from goal_auditor.core.run import contract_choice
from goal_auditor.core.text import encoding_of, one_line
from goal_auditor.settings.validation import nearest, shown
from goal_auditor.workspace import is_git_url

MAX_LINE_CHARS = 32 * 1024 * 1024

Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Commands = Annotated[list[Word], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Level = Annotated[
    Literal["contract", "proofs", "tests"],
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]

_WANTED = {
    "id": "a string or a whole number",
    "checks": "a list of commands",
    "contract": "auto, off or the path of a contract file",
    "require": "contract, proofs or tests",
}
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class Job(Record):
    model_config = ConfigDict(strict=True)

    id: Word | int
    goal: Text
    repo: Word
    base: Word | None = None
    rev: Word | None = None
    patch: str | None = None
    """A unified diff, or the path of a file that holds one. An empty one changes nothing."""
    claim: Text | None = None
    checks: Commands = Field(default_factory=list)
    contract: Word | None = None
    require: Level | None = None

    @model_validator(mode="after")
    def _one_change(self) -> Self:
        if self.rev is not None and self.patch is not None:
            raise ValueError("give `rev` or `patch`, not both; a patch is applied to `base`")
        return self


class JobLine(NamedTuple):
    number: int
    job: Job


class BadLine(NamedTuple):
    number: int
    problem: str


class JobsFile:
    """Can be read more than once. A relative path in a job starts at this file's directory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unknown_keys: dict[str, int] = {}
        """Keys that were ignored, with the first line of each. Data sets carry columns of their own."""
        if path.exists() and not path.is_file():
            raise UsageError(
                f"{path} is not a regular file. Save the jobs to a file, so that a rerun can read it."
            )

    def __iter__(self) -> Iterator[JobLine | BadLine]:
        first_use: dict[str, int] = {}
        for number, text in enumerate(self._lines(), 1):
            if not (text := text.strip().removeprefix("\ufeff")):
                continue
            try:
                job = self._parse(text, number)
            except UsageError as error:
                yield BadLine(number, str(error))
                continue
            first = first_use.setdefault(str(job.id), number)
            if first == number:
                yield JobLine(number, job)
            else:
                yield BadLine(
                    number, f"the id {shown(job.id)} is already on line {first}. Give each job its own."
                )

    def located(self, job: Job) -> tuple[Job, bytes | None]:
        """The job with its paths absolute, and its patch's content."""
        repo = job.repo if is_git_url(job.repo) else str(self._find(job.repo))
        # A contract is never looked for elsewhere: a namesake would hold the job to another goal's checks.
        contract = contract_choice(job.contract, self.path.parent)
        located = job.model_copy(update={"repo": repo, "patch": None, "contract": contract})
        return located, self._patch(job.patch)

    def audited_in_place(self, job: Job) -> Path | None:
        """The job's own directory, unless it gets a working copy."""
        copied = is_git_url(job.repo) or job.rev is not None or job.patch is not None
        return None if copied else self._find(job.repo)

    def _find(self, name: str) -> Path:
        """From the current directory only where the file's own directory has no such thing."""
        name = os.path.expanduser(name)
        beside = self.path.parent / name
        return Path(os.path.realpath(name if os.path.exists(name) and not os.path.exists(beside) else beside))

    def _patch(self, patch: str | None) -> bytes | None:
        if patch is None:
            return None
        if "\n" in patch or not patch.strip():
            return patch.encode("utf-8", "replace")
        try:
            with self._find(patch).open("rb") as file:
                data = file.read(MAX_LINE_CHARS + 1)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot read the patch {one_line(patch)}: {error}. Give a diff or its path."
            ) from error
        if len(data) > MAX_LINE_CHARS:
            raise UsageError(f"The patch {patch} is over the limit of 32 MiB. Commit it, and give `rev`.")
        return data

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open("rb") as raw:
                encoding = encoding_of(raw.read(2))
            with self.path.open(encoding=encoding, errors="surrogateescape") as file:
                while line := file.readline(MAX_LINE_CHARS + 1):
                    if len(line) > MAX_LINE_CHARS and not line.endswith("\n"):
                        _skip_to_next_line(file)
                    yield line
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", "it is not UTF-8 or UTF-16 text")
            raise UsageError(
                f"Cannot read the jobs from {self.path}: {reason}. Give a JSON Lines file."
            ) from error

    def _parse(self, text: str, number: int) -> Job:
        if len(text) >= MAX_LINE_CHARS:
            raise UsageError("it is over the limit of 32 MiB. Give a large change as `rev`.")
        if _NOT_UTF8.search(text):
            raise UsageError("it is not UTF-8 text. Save the file as UTF-8.")
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            where = (
                f"column {error.colno}: {error.msg}"
                if isinstance(error, json.JSONDecodeError)
                else "too large"
            )
            raise UsageError(f"not JSON ({where}). Write each job as one object on one line.") from None
        if not isinstance(data, dict):
            raise UsageError("not a JSON object. Write each job as one object on one line.")
        for key in list(data.keys() - Job.model_fields.keys())[:20]:
            if len(self.unknown_keys) < 20:
                self.unknown_keys.setdefault(key, number)
        try:
            job = Job.model_validate({key: value for key, value in data.items() if value is not None})
        except ValidationError as error:
            raise UsageError(_problem(error)) from None
        checked_goal(job.goal)
        return job

    def warnings(self) -> list[str]:
        return [
            f'line {number}: the key "{one_line(key, 60)}" is ignored; '
            f'the nearest is "{nearest(key, Job.model_fields)}".'
            for key, number in self.unknown_keys.items()
        ]


def _skip_to_next_line(file: IO[str]) -> None:
    while (rest := file.readline(1 << 20)) and not rest.endswith("\n"):
        pass


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return f"{first['msg'].removeprefix('Value error, ')}."
    key = first["loc"][0]
    if first["type"] == "missing":
        return f"`{key}` is missing. Every job needs `id`, `goal` and `repo`."
    wanted = _WANTED.get(str(key), "text, not empty")
    return f"`{key}` has {shown(first['input'])}, but should be {wanted}."
