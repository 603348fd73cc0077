"""A batch for a terminal: a progress bar, then a summary by reason."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from rich.console import Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from goal_auditor.batch.client import ProgressView, Summary
from goal_auditor.batch.results import Results
from goal_auditor.core.reason import Reason
from goal_auditor.core.text import count
from goal_auditor.reports.text import console_on, plain, show, spending

PIPED_INTERVAL_S = 10.0


class _Bar:
    def __init__(self, stream: IO[str]) -> None:
        self.console = console_on(stream)
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
        )
        self._task = self.bar.add_task("", total=None)
        self._printed_at = float("-inf")

    def say(self, line: str) -> None:
        show(self.console, plain(line))

    def progress(self, done: int, total: int, results: Results) -> None:
        tally = ", ".join(f"{number} {reason}" for reason, number in results.reasons.most_common(3))
        self.bar.update(self._task, completed=done, total=total, description=tally)
        if not self.console.is_terminal and time.monotonic() - self._printed_at > PIPED_INTERVAL_S:
            self._printed_at = time.monotonic()
            self.say(f"{done}/{total} {tally}")


@contextmanager
def progress_view(stream: IO[str]) -> Iterator[ProgressView]:
    view = _Bar(stream)
    with view.bar if view.console.is_terminal else nullcontext():
        yield view


def summary_text(summary: Summary, out: Path) -> RenderableType:
    earlier = f", {summary.skipped} of them earlier" if summary.skipped else ""
    lines = [Text(f"{summary.audited} of {count(summary.jobs, 'job')} audited{earlier}", "bold")]
    for reason, number in summary.reasons.items():
        style = "green" if reason == Reason.APPROVED else "red" if Reason(reason).not_done else "yellow"
        lines.append(Text.assemble(f"{number:>7}  ", (reason, style)))
        if reason == Reason.APPROVED and summary.backings:
            tally = ", ".join(f"{backing} {number}" for backing, number in summary.backings.items())
            lines[-1].append(f" · backing: {tally}")
    lines.append(plain(" · ".join(filter(None, [f"Results: {out}", spending(summary.usage)])), "dim"))
    if summary.bad_lines:
        lines.append(
            Text(f"{count(summary.bad_lines, 'line')} could not be read. Correct them and run again.")
        )
    if summary.stopped == "cost":
        lines.append(Text("The cap on cost was reached. Raise --max-cost-usd and run again to go on."))
    elif summary.audited < summary.jobs:
        lines.append(Text("Run the same command again to try the rest. Finished jobs are skipped."))
    return Group(*lines)
