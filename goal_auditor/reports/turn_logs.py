"""A turn's words, commands and diff, for a terminal."""

import re
from collections.abc import Sequence

from rich.text import Text

from goal_auditor.core.journal import TurnLog
from goal_auditor.core.text import count, one_line, printable

FIRST_LINES = 10
LAST_LINES = 20
COMMAND_LINES = 3
FILE_LINES = 16
DIFF_LINES = 50

_HEADER_STARTS = ("diff --git ", "--- ", "+++ ")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def diff_text(diff: str) -> Text:
    return Text("\n").join(_diff_lines(diff))


def whole_turn(log: TurnLog, run_id: str) -> Text:
    head = Text(f"Turn {log.index} of run {run_id}", "bold")
    return Text("\n").join([head, *turn_lines(log, run_id, whole=True)])


def turn_lines(log: TurnLog, run_id: str, *, whole: bool) -> list[Text]:
    """Unless `whole`, a long turn shows only its start, its end and the start of each file's diff."""
    steps, diff = _step_lines(log, whole), _diff_lines(log.diff or "")
    if not whole:
        rest = f"goal-auditor show {run_id} --turn {log.index}"
        steps = _abridged(steps, FIRST_LINES, LAST_LINES, rest)
        starts = []
        for file in re.split(r"(?m)^(?=diff --git )", log.diff or ""):
            starts += _abridged(_diff_lines(file), FILE_LINES, 0, rest)
        diff = _abridged(starts, DIFF_LINES, 0, rest, "the rest")
    if len(log.changes) > 1:
        files = ", ".join(f"{change.status} {change.file}" for change in log.changes)
        diff.insert(0, Text(one_line(files, 1000), "dim"))
    if log.diff is None:
        diff = [Text("Its changes were not recorded.", "dim")]
    if log.pause:
        steps += [Text(line, "yellow") for line in printable(log.pause).split("\n")]
    return steps + diff


def _step_lines(log: TurnLog, whole: bool) -> list[Text]:
    lines = []
    for step in log.steps:
        if step.kind == "gap":
            lines.append(Text(f"[… {step.text} …]", "dim"))
            continue
        text = printable(step.text).strip("\n")
        first, *others = text.split("\n")
        if step.kind == "tool" and not whole:
            first = one_line(first)
            if len(others) > COMMAND_LINES:
                others[COMMAND_LINES - 1 :] = [f"[… {len(others) - COMMAND_LINES + 1} more lines …]"]
        tool = f"{one_line(step.tool)} " if step.kind == "tool" else ""
        lines.append(Text.assemble(("│ ", "dim"), (tool, "cyan"), first))
        lines += [Text.assemble(("│ ", "dim"), " " * len(tool), line) for line in others]
    return lines


def _diff_lines(diff: str) -> list[Text]:
    lines = []
    for line in printable(diff).splitlines():
        if line.startswith(_HEADER_STARTS):
            lines.append(Text(line, "bold"))
        else:
            lines.append(Text(line, _DIFF_STYLES.get(line[:1], "")))
    return lines


def _abridged(lines: Sequence[Text], first: int, last: int, rest: str, what: str = "") -> list[Text]:
    left_out = len(lines) - first - last
    if left_out <= 1:
        return list(lines)
    gap = Text(f"[… {what or count(left_out, 'more line')}: {rest} …]", "dim")
    return [*lines[:first], gap, *lines[len(lines) - last :]]
