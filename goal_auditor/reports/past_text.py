"""A past audit or run for a terminal: what was printed then, with what was asked and where it stands now."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from goal_auditor.core.report import Report
from goal_auditor.core.run import RunResult
from goal_auditor.core.text import count, cut, one_line
from goal_auditor.reports import wording
from goal_auditor.reports.stored import Stored
from goal_auditor.reports.text import STYLES, plain, report_text, run_text, spending
from goal_auditor.reports.timeline import timeline
from goal_auditor.reports.turn_logs import turn_lines
from goal_auditor.reports.turns import turn_text


def stored_text(stored: Stored) -> RenderableType:
    blocks: list[RenderableType] = [_field("Goal", stored.record.goal), _field("Project", stored.record.root)]
    if stored.run:
        blocks += [Text(), *_steps(stored, stored.run)]
        blocks += [Group(Text(), turn_text(said)) for said in stored.run.turn_reports]
    for audit in stored.audits[-1:]:
        blocks += [*_context(audit.report, in_run=bool(stored.run)), Text(), report_text(audit.report)]
        if stored.run and stored.run.status != "complete" and audit.report.approved:
            blocks.append(Text("  The run did not complete on this approval.", "yellow"))
    if stored.run:
        blocks += [Text(), run_text(stored.run)]
    for audit in stored.audits[-1:]:
        blocks += _how_to_waive(audit.report)
    if stored.standing:
        blocks += [
            Text(),
            plain(stored.standing.message, "green" if stored.standing.matches else "bold yellow"),
        ]
    return Group(*blocks)


def _context(report: Report, *, in_run: bool) -> Iterator[Text]:
    facts = wording.facts(report)
    if in_run:
        yield Text("\nThe last audit", "bold")
    yield _field("When", facts["When"])
    yield _field("Baseline", facts["Baseline"])
    if report.changes:
        files = [change.file for change in report.changes]
        yield _field("Changed", one_line(f"{count(len(files), 'file')}: {', '.join(files[:50])}", 300))
    if report.summary:
        yield _field("Claim", report.summary)


def _how_to_waive(report: Report) -> Iterator[Text]:
    for finding in report.findings:
        if finding.stands and finding.level == "suspect" and finding.seal:
            command = f"goal-auditor accept {finding.id} --audit {report.id} --reason TEXT"
            yield Text(f"  If {finding.id} is harmless, the user can waive it: {command}", "dim")
            return


def _steps(stored: Stored, run: RunResult) -> Iterator[RenderableType]:
    for span in timeline(run):
        for message in stored.messages:
            if message.before_turn == span.turn:
                yield _field("You", message.text)
        label = span.label
        said = one_line(label.text) + (f" ({label.detail})" if label.detail else "")
        backing = span.backing and f"backing: {span.backing}"
        facts = " · ".join(
            filter(None, [backing, wording.millis(span.duration_ms), spending(span.usage), span.audit_id])
        )
        yield Text.assemble((f"{span.name:10}", "bold"), (said, STYLES[label.tone]), (f" · {facts}", "dim"))
        if span.turn and span.turn in stored.logs:
            lines = turn_lines(stored.logs[span.turn], run.id, whole=False)
            if lines:
                yield Padding(Text("\n").join(lines), (0, 0, 1, 2), expand=False)


def _field(name: str, value: str) -> Text:
    return Text.assemble((f"{name:10}", "dim"), plain(cut(value, 2000).replace("\n", "\n" + " " * 10)))
