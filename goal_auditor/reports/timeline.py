"""A run's turns and audits on one axis of time."""

from datetime import datetime
from typing import NamedTuple

from goal_auditor.core.report import Report, Usage
from goal_auditor.core.run import RunResult, Turn
from goal_auditor.core.text import count
from goal_auditor.reports import wording
from goal_auditor.reports.label import Label

_THINNEST = 0.6


class Span(NamedTuple):
    name: str
    label: Label
    started_at: datetime
    duration_ms: int
    usage: Usage
    audit_id: str | None = None
    backing: str | None = None
    turn: int | None = None
    left: float = 0
    """Where its bar starts, as a percentage of the axis."""
    width: float = 0


def timeline(run: RunResult) -> list[Span]:
    """Time in which nothing ran, as between a pause and its `resume`, is left off the axis."""
    spans = [*map(_turn, run.timeline), *(_audit(n, report) for n, report in enumerate(run.audits, 1))]
    spans.sort(key=lambda span: span.started_at)
    starts = []
    total = 0.0
    busy_until = spans[0].started_at.timestamp() if spans else 0.0
    for span in spans:
        start = span.started_at.timestamp()
        starts.append(total - max(busy_until - start, 0))
        total = max(total, starts[-1] + span.duration_ms / 1000)
        busy_until = max(busy_until, start + span.duration_ms / 1000)
    scale = (100 - _THINNEST) / total if total else 0
    return [
        span._replace(left=start * scale, width=span.duration_ms / 1000 * scale + _THINNEST)
        for span, start in zip(spans, starts, strict=True)
    ]


def _turn(turn: Turn) -> Span:
    did = f"{count(turn.tool_calls, 'tool call')}, {'changed files' if turn.changed else 'changed nothing'}"
    label = Label("warn", turn.error) if turn.error else Label("quiet", did)
    return Span(f"Turn {turn.index}", label, turn.started_at, turn.duration_ms, turn.usage, turn=turn.index)


def _audit(number: int, report: Report) -> Span:
    label = wording.outcome(report)
    span = Span(f"Audit {number}", label, report.created_at, report.duration_ms, report.usage)
    return span._replace(audit_id=report.id, backing=report.backing)
