"""A stored diff, taken apart so that each finding and lead can stand beside its line."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from goal_auditor.core.report import ChangedFile, FileLines, Finding, Lead, Report
from goal_auditor.core.text import well_formed

_HEADER = "diff --git "
_HUNK = re.compile(r"@@ -(\d+),\d+ \+(\d+),\d+ @@")


@dataclass
class Line:
    kind: Literal["added", "removed", "same", "hunk", "remark"]
    text: str
    old: int | None = None
    new: int | None = None
    findings: list[Finding] = field(default_factory=list)
    leads: list[Lead] = field(default_factory=list)
    ran: bool | None = None
    """Whether a test or a proof ran this changed line. None if that is not known."""


@dataclass
class FileDiff:
    path: str
    status: str
    lines: list[Line] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """All that concern this file."""
    unplaced: list[Finding] = field(default_factory=list)
    """Those of them whose line the diff does not show."""
    leads: list[Lead] = field(default_factory=list)
    """Those that are about no line of the diff."""
    not_run: int = 0

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


def split_diff(changes: Sequence[ChangedFile], diff: str | None) -> dict[str, FileDiff]:
    """Every changed file, by its path. One that the diff leaves out has no lines."""
    files = {change.file: FileDiff(change.file, change.status) for change in changes}
    for section in f"\n{diff or ''}".split(f"\n{_HEADER}")[1:]:
        header, *lines = section.removesuffix("\n").split("\n")
        moved = [
            _unquoted(line.split(" ", 2)[2]) for line in lines[:2] if re.match("rename (from|to) ", line)
        ]
        path = moved[1] if len(moved) == 2 else _unquoted(header[len(header) // 2 + 1 :]).removeprefix("b/")
        if path in files:
            files[path].lines = list(_numbered(lines))
            if len(moved) == 2:
                files[path].status = "renamed"
                files.pop(moved[0], None)
    return files


def annotate(report: Report, diff: str | None) -> list[FileDiff]:
    """Every changed file, those with findings first."""
    files = split_diff(report.changes, diff)
    for finding in report.findings:
        if file := files.get(finding.file or ""):
            file.findings.append(finding)
            line = _line_at(file, finding.line)
            (line.findings if line else file.unplaced).append(finding)
    for lead in report.leads:
        if lead.file in files:
            _place_lead(files[lead.file], lead)
    for trace in report.lines:
        if trace.file in files:
            _mark_lines(files[trace.file], trace)
    return sorted(files.values(), key=lambda file: not file.findings)


def _place_lead(file: FileDiff, lead: Lead) -> None:
    for line in file.lines:
        if lead.line and line.old == lead.line:
            line.leads.append(lead)
            return
    file.leads.append(lead)


def _mark_lines(file: FileDiff, trace: FileLines) -> None:
    file.not_run = len(trace.not_run)
    ran = dict.fromkeys(trace.ran, True) | dict.fromkeys(trace.not_run, False)
    for line in file.lines:
        line.ran = ran.get(line.new or 0)


def _line_at(file: FileDiff, number: int | None) -> Line | None:
    side = "old" if file.status == "deleted" else "new"
    return next((line for line in file.lines if number and getattr(line, side) == number), None)


def _numbered(lines: list[str]) -> Iterator[Line]:
    old = new = -1
    for line in lines:
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            yield Line("hunk", line)
        elif re.match(r"\[… \d+ more changed file", line):
            return
        elif old < 0 or not line.startswith(("+", "-", " ")):
            if not line.startswith(("--- ", "+++ ", "new file mode 100644", "deleted file mode")):
                yield Line("remark", line)
        elif line[0] == "+":
            yield Line("added", line[1:], new=new)
            new += 1
        elif line[0] == "-":
            yield Line("removed", line[1:], old=old)
            old += 1
        else:
            yield Line("same", line[1:], old, new)
            old, new = old + 1, new + 1


def _unquoted(name: str) -> str:
    try:
        return well_formed(json.loads(name)) if name.startswith('"') else name
    except ValueError:
        return name
