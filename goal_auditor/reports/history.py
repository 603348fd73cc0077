"""Past audits and runs: a list with totals, and pruning."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from goal_auditor.core.errors import UsageError
from goal_auditor.core.identity import now
from goal_auditor.core.report import SCHEMA_VERSION, Backing, Record, Report, Usage, Verdict
from goal_auditor.core.run import RunResult
from goal_auditor.core.text import count, one_line
from goal_auditor.reports.project_verdict import void_approvals
from goal_auditor.reports.text import dollars
from goal_auditor.store import Store
from goal_auditor.system.files import size_of_directory
from goal_auditor.workspace import any_workspace_in_use, prune_baselines

_AGO = re.compile(r"(\d{1,5}) ?([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAY_S = 24 * 3600


class Filter(NamedTuple):
    root: Path | None = None
    verdict: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class Entry(Record):
    """One audit or run. `show` gives the rest."""

    id: str
    kind: Literal["audit", "run"]
    created_at: datetime
    root: str
    goal: str
    verdict: Verdict
    """A run counts as approved once its goal is complete."""
    reason: str
    """An audit's `reason`, or `void` for an approval that its goal dropped.

    For a run, `complete`, `unfinished` or its `pause_reason`.
    """
    backing: Backing | None = None
    usage: Usage


class Totals(Record):
    """Over all that matched, whatever `--limit` left out."""

    count: int = 0
    approved: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    """The sum of the known costs."""
    unpriced: int = 0
    """How many used tokens at an unknown price."""

    def plus(self, entry: Entry) -> "Totals":
        tokens, cost = entry.usage.input_tokens + entry.usage.output_tokens, entry.usage.cost_usd
        return Totals(
            count=self.count + 1,
            approved=self.approved + (entry.verdict == "approved"),
            tokens=self.tokens + tokens,
            cost_usd=self.cost_usd + (cost or 0),
            unpriced=self.unpriced + (tokens > 0 and cost is None),
        )


class History(Record):
    """The output of `history --json`."""

    schema_version: int = SCHEMA_VERSION
    entries: tuple[Entry, ...]
    """The newest first."""
    totals: Totals


class Pruned(Record):
    """The output of `history --prune --json`: how many of each were deleted."""

    schema_version: int = SCHEMA_VERSION
    audits: int
    runs: int
    baselines: int
    freed_bytes: int = 0


def parse_time(text: str, flag: str, *, end_of_day: bool = False) -> datetime:
    """A date or a time, local unless it says otherwise, or an age such as `7d`."""
    text = text.strip()
    try:
        if ago := _AGO.fullmatch(text):
            return now() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        whole_day = end_of_day and len(text) <= len("2000-01-01")
        return (datetime.fromisoformat(text) + timedelta(days=whole_day)).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{flag} is {one_line(text, 40)!r}, which is not a time. "
            "Give a date (2026-03-01), a time (2026-03-01T14:00) or an age (90m, 12h, 7d, 4w)."
        ) from None


def audits(store: Store, wanted: Filter) -> Iterator[Entry]:
    void = void_approvals(store, wanted.root)
    stored = wanted._replace(verdict=None) if wanted.verdict == "disapproved" else wanted
    for report in store.audits(**stored._asdict()):
        entry = _audit_entry(report)
        if report.id in void:
            entry = entry.model_copy(update={"verdict": "disapproved", "reason": "void"})
        if wanted.verdict in (None, entry.verdict):
            yield entry


def runs(store: Store, wanted: Filter) -> Iterator[Entry]:
    for goal in sorted(store.goals(root=wanted.root), key=lambda goal: goal.created_at):
        started = goal.created_at
        if (wanted.since and started < wanted.since) or (wanted.until and started >= wanted.until):
            continue
        entry = _run_entry(RunResult.of(goal, tuple(store.audits(goal_id=goal.id))), started)
        if wanted.verdict in (None, entry.verdict):
            yield entry


def history_of(oldest_first: Iterable[Entry], limit: int | None) -> History:
    newest: deque[Entry] = deque(maxlen=limit)
    totals = Totals()
    for entry in oldest_first:
        newest.appendleft(entry)
        totals = totals.plus(entry)
    return History(entries=tuple(newest), totals=totals)


def history_text(history: History, noun: str, width: int) -> RenderableType:
    totals = history.totals
    if not totals.count:
        return Text(f"No {noun}s match.")
    rows = [_row(entry) for entry in history.entries]
    headers = ("ID", "WHEN", "RESULT", "BACKING", "COST", "PROJECT")
    used = sum(max(len(header), *(len(row[n]) for row in rows)) + 2 for n, header in enumerate(headers))
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header, no_wrap=True, justify="right" if header == "COST" else "left")
    table.add_column("GOAL", no_wrap=True)
    for row, entry in zip(rows, history.entries, strict=True):
        table.add_row(*row, Text(one_line(entry.goal, min(max(width - used, 8), 100))))
    facts = [count(totals.count, noun), f"{totals.approved} approved"]
    if totals.tokens:
        unknown = f" and {totals.unpriced} of unknown cost" if totals.unpriced else ""
        facts += [f"{totals.tokens:,} tokens", dollars(totals.cost_usd) + unknown]
    if len(rows) < totals.count:
        facts.append(f"the latest {len(rows)} shown (--limit 0 shows all)")
    return Group(table, Text(), Text(" · ".join(facts), "dim"))


def prune(store: Store, before: datetime, root: Path | None) -> Pruned:
    size = size_of_directory(store.directory)
    of_project = None if root is None else {goal.id for goal in store.goals(root=root)}
    goals, reports = store.prune(before, root=root)
    _prune_overwritten(store, before, of_project)
    age = max((now() - before).total_seconds(), 0)
    if any_workspace_in_use(store.directory):
        age = max(age, _DAY_S)
    baselines = prune_baselines(store.directory, store.baselines(), unused_for_s=age)
    log = store.directory / "errors.log"
    with suppress(OSError):
        if root is None and log.stat().st_mtime < before.timestamp():
            log.unlink()
    store.compact()
    freed = max(size - size_of_directory(store.directory), 0)
    return Pruned(audits=reports, runs=goals, baselines=baselines, freed_bytes=freed)


def _prune_overwritten(store: Store, before: datetime, only: set[str] | None) -> None:
    """The copies that `restore` made go once their run has gone, and they are old enough themselves."""
    kept = {goal.id for goal in store.goals()}
    for directory in store.overwritten.glob("*"):
        if directory.name in kept or (only is not None and directory.name not in only):
            continue
        with suppress(OSError):
            if directory.stat().st_mtime < before.timestamp():
                shutil.rmtree(directory)


def _audit_entry(report: Report) -> Entry:
    shared = {"id", "created_at", "root", "goal", "verdict", "reason", "backing", "usage"}
    return Entry(kind="audit", **report.model_dump(include=shared))


def _run_entry(run: RunResult, started: datetime) -> Entry:
    complete = run.status == "complete"
    return Entry(
        kind="run",
        created_at=started,
        verdict="approved" if complete else "disapproved",
        reason="complete" if complete else run.pause_reason or "unfinished",
        **run.model_dump(include={"id", "root", "goal", "backing", "usage"}),
    )


def _row(entry: Entry) -> tuple[Text, ...]:
    usage, approved = entry.usage, entry.verdict == "approved"
    cost = dollars(usage.cost_usd) if usage.cost_usd is not None else "?" if usage.input_tokens else "-"
    return (
        Text(entry.id, "cyan"),
        Text(entry.created_at.astimezone().strftime("%Y-%m-%d %H:%M")),
        Text(f"✓ {entry.reason}", "green") if approved else Text(f"✗ {entry.reason}", "red"),
        Text(entry.backing or "-"),
        Text(cost),
        Text(one_line(os.path.basename(entry.root.rstrip("/")), 24)),
    )
