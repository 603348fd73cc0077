"""Compares the errors of two runs of a checker, one by one.

Line numbers move, so a *complaint* is known by its file, its message and the code on its line. Two lists
are paired off in rounds, from the surest likeness to the loosest, and each complaint is used only once.
What is left over is new.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from goal_auditor.core.report import CheckError
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Tree
from goal_auditor.evidence.checks.diagnostics import errors_in
from goal_auditor.evidence.checks.renames import Renames
from goal_auditor.evidence.checks.results import Run
from goal_auditor.languages.check import Check
from goal_auditor.languages.paths import relative
from goal_auditor.languages.suppressions import without_suppression

_CUT = re.compile(r"^\[… \d+ bytes of output cut …\]$", re.MULTILINE)
_NUMBER = re.compile(r"\b\d+\b")
_QUOTED = re.compile(r"""(["'`]).*?\1""")
_PATH = re.compile(r"[\w./@+-]+\.\w+")
_LACKS_SOMETHING = re.compile(
    r"cannot find (?:module|implementation|package|type definition)|could not (?:be resolved|find a declaration)"
    r"|stubs not installed|missing library stubs|unable to (?:resolve|import)|no module named|no such file",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Complaint:
    error: CheckError
    file: str
    message: str
    """Without its numbers, which may count lines or columns."""
    code: str
    """Its line, without spaces or a suppression. Empty for a complaint about a whole file."""

    @property
    def lacks_something(self) -> bool:
        """Whether it is about a package or a file that is not there, and so not about the code."""
        return bool(_LACKS_SOMETHING.search(self.message))


def complaints_in(run: Run, check: Check, root: Path, tree: Tree) -> list[Complaint]:
    """All of them, where the run's own result keeps only the first. `tree` is what the check ran on."""
    if run.green:
        return []
    errors = errors_in(run.output, root, check.cwd, limit=None) or _about_files(run, check, root, tree)
    lines_by_file: dict[str, list[str]] = {}
    complaints = []
    for error in errors:
        file = error.file or ""
        if file not in lines_by_file:
            lines_by_file[file] = (tree.text(file) or "").split("\n")
        code = ""
        if error.line and error.line <= len(lines_by_file[file]):
            code = without_suppression(lines_by_file[file][error.line - 1])
        complaints.append(Complaint(error, file, _NUMBER.sub("#", error.message), " ".join(code.split())))
    return complaints


def _about_files(run: Run, check: Check, root: Path, tree: Tree) -> list[CheckError]:
    """A formatter names files, and no line."""
    errors = []
    for line in run.output.splitlines():
        if line.startswith(("> ", "$ ")):
            continue  # a package manager shows the command
        for word in _PATH.findall(line[:2000]):
            file = relative(word, root, check.cwd)
            if file and file in tree:
                errors.append(CheckError(file=file, message=one_line(line, 400)))
    return list(dict.fromkeys(errors))


def was_cut(run: Run) -> bool:
    return bool(_CUT.search(run.output))


def renamed(complaints: Sequence[Complaint], renames: Renames) -> list[Complaint]:
    """The baseline's complaints, as they would read now."""
    result = []
    for old in complaints:
        file = renames.files.get(old.file, old.file)
        message = renames.follow_words(old.message.replace(old.file, file))
        result.append(replace(old, file=file, message=message, code=renames.follow_words(old.code)))
    return result


Likeness = Callable[[Complaint], Hashable]

SAME_CODE: tuple[Likeness, ...] = (
    lambda it: (it.file, it.message, it.code),
    lambda it: (it.message, it.code),  # the code moved to another file
)
SAME_ERROR: tuple[Likeness, ...] = (
    *SAME_CODE,
    lambda it: (it.file, it.message),  # its line was edited
    lambda it: (it.file, _QUOTED.sub("", it.message), it.code),  # a type that it names has changed
)


def unmatched(
    new: Sequence[Complaint], old: Sequence[Complaint], rounds: Sequence[Likeness] = SAME_ERROR
) -> list[Complaint]:
    """Those of `new` that have no partner in `old`."""
    for likeness in rounds:
        waiting = defaultdict(list)
        for complaint in old:
            waiting[likeness(complaint)].append(complaint)
        left_over = []
        for complaint in new:
            partners = waiting[likeness(complaint)]
            if partners:
                partners.pop()
            else:
                left_over.append(complaint)
        new, old = left_over, [complaint for group in waiting.values() for complaint in group]
    return list(new)


def showing(run: Run, complaints: Sequence[Complaint]) -> Run:
    """The run with only these errors, for a finding about them."""
    errors = tuple(complaint.error for complaint in complaints)
    return run.model_copy(update={"result": run.result.model_copy(update={"errors": errors})})
